//! The physical layer's parameters, and the one function from a flit's slot to its arrival.
//!
//! Both fidelities take their timing from here. At `bit` fidelity the lanes assert that they have
//! delivered a flit by the time that it gives.

use nvlsim_rtl_model::{Clock, Rate, Time};

/// The most lanes in one direction of a link.
pub const MAX_LANES: usize = 8;
/// The bits of one alignment marker, with the room for clock compensation that follows it.
pub const MARKER_BITS: u64 = 128;
/// The data bits and all the bits of an RS(544,514) codeword.
pub const CODEWORD_BITS: (u64, u64) = (5140, 5440);

/// How bits become levels on a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Modulation {
    /// Two levels.
    Nrz,
    /// Four levels, Gray-coded, so that a slip to a neighbouring level flips one bit.
    Pam4,
}

/// The lanes of one direction of a link.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Phy {
    /// How many there are, at most [`MAX_LANES`].
    pub lanes: u32,
    /// The raw rate of one.
    pub lane_rate: Rate,
    /// The share of the bits that a block code, other than the FEC, leaves for data, as a fraction.
    pub coding_rate: (u64, u64),
    /// The levels on a lane.
    pub modulation: Modulation,
    /// With RS(544,514), how many codewords are interleaved.
    pub fec_interleave: Option<u32>,
    /// From the last bit of a codeword to its decoded data.
    pub fec_latency: Time,
    /// The bits on a lane from one alignment marker to the next, or 0 for one marker at the start.
    pub marker_interval: u64,
    /// How many bits late each lane is. Lanes beyond the list are on time.
    pub skew_bits: Vec<u32>,
    /// The cable joins lane 0 to the last lane.
    pub reversed: bool,
    /// A bit for each lane whose two wires are swapped.
    pub inverted: u8,
    /// How much faster the receiver's clock is than the sender's, in parts per million.
    pub ppm: i32,
}

impl Default for Phy {
    /// One ideal lane that takes a 16-byte flit in a nanosecond.
    fn default() -> Self {
        Self {
            lanes: 1,
            lane_rate: Rate::from_bits_per_second(128_000_000_000),
            coding_rate: (1, 1),
            modulation: Modulation::Nrz,
            fec_interleave: None,
            fec_latency: Time::ZERO,
            marker_interval: 0,
            skew_bits: Vec::new(),
            reversed: false,
            inverted: 0,
            ppm: 0,
        }
    }
}

impl Phy {
    /// A bit for each lane.
    pub fn all_lanes(&self) -> u8 {
        ((1u32 << self.lanes) - 1) as u8
    }

    /// The flit bits in a block of interleaved codewords, if there is FEC. Block `b` holds the bits
    /// from `b` times this on, counting from the first bit of slot 0.
    pub fn block_bits(&self) -> Option<u64> {
        self.fec_interleave.map(|depth| u64::from(depth) * CODEWORD_BITS.0)
    }

    /// The time of one flit on `lanes` lanes, with coding, FEC and markers spread evenly.
    pub fn flit_time(&self, flit_bytes: u32, lanes: u32) -> Time {
        let fec = self.fec_interleave.map(|_| CODEWORD_BITS);
        let markers = (self.marker_interval > 0)
            .then(|| (self.marker_interval - MARKER_BITS, self.marker_interval));
        let raw = u128::from(self.lane_rate.as_bits_per_second()) * u128::from(lanes);
        let shares = [Some(self.coding_rate), fec, markers].into_iter().flatten();
        let rate = shares.fold(raw, |rate, (kept, all)| rate * u128::from(kept) / u128::from(all));
        Rate::from_bits_per_second(rate as u64).time_for(flit_bytes.into())
    }

    /// What markers, the worst skew, clock compensation and the decoder add to a link's latency.
    pub fn delay(&self) -> Time {
        let marker = if self.marker_interval > 0 { MARKER_BITS } else { 0 };
        let skew = self.skew_bits.iter().copied().max().unwrap_or(0);
        let slip = (self.marker_interval * u64::from(self.ppm.unsigned_abs())).div_ceil(1_000_000);
        let decoder = if self.fec_interleave.is_some() { self.fec_latency } else { Time::ZERO };
        self.lane_rate.time_for((marker + u64::from(skew) + 2 * slip).div_ceil(8)) + decoder
    }
}

/// When each flit slot of one direction starts and arrives. Slot `s` starts at `s` flit times.
#[derive(Clone, Copy, Debug)]
pub struct SlotTiming {
    /// One edge for each slot.
    pub slots: Clock,
    /// From the start of a slot to its arrival, if it waits for no codeword.
    flight: Time,
    /// The bits of an FEC block, or 0, and of a flit.
    block_bits: u32,
    flit_bits: u32,
}

impl SlotTiming {
    /// The timing on `lanes` of the lanes of `phy`, over a cable of `latency`.
    pub fn new(phy: &Phy, flit_bytes: u32, lanes: u32, latency: Time) -> Self {
        let flit_time = phy.flit_time(flit_bytes, lanes);
        Self {
            slots: Clock::new(flit_time),
            flight: flit_time + latency + phy.delay(),
            block_bits: phy.block_bits().unwrap_or(0) as u32,
            flit_bits: flit_bytes * 8,
        }
    }

    /// When the receiver has all of `slot`.
    #[inline(always)]
    pub fn arrival(&self, slot: u64) -> Time {
        let last = if self.block_bits == 0 { slot } else { self.end_of_block(slot) };
        self.slots.edge(last) + self.flight
    }

    /// The longest that any slot takes from its start to its arrival.
    pub fn longest_flight(&self) -> Time {
        self.flight + self.slots.edge(self.block_bits.div_ceil(self.flit_bits).into())
    }

    /// The slot in which the block ends that holds the last bit of `slot`.
    #[inline(never)]
    fn end_of_block(&self, slot: u64) -> u64 {
        let (flit, block) = (u64::from(self.flit_bits), u64::from(self.block_bits));
        (((slot + 1) * flit).next_multiple_of(block) - 1) / flit
    }
}
