//! RoCE's pauses, marks and rates: from `[cluster.roce]` to links, switches and endpoints. See `docs/roce.md`.

mod tally;

use nvlsim_link_layer::{Command, Pfc};
use nvlsim_settings::{Error, Settings};
use nvlsim_switch::Ecn;
use nvlsim_traffic::{Dcqcn, Pacing};

pub(crate) use self::tally::Tally;
use super::technology::{Forwarder, RECORD_BYTES, Technology};
use crate::config::{Hardware, Link, Reasons};
use crate::keys::roce::RoceKeys;
use crate::topology::{Node, Role};

/// The keys that PFC alone uses.
const PFC_KEYS: [&str; 4] = ["xoff", "xon", "headroom", "ecn"];

#[derive(Clone)]
pub(crate) struct Roce {
    keys: RoceKeys,
    /// `None` with PFC alone.
    pacing: Option<Pacing>,
}

impl Roce {
    /// Also gives `link`, which is of `technology`, pauses in place of its credits.
    pub(crate) fn new(
        settings: &Settings,
        (technology, link): (&Technology, &mut Link),
        (nodes, gpus_per_node): (u16, u16),
    ) -> Result<Self, Error> {
        let keys = RoceKeys::read(settings)?;
        let xon = keys.xon.unwrap_or(keys.xoff.saturating_sub(2 * RECORD_BYTES));
        require_order(settings, ("xon", xon), ("xoff", keys.xoff))?;
        let flit_bytes = link.params.flit_bytes;
        let flits = |bytes: u32| bytes / flit_bytes;
        let headroom = keys.headroom.map_or_else(|| worst_headroom(technology, link), flits);
        link.params.pfc = Some(Pfc::new(keys.xoff, xon));
        link.at_switch = (flits(keys.xoff) + headroom).into();
        if !keys.ecn {
            return Ok(Self { keys, pacing: None });
        }
        require_order(settings, ("kmin", keys.kmin), ("kmax", keys.kmax))?;
        let mut dcqcn = Dcqcn::new(technology.rate);
        (dcqcn.min_rate, dcqcn.cnp_interval) = (keys.min_rate, keys.cnp_interval);
        (dcqcn.gain, dcqcn.alpha_timer) = (keys.g, keys.alpha_timer);
        (dcqcn.rate_timer, dcqcn.byte_counter) = (keys.rate_timer, keys.byte_counter);
        (dcqcn.fast_recovery, dcqcn.clamps_target) = (keys.fast_recovery, keys.clamp_target);
        dcqcn.additive_increase = keys.additive_increase;
        dcqcn.hyper_increase = keys.hyper_increase;
        let nodes = (0..nodes).flat_map(|node| std::iter::repeat_n(node, gpus_per_node.into()));
        Ok(Self { keys, pacing: Some(Pacing::new(dcqcn, nodes.collect())) })
    }
}

fn require_order(settings: &Settings, low: (&str, u32), high: (&str, u32)) -> Result<(), Error> {
    if low.1 <= high.1 {
        return Ok(());
    }
    let [low_key, high_key] = [low.0, high.0].map(|name| format!("cluster.roce.{name}"));
    Err(settings.error(
        &[&low_key, &high_key],
        format!("`{}` is {} bytes, which is above the {} of `{}`", low.0, low.1, high.1, high.0),
        format!("lower `{low_key}`, or raise `{high_key}`"),
    ))
}

/// The flits of headroom with which `link` can never overflow.
fn worst_headroom(technology: &Technology, link: &Link) -> u32 {
    let link = &link.params;
    let Forwarder { params, clock } = Forwarder::new(technology.transit, [link]);
    let lead = clock.period() + link.flit_time() * params.output_flits.into();
    let longest = technology.framing.wire_bytes(Command::Write, RECORD_BYTES.into());
    // Each end acts on the first edge of its clock after an arrival.
    Pfc::headroom_flits(link, (longest as u32).div_ceil(link.flit_bytes), lead + clock.period())
}

impl Hardware {
    /// Its RoCE network, if it has one and the workload has had it built.
    pub(crate) fn roce(&self) -> Option<&Roce> {
        self.cluster.as_ref()?.roce.as_ref().filter(|_| self.topology.has_outside())
    }

    /// How `switch` marks packets, if it does.
    pub(crate) fn marking(&self, switch: Node) -> Option<Ecn> {
        let RoceKeys { ecn, kmin, kmax, pmax, .. } = self.roce()?.keys;
        let marks = ecn && matches!(switch.role(), Some(Role::Leaf | Role::Spine));
        marks.then(|| Ecn::new(kmin / self.link.flit_bytes, kmax / self.link.flit_bytes, pmax))
    }

    /// The GPUs' congestion control, if they have any.
    pub(crate) fn pacing(&self) -> Option<Pacing> {
        self.roce()?.pacing.clone()
    }

    /// Whether it has a headroom that may be too small, which only single packets can show.
    pub(crate) fn has_own_headroom(&self) -> bool {
        self.roce().is_some_and(|it| it.keys.headroom.is_some())
    }
}

pub(crate) fn irrelevant(reasons: &mut Reasons, settings: &Settings, hardware: &Hardware) {
    let Some(cluster) = &hardware.cluster else { return };
    let (spared, reason): (&[&str], _) = match hardware.roce() {
        Some(roce) if roce.keys.ecn => return,
        Some(_) => (&PFC_KEYS, "`cluster.roce.ecn` is false"),
        None if cluster.roce.is_some() => (&[], "this run stays on NVLink"),
        None => (&[], "the network is InfiniBand"),
    };
    let is_moot =
        |key: &&str| key.strip_prefix("cluster.roce.").is_some_and(|name| !spared.contains(&name));
    let keys = settings.parameters().iter().map(|it| it.key());
    reasons.add(&keys.filter(is_moot).collect::<Vec<_>>(), reason);
}
