//! The keys that only a copy has.

use nvlsim_settings::kinds::*;
use nvlsim_settings::section;

/// What makes a copy's packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    Copy,
    Sm,
}

/// Which end of a copy makes the requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Write,
    Read,
    Chase,
}

section! {
    pub(crate) struct CopyKeys in "workload" {
        /// Copy: the copy engine (`ce`), or loads and stores (`sm`). See [copies](p2p.md).
        engine: Engine =
            one_of(&[("ce", Engine::Copy), ("sm", Engine::Sm)], &[("copy", Engine::Copy)]), default "ce";
        /// Copy: whether each source writes `size` bytes to each destination, or each destination
        /// reads them. A `chase` reads 32 B at a time, and each load waits for the one before.
        direction: Direction = one_of(
            &[("write", Direction::Write), ("read", Direction::Read), ("chase", Direction::Chase)],
            &[("store", Direction::Write), ("load", Direction::Read)],
        ), default "write";
    }
}
