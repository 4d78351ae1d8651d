//! Ranges: `FROM..TO`, `FROM..TO:STEP` and `FROM..TO:xFACTOR`, with units.

use nvlsim_rtl_model::Time;
use nvlsim_settings::Kind;
use nvlsim_settings::kinds::{bytes, frequency, rate, time};

use super::MAX_POINTS;
use super::syntax::{Slip, slip};

/// How near the end a value may fall short or overshoot by rounding, as a part of a step.
const SLACK: f64 = 1e-6;
/// Whole numbers up to this are exact in floating point.
const MOST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
const BINARY: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

/// A number and its unit, as written.
#[derive(Clone, Copy)]
struct Term<'a> {
    digits: &'a str,
    number: f64,
    unit: &'a str,
}

impl<'a> Term<'a> {
    fn new(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let span = text.find(|c: char| !c.is_ascii_digit() && !"._eE+-".contains(c));
        let (digits, unit) = text.split_at(span.unwrap_or(text.len()));
        let number = digits.replace('_', "").parse().ok().filter(|it: &f64| it.is_finite())?;
        let is_unit = !unit.contains(|c: char| c.is_ascii_digit() || c == '.');
        (is_unit && !digits.ends_with('.')).then(|| Self { digits, number, unit: unit.trim() })
    }

    fn has_exponent(self) -> bool {
        self.digits.contains(['e', 'E'])
    }

    /// How many digits follow the point when it is written out.
    fn decimals(self) -> i32 {
        let (mantissa, power) = self.digits.split_once(['e', 'E']).unwrap_or((self.digits, "0"));
        let written = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(400));
        (written as i32 - power.parse().unwrap_or(0).clamp(-400, 400)).max(0)
    }

    /// What its unit measures, and the unit's size. A bare number may be a size.
    fn scale(self) -> Option<(&'static str, f64)> {
        let one = format!("1{}", self.unit);
        let size = |size: u64| size as f64;
        (bytes(..).parse(&one).ok().map(|it| ("size", size(it))))
            .or_else(|| time(..).parse(&one).ok().map(|it: Time| ("time", size(it.as_fs()))))
            .or_else(|| rate(..).parse(&one).ok().map(|it| ("rate", size(it.as_bits_per_second()))))
            .or_else(|| frequency(..).parse(&one).ok().map(|it| ("frequency", size(it.as_hz()))))
    }

    /// How many of its unit make one of `other`'s.
    fn per(self, other: Self) -> Result<f64, Slip> {
        match (self.scale(), other.scale()) {
            _ if self.unit == other.unit => Ok(1.0),
            (Some((a, own)), Some((b, others))) if a == b => Ok(others / own),
            _ => slip(
                format!(
                    "{}{} and {}{} are not in units of one kind",
                    self.digits, self.unit, other.digits, other.unit
                ),
                "give both ends and the step a unit, as in 100ns..1us:100ns, 1KiB..1GiB or 1Gb/s..8Gb/s:x2",
            ),
        }
    }
}

pub(super) fn too_many<T>() -> Result<T, Slip> {
    slip(
        format!("has more than the limit of {MAX_POINTS} points"),
        "take larger steps or fewer values",
    )
}

/// The values of `item`, if it is a range.
pub(super) fn expand(item: &str) -> Result<Option<Vec<String>>, Slip> {
    let Some((from, rest)) = item.split_once("..") else { return Ok(None) };
    let Some(from) = Term::new(from).filter(|_| !from.ends_with('/')) else { return Ok(None) };
    let (to, step) = rest.split_once(':').map_or((rest, None), |(to, by)| (to, Some(by.trim())));
    let term = |text| {
        let remedy = "write FROM..TO, FROM..TO:STEP or FROM..TO:xFACTOR";
        Term::new(text).map_or_else(|| slip(format!("{item:?} is not a range"), remedy), Ok)
    };
    let to = term(to)?;
    from.per(to)?;
    let is_size = |end: Term| !end.unit.is_empty() && matches!(end.scale(), Some(("size", _)));
    let values = match step {
        Some(step) => match step.strip_prefix(['x', 'X', '*']) {
            Some(factor) => geometric(from, to, term(factor)?),
            None => linear(from, to, term(step)?),
        },
        None if is_size(from) || is_size(to) => geometric(from, to, term("2")?),
        None if from.has_exponent() || to.has_exponent() => geometric(from, to, term("10")?),
        None if from.unit == to.unit && from.scale().is_none_or(|(kind, _)| kind == "size") => {
            let digit = format!("1e-{}{}", from.decimals().max(to.decimals()), from.unit);
            linear(from, to, Term::new(&digit).unwrap_or(from))
        }
        None => slip(
            format!("{item:?} needs a step"),
            format!("write {item}:STEP, with a unit, or {item}:x2 to double"),
        ),
    };
    match values? {
        values if values.len() == 1 && from.number != to.number * from.per(to)? => slip(
            format!("{item:?} has one value, because its first step passes its end"),
            "give a smaller step after the colon, as in 0.1..0.9:0.2, or a factor, as in 1e-9..1e-5:x10",
        ),
        values => Ok(Some(values)),
    }
}

fn linear(from: Term, to: Term, step: Term) -> Result<Vec<String>, Slip> {
    let spelling = Spelling::new(&[from, to, step])?;
    let (first, last, stride) = (spelling.of(from)?, spelling.of(to)?, spelling.of(step)?.abs());
    if stride == 0.0 {
        return slip("the step is zero", "give a step above zero");
    }
    if first.abs().max(last.abs()) / stride > MOST_EXACT && first != last {
        return slip(
            "the ends have too many digits for this step, or too many points between them",
            "list the values, or take larger steps",
        );
    }
    // Rounding to the digits that were written removes the dust of the arithmetic.
    let decimals = from.decimals().max(step.decimals()) as usize + 3;
    let value = |n: f64| format!("{:.decimals$}", first + n * stride.copysign(last - first));
    Ok(steps((last - first).abs() / stride)?.map(|n| spelling.spell(&value(n))).collect())
}

fn geometric(from: Term, to: Term, factor: Term) -> Result<Vec<String>, Slip> {
    let spelling = Spelling::new(&[from, to])?;
    let (first, last) = (spelling.of(from)?, spelling.of(to)?);
    if first <= 0.0 || last <= 0.0 {
        return slip("a logarithmic range cannot reach zero", "list it apart, as in 0,1e-9..1e-5");
    }
    if factor.number <= 1.0 || !factor.unit.is_empty() {
        return slip(
            "the factor must be a number above 1",
            "write x2; a range may also run downward",
        );
    }
    let is_count = matches!(spelling.base.unit, "" | "B" | "cycle" | "cycles")
        && [from, to].iter().all(|end| end.decimals() == 0);
    let span = (libm::log(last) - libm::log(first)) / libm::log(factor.number);
    let digits = if factor.number.fract() == 0.0 { 14 } else { 5 };
    let value = |n: f64| match first * libm::pow(factor.number, n.copysign(span)) {
        value if is_count => format!("{value:.0}"),
        value => format!("{value:.digits$e}"),
    };
    let mut values: Vec<_> = steps(span.abs())?.map(|n| spelling.spell(&value(n))).collect();
    values.dedup();
    Ok(values)
}

fn steps(span: f64) -> Result<impl Iterator<Item = f64>, Slip> {
    if span.is_nan() || span >= MAX_POINTS as f64 {
        return too_many();
    }
    Ok((0..=(span + SLACK) as u32).map(f64::from))
}

/// How a range's values are written: in the largest of its units that leaves a whole number.
struct Spelling<'a> {
    /// In the smallest unit, which the arithmetic uses.
    base: Term<'a>,
    /// With their sizes in that unit, the largest first.
    units: Vec<(&'a str, f64)>,
    exponent: bool,
}

impl<'a> Spelling<'a> {
    fn new(terms: &[Term<'a>]) -> Result<Self, Slip> {
        let mut all = terms.to_vec();
        if terms.iter().any(|term| term.unit.to_ascii_lowercase().ends_with("ib")) {
            all.extend(BINARY.map(|unit| Term { unit, ..terms[0] }));
        }
        let mut base = terms[0];
        for &term in &all {
            base = if base.per(term)? < 1.0 { term } else { base };
        }
        let units = all.iter().map(|&term| Ok((term.unit, base.per(term)?)));
        let mut units = units.collect::<Result<Vec<_>, Slip>>()?;
        units.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(Self { base, units, exponent: terms[..2].iter().any(|end| end.has_exponent()) })
    }

    fn of(&self, term: Term) -> Result<f64, Slip> {
        Ok(term.number * self.base.per(term)?)
    }

    fn spell(&self, rounded: &str) -> String {
        // Adding zero turns -0 into 0.
        let value = rounded.parse::<f64>().expect("it was printed from a number") + 0.0;
        let whole = self.units.iter().find(|(_, size)| value != 0.0 && value % size == 0.0);
        let (unit, size) = whole.copied().unwrap_or((self.base.unit, 1.0));
        match value / size {
            number if self.exponent && number != 0.0 => format!("{number:e}{unit}"),
            number => format!("{number}{unit}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_give_the_values_that_one_would_type() {
        for (range, values) in [
            ("1..4", "1 2 3 4"),
            ("0.1..0.7", "0.1 0.2 0.3 0.4 0.5 0.6 0.7"),
            ("0.85 .. 1 : 0.05", "0.85 0.9 0.95 1"),
            ("0.3..0:0.1", "0.3 0.2 0.1 0"),
            ("1..10:4", "1 5 9"),
            ("5..5", "5"),
            ("1e-9..1e-5", "1e-9 1e-8 1e-7 1e-6 1e-5"),
            ("3e-7..3e-9", "3e-7 3e-8 3e-9"),
            ("0..3e-6:1e-6", "0 1e-6 2e-6 3e-6"),
            ("512KiB..2MiB", "512KiB 1MiB 2MiB"),
            ("1 KiB..1 GiB:x32", "1KiB 32KiB 1MiB 32MiB 1GiB"),
            ("256..1KiB", "256 512 1KiB"),
            ("1MiB..2MiB:512KiB", "1MiB 1536KiB 2MiB"),
            ("500ns..1.5us:250ns", "500ns 750ns 1us 1250ns 1500ns"),
            ("0.25µs..1000ns:x2", "250ns 500ns 1µs"),
            ("1cycles..3cycles", "1cycles 2cycles 3cycles"),
            ("53.125Gb/s..212.5Gb/s:x2", "53.125Gb/s 106.25Gb/s 212.5Gb/s"),
            ("900MHz..1.1GHz:100MHz", "900MHz 1GHz 1100MHz"),
            ("1024..128:x2", "1024 512 256 128"),
            ("1..6:x1.4", "1 2 3 4 5"),
            ("0.1..0.3:x1.5", "0.1 0.15 0.225"),
        ] {
            assert_eq!(expand(range).unwrap().unwrap().join(" "), values, "{range}");
        }
    }

    #[test]
    fn other_text_is_no_range_and_a_bad_range_says_why() {
        for text in ["../a.toml", "2/../a.toml", "\"1..2\"", "gpu0..3", "0.5"] {
            assert_eq!(expand(text), Ok(None), "{text}");
        }
        for (range, words) in [
            ("1..", "not a range"),
            ("1..4:", "not a range"),
            ("1..4..8", "not a range"),
            ("1..4:0", "zero"),
            ("0..1e-5", "zero"),
            ("1..4:x1", "above 1"),
            ("1ns..1us", "needs a step"),
            ("1ns..1us:5", "one kind"),
            ("1ns..1KiB", "one kind"),
            ("0..100000", "limit"),
            ("1..1e300:1e-300", "too many"),
            ("9007199254740993..9007199254740999", "too many digits"),
            ("1e-9..1e-5:5", "one value"),
        ] {
            assert!(expand(range).unwrap_err().0.contains(words), "{range}");
        }
    }
}
