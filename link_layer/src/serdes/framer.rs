//! Fills each slot with its flit: a header, part of a payload, or an idle.

use crate::{Encoder, Item, Protocol, Status};

#[derive(Debug)]
pub(super) struct Framer {
    protocol: Protocol,
    encoder: Encoder,
    flit_bytes: usize,
    /// The flits of the present item, and how many of their bytes have gone.
    flits: Vec<u8>,
    taken: usize,
    /// The status that `flits` carries, if it is an idle that follows no payload and can repeat.
    idle: Option<Status>,
}

impl Framer {
    pub(super) fn new(protocol: &Protocol) -> Self {
        Self {
            protocol: protocol.clone(),
            encoder: Encoder::new(protocol),
            flit_bytes: protocol.flit_bytes(),
            flits: Vec::new(),
            taken: 0,
            idle: None,
        }
    }

    /// How many slots the present payload has still to take.
    pub(super) fn busy_slots(&self) -> u64 {
        ((self.flits.len() - self.taken) / self.flit_bytes) as u64
    }

    /// Appends the next slot's flit to `out`, first bit first. Only a slot outside a payload can start an item.
    pub(super) fn next(&mut self, item: &Item, status: Status, out: &mut Vec<u8>) {
        let is_idle = matches!(item, Item::Idle);
        if self.taken < self.flits.len() {
            assert!(is_idle, "{item:?} was given a slot inside a payload");
        } else {
            self.taken = 0;
            if !is_idle || self.idle != Some(status) {
                self.idle = (is_idle && self.flits.len() <= self.flit_bytes).then_some(status);
                self.flits.clear();
                self.encoder.encode(item, status, &mut self.flits);
                self.protocol.order_bits(&mut self.flits);
            }
        }
        out.extend_from_slice(&self.flits[self.taken..][..self.flit_bytes]);
        self.taken += self.flit_bytes;
    }
}
