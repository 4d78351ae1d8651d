//! A DGX H100 under faults: right data, or a prompt failure by name.

use nvlsim_fabric::{Report, Status};
use nvlsim_traffic::collective::Algorithm;

use crate::data::ways;
use crate::harness::{FIXED, assert_near, collective, number, run, total};

const ALGORITHMS: [&str; 2] = ["ring", "nvls"];

fn faulty(algorithm: &str, faults: &str) -> Report {
    let workload =
        format!("kind='collective',size='256KiB',algorithm='{algorithm}',protocol='simple'");
    run("dgx-h100", &format!("{FIXED} workload={{{workload}}} fault=[{faults}]"))
}

fn down(target: &str, nanoseconds: u64) -> String {
    format!("{{target='{target}',kind='down',at='{nanoseconds}ns'}}")
}

fn state(report: &Report, path: &str) -> (&'static str, u32) {
    report.links.iter().find(|link| link.path == path).map(|link| (link.state, link.lanes)).unwrap()
}

#[test]
fn a_link_or_a_switch_lost_at_any_moment_leaves_the_data_right() {
    for algorithm in ALGORITHMS {
        let nanoseconds = (1e3 * number(&faulty(algorithm, ""), "time_us")) as u64;
        let mut reissued = 0;
        for step in 0..24 {
            let target = if step % 3 == 2 {
                format!("sw{}", step % 4)
            } else {
                format!("gpu{}.link{}", step % 8, step % 18)
            };
            let report = faulty(algorithm, &down(&target, step * nanoseconds / 24));
            assert!(report.passed(), "{algorithm} {target} {step}: {:?}", report.messages);
            assert_eq!(number(&report, "checked"), 524_288.0);
            reissued += total(&report, "gpu", "reissued_transfers");
        }
        assert!(reissued > 100);
    }
}

/// Slots are used again many times, so a late copy of an old slice would show.
#[test]
fn every_way_of_running_every_collective_survives_a_lost_link() {
    let small = "topology.links=[1,2] workload={gpus=[3,0,6,5],root=1,size='48KiB'} \
        link.detect_time=100ns manager.latency=100ns \
        collective={launch='0us',channels=2,direct_channels=2,nvls_channels=2,tree_chain=1} \
        collective={ll.slot_bytes='1KiB',ll128.slot_bytes=512,simple.slot_bytes=256} \
        collective={direct.slot_bytes=512,nvls.slot_bytes=512,channel_min_bytes=512}";
    for (kind, way) in Algorithm::ALL.iter().flat_map(|&algorithm| ways(algorithm)) {
        let settings = format!("{small} workload.collective={} {way}", kind.name());
        let nanoseconds = (1e3 * number(&collective(&settings), "time_us")) as u64;
        let reissued = (1..6).map(|step| {
            let target = ["gpu0.link1", "gpu3.link0", "sw1"][step % 3];
            let fault = down(target, step as u64 * nanoseconds / 6);
            total(&collective(&format!("{settings} fault=[{fault}]")), "gpu", "reissued_transfers")
        });
        assert!(reissued.sum::<u64>() > 0, "{settings}");
    }
}

#[test]
fn a_large_ring_slows_by_the_capacity_that_it_lost() {
    let time = |fault: &str| {
        let at = |size| {
            collective(&format!(
                "workload={{algorithm='ring',protocol='simple',gpus=3,size='{size}MiB'}} fault=[{fault}]"
            ))
        };
        number(&at(48), "time_us") - number(&at(24), "time_us")
    };
    let whole = time("");
    assert_near(whole / time(&down("gpu0.link3", 0)), 17.0 / 18.0, 0.015);
    assert_near(whole / time(&down("sw1", 0)), 13.0 / 18.0, 0.03);
}

#[test]
fn a_gpu_that_is_cut_off_fails_the_run_promptly_and_by_name() {
    for (algorithm, nanoseconds) in
        ALGORITHMS.into_iter().flat_map(|algorithm| [(algorithm, 0), (algorithm, 3_000)])
    {
        let report = faulty(algorithm, &down("gpu0", nanoseconds));
        assert_eq!((report.status, &report.messages[0][..15]), (Status::Failed, "gpu0 is cut off"));
        assert!(number(&report, "time_us") < 20.0);
    }
}

#[test]
fn a_link_that_comes_back_is_used_again() {
    let faults = format!("{},{{target='gpu2.link1',kind='up',at='6us'}}", down("gpu2.link1", 0));
    let report = collective(&format!(
        "workload={{algorithm='ring',protocol='simple',size='1MiB'}} link.training_time=1us link.safe_time=1us fault=[{faults}]"
    ));
    assert_eq!(
        (state(&report, "gpu2.link1"), report.counter("manager.reroutes")),
        (("active", 2), Some(1))
    );
    assert!(total(&report, "gpu2.link1.", "tx.packets") > 100);
}

#[test]
fn a_stuck_lane_narrows_a_link_and_hopeless_errors_remove_it() {
    for algorithm in ALGORITHMS {
        let report = faulty(algorithm, "{target='gpu1.link2',kind='stuck',lane=1,at='2us'}");
        assert!(report.passed(), "{:?}", report.messages);
        assert_eq!(state(&report, "gpu1.link2"), ("reduced width", 1));
        assert_eq!(report.counter("sw0.port6.rx.lane1.crc_errors"), Some(1));

        let report = collective(&format!(
            "workload={{algorithm='{algorithm}',size='256KiB'}} link.override=[{{target='gpu1.link2',ber=0.01}}]"
        ));
        assert_eq!(
            (state(&report, "gpu1.link2"), state(&report, "gpu1.link3")),
            (("fault", 0), ("active", 2))
        );
    }
}

#[test]
fn fec_hides_an_error_rate_that_cripples_a_plain_link() {
    let [plain, coded] = ["none", "rs544"].map(|fec| {
        collective(&format!(
            "workload.size=1MiB workload.algorithm=nvls link.ber=1e-4 link.fec={fec}"
        ))
    });
    assert!(
        number(&plain, "crc_errors") > 1000.0
            && number(&plain, "time_us") > 1.5 * number(&coded, "time_us")
    );
    assert_eq!(number(&coded, "crc_errors"), 0.0);
}

#[test]
fn bit_fidelity_gives_the_same_time_and_right_data() {
    let flips = "fault=[{target='gpu0',kind='flip',packet=3,bits=[77]}]";
    let [packet, bit] = ["packet", "bit"].map(|fidelity| {
        collective(&format!("workload={{algorithm='nvls',size='16KiB',gpus=3}} collective.launch=0ns link.fidelity={fidelity} {flips}"))
    });
    assert_eq!(packet.metrics, bit.metrics);
    assert!(number(&bit, "crc_errors") > 10.0);
}

#[test]
fn messages_lost_with_a_link_fail_the_run_by_name() {
    for kind in ["down", "up"] {
        let faults =
            format!("{},{{target='gpu3.link0',kind='{kind}',at='1us'}}", down("gpu0.link1", 0));
        let report = run(
            "dgx-h100",
            &format!("workload={{kind='synthetic',warmup_cycles=0,cycles=9000}} fault=[{faults}]"),
        );
        assert_eq!(report.status, Status::Failed);
        assert!(
            report.messages[0].contains("messages were lost with gpu3.link0;"),
            "{:?}",
            report.messages
        );
    }
}

#[test]
fn the_watchdog_outwaits_a_link_that_is_slow_to_retrain() {
    let fault = "fault=[{target='gpu1.link2',kind='stuck',at='2us'}]";
    collective(&format!(
        "workload={{algorithm='ring',size='256KiB'}} link.retrain_after=1000 {fault}"
    ));
}
