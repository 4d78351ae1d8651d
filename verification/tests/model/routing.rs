//! Wirings, sprays and the deadlock check.

use nvlsim_fabric::Status;

use crate::harness::{assert_near, collective, number, passing, refusal, run, total};

const TWO_LEVELS: &str =
    "topology={kind='two-level',gpus=8,gpus_per_node=4,links=[2]} switch.ports=16";

/// Five switches in a circle, with a GPU on each, under heavy load.
fn circle(settings: &str) -> String {
    let cables =
        (0..5).map(|i| format!("{{a='gpu{i}',b='sw{i}'}},{{a='sw{i}',b='sw{}'}}", (i + 1) % 5));
    format!(
        "topology={{kind='list',cables=[{}]}} switch.buffer_flits=17 workload={{kind='synthetic',load=1,check=true}} {settings}",
        cables.collect::<Vec<_>>().join(",")
    )
}

#[test]
fn routes_that_can_deadlock_are_refused_and_do_deadlock() {
    let error = refusal("dgx-h100", &circle("switch.vcs=1"));
    assert!(
        error.contains("sw1.port1.vc0 -> sw2.port1.vc0 ->") && error.contains("allow_deadlock"),
        "{error}"
    );
    let forced = run("dgx-h100", &circle("switch.vcs=1 routing.allow_deadlock=true"));
    assert_eq!(forced.status, Status::Stalled);
    assert!(forced.messages.concat().contains("credits"));
}

#[test]
fn the_second_set_of_channels_breaks_the_cycle() {
    for settings in ["switch.queues=fifo", "workload.operations=['load','store','ld_reduce']"] {
        assert!(number(&passing("dgx-h100", &circle(settings)), "checked") > 500.0);
    }
}

#[test]
fn a_taper_cuts_the_bandwidth_between_nodes_in_proportion() {
    for taper in [2.0, 4.0] {
        let settings = format!(
            "{TWO_LEVELS} topology.taper={taper} workload={{kind='synthetic',load=1,pattern='shift',shift=4,cycles=30000}}"
        );
        assert_near(number(&passing("dgx-h100", &settings), "accepted_load"), 1.0 / taper, 0.02);
    }
}

#[test]
fn only_the_hash_keeps_an_address_on_one_link() {
    let traffic = "workload={kind='synthetic',load=0.9,addresses=1,packet_flits=[2,17],warmup_cycles=0,cycles=3000,check=true}";
    for (spray, links) in [("hash", 1), ("round-robin", 18), ("adaptive", 18)] {
        let report = passing("dgx-h100", &format!("{traffic} routing.spray={spray}"));
        let used =
            (0..18).filter(|link| total(&report, &format!("gpu0.link{link}."), "tx.packets") > 0);
        assert_eq!(used.count(), links, "{spray}");
        assert_eq!(number(&report, "reordered") > 0.0, spray != "hash", "{spray}");
    }
}

#[test]
fn the_adaptive_spray_steers_round_a_link_that_lacks_credits() {
    let starved = "link.override=[{target='gpu0.link0',replay_flits=20}] workload.size=4MiB workload.algorithm=ring workload.protocol=simple";
    let [hashed, adaptive] = ["hash", "adaptive"]
        .map(|spray| number(&collective(&format!("{starved} routing.spray={spray}")), "time_us"));
    assert!(adaptive < hashed / 2.0, "{adaptive} against {hashed}");
}

#[test]
fn wiring_that_cannot_be_built_or_used_is_refused_with_the_reason() {
    for (settings, reason) in [
        ("topology.mesh_links=2", "set `topology.kind = \"mesh\"`"),
        ("topology.kind=mesh", "needs `topology.mesh_links`"),
        ("topology={kind='mesh',gpus=8,mesh_links=10}", "70 links"),
        ("topology={kind='two-level',gpus=16,gpus_per_node=8}", "80 ports on sw1"),
        ("topology={kind='two-level',gpus=4096,gpus_per_node=2}", "too few to reach"),
        ("topology={kind='list',cables=[{a='gpu0',b='gpu2'}]}", "no cable leads to gpu1"),
        ("topology={kind='list',cables=[{a='gpu0',b='cpu1'}]}", "not a GPU or a switch"),
        ("topology={kind='list',cables=[{a='gpu0',b='gpu1'},{a='gpu1',b='gpu0'}]}", "again"),
        (
            "topology={kind='list',cables=[{a='gpu0',b='gpu1'},{a='gpu1',b='gpu2'}]} host.kind=none",
            "gpu0 and gpu2 have no path",
        ),
        ("routing.spray=adaptiv", "did you mean `adaptive`"),
    ] {
        let error = refusal("dgx-h100", &format!("workload.kind=synthetic {settings}"));
        assert!(error.contains(reason), "{settings}: {error}");
    }
}
