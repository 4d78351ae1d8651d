//! Sends, uneven all-to-alls, dispatches and combines, each as the one op of a graph.

use nvlsim_fabric::{Report, Status};

use crate::harness::*;

const DISPATCH: &str = "kernel='dispatch',token_bytes=7392";
const COMBINE: &str = "kernel='combine',token_bytes=14336";

/// The settings of a graph in which the first `ranks` GPUs exchange `bytes(from, to)`.
fn exchange(ranks: u64, bytes: impl Fn(u64, u64) -> u64, kernel: &str) -> String {
    let rows = Vec::from_iter((0..ranks).map(|a| Vec::from_iter((0..ranks).map(|b| bytes(a, b)))));
    let gpus = list(&Vec::from_iter(0..ranks as u16));
    let op = format!("op=[{{group='some',exchange={rows:?},{kernel}}}]").replace(' ', "");
    format!("workload.kind=graph group=[{{name='some',gpus={gpus}}}] {op}")
}

fn send(bytes: u64) -> String {
    format!("workload.kind=graph op=[{{send=[1,0],size={bytes}}}]")
}

fn time(report: &Report) -> f64 {
    number(report, "time_us")
}

/// Sizes that differ, are no multiple of anything, and leave some pairs and the last rank out.
fn ragged(from: u64, to: u64) -> u64 {
    if from == 4 || to == 4 { 0 } else { (from * 7 + to * 3) % 5 * 4999 }
}

#[test]
fn every_byte_arrives_in_its_place_through_queues_that_wrap() {
    let small = "collective={direct_channels=4,channel_min_bytes=512} \
        collective={ll.slot_bytes=512,direct.slot_bytes=512} \
        collective.experts={sms=6,dispatch_tokens=2,combine_tokens=1,queue_tokens=4}";
    let total: u64 = (0..25).map(|pair| ragged(pair / 5, pair % 5)).sum();
    for (kernel, settings) in [
        ("kernel='nccl'", "workload.protocol=ll"),
        ("kernel='nccl'", "workload.protocol=ll128"),
        ("kernel='nccl'", "workload.protocol=simple"),
        ("kernel='nccl'", "workload.protocol=simple collective.pulls=true"),
        ("kernel='dispatch',token_bytes=333,top_k=8", ""),
        ("kernel='dispatch',token_bytes=100000", ""),
        ("kernel='combine',token_bytes=640,top_k=2", ""),
    ] {
        for library in ["", small] {
            let graph = exchange(5, ragged, kernel);
            let report =
                passing("dgx-h100", &format!("{graph} workload.check=true {library} {settings}"));
            assert_eq!(number(&report, "checked"), total as f64, "{kernel} {settings}");
        }
    }
}

#[test]
fn a_send_on_joined_channels_is_right() {
    for settings in ["ll", "simple", "simple collective.pulls=true"] {
        let library = "collective={channel_min_bytes=512,ll.slot_bytes=256,direct.slot_bytes=256}";
        for bytes in [0, 1, 5000, 50_001] {
            let graph = format!("{} workload.check=true workload.protocol={settings}", send(bytes));
            let report = passing("dgx-h100", &format!("{graph} {library}"));
            assert_eq!(number(&report, "checked"), bytes as f64);
        }
    }
}

#[test]
fn a_corrupted_token_is_found() {
    let graph = exchange(2, |_, _| 7392, DISPATCH);
    let fault = "fault=[{kind='corrupt',target='gpu1',packet=30}]";
    let report = run("dgx-h100", &format!("{graph} workload.check=true {fault}"));
    assert_eq!(report.status, Status::Mismatch);
    assert!(report.messages.concat().contains("bytes are wrong"), "{:?}", report.messages);
}

#[test]
fn an_even_exchange_takes_the_time_of_an_all_to_all() {
    for (ranks, bytes) in [(8, 0), (8, 100), (3, 200_000), (2, 1 << 20)] {
        let even = passing("dgx-h100", &exchange(ranks, |_, _| bytes, "kernel='nccl'"));
        let size = ranks * bytes;
        let same = format!("collective='all-to-all',dtype='uint8',gpus={ranks},size={size}");
        let same =
            passing("dgx-h100", &format!("workload={{kind='collective',check=false,{same}}}"));
        assert_eq!(time(&even), time(&same), "{ranks} ranks of {bytes} bytes");
    }
}

#[test]
fn a_send_takes_about_the_time_of_send_recv() {
    for bytes in [8, 100_000, 1 << 20, 6_000_000, 40 << 20] {
        let both = format!("collective='send-recv',gpus=2,size={bytes}");
        let both =
            passing("dgx-h100", &format!("workload={{kind='collective',check=false,{both}}}"));
        assert_near(time(&passing("dgx-h100", &send(bytes))), time(&both), 0.03);
    }
}

#[test]
fn a_gather_is_held_to_its_roots_links() {
    let gather = |bytes| {
        let graph =
            exchange(8, |from, to| if from > 0 && to == 0 { bytes } else { 0 }, "kernel='nccl'");
        time(&passing(
            "dgx-h100",
            &format!("{FIXED} topology.links=[1,1] {graph} workload.protocol=simple"),
        ))
    };
    // Seven more messages of 256 KiB, in 9 flits to 8, on two links of 23.6 GB/s. The last one is
    // then copied out by four channels of 50 GB/s.
    let added = 262_144.0 * (7.0 * 9.0 / 8.0 / 47_222.0 + 1.0 / 200_000.0);
    assert_near(gather(512 << 10) - gather(256 << 10), added, 0.005);
}

#[test]
fn a_round_of_a_combine_costs_its_tokens_a_load_a_sync_and_a_fence() {
    let library = "collective.experts={sms=2,combine_tokens=2,rate='10GB/s',fence='3us'}";
    let rounds = |count: u64| {
        let graph = exchange(2, |_, _| count * 2 * 968, "kernel='combine',token_bytes=968");
        time(&passing("dgx-h100", &format!("{graph} {library} collective.direct.sync=1us")))
    };
    // Two queues take two tokens each, which with their numbers are 1000 B. A load takes 827 ns.
    assert_near((rounds(13) - rounds(3)) / 10.0, 0.4 + 0.827 + 1.0 + 3.0, 0.005);
}

#[test]
fn a_new_routing_costs_the_counts_a_barrier_and_each_tokens_experts() {
    let dispatch = |tokens: u64, top_k| {
        let kernel = format!("{DISPATCH},top_k={top_k}");
        passing("dgx-h100", &exchange(2, |from, to| tokens * 7392 * u64::from(from < to), &kernel))
    };
    // The counts are stored and acknowledged, and the barrier's flags follow.
    assert_near(time(&dispatch(0, 8)) - time(&dispatch(0, 0)), 3.0 * 0.827 / 2.0, 0.03);
    let packets = |top_k| number(&dispatch(40, top_k), "packets");
    assert!(packets(32) - packets(8) >= 40.0 * 24.0 * 12.0 / 128.0);
}

#[test]
fn a_long_uneven_combine_is_extrapolated_to_its_exact_time() {
    let graph = exchange(3, |from, to| (700 + 800 * from + 101 * to) * 14336, COMBINE);
    let [quick, exact] =
        [false, true].map(|it| passing("hgx-h800", &format!("{graph} workload.exact={it}")));
    assert_ne!(quick.metric("extrapolated"), exact.metric("extrapolated"));
    assert_near(time(&quick), time(&exact), 0.03);
    assert_near(number(&quick, "packets"), number(&exact, "packets"), 0.1);
}

/// DeepEP's benchmark. A token goes to a rank unless all its 8 experts are among the other 224 of 256.
#[test]
fn dispatch_and_combine_on_h800_are_near_deepeps_figures() {
    let missed: f64 = (0..8).map(|taken| f64::from(224 - taken) / f64::from(256 - taken)).product();
    let tokens = (4096.0 * (1.0 - missed)).round() as u64;
    for (kernel, token_bytes, published) in [(DISPATCH, 7392, 153.0), (COMBINE, 14336, 158.0)] {
        let graph = exchange(8, |_, _| tokens * token_bytes, kernel);
        let report = passing("hgx-h800", &format!("{graph} collective.experts.sms=24"));
        assert_near(report.operations[0].algbw_gbs, published, 0.1);
    }
}

#[test]
fn bad_kernels_are_refused_and_unread_keys_are_named() {
    let graph = |kernel| exchange(2, |_, _| 64, kernel);
    for (kernel, settings, words) in [
        ("kernel='dispatch'", "", "needs the size of a token"),
        ("top_k=2", "", "takes none"),
        (COMBINE, "collective.experts.sms=7", "use 6 or 8"),
        (COMBINE, "collective.experts.queue_tokens=5", "6 tokens does not fit a queue of 5"),
        ("kernel='nccl'", "collective.protocols=['ll128']", "leaves no protocol"),
    ] {
        let refusal = refusal("dgx-h100", &format!("{} {settings}", graph(kernel)));
        assert!(refusal.contains(words), "{refusal}");
    }
    let unread = |kernel| {
        let keys = "collective={slots=16,direct.sync='1us',experts={sms=8,combine_tokens=2}}";
        let config = resolve(&format!("system=dgx-h100 {} {keys}", graph(kernel))).unwrap();
        let mut keys = Vec::from_iter(config.warnings().into_iter().map(|it| it.key));
        keys.sort();
        keys.join(" ").replace("collective.", "")
    };
    assert_eq!(
        ["kernel='nccl'", DISPATCH, COMBINE].map(unread),
        ["experts.combine_tokens experts.sms", "experts.combine_tokens slots", "slots"]
    );
}
