//! What a run does: a collective or synthetic traffic, checked against the machine.

use nvlsim_link_layer::{Command, MASKED_BYTES, NEAR_ADDRESSES, UNIT_BYTES};
use nvlsim_rtl_model::{Element, Time};
use nvlsim_settings::{Error, Literal, Settings};
use nvlsim_traffic::{Algorithm, AllReduce, INPUT, Library, OUTPUT, STAGING, Synthetic};

use super::Hardware;
use crate::Data;
use crate::keys::{CollectiveKeys, SyntheticKeys, WorkloadKeys, WorkloadKind};

/// Collectives up to this size are checked unless the scenario says otherwise.
const CHECKED_BY_DEFAULT: u64 = 1 << 20;
/// A checked collective keeps every rank's result in the host's memory.
const MAX_CHECKED_BYTES: u64 = 16 << 30;

/// What a run does.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Workload {
    /// A collective.
    Collective(Collective),
    /// Synthetic traffic from every GPU.
    Synthetic(Synthetic),
}

/// A collective and how it is to be run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Collective {
    /// What is computed.
    pub operation: AllReduce,
    /// The algorithm, as named or as the cost model chose it.
    pub algorithm: Algorithm,
    /// Whether the cost model chose it.
    pub is_automatic: bool,
    /// The kind of values to make up.
    pub data: Data,
    /// The user's own values instead, as each rank's elements' bits.
    pub inputs: Option<Vec<Vec<u64>>>,
}

impl Workload {
    /// The workload, and whether it is checked.
    pub(super) fn new(settings: &Settings, hardware: &Hardware) -> Result<(Self, bool), Error> {
        let WorkloadKeys { kind, check } = WorkloadKeys::read(settings)?;
        if kind == WorkloadKind::Synthetic {
            return Ok((Self::Synthetic(synthetic(settings, hardware)?), check.unwrap_or(false)));
        }
        let collective = collective(settings, hardware)?;
        let AllReduce { ranks, bytes, .. } = collective.operation;
        let check = check.unwrap_or(bytes <= CHECKED_BY_DEFAULT);
        if check && bytes * u64::from(ranks) > MAX_CHECKED_BYTES {
            return Err(settings.error(
                &["workload.check", "workload.size"],
                format!(
                    "checking {bytes} bytes on {ranks} GPUs would hold more than {} GiB of results",
                    MAX_CHECKED_BYTES >> 30
                ),
                "check a smaller size; timing is the same without checking",
            ));
        }
        Ok((Self::Collective(collective), check))
    }

    /// The most flits in any packet of the run.
    pub(crate) fn longest_packet(&self, hardware: &Hardware) -> u16 {
        let collective = match self {
            Self::Synthetic(traffic) => return traffic.packet_flits,
            Self::Collective(collective) => collective,
        };
        let access = hardware.gpu.access_bytes;
        let is_far = OUTPUT.start + collective.operation.bytes > NEAR_ADDRESSES;
        let output = if is_far { NEAR_ADDRESSES } else { OUTPUT.start };
        let (store, others) = match collective.algorithm {
            Algorithm::Nvls => (
                (Command::MulticastStore, output),
                &[
                    (Command::MulticastAck, output),
                    (Command::LoadReduce, INPUT.start),
                    (Command::ReduceResponse, INPUT.start),
                ][..],
            ),
            _ => ((Command::Write, STAGING.start), &[(Command::WriteAck, STAGING.start)][..]),
        };
        let flits = |(command, address), length: u64| {
            hardware.gpu.format.packet(command, address, length as u16).flits()
        };
        let ragged = flits(store, access.min(MASKED_BYTES) - 1);
        others.iter().chain([&store]).map(|&packet| flits(packet, access)).fold(ragged, u16::max)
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

fn collective(settings: &Settings, hardware: &Hardware) -> Result<Collective, Error> {
    check_machine(settings, hardware)?;
    let keys = CollectiveKeys::read(settings)?;
    let element = keys.dtype;
    let inputs =
        keys.inputs.as_deref().map(|lists| literal_inputs(settings, lists, element)).transpose()?;
    let (ranks, bytes) = match (&inputs, keys.size) {
        (Some(_), size) if size.is_some() || keys.gpus.is_some() => {
            let problem = "`workload.inputs` already gives the size and the number of GPUs";
            return Err(settings.error(
                &["workload.size", "workload.gpus"],
                problem,
                "remove one or the other",
            ));
        }
        (Some(lists), _) => (lists.len(), (lists[0].len() * element.bytes()) as u64),
        (None, Some(size)) => {
            (keys.gpus.map_or(hardware.topology.gpus.into(), |gpus| gpus as usize), size)
        }
        (None, None) => {
            let remedy = "add `size = \"64MiB\"` to [workload], or give `inputs`";
            return Err(settings.error(
                &["workload.size", "workload.kind"],
                "a collective needs a size",
                remedy,
            ));
        }
    };
    if ranks > hardware.topology.gpus.into() {
        return Err(settings.error(
            &["workload.gpus", "workload.inputs", "topology.gpus"],
            format!(
                "the collective has {ranks} ranks, and the system has {} GPUs",
                hardware.topology.gpus
            ),
            "use fewer ranks or a larger system",
        ));
    }
    if let extra @ 1.. = bytes % element.bytes() as u64 {
        return Err(settings.error(
            &["workload.size", "workload.dtype"],
            format!("{bytes} bytes are not a whole number of {} elements", element.name()),
            format!("use {} or {}", bytes - extra, bytes - extra + element.bytes() as u64),
        ));
    }
    let operation = AllReduce::new(ranks as u16, bytes, element, hardware.library.clone());
    let estimate =
        |algorithm: &Algorithm| operation.estimate(*algorithm, &hardware.gpu, hardware.path());
    let cheapest =
        || Algorithm::ALL.iter().copied().min_by_key(estimate).expect("there are algorithms");
    let algorithm = keys.algorithm.unwrap_or_else(cheapest);
    if algorithm == Algorithm::Ring {
        check_staging(settings, &hardware.library)?;
    }
    Ok(Collective {
        operation,
        algorithm,
        is_automatic: keys.algorithm.is_none(),
        data: keys.data,
        inputs,
    })
}

/// Refuses a machine that cannot run collectives.
fn check_machine(settings: &Settings, hardware: &Hardware) -> Result<(), Error> {
    if hardware.link.vcs < 2 {
        return Err(settings.error(
            &["switch.vcs", "workload.kind"],
            "a collective's requests and responses could deadlock on one virtual channel",
            "set `switch.vcs` to 2 or more, or use a system such as dgx-h100",
        ));
    }
    if hardware.gpu.access_bytes > hardware.max_payload.into() {
        return Err(settings.error(
            &["endpoint.access_bytes", "link.max_payload"],
            format!(
                "an access of {} bytes does not fit a payload of {}",
                hardware.gpu.access_bytes, hardware.max_payload
            ),
            "lower `endpoint.access_bytes` or raise `link.max_payload`",
        ));
    }
    Ok(())
}

fn check_staging(settings: &Settings, library: &Library) -> Result<(), Error> {
    if !library.slice_bytes.is_multiple_of(UNIT_BYTES) {
        let remedy = format!("use {}", library.slice_bytes.next_multiple_of(UNIT_BYTES));
        return Err(settings.error(&["collective.slice_bytes"], "is not a multiple of 16", remedy));
    }
    let room = STAGING.end - STAGING.start;
    if u64::from(library.ring_channels) * library.slots * library.slice_bytes > room {
        return Err(settings.error(
            &["collective.slice_bytes", "collective.slots", "collective.ring_channels"],
            format!("the rings' staging buffers would take more than {} MiB", room >> 20),
            "use smaller slices, fewer slots or fewer channels",
        ));
    }
    Ok(())
}

fn literal_inputs(
    settings: &Settings,
    lists: &[Vec<Literal>],
    element: Element,
) -> Result<Vec<Vec<u64>>, Error> {
    let error =
        |problem: String, remedy: &str| settings.error(&["workload.inputs"], problem, remedy);
    if lists.len() < 2 {
        return Err(error(
            "a collective needs at least 2 ranks".into(),
            "give a list for each rank, as in [[1, 2], [3, 4]]",
        ));
    }
    if let Some((rank, list)) =
        lists.iter().enumerate().find(|(_, list)| list.len() != lists[0].len())
    {
        let problem = format!(
            "rank 0 brings {} elements and rank {rank} brings {}",
            lists[0].len(),
            list.len()
        );
        return Err(error(problem, "give every rank the same number"));
    }
    let bits = |rank: usize, index: usize, literal: &Literal| {
        let value = match *literal {
            Literal::Integer(integer) => integer as f64,
            Literal::Float(float) => float,
        };
        element.from_f64(value).ok_or_else(|| {
            let problem =
                format!("{} cannot hold {value:?}, element {index} of rank {rank}", element.name());
            error(problem, "change the value or `workload.dtype`")
        })
    };
    let ranks = lists.iter().enumerate();
    ranks
        .map(|(rank, list)| {
            list.iter().enumerate().map(|(index, literal)| bits(rank, index, literal)).collect()
        })
        .collect()
}
