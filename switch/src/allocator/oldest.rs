//! Oldest first: a greedy matching by the time of arrival in this switch.

use std::cmp::Reverse;

use super::{Allocator, Backlog, Match, Requests};
use crate::MAX_PORTS;
use crate::ports::Mask;

/// Grants the oldest request, then the oldest whose ports are still free, and so on. The matching
/// is maximal. Ties go to the lower input, and then to the lower output.
#[derive(Clone, Debug, Default)]
pub struct Oldest {
    /// This cycle's requests: an age, an input and an output.
    by_age: Vec<(Reverse<u64>, u16, u16)>,
}

impl Allocator for Oldest {
    fn allocate(
        &mut self,
        requests: &mut Requests,
        backlog: &dyn Backlog,
        matches: &mut Vec<Match>,
    ) {
        for (output, inputs) in requests.iter() {
            let age = |input| Reverse(backlog.head(input, output).age_cycles);
            self.by_age
                .extend(inputs.iter().map(|input| (age(input), input as u16, output as u16)));
        }
        self.by_age.sort_unstable();
        let [mut taken_inputs, mut taken_outputs] = [Mask::<{ MAX_PORTS / 64 }>::EMPTY; 2];
        for (_, input, output) in self.by_age.drain(..) {
            let (input, output) = (input.into(), output.into());
            if !taken_inputs.contains(input) && !taken_outputs.contains(output) {
                taken_inputs.insert(input);
                taken_outputs.insert(output);
                matches.push(Match { input, output });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::Random;

    use super::*;
    use crate::BacklogTable;
    use crate::allocator::bench::{pairs, random_wants, shares_a_port, step_with};

    #[test]
    fn a_request_loses_only_to_one_that_is_no_younger() {
        let (mut random, mut oldest) = (Random::new(1, "oldest"), Oldest::default());
        for ports in [2, 7, 70].repeat(50) {
            let (wants, mut backlog) = (random_wants(&mut random, ports), BacklogTable::default());
            for (input, output) in pairs(&wants) {
                backlog.head_mut(input, output).age_cycles = random.below(100);
            }
            let matches = step_with(&mut oldest, &wants, &backlog);
            let age = |input, output| backlog.head(input, output).age_cycles;
            for (input, output) in pairs(&wants) {
                let mut rivals = matches.iter().filter(|it| shares_a_port(it, input, output));
                assert!(rivals.any(|it| age(it.input, it.output) >= age(input, output)));
            }
        }
    }

    #[test]
    fn ties_go_to_the_lower_input_and_then_to_the_lower_output() {
        let wants = [[false, true, true], [false, true, false], [false, true, true]].map(Vec::from);
        let matches = step_with(&mut Oldest::default(), &wants, &BacklogTable::default());
        assert_eq!(matches, [Match { input: 0, output: 1 }, Match { input: 2, output: 2 }]);
    }
}
