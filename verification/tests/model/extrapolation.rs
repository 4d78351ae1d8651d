//! Extrapolated times against exact ones. Small slots bring many loops within an exact run's reach.

use nvlsim_fabric::{Metric, Report};

use crate::harness::{assert_near, number, passing, total};

const SMALL_SLOTS: &str = "collective.channels=8 collective.simple.slot_bytes=128KiB \
    collective.simple.rate=70GB/s collective.simple.sync=1us";

fn run(system: &str, settings: &str) -> Report {
    passing(system, &format!("workload={{kind='collective',check=false}} {settings}"))
}

fn is_extrapolated(report: &Report) -> bool {
    report.metric("extrapolated") == Some(Metric::Flag(true))
}

/// Holds the time and the flits to 2%, and returns the extrapolated run.
fn agrees(system: &str, settings: &str) -> Report {
    let [quick, exact] =
        ["", "workload.exact=true"].map(|it| run(system, &format!("{settings} {it}")));
    assert!(is_extrapolated(&quick) && !is_extrapolated(&exact), "{settings}");
    let [time, exact_time] = [&quick, &exact].map(|report| number(report, "time_us"));
    println!("{:+.2}% {system} {settings}", 100.0 * (time / exact_time - 1.0));
    assert_near(time, exact_time, 0.02);
    let [flits, exact_flits] =
        [&quick, &exact].map(|report| total(report, "gpu", "tx.flits") as f64);
    assert_near(flits, exact_flits, 0.02);
    assert_eq!(quick.metric("switch_sram_bytes"), exact.metric("switch_sram_bytes"));
    quick
}

#[test]
fn rings_agree_under_each_protocol() {
    let ring = "workload={algorithm='ring',gpus=3}";
    agrees("dgx-h100", &format!("{ring} workload={{protocol='simple',size='48MiB'}}"));
    agrees("dgx-h100", &format!("{ring} workload={{protocol='ll128',size='32MiB'}}"));
    agrees("dgx-h100", &format!("{ring} workload={{protocol='ll',size='16MiB'}}"));
    agrees("hgx-a100-4", "workload={collective='all-gather',protocol='simple',size='64MiB'}");
}

#[test]
#[ignore = "misses the 2%: see docs/extrapolation.md"]
fn a_ring_with_small_slots_agrees() {
    let ring = "workload={algorithm='ring',gpus=3,protocol='simple',size='48MiB'}";
    agrees("dgx-h100", &format!("{ring} {SMALL_SLOTS}"));
}

#[test]
#[ignore = "misses the 2%: see docs/extrapolation.md"]
fn collectives_that_queue_behind_hash_collisions_agree() {
    agrees("generic", "workload={algorithm='tree',gpus=4,size='32MiB'}");
    agrees("generic", "workload={collective='all-to-all',gpus=4,size='32MiB'}");
    agrees("generic", "workload={gpus=8,size='8MiB'}");
    agrees("dgx-h100", "workload={collective='all-gather',algorithm='nvls',gpus=4,size='32MiB'}");
}

#[test]
fn the_other_algorithms_agree() {
    agrees("dgx-h100", "workload={algorithm='tree',protocol='simple',gpus=3,size='48MiB'}");
    agrees("dgx-h100", "workload={algorithm='nvls',gpus=4,size='32MiB'}");
    agrees("dgx-h100", "workload={algorithm='direct',gpus=4,size='16MiB'}");
    agrees("dgx-b200", "workload={collective='all-to-all',gpus=4,size='64MiB'}");
}

#[test]
fn hops_round_a_long_ring_are_left_out() {
    agrees(
        "gb200-nvl72",
        "workload={collective='all-gather',protocol='ll128',gpus=32,size='8MiB'} link.replay_flits=1024",
    );
}

#[test]
fn they_agree_when_credits_the_table_or_a_slow_link_are_the_limit() {
    let ring = "workload={algorithm='ring',protocol='simple',gpus=2,size='64MiB'} \
        collective.channels=8 collective.simple.slot_bytes=32KiB collective.simple.rate=70GB/s";
    let bottleneck = |report: Report| report.metric("bottleneck").unwrap().to_string();
    assert_eq!(
        bottleneck(agrees("dgx-h100", &format!("{ring} switch.buffer_flits=100"))),
        "credits"
    );
    let nvls = "workload={algorithm='nvls',gpus=4,size='32MiB'} collective.nvls.slot_bytes=16KiB";
    assert_eq!(
        bottleneck(agrees("dgx-h100", &format!("{nvls} switch.reduction.entries=4"))),
        "reduction table"
    );
    let slow = "link.override=[{target='gpu1',lane_rate='25Gb/s'}]";
    assert_eq!(bottleneck(agrees("dgx-h100", &format!("{ring} {slow}"))), "wire");
}

#[test]
fn whatever_needs_every_packet_is_exact() {
    let collective = "workload={algorithm='ring',gpus=2,size='20MiB'}";
    assert!(is_extrapolated(&run(
        "dgx-h100",
        &format!("{collective} fault=[{{target='gpu0.link3',kind='down'}}]")
    )));
    for settings in [
        "link.ber=1e-12",
        "fault=[{target='gpu0.link3',kind='down',at='20us'}]",
        "measure.occupancy=true",
        "workload.check=true",
        "background=[{load=0.01}]",
    ] {
        assert!(
            !is_extrapolated(&run("dgx-h100", &format!("{collective} {settings}"))),
            "{settings}"
        );
    }
}
