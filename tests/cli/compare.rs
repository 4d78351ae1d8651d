//! `nvlsim compare`: its exit status, its output and its flags. The readers have tests of their own.

use serde_json::{Value, json};

use crate::harness::{ROOT, assert_ends, folder, nvlsim, success, text};

const MANUAL: &str = include_str!("../../docs/compare.md");

fn example(language: &str) -> &'static str {
    MANUAL.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
}

#[test]
fn a_waveform_is_known_by_its_content_and_findings_give_its_time() {
    let wrong = example("toml").replace("\"out_tag[0]\"", "\"out_tag[0][2:0]\"");
    let folder = folder(&[("right.toml", example("toml")), ("wrong.toml", &wrong)]);
    let sample = format!("{ROOT}/verification/trace/tests/samples/verilator.fst");
    std::fs::copy(sample, folder.path().join("dump.vcd")).unwrap();
    assert_eq!(
        success(&folder, "compare dump.vcd --bench right.toml --timeout 10min"),
        "60 cycles\nPASS: 15 compared, 0 outstanding, 0 findings, 0 waived\n  unchecked: 1 in flight at a reset\n"
    );

    let output = nvlsim(&folder, "compare dump.vcd --bench wrong.toml --findings 1");
    let report = text(output.stdout);
    assert_eq!(output.status.code(), Some(1));
    assert!(report.starts_with("time 145ns: mismatch at cycle 14 on deliver"), "{report}");
    assert!(report.matches("mismatch at").count() == 1 && report.contains("FAIL"), "{report}");

    let output = nvlsim(&folder, "compare dump.vcd --bench wrong.toml --json");
    let object: Value = serde_json::from_slice(&output.stdout).unwrap();
    let first = ["rule", "cycle", "time", "port", "field", "expected", "actual"]
        .map(|key| &object["findings"][0][key]);
    assert_eq!(json!(first), json!(["mismatch", 14, "145ns", "deliver", "tag", "8", "0"]));
    assert_eq!(
        json!([object["format"], object["status"], object["cycles"], object["unchecked"]]),
        json!([1, "mismatch", 60, ["1 in flight at a reset"]])
    );
}

#[test]
fn a_protocol_file_alone_serves_a_trace_of_flits() {
    // An idle of `crc32.toml`, which is none in the built-in format.
    let trace = "{\"format\": 1}\n{\"cycle\": 0, \"port\": \"tx\", \"flit\": \"52f3e275000000006b3ff0740000001f\"}\n{\"end\": true}";
    let protocol = include_str!("../../examples/protocols/crc32.toml");
    let folder = folder(&[("idle.jsonl", trace), ("mine.toml", protocol)]);
    let has_bad_crc = |arguments| text(nvlsim(&folder, arguments).stdout).contains("bad-crc");
    assert!(has_bad_crc("compare idle.jsonl"));
    let report = text(nvlsim(&folder, "compare idle.jsonl --protocol mine.toml").stdout);
    assert!(report.starts_with("line 2: nothing-compared"), "{report}");
}

#[test]
fn bad_input_exits_2() {
    let cut = example("json").replace("{\"end\": true}\n", "");
    let folder = folder(&[
        ("whole.jsonl", example("json")),
        ("cut.jsonl", &cut),
        ("bench.toml", example("toml")),
    ]);
    assert!(success(&folder, "compare whole.jsonl").contains("PASS: 1 compared"));
    for (arguments, words) in [
        ("cut.jsonl --json", "cut.jsonl:4: the file has no `end` record"),
        ("absent.vcd", "absent.vcd: cannot be read"),
        (".", ".: cannot be read"),
        ("whole.jsonl --bench bench.toml", "whole.jsonl:3: the bench has no port `in`"),
        ("whole.jsonl --protocol absent.toml", "absent.toml"),
        (
            "whole.jsonl --bench bench.toml --protocol bench.toml",
            "set `protocol` in the bench file",
        ),
    ] {
        assert_ends(nvlsim(&folder, &format!("compare {arguments}")), 2, &[words]);
    }
}

#[test]
#[cfg(unix)]
fn a_timeout_ends_the_wait_for_a_pipe() {
    use std::process::{Command, Stdio};
    let mut command = Command::new(env!("CARGO_BIN_EXE_nvlsim"));
    command.args(["compare", "/dev/stdin", "--timeout", "10ms"]);
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _held_open = child.stdin.take();
    assert_ends(child.wait_with_output().unwrap(), 1, &["--timeout"]);
}
