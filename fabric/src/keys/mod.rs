//! Every key of a scenario, declared once. `docs/parameters.md` is generated from these files.

pub(crate) mod cluster;
pub(crate) mod collective;
pub(crate) mod devices;
pub(crate) mod endpoint;
pub(crate) mod fault;
pub(crate) mod host;
pub(crate) mod link;
pub(crate) mod llm;
pub(crate) mod managed;
pub(crate) mod reduction;
pub(crate) mod roce;
pub(crate) mod snapshot;
mod sweep;
pub(crate) mod switch;
pub(crate) mod technology;
pub(crate) mod topology;
pub(crate) mod ucie;
pub(crate) mod workload;

use std::ops::RangeInclusive;

use nvlsim_rtl_model::{Element, Rate, Schedule, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Delay, Kind, Parameter, section};

/// The version of the scenario format.
pub(crate) const FORMAT: u32 = 1;
const MAX_FLITS: u32 = 1 << 24;
const RATES: RangeInclusive<Rate> =
    Rate::from_bits_per_second(1_000_000_000)..=Rate::from_bits_per_second(100_000_000_000_000);

fn wait() -> impl Kind<Output = Delay> {
    delay_with_cycles(Time::ZERO..=Time::from_us(10_000), 0..=1_000_000)
}

pub(crate) fn element() -> impl Kind<Output = Element> {
    let names: Vec<_> = Element::ALL.iter().map(|&element| (element.name(), element)).collect();
    one_of(&names, Element::ALIASES)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Partitions {
    Auto,
    One,
    Many,
}

section! {
    /// The keys above the first table.
    pub(crate) struct Top in "" {
        /// The version of the file format.
        format: u32 = count(1..=FORMAT), default "1";
        /// A preset, or the path of a system file relative to this file. It may be left out only
        /// by a file that has its own `[topology]`.
        system: Option<String> = text(), optional;
        /// Every random stream derives from it.
        seed: u64 = count(..), default "1";
    }

    /// How the simulation runs. None of it changes the result of a run that finishes.
    pub(crate) struct KernelKeys in "kernel" {
        /// Whether idle modules sleep, or every module ticks on every cycle as a check.
        schedule: Schedule =
            one_of(&[("on-demand", Schedule::OnDemand), ("every-cycle", Schedule::EveryCycle)], &[]),
            default "on-demand";
        /// Ticks the modules of each edge in a random order, as a check.
        shuffle: bool = flag(), default "false";
        /// How the modules are divided, to stay in the cache and to share threads. `auto` divides a
        /// system whose links are long enough. `one` never does, and `many` always does, as checks.
        partitions: Partitions = one_of(
            &[("auto", Partitions::Auto), ("one", Partitions::One), ("many", Partitions::Many)],
            &[],
        ), default "auto";
        /// A run in which nothing moves for this long has stalled. Left out: over 100 times the
        /// longest wait in the system.
        watchdog: Option<Time> = time(Time::from_ns(1)..=Time::from_us(10_000_000)), optional;
    }
}

/// The keys that belong to no policy, in the order of the reference.
pub(crate) fn fixed() -> Vec<Parameter> {
    let expect = "What `status`, a metric or a counter must be. A run that breaks it exits 1.";
    [
        Top::parameters(),
        topology::parameters(),
        link::parameters(),
        switch::parameters(),
        reduction::parameters(),
        endpoint::parameters(),
        cluster::parameters(),
        roce::parameters(),
        host::parameters(),
        technology::parameters(),
        devices::parameters(),
        ucie::parameters(),
        collective::parameters(),
        KernelKeys::parameters(),
        workload::parameters(),
        llm::parameters(),
        managed::ManagedKeys::parameters(),
        fault::parameters(),
        vec![Parameter::expectations("expect", expect)],
        sweep::SweepKeys::parameters(),
        snapshot::SnapshotKeys::parameters(),
    ]
    .concat()
}
