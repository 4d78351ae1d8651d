//! What `update` writes and refuses, and which stored files `check` can read.

use std::fs::read_to_string;

use super::{Project, SYNTHETIC};
use crate::harness::{COLLECTIVE, ROOT};

#[test]
fn a_snapshot_is_short_and_the_same_from_any_folder_and_checkout() {
    let protocol = read_to_string(format!("{ROOT}/examples/protocols/default.toml")).unwrap();
    let scenario = format!("link.protocol = 'wire.toml'\n{COLLECTIVE}");
    let here = Project::recorded(&[("s.toml", &scenario), ("wire.toml", &protocol)]);
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let there = Project::new(&[
        ("a/s.toml", &windows(&scenario.replace("dgx-h100", "DGX_H100"))),
        ("a/wire.toml", &windows(&protocol)),
    ]);
    there.says(&format!("update {}", there.0.path().display()), 0, &[]);
    let recorded = here.read("s.snapshot");
    assert_eq!(there.read("a/s.snapshot"), recorded);
    assert!(recorded.lines().count() <= 80, "{recorded}");
    assert!(recorded.lines().all(|line| line.len() <= 100), "{recorded}");

    let utf16: Vec<_> = windows(&recorded).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [utf16, windows(&recorded).into_bytes()] {
        there.write("a/s.snapshot", saved);
        assert!(!there.says("check a", 0, &["1 passed"]).contains("changed"));
        there.says("update a", 0, &["1 unchanged"]);
    }
    assert_eq!(there.read("a/s.snapshot"), windows(&recorded));
}

#[test]
fn update_rewrites_a_file_for_a_new_release_but_not_for_a_new_build() {
    let project = Project::recorded(&[("s.toml", SYNTHETIC)]);
    let recorded = project.read("s.snapshot");
    let other_build = format!("model = \"{}+abc\"", env!("CARGO_PKG_VERSION"));
    project.replace_line("s.snapshot", "model", &other_build);
    project.says("update .", 0, &["1 unchanged"]);
    assert!(project.read("s.snapshot").contains(&other_build));
    project.replace_line("s.snapshot", "model", "model = '0.0.1+abc'");
    project.says("check .", 0, &["version differs"]);
    project.says("update .", 0, &["1 updated", "from 0.0.1+abc"]);
    assert_eq!(project.read("s.snapshot"), recorded);
}

/// The stored files are never rewritten. They hold only results that no calibration moves, so that
/// every other metric and setting is one that a later release has added.
#[test]
fn files_of_format_1_still_pass_and_still_guard() {
    let project = Project::new(&[
        ("single.toml", include_str!("format-1/single.toml")),
        ("single.snapshot", include_str!("format-1/single.snapshot")),
        ("sizes.toml", include_str!("format-1/sizes.toml")),
        ("sizes.snapshot", include_str!("format-1/sizes.snapshot")),
    ]);
    let said =
        project.says("check .", 0, &["2 passed", "Not in the snapshot, and so not checked: "]);
    assert!(!said.contains("changed"), "{said}");
    project.replace("single.toml", "[[1, ", "[[2, ");
    project.replace("sizes.toml", "gpus = 2", "gpus = 4");
    let words = [
        "2 failed",
        "\nrank1 60 values, digest ",
        "workload.size=1KiB checked 512 1024 +100.00%",
        "workload.gpus 2 4",
    ];
    project.says("check .", 1, &words);
}

#[test]
fn a_damaged_snapshot_is_an_error_that_update_mends() {
    let project = Project::recorded(&[("s.toml", SYNTHETIC)]);
    let good = project.read("s.snapshot");
    let conflict = "<<<<<<< HEAD\nwrong = 0\n=======\nwrong = 1\n>>>>>>> other\n";
    for (damaged, words) in [
        (
            good.replace("[results]\n", &format!("[results]\n{conflict}")),
            "s.snapshot:6: the snapshot has merge-conflict marks",
        ),
        (good.replace("status = \"ok\"", "status = ok"), "s.snapshot:6: the snapshot is damaged"),
        (good.replace("status = \"ok\"", ""), "no `status`"),
        (good[..good.find("\npackets").unwrap()].to_owned(), "missing field `settings`"),
        (String::new(), "no line `format = 1`"),
        ("\0\u{1}binary".to_owned(), "no line `format = 1`"),
    ] {
        project.write("s.snapshot", damaged);
        project.says("check .", 2, &["ERROR ./s.toml", words, "help: "]);
        project.says("update .", 0, &["updated ./s.toml", "replaced"]);
        assert_eq!(project.read("s.snapshot"), good);
    }
}

#[test]
fn a_newer_format_is_neither_read_nor_replaced() {
    let newer = "format = 2\nwho knows what follows\n";
    let project = Project::new(&[("s.toml", SYNTHETIC), ("s.snapshot", newer)]);
    for verb in ["check", "update"] {
        project.says(&format!("{verb} ."), 2, &["has format 2", "use a newer nvlsim"]);
    }
    assert_eq!(project.read("s.snapshot"), newer);
}

#[test]
fn update_refuses_a_run_that_is_not_ok_unless_that_is_expected() {
    let safe = read_to_string(format!("{ROOT}/examples/deadlock.toml")).unwrap();
    let safe = safe + "warmup_cycles = 0\ncycles = 2000\n";
    let project = Project::recorded(&[("a.toml", &safe)]);
    let recorded = project.read("a.snapshot");
    let stalling = safe.replace("[switch]", "[routing]\nallow_deadlock = true\n[switch]\nvcs = 2");
    project.write("a.toml", &stalling);
    project.write("b.toml", SYNTHETIC);
    project.write("c.toml", format!("{SYNTHETIC}expect.cycles = 5"));
    let words = [
        "REFUSED ./a.toml",
        "status `stalled`",
        "created ./b.toml",
        "REFUSED ./c.toml",
        "should be 5",
    ];
    project.says("update .", 1, &words);
    assert!(project.read("a.snapshot") == recorded && !project.has("c.snapshot"));
    project.says("check a.toml", 1, &["status ok stalled", "switch.vcs 4 2"]);

    project.write("a.toml", stalling + "[expect]\nstatus = 'stalled'");
    project.says("update a.toml", 0, &["status ok stalled"]);
    project.says("check a.toml", 0, &["1 passed"]);
    project.write("b.toml", project.read("c.toml"));
    project.says("check b.toml", 1, &["should be 5"]);
}

#[test]
fn a_run_that_timed_out_is_never_recorded() {
    let endless = SYNTHETIC.replace("cycles = 1000", "cycles = 1e11") + "expect.status = 'timeout'";
    let project = Project::new(&[("a.toml", &endless), ("b.toml", &endless)]);
    project.says("update . --timeout 100ms --threads 1", 1, &["2 refused", "time ran out"]);
    assert!(!project.has("a.snapshot") && !project.has("b.snapshot"));
}
