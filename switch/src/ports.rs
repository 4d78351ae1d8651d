//! Sets of ports as bit masks, for any radix.

/// A set of port numbers, borrowed from a row of masks.
#[derive(Clone, Copy, Debug)]
pub struct PortSet<'a>(pub(crate) &'a [u64]);

impl<'a> PortSet<'a> {
    /// Whether `port` is in the set.
    #[inline]
    pub fn contains(self, port: usize) -> bool {
        self.0[port / 64] >> (port % 64) & 1 == 1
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
            .flat_map(|(word, &bits)| ones(bits).map(move |bit| word * 64 + bit))
    }
}

/// The positions of the set bits, lowest first.
#[inline]
pub(crate) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(bit)
    })
}

/// Rows of port sets in one allocation.
#[derive(Clone, Debug)]
pub(crate) struct PortMatrix {
    words: usize,
    bits: Vec<u64>,
}

impl PortMatrix {
    pub(crate) fn new(rows: usize, ports: usize) -> Self {
        let words = ports.div_ceil(64);
        Self { words, bits: vec![0; rows * words] }
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> PortSet<'_> {
        PortSet(&self.bits[row * self.words..][..self.words])
    }

    #[inline]
    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [u64] {
        &mut self.bits[row * self.words..][..self.words]
    }

    #[inline]
    pub(crate) fn insert(&mut self, row: usize, port: usize) {
        self.bits[row * self.words + port / 64] |= 1 << (port % 64);
    }

    #[inline]
    pub(crate) fn remove(&mut self, row: usize, port: usize) {
        self.bits[row * self.words + port / 64] &= !(1 << (port % 64));
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::Random;

    use super::*;

    #[test]
    fn the_search_wraps_at_any_radix() {
        let mut random = Random::new(1, "ports");
        for ports in [2, 63, 64, 65, 130, 512] {
            for members in 0..6 {
                let mut matrix = PortMatrix::new(2, ports);
                (0..members).for_each(|_| matrix.insert(1, random.below(ports as u64) as usize));
                let set = matrix.row(1);
                assert!(set.iter().eq((0..ports).filter(|&port| set.contains(port))));
                for start in 0..=ports {
                    let naive = (start..ports).chain(0..ports).find(|&port| set.contains(port));
                    assert_eq!(set.first_from(start), naive);
                }
            }
        }
    }
}
