//! The elastic buffer between the sender's clock and the receiver's.
//!
//! It starts half full. The receiver's clock drains it faster or slower than the lanes fill it, and
//! each marker brings it back to half by gaining or losing pad bits. The lanes share both clocks,
//! so one fill level serves them all. The bits themselves wait in the deskew buffers.

use crate::Phy;

/// The size of the buffer, in bits on each lane: the slip between two markers, either way.
pub(super) fn depth(phy: &Phy) -> u64 {
    2 * (phy.marker_interval * u64::from(phy.ppm.unsigned_abs())).div_ceil(1_000_000)
}

/// The pad bits that one lane has gained and lost.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Compensation {
    pub(super) inserted: u64,
    pub(super) deleted: u64,
}

#[derive(Debug)]
pub(super) struct ElasticBuffer {
    ppm: i32,
    depth: u64,
    interval: u64,
    /// The bits that had been written when the buffer was last half full.
    centred_at: u64,
}

impl ElasticBuffer {
    pub(super) fn new(phy: &Phy) -> Self {
        Self {
            ppm: phy.ppm,
            depth: depth(phy),
            interval: phy.marker_interval / 8 * 8,
            centred_at: 0,
        }
    }

    /// The bits that it holds once `written` have entered it since training.
    pub(super) fn fill(&mut self, written: u64, counts: &mut Compensation) -> u64 {
        if self.ppm == 0 {
            return 0;
        }
        while self.centred_at + self.interval <= written {
            let slip = self.slip(self.centred_at + self.interval);
            *(if slip > 0 { &mut counts.inserted } else { &mut counts.deleted }) +=
                slip.unsigned_abs();
            self.centred_at += self.interval;
        }
        let fill = (self.depth / 2).checked_sub_signed(self.slip(written));
        fill.filter(|&fill| fill <= self.depth).expect("the elastic buffer ran over or under")
    }

    /// How many more bits have been read than written since the buffer was half full.
    fn slip(&self, written: u64) -> i64 {
        let gain = |bits: u64| i128::from(bits) * i128::from(self.ppm) / 1_000_000;
        (gain(written) - gain(self.centred_at)) as i64
    }
}
