//! The reason is true: relieving what it names gains, and relieving something else does not.

use std::ops::ControlFlow;

use nvlsim_fabric::{Metric, Report, Status};

use crate::harness::{self, FIXED, assert_near, number, total};

/// Four GPUs with a link to each of two switches.
const SMALL: &str = "system=dgx-h100 topology={gpus=4,links=[1,1]} workload.check=false";
const STREAM: &str =
    "workload={kind='synthetic',load=1,warmup_cycles=4000,cycles=8000,packet_flits=9}";
const COPY: &str = "workload={kind='copy',size='1MiB',sources=[0],destinations=[1]}";
const RING: &str = "workload={kind='collective',size='512KiB',algorithm='ring',protocol='simple'}";
const NVLS: &str = "workload={kind='collective',size='256KiB',algorithm='nvls'}";

const FAST_WIRE: &str = "link.lane_rate=212.5Gb/s";
const BIG_BUFFERS: &str = "switch.buffer_flits=4096";

fn settings(parts: &[&str]) -> String {
    format!("{SMALL} {FIXED} {}", parts.join(" "))
}

fn passing(parts: &[&str]) -> Report {
    harness::passing_settings(&settings(parts))
}

/// The work done in a microsecond. A stream's load and duration are both in its links' cycles.
fn speed(report: &Report) -> f64 {
    report.number("accepted_load").unwrap_or(1.0) / number(report, "time_us")
}

struct Case {
    limit: &'static str,
    workload: &'static str,
    /// What makes it the limit.
    cause: &'static str,
    /// Settings of the keys that the reason names, starting with its first.
    relief: &'static str,
    /// More of some other resource.
    other: &'static str,
}

#[rustfmt::skip]
const CASES: &[Case] = &[
    Case { limit: "wire", workload: COPY, cause: "", relief: FAST_WIRE, other: BIG_BUFFERS },
    Case { limit: "wire", workload: RING, cause: "", relief: FAST_WIRE, other: "collective.simple.rate=100GB/s" },
    Case { limit: "wire", workload: STREAM, cause: "workload.operations=multicast-store", relief: FAST_WIRE, other: "switch.reduction.entries=1024" },
    Case { limit: "wire", workload: COPY, cause: "link.override=[{target='gpu1',lane_rate='25Gb/s'}]", relief: "link.override=[{target='gpu1',lane_rate='50Gb/s'}]", other: FAST_WIRE },
    Case { limit: "hot output", workload: STREAM, cause: "workload={pattern='hot-spot',hot_fraction=0.8,load=0.7} switch.buffer_flits=256", relief: "workload.hot_fraction=0.1", other: "switch.speedup=4" },
    Case { limit: "hot output", workload: COPY, cause: "workload={size='256KiB',sources=[1,2,3],destinations=[0]}", relief: "link.lane_rate=212.5Gb/s", other: "link.override=[{target='gpu1',lanes=4},{target='gpu2',lanes=4},{target='gpu3',lanes=4}]" },
    Case { limit: "credits", workload: COPY, cause: "switch.buffer_flits=128", relief: "switch.buffer_flits=256", other: "link.replay_flits=4096" },
    Case { limit: "credits", workload: RING, cause: "endpoint.buffer_flits=64", relief: "endpoint.buffer_flits=128", other: BIG_BUFFERS },
    Case { limit: "credits", workload: STREAM, cause: "switch.buffer_flits=36", relief: "switch.buffer_flits=72", other: "switch.speedup=4" },
    Case { limit: "credits", workload: STREAM, cause: "topology={gpus=8,links=[1]} workload={pattern='bursty',cycles=20000} link.latency=5ns switch={latency='0ns',vcs=1,buffer_flits=128}", relief: "switch.buffer_flits=2048", other: "switch.speedup=4" },
    Case { limit: "replay buffer", workload: COPY, cause: "link.replay_flits=128", relief: "link.replay_flits=256", other: BIG_BUFFERS },
    Case { limit: "replay buffer", workload: STREAM, cause: "link.sequence_bits=4", relief: "link.sequence_bits=5", other: "link.replay_flits=4096" },
    Case { limit: "replay buffer", workload: COPY, cause: "link={replay_flits=64,ber=1e-7}", relief: "link.replay_flits=128", other: "link.ber=0" },
    Case { limit: "replays", workload: COPY, cause: "link.ber=3e-5", relief: "link.ber=1e-6", other: "switch.speedup=4" },
    Case { limit: "link training", workload: COPY, cause: "link={start_trained=false,training_time='100us'}", relief: "link.training_time=10us", other: BIG_BUFFERS },
    Case { limit: "allocator", workload: STREAM, cause: "switch={queues='fifo',vcs=1,speedup=1,clock='1.4756GHz'}", relief: "switch.queues=voq", other: "link.replay_flits=4096 endpoint.buffer_flits=4096" },
    Case { limit: "allocator", workload: STREAM, cause: "workload={packet_flits=1,cycles=2000} switch={allocator='pim',vcs=1,clock='1.4756GHz'}", relief: "switch.iterations=4", other: "switch.speedup=4" },
    Case { limit: "crossbar", workload: COPY, cause: "switch.speedup=0.5", relief: "switch.speedup=1", other: FAST_WIRE },
    Case { limit: "reduction table", workload: NVLS, cause: "switch.reduction.entries=4", relief: "switch.reduction.entries=8", other: "switch.reduction.sram_bytes=1MiB" },
    Case { limit: "reduction SRAM", workload: NVLS, cause: "switch.reduction.sram_bytes=1KiB", relief: "switch.reduction.sram_bytes=2KiB", other: "switch.reduction.entries=1024" },
    Case { limit: "reduction ALU", workload: NVLS, cause: "switch.reduction={alu_bytes=1,entries=16}", relief: "switch.reduction.alu_bytes=2", other: "switch.reduction.sram_bytes=1MiB" },
    Case { limit: "GPU issue rate", workload: RING, cause: "collective={channels=2,simple={rate='2GB/s',forward_rate='2GB/s'}}", relief: "collective.simple.rate=4GB/s collective.simple.forward_rate=4GB/s", other: FAST_WIRE },
    Case { limit: "requests in flight", workload: COPY, cause: "endpoint.requests_in_flight=32", relief: "endpoint.requests_in_flight=64", other: BIG_BUFFERS },
    Case { limit: "requests in flight", workload: STREAM, cause: "workload.operations=load endpoint.requests_in_flight=16", relief: "endpoint.requests_in_flight=32", other: BIG_BUFFERS },
    Case { limit: "latency", workload: COPY, cause: "workload={direction='chase',size='1KiB'}", relief: "link.latency=50ns", other: FAST_WIRE },
    Case { limit: "latency", workload: RING, cause: "workload.size=1KiB", relief: "link.latency=25ns", other: FAST_WIRE },
    Case { limit: "latency", workload: RING, cause: "workload.size=16KiB collective.launch=40us", relief: "collective.launch=20us", other: FAST_WIRE },
    // The links are busy for most of this one, but only while the channels have work of their own.
    Case { limit: "GPU issue rate", workload: RING, cause: "workload={size='1MiB',protocol='ll128'} collective={channels=8,ll128={sync='2us',rate='5GB/s'}}", relief: "collective.ll128.rate=10GB/s", other: FAST_WIRE },
    Case { limit: "latency", workload: RING, cause: "workload.size=4KiB background=[{load=0.6}]", relief: "link.latency=25ns", other: "switch.speedup=4" },
    Case { limit: "wire", workload: RING, cause: "workload.size=4KiB background=[{load=1}]", relief: "background=[{load=0.5}]", other: "collective.simple.rate=100GB/s" },
    Case { limit: "offered load", workload: STREAM, cause: "workload.load=0.3", relief: "workload.load=0.6", other: BIG_BUFFERS },
];

/// What is wrong with `case`, if anything.
fn fault(case: &Case) -> Option<String> {
    let &Case { limit, workload, cause, relief, other } = case;
    let report = passing(&[workload, cause]);
    let gain = |change| speed(&passing(&[workload, cause, change])) / speed(&report);
    let (relieved, unrelieved, reason) = (gain(relief), gain(other), &report.reason);
    println!("{limit}: {relieved:.2} with {relief}, and {unrelieved:.2} with {other}");
    let is_named = |it: &str| reason.keys.iter().any(|key| it.starts_with(&format!("{key}=")));
    let is_true = reason.limit == limit
        && report.metric("bottleneck") == Some(Metric::Text(limit))
        && relief.split(' ').all(is_named)
        && relieved > 1.15
        && unrelieved < 1.03;
    (!is_true).then(|| format!("{limit}, {cause}: {relieved:.2}, {unrelieved:.2}, {reason:?}"))
}

#[test]
fn relieving_the_named_limit_gains_and_relieving_another_does_not() {
    let faults: Vec<_> = CASES.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn beside_a_nearly_full_wire_the_better_of_two_small_gains_is_named() {
    let channels = "workload.size=4MiB \
        collective={nvls_channels=8,nvls={slot_bytes='8KiB',rate='4.8GB/s',sync='1.45us'}}";
    let reason = passing(&[NVLS, channels]).reason;
    assert_eq!(reason.limit, "GPU issue rate");
    assert!(reason.sentence.ends_with("(wire), so expect little gain."), "{reason:?}");
    let [by_rate, by_sync] = ["collective.nvls.rate=9.6GB/s", "collective.nvls.sync=725ns"]
        .map(|change| speed(&passing(&[NVLS, channels, change])));
    assert!(by_rate > by_sync, "{by_rate} against {by_sync}");
}

#[test]
fn the_busiest_links_cycles_are_its_counters_and_add_up_to_the_run() {
    let report = passing(&[COPY, "switch.buffer_flits=256 link.ber=1e-6"]);
    let cycles = report.reason.busiest_link.clone().unwrap();
    let count = |name: &str| report.counter(&format!("{}.tx.{name}", cycles.path)).unwrap();
    // Each packet is a write of 256 bytes: a header and 16 flits of data.
    assert_eq!([cycles.payload, cycles.headers], [16 * count("packets"), count("packets")]);
    assert_eq!([cycles.control, cycles.replay], [count("control_flits"), count("replay_flits")]);
    assert_eq!(cycles.blocked, count("credit_stall_cycles") + count("replay_stall_cycles"));
    assert!(cycles.parts().iter().all(|&(_, part)| part > 0), "{cycles:?}");

    let link = report.links.iter().find(|link| link.path == cycles.path).unwrap();
    let (whole, cycle_ns) = (cycles.total() as f64, 16.0 / (link.raw_gbs * 8.0 / 9.0));
    assert_near(whole * cycle_ns, 1e3 * number(&report, "time_us"), 1e-4);
    let sent = (cycles.total() - cycles.blocked - cycles.idle) as f64;
    assert_near(link.utilization, sent / whole, 1e-4);
    assert!(report.links.iter().all(|other| other.utilization <= link.utilization));
    let most = report.links.iter().map(|it| total(&report, &it.path, ".tx.flits")).max().unwrap();
    assert_near(number(&report, "wire_limit_pct"), 100.0 * most as f64 / whole, 1e-4);
}

#[test]
fn requests_and_acknowledgements_are_no_payload() {
    let loads = "workload={operations='load',load=0.5,pattern='shift'}";
    let cycles = passing(&[STREAM, loads]).reason.busiest_link.unwrap();
    // Each GPU asks as often as it answers: 8 flits of data for two headers.
    assert_near(cycles.payload as f64 / cycles.headers as f64, 4.0, 0.05);
}

#[test]
fn an_extrapolated_run_has_the_reason_of_the_exact_one() {
    let slots =
        "collective={channels=4,nvls_channels=4,simple.slot_bytes='64KiB',nvls.slot_bytes='32KiB'}";
    for cause in ["workload={algorithm='ring',protocol='simple'}", "workload.algorithm=nvls"] {
        let case = format!("{SMALL} workload={{kind='collective',size='32MiB'}} {slots} {cause}");
        let [rough, exact] = ["", "workload.exact=true"]
            .map(|exact| harness::passing_settings(&format!("{case} {exact}")));
        assert_eq!(rough.metric("extrapolated"), Some(Metric::Flag(true)));
        assert_eq!(rough.reason.limit, exact.reason.limit);
        // How near the time itself comes is a matter for the tests of extrapolation.
        let compare = |of: &dyn Fn(&Report) -> f64| assert_near(of(&rough), of(&exact), 0.02);
        for metric in ["wire_limit_pct", "payload_pct"] {
            compare(&|report| number(report, metric) * number(report, "time_us"));
        }
        compare(&|report| report.links[0].utilization * number(report, "time_us"));
        compare(&|it| {
            it.reason.busiest_link.as_ref().unwrap().total() as f64 / number(it, "time_us")
        });
    }
}

#[test]
fn a_run_that_did_not_finish_names_no_limit() {
    let stuck = "workload.kind=script step=[{gpu=1,op='wait',address='gpu1+8',values=1}]";
    let stalled = harness::run_settings(&format!("system=dgx-h100 {stuck} kernel.watchdog=5us"));
    let cut_off = "fault=[{target='gpu1',kind='down',at='2us'}]";
    let failed = harness::run_settings(&settings(&[COPY, cut_off]));
    let config = harness::resolve(&settings(&[COPY])).unwrap();
    let stopped = nvlsim_verification::run(&config, |_| ControlFlow::Break(())).unwrap();
    for (report, status) in
        [(stalled, Status::Stalled), (failed, Status::Failed), (stopped, Status::Timeout)]
    {
        assert_eq!((report.status, report.reason.limit), (status, "unknown"));
        assert!(report.reason.keys.is_empty() && number(&report, "wire_limit_pct") == 0.0);
    }
}

#[test]
fn a_run_too_short_to_judge_does_not_claim_to_carry_its_load() {
    let reason = |cycles: u64| {
        let stream = "switch={ports=4,buffer_flits=64} workload={load=0.9,warmup_cycles=100}";
        harness::synthetic(&format!("{stream} workload.cycles={cycles}")).reason
    };
    assert!(reason(1_000).sentence.contains("too short"));
    assert_ne!(reason(50_000).limit, "offered load");
}

#[test]
fn the_histogram_holds_the_latencies_of_the_mean() {
    let report = passing(&[STREAM, "workload.load=0.7"]);
    let (buckets, cycle_ns) = (&report.latency_histogram, 1e3 * number(&report, "time_us") / 12e3);
    assert!((10..=40).contains(&buckets.len()));
    assert!(buckets.windows(2).all(|pair| pair[0].to_ns == pair[1].from_ns));
    let count: f64 = buckets.iter().map(|it| it.count as f64).sum();
    let sum: f64 = buckets.iter().map(|it| it.count as f64 * (it.from_ns + it.to_ns) / 2.0).sum();
    assert_near(sum / count, number(&report, "latency_mean_cycles") * cycle_ns, 0.005);
    assert!(passing(&[COPY]).latency_histogram.is_empty());
}
