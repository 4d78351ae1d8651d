//! Kinds with units: sizes, times, delays, frequencies and data rates.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::time::Duration;

use nvlsim_rtl_model::{Frequency, Rate, Time};
use serde_json::{Value as Json, json};

use super::decimal::{Decimal, Fault};
use super::limits::{Limits, out_of_range};
use super::plain::{Unsigned, whole};
use super::unit::{Dimension, FS_PER_NS, Quantity, Wanted, spell_bytes};
use crate::{Kind, Refusal, Value, Whole};

/// The most cycles in a [`delay`], which keeps a delay on a 1 MHz clock within the range of time.
const MOST_CYCLES: u64 = 1_000_000_000;

const SIZE: Wanted = Wanted {
    dimensions: &[Dimension::Bytes],
    example: "a number of bytes, or a size such as \"64MiB\" or \"1GB\"",
};
const TIME: Wanted = Wanted {
    dimensions: &[Dimension::Time],
    example: "a time such as \"100ns\", in fs, ps, ns, us, ms, s, min or h",
};
const DELAY: Wanted = Wanted {
    dimensions: &[Dimension::Time, Dimension::Cycles],
    example: "a time or cycles, such as \"100ns\" or \"4cycles\"",
};
const FREQUENCY: Wanted = Wanted {
    dimensions: &[Dimension::Frequency],
    example: "a frequency such as \"1.5GHz\", in Hz, kHz, MHz or GHz",
};
const RATE: Wanted = Wanted {
    dimensions: &[Dimension::BitRate, Dimension::ByteRate],
    example: "a data rate such as \"100Gb/s\" (bits) or \"50GB/s\" (bytes)",
};
const WALL_CLOCK: Wanted =
    Wanted { dimensions: &[Dimension::Time], example: "a time such as 30s, 10min or 2h" };

/// Reads a wall-clock time such as `10min`. It fits clap's `value_parser`.
pub fn parse_duration(text: &str) -> Result<Duration, Refusal> {
    let value = Value::Text(text.into());
    let Quantity { number, factor, .. } = WALL_CLOCK.quantity(&value)?;
    let nanoseconds = match factor / FS_PER_NS {
        0 => return Err(WALL_CLOCK.refuse(&value, "is finer than the clock")),
        per_unit => number.times(per_unit),
    };
    let refuse = |fault: Fault| WALL_CLOCK.refuse(&value, &fault.words("nanoseconds"));
    nanoseconds.map(Duration::from_nanos).map_err(refuse)
}

/// A number of bytes, or a size such as `"64MiB"`. GB is 10^9 and GiB is 2^30.
pub fn bytes<T: Unsigned>(range: impl RangeBounds<T>) -> impl Kind<Output = T> {
    Bytes(Limits::new(range).map(T::widen).within(T::LARGEST), PhantomData)
}

struct Bytes<T>(Limits<u64>, PhantomData<T>);

impl<T: Unsigned> Kind for Bytes<T> {
    type Output = T;

    fn accepts(&self) -> String {
        let spell = |bytes| spell_bytes(bytes).unwrap_or_else(|| format!("{bytes}B"));
        format!("a size{}, as bytes or with a unit", self.0.words(spell))
    }

    fn schema(&self) -> Json {
        self.0.schema(
            json!({ "type": ["integer", "string"], "pattern": SIZE.pattern(), "minimum": 0 }),
        )
    }

    fn read(&self, value: &Value) -> Result<T, Refusal> {
        let bytes = match value {
            Value::Text(text) if Decimal::parse(text).is_err() => SIZE.read(value)?.1,
            _ => whole(self, value)?,
        };
        T::try_from(self.0.check(self, value, bytes)?).map_err(|_| out_of_range(self, value))
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        let bytes = self.read(value)?.widen();
        Ok(spell_bytes(bytes).map_or_else(|| Value::portable(bytes.into()), Value::Text))
    }

    fn whole(&self) -> Option<Whole> {
        Some(self.0.whole(true))
    }
}

/// A simulated time, such as `"100ns"`.
pub fn time(range: impl RangeBounds<Time>) -> impl Kind<Output = Time> {
    Scaled { noun: "a time", wanted: TIME, new: Time::from_fs, limits: Limits::new(range) }
}

/// A frequency, such as `"1.333GHz"`. Zero is always refused.
pub fn frequency(range: impl RangeBounds<Frequency>) -> impl Kind<Output = Frequency> {
    let limits = Limits::new(range).positive(Frequency::from_hz(0));
    Scaled { noun: "a frequency", wanted: FREQUENCY, new: Frequency::from_hz, limits }
}

/// A quantity of one dimension, which displays exactly.
struct Scaled<T> {
    noun: &'static str,
    wanted: Wanted,
    new: fn(u64) -> T,
    limits: Limits<T>,
}

impl<T: Copy + PartialOrd + fmt::Display + Send + Sync + 'static> Kind for Scaled<T> {
    type Output = T;

    fn accepts(&self) -> String {
        format!("{}{}", self.noun, self.limits.words(|limit| limit.to_string()))
    }

    fn schema(&self) -> Json {
        json!({ "type": "string", "pattern": self.wanted.pattern() })
    }

    fn read(&self, value: &Value) -> Result<T, Refusal> {
        self.limits.check(self, value, (self.new)(self.wanted.read(value)?.1))
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        Ok(Value::Text(self.read(value)?.to_string()))
    }
}

/// A data rate in bits (`"106.25Gb/s"`, `"100Gbps"`) or bytes (`"50GB/s"`). Zero is always refused.
pub fn rate(range: impl RangeBounds<Rate>) -> impl Kind<Output = Rate> {
    DataRate(Limits::new(range).positive(Rate::from_bits_per_second(0)))
}

struct DataRate(Limits<Rate>);

impl Kind for DataRate {
    type Output = Rate;

    fn accepts(&self) -> String {
        format!("a data rate{}, in bits (b/s) or bytes (B/s)", self.0.words(|r| r.to_string()))
    }

    fn schema(&self) -> Json {
        json!({ "type": "string", "pattern": RATE.pattern() })
    }

    fn read(&self, value: &Value) -> Result<Rate, Refusal> {
        let bits = match RATE.read(value)? {
            (Dimension::ByteRate, bytes) => bytes.checked_mul(8),
            (_, bits) => Some(bits),
        };
        let bits = bits.ok_or_else(|| RATE.refuse(value, "is too large"))?;
        self.0.check(self, value, Rate::from_bits_per_second(bits))
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        self.read(value)?;
        let (dimension, size) = RATE.read(value)?;
        let text = Rate::from_bits_per_second(size).to_string();
        Ok(Value::Text(if dimension == Dimension::ByteRate {
            text.replace('b', "B")
        } else {
            text
        }))
    }
}

/// A duration given either as a time or in cycles of a clock that is known later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    /// Such as `"100ns"`.
    Time(Time),
    /// Such as `"4cycles"`.
    Cycles(u64),
}

impl Delay {
    /// The time that it takes on a clock of this period, or [`Time::NEVER`] if that overflows.
    pub fn resolve(self, period: Time) -> Time {
        match self {
            Self::Time(time) => time,
            Self::Cycles(cycles) => period.saturating_mul(cycles),
        }
    }
}

impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(time) => time.fmt(f),
            Self::Cycles(1) => f.write_str("1cycle"),
            Self::Cycles(cycles) => write!(f, "{cycles}cycles"),
        }
    }
}

/// A time in `range`, or up to 10^9 cycles. Zero cycles pass only if zero time does.
pub fn delay(range: impl RangeBounds<Time>) -> impl Kind<Output = Delay> {
    let fewest = u64::from(!range.contains(&Time::ZERO));
    delay_with_cycles(range, fewest..=MOST_CYCLES)
}

/// A [`delay`] with its own range of cycles.
pub fn delay_with_cycles(
    time: impl RangeBounds<Time>,
    cycles: impl RangeBounds<u64>,
) -> impl Kind<Output = Delay> {
    TimeOrCycles { time: Limits::new(time), cycles: Limits::new(cycles) }
}

struct TimeOrCycles {
    time: Limits<Time>,
    cycles: Limits<u64>,
}

impl Kind for TimeOrCycles {
    type Output = Delay;

    fn accepts(&self) -> String {
        let time = self.time.words(|time| time.to_string());
        format!("a time{time}, or cycles{}", self.cycles.words(|cycles| cycles.to_string()))
    }

    fn schema(&self) -> Json {
        json!({ "type": "string", "pattern": DELAY.pattern() })
    }

    fn read(&self, value: &Value) -> Result<Delay, Refusal> {
        match DELAY.read(value)? {
            (Dimension::Cycles, cycles) => {
                self.cycles.check(self, value, cycles).map(Delay::Cycles)
            }
            (_, fs) => self.time.check(self, value, Time::from_fs(fs)).map(Delay::Time),
        }
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        Ok(Value::Text(self.read(value)?.to_string()))
    }
}
