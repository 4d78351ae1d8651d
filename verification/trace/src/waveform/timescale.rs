//! The unit of a waveform's times.

const UNITS: [&str; 8] = ["s", "ms", "us", "ns", "ps", "fs", "as", "zs"];

/// So many of a unit. A file that names none has bare numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timescale(Option<(u32, usize)>);

impl Timescale {
    /// Such as `10ps`.
    pub fn parse(text: &str) -> Option<Self> {
        let (count, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
        let count = count.strip_suffix(".0").unwrap_or(count).parse().ok()?;
        Some(Self(Some((count, UNITS.iter().position(|name| name.eq_ignore_ascii_case(unit))?))))
    }

    /// A power of ten of a second.
    pub fn from_exponent(exponent: i8) -> Option<Self> {
        let unit = usize::try_from(-exponent.div_euclid(3)).ok().filter(|&u| u < UNITS.len())?;
        Some(Self(Some((10_u32.pow(exponent.rem_euclid(3) as u32), unit))))
    }

    /// A time, in the largest unit up to nanoseconds in which it is whole.
    pub fn spell(self, time: u64) -> String {
        let Some((count, mut unit)) = self.0 else { return format!("#{time}") };
        let mut time = u128::from(time) * u128::from(count);
        while UNITS[unit.min(4)] == "ps" && time % 1000 == 0 {
            (time, unit) = (time / 1000, unit - 1);
        }
        format!("{time}{}", UNITS[unit])
    }
}
