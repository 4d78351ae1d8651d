//! The keys of a study that is kept in its scenario. The command line reads them.

use nvlsim_settings::kinds::*;
use nvlsim_settings::section;

section! {
    /// A study for `nvlsim sweep`; see [sweeps](sweeps.md). Other commands run the scenario without it.
    pub(crate) struct SweepKeys in "sweep" {
        /// The heading of the report.
        title: Option<String> = text(), optional;
        /// Each as for `--vary`, such as `"link.latency = 100ns, 1us"`. Every combination is run.
        vary: Option<Vec<String>> = list(text()), optional;
        /// Named alternatives, each as for `--case`, such as `"noisy: link.ber = 1e-6"`.
        cases: Option<Vec<String>> = list(text()), optional;
        /// How many seeds each combination runs with, counting up from `seed`. Left out: one.
        seeds: Option<u32> = count(1..=100_000), optional;
        /// The metrics or counters to print and plot. Left out: the workload's main metric.
        plot: Option<Vec<String>> = list(text()), optional;
    }
}
