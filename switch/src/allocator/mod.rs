//! Allocators: each cycle, they match free inputs to free outputs.

mod islip;

pub use islip::Islip;

use nvlsim_rtl_model::Random;

use crate::{MAX_PORTS, PortSet};

/// A connection through the crossbar, held for one whole packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Match {
    /// The port that the packet came in by.
    pub input: usize,
    /// The port that it leaves by.
    pub output: usize,
}

/// The switch that an allocator is made for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AllocatorSite {
    /// Its ports that have links.
    pub ports: usize,
    /// Its virtual channels.
    pub vcs: usize,
    /// A random stream of the allocator's own.
    pub random: Random,
}

impl AllocatorSite {
    /// A switch of this size.
    pub fn new(ports: usize, vcs: usize, random: Random) -> Self {
        Self { ports, vcs, random }
    }
}

/// A policy for the crossbar.
pub trait Allocator: Send {
    /// Appends requested pairs to `matches`, using no input or output twice.
    ///
    /// It is called only on cycles with requests, and those left unmatched come again.
    fn allocate(&mut self, requests: &mut Requests, matches: &mut Vec<Match>);
}

/// Who could be connected on this cycle: both ports are free, and the link has room for the packet.
#[derive(Clone, Debug)]
pub struct Requests {
    /// The words in a set of ports.
    words: usize,
    /// A row for each requested output, lowest first: its number, then the set of its requesters.
    rows: Vec<u64>,
    /// For each output, whether its requests are on a channel with priority.
    has_priority: Box<[bool; MAX_PORTS]>,
}

impl Requests {
    /// No requests, on a crossbar of this many ports.
    pub fn new(ports: usize) -> Self {
        Self {
            words: ports.div_ceil(64),
            rows: Vec::new(),
            has_priority: Box::new([false; MAX_PORTS]),
        }
    }

    /// Adds a request.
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

    /// Whether the requests for `output` are on a channel with priority, which has shut out the rest.
    #[inline]
    pub fn has_priority(&self, output: usize) -> bool {
        self.has_priority[output % MAX_PORTS]
    }

    #[inline(always)]
    pub(crate) fn set_priority(&mut self, output: usize, has_priority: bool) {
        self.has_priority[output % MAX_PORTS] = has_priority;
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
