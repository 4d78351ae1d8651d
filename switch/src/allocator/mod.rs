//! Allocators: each cycle, they match free inputs to free outputs.

mod backlog;
#[cfg(test)]
mod bench;
mod islip;
mod oldest;
mod pim;
mod requests;
mod wavefront;

use nvlsim_rtl_model::Random;

pub use self::backlog::{Backlog, BacklogTable, Head};
pub use self::islip::Islip;
pub use self::oldest::Oldest;
pub use self::pim::Pim;
pub use self::requests::Requests;
pub use self::wavefront::Wavefront;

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
///
/// It is a passive machine, and can be stepped without a switch:
///
/// ```
/// use nvlsim_switch::{Allocator, Backlog, BacklogTable, Match, Requests};
///
/// /// Gives each output, lowest first, to its shortest packet.
/// struct Shortest;
///
/// impl Allocator for Shortest {
///     fn allocate(&mut self, requests: &mut Requests, backlog: &dyn Backlog, matches: &mut Vec<Match>) {
///         for (output, inputs) in requests.iter() {
///             let free = inputs.iter().filter(|&input| matches.iter().all(|it| it.input != input));
///             let input = free.min_by_key(|&input| backlog.head(input, output).flits);
///             matches.extend(input.map(|input| Match { input, output }));
///         }
///     }
/// }
///
/// let (mut requests, mut backlog) = (Requests::new(4), BacklogTable::default());
/// for (input, flits) in [(0, 17), (3, 2)] {
///     requests.insert(input, 1);
///     backlog.head_mut(input, 1).flits = flits;
/// }
/// let mut matches = Vec::new();
/// Shortest.allocate(&mut requests, &backlog, &mut matches);
/// assert_eq!(matches, [Match { input: 3, output: 1 }]);
/// ```
pub trait Allocator: Send {
    /// Appends requested pairs to `matches`, which is empty, using no input or output twice. Any
    /// other match [fails](crate::Switch::failure) the run.
    ///
    /// It is called on every cycle with requests and on no other. Those left unmatched come again.
    fn allocate(
        &mut self,
        requests: &mut Requests,
        backlog: &dyn Backlog,
        matches: &mut Vec<Match>,
    );
}
