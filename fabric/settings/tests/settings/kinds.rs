//! What each kind accepts, refuses and shows.

use std::time::Duration;

use nvlsim_rtl_model::{Frequency, Rate, Time};
use nvlsim_settings::Value;
use nvlsim_settings::kinds::*;
use proptest::prelude::*;

use crate::example::{Operation, seeded};

#[track_caller]
fn refuses(kind: impl Kind, cases: &[(&str, &str)]) {
    for (text, why) in cases {
        let refusal = kind.parse(text).err().unwrap_or_else(|| panic!("{text} was accepted"));
        assert!(refusal.to_string().contains(why), "{text}: {refusal}");
    }
}

fn shown(kind: impl Kind, text: &str) -> String {
    kind.canonical(&Value::Text(text.into())).unwrap().to_string()
}

#[test]
fn counts_are_whole_and_fit_their_type() {
    assert_eq!(count::<u32>(..).parse("1e6"), Ok(1_000_000));
    assert_eq!(count::<u8>(..).parse("0xff"), Ok(255));
    assert_eq!(count(..).parse("18446744073709551615"), Ok(u64::MAX));
    assert_eq!(count(..).parse("9007199254740993.0"), Ok(9_007_199_254_740_993u64));
    assert!(count::<u64>(..).read(&Value::Float(9_007_199_254_740_993.0)).is_err());
    let cases = [("256", "up to 255"), ("1.5", "whole"), ("-1", "negative"), ("1e99", "too large")];
    refuses(count::<u8>(..), &cases);
}

#[test]
fn numbers_are_finite_and_in_range() {
    assert_eq!(number(0.0..=1.0).parse("1"), Ok(1.0));
    assert_eq!(number(0.0..=1.0).parse(".5"), Ok(0.5));
    refuses(number(..), &[("nan", "finite"), ("inf", "finite"), ("x", "not a number")]);
    refuses(number(above(0.0, 1.0)), &[("0", "above 0 and up to 1")]);
}

#[test]
fn sizes_tell_decimal_from_binary() {
    for (text, size) in [("1GB", 1_000_000_000u64), ("1.5 GiB", 3 << 29), ("0B", 0), ("17", 17)] {
        assert_eq!(bytes(..).parse(text), Ok(size));
    }
    let cases = [
        ("64M", "MiB for 2^20 bytes or MB for 10^6"),
        ("64Mb", "bits"),
        ("0.1KiB", "whole number of bytes"),
        ("5ns", "is a time, not a size"),
        ("99999PiB", "too large"),
    ];
    refuses(bytes::<u64>(..), &cases);
    assert_eq!(shown(bytes::<u64>(..), "67108864"), "\"64MiB\"");
    assert_eq!(shown(bytes::<u64>(..), "1000000000"), "\"1GB\"");
}

#[test]
fn times_are_exact() {
    for text in ["1.1us", "1.1 \u{b5}s", "1.1\u{3bc}s", "1_100ns", "11e-7s"] {
        assert_eq!(time(..).parse(text), Ok(Time::from_ns(1100)), "{text}");
    }
    let cases = [
        ("5", "no unit"),
        ("0.5fs", "femtoseconds"),
        ("6h", "too large"),
        ("1e99999999999999999999s", "too large"),
        ("1e-99999999999999999999s", "femtoseconds"),
        ("-1ns", "negative"),
        ("4cycles", "not a time"),
        ("", "start with a number"),
    ];
    refuses(time(..), &cases);
}

#[test]
fn delays_take_time_or_cycles() {
    assert_eq!(delay(..).parse("4 cycles").unwrap().resolve(Time::from_ns(2)), Time::from_ns(8));
    assert_eq!(delay(..).parse("3ns").unwrap().resolve(Time::from_ns(2)), Time::from_ns(3));
    let cases = [("0cycles", "range"), ("0ns", "range"), ("1.5cycles", "whole")];
    refuses(delay(Time::INSTANT..), &cases);
    refuses(delay_with_cycles(.., ..=4), &[("5cycles", "up to 4")]);
}

#[test]
fn rates_keep_bits_and_bytes_apart() {
    for text in [
        "400Gb/s",
        "400Gbps",
        "400 Gbit/s",
        "50 GB/s",
        "50GBps",
        "400 GBIT/S",
        "400Gb / sec",
        "50 gbytes/s",
    ] {
        assert_eq!(rate(..).parse(text), Ok(Rate::from_bits_per_second(400_000_000_000)));
    }
    assert_eq!(shown(rate(..), "50000 MB/s"), "\"50GB/s\"");
    assert_eq!(shown(rate(..), "106250Mbps"), "\"106.25Gb/s\"");
    refuses(rate(..), &[("50gb/s", "factor of 8"), ("0Gb/s", "above 0"), ("5GB", "is a size")]);
    assert_eq!(frequency(..).parse("1.333GHz"), Ok(Frequency::from_hz(1_333_000_000)));
    refuses(frequency(..), &[("0Hz", "above 0")]);
}

#[test]
fn ratios_are_exact() {
    assert_eq!(ratio(..).parse("0.97").ok(), Ratio::new(97, 100));
    assert_eq!(ratio(..).parse("64/66").map(|r| (r.numerator(), r.denominator())), Ok((32, 33)));
    assert_eq!(shown(ratio(..), "64 / 66"), "\"64/66\"");
    refuses(ratio(..=1.0), &[("1/0", "zero"), ("9/8", "range"), ("1e-99", "digits")]);
}

#[test]
fn choices_forgive_spelling() {
    assert_eq!(choice().parse("ALL_Reduce"), Ok(Operation::AllReduce));
    assert_eq!(shown(choice::<Operation>(), "AllToAll"), "\"all-to-all\"");
    assert_eq!(Operation::AllToAll.name(), "all-to-all");
    refuses(choice::<Operation>(), &[("al-reduce", "nearest is \"all-reduce\"")]);
    assert_eq!(one_of(&[("8", 'a'), ("16", 'b')], &[]).parse("16"), Ok('b'));
}

#[test]
fn literals_keep_integers_exact() {
    let read = list(literal()).parse("[18446744073709551615, -inf, nan]").unwrap();
    assert_eq!(read[..2], [Literal::Integer(u64::MAX.into()), Literal::Float(f64::NEG_INFINITY)]);
    assert!(matches!(read[2], Literal::Float(float) if float.is_nan()));
}

#[test]
fn wall_clock_times_outlast_simulated_ones() {
    assert_eq!(parse_duration("10min"), Ok(Duration::from_secs(600)));
    assert_eq!(parse_duration("48 h"), Ok(Duration::from_secs(48 * 3600)));
    assert!(parse_duration("10").unwrap_err().to_string().contains("10min"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn quantities_read_back_from_their_spelling(bits in any::<u64>(), shift in 0..64u32) {
        let n = (bits >> shift).max(1);
        prop_assert_eq!(time(..).parse(&shown(time(..), &format!("{n}fs"))), Ok(Time::from_fs(n)));
        let hertz = shown(frequency(..), &format!("{n}Hz"));
        prop_assert_eq!(frequency(..).parse(&hertz), Ok(Frequency::from_hz(n)));
        let speed = shown(rate(..), &format!("{n}b/s"));
        prop_assert_eq!(rate(..).parse(&speed), Ok(Rate::from_bits_per_second(n)));
        let size = n << shift;
        prop_assert_eq!(bytes(..).parse(&shown(bytes::<u64>(..), &format!("{size}B"))), Ok(size));
    }
}
