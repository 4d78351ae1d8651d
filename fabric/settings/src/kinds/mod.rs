//! The kinds of value that a parameter can take. Import them all with `use kinds::*`.
//!
//! A kind with a range takes any Rust range, `..` for no limit, or [`above`].

mod choice;
mod decimal;
mod limits;
mod list;
mod matrix;
mod plain;
mod quantity;
mod ratio;
mod unit;
mod weighted;

use std::path::Path;

pub use choice::{Choice, choice, one_of};
pub use limits::above;
pub use list::list;
pub use matrix::matrix;
pub use plain::{Literal, Unsigned, count, flag, literal, number, text};
pub use quantity::{Delay, bytes, delay, delay_with_cycles, frequency, parse_duration, rate, time};
pub use ratio::{Ratio, ratio};
pub use weighted::weighted;

use crate::{Refusal, Value, Whole, syntax};

/// How the values of a parameter are read, described and spelt.
pub trait Kind: Send + Sync + 'static {
    /// The type of the section's field.
    type Output: PartialEq;

    /// What it accepts, as words that can follow "write": `a whole number from 1 to 8`.
    fn accepts(&self) -> String;

    /// A JSON Schema object for its values as they are usually spelt. By default it allows any.
    fn schema(&self) -> serde_json::Value {
        serde_json::json!({})
    }

    /// Reads and checks a value.
    fn read(&self, value: &Value) -> Result<Self::Output, Refusal>;

    /// Checks a value and gives its preferred spelling, which must read as the same output.
    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        self.read(value).map(|_| value.clone())
    }

    /// Like [`canonical`](Self::canonical), for a value in a file in `folder`. A kind whose values
    /// can name another file gives that file's contents.
    fn load(&self, value: &Value, _folder: &Path) -> Result<Value, Refusal> {
        self.canonical(value)
    }

    /// The values that it accepts, if those are whole numbers or sizes.
    fn whole(&self) -> Option<Whole> {
        None
    }

    /// Reads a command-line argument as `--set` would read a value.
    fn parse(&self, text: &str) -> Result<Self::Output, Refusal> {
        syntax::argument(text)?.read(|value| self.read(value))
    }
}
