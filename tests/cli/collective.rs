//! `nvlsim collective`.

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{ROOT, assert_ends, folder, nvlsim, success, text};

/// A folder with `plain.toml`, a system that no calibration moves.
fn plain() -> TempDir {
    let system = "topology = { gpus = 8, links = [2] }\nswitch.vcs = 2\n\
        [collective]\nlaunch = '5us'\nll128.setup = '1us'\nsimple.setup = '1us'\nnvls.setup = '3us'";
    folder(&[("plain.toml", system)])
}

/// The rows of a table of nccl-tests, without the columns of times and bandwidths.
fn rows(table: &str) -> Vec<String> {
    let row = |line: &str| {
        let columns: Vec<_> = line.split_whitespace().collect();
        assert_eq!(columns.len(), 13, "{line}");
        [0, 1, 2, 3, 4, 8, 12].map(|column| columns[column]).join(" ")
    };
    table.lines().filter(|line| !line.starts_with('#')).map(row).collect()
}

#[test]
fn the_table_is_that_of_nccl_tests_on_any_number_of_threads() {
    let [one, three] = [1, 3].map(|threads| success(plain(), &format!("collective all_reduce_perf --system plain.toml -g 4,5,6,7 -b 8 -e 32K -f 64 -n 20 -w 5 --threads {threads}")));
    assert_eq!(one, three);
    insta::assert_snapshot!(one);
}

#[test]
fn each_collective_has_the_columns_and_the_rounding_of_nccl_tests() {
    for (name, expected) in [
        ("all_reduce_perf", ["8 2 float sum -1 0 0", "1000 250 float sum -1 0 0"]),
        ("all_gather_perf", ["0 0 float none -1 0 0", "960 80 float none -1 0 0"]),
        ("reduce_scatter_perf", ["0 0 float sum -1 0 0", "960 80 float sum -1 0 0"]),
        ("alltoall_perf", ["0 0 float none -1 0 N/A", "960 80 float none -1 0 N/A"]),
        ("broadcast_perf", ["8 2 float none 0 0 0", "1000 250 float none 0 0 0"]),
        ("reduce_perf", ["8 2 float sum 0 0 0", "1000 250 float sum 0 0 0"]),
        ("sendrecv_perf", ["8 2 float sum -1 0 N/A", "1000 250 float sum -1 0 N/A"]),
    ] {
        let table = success(
            plain(),
            &format!("collective {name} --system plain.toml -g 3 -b 10 -e 1000 -f 100"),
        );
        assert_eq!(rows(&table), expected, "{name}");
        assert!(table.ends_with(&format!("concluded: {name}\n")));
    }
}

#[test]
fn all_stands_for_every_type_operation_and_root() {
    let command = "collective reduce --system plain.toml -g 2 -b 8 -e 16 -f 2 -d all -o all -r all";
    let rows = rows(&success(plain(), command));
    assert_eq!(rows.len(), 12 * 6 * 2 * 2);
    assert_eq!(
        [0, 1, 2, 4, 23, 24].map(|row| &rows[row]),
        [
            "8 8 int8 sum 0 0 0",
            "16 16 int8 sum 0 0 0",
            "8 8 int8 sum 1 0 0",
            "8 8 int8 prod 0 0 0",
            "16 16 int8 mulsum 1 0 0",
            "8 8 uint8 sum 0 0 0"
        ]
    );
    let moving = nvlsim(plain(), "collective all-gather --system plain.toml -e 1K -o all -r all");
    assert_ends(moving, 0, &["-o all: has no effect", "-r all: has no effect"]);
}

#[test]
fn extrapolated_sizes_are_marked_unless_exact_is_asked_for() {
    let command =
        "collective send-recv --system dgx-h100 -g 2 -b 1K -e 64M -f 65536 --proto simple";
    let table = success(ROOT, command);
    let lines: Vec<_> = table.lines().skip_while(|line| line.starts_with('#')).collect();
    assert!(lines[1].starts_with("# Extrapolated from here on"), "{table}");
    assert!(table.contains("# Extrapolated         : times at 67108864 B"), "{table}");
    assert!(table.contains(": direct/simple from 1024 to 67108864 B"), "{table}");
    assert_eq!(rows(&table)[1], "67108864 16777216 float sum -1 N/A N/A");

    let exact: Value =
        serde_json::from_str(&success(ROOT, &format!("{command} --exact --json"))).unwrap();
    let run = &exact["runs"][1];
    assert_eq!(
        (&run["metrics"]["extrapolated"], &run["config"]["workload"]["exact"]),
        (&false.into(), &true.into())
    );
}

#[test]
fn a_slow_exact_run_says_so_before_it_starts() {
    for (flags, reason) in [("--exact", "--exact"), ("--set link.ber=1e-9", "it has bit errors")] {
        let command =
            format!("collective all-reduce --system dgx-h100 -b 8G --timeout 50ms {flags}");
        assert_ends(
            nvlsim(ROOT, &command),
            1,
            &[&format!("because {reason}"), "minutes", "`timeout`"],
        );
    }
}

#[test]
fn a_sweep_of_many_sizes_on_a_large_system_starts_at_once() {
    let command =
        "collective all-reduce --system gb200-nvl576 -g 2 -b 8 -e 400000 -i 8 --timeout 1ms";
    assert_ends(nvlsim(ROOT, command), 1, &["the time ran out before 499"]);
}

#[test]
fn json_has_a_run_for_each_size_and_the_same_bytes_under_any_schedule() {
    let command = "collective all-reduce --system dgx-h100 -b 6 -e 24 -f 2 -d bf16 --json";
    let json = success(ROOT, command);
    for other in ["", "--set kernel.schedule=every-cycle", "--set kernel.shuffle=true"] {
        assert!(success(ROOT, &format!("{command} {other}")) == json, "{other}");
    }
    let results: Value = serde_json::from_str(&json).unwrap();
    let run = &results["runs"][2];
    assert_eq!((&results["format"], &run["status"]), (&1.into(), &"ok".into()));
    assert_eq!(
        (&run["metrics"]["size_bytes"], &run["metrics"]["checked"]),
        (&24.into(), &96.into())
    );
    assert_eq!(run["config"]["workload"]["dtype"], "bfloat16");
    assert!(run["counters"]["sw0.port3.tx.flits"].is_u64());
}

#[test]
fn ranges_of_gpus_are_ranks_in_order() {
    let table =
        |gpus| success(plain(), &format!("collective reduce --system plain.toml -e 8 -g {gpus}"));
    assert_eq!(table("4-6,2-0"), table("4,5,6,2,1,0"));
    assert!(table("3-2").contains("Rank  0 Group  0 Pid      0 on nvlsim device  3"));
}

#[test]
fn all_skips_the_pairs_that_cannot_run_and_names_them() {
    let sweep = |flags| {
        let output =
            nvlsim(ROOT, &format!("collective all-reduce --system dgx-h100 -g 2 -e 64 {flags}"));
        assert!(output.status.success(), "{}", text(output.stderr));
        (rows(&text(output.stdout)), text(output.stderr))
    };
    let (rows, notes) = sweep("--algo nvls -d all -o all");
    let skipped = notes.lines().filter(|line| line.starts_with("  "));
    assert_eq!(rows.len() + skipped.map(|line| line.split(',').count()).sum::<usize>(), 12 * 6);
    assert!(rows.contains(&"64 16 float sum -1 0 0".to_owned()), "{rows:?}");
    assert!(
        notes.contains("a switch cannot compute") && notes.contains("\n  float prod, "),
        "{notes}"
    );

    // The default type is among those that cannot.
    let (rows, notes) = sweep("-d all -o xor");
    assert!(rows.len() == 6 && notes.contains("\n  float\n"), "{rows:?} {notes}");
}

#[test]
fn the_footer_tells_wrong_data_from_a_run_that_did_not_finish() {
    let table = |flags| {
        let output = nvlsim(ROOT, &format!("collective all-reduce --system dgx-h100 {flags}"));
        assert_eq!(output.status.code(), Some(1));
        text(output.stdout)
    };
    let stopped = table("-b 8G --exact --timeout 50ms");
    assert!(stopped.contains("values : 0 INCOMPLETE") && !stopped.contains("FAILED"), "{stopped}");
    assert!(stopped.contains("Avg bus bandwidth    : N/A"), "{stopped}");
    let wrong = table("-e 64 --algo ring --proto ll --set fault=[{target='gpu1',kind='corrupt'}]");
    assert!(wrong.contains(" FAILED\n") && !wrong.contains(": 0 FAILED"), "{wrong}");
}

#[test]
fn a_bus_bandwidth_beyond_the_links_has_the_wire_s_rate_beside_it() {
    let table = success(ROOT, "collective all-reduce --system dgx-h100 --algo nvls -b 8G -e 8G");
    let line = table.lines().find(|line| line.starts_with("# Peak bus bandwidth")).unwrap();
    let rates: Vec<f64> = line.split([' ', ',']).filter_map(|word| word.parse().ok()).collect();
    assert!(line.contains("GB/s on the wire") && rates[0] > 450.0 && rates[1] < 450.0, "{line}");
}
