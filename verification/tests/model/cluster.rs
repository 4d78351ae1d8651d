//! Several nodes on a network: the ways between them, their rates, and what is refused.

use nvlsim_fabric::Report;

use crate::harness::*;

/// Nodes of four GPUs, two under each socket's one PCIe switch.
const NODES: &str = "topology={gpus=4,links=[2]} cluster.nodes=2 pcie.generation=5 \
    host={kind='pcie',gpus=4,sockets=2,switches=1,nested_switches=0}";
/// Those of `generic`.
const FLIT_BYTES: u64 = 64;
/// The GB/s of data on NDR.
const NDR: f64 = 50.0 * 4096.0 / 4122.0;

fn on_nodes(settings: &str) -> Report {
    passing("generic", &format!("{NODES} {settings}"))
}

fn copy(size: &str, more: &str) -> Report {
    on_nodes(&format!("workload={{kind='copy',size='{size}',sources=[1],destinations=[6]}} {more}"))
}

#[test]
fn a_checked_copy_takes_the_way_of_each_gpus_own_nic() {
    for (settings, expected) in [
        ("", "gpu1 pcie0 pcie3 nic1 nic6 leaf1 leaf2 spine0"),
        ("cluster.topology=fat-tree", "gpu1 pcie0 pcie3 nic1 nic6 leaf0"),
        ("cluster.nics=1", "gpu1 rc2 rc3 pcie0 pcie2 pcie3 nic0 nic1 leaf0"),
        (
            "cluster={topology='fat-tree',nic='far'}",
            "gpu1 rc0 rc1 rc2 rc3 pcie0 pcie1 pcie2 pcie3 nic1 nic6 leaf0",
        ),
        (
            "cluster={topology='fat-tree',gpudirect=false}",
            "gpu1 rc0 rc0 rc3 rc3 pcie0 pcie0 pcie3 pcie3 nic1 nic6 leaf0 staging0 staging3",
        ),
    ] {
        let report = copy("64KiB", &format!("workload.check=true {settings}"));
        let mut expected: Vec<_> = expected.split(' ').collect();
        expected.sort_unstable();
        assert_eq!(senders(&report, (64 << 10) / FLIT_BYTES), expected, "{settings}");
        assert!(number(&report, "checked") > 0.0);
    }
}

#[test]
fn a_long_copy_fills_the_narrowest_link() {
    for (settings, rate) in [
        ("", NDR),
        ("cluster.gpudirect=false", NDR),
        ("cluster.network=infiniband-hdr", NDR / 2.0),
        ("cluster.network=roce-400g", 50.0 * 4096.0 / 4178.0),
        ("cluster.nic=far socket_link.rate=36GB/s", 32.0),
    ] {
        let [short, long] = ["1MiB", "2MiB"].map(|it| number(&copy(it, settings), "time_us"));
        assert_near(1048.576 / (long - short), rate, 0.03);
    }
}

#[test]
fn each_latency_counts_as_often_as_it_is_passed() {
    let time = |key: &str, ns| {
        let settings = format!("cluster.gpudirect=false cluster.{key}={ns}ns");
        number(&copy("4KiB", &settings), "time_us")
    };
    let added = |key| time(key, 1200) - time(key, 200);
    for (key, passes) in [
        ("staging_latency", 2.0),
        ("nic_latency", 2.0),
        ("switch_latency", 3.0),
        ("link_latency", 4.0),
    ] {
        // There and back, for the acknowledgement.
        assert_near(added(key), 2.0 * passes, 0.01);
    }
}

#[test]
fn no_way_to_a_nic_closes_a_cycle_of_credits() {
    for cluster in ["nic='far'", "gpudirect=false", "nics=1", "nic='far',gpudirect=false,nics=2"] {
        for nvlink in ["", "topology={kind='none'}"] {
            let copies = "workload={kind='copy',size='32KiB',check=true} pcie.credits=300";
            let nodes = NODES.replace(",links=[2]", "");
            let wiring = if nvlink.is_empty() { "topology.links=[2]" } else { nvlink };
            passing("generic", &format!("{nodes} {wiring} cluster={{{cluster}}} {copies}"));
        }
    }
}

/// Each GPU of one node sends to its like in the other, and the two leaves have four links up each.
fn sends(settings: &str) -> Report {
    let ops = "op=[{send=[0,4]},{send=[1,5]},{send=[2,6]},{send=[3,7]}]";
    let graph = "workload={kind='graph',size='1MiB'} cluster={nodes=3,topology='fat-tree',radix=8}";
    on_nodes(&format!("{graph} {ops} {settings}"))
}

#[test]
fn hashed_flows_collide_and_adaptive_routing_spreads_them() {
    let most = |report: &Report| {
        let flits = (4..8).map(|port| total(report, &format!("leaf0.port{port}."), ".tx.flits"));
        flits.max().unwrap() as f64 / ((1 << 20) / FLIT_BYTES) as f64
    };
    let [hashed, adaptive] =
        ["hash", "adaptive"].map(|it| sends(&format!("cluster.routing={it} workload.check=true")));
    assert!(most(&hashed) >= 2.0, "{}", most(&hashed));
    assert_near(most(&adaptive), 1.0, 0.1);
    let added = number(&hashed, "time_us") - number(&adaptive, "time_us");
    assert_near(added, (most(&hashed).floor() - 1.0) * 1048.576 / NDR, 0.15);
}

#[test]
fn a_graph_runs_together_what_meets_in_the_network() {
    for settings in ["seed=1", "seed=2", "cluster={routing='adaptive',taper=3,radix=6,nodes=2}"] {
        let [episodes, exact] =
            ["false", "true"].map(|it| sends(&format!("{settings} workload.exact={it}")));
        assert_near(number(&episodes, "time_us"), number(&exact, "time_us"), 0.03);
        for part in ["nic2.", "leaf0.", "spine0."] {
            let [ours, theirs] =
                [&episodes, &exact].map(|it| total(it, part, ".tx.packets") as f64 + 1.0);
            assert_near(ours, theirs, 0.05);
        }
    }
}

#[test]
fn a_cluster_that_cannot_be_built_is_refused() {
    for (settings, words) in [
        ("cluster.nics=3", "4 GPUs cannot share 3 NICs"),
        ("cluster.nodes=2000", "at most 1024"),
        ("cluster={nodes=9,radix=8}", "needs 12 leaves"),
        ("cluster.nic=far host.sockets=1", "no far NIC"),
        ("cluster.nics=1 host.gpus=2", "gpu0 and gpu2 would share a NIC"),
        ("host.kind=none", "no host"),
    ] {
        let refusal =
            refusal("generic", &format!("{NODES} workload.kind=copy workload.size=16 {settings}"));
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn keys_without_effect_are_warned_of() {
    for (settings, key) in [
        ("cluster={nodes=1,nic='far'}", "cluster.nic"),
        ("cluster.radix=16 workload.destinations=[1]", "cluster.radix"),
        ("cluster.staging_latency=1us", "cluster.staging_latency"),
        ("cluster={topology='fat-tree',routing='adaptive'}", "cluster.routing"),
    ] {
        let copy = "workload={kind='copy',size=16,sources=[0]}";
        let config = resolve(&format!("system=generic {NODES} {copy} {settings}")).unwrap();
        assert!(config.warnings().iter().any(|it| it.key == key), "{settings}");
    }
}

#[test]
fn pcie_credits_must_hold_a_nics_packet() {
    let copy = "cluster.nodes=2 workload={kind='copy',size='64KiB',sources=0,destinations=4}";
    let error = refusal("hgx-h100-4", &format!("{copy} pcie.credits=256"));
    assert!(error.contains("set `pcie.credits` to 257"), "{error}");
    for workload in ["", "workload.direction=read"] {
        passing("hgx-h100-4", &format!("{copy} {workload} pcie.credits=257"));
    }
}

#[test]
fn staging_reads_the_memorys_rate_but_not_its_latency() {
    let copy = "workload={kind='copy',size=16,sources=0,destinations=6} cluster.gpudirect=false";
    let keys = "host={memory_rate='9GB/s',memory_latency='9us'} socket_link.rate=9GB/s";
    let warned = |more: &str| -> Vec<String> {
        let settings = format!("system=generic {NODES} {copy} {keys} {more}");
        let warnings = resolve(&settings).unwrap().warnings().into_iter().map(|it| it.key);
        warnings.filter(|it| it.contains("memory") || it.contains("socket_")).collect()
    };
    assert_eq!(warned(""), ["socket_link.rate", "host.memory_latency"]);
    assert_eq!(warned("cluster.nic=far"), ["host.memory_latency"]);
}
