//! A directed access of any alignment and length, and the packets that it splits into.

use nvlsim_link_layer::{AtomicOp, Format, MASKED_BYTES, Packet, UNIT_BYTES};
use nvlsim_rtl_model::{Element, Op};

use crate::{GpuParams, Location, Operation, Peer};

/// A load, store, atomic or reduction. One that computes is aligned to its elements.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// What it does. Not a message.
    pub operation: Operation,
    /// Where it starts.
    pub location: Location,
    /// How much memory it touches.
    pub bytes: u64,
    /// What it stores, repeated to fill `bytes`. A compare-and-swap has two elements.
    pub data: Vec<u8>,
    /// Which bytes a store enables, likewise repeated. Empty for all.
    pub mask: Vec<bool>,
    /// The format of its elements.
    pub element: Element,
    /// What an atomic or a reduction does.
    pub op: AtomicOp,
    /// The virtual channel of its requests.
    pub vc: u8,
}

impl Access {
    /// An access with no data yet.
    pub fn new(operation: Operation, location: Location, bytes: u64, element: Element) -> Self {
        let (data, mask, op) = (Vec::new(), Vec::new(), AtomicOp::Reduce(Op::Sum));
        Self { operation, location, bytes, data, mask, element, op, vc: 0 }
    }

    /// The most flits in any of its packets, responses included.
    pub fn longest_packet(&self, params: &GpuParams) -> u16 {
        let start = self.location.physical();
        let is_ragged = !(start | self.bytes).is_multiple_of(UNIT_BYTES) || !self.mask.is_empty();
        // A compare-and-swap carries twice what it touches.
        let carried = if self.operation == Operation::Atomic { 2 * self.bytes } else { self.bytes };
        let units = (start % UNIT_BYTES + carried).next_multiple_of(UNIT_BYTES);
        let bytes = units.min(params.access_bytes.max(2 * UNIT_BYTES)) as u16;
        self.operation.longest_packet(&params.format, start + self.bytes, bytes, is_ragged)
    }

    /// The length of the piece that starts `done` bytes in. No piece crosses a multiple of
    /// `access_bytes`, and one with byte enables no multiple of what they cover.
    pub(crate) fn piece(&self, done: u64, access_bytes: u64) -> u64 {
        let address = self.location.physical() + done;
        let up_to = |boundary: u64| (boundary - address % boundary).min(self.bytes - done);
        let length = up_to(access_bytes);
        let is_ragged = !(address | length).is_multiple_of(UNIT_BYTES) || !self.mask.is_empty();
        let is_masked = is_ragged && self.operation.command().stores();
        if is_masked { length.min(up_to(MASKED_BYTES)) } else { length }
    }

    /// The request for a piece, without its source. `None` if the mask leaves nothing of it.
    pub(crate) fn request(&self, format: &Format, done: u64, length: u64) -> Option<Packet> {
        let (command, address) = (self.operation.command(), self.location.physical() + done);
        let data = || (done..done + length).map(|at| repeated(&self.data, at)).collect::<Vec<_>>();
        let request = if !command.stores() {
            let first = address / UNIT_BYTES * UNIT_BYTES;
            let end = (address + length).next_multiple_of(UNIT_BYTES);
            format.packet(command, first, (end - first) as u16)
        } else if self.mask.is_empty() {
            let data = if self.operation == Operation::Atomic { self.data.clone() } else { data() };
            format.packet(command, address, data.len() as u16).carrying(Some(data.into()))
        } else {
            let enables = (0..length).map(|n| u128::from(repeated(&self.mask, done + n)) << n);
            format.masked_store(command, address, enables.sum(), Some(&data()))?
        };
        let (Peer::Gpu(destination) | Peer::Group(destination)) = self.location.peer;
        Some(request.operating(self.element, self.op).to(destination).on_vc(self.vc))
    }
}

fn repeated<T: Copy + Default>(items: &[T], index: u64) -> T {
    index.checked_rem(items.len() as u64).map_or_else(T::default, |index| items[index as usize])
}
