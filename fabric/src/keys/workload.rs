//! The keys of the workload, and of synthetic traffic.

use nvlsim_settings::kinds::*;
use nvlsim_settings::{Parameter, section};

use super::collective::CollectiveKeys;
use super::only;

const MAX_CYCLES: u64 = 1_000_000_000_000;

/// What a run does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkloadKind {
    Collective,
    Synthetic,
}

section! {
    /// What the fabric does.
    pub(crate) struct WorkloadKeys in "workload" {
        /// A collective, or synthetic traffic.
        kind: WorkloadKind = one_of(
            &[("collective", WorkloadKind::Collective), ("synthetic", WorkloadKind::Synthetic)],
            &[],
        ), required;
        /// Whether packets carry real data, which is checked. Left out: only for collectives of up
        /// to 1 MiB.
        check: Option<bool> = flag(), optional;
    }

    pub(crate) struct SyntheticKeys in "workload" {
        /// Synthetic: where messages go.
        pattern: () = only("uniform", &[]), default "uniform";
        /// Synthetic: the flits offered for each link and cycle, as Bernoulli arrivals.
        load: f64 = number(0.0..=1.0), default "0.5";
        /// Synthetic: the length of a message, with its header.
        packet_flits: u16 = count(1..=257), default "17";
        /// Synthetic: how many addresses each GPU's messages cycle through.
        addresses: u64 = count(1..=1 << 24), default "1048576";
        /// Synthetic: the link cycles before measuring starts.
        warmup_cycles: u64 = count(0..=MAX_CYCLES), default "10000";
        /// Synthetic: the link cycles measured.
        cycles: u64 = count(1..=MAX_CYCLES), default "100000";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    [WorkloadKeys::parameters(), CollectiveKeys::parameters(), SyntheticKeys::parameters()].concat()
}
