//! `[[step]]`: a script of directed operations, checked against the machine and its address map.

use std::collections::BTreeSet;
use std::ops::Range;

use nvlsim_link_layer::{AtomicOp, UNIT_BYTES};
use nvlsim_rtl_model::{Element, Op};
use nvlsim_settings::{Entry, Error, Literal, Settings};
use nvlsim_traffic::{Access, AddressMap, Instruction, Location, Operation, Peer, Unmapped};

use super::access::{check_channels, check_gpus, check_instruction};
use super::groups::Groups;
use crate::config::Hardware;
use crate::keys::workload::ReachKeys;
use crate::keys::workload::step::{Action, MAX_SCRIPT_BYTES, StepKeys};
use crate::routing::Needs;

/// The steps of every GPU, in the order written.
#[derive(Clone, Debug)]
pub struct Script {
    pub(crate) steps: Vec<Step>,
    pub(super) groups: Groups,
    set: u8,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) gpu: u16,
    pub(crate) name: &'static str,
    pub(crate) instruction: Instruction,
    /// The bytes that it must load, repeated to its length. Empty for any.
    pub(crate) expected: Vec<u8>,
}

impl Script {
    pub(super) fn new(settings: &Settings, hardware: &Hardware) -> Result<Self, Error> {
        let (entries, reach) = (settings.entries("step"), ReachKeys::read(settings)?);
        let steps = entries.iter().map(StepKeys::read).collect::<Result<Vec<_>, _>>()?;
        if steps.is_empty() {
            let remedy = "add [[step]] entries, each with a `gpu` and an `op`";
            return Err(settings.error(&["workload.kind"], "a script needs steps", remedy));
        }
        let set = reach.vc_set.unwrap_or(0);
        check_channels(settings, set, Some("workload.kind"), hardware)?;
        if hardware.gpu.access_bytes > hardware.max_payload.into() {
            return Err(settings.error(
                &["endpoint.access_bytes", "link.max_payload"],
                format!("an access does not fit a payload of {} bytes", hardware.max_payload),
                "lower `endpoint.access_bytes` or raise `link.max_payload`",
            ));
        }
        let all: Vec<u16> = (0..hardware.topology.gpus).collect();
        let groups = match steps.iter().any(|step| is_multicast(step.op)) {
            true => Groups::new(settings, &reach, (&all, 0), hardware)?,
            false => Groups::default(),
        };
        let (mut script, mut bytes) = (Self { steps: Vec::new(), groups, set }, 0);
        for (entry, keys) in entries.iter().zip(&steps) {
            let step = script.step(entry, keys, hardware)?;
            if let Instruction::Access(access) = &step.instruction {
                bytes += access.bytes;
            }
            if bytes > MAX_SCRIPT_BYTES {
                let problem = format!("the script moves over {} GiB", MAX_SCRIPT_BYTES >> 30);
                return Err(entry.error(
                    &["step.bytes"],
                    problem,
                    "use synthetic traffic for bulk",
                ));
            }
            script.steps.push(step);
        }
        Ok(script)
    }

    fn step(&self, entry: &Entry<'_>, keys: &StepKeys, hardware: &Hardware) -> Result<Step, Error> {
        check_gpus(entry, "step.gpu", &[keys.gpu], hardware)?;
        check_keys(entry, keys.op)?;
        let element = keys.dtype.unwrap_or(Element::U32);
        let data = encode(entry, "step.values", &keys.values, element)?;
        let expected = encode(entry, "step.expect", &keys.expect, element)?;
        let instruction = match keys.op {
            Action::Fence => Instruction::Fence,
            Action::Delay => Instruction::Delay(keys.time.unwrap_or_default()),
            Action::Wait => {
                Instruction::Wait(self.locate(entry, keys, data.len() as u64, hardware)?, data)
            }
            Action::Access(operation) => {
                let op = keys.operation.unwrap_or(AtomicOp::Reduce(Op::Sum));
                let blamed = ["step.operation", "step.dtype", "step.op"];
                check_instruction(entry, &blamed, operation, (element, op))?;
                let bytes = length(entry, keys, element)?;
                let location = self.locate(entry, keys, bytes, hardware)?;
                let mut access = Access::new(operation, location, bytes, element);
                (access.data, access.op, access.vc) = (data, op, 2 * self.set);
                access.mask = keys.mask.iter().flatten().map(|&bit| bit == 1).collect();
                Instruction::Access(access)
            }
        };
        Ok(Step { gpu: keys.gpu, name: keys.op.name(), instruction, expected })
    }

    /// Where a step's `bytes` lie, if it may go there.
    fn locate(
        &self,
        entry: &Entry<'_>,
        keys: &StepKeys,
        bytes: u64,
        hardware: &Hardware,
    ) -> Result<Location, Error> {
        let error = |problem: String, remedy: &str| entry.error(&["step.address"], problem, remedy);
        let (gpus, groups, gpu) = (hardware.topology.gpus, self.groups.len(), keys.gpu);
        let map = AddressMap::new(gpus, groups as u16);
        let location =
            map.translate(keys.address.unwrap_or(0), bytes).map_err(|why| match why {
                Unmapped::OutOfBounds => error(
                    format!("{bytes} bytes reach past its window's end"),
                    "stay below 512 GiB",
                ),
                _ => error(
                    format!("is in no window of this run's {gpus} GPUs and {groups} groups"),
                    "name a GPU, or for multicast one of `workload.groups`",
                ),
            })?;
        let (name, is_own) = (keys.op.name(), location.peer == Peer::Gpu(gpu));
        let computes = matches!(keys.op, Action::Access(it) if it.command().computes());
        let width = keys.dtype.unwrap_or(Element::U32).bytes() as u64;
        let (problem, remedy) = match location.peer {
            Peer::Gpu(_) if is_multicast(keys.op) => {
                (format!("{name} needs a group's address"), "write it as \"group0+0x100\"")
            }
            Peer::Group(_) if !is_multicast(keys.op) => (
                format!("{name} cannot go to a group"),
                "use multicast-store, multicast-red or ld_reduce",
            ),
            Peer::Group(group) if !self.groups.of(gpu).contains(&group) => {
                (format!("gpu{gpu} is not in group{group}"), "add it in `workload.groups`")
            }
            _ if keys.op == Action::Wait && !is_own => {
                (format!("gpu{gpu} can wait only on its own memory"), "name its own window")
            }
            _ if computes && is_own => (
                format!("{name} is modelled only across the fabric, and this is gpu{gpu}'s memory"),
                "put the data on another GPU",
            ),
            _ if computes && !location.offset.is_multiple_of(width) => {
                (format!("{name} needs a multiple of {width}"), "align it to an element")
            }
            _ => return Ok(location),
        };
        Err(error(problem, remedy))
    }

    /// Each access that crosses the fabric, with its GPU.
    fn remote_accesses(&self) -> impl Iterator<Item = (u16, &Access)> {
        self.steps.iter().filter_map(|step| match &step.instruction {
            Instruction::Access(it) if it.location.peer != Peer::Gpu(step.gpu) => {
                Some((step.gpu, it))
            }
            _ => None,
        })
    }

    pub(super) fn longest_packet(&self, hardware: &Hardware) -> u16 {
        let flits = self.remote_accesses().map(|(_, it)| it.longest_packet(&hardware.gpu));
        flits.max().unwrap_or(1)
    }

    /// Whether any step uses these physical addresses, on any GPU.
    pub(crate) fn touches(&self, range: Range<u64>) -> bool {
        let overlaps =
            |at: &Location, bytes| at.physical() < range.end && range.start < at.physical() + bytes;
        self.steps.iter().any(|step| match &step.instruction {
            Instruction::Access(access) => overlaps(&access.location, access.bytes),
            Instruction::Wait(location, value) => overlaps(location, value.len() as u64),
            _ => false,
        })
    }

    pub(super) fn add_needs(&self, needs: &mut Needs, hardware: &Hardware) {
        let mut pairs = BTreeSet::new();
        for (gpu, access) in self.remote_accesses() {
            needs.add_commands(&[access.operation.command()]);
            if let Peer::Gpu(peer) = access.location.peer
                && pairs.insert((gpu, peer))
            {
                needs.add_requests(&[gpu], &[peer], self.set);
            }
            if access.operation == Operation::LoadReduce {
                let bytes = access.location.offset % UNIT_BYTES + access.bytes;
                let bytes = bytes.next_multiple_of(UNIT_BYTES).min(hardware.gpu.access_bytes);
                needs.loads.push((access.element, bytes as u16));
            }
        }
        self.groups.add_needs(needs, self.set);
    }
}

fn is_multicast(action: Action) -> bool {
    matches!(action, Action::Access(operation) if operation.command().is_multicast())
}

/// Refuses a step that lacks a key which it needs, or has one which it would ignore.
fn check_keys(entry: &Entry<'_>, action: Action) -> Result<(), Error> {
    let (needed, optional): (&[&str], &[&str]) = match action {
        Action::Fence => (&[], &[]),
        Action::Delay => (&["time"], &[]),
        Action::Wait => (&["address", "values"], &["dtype"]),
        Action::Access(Operation::Read) => (&["address"], &["bytes", "dtype", "expect"]),
        Action::Access(Operation::LoadReduce) => {
            (&["address"], &["bytes", "dtype", "operation", "expect"])
        }
        Action::Access(Operation::Atomic) => {
            (&["address", "values"], &["dtype", "operation", "expect"])
        }
        Action::Access(operation) if operation.overwrites() => {
            (&["address", "values"], &["bytes", "dtype", "mask"])
        }
        Action::Access(_) => (&["address", "values"], &["bytes", "dtype", "operation"]),
    };
    let taken = [&["gpu", "op"], needed, optional].concat();
    for parameter in StepKeys::parameters() {
        let (key, name) = (parameter.key(), parameter.key().trim_start_matches("step."));
        let problem = match entry.sets(key) {
            true if !taken.contains(&name) => "does not apply to",
            false if needed.contains(&name) => "is required by",
            _ => continue,
        };
        let remedy = format!("it takes: {}", taken.join(", "));
        return Err(entry.error(&[key], format!("{problem} `{}`", action.name()), remedy));
    }
    Ok(())
}

/// The bytes of memory that an access touches.
fn length(entry: &Entry<'_>, keys: &StepKeys, element: Element) -> Result<u64, Error> {
    let width = element.bytes() as u64;
    let [values, expected] =
        [&keys.values, &keys.expect].map(|list| list.as_ref().map_or(0, Vec::len) as u64);
    let is_atomic = keys.op == Action::Access(Operation::Atomic);
    let bytes =
        if is_atomic { width } else { keys.bytes.unwrap_or(values.max(expected).max(1) * width) };
    let operands = 1 + u64::from(keys.operation == Some(AtomicOp::CompareAndSwap));
    let too_many = |count, what| format!("{count} {what} are more than the step's {bytes} bytes");
    let (key, problem, remedy) = match keys.mask.as_ref().map(|mask| mask.len() as u64) {
        _ if is_atomic && values != operands => (
            "step.values",
            format!("this atomic takes {operands}, and has {values}"),
            "give one value, or for `cas` the old one and the new one",
        ),
        _ if !bytes.is_multiple_of(width) => (
            "step.bytes",
            format!("{bytes} bytes are not a whole number of {} elements", element.name()),
            "change it, or set `dtype = \"uint8\"`",
        ),
        _ if !is_atomic && values * width > bytes => {
            ("step.values", too_many(values, "elements"), "give fewer, or raise `bytes`")
        }
        _ if expected * width > bytes => {
            ("step.expect", too_many(expected, "elements"), "give fewer")
        }
        Some(0) => ("step.mask", "is empty".to_owned(), "give a 0 or a 1 for each byte"),
        Some(count) if count > bytes => ("step.mask", too_many(count, "enables"), "give fewer"),
        _ => return Ok(bytes),
    };
    Err(entry.error(&[key], problem, remedy))
}

/// The bytes of a list of elements.
fn encode(
    entry: &Entry<'_>,
    key: &str,
    values: &Option<Vec<Literal>>,
    element: Element,
) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    for value in values.iter().flatten() {
        let (bits, text) = match *value {
            Literal::Integer(integer) => (element.from_i128(integer), integer.to_string()),
            Literal::Float(float) => (element.from_f64(float), format!("{float:?}")),
        };
        let bits = bits.ok_or_else(|| {
            let problem = format!("{} cannot hold {text}", element.name());
            entry.error(&[key], problem, "change the value or `dtype`")
        })?;
        bytes.extend_from_slice(&bits.to_le_bytes()[..element.bytes()]);
    }
    Ok(bytes)
}
