//! `nvlsim stress`.

use crate::harness::{ROOT, assert_ends, folder, nvlsim, success, text};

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

#[test]
fn a_failed_case_is_printed_as_a_scenario_that_fails_in_the_same_way() {
    let failed = nvlsim(ROOT, "stress --cases 2 --set expect.packets={max=3}");
    let folder = folder(&[("failed.toml", &text(failed.stdout.clone()))]);
    let errors = text(failed.stderr.clone());
    let problem = &errors[errors.find("packets is").unwrap()..errors.find("at most 3").unwrap()];
    assert_ends(failed, 1, &["nvlsim stress FILE"]);
    for command in ["stress", "run"] {
        assert_ends(nvlsim(&folder, &format!("{command} failed.toml")), 1, &[problem]);
    }
    let relieved = success(&folder, "stress failed.toml --set expect.packets={min=1}");
    assert_eq!(relieved, "# failed.toml: every property holds\n");
    assert_ends(nvlsim(&folder, "stress failed.toml --cases 3"), 2, &["--cases"]);
}
