//! The keys of a collective, and of the library that runs it.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_rtl_model::{Element, Op, Rate, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Kind, Literal, section};
use nvlsim_traffic::{Algorithm, MAX_LINKS};

use super::{RATES, element, only};

const MAX_MESSAGE_BYTES: u64 = 64 << 30;

fn software_time() -> impl Kind<Output = Time> {
    time(Time::ZERO..=Time::from_us(1_000_000))
}

/// The values that a checked collective is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Data {
    /// Values whose result is exact in any order, and is checked bit for bit.
    Exact,
    /// Values that use every bit, whose result is checked within a bound.
    Random,
}

fn op() -> impl Kind<Output = Op> {
    let names: Vec<_> = Op::ALL.iter().map(|&op| (op.name(), op)).collect();
    one_of(&names, &[("add", Op::Sum), ("product", Op::Prod)])
}

fn algorithm() -> impl Kind<Output = Option<Algorithm>> {
    let algorithms = Algorithm::ALL.iter().map(|&algorithm| (algorithm.name(), Some(algorithm)));
    let names: Vec<_> = [("auto", None)].into_iter().chain(algorithms).collect();
    one_of(&names, &[("in-switch", Some(Algorithm::Nvls))])
}

section! {
    /// The communication library. A channel is a serial worker on a GPU.
    pub(crate) struct LibraryKeys in "collective" {
        /// From the call to the first step.
        launch: Time = software_time(), default "0ns";
        /// What a channel spends each time that it synchronises.
        sync: Time = software_time(), default "0ns";
        /// How fast one channel moves data.
        channel_rate: Rate = rate(RATES), default "50GB/s";
        /// How much data a channel issues at once.
        burst_bytes: u64 = bytes(16..=1 << 20), default "2KiB";
        /// How much data a channel may be loading from other GPUs, and at least one burst.
        load_bytes: u64 = bytes(16..=1 << 30), default "16KiB";
        /// The most channels that a ring uses.
        ring_channels: u32 = count(1..=MAX_LINKS as u32), default "24";
        /// The most channels that in-switch reduction uses.
        nvls_channels: u32 = count(1..=MAX_LINKS as u32), default "16";
        /// A small collective uses fewer channels, so that each has at least this much.
        channel_min_bytes: u64 = bytes(16..=1 << 30), default "32KiB";
        /// The most data that a ring passes on between two flags, a multiple of 16.
        slice_bytes: u64 = bytes(16..=64 << 20), default "1MiB";
        /// The slices that a ring's staging buffer holds.
        slots: u64 = count(4..=64), default "4";
    }

    pub(crate) struct CollectiveKeys in "workload" {
        /// Collective: which one.
        collective: () = only("all-reduce", &["allreduce", "all-reduce-perf"]), default "all-reduce";
        /// Collective: the size of one rank's buffer. Required unless there are `inputs`.
        size: Option<u64> = bytes(0..=MAX_MESSAGE_BYTES), optional;
        /// Collective: how many GPUs take part, from the first. Left out: all.
        gpus: Option<u32> = count(2..=MAX_NODES as u32), optional;
        /// Collective: `nvls` reduces in the switches, and `auto` chooses by a cost model.
        algorithm: Option<Algorithm> = algorithm(), default "auto";
        /// Collective: how a receiver learns that data has come.
        protocol: () = only("simple", &["auto"]), default "simple";
        /// Collective: the elements' format.
        dtype: Element = element(), default "float";
        /// Collective: the operation.
        op: Op = op(), default "sum";
        /// Collective: `exact` values sum exactly in any order and are checked bit for bit;
        /// `random` ones are checked within a bound.
        data: Data = one_of(&[("exact", Data::Exact), ("random", Data::Random)], &[]), default "exact";
        /// Collective: literal values, a list for each rank, in place of `size` and `gpus`.
        inputs: Option<Vec<Vec<Literal>>> = list(list(literal())), optional;
    }
}
