//! `nvidia-smi nvlink -s`.

use crate::dumps::{assert_refused, built, doubts, read, status};

const A100: &str = "NVIDIA A100-SXM4-40GB";

fn machine(name: &str, rate: &str, links: &[&str]) -> String {
    links.iter().enumerate().map(|(gpu, links)| status(gpu, name, rate, links)).collect()
}

#[test]
fn one_gpu_stands_in_an_assumed_machine() {
    let dump = status(5, A100, "25", "+++-++++++++");
    assert_eq!(
        read(&dump, "").reading.to_string(),
        "1 GPU (numbered 5); 11 links at 25 GB/s; the file does not say where they lead"
    );
    assert_eq!(built(&dump, ""), "8 a100 6 gpu5.link3");
    assert_eq!(doubts(&dump, "")[..3], ["--gpus", "--wiring", "--switches"]);
    assert_eq!(built(&dump, "gpus=16"), "16 a100 12 gpu5.link3");
    assert_refused(&dump, "gpus=4", "give from 6");
    assert_eq!(built(&status(2, A100, "25", ""), ""), "8 a100 6 gpu2");
    assert_eq!(built(&status(2, A100, "25", ""), "wiring=direct"), "4 a100 0 gpu2");
}

#[test]
fn the_name_and_the_count_give_the_usual_wiring() {
    let [six, twelve, eighteen] = [6, 12, 18].map(|links| "+".repeat(links));
    for (name, rate, links, gpus, flags, system) in [
        ("Tesla V100-SXM2-16GB", "25.781", &six, 8, "", "8 v100 0"),
        ("Tesla V100-SXM2-16GB", "25.781", &six, 8, "wiring=switched", "8 v100 6"),
        ("Tesla V100-SXM3-32GB", "25.781", &six, 16, "", "16 v100-sxm3 12"),
        (A100, "25", &twelve, 4, "", "4 a100 0"),
        ("NVIDIA A100 80GB PCIe", "25", &twelve, 4, "gpu=a100", "4 a100-pcie 0"),
        ("NVIDIA H20", "26.562", &eighteen, 8, "", "8 h20 4"),
        ("NVIDIA GB200", "50", &eighteen, 4, "gpus=72", "72 gb200 18"),
        ("NVIDIA Graphics Device", "53.125", &eighteen, 8, "", "8 b200 2"),
    ] {
        let dump = machine(name, rate, &vec![links.as_str(); gpus]);
        assert_eq!(built(&dump, flags), system);
        assert!(!read(&dump, flags).file.contains("lane_rate"), "{name}");
    }
}

#[test]
fn a_dead_link_between_two_gpus_is_one_fault() {
    let (good, bad) = ("++++++", "++-+++");
    let dump =
        machine("Tesla V100-SXM2-16GB", "25.781", &[good, bad, good, good, good, bad, good, good]);
    assert_eq!(built(&dump, ""), "8 v100 0 gpu1.link5");
    let peer = "++++----++++";
    assert_eq!(built(&machine(A100, "25", &[peer, peer, "", peer]), ""), "4 a100 0 gpu2");
}

#[test]
fn links_that_a_card_never_uses_are_no_faults() {
    let links = "++++--".repeat(3);
    assert_eq!(
        built(&machine("NVIDIA H100 PCIe", "26.562", &[&links, &links]), ""),
        "2 h100-pcie 0"
    );
    let dump = machine("NVIDIA RTX A6000", "14.062", &["++++", "", "++++"]);
    assert_eq!(built(&dump, ""), "3 rtx-a6000 0");
    assert_eq!(built(&machine("NVIDIA RTX A6000", "14.062", &["", ""]), ""), "2 rtx-a6000 0");
}

#[test]
fn a_slow_link_keeps_its_rate() {
    let dump = status(1, A100, "25", &"+".repeat(12)).replace("Link 7: 25", "Link 7: 12.5");
    let wanted = "[[link.override]]\ntarget = \"gpu1.link7\"\nlane_rate = \"25Gb/s\"\n";
    assert!(read(dump, "").file.ends_with(wanted));
}

#[test]
fn a_strange_name_stays_inside_its_comment() {
    let file = read(machine("X\u{202e}é\u{85}[a]", "14.062", &["++++", "++++"]), "").file;
    assert!(file.is_ascii() && file.contains("\"X??"), "{file}");
}

#[test]
fn a_damaged_or_contradicted_status_is_refused() {
    let links = "+".repeat(12);
    let whole = machine(A100, "25", &[&links, &links]);
    assert_refused(&whole, "gpu=h100", "--gpu h100 contradicts the file, whose GPUs are a100");
    for (dump, words) in [
        (machine(A100, "25", &[&links, "+++"]), "line 17: the dump ends after 3 of GPU 1's 12"),
        (status(0, A100, "25", "++") + "...\n", "line 4: some links or GPUs have been left out"),
        (whole.replacen("25 GB", "NaN GB", 1), "line 2: \"NaN GB/s\" is not the state"),
        (whole.replacen("Link 1:", "Link 0:", 1), "line 3: its GPU already has a link 0"),
        (whole.replacen("A100", "H100", 1), "two models, h100 and a100"),
        (whole.replace("25 GB/s", "Replay Errors: 0"), "lists GPUs, but not the state"),
    ] {
        assert_refused(&dump, "", words);
    }
}
