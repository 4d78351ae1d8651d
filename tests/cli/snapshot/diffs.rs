//! What `check` fails and passes, and how it says why.

use super::{Project, SYNTHETIC};
use crate::harness::{COLLECTIVE, ROOT};

#[test]
fn one_more_cycle_of_link_latency_fails_and_is_named() {
    let synthetic = "{ kind = 'synthetic', load = 0.2, warmup_cycles = 500, cycles = 1000 }";
    let collective = "{ kind = 'collective', size = '1KiB', gpus = 4, algorithm = 'ring' }";
    for (system, cycles, workload, metric) in [
        ("'crossbar'\nswitch.ports = 4", 1, synthetic, "latency_mean_cycles"),
        ("'crossbar'\nswitch = { ports = 4, vcs = 2 }", 1, collective, "time_us"),
        ("'dgx-h100'", 148, synthetic, "latency_mean_cycles"),
        ("'dgx-h100'", 148, collective, "time_us"),
    ] {
        let [before, after] = [cycles, cycles + 1]
            .map(|cycles| format!("{cycles}cycle{}", if cycles == 1 { "" } else { "s" }));
        let scenario =
            format!("link.latency = '{before}'\nworkload = {workload}\nsystem = {system}");
        let project = Project::recorded(&[("s.toml", &scenario)]);
        project.says("check s.toml", 0, &["passed s.toml\n\n1 passed.\n"]);
        project.replace("s.toml", &before, &after);

        let moved = project.json("check s.toml")["scenarios"][0]["moved"].take();
        let moved = moved.as_array().unwrap().iter().find(|it| it["name"] == metric).unwrap();
        let [from, to] = ["snapshot", "now"].map(|side| moved[side].as_f64().unwrap());
        assert!(to > from, "{moved}");
        let row = format!("\n{metric} {from:?} {to:?} {:+.2}%\n", (to / from - 1.0) * 100.0);
        let cause = format!(
            "1 setting changed:\nsetting snapshot now set by\nlink.latency {before} {after} s.toml:1\n"
        );
        let said =
            project.says("check s.toml", 1, &["FAILED s.toml", &row, &cause, "snapshot update"]);
        assert!(!said.contains("version"), "{said}");

        project.says("update s.toml", 0, &["updated s.toml", &row, &cause]);
        project.says("check s.toml", 0, &["1 passed"]);
    }
}

#[test]
fn a_change_is_traced_to_a_system_file_a_preset_or_a_default() {
    let scenario = SYNTHETIC.replace("crossbar", "lab.toml");
    let project =
        Project::recorded(&[("s.toml", &scenario), ("lab.toml", "system = 'crossbar'\n")]);
    project.write("lab.toml", "system = 'crossbar'\nlink.latency = '2cycles'\n");
    project.says("check s.toml", 1, &["link.latency 1cycle 2cycles lab.toml:2\n"]);

    // As if a release with another preset and another default had recorded it.
    project.says("update s.toml", 0, &[]);
    project.write("lab.toml", "system = 'crossbar'\n");
    project.replace("s.snapshot", "seed = 1", "seed = 7");
    project.replace_line("s.snapshot", "model", "model = '0.0.1+abc'");
    let words = [
        "link.latency 2cycles 1cycle the preset crossbar\n",
        "seed 7 1 the default\n",
        "The model's version differs: the snapshot is from 0.0.1+abc, and this is ",
    ];
    project.says("check s.toml", 1, &words);
}

#[test]
fn a_changed_setting_that_moves_nothing_is_told_and_passes() {
    let late = "[[fault]]\ntarget = 'gpu0.link0'\nkind = 'down'\nat = '1ms'\n";
    let project =
        Project::recorded(&[("s.toml", &format!("kernel.watchdog = '1ms'\n{SYNTHETIC}"))]);
    project.write("s.toml", SYNTHETIC);
    project.says("check .", 0, &["changed, but no result moved", "kernel.watchdog 1ms (not set)"]);
    project.write("s.toml", format!("{COLLECTIVE}{late}"));
    project.says("update .", 0, &["fault[1].at (not recorded) 1ms"]);
    project.replace("s.toml", "1ms", "2ms");
    project.says("check .", 0, &["fault[1].at 1ms 2ms ./s.toml:8"]);
}

#[test]
fn tolerances_go_by_metric_then_overall_and_flags_override_the_file() {
    let project = Project::recorded(&[("s.toml", SYNTHETIC)]);
    project.replace("s.snapshot", "\ncycles = 1000\n", "\ncycles = 800\n");
    for (table, flags, status) in [
        ("", "", 1),
        ("", "--tolerance 25%", 0),
        ("", "--tolerance 24.9%", 1),
        ("", "--tolerance cycles=200", 0),
        ("", "--tolerance cycles=199", 1),
        ("", "--tolerance time_us=any", 1),
        ("", "--tolerance Cycles=1% --tolerance 50%", 1),
        ("tolerance = '25%'", "", 0),
        ("tolerance = '25%'", "--tolerance 0", 1),
        ("tolerance = '25%'\nmetrics.cycles = 0", "", 1),
        ("metrics.cycles = '25%'", "--tolerance 1%", 0),
        ("metrics = { cycles = '1%', time_us = 1 }", "--tolerance cycles=any", 0),
    ] {
        project.write("s.toml", format!("{SYNTHETIC}[snapshot]\n{table}"));
        let how = if status == 0 { "moved within tolerance:" } else { "1 result moved:" };
        project.says(
            &format!("check . {flags}"),
            status,
            &[how, "cycles 800 1000 +25.00%", "No setting changed"],
        );
    }
}

#[test]
fn a_tolerance_that_cannot_apply_is_refused() {
    let project = Project::recorded(&[("s.toml", SYNTHETIC)]);
    for (flags, words) in [
        ("latency_mean_cycle=1%", "did you mean `latency_mean_cycles`?"),
        ("status=any", "status is always compared exactly"),
        ("bottleneck=5%", "is not a number"),
        ("5", "could be a fraction or a percentage"),
        ("cycles=-1", "is not a tolerance"),
        ("1% --tolerance 2%", "is given twice"),
    ] {
        project.says(&format!("check . --tolerance {flags}"), 2, &["--tolerance", words]);
    }
    project.write("s.toml", format!("{SYNTHETIC}[snapshot.metrics]\nacepted_load = '1%'"));
    for verb in ["check", "update"] {
        project.says(&format!("{verb} ."), 2, &["s.toml:4", "did you mean `accepted_load`?"]);
    }
}

#[test]
fn no_percentage_covers_zero_text_status_nan_or_a_vanished_metric() {
    let project = Project::recorded(&[("s.toml", SYNTHETIC)]);
    let recorded = project.read("s.snapshot");
    for (key, line, row, remedy) in [
        ("cycles", "cycles = 0", "cycles 0 1000 from zero", Some("cycles=1000")),
        ("cycles", "cycles = nan", "cycles nan 1000", Some("cycles=any")),
        ("cycles", "cycles = inf", "cycles inf 1000", Some("cycles=any")),
        ("bottleneck", "bottleneck = 'fog'", "bottleneck fog ", Some("bottleneck=any")),
        (
            "extrapolated",
            "extrapolated = true",
            "extrapolated true false",
            Some("extrapolated=any"),
        ),
        ("status", "status = 'stalled'", "status stalled ok", None),
        ("cycles", "gone_us = 1.5", "gone_us 1.5 (no longer reported)", None),
    ] {
        project.write("s.snapshot", &recorded);
        project.replace_line("s.snapshot", key, line);
        project.says("check . --tolerance 1000000%", 1, &[row]);
        if let Some(remedy) = remedy {
            project.says(&format!("check . --tolerance {remedy}"), 0, &["within tolerance"]);
        }
    }
    project.says("check . --tolerance gone_us=any", 1, &["no longer reported"]);
}

#[test]
fn outputs_are_exact_however_long_or_strange() {
    let scenario = |dtype: &str, first: &str, second: &str| {
        let workload =
            format!("kind = 'collective'\ndtype = '{dtype}'\ninputs = [[{first}], [{second}]]");
        format!("system = 'dgx-h100'\n[workload]\n{workload}\n")
    };
    let many = "1, ".repeat(200);
    let project = Project::recorded(&[
        ("long.toml", &scenario("int32", &format!("{many}5"), &format!("{many}1"))),
        ("nan.toml", &scenario("float", "nan, inf, -0.0, 1.5", "1, 1, -0.0, 1")),
        ("wide.toml", &scenario("uint64", "'18446744073709551614'", "1")),
        ("script.toml", &std::fs::read_to_string(format!("{ROOT}/examples/fence.toml")).unwrap()),
    ]);
    assert!(project.read("nan.snapshot").contains("rank1 = [nan, inf, -0.0, 2.5]\n"));
    assert!(project.read("wide.snapshot").contains("rank0 = [\"18446744073709551615\"]\n"));
    assert!(project.read("long.snapshot").contains("rank0 = \"201 values, digest "));
    assert!(!project.says("check .", 0, &["4 passed"]).contains("changed"));
    project.replace("long.toml", "5]", "6]");
    project.replace("nan.toml", "-0.0", "0.0");
    project.replace("wide.toml", "614", "613");
    project.write("script.toml", project.read("script.toml").replace("3, 4]", "3, 5]"));
    let words = ["4 failed", "rank0 [nan, inf, -0.0, 2.5] [nan, inf, 0.0, 2.5]", "\nstep5 "];
    project.says("check . --tolerance 50%", 1, &words);
}

#[test]
fn a_sweep_is_compared_point_by_point() {
    let sweep = "[sweep]\nvary = ['workload.size=8,1KiB', 'workload.gpus=2,4']\n";
    let project = Project::recorded(&[(
        "s.toml",
        &format!("{}{sweep}", COLLECTIVE.replace("size = 64\n", "")),
    )]);
    let recorded = project.read("s.snapshot");
    assert_eq!(recorded.matches("[[point]]").count(), 4);
    project.write("s.snapshot", "");
    project.says("update . --threads 1", 0, &[]);
    assert_eq!(project.read("s.snapshot"), recorded);

    project.replace(
        "s.toml",
        "'workload.size=8,1KiB', 'workload.gpus=2,4'",
        "'workload.gpus=4,2', 'workload.size=8,1KiB'",
    );
    assert!(!project.says("check .", 0, &["1 passed"]).contains("changed"));
    let words = [
        "\nworkload.gpus=4 workload.size=1KiB time_us ",
        "1 setting changed",
        "--set link.latency=101ns",
    ];
    project.says("check . --set link.latency=101ns", 1, &words);

    project.replace("s.toml", "8,1KiB", "8,2KiB");
    let words = [
        "no result for workload.gpus=4 workload.size=2KiB, workload.gpus=2 workload.size=2KiB.",
        "no longer runs workload.gpus=2 workload.size=1KiB, workload.gpus=4 workload.size=1KiB.",
    ];
    assert!(!project.says("check .", 1, &words).contains("moved"));
}

#[test]
fn a_sweep_over_systems_and_seeds_keeps_each_points_settings() {
    let sweep = "[sweep]\nvary = ['system=dgx-h100,lab.toml']\nseeds = 2\n";
    let lab = "system = 'dgx-a100'\nlink.latency = '200ns'\n";
    let project =
        Project::recorded(&[("s.toml", &format!("{COLLECTIVE}{sweep}")), ("lab.toml", lab)]);
    assert!(!project.says("check .", 0, &["1 passed"]).contains("changed"));
    project.says("update .", 0, &["1 unchanged"]);
    project.replace("lab.toml", "200ns", "210ns");
    let words = ["system=lab.toml seed=2 time_us", "1 setting changed", "link.latency 200ns 210ns"];
    assert!(!project.says("check .", 1, &words).contains("system=dgx-h100"));
}

#[test]
fn a_setting_that_moves_only_the_sram_is_named_too() {
    let project = Project::recorded(&[("s.toml", &format!("{COLLECTIVE}algorithm = 'ring'"))]);
    project.says("check . --set switch.vcs=2", 1, &["sram_input_bytes", "switch.vcs 4 2"]);
}

#[test]
fn a_key_that_only_some_cases_set_is_followed_case_by_case() {
    let (set, unset) = ("link.replay_timeout=9us", "link.lanes=2");
    let cases = |cases: [&str; 3]| {
        let [a, b, c] = cases;
        format!("{COLLECTIVE}gpus = 2\n[sweep]\ncases = ['a: {a}', 'b: {b}', 'c: {c}']\n")
    };
    let project = Project::recorded(&[("s.toml", &cases([set, unset, set]))]);
    assert!(!project.says("check .", 0, &[]).contains("changed"));
    for (now, row) in [([unset, unset, set], "9us (not set)"), ([set; 3], "(not recorded) 9us")] {
        project.write("s.toml", cases(now));
        project.says("check .", 0, &["1 setting changed", row]);
    }
}
