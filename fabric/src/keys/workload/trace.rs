//! The keys of a replayed trace.

use nvlsim_settings::kinds::*;
use nvlsim_settings::section;

section! {
    pub(crate) struct TraceKeys in "workload" {
        /// [Trace](traces.md): a file, a folder, a glob, or the prefix of Chakra's `PREFIX.0.et`. It starts
        /// from the file that gives it.
        path: Option<String> = text(), optional;
        /// Chakra trace: ASTRA-sim's JSON file of process groups. Left out: those that the trace declares.
        group_file: Option<String> = text(), optional;
        /// Trace: multiplies the recorded time of compute and of the host. 0 leaves only communication.
        compute_scale: f64 = number(0.0..=1000.0), default "1";
        /// Trace: whether a transfer with no size or peer keeps its recorded time, and an unmatched one is
        /// left out. Otherwise they are errors.
        lenient: bool = flag(), default "false";
    }
}
