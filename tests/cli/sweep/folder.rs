//! Resuming, staleness, and whose files a sweep may touch.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::{TRAFFIC, column, command, notes, read, sweep};
use crate::harness::{ROOT, assert_ends, folder};

const OUTPUTS: [&str; 4] = ["results.csv", "summary.csv", "report.html", "plot.svg"];
const LOADS: [&str; 2] = ["--vary", "workload.load=0.2,0.4"];

fn outputs(dir: impl AsRef<Path>) -> [String; 4] {
    OUTPUTS.map(|name| read(&dir, name))
}

fn saved(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir.as_ref().join("out/points")).into_iter().flatten();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "json")).collect()
}

#[track_caller]
fn assert_runs(dir: impl AsRef<Path>, flags: &[&str], points: usize) {
    let notes = notes(dir, flags);
    assert!(notes.contains(&format!(": {points} to run")), "{notes}");
}

#[test]
fn threads_a_kill_and_a_second_sweep_change_no_byte() {
    let study = format!("{TRAFFIC}[sweep]\nvary = ['workload.load = 0.1..0.8']\nseeds = 3\n");
    let [one, two, killed, shared] = [(); 4].map(|()| folder(&[("s.toml", &study)]));
    notes(&one, &["--threads", "1"]);
    notes(&two, &["--threads", "2"]);
    assert!(outputs(&one) == outputs(&two));

    let start =
        |dir, flags| command(dir, flags).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    // The points of the last case never end, so the kill always finds the sweep at work.
    let flags = ["--case", "a", "--case", "b: workload.cycles=1000000000", "--threads", "2"];
    let mut endless = start(&killed, &flags[..]).unwrap();
    while saved(&killed).len() < 4 && endless.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    endless.kill().unwrap();
    assert!(!endless.wait().unwrap().success());
    assert!(!notes(&killed, &[]).contains(" 0 done already"));
    assert!(outputs(&one) == outputs(&killed));

    for mut child in [(); 2].map(|()| start(&shared, &[]).unwrap()) {
        assert!(child.wait().unwrap().success());
    }
    assert!(outputs(&one) == outputs(&shared));
}

#[test]
fn a_damaged_point_is_run_again() {
    let dir = folder(&[("s.toml", TRAFFIC)]);
    assert_runs(&dir, &LOADS, 2);
    let whole = outputs(&dir);
    assert_runs(&dir, &LOADS, 0);
    for path in saved(&dir) {
        let text = fs::read_to_string(&path).unwrap();
        for damaged in [&text.as_bytes()[..text.len() / 2], text.replace("load", "lead").as_bytes()]
        {
            fs::write(&path, damaged).unwrap();
            assert_runs(&dir, &LOADS, 1);
            assert!(outputs(&dir) == whole);
        }
    }
}

#[test]
fn a_longer_sweep_runs_only_its_new_points() {
    let dir = folder(&[("s.toml", TRAFFIC)]);
    assert_runs(&dir, &LOADS, 2);
    fs::write(dir.path().join("s.toml"), format!("# A remark.\n{TRAFFIC}")).unwrap();
    assert_runs(&dir, &["--vary", "workload.load=0.2..0.6", "--title", "More"], 3);
    assert_runs(&dir, &["--vary", "workload.load=0.2..0.6", "--seeds", "2"], 5);
    assert_runs(&dir, &LOADS, 0);
    assert_eq!(column(&dir, "results.csv", "workload.load"), ["0.2", "0.4"]);
}

#[test]
fn a_change_to_any_input_is_never_served_an_old_result() {
    let protocol =
        |name| fs::read_to_string(format!("{ROOT}/examples/protocols/{name}.toml")).unwrap();
    let scenario = TRAFFIC
        .replace("\"crossbar\"", "'system.toml'\nlink.protocol = 'protocol.toml'")
        + "pattern = 'matrix'\nmatrix = 'matrix.csv'\n";
    let dir = folder(&[
        ("s.toml", &scenario),
        ("system.toml", "system = 'crossbar'"),
        ("protocol.toml", &protocol("default")),
        ("matrix.csv", &"1,1,1,1\n".repeat(4)),
    ]);
    assert_runs(&dir, &LOADS, 2);
    for (name, text) in [
        ("s.toml", scenario.replace("400", "401")),
        ("system.toml", "system = 'crossbar'\nlink.latency = '2cycles'".into()),
        ("protocol.toml", protocol("crc32")),
        ("matrix.csv", "1,1,1,2\n".repeat(4)),
    ] {
        fs::write(dir.path().join(name), text).unwrap();
        assert_runs(&dir, &LOADS, 2);
    }
    for flag in ["--exact", "--seed=2", "--set=link.ber=1e-9", "--plot=sw0.port0.tx.flits"] {
        assert_runs(&dir, &[LOADS[0], LOADS[1], flag], 2);
    }
    assert_runs(&dir, &LOADS, 0);
}

#[test]
fn a_point_that_timed_out_is_not_kept() {
    let dir = folder(&[("s.toml", TRAFFIC)]);
    notes(&dir, &["--vary", "workload.cycles=400"]);
    for _ in 0..2 {
        let flags = ["--vary", "workload.cycles=400,1000000000", "--timeout", "1ms"];
        assert_ends(sweep(&dir, &flags), 1, &["1 to run", "the time ran out"]);
        assert_eq!(column(&dir, "results.csv", "status"), ["ok", "timeout"]);
    }
}

#[test]
fn files_that_are_not_a_sweeps_are_left_alone() {
    for (name, contents, words) in [
        ("out/results.csv", "mine", "no sweep made it"),
        ("out/nvlsim-sweep", "mine", "no sweep made it"),
        ("out/nvlsim-sweep", "nvlsim sweep, format 2\n", "another format"),
        ("out", "mine", "is a file"),
    ] {
        let dir = folder(&[("s.toml", TRAFFIC), (name, contents)]);
        assert_ends(sweep(&dir, &LOADS), 2, &[words]);
        assert_eq!(fs::read_to_string(dir.path().join(name)).unwrap(), contents);
        assert!(!dir.path().join("out/points").exists());
    }

    // As a sweep leaves it that is killed at its very start.
    let dir = folder(&[("s.toml", TRAFFIC), ("out/nvlsim-sweep", "")]);
    notes(&dir, &LOADS);
    let own = ["notes.txt", "points/mine.json"];
    own.iter().for_each(|name| fs::write(dir.path().join("out").join(name), "mine").unwrap());
    notes(&dir, &["--seeds", "2"]);
    assert_eq!(own.map(|name| read(&dir, name)), ["mine"; 2]);
}
