//! Generated inputs keep their promises, and the checker accepts every order and no fault.

use std::collections::BTreeSet;

use nvlsim_reference::{Accumulate, Data, Inputs, Op, Type, Verdict, reduce};

const OPS: [Op; 7] = [Op::Sum, Op::Prod, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor];

/// A xorshift generator.
struct Dice(u64);

impl Dice {
    fn roll(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    fn below(&mut self, limit: usize) -> usize {
        (self.roll() % limit as u64) as usize
    }

    /// Reduces in a random order and grouping.
    fn reduce(&mut self, ty: Type, op: Op, mode: Accumulate, mut operands: Vec<u64>) -> u64 {
        loop {
            let size = (2 + self.below(3)).min(operands.len());
            let group: Vec<u64> =
                (0..size).map(|_| operands.swap_remove(self.below(operands.len()))).collect();
            let result = reduce(ty, op, mode, &group);
            if operands.is_empty() {
                return result;
            }
            operands.push(result);
        }
    }
}

fn cases() -> impl Iterator<Item = (Type, Op)> {
    Type::ALL.into_iter().flat_map(|ty| OPS.map(|op| (ty, op)))
}

fn float_arithmetic() -> impl Iterator<Item = (Type, Op)> {
    cases().filter(|(ty, op)| ty.is_float() && matches!(op, Op::Sum | Op::Prod))
}

fn operands(inputs: &Inputs, ranks: usize, index: u64) -> Vec<u64> {
    (0..ranks).map(|rank| inputs.element(rank, index)).collect()
}

fn buffer(ty: Type, elements: impl IntoIterator<Item = u64>) -> Vec<u8> {
    elements.into_iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.bytes())).collect()
}

/// Checks a single element, with one operand and one output for each rank.
fn check_one(ty: Type, op: Op, operands: &[u64], outputs: &[u64]) -> Verdict {
    let inputs = Inputs::literal(ty, op, operands.iter().map(|&bits| vec![bits]).collect());
    let buffers: Vec<Vec<u8>> = outputs.iter().map(|&bits| buffer(ty, [bits])).collect();
    inputs.check(0, &buffers.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

#[test]
fn fill_matches_elements_at_any_alignment() {
    for ty in Type::ALL {
        let generated = Inputs::new(ty, Op::Sum, 3, Data::Random, 1);
        let literal =
            Inputs::literal(ty, Op::Sum, vec![vec![], vec![], vec![u64::MAX, 0x0102_0304]]);
        for (inputs, first) in [(generated, 1 << 40), (literal, 0)] {
            let whole = buffer(ty, (first..first + 40).map(|index| inputs.element(2, index)));
            for (offset, length) in
                (0..10).flat_map(|offset| (0..26).map(move |length| (offset, length)))
            {
                let mut part = vec![0xaa; length];
                inputs.fill(2, first * ty.bytes() as u64 + offset as u64, &mut part);
                assert_eq!(part, whole[offset..][..length], "{ty:?}");
            }
        }
    }
}

#[test]
fn inputs_depend_on_seed_rank_and_every_bit_of_the_index() {
    fn shareable(_: impl Clone + Send + Sync) {}
    for (ty, op) in cases() {
        let run = |seed, rank, first: u64| {
            let inputs = Inputs::new(ty, op, 8, Data::Exact, seed);
            (0..64).map(|index| inputs.element(rank, first + index)).collect::<Vec<_>>()
        };
        let mut runs: BTreeSet<_> = (0..64).map(|bit| run(1, 0, 1 << bit)).collect();
        runs.extend((0..8).flat_map(|rank| [run(1, rank, 0), run(2, rank, 0)]));
        assert_eq!(runs.len(), 80, "{ty:?} {op:?}");
        shareable(Inputs::new(ty, op, 1, Data::Exact, 0));
    }
}

#[test]
fn exact_data_gives_one_varied_result_in_any_order() {
    let mut dice = Dice(1);
    for (ty, op) in cases() {
        for (ranks, count) in
            [(1, 200), (2, 200), (3, 200), (8, 200), (72, 100), (577, 20), (4096, 10)]
        {
            let inputs = Inputs::new(ty, op, ranks, Data::Exact, 7);
            let case = format!("{ty:?} {op:?} over {ranks}");
            let mut results = Vec::new();
            for index in 0..count {
                let operands = operands(&inputs, ranks, index);
                let result = reduce(ty, op, Accumulate::Exact, &operands);
                assert_eq!(dice.reduce(ty, op, Accumulate::Element, operands), result, "{case}");
                results.push(result);
            }
            assert!(
                results.iter().collect::<BTreeSet<_>>().len() as u64 > count.min(60) / 4,
                "{case}"
            );
            let verdict = inputs.check(0, &[&buffer(ty, results)]);
            assert_eq!(
                (verdict.checked, verdict.wrong, verdict.max_error),
                (count, 0, 0.0),
                "{case}"
            );
        }
    }
}

#[test]
fn untouched_memory_is_wrong() {
    for (ty, op) in cases() {
        for ranks in [1, 8, 72] {
            let verdict =
                Inputs::new(ty, op, ranks, Data::Exact, 2).check(0, &[&vec![0; 200 * ty.bytes()]]);
            assert!(verdict.wrong >= 190, "{ty:?} {op:?} over {ranks}: {verdict:?}");
        }
    }
}

#[test]
fn random_data_rounds_stays_finite_and_passes_in_any_order() {
    let mut dice = Dice(2);
    for (ty, op) in float_arithmetic() {
        for (ranks, count) in [(2, 300), (3, 300), (8, 200), (72, 30), (4096, 2)] {
            let inputs = Inputs::new(ty, op, ranks, Data::Random, 3);
            for mode in [Accumulate::Element, Accumulate::F32, Accumulate::Exact] {
                let results: Vec<u64> = (0..count)
                    .map(|index| dice.reduce(ty, op, mode, operands(&inputs, ranks, index)))
                    .collect();
                assert!(
                    results.iter().all(|&bits| ty.to_f64(bits).abs() < 448.0 || op == Op::Prod)
                );
                assert!(results.iter().all(|&bits| ty.to_f64(bits).is_finite()));
                let verdict = inputs.check(0, &[&buffer(ty, results)]);
                assert!(
                    verdict.wrong == 0 && verdict.max_error > 0.0,
                    "{ty:?} {op:?} {ranks}: {verdict:?}"
                );
            }
        }
    }
}

#[test]
fn any_order_of_any_literals_passes() {
    let mut dice = Dice(3);
    for (ty, op) in float_arithmetic() {
        let sign = 1_u64 << (8 * ty.bytes() - 1);
        let infinity = match ty {
            Type::F16 => 0x7c00,
            Type::BF16 => 0x7f80,
            Type::F32 => f32::INFINITY.to_bits().into(),
            Type::F64 => f64::INFINITY.to_bits(),
            _ => 0x7c,
        };
        for _ in 0..4000 {
            let mut operands = vec![0; 1 + dice.below(6)];
            for operand in &mut operands {
                let (any, few) = (dice.roll(), dice.roll() % 4);
                let codes = [few, infinity - few, sign / 2 - few, any % sign, any % sign];
                *operand = codes[dice.below(codes.len())] | (dice.roll() & sign);
            }
            for mode in [Accumulate::Element, Accumulate::Exact] {
                let result = dice.reduce(ty, op, mode, operands.clone());
                let verdict = check_one(ty, op, &operands, &[result]);
                assert_eq!(
                    verdict.wrong, 0,
                    "{ty:?} {op:?} {mode:?} {operands:x?} gave {result:x}"
                );
            }
        }
    }
}

#[test]
fn faults_in_any_rank_are_caught() {
    let exact = cases().map(|case| (case, Data::Exact));
    let random =
        float_arithmetic().filter(|(ty, _)| ty.bytes() > 1).map(|case| (case, Data::Random));
    for ((ty, op), data) in exact.chain(random) {
        let inputs = Inputs::new(ty, op, 8, data, 4);
        let caught = |fault: &dyn Fn(&mut Vec<u64>, u64)| {
            let results = (0..128).map(|index| {
                let mut operands = operands(&inputs, 8, index);
                fault(&mut operands, index);
                reduce(ty, op, Accumulate::Element, &operands)
            });
            inputs.check(0, &[&buffer(ty, results)]).wrong > 0
        };
        for rank in 0..8 {
            let case = format!("{ty:?} {op:?} {data:?} rank {rank}");
            assert!(caught(&|all, _| _ = all.remove(rank)), "dropped: {case}");
            assert!(
                caught(&|all, index| all[rank] = inputs.element(rank, index ^ 1)),
                "swapped: {case}"
            );
            let idempotent = matches!(op, Op::Min | Op::Max | Op::And | Op::Or);
            assert_eq!(caught(&|all, _| all.push(all[rank])), !idempotent, "doubled: {case}");
        }
    }
}

#[test]
fn the_bound_is_no_wider_than_stated() {
    let allowed = |op, operands: &[u64]| -> Vec<u64> {
        let codes =
            (0..=0xffff).filter(|&bits| check_one(Type::F16, op, operands, &[bits]).wrong == 0);
        codes.collect()
    };
    // 2048 + 1 + 1 is 2050, give or take 2 x 2050 / 2048.
    assert_eq!(allowed(Op::Sum, &[0x6800, 0x3c00, 0, 0x3c00]), [0x6800, 0x6801, 0x6802]);
    assert_eq!(allowed(Op::Sum, &[0x8000, 0x8000]), [0x8000]);
    assert_eq!(allowed(Op::Sum, &[0x7bff, 0x7bff]), [0x7c00]);
    assert_eq!(allowed(Op::Sum, &[0x7c00, 0xfc00]), [0x7fff]);
    assert_eq!(allowed(Op::Sum, &[0x7c00, 0xfbff, 0xfbff]), [0x7c00, 0x7fff]);
    // 3 x -5; 65504 x 65504 x 0.
    assert_eq!(allowed(Op::Prod, &[0x4200, 0xc500]), [0xcb80]);
    assert_eq!(allowed(Op::Prod, &[0x7bff, 0x7bff, 0]), [0, 0x7fff]);
}

#[test]
fn ranks_must_agree_and_errors_are_measured() {
    let verdict =
        check_one(Type::F16, Op::Sum, &[0x6800, 0x3c00, 0x3c00], &[0x6800, 0x6800, 0x6801]);
    assert_eq!(
        (verdict.checked, verdict.wrong, verdict.max_error, verdict.max_error_ulps),
        (3, 1, 2.0, 1.0)
    );
    let first = verdict.first.unwrap();
    assert_eq!((first.rank, first.index, first.expected, first.actual), (2, 0, 0x6800, 0x6801));
}

#[test]
fn verdicts_merge_in_any_order() {
    let inputs = Inputs::literal(Type::I8, Op::Sum, vec![vec![1, 2, 3, 4], vec![10, 20, 30]]);
    let whole = inputs.check(0, &[&[11, 22, 33, 0xff], &[11, 23, 33, 4]]);
    assert_eq!((whole.checked, whole.wrong, whole.max_error), (8, 2, 5.0));
    assert_eq!(whole.first.map(|first| (first.rank, first.index)), Some((1, 1)));
    let mut merged = inputs.check(0, &[]);
    assert_eq!(merged, Verdict::default());
    merged.merge(inputs.check(2, &[&[33, 0xff], &[33, 4]]));
    merged.merge(inputs.check(0, &[&[11, 22], &[11, 23]]));
    assert_eq!(merged, whole);
}

#[test]
#[should_panic(expected = "differ in length")]
fn a_short_output_is_refused() {
    Inputs::new(Type::U8, Op::Sum, 2, Data::Exact, 0).check(0, &[&[1], &[1, 2]]);
}
