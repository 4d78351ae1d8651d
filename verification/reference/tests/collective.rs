//! The collectives and the scaled sums, against results worked out from their definitions.

use nvlsim_reference::{Collective, Data, Inputs, Kind, Op, Scaling, Type, Verdict};

fn check(collective: &Collective, outputs: &[Vec<u8>]) -> Verdict {
    collective.check(|rank, bytes| outputs[rank][bytes.start as usize..bytes.end as usize].to_vec())
}

#[test]
fn each_collective_accepts_its_result_and_places_any_wrong_element() {
    let lists = vec![vec![1, 2, 3], vec![10, 20, 30], vec![40, 50, 60]];
    let results: [(Kind, [&[u8]; 3]); 7] = [
        (Kind::AllReduce, [&[51, 72, 93]; 3]),
        (Kind::AllGather, [&[1, 10, 40]; 3]),
        (Kind::ReduceScatter, [&[51], &[72], &[93]]),
        (Kind::AllToAll, [&[1, 10, 40], &[2, 20, 50], &[3, 30, 60]]),
        (Kind::Broadcast(1), [&[10, 20, 30]; 3]),
        (Kind::Reduce(2), [&[], &[], &[51, 72, 93]]),
        (Kind::SendRecv, [&[40, 50, 60], &[1, 2, 3], &[10, 20, 30]]),
    ];
    for (kind, right) in results {
        let collective =
            Collective::new(kind, Inputs::literal(Type::U8, Op::Sum, lists.clone()), 3);
        let right = right.map(<[u8]>::to_vec);
        let verdict = check(&collective, &right);
        assert_eq!((verdict.checked, verdict.wrong), (right.concat().len() as u64, 0), "{kind:?}");
        for (rank, output) in right.iter().enumerate() {
            assert_eq!(collective.output_count(rank), output.len() as u64);
            for (index, &expected) in output.iter().enumerate() {
                let mut outputs = right.clone();
                outputs[rank][index] = 0;
                let verdict = check(&collective, &outputs);
                let first = verdict.first.unwrap();
                assert_eq!(
                    (verdict.wrong, first.rank, first.index, first.expected),
                    (1, rank, index as u64, expected.into())
                );
            }
        }
    }
}

#[test]
fn a_long_copy_is_compared_to_its_end() {
    let inputs = Inputs::bits(Type::F16, 2, 1);
    let mut copy = vec![0; 100_000];
    inputs.fill(1, 0, &mut copy);
    let collective = Collective::new(Kind::Broadcast(1), inputs, 50_000);
    let mut outputs = [copy.clone(), copy];
    assert_eq!(check(&collective, &outputs).wrong, 0);
    outputs[1][99_999] ^= 0x80;
    assert_eq!(check(&collective, &outputs).first.map(|it| (it.rank, it.index)), Some((1, 49_999)));
}

#[test]
fn sums_are_scaled_as_in_nccl_tests() {
    let float = |value: f32| u64::from(value.to_bits());
    for (ty, scaling, elements, result, wrong) in [
        (Type::I8, Scaling::Average, [0xf9, 0, 0], 0xfe, 0xfd),
        (Type::U8, Scaling::Average, [200, 100, 1], 15, 100),
        (Type::U8, Scaling::PerRank, [1, 10, 100], 121, 212),
        (Type::F32, Scaling::PerRank, [1.0, 10.0, 100.0].map(float), float(121.0), float(111.0)),
        (Type::F32, Scaling::Average, [0.0, 7.0, 0.0].map(float), 0x4015_5556, 0x4015_5555),
    ] {
        let lists = elements.map(|element| vec![element]).to_vec();
        let inputs = Inputs::literal(ty, Op::Sum, lists).scaled(scaling);
        let errors = |bits: u64| inputs.check(0, &[&bits.to_le_bytes()[..ty.bytes()]]).wrong;
        assert_eq!([result, wrong].map(errors), [0, 1], "{ty:?} {scaling:?}");
    }
}

#[test]
fn exact_data_scaled_by_powers_of_two_allows_one_result() {
    for (scaling, factors) in [(Scaling::Average, [0.125; 2]), (Scaling::PerRank, [1.0, 2.0])] {
        let inputs = Inputs::new(Type::F32, Op::Sum, 8, Data::Exact, 1).scaled(scaling);
        for index in 0..200 {
            let operand = |rank: usize| {
                f32::from_bits(inputs.element(rank, index) as u32) * factors[rank % 2]
            };
            let sum = (0..8).rev().map(operand).sum::<f32>().to_bits();
            let errors = |bits: u32| inputs.check(index, &[&bits.to_le_bytes()]).wrong;
            assert_eq!([sum, sum + 1].map(errors), [0, 1]);
        }
    }
}
