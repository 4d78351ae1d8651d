//! Which files a command's paths stand for.

use super::{Project, SYNTHETIC};

fn verdicts(project: &Project, arguments: &str) -> Vec<String> {
    let cases = project.json(arguments)["scenarios"].take();
    let words =
        |case: &serde_json::Value| format!("{} {}", case["verdict"], case["path"]).replace('"', "");
    cases.as_array().unwrap().iter().map(words).collect()
}

#[test]
fn a_scan_is_recursive_and_sorted_and_skips_what_is_no_scenario() {
    let project = Project::new(&[
        ("z.toml", SYNTHETIC),
        ("deep/er/b.v2.toml", SYNTHETIC),
        ("a.toml", "system = 'z.toml'\nseed = 2"),
        ("Cargo.toml", "[package]\nname = 'x'"),
        ("other.toml", "[system]\nname = 'x'"),
        ("lab.toml", "system = 'crossbar'\nlink.latency = '2cycles'"),
        ("wired.toml", "[topology]\ngpus = 2\nlinks = [1]"),
        ("wire.toml", include_str!("../../../examples/protocols/crc32.toml")),
        ("bench.toml", include_str!("../../../verification/rtl/benches/switch.toml")),
        (".git/hidden.toml", SYNTHETIC),
        ("._z.toml", "\0\u{5}\u{16}\u{7}"),
        (".#z.snapshot", "me@host.1"),
        ("target/CACHEDIR.TAG", ""),
        ("target/built.toml", SYNTHETIC),
    ]);
    let created = ["a", "deep/er/b.v2", "z"].map(|name| format!("created ./{name}.toml"));
    let skipped = ["Cargo", "bench", "lab", "other", "wire", "wired"]
        .map(|name| format!("skipped ./{name}.toml"));
    assert_eq!(verdicts(&project, "update ."), [&created[..], &skipped].concat());
    assert!(project.has("deep/er/b.v2.snapshot"));
    project.says("check . z.toml a.snapshot deep", 0, &["3 passed, 6 skipped."]);
    project.says(
        "check . lab.toml",
        2,
        &["ERROR lab.toml", "workload", "3 passed, 1 in error, 5 skipped."],
    );
}

#[test]
fn a_broken_scenario_is_never_skipped_and_hides_no_other() {
    let project = Project::new(&[
        ("a-syntax.toml", "system = 'crossbar\n"),
        ("b-table.toml", &SYNTHETIC.replace("workload", "worklaod")),
        ("c-system.toml", &SYNTHETIC.replace("system", "sytem")),
        ("d-no-workload.toml", "system = 'crossbar'\nexpect.wrong = 0"),
        ("e-expectation.toml", &format!("{SYNTHETIC}expect.cylces = 1")),
        ("f-point.toml", &format!("{SYNTHETIC}sweep.vary = ['switch.buffer_flits=64,2']")),
        ("g-emptied.toml", ""),
        ("g-emptied.snapshot", ""),
        ("z.toml", SYNTHETIC),
    ]);
    project.says(
        "update .",
        2,
        &[
            "1 created, 7 in error.",
            "a-syntax.toml:1",
            "[workload]",
            "`cycles`",
            "switch.buffer_flits=2",
        ],
    );
    project.says(
        "check . absent.toml",
        2,
        &["passed ./z.toml", "1 passed, 1 missing, 7 in error.", "no such file"],
    );
}

#[test]
fn nothing_to_compare_is_a_failure() {
    let project =
        Project::recorded(&[("a/s.toml", SYNTHETIC), ("b/lab.toml", "system = 'crossbar'")]);
    for verb in ["check", "update"] {
        project.says(&format!("{verb} a b"), 1, &["MISSING b", "no scenario"]);
    }
    std::fs::rename(project.0.path().join("a/s.toml"), project.0.path().join("a/t.toml")).unwrap();
    project.says("check a", 1, &["ORPHAN a/s.snapshot", "MISSING a/t.toml", "snapshot update"]);
    project.says("update a", 0, &["ORPHAN a/s.snapshot", "created a/t.toml"]);
    project.says("check a", 1, &["1 passed, 1 orphaned."]);
}

#[cfg(unix)]
#[test]
fn a_pipe_with_a_scenario_s_name_is_not_waited_for() {
    let project = Project::recorded(&[("s.toml", SYNTHETIC)]);
    let made = std::process::Command::new("mkfifo").arg(project.0.path().join("p.toml")).status();
    assert!(made.unwrap().success());
    project.says("check .", 0, &["skipped ./p.toml: not a regular file"]);
    project.says("check p.toml", 2, &["p.toml: is not a scenario"]);
}

#[cfg(unix)]
#[test]
fn links_are_followed_once_and_never_upwards() {
    let project = Project::new(&[
        ("in/real/s.toml", SYNTHETIC),
        ("beside/t.toml", SYNTHETIC),
        ("out.toml", SYNTHETIC),
    ]);
    for (link, target) in [
        ("in/alias", "real"),
        ("in/real/loop", ".."),
        ("in/up", ".."),
        ("in/self", "self"),
        ("in/more", "../beside"),
        ("beside/back", "../in"),
        ("in/dangling.toml", "absent"),
    ] {
        std::os::unix::fs::symlink(target, project.0.path().join(link)).unwrap();
    }
    let expected = ["error in/dangling.toml", "created in/more/t.toml", "created in/real/s.toml"];
    assert_eq!(verdicts(&project, "update in"), expected);
}
