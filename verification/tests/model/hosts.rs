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
        assert_eq!(senders(&report, 4096).join(" "), expected);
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

#[test]
fn reads_and_writes_at_once_keep_pace_and_fill_the_link() {
    let ends = "sources=[0,'cpu0'],destinations=[0,'cpu0']";
    let settings = "topology.gpus=4 endpoint.requests_in_flight=2048";
    let both =
        passing("gb200-nvl72", &format!("{settings} workload={{kind='copy',size='8MiB',{ends}}}"));
    // Towards the CPU, each 128 bytes that are written share the link with a read request.
    assert_near(number(&both, "bandwidth_gbs"), 2.0 * 225.0 * 128.0 / (149.0 + 28.0), 0.04);
}

#[test]
fn a_latency_is_blamed_on_the_longest_part_of_the_way_that_is_taken() {
    for (system, from, key) in [
        ("dgx-h100", "'cpu0'", "host.memory_latency"),
        ("dgx-h100", "'cpu1'", "socket_link.latency"),
        ("dgx-h100 cxl.devices=1", "'cxl0'", "cxl.latency"),
        ("gb200-nvl72 topology.gpus=4", "'cpu0'", "c2c.latency"),
        ("pcie-gen5-8", "1", "pcie.switch_latency"),
        ("pcie-gen5-8", "1", "pcie.latency"),
        ("hgx-h100-4 cluster.nodes=2", "4", "cluster.link_latency"),
        ("hgx-h100-4 cluster.nodes=2", "4", "cluster.nic_latency"),
        ("dgx-h100 ucie.accelerators=[0]", "1", "ucie.bridge_latency"),
    ] {
        let (system, more) = system.split_once(' ').unwrap_or((system, ""));
        let chase =
            format!("{{kind='copy',direction='chase',size=64,sources=[{from}],destinations=0}}");
        let reason = passing(system, &format!("workload={chase} {more} {key}=10us")).reason;
        assert_eq!((reason.limit, &*reason.keys[0]), ("latency", key));
    }
}

#[test]
fn keys_of_what_no_packet_passes_are_warned_of() {
    let warned = |to: u16| -> Vec<String> {
        let copy = format!("workload={{kind='copy',size=16,sources=0,destinations={to}}}");
        let keys = "link.ber=1e-6 socket_link.rate=9GB/s host.memory_rate=9GB/s";
        let more = "pcie.generation=6 pcie.dllp_share=0.3";
        let config = resolve(&format!("system=dgx1-v100 {copy} {keys} {more}")).unwrap();
        config.warnings().into_iter().map(|it| it.key).collect()
    };
    assert_eq!(warned(5), ["link.ber", "host.memory_rate", "pcie.dllp_share"]);
    assert!(!warned(1).contains(&"link.ber".to_owned()));
}

#[test]
fn a_ring_through_two_hosts_is_refused_by_a_pair_that_they_part() {
    let error = refusal("pcie-gen5-8", "topology.gpus=16 workload={kind='collective',size=64}");
    assert!(error.contains("gpu7 and gpu8 have no path"), "{error}");
}
