//! Managed memory: what faults, what migrates, and how long that takes.

use nvlsim_fabric::{Report, Status};

use crate::harness::{assert_near, number, passing, refusal, run};

const KERNEL: &str = "workload={kind='managed',sources=1,destinations=0,check=true}";

fn kernel(settings: &str) -> Report {
    passing("hgx-h100-4", &format!("{KERNEL} {settings}"))
}

fn counts(report: &Report) -> [u64; 3] {
    ["page_faults", "fault_batches", "migrated_bytes"].map(|it| number(report, it) as u64)
}

#[test]
fn every_policy_gives_the_kernel_the_right_data() {
    for policy in ["demand", "prefetch", "copy", "direct"] {
        for (touch, bytes) in [("order='sequential'", 300_001), ("order='scattered'", 300_001)] {
            let managed = format!("managed={{policy='{policy}',batch=3,{touch}}}");
            let report = kernel(&format!("workload.size={bytes} {managed}"));
            assert_eq!(number(&report, "checked"), f64::from(bytes), "{managed}");
        }
        let sparse = kernel(&format!("workload.size=1MiB managed={{policy='{policy}',share=0.1}}"));
        assert_eq!(number(&sparse, "checked"), 26.0 * 4096.0);
    }
}

#[test]
fn a_corrupted_migration_is_found() {
    let fault = "fault=[{target='gpu0',kind='corrupt'}]";
    let report = run("hgx-h100-4", &format!("{KERNEL} workload.size=64KiB {fault}"));
    assert_eq!(report.status, Status::Mismatch, "{:?}", report.messages);
}

#[test]
fn each_batch_costs_its_service_and_a_round_trip() {
    let copy = kernel("workload.size=2MiB managed.policy=copy");
    let walk = kernel("workload.size=2MiB managed={batch=1,service='20us'}");
    assert_eq!([counts(&copy), counts(&walk)], [[0, 0, 2 << 20], [6, 6, 2 << 20]]);
    let each = (number(&walk, "time_us") - number(&copy, "time_us")) / 6.0;
    assert!((20.0..21.5).contains(&each), "{each}");
    assert_eq!((walk.reason.limit, copy.reason.limit), ("page faults", "wire"));
    let prefetch = kernel("workload.size=2MiB managed={policy='prefetch',service='20us'}");
    assert_near(number(&prefetch, "time_us"), number(&copy, "time_us") + 20.0, 0.01);
}

#[test]
fn a_sparse_kernel_migrates_only_the_leaves_that_it_touches() {
    let sparse = "workload.size=1GiB managed.share=0.00004";
    assert_eq!(counts(&kernel(sparse)), [10, 1, 10 << 16]);
    let direct = kernel(&format!("{sparse} managed.policy=direct"));
    assert_eq!((counts(&direct), number(&direct, "touched_bytes")), ([0; 3], 40960.0));
}

#[test]
fn impossible_managed_memory_is_refused() {
    for (settings, problem) in [
        ("workload.sources=[1,2]", "lies in one place"),
        ("workload.sources=0", "copy to itself"),
        ("managed.leaf_bytes=4MiB", "larger than its block"),
        ("managed.block_bytes=3MiB", "not a power of two"),
    ] {
        let error = refusal("hgx-h100-4", &format!("{KERNEL} workload.size=1MiB {settings}"));
        assert!(error.contains(problem), "{error}");
    }
}
