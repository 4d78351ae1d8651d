//! Partitions and threads change no result.

use nvlsim_fabric::{SpareThreads, Status};

use crate::harness::{number, run_config, scenario, total};

/// Compares a run in one partition with the same in many, on several numbers of threads.
#[track_caller]
fn same_on_any_threads(system: &str, settings: &str) -> nvlsim_fabric::Report {
    let run = |partitions: &str, spare: usize| {
        let settings = format!("{settings} kernel.partitions={partitions}");
        let config = scenario(system, &settings).resolve().unwrap();
        run_config(&config.with_threads(&SpareThreads::new(spare)))
    };
    let whole = run("one", 0);
    for (partitions, spare) in [("auto", 0), ("many", 1), ("many", 6)] {
        assert!(run(partitions, spare) == whole, "{partitions} partitions, {spare} spare threads");
    }
    whole
}

#[test]
fn a_checked_collective_through_errors_and_lost_parts() {
    for algorithm in ["ring", "nvls"] {
        let report = same_on_any_threads(
            "dgx-h100",
            &format!(
                "workload={{kind='collective',size='256KiB',algorithm='{algorithm}',check=true}} \
                 collective={{launch='0us',nvls.setup='0us'}} link.ber=1e-5 \
                 fault=[{{at='3us',target='gpu0.link3',kind='down'}},{{at='7us',target='sw1',kind='down'}}]"
            ),
        );
        assert!(report.passed(), "{:?}", report.messages);
        assert!(number(&report, "replays") > 0.0 && number(&report, "checked") > 0.0);
        assert!(report.counter("manager.reroutes") > Some(0));
    }
}

#[test]
fn blocked_traffic_on_two_levels_with_the_probes_on() {
    let report = same_on_any_threads(
        "gb200-nvl576",
        "topology={gpus=8,gpus_per_node=4} switch.buffer_flits=64 \
         measure={occupancy=true,protocol=true} \
         workload={kind='synthetic',load=0.9,warmup_cycles=0,cycles=1000,check=true}",
    );
    assert!(report.passed(), "{:?}", report.messages);
    assert!(total(&report, "gpu", "credit_stall_cycles") > 0);
}

#[test]
fn bit_true_lanes_through_errors_and_faults() {
    for link in ["link.ber=1e-5", "link.fec='rs544' link.ber=1e-3 link.skew_bits=[0,21]"] {
        let report = same_on_any_threads(
            "dgx-h100",
            &format!(
                "topology={{gpus=2,links=[1,2]}} link.fidelity='bit' {link} \
                 workload={{kind='synthetic',load=0.3,warmup_cycles=0,cycles=6000,check=true}} \
                 fault=[{{at='1us',target='gpu0.link1',kind='stuck',lane=1}},\
                 {{at='1us',target='gpu1.link0',kind='flip',bits=[3]}}]"
            ),
        );
        assert!(report.passed(), "{:?}", report.messages);
        assert!(number(&report, "replays") > 0.0 && number(&report, "checked") > 0.0);
        assert!(report.counter("gpu0.link1.serdes.lane1.stuck_bits") > Some(0));
    }
}

#[test]
fn a_run_that_fails() {
    let report = same_on_any_threads(
        "dgx-h100",
        "workload={kind='collective',size='64KiB'} fault=[{at='6us',target='gpu2',kind='down'}]",
    );
    assert_eq!(report.status, Status::Failed);
}
