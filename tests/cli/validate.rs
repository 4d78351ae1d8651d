//! `nvlsim validate`, on made-up logs in the layouts that nccl-tests has had.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

const DEVICES: &str = "\
# nThread 1 nGpus 1 minBytes 0 maxBytes 65536 step: 8(factor) warmup iters: 5 iters: 20
#  Rank  0 Group  0 Pid  11 on node-a device  0 [0000:19:00] NVIDIA H100 80GB HBM3
#  Rank  1 Group  0 Pid  12 on node-a device  1 [0000:2d:00] NVIDIA H100 80GB HBM3
#  Rank  2 Group  0 Pid  13 on node-a device  2 [0000:3f:00] NVIDIA H100 80GB HBM3
";
/// An all-reduce on three GPUs.
const TABLE: &str = "\
#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
           0             0     float     sum      -1     0.21    0.00    0.00      0     0.20    0.00    0.00      0
        8192          2048     float     sum      -1    10.00    0.82    1.09      0    11.00    0.74    0.99      0
       65536         16384     float     sum      -1    12.50    5.24    6.99      0    13.00    5.04    6.72      0
# Out of bounds values : 0 OK
";

fn validate(log: impl AsRef<[u8]>, flags: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nvlsim"));
    command.args(["validate", "-"]).args(flags.split_whitespace());
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(log.as_ref()).unwrap();
    child.wait_with_output().unwrap()
}

fn results(log: impl AsRef<[u8]>, flags: &str) -> Value {
    let output = validate(log, &format!("--json {flags}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_refused(log: impl AsRef<[u8]>, flags: &str, words: &[&str]) {
    let output = validate(log, flags);
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(2) && words.iter().all(|it| errors.contains(it)),
        "{errors}"
    );
    assert!(output.stdout.is_empty());
}

#[test]
fn each_size_is_set_beside_the_run_that_a_scenario_would_give() {
    let results = results([DEVICES, TABLE].concat(), "-b 8k -e 1M");
    let model_us = |size| {
        let text = format!(
            "system = 'dgx-h100'\nworkload = {{ kind = 'collective', gpus = 3, size = {size} }}"
        );
        let report = nvlsim::run(&nvlsim::Scenario::from_text("row", &text).unwrap()).unwrap();
        report.number("time_us").unwrap()
    };
    let mean = ((model_us(8192) / 10.0 - 1.0).abs() + (model_us(65536) / 12.5 - 1.0).abs()) * 50.0;
    assert_eq!(results["rows"].as_array().unwrap().len(), 2);
    assert_eq!(
        [&results["rows"][1]["size_bytes"], &results["rows"][1]["measured_us"]],
        [&json!(65536), &json!(12.5)]
    );
    assert!((results["mean_error_pct"].as_f64().unwrap() - mean).abs() < 1e-9);
    assert_eq!(results["runs"][0]["metrics"]["checked"], 0);
}

#[test]
fn how_a_log_was_pasted_makes_no_difference() {
    let log = [DEVICES, TABLE].concat();
    let prefixed =
        |prefix: &str| log.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>();
    let utf16 =
        format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let texts = [
        format!("\u{feff}{}", log.replace('\n', "\r\n")),
        format!("```console\n{}```\n", prefixed("    ")),
        prefixed("12: "),
        prefixed("[1,0]<stdout>:"),
        prefixed("2025-01-02T03:04:05Z \x1b[32m").replace("12.50", "\x1b[1m12.50\x1b[0m"),
        log.replace("-1    10.00", "-1node-a:11:11 [0] NCCL INFO Connected all rings\n    10.00"),
        log.replace("# Out", "      524288        131072     float     sum      -1    1\n# Out"),
        log.replace("#  Rank  2", "..."),
    ];
    let expected = results(&log, "")["rows"].take();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(results(&bytes, "")["rows"], expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn the_columns_tell_the_collectives_apart() {
    let (old, oldest) = (
        "# size count type redop time algbw busbw error",
        "# size count type time algbw busbw error",
    );
    let new = "# size count type redop root time algbw busbw #wrong";
    let runs = [
        (new, "4096 2048 half max -1 2.00 2.05 3.07 0 2.00 2.05 3.07 0", "all-reduce"),
        (new, "4096 256 float none -1 2.00 2.05 1.54 0 2.00 2.05 1.54 0", "all-gather"),
        (new, "4096 256 float none -1 2.00 2.05 1.54 0 2.00 2.05 1.54 N/A", "all-to-all"),
        (new, "4096 256 float sum -1 2.00 2.05 1.54 N/A 2.00 2.05 1.54 N/A", "reduce-scatter"),
        (new, "4096 1024 float none 3 2.00 2.05 2.05 0 2.00 2.05 2.05 0", "broadcast"),
        (new, "4096 1024 float sum 0 2.00 2.05 2.05 0 2.00 2.05 2.05 0", "reduce"),
        (new, "4096 1024 float sum -1 2.00 2.05 2.05 0 2.00 2.05 2.05 N/A", "send-recv"),
        (old, "4096 256 float 2.00 2.05 1.54 N/A 2.00 2.05 1.54 N/A", "all-to-all"),
        (oldest, "4096 256 float 2.00 2.05 1.54 N/A 2.00 2.05 1.54 N/A", "all-gather"),
        (oldest, "4096 256 float 2.00 1.54 1.54 0e+00 2.00 1.54 1.54 0e+00", "all-gather"),
    ];
    let log: String =
        runs.iter().map(|(head, row, _)| format!("# nThread 2 nGpus 2\n{head}\n{row}\n")).collect();
    let results = results(log, "--system dgx-a100");
    for (run, (_, row, collective)) in runs.into_iter().enumerate() {
        let reading = &results["readings"][run];
        assert_eq!(
            [&reading["collective"], &reading["gpus"]],
            [&json!(collective), &json!(4)],
            "{row}"
        );
    }
    let workload = |run: usize| &results["runs"][run]["config"]["workload"];
    assert_eq!(
        [&workload(0)["dtype"], &workload(0)["op"], &workload(4)["root"]],
        [&json!("half"), &json!("max"), &json!(3)]
    );
}

#[test]
fn what_cannot_be_inferred_names_its_flag() {
    let unchecked = "4096 256 float none -1 2.00 2.05 1.54 N/A 2.00 2.05 1.54 N/A";
    assert_refused(
        unchecked,
        "--system dgx2",
        &["input:1", "all-gather or all-to-all", "--collective"],
    );
    assert_eq!(
        results(format!("./build/alltoall_perf\n{unchecked}"), "--system dgx2")["readings"][0]["gpus"],
        4
    );
    assert_refused("4096 1024 float sum 0 2.00 2.05 2.05 0", "--system dgx2", &["pass -g"]);
    assert_refused(TABLE, "", &["all-reduce on 3 GPUs", "--system"]);
    assert_refused(
        [&DEVICES.replace("80GB HBM3", "PCIe"), TABLE].concat(),
        "",
        &["H100 PCIe", "--system"],
    );
    assert_refused("GPU0 X NV18", "", &["no row"]);
    assert_refused(TABLE, "--run 2", &["no run 2"]);
}

#[test]
fn a_run_beyond_one_nvlink_domain_is_set_beside_a_cluster() {
    let sixteen = "1024 256 float sum -1 0.01 102.40 192.00 0";
    let config = |log: &str, flags| results(log, flags)["runs"][0]["config"].take();
    let cluster = &config(sixteen, "--system dgx-a100")["cluster"];
    assert_eq!([&cluster["nodes"], &cluster["network"]], [&json!(2), &json!("infiniband-hdr")]);
    assert_refused(sixteen, "--system dgx-h100 --one-node", &["16 GPUs", "has 8"]);
    let log = [&DEVICES.replace("13 on node-a", "13 on node-b"), TABLE].concat();
    assert_refused(&log, "", &["3 GPUs", "2 nodes", "--one-node"]);
    let apart = config(&log.replace("12 on node-a", "12 on node-c"), "-e 8k");
    assert_eq!(apart["workload"]["gpus"], json!([0, 8, 16]));
    assert_eq!(
        results(log.replace("H100 80GB HBM3", "GB200"), "")["readings"][0]["system"],
        "gb200-nvl72"
    );
    let cards = [&DEVICES.replace("H100 80GB HBM3", "L40S"), TABLE].concat();
    assert_eq!(results(cards, "-e 8k")["readings"][0]["system"], "pcie-gen4-8");
    assert_eq!(results([&log, DEVICES, TABLE].concat(), "")["rows"][0]["run"], 2);
}
