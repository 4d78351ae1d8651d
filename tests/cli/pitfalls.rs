//! `docs/pitfalls.md`, and those of its cases that need a process of their own.

use std::io::Read;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::harness::{ROOT, assert_ends, folder, nvlsim, success};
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

#[test]
fn memory_follows_the_data_in_flight_and_not_the_queue() {
    let [few, many] = [100, 10_000].map(|count| {
        // Each is simulated and carries its own data. The 72 links make the JSON long enough.
        let (run, peak) = with_peak_memory(&format!(
            "system = 'dgx-h100'\ntopology.gpus = 4\nworkload = {{ kind = 'graph', check = true }}\n\
             group = [{{ name = 'pair', gpus = [0, 1] }}]\nop = [{}]",
            vec!["{ collective = 'all-reduce', group = 'pair', size = 512, repeat = 10 }"; count / 10].join(",")
        ));
        let metrics = &run["metrics"];
        assert!(metrics["simulated_transfers"] == count && metrics["checked"] == 256 * count);
        peak
    });
    // Their inputs and results alone would take 20 MiB, and a page for each 160 MiB.
    assert!(many <= few.map(|kib| kib + 10 * 1024), "{few:?} {many:?}");
}

#[test]
fn a_collective_of_no_bytes_does_nothing_and_the_next_runs() {
    for kind in ["all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast"] {
        let next = format!("{{ collective = '{kind}', size = '1KiB' }}");
        let start =
            "system = 'dgx-h100'\ntopology = { gpus = 4, links = [2] }\nworkload.kind = 'graph'";
        let folder = folder(&[
            ("alone.toml", &format!("{start}\nop = [{next}]")),
            (
                "after.toml",
                &format!("{start}\nop = [{{ collective = '{kind}', size = 0 }}, {next}]"),
            ),
        ]);
        for check in [false, true] {
            let [alone, after] = ["alone", "after"].map(|name| {
                let command = format!("run {name}.toml --json --set workload.check={check}");
                serde_json::from_str::<Value>(&success(&folder, &command)).unwrap()["runs"][0]
                    .take()
            });
            let [one, both] = [&alone, &after].map(|run| &run["metrics"]);
            assert!(both["transfers"] == 2 && both["checked"] == one["checked"], "{kind}");
            assert_eq!(both["checked"].as_u64() > Some(0), check);
            let times =
                [&alone, &after].map(|run| run["operations"][0]["total_us"].as_f64().unwrap());
            assert!((times[1] / times[0] - 1.0).abs() < 0.01, "{kind}: {times:?}");
        }
    }
}

/// A folder whose `s.toml` replays an NCCL log of one call, to which each rank brings its `counts` floats.
fn logged(call: &str, counts: &[u32]) -> tempfile::TempDir {
    let ranks = counts.len();
    let lines = counts.iter().enumerate().map(|(rank, count)| {
        let start = format!("host:1{rank}:2{rank} [{rank}] NCCL INFO");
        format!(
            "{start} ncclCommInitRank comm 0x1{rank} rank {rank} nranks {ranks} cudaDev {rank} busId 1 \
             commId 0xabc - Init COMPLETE\n\
             {start} {call}: opCount 0 sendbuff 0x1 recvbuff 0x2 count {count} datatype 7 op 0 root 0 \
             comm 0x1{rank} [nranks={ranks}] stream 0x3\n"
        )
    });
    let scenario = "system = 'dgx-h100'\nworkload = { kind = 'nccl-log', path = 'n.log' }";
    folder(&[("s.toml", scenario), ("n.log", &lines.collect::<String>())])
}

#[test]
fn a_traced_rank_with_another_size_is_refused_by_name() {
    for (counts, words) in [
        (
            [1024, 1022, 1022, 1022],
            ["rank 0 has all-reduce of 4096 B", "rank 1 has all-reduce of 4088 B"],
        ),
        (
            [1022, 1022, 1022, 1024],
            ["rank 0 has all-reduce of 4088 B", "rank 3 has all-reduce of 4096 B"],
        ),
    ] {
        assert_ends(nvlsim(logged("AllReduce", &counts), "run s.toml"), 2, &words);
    }
}

#[test]
fn a_logged_count_is_for_one_rank_and_is_reported_as_the_total() {
    for (call, kind) in [("AllGather", "all-gather"), ("ReduceScatter", "reduce-scatter")] {
        let folder = logged(call, &[256; 4]);
        let [traced, plain] =
            ["run s.toml", &format!("collective {kind} --system dgx-h100 -g 4 -b 4K -e 4K")]
                .map(|command| success(&folder, &format!("{command} --json")))
                .map(|json| serde_json::from_str::<Value>(&json).unwrap()["runs"][0].take());
        assert_eq!(traced["operations"][0]["size_bytes"], 4096);
        assert_eq!(traced["metrics"]["time_us"], plain["metrics"]["time_us"]);
    }
}
