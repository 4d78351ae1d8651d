//! `--html`: what the page says, and that it needs nothing else.

use std::path::Path;
use std::process::Command;

use crate::harness::{COLLECTIVE, STEP, assert_ends, folder, long_step, nvlsim, success};

const STREAM: &str =
    "[workload]\nkind = 'synthetic'\nload = 0.5\nwarmup_cycles = 0\ncycles = 300\n";

/// The page in `path`, which must stand alone and have well-formed pictures.
fn read(path: impl AsRef<Path>) -> String {
    let page = std::fs::read_to_string(path).unwrap();
    for loader in ["<script", "<link", "<img", " src=", " href=", "url(", "@import", "NaN"] {
        assert!(!page.contains(loader), "{loader}");
    }
    pictures(&page).for_each(|svg| _ = roxmltree::Document::parse(svg).unwrap());
    page
}

fn pictures(page: &str) -> impl Iterator<Item = &str> {
    page.split_inclusive("</svg>").filter_map(|part| Some(&part[part.find("<svg")?..]))
}

/// The page of a command that succeeds in a folder with `scenario` as `a.toml`.
fn page(scenario: &str, arguments: &str) -> String {
    let folder = folder(&[("a.toml", scenario)]);
    success(&folder, &format!("{arguments} --html page.html"));
    read(folder.path().join("page.html"))
}

/// The note and the colour of each bundle in the topology.
fn bundles(page: &str) -> Vec<(String, String)> {
    let svg = pictures(page).find(|svg| svg.contains("The topology")).unwrap();
    let document = roxmltree::Document::parse(svg).unwrap();
    let notes = document.descendants().filter(|it| it.has_tag_name("title"));
    let colour = |note: roxmltree::Node<'_, '_>| {
        note.parent().unwrap().attribute("stroke").unwrap().to_owned()
    };
    notes.map(|note| (note.text().unwrap().to_owned(), colour(note))).collect()
}

#[track_caller]
fn assert_has(page: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(page.contains(part), "{part}: {page}"));
}

#[test]
fn a_run_has_its_reason_cycles_latencies_and_a_scenario_that_repeats_it() {
    let folder = folder(&[("a.toml", &format!("system = 'crossbar'\nswitch.ports = 4\n{STREAM}"))]);
    let json = success(&folder, "run a.toml --seed 5 --json --html page.html");
    let page = read(folder.path().join("page.html"));
    let results: serde_json::Value = serde_json::from_str(&json).unwrap();
    let reason = &results["runs"][0]["reason"];
    let sentence = reason["sentence"].as_str().unwrap();
    let payload = format!("<td>{}</td>", reason["busiest_link"]["payload"]);
    let command = ">nvlsim run a.toml --seed 5 --json --html report.html<";
    assert!(!sentence.is_empty());
    assert_has(&page, &[sentence, &payload, "Latency histogram", command]);

    let (_, scenario) = page.split_once("The configuration</summary><pre>").unwrap();
    let scenario = scenario.split("</pre>").next().unwrap().replace("&quot;", "\"");
    std::fs::write(folder.path().join("b.toml"), scenario).unwrap();
    assert_eq!(success(&folder, "run b.toml --json"), json);
}

#[test]
fn a_link_that_is_down_is_marked_on_its_bundle() {
    let page = page(
        &format!("{COLLECTIVE}[[fault]]\ntarget = 'gpu5.link4'\nkind = 'down'"),
        "links a.toml",
    );
    let bundles = bundles(&page);
    let down: Vec<_> = bundles.iter().filter(|(note, _)| note.contains("down")).collect();
    assert!(bundles.len() == 32 && down.len() == 1, "{bundles:?}");
    assert!(down[0].0.starts_with("gpu5 to sw1: 5 links (1 down)"), "{down:?}");
    // The legend has two marks.
    assert_eq!(page.matches("class=\"fault\"").count(), 3);
    assert_has(&page, &["Links with faults", "Raw Tx KiB"]);
}

#[test]
fn p2p_has_the_printed_matrix_and_colours_only_the_links_that_a_copy_uses() {
    let folder = folder(&[]);
    let arguments = "p2p --system dgx1-v100 --set host.kind=none --size 64K --test write \
                     --engine ce --ways one --html p.html";
    let (printed, page) = (success(&folder, arguments), read(folder.path().join("p.html")));
    let first_row = printed.lines().find(|line| line.starts_with("GPU0 ")).unwrap();
    let values: Vec<f64> = first_row.split_whitespace().filter_map(|it| it.parse().ok()).collect();
    let matrix = pictures(&page).next().unwrap();
    let cells =
        matrix.split("font-size=\"11\"").skip(1).map(|it| it.split(['>', '<']).nth(1).unwrap());
    let cells: Vec<f64> = cells.map(|cell| cell.parse().unwrap()).collect();
    assert_eq!((values.len(), cells.len()), (4, 32));
    assert!(values.iter().zip(&cells).all(|(a, b)| (a - b).abs() < 0.06), "{values:?} {cells:?}");

    let bundles = bundles(&page);
    let (busiest, idle) = bundles.split_last().unwrap();
    assert!(busiest.0.starts_with("gpu0 to gpu1") && idle.len() == 15, "{bundles:?}");
    assert!(idle.iter().all(|(_, colour)| *colour == idle[0].1 && *colour != busiest.1));
}

#[test]
fn a_large_machine_is_drawn_in_groups_that_hold_every_link() {
    let wiring = "{ kind = 'two-level', gpus = 512, gpus_per_node = 16, links = [1] }";
    let scenario = format!("system = 'generic'\ntopology = {wiring}\n{STREAM}");
    let page = page(&scenario, "run a.toml --set workload.cycles=10 --set workload.packet_flits=2");
    let count =
        |(note, _): &(String, _)| note.split([':', ' ']).nth(4).unwrap().parse::<usize>().unwrap();
    assert_eq!(bundles(&page).iter().map(count).sum::<usize>(), 1024);
    assert_has(&page, &["gpu480–511 to sw30–31: 32 links", "Each GPU and switch"]);
    assert!(page.len() < 80_000, "{}", page.len());
}

#[test]
fn a_size_sweep_is_the_same_page_on_any_threads_and_with_json() {
    let arguments = "collective all-reduce --system dgx-h100 -b 64 -e 4K -f 8";
    let one = page("", &format!("{arguments} --threads 1"));
    assert_has(
        &one,
        &["all-reduce on dgx-h100", "Bus bandwidth (GB/s)", "Time (µs)", ">4 KiB<", "At 4KiB"],
    );
    // With no histogram beside them, the cycles have the whole width.
    assert_has(one.split_once("<h2>Cycles <").unwrap().1, &["</h2><div><div><p"]);
    assert_eq!(one, page("", &format!("{arguments} --threads=2 --json")).replace(" --json", ""));
}

#[test]
fn validate_lays_the_measurements_over_the_model() {
    let log = "1024 256 float sum -1 20.48 0.05 0.09 0 20.48 0.05 0.09 0\n\
               2048 512 float sum -1 25.60 0.08 0.14 0 25.60 0.08 0.14 0\n";
    let page = page(log, "validate a.toml --system dgx-h100 -g 8 --collective all-reduce");
    assert_has(
        &page,
        &["8 GPUs of dgx-h100: mean error", ">measured</text>", ">model</text>", "<td>20.48</td>"],
    );
}

#[test]
fn size_and_buffers_have_pages() {
    let scenario = format!("system = 'crossbar'\nswitch.ports = 2\n{STREAM}");
    let size = page(&scenario, "size a.toml switch.buffer_flits --goal accepted_load>=90%");
    assert_has(&size, &["is the smallest that meets", ">switch.buffer_flits</text>", "Link use"]);
    assert_has(&page(&scenario, "buffers a.toml"), &["Full cycles", "SRAM per switch"]);
}

#[test]
fn a_run_that_fails_has_a_page_that_says_why() {
    let folder = folder(&[(
        "a.toml",
        &format!("{COLLECTIVE}[[fault]]\nat = '1us'\ntarget = 'gpu3'\nkind = 'down'"),
    )]);
    assert_ends(nvlsim(&folder, "run a.toml --html a.html"), 1, &["gpu3"]);
    let page = read(folder.path().join("a.html"));
    assert_has(&page, &["<dd class=\"bad\">failed</dd>", "<ul class=\"bad\">", "(18 down)"]);
    assert!(!page.contains("<dt>Bus bandwidth"));
}

#[test]
fn a_sweep_says_why_each_point_has_no_result() {
    let folder = folder(&[("a.toml", &format!("system = 'crossbar'\nswitch.ports = 2\n{STREAM}"))]);
    assert_ends(nvlsim(&folder, "sweep a.toml --vary switch.buffer_flits=2,4,64 --out o"), 1, &[]);
    let page = read(folder.path().join("o/report.html"));
    let (summary, points) = page.split_once("<h2>Points</h2>").unwrap();
    assert_has(summary, &["2 of 3 points gave no result", "holds 2 flits"]);
    assert_has(points, &["holds 2 flits", "holds 4 flits"]);
}

#[test]
fn a_page_that_cannot_be_written_is_refused_before_the_run() {
    let folder = folder(&[("a.toml", COLLECTIVE)]);
    for (file, problem) in [
        ("absent/a.html", "cannot be written"),
        (".", "folder"),
        ("a.toml", "no web page"),
        ("t.json --timeline t.json", "another kind of file"),
        ("w.vcd --wave w.vcd", "another kind of file"),
    ] {
        let output = nvlsim(&folder, &format!("run a.toml --html {file}"));
        assert!(output.stdout.is_empty());
        assert_ends(output, 2, &["--html", problem]);
    }
    assert_eq!(std::fs::read_to_string(folder.path().join("a.toml")).unwrap(), COLLECTIVE);
}

#[cfg(unix)]
#[test]
fn names_of_files_stay_text_and_the_command_gives_the_same_page() {
    let name = "<img onerror='a'>&.toml";
    let folder = folder(&[
        (name, "system = '<i>.toml'\n[workload]\nkind = 'collective'\nsize = 64"),
        ("<i>.toml", "system = 'dgx2'\nlink.lanes = 4"),
    ]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_nvlsim"));
    command
        .arg("run")
        .arg(folder.path().join(name))
        .arg("--html")
        .arg(folder.path().join("a.html"));
    assert_ends(command.output().unwrap(), 0, &[]);
    let page = read(folder.path().join("a.html"));
    assert_has(&page, &["/&lt;img onerror='a'&gt;&amp;.toml on &lt;i&gt;.toml</h1>"]);
    assert!(!page.contains("<i>"));

    let line = page.split_once("class=\"command\">").unwrap().1.split("</pre>").next().unwrap();
    let line = line.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    let elsewhere = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &line.replacen("nvlsim", "\"$0\"", 1), env!("CARGO_BIN_EXE_nvlsim")]);
    assert_ends(shell.current_dir(&elsewhere).output().unwrap(), 0, &[]);
    assert_eq!(read(elsewhere.path().join("report.html")), page);
}

#[test]
fn a_reader_that_has_left_does_not_cost_the_page() {
    for arguments in [
        "run a.toml",
        "run a.toml --json",
        "links a.toml",
        "collective reduce --system dgx-h100 -b 8 -e 16 -f 2",
        "size a.toml link.replay_flits --goal time_us<=100 --max 32",
    ] {
        let folder = folder(&[("a.toml", COLLECTIVE)]);
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_nvlsim"));
        command.current_dir(&folder).args(arguments.split(' ')).args(["--html", "page.html"]);
        command.stdout(closed).output().unwrap();
        assert!(
            read(folder.path().join("page.html")) == page(COLLECTIVE, arguments),
            "{arguments}"
        );
    }
}

/// The left edge, the width and the note of each bar of the Gantt chart.
fn bars(page: &str) -> Vec<(f64, f64, String)> {
    let svg = pictures(page).find(|svg| svg.contains("\"The step\"")).unwrap();
    let document = roxmltree::Document::parse(svg).unwrap();
    let bar = |rect: roxmltree::Node<'_, '_>| {
        let [x, width] = ["x", "width"].map(|it| rect.attribute(it).unwrap().parse().unwrap());
        (x, width, rect.first_child().and_then(|it| it.text()).unwrap_or_default().to_owned())
    };
    document.descendants().filter(|it| it.has_tag_name("rect")).map(bar).collect()
}

#[test]
fn a_graph_has_its_tables_and_a_bar_for_each_op_on_each_gpu() {
    let page = page(STEP, "run a.toml");
    assert_has(&page, &["<dt>Exposed communication", "by operation", ">&lt;i&gt;three</td>"]);
    assert!(!page.contains("<i>") && !page.contains('\u{1b}') && !page.contains("with faults"));
    let bars = bars(&page);
    let named = |name| bars.iter().filter(move |(.., note)| note.starts_with(name));
    let counts = ["forward: 20 µs from 0", "backward: 5 µs from 20", "sum: "].map(named);
    assert_eq!(counts.map(Iterator::count), [4, 4, 9]);
    let (forward, backward) = (named("forward").next().unwrap(), named("back").next().unwrap());
    assert!((backward.0 - forward.1).abs() < 1.0 && (forward.1 / backward.1 - 4.0).abs() < 0.05);
}

#[test]
fn ops_too_short_to_see_are_drawn_together() {
    let bars = bars(&page(&long_step(60), "run a.toml"));
    let shades: Vec<_> = bars.iter().filter(|(.., note)| note.is_empty()).collect();
    let sum = bars.iter().find(|(.., note)| note.starts_with("sum0: ")).unwrap();
    let each: f64 = sum.2.split(' ').nth(1).unwrap().parse().unwrap();
    // The 60,000 computes of each GPU take 120 us, on an axis of 1,000 that the 60 sums fill.
    let drawn = shades.iter().map(|(_, width, _)| width).sum::<f64>() / 4.0;
    assert!(shades.len() <= 8 && (drawn - 1000.0 * 120.0 / (60.0 * each)).abs() < 5.0, "{drawn}");
}
