//! All-reduce on a DGX H100: right sums, and bandwidth that comes out of flit counts.

use nvlsim_fabric::Metric;

use crate::{all_reduce, assert_near, number, total};

const ALGORITHMS: [&str; 2] = ["ring", "nvls"];

#[test]
fn sums_are_right_for_every_number_of_gpus_and_awkward_counts() {
    // One element either side of a flit, a packet, a burst and a channel's share.
    let counts = [0, 1, 3, 4, 5, 31, 32, 33, 73, 511, 513, 16_383, 16_385, 50_001];
    let types = [("float", 4), ("bfloat16", 2), ("int32", 4)];
    for (algorithm, gpus) in
        ALGORITHMS.into_iter().flat_map(|algorithm| (2..=8).map(move |gpus| (algorithm, gpus)))
    {
        for (index, count) in counts.into_iter().enumerate() {
            let (dtype, bytes) = types[(index + gpus) % 3];
            let ber = [0.0, 1e-6][(index + gpus / 2) % 2];
            let report = all_reduce(&format!(
                "workload.algorithm={algorithm} workload.gpus={gpus} workload.dtype={dtype} workload.size={} link.ber={ber}",
                count * bytes
            ));
            assert_eq!(number(&report, "checked"), (count * gpus) as f64);
            assert!(number(&report, "time_us") > 0.0);
        }
    }
}

#[test]
fn random_values_stay_within_the_bound() {
    for (algorithm, dtype) in [("ring", "bf16"), ("nvls", "bf16"), ("ring", "f32"), ("nvls", "f32")]
    {
        let report = all_reduce(&format!(
            "workload.algorithm={algorithm} workload.dtype={dtype} workload.size=16KiB workload.data=random"
        ));
        assert!(number(&report, "checked") > 0.0);
    }
}

#[test]
fn bit_errors_cost_time_and_no_data() {
    for algorithm in ALGORITHMS {
        let [clean, noisy] = [0.0, 1e-6].map(|ber| {
            all_reduce(&format!("workload.algorithm={algorithm} workload.size=1MiB link.ber={ber}"))
        });
        assert_eq!((number(&clean, "replays"), number(&noisy, "checked")), (0.0, 2_097_152.0));
        assert!(number(&noisy, "crc_errors") > 100.0 && total(&noisy, "", "replay_flits") > 1000);
        assert!(number(&noisy, "time_us") > number(&clean, "time_us"));
    }
}

#[test]
fn the_switch_adds_in_port_order_at_the_chosen_precision() {
    let sum = |settings: &str| {
        let outputs = all_reduce(&format!("workload.algorithm=nvls {settings}")).outputs.unwrap();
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

/// The rate at which time grows with size leaves out launch, fill and drain, so it is the bandwidth
/// of a collective too large for a test.
#[test]
fn large_sizes_reach_the_measured_bandwidth() {
    for (algorithm, measured) in [("ring", 368.0), ("nvls", 480.0)] {
        let time = |size| {
            number(
                &all_reduce(&format!("workload.algorithm={algorithm} workload.size={size}MiB")),
                "time_us",
            )
        };
        assert_near(f64::from(24 << 20) * 1.75 / (time(48) - time(24)) / 1e3, measured, 0.05);
    }
}

#[test]
fn flits_are_as_counted_and_spread_over_all_links() {
    // For each 128 B: a ring sends 14/8 writes of 9 flits, and a quarter of an acknowledgement for
    // each. In-switch, a GPU receives 2 + 9 flits of requests, and 9 + 1 of responses for its eighth.
    for (algorithm, flits) in [("ring", 1.75 * 9.25), ("nvls", 11.0 + 10.0 / 8.0)] {
        let report = all_reduce(&format!("workload.algorithm={algorithm} workload.size=8MiB"));
        assert_near(total(&report, "sw", "tx.flits") as f64 / 8.0 / 65_536.0, flits, 0.01);
        let mean = total(&report, "gpu0.", "tx.flits") as f64 / 18.0;
        (0..18).for_each(|link| {
            assert_near(total(&report, &format!("gpu0.link{link}."), "tx.flits") as f64, mean, 0.02)
        });
    }
}

#[test]
fn auto_reduces_in_the_switch_only_where_that_is_less_work() {
    let choice =
        |gpus| all_reduce(&format!("workload.size=8MiB workload.gpus={gpus}")).metric("algorithm");
    assert_eq!([2, 8].map(choice), ["ring", "nvls"].map(|name| Some(Metric::Text(name))));
}
