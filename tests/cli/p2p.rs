//! `nvlsim p2p`, and the copies beneath it.

use std::ops::ControlFlow;
use std::process::Output;

use nvlsim::{Report, Scenario, Status};
use serde_json::Value;

use crate::harness::{ROOT, assert_ends, nvlsim};

/// Two links of 25 GB/s between each two of three GPUs, with one flit of overhead on a packet.
const MESH: &str = r#"
    topology = { kind = "mesh", gpus = 3, mesh_links = 2 }
    link = { lanes = 4, lane_rate = "50Gb/s", latency = "100ns", replay_flits = 1024 }
    endpoint = { latency = "50ns", output_flits = 36, requests_in_flight = 512 }
    workload = { kind = "copy", size = "2MiB", sources = 0, destinations = 1 }
"#;

fn copy(settings: &[&str]) -> Report {
    let scenario = Scenario::from_text("mesh", MESH).unwrap();
    nvlsim::run(&settings.iter().fold(scenario, |scenario, it| scenario.set(it).unwrap())).unwrap()
}

fn p2p(arguments: &str) -> Output {
    nvlsim(ROOT, &format!("p2p {arguments}"))
}

fn json(arguments: &str) -> Value {
    serde_json::from_slice(&p2p(&format!("{arguments} --json")).stdout).unwrap()
}

#[test]
fn bandwidth_is_the_data_among_the_flits() {
    let both_ways =
        ["workload.sources=[0,1]", "workload.destinations=[0,1]", "workload.direction=read"];
    let cases: [(&[&str], f64); 7] = [
        (&[], 50.0 * 16.0 / 17.0),
        (&["workload.engine=sm"], 50.0 * 8.0 / 9.0),
        (&["endpoint.overhead.write=2"], 50.0 * 16.0 / 18.0),
        (&["endpoint.overhead.write=2", "endpoint.overhead.copy=1"], 50.0 * 16.0 / 17.0),
        (&["workload.destinations=[1,2]"], 100.0 * 16.0 / 17.0),
        (&["workload.sources=[0,2]", "workload.direction=read"], 100.0 * 16.0 / 17.0),
        // Each direction also carries the other's requests.
        (&both_ways, 100.0 * 16.0 / 18.0),
    ];
    for (settings, limit) in cases {
        let bandwidth = copy(settings).number("bandwidth_gbs").unwrap();
        assert!(
            (0.975 * limit..limit).contains(&bandwidth),
            "{settings:?}: {bandwidth} of {limit}"
        );
    }
}

#[test]
fn a_chase_and_a_small_window_show_the_round_trip() {
    let latency =
        copy(&["workload.direction=chase", "workload.size=1KiB"]).number("latency_ns").unwrap();
    assert!((300.0..306.0).contains(&latency), "{latency}");
    let report =
        copy(&["workload.direction=read", "workload.size=64KiB", "endpoint.requests_in_flight=1"]);
    let each = 256.0 / report.number("bandwidth_gbs").unwrap();
    assert!((latency..latency + 12.0).contains(&each), "{each}");
}

#[test]
fn every_byte_of_a_ragged_copy_arrives_and_damage_shows() {
    let all = ["workload.sources=[0,1,2]", "workload.destinations=[0,1,2]", "workload.size=10001"];
    for direction in ["write", "read", "chase"] {
        let report = copy(&[&all[..], &[&format!("workload.direction={direction}")]].concat());
        assert_eq!(
            (report.status, report.number("checked")),
            (Status::Ok, Some(60_006.0)),
            "{direction}"
        );
    }
    let report = copy(&["workload.size=4KiB", "fault=[{target='gpu1',kind='corrupt',packet=3}]"]);
    assert_eq!(report.status, Status::Mismatch);
    assert!(report.messages[0].contains("from gpu0 to gpu1"), "{:?}", report.messages);
}

#[test]
fn a_class_gives_what_each_of_its_pairs_would() {
    for (system, classes) in [
        ("dgx1-v100", 3),
        ("pcie-gen5-8", 3),
        ("hgx-h100-4 --set cluster.nodes=2 -g 0,1,4,5", 3),
        ("dgx2 --gpus 0,1,8,9", 2),
        ("dgx-h100 -g 4 --set fault=[{target='gpu1',kind='down'}]", 1),
        ("dgx-h100 -g 4 --set link.override=[{target='gpu2',latency='1us'}]", 3),
    ] {
        let arguments = format!("--system {system} --test latency");
        let [few, all] = [json(&arguments), json(&format!("{arguments} --every-pair"))];
        let cells = |results: &Value| -> Vec<Option<f64>> {
            let rows = results["matrices"][0]["values"].as_array().unwrap().iter();
            rows.flat_map(|row| row.as_array().unwrap()).map(Value::as_f64).collect()
        };
        assert_eq!(few["runs"].as_array().unwrap().len(), classes, "{system}");
        for (few, all) in cells(&few).into_iter().zip(cells(&all)) {
            assert!(
                few == all || (few.unwrap() / all.unwrap() - 1.0).abs() < 0.002,
                "{system}: {few:?} {all:?}"
            );
        }
    }
}

#[test]
fn a_pair_without_a_path_is_explained_on_any_number_of_threads() {
    let arguments = "--system dgx1-v100 --set host.kind=none --gpus 0,1,3,5 --engine ce --size 256KiB --threads";
    let [one, three] = [1, 3].map(|threads| p2p(&format!("{arguments} {threads}")));
    assert!(one.status.success() && one.stdout == three.stdout);
    let text = String::from_utf8(one.stdout).unwrap();
    let first: Vec<&str> = text.lines().nth(2).unwrap().split_whitespace().collect();
    assert_eq!([first[0], first[1], first[4]], ["GPU0", "X", "N/A"]);
    assert!(text.contains("N/A = No path") && text.matches("(GB/s)").count() == 4, "{text}");
}

#[test]
fn bad_flags_are_refused_with_a_remedy() {
    for (arguments, words) in [
        ("dgx-h100 -g 9", "no gpu8"),
        ("dgx-h100 -g 0,x", "\"x\" is not"),
        ("dgx-h100 --size 0", "--size"),
        ("dgx-h100 --test latency --size 1M", "no effect on latency"),
        ("dgx-h100 --set endpoint.copy_bytes=512", "link.max_payload"),
        ("dgx-h100 --set workload.size=1M", "set twice"),
        ("dgx1-v100 --set host.kind=none -g 0,5", "no two"),
        ("crossbar", "switch.vcs"),
    ] {
        assert_ends(p2p(&format!("--system {arguments}")), 2, &[words, "help:"]);
    }
}

#[test]
fn sizes_are_spelt_as_in_a_collective() {
    for (size, bytes) in [("1M", 1 << 20), ("1.5k", 1536), ("4KiB", 4096), ("100", 100)] {
        let results =
            json(&format!("--system dgx2 -g 2 --test write --engine ce --ways one --size {size}"));
        assert_eq!(results["runs"][0]["metrics"]["size_bytes"], bytes, "{size}");
    }
}

#[test]
fn the_largest_system_needs_three_runs_for_its_latencies() {
    let output = p2p("--system gb200-nvl576 --test latency");
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && text.contains("Simulated 3 of 331200 pairs"));
    let row = text.lines().nth(2).unwrap().split_whitespace().skip(2);
    let row: Vec<f64> = row.map(|cell| cell.parse().unwrap()).collect();
    assert!(row.len() == 575 && row[0] < row[574], "{row:?}");
}

#[test]
fn a_brief_report_has_the_same_metrics_and_keeps_what_is_expected() {
    let brief = |setting| {
        let scenario = Scenario::from_text("mesh", MESH).unwrap().set(setting).unwrap();
        let config = scenario.resolve().unwrap().brief();
        nvlsim_verification::run(&config, |_| ControlFlow::Continue(())).unwrap()
    };
    let (short, whole) = (brief("workload.size=4KiB"), copy(&["workload.size=4KiB"]));
    assert!(short.counters.is_empty() && short.links.is_empty() && !whole.counters.is_empty());
    assert_eq!(short.metrics, whole.metrics);
    assert_eq!(brief("expect.gpu0.link0.tx.flits=0").unmet.len(), 1);
}

#[test]
fn devices_take_the_place_of_the_columns() {
    let found = json("--system dgx-h100 --devices cpu --gpus 0,1,4 --size 64K --engine ce");
    assert_eq!(found["devices"], serde_json::json!(["cpu0", "cpu1"]));
    // Writes, both ways and reads, each with the near socket and the far one.
    assert_eq!(found["runs"].as_array().unwrap().len(), 6);
    let reads = &found["matrices"][2]["values"];
    assert!(reads[0][0].as_f64() > reads[0][1].as_f64());
    assert_eq!(
        [&reads[1][0], &reads[2][1], &reads[2][0]],
        [&reads[0][0], &reads[0][0], &reads[0][1]]
    );

    let drive = "--system dgx-h100 --set nvme.drives=1 --devices NVME0 -g 1 --size 64K";
    let text = String::from_utf8(p2p(drive).stdout).unwrap();
    assert_eq!(text.matches("   NVME0\nGPU0 ").count(), 2, "{text}");
    for (arguments, problem) in [
        ("--test latency", "has no effect on latency"),
        ("--ways both", "one way at a time"),
        ("--devices cxl", "cxl.devices=1"),
        ("--devices cpu9", "its last is cpu1"),
    ] {
        let output = p2p(&format!("{drive} {arguments}"));
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(problem), "{arguments}");
    }
}

#[test]
fn a_setting_that_any_pair_uses_gets_no_warning() {
    let warnings = |gpus| {
        let flags = "--test latency --set socket_link.latency=1us";
        crate::harness::text(p2p(&format!("--system pcie-gen5-8 -g {gpus} {flags}")).stderr)
    };
    assert!(warnings("0,1").contains("crosses between sockets"));
    assert!(!warnings("0,1,4").contains("warning"));
}

#[test]
fn a_copy_reads_the_length_of_bursts_and_no_other_key_of_the_library() {
    let scenario = Scenario::from_text("mesh", MESH).unwrap();
    let config =
        scenario.set("collective={burst_bytes=256,launch='1us'}").unwrap().resolve().unwrap();
    let keys: Vec<_> = config.warnings().into_iter().map(|it| it.key).collect();
    assert_eq!(keys, ["collective.launch"]);
}
