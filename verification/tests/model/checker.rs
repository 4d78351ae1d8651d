//! The checkers can fail, and a run that cannot finish says why.

use std::ops::ControlFlow;

use nvlsim_fabric::{Report, Status};
use nvlsim_traffic::collective::Kind;

use crate::harness::{FIXED, number, run, scenario};

fn damaged(system: &str, workload: &str, kind: &str) -> Report {
    run(
        system,
        &format!(
            "{workload} workload.check=true fault=[{{target='gpu1',kind='{kind}',packet=20}}]"
        ),
    )
}

#[track_caller]
fn assert_reports(report: &Report, status: Status, words: &str) {
    assert!(
        report.status == status && report.messages.iter().any(|line| line.contains(words)),
        "{:?}: {:#?}",
        report.status,
        report.messages
    );
    assert!(!report.passed());
}

#[test]
fn the_scoreboard_reports_a_corrupted_a_dropped_and_a_doubled_message() {
    for (kind, words) in [
        ("corrupt", "was corrupted: byte 3"),
        ("drop", "was lost"),
        ("duplicate", "delivered twice"),
    ] {
        let report =
            damaged("crossbar", "workload={kind='synthetic',warmup_cycles=0,cycles=3000}", kind);
        assert_reports(&report, Status::Mismatch, words);
        assert_eq!(number(&report, "wrong"), 1.0);
    }
}

#[test]
fn a_collective_reports_them_too() {
    for algorithm in ["ring", "nvls"] {
        let damaged = |kind| {
            damaged(
                "dgx-h100",
                &format!(
                    "{FIXED} workload={{kind='collective',size='64KiB',algorithm='{algorithm}',protocol='simple'}}"
                ),
                kind,
            )
        };
        assert_reports(
            &damaged("corrupt"),
            Status::Mismatch,
            "elements are wrong; the first is element",
        );
        assert_reports(&damaged("drop"), Status::Stalled, "for responses from");
        assert_reports(&damaged("duplicate"), Status::Failed, "no request");
    }
}

#[test]
fn every_collective_reports_a_corrupted_packet_by_gpu() {
    for kind in Kind::ALL {
        let workload = format!(
            "{FIXED} workload={{kind='collective',collective='{}',size='48KiB',gpus=[4,1,6],dtype='int32'}} \
             workload={{algorithm='direct',protocol='simple',root={}}}",
            kind.name(),
            u8::from(*kind == Kind::Reduce)
        );
        let report = damaged("dgx-h100", &workload, "corrupt");
        let gpu = if *kind == Kind::AllReduce { "on gpu4," } else { "on gpu1," };
        assert_reports(&report, Status::Mismatch, gpu);
    }
}

#[test]
fn errors_can_be_expected_of_a_checked_float_reduction_alone() {
    let outcome = |settings: &str| {
        let settings = format!(
            "workload={{kind='collective',size=4096,algorithm='ring'}} expect.max_error_ulps={{max=0.5}} {settings}"
        );
        let config = scenario("dgx-h100", &settings).resolve().unwrap();
        nvlsim_verification::run(&config, |_| ControlFlow::Continue(())).ok().map(|it| it.passed())
    };
    assert_eq!(["", "workload.data=random"].map(outcome), [Some(true), Some(false)]);
    for other in ["workload.check=false", "workload.dtype=int32", "workload.collective=broadcast"] {
        assert_eq!(outcome(other), None, "{other}");
    }
}

#[test]
fn the_watchdog_names_the_cause_before_its_effects() {
    let report = damaged(
        "dgx-h100",
        &format!(
            "{FIXED} workload={{kind='collective',size='32KiB',algorithm='ring',protocol='simple'}}"
        ),
        "drop",
    );
    assert_eq!(report.messages[1], "gpu0.channel0 waits for responses from gpu1");
    assert_reports(&report, Status::Stalled, "gpu1.channel0 waits for a flag from gpu0");
}

#[test]
fn a_fault_that_never_strikes_is_not_a_pass() {
    assert_reports(
        &damaged(
            "dgx-h100",
            "workload={kind='collective',size=8,gpus=2,algorithm='ring',protocol='ll'}",
            "drop",
        ),
        Status::Failed,
        "never struck",
    );
}
