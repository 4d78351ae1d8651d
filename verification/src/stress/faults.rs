//! Random faults on links, as settings.

use proptest::prelude::*;
use proptest::sample::select;

use super::cases::{WIRINGS, choices};

/// Faults on the links to the second switch, which leave the first to carry on.
pub(super) fn faults() -> impl Strategy<Value = String> {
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
        ("topology", WIRINGS),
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

/// Many faults in quick succession on one link, whose states are short and which soon gives up.
pub(super) fn flapping() -> impl Strategy<Value = String> {
    let kinds = select(vec![
        "'down'",
        "'up'",
        "'up'",
        "'up'",
        "'stuck',lane=0",
        "'stuck',lane=0",
        "'stuck',lane=1",
        "'flip',flit='replay-request'",
        "'flip',flit='replay-start'",
        "'flip',flit='replay-start'",
    ]);
    let gaps = prop_oneof![3 => 1..60_u32, 2 => 60..400_u32];
    let fault = (select(vec!["gpu0.link1", "sw1.port0"]), kinds, gaps);
    let faults = prop::collection::vec(fault, 20..60).prop_map(|faults| {
        let mut at = 0;
        let faults = faults.iter().map(|(target, kind, gap)| {
            at += gap;
            let fault = format!("target='{target}',kind={kind},at='{at}ns'");
            // Hitting every start for a while makes one end give up on a partner that sees no error.
            if kind.contains("replay-start") {
                Vec::from_iter((0..12).map(|start| format!("{{{fault},packet={start}}}"))).join(",")
            } else {
                format!("{{{fault}}}")
            }
        });
        format!("fault=[{}] ", faults.collect::<Vec<_>>().join(","))
    });
    let keys = choices(&[
        ("topology", &["{gpus=2,links=[1,1]}"]),
        ("link", &["{latency='2ns',replay_timeout='90ns',retrain_after=1}"]),
        ("link.wake_time", &["10ns", "10ns", "50ns"]),
        ("link.override", &["[{target='gpu0.link1',ber=0}]", "[{target='gpu0.link1',ber=0.008}]"]),
        (
            "link",
            &["{detect_time='30ns',safe_time='30ns',training_time='40ns',recovery_time='30ns'}"],
        ),
        ("link.fault_after", &["1", "1", "3"]),
        ("link.sleep_after", &["5ns", "5ns", "60ns", "1s"]),
        ("link.sequence_bits", &["3", "10"]),
        (
            "switch",
            &["{output_flits=0,latency='5ns'}", "{output_flits=0,latency='150ns',shared_flits=50}"],
        ),
        ("endpoint", &["{output_flits=0,latency='5ns'}"]),
        ("manager.latency", &["10ns"]),
        ("workload", &["{kind='collective',algorithm='ring',protocol='simple'}"]),
        ("workload.size", &["1KiB", "8KiB"]),
        ("collective", &["{launch='0ns',channels=1}", "{launch='4us',channels=1}"]),
        ("collective.simple", &["{setup='0ns',sync='100ns',slot_bytes=512}"]),
    ]);
    (keys, faults).prop_map(|(keys, faults)| keys + &faults)
}
