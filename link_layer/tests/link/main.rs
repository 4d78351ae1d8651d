//! One link on a bench: its timing, and its promises under errors.

mod bench;
mod properties;
mod timing;
