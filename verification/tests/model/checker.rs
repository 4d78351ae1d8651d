//! The checkers can fail, and a run that cannot finish says why.

use nvlsim_fabric::{Report, Status};

use crate::{number, run};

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
                &format!("workload={{kind='collective',size='64KiB',algorithm='{algorithm}'}}"),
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
fn the_watchdog_names_the_cause_before_its_effects() {
    let report =
        damaged("dgx-h100", "workload={kind='collective',size='32KiB',algorithm='ring'}", "drop");
    assert_eq!(report.messages[1], "gpu0.channel0 waits for responses from gpu1");
    assert_reports(&report, Status::Stalled, "gpu1.channel0 waits for a flag from gpu0");
}

#[test]
fn a_fault_that_never_strikes_is_not_a_pass() {
    assert_reports(
        &damaged("dgx-h100", "workload={kind='collective',size=8}", "drop"),
        Status::Failed,
        "never struck",
    );
}
