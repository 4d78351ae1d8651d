//! A collective, checked against the machine.

use nvlsim_link_layer::{Command, MASKED_BYTES, NEAR_ADDRESSES, UNIT_BYTES};
use nvlsim_rtl_model::{Element, Op, Reduction};
use nvlsim_settings::{Error, Literal, Settings};
use nvlsim_traffic::{Algorithm, AllReduce, GpuParams, INPUT, Library, OUTPUT, STAGING};

use super::{Hardware, Reasons};
use crate::Data;
use crate::keys::collective::{CollectiveKeys, LibraryKeys};
use crate::keys::reduction::MulticastKeys;
use crate::routing::Needs;

/// Collectives up to this size are checked unless the scenario says otherwise.
const CHECKED_BY_DEFAULT: u64 = 1 << 20;
/// A checked collective keeps every rank's result in the host's memory.
const MAX_CHECKED_BYTES: u64 = 16 << 30;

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
    access_bytes: u16,
    /// The kind of values to make up.
    pub data: Data,
    /// The user's own values instead, as each rank's elements' bits.
    pub inputs: Option<Vec<Vec<u64>>>,
}

impl Collective {
    /// Whether it is checked, given what `workload.check` says.
    pub(super) fn is_checked(
        &self,
        settings: &Settings,
        check: Option<bool>,
    ) -> Result<bool, Error> {
        let AllReduce { ranks, bytes, .. } = self.operation;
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
        Ok(check)
    }

    /// The most flits in any of its packets.
    pub(super) fn longest_packet(&self, hardware: &Hardware) -> u16 {
        let access = hardware.gpu.access_bytes;
        let is_far = OUTPUT.start + self.operation.bytes > NEAR_ADDRESSES;
        let output = if is_far { NEAR_ADDRESSES } else { OUTPUT.start };
        let (store, others) = match self.algorithm {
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

    /// Adds what it asks of the fabric.
    pub(super) fn add_needs(&self, needs: &mut Needs) {
        let ranks: Vec<u16> = (0..self.operation.ranks).collect();
        if self.algorithm == Algorithm::Nvls {
            needs.add_group(ranks.clone(), 0);
            needs.loads.push((self.operation.reduction.element, self.access_bytes));
        }
        needs.add_requests(&ranks, &ranks, 0);
        needs.add_commands(match self.algorithm {
            Algorithm::Nvls => &[Command::LoadReduce, Command::MulticastStore],
            _ => &[Command::StreamWrite, Command::Write],
        });
    }
}

pub(super) fn collective(settings: &Settings, hardware: &Hardware) -> Result<Collective, Error> {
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
    if element.is_float() && matches!(keys.op, Op::And | Op::Or | Op::Xor) {
        let problem =
            format!("`{}` is for integers, and {} is none", keys.op.name(), element.name());
        return Err(settings.error(
            &["workload.op", "workload.dtype"],
            problem,
            "use uint32 or uint64",
        ));
    }
    let reduction = Reduction::new(element, keys.op);
    let operation = AllReduce::new(ranks as u16, bytes, reduction, hardware.library.clone());
    if keys.algorithm == Some(Algorithm::Nvls) && !reduction.in_ld_reduce() {
        let ops = Op::ALL.iter().filter(|&&op| Reduction::new(element, op).in_ld_reduce());
        let ops = ops.map(|op| op.name()).collect::<Vec<_>>().join(", ");
        return Err(settings.error(
            &["workload.algorithm", "workload.op", "workload.dtype"],
            format!("a switch cannot compute the {} of {}", keys.op.name(), element.name()),
            format!(
                "use the algorithm `auto` or `ring`; for {} a switch has: {}",
                element.name(),
                if ops.is_empty() { "nothing" } else { &ops }
            ),
        ));
    }
    let has_multicast = hardware.topology.switches > 0 && MulticastKeys::read(settings)?.groups > 0;
    let is_possible =
        |it: &Algorithm| *it != Algorithm::Nvls || (has_multicast && reduction.in_ld_reduce());
    let estimate =
        |algorithm: &Algorithm| operation.estimate(*algorithm, &hardware.gpu, hardware.path());
    let cheapest = || Algorithm::ALL.iter().copied().filter(is_possible).min_by_key(estimate);
    let algorithm = keys.algorithm.or_else(cheapest).expect("a ring is always possible");
    if algorithm == Algorithm::Ring {
        check_staging(settings, &hardware.library)?;
    }
    Ok(Collective {
        operation,
        algorithm,
        is_automatic: keys.algorithm.is_none(),
        access_bytes: hardware.gpu.access_bytes as u16,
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
        let (bits, value) = match *literal {
            Literal::Integer(integer) => (element.from_i128(integer.into()), integer.to_string()),
            Literal::Float(float) => (element.from_f64(float), format!("{float:?}")),
        };
        bits.ok_or_else(|| {
            let problem =
                format!("{} cannot hold {value}, element {index} of rank {rank}", element.name());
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

/// The library's parameters. Those of its workers go into `gpu`.
pub(super) fn library(settings: &Settings, gpu: &mut GpuParams) -> Result<Library, Error> {
    let keys = LibraryKeys::read(settings)?;
    gpu.worker_rate = keys.channel_rate;
    gpu.load_bytes = keys.load_bytes;
    gpu.burst_bytes = keys.burst_bytes;
    let mut library = Library::default();
    library.launch = keys.launch;
    library.sync = keys.sync;
    library.ring_channels = keys.ring_channels;
    library.nvls_channels = keys.nvls_channels;
    library.channel_min_bytes = keys.channel_min_bytes;
    library.slice_bytes = keys.slice_bytes;
    library.slots = keys.slots;
    Ok(library)
}

/// The keys of the library that this collective does not use.
pub(super) fn irrelevant(reasons: &mut Reasons, collective: &Collective, check: bool) {
    if !check || collective.inputs.is_some() {
        reasons.add(&["workload.data"], "this run makes up no values");
    }
    if collective.algorithm == Algorithm::Nvls {
        let keys = ["collective.ring_channels", "collective.slice_bytes", "collective.slots"];
        reasons
            .add(&keys, "this collective reduces in the switches, and the setting is for a ring");
    } else {
        let keys = ["collective.nvls_channels", "collective.load_bytes"];
        reasons.add(
            &keys,
            "this collective runs on a ring, and the setting is for in-switch reduction",
        );
    }
}
