//! The receiver: a word in from each lane, and frames and statuses out.
//!
//! It decodes a slot as soon as it has its bits, and stamps what it finds with the slot's arrival.
//! It asserts that this time is more than the [`lookahead`] away. A lane that has no lock gives
//! zeros, so the slots go by, and fail their CRC, whatever happens to the lanes.

use std::collections::VecDeque;

use nvlsim_rtl_model::{Binder, Channel, Context, Counters, In, Module, Out, Ports, Time};

use super::deframer::{Deframer, Flit, News};
use super::lane_decoder::{Counts, LaneDecoder};
use super::ledger::{Ledger, Start};
use super::{Word, lookahead};
use crate::{Control, Frame, LinkParams, SlotTiming};

pub(super) struct Receiver {
    params: LinkParams,
    inputs: Vec<In<Word>>,
    ledgers: In<Box<Ledger>>,
    spent: Out<Box<Ledger>>,
    to: Out<Frame>,
    lookahead: Time,
    timing: SlotTiming,
    /// Nothing until the first restart.
    decoder: Option<LaneDecoder>,
    deframer: Deframer,
    next_slot: u64,
    /// The flits from `next_slot` on, as they were sent.
    sent: Vec<u8>,
    signals: VecDeque<(u64, Control)>,
    counts: Counts,
}

impl Receiver {
    pub(super) fn new(
        binder: &mut Binder<'_>,
        params: &LinkParams,
        inputs: &[Channel<Word>],
        [ledgers, spent]: [Channel<Box<Ledger>>; 2],
        to: Channel<Frame>,
    ) -> Self {
        Self {
            params: params.clone(),
            inputs: inputs.iter().map(|&input| binder.input(input, 0)).collect(),
            ledgers: binder.input(ledgers, 0),
            spent: binder.output(spent),
            to: binder.delayed_output(to, lookahead(params)),
            lookahead: lookahead(params),
            timing: params.timing(params.phy.all_lanes()),
            decoder: None,
            deframer: Deframer::new(&params.wire_format()),
            next_slot: 0,
            sent: Vec::new(),
            signals: VecDeque::new(),
            counts: Counts::default(),
        }
    }

    fn restart(&mut self, io: &mut Ports<'_, Frame>, start: Start) {
        self.pass_signals(io);
        self.timing = self.params.timing(start.lanes);
        self.decoder = Some(LaneDecoder::new(&self.params, start));
        self.deframer.restart(start);
        self.next_slot = start.slot;
        self.sent.clear();
    }

    /// Passes on the signals that no slot is left to bring.
    fn pass_signals(&mut self, io: &mut Ports<'_, Frame>) {
        for (slot, signal) in self.signals.drain(..) {
            let arrival = self.timing.arrival(slot);
            assert!(io.now() + self.lookahead < arrival, "{signal:?} was passed on too late");
            io.write_at(&self.to, arrival, Frame::Control(signal));
        }
    }

    fn take_flits(&mut self, io: &mut Ports<'_, Frame>) {
        let Some(decoder) = &mut self.decoder else { return self.pass_signals(io) };
        decoder.decode(&mut self.counts);
        let flit_bytes = self.params.flit_bytes as usize;
        let whole = decoder.flits.len() / flit_bytes * flit_bytes;
        let is_in_time =
            whole == 0 || io.now() + self.lookahead < self.timing.arrival(self.next_slot);
        assert!(is_in_time, "slot {} was decoded too late", self.next_slot);
        for flits in [&mut decoder.flits, &mut self.sent] {
            self.deframer.protocol.order_bits(&mut flits[..whole]);
        }
        let (first_slot, mut at) = (self.next_slot, 0);
        loop {
            let signal = self.signals.front().map_or(u64::MAX, |(due, _)| *due);
            let quiet = decoder.sound_until().min(signal).saturating_sub(first_slot);
            let end = (quiet.saturating_mul(flit_bytes as u64).min(whole as u64) as usize).max(at);
            let flits = self.deframer.take_quiet(&decoder.flits[at..end], &self.sent[at..end]);
            at += flits * flit_bytes;
            self.next_slot += flits as u64;
            if at == whole {
                break;
            }
            let slot = self.next_slot;
            let (is_poisoned, lanes) = decoder.damage(slot);
            let [bytes, sent] = [&decoder.flits, &self.sent].map(|all| &all[at..][..flit_bytes]);
            let mut tell = |news| match news {
                News::Frame(frame) => io.write_at(&self.to, self.timing.arrival(slot), frame),
                News::Status(status) => {
                    io.post_note(&self.to, self.timing.arrival(slot), status.to_note());
                }
            };
            self.deframer.take(&Flit { slot, bytes, sent, is_poisoned, lanes }, &mut tell);
            while let Some((_, signal)) = self.signals.pop_front_if(|(due, _)| *due <= slot) {
                tell(News::Frame(Frame::Control(signal)));
            }
            self.next_slot += 1;
            at += flit_bytes;
        }
        self.counts.flits += self.next_slot - first_slot;
        decoder.flits.drain(..whole);
        self.sent.drain(..whole);
    }
}

impl Module for Receiver {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        while let Some(mut ledger) = ctx.read(&self.ledgers) {
            if let Some(start) = ledger.start.take() {
                self.restart(&mut ctx.ports(), start);
            }
            self.sent.append(&mut ledger.flits);
            self.deframer.records.extend(ledger.packets.drain(..));
            if !ledger.signals.is_empty() {
                self.signals.extend(ledger.signals.drain(..));
            }
            if let Some(decoder) = &mut self.decoder {
                ledger.flips.iter().for_each(|&bit| decoder.note_flip(bit));
            }
            ledger.flips.clear();
            let mut io = ctx.ports();
            for (input, port) in self.inputs.iter().enumerate() {
                let word = io.read(port).expect("each ledger comes with a word on every lane");
                if let Some(decoder) = &mut self.decoder {
                    decoder.inputs[input].push(&word);
                }
                ledger.buffers.push(word.bytes);
            }
            ctx.write(&self.spent, ledger);
            self.take_flits(&mut ctx.ports());
        }
    }

    fn counters(&self, _now: Time, counters: &mut Counters<'_>) {
        counters.add("flits", self.counts.flits);
        counters.add("fec_corrected_symbols", self.counts.corrected_symbols);
        counters.add("fec_failed_codewords", self.counts.failed_codewords);
        counters.add("elastic_inserted_bits", self.counts.compensation.inserted);
        counters.add("elastic_deleted_bits", self.counts.compensation.deleted);
        for input in 0..self.inputs.len() {
            let lock = self.decoder.as_ref().and_then(|decoder| decoder.inputs[input].lock());
            let mut counters = counters.part(format_args!("input{input}"));
            counters.add("locked", lock.is_some().into());
            counters.add("lane", lock.map_or(0, |lock| lock.lane as u64));
            counters.add("skew_bits", lock.map_or(0, |lock| lock.skew_bits as u64));
            counters.add("inverted", lock.is_some_and(|lock| lock.inversion != 0).into());
            counters.add("marker_errors", self.counts.marker_errors[input]);
        }
    }
}
