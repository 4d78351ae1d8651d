//! The names of units, and the reading of a number with its unit.

use super::decimal::{Decimal, Fault};
use crate::{Refusal, Value};

pub(super) const FS_PER_NS: u64 = 1_000_000;
const FS_PER_SECOND: u64 = 1_000_000_000_000_000;
const PREFIXES: [&str; 6] = ["", "k", "M", "G", "T", "P"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dimension {
    Time,
    Cycles,
    Frequency,
    Bytes,
    BitRate,
    ByteRate,
}

impl Dimension {
    /// What a quantity of this dimension is called, and the unit that it is counted in.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Time => ("a time", "femtoseconds"),
            Self::Cycles => ("a number of cycles", "cycles"),
            Self::Frequency => ("a frequency", "hertz"),
            Self::Bytes => ("a size", "bytes"),
            Self::BitRate => ("a data rate", "bits per second"),
            Self::ByteRate => ("a data rate", "bytes per second"),
        }
    }

    /// A regular expression for its units, in their usual letter case.
    fn units(self) -> &'static str {
        match self {
            Self::Time => "[fpnu\u{b5}\u{3bc}m]?s(ec)?|min|h",
            Self::Cycles => "cycles?",
            Self::Frequency => "[kKMGTP]?Hz",
            Self::Bytes => "(([kKMGTP]i?)?(B|[Bb]ytes?))?",
            Self::BitRate => "([kKMGTP]i?)?(b|bits?)(/s(ec)?|ps)",
            Self::ByteRate => "([kKMGTP]i?)?(B|[Bb]ytes?)(/s(ec)?|ps)",
        }
    }
}

/// A number with a known unit, which is `factor` times the smallest of its dimension.
pub(super) struct Quantity {
    pub number: Decimal,
    pub dimension: Dimension,
    pub factor: u64,
}

/// What a kind needs of a quantity.
pub(super) struct Wanted {
    pub dimensions: &'static [Dimension],
    /// Follows "write" in a remedy.
    pub example: &'static str,
}

impl Wanted {
    /// A regular expression for such quantities.
    pub fn pattern(&self) -> String {
        let units: Vec<_> = self.dimensions.iter().map(|it| it.units()).collect();
        format!(r"^[0-9_.]+([eE][-+]?[0-9]+)?\s*({})$", units.join("|"))
    }

    /// The dimension of `value`, and its size in the smallest unit of that dimension.
    pub fn read(&self, value: &Value) -> Result<(Dimension, u64), Refusal> {
        let Quantity { number, dimension, factor } = self.quantity(value)?;
        let size = number.times(factor);
        Ok((
            dimension,
            size.map_err(|fault| self.refuse(value, &fault.words(dimension.words().1)))?,
        ))
    }

    pub fn quantity(&self, value: &Value) -> Result<Quantity, Refusal> {
        let text = match value {
            Value::Text(text) => text,
            Value::Integer(_) | Value::Float(_) => return Err(self.refuse(value, "has no unit")),
            _ => return Err(self.refuse(value, "is of the wrong type")),
        };
        let (number, unit) = Decimal::split(text).map_err(|fault| match fault {
            Fault::NotANumber => self.refuse(value, "does not start with a number"),
            fault => self.refuse(value, &fault.words("")),
        })?;
        if unit.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(self.refuse(value, "has a space inside its number"));
        }
        let unit = &unit.split_whitespace().collect::<String>();
        match lookup(unit) {
            Some((dimension, factor)) if self.dimensions.contains(&dimension) => {
                Ok(Quantity { number, dimension, factor })
            }
            Some((other, _)) => {
                let (found, wanted) = (other.words().0, self.dimensions[0].words().0);
                Err(self.refuse(value, &format!("is {found}, not {wanted}")))
            }
            None if unit.is_empty() => Err(self.refuse(value, "has no unit")),
            None => Err(self
                .ambiguity(value, unit)
                .unwrap_or_else(|| self.refuse(value, "has an unknown unit"))),
        }
    }

    pub fn refuse(&self, value: &Value, fault: &str) -> Refusal {
        Refusal::of(value, fault, self.example)
    }

    /// Explains a unit that could mean two things.
    fn ambiguity(&self, value: &Value, unit: &str) -> Option<Refusal> {
        let step = unit.get(..1).and_then(step_of).unwrap_or(0);
        let rest = unit[PREFIXES[step].len()..].to_ascii_lowercase();
        let (si, upper) = (PREFIXES[step], PREFIXES[step].to_uppercase());
        let sizes = match step {
            0 => "write B for bytes".into(),
            _ => format!("write {upper}iB for 2^{} bytes or {si}B for 10^{}", 10 * step, 3 * step),
        };
        let rates = |si: &str| format!("write {si}b/s for bits or {si}B/s for bytes");
        let either = "it could be bits (b) or bytes (B), which differ by a factor of 8";
        let (why, remedy) = match (self.dimensions[0], per_second(&rest).unwrap_or(&rest)) {
            (Dimension::Bytes, _) if per_second(&rest).is_some() => return None,
            (Dimension::Bytes, "") => ("tools disagree on whether it is binary or decimal", sizes),
            (Dimension::Bytes, "b" | "ib") => {
                ("a small b means bits, but sizes are in bytes", sizes)
            }
            (Dimension::BitRate, "" | "b") => (either, rates(si)),
            (Dimension::BitRate, "ib") => (either, rates(&format!("{upper}i"))),
            (Dimension::BitRate, "t" | "bd" | "baud") => {
                ("a symbol is one bit in NRZ and two in PAM4", rates(si))
            }
            _ => return None,
        };
        Some(Refusal::new(format!("{} is ambiguous: {why}", value.brief()), remedy))
    }
}

fn lookup(unit: &str) -> Option<(Dimension, u64)> {
    let lower = unit.to_ascii_lowercase();
    let time = |fs| Some((Dimension::Time, fs));
    match lower.strip_suffix("ec").unwrap_or(&lower) {
        "fs" => time(1),
        "ps" => time(1_000),
        "ns" => time(FS_PER_NS),
        "us" | "\u{b5}s" | "\u{3bc}s" => time(1_000 * FS_PER_NS),
        "ms" => time(1_000_000 * FS_PER_NS),
        "s" => time(FS_PER_SECOND),
        _ => match lower.as_str() {
            "min" => time(60 * FS_PER_SECOND),
            "h" => time(3_600 * FS_PER_SECOND),
            "cycle" | "cycles" => Some((Dimension::Cycles, 1)),
            _ => match lower.strip_suffix("hz") {
                Some(prefix) => Some((Dimension::Frequency, 1000u64.pow(step_of(prefix)? as u32))),
                None => data_unit(unit),
            },
        },
    }
}

/// `unit` without one of `endings`, which may be in any letter case.
fn without<'a>(unit: &'a str, endings: &[&str]) -> Option<&'a str> {
    let lower = unit.to_ascii_lowercase();
    endings.iter().find_map(|ending| Some(&unit[..lower.strip_suffix(ending)?.len()]))
}

fn per_second(unit: &str) -> Option<&str> {
    without(unit, &["/s", "/sec", "ps"])
}

/// Letter case matters here, because it tells bits from bytes.
fn data_unit(unit: &str) -> Option<(Dimension, u64)> {
    let Some(amount) = per_second(unit) else {
        let prefix = without(unit, &["byte", "bytes"]).or_else(|| unit.strip_suffix('B'));
        return Some((Dimension::Bytes, multiplier(prefix?)?));
    };
    // Someone who writes "gb/s" or "GB/S" was not minding the case, so their "b" says nothing.
    let shouts = !unit.contains(|c: char| c.is_ascii_lowercase());
    let whispers = unit.starts_with(['m', 'g', 't', 'p']);
    let bytes =
        without(amount, &["byte", "bytes"]).or(amount.strip_suffix('B').filter(|_| !shouts));
    let bits = without(amount, &["bit", "bits"]).or(amount.strip_suffix('b').filter(|_| !whispers));
    match bytes {
        Some(prefix) => Some((Dimension::ByteRate, multiplier(prefix)?)),
        None => Some((Dimension::BitRate, multiplier(bits?)?)),
    }
}

fn multiplier(prefix: &str) -> Option<u64> {
    match prefix.strip_suffix(['i', 'I']) {
        Some("") => None,
        Some(binary) => Some(1024u64.pow(step_of(binary)? as u32)),
        None => Some(1000u64.pow(step_of(prefix)? as u32)),
    }
}

fn step_of(prefix: &str) -> Option<usize> {
    PREFIXES.iter().position(|known| known.eq_ignore_ascii_case(prefix))
}

/// A size in the largest unit that divides it, such as `64MiB`, if any does.
pub(super) fn spell_bytes(bytes: u64) -> Option<String> {
    let units = PREFIXES.iter().zip(0..).skip(1).flat_map(|(prefix, step)| {
        let binary = format!("{}iB", prefix.to_uppercase());
        [(1000u64.pow(step), format!("{prefix}B")), (1024u64.pow(step), binary)]
    });
    let (size, unit) = units.filter(|(size, _)| bytes > 0 && bytes.is_multiple_of(*size)).max()?;
    Some(format!("{}{unit}", bytes / size))
}
