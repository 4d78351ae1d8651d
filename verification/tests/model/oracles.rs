//! The crossbar against queueing theory and against BookSim 2.

use crate::{assert_near, number, synthetic};

fn saturation(settings: &str) -> f64 {
    let report = synthetic(&format!("workload.load=1 {settings}"));
    number(&report, "accepted_load")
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
        assert!((measured - expected).abs() < 0.01, "{ports} ports, {flits} flits: {measured}");
    }
}

#[test]
fn virtual_output_queues_remove_that_limit() {
    let settings = "switch.queues=voq workload.packet_flits=1 workload.cycles=5000";
    assert_near(
        saturation(&format!("{settings} switch.buffer_flits=258 workload.warmup_cycles=3000")),
        0.87,
        0.03,
    );
    assert!(
        saturation(&format!(
            "{settings} switch.ports=16 switch.buffer_flits=16384 workload.warmup_cycles=30000"
        )) > 0.98
    );
}

/// Measured with BookSim 2 at commit 28f43299. A wait is the latency less that of an empty switch.
#[test]
fn waits_match_booksim() {
    let long = [(0.1, 1.9), (0.2, 4.9), (0.3, 10.0), (0.4, 20.3), (0.45, 31.1), (0.5, 54.5)];
    for (flits, cycles, waits) in
        [(17, 300_000, &long[..]), (1, 20_000, &[(0.2, 0.16), (0.4, 0.72), (0.5, 2.02)])]
    {
        let latency = |load: f64| {
            let settings = format!(
                "workload.packet_flits={flits} workload.load={load} workload.cycles={cycles}"
            );
            number(&synthetic(&settings), "latency_mean_cycles")
        };
        let empty = latency(0.001);
        for &(load, wait) in waits {
            println!("{flits} flits, load {load}: wait {:.3}", latency(load) - empty);
            assert_near(latency(load) - empty, wait, 0.05);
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
