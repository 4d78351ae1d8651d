//! Collectives over PCIe and across nodes.

use nvlsim_fabric::Workload;
use nvlsim_rtl_model::Element;
use nvlsim_traffic::collective::{Algorithm, Kind, Schedule};

use crate::data::{SHORT_LOOPS, assert_right, ways};
use crate::harness::{FIXED, assert_near, collective, number, passing, refusal, scenario, total};

/// Nodes of four GPUs with few links.
const NODES: &str = "topology={gpus=4,links=[1,2]} cluster.nodes=5";

fn schedule(system: &str, settings: &str) -> Schedule {
    let config = scenario(system, &format!("workload.kind=collective {settings}")).resolve();
    match config.unwrap().workload() {
        Workload::Collective(collective) => collective.schedule.clone(),
        _ => unreachable!(),
    }
}

#[test]
fn every_way_is_right_across_nodes() {
    // Whole nodes, an odd number of them, one rank in each, ranks out of order, and uneven nodes.
    let sets: [&[u16]; 5] = [
        &[0, 1, 2, 3, 4, 5, 6, 7],
        &[0, 1, 2, 4, 5, 6, 8, 9, 10],
        &[1, 5, 9, 13, 17],
        &[6, 1, 16, 7, 0, 19],
        &[3, 4, 5, 6, 8, 9],
    ];
    let all = [Algorithm::Ring, Algorithm::Tree, Algorithm::Direct].into_iter().flat_map(ways);
    for (way, (kind, how)) in all.filter(|(_, how)| how.ends_with("false")).enumerate() {
        let small = format!("{SHORT_LOOPS} collective.network.slot_bytes=512");
        // The first uses each slot again, and the second has packets longer than an NVLink's.
        for (case, (count, slots)) in (way..).zip([(3001, small.as_str()), (1291, "")]) {
            let settings = format!("{NODES} {slots} {how} collective.channel_min_bytes=8KiB");
            assert_right(
                collective,
                (kind, sets[case % sets.len()]),
                (Element::F32, count),
                &settings,
            );
        }
    }
}

#[test]
fn the_nvls_tree_is_right() {
    let sets: [&[u16]; 3] =
        [&[0, 1, 2, 3, 4, 5, 6, 7], &[6, 1, 16, 7, 0, 19], &[0, 1, 4, 5, 8, 9, 12, 13, 16, 17]];
    for gpus in sets {
        for (count, slots) in [(1, ""), (9001, ""), (40_001, SHORT_LOOPS)] {
            let settings = format!("{NODES} {slots} workload.algorithm=nvls");
            assert_right(collective, (Kind::AllReduce, gpus), (Element::Bf16, count), &settings);
        }
    }
}

#[test]
fn every_way_is_right_over_pcie() {
    let sets: [&[u16]; 3] = [&[0, 1], &[7, 0, 4, 2, 5], &[0, 1, 2, 3, 4, 5, 6, 7]];
    let run =
        |settings: &str| passing("pcie-gen5-8", &format!("workload.kind=collective {settings}"));
    let all = [Algorithm::Ring, Algorithm::Tree, Algorithm::Direct].into_iter().flat_map(ways);
    for (way, (kind, how)) in all.enumerate() {
        let settings = format!("{SHORT_LOOPS} {how}");
        assert_right(run, (kind, sets[way % sets.len()]), (Element::I32, 1291), &settings);
    }
}

#[test]
fn a_ring_takes_pcie_only_where_nvlink_has_no_way() {
    let rings = |system, gpus| {
        schedule(system, &format!("workload={{collective='all-gather',size=960,gpus={gpus}}}"))
            .rings
    };
    // Only gpu0 has NVLinks to both others.
    assert_eq!(rings("dgx1-v100", "[0,2,4]")[..], [[1, 0, 2]]);
    assert_eq!(rings("pcie-gen5-8", "[7,0,4,2,5,1]")[..], [[1, 5, 3, 2, 4, 0]]);
    let tree = schedule("dgx1-v100", "workload={size=960,gpus=[0,2,4]}");
    assert_eq!(tree.algorithm, Algorithm::Tree);
}

#[test]
fn a_ring_across_nodes_fills_every_nic() {
    let settings = "topology.gpus=4 cluster={nodes=2,network='infiniband-hdr'} \
        workload={collective='all-gather',protocol='simple',size='16MiB'} collective.network.proxy=0us";
    let report = collective(settings);
    // Four NICs of 25 GB/s, less the packets' headers, and less the time to start and to end.
    let bandwidth = number(&report, "busbw_gbs");
    assert!((85.0..99.4).contains(&bandwidth), "{bandwidth}");
    let mean = total(&report, "nic", ".tx.flits") as f64 / 8.0;
    for nic in 0..8 {
        assert_near(total(&report, &format!("nic{nic}."), ".tx.flits") as f64, mean, 0.02);
    }
}

#[test]
fn the_proxy_delays_each_crossing_and_holds_no_worker() {
    let time = |settings: &str, proxy: u32| {
        let settings = format!("{NODES} {settings} collective.network.proxy={proxy}us");
        number(&collective(&settings), "time_us")
    };
    // Up a tree of two nodes and down again.
    let tree = "workload={algorithm='tree',protocol='ll',size=64,gpus=8}";
    assert_near(time(tree, 15) - time(tree, 5), 20.0, 0.01);
    // Four slices, one behind the other.
    let send = "workload={collective='send-recv',protocol='simple',size='512KiB',gpus=[0,4]} \
        collective.direct_channels=2";
    assert_near(time(send, 15) - time(send, 5), 10.0, 0.01);
}

#[test]
fn the_cost_model_takes_a_tree_for_small_sizes_and_the_nics_best_for_large() {
    let chosen =
        |system, settings| schedule(system, &format!("cluster.nodes=2 {settings}")).algorithm;
    assert_eq!(chosen("dgx-h100", "workload.size=1KiB"), Algorithm::Tree);
    assert_eq!(chosen("dgx-h100", "workload.size=1GiB"), Algorithm::Nvls);
    assert_eq!(
        chosen("dgx-a100", "workload.size=4GiB cluster.network=infiniband-hdr"),
        Algorithm::Ring
    );
}

#[test]
fn what_cannot_cross_nodes_is_refused() {
    for (settings, reason) in [
        ("kind='collective',size=960,algorithm='nvls',collective='all-gather'", "only all-reduce"),
        ("kind='collective',size=960,algorithm='nvls',gpus=[0,1,4]", "as many ranks in each"),
        ("kind='collective',size=960,algorithm='nvls',gpus=[0,4]", "at least two"),
        ("kind='synthetic',packet_flits=257", "some of these stay in their node"),
    ] {
        let error = refusal("dgx-h100", &format!("{FIXED} {NODES} workload={{{settings}}}"));
        assert!(error.contains(reason), "{settings}: {error}");
    }
}

#[test]
fn a_graphs_transfers_share_the_nodes_groups_and_are_right() {
    let graph = "workload={kind='graph',check=true,algorithm='nvls'} \
        group=[{name='node',gpus=[4,5,6,7]},{name='two',gpus=[0,1,2,3,4,5,6,7]}] \
        op=[{group='node',collective='all-reduce',size='64KiB'},{group='two',collective='all-reduce',size='64KiB'}]";
    let report = passing("dgx-h100", &format!("{NODES} {graph}"));
    assert_eq!(number(&report, "checked"), 12.0 * 16384.0);
}
