//! What keeps large graphs cheap: classes of routes, and flows.

use nvlsim_fabric::Report;

use super::{graph, operation};
use crate::harness::*;

/// Four nodes of two GPUs, each with one link up.
const TREE: &str = "topology={kind='list',cables=[\
    {a='gpu0',b='sw0'},{a='gpu1',b='sw0'},{a='gpu2',b='sw1'},{a='gpu3',b='sw1'},\
    {a='gpu4',b='sw2'},{a='gpu5',b='sw2'},{a='gpu6',b='sw3'},{a='gpu7',b='sw3'},\
    {a='sw0',b='sw4'},{a='sw1',b='sw4'},{a='sw2',b='sw4'},{a='sw3',b='sw4'}]}";

fn on_tree(ops: &str, more: &str) -> Report {
    passing("generic", &format!("{TREE} workload={{kind='graph',size='256KiB'}} op=[{ops}] {more}"))
}

#[test]
fn like_routes_between_switches_share_a_run_and_keep_their_own_counters() {
    let ops = "{name='a',send=[0,2]},{send=[7,5],repeat=2},{send=[1,0],after='a'}";
    let (report, exact) = (on_tree(ops, ""), on_tree(ops, "workload.exact=true"));
    assert_eq!(number(&report, "simulated_transfers"), 2.0);
    assert_near(number(&report, "time_us"), number(&exact, "time_us"), 0.01);
    for link in &exact.links {
        let flits = |it| total(it, &format!("{}.", link.path), ".tx.flits");
        assert_eq!(flits(&report), flits(&exact), "{}", link.path);
    }
}

#[test]
fn routes_are_alike_only_with_like_trunks_and_ranks_in_like_places() {
    let slow = "link.override=[{target='sw4.port3',lane_rate='10Gb/s'}]";
    let report = on_tree("{send=[0,2]},{send=[4,6]}", slow);
    assert_eq!(number(&report, "simulated_transfers"), 2.0);
    assert!(report.spans[1].end > report.spans[0].end);

    let groups =
        "group=[{name='a',gpus=[0,1,2,3]},{name='b',gpus=[6,7,4,5]},{name='c',gpus=[0,2,1,3]}]";
    let ops = ["a", "b", "c"].map(|it| format!("{{collective='all-gather',group='{it}'}}"));
    let report = on_tree(&ops.join(","), &format!("{groups} workload.sharing=flows"));
    assert_eq!(number(&report, "simulated_transfers"), 2.0);
}

#[test]
fn flows_share_a_trunk_as_packets_do_without_being_simulated_together() {
    let ops = "{name='a',send=[0,2]},{name='b',send=[1,3],size='2MiB'},{name='c',send=[4,6]}";
    let [flows, packets] = ["flows", "packets"]
        .map(|it| on_tree(ops, &format!("workload={{size='1MiB',sharing='{it}'}}")));
    assert_eq!([&flows, &packets].map(|it| number(it, "simulated_transfers")), [2.0, 4.0]);
    for name in ["a", "b"] {
        assert_near(operation(&flows, name).mean_us, operation(&packets, name).mean_us, 0.1);
    }
    let [shared, apart] = ["a", "c"].map(|name| operation(&flows, name));
    assert!(shared.mean_us > 1.4 * apart.mean_us, "{shared:?}");
    assert_eq!(Some(apart.mean_us), apart.alone_us);
}

#[test]
fn flows_that_cannot_fill_their_links_keep_their_times() {
    let report = graph(&["send=[0,2]", "send=[1,2]"], "workload={size='4KiB',sharing='flows'}");
    assert_eq!(number(&report, "simulated_transfers"), 1.0);
    assert!(report.operations.iter().all(|it| Some(it.mean_us) == it.alone_us));
}

#[test]
fn episodes_over_the_budget_become_flows_with_a_notice() {
    // Bursts would hide so small a window, so every episode is of single packets.
    let pairs = (0..8).flat_map(|from| (1..8).map(move |step| [from, (from + step) % 8]));
    let sends: Vec<String> = pairs.map(|pair| format!("{{send={}}}", list(&pair))).collect();
    let ops = sends.join(",");
    let settings = format!("workload={{kind='graph',size='64MiB'}} op=[{ops}]");
    let report = passing("dgx-h100", &format!("{settings} endpoint.requests_in_flight=64"));
    assert_eq!([number(&report, "transfers"), number(&report, "simulated_transfers")], [56.0, 1.0]);
    assert!(report.notices[0].contains("steady flows"), "{:?}", report.notices);
}
