//! Random machines and random work. A failure prints the settings that reproduce it with `--set`.

use nvlsim_fabric::Report;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{number, passing};

/// One of its values for each key, as settings.
fn choices(keys: &[(&'static str, &[&'static str])]) -> impl Strategy<Value = String> + use<> {
    let setting = |&(key, values): &(&'static str, &[&'static str])| {
        select(values.to_vec()).prop_map(move |value| format!("{key}={value} "))
    };
    keys.iter().map(setting).collect::<Vec<_>>().prop_map(|settings| settings.concat())
}

/// Buffers go down to one packet, and tables to one entry.
fn machines() -> impl Strategy<Value = String> {
    let keys = choices(&[
        ("topology.gpus", &["2", "3", "5"]),
        ("topology.links", &["[1]", "[2]", "[1,3]"]),
        ("link.latency", &["0ns", "1cycles", "20ns"]),
        ("link.ber", &["0", "0", "1e-5", "1e-4"]),
        ("link.replay_flits", &["20", "64", "1024"]),
        ("link.sequence_bits", &["2", "10"]),
        ("link.ack_packets", &["1", "1", "3"]),
        ("link.credit_flits", &["1", "4"]),
        ("link.credit_delay", &["0ns", "7ns"]),
        ("switch.clock", &["500MHz", "1.333GHz", "3GHz"]),
        ("switch.vcs", &["2", "4"]),
        ("switch.buffer_flits", &["20", "40", "512"]),
        ("switch.queues", &["fifo", "voq"]),
        ("switch.iterations", &["1", "3"]),
        ("switch.latency", &["0ns", "10ns"]),
        ("switch.speedup", &["0.5", "1", "2"]),
        ("switch.output_flits", &["0", "36"]),
        ("endpoint.buffer_flits", &["20", "256"]),
        ("endpoint.output_flits", &["0", "36"]),
    ]);
    (keys, any::<u32>()).prop_map(|(keys, seed)| format!("{keys}seed={seed} "))
}

fn traffic() -> impl Strategy<Value = String> {
    choices(&[
        ("workload", &["{kind='synthetic',warmup_cycles=100,cycles=1500}"]),
        ("workload.load", &["0.1", "0.6", "1"]),
        ("workload.packet_flits", &["1", "2", "17"]),
        ("workload.addresses", &["1", "7", "4096"]),
        ("endpoint.loopback", &["true", "false"]),
        ("endpoint.backlog_packets", &["1", "8"]),
    ])
}

fn collectives() -> impl Strategy<Value = String> {
    let keys = choices(&[
        ("workload.algorithm", &["ring", "nvls"]),
        ("workload.dtype", &["f32", "bf16", "i32"]),
        ("switch.responses_first", &["true", "false"]),
        ("switch.reduction.entries", &["1", "3", "256"]),
        ("switch.reduction.alu_bytes", &["4", "64"]),
        ("endpoint.access_bytes", &["32", "128", "256"]),
        ("endpoint.latency", &["0ns", "15ns"]),
        ("endpoint.requests_in_flight", &["1", "20", "4096"]),
        ("endpoint.collapse", &["1", "4", "31"]),
        ("endpoint.overhead.write", &["1", "2"]),
        ("collective", &["{launch='10ns',sync='0ns'}", "{launch='0ns',sync='30ns'}"]),
        ("collective.channel_min_bytes", &["256", "32KiB"]),
        ("collective.slice_bytes", &["48", "1KiB", "1MiB"]),
        ("collective.load_bytes", &["128", "8KiB"]),
        ("collective.ring_channels", &["1", "5"]),
    ]);
    (keys, 1..2_500_u32).prop_map(|(keys, words)| {
        format!("{keys}workload.kind=collective workload.size={} ", 4 * words)
    })
}

/// Faults on the links to the second switch, which leave the first to carry on.
fn faults() -> impl Strategy<Value = String> {
    let targets = select(vec!["gpu0.link1", "gpu1.link2", "gpu1.link3", "sw1"]);
    let kinds = select(vec![
        "'down'",
        "'down'",
        "'up'",
        "'stuck',lane=0",
        "'stuck',lane=1",
        "'flip',flit='slot'",
    ]);
    let fault = (targets, kinds, 0..4_000_u32)
        .prop_map(|(target, kind, at)| format!("{{target='{target}',kind={kind},at='{at}ns'}}"));
    let keys = choices(&[
        ("topology.links", &["[1,3]"]),
        (
            "link",
            &[
                "{detect_time='100ns',safe_time='50ns',training_time='200ns',recovery_time='100ns',retrain_after=3,fault_after=100}",
            ],
        ),
        ("link.start_trained", &["true", "true", "false"]),
        ("link.sleep_after", &["200ns", "1s", "1s"]),
        ("link.wake_time", &["30ns"]),
        ("manager.latency", &["10ns", "300ns"]),
    ]);
    (keys, prop::collection::vec(fault, 1..5))
        .prop_map(|(keys, faults)| format!("{keys}fault=[{}] ", faults.join(",")))
}

/// A checked run passes, and neither the schedule, the order of ticks nor the data changes anything.
fn check(settings: &str) -> Result<(), TestCaseError> {
    let run = |extra: &str| passing("dgx-h100", &format!("{settings} {extra}"));
    let checked = run("workload.check=true");
    prop_assert!(number(&checked, "checked") > 0.0 || number(&checked, "packets") == 0.0);
    for other in ["kernel.schedule=every-cycle", "kernel.shuffle=true"] {
        let other_run = run(&format!("workload.check=true {other}"));
        let moved = checked.counters.iter().zip(&other_run.counters).find(|(a, b)| a != b);
        prop_assert!(checked == other_run, "{other} moved {moved:?}");
    }
    let timing = |report: &Report| (report.metric("time_us"), report.counters.clone());
    prop_assert!(
        timing(&checked) == timing(&run("workload.check=false")),
        "data changed the timing"
    );
    Ok(())
}

/// `PROPTEST_CASES` asks for more cases.
fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap()),
        max_shrink_iters: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(config(120))]

    #[test]
    fn messages_arrive_once_and_in_order(machine in machines(), traffic in traffic()) {
        check(&(machine + &traffic))?;
    }

    #[test]
    fn all_reduce_is_right_and_never_deadlocks(machine in machines(), collective in collectives()) {
        check(&(machine + &collective))?;
    }

    #[test]
    fn all_reduce_survives_faults(machine in machines(), collective in collectives(), faults in faults()) {
        check(&(machine + &collective + &faults))?;
    }
}

proptest! {
    #![proptest_config(config(30))]

    #[test]
    fn all_reduce_survives_faults_at_bit_fidelity(machine in machines(), collective in collectives(), faults in faults()) {
        let fast = "endpoint.requests_in_flight=4096 switch.reduction.entries=8 collective.slice_bytes=1KiB";
        let report = passing("dgx-h100", &format!("{machine}{collective}{faults}{fast} link.fidelity=bit link.latency=30ns"));
        prop_assert!(number(&report, "checked") > 0.0);
    }
}

#[test]
fn wide_switches_and_the_h100_keep_the_same_promises() {
    for ports in [65, 130, 512] {
        let machine = format!(
            "switch.ports={ports} topology={{gpus={ports},links=[1]}} link.latency=1ns switch.latency=0ns"
        );
        check(&format!("{machine} workload={{kind='synthetic',warmup_cycles=0,cycles=300}}"))
            .unwrap();
    }
    for algorithm in ["ring", "nvls"] {
        check(&format!(
            "workload={{kind='collective',size='128KiB',algorithm='{algorithm}'}} link.ber=1e-6"
        ))
        .unwrap();
    }
}
