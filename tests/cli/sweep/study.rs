//! Which points a study has, and what is said of them.

use serde_json::Value;

use super::{TRAFFIC, column, notes, numbers, read, sweep};
use crate::harness::{COLLECTIVE, assert_ends, folder, nvlsim, success, text};

#[test]
fn every_point_is_the_run_that_its_settings_give() {
    let dir = folder(&[("s.toml", TRAFFIC)]);
    let radix = "switch.ports=2..4:x2 with switch.buffer_flits=64..32:x2";
    let output = sweep(&dir, &["--vary", radix, "--vary", "workload.load=0.1..0.3"]);
    let table = text(output.stdout);
    assert_eq!(table.lines().filter(|line| line.ends_with("offered load")).count(), 6, "{table}");
    let cells = |heading| column(&dir, "results.csv", heading).join(" ");
    assert_eq!(cells("switch.ports"), "2 2 2 4 4 4");
    assert_eq!(cells("switch.buffer_flits"), "64 64 64 32 32 32");
    assert_eq!(cells("workload.load"), "0.1 0.2 0.3 0.1 0.2 0.3");

    let flags = "--set switch.ports=4 --set switch.buffer_flits=32 --set workload.load=0.2";
    let run: Value =
        serde_json::from_str(&success(&dir, &format!("run s.toml --json {flags}"))).unwrap();
    for (name, value) in run["runs"][0]["metrics"].as_object().unwrap() {
        let cell = &column(&dir, "results.csv", name)[4];
        assert_eq!(cell, value.to_string().trim_matches('"'), "{name}");
    }
}

#[test]
fn a_study_in_the_file_is_the_same_as_in_flags_and_yields_to_them() {
    let study = "[sweep]\ntitle = '<i>Load'\nseeds = 2\nplot = ['sw0.port0.tx.flits']\n\
        vary = ['workload.load = 0.2, 0.4', 'switch.queues = fifo']\n";
    let kept = folder(&[("s.toml", &format!("{TRAFFIC}{study}"))]);
    let flagged = folder(&[("s.toml", TRAFFIC)]);
    notes(&kept, &[]);
    let flags = "--vary workload.load=0.2,0.4 --vary switch.queues=fifo --vary seed=1..2 --plot sw0.port0.tx.flits";
    notes(&flagged, &flags.split(' ').collect::<Vec<_>>());
    assert_eq!(read(&kept, "results.csv"), read(&flagged, "results.csv"));
    let flits = numbers(&kept, "summary.csv", "sw0.port0.tx.flits");
    assert!(flits[1] > 1.5 * flits[0], "{flits:?}");
    let page = read(&kept, "report.html");
    assert!(page.contains("<h1>&lt;i&gt;Load</h1>") && page.contains("mean of 2 seeds"));

    notes(&kept, &["--vary", "workload.load=0.3", "--seeds", "1"]);
    assert!(read(&kept, "results.csv").starts_with("workload.load,switch.queues,seed,status,"));
    assert_eq!(column(&kept, "results.csv", "workload.load"), ["0.3"]);

    let base = nvlsim(&kept, "run s.toml --json");
    assert_eq!(text(base.stdout.clone()), success(&flagged, "run s.toml --json"));
    assert_ends(base, 0, &["without its [sweep]"]);
}

#[test]
fn seeds_give_a_mean_and_students_interval() {
    let dir = folder(&[("s.toml", TRAFFIC)]);
    let json: Value =
        serde_json::from_slice(&sweep(&dir, &["--seeds", "3", "--seed", "7", "--json"]).stdout)
            .unwrap();
    assert_eq!(column(&dir, "results.csv", "seed"), ["7", "8", "9"]);
    let samples = numbers(&dir, "results.csv", "latency_mean_cycles");
    let mean = samples.iter().sum::<f64>() / 3.0;
    let variance = samples.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / 2.0;
    let expected = 4.302_652_73 * (variance / 3.0).sqrt();
    let half_width = numbers(&dir, "summary.csv", "latency_mean_cycles_ci95")[0];
    assert!(expected > 0.0 && (half_width / expected - 1.0).abs() < 1e-8);
    assert!((numbers(&dir, "summary.csv", "latency_mean_cycles")[0] - mean).abs() < 1e-9);
    assert_eq!(json["summary"][0]["metrics"]["latency_mean_cycles"]["ci95"], half_width);
    assert_eq!(json["runs"][2]["metrics"]["latency_mean_cycles"], samples[2]);
}

#[test]
fn bad_points_are_rows_and_the_others_go_on() {
    let dir = folder(&[("s.toml", COLLECTIVE)]);
    let down = |name, target| format!("{name}: fault=[{{target='{target}', kind='down'}}]");
    let cases =
        [down("cut off", "gpu0"), down("no such", "gpu99"), down("=1+\"a\",b", "gpu0.link3")];
    let mut flags = vec!["--case", "healthy", "--case", "slow: expect.time_us={max=0.1}"];
    flags.extend(cases.iter().flat_map(|case| ["--case", case]));
    for _ in 0..2 {
        assert_ends(sweep(&dir, &flags), 1, &["case = cut off: failed", "3 of 5 points"]);
        let cells = |heading| column(&dir, "results.csv", heading);
        assert_eq!(cells("status"), ["ok", "unmet", "failed", "invalid", "ok"]);
        assert_eq!(cells("case")[4], "'=1+\"a\",b");
        assert!(
            cells("message")[2].contains("gpu0 is cut off")
                && cells("message")[3].contains("gpu99")
        );
        assert_eq!(column(&dir, "summary.csv", "seeds"), ["1", "1", "0", "0", "1"]);
    }
}

#[test]
fn a_number_beyond_its_keys_limits_is_one_bad_point() {
    let dir = folder(&[("s.toml", TRAFFIC)]);
    for (values, statuses) in [
        ("switch.buffer_flits=0,64,256", "invalid ok ok"),
        ("switch.buffer_flits=-64..64:64", "invalid invalid ok"),
        ("switch.buffer_flits=64,1e30", "ok invalid"),
        ("workload.load=0.8..1.2:0.2", "ok ok invalid"),
    ] {
        let output = sweep(&dir, &["--vary", values]);
        assert_ends(output, 1, &["points cannot run, such as", "points did not pass"]);
        assert_eq!(column(&dir, "results.csv", "status").join(" "), statuses, "{values}");
    }
    let message = &column(&dir, "results.csv", "message")[2];
    assert!(message.starts_with("workload.load: 1.2 is out of range; write"), "{message}");
}

#[test]
fn a_key_within_a_list_changes_its_entries() {
    let faults = "[[fault]]\ntarget = 'gpu0.link1'\nkind = 'down'\n[[fault]]\ntarget = 'gpu1'\nkind = 'down'\n";
    let dir = folder(&[("s.toml", &format!("{COLLECTIVE}{faults}"))]);
    for (key, statuses) in
        [("fault[0].target", "failed"), ("fault[1].target", "ok"), ("fault.target", "ok")]
    {
        sweep(&dir, &["--vary", &format!("{key}=gpu2.link0")]);
        assert_eq!(column(&dir, "results.csv", "status"), [statuses], "{key}");
    }
    assert_ends(sweep(&dir, &["--vary", "fault[2].at=1us"]), 2, &["has 2 of [[fault]]"]);
    assert_ends(sweep(&dir, &["--vary", "fault.att=1us"]), 2, &["`fault.at`"]);
}

#[test]
fn paths_in_a_study_are_relative_to_its_file() {
    let study =
        TRAFFIC.replace("system = \"crossbar\"", "sweep.vary = ['system = crossbar, far.toml']");
    let dir = folder(&[
        ("a/s.toml", &study),
        ("a/far.toml", "system = 'crossbar'\nlink.latency = '11cycles'"),
    ]);
    success(&dir, "sweep a/s.toml --out out");
    let latency = numbers(&dir, "results.csv", "latency_mean_cycles");
    assert!((latency[1] - latency[0] - 20.0).abs() < 2.0, "{latency:?}");
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let dir = folder(&[("s.toml", TRAFFIC)]);
    for (flags, words) in [
        ("", "nothing is varied"),
        ("--vary link.latncy=1ns", "`link.latency`"),
        ("--vary link.latency=1ns,5", "5 has no unit"),
        ("--vary link.latency=1ns,,2ns", "empty"),
        ("--vary link.latency=1ns,1ns", "given twice"),
        ("--vary link.latency", "KEY=A,B,C"),
        ("--vary system=crossbar,crosbar", "did you mean `crossbar`"),
        ("--vary link.ber=0 --vary Link.BER=1e-9", "also varied"),
        ("--vary link.ber=0 --case a:link.ber=1e-9", "also varied"),
        ("--vary link.ber=0 --set link.ber=1e-9", "also set by --set"),
        ("--vary seed=1,2 --seeds 2", "not both"),
        ("--vary sweep.seeds=1,2", "no setting of a run"),
        ("--vary workload.cycles=1..1000 --seeds 101", "101000 points"),
        ("--vary workload.kind=collective", "no point of the study is valid"),
        ("--vary workload.load=2,3", "no point of the study is valid"),
        ("--vary seed=10,1_0", "seed 10 is given twice"),
        ("--vary seed=1,-1", "is negative"),
        ("--case a --case b:workload.load=2\twith\tlink.latncy=1ns", "`link.latency`"),
        ("--seeds 2 --set expect.acepted_load=1", "`accepted_load`"),
        ("--seeds 2 --plot acepted_load", "`accepted_load`"),
        ("--vary workload.cycles=1,000", "rest of the number"),
        ("--seeds 2 --plot a..b", "not a name"),
        ("--seeds 0", "--seeds 0"),
        ("--seeds 2 --wave a.fst", "unexpected argument"),
        ("--set sweep.vary=['seed=1\twith\tlink.ber=0']", "by itself"),
    ] {
        let flags: Vec<_> = flags.split_terminator(' ').collect();
        assert_ends(sweep(&dir, &flags), 2, &[words]);
        assert!(!dir.path().join("out").exists(), "{flags:?}");
    }
    let study =
        "[sweep]\nvary = [\n  'link.ber = 0',\n  'link.lanes = 1, 2 with switch.vcs = 1',\n]\n";
    let dir = folder(&[("s.toml", &format!("{TRAFFIC}{study}"))]);
    assert_ends(sweep(&dir, &[]), 2, &["s.toml:11:3", "link.lanes has 2 values"]);
}

#[test]
fn a_key_that_changes_nothing_is_warned_of_once() {
    let dir = folder(&[("s.toml", TRAFFIC)]);
    let warnings = |flags: &[&str]| -> Vec<String> {
        notes(&dir, flags)
            .lines()
            .filter(|line| line.starts_with("warning"))
            .map(String::from)
            .collect()
    };
    let known = warnings(&["--vary", "workload.size=1KiB,2KiB"]);
    assert!(
        matches!(&known[..], [only] if only.contains("workload.size: has no effect")),
        "{known:?}"
    );
    let found = warnings(&["--vary", "kernel.schedule=on-demand,every-cycle", "--seeds", "2"]);
    assert_eq!(found, ["warning: no metric changed with kernel.schedule"]);
    // It matters to one of the allocators.
    let flags = [
        "--vary",
        "switch.allocator=wavefront,islip",
        "--vary=switch.iterations=1,3",
        "--set=switch.queues=voq",
    ];
    assert_eq!(warnings(&flags), [""; 0]);
}
