//! Seeded results, to the last digit. A commit that changes one says why the numbers moved.

use nvlsim_fabric::Report;

use crate::harness::{all_reduce, synthetic};

fn table(cases: &[String], metrics: &[&str], run: impl Fn(&str) -> Report) -> String {
    let row = |case: &String| {
        let report = run(case);
        let values = metrics.iter().map(|&name| format!("{name}={}", report.metric(name).unwrap()));
        format!("{case}\n    {}\n", values.collect::<Vec<_>>().join(" "))
    };
    cases.iter().map(row).collect()
}

#[test]
fn crossbar() {
    let cases = ["fifo", "voq"].map(|queues| {
        [0.3, 0.55, 0.9].map(|load| format!("switch.queues={queues} workload.load={load}"))
    });
    let metrics = ["accepted_load", "latency_mean_cycles", "latency_p99_cycles", "bottleneck"];
    insta::assert_snapshot!(table(cases.as_flattened(), &metrics, |case| synthetic(&format!(
        "workload.cycles=20000 {case}"
    ))));
}

#[test]
fn dgx_h100() {
    let settings = ["workload.size=8", "workload.size=2MiB", "workload.size=2MiB link.ber=1e-6"];
    let cases = ["ring", "nvls"]
        .map(|algorithm| settings.map(|it| format!("workload.algorithm={algorithm} {it}")));
    insta::assert_snapshot!(table(
        cases.as_flattened(),
        &["time_us", "packets", "replays", "bottleneck"],
        all_reduce
    ));
}
