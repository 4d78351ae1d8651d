//! Sets of ports as bit masks, for any radix.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, Index, IndexMut, Not};

use nvlsim_rtl_model::set_bits;

/// A set of port numbers, borrowed from a row of masks.
#[derive(Clone, Copy, Debug)]
pub struct PortSet<'a>(pub(crate) &'a [u64]);

impl<'a> PortSet<'a> {
    /// Whether `port` is in the set.
    #[inline]
    pub fn contains(self, port: usize) -> bool {
        self.0[port / 64] >> (port % 64) & 1 == 1
    }

    /// The number of members.
    #[inline]
    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether it has none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    /// The first member at or after `start`, going round past the highest port to the lowest.
    #[inline]
    pub fn first_from(self, start: usize) -> Option<usize> {
        if let [word] = self.0 {
            let distance = word.rotate_right(start as u32).trailing_zeros() as usize;
            return (distance < 64).then_some((start + distance) % 64);
        }
        let ahead = self.0.get(start / 64).map_or(0, |word| word >> (start % 64));
        if ahead != 0 {
            return Some(start + ahead.trailing_zeros() as usize);
        }
        let mut words = (start / 64 + 1..self.0.len()).chain(0..self.0.len());
        let word = words.find(|&word| self.0[word] != 0)?;
        Some(word * 64 + self.0[word].trailing_zeros() as usize)
    }

    /// The members, lowest first.
    pub fn iter(self) -> impl Iterator<Item = usize> + 'a {
        self.0
            .iter()
            .enumerate()
            .flat_map(|(word, &bits)| set_bits(bits).map(move |bit| word * 64 + bit))
    }
}

/// A set of up to `64 * W` ports. The width is a constant so that a small switch has no loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mask<const W: usize>(pub(crate) [u64; W]);

impl<const W: usize> Mask<W> {
    pub(crate) const EMPTY: Self = Self([0; W]);

    pub(crate) fn of(port: usize) -> Self {
        let mut mask = Self::EMPTY;
        mask.insert(port);
        mask
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline(always)]
    pub(crate) fn contains(&self, port: usize) -> bool {
        self.0[port / 64 % W] >> (port % 64) & 1 == 1
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, port: usize) {
        self.insert_if(port, true);
    }

    /// Inserts `port` if `really`, without a branch.
    #[inline(always)]
    pub(crate) fn insert_if(&mut self, port: usize, really: bool) {
        self.0[port / 64 % W] |= u64::from(really) << (port % 64);
    }

    /// Removes `port` if `really`, without a branch.
    #[inline(always)]
    pub(crate) fn remove_if(&mut self, port: usize, really: bool) {
        self.0[port / 64 % W] &= !(u64::from(really) << (port % 64));
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, port: usize) {
        self.remove_if(port, true);
    }

    /// Calls `visit` with each member, lowest first.
    #[inline(always)]
    pub(crate) fn for_each(self, mut visit: impl FnMut(usize)) {
        for (word, bits) in self.0.into_iter().enumerate() {
            for bit in set_bits(bits) {
                visit(word * 64 + bit);
            }
        }
    }
}

/// A value for each of `64 * W` ports, which needs no check of its bounds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PerPort<T, const W: usize>([[T; 64]; W]);

impl<T: Copy, const W: usize> PerPort<T, W> {
    pub(crate) fn new(value: T) -> Self {
        Self([[value; 64]; W])
    }
}

impl<T, const W: usize> Index<usize> for PerPort<T, W> {
    type Output = T;
    #[inline(always)]
    fn index(&self, port: usize) -> &T {
        &self.0.as_flattened()[port % (64 * W)]
    }
}

impl<T, const W: usize> IndexMut<usize> for PerPort<T, W> {
    #[inline(always)]
    fn index_mut(&mut self, port: usize) -> &mut T {
        &mut self.0.as_flattened_mut()[port % (64 * W)]
    }
}

impl<const W: usize> BitAnd for Mask<W> {
    type Output = Self;
    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl<const W: usize> BitOr for Mask<W> {
    type Output = Self;
    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl<const W: usize> Not for Mask<W> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        Self(from_fn(|word| !self.0[word]))
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::Random;

    use super::*;

    #[test]
    fn the_search_wraps_at_any_radix() {
        let mut random = Random::new(1, "ports");
        for ports in [2_usize, 63, 64, 65, 130, 512] {
            for members in 0..6 {
                let mut mask = Mask::<8>::EMPTY;
                (0..members).for_each(|_| mask.insert(random.below(ports as u64) as usize));
                let set = PortSet(&mask.0[..ports.div_ceil(64)]);
                assert!(set.iter().eq((0..ports).filter(|&port| mask.contains(port))));
                for start in 0..=ports {
                    let naive = (start..ports).chain(0..ports).find(|&port| set.contains(port));
                    assert_eq!(set.first_from(start), naive);
                }
            }
        }
    }
}
