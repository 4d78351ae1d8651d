//! Traces in scenarios.

use std::fs;

use serde_json::Value;

use crate::harness::*;

fn run(folder: impl AsRef<std::path::Path>, arguments: &str) -> Value {
    let results: Value =
        serde_json::from_str(&success(folder, &format!("{arguments} --json"))).unwrap();
    results["runs"][0]["metrics"].clone()
}

/// A Chakra file of one collective, whose size is 2 to a power from 14 to 20.
fn chakra(comm_type: u8, power: u8) -> Vec<u8> {
    let kind = [b"\x52\x0d\x0a\x09comm_type\x48", &[comm_type][..]].concat();
    let size = [b"\x52\x0f\x0a\x09comm_size\x48\x80\x80", &[1 << (power - 14)][..]].concat();
    [b"\x07\x0a\x050.0.4\x22\x18\x07", &kind[..], &size].concat()
}

fn log(count: u32) -> String {
    let call =
        format!("AllReduce: opCount 0 sendbuff 0x1 recvbuff 0x1 count {count} datatype 7 op 0");
    format!("host:1:1 [0] NCCL INFO {call} root 0 comm 0x1 [nranks=2] stream 0x1\n")
}

fn scenario(kind: &str, path: &str) -> String {
    format!("system = \"dgx-h100\"\n[workload]\nkind = \"{kind}\"\npath = \"{path}\"\n")
}

#[test]
fn one_collective_takes_the_time_of_the_command() {
    let folder = folder(&[("s.toml", &scenario("chakra", "one"))]);
    for (comm_type, kind, size) in [
        (0, "all-reduce", 64),
        (2, "all-gather", 256),
        (7, "reduce-scatter", 64),
        (6, "all-to-all", 64),
    ] {
        for rank in 0..4 {
            fs::write(folder.path().join(format!("one.{rank}.et")), chakra(comm_type, 16)).unwrap();
        }
        let alone = run(
            &folder,
            &format!("collective {kind} --system dgx-h100 -g 4 -b {size}K -e {size}K"),
        );
        assert!(alone["time_us"].as_f64().unwrap() > 1.0);
        assert_eq!(run(&folder, "run s.toml")["time_us"], alone["time_us"], "{kind}");
    }
}

#[test]
fn a_path_starts_from_its_scenario_and_show_keeps_it_working() {
    let folder =
        folder(&[("a [1]/s.toml", &scenario("nccl-log", "*.log")), ("a [1]/n.log", &log(64))]);
    let inner = folder.path().join("a [1]");
    let expected = run(&inner, "run s.toml");
    fs::write(folder.path().join("shown.toml"), success(&inner, "show s.toml")).unwrap();
    assert_eq!(run(&folder, "run shown.toml"), expected);
    let lost = nvlsim(&inner, "run ../shown.toml --set workload.path=m.log");
    assert_ends(lost, 2, &["workload.path", "m.log: no such file"]);

    let nested =
        self::folder(&[("a/s.toml", &scenario("nccl-log", "n.log")), ("a/n.log", &log(64))]);
    assert_eq!(run(&nested, "run a/s.toml"), expected);
}

#[test]
fn a_sweep_runs_again_when_its_trace_changes() {
    let folder = folder(&[("s.toml", &scenario("nccl-log", "n.log"))]);
    let [small, large] = [1000, 9000].map(|count| {
        fs::write(folder.path().join("n.log"), log(count)).unwrap();
        success(&folder, "sweep s.toml --vary workload.gpus=2,4 --out out");
        fs::read_to_string(folder.path().join("out/results.csv")).unwrap()
    });
    assert_ne!(small, large);
}

#[test]
fn keys_without_effect_and_notices_are_told() {
    let files =
        [("s.toml", &*scenario("nccl-log", "n.log")), ("n.log", &log(64)), ("c.toml", COLLECTIVE)];
    let folder = folder(&files);
    let scaled = nvlsim(&folder, "run s.toml --set workload.compute_scale=2");
    assert_ends(scaled, 0, &["workload.compute_scale", "no recorded compute"]);
    assert_ends(nvlsim(&folder, "run c.toml --set workload.path=n.log"), 0, &["not a trace"]);
    assert_ends(nvlsim(&folder, "run c.toml --set workload.kind=chakra"), 2, &["needs a path"]);
    assert_ends(
        nvlsim(&folder, "run s.toml --set workload.gpus=9"),
        2,
        &["workload.gpus", "no gpu8"],
    );
    assert!(success(&folder, "run s.toml --json").contains("replayed on all 2 ranks"));
}
