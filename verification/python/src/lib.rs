//! `nvlsim._native`, the native half of the Python package. `docs/python.md` describes the whole.
//!
//! What has state is a class here. Plain values and exceptions are Python's own, in `package/nvlsim/`.
//! Doc comments become docstrings, and `package/nvlsim/_native.pyi` has the types.

#![cfg(feature = "python")]

#[cfg(panic = "abort")]
compile_error!("a panic would end the interpreter; build with `--profile library`");

mod blocks;
mod codec;
mod convert;
mod errors;
mod fabric;
mod link;
mod protocol;
mod scenario;
mod scoreboard;
mod transaction;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        blocks::{Allocator, Scrambler, reduce, rs_decode, rs_encode},
        codec::{Decoder, Encoder},
        fabric::OpenFabric,
        link::Link,
        protocol::{Crc, Protocol},
        scenario::{run, show, systems},
        scoreboard::{Scoreboard, rules},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Panics, so that a test can see the interpreter live through it.
    #[pyfunction]
    fn panic() {
        panic!("this panic was asked for");
    }
}
