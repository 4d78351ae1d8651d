//! One link on a bench: its timing, and its promises under errors.

mod bench;
mod buffers;
mod faults;
mod fidelity;
mod properties;
mod timing;
