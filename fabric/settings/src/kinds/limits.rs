//! The range that a kind accepts, and how it is put in words.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use serde_json::Value as Json;

use crate::{Kind, Refusal, Value, Whole};

/// The range of values greater than `low` and at most `high`.
pub fn above<T>(low: T, high: T) -> impl RangeBounds<T> {
    (Excluded(low), Included(high))
}

pub(super) struct Limits<T>(Bound<T>, Bound<T>);

impl<T: Copy + PartialOrd> Limits<T> {
    pub fn new(range: impl RangeBounds<T>) -> Self {
        Self(range.start_bound().cloned(), range.end_bound().cloned())
    }

    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Limits<U> {
        Limits(self.0.map(&convert), self.1.map(&convert))
    }

    /// Excludes `zero`, unless there is already a lower limit above it.
    pub fn positive(self, zero: T) -> Self {
        match self.0 {
            Included(low) | Excluded(low) if low > zero => self,
            _ => Self(Excluded(zero), self.1),
        }
    }

    pub fn contains(&self, read: T) -> bool {
        (self.0, self.1).contains(&read)
    }

    /// Passes on `read`, which `kind` made of `value`, if it is in range.
    pub fn check(&self, kind: &impl Kind, value: &Value, read: T) -> Result<T, Refusal> {
        if self.contains(read) { Ok(read) } else { Err(out_of_range(kind, value)) }
    }

    /// Such as ` from 1 to 8`, with its leading space, or nothing if there is no limit.
    pub fn words(&self, spell: impl Fn(T) -> String) -> String {
        match (self.0.map(&spell), self.1.map(&spell)) {
            (Unbounded, Unbounded) => String::new(),
            (Included(low), Unbounded) => format!(" of at least {low}"),
            (Excluded(low), Unbounded) => format!(" above {low}"),
            (Unbounded, Included(high)) => format!(" up to {high}"),
            (Unbounded, Excluded(high)) => format!(" below {high}"),
            (Included(low), Included(high)) => format!(" from {low} to {high}"),
            (Included(low), Excluded(high)) => format!(" of at least {low} and below {high}"),
            (Excluded(low), Included(high)) => format!(" above {low} and up to {high}"),
            (Excluded(low), Excluded(high)) => format!(" above {low} and below {high}"),
        }
    }
}

impl<T: Copy + Into<Json>> Limits<T> {
    /// Adds the limits to a JSON Schema.
    pub fn schema(&self, mut schema: Json) -> Json {
        for (bound, included, excluded) in
            [(self.0, "minimum", "exclusiveMinimum"), (self.1, "maximum", "exclusiveMaximum")]
        {
            match bound {
                Included(limit) => schema[included] = limit.into(),
                Excluded(limit) => schema[excluded] = limit.into(),
                Unbounded => {}
            }
        }
        schema
    }
}

impl Limits<u64> {
    pub fn whole(&self, is_size: bool) -> Whole {
        let least = match self.0 {
            Included(low) => low,
            Excluded(low) => low.saturating_add(1),
            Unbounded => 0,
        };
        let most = match self.1 {
            Included(high) => high,
            Excluded(high) => high.saturating_sub(1),
            Unbounded => u64::MAX,
        };
        Whole { range: least..=most, is_size }
    }

    /// Fills in an open upper end with the largest value of a type narrower than 64 bits.
    pub fn within(self, max: u64) -> Self {
        match self.1 {
            Unbounded if max < u64::MAX => Self(self.0, Included(max)),
            _ => self,
        }
    }
}

pub(super) fn out_of_range(kind: &impl Kind, value: &Value) -> Refusal {
    Refusal::because(kind, value, "is out of range")
}

/// `1` and `1e-9`, rather than `1.0` and `0.000000001`.
pub(super) fn spell_float(float: f64) -> String {
    format!("{float:?}").trim_end_matches(".0").into()
}
