//! Accelerators behind a UCIe bridge: their data, their rate and their latency.

use nvlsim_fabric::Report;
use nvlsim_rtl_model::Element;
use nvlsim_traffic::collective::Algorithm;

use crate::data::{SHORT_LOOPS, assert_right, ways};
use crate::harness::*;

fn copy(settings: &str) -> Report {
    let copy = "workload={kind='copy',size='4MiB',sources=[0],destinations=[1]}";
    passing("dgx-h100", &format!("{copy} {settings}"))
}

#[test]
fn every_way_is_right_with_accelerators_among_the_ranks() {
    let all = [Algorithm::Ring, Algorithm::Tree, Algorithm::Nvls, Algorithm::Direct];
    for (kind, how) in all.into_iter().flat_map(ways) {
        let settings = format!("topology.links=[1,2] ucie.accelerators=[1,4] {SHORT_LOOPS} {how}");
        assert_right(collective, (kind, &[4, 0, 1, 6]), (Element::I32, 1291), &settings);
    }
}

#[test]
fn sums_are_right_in_a_mesh_in_a_cluster_and_through_a_lost_link() {
    for (system, settings) in [
        ("hgx-h100-4", ""),
        ("hgx-h100-4", "cluster.nodes=2"),
        ("dgx-h100", "link.ber=1e-5 fault=[{target='gpu1.link2',kind='down',at='6us'}]"),
    ] {
        let sum = "workload={kind='collective',size='256KiB',check=true} ucie.accelerators=[1]";
        assert!(number(&passing(system, &format!("{sum} {settings}")), "checked") >= 4.0 * 65536.0);
    }
}

#[test]
fn the_narrower_of_the_bridge_and_its_nvlinks_sets_the_rate() {
    let rate = |settings| number(&copy(settings), "bandwidth_gbs");
    let narrow = copy("ucie={accelerators=[0],lanes=16}");
    assert_near(number(&narrow, "bandwidth_gbs"), 64.0 * 64.0 / 68.0 * 256.0 / 272.0, 0.03);
    assert_eq!(narrow.reason.keys[0], "ucie.lanes");
    assert_near(rate("ucie.accelerators=[0,1]"), rate(""), 0.03);
}

#[test]
fn a_load_passes_the_bridge_twice() {
    let latency = |ns: u32| {
        let bridge = format!("ucie={{accelerators=[0],bridge_latency='{ns}ns'}}");
        number(&copy(&format!("workload={{direction='chase',size=256}} {bridge}")), "latency_ns")
    };
    assert_near(latency(220) - latency(20), 400.0, 0.02);
}

#[test]
fn bursts_cross_a_bridge_as_packets_do() {
    let [bursts, exact] = ["false", "true"].map(|exact| {
        let sum = "workload={kind='collective',size='48MiB',gpus=3,algorithm='ring',check=false}";
        passing("dgx-h100", &format!("{sum} ucie.accelerators=[1] workload.exact={exact}"))
    });
    assert_ne!(number(&bursts, "time_us"), number(&exact, "time_us"));
    assert_near(number(&bursts, "time_us"), number(&exact, "time_us"), 0.02);
}

#[test]
fn a_bridge_that_cannot_be_is_refused() {
    for (system, gpus, problem) in [
        ("dgx-h100", "[8]", "has no gpu8"),
        ("dgx-h100", "[1,1]", "names gpu1 twice"),
        ("pcie-gen5-8", "[0]", "no NVLink for a bridge"),
    ] {
        let error = refusal(
            system,
            &format!("workload.kind=copy workload.size=16 ucie.accelerators={gpus}"),
        );
        assert!(error.contains(problem), "{error}");
    }
}
