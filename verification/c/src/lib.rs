//! `libnvlsim`: the model's blocks, scoreboard and open fabric behind a C interface.
//!
//! Every function takes only what DPI-C can pass, so `sv/nvlsim_pkg.sv` imports them as they are.
//! The doc comments of the exported items become `include/nvlsim.h`.
//!
//! # Safety
//!
//! This is the project's only `unsafe` code. Every exported function has one contract, which the
//! header states: a pointer is null, or is valid during the call for its type and the length given
//! with it, and a string ends in a zero byte. Only `pointer` goes through those pointers. A handle
//! is a number, and is never dereferenced.

mod blocks;
mod codes;
mod decoder;
mod encoder;
mod fabric;
mod handle;
mod link;
mod names;
mod pointer;
mod protocol;
mod scoreboard;
mod status;
#[cfg(test)]
mod tests;
mod transaction;

use std::ffi::c_char;

pub use codes::{AccumulateCode, CommandCode, ElementCode, ItemCode, OperationCode};
pub use protocol::NVLSIM_MAX_FLIT_BYTES;

/// The revision of this interface. It grows when calls are added, and no call ever changes.
pub const NVLSIM_INTERFACE: u32 = 1;

/// The version of nvlsim, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The library's NVLSIM_INTERFACE. A program needs at least that of the header it was built with.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_interface() -> u32 {
    NVLSIM_INTERFACE
}
