//! Generated steps against the textbook's formulas, which are written out here and share nothing
//! with the generator.

mod bytes;
mod experts;
mod layouts;
mod reading;
mod times;
