//! `nvlsim topo`.

use serde_json::{Value, json};

use crate::harness::{ROOT, success};

fn topo(arguments: &[&str]) -> String {
    success(ROOT, &format!("topo {}", arguments.join(" ")))
}

fn cell(matrix: &str, row: usize, column: usize) -> &str {
    matrix.lines().nth(row + 1).unwrap().split('\t').nth(column + 1).unwrap()
}

#[test]
fn a_cube_mesh_has_pairs_without_nvlink_whatever_its_workload() {
    for (host, word, legend) in [("pcie", "SYS", "SYS  = PCIe"), ("none", "N/A", "N/A  = No path")]
    {
        let host = format!("host.kind={host}");
        let matrix =
            topo(&["--system", "dgx1-v100", "--set", "workload.kind=synthetic", "--set", &host]);
        assert!(matrix.starts_with("\tGPU0\tGPU1\tGPU2\tGPU3\tGPU4\tGPU5\tGPU6\tGPU7\n"));
        let row = format!("GPU0\t X \tNV1\tNV1\tNV2\tNV2\t{word}\t{word}\t{word}");
        assert_eq!(matrix.lines().nth(1), Some(&*row));
        assert!(matrix.contains(legend), "{matrix}");
    }
}

#[test]
fn through_switches_a_pair_has_all_the_links_of_its_poorer_gpu() {
    for (system, last, links) in
        [("dgx2", 15, "NV6"), ("dgx-a100", 7, "NV12"), ("gb200-nvl576", 575, "NV18")]
    {
        let matrix = topo(&["--system", system]);
        assert_eq!([cell(&matrix, 0, 1), cell(&matrix, last, 0)], [links; 2]);
        assert!(!matrix.contains("N/A"));
    }
    let matrix =
        topo(&["--system", "dgx-h100", "--set", "fault=[{target='gpu1.link0',kind='down'}]"]);
    assert_eq!(
        [cell(&matrix, 0, 1), cell(&matrix, 1, 0), cell(&matrix, 0, 2)],
        ["NV17", "NV17", "NV18"]
    );
}

#[test]
fn json_lists_each_bundle_once() {
    let parts: Value = serde_json::from_str(&topo(&["--system", "dgx-h100", "--json"])).unwrap();
    let links = parts["links"].as_array().unwrap();
    assert_eq!((&parts["gpus"], &parts["switches"], links.len()), (&json!(8), &json!(4), 32));
    assert_eq!(links[1], json!({ "a": "gpu0", "b": "sw1", "count": 5 }));
}

#[test]
fn json_lists_the_pairs_on_pcie() {
    let parts: serde_json::Value =
        serde_json::from_str(&topo(&["--system", "pcie-gen5-8", "--json"])).unwrap();
    let pairs = parts["pcie"].as_array().unwrap();
    assert_eq!(pairs.len(), 28);
    assert_eq!(pairs[0], serde_json::json!({ "a": "gpu0", "b": "gpu1", "way": "PIX" }));
}

#[test]
fn a_nic_on_a_root_complex_shares_its_gpus_host_bridge() {
    let matrix = topo(&["--system", "pcie-gen4-8", "--set", "cluster.nodes=2"]);
    let matrix = matrix.strip_prefix("Nodes 0 to 1:\n").unwrap();
    assert_eq!([8, 9, 12].map(|nic| cell(matrix, 1, nic)), ["NODE", "PHB", "SYS"]);
}
