//! `nvlsim stress`.

use crate::harness::{ROOT, assert_ends, nvlsim, success};

#[test]
fn a_timeout_ends_only_what_outlasts_it() {
    let stopped = nvlsim(ROOT, "stress --cases 1000000 --timeout 50ms");
    assert!(stopped.stdout.is_empty());
    assert_ends(stopped, 1, &["--timeout: stopped after 50ms", "fewer --cases"]);

    let results = success(ROOT, "stress --cases 1 --timeout 60min --coverage");
    let families = nvlsim_verification::stress::Family::ALL.len();
    assert_eq!(results.matches("1 cases passed").count(), families, "{results}");
    assert!(results.contains("\n# hole: "), "{results}");
}
