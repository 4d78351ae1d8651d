//! Shared input buffers and the occupancy probe, in whole runs.

use nvlsim_fabric::Report;

use crate::harness::{passing_settings as run, resolve};

const CROSSBAR: &str = "system=crossbar workload.kind=synthetic";

/// Two ports on links so long that the credit loop dwarfs any wait for the crossbar.
fn long_links(settings: &str) -> Report {
    run(&format!(
        "{CROSSBAR} switch.ports=2 switch.queues=voq switch.speedup=2 switch.output_flits=4096
         link.latency=1000cycles link.replay_flits=16384 endpoint.buffer_flits=16384
         workload.packet_flits=10 workload.cycles=200000 {settings}"
    ))
}

/// Two latencies, the packet, the header after it, the crossing and the header with the credits.
const CREDIT_LOOP: f64 = 2000.0 + 10.0 + 1.0 + 5.0 + 1.0;

#[test]
fn one_channel_gets_its_reserve_and_the_pool_in_each_credit_loop() {
    for (reserve, pool) in [(200, 0), (200, 600), (10, 790), (400, 1200), (200, 4000)] {
        let report = long_links(&format!(
            "workload.load=1 switch.buffer_flits={reserve} switch.shared_flits={pool}"
        ));
        let expected = (f64::from(reserve + pool) / CREDIT_LOOP).min(1.0);
        let measured = report.number("accepted_load").unwrap();
        assert!((measured / expected - 1.0).abs() < 0.02, "{measured} against {expected}");
    }
}

#[test]
fn four_channels_share_one_pool() {
    let report = long_links(
        "workload.load=1 switch.vcs=4 switch.buffer_flits=10 switch.shared_flits=960
         endpoint.backlog_packets=256",
    );
    let (measured, expected) = (report.number("accepted_load").unwrap(), 1000.0 / CREDIT_LOOP);
    assert!((measured / expected - 1.0).abs() < 0.02, "{measured} against {expected}");
}

#[test]
fn a_replay_buffer_holds_what_littles_law_says() {
    let report = long_links("workload.load=0.5 switch.buffer_flits=4096 measure.occupancy=true");
    // 0.05 packets a cycle stay for 2,012 cycles. Their number is nearly Poisson, so its 99th
    // percentile is 2.33 deviations above the mean.
    let packets: f64 = 0.05 * 2012.0;
    let expected = 10.0 * (packets + 2.33 * packets.sqrt());
    let measured = report.counter("gpu0.link0.tx.replay.p99_flits").unwrap() as f64;
    assert!((measured / expected - 1.0).abs() < 0.06, "{measured} against {expected}");
    assert_eq!(report.number("replay_full_cycles"), Some(0.0));
}

#[test]
fn a_saturated_input_fills_its_reserve_and_the_pool() {
    let report = run(&format!(
        "{CROSSBAR} switch.ports=8 workload.load=1 workload.packet_flits=10 workload.cycles=20000
         switch.buffer_flits=45 switch.shared_flits=100 measure.occupancy=true"
    ));
    let figures = ["buffer_peak_flits", "buffer_p99_flits", "pool_peak_flits"];
    assert_eq!(figures.map(|name| report.number(name).unwrap()), [140.0, 140.0, 95.0]);
    assert!(report.number("buffer_full_cycles").unwrap() > 1000.0);
}

#[test]
fn the_probe_changes_nothing_else_and_does_not_depend_on_the_schedule() {
    let all_reduce = "system=dgx-h100 workload.kind=collective workload.size=256KiB workload.gpus=4
                      switch.buffer_flits=20 switch.shared_flits=64 workload.protocol=simple
                      collective={launch='4us',simple={setup='0us',sync='0us'}}";
    for scenario in [
        format!(
            "{CROSSBAR} switch.ports=4 switch.vcs=3 switch.buffer_flits=17 switch.shared_flits=50
             link.latency=20cycles link.replay_flits=60 link.ber=1e-5 link.ack_packets=2
             workload.load=0.7 workload.warmup_cycles=0 workload.cycles=5000 workload.check=true"
        ),
        format!("{all_reduce} workload.algorithm=nvls link.sleep_after=2us"),
        format!(
            "{all_reduce} workload.algorithm=ring
             fault=[{{at=\"6us\",target=\"gpu0.link3\",kind=\"down\"}},{{at=\"8us\",target=\"gpu0.link3\",kind=\"up\"}}]"
        ),
    ] {
        let (off, on) = (run(&scenario), run(&format!("{scenario} measure.occupancy=true")));
        assert!(on.number("pool_peak_flits") > Some(0.0), "{scenario}");
        let mut counters = on.counters.iter();
        for counter in &off.counters {
            assert!(counters.any(|other| other == counter), "{scenario}: {counter:?}");
        }
        assert!(off.metrics.iter().all(|metric| on.metrics.contains(metric)), "{scenario}");
        let polled = run(&format!("{scenario} measure.occupancy=true kernel.schedule=every-cycle"));
        assert_eq!(on.counters.iter().zip(&polled.counters).find(|(a, b)| a != b), None);
    }
}

#[test]
fn the_sram_covers_every_port_wired_or_not() {
    let report = run(&format!(
        "{CROSSBAR} workload.cycles=100 switch.ports=8 topology.gpus=3 switch.vcs=2
         switch.buffer_flits=100 switch.shared_flits=50 switch.output_flits=10 link.replay_flits=30
         link.override=[{{target=\"gpu1\",replay_flits=70}}]"
    ));
    let flits = [("input", 8 * 2 * 100), ("pool", 8 * 50), ("replay", 7 * 30 + 70), ("output", 80)];
    let bytes = |part| report.number(&format!("sram_{part}_bytes")).unwrap();
    assert_eq!(flits.map(|(part, _)| bytes(part)), flits.map(|(_, flits)| f64::from(16 * flits)));
    assert_eq!(report.number("switch_sram_bytes"), Some(16.0 * 2360.0 + 8.0 * 131_072.0));
}

#[test]
fn a_pool_of_less_than_one_credit_is_refused() {
    let error = resolve(&format!("{CROSSBAR} link.credit_flits=4 switch.shared_flits=3")).err();
    assert!(error.unwrap().to_string().contains("set `switch.shared_flits` to 0, or to 4 or more"));
}
