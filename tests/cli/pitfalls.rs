//! `docs/pitfalls.md`, and those of its cases that need a process of their own.

use std::io::Read;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::harness::{ROOT, folder};
use crate::named_tests::{all_tests, names_in_column, section};

#[test]
fn every_pitfall_names_tests_that_exist() {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/pitfalls.md")).unwrap();
    let (named, tests) = (names_in_column(&page, "Cases", 3), all_tests());
    let missing: Vec<_> = named.iter().filter(|name| !tests.contains(**name)).collect();
    assert!(!named.is_empty() && missing.is_empty(), "{missing:?}");
    for row in section(&page, "Cases").filter(|line| line.starts_with('|')).skip(2) {
        assert!(row.ends_with("` |"), "{row}");
    }
}

/// The result of `scenario`, which must pass, and the most memory that its process held, in KiB, on
/// systems that tell. The JSON must be more than a pipe holds, so that the process waits to be read.
fn with_peak_memory(scenario: &str) -> (Value, Option<u64>) {
    let folder = folder(&[("s.toml", scenario)]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_nvlsim"));
    command.current_dir(&folder).args(["run", "s.toml", "--json"]).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut out, mut json) = (child.stdout.take().unwrap(), vec![0]);
    out.read_exact(&mut json).unwrap();
    let peak = cfg!(target_os = "linux").then(|| {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    });
    out.read_to_end(&mut json).unwrap();
    assert!(child.wait().unwrap().success());
    (serde_json::from_slice::<Value>(&json).unwrap()["runs"][0].take(), peak)
}

#[test]
fn a_hot_spot_at_full_load_saturates_in_bounded_time_and_memory() {
    let [short, long] = [2_000, 400_000].map(|cycles| {
        let (run, peak) = with_peak_memory(&format!(
            "system = 'crossbar'\nswitch.ports = 64\n[workload]\nkind = 'synthetic'\n\
             pattern = 'hot-spot'\nhot_fraction = 1.0\nload = 1.0\ncycles = {cycles}"
        ));
        let metrics = &run["metrics"];
        assert!(metrics["saturated"] == true && metrics["bottleneck"] == "hot output", "{metrics}");
        (metrics["time_us"].as_f64().unwrap(), peak)
    });
    // The long run leaves 1.5 million packets unsent. They are neither kept nor waited for.
    assert!((long.0 - short.0 - 398.0).abs() < 1.0, "{short:?} {long:?}");
    assert!(long.1 <= short.1.map(|kib| kib + 2048), "{short:?} {long:?}");
}
