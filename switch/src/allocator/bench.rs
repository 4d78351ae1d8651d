//! Steps allocators on tables of booleans, for their tests. A table is indexed by input, then output.

use nvlsim_rtl_model::Random;

use super::{Allocator, BacklogTable, Match, Requests};

/// Requests of a random density.
pub(super) fn random_wants(random: &mut Random, ports: usize) -> Vec<Vec<bool>> {
    let sparseness = 1 + random.below(ports as u64);
    let mut row = || (0..ports).map(|_| random.below(sparseness) == 0).collect();
    (0..ports).map(|_| row()).collect()
}

/// One cycle's matches, by input, which are checked to be a matching of requested pairs.
pub(super) fn step_with(
    allocator: &mut impl Allocator,
    wants: &[Vec<bool>],
    backlog: &BacklogTable,
) -> Vec<Match> {
    let mut requests = Requests::new(wants.len());
    for (input, row) in wants.iter().enumerate() {
        (0..row.len())
            .filter(|&output| row[output])
            .for_each(|output| requests.insert(input, output));
    }
    let mut matches = Vec::new();
    if !requests.is_empty() {
        allocator.allocate(&mut requests, backlog, &mut matches);
    }
    matches.sort_by_key(|it| it.input);
    for (place, it) in matches.iter().enumerate() {
        assert!(wants[it.input][it.output], "{it:?} was not requested");
        assert!(!matches[..place].iter().any(|other| shares_a_port(other, it.input, it.output)));
    }
    matches
}

pub(super) fn step(allocator: &mut impl Allocator, wants: &[Vec<bool>]) -> Vec<Match> {
    step_with(allocator, wants, &BacklogTable::default())
}

pub(super) fn shares_a_port(it: &Match, input: usize, output: usize) -> bool {
    it.input == input || it.output == output
}

/// Each request, as an input and an output.
pub(super) fn pairs(wants: &[Vec<bool>]) -> impl Iterator<Item = (usize, usize)> {
    let all =
        (0..wants.len()).flat_map(|input| (0..wants.len()).map(move |output| (input, output)));
    all.filter(|&(input, output)| wants[input][output])
}

/// Whether no request could be added to `matches`.
pub(super) fn is_maximal(wants: &[Vec<bool>], matches: &[Match]) -> bool {
    pairs(wants).all(|(input, output)| matches.iter().any(|it| shares_a_port(it, input, output)))
}

/// The winners when inputs 0 to 2 all want one output, for which two classes take turns to ask.
pub(super) fn winners_in_alternate_classes(mut allocator: impl Allocator) -> [usize; 6] {
    [0, 1, 0, 1, 0, 1].map(|class| {
        let (mut requests, mut matches) = (Requests::new(3), Vec::new());
        (0..3).for_each(|input| requests.insert(input, 0));
        requests.set_class(0, class);
        allocator.allocate(&mut requests, &BacklogTable::default(), &mut matches);
        matches[0].input
    })
}
