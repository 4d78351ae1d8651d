//! The model's arithmetic against the reference, bit for bit, and against stated values.
//!
//! Mutation testing skips the slow tests, whose names start with `thoroughly`.

use nvlsim_reference as reference;

use crate::Element::*;
use crate::{Accumulate, Element, Op, Random, Reduction};

const MODES: [Accumulate; 3] = [Accumulate::Element, Accumulate::F32, Accumulate::Exact];
const INFINITY: f64 = f64::INFINITY;

fn floats() -> impl Iterator<Item = Element> {
    Element::ALL.iter().copied().filter(|element| element.is_float())
}

fn type_of(element: Element) -> reference::Type {
    reference::Type::from_name(element.name()).unwrap()
}

/// Reduces each of `lists`, which are equally long, in one call. The reference must agree.
#[track_caller]
fn reduce(element: Element, op: Op, mode: Accumulate, lists: &[Vec<u64>]) -> Vec<u64> {
    let width = element.bytes();
    let buffer = |rank: usize| -> Vec<u8> {
        lists.iter().flat_map(|list| list[rank].to_le_bytes().into_iter().take(width)).collect()
    };
    let (mut result, others) = (buffer(0), (1..lists[0].len()).map(buffer).collect::<Vec<_>>());
    let others: Vec<&[u8]> = others.iter().map(Vec::as_slice).collect();
    Reduction::new(element, op).apply(mode, &mut result, &others);

    let (ty, their_op) = (type_of(element), reference::Op::from_name(op.name()).unwrap());
    let their_mode = match mode {
        Accumulate::Element => reference::Accumulate::Element,
        Accumulate::F32 => reference::Accumulate::F32,
        _ => reference::Accumulate::Exact,
    };
    let to_bits = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let results: Vec<u64> = result.chunks(width).map(to_bits).collect();
    for (list, &bits) in lists.iter().zip(&results) {
        let expected = reference::reduce(ty, their_op, their_mode, list);
        assert!(
            bits == expected,
            "{element:?} {op:?} {mode:?} {list:x?}: {bits:x}, not {expected:x}"
        );
    }
    results
}

/// The result in each of [`MODES`] must be exactly this, with its sign even if it is zero.
#[track_caller]
fn assert_gives(element: Element, op: Op, operands: &[f64], expected: [f64; 3]) {
    let bits = |&value: &f64| element.from_f64(value).unwrap();
    let list = [operands.iter().map(bits).collect()];
    let results = MODES.map(|mode| element.to_f64(reduce(element, op, mode, &list)[0]));
    assert_eq!(format!("{results:?}"), format!("{expected:?}"), "{element:?} {op:?} {operands:?}");
}

#[test]
fn thoroughly_every_pair_of_8_bit_floats_agrees() {
    let pairs: Vec<Vec<u64>> = (0..1 << 16).map(|pair| vec![pair >> 8, pair & 0xff]).collect();
    for element in [E4M3, E5M2] {
        for &op in Op::ALL {
            for mode in MODES {
                reduce(element, op, mode, &pairs);
            }
        }
    }
}

/// Operands of one of several temperaments, so that long lists do not all end in a NaN.
fn operands(element: Element, count: usize, random: &mut Random) -> Vec<u64> {
    let width = 8 * element.bytes() as u64;
    let sign = 1 << (width - 1);
    let [one, infinity] = [1.0, INFINITY].map(|value| element.from_f64(value).unwrap_or(sign - 1));
    let (temperament, anchor) = (random.below(6), random.below(sign));
    let mut list: Vec<u64> = Vec::new();
    for _ in 0..count {
        let near = |centre: u64, random: &mut Random| {
            let reach = 1 << random.below(width - 2);
            (centre + random.below(2 * reach)).saturating_sub(reach).min(infinity - 1)
        };
        let size = match temperament {
            // Cancellation leaves the small terms to decide the result.
            _ if !list.is_empty() && random.below(4) == 0 => {
                list[random.below(list.len() as u64) as usize] % sign
            }
            0 => random.below(sign),
            1 => [0, 1, one, infinity - 1, infinity, sign - 1][random.below(6) as usize],
            2 => near(one, random),
            3 => near([0, infinity][anchor as usize % 2], random),
            4 => near(anchor, random),
            // Short significands make ties.
            _ => near(anchor, random) & u64::MAX << random.below(width - 2),
        };
        list.push(size | (sign * random.below(2)));
    }
    list
}

/// Compares `lists` random lists of `count` operands, for every type, operation and accumulator.
fn compare_random_lists(count: usize, lists: usize, random: &mut Random) {
    for &element in Element::ALL {
        let lists: Vec<_> = (0..lists).map(|_| operands(element, count, random)).collect();
        for &op in Op::ALL {
            for mode in MODES {
                reduce(element, op, mode, &lists);
            }
        }
    }
}

#[test]
fn short_random_lists_agree() {
    // Not a whole number of the ALU's blocks.
    compare_random_lists(3, 37, &mut Random::new(1, "short lists"));
}

#[test]
fn thoroughly_random_lists_of_every_length_agree() {
    let mut random = Random::new(1, "numerics");
    for count in [1, 2, 3, 4, 5, 8, 13, 36, 71, 72] {
        compare_random_lists(count, 2000 / count + 37, &mut random);
    }
}

#[test]
fn bytes_after_the_last_whole_element_are_left_alone() {
    for &element in Element::ALL {
        let whole = 3 * element.bytes();
        for (&op, mode) in Op::ALL.iter().flat_map(|op| MODES.map(|mode| (op, mode))) {
            let (mut ragged, mut even) =
                (vec![0x35; whole + element.bytes() - 1], vec![0x35; whole]);
            for result in [&mut ragged, &mut even] {
                Reduction::new(element, op).apply(mode, result, &[&[0x2c; 40]]);
            }
            even.resize(ragged.len(), 0x35);
            assert_eq!(ragged, even, "{element:?} {op:?} {mode:?}");
        }
    }
}

#[test]
#[should_panic(expected = "a short operand")]
fn a_short_operand_is_refused() {
    Reduction::new(U8, Op::Sum).apply(Accumulate::Element, &mut [0; 4], &[&[0; 4], &[0; 3]]);
}

#[test]
fn only_what_rounds_needs_a_wider_accumulator() {
    let bytes = |element, op| MODES.map(|mode| Reduction::new(element, op).accumulator_bytes(mode));
    assert_eq!([F16, F64, I8].map(|element| bytes(element, Op::Prod)), [[2, 4, 4], [8; 3], [1; 3]]);
    assert_eq!([Op::Min, Op::Max, Op::Xor].map(|op| bytes(F16, op)), [[2; 3]; 3]);
}

#[test]
fn an_exact_sum_carries_through_4096_of_the_largest_numbers() {
    for element in floats() {
        let largest = element.from_f64(INFINITY).map_or(0x7e, |infinity| infinity - 1);
        let width = element.bytes();
        let [up, down] = [largest, largest | 1 << (8 * width - 1)].map(u64::to_le_bytes);
        let mut sum = 1_u64.to_le_bytes();
        let operands = [[&up[..]; 2048], [&down[..]; 2048]].concat();
        Reduction::new(element, Op::Sum).apply(Accumulate::Exact, &mut sum[..width], &operands);
        assert_eq!(u64::from_le_bytes(sum), 1, "{element:?}");
    }
}

#[test]
fn ties_round_to_even_and_only_a_wider_accumulator_sees_past_them() {
    for (element, precision) in [(F16, 11), (Bf16, 8), (F32, 24), (F64, 53), (E4M3, 4), (E5M2, 3)] {
        // From here up, the spacing is 2.
        let big = (1_u64 << precision) as f64;
        assert_gives(element, Op::Sum, &[big, 1.0], [big; 3]);
        assert_gives(element, Op::Sum, &[big + 2.0, 1.0], [big + 4.0; 3]);
        let in_f32 = if precision < 24 { big + 2.0 } else { big };
        assert_gives(element, Op::Sum, &[big, 1.0, 1.0], [big, in_f32, big + 2.0]);
    }
    // The smallest number of all breaks a tie a thousand bits above it.
    let big = (1_u64 << 53) as f64;
    assert_gives(F64, Op::Sum, &[big, 1.0, 5e-324], [big, big, big + 2.0]);
    assert_gives(F64, Op::Sum, &[-big - 2.0, -1.0, 5e-324], [-big - 4.0, -big - 4.0, -big - 2.0]);
}

#[test]
fn anything_beyond_a_tie_breaks_it_wherever_its_bits_lie() {
    let big = (1_u64 << 53) as f64;
    let bits = |values: [f64; 4]| values.map(f64::to_bits).to_vec();
    for scale in [0, -20, -50].map(|exponent| 2_f64.powi(exponent)) {
        let smalls = (1..140).map(|places| scale * 0.5_f64.powi(places));
        let lists: Vec<_> = smalls.map(|small| bits([big * scale, scale, small, 5e-324])).collect();
        for sum in reduce(F64, Op::Sum, Accumulate::Exact, &lists) {
            assert_eq!(f64::from_bits(sum), (big + 2.0) * scale);
        }
    }
    let tie = (1 << 100) + (1 << 76);
    for place in 0..76 {
        assert_eq!(F32.from_i128(tie + (1 << place) + 1), F32.from_i128(tie + (1 << 76)));
    }
    // A tie that is longer than 64 bits is still a tie, and so is one that just fits.
    for place in [39, 40, 41, 76] {
        assert_eq!(F32.from_i128(((1 << 24) + 1) << place), F32.from_i128(1 << 24 << place));
    }
}

#[test]
fn only_an_exact_sum_survives_cancellation() {
    assert_gives(F32, Op::Sum, &[1e8, 1.0, -1e8, 1.0], [1.0, 1.0, 2.0]);
    assert_gives(Bf16, Op::Sum, &[1024.0, 1.0, -1024.0, 1.0], [1.0, 2.0, 2.0]);
    assert_gives(F64, Op::Sum, &[f64::MAX, f64::MAX, -f64::MAX], [INFINITY, INFINITY, f64::MAX]);
}

#[test]
fn subnormals_are_kept() {
    let least = [(F16, -24), (Bf16, -133), (F32, -149), (F64, -1074), (E4M3, -9), (E5M2, -16)];
    for (element, exponent) in least {
        let least = (exponent..0).fold(1.0, |value, _| value / 2.0);
        assert_eq!(element.from_f64(least), Some(1));
        assert_gives(element, Op::Sum, &[least, least, least], [3.0 * least; 3]);
        assert_gives(element, Op::Prod, &[3.0 * least, 0.5], [2.0 * least; 3]);
        assert_gives(element, Op::Prod, &[least, -0.5], [-0.0; 3]);
    }
}

#[test]
fn zeros_keep_their_signs() {
    for element in floats() {
        assert_gives(element, Op::Sum, &[-0.0, -0.0], [-0.0; 3]);
        assert_gives(element, Op::Sum, &[-0.0, 0.0], [0.0; 3]);
        assert_gives(element, Op::Sum, &[-1.0, 1.0, -0.0], [0.0; 3]);
        assert_gives(element, Op::Min, &[0.0, -0.0, 0.0], [-0.0; 3]);
        assert_gives(element, Op::Max, &[-0.0, 0.0, -0.0], [0.0; 3]);
    }
}

#[test]
fn infinities_follow_ieee_754() {
    for element in floats().filter(|&element| element != E4M3) {
        assert_gives(element, Op::Sum, &[1.0, -INFINITY], [-INFINITY; 3]);
        assert_gives(element, Op::Sum, &[INFINITY, INFINITY], [INFINITY; 3]);
        assert_gives(element, Op::Sum, &[INFINITY, -INFINITY], [f64::NAN; 3]);
        assert_gives(element, Op::Prod, &[INFINITY, 0.0], [f64::NAN; 3]);
    }
    assert_gives(F16, Op::Sum, &[65504.0, 15.0], [65504.0; 3]);
    assert_gives(F16, Op::Sum, &[65504.0, 16.0, -32.0], [INFINITY, 65472.0, 65472.0]);
}

#[test]
fn a_nan_spreads_through_sums_loses_comparisons_and_has_one_form() {
    for element in floats() {
        assert_gives(element, Op::Sum, &[1.0, f64::NAN], [f64::NAN; 3]);
        assert_gives(element, Op::Min, &[f64::NAN, 1.0, f64::NAN], [1.0; 3]);
        assert_gives(element, Op::Max, &[f64::NAN, -1.0, f64::NAN], [-1.0; 3]);
        let ones = u64::MAX >> (64 - 8 * element.bytes());
        for op in [Op::Sum, Op::Prod, Op::Min, Op::Max] {
            assert_eq!(reduce(element, op, Accumulate::Element, &[vec![ones]]), [ones >> 1]);
        }
    }
}

#[test]
fn the_8_bit_floats_saturate() {
    for (element, most) in [(E4M3, 448.0), (E5M2, 57344.0)] {
        assert_gives(element, Op::Sum, &[most, most], [most; 3]);
        assert_gives(element, Op::Sum, &[most, most, -most], [0.0, most, most]);
        // This overflows even an f32.
        assert_gives(element, Op::Prod, &[-most; 21], [-most; 3]);
    }
}

#[test]
fn integers_wrap_and_compare_by_their_signedness() {
    for (element, least, most) in [
        (I8, -128, 127),
        (U8, 0, 255),
        (I32, i32::MIN.into(), i32::MAX.into()),
        (U32, 0, u32::MAX.into()),
        (I64, i64::MIN.into(), i64::MAX.into()),
        (U64, 0, u64::MAX.into()),
    ] {
        let result = |op, operands: [i128; 2]| {
            let list = operands.map(|value| element.from_i128(value).unwrap()).to_vec();
            element.to_i128(reduce(element, op, Accumulate::Exact, &[list])[0]).unwrap()
        };
        assert_eq!(result(Op::Sum, [most, 1]), least);
        assert_eq!(result(Op::Prod, [most, most]), 1);
        assert_eq!([Op::Min, Op::Max].map(|op| result(op, [least, most])), [least, most]);
        assert_eq!([least - 1, most + 1].map(|value| element.from_i128(value)), [None; 2]);
    }
}

#[test]
fn thoroughly_conversions_to_f64_agree_and_come_back() {
    let mut random = Random::new(1, "conversions");
    for element in floats() {
        for bits in (0..5000).map(|_| operands(element, 1, &mut random)[0]) {
            let value = element.to_f64(bits);
            assert_eq!(value.to_bits(), type_of(element).to_f64(bits).to_bits());
            assert!(value.is_nan() || element.from_f64(value) == Some(bits));
        }
    }
}

#[test]
fn conversions_round_once_and_refuse_what_does_not_fit() {
    // Each is just above a tie, by less than the next wider format can tell.
    assert_eq!(Bf16.from_f64(257.0 + 1e-12), Bf16.from_f64(258.0));
    assert_eq!(F32.from_i128((1 << 100) + (1 << 76) + 1), F32.from_i128((1 << 100) + (1 << 77)));
    assert_eq!(E4M3.from_f64(464.0), Some(0x7e));
    let misfits = [(E4M3, 465.0), (E4M3, INFINITY), (F16, 65520.0), (I32, 0.5), (U8, f64::NAN)];
    assert_eq!(misfits.map(|(element, value)| element.from_f64(value)), [None; 5]);
}

#[test]
fn the_document_gives_the_legal_pairs_and_the_accumulators() {
    for &element in Element::ALL {
        let ops = |is_legal: fn(Reduction) -> bool| {
            let legal = Op::ALL.iter().filter(|&&op| is_legal(Reduction::new(element, op)));
            let names = legal.map(|op| op.name()).collect::<Vec<_>>().join(", ");
            if names.is_empty() { "none".to_owned() } else { names }
        };
        assert_eq!(ops(Reduction::in_red), ops(Reduction::in_atomic));
        let [narrow, single, exact] =
            MODES.map(|mode| Reduction::new(element, Op::Sum).accumulator_bytes(mode));
        let (name, loads, stores) =
            (element.name(), ops(Reduction::in_ld_reduce), ops(Reduction::in_red));
        let row = format!("| `{name}` | {loads} | {stores} | {narrow}, {single}, {exact} |");
        assert!(include_str!("../../../docs/numerics.md").contains(&row), "{row}");
    }
}
