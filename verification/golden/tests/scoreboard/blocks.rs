//! Allocators and reduction units.

use nvlsim_golden::blocks::Allocator;
use nvlsim_golden::{Event, Rule, Scoreboard, Verdict};
use nvlsim_rtl_model::{Accumulate, Element, Op, Random};

use crate::cases::*;

/// Each cycle's requests and grants. A matrix of zeros is not reported.
fn allocate(text: &str, cycles: &[(u16, u16)]) -> Verdict {
    let mut scoreboard = Scoreboard::new(&bench(text));
    for (cycle, &(requests, grants)) in (0..).zip(cycles) {
        if grants != 0 {
            scoreboard.observe(cycle, 1, Event::Grants(grants.to_le_bytes().into()));
        }
        if requests != 0 {
            scoreboard.observe(cycle, 0, Event::Requests(requests.to_le_bytes().into()));
        }
    }
    scoreboard.finish(cycles.len() as u64)
}

#[test]
fn any_legal_match_passes_unless_the_comparison_is_exact() {
    let (exact, free) = (example(ALLOCATOR), &example(ALLOCATOR).replace("true", "false"));
    let unfair = [(0x11, 0x01), (0x11, 0x01), (0x11, 0x01), (0x11, 0)];
    assert_passes(&allocate(free, &unfair), 3);
    let finding = only(&allocate(exact, &unfair), Rule::Mismatch, "grants");
    assert_eq!((finding.time, &*finding.expected, &*finding.actual), (1, "1>0", "0>0"));
    assert_eq!(finding.before, ["cycle 0: requests 0>0 1>0; grants 0>0"]);
    only(&allocate(free, &[(0x11, 0)]), Rule::NothingCompared, "");
    for text in [exact, free] {
        only(&allocate(text, &[(0x01, 0x02)]), Rule::GrantUnrequested, "grants");
        for (both, shared) in [(0x11, "output 0"), (0x30, "input 1")] {
            let finding = only(&allocate(text, &[(both, both)]), Rule::GrantConflict, "grants");
            assert!(finding.expected.ends_with(shared));
        }
    }
}

#[test]
fn each_of_the_models_allocators_passes_at_its_latency_and_no_other() {
    let mut random = Random::new(1, "requests");
    for name in Allocator::names() {
        let mut model = Allocator::new(name, 4, 1, 0).unwrap();
        let mut cycles = vec![(0, 0); 1002];
        for cycle in 0..1000 {
            cycles[cycle].0 = if random.below(3) == 0 { 0 } else { random.bits() as u16 };
            let grants = model.step(&cycles[cycle].0.to_le_bytes()).unwrap();
            cycles[cycle + 2].1 = u16::from_le_bytes([grants[0], grants[1]]);
        }
        let text =
            |latency| format!("latency = {latency}\n{}", example(ALLOCATOR).replace("islip", name));
        assert_passes(
            &allocate(&text(2), &cycles),
            cycles.iter().filter(|it| it.0 != 0).count() as u64,
        );
        assert!(!allocate(&text(1), &cycles).passed());
    }
}

/// Three sums of two bfloat16 elements: 1 + 1 with 1 + 1, with 1 + 2, and with 1 + 3.
fn reduce(seconds: &[u16]) -> Verdict {
    let pair = |a: u16, b: u16| [a.to_le_bytes(), b.to_le_bytes()].concat();
    let mut scoreboard = Scoreboard::new(&bench(example(REDUCTION)));
    for (cycle, other) in (0..).zip([0x3f80, 0x4000, 0x4040]) {
        let operands = vec![pair(0x3f80, 0x3f80), pair(0x3f80, other)];
        let (element, op, accumulate) = (Element::Bf16, Op::Sum, Accumulate::F32);
        scoreboard.observe(cycle, 0, Event::Operands { element, op, accumulate, operands });
    }
    for (cycle, &second) in (10..).zip(seconds) {
        scoreboard.observe(cycle, 1, Event::Result(pair(0x4000, second)));
    }
    scoreboard.finish(20)
}

#[test]
fn a_wrong_result_names_its_element_and_operands() {
    assert_passes(&reduce(&[0x4000, 0x4040, 0x4080]), 3);
    let finding = only(&reduce(&[0x4000, 0x4041, 0x4080]), Rule::Mismatch, "result[1]");
    assert_eq!([finding.expected, finding.actual], ["0x4040 (3.0)", "0x4041 (3.015625)"]);
    assert!(finding.note.starts_with("its operands are 0x3f80 (1.0), 0x4000 (2.0);"));
}

#[test]
fn a_wrong_result_that_equals_a_neighbour_is_told_from_a_lost_or_doubled_one() {
    only(&reduce(&[0x4000, 0x4000, 0x4080]), Rule::Mismatch, "result[1]");
    only(&reduce(&[0x4000, 0x4080, 0x4080]), Rule::Mismatch, "result[1]");
    only(&reduce(&[0x4000, 0x4080]), Rule::DroppedPacket, "");
    only(&reduce(&[0x4000, 0x4000, 0x4040, 0x4080]), Rule::DuplicatePacket, "");
    only(&reduce(&[0x4000, 0x4040]), Rule::Outstanding, "outstanding");
}
