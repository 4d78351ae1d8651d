//! The hashed spray, under which each address keeps to one path.

use crate::Packet;

/// A hash from a packet's source and address to one of several equal choices.
///
/// It is the fractional part of the line number times an irrational number. Consecutive lines then
/// spread almost perfectly evenly over any number of links, which a random hash would not do. Each
/// stage of a path has its own irrational, so that its choice is independent of the others.
#[derive(Clone, Copy, Debug)]
pub struct Spray {
    line_shift: u32,
    multiplier: u64,
}

/// The fractional parts of the golden ratio and of the square roots of 2, 3, 7, 11 and 13.
const IRRATIONALS: [u64; 6] = [
    0x9e37_79b9_7f4a_7c15,
    0x6a09_e667_f3bc_c909,
    0xbb67_ae85_84ca_a73b,
    0xa54f_f53a_5f1d_36f1,
    0x510e_527f_ade6_82d1,
    0x9b05_688c_2b3e_6c1f,
];

/// Sources that use the same addresses start this many lines apart.
const SOURCE_STRIDE: u64 = 1_000_003;

impl Spray {
    /// The hash for `stage` of a path. All addresses in an aligned line of `line_bytes`, a power of
    /// two, make the same choice.
    pub fn new(stage: usize, line_bytes: u64) -> Self {
        Self { line_shift: line_bytes.ilog2(), multiplier: IRRATIONALS[stage % IRRATIONALS.len()] }
    }

    /// One of the ports of `gang`, unless it is empty.
    #[inline(always)]
    pub fn pick(&self, packet: &Packet, gang: &[u16]) -> Option<u16> {
        if let [only] = gang {
            return Some(*only);
        }
        gang.get(self.choose(packet, gang.len())).copied()
    }

    /// One of `0..choices`.
    #[inline(always)]
    pub fn choose(&self, packet: &Packet, choices: usize) -> usize {
        let line = (packet.address >> self.line_shift) + u64::from(packet.source()) * SOURCE_STRIDE;
        (((line.wrapping_mul(self.multiplier) >> 32) * choices as u64) >> 32) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Command, Format};

    #[test]
    fn a_stream_spreads_evenly_over_two_stages() {
        let (first, second) = (Spray::new(0, 256), Spray::new(1, 256));
        let mut paths = [[0; 5]; 18];
        for line in 0..9_000 {
            let packet = Format::new(16).packet(Command::Write, line * 256, 128);
            let same_line = Format::new(16).packet(Command::Read, line * 256 + 240, 16);
            assert_eq!(first.choose(&packet, 18), first.choose(&same_line, 18));
            paths[first.choose(&packet, 18)][second.choose(&packet, 5)] += 1;
        }
        assert!(paths.iter().all(|link| (497..=503).contains(&link.iter().sum::<i32>())));
        assert!(paths.iter().flatten().all(|count| (92..=108).contains(count)), "{paths:?}");
    }
}
