//! The causes that lie beyond NVLink: the rate or the credits of another technology's link, and
//! RoCE's congestion control.

use super::usage::LinkUse;
use super::{Cause, Evidence, highest, percent};
use crate::keys::cluster::NicPlace;
use crate::outside::technology::Technology;
use crate::topology::Role;

/// What decides how far DCQCN cuts a rate, and for how long.
pub(crate) const CONGESTION_KEYS: [&str; 3] =
    ["cluster.roce.kmax", "cluster.roce.cnp_interval", "cluster.roce.rate_timer"];

impl Evidence<'_> {
    /// That of `link`, unless it is an NVLink.
    pub(super) fn technology(&self, link: &LinkUse) -> Option<&Technology> {
        self.config.hardware.links[link.link].technology.as_deref()
    }

    /// The settings that would make a link of `technology` faster, or take traffic off it.
    pub(super) fn relief(&self, link: &LinkUse, technology: &Technology) -> Vec<&'static str> {
        let mut keys = technology.rate_keys.to_vec();
        let Some(cluster) = &self.config.hardware.cluster else { return keys };
        let touches = |role| [link.end.node, link.peer].iter().any(|it| it.role() == Some(role));
        let others = [
            (touches(Role::Spine), "cluster.routing"),
            (touches(Role::Spine), "cluster.taper"),
            (touches(Role::Nic) && cluster.nics_per_node < cluster.gpus_per_node, "cluster.nics"),
            (touches(Role::RootComplex) && cluster.keys.nic == NicPlace::Far, "cluster.nic"),
            (touches(Role::RootComplex) && !cluster.keys.gpudirect, "cluster.gpudirect"),
        ];
        keys.splice(..0, others.into_iter().filter_map(|(applies, key)| applies.then_some(key)));
        keys
    }

    /// The flow that spent the longest below its line rate.
    pub(super) fn congestion_control(&self) -> Option<Cause> {
        let gpus = self.usage.gpus.iter().enumerate();
        let ((gpu, _), share) = highest(gpus, |(_, gpu)| self.usage.share(gpu.throttled))?;
        let sentence = format!(
            "DCQCN held a flow of gpu{gpu} below its line rate for {} of the run.",
            percent(share)
        );
        Some(Cause::new("congestion control", share, sentence, &CONGESTION_KEYS))
    }
}
