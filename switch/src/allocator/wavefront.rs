//! The wrapped wavefront allocator (Tamir and Chi, 1993).

use nvlsim_link_layer::MAX_VCS;

use super::{Allocator, Backlog, Match, Requests};
use crate::MAX_PORTS;
use crate::ports::Mask;

/// Sweeps the diagonals of the request matrix, granting each request whose ports are still free.
/// The matching is maximal.
///
/// Diagonal `d` holds the pairs with `(input + output) % ports == d`. A sweep starts just after the
/// first diagonal that won in the last. Moving on by one instead would favour a requester in
/// proportion to the empty diagonals before it.
#[derive(Clone, Debug)]
pub struct Wavefront {
    ports: usize,
    /// The diagonal with priority, for each class of requests.
    first: [usize; MAX_VCS],
}

impl Wavefront {
    /// An allocator for a crossbar of this many ports.
    pub fn new(ports: usize) -> Self {
        Self { ports, first: [0; MAX_VCS] }
    }
}

impl Allocator for Wavefront {
    fn allocate(&mut self, requests: &mut Requests, _: &dyn Backlog, matches: &mut Vec<Match>) {
        let (ports, outputs) = (self.ports, requests.iter().count());
        let [mut taken_inputs, mut taken_outputs] = [Mask::<{ MAX_PORTS / 64 }>::EMPTY; 2];
        let mut next = [None; MAX_VCS];
        for wave in 0..ports {
            for (output, inputs) in requests.iter() {
                if taken_outputs.contains(output) {
                    continue;
                }
                let class = requests.class(output);
                let diagonal = self.first[class] + wave;
                let input = (diagonal + ports - output) % ports;
                if inputs.contains(input) && !taken_inputs.contains(input) {
                    taken_inputs.insert(input);
                    taken_outputs.insert(output);
                    matches.push(Match { input, output });
                    next[class].get_or_insert((diagonal + 1) % ports);
                }
            }
            if matches.len() == outputs {
                break;
            }
        }
        self.first = std::array::from_fn(|class| next[class].unwrap_or(self.first[class]));
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::Random;

    use super::*;
    use crate::allocator::bench::{
        is_maximal, pairs, random_wants, shares_a_port, step, winners_in_alternate_classes,
    };

    #[test]
    fn agrees_with_a_greedy_pass_in_the_order_of_the_diagonals() {
        let mut random = Random::new(1, "wavefront");
        for ports in [2, 7, 64, 70] {
            let (mut wavefront, mut first) = (Wavefront::new(ports), 0);
            for _ in 0..100 {
                let wants = random_wants(&mut random, ports);
                let mut in_order: Vec<_> = pairs(&wants).collect();
                in_order.sort_by_key(|(input, output)| (input + output + ports - first) % ports);
                let mut expected: Vec<Match> = Vec::new();
                for (input, output) in in_order {
                    if !expected.iter().any(|it| shares_a_port(it, input, output)) {
                        expected.push(Match { input, output });
                    }
                }
                first = expected.first().map_or(first, |it| (it.input + it.output + 1) % ports);
                expected.sort_by_key(|it| it.input);
                assert_eq!(step(&mut wavefront, &wants), expected);
                assert!(is_maximal(&wants, &expected));
            }
        }
    }

    #[test]
    fn unevenly_spaced_requesters_take_turns() {
        let mut wants = vec![vec![false; 16]; 16];
        [0, 1, 9].into_iter().for_each(|input| wants[input][3] = true);
        let mut wavefront = Wavefront::new(16);
        let winners = [(); 6].map(|()| step(&mut wavefront, &wants)[0].input);
        assert_eq!(winners, [0, 1, 9, 0, 1, 9]);
    }

    #[test]
    fn each_class_has_its_own_first_diagonal() {
        assert_eq!(winners_in_alternate_classes(Wavefront::new(3)), [0, 0, 1, 1, 2, 2]);
    }
}
