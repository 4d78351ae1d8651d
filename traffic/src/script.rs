//! Runs a GPU's list of directed operations.
//!
//! Accesses are issued in order, and nothing waits for them but a fence. Packets to different
//! addresses take different links, so without a fence they take effect in any order. A plain load or
//! store of the GPU's own memory takes effect at once, and never reaches a link.

use nvlsim_link_layer::{Packet, UNIT_BYTES};
use nvlsim_rtl_model::Time;

use crate::requester::{Outlet, Owner, Requester};
use crate::{Access, GpuParams, Location, Memory, MessageEvent, Peer};

/// One step of a script.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Instruction {
    /// Issues an access.
    Access(Access),
    /// Waits until all the GPU's earlier accesses have been answered.
    Fence,
    /// Waits until a place in the GPU's own memory holds these bytes.
    Wait(Location, Vec<u8>),
    /// Spends time.
    Delay(Time),
}

/// What has become of an instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// When its turn came.
    pub began_at: Option<Time>,
    /// When it was complete.
    pub done_at: Option<Time>,
    /// What a load, an `ld_reduce` or an atomic returned.
    pub loaded: Vec<u8>,
    /// Its requests in flight.
    open: u64,
}

pub(crate) struct Script {
    id: u16,
    params: GpuParams,
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) outcomes: Vec<Outcome>,
    /// The instruction being issued, and how many of its bytes have been.
    next: usize,
    issued: u64,
    /// The requests in flight of all instructions.
    open: u64,
    /// The end of the delay that is being spent.
    pub(crate) delayed_until: Option<Time>,
    /// Instructions passed and responses taken, as a sign of life.
    pub(crate) progress: u64,
}

impl Script {
    pub(crate) fn new(id: u16, params: &GpuParams, instructions: Vec<Instruction>) -> Self {
        Self {
            id,
            params: params.clone(),
            outcomes: vec![Outcome::default(); instructions.len()],
            instructions,
            next: 0,
            issued: 0,
            open: 0,
            delayed_until: None,
            progress: 0,
        }
    }

    /// When the last instruction was complete, if all are.
    pub(crate) fn finished_at(&self) -> Option<Time> {
        let latest = || self.outcomes.iter().filter_map(|outcome| outcome.done_at).max();
        (self.next == self.outcomes.len() && self.open == 0).then(|| latest().unwrap_or_default())
    }

    /// What it waits for, in words.
    pub(crate) fn waits_for(&self) -> Option<String> {
        match self.instructions.get(self.next)? {
            Instruction::Wait(location, _) => Some(format!("a flag at {location}")),
            Instruction::Fence => Some("its fence".to_owned()),
            Instruction::Access(_) | Instruction::Delay(_) => None,
        }
    }

    /// Goes as far as it can on this edge.
    pub(crate) fn run(
        &mut self,
        requester: &mut Requester,
        memory: &mut Memory,
        outlet: &mut Outlet<'_, '_>,
    ) {
        let now = outlet.io.now();
        while let Some(instruction) = self.instructions.get(self.next) {
            self.outcomes[self.next].began_at.get_or_insert(now);
            let has_passed = match instruction {
                Instruction::Access(_) => self.issue(requester, memory, outlet),
                Instruction::Fence => self.open == 0,
                Instruction::Wait(at, value) => memory.load(at.physical(), value.len()) == *value,
                Instruction::Delay(time) => *self.delayed_until.get_or_insert(now + *time) <= now,
            };
            if !has_passed {
                return;
            }
            let outcome = &mut self.outcomes[self.next];
            outcome.done_at = (outcome.open == 0).then_some(now);
            (self.next, self.issued, self.delayed_until) = (self.next + 1, 0, None);
            self.progress += 1;
        }
    }

    /// Issues what there is room for of the current access, and says whether that was the last.
    fn issue(
        &mut self,
        requester: &mut Requester,
        memory: &mut Memory,
        outlet: &mut Outlet<'_, '_>,
    ) -> bool {
        let Instruction::Access(access) = &self.instructions[self.next] else { return true };
        let outcome = &mut self.outcomes[self.next];
        let is_local = access.location.peer == Peer::Gpu(self.id);
        if access.operation.loads() {
            outcome.loaded.resize(access.bytes as usize, 0);
            if is_local {
                memory.read(access.location.physical(), &mut outcome.loaded);
                return true;
            }
        }
        while self.issued < access.bytes && (is_local || requester.has_room()) {
            let length =
                access.piece(self.issued, self.params.access_to(self.id, access.location.peer));
            let request = access.request(&self.params.format, self.issued, length);
            self.issued += length;
            let Some(request) = request.map(|request| request.from(self.id)) else { continue };
            if is_local {
                store(memory, &request);
                outlet.probe.record(outlet.io.now(), || MessageEvent::Stored(request));
            } else {
                (outcome.open, self.open) = (outcome.open + 1, self.open + 1);
                requester.issue(request, Owner::Step(self.next), outlet);
            }
        }
        self.issued == access.bytes
    }

    /// Takes the response to a request of instruction `step`.
    pub(crate) fn complete(&mut self, now: Time, step: usize, request: &Packet, response: &Packet) {
        let outcome = &mut self.outcomes[step];
        (outcome.open, self.open) = (outcome.open - 1, self.open - 1);
        self.progress += 1;
        if outcome.open == 0 && step < self.next {
            outcome.done_at = Some(now);
        }
        if let (Instruction::Access(access), Some(data)) =
            (&self.instructions[step], &response.payload)
        {
            // A response holds whole units, which may reach past either end of the access.
            for (address, &byte) in (request.address / UNIT_BYTES * UNIT_BYTES..).zip(data.bytes())
            {
                let offset = address.wrapping_sub(access.location.physical());
                if let Some(loaded) = outcome.loaded.get_mut(offset as usize) {
                    *loaded = byte;
                }
            }
        }
    }
}

fn store(memory: &mut Memory, request: &Packet) {
    let data = request.payload.as_ref().map_or(&[][..], |payload| payload.bytes());
    match request.enables() {
        None => memory.write(request.address, data),
        Some(enables) => {
            for (n, byte) in data.chunks(1).enumerate().filter(|(n, _)| enables >> n & 1 == 1) {
                memory.write(request.address + n as u64, byte);
            }
        }
    }
}
