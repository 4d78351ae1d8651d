//! The crossbar's options, in whole runs.

use std::ops::ControlFlow;

use nvlsim_fabric::Fabric;
use nvlsim_rtl_model::Time;
use nvlsim_traffic::MessageEvent;
use nvlsim_verification::stress::reproducer;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::harness::{assert_near, passing_settings as run, resolve, scenario};

const CROSSBAR: &str = "system=crossbar workload.kind=synthetic workload.warmup_cycles=2000";

fn saturation(settings: &str) -> f64 {
    let report = run(&format!("{CROSSBAR} workload.load=1 workload.cycles=20000 {settings}"));
    report.number("accepted_load").unwrap()
}

#[test]
fn every_allocator_works_at_any_radix() {
    for ports in [2, 3, 64, 65, 129, 512] {
        for choice in ["islip", "pim", "wavefront", "oldest", "islip switch.queues=output"] {
            let report = run(&format!(
                "{CROSSBAR} switch.ports={ports} switch.queues=voq switch.allocator={choice}
                 workload.warmup_cycles=0 workload.cycles=500 workload.check=true"
            ));
            assert!(report.number("checked") > Some(f64::from(ports) * 10.0));
        }
    }
}

#[test]
fn better_matchings_carry_more() {
    let with = |allocator: &str| {
        saturation(&format!(
            "switch.ports=16 switch.queues=voq switch.buffer_flits=1024 workload.packet_flits=1
             workload.cycles=5000 switch.allocator={allocator}"
        ))
    };
    let pim = [1, 2, 4].map(|iterations| with(&format!("pim switch.iterations={iterations}")));
    assert!(pim[0] < 0.66 && (0.85..0.92).contains(&pim[1]) && pim[2] > 0.96, "{pim:?}");
    assert!(with("wavefront") > 0.96 && with("oldest") > 0.96);
}

#[test]
fn speedup_lifts_the_head_of_line_limit() {
    let with = |speedup: u32| {
        saturation(&format!(
            "switch.ports=16 switch.speedup={speedup} switch.output_flits=1024 workload.packet_flits=2"
        ))
    };
    assert_near(with(1), 0.601, 0.02);
    assert!(with(2) > 0.97);
}

#[test]
fn a_slow_core_clock_caps_throughput_in_proportion() {
    for (clock, share) in [("250MHz", 0.25), ("600MHz", 0.6), ("1GHz", 1.0)] {
        let measured =
            saturation(&format!("switch.ports=8 switch.clock={clock} workload.packet_flits=1"));
        assert_near(measured, 0.618 * share, 0.02);
    }
}

#[test]
fn stages_add_their_depth_to_the_latency_and_take_no_bandwidth() {
    for switch in
        ["switch.queues=fifo", "switch.queues=voq switch.speedup=2 switch.output_flits=36"]
    {
        let with = |stages: &str| {
            let report = run(&format!(
                "{CROSSBAR} switch.ports=8 switch.buffer_flits=4096 workload.load=0.55
                 workload.cycles=20000 {switch} {stages}"
            ));
            report.number("latency_mean_cycles").unwrap()
        };
        let added = with("switch.allocation_cycles=3 switch.traversal_cycles=40") - with("");
        assert_near(added, 43.0, 0.03);
    }
    let stages = "switch.allocation_cycles=3 switch.traversal_cycles=40";
    assert_near(
        saturation(&format!("switch.ports=8 workload.packet_flits=1 {stages}")),
        0.618,
        0.02,
    );
}

/// With room for one packet, a link carries one packet in each credit loop.
#[test]
fn stages_lengthen_the_credit_loops_that_they_lie_in() {
    let added = |buffer: &str, stage: &str| {
        let credit_loop = |cycles: u32| {
            1.0 / saturation(&format!(
                "switch.ports=2 endpoint.loopback=false workload.packet_flits=1
                 {buffer}.buffer_flits=1 switch.{stage}_cycles={cycles}"
            ))
        };
        (credit_loop(10) - credit_loop(0)).round()
    };
    assert_eq!([added("switch", "allocation"), added("switch", "traversal")], [10.0, 0.0]);
    assert_eq!([added("endpoint", "allocation"), added("endpoint", "traversal")], [10.0, 10.0]);
}

#[test]
fn channels_share_a_busy_output_as_their_priority_says() {
    for (priority, expected) in [
        ("weighted switch.weights=[5,1,2]", [0.625, 0.125, 0.25]),
        ("strict switch.weights=[2,1,3]", [0.0, 0.0, 1.0]),
    ] {
        let config = resolve(&format!(
            "{CROSSBAR} switch.ports=8 switch.vcs=3 switch.priority={priority} workload.load=1
             workload.pattern=incast workload.cycles=20000 endpoint.backlog_packets=4096
             workload.check=true"
        ));
        let (window, mut shares) = (Time::from_us(2)..Time::from_us(22), [0.0; 3]);
        Fabric::with_data(&config.unwrap(), |_| None).run(|fabric| {
            for (time, _, event) in fabric.drain_messages() {
                if let MessageEvent::Delivered(packet) = event
                    && window.contains(&time)
                {
                    shares[usize::from(packet.vc())] += f64::from(packet.flits()) / 20_000.0;
                }
            }
            ControlFlow::Continue(())
        });
        let is_near = |vc: usize| (shares[vc] - expected[vc]).abs() < 0.005;
        assert!((0..3).all(is_near), "{priority}: {shares:?}");
    }
}

/// The core is slower than the links, so both flows keep their ports busy, out of step.
#[test]
fn the_escape_bounds_the_wait_of_a_rare_packet_between_two_busy_flows() {
    let with = |limit: u64| {
        let report = run(&format!(
            "{CROSSBAR} switch.ports=4 switch.queues=voq switch.clock=500MHz workload.load=1
             workload.pattern=matrix workload.matrix=[[0,0,499,1],[0,0,0,500],[0,0,0,0],[0,0,0,0]]
             workload.cycles=200000 switch.starvation_limit={limit}"
        ));
        ["sw0.escapes", "sw0.max_wait_cycles"].map(|name| report.counter(name).unwrap())
    };
    let ([none, unbounded], [some, bounded]) = (with(1_000_000_000), with(100));
    assert!(none == 0 && unbounded > 20_000, "{unbounded}");
    assert!(some > 0 && bounded < 500, "{bounded}");
}

#[test]
fn weights_must_fit_the_channels() {
    for (settings, words) in [
        ("switch.priority=strict", "needs `switch.weights`"),
        ("switch.priority=weighted switch.weights=[1,2,3]", "a list of 3, but `switch.vcs` is 2"),
        ("switch.priority=weighted switch.weights=[1,0]", "1 to 1"),
    ] {
        let error = resolve(&format!("{CROSSBAR} switch.vcs=2 {settings}")).err().unwrap();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn settings_without_effect_are_reported() {
    for (settings, keys) in [
        (
            "switch.queues=output switch.allocator=pim switch.iterations=2",
            &["allocator", "iterations"][..],
        ),
        ("switch.queues=voq switch.allocator=wavefront switch.iterations=2", &["iterations"]),
        ("switch.queues=voq switch.allocator=pim switch.iterations=2", &[]),
        ("switch.priority=round-robin", &["priority"]),
        ("switch.vcs=2 switch.priority=round-robin switch.weights=[1,2]", &["weights"]),
        ("switch.vcs=2 switch.priority=strict switch.weights=[1,2]", &[]),
    ] {
        let warnings = resolve(&format!("{CROSSBAR} {settings}")).unwrap().warnings();
        let warned = warnings.iter().map(|warning| warning.key.trim_start_matches("switch."));
        assert_eq!(warned.collect::<Vec<_>>(), keys, "{settings}");
    }
}

/// One value for each key, as settings.
fn choices(
    keys: &[(&'static str, &'static [&'static str])],
) -> impl Strategy<Value = String> + use<> {
    let each =
        keys.iter().map(|&(key, values)| select(values).prop_map(move |it| format!("{key}={it} ")));
    each.collect::<Vec<_>>().prop_map(|settings| settings.concat())
}

fn switches() -> impl Strategy<Value = String> {
    choices(&[
        ("topology.gpus", &["2", "3", "5"]),
        ("topology.links", &["[1]", "[2]"]),
        ("link.latency", &["1cycles", "20ns"]),
        ("link.ber", &["0", "0", "1e-4"]),
        ("link.replay_flits", &["20", "1024"]),
        ("link.credit_flits", &["1", "4"]),
        ("switch.clock", &["500MHz", "1.333GHz", "3GHz"]),
        ("switch.buffer_flits", &["20", "40", "512"]),
        ("switch.shared_flits", &["0", "0", "60"]),
        ("switch.queues", &["fifo", "voq", "output"]),
        ("switch.allocator", &["islip", "pim", "wavefront", "oldest"]),
        ("switch.priority", &["responses", "round-robin", "strict", "weighted"]),
        ("switch.weights", &["[1,5,2,2]", "[9,1,1,3]"]),
        ("switch.starvation_limit", &["1", "30", "10000"]),
        ("switch.latency", &["0ns", "10ns"]),
        ("switch.allocation_cycles", &["0", "0", "3"]),
        ("switch.traversal_cycles", &["0", "0", "40"]),
        ("switch.speedup", &["0.5", "1", "2"]),
        ("switch.output_flits", &["0", "36"]),
        ("endpoint.buffer_flits", &["20", "256"]),
        (
            "workload",
            &[
                "{kind='synthetic',warmup_cycles=0,cycles=1000,load=1,packet_flits=2}",
                "{kind='synthetic',warmup_cycles=0,cycles=1500,load=0.7,packet_flits=17}",
                "{kind='collective',size=8000,algorithm='ring',protocol='simple'}
                 collective={launch='0ns',simple={setup='0ns',sync='0ns'}}",
                "{kind='collective',size=8000,algorithm='nvls'}
                 collective={launch='0ns',nvls={setup='0ns',sync='0ns'}}",
                "{kind='collective',size=8000,algorithm='ring',protocol='ll'}
                 collective={launch='0ns',ll={setup='0ns',sync='0ns'}}
                 topology.links=[1,3] link.detect_time=100ns manager.latency=10ns
                 fault=[{target='gpu1.link2',kind='down',at='300ns'}]",
            ],
        ),
    ])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(150, |cases| cases.parse().unwrap()),
        max_shrink_iters: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_switch_delivers_the_same_under_every_schedule(switch in switches()) {
        // The assertions, and those of the model, say what is wrong. This adds where.
        let outcome = std::panic::catch_unwind(|| assert_the_same_under_every_schedule(&switch));
        prop_assert!(outcome.is_ok(), "\n{}", reproducer(&scenario("dgx-h100", &switch)).unwrap());
    }
}

fn assert_the_same_under_every_schedule(switch: &str) {
    let with = |kernel| run(&format!("system=dgx-h100 {switch} workload.check=true {kernel}"));
    let report = with("");
    for kernel in ["kernel.schedule=every-cycle", "kernel.shuffle=true"] {
        let other = with(kernel);
        let moved = report.counters.iter().zip(&other.counters).find(|(a, b)| a != b);
        assert!(report == other, "{kernel} moved {moved:?}");
    }
}
