//! Hosts: the ways through their trees, the rates of their links, and what is refused.

use nvlsim_fabric::Report;

use crate::harness::*;

/// gpu0 and gpu1 share a switch, beside gpu2 on a narrow link. gpu3 is on the other socket.
const TREE: &str = "topology.gpus=4 host.tree=[{part='pcie0',under='rc0'},\
    {part='gpu0',under='pcie0'},{part='gpu1',under='pcie0'},\
    {part='gpu2',under='rc0',bridge=1,lanes=4},{part='gpu3',under='rc1',generation=3}]";
/// The GB/s of data on PCIe 5 x16, in packets of 256 bytes.
const GEN5: f64 = 64.0 * 128.0 / 130.0 * 0.96 * 256.0 / 280.0;

fn copy(to: u16, size: &str) -> Report {
    let copy = format!("workload={{kind='copy',size='{size}',sources=[0],destinations=[{to}]}}");
    passing("pcie-gen5-8", &format!("{TREE} {copy} workload.check=true"))
}

#[test]
fn a_copy_goes_up_the_tree_no_further_than_it_must() {
    for (to, expected) in [(1, "gpu0 pcie0"), (2, "gpu0 pcie0 rc0"), (3, "gpu0 pcie0 rc0 rc1")] {
        let report = copy(to, "64KiB");
        let sent = |(path, flits): &&(String, u64)| path.ends_with(".tx.flits") && *flits >= 4096;
        let mut way: Vec<_> =
            report.counters.iter().filter(sent).filter_map(|it| it.0.split('.').next()).collect();
        way.sort_unstable();
        assert_eq!(way.join(" "), expected);
        assert!(number(&report, "checked") > 0.0);
    }
}

#[test]
fn a_slot_has_the_rate_of_its_own_generation_and_lanes() {
    for (to, rate, key) in
        [(1, GEN5, "pcie.generation"), (2, GEN5 / 4.0, "host.tree"), (3, GEN5 / 4.0, "host.tree")]
    {
        let [short, long] = ["512KiB", "1MiB"].map(|it| copy(to, it));
        assert_near(524.288 / (number(&long, "time_us") - number(&short, "time_us")), rate, 0.01);
        assert_eq!(long.reason.keys[0], key);
    }
}

#[test]
fn a_tree_that_cannot_be_is_refused() {
    for (entries, problem) in [
        ("{part='gpu0',under='rc0'},{part='gpu0',under='rc1'}", "hangs in two places"),
        ("{part='gpu1',under='rc0'}", "but no gpu0"),
        ("{part='gpu0',under='pcie0'}", "pcie0 hangs nowhere"),
        ("{part='gpu0',under='pcie0'},{part='pcie0',under='pcie0'}", "in a circle"),
        ("{part='pcie0',under='rc0'}", "has no GPU"),
        ("{part='nic0',under='rc0'}", "not a GPU or a PCIe switch"),
        ("{part='gpu0',under='gpu1'}", "not a root complex"),
        ("{part='gpu0',under='rc0',lanes=6}", "use 4 or 8"),
        ("{part='pcie0',under='rc0'},{part='gpu0',under='pcie0',bridge=1}", "is a switch"),
        (
            "{part='gpu0',under='rc0'},{part='gpu1',under='rc0'},{part='gpu2',under='rc0'}",
            "do not fill such hosts",
        ),
    ] {
        let settings = format!("workload={{kind='copy',size=16}} host.tree=[{entries}]");
        let error = refusal("pcie-gen5-8", &settings);
        assert!(error.contains(problem), "{entries}: {error}");
    }
}
