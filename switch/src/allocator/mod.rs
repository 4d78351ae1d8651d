//! Allocators: each cycle, they match free inputs to free outputs.

mod islip;

pub use islip::Islip;

use crate::PortSet;
use crate::ports::PortMatrix;

/// A connection through the crossbar, held for one whole packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Match {
    /// The port that the packet came in by.
    pub input: usize,
    /// The port that it leaves by.
    pub output: usize,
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
    ports: usize,
    outputs: Vec<usize>,
    inputs: PortMatrix,
}

impl Requests {
    /// No requests, on a crossbar of this many ports.
    pub fn new(ports: usize) -> Self {
        Self { ports, outputs: Vec::new(), inputs: PortMatrix::new(ports, ports) }
    }

    /// Adds a request.
    pub fn insert(&mut self, input: usize, output: usize) {
        if let Err(place) = self.outputs.binary_search(&output) {
            self.outputs.insert(place, output);
            self.inputs.row_mut(output).fill(0);
        }
        self.inputs.insert(output, input);
    }

    /// The number of ports.
    #[inline]
    pub fn ports(&self) -> usize {
        self.ports
    }

    /// The outputs that are requested, lowest first.
    #[inline]
    pub fn outputs(&self) -> &[usize] {
        &self.outputs
    }

    /// The inputs that request one of the [`outputs`](Self::outputs).
    #[inline]
    pub fn inputs(&self, output: usize) -> PortSet<'_> {
        self.inputs.row(output)
    }

    /// Withdraws every request from or to the ports of `matches`, for another iteration.
    pub fn withdraw(&mut self, matches: &[Match]) {
        self.outputs.retain(|&output| {
            for taken in matches {
                self.inputs.remove(output, taken.input);
            }
            matches.iter().all(|taken| taken.output != output)
                && self.inputs.row(output).first_from(0).is_some()
        });
    }

    /// Withdraws every request.
    #[inline]
    pub fn clear(&mut self) {
        self.outputs.clear();
    }

    /// Sets the inputs of `output`, which is above those set before, a word at a time.
    #[inline]
    pub(crate) fn set(&mut self, output: usize, word_of: impl Fn(usize) -> u64) {
        let mut any = 0;
        for (index, word) in self.inputs.row_mut(output).iter_mut().enumerate() {
            *word = word_of(index);
            any |= *word;
        }
        if any != 0 {
            self.outputs.push(output);
        }
    }
}
