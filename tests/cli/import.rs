//! `nvlsim import`, and runs on what it prints.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use nvlsim_fabric::Preset;
use serde_json::{Value, json};

use crate::harness::{assert_ends, folder, nvlsim, success, text};

const PAIRS: &str = "GPU0 GPU1 GPU2 GPU3\nGPU0 X NV4 SYS SYS\nGPU1 NV4 X SYS SYS\n\
                     GPU2 SYS SYS X NV4\nGPU3 SYS SYS NV4 X\n";
const CUT_OFF: &str = "GPU 2: NVIDIA A100-SXM4-40GB (UUID: GPU-2)\n\
                       NVML: Unable to retrieve NVLink information as all links are inActive\n";

/// Imports `dump` as `m.toml`, and returns the JSON.
fn import(folder: &Path, dump: &str, flags: &str) -> Value {
    fs::write(folder.join("dump"), dump).unwrap();
    let found: Value =
        serde_json::from_str(&success(folder, &format!("import dump --json {flags}"))).unwrap();
    fs::write(folder.join("m.toml"), found["file"].as_str().unwrap()).unwrap();
    found
}

/// Runs the command that the file's comment suggests, at a smaller size.
fn assert_all_reduce_is_right(folder: &Path) {
    let file = fs::read_to_string(folder.join("m.toml")).unwrap();
    let command = file.lines().find_map(|line| line.split_once(" nvlsim collective")).unwrap().1;
    let command = command.replace("FILE", "m.toml").replace("1M", "1K");
    let results: Value =
        serde_json::from_str(&success(folder, &format!("collective {command} --json"))).unwrap();
    let metrics = &results["runs"][0]["metrics"];
    assert!(metrics["checked"].as_u64() >= Some(512) && metrics["wrong"] == 0, "{file}");
}

#[test]
fn our_own_matrix_comes_back_with_the_same_parts_for_each_preset_of_up_to_72_gpus() {
    let folder = folder(&[]);
    let folder = folder.path();
    let larger = ["h100-nvl256", "gb200-nvl576"];
    for Preset { name, .. } in Preset::ALL.iter().filter(|it| !larger.contains(&it.name)) {
        let matrix = success(folder, &format!("topo --system {name}"));
        let is_nvidia = !["crossbar", "generic"].contains(name);
        let flags = match *name {
            "dgx-b200" => "--gpu b200",
            "pcie-gen5-8" => "--gpu rtx-pro-6000",
            _ => "",
        };
        let found = import(folder, &matrix, flags);
        assert_eq!(success(folder, "topo --system m.toml"), matrix, "{name}");
        if is_nvidia {
            assert_eq!(found["system"]["preset"], *name);
            let parts = |system| success(folder, &format!("topo --json --system {system}"));
            assert_eq!(parts("m.toml"), parts(name), "{name}");
        }
    }
}

#[test]
fn a_damaged_machine_comes_back_damaged_and_still_sums_right() {
    let folder = folder(&[]);
    let folder = folder.path();
    for (system, target) in [
        ("dgx-h100", "gpu3.link2"),
        ("dgx-h100", "gpu0"),
        ("dgx-a100", "sw1"),
        ("dgx2", "gpu9.link0"),
        ("hgx-a100-4", "gpu1.link5"),
        ("hgx-h100-4", "gpu2"),
        ("dgx1-v100", "gpu0.link0"),
        ("dgx1-v100", "gpu5"),
        ("dgx1-p100", "gpu7"),
    ] {
        let fault = format!("--set fault=[{{target='{target}',kind='down'}}]");
        let matrix = success(folder, &format!("topo --system {system} {fault}"));
        let found = import(folder, &matrix, "");
        assert_eq!(found["system"]["faults"].as_array().unwrap().len(), 1, "{system} {target}");
        assert_eq!(success(folder, "topo --system m.toml"), matrix, "{system} {target}");
        assert_all_reduce_is_right(folder);
    }
}

#[test]
fn bridged_cards_run_in_pairs_at_their_own_rate() {
    let folder = folder(&[]);
    let found = import(folder.path(), PAIRS, "");
    assert_eq!(found["reading"]["links"], json!([4, 4, 4, 4]));
    assert_eq!(found["system"]["groups"], json!([[0, 1], [2, 3]]));
    assert_all_reduce_is_right(folder.path());
    assert!(success(&folder, "show --system m.toml").contains("28.124Gb/s"));
}

#[test]
fn a_run_names_a_gpu_without_links_and_warns_if_its_fault_is_replaced() {
    let folder = folder(&[]);
    import(folder.path(), CUT_OFF, "");
    assert_all_reduce_is_right(folder.path());
    let run =
        |flags| nvlsim(&folder, &format!("collective all-reduce --system m.toml -e 64 {flags}"));
    assert_ends(run(""), 1, &["gpu2"]);
    let other = run("--set fault=[{target='gpu0.link0',kind='down'}]");
    assert_ends(other, 0, &["warning: m.toml:", "replaces the system's"]);
    for quiet in ["--set fault=[]", "-g 2 --set fault=[{target='gpu2',kind='down'}]"] {
        let output = run(quiet);
        assert!(output.status.success() && !text(output.stderr).contains("replaces"), "{quiet}");
    }
}

#[test]
fn standard_input_is_read_and_refusals_have_their_place() {
    let folder = folder(&[
        ("pairs", PAIRS),
        ("single", "GPU0 CPU Affinity\nGPU0 X 0-7\n"),
        ("bad", &PAIRS.replacen("NV4", "?", 1)),
    ]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_nvlsim"));
    let input = File::open(folder.path().join("pairs")).unwrap();
    let output = command.args(["import", "-"]).stdin(input).output().unwrap();
    assert_eq!(output.stdout, success(&folder, "import pairs").as_bytes());
    assert_ends(output, 0, &["read: 4 GPUs; 4 links each; direct", "assumed: "]);

    assert_ends(nvlsim(&folder, "import bad"), 2, &["bad:2: GPU0 has \"?\""]);
    assert_ends(nvlsim(&folder, "import none"), 2, &["none: cannot be read"]);
    assert_ends(nvlsim(&folder, "import pairs --gpu z9"), 2, &["use one of: p100"]);
    let output = nvlsim(&folder, "import single --json");
    let refusal: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(refusal["reading"]["links"], json!([0]));
    assert_ends(output, 2, &["1 GPU and 0 NVLinks"]);
}
