//! The transmitter: frames in, and a word out on each lane.
//!
//! On each edge it encodes the slots that have ended, since only then has it seen all that names
//! them. It cuts its words where a lane sticks or heals, so that the fault starts on its own slot.

use std::collections::{BTreeSet, VecDeque};
use std::mem::replace;

use nvlsim_rtl_model::{Binder, Channel, Clock, Context, Counters, In, Module, Out, Time};

use super::framer::Framer;
use super::lane::{Word, stuck_times};
use super::lane_encoder::LaneEncoder;
use super::ledger::{Ledger, Start};
use crate::{Control, Frame, Item, LinkParams, Status};

pub(super) struct Transmitter {
    params: LinkParams,
    from: In<Frame>,
    lanes: Vec<Out<Word>>,
    ledgers: Out<Box<Ledger>>,
    spent: In<Box<Ledger>>,
    /// What has arrived for slots that have not ended.
    frames: VecDeque<(Time, Frame)>,
    notes: VecDeque<(Time, u64)>,
    /// The times at which words are cut.
    cuts: BTreeSet<Time>,
    flips: BTreeSet<u64>,
    status: Status,
    /// The next restart is on a new cable.
    reconnects: bool,
    slots: Clock,
    next_slot: u64,
    framer: Framer,
    /// Nothing until the first restart.
    encoder: Option<LaneEncoder>,
    /// The slots that have been framed and not yet sent.
    ledger: Box<Ledger>,
    flits: u64,
    flipped_bits: u64,
}

impl Transmitter {
    pub(super) fn new(
        binder: &mut Binder<'_>,
        params: &LinkParams,
        side: usize,
        from: Channel<Frame>,
        lanes: &[Channel<Word>],
        [ledgers, spent]: [Channel<Box<Ledger>>; 2],
    ) -> Self {
        let changes = (0..lanes.len() as u8).flat_map(|lane| stuck_times(params, side, lane));
        Self {
            params: params.clone(),
            from: binder.input(from, 0),
            lanes: lanes.iter().map(|&lane| binder.output(lane)).collect(),
            ledgers: binder.output(ledgers),
            spent: binder.input(spent, 0),
            frames: VecDeque::new(),
            notes: VecDeque::new(),
            cuts: changes.map(|(at, _)| at).collect(),
            flips: BTreeSet::new(),
            status: Status::default(),
            reconnects: false,
            slots: Clock::new(params.flit_time()),
            next_slot: 0,
            framer: Framer::new(&params.wire_format()),
            encoder: None,
            ledger: Box::default(),
            flits: 0,
            flipped_bits: 0,
        }
    }

    /// Frames the slots that have ended by `now` and come before anything new.
    fn frame_quiet_slots(&mut self, now: Time) {
        let (frame, note) = (self.frames.front(), self.notes.front());
        let news = [frame.map(|it| it.0), note.map(|it| it.0), self.cuts.first().copied()];
        let until = news.into_iter().flatten().fold(now, Ord::min);
        let slots = self.slots.cycles_in(until).saturating_sub(self.next_slot);
        if slots > 0 && self.encoder.is_some() {
            self.framer.fill(slots as usize, self.status, &mut self.ledger.flits);
            self.flits += slots;
        }
        self.next_slot += slots;
    }

    /// Frames the next slot, which ends at `end`, unless a restart comes first.
    fn frame_slot(&mut self, ctx: &mut Context<'_>, end: Time) {
        let slot = self.next_slot;
        while self.cuts.first().is_some_and(|&at| at <= self.slots.edge(slot)) {
            self.cuts.pop_first();
            self.send(ctx);
        }
        let mut item = Item::Idle;
        while let Some((stamp, frame)) = self.frames.pop_front_if(|(stamp, _)| *stamp < end) {
            let next = match frame {
                Frame::Packet(packet) => Item::Packet(packet),
                Frame::Control(Control::ReplayRequest) => Item::ReplayRequest,
                Frame::Control(Control::ReplayStart(number)) => Item::ReplayStart(number as u16),
                Frame::Control(Control::Reconnect) => {
                    self.reconnects = true;
                    continue;
                }
                Frame::Control(Control::Restart(lanes)) => return self.restart(ctx, stamp, lanes),
                Frame::Control(Control::Flip(bit)) => {
                    if !self.flips.insert(bit) {
                        self.flips.remove(&bit);
                    }
                    continue;
                }
                Frame::Control(signal) => {
                    // It keeps its place behind a packet that is still to be released.
                    let wait = match &item {
                        Item::Packet(packet) if packet.flits() > 1 => packet.flits().into(),
                        _ => self.framer.busy_slots(),
                    };
                    self.ledger.signals.push((slot + wait, signal));
                    continue;
                }
            };
            let is_free = self.encoder.is_some() && item == Item::Idle;
            assert!(is_free && self.slots.cycles_in(stamp) == slot, "{next:?} has missed its slot");
            item = next;
        }
        while let Some((_, note)) = self.notes.pop_front_if(|(stamp, _)| *stamp < end) {
            self.status = Status::from_note(note);
        }
        if self.encoder.is_some() {
            self.framer.next(&item, self.status, &mut self.ledger.flits);
            self.flits += 1;
        }
        if let Item::Packet(packet) = item {
            self.ledger.packets.push((slot, packet));
        }
        self.next_slot += 1;
    }

    fn restart(&mut self, ctx: &mut Context<'_>, stamp: Time, lanes: u64) {
        self.send(ctx);
        let lanes = lanes as u8 & self.params.phy.all_lanes();
        assert!(lanes != 0, "a link cannot restart on no lanes");
        self.slots = self.params.timing(lanes).slots;
        // The kernel adds an instant to a stamp that is written at its own time.
        self.next_slot = self.slots.cycle_from(stamp.saturating_sub(Time::INSTANT));
        let start =
            Start { lanes, slot: self.next_slot, is_new: std::mem::take(&mut self.reconnects) };
        if start.is_new {
            self.status = Status::default();
        }
        self.framer = Framer::new(&self.params.wire_format());
        self.encoder = Some(LaneEncoder::new(&self.params, start));
        self.flips.clear();
        self.ledger.start = Some(start);
    }

    /// Sends the slots that have been framed.
    fn send(&mut self, ctx: &mut Context<'_>) {
        let Ledger { start, flits, signals, flips, buffers, .. } = &mut *self.ledger;
        if start.is_none() && flits.is_empty() && signals.is_empty() {
            return;
        }
        let flit_bytes = u64::from(self.params.flit_bytes);
        let first_slot = self.next_slot - flits.len() as u64 / flit_bytes;
        let (first_bit, end_bit) = (first_slot * flit_bytes * 8, self.next_slot * flit_bytes * 8);
        let mut flipped = None;
        while let Some(bit) = self.flips.first().copied().filter(|&bit| bit < end_bit) {
            self.flips.pop_first();
            if let Some(at) = bit.checked_sub(first_bit).map(|at| at as usize) {
                flipped.get_or_insert_with(|| flits.clone())[at / 8] ^= 0x80 >> (at % 8);
                flips.push(bit);
                self.flipped_bits += 1;
            }
        }
        if let Some(encoder) = &mut self.encoder {
            encoder.encode(flits, flipped.as_ref().unwrap_or(flits));
        }
        let mut io = ctx.ports();
        for (lane, port) in self.lanes.iter().enumerate() {
            let mut bytes = buffers.pop().unwrap_or_default();
            bytes.clear();
            if let Some(encoder) = &self.encoder {
                encoder.stripe(lane, &mut bytes);
            }
            let mut word = Word::new(self.slots.edge(first_slot), bytes);
            word.is_first = start.is_some();
            io.write_at(port, Time::ZERO, word);
        }
        let next = ctx.read(&self.spent).unwrap_or_default();
        ctx.write(&self.ledgers, replace(&mut self.ledger, next));
    }
}

impl Module for Transmitter {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        let mut io = ctx.ports();
        while let Some(frame) = io.read_stamped(&self.from) {
            self.frames.push_back(frame);
        }
        while let Some(note) = io.read_stamped_note(&self.from) {
            self.notes.push_back(note);
        }
        let now = ctx.now();
        loop {
            self.frame_quiet_slots(now);
            let end = self.slots.edge(self.next_slot + 1);
            // A restart does not wait for the end of a slot that it drops.
            let restart = self.frames.front().and_then(|(stamp, frame)| match frame {
                Frame::Control(Control::Restart(_)) => Some(*stamp),
                _ => None,
            });
            if end > now && restart.is_none_or(|stamp| stamp >= end) {
                break;
            }
            self.frame_slot(ctx, end);
        }
        self.send(ctx);
        ctx.wake_at(0, now + Time::INSTANT);
    }

    fn counters(&self, _now: Time, counters: &mut Counters<'_>) {
        counters.add("flits", self.flits);
        counters.add("flipped_bits", self.flipped_bits);
    }
}
