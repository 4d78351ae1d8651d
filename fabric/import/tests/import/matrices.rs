//! `nvidia-smi topo -m`.

use nvlsim_import::{Options, import};

use crate::dumps::{assert_refused, built, doubts, matrix, read};

#[test]
fn an_even_matrix_is_switched_or_direct_by_its_links_and_its_flags() {
    for (gpus, links, flags, reading, system) in [
        (8, 18, "", "8 GPUs; 18 links each; switched", "8 h100 4"),
        (8, 18, "gpu=b200", "8 GPUs; 18 links each; switched", "8 b200 2"),
        (8, 18, "switches=3", "8 GPUs; 18 links each; switched", "8 h100 3"),
        (8, 8, "", "8 GPUs; 8 links each; switched", "8 h800 4"),
        (4, 12, "", "4 GPUs; 12 links each; switched", "4 a100 6"),
        (4, 12, "gpus=8", "4 GPUs; 12 links each; switched", "8 a100 6"),
        (4, 6, "", "4 GPUs; 18 links each; direct", "4 h100 0"),
        (4, 6, "gpu=v100", "4 GPUs; 6 links each; switched", "4 v100 6"),
        (4, 6, "wiring=switched", "4 GPUs; 6 links each; switched", "4 v100 6"),
        (4, 4, "", "4 GPUs; 12 links each; direct", "4 a100 0"),
        (4, 2, "", "4 GPUs; 6 links each; direct", "4 v100 0"),
        (2, 2, "", "2 GPUs; 2 links each; direct", "2 titan-rtx 0"),
        (2, 4, "", "2 GPUs; 4 links each; direct", "2 rtx-3090 0"),
        (2, 12, "", "2 GPUs; 12 links each; direct", "2 a100-pcie 0"),
        (2, 12, "gpu=a100", "2 GPUs; 12 links each; switched", "2 a100 6"),
        (2, 12, "gpu=h100", "2 GPUs; 12 links each; direct", "2 h100 0"),
        (2, 18, "", "2 GPUs; 18 links each; switched", "2 h100 4"),
        (2, 18, "gpu=h200-nvl", "2 GPUs; 18 links each; direct", "2 h200-nvl 0"),
        (16, 6, "", "16 GPUs; 6 links each; switched", "16 v100 12"),
        (16, 12, "", "16 GPUs; 12 links each; switched", "16 a100 12"),
        (72, 18, "", "72 GPUs; 18 links each; switched", "72 gb200 18"),
        (4, 18, "gpu=gb200 gpus=576", "4 GPUs; 18 links each; switched", "576 gb200 432"),
        (8, 10, "", "8 GPUs; 10 links each; switched", "8 a100 6 sw5"),
        (8, 13, "gpu=h100", "8 GPUs; 13 links each; switched", "8 h100 4 sw2"),
    ] {
        let dump = matrix(gpus, |_, _| links);
        let found = (read(&dump, flags).reading.to_string(), built(&dump, flags));
        assert_eq!(found, (reading.to_owned(), system.to_owned()), "NV{links} {flags}");
    }
}

#[test]
fn each_assumption_names_the_flag_that_removes_it() {
    assert_eq!(doubts(&matrix(4, |_, _| 6), ""), ["--wiring", "--gpu"]);
    assert!(doubts(&matrix(4, |_, _| 6), "gpu=h100").is_empty());
    assert_eq!(doubts(&matrix(4, |_, _| 12), ""), ["--gpu", "--gpus", "--switches"]);
    assert!(doubts(&matrix(4, |_, _| 12), "gpu=a100 gpus=4 switches=6").is_empty());
}

#[test]
fn a_gpu_with_fewer_links_than_its_peers_has_faults() {
    let poorer = |links: [u32; 4]| matrix(4, move |a, b| links[a].min(links[b]));
    assert_eq!(built(&poorer([18, 16, 18, 18]), ""), "4 h100 4 gpu1.link16 gpu1.link17");
    assert_eq!(built(&poorer([12, 12, 0, 12]), ""), "4 a100 6 gpu2");
    assert_eq!(built(&poorer([0, 4, 4, 4]), ""), "4 a100 0 gpu0");
    assert_eq!(
        built(&matrix(4, |a, b| if (a, b) == (1, 3) { 5 } else { 6 }), ""),
        "4 h100 0 gpu1.link17"
    );
    let pairs = |a: usize, b: usize| if a / 2 == b / 2 { [12, 11][a / 2] } else { 0 };
    assert_eq!(built(&matrix(4, pairs), ""), "4 a100-pcie 0 gpu2.link11");
    // A ring of double links in an order that is not the DGX-1's, with one cut.
    let cube = |a: usize, b: usize| match (b - a, a) {
        (1, 2) => 1,
        (1 | 7, _) => 2,
        (2 | 6, _) => 1,
        _ => 0,
    };
    assert_eq!(built(&matrix(8, cube), ""), "8 v100 0 gpu2.link4");
}

#[test]
fn groups_keep_apart_and_a_card_without_a_bridge_is_kept() {
    let found = read(matrix(5, |a, b| if [(0, 3), (2, 4)].contains(&(a, b)) { 4 } else { 0 }), "");
    assert_eq!(found.system.groups, [[0, 3], [2, 4]]);
    assert!(found.file.contains("-c 1\n") && found.file.contains("\"28.124Gb/s\""));
    assert!(found.system.gpus == 5 && found.system.faults.is_empty());
    assert_eq!(built(&matrix(8, |a, b| if a / 4 == b / 4 { 6 } else { 0 }), ""), "8 h100 0");
    assert_eq!(built(&matrix(16, |a, b| if a / 8 == b / 8 { 12 } else { 0 }), ""), "16 a100 12");
}

#[test]
fn a_flag_that_contradicts_the_matrix_is_refused() {
    for (gpus, links, flags, words) in [
        (8, 18, "gpu=a100", "shows 18 links on a GPU, and the a100 has 12"),
        (8, 12, "gpu=h100", "name a model with 12: a100"),
        (4, 4, "gpu=h100", "name a model with 12: a100"),
        (8, 4, "gpu=rtx-3090", "the rtx-3090 has no switches"),
        (4, 12, "wiring=direct", "direct wiring needs 36 links"),
        (4, 12, "gpus=3", "--gpus 3 does not fit"),
        (4, 4, "gpus=8", "adds GPUs to direct wiring"),
        (8, 12, "switches=13", "give from 1 to 12"),
        (8, 18, "gpus=72 switches=1", "the most is 512"),
        (2, 12, "wiring=direct switches=6", "contradicts"),
    ] {
        assert_refused(&matrix(gpus, |_, _| links), flags, words);
    }
}

#[test]
fn a_single_gpu_without_nvlink_is_read_and_refused() {
    let error = import(matrix(1, |_, _| 0).as_bytes(), &Options::default()).unwrap_err();
    assert!(error.problem.contains("1 GPU and 0 NVLinks"));
    assert_eq!(error.reading.unwrap().links, [0]);
}

#[test]
fn a_damaged_matrix_is_refused_at_its_line() {
    let whole = matrix(4, |_, _| 4);
    let lines: Vec<&str> = whole.lines().collect();
    for (dump, words) in [
        (
            whole.replace("NV4", "OK"),
            "line 1: this matrix of 4 GPUs is from `nvidia-smi topo -p2p`",
        ),
        (lines[..3].join("\n"), "line 1: the matrix has no row for GPU2"),
        (lines[1..].join("\n"), "line 1: is a row of a matrix that has no header"),
        (lines[..4].join("\n") + "\nGPU3\tNV4", "line 5: GPU3 has 1 cell for 4 GPUs"),
        (whole.replacen("NV4", "NV3", 1), "line 3: GPU1 has 4 links to GPU0"),
        (whole.replacen("NV4", "NV99999", 1), "line 2: GPU0 has \"NV99999\" under GPU1"),
        (whole.replacen("\nGPU1", "\nGPU0", 1), "line 3: GPU0 already has a row"),
    ] {
        assert_refused(&dump, "", words);
    }
}
