//! Random streams that depend only on the run's seed and their owner's path.

use std::sync::LazyLock;

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

/// One owner's stream of random numbers. It is the same on every host.
#[derive(Clone, Debug)]
pub struct Random(Xoshiro256PlusPlus);

impl Random {
    /// The stream of `path` in a run with `seed`.
    pub fn new(seed: u64, path: &str) -> Self {
        // FNV-1a, whose output is specified; the standard library's hashers may change.
        let hash = seed
            .to_le_bytes()
            .into_iter()
            .chain(path.bytes())
            .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
                (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
            });
        Self(Xoshiro256PlusPlus::seed_from_u64(hash))
    }

    /// 64 random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number in `0..bound`. The bias is below `bound / 2^64`.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.bits()) * u128::from(bound)) >> 64) as u64
    }

    /// A number above 0 and at most 1.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        ((self.bits() >> 11) + 1) as i64 as f64 / (1u64 << 53) as f64
    }

    /// Puts `items` in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last as u64 + 1) as usize);
        }
    }
}

/// The gaps between the successes of Bernoulli trials, drawn in one step each.
#[derive(Clone, Copy, Debug)]
pub struct Geometric {
    /// `1 / ln(1 - p)`.
    scale: f64,
}

impl Geometric {
    /// For trials that succeed with `probability`, from 0 to 1.
    pub fn new(probability: f64) -> Self {
        Self { scale: 1.0 / libm::log1p(-probability) }
    }

    /// The number of failures before the next success; `u64::MAX` if there is none in reach.
    #[inline(always)]
    pub fn gap(&self, random: &mut Random) -> u64 {
        let gap = ln(random.unit()) * self.scale;
        // Rounding can put the logarithm of 1 just above zero, which the casts make a gap of zero.
        // The narrow cast is the quicker.
        match gap.abs() {
            ..4e9 => u64::from(gap as u32),
            4e9..1e18 => {
                std::hint::cold_path();
                gap as u64
            }
            _ => u64::MAX,
        }
    }
}

/// The middle of each of 128 steps from 1 to 2: its reciprocal and its logarithm.
static STEPS: LazyLock<[(f64, f64); 128]> = LazyLock::new(|| {
    std::array::from_fn(|step| 1.0 + (step as f64 + 0.5) / 128.0)
        .map(|x: f64| (1.0 / x, libm::log(x)))
});

/// The natural logarithm of a normal number, to within 1e-12. A gap is drawn for every packet, and
/// this takes a third of `libm`'s time. It uses only exactly specified operations.
#[inline(always)]
fn ln(x: f64) -> f64 {
    let bits = x.to_bits();
    let (reciprocal, logarithm) = STEPS[(bits >> 45) as usize % 128];
    let r = f64::from_bits(bits << 12 >> 12 | 1f64.to_bits()) * reciprocal - 1.0;
    let exponent = f64::from((bits >> 52) as i32 - 1023);
    (exponent * std::f64::consts::LN_2 + logarithm + r) + r * r * (r * (1.0 / 3.0 - r * 0.25) - 0.5)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streams_are_pinned() {
        let mut random = Random::new(1, "gpu0.link0");
        assert_eq!([random.bits(), random.bits()], [797794113008105178, 10541006959400059162]);
        assert_ne!(Random::new(1, "gpu0.link1").bits(), Random::new(1, "gpu0.link0").bits());
        assert_ne!(Random::new(2, "gpu0.link0").bits(), Random::new(1, "gpu0.link0").bits());
    }

    #[test]
    fn the_logarithm_agrees_with_libm() {
        let mut random = Random::new(1, "ln");
        for x in
            (0..100_000).map(|trial| random.unit() / (1u64 << (trial % 54)) as f64).chain([1.0])
        {
            assert!((ln(x) - libm::log(x)).abs() < 1e-12, "{x}");
        }
    }

    #[test]
    fn gaps_have_the_geometric_mean() {
        let mut random = Random::new(1, "gaps");
        for probability in [1e-9, 0.01, 0.5, 0.9] {
            let gaps = Geometric::new(probability);
            let mean = (0..100_000).map(|_| gaps.gap(&mut random) as f64).sum::<f64>() / 1e5;
            let expected = (1.0 - probability) / probability;
            assert!((mean / expected - 1.0).abs() < 0.03, "{mean} against {expected}");
        }
        assert_eq!(Geometric::new(1.0).gap(&mut random), 0);
        assert_eq!(Geometric::new(0.0).gap(&mut random), u64::MAX);
    }
}
