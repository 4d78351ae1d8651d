//! Turns one run's flits into the bytes of its lanes: FEC, scrambler, filler, markers, stripes.

use nvlsim_rtl_model::set_bits;

use super::blocks::BlockEncoder;
use super::layout::{Layout, Run};
use super::ledger::Start;
use super::lfsr::Scrambler;
use super::marker::{self, PAD};
use super::stripes;
use crate::LinkParams;

pub(super) struct LaneEncoder {
    /// The lanes in use, in the order in which they take bytes.
    lanes: Vec<usize>,
    fec: Option<BlockEncoder>,
    scrambler: Scrambler,
    layout: Layout,
    coded: Vec<u8>,
    /// The latest bytes for all the lanes, and the place in its row of the first.
    rows: Vec<u8>,
    column: usize,
}

impl LaneEncoder {
    pub(super) fn new(params: &LinkParams, start: Start) -> Self {
        let lanes = Vec::from_iter(set_bits(start.lanes.into()));
        Self {
            fec: BlockEncoder::new(&params.phy, start.slot * u64::from(params.flit_bytes) * 8),
            scrambler: Scrambler::new(),
            layout: Layout::new(&params.phy, lanes.len()),
            lanes,
            coded: Vec::new(),
            rows: Vec::new(),
            column: 0,
        }
    }

    /// Lays out the next flits. `wire` is `sent` with the scripted flips.
    pub(super) fn encode(&mut self, sent: &[u8], wire: &[u8]) {
        self.column = (self.column + self.rows.len()) % self.lanes.len();
        self.rows.clear();
        self.coded.clear();
        match &mut self.fec {
            Some(fec) => fec.encode(sent, wire, &mut self.coded),
            None => self.coded.extend_from_slice(wire),
        }
        self.scrambler.apply(&mut self.coded);
        let mut data = &self.coded[..];
        loop {
            let (run, mut bytes) = self.layout.peek();
            match run {
                Run::Data if data.is_empty() => break,
                Run::Data => {
                    bytes = bytes.min(data.len());
                    self.rows.extend_from_slice(&data[..bytes]);
                    data = &data[bytes..];
                }
                Run::Filler => self.rows.resize(self.rows.len() + bytes, PAD),
                Run::Training | Run::Marker => {
                    let of = if run == Run::Training { marker::training } else { marker::pattern };
                    for row in 0..bytes / self.lanes.len() {
                        let byte = |&lane: &usize| of(lane).get(row).copied().unwrap_or(PAD);
                        self.rows.extend(self.lanes.iter().map(byte));
                    }
                }
            }
            self.layout.advance(bytes);
        }
    }

    /// Appends to `out` the share of `lane` in the latest bytes.
    pub(super) fn stripe(&self, lane: usize, out: &mut Vec<u8>) {
        let Some(column) = self.lanes.iter().position(|&used| used == lane) else { return };
        let width = self.lanes.len();
        let first = (column + width - self.column) % width;
        stripes::deal(self.rows.get(first..).unwrap_or(&[]), width, out);
    }
}
