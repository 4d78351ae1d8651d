//! The PRBS31 test pattern: x^31 + x^28 + 1, inverted, most significant bit of a byte first.

use super::lfsr::Lfsr;

const STATE_MASK: u64 = (1 << 31) - 1;
/// A checker locks after this many bytes in a row follow from the ones before them.
const LOCK_BYTES: u32 = 12;
/// It loses the lock when a quarter of the bits in a window of this many bytes are wrong.
const WINDOW_BYTES: u32 = 128;

/// Generates PRBS31.
#[derive(Clone, Debug)]
pub struct Prbs31(Lfsr<31, 28>);

impl Default for Prbs31 {
    /// A generator whose register holds all ones.
    fn default() -> Self {
        Self(Lfsr::after(STATE_MASK))
    }
}

impl Prbs31 {
    /// Overwrites `bytes` with the next bits of the pattern.
    pub fn fill(&mut self, bytes: &mut [u8]) {
        bytes.fill_with(|| self.next_byte());
    }

    fn next_byte(&mut self) -> u8 {
        !(self.0.next(8) as u8)
    }
}

/// Finds PRBS31 at any bit offset, and then counts the bits that differ from it.
///
/// Once locked it runs free, so one error on the lane counts once.
#[derive(Clone, Debug, Default)]
pub struct PrbsChecker {
    state: State,
    bits: u64,
    errors: u64,
}

#[derive(Clone, Debug)]
enum State {
    Searching { history: u64, matches: u32 },
    Locked { pattern: Prbs31, window_bytes: u32, window_errors: u32 },
}

impl Default for State {
    fn default() -> Self {
        Self::Searching { history: 0, matches: 0 }
    }
}

impl PrbsChecker {
    /// Takes the next bytes from the lane.
    pub fn check(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.check_byte(byte));
    }

    fn check_byte(&mut self, byte: u8) {
        match &mut self.state {
            State::Searching { history, matches } => {
                // A register of zeros predicts itself, and is a dead lane and not the pattern.
                let follows = *history != 0 && Prbs31(Lfsr::after(*history)).next_byte() == byte;
                *matches = if follows { *matches + 1 } else { 0 };
                *history = (*history << 8 | u64::from(!byte)) & STATE_MASK;
                if *matches == LOCK_BYTES {
                    let pattern = Prbs31(Lfsr::after(*history));
                    self.state = State::Locked { pattern, window_bytes: 0, window_errors: 0 };
                }
            }
            State::Locked { pattern, window_bytes, window_errors } => {
                let errors = (pattern.next_byte() ^ byte).count_ones();
                self.bits += 8;
                self.errors += u64::from(errors);
                *window_bytes += 1;
                *window_errors += errors;
                if *window_errors >= WINDOW_BYTES * 8 / 4 {
                    self.state = State::default();
                } else if *window_bytes == WINDOW_BYTES {
                    (*window_bytes, *window_errors) = (0, 0);
                }
            }
        }
    }

    /// Whether it has the pattern now.
    pub fn is_locked(&self) -> bool {
        matches!(self.state, State::Locked { .. })
    }

    /// The bits that it has compared while locked.
    pub fn bits(&self) -> u64 {
        self.bits
    }

    /// How many of those were wrong.
    pub fn errors(&self) -> u64 {
        self.errors
    }
}
