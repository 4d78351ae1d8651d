//! What a run does: a collective or synthetic traffic, checked against the machine.

use nvlsim_rtl_model::Time;
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::Synthetic;

use super::{Hardware, Reasons, collective};
use crate::keys::collective::CollectiveKeys;
use crate::keys::workload::{SyntheticKeys, WorkloadKeys, WorkloadKind};
use crate::routing::Needs;
use crate::{Collective, Policies};

/// What a run does.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Workload {
    /// A collective.
    Collective(Collective),
    /// Synthetic traffic from every GPU.
    Synthetic(Synthetic),
}

impl Workload {
    /// The workload, and whether it is checked.
    pub(super) fn new(
        settings: &Settings,
        hardware: &Hardware,
        _: &Policies,
    ) -> Result<(Self, bool), Error> {
        let WorkloadKeys { kind, check } = WorkloadKeys::read(settings)?;
        if kind == WorkloadKind::Synthetic {
            return Ok((Self::Synthetic(synthetic(settings, hardware)?), check.unwrap_or(false)));
        }
        let collective = collective::collective(settings, hardware)?;
        let check = collective.is_checked(settings, check)?;
        Ok((Self::Collective(collective), check))
    }

    /// The most flits in any packet of the run.
    pub(crate) fn longest_packet(&self, hardware: &Hardware) -> u16 {
        match self {
            Self::Synthetic(traffic) => traffic.packet_flits,
            Self::Collective(collective) => collective.longest_packet(hardware),
        }
    }

    /// What it asks of the fabric.
    pub(crate) fn needs(&self, hardware: &Hardware) -> Needs {
        let mut needs = Needs::default();
        match self {
            Self::Synthetic(_) => {
                let all: Vec<u16> = (0..hardware.topology.gpus).collect();
                needs.add_messages(&all, &all, hardware.free_vcs());
            }
            Self::Collective(collective) => collective.add_needs(&mut needs),
        }
        needs
    }

    /// Adds the keys of other kinds of workload.
    pub(super) fn irrelevant(&self, reasons: &mut Reasons, check: bool) {
        match self {
            Self::Collective(it) => {
                reasons.add_all(&SyntheticKeys::parameters(), "this workload is a collective");
                let keys = ["endpoint.loopback", "endpoint.backlog_packets"];
                reasons.add(&keys, "it applies only to synthetic traffic");
                collective::irrelevant(reasons, it, check);
            }
            Self::Synthetic(_) => {
                reasons
                    .add_all(&CollectiveKeys::parameters(), "this workload is synthetic traffic");
                reasons.add(&["collective"], "this workload is synthetic traffic");
            }
        }
    }

    /// One for each key of a list's entry that has no effect.
    pub(super) fn warnings(&self, _: &Settings) -> Vec<nvlsim_settings::Warning> {
        Vec::new()
    }

    /// The keys that set the length of its packets.
    pub(super) fn size_keys(&self) -> &'static [&'static str] {
        match self {
            Self::Synthetic(_) => &["workload.packet_flits"],
            Self::Collective(_) => &["endpoint.access_bytes"],
        }
    }
}

fn synthetic(settings: &Settings, hardware: &Hardware) -> Result<Synthetic, Error> {
    let keys = SyntheticKeys::read(settings)?;
    let most = 1 + hardware.max_payload / hardware.link.flit_bytes;
    if u32::from(keys.packet_flits) > most {
        return Err(settings.error(
            &["workload.packet_flits", "link.max_payload", "link.flit_bytes"],
            format!(
                "{} flits are more than a header and the largest payload, {} bytes",
                keys.packet_flits, hardware.max_payload
            ),
            format!("set `workload.packet_flits` to {most} or less, or raise `link.max_payload`"),
        ));
    }
    if hardware.link.flit_time().saturating_mul(keys.warmup_cycles + keys.cycles) >= Time::HORIZON {
        let problem = "would run past an hour of simulated time";
        return Err(settings.error(
            &["workload.cycles", "workload.warmup_cycles"],
            problem,
            "use fewer cycles",
        ));
    }
    let mut traffic = Synthetic::default();
    traffic.endpoints = hardware.topology.gpus;
    traffic.to_self = hardware.gpu_keys.loopback;
    traffic.load = keys.load;
    traffic.packet_flits = keys.packet_flits;
    traffic.line_bytes = hardware.max_payload.into();
    traffic.lines = keys.addresses;
    traffic.backlog = hardware.gpu_keys.backlog_packets * hardware.gpu_links;
    traffic.warmup_cycles = keys.warmup_cycles;
    traffic.cycles = keys.cycles;
    Ok(traffic)
}
