//! `--wave`. The test that needs GTKWave's `fst2vcd` is run by `make waves`.

mod reader;

use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;

use nvlsim_verification::{Wave, WaveOptions};
use serde_json::Value;
use tempfile::TempDir;

use self::reader::Waves;
use crate::harness::{ROOT, assert_ends, folder, nvlsim, success, text};

/// Reductions through a small table, with bit errors, a stuck lane and a link that goes and comes.
const TROUBLED: &str = r#"
system = "dgx-h100"
topology = { gpus = 3, links = [1, 1] }
switch = { latency = "5ns", buffer_flits = 40, shared_flits = 20, reduction.entries = 2 }
endpoint.latency = "5ns"
manager.latency = "20ns"
collective = { launch = "0ns", nvls = { setup = "0ns", sync = "0ns" } }
workload = { kind = "collective", size = "12KiB", algorithm = "nvls" }
fault = [
    { target = "gpu0.link1", kind = "down", at = "300ns" },
    { target = "gpu0.link1", kind = "up", at = "400ns" },
    { target = "gpu1.link1", kind = "stuck", at = "100ns" },
]
[link]
latency = "30ns"
ber = 2e-5
replay_timeout = "200ns"
retrain_after = 2
fault_after = 100
detect_time = "50ns"
safe_time = "50ns"
training_time = "50ns"
recovery_time = "50ns"
"#;

/// One flit a nanosecond, and a first packet that is hit.
const SIMPLE: &str = r#"
system = "crossbar"
switch.ports = 2
workload = { kind = "synthetic", load = 0.4, packet_flits = 5, warmup_cycles = 0, cycles = 300 }
fault = [{ target = "gpu0.link0", kind = "flip" }]
"#;

/// A run that completes, one that fails midway, one that fails before time starts, and one that stalls.
pub const ENDINGS: [(&str, &str); 4] = [
    ("ok", "run troubled.toml"),
    ("failed", "run troubled.toml --set fault=[{target='gpu1',kind='down',at='200ns'}]"),
    ("failed", "run troubled.toml --set fault=[{target='gpu1',kind='down'}]"),
    ("stalled", "run deadlock.toml --set switch.vcs=2 --set routing.allow_deadlock=true"),
];

const NS: u64 = 1_000_000;

pub fn scenarios() -> TempDir {
    let deadlock = std::fs::read_to_string(Path::new(ROOT).join("examples/deadlock.toml")).unwrap();
    folder(&[("troubled.toml", TROUBLED), ("simple.toml", SIMPLE), ("deadlock.toml", &deadlock)])
}

/// The run's result and its waveform.
fn record(folder: &TempDir, arguments: &str, file: &str) -> (Value, Waves) {
    let output = nvlsim(folder, &format!("{arguments} --json --wave {file}"));
    let mut results: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{arguments}: {}", text(output.stderr)));
    (results["runs"][0].take(), Waves::read(&folder.path().join(file)))
}

#[test]
fn recording_changes_no_result_and_gives_the_same_bytes_every_time() {
    let folder = scenarios();
    let bytes = |file| std::fs::read(folder.path().join(file)).unwrap();
    for fidelity in ["packet", "bit"] {
        let run = format!("buffers troubled.toml --json --set link.fidelity={fidelity}");
        let run = if fidelity == "bit" { run.replace("buffers", "run") } else { run };
        let plain = success(&folder, &run);
        let counters = &serde_json::from_str::<Value>(&plain).unwrap()["runs"][0]["counters"];
        for trouble in ["gpu0.link1.link_downs", "gpu1.link1.recoveries", "sw0.port0.rx.crc_errors"]
        {
            assert!(counters[trouble].as_u64() > Some(0), "{trouble}");
        }
        assert!(plain == success(&folder, &format!("{run} --wave a.fst")));
        let otherwise = "--set kernel.shuffle=true --set kernel.schedule=every-cycle";
        assert!(plain == success(&folder, &format!("{run} --wave b.fst {otherwise}")));
        assert!(bytes("a.fst") == bytes("b.fst"));
    }
}

#[test]
fn the_signals_agree_with_the_counters() {
    let (run, waves) = record(&scenarios(), "run troubled.toml", "a.fst");
    let count = |path: String| u128::from(run["counters"][&path].as_u64().unwrap());
    for link in run["links"].as_array().unwrap() {
        let path = link["path"].as_str().unwrap();
        for name in ["rx.packets", "rx.crc_errors"] {
            assert_eq!(waves.last(&format!("{path}.{name}")), count(format!("{path}.{name}")));
        }
        assert_eq!(waves.last(&format!("{path}.lanes")).count_ones(), link["lanes"]);
    }
    // Off, detect, safe, training and active again; and recovery, which leads to a reduced width.
    assert_eq!(waves.values("gpu0.link1.state")[..6], [4, 0, 1, 2, 3, 4]);
    assert_eq!(waves.values("gpu1.link1.state")[..3], [4, 5, 6]);
    let entries = waves.values("sw0.port0.reduction.entries");
    assert_eq!((entries.iter().max(), entries.last()), (Some(&2), Some(&0)));
    assert!(waves.time_at("sw0.port0.reduction.full", 1) > 0);
    assert!(waves.values("gpu0.link0.tx.credits.pool").iter().any(|&left| left < 20));
}

#[test]
fn flits_pointers_credits_and_grants_show_a_replay_slot_by_slot() {
    let (run, waves) = record(&scenarios(), "run simple.toml", "a.vcd");
    let count = |name: &str| run["counters"][name].as_u64().unwrap();
    let [packets, flits, again] =
        ["packets", "flits", "replay_flits"].map(|it| count(&format!("gpu0.link0.tx.{it}")));
    assert!(packets > 10 && again >= 5);
    let time_at = |name: &str, value| waves.time_at(&format!("gpu0.link0.tx.{name}"), value) / NS;
    assert_eq!(time_at("kind", 3), packets + again / 5);
    assert_eq!(time_at("kind", 4), (flits + again) / 5 * 4);
    assert_eq!((time_at("kind", 2), time_at("replayed", 1)), (1, again));
    assert_eq!(time_at("valid", 1), flits + again + 1);
    assert_eq!(waves.time_at("sw0.port0.tx.kind", 1), NS);
    assert_eq!(waves.values("sw0.port0.rx.hunting"), [0, 1, 0]);

    for pointer in ["tx.replay.oldest", "tx.replay.resend", "tx.replay.next"] {
        assert_eq!(waves.last(&format!("gpu0.link0.{pointer}")), packets.into());
    }
    let credits = waves.values("gpu0.link0.tx.credits.vc0");
    assert_eq!((credits[0] - credits[1], credits.last()), (5, credits.first()));
    assert_eq!(waves.last("sw0.port0.tx.credit_count"), flits.into());
    let grants = count("sw0.port1.tx.packets");
    assert_eq!(waves.last("sw0.port1.crossbar.grants"), grants.into());
    assert_eq!(waves.time_at("sw0.port1.crossbar.grant", 1), grants * 5 * NS);

    // Every header's bits hold its fields, and pass the CRC.
    let (mut payload, mut headers) = (Vec::new(), 0);
    for time in (0..400).map(|slot| slot * NS) {
        let at = |name: &str| waves.at(&format!("gpu0.link0.tx.{name}"), time);
        let flit = at("flit");
        if at("kind") == 4 {
            payload.extend((0..128).rev().map(|bit| flit >> bit & 1 == 1));
            continue;
        }
        payload.extend((25..128).rev().map(|bit| flit >> bit & 1 == 1));
        assert_eq!(crc(payload.drain(..)), flit & 0x1ff_ffff, "at {time}");
        assert_eq!((flit >> 35 & 0x3ff, flit >> 45 & 0xff), (at("ack"), at("credit_count") & 0xff));
        if at("kind") == 3 {
            assert_eq!((flit >> 123, flit >> 99 & 0xfff), (at("command"), at("destination")));
            headers += 1;
        }
    }
    assert_eq!(headers, packets + again / 5);
}

#[test]
fn only_packets_too_long_for_the_wire_format_have_no_bits() {
    let folder = scenarios();
    let has_unknown_bits = |arguments: &str| {
        success(&folder, &format!("run {arguments} --wave a.vcd"));
        std::fs::read_to_string(folder.path().join("a.vcd")).unwrap().contains("\nbxx")
    };
    assert!(!has_unknown_bits("troubled.toml"));
    let long = "--set link.max_payload=512 --set workload.packet_flits=33";
    assert!(has_unknown_bits(&format!("simple.toml {long}")));
}

/// The CRC of `docs/link-protocol.md`, bit by bit.
fn crc(bits: impl Iterator<Item = bool>) -> u128 {
    bits.fold(0x1ff_ffff, |crc, bit| {
        (crc << 1 & 0x1ff_ffff) ^ if (crc >> 24 == 1) != bit { 0x172_313b } else { 0 }
    })
}

#[test]
fn patterns_and_a_window_cut_a_piece_out_of_the_whole() {
    let folder = scenarios();
    let (_, whole) = record(&folder, "run troubled.toml", "a.vcd");
    let limits =
        "--wave-match sw0.port[01].tx --wave-match *.state --wave-from 250ns --wave-to 0.5us";
    let (from, to) = (250 * NS, 500 * NS);
    let mut expected = Waves { end: to, ..Waves::default() };
    for (path, (width, changes)) in &whole.signals {
        if ["sw0.port0.tx.", "sw0.port1.tx."].iter().any(|it| path.starts_with(it))
            || path.ends_with(".state")
        {
            let first = (from, changes.iter().rfind(|it| it.0 <= from).unwrap().1.clone());
            let inside = changes.iter().filter(|it| from < it.0 && it.0 < to).cloned();
            expected
                .signals
                .insert(path.clone(), (*width, [first].into_iter().chain(inside).collect()));
        }
    }
    for file in ["b.vcd", "b.fst"] {
        assert!(
            record(&folder, &format!("run troubled.toml {limits}"), file).1 == expected,
            "{file}"
        );
    }
    let late = nvlsim(&folder, "run simple.toml --wave c.fst --wave-from 1s");
    assert_ends(late, 0, &["c.fst has no values", "before 1s"]);
}

#[test]
fn both_formats_are_whole_however_the_run_ends() {
    let folder = scenarios();
    for (status, command) in ENDINGS {
        let (run, fst) = record(&folder, command, "a.fst");
        assert_eq!(run["status"], status, "{command}");
        assert!(fst.end > 0 && fst == record(&folder, command, "a.vcd").1, "{command}");
    }
    let endless = "run simple.toml --set workload.cycles=1000000000 --timeout 200ms";
    let (run, waves) = record(&folder, endless, "a.fst");
    assert!(run["status"] == "timeout" && waves.last("sw0.port0.rx.packets") > 0);
}

#[test]
#[ignore = "needs fst2vcd"]
fn fst2vcd_reads_what_our_vcd_holds() {
    let folder = scenarios();
    let convert = || {
        let output = Command::new("fst2vcd").arg(folder.path().join("a.fst")).output();
        let output = output.expect("fst2vcd comes with GTKWave");
        assert!(output.status.success(), "{}", text(output.stderr));
        Waves::from_vcd(&output.stdout[..])
    };
    let others = [
        "run troubled.toml --wave-from 250ns --wave-to 500ns",
        "run simple.toml --wave-match *.state",
        // This one has several blocks.
        "run simple.toml --set workload.cycles=150000",
    ];
    for command in ENDINGS.map(|(_, command)| command).into_iter().chain(others) {
        let (_, ours) = record(&folder, command, "a.vcd");
        nvlsim(&folder, &format!("{command} --wave a.fst"));
        assert!(convert() == ours, "{command}");
    }
    let endless = "run simple.toml --set workload.cycles=1000000000 --timeout 200ms";
    assert!(record(&folder, endless, "a.fst").1 == convert());
}

#[test]
fn each_command_records_one_exact_simulation() {
    let folder = scenarios();
    for command in [
        "links simple.toml",
        "collective all-gather --system dgx1-v100 -b 1K -e 1K",
        "p2p --system dgx-h100 --gpus 0,1 --test write --engine sm --ways one --size 64K",
    ] {
        success(&folder, &format!("{command} --wave a.fst --wave-match gpu0.*.valid"));
        let waves = Waves::read(&folder.path().join("a.fst"));
        assert!(waves.signals.keys().any(|path| waves.time_at(path, 1) > 0), "{command}");
    }
    let large = "collective all-reduce --system dgx-h100 -b 8G -e 8G --timeout 100ms --wave a.fst";
    assert_ends(nvlsim(&folder, large), 1, &["because --wave records it", "`timeout`"]);
}

#[test]
fn bad_options_are_refused_before_the_run_and_leave_the_file_alone() {
    let folder = folder(&[("simple.toml", SIMPLE), ("a.fst", "old")]);
    for (flags, words) in [
        ("--wave a.txt", &["a.txt names no waveform format", ".fst"][..]),
        ("--wave missing/a.fst", &["--wave: cannot write missing/a.fst"]),
        (
            "--wave a.fst --wave-match sw0 --wave-match sw0.prot1.tx",
            &["`sw0.prot1.tx` matches no", "`sw0.port1.tx`"],
        ),
        ("--wave a.fst --wave-match *.stat", &["--wave-match", "`*.state`"]),
        ("--wave a.fst --wave-match sw[0", &["is not a pattern"]),
        ("--wave a.fst --wave-from 5", &["--wave-from", "has no unit"]),
        ("--wave a.fst --wave-from 2us --wave-to 2us", &["--wave-to", "not after its start"]),
        ("--wave-to 2us", &["--wave <FILE"]),
        ("--wave a.fst --set expect.nothing=1", &["expect.nothing"]),
    ] {
        let output = nvlsim(&folder, &format!("run simple.toml {flags}"));
        assert!(output.stdout.is_empty());
        assert_ends(output, 2, words);
    }
    let sweep = nvlsim(&folder, "collective all-reduce --system dgx2 -b 8 -e 32 -f 2 --wave a.fst");
    assert_ends(sweep, 2, &["records one simulation", "would run 3"]);
    assert_eq!(std::fs::read(folder.path().join("a.fst")).unwrap(), b"old");
}

/// The VCD fails in mid-run, and the FST only when it is ended.
#[test]
#[cfg(unix)]
fn a_write_that_fails_fails_the_run() {
    let folder = scenarios();
    for (file, is_stopped) in [("a.vcd", true), ("a.fst", false)] {
        let script = format!(
            "trap '' XFSZ; ulimit -f 20; \
             exec \"$0\" run simple.toml --set workload.cycles=3000 --json --wave {file}"
        );
        let mut shell = Command::new("sh");
        shell.current_dir(&folder).args(["-c", &script, env!("CARGO_BIN_EXE_nvlsim")]);
        let output = shell.output().unwrap();
        let run = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["runs"][0];
        let (messages, problem) = (run["messages"].to_string(), format!("cannot write {file}"));
        assert!(run["status"] == "failed" && messages.contains(&problem), "{messages}");
        assert_eq!(messages.contains("stopped at"), is_stopped, "{messages}");
        assert_ends(output, 1, &["`failed`", &problem]);
    }
}

#[test]
fn a_file_that_will_be_huge_is_warned_of_early_and_once() {
    let folder = scenarios();
    let scenario = nvlsim::Scenario::from_text("simple", SIMPLE).unwrap();
    let config = scenario.set("workload.cycles=20000").unwrap().resolve().unwrap();
    let mut options = WaveOptions::new(folder.path().join("a.vcd"));
    let warned_at = |options: &WaveOptions| {
        let ((warn, warnings), mut shares) = (mpsc::channel(), Vec::new());
        let wave = Wave::create(&config, options, move |it| warn.send(it).unwrap()).unwrap();
        let monitor = |fabric: &nvlsim_fabric::Fabric| {
            shares.extend(warnings.try_iter().map(|_| fabric.completion()));
            ControlFlow::Continue(())
        };
        nvlsim_verification::record(&config, Some(wave), monitor).unwrap();
        shares
    };
    assert!(warned_at(&options).is_empty());
    options.huge_bytes = std::fs::metadata(&options.path).unwrap().len() / 2;
    assert!(matches!(warned_at(&options)[..], [share] if share < 0.2));
}

#[test]
fn the_manual_lists_every_signal() {
    let page = std::fs::read_to_string(Path::new(ROOT).join("docs/waveforms.md")).unwrap();
    let (_, waves) = record(&scenarios(), "run troubled.toml --wave-to 1ns", "a.vcd");
    for path in waves.signals.keys() {
        let name = path.splitn(3, '.').last().unwrap().replace(char::is_numeric, "N");
        let (scope, last) = name.rsplit_once('.').unwrap_or_default();
        let is_listed = |row: &str| {
            row.contains(&format!("`{name}`"))
                || row.starts_with(&format!("| `{scope}.")) && row.contains(&format!("`{last}`"))
        };
        assert!(page.lines().any(is_listed), "{name}");
    }
}
