//! Collectives on GPUs that are joined without switches.

use nvlsim_fabric::Workload;

use crate::harness::{FIXED, assert_near, list, number, passing, refusal, scenario, total};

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
        ("gpus=[2,0,4],algorithm='ring'", "gpu2 and gpu4 have no path"),
        ("gpus=[2,0,4],collective='all-gather'", "no ring of links"),
        ("gpus=[0,2,4],collective='reduce',algorithm='ring'", "no chain of links from the root"),
        ("gpus=[0,2,5],algorithm='tree'", "no chain of links passes"),
        ("collective='all-to-all'", "gpu0 and gpu5 have no path"),
        ("collective='send-recv'", "have no path"),
        ("algorithm='nvls'", "no switches"),
    ] {
        let sum = format!("workload={{kind='collective',size=960,{settings}}}");
        let error = refusal("dgx1-v100", &format!("host.kind=none {sum}"));
        assert!(error.contains(reason), "{settings}: {error}");
    }
}

#[test]
fn a_chain_is_enough_for_a_broadcast_a_reduce_or_a_tree() {
    // Each set closes no ring, and a chain through it can start at these ranks.
    let sets: [(&[u16], &[usize]); 3] =
        [(&[1, 0, 4], &[0, 2]), (&[0, 4, 1], &[1, 2]), (&[3, 2, 0, 4, 5], &[0, 1, 4])];
    for (gpus, ends) in sets {
        let mut cases = vec![("all-reduce", "tree", 0), ("all-reduce", "auto", 0)];
        for kind in ["broadcast", "reduce"] {
            cases.extend(ends.iter().map(|&root| (kind, "ring", root)));
            cases.extend(
                (0..gpus.len()).flat_map(|root| [(kind, "tree", root), (kind, "auto", root)]),
            );
        }
        for (kind, algorithm, root) in cases {
            let settings = format!(
                "workload={{kind='collective',collective='{kind}',algorithm='{algorithm}',size=100004,gpus={},root={root}}}",
                list(gpus)
            );
            let results = if kind == "reduce" { 1 } else { gpus.len() };
            let checked = number(&passing("dgx1-v100", &settings), "checked");
            assert_eq!(checked, 25_001.0 * results as f64, "{settings}");
        }
    }
}

#[test]
fn a_broadcast_goes_round_a_link_that_is_down() {
    for root in 0..3 {
        let settings = format!(
            "workload={{kind='collective',collective='broadcast',size=4000,gpus=3,root={root}}} \
             topology={{kind='list',cables=[{{a='gpu0',b='gpu1'}},{{a='gpu1',b='gpu2'}},{{a='gpu0',b='gpu2'}}]}} \
             fault=[{{target='gpu0.link0',kind='down'}}]"
        );
        assert_eq!(number(&passing("dgx1-v100", &settings), "checked"), 3000.0);
    }
}
