//! Collectives on a DGX H100: their arithmetic, and bandwidth that comes out of flit counts.

use nvlsim_fabric::{Metric, Report, Workload};

use crate::harness::{FIXED, assert_near, collective, list, number, passing, scenario, total};

const ALGORITHMS: [&str; 4] = ["ring", "tree", "nvls", "direct"];

#[test]
fn no_bytes_cost_a_launch_and_a_few_cost_round_trips() {
    for algorithm in ALGORITHMS {
        let [none, word, flit, some] = [0, 4, 16, 65_536].map(|size| {
            collective(&format!(
                "workload={{algorithm='{algorithm}',protocol='simple',gpus=4,size={size}}}"
            ))
        });
        assert_eq!(["packets", "busbw_gbs"].map(|name| number(&none, name)), [0.0; 2]);
        assert_near(number(&none, "time_us"), 1.0, 0.01);
        assert_eq!([&word, &flit, &some].map(|it| number(it, "checked")), [4.0, 16.0, 65_536.0]);
        let [word, flit, some] = [word, flit, some].map(|it| number(&it, "time_us"));
        assert!(word > 2.8 && some > flit, "{algorithm}: {word} {flit} {some}");
        assert_near(flit, word, 0.02);
    }
}

#[test]
fn an_all_gather_beyond_32_bits_counts_every_byte() {
    let size = 6_467_616_768_u64;
    let report = collective(&format!(
        "workload={{collective='all-gather',protocol='simple',gpus=2,size={size},exact=false}}"
    ));
    assert_eq!(report.metric("size_bytes"), Some(size.into()));
    assert_eq!(report.metric("extrapolated"), Some(Metric::Flag(true)));
    assert_near(number(&report, "algbw_gbs") * number(&report, "time_us") * 1e3, size as f64, 1e-8);
    // Each GPU sends its half in writes of 9 flits, and acknowledges the other's by sixes at best.
    let flits = total(&report, "gpu0.", "tx.flits") as f64 / (size / 2 / 128) as f64;
    assert!((9.16..9.4).contains(&flits), "{flits}");
}

#[test]
fn counts_of_elements_and_of_flits_pass_32_bits() {
    let size = 64_u64 << 30;
    let report = collective(&format!(
        "topology.links=[1] workload={{collective='broadcast',dtype='uint8',protocol='simple'}} \
         workload={{gpus=2,size={size},exact=false}} collective.channels=2"
    ));
    let flits = total(&report, "gpu0.link0.", "tx.flits");
    assert!(flits > 1 << 32);
    assert_near(flits as f64, (size / 128 * 9) as f64, 0.01);
    assert_near(number(&report, "algbw_gbs") * number(&report, "time_us") * 1e3, size as f64, 1e-8);
}

#[test]
fn random_values_stay_within_the_bound() {
    for (algorithm, dtype) in [("ring", "bf16"), ("nvls", "bf16"), ("ring", "f32"), ("nvls", "f32")]
    {
        let report = collective(&format!(
            "workload.algorithm={algorithm} workload.dtype={dtype} workload.size=16KiB workload.data=random"
        ));
        assert!(number(&report, "max_error") > 0.0);
    }
}

#[test]
fn bit_errors_cost_time_and_no_data() {
    for algorithm in ["ring", "nvls"] {
        let [clean, noisy] = [0.0, 1e-6].map(|ber| {
            collective(&format!("workload.algorithm={algorithm} workload.size=1MiB link.ber={ber}"))
        });
        assert_eq!((number(&clean, "replays"), number(&noisy, "checked")), (0.0, 2_097_152.0));
        assert!(number(&noisy, "crc_errors") > 100.0 && total(&noisy, "", "replay_flits") > 1000);
        assert!(number(&noisy, "time_us") > number(&clean, "time_us"));
    }
}

#[test]
fn no_error_rate_changes_a_bit_of_a_rounded_sum() {
    let row = |rank: u16| list(&(0..512).map(|it| 251 * rank + 7 * it).collect::<Vec<_>>());
    let inputs = (0..4).map(row).collect::<Vec<_>>().join(",");
    let at = |ber: f64| {
        collective(&format!("workload={{dtype='bf16',inputs=[{inputs}]}} link.ber={ber:e}"))
    };
    let clean = at(0.0);
    for ber in [1e-300, 1e-15, 1e-12, 1e-4, 5e-4] {
        let noisy = at(ber);
        assert!(noisy.outputs.is_some() && noisy.outputs == clean.outputs, "{ber}");
        let is_slower = number(&noisy, "time_us") > number(&clean, "time_us");
        assert_eq!([is_slower, number(&noisy, "replays") > 0.0], [ber > 1e-5; 2], "{ber}");
    }
}

#[test]
fn an_exact_sum_is_the_same_on_every_rank_in_every_order() {
    let places = (0..4).flat_map(|plus| (0..4).map(move |minus| (plus, minus)));
    for (plus, minus) in places.filter(|(plus, minus)| plus != minus) {
        let mut inputs = ["[1]"; 4];
        (inputs[plus], inputs[minus]) = ("[1e8]", "[-1e8]");
        let report = collective(&format!(
            "workload={{algorithm='nvls',inputs=[{}]}} switch.reduction.accumulate=exact",
            inputs.join(",")
        ));
        assert_eq!(report.outputs.unwrap(), [[Metric::Number(2.0)]; 4], "{inputs:?}");
    }
}

#[test]
fn the_switch_adds_in_port_order_at_the_chosen_precision() {
    let sum = |settings: &str| {
        let outputs = collective(&format!("workload.algorithm=nvls {settings}")).outputs.unwrap();
        assert!(outputs.iter().all(|output| *output == outputs[0]));
        outputs[0][0]
    };
    assert_eq!(sum("workload.inputs=[[1e8],[1],[-1e8],[1]]"), Metric::Number(1.0));
    let bf16 = "workload.dtype=bf16 workload.inputs=[[256],[1],[1]]";
    assert_eq!(sum(&format!("{bf16} switch.reduction.accumulate=f32")), Metric::Number(258.0));
    assert_eq!(sum(&format!("{bf16} switch.reduction.accumulate=element")), Metric::Number(256.0));
    assert_eq!(
        sum("workload.dtype=i32 workload.inputs=[[2147483647],[1]]"),
        Metric::Integer(i32::MIN.into())
    );
}

/// GPUs that cost nothing, which leaves the wire as the limit.
const INSTANT: &str = "workload.protocol=simple collective={launch='0ns',load_bytes='64KiB'} \
    collective.simple={setup='0ns',sync='0ns',rate='10000GB/s',forward_rate='10000GB/s'} \
    collective.nvls={setup='0ns',sync='0ns',rate='10000GB/s'}";

/// What the 18 links of a GPU carry each way, in GB/s: two lanes each, less the line code.
const WIRE_GBS: f64 = 18.0 * 2.0 * 106.25 / 8.0 * 8.0 / 9.0;

/// The bus bandwidth and the whole report of a collective that keeps the wire nearly full.
fn large(settings: &str) -> (f64, Report) {
    let report = collective(&format!("{INSTANT} {settings} workload.size=12MiB"));
    let wire = number(&report, "wire_gbs");
    assert!((0.9 * WIRE_GBS..WIRE_GBS).contains(&wire), "{settings}: {wire}");
    (number(&report, "busbw_gbs"), report)
}

#[test]
fn only_in_switch_reduction_has_more_bus_bandwidth_than_the_wire() {
    for (algorithm, flits) in [("ring", 1.75 * 9.25), ("nvls", 11.0 + 10.0 / 8.0)] {
        let (busbw, report) = large(&format!("workload.algorithm={algorithm}"));
        assert_near(number(&report, "wire_gbs") / busbw, flits / (1.75 * 8.0), 0.02);
        assert_eq!(busbw > WIRE_GBS, algorithm == "nvls", "{busbw}");

        // The switches have 4, 5, 5 and 4 of a GPU's links.
        let [up, down] = ["gpu", "sw"].map(|it| total(&report, it, "tx.flits") as f64 / 144.0);
        assert_eq!(report.links.len(), 2 * 8 * 18);
        for link in &report.links {
            let sent = report.counter(&format!("{}.tx.flits", link.path)).unwrap() as f64;
            assert_near(sent, if link.path.starts_with("gpu") { up } else { down }, 0.03);
        }
    }
}

/// A multicast saves the sender's links, but every GPU must still receive every block.
#[test]
fn an_in_switch_all_gather_does_not_beat_the_ring() {
    let [ring, nvls] = ["ring", "nvls"]
        .map(|it| large(&format!("workload={{collective='all-gather',algorithm='{it}'}}")).0);
    assert!(nvls < ring, "{nvls} against {ring}");
}

#[test]
fn flits_are_as_counted() {
    // For each 128 B, a write is 9 flits, and its acknowledgement up to a quarter of one. In-switch,
    // a GPU receives 2 + 9 flits of requests, and 9 + 1 of responses for its eighth.
    let write = 9.25;
    for (kind, algorithm, protocol, flits) in [
        ("all-reduce", "ring", "simple", 1.75 * write),
        ("all-reduce", "ring", "ll128", 1.75 * write * 128.0 / 120.0),
        ("all-reduce", "ring", "ll", 1.75 * write * 2.0),
        ("all-reduce", "tree", "simple", 1.75 * write),
        ("all-reduce", "direct", "simple", 1.75 * write),
        ("all-reduce", "nvls", "simple", 11.0 + 10.0 / 8.0),
        ("all-gather", "ring", "simple", 0.875 * write),
        ("all-gather", "nvls", "simple", 9.0 + 1.0 / 8.0),
        ("reduce-scatter", "nvls", "simple", 2.0 + 9.0 / 8.0),
        ("all-to-all", "direct", "simple", 0.875 * write),
        ("send-recv", "direct", "simple", write),
    ] {
        let report = collective(&format!(
            "workload={{collective='{kind}',algorithm='{algorithm}',protocol='{protocol}',size='2MiB'}}"
        ));
        let measured = total(&report, "sw", "tx.flits") as f64 / 8.0 / 16_384.0;
        println!("{kind} {algorithm} {protocol}: {measured:.2} against {flits:.2} flits");
        assert_near(measured, flits, 0.02);
    }
}

/// The algorithm and the protocol that `auto` chooses.
pub(crate) fn choice(settings: &str) -> (&'static str, &'static str) {
    let settings = format!("{} workload.kind=collective {settings}", FIXED);
    let config = scenario("dgx-h100", &settings).resolve().unwrap();
    let Workload::Collective(it) = config.workload() else { unreachable!() };
    (it.schedule.algorithm.name(), it.schedule.protocol.name())
}

#[test]
fn auto_saves_trips_on_small_sizes_and_flits_on_large_ones() {
    assert_eq!(choice("workload={size=8,gpus=2}").1, "ll");
    assert_eq!(choice("workload={size='1GiB',gpus=3}"), ("ring", "simple"));
    assert_eq!(choice("workload={size='1GiB',gpus=8}"), ("nvls", "simple"));
    assert_eq!(choice("workload={size='1GiB',collective='all-gather'}"), ("ring", "simple"));
    assert_eq!(choice("workload={size='1GiB',collective='all-to-all'}"), ("direct", "simple"));
}

#[test]
fn auto_keeps_to_the_listed_protocols() {
    assert_eq!(choice("workload={size='1GiB',gpus=8} collective.protocols=['ll128']").1, "ll128");
    let none = "workload={kind='collective',size=4096} collective.protocols=[]";
    let refusal = scenario("dgx-h100", none).resolve().err().expect("it was accepted");
    assert!(refusal.to_string().contains("leaves no protocol"), "{refusal}");
}

/// The microseconds of a collective on a DGX H100 as it is calibrated, with the protocol left to `auto`.
fn time_of(settings: &str, size: u64) -> f64 {
    let workload = format!("workload={{kind='collective',check=false,size={size}}} {settings}");
    number(&passing("dgx-h100", &workload), "time_us")
}

/// The sizes pass the steps in channels, slices, chunks and protocols. Small slots bring those near.
#[test]
fn with_the_algorithm_fixed_time_does_not_fall_as_size_grows() {
    for (kind, algorithm, gpus, kib, settings) in [
        ("all-reduce", "ring", 3, 3..600, ""),
        ("all-gather", "ring", 3, 3000..5000, ""),
        ("broadcast", "ring", 4, 3..300, ""),
        ("all-reduce", "tree", 3, 3..300, ""),
        ("all-reduce", "tree", 3, 29_000..35_000, ""),
        ("all-reduce", "nvls", 2, 1900..2700, ""),
        ("all-reduce", "direct", 3, 20..600, ""),
        ("all-to-all", "direct", 4, 20..900, ""),
        ("send-recv", "direct", 2, 20..300, ""),
        ("send-recv", "direct", 2, 1500..5000, "collective.direct.slot_bytes=4KiB"),
    ] {
        let settings = format!(
            "workload={{collective='{kind}',algorithm='{algorithm}',gpus={gpus}}} {settings}"
        );
        let sizes = std::iter::successors(Some(kib.start << 10), |size| Some(size + size / 6));
        let mut longest = 0.0_f64;
        for size in sizes.take_while(|&size| size < kib.end << 10) {
            let time = time_of(&settings, size / (16 * gpus) * 16 * gpus);
            assert!(time > 0.98 * longest, "{settings}: {time} us at {size} B, after {longest}");
            longest = longest.max(time);
        }
    }
}

#[test]
fn a_message_keeps_to_its_ranks_share_of_the_channels_until_its_parts_are_long() {
    let channels = |kind: &str, gpus: u16, size: &str| {
        let settings = format!(
            "{FIXED} workload={{kind='collective',collective='{kind}',gpus={gpus},size='{size}'}}"
        );
        let config = scenario("dgx-h100", &settings).resolve().unwrap();
        let Workload::Collective(it) = config.workload() else { unreachable!() };
        it.schedule.outline().channels
    };
    let sizes = ["64KiB", "64MiB", "128MiB", "512MiB"];
    assert_eq!(sizes.map(|size| channels("send-recv", 8, size)), [1, 4, 8, 32]);
    assert_eq!(["512MiB", "1GiB"].map(|size| channels("all-to-all", 2, size)), [16, 32]);
    assert_eq!(["2GiB", "4GiB"].map(|size| channels("all-to-all", 8, size)), [28, 32]);
}

/// With these slots a channel's most is 16 KiB, so messages overflow from 64 KiB and spread from 74.
#[test]
fn parts_that_overflow_into_idle_channels_carry_the_right_data() {
    for message in [65_552, 70_000, 74_896, 74_912] {
        let report = collective(&format!(
            "workload={{collective='all-to-all',protocol='simple',size={}}} \
             collective={{channel_min_bytes=16,direct.slot_bytes=128}}",
            8 * message
        ));
        assert_eq!(number(&report, "checked"), f64::from(8 * 8 * message / 4));
    }
}
