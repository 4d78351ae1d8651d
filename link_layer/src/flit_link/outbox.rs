//! What a link end has committed to its slots, and the flit that each slot gets.

use std::collections::VecDeque;

use nvlsim_rtl_model::Time;

use crate::{Control, Encoder, Frame, Item, Line, Protocol, Status};

#[derive(Debug)]
pub(super) struct Outbox {
    encoder: Encoder,
    flit_bytes: usize,
    /// Each with the start of its header's slot.
    items: VecDeque<(Time, Item)>,
    statuses: VecDeque<(Time, Status)>,
    status: Status,
    /// The flits of the present item, and the end of the one that went last.
    flits: Vec<u8>,
    taken: usize,
}

impl Outbox {
    pub(super) fn new(protocol: &Protocol) -> Self {
        Self {
            encoder: Encoder::new(protocol),
            flit_bytes: protocol.flit_bytes(),
            items: VecDeque::new(),
            statuses: VecDeque::new(),
            status: Status::default(),
            flits: Vec::new(),
            taken: 0,
        }
    }

    /// Moves on to the slot that starts at `now`.
    pub(super) fn advance(&mut self, now: Time) {
        while let Some((_, status)) = self.statuses.pop_front_if(|(slot, _)| *slot <= now) {
            self.status = status;
        }
        if self.taken == self.flits.len() {
            let item = self.items.pop_front_if(|(slot, _)| *slot <= now);
            self.flits.clear();
            self.encoder.encode(&item.map_or(Item::Idle, |it| it.1), self.status, &mut self.flits);
            self.taken = 0;
        }
        self.taken += self.flit_bytes;
    }

    /// The flit of that slot.
    pub(super) fn flit(&self) -> &[u8] {
        &self.flits[self.taken - self.flit_bytes..self.taken]
    }

    pub(super) fn has_replay_start(&self) -> bool {
        self.items.iter().any(|(_, item)| matches!(item, Item::ReplayStart(_)))
    }
}

impl Line for Outbox {
    fn put(&mut self, slot: Time, frame: Frame) {
        let item = match frame {
            Frame::Packet(packet) => Item::Packet(packet),
            Frame::Control(Control::ReplayRequest) => Item::ReplayRequest,
            Frame::Control(Control::ReplayStart(number)) => Item::ReplayStart(number as u16),
            Frame::Control(_) => return,
        };
        self.items.push_back((slot, item));
    }

    fn put_status(&mut self, slot: Time, status: Status) {
        self.statuses.push_back((slot, status));
    }

    /// The link is advanced in every cycle.
    fn wake_at(&mut self, _deadline: Time) {}
}
