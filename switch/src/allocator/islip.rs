//! iSLIP (McKeown, 1999): round-robin grants and accepts whose pointers drift apart under load.

use nvlsim_link_layer::MAX_VCS;

use super::{Allocator, Backlog, Match, Requests};
use crate::MAX_PORTS;

/// Each output grants the next requester from its pointer, and each input accepts the next grant
/// from its own. Pointers move only on a match in the first iteration, which prevents starvation.
#[derive(Clone, Debug)]
pub struct Islip {
    iterations: u32,
    pointers: Box<Pointers>,
}

// An array for each purpose keeps what a small switch with one class uses in a few cache lines.
#[derive(Clone, Debug)]
struct Pointers {
    /// Each output's, for each class of requests.
    grant_from: [[u16; MAX_PORTS]; MAX_VCS],
    accept_from: [u16; MAX_PORTS],
    /// Where in this iteration's matches each input's best grant so far is.
    best: [Option<u16>; MAX_PORTS],
}

impl Pointers {
    #[inline(always)]
    fn of_output(&mut self, requests: &Requests, output: usize) -> &mut u16 {
        &mut self.grant_from[requests.class(output)][output % MAX_PORTS]
    }

    #[inline(always)]
    fn grant_and_accept(&mut self, requests: &Requests, matches: &mut Vec<Match>) {
        for (output, inputs) in requests.iter() {
            let Some(input) = inputs.first_from((*self.of_output(requests, output)).into()) else {
                continue;
            };
            match &mut self.best[input % MAX_PORTS] {
                best @ None => {
                    *best = Some(matches.len() as u16);
                    matches.push(Match { input, output });
                }
                // Outputs come lowest first, so a later grant wins only by being the first to
                // reach the pointer.
                &mut Some(place) => {
                    let held = &mut matches[usize::from(place)].output;
                    if (*held + 1..=output).contains(&self.accept_from[input % MAX_PORTS].into()) {
                        *held = output;
                    }
                }
            }
        }
    }
}

impl Islip {
    /// An allocator that iterates up to `iterations` times a cycle.
    pub fn new(iterations: u32) -> Self {
        let pointers = Pointers {
            grant_from: [[0; MAX_PORTS]; MAX_VCS],
            accept_from: [0; MAX_PORTS],
            best: [None; MAX_PORTS],
        };
        Self { iterations, pointers: Box::new(pointers) }
    }
}

impl Allocator for Islip {
    fn allocate(&mut self, requests: &mut Requests, _: &dyn Backlog, matches: &mut Vec<Match>) {
        let pointers = &mut *self.pointers;
        for iteration in 1..=self.iterations {
            let first = matches.len();
            pointers.grant_and_accept(requests, matches);
            for &Match { input, output } in &matches[first..] {
                pointers.best[input % MAX_PORTS] = None;
                if iteration == 1 {
                    *pointers.of_output(requests, output) = input as u16 + 1;
                    pointers.accept_from[input % MAX_PORTS] = output as u16 + 1;
                }
            }
            if iteration == self.iterations || matches.len() == first {
                break;
            }
            requests.withdraw(&matches[first..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::Random;

    use super::*;
    use crate::allocator::bench::{random_wants, step, winners_in_alternate_classes};

    /// iSLIP as the paper words it, on a table of booleans.
    fn naive(
        wants: &[Vec<bool>],
        grant: &mut [usize],
        accept: &mut [usize],
        iterations: u32,
    ) -> Vec<Match> {
        let ports = wants.len();
        let round_from = |start: usize| (0..ports).map(move |step| (start + step) % ports);
        let mut matches: Vec<Match> = Vec::new();
        for iteration in 0..iterations {
            let free =
                |input, output| matches.iter().all(|m| m.input != input && m.output != output);
            let grants: Vec<Option<usize>> = (0..ports)
                .map(|o| round_from(grant[o]).find(|&i| wants[i][o] && free(i, o)))
                .collect();
            for (input, accept) in accept.iter_mut().enumerate() {
                if let Some(output) = round_from(*accept).find(|&o| grants[o] == Some(input)) {
                    matches.push(Match { input, output });
                    if iteration == 0 {
                        (grant[output], *accept) = (input + 1, output + 1);
                    }
                }
            }
        }
        matches
    }

    #[test]
    fn agrees_with_the_paper() {
        let mut random = Random::new(1, "islip");
        for (ports, iterations) in [(2, 1), (5, 1), (8, 3), (64, 2), (70, 1), (70, 4)] {
            let mut islip = Islip::new(iterations);
            let (mut grant, mut accept) = (vec![0; ports], vec![0; ports]);
            for _ in 0..200 {
                let wants = random_wants(&mut random, ports);
                let matches = step(&mut islip, &wants);
                let mut expected = naive(&wants, &mut grant, &mut accept, iterations);
                expected.sort_by_key(|m| m.input);
                assert_eq!(matches, expected);
            }
        }
    }

    #[test]
    fn each_class_has_its_own_pointer() {
        assert_eq!(winners_in_alternate_classes(Islip::new(1)), [0, 0, 1, 1, 2, 2]);
    }
}
