//! iSLIP (McKeown, 1999): round-robin grants and accepts whose pointers drift apart under load.

use nvlsim_link_layer::MAX_VCS;

use super::{Allocator, Backlog, Match, Requests};
use crate::MAX_PORTS;

/// Each output grants the next requester from its pointer, and each input accepts the next grant
/// from its own. Pointers move only on a match in the first iteration, which prevents starvation.
#[derive(Clone, Debug)]
pub struct Islip {
    iterations: u32,
    ports: Box<[Pointers; MAX_PORTS]>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Pointers {
    /// The port's pointers as an output, one for each class of requests, and as an input.
    grant_from: [u16; MAX_VCS],
    accept_from: u16,
    /// Where in this iteration's matches the input's best grant so far is.
    best: Option<u16>,
}

impl Islip {
    /// An allocator that iterates up to `iterations` times a cycle.
    pub fn new(iterations: u32) -> Self {
        Self { iterations, ports: Box::new([Pointers::default(); MAX_PORTS]) }
    }

    #[inline(always)]
    fn port(&mut self, port: usize) -> &mut Pointers {
        &mut self.ports[port % MAX_PORTS]
    }

    #[inline]
    fn grant_and_accept(&mut self, requests: &Requests, matches: &mut Vec<Match>) {
        for (output, inputs) in requests.iter() {
            let Some(input) =
                inputs.first_from(self.port(output).grant_from[requests.class(output)].into())
            else {
                continue;
            };
            match self.port(input).best {
                None => {
                    self.port(input).best = Some(matches.len() as u16);
                    matches.push(Match { input, output });
                }
                // Outputs come lowest first, so a later grant wins only by being the first to
                // reach the pointer.
                Some(place) => {
                    let held = &mut matches[usize::from(place)].output;
                    if (*held + 1..=output).contains(&self.port(input).accept_from.into()) {
                        *held = output;
                    }
                }
            }
        }
    }
}

impl Allocator for Islip {
    fn allocate(&mut self, requests: &mut Requests, _: &dyn Backlog, matches: &mut Vec<Match>) {
        for iteration in 1..=self.iterations {
            let first = matches.len();
            self.grant_and_accept(requests, matches);
            for &Match { input, output } in &matches[first..] {
                self.port(input).best = None;
                if iteration == 1 {
                    self.port(output).grant_from[requests.class(output)] = input as u16 + 1;
                    self.port(input).accept_from = output as u16 + 1;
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
    use crate::allocator::bench::{random_wants, step};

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
}
