//! Extrapolated times against exact ones. Small slots bring many loops within an exact run's reach.

use nvlsim_fabric::{Metric, Report};

use crate::harness::{self, assert_near, number, passing, total};

const SMALL_SLOTS: &str = "collective.channels=8 collective.simple.slot_bytes=128KiB \
    collective.simple.rate=70GB/s collective.simple.sync=1us";

fn run(system: &str, settings: &str) -> Report {
    passing(system, &format!("workload={{kind='collective',check=false}} {settings}"))
}

fn is_extrapolated(report: &Report) -> bool {
    report.metric("extrapolated") == Some(Metric::Flag(true))
}

fn would_extrapolate(system: &str, settings: &str) -> bool {
    let settings = format!("system={system} workload={{kind='collective',check=false}} {settings}");
    harness::resolve(&settings).unwrap().extrapolation().is_some()
}

/// Holds the time to 2% and the flits to 1%, and returns the extrapolated run.
fn agrees(system: &str, settings: &str) -> Report {
    agrees_with_flits_within(0.01, system, settings)
}

/// Holds the flits only to 2%: hops are left out, or short bursts round up long acknowledgements.
fn agrees_with_rough_flits(system: &str, settings: &str) {
    agrees_with_flits_within(0.02, system, settings);
}

fn agrees_with_flits_within(tolerance: f64, system: &str, settings: &str) -> Report {
    let [quick, exact] =
        ["", "workload.exact=true"].map(|it| run(system, &format!("{settings} {it}")));
    assert!(is_extrapolated(&quick) && !is_extrapolated(&exact), "{settings}");
    let [time, exact_time] = [&quick, &exact].map(|report| number(report, "time_us"));
    println!("{:+.2}% {system} {settings}", 100.0 * (time / exact_time - 1.0));
    assert_near(time, exact_time, 0.02);
    let [flits, exact_flits] =
        [&quick, &exact].map(|report| total(report, "gpu", "tx.flits") as f64);
    assert_near(flits, exact_flits, tolerance);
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
fn bursts_keep_the_acknowledgements_of_a_long_collapse_few() {
    agrees("dgx2", "workload={algorithm='ring',protocol='simple',gpus=4,size='32MiB'}");
}

#[test]
fn a_ring_with_small_slots_agrees() {
    let ring = "workload={algorithm='ring',gpus=3,protocol='simple',size='48MiB'}";
    agrees("dgx-h100", &format!("{ring} {SMALL_SLOTS}"));
}

#[test]
fn collectives_that_queue_behind_hash_collisions_agree() {
    // Bursts would miss these by 3 to 18%, and they have too few repeats to leave any out.
    for (system, settings) in [
        ("generic", "workload={algorithm='tree',gpus=4,size='32MiB'}"),
        ("generic", "workload={collective='all-to-all',gpus=4,size='32MiB'}"),
        ("generic", "workload={gpus=8,size='8MiB'}"),
        ("generic", "workload={algorithm='direct',gpus=4,size='96MiB'}"),
        ("dgx-h100", "workload={collective='all-gather',algorithm='nvls',gpus=4,size='32MiB'}"),
    ] {
        assert!(!would_extrapolate(system, settings), "{settings}");
    }
    agrees("generic", "workload={collective='broadcast',gpus=4,size='256MiB'}");
}

#[test]
fn what_bursts_hide_is_warned_of() {
    let warnings = |system, settings: &str| run(system, settings).messages.join("\n");
    let ring = "workload={algorithm='ring',gpus=3,size='48MiB'}";
    assert_eq!(warnings("dgx-h100", ring), "");
    let sprayed = warnings("dgx-h100", &format!("{ring} routing.spray=round-robin"));
    assert!(sprayed.contains("hide most of the effect of `routing.spray`"), "{sprayed}");
    let swamped = warnings("generic", "workload={algorithm='ring',gpus=4,size='1GiB'}");
    assert!(swamped.contains("its time may be short"), "{swamped}");
}

#[test]
fn in_switch_stores_that_run_ahead_of_their_copies_agree() {
    agrees(
        "dgx-h100",
        "workload={collective='all-gather',algorithm='nvls',gpus=4,size='48MiB'} collective.nvls_channels=4",
    );
}

#[test]
fn distances_of_a_wide_all_to_all_are_left_out() {
    agrees_with_rough_flits(
        "gb200-nvl72",
        "workload={collective='all-to-all',gpus=24,size='6MiB'} collective.direct_channels=4 link.replay_flits=1024",
    );
}

#[test]
fn the_other_algorithms_agree() {
    agrees("dgx-h100", "workload={algorithm='tree',protocol='simple',gpus=3,size='48MiB'}");
    agrees("dgx-h100", "workload={algorithm='nvls',gpus=4,size='32MiB'}");
    agrees(
        "dgx-h100",
        "workload={collective='reduce-scatter',algorithm='direct',gpus=4,size='48MiB'}",
    );
    agrees_with_rough_flits("dgx-b200", "workload={collective='all-to-all',gpus=4,size='64MiB'}");
}

#[test]
fn hops_round_a_long_ring_are_left_out() {
    agrees_with_rough_flits(
        "gb200-nvl72",
        "workload={collective='all-gather',protocol='ll128',gpus=32,size='8MiB'} link.replay_flits=1024",
    );
}

#[test]
fn they_agree_when_credits_the_table_or_a_slow_link_are_the_limit() {
    let ring = "workload={algorithm='ring',protocol='simple',gpus=2,size='64MiB'} \
        collective.channels=8 collective.simple.slot_bytes=32KiB collective.simple.rate=70GB/s \
        collective.simple.sync=0.5us";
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
    let collective = "workload={algorithm='ring',gpus=2,size='256MiB'}";
    let extrapolates =
        |settings: &str| would_extrapolate("dgx-h100", &format!("{collective} {settings}"));
    let down = "fault=[{target='gpu0.link3',kind='down'}]";
    assert!(is_extrapolated(&run("dgx-h100", &format!("{collective} {down}"))));
    for settings in [
        "link.ber=1e-12",
        "fault=[{target='gpu0.link3',kind='down',at='20us'}]",
        "measure.occupancy=true",
        "workload.check=true",
        "background=[{load=0.01}]",
    ] {
        assert!(!extrapolates(settings), "{settings}");
    }
}
