//! The program as a user meets it.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const COLLECTIVE: &str = "system = \"dgx-h100\"\n[workload]\nkind = \"collective\"\nsize = 64\n";

fn nvlsim(folder: impl AsRef<Path>, arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_nvlsim"))
        .current_dir(&folder)
        .args(arguments.split_whitespace())
        .output()
        .unwrap()
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

fn success(folder: impl AsRef<Path>, arguments: &str) -> String {
    let output = nvlsim(folder, arguments);
    assert!(output.status.success(), "{arguments}: {}", text(output.stderr));
    text(output.stdout)
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }
    folder
}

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

#[track_caller]
fn assert_ends(output: Output, status: i32, words: &[&str]) {
    let errors = text(output.stderr);
    assert!(
        output.status.code() == Some(status) && words.iter().all(|word| errors.contains(word)),
        "{words:?}: {errors}"
    );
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
fn bad_input_names_its_file_line_key_and_remedy() {
    for (lines, key, remedy) in [
        ("[link]\nlatancy = \"1ns\"", "link.latancy", "link.latency"),
        ("[link]\nlatency = \"100GB\"", "link.latency", "100ns"),
        ("[switch]\nbuffer_flits = 4", "switch.buffer_flits", "or more"),
        ("[link]\nreplay_flits = 4", "link.replay_flits", "or more"),
        ("[switch]\nports = 32", "switch.ports", "raise `switch.ports` to 40"),
        ("[topology]\nlinks = [9]", "topology.links", "raise `switch.ports` to 72"),
        ("[switch]\nvcs = 1", "switch.vcs", "2 or more"),
        ("[link]\nflit_bytes = 24", "link.flit_bytes", "16 or 32"),
        ("[link]\nreplay_timeout = \"10ns\"", "link.replay_timeout", "leave it out"),
        ("dtype = \"f32\"\ngpus = 9", "workload.gpus", "fewer ranks"),
        ("[[fault]]\ntarget = \"gpu0.link18\"\nkind = \"down\"", "fault.target", "gpu0.link17"),
        ("[[fault]]\nlane = 1\ntarget = \"sw0\"\nkind = \"down\"", "fault.lane", "it takes: at"),
        ("[[link.override]]\nflit_bytes = 32\ntarget = \"sw0\"", "link.flit_bytes", "[link]"),
        ("[link]\nppm = 100", "link.ppm", "marker_interval"),
        ("[expect]\nbusbw = 1", "expect.busbw", "busbw_gbs"),
        ("[[fault]]\ntarget = \"gpu9\"\nkind = \"drop\"", "fault.target", "gpu7"),
    ] {
        let folder = folder(&[("bad.toml", &format!("{COLLECTIVE}{lines}\n"))]);
        assert_ends(
            nvlsim(&folder, "run bad.toml"),
            2,
            &["error: bad.toml:6:", key, "help: ", remedy],
        );
    }
}

#[test]
fn bad_flags_and_files_are_refused() {
    let uneven = "system = 'dgx-h100'\nworkload = { kind = 'collective', inputs = [[1, 2], [3]] }";
    let folder = folder(&[
        ("ok.toml", COLLECTIVE),
        ("loop.toml", "system = 'loop.toml'"),
        ("uneven.toml", uneven),
    ]);
    for (arguments, words) in [
        ("run missing.toml", "missing.toml"),
        ("run loop.toml", "in a circle"),
        ("run uneven.toml", "rank 0 brings 2 elements and rank 1 brings 1"),
        ("run ok.toml --system dgx-h10", "did you mean `dgx-h100`?"),
        ("run ok.toml --set link.ber=2", "--set link.ber=2: link.ber"),
        ("run ok.toml --set workload.size=6", "use 4 or 8"),
        ("collective all-reduce", "--system"),
        ("collective all-gathr --system dgx-h100", "all-gather"),
        ("collective reduce --system dgx-h100 -g 4 -r 4", "-r 4"),
        ("collective reduce --system dgx-h100 -r all --set workload.root=1", "`-r` sets it too"),
        ("collective reduce --system dgx-h100 -g 4,9", "gpu9"),
        ("collective reduce --system dgx-h100 -o all --algo nvls", "cannot compute the prod"),
        ("collective reduce --system dgx-h100 -b 1M -e 1G -d all -o all -r all", "at most 100000"),
        ("collective alltoall --system dgx1-v100", "have no path"),
        ("collective all-reduce --system dgx-h100 -b 65G", "workload.size"),
        ("collective all-reduce --system dgx-h100 -b 8G -c 1", "check a smaller size"),
        ("collective all-reduce --system dgx-h100 --set workload.size=8", "-b and -e"),
    ] {
        assert_ends(nvlsim(&folder, arguments), 2, &[words]);
    }
}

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
    assert_eq!(table.lines().count(), 1 + 2 * 144);
}

#[test]
fn a_setting_without_effect_gets_a_warning() {
    let folder = folder(&[("s.toml", &format!("{COLLECTIVE}load = 0.1\n"))]);
    assert_ends(nvlsim(&folder, "run s.toml"), 0, &["warning: s.toml:5:", "workload.load"]);
    let flags = "--set link.override=[{target='gpu0',wake_time='1us'}]";
    assert_ends(
        nvlsim(&folder, &format!("run s.toml {flags}")),
        0,
        &["link.wake_time", "never sleep"],
    );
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

/// `make docs` rewrites the page.
#[test]
fn the_parameter_reference_is_current() {
    let page = format!(
        "# Parameters\n\nEvery key of a [scenario](scenarios.md). Defaults are assumed values, which presets override;\n\
         `nvlsim show` gives a system's own. `make docs` generates this page from `fabric/src/keys/`.\n\n{}",
        nvlsim_settings::reference(&nvlsim_fabric::Policies::new().parameters())
    );
    let path = Path::new(ROOT).join("docs/parameters.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run `make docs`");
}
