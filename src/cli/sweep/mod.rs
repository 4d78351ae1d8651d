//! `nvlsim sweep`: a scenario at every combination of some keys' values.
#![allow(dead_code, unused_imports)]

mod axis;
mod range;
mod study;
mod syntax;

pub(super) use self::study::{Point, Study};

const MAX_POINTS: usize = 100_000;
