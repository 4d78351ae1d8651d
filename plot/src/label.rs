//! Numbers and names, as a chart writes them.

/// What the numbers of an axis count.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Unit {
    /// Anything.
    Plain,
    /// Whole things, so that no tick is a fraction.
    Count,
    /// Bytes, written with KiB, MiB and so on.
    Bytes,
    /// This unit, written with SI prefixes.
    Prefixed(&'static str),
    /// Places in this list.
    Names(Vec<String>),
}

const SI: [(f64, &str); 10] = [
    (1e-15, "f"),
    (1e-12, "p"),
    (1e-9, "n"),
    (1e-6, "µ"),
    (1e-3, "m"),
    (1.0, ""),
    (1e3, "k"),
    (1e6, "M"),
    (1e9, "G"),
    (1e12, "T"),
];

impl Unit {
    /// `value` with its unit, to four digits.
    pub fn label(&self, value: f64) -> String {
        self.label_to(value, 4)
    }

    pub(crate) fn label_to(&self, value: f64, digits: usize) -> String {
        // A rounding error must not turn 1 µs into 1000 ns.
        let reaches = |(size, _): &(f64, &str)| value.abs() >= size * (1.0 - 1e-9);
        let (size, prefix, unit) = match self {
            Self::Names(names) => return names.get(value as usize).cloned().unwrap_or_default(),
            Self::Plain | Self::Count => return to_digits(value, digits),
            _ if value == 0.0 => return "0".to_owned(),
            Self::Bytes => {
                let sizes = (0..).map(|step| (1_u64 << (10 * step)) as f64);
                let steps = sizes.zip(["", "Ki", "Mi", "Gi", "Ti"]);
                let (size, prefix) = steps.filter(reaches).last().unwrap_or((1.0, ""));
                (size, prefix, "B")
            }
            Self::Prefixed(unit) => {
                let (size, prefix) = SI.into_iter().rfind(reaches).unwrap_or(SI[0]);
                (size, prefix, *unit)
            }
        };
        format!("{} {prefix}{unit}", to_digits(value / size, digits))
    }
}

/// `value` to four digits or to the unit, with an exponent if it is very small or large.
pub fn number(value: f64) -> String {
    to_digits(value, 4)
}

pub(crate) fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

fn to_digits(value: f64, digits: usize) -> String {
    let rounded = rounded(value, digits);
    match f64::abs(rounded) {
        0.0 => "0".to_owned(),
        size if !(1e-4..1e7).contains(&size) => format!("{rounded:e}"),
        size if size >= libm::exp10(digits as f64) => format!("{value:.0}"),
        _ => rounded.to_string(),
    }
}

/// `text` with U+FFFD for what XML forbids, and for what would reorder the text around it.
pub fn printable(text: &str) -> String {
    let is_barred = |c: char| {
        c.is_control() && !matches!(c, '\n' | '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_barred, "\u{fffd}")
}

/// At most `most` characters of `text`. The middle goes, since names often differ at their ends.
pub fn shorten(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.to_owned();
    }
    let tail = most.saturating_sub(1) / 2;
    let head = text.chars().take(most.saturating_sub(tail + 1));
    head.chain(['…']).chain(text.chars().skip(length - tail)).collect()
}

/// About how wide a character is, in the widest of the fonts that a chart names.
pub(crate) const CHARACTER: f64 = 7.2;

pub(crate) fn width(text: &str) -> f64 {
    text.chars().count() as f64 * CHARACTER
}
