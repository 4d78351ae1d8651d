//! The order of data, filler and markers on the lanes. Both ends step through the same layout.
//!
//! A *row* is one byte on each lane in use, and holds one kind of thing.

use super::marker::TRAINING_BYTES;
use crate::{MARKER_BITS, Phy};

const MARKER_ROWS: usize = MARKER_BITS as usize / 8;
/// The filler that the block code is owed follows each this many rows of data.
const DATA_ROWS: usize = 32;

/// What comes next on the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Run {
    Training,
    Marker,
    Filler,
    Data,
}

#[derive(Debug)]
pub(super) struct Layout {
    width: usize,
    /// The rows of filler that a block is owed: whole ones, and a fraction over `kept`.
    filler_rows: (usize, u128),
    /// The coding rate's numerator.
    kept: u128,
    /// The bytes on all lanes from the end of one marker to the next marker.
    between_markers: usize,
    until_marker: usize,
    is_training: bool,
    /// The bytes left of the present block.
    data: usize,
    filler: usize,
    /// The fraction of a row of filler that is owed, over `kept`.
    owed: u128,
}

impl Layout {
    /// The start of a run on `width` lanes.
    pub(super) fn new(phy: &Phy, width: usize) -> Self {
        let between_markers = match phy.marker_interval as usize / 8 {
            0 => usize::MAX,
            rows => (rows - MARKER_ROWS).saturating_mul(width),
        };
        let (kept, all) = (u128::from(phy.coding_rate.0), u128::from(phy.coding_rate.1));
        let owed = DATA_ROWS as u128 * (all - kept);
        let mut layout = Self {
            width,
            filler_rows: ((owed / kept) as usize, owed % kept),
            kept,
            between_markers,
            until_marker: between_markers,
            is_training: true,
            data: 0,
            filler: 0,
            owed: 0,
        };
        layout.start_block();
        layout
    }

    /// What comes next, and how many bytes of it on all the lanes together.
    #[inline]
    pub(super) fn peek(&self) -> (Run, usize) {
        if self.is_training {
            (Run::Training, TRAINING_BYTES * self.width)
        } else if self.until_marker == 0 {
            (Run::Marker, MARKER_ROWS * self.width)
        } else if self.data > 0 {
            (Run::Data, self.data.min(self.until_marker))
        } else {
            (Run::Filler, self.filler.min(self.until_marker))
        }
    }

    /// The bytes of data and filler before the next marker.
    pub(super) fn until_marker(&self) -> usize {
        self.until_marker
    }

    /// Passes `bytes` of what comes next. Only data and filler may be passed in part.
    #[inline]
    pub(super) fn advance(&mut self, bytes: usize) {
        match self.peek().0 {
            Run::Training => self.is_training = false,
            Run::Marker => self.until_marker = self.between_markers,
            run @ (Run::Data | Run::Filler) => {
                *(if run == Run::Data { &mut self.data } else { &mut self.filler }) -= bytes;
                self.until_marker -= bytes;
                if self.data + self.filler == 0 {
                    self.start_block();
                }
            }
        }
    }

    fn start_block(&mut self) {
        let (mut rows, fraction) = self.filler_rows;
        self.owed += fraction;
        if self.owed >= self.kept {
            self.owed -= self.kept;
            rows += 1;
        }
        self.data = DATA_ROWS * self.width;
        self.filler = rows * self.width;
    }
}
