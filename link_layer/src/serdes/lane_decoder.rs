//! Turns one run's lanes back into flits: deskew, the elastic buffer, the descrambler and the FEC.

use std::collections::VecDeque;
use std::mem::take;
use std::ops::Range;

use nvlsim_rtl_model::set_bits;

use super::blocks::BlockDecoder;
use super::deskew::Deskew;
use super::elastic::{Compensation, ElasticBuffer};
use super::layout::{Layout, Run};
use super::ledger::Start;
use super::lfsr::Scrambler;
use super::marker::TRAINING_BYTES;
use super::stripes;
use crate::{LinkParams, MAX_LANES};

#[derive(Default)]
pub(super) struct Counts {
    pub(super) flits: u64,
    pub(super) corrected_symbols: u64,
    pub(super) failed_codewords: u64,
    pub(super) compensation: Compensation,
    /// By input.
    pub(super) marker_errors: [u64; MAX_LANES],
}

pub(super) struct LaneDecoder {
    start: Start,
    flit_bytes: u64,
    pub(super) inputs: Vec<Deskew>,
    /// A bit for each lane in use that no input has found.
    missing: u8,
    elastic: ElasticBuffer,
    layout: Layout,
    /// The rows, and the coded bytes in them, that have been read.
    rows: u64,
    coded_bytes: u64,
    coded: Vec<u8>,
    /// What a lane that no input has found gives.
    zeros: Vec<u8>,
    scrambler: Scrambler,
    fec: Option<BlockDecoder>,
    /// The coded bytes that were damaged, each with a bit for its lane.
    hits: VecDeque<(u64, u8)>,
    /// The same for scripted flips in bytes that have not been read.
    flips: VecDeque<(u64, u8)>,
    /// The slots of each block that failed, and a bit for each lane that damaged it.
    failures: VecDeque<(Range<u64>, u8)>,
    pub(super) flits: Vec<u8>,
}

impl LaneDecoder {
    pub(super) fn new(params: &LinkParams, start: Start) -> Self {
        let (phy, flit_bytes) = (&params.phy, u64::from(params.flit_bytes));
        Self {
            start,
            flit_bytes,
            inputs: (0..phy.lanes).map(|_| Deskew::new(phy)).collect(),
            missing: start.lanes,
            elastic: ElasticBuffer::new(phy),
            layout: Layout::new(phy, start.lanes.count_ones() as usize),
            rows: 0,
            coded_bytes: 0,
            coded: Vec::new(),
            zeros: Vec::new(),
            scrambler: Scrambler::new(),
            fec: BlockDecoder::new(phy, start.slot * flit_bytes * 8),
            hits: VecDeque::new(),
            flips: VecDeque::new(),
            failures: VecDeque::new(),
            flits: Vec::new(),
        }
    }

    /// Charges the scripted flip of a flit bit to the lane that carries it.
    pub(super) fn note_flip(&mut self, bit: u64) {
        let first = self.start.slot * self.flit_bytes * 8;
        let parity = self.fec.as_ref().map_or(0, |fec| fec.parity_between(first, bit));
        let at = (bit - first + parity) / 8;
        let column = at % u64::from(self.start.lanes.count_ones());
        let lane = set_bits(self.start.lanes.into()).nth(column as usize);
        self.flips.extend(lane.map(|lane| (at, 1 << lane)));
    }

    /// Appends to `flits` all that the inputs have ready.
    pub(super) fn decode(&mut self, counts: &mut Counts) {
        // Without FEC the coded bytes are the flits.
        let mut coded = take(if self.fec.is_some() { &mut self.coded } else { &mut self.flits });
        let first = coded.len();
        self.read_rows(&mut coded, counts);
        self.scrambler.apply(&mut coded[first..]);
        let Some(fec) = &mut self.fec else {
            self.flits = coded;
            return;
        };
        fec.decode(&coded, &mut self.flits, |block| {
            counts.corrected_symbols += u64::from(block.decoded.corrected_symbols);
            counts.failed_codewords += u64::from(block.decoded.failed_codewords);
            let lanes = blame(&mut self.hits, block.coded_end);
            if block.decoded.failed_codewords > 0 {
                let flit_bits = 8 * self.flit_bytes;
                let slots = block.bits.start / flit_bits..block.bits.end.div_ceil(flit_bits);
                self.failures.push_back((slots, lanes));
            }
        });
        coded.clear();
        self.coded = coded;
    }

    fn read_rows(&mut self, coded: &mut Vec<u8>, counts: &mut Counts) {
        let width = self.start.lanes.count_ones() as usize;
        let aligned = self.inputs.iter().filter_map(Deskew::rows).min().unwrap_or(0);
        let written = (self.rows + aligned as u64).saturating_sub(TRAINING_BYTES as u64);
        let held = self.elastic.fill(8 * written, &mut counts.compensation).div_ceil(8);
        let mut ready = aligned.saturating_sub(held as usize);
        while ready > 0 {
            let (run, bytes) = self.layout.peek();
            let rows = match run {
                Run::Training | Run::Marker if ready * width < bytes => break,
                Run::Training | Run::Marker => {
                    self.align(run, counts);
                    self.layout.advance(bytes);
                    bytes / width
                }
                Run::Data | Run::Filler => {
                    let rows = ready.min(self.layout.until_marker() / width);
                    self.read_data(rows, width, coded);
                    rows
                }
            };
            self.rows += rows as u64;
            for input in self.inputs.iter_mut().filter(|input| input.rows().is_some()) {
                input.skip(rows);
                while input.hits.pop_front_if(|row| *row < self.rows).is_some() {}
            }
            ready -= rows;
        }
    }

    fn align(&mut self, run: Run, counts: &mut Counts) {
        for (input, errors) in self.inputs.iter_mut().zip(&mut counts.marker_errors) {
            if input.rows().is_none() {
                continue;
            }
            let is_sound = if run == Run::Training { input.train() } else { input.check_marker() };
            *errors += u64::from(!is_sound);
            self.missing &= !input.lock().map_or(0, |lock| 1 << lock.lane);
        }
    }

    /// Appends to `coded` the data in the next `rows`, among which is no marker.
    fn read_data(&mut self, rows: usize, width: usize, coded: &mut Vec<u8>) {
        self.zeros.resize(self.zeros.len().max(rows), 0);
        let mut columns = [&self.zeros[..]; MAX_LANES];
        // The damaged bytes, each by its place in these rows and with a bit for its lane.
        let mut hits = Vec::new();
        for input in &mut self.inputs {
            let Some(lock) = input.lock() else { continue };
            let lane = 1 << lock.lane;
            if self.start.lanes & lane == 0 {
                continue;
            }
            let column = (self.start.lanes & (lane - 1)).count_ones() as usize;
            for row in input.hits.iter().take_while(|&&row| row < self.rows + rows as u64) {
                hits.push(((row - self.rows) as usize * width + column, lane));
            }
            columns[column] = input.read(lock, rows);
        }
        let first = coded.len();
        stripes::gather(&columns[..width], rows, coded);
        let kept = self.drop_filler(&mut coded[first..], &mut hits);
        coded.truncate(first + kept);
    }

    /// Moves the data in `rows` to their start, notes its damage, and returns its length.
    fn drop_filler(&mut self, rows: &mut [u8], hits: &mut [(usize, u8)]) -> usize {
        hits.sort_unstable();
        let (mut hits, old_hits) = (&*hits, self.hits.len());
        let (mut start, mut kept) = (0, 0);
        while start < rows.len() {
            let (run, bytes) = self.layout.peek();
            let end = rows.len().min(start + bytes);
            while let [(at, lane), rest @ ..] = hits
                && *at < end
            {
                if run == Run::Data {
                    self.hits.push_back((self.coded_bytes + (kept + at - start) as u64, *lane));
                }
                hits = rest;
            }
            if run == Run::Data {
                if kept < start {
                    rows.copy_within(start..end, kept);
                }
                kept += end - start;
            }
            self.layout.advance(end - start);
            start = end;
        }
        self.coded_bytes += kept as u64;
        while let Some(flip) = self.flips.pop_front_if(|(at, _)| *at < self.coded_bytes) {
            self.hits.push_back(flip);
        }
        if self.hits.len() > old_hits {
            self.hits.make_contiguous()[old_hits..].sort_unstable();
        }
        kept
    }

    /// The slots before this one have no [damage](Self::damage) that has not been asked for.
    pub(super) fn sound_until(&self) -> u64 {
        if self.missing != 0 {
            0
        } else if self.fec.is_some() {
            self.failures.front().map_or(u64::MAX, |(slots, _)| slots.start)
        } else {
            self.hits.front().map_or(u64::MAX, |(at, _)| self.start.slot + at / self.flit_bytes)
        }
    }

    /// Whether `slot` overlaps a failed block, and a bit for each lane that damaged it.
    pub(super) fn damage(&mut self, slot: u64) -> (bool, u8) {
        if self.fec.is_none() {
            let end = (slot + 1 - self.start.slot) * self.flit_bytes;
            return (false, blame(&mut self.hits, end) | self.missing);
        }
        while self.failures.pop_front_if(|(slots, _)| slots.end <= slot).is_some() {}
        let failures = self.failures.iter().take_while(|(slots, _)| slots.contains(&slot));
        failures.fold((false, self.missing), |(_, all), (_, lanes)| (true, all | lanes))
    }
}

/// Takes the hits before coded byte `end`, and returns a bit for each of their lanes.
fn blame(hits: &mut VecDeque<(u64, u8)>, end: u64) -> u8 {
    let taken = std::iter::from_fn(|| hits.pop_front_if(|(at, _)| *at < end));
    taken.fold(0, |lanes, (_, lane)| lanes | lane)
}
