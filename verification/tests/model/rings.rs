//! Collectives on GPUs that are joined without switches.

use nvlsim_fabric::Workload;

use crate::harness::{FIXED, assert_near, passing, refusal, scenario, total};

#[test]
fn the_rings_of_a_mesh_load_every_link_equally() {
    // Equal rings are listed once, so a full mesh of four has its six orders whatever its links.
    for (system, rings) in
        [("dgx1-p100", 4), ("dgx1-v100", 6), ("hgx-a100-4", 6), ("hgx-h100-4", 6)]
    {
        let settings = format!(
            "{FIXED} workload={{kind='collective',size='3MiB',algorithm='ring',protocol='simple'}}"
        );
        let config = scenario(system, &settings).resolve().unwrap();
        let Workload::Collective(collective) = config.workload() else { unreachable!() };
        assert_eq!(collective.schedule.rings.len(), rings, "{system}");

        let report = passing(system, &settings);
        let mean = total(&report, "gpu", ".tx.flits") as f64 / report.links.len() as f64;
        for link in &report.links {
            assert_near(total(&report, &format!("{}.", link.path), ".tx.flits") as f64, mean, 0.02);
        }
    }
}

#[test]
fn a_ring_follows_the_wiring_and_not_the_order_of_ranks() {
    for kind in ["all-gather", "reduce-scatter", "broadcast"] {
        let settings =
            format!("workload={{kind='collective',collective='{kind}',size=4000,gpus=[0,5,1,4]}}");
        passing("dgx1-v100", &settings);
    }
}

#[test]
fn gpus_with_no_path_are_refused_by_name() {
    for (settings, reason) in [
        ("gpus=[0,5]", "gpu0 and gpu5 have no path"),
        ("gpus=[2,0,4],algorithm='tree'", "gpu2 and gpu4 have no path"),
        ("collective='all-to-all'", "gpu0 and gpu5 have no path"),
        ("collective='send-recv'", "have no path"),
        ("algorithm='nvls'", "no switches"),
    ] {
        let error =
            refusal("dgx1-v100", &format!("workload={{kind='collective',size=960,{settings}}}"));
        assert!(error.contains(reason), "{settings}: {error}");
    }
}
