//! `--timeline`.

use std::collections::BTreeMap;

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{STEP, assert_ends, folder, nvlsim, success, text};
use crate::wave::{ENDINGS, scenarios};

const RING: &str = r#"
system = "dgx-h100"
topology = { gpus = 4, links = [2] }
workload = { kind = "collective", size = "32KiB", algorithm = "ring", protocol = "simple" }
"#;

#[derive(Debug, PartialEq)]
struct Slice {
    name: String,
    /// In nanoseconds. They are the same for an instant.
    start: u64,
    end: u64,
    args: Value,
}

/// A trace, whose tracks and counters are named as `gpu0/channel1` is.
#[derive(Default)]
struct Trace {
    tracks: BTreeMap<String, Vec<Slice>>,
    counters: BTreeMap<String, Vec<(u64, f64)>>,
    about: Value,
    run: Value,
    warnings: String,
}

fn ns(microseconds: &Value) -> u64 {
    (microseconds.as_f64().unwrap_or(0.0) * 1e3).round() as u64
}

impl Trace {
    /// Also checks that every track has a name, and that no slices on one overlap.
    fn record(folder: &TempDir, arguments: &str) -> Self {
        let output = nvlsim(folder, &format!("{arguments} --json --timeline a.json"));
        let warnings = text(output.stderr);
        let mut results: Value = serde_json::from_slice(&output.stdout).expect(&warnings);
        let bytes = std::fs::read(folder.path().join("a.json")).unwrap();
        let mut file: Value = serde_json::from_slice(&bytes).unwrap();
        let (run, about) = (results["runs"][0].take(), file["otherData"].take());
        let (mut trace, mut names) =
            (Self { run, about, warnings, ..Self::default() }, BTreeMap::new());
        for event in file["traceEvents"].as_array().unwrap() {
            let (name, args) = (event["name"].as_str().unwrap(), event["args"].clone());
            let (id, start) = ((event["pid"].as_u64(), event["tid"].as_u64()), ns(&event["ts"]));
            match (event["ph"].as_str().unwrap(), name) {
                ("M", "process_name" | "thread_name") => {
                    assert!(names.insert(id, args["name"].as_str().unwrap().to_owned()).is_none());
                }
                ("M", _) => {}
                ("C", _) => {
                    let value =
                        args.as_object().unwrap().values().next().unwrap().as_f64().unwrap();
                    let counter = trace.counters.entry(format!("{}/{name}", names[&id]));
                    counter.or_default().push((start, value));
                }
                _ => {
                    let (name, end) = (name.to_owned(), start + ns(&event["dur"]));
                    let track =
                        trace.tracks.entry(format!("{}/{}", names[&(id.0, None)], names[&id]));
                    track.or_default().push(Slice { name, start, end, args });
                }
            }
        }
        for (track, slices) in &mut trace.tracks {
            slices.sort_by_key(|slice| (slice.start, slice.end));
            assert!(
                slices.is_sorted_by(|a, b| a.end <= b.start) || track == "fabric/run",
                "{track}"
            );
        }
        trace
    }

    fn names(&self, track: &str) -> Vec<&str> {
        self.tracks[track].iter().map(|slice| slice.name.as_str()).collect()
    }

    fn steps(&self) -> impl Iterator<Item = &Slice> {
        self.tracks.iter().filter(|(track, _)| track.contains("channel")).flat_map(|it| it.1)
    }

    /// A counter's values times their nanoseconds.
    fn area(&self, counter: &str) -> f64 {
        self.counters[counter].windows(2).map(|it| it[0].1 * (it[1].0 - it[0].0) as f64).sum()
    }
}

#[test]
fn recording_changes_no_result_and_gives_the_same_bytes_every_time() {
    let folder = scenarios();
    let bytes = |file| std::fs::read(folder.path().join(file)).unwrap();
    for run in ["run troubled.toml", "run simple.toml --set link.sleep_after=10ns"] {
        let plain = success(&folder, &format!("{run} --json"));
        assert_eq!(success(&folder, &format!("{run} --json --timeline a.json")), plain);
        let otherwise = "--wave b.fst --set kernel.schedule=every-cycle --set kernel.shuffle=true";
        success(&folder, &format!("{run} --timeline b.json {otherwise}"));
        assert!(bytes("a.json") == bytes("b.json"), "{run}");
    }
}

#[test]
fn a_ring_shows_its_steps_with_their_peers_and_bytes() {
    let trace = Trace::record(&folder(&[("ring.toml", RING)]), "run ring.toml");
    for gpu in 0..4 {
        let steps = &trace.tracks[&format!("gpu{gpu}/channel0")];
        assert!(steps[0].start == 0 && steps.is_sorted_by(|a, b| a.end == b.start));
        let moves: Vec<_> = steps.iter().filter(|it| it.args["bytes"].is_u64()).collect();
        let names: Vec<_> = moves.iter().map(|it| it.name.as_str()).collect();
        assert_eq!(
            names,
            ["send", "reduce+send", "reduce+send", "reduce+send", "send", "send", "copy"]
        );
        assert!(moves.iter().all(|it| it.args["bytes"] == 8192));
        assert!(moves[..6].iter().all(|it| it.args["to"] == format!("gpu{}", (gpu + 1) % 4)));
        let waits: Vec<_> = steps.iter().filter(|it| it.name == "wait").collect();
        assert_eq!(waits.len(), 6);
        assert!(waits.iter().all(|it| it.args["from"] == format!("gpu{}", (gpu + 3) % 4)));
    }
    let end = trace.steps().map(|it| it.end).max();
    assert_eq!(end, Some(ns(&trace.run["metrics"]["time_us"])));
    assert_eq!(trace.names("fabric/run"), ["all-reduce", "ok"]);
}

#[test]
fn copies_and_scripts_have_slices_too() {
    let folder = folder(&[("fence.toml", include_str!("../../examples/fence.toml"))]);
    let copy = "p2p --system dgx2 --gpus 0,1 --test read --engine ce --ways one --size 64K";
    let trace = Trace::record(&folder, copy);
    let loads = trace.tracks.values().flatten().filter(|it| it.name == "load");
    assert_eq!(loads.map(|it| it.args["bytes"].as_u64().unwrap()).sum::<u64>(), 65536);

    let trace = Trace::record(&folder, "run fence.toml");
    assert_eq!(trace.names("gpu0/script0"), ["store", "store"]);
    assert_eq!(trace.names("gpu0/script1"), ["fence"]);
    assert_eq!(trace.names("gpu1/script0"), ["wait", "load"]);
    for slice in trace.tracks.values().flatten() {
        if let Some(step) = slice.args["step"].as_u64() {
            assert_eq!(slice.end, ns(&trace.run["steps"][step as usize - 1]["done_us"]));
        }
    }
}

#[test]
fn the_parts_beyond_nvlink_have_groups_under_their_own_names() {
    let folder = folder(&[]);
    let load =
        "p2p --system dgx-h100 -g 1 --devices cpu0 --test read --engine ce --ways one --size 64K";
    let trace = Trace::record(&folder, load);
    assert_eq!(trace.tracks["gpu0/worker0"][0].args["from"], "cpu0");
    assert!(trace.area("cpu0/all out") > 0.0 && trace.area("pcie0/all in") > 0.0);
    for (settings, part) in [
        ("cluster.nodes=2", "leaf0"),
        ("ucie.accelerators=[1]", "ucie0"),
        ("topology.kind=none", "rc1"),
    ] {
        let sum = format!("collective all-reduce --system hgx-h100-4 -b 4K -e 4K --set {settings}");
        assert!(Trace::record(&folder, &sum).area(&format!("{part}/all out")) > 0.0, "{settings}");
    }
}

/// A flit takes a nanosecond there. The run is long enough for the samples to be thinned.
#[test]
fn link_use_and_errors_add_up_to_the_counters() {
    let run = "run simple.toml --set workload.cycles=60000 --set link.ber=1e-5 \
               --set workload.sources=[0] --set workload.pattern=shift";
    let trace = Trace::record(&scenarios(), run);
    assert_eq!(trace.about["sample_us"], 0.1);
    for (counter, end) in [
        ("gpu0/all out", "gpu0.link0"),
        ("gpu0/all in", "sw0.port0"),
        ("gpu1/all in", "sw0.port1"),
        ("sw0/port1 out", "sw0.port1"),
    ] {
        let count = |name| trace.run["counters"][format!("{end}.tx.{name}")].as_f64().unwrap();
        let flits: f64 = ["flits", "replay_flits", "control_flits"].map(count).iter().sum();
        let shown = trace.area(counter) / 100.0;
        assert!(flits > 100.0 && (shown - flits).abs() < 1.0, "{counter}: {shown} of {flits}");
    }
    let errors = trace.run["metrics"]["crc_errors"].as_f64().unwrap();
    assert!(errors > 50.0 && (trace.area("fabric/CRC errors") / 1e3 - errors).abs() < 0.01);
}

#[test]
fn faults_link_states_and_reroutes_are_shown() {
    let folder = scenarios();
    let trace = Trace::record(&folder, "run troubled.toml");
    let faults: Vec<_> =
        trace.tracks["fabric/faults"].iter().map(|it| (it.start, &*it.name)).collect();
    assert_eq!(
        faults,
        [(100, "gpu1.link1 stuck"), (300, "gpu0.link1 down"), (400, "gpu0.link1 up")]
    );
    for end in ["gpu0/link1", "sw1/port0"] {
        assert_eq!(trace.names(end)[..4], ["off", "detect", "safe", "training"]);
        assert!(trace.tracks[end][0].start.abs_diff(300) <= 1);
    }
    assert!(trace.names("gpu1/link1").starts_with(&["recovery", "reduced width"]));
    let reroutes = trace.run["counters"]["manager.reroutes"].as_u64().unwrap() as usize;
    assert!(reroutes > 0);
    assert_eq!(trace.names("fabric/manager"), ["flush", "reroute"].repeat(reroutes));
    assert!(trace.steps().any(|it| it.name == "ld_reduce+multicast"));

    let trace = Trace::record(&folder, "run simple.toml --set link.sleep_after=10ns");
    let sleeps = trace.names("gpu1/link0").iter().filter(|&&name| name == "sleep").count();
    assert!(sleeps > 0 && trace.run["counters"]["gpu1.link0.tx.sleeps"] == sleeps);

    let drop = "--set workload.check=true --set fault=[{target='gpu1',kind='drop',packet=3}]";
    let trace = Trace::record(&folder, &format!("run simple.toml {drop}"));
    assert_eq!(trace.names("fabric/faults"), ["gpu1 drop"]);
}

#[test]
fn the_file_is_whole_however_the_run_ends() {
    let folder = scenarios();
    let endless = ("timeout", "run simple.toml --set workload.cycles=1000000000 --timeout 200ms");
    for (status, run) in ENDINGS.into_iter().chain([endless]) {
        let trace = Trace::record(&folder, run);
        assert!(trace.run["status"] == status && trace.about["status"] == status, "{run}");
        assert_eq!(trace.names("fabric/run").last(), Some(&status));
    }
    let trace = Trace::record(&folder, ENDINGS[1].1);
    assert_eq!(trace.names("fabric/manager"), ["flush", "no route"]);
    assert!(trace.steps().any(|it| it.args["unfinished"] == true));
}

#[test]
fn a_limit_or_a_window_leaves_out_only_what_it_says() {
    let folder = folder(&[("ring.toml", RING)]);
    let record = |flags| Trace::record(&folder, &format!("run ring.toml {flags}"));
    let whole = record("");
    assert_eq!(whole.about["left_out"], serde_json::json!([]));
    let within = |trace: &Trace, from: u64, to: u64| -> Vec<_> {
        let cut = trace.steps().map(|it| (it.name.clone(), it.start.max(from), it.end.min(to)));
        cut.filter(|it| it.1 < it.2).collect()
    };

    let limited = record("--timeline-limit 20");
    let gap = &limited.tracks["fabric/steps"][0];
    assert!(
        gap.name == "left out" && limited.warnings.contains("are left out, after the first 20")
    );
    assert!(
        (20..=24).contains(&limited.steps().count()) && limited.about["left_out"][0].is_string()
    );
    assert_eq!(within(&limited, 0, u64::MAX), within(&whole, 0, gap.start));
    assert_eq!(limited.counters, whole.counters);

    let window = record("--timeline-from 20us --timeline-to 40us");
    assert_eq!(within(&window, 0, u64::MAX), within(&whole, 20_000, 40_000));
    assert!(window.counters.values().flatten().all(|it| (20_000..=40_000).contains(&it.0)));
    assert!(window.area("gpu0/all out") > 0.0);
    assert!(record("--timeline-from 1s").warnings.contains("it is empty"));
}

#[test]
fn a_refused_command_leaves_the_old_file_and_no_other() {
    let folder = folder(&[("ring.toml", RING), ("a.json", "old")]);
    for (arguments, words) in [
        ("run ring.toml --timeline ring.toml", "end the name in .json"),
        ("run ring.toml --timeline absent/a.json", "cannot write absent/a.json"),
        ("run ring.toml --timeline a.json --timeline-from 2us --timeline-to 1us", "--timeline-to"),
        ("run ring.toml --timeline a.json --timeline-limit 0", "--timeline-limit"),
        ("run ring.toml --timeline a.json --wave a.txt", "--wave"),
        ("run ring.toml --timeline-from 1us", "--timeline <FILE.json>"),
        ("collective all-reduce --system dgx2 -b 8 -e 32 -f 2 --timeline a.json", "would run 3"),
    ] {
        assert_ends(nvlsim(&folder, arguments), 2, &[words]);
    }
    assert_eq!(std::fs::read(folder.path().join("a.json")).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn a_write_that_fails_fails_the_run() {
    let output = nvlsim(scenarios(), "run simple.toml --timeline /dev/full");
    assert_ends(output, 1, &["`failed`", "cannot write the timeline"]);
}

#[test]
fn a_graph_shows_its_ops_and_only_an_exact_one_its_links() {
    let folder = folder(&[("s.toml", STEP)]);
    for flag in ["", "--exact"] {
        let trace = Trace::record(&folder, &format!("run s.toml {flag}"));
        let plain = success(&folder, &format!("run s.toml {flag} --json"));
        assert_eq!(trace.run, serde_json::from_str::<Value>(&plain).unwrap()["runs"][0]);
        assert_eq!(trace.counters.contains_key("gpu0/all out"), !flag.is_empty());
        assert_eq!(trace.tracks.contains_key("gpu0/worker0"), !flag.is_empty());

        assert_eq!(trace.names("gpu3/compute0"), ["forward"]);
        assert_eq!(trace.names("gpu3/compute1"), ["backward"]);
        assert_eq!(trace.names("fabric/delays0"), ["host"]);
        assert!(!trace.tracks.contains_key("gpu3/transfers0"));
        let [first, _, third, send] = &trace.tracks["gpu0/transfers0"][..] else { panic!() };
        let sums = ns(&trace.run["operations"][0]["total_us"]);
        assert!(first.start == 20_000 && third.end.abs_diff(20_000 + sums) <= 1);
        assert_eq!(
            (send.start, send.end),
            (third.end + 2000, ns(&trace.run["metrics"]["time_us"]))
        );
        assert_eq!(
            (&first.args["group"], &first.args["bytes"]),
            (&"<i>three".into(), &3072.into())
        );
        assert_eq!(send.args["from"], "gpu1");
    }
}

#[test]
fn a_graph_s_transfers_that_overlap_take_further_tracks_and_keep_to_the_limit() {
    let both = STEP.replace("after = \"host\"", "after = \"forward\"");
    let folder = folder(&[("s.toml", &both)]);
    let trace = Trace::record(&folder, "run s.toml");
    assert!(trace.tracks.contains_key("gpu1/transfers1"));
    assert!(!trace.tracks.contains_key("gpu2/transfers1"));

    let cut = Trace::record(&folder, "run s.toml --timeline-limit 4");
    assert!(cut.warnings.contains("the ops from 20.000us on are left out"), "{}", cut.warnings);
    assert!(cut.names("fabric/ops") == ["left out"] && !cut.tracks.contains_key("gpu0/transfers0"));
    let late = Trace::record(&folder, "run s.toml --timeline-from 21us --timeline-to 22us");
    assert!(!late.tracks.contains_key("gpu0/compute0"));
    assert_eq!(late.names("gpu2/transfers0"), ["sum"]);
}
