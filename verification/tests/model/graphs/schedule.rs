//! Transfers that do not meet, and the figures of a step.

use std::ops::ControlFlow;

use nvlsim_fabric::{Metric, Status};

use super::{graph, operation, settings, spans};
use crate::harness::*;

const PAIR: &str = "collective='all-reduce',group='pair',size='64KiB'";

#[test]
fn one_collective_takes_the_time_of_its_own_scenario() {
    for (kind, size, more) in [
        ("all-reduce", "64KiB", "workload.algorithm=nvls"),
        ("all-gather", "32KiB", ""),
        ("all-to-all", "32KiB", ""),
        ("broadcast", "4KiB", "workload.protocol=simple"),
        ("all-reduce", "0", ""),
    ] {
        let own = collective(&format!("workload={{collective='{kind}',size='{size}'}} {more}"));
        let op = format!("collective='{kind}',size='{size}'");
        for exact in [false, true] {
            let report = graph(&[&op], &format!("{more} workload.exact={exact}"));
            for metric in ["time_us", "packets"] {
                assert_eq!(report.metric(metric), own.metric(metric), "{kind} {size} {exact}");
            }
            assert_eq!(report.operations[0].busbw_gbs, number(&own, "busbw_gbs"));
            assert_eq!(report.metric("exposed_communication_us"), own.metric("time_us"));
            assert_eq!(total(&report, "", ".tx.flits"), total(&own, "", ".tx.flits"));
        }
    }
}

#[test]
fn a_large_collective_is_extrapolated_as_in_its_own_scenario() {
    let own = passing("hgx-h100-4", "workload={kind='collective',size='128MiB'}");
    let op = "op=[{collective='all-reduce'}]";
    let report = passing("hgx-h100-4", &format!("workload={{kind='graph',size='128MiB'}} {op}"));
    assert_eq!(report.metric("extrapolated"), Some(Metric::Flag(true)));
    for metric in ["time_us", "packets"] {
        assert_eq!(report.metric(metric), own.metric(metric));
    }
    assert_near(number(&report, "wire_limit_pct"), number(&own, "wire_limit_pct"), 1e-6);
}

#[test]
fn compute_hides_communication() {
    let alone = number(&graph(&[PAIR], ""), "time_us");
    assert!((2.0..20.0).contains(&alone), "{alone}");
    // The first all-reduce is hidden whole, and the second for 2 us.
    let report = graph(
        &[
            "name='a',compute='20us',group='pair'",
            PAIR,
            "compute='2us',group='pair',after='a'",
            &format!("name='b',{PAIR},after='a'"),
            "delay='3us',after='b'",
        ],
        "",
    );
    for (metric, expected) in [
        ("time_us", 23.0 + alone),
        ("compute_us", 22.0),
        ("communication_us", 2.0 * alone),
        ("exposed_communication_us", alone - 2.0),
        ("idle_us", 3.0),
    ] {
        assert_near(number(&report, metric), expected, 1e-12);
    }
    assert_eq!(report.reason.limit, "compute");
}

#[test]
fn the_figures_are_means_over_the_gpus_that_have_ops() {
    let report = graph(
        &[
            "name='a',compute='30us',group='pair'",
            "compute='10us',group='far',after='a'",
            "delay='50us'",
        ],
        "",
    );
    let figures = ["time_us", "compute_us", "idle_us"].map(|metric| number(&report, metric));
    assert_eq!(figures, [50.0, 20.0, 30.0]);
    assert_eq!(report.reason.limit, "dependencies");
}

#[test]
fn a_stream_takes_its_ops_as_they_get_ready_and_streams_overlap() {
    let report = graph(
        &[
            "compute='1us',group='one',after='wait'",
            "compute='4us',group='pair'",
            "compute='2us',group='low'",
            "compute='3us',group='low',stream=1",
            "name='wait',delay='1us'",
        ],
        "",
    );
    assert_eq!(spans(&report), [[6.0, 7.0], [0.0, 4.0], [4.0, 6.0], [0.0, 3.0], [0.0, 1.0]]);
}

#[test]
fn ten_thousand_queued_collectives_are_simulated_once() {
    let once = graph(&[PAIR], "");
    let repeated = format!("{PAIR},repeat=5000");
    let report = graph(&[&repeated, &repeated], "");
    assert_eq!([number(&report, "transfers"), number(&report, "simulated_transfers")], [1e4, 1.0]);
    assert_near(number(&report, "time_us"), 1e4 * number(&once, "time_us"), 1e-12);
    assert_eq!(number(&report, "packets"), 1e4 * number(&once, "packets"));
    assert_eq!(total(&report, "", ".tx.flits"), 10_000 * total(&once, "", ".tx.flits"));
    assert_eq!(report.links[0].utilization, once.links[0].utilization);
    assert_eq!((report.operations.len(), report.operations[0].count), (1, 10_000));
    assert_eq!(report.groups[0].size_bytes, 10_000 << 16);
}

#[test]
fn groups_that_are_wired_alike_share_a_run_and_keep_their_own_counters() {
    let ops = [PAIR, "collective='all-reduce',group='far',size='64KiB',repeat=2"];
    let report = graph(&ops, "");
    assert_eq!(number(&report, "simulated_transfers"), 1.0);
    let flits = |gpu| total(&report, gpu, ".tx.flits");
    assert!(flits("gpu0.") > 0);
    assert_eq!([flits("gpu6."), flits("gpu3.")], [2 * flits("gpu0."), 0]);
    assert_eq!(total(&report, "gpu", ".tx.packets"), total(&report, "sw", ".rx.packets"));

    let faulty = graph(&ops, "fault=[{target='gpu7.link0',kind='down'}]");
    assert_eq!(number(&faulty, "simulated_transfers"), 2.0);
}

#[test]
fn pairs_of_a_mesh_are_alike_only_with_as_many_links() {
    let sends = "{send=[0,1]},{send=[4,6]},{send=[2,3]}";
    let report =
        passing("dgx1-v100", &format!("workload={{kind='graph',size='256KiB'}} op=[{sends}]"));
    assert_eq!(number(&report, "simulated_transfers"), 2.0);
    let [single, twin, double] = [0, 1, 2].map(|op| report.spans[op].end);
    assert!(single == twin && double < single, "{single} {twin} {double}");
    let used = report.links.iter().filter(|it| it.path.starts_with("gpu4") && it.utilization > 0.0);
    assert_eq!(used.map(|it| &it.remote[..4]).collect::<Vec<_>>(), ["gpu6"]);
}

#[test]
fn nothing_takes_a_launch_and_one_rank_takes_no_time() {
    for more in ["", "workload.exact=true"] {
        let report = graph(
            &[
                "name='a',collective='all-reduce',size=0,repeat=3",
                "collective='all-gather',group='low',size=0",
                "collective='all-reduce',group='one',size='1GiB',after='a'",
            ],
            more,
        );
        assert_near(number(&report, "time_us"), 3.0, 1e-3);
        assert_eq!([number(&report, "packets"), number(&report, "transfers")], [0.0, 4.0]);
        assert_eq!(report.spans[4].start, report.spans[4].end);
    }
}

#[test]
fn the_last_four_gpus_all_reduce_and_then_all_eight_all_gather() {
    let ops = [
        "name='a',collective='all-reduce',group='high',size='64KiB'",
        "name='b',collective='all-gather',size='64KiB',after='a'",
    ];
    let first = number(&collective("workload={size='64KiB',gpus=[4,5,6,7]}"), "time_us");
    let second = number(&collective("workload={size='64KiB',collective='all-gather'}"), "time_us");
    assert_near(number(&graph(&ops, ""), "time_us"), first + second, 1e-12);

    let checked = graph(&ops, "workload.check=true");
    assert_near(number(&checked, "time_us"), first + second, 0.02);
    assert_eq!([number(&checked, "checked"), number(&checked, "wrong")], [12.0 * 16384.0, 0.0]);
}

#[test]
fn an_algorithm_applies_where_it_can() {
    let ops = [
        "name='a',collective='all-reduce',size=64",
        "name='b',collective='all-to-all',size=64,after='a'",
    ];
    let report = graph(&ops, "workload.algorithm=tree");
    assert_eq!(["a", "b"].map(|name| operation(&report, name).algorithm), ["tree", "direct"]);
    assert!(report.notices[0].contains("all-to-all has no `tree`"), "{:?}", report.notices);
    assert_eq!(report.messages, report.notices);

    let ops = [
        "name='a',collective='all-reduce',group='low'",
        "name='b',collective='all-reduce',group='high'",
    ];
    let report = graph(&ops, "workload={size=64,algorithm='nvls'} switch.multicast.groups=1");
    assert_eq!(["a", "b"].map(|name| operation(&report, name).algorithm == "nvls"), [true, false]);
    assert!(report.notices[0].contains("switch.multicast.groups"), "{:?}", report.notices);
}

#[test]
fn a_run_ends_early_for_its_monitor_a_lost_gpu_or_the_horizon() {
    for more in ["", "workload.exact=true"] {
        let config = resolve(&settings(&[PAIR], more)).unwrap();
        let report = nvlsim_verification::run(&config, |_| ControlFlow::Break(())).unwrap();
        assert_eq!((report.status, report.reason.limit), (Status::Timeout, "unknown"));
        assert!(
            report.links.iter().all(|link| link.state == "active"),
            "{}",
            report.links[0].state
        );
        let long = run_settings(&settings(&["compute='1us'", "compute='3600s',repeat=9"], more));
        assert!(long.status == Status::Failed && long.messages[0].contains("an hour"));
    }
    for at in ["", ",at='1.5us'"] {
        let lost =
            run_settings(&settings(&[PAIR], &format!("fault=[{{target='gpu1',kind='down'{at}}}]")));
        assert!(
            lost.status == Status::Failed && lost.messages[0].contains("gpu1"),
            "{:?}",
            lost.messages
        );
    }
}

#[test]
fn expectations_name_its_metrics() {
    let report =
        run_settings(&settings(&["compute='5us'"], "expect={compute_us=5,idle_us={min=1}}"));
    assert_eq!(report.unmet, ["idle_us is 0.0, and should be at least 1"]);
}
