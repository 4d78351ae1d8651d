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

    /// Appends the flits of `slots` slots that start no item, as [`next`](Self::next) would.
    pub(super) fn fill(&mut self, slots: usize, status: Status, out: &mut Vec<u8>) {
        let end = out.len() + slots * self.flit_bytes;
        let payload = &self.flits[self.taken..];
        let payload = &payload[..payload.len().min(end - out.len())];
        out.extend_from_slice(payload);
        self.taken += payload.len();
        while out.len() < end && self.idle != Some(status) {
            self.next(&Item::Idle, status, out);
        }
        if out.len() < end {
            let first = out.len();
            out.extend_from_slice(&self.flits);
            while out.len() < end {
                out.extend_from_within(first..out.len().min(first + end - out.len()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::Random;

    use super::*;
    use crate::Command;

    #[test]
    fn filling_many_slots_is_filling_each() {
        let (protocol, mut random) = (Protocol::default(), Random::new(1, "framer"));
        let [mut bulk, mut single] = [(); 2].map(|()| (Framer::new(&protocol), Vec::new()));
        for _ in 0..500 {
            let status = Status { ack: random.below(2) as u16, ..Status::default() };
            if single.0.busy_slots() == 0 && random.below(2) == 0 {
                let length = 16 * random.below(17) as u16;
                let item = Item::Packet(protocol.format().packet(Command::Write, 0, length));
                bulk.0.next(&item, status, &mut bulk.1);
                single.0.next(&item, status, &mut single.1);
            }
            let slots = random.below(25) as usize;
            bulk.0.fill(slots, status, &mut bulk.1);
            (0..slots).for_each(|_| single.0.next(&Item::Idle, status, &mut single.1));
        }
        assert_eq!(bulk.1, single.1);
    }
}
