//! Ordered reductions against the host's arithmetic, a search of the fp8 codes, and worked cases.

use nvlsim_reference::Accumulate::{self, Element, Exact};
use nvlsim_reference::{Op, Type, reduce};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn bits32(value: f32) -> u64 {
    if value.is_nan() { 0x7fff_ffff } else { value.to_bits().into() }
}

fn bits64(value: f64) -> u64 {
    if value.is_nan() { u64::MAX >> 1 } else { value.to_bits() }
}

/// The code nearest to `value` among those up to `top`, found by bisection. The code after the
/// largest finite one of a 16-bit type stands one step above it.
fn nearest(ty: Type, top: u64, value: f64) -> u64 {
    let sign = 1 << (8 * ty.bytes() - 1);
    if value.is_nan() {
        return sign - 1;
    }
    let at = |code| match ty.to_f64(code) {
        f64::INFINITY => 2.0 * ty.to_f64(code - 1) - ty.to_f64(code - 2),
        finite => finite,
    };
    let (mut low, mut high) = (0, top);
    while high - low > 1 {
        let middle = (low + high) / 2;
        if at(middle) <= value.abs() { low = middle } else { high = middle }
    }
    let halfway = (at(low) + at(high)) / 2.0;
    let down = value.abs() < halfway || (value.abs() == halfway && low % 2 == 0);
    let code = if down { low } else { high };
    let code = if value.is_infinite() && ty == Type::E5M2 { 0x7c } else { code };
    if value.is_sign_negative() { sign | code } else { code }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn f32_matches_the_host(a in prop::num::f32::ANY, far in prop::num::f32::ANY, flip: u32) {
        for b in [far, f32::from_bits(a.to_bits() ^ (flip & 0x87ff_ffff))] {
            let operands = [a, b, a].map(|x| u64::from(x.to_bits()));
            prop_assert_eq!(reduce(Type::F32, Op::Sum, Element, &operands), bits32(a + b + a));
            prop_assert_eq!(reduce(Type::F32, Op::Prod, Element, &operands), bits32(a * b * a));
            prop_assert_eq!(reduce(Type::F32, Op::Sum, Exact, &operands[..2]), bits32(a + b));
        }
    }

    #[test]
    fn f64_matches_the_host(a in prop::num::f64::ANY, far in prop::num::f64::ANY, flip: u64) {
        for b in [far, f64::from_bits(a.to_bits() ^ (flip & !(0x7f << 56)))] {
            let operands = [a, b, a].map(f64::to_bits);
            prop_assert_eq!(reduce(Type::F64, Op::Sum, Accumulate::F32, &operands), bits64(a + b + a));
            prop_assert_eq!(reduce(Type::F64, Op::Prod, Exact, &operands), bits64(a * b * a));
        }
    }

    #[test]
    fn sixteen_bit_floats_match_the_host(codes: [u16; 3]) {
        let operands = codes.map(u64::from);
        for (ty, top) in [(Type::F16, 0x7c00), (Type::BF16, 0x7f80)] {
            let [a, b, c] = operands.map(|bits| ty.to_f64(bits));
            let round = |value| nearest(ty, top, value);
            prop_assert_eq!(reduce(ty, Op::Sum, Element, &operands), round(ty.to_f64(round(a + b)) + c));
            prop_assert_eq!(reduce(ty, Op::Prod, Element, &operands), round(ty.to_f64(round(a * b)) * c));
            let [a, b, c] = [a as f32, b as f32, c as f32];
            prop_assert_eq!(reduce(ty, Op::Sum, Accumulate::F32, &operands), round((a + b + c).into()));
            prop_assert_eq!(reduce(ty, Op::Prod, Exact, &operands), round((a * b * c).into()));
        }
    }
}

#[test]
fn narrow_codes_have_their_values() {
    for code in 0..=0xffff {
        assert_eq!(
            bits64(Type::BF16.to_f64(code)),
            bits64(f32::from_bits((code as u32) << 16).into())
        );
    }
    for code in 0..256 {
        assert_eq!(bits64(Type::E5M2.to_f64(code)), bits64(Type::F16.to_f64(code << 8)));
        let size = match ((code >> 3) & 15, code & 7) {
            (15, 7) => f64::NAN,
            (0, fraction) => fraction as f64 / 512.0,
            (exponent, fraction) => ((8 + fraction) << exponent) as f64 / 1024.0,
        };
        assert_eq!(bits64(Type::E4M3.to_f64(code)), bits64(if code < 128 { size } else { -size }));
    }
    let halves = [1, 0x3c00, 0x7bff, 0xfc00].map(|code| Type::F16.to_f64(code));
    assert_eq!(halves, [1.0 / 16_777_216.0, 1.0, 65504.0, f64::NEG_INFINITY]);
    assert_eq!([Type::E4M3.to_f64(0x7e), Type::E5M2.to_f64(0x7b)], [448.0, 57344.0]);
}

#[test]
fn every_pair_of_fp8_codes() {
    for (ty, top) in [(Type::E4M3, 0x7e), (Type::E5M2, 0x7b)] {
        for pair in (0..1 << 16).map(|both| [both >> 8, both & 0xff]) {
            let [a, b] = pair.map(|bits| ty.to_f64(bits));
            let numbers = || [a, b].into_iter().filter(|value| !value.is_nan());
            let min = numbers().min_by(f64::total_cmp).unwrap_or(f64::NAN);
            let max = numbers().max_by(f64::total_cmp).unwrap_or(f64::NAN);
            for (op, exact) in [(Op::Sum, a + b), (Op::Prod, a * b), (Op::Min, min), (Op::Max, max)]
            {
                assert_eq!(
                    reduce(ty, op, Element, &pair),
                    nearest(ty, top, exact),
                    "{ty:?} {op:?} {a} {b}"
                );
            }
        }
    }
}

#[test]
fn accumulators_round_in_different_places() {
    let sums = |ty, operands: &[u64]| {
        [Element, Accumulate::F32, Exact].map(|mode| reduce(ty, Op::Sum, mode, operands))
    };
    // 256 + 1 + 1; 448 + 448 - 448; 65504 + 65504 - 65504.
    assert_eq!(sums(Type::BF16, &[0x4380, 0x3f80, 0x3f80]), [0x4380, 0x4381, 0x4381]);
    assert_eq!(sums(Type::E4M3, &[0x7e, 0x7e, 0xfe]), [0, 0x7e, 0x7e]);
    assert_eq!(sums(Type::F16, &[0x7bff, 0x7bff, 0xfbff]), [0x7c00, 0x7bff, 0x7bff]);
    assert_eq!(sums(Type::F32, &[1e8, 1.0, -1e8, 1.0].map(bits32)), [1.0, 1.0, 2.0].map(bits32));
}

#[test]
fn special_values() {
    for mode in [Element, Accumulate::F32, Exact] {
        assert_eq!(reduce(Type::F16, Op::Sum, mode, &[0x8000; 3]), 0x8000);
        assert_eq!(reduce(Type::F16, Op::Sum, mode, &[0xbc00, 0x3c00, 0x8000]), 0);
        assert_eq!(reduce(Type::F16, Op::Sum, mode, &[0x7c00, 0xfc00]), 0x7fff);
        assert_eq!(reduce(Type::E5M2, Op::Sum, mode, &[0x7b, 0xfc]), 0xfc);
        assert_eq!(reduce(Type::E5M2, Op::Prod, mode, &[0xfb; 21]), 0xfb);
        assert_eq!(reduce(Type::E4M3, Op::Prod, mode, &[0x7e; 21]), 0x7e);
        for op in [Op::Sum, Op::Prod, Op::Min, Op::Max] {
            assert_eq!(reduce(Type::F32, op, mode, &[0xffc0_0001]), 0x7fff_ffff);
        }
    }
}

#[test]
fn integers_wrap_and_know_their_sign() {
    let ops =
        ["sum", "prod", "min", "max", "and", "or", "xor"].map(|name| Op::from_name(name).unwrap());
    let all = |ty, operands: [u64; 2]| ops.map(|op| reduce(ty, op, Element, &operands));
    assert_eq!(all(Type::U8, [0xfe, 0x103]), [1, 0xfa, 3, 0xfe, 2, 0xff, 0xfd]);
    assert_eq!(all(Type::I8, [0xfe, 3]), [1, 0xfa, 0xfe, 3, 2, 0xff, 0xfd]);
    assert_eq!(all(Type::I32, [1 << 31, 2])[..4], [(1 << 31) + 2, 0, 1 << 31, 2]);
    assert_eq!(all(Type::I64, [u64::MAX, 2])[..4], [1, u64::MAX - 1, u64::MAX, 2]);
    assert_eq!(all(Type::U64, [u64::MAX, 2])[2..4], [2, u64::MAX]);
    assert_eq!(all(Type::F16, [0xfe01, 0xfe03])[4..], [0xfe01, 0xfe03, 2]);
    assert_eq!([Type::I8.to_f64(0xfe), Type::U8.to_f64(0xfe)], [-2.0, 254.0]);
}

#[test]
fn types_have_the_names_of_nccl_tests() {
    let names = "int8 uint8 int32 uint32 int64 uint64 half bfloat16 float double f8e4m3 f8e5m2";
    assert_eq!(names.split(' ').filter_map(Type::from_name).collect::<Vec<_>>(), Type::ALL);
    assert_eq!((Type::from_name("Float"), Op::from_name("avg")), (None, None));
}
