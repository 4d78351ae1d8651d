//! The data of transfers that share a fabric: at once, back to back, and through faults.

use nvlsim_fabric::{Report, Status};

use crate::harness::*;

const WAYS: [&str; 10] = [
    "algorithm='ring',protocol='ll'",
    "algorithm='ring',protocol='ll128'",
    "algorithm='ring',protocol='simple'",
    "algorithm='tree',protocol='ll'",
    "algorithm='tree',protocol='ll128'",
    "algorithm='tree',protocol='simple'",
    "algorithm='direct',protocol='ll'",
    "algorithm='direct',protocol='ll128'",
    "algorithm='direct',protocol='simple'",
    "algorithm='nvls'",
];

/// Few links, and slots so small that each is used many times and flags are still on their way at an end.
const MACHINE: &str = "topology={gpus=4,links=[1,1,1]} collective={launch='300ns',channel_min_bytes=1024} \
    collective={channels=2,direct_channels=2,nvls_channels=2} \
    collective={ll.slot_bytes=256,ll128.slot_bytes=256,simple.slot_bytes=256} \
    collective={direct.slot_bytes=256,nvls.slot_bytes=256}";

/// Three chains of transfers at once, two of them on the same GPUs in different orders.
const GRAPH: &str = "workload={kind='graph',check=true} \
    group=[{name='a',gpus=[0,1,2]},{name='b',gpus=[2,1,0]},{name='c',gpus=[3,1]}] \
    op=[{group='a',collective='all-reduce',size=12000,repeat=2},\
    {name='first',group='b',collective='all-reduce',size=7000},\
    {after='first',group='b',collective='all-reduce',size=9000},\
    {group='c',collective='all-reduce',size=5000,repeat=3},\
    {send=[3,0],size=5001,repeat=2}]";
/// The results' elements of 4 bytes, and the bytes that are sent.
const ELEMENTS: u64 = (2 * 3 * 12000 + 3 * 7000 + 3 * 9000 + 3 * 2 * 5000) / 4 + 2 * 5001;

fn settings(way: &str, more: &str) -> String {
    format!("system=dgx-h100 {FIXED} {MACHINE} {GRAPH} workload={{dtype='f32',{way}}} {more}")
}

#[track_caller]
fn right(way: &str, more: &str) -> Report {
    let report = passing_settings(&settings(way, more));
    assert!(number(&report, "checked") >= ELEMENTS as f64, "{way} {more}");
    report
}

#[test]
fn every_algorithm_is_right_at_once_and_back_to_back() {
    for way in WAYS {
        let report = right(way, "");
        assert_eq!(number(&report, "checked"), ELEMENTS as f64, "{way}");
        // Errors that never come keep the whole graph in one fabric, as the check does.
        let unchecked = passing_settings(&settings(way, "workload.check=false link.ber=1e-30"));
        assert_eq!(number(&unchecked, "time_us"), number(&report, "time_us"), "{way}");
    }
    right(WAYS[2], "collective.pulls=true");
}

#[test]
fn every_algorithm_is_right_through_bit_errors_and_a_lost_link() {
    for (way, at) in WAYS.into_iter().zip((2600..).step_by(170)) {
        let fault = format!("fault=[{{target='gpu1.link1',kind='down',at='{at}ns'}}]");
        let report = right(way, &format!("link={{ber=2e-5,fec='none'}} {fault}"));
        assert!(number(&report, "replays") > 0.0, "{way}");
        assert!(total(&report, "gpu", "reissued_transfers") > 0, "{way}");
    }
}

#[test]
fn background_traffic_and_transfers_keep_clear_of_each_other() {
    let report = right(WAYS[9], "background=[{load=0.1,operations='store'}]");
    assert!(number(&report, "checked") > ELEMENTS as f64);
}

#[test]
fn more_transfers_than_workers_take_turns() {
    let groups = (0..7).map(|it| format!("{{name='g{it}',gpus=[{},{}]}}", it % 3, (it + 1) % 3));
    let ops = (0..7).map(|it| format!("{{group='g{it}',collective='all-reduce',repeat=2}}"));
    let graph = format!(
        "workload={{kind='graph',check=true,algorithm='ring',dtype='f32',size=2048}} \
         collective={{channels=32,channel_min_bytes=16}} group=[{}] op=[{}]",
        Vec::from_iter(groups).join(","),
        Vec::from_iter(ops).join(","),
    );
    for protocol in ["ll", "simple"] {
        let report = passing("dgx-h100", &format!("{graph} workload.protocol={protocol}"));
        assert_eq!(number(&report, "checked"), (14 * 2 * 512) as f64);
    }
}

#[test]
fn a_wrong_result_is_found_and_its_transfer_named() {
    for (target, packet, name) in [("gpu2", 40, "the all-reduce of"), ("gpu0", 0, "in the ")] {
        let fault = format!("fault=[{{target='{target}',kind='corrupt',packet={packet}}}]");
        let report = run_settings(&settings(WAYS[2], &fault));
        assert_eq!(report.status, Status::Mismatch, "{:?}", report.messages);
        assert!(number(&report, "wrong") > 0.0 && report.messages[0].contains(name));
    }
}

#[test]
fn transfers_that_compete_in_bursts_take_the_time_of_single_packets() {
    let graph = "workload={kind='graph',algorithm='ring',protocol='simple'} \
        group=[{name='a',gpus=[0,1,2]},{name='b',gpus=[0,1,2]}] \
        op=[{group='a',collective='all-reduce',size='36MiB'},\
        {group='b',collective='all-gather',size='48MiB'}]";
    let [bursts, exact] =
        [false, true].map(|it| passing("dgx-h100", &format!("{graph} workload.exact={it}")));
    assert_ne!(bursts.metric("extrapolated"), exact.metric("extrapolated"));
    assert_eq!(exact.operations.len(), 2);
    for (bursts, exact) in bursts.operations.iter().zip(&exact.operations) {
        assert_near(bursts.mean_us, exact.mean_us, 0.03);
    }
}
