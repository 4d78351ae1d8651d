//! Parallel iterative matching (Anderson, Owicki, Saxe and Thacker, 1993).

use nvlsim_rtl_model::Random;

use super::{Allocator, Backlog, Match, Requests};
use crate::MAX_PORTS;

/// Each output grants a requester at random, and each input accepts a grant at random.
#[derive(Clone, Debug)]
pub struct Pim {
    iterations: u32,
    random: Random,
    grants: Box<[Grants; MAX_PORTS]>,
}

/// The grants that an input has had in this iteration.
#[derive(Clone, Copy, Debug, Default)]
struct Grants {
    count: u64,
    /// Where in the matches the one that it holds is.
    held: usize,
}

impl Pim {
    /// An allocator that iterates up to `iterations` times a cycle.
    pub fn new(iterations: u32, random: Random) -> Self {
        Self { iterations, random, grants: Box::new([Grants::default(); MAX_PORTS]) }
    }

    fn grant_and_accept(&mut self, requests: &Requests, matches: &mut Vec<Match>) {
        for (output, inputs) in requests.iter() {
            let choice = self.random.below(inputs.len() as u64) as usize;
            let Some(input) = inputs.iter().nth(choice) else { continue };
            let grants = &mut self.grants[input];
            grants.count += 1;
            if grants.count == 1 {
                grants.held = matches.len();
                matches.push(Match { input, output });
            } else if self.random.below(grants.count) == 0 {
                // Taking the nth grant with probability 1/n leaves all equally likely.
                matches[grants.held].output = output;
            }
        }
    }
}

impl Allocator for Pim {
    fn allocate(&mut self, requests: &mut Requests, _: &dyn Backlog, matches: &mut Vec<Match>) {
        for iteration in 1..=self.iterations {
            let first = matches.len();
            self.grant_and_accept(requests, matches);
            matches[first..].iter().for_each(|it| self.grants[it.input].count = 0);
            if iteration == self.iterations || matches.len() == first {
                break;
            }
            requests.withdraw(&matches[first..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allocator::bench::{is_maximal, random_wants, step};

    #[test]
    fn enough_iterations_give_a_maximal_matching() {
        let mut random = Random::new(1, "requests");
        for ports in [2, 7, 70] {
            let mut pim = Pim::new(ports as u32, Random::new(1, "pim"));
            for _ in 0..100 {
                let wants = random_wants(&mut random, ports);
                assert!(is_maximal(&wants, &step(&mut pim, &wants)));
            }
        }
    }

    /// An input goes unmatched only if all N outputs pass it over.
    #[test]
    fn one_iteration_on_a_full_matrix_treats_every_pair_alike() {
        let (mut pim, mut counts) = (Pim::new(1, Random::new(1, "pim")), [[0_u32; 4]; 4]);
        for _ in 0..40_000 {
            for it in step(&mut pim, &vec![vec![true; 4]; 4]) {
                counts[it.input][it.output] += 1;
            }
        }
        let expected = 10_000.0 * (1.0 - 0.75_f64.powi(4));
        for &count in counts.as_flattened() {
            assert!((f64::from(count) / expected - 1.0).abs() < 0.04, "{counts:?}");
        }
    }
}
