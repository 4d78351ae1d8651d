//! Incast on RoCE and on InfiniBand: pauses, marks, and the flow that has no part in it.

use nvlsim_fabric::{Report, Scenario, Status};

use crate::harness::*;

/// Four GPUs send to gpu0. One of them shares the link between the leaves with an innocent flow.
const INCAST: &str = include_str!("../../../examples/incast.toml");
const SENT: f64 = 5.0 * 16.0 * 1048576.0;

fn config(settings: &str) -> Result<nvlsim_fabric::Config, nvlsim_fabric::Error> {
    resolve_over(Scenario::from_text("incast.toml", INCAST).unwrap(), settings)
}

fn incast(settings: &str) -> Report {
    passing_config(&config(settings).unwrap())
}

fn innocent_us(report: &Report) -> f64 {
    report.operations.iter().find(|it| it.name == "innocent").unwrap().mean_us
}

#[test]
fn pauses_hold_an_innocent_flow_back_and_dcqcn_avoids_them() {
    let [paused, marked] = ["false", "true"].map(|it| incast(&format!("cluster.roce.ecn={it}")));
    assert!(total(&paused, "nic9.", ".tx.paused_cycles") > 0);
    assert_eq!(number(&paused, "ecn_marks"), 0.0);
    assert!(number(&paused, "pfc_pauses") >= 10.0 * (number(&marked, "pfc_pauses") + 1.0));
    assert!(number(&marked, "ecn_marks") >= number(&marked, "cnps"));
    assert!(number(&marked, "cnps") > 0.0);
    assert!(innocent_us(&paused) > 1.3 * innocent_us(&marked));
    assert_eq!([&paused, &marked].map(|it| number(it, "checked")), [SENT; 2]);
}

#[test]
fn a_result_that_may_miss_the_effect_of_marks_says_so() {
    let messages = |settings: &str| incast(settings).messages.join("\n");
    assert!(
        messages("workload={check=false,size='64MiB'}").contains("DCQCN cut some flows' rates")
    );
    assert!(messages("workload={check=false,sharing='flows'}").contains("no pauses and no marks"));
    assert_eq!(messages("workload.size=1MiB"), "");
}

#[test]
fn infiniband_loses_nothing_and_has_no_pauses_to_count() {
    let report = incast("cluster.network=infiniband-ndr workload.size=1MiB");
    assert_eq!(number(&report, "checked"), SENT / 16.0);
    assert!(report.number("pfc_pauses").is_none());
}

#[test]
fn the_default_headroom_holds_and_too_little_fails_the_run() {
    let early = "workload.size=1MiB cluster.roce={ecn=false,xoff='16KiB'}";
    for cable in ["100ns", "2us"] {
        assert!(
            number(&incast(&format!("{early} cluster.link_latency={cable}")), "pfc_pauses") > 0.0
        );
    }
    let report = run_config(&config(&format!("{early} cluster.roce.headroom=5KiB")).unwrap());
    assert_eq!(report.status, Status::Failed);
    assert!(report.messages[0].contains("cluster.roce.headroom"), "{:?}", report.messages);
}

#[test]
fn a_lower_threshold_keeps_the_queue_shorter() {
    let peak = |kmax: &str| {
        let report = incast(&format!("workload.size=2MiB cluster.roce.kmax={kmax}"));
        total(&report, "leaf0.", ".rx.peak_flits")
    };
    assert!(peak("20kB") < peak("800kB") * 3 / 4);
}

#[test]
fn thresholds_out_of_order_are_refused() {
    for (keys, problem) in [("xon='1MiB'", "`xon` is 1048576"), ("kmax='1kB'", "`kmin` is 5000")] {
        let error = config(&format!("cluster.roce={{{keys}}}")).err().unwrap().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn keys_without_effect_are_warned_of() {
    for (settings, key) in [
        ("cluster.roce={ecn=false,kmax='1MB'}", "cluster.roce.kmax"),
        ("cluster={network='infiniband-ndr',roce.xoff='1MB'}", "cluster.roce.xoff"),
    ] {
        assert!(config(settings).unwrap().warnings().iter().any(|it| it.key == key), "{settings}");
    }
}

fn on_two_nodes(settings: &str) -> Report {
    passing("hgx-h100-4", &format!("cluster={{nodes=2,network='roce-400g'}} {settings}"))
}

#[test]
fn a_load_does_not_overtake_the_stores_that_wait_for_their_rate() {
    let access = "gpu=0,address='gpu4+0x1000',bytes='16KiB'";
    let steps =
        format!("step=[{{op='store',values=[5],{access}}},{{op='load',expect=[5],{access}}}]");
    assert!(number(&on_two_nodes(&format!("workload.kind=script {steps}")), "checked") > 0.0);
}

#[test]
fn dcqcn_costs_nothing_until_a_packet_is_marked() {
    for workload in [
        "workload={kind='graph',size='4MiB'} op=[{send=[0,4]}]",
        "workload={kind='collective',size='8MiB',gpus=[0,4],algorithm='ring',protocol='simple'}",
    ] {
        let [with, without] = ["true", "false"]
            .map(|ecn| on_two_nodes(&format!("{workload} cluster.roce.ecn={ecn}")));
        assert_eq!(number(&with, "ecn_marks"), 0.0);
        assert_near(number(&with, "time_us"), number(&without, "time_us"), 0.01);
    }
}

#[test]
fn a_graphs_reason_names_dcqcn_once_it_has_cut_a_rate() {
    let names_it =
        |settings| incast(settings).reason.keys.contains(&"cluster.roce.kmax".to_owned());
    assert!(names_it("workload.size=2MiB"));
    assert!(!names_it("workload.size=2MiB cluster.roce.ecn=false"));
}
