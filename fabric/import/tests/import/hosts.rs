//! The PCIe side: trees from matrices and from XML.

use crate::dumps::{assert_refused, doubts, matrix, read, status};

/// The entries of `host.tree`, as in `gpu0<pcie1` or `pcie0<rc1.2`.
fn tree(dump: &str, flags: &str) -> String {
    let file = read(dump, flags).file;
    let entries = file.lines().filter_map(|line| line.trim().strip_prefix("{ part = "));
    let entry = |line: &str| {
        let line = line.replace(", under = ", "<").replace(", bridge = ", ".");
        line.trim_end_matches(" },").replace('"', "")
    };
    entries.map(entry).collect::<Vec<_>>().join(" ")
}

/// A matrix of `rows`, whose cells are parted by spaces, with `more` columns.
fn words(more: &str, rows: &[&str]) -> String {
    let header: String = (0..rows.len()).map(|gpu| format!("GPU{gpu} ")).collect();
    let rows: String =
        rows.iter().enumerate().map(|(gpu, row)| format!("GPU{gpu} {row}\n")).collect();
    format!("{header}{more}\n{rows}")
}

#[test]
fn each_word_has_its_part() {
    let dump = words(
        "",
        &[
            "X PIX PXB PHB NODE SYS",
            "PIX X PXB PHB NODE SYS",
            "PXB PXB X PHB NODE SYS",
            "PHB PHB PHB X NODE SYS",
            "NODE NODE NODE NODE X SYS",
            "SYS SYS SYS SYS SYS X",
        ],
    );
    assert_eq!(
        tree(&dump, ""),
        "pcie0<rc0 pcie1<pcie0 gpu0<pcie1 gpu1<pcie1 pcie2<pcie0 gpu2<pcie2 gpu3<rc0 gpu4<rc0.1 gpu5<rc1.2"
    );
    let found = read(&dump, "");
    assert_eq!((found.system.preset, found.system.gpu), ("pcie-gen4-8", "l40s"));
    assert!(found.warnings.is_empty() && found.system.all_reduce_gpus.len() == 6);
    assert_eq!(read(&dump, "gpu=rtx-pro-6000").system.preset, "pcie-gen5-8");
    assert!(read(&dump, "gpu=titan-rtx").file.contains("generation = 3"));
    assert_refused(&dump, "switches=2", "shows no NVLink");
}

#[test]
fn words_that_no_tree_gives_are_named() {
    let found = read(words("", &["X PIX SYS", "PIX X PIX", "SYS PIX X"]), "");
    assert!(found.warnings[0].ends_with("GPU0 and GPU2 are SYS in the matrix, and PIX here"));
}

#[test]
fn affinities_and_nics_show_what_nvlink_hides() {
    let pair = |more: &str, a: &str, b: &str| {
        words(more, &[&format!("X NV12 {a}"), &format!("NV12 X {b}")])
    };
    let all = "CPU Affinity NUMA Affinity GPU NUMA ID";
    for (dump, wanted) in [
        (pair("", "", ""), ""),
        (pair(all, "0-7 0 N/A", "8-15 0 N/A"), ""),
        (pair(all, "0-7 0 N/A", "1 N/A"), "gpu0<rc0 gpu1<rc1.1"),
        (pair("CPU Affinity", "0-7,16", "8-15"), "gpu0<rc0 gpu1<rc1.1"),
        (pair("mlx5_0", "PIX", "PIX"), "pcie0<rc0 gpu0<pcie0 gpu1<pcie0"),
        (pair(&format!("NIC0 {all}"), "NODE 0-7 0 N/A", "PHB 1 N/A"), "gpu0<rc0 gpu1<rc0.1"),
        (
            pair("NIC0 NIC1", "PIX N/A", "N/A PIX") + "NIC0 PIX N/A X PHB\n",
            "pcie0<rc0 gpu0<pcie0 pcie1<rc0 gpu1<pcie1",
        ),
    ] {
        assert_eq!(tree(&dump, ""), wanted, "{dump}");
    }
    let far = read(pair(&format!("NIC0 {all}"), "SYS 0-7 0 N/A", "SYS 8-15 1 N/A"), "").file;
    assert!(far.contains("[cluster]\nnics = 1\nnic = \"far\"\n"), "{far}");
    let near = read(pair("NIC0 NIC1 NIC2", "PIX SYS SYS", "SYS PIX PIX"), "").file;
    assert!(near.contains("nics = 2\nnic = \"near\"\n") && near.contains("2 of its 3 NICs"));
}

#[test]
fn xml_gives_the_tree_with_its_speeds() {
    let pci = |address, speed, inside: &str| {
        let (rate, width): (&str, u32) = speed;
        format!(
            "<pci busid=\"{address}\" link_speed=\"{rate} GT/s PCIe\" link_width=\"{width}\">{inside}</pci>"
        )
    };
    let gpu = |dev: u32, speed| pci(dev, speed, &format!("<gpu dev=\"{dev}\" sm=\"120\"/>"));
    let full = ("32.0", 16);
    let nic = pci(8, full, "<nic><net/></nic>");
    let switch = pci(9, full, &(gpu(2, full) + &nic + &gpu(1, ("16.0", 8))));
    let dump =
        format!("<system><cpu>{switch}<nic/></cpu><cpu/><cpu>{}</cpu></system>", gpu(0, full));
    assert_eq!(
        tree(&dump, ""),
        "gpu0<rc0 pcie0<rc1.1 gpu1<pcie0, generation = 4, lanes = 8 gpu2<pcie0"
    );
    let found = read(&dump, "");
    assert_eq!((found.system.preset, found.system.gpu), ("pcie-gen5-8", "rtx-pro-6000"));
    assert!(found.file.contains("[pcie]\ngeneration = 5\nlanes = 16\n\n[cluster]\nnics = 1\n"));
    let odd = read(dump.replace("width=\"8\"", "width=\"12\""), "");
    assert!(odd.file.contains("lanes = 8") && odd.warnings.concat().contains("of 12 lanes"));
    let finer = words("", &["X SYS SYS", "SYS X NODE", "SYS NODE X"]) + &dump;
    assert_eq!(tree(&finer, ""), "gpu0<rc0 gpu1<rc1.1, generation = 4, lanes = 8 gpu2<rc1.2");
}

#[test]
fn a_host_that_is_not_shown_or_does_not_fit_is_assumed() {
    let cards = status(0, "NVIDIA L40S", "", "") + &status(1, "NVIDIA L40S", "", "");
    assert_eq!(tree(&cards, ""), "gpu0<rc0 gpu1<rc0.1");
    assert_eq!(doubts(&cards, ""), ["`nvidia-smi topo -m` in the same file"]);
    let half = read(matrix(4, |_, _| 12), "gpus=8");
    assert!(half.system.sockets.is_none() && half.warnings[0].ends_with("has 4 of the 8 GPUs"));
    let apart = matrix(9, |_, _| 0).replace("PXB", "SYS");
    assert!(read(apart, "").warnings[0].ends_with("the model's 8 NUMA nodes"));
    assert_refused(&matrix(65, |_, _| 0), "", "a host has at most 64");
}
