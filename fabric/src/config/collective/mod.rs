//! A collective, checked against the machine.

mod choice;
mod exchange;
mod layout;
mod library;
mod operation;

use nvlsim_link_layer::{Command, MASKED_BYTES};
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::STAGING;
use nvlsim_traffic::collective::{Operation, Path, Schedule};

pub use self::exchange::Exchange;
pub(super) use self::library::{irrelevant, library};
use super::Hardware;
use crate::Data;
use crate::keys::collective::CollectiveKeys;
use crate::routing::Needs;

/// A checked collective keeps every rank's result in the host's memory.
const MAX_CHECKED_BYTES: u64 = 16 << 30;

/// A collective and how it is to be run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Collective {
    /// What is computed, and by which algorithm and protocol.
    pub schedule: Schedule,
    /// The kind of values to make up.
    pub data: Data,
    /// The user's own values instead, as each rank's elements' bits.
    pub inputs: Option<Vec<Vec<u64>>>,
    /// The fabric between its GPUs, as the cost model sees it.
    pub(crate) path: Path,
    /// Whether the cost model chose the algorithm, and the protocol.
    is_automatic: [bool; 2],
}

impl Collective {
    /// Collectives of up to this many bytes are checked unless the scenario says otherwise.
    pub const CHECKED_BY_DEFAULT: u64 = 1 << 20;
    /// From this size up, a measured time no longer depends on how the test was launched.
    pub const LARGE_BYTES: u64 = 256 << 20;

    pub(super) fn new(settings: &Settings, hardware: &Hardware) -> Result<Self, Error> {
        check_machine(settings, hardware)?;
        let keys = CollectiveKeys::read(settings)?;
        let (operation, inputs) = operation::read(settings, &keys, hardware.topology.gpus)?;
        let has_multicast = hardware.multicast_groups > 0;
        Ok(Self { inputs, ..Self::choose(settings, &keys, hardware, operation, has_multicast)? })
    }

    /// `operation` with the algorithm and the protocol of `keys`, given whether it can have a multicast group.
    pub(super) fn choose(
        settings: &Settings,
        keys: &CollectiveKeys,
        hardware: &Hardware,
        operation: Operation,
        has_multicast: bool,
    ) -> Result<Self, Error> {
        let (schedule, path) = choice::choose(settings, keys, hardware, operation, has_multicast)?;
        let is_automatic = [keys.algorithm.is_none(), keys.protocol.is_none()];
        Ok(Self { schedule, data: keys.data, inputs: None, path, is_automatic })
    }

    /// What is computed.
    pub fn operation(&self) -> &Operation {
        &self.schedule.operation
    }

    /// Whether it is checked, given what `workload.check` says.
    pub(super) fn is_checked(
        &self,
        settings: &Settings,
        check: Option<bool>,
    ) -> Result<bool, Error> {
        let (ranks, bytes) = (self.operation().ranks(), self.operation().bytes);
        let check = check.unwrap_or(bytes <= Self::CHECKED_BY_DEFAULT);
        let Some(problem) = self.unchecked_because() else { return Ok(check) };
        if !check && self.inputs.is_none() {
            return Ok(false);
        }
        Err(settings.error(
            &["workload.check", "workload.size"],
            format!("checking {bytes} bytes on {ranks} GPUs {problem}"),
            "check a smaller size; timing is the same without checking",
        ))
    }

    /// Why its data cannot be checked, if it cannot.
    pub(super) fn unchecked_because(&self) -> Option<String> {
        let results = self.operation().bytes * u64::from(self.operation().ranks());
        unchecked_because(results, || self.schedule.outline().fits)
    }

    /// The most flits in any of its packets.
    pub(crate) fn longest_packet(&self, hardware: &Hardware) -> u16 {
        longest_packet(self.schedule.outline().commands, hardware)
    }

    /// Adds what it asks of the fabric.
    pub(crate) fn add_needs(&self, needs: &mut Needs) {
        let (schedule, gpus) = (&self.schedule, &self.operation().gpus);
        needs.add_commands(schedule.outline().commands);
        for members in schedule.groups() {
            if needs.group_of(&members).is_none() {
                needs.add_group(members, 0);
            }
        }
        if needs.uses(Command::LoadReduce) {
            needs
                .loads
                .push((self.operation().reduction.element, schedule.gpu.access_bytes as u16));
        }
        add_flows(gpus, schedule.receivers(), needs);
    }
}

/// Why a transfer with so many bytes of `results` cannot be checked, given whether its staging `fits`.
fn unchecked_because(results: u64, fits: impl FnOnce() -> bool) -> Option<String> {
    if results > MAX_CHECKED_BYTES {
        return Some(format!("would hold more than {} GiB of results", MAX_CHECKED_BYTES >> 30));
    }
    (!fits()).then(|| "needs more staging buffers than a GPU has room for".to_owned())
}

/// The most flits in any of the requests `commands` or their responses.
fn longest_packet(commands: &[Command], hardware: &Hardware) -> u16 {
    let (format, access) = (&hardware.gpu.format, hardware.gpu.access_bytes);
    let longest = |&request: &Command| {
        let response = match request {
            Command::Read => Command::ReadResponse,
            Command::LoadReduce => Command::ReduceResponse,
            Command::MulticastStore => Command::MulticastAck,
            _ => Command::WriteAck,
        };
        let ragged = access.min(MASKED_BYTES) - 1;
        let flits = |command, bytes| format.access(command, STAGING.start, bytes).flits();
        flits(request, access).max(flits(request, ragged)).max(flits(response, access))
    };
    commands.iter().map(longest).max().unwrap_or(1)
}

/// Flags go both ways between each GPU and its receivers, and so do requests and responses.
fn add_flows(gpus: &[u16], receivers: Vec<Vec<u16>>, needs: &mut Needs) {
    for (&gpu, receivers) in gpus.iter().zip(receivers) {
        needs.add_flow(&[gpu], &receivers, 0b11);
        needs.add_flow(&receivers, &[gpu], 0b11);
    }
}

/// Refuses a machine that cannot run collectives.
pub(super) fn check_machine(settings: &Settings, hardware: &Hardware) -> Result<(), Error> {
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
