//! The request matrix that an allocator is given.

use nvlsim_link_layer::MAX_VCS;

use super::Match;
use crate::{MAX_PORTS, PortSet};

/// Who could be connected on this cycle: both ports are free, and the link has room for the packet.
#[derive(Clone, Debug)]
pub struct Requests {
    /// The words in a set of ports.
    words: usize,
    /// A row for each requested output, lowest first: its number, then the set of its requesters.
    rows: Vec<u64>,
    classes: Box<[u8; MAX_PORTS]>,
}

impl Requests {
    /// No requests, on a crossbar of this many ports.
    pub fn new(ports: usize) -> Self {
        Self { words: ports.div_ceil(64), rows: Vec::new(), classes: Box::new([0; MAX_PORTS]) }
    }

    /// Adds a request. Both ports must be the crossbar's.
    pub fn insert(&mut self, input: usize, output: usize) {
        let start = self.iter().take_while(|&(known, _)| known < output).count() * (1 + self.words);
        if self.rows.get(start) != Some(&(output as u64)) {
            self.rows.splice(start..start, [output as u64].into_iter().chain(vec![0; self.words]));
        }
        self.rows[start + 1 + input / 64] |= 1 << (input % 64);
    }

    /// Each requested output, lowest first, with the inputs that request it.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (usize, PortSet<'_>)> {
        let mut rows = &self.rows[..];
        std::iter::from_fn(move || {
            let (&output, rest) = rows.split_first()?;
            let inputs;
            (inputs, rows) = rest.split_at_checked(self.words)?;
            Some((output as usize, PortSet(inputs)))
        })
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The class, below [`MAX_VCS`], of the requests for `output`.
    ///
    /// An output's [priority](crate::Priority) lets one class of channels request at a time. A
    /// round-robin pointer should be kept for each, or one class drags it back from the others.
    #[inline]
    pub fn class(&self, output: usize) -> usize {
        usize::from(self.classes[output % MAX_PORTS]) % MAX_VCS
    }

    /// Sets the [class](Self::class) of the requests for `output`, which is 0 at first.
    #[inline]
    pub fn set_class(&mut self, output: usize, class: u8) {
        self.classes[output % MAX_PORTS] = class;
    }

    /// Withdraws every request from or to the ports of `matches`, for another iteration.
    pub fn withdraw(&mut self, matches: &[Match]) {
        let (width, mut kept) = (1 + self.words, 0);
        for start in (0..self.rows.len()).step_by(width) {
            let row = &mut self.rows[start..start + width];
            matches
                .iter()
                .for_each(|taken| row[1 + taken.input / 64] &= !(1 << (taken.input % 64)));
            if row[1..].iter().any(|&word| word != 0)
                && matches.iter().all(|taken| taken.output as u64 != row[0])
            {
                self.rows.copy_within(start..start + width, kept);
                kept += width;
            }
        }
        self.rows.truncate(kept);
    }

    /// Withdraws every request.
    #[inline]
    pub fn clear(&mut self) {
        self.rows.clear();
    }

    /// Adds the requests for an output above those so far. The sets are `W` words wide.
    #[inline(always)]
    pub(crate) fn push<const W: usize>(&mut self, output: usize, inputs: [u64; W]) {
        debug_assert_eq!(W, self.words);
        self.rows.extend([output as u64].into_iter().chain(inputs));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use nvlsim_rtl_model::Random;

    use super::*;

    /// Each request as an output and an input. No output may come without a requester.
    fn listed(requests: &Requests) -> Vec<(usize, usize)> {
        assert!(requests.iter().all(|(_, inputs)| !inputs.is_empty()));
        let rows =
            requests.iter().map(|(output, inputs)| inputs.iter().map(move |it| (output, it)));
        rows.flatten().collect()
    }

    #[test]
    fn agrees_with_a_set_of_pairs() {
        let mut random = Random::new(1, "requests");
        for ports in [1, 5, 64, 65, 130, MAX_PORTS] {
            let (mut requests, mut pairs) = (Requests::new(ports), BTreeSet::new());
            let mut port = || random.below(ports as u64) as usize;
            for _ in 0..60 {
                let (input, output) = (port(), port());
                requests.insert(input, output);
                pairs.insert((output, input));
            }
            assert_eq!(listed(&requests), Vec::from_iter(pairs.clone()));
            while let (Some(&(output, _)), Some(&(_, input))) = (pairs.first(), pairs.last()) {
                assert!(!requests.is_empty());
                let taken = [Match { input, output }, Match { input: port(), output: port() }];
                requests.withdraw(&taken);
                pairs.retain(|&(to, from)| {
                    taken.iter().all(|it| it.output != to && it.input != from)
                });
                assert_eq!(listed(&requests), Vec::from_iter(pairs.clone()));
            }
            assert!(requests.is_empty());
        }
    }

    #[test]
    fn whole_rows_can_be_pushed_and_cleared() {
        let mut requests = Requests::new(100);
        requests.push(3, [0b101, 0]);
        requests.push(70, [0, 0b10]);
        assert_eq!(listed(&requests), [(3, 0), (3, 2), (70, 65)]);
        requests.clear();
        assert!(requests.is_empty());
    }

    #[test]
    fn each_output_has_its_own_class() {
        let mut requests = Requests::new(MAX_PORTS);
        requests.set_class(2, 7);
        requests.set_class(MAX_PORTS - 1, 3);
        assert_eq!([0, 2, MAX_PORTS - 1].map(|output| requests.class(output)), [0, 7, 3]);
    }
}
