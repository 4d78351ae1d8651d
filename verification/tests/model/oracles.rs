//! The crossbar against queueing theory and against BookSim 2.

use crate::harness::{assert_near, number, synthetic};

fn saturation(settings: &str) -> f64 {
    let report = synthetic(&format!("workload.load=1 {settings}"));
    number(&report, "accepted_load")
}

fn latency(settings: &str, load: f64) -> f64 {
    number(&synthetic(&format!("workload.load={load} {settings}")), "latency_mean_cycles")
}

/// Holds a figure to within 3%. `--nocapture` shows them all.
#[track_caller]
fn check(case: &str, measured: f64, expected: f64) {
    let case = case.split_whitespace().collect::<Vec<_>>().join(" ");
    println!("{case}: {measured:.4} against {expected:.4}");
    assert_near(measured, expected, 0.03);
}

/// Karol, Hluchyj and Morgan (1987), and BookSim 2 for 64 ports.
#[test]
fn fifo_inputs_saturate_at_the_head_of_line_limit() {
    for (ports, flits, cycles, expected) in [
        (2, 1, 100_000, 0.750),
        (4, 1, 100_000, 0.655),
        (8, 1, 50_000, 0.618),
        (64, 1, 10_000, 0.590),
        (64, 17, 100_000, 0.589),
    ] {
        let measured = saturation(&format!(
            "switch.ports={ports} workload.packet_flits={flits} workload.cycles={cycles}"
        ));
        println!("{ports} ports, {flits} flits: {measured:.4} against {expected:.4}");
        assert!((measured - expected).abs() < 0.01);
    }
}

/// The same paper. The wait is the latency less that of an empty switch.
#[test]
fn output_queues_wait_only_for_their_output() {
    for (ports, load, cycles) in
        [(2, 0.5, 200_000), (8, 0.3, 100_000), (8, 0.8, 200_000), (64, 0.6, 20_000)]
    {
        let settings = format!(
            "switch.queues=output switch.ports={ports} workload.packet_flits=1 workload.cycles={cycles}"
        );
        let expected = f64::from(ports - 1) / f64::from(ports) * load / (2.0 * (1.0 - load));
        check(&settings, latency(&settings, load) - latency(&settings, 0.001), expected);
    }
}

/// Anderson, Owicki, Saxe and Thacker (1993). The buffers are deep enough to keep every queue backlogged.
#[test]
fn one_pim_iteration_matches_the_inputs_that_any_output_picks() {
    for (ports, cycles) in [(2, 20_000), (8, 10_000), (64, 3_000)] {
        let settings = format!(
            "switch.queues=voq switch.allocator=pim switch.ports={ports} switch.buffer_flits=16384
             workload.packet_flits=1 workload.warmup_cycles=3000 workload.cycles={cycles}"
        );
        let expected = 1.0 - (1.0 - 1.0 / f64::from(ports)).powi(ports);
        check(&settings, saturation(&settings), expected);
    }
}

/// Measured with a separate prototype of a bare 64-port crossbar.
#[test]
fn one_islip_iteration_nears_full_throughput_as_buffers_grow() {
    for (flits, warmup, expected) in [(258, 3_000, 0.87), (16_384, 60_000, 0.986)] {
        let settings = format!(
            "switch.queues=voq switch.buffer_flits={flits} workload.packet_flits=1
             workload.warmup_cycles={warmup} workload.cycles=5000"
        );
        check(&settings, saturation(&settings), expected);
    }
}

#[test]
fn senders_to_one_output_get_equal_shares() {
    for allocator in ["islip", "pim", "wavefront", "oldest"] {
        for senders in [&[1, 2][..], &[1, 2, 11], &[1, 2, 3, 4, 8, 9, 15]] {
            let sources = format!("{senders:?}").replace(' ', "");
            let settings = format!(
                "switch.ports=16 switch.allocator={allocator} switch.buffer_flits=16
                 workload.pattern=incast workload.sources={sources} workload.load=1
                 workload.packet_flits=1 workload.warmup_cycles=0 workload.cycles=100000"
            );
            let report = synthetic(&settings);
            for gpu in senders {
                let flits = report.counter(&format!("gpu{gpu}.link0.tx.flits")).unwrap();
                check(&settings, flits as f64 / 100_000.0, 1.0 / senders.len() as f64);
            }
        }
    }
}

/// Measured with BookSim 2 at commit 28f43299. A wait is the latency less that of an empty switch.
#[test]
fn waits_match_booksim() {
    let long = [(0.1, 1.9), (0.2, 4.9), (0.3, 10.0), (0.4, 20.3), (0.45, 31.1), (0.5, 54.5)];
    for (flits, cycles, waits) in
        [(17, 300_000, &long[..]), (1, 20_000, &[(0.2, 0.16), (0.4, 0.72), (0.5, 2.02)])]
    {
        let settings = format!("workload.packet_flits={flits} workload.cycles={cycles}");
        let empty = latency(&settings, 0.001);
        for &(load, wait) in waits {
            check(&format!("{settings} at {load}"), latency(&settings, load) - empty, wait);
        }
    }
}

#[test]
fn saturation_is_a_result() {
    for (load, saturated, bottleneck) in
        [(0.5, "false", "offered load"), (1.0, "true", "allocator")]
    {
        let report = synthetic(&format!("workload.load={load} workload.cycles=30000"));
        assert_eq!(report.metric("saturated").unwrap().to_string(), saturated);
        assert_eq!(report.metric("bottleneck").unwrap().to_string(), bottleneck);
    }
}
