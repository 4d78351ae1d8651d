//! `nvlsim run`, `links` and `show`, on scenario files, presets and examples.

use std::path::Path;

use serde_json::Value;

use crate::harness::{COLLECTIVE, ROOT, assert_ends, folder, nvlsim, success, text};

#[test]
fn links_shows_what_faults_did() {
    let table = success(ROOT, "links examples/link-down.toml");
    let row = |path: &str| {
        table
            .lines()
            .find(|line| line.starts_with(path))
            .unwrap()
            .split_whitespace()
            .take(6)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert!(row("gpu0.link3 ").starts_with("gpu0.link3 sw0.port3 off 0 0.000"), "{table}");
    assert_eq!(row("gpu1.link0 "), "gpu1.link0 sw0.port4 reduced width 1 13.281");
    let (rows, summary) = table.split_once("\n\n").unwrap();
    assert_eq!(rows.lines().count(), 1 + 2 * 144);
    assert!(summary.starts_with("Result:") && summary.contains("\nLimited by:"), "{summary}");
}

#[test]
fn a_run_that_does_not_pass_exits_1() {
    let folder = folder(&[("s.toml", COLLECTIVE)]);
    for (flags, words) in [
        ("--set expect.busbw_gbs={min=300}", "should be at least 300"),
        (
            "--set workload={algorithm='ring',protocol='ll'} --set fault=[{target='gpu1',kind='corrupt'}]",
            "`mismatch`",
        ),
        ("--set fault=[{target='gpu1',kind='drop'}]", "`stalled`"),
        ("--set fault=[{target='gpu0',kind='down'}]", "`failed`:\n  gpu0 is cut off"),
        ("--set workload.size=64GiB --exact --timeout 200ms", "`timeout`"),
    ] {
        assert_ends(nvlsim(&folder, &format!("run s.toml {flags}")), 1, &[words]);
    }
}

#[test]
fn what_show_prints_runs_anywhere_and_gives_the_same_result() {
    let scenario = COLLECTIVE.replace("dgx-h100", "systems/slow.toml");
    let first = folder(&[
        ("a/s.toml", &scenario),
        ("a/systems/slow.toml", "system = 'dgx-h100'\nlink.latency = '1us'"),
    ]);
    let shown = success(&first, "show a/s.toml --seed 5");
    for origin in ["slow.toml:2", "# dgx-h100: published", "# --seed", "# default"] {
        assert!(shown.contains(origin), "{origin}: {shown}");
    }
    let again = nvlsim(folder(&[("shown.toml", &shown)]), "run shown.toml");
    assert_eq!(
        (text(again.stdout), text(again.stderr)),
        (success(&first, "run a/s.toml --seed 5"), String::new())
    );
}

#[test]
fn every_preset_and_example_runs() {
    let systems: Value = serde_json::from_str(&success(ROOT, "systems --json")).unwrap();
    let systems = systems["systems"].as_array().unwrap();
    assert!(systems.iter().any(|system| system["name"] == "dgx-h100" && system["links"] == 144));
    for system in systems {
        let shown = success(ROOT, &format!("show --system {}", system["name"].as_str().unwrap()));
        let fewer = if system["gpus"].as_u64() > Some(16) && shown.contains("kind = \"collective\"")
        {
            "--set workload.gpus=4"
        } else {
            ""
        };
        success(folder(&[("s.toml", &shown)]), &format!("run s.toml {fewer}"));
    }
    for example in std::fs::read_dir(Path::new(ROOT).join("examples")).unwrap() {
        let name = example.unwrap().file_name().into_string().unwrap();
        if !name.ends_with(".toml") {
            continue;
        }
        let shorter = if name == "benchmark.toml" { "--set workload.cycles=1000" } else { "" };
        let shown = success(ROOT, &format!("show examples/{name} {shorter}"));
        let again = success(folder(&[("s.toml", &shown)]), "run s.toml");
        assert!(
            again.starts_with("status")
                && again == success(ROOT, &format!("run examples/{name} {shorter}"))
        );
    }
}

#[test]
fn buffers_beyond_nvlink_have_rows_of_their_own() {
    let flags = "--set workload.size=1MiB --set cluster.roce.ecn=false";
    let table = success(ROOT, &format!("buffers examples/incast.toml {flags}"));
    let row = table.lines().find_map(|it| it.strip_prefix("leaf to nic: input vc0")).expect(&table);
    let figures: Vec<u64> = row.split_whitespace().filter_map(|it| it.parse().ok()).collect();
    let (size, peak) = (figures[1], figures[2]);
    assert!(((512 << 10) / 16..=size).contains(&peak), "{row}");
}
