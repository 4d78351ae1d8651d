//! The reduction engines: their arithmetic in a whole fabric, and what limits their rate.

use nvlsim_fabric::Metric;
use nvlsim_rtl_model::{Element, Op, Reduction};

use crate::collectives::choice;
use crate::harness::{FIXED, assert_near, collective, number, passing, refusal};

const TWO_LEVELS: &str =
    "topology={kind='two-level',gpus=6,gpus_per_node=2,links=[1,2]} switch.ports=8";

fn reductions() -> impl Iterator<Item = Reduction> {
    let with_each_op = |&element| Op::ALL.iter().map(move |&op| Reduction::new(element, op));
    Element::ALL.iter().flat_map(with_each_op)
}

#[test]
fn every_pair_that_ptx_has_equals_the_reference_on_one_level_and_two() {
    let mut pairs = 0;
    for Reduction { element, op, .. } in reductions().filter(|it| it.in_ld_reduce()) {
        pairs += 1;
        for (accumulate, wiring) in
            ["element", "f32", "exact"].into_iter().flat_map(|it| [(it, ""), (it, TWO_LEVELS)])
        {
            let report = passing(
                "dgx-h100",
                &format!(
                    "{wiring} switch.reduction.accumulate={accumulate} workload={{kind='synthetic',operations='ld_reduce',check=true,\
                 reduce_dtype='{}',reduce_op='{}',load=0.05,packet_flits=5,warmup_cycles=0,cycles=200}}",
                    element.name(),
                    op.name()
                ),
            );
            assert!(number(&report, "checked") > 10.0);
        }
    }
    assert_eq!(pairs, 9 + 2 * 8 + 3 * 4);
}

#[test]
fn other_pairs_are_refused_in_the_switch_and_fall_back_to_a_ring() {
    let is_bitwise = |op| matches!(op, Op::And | Op::Or | Op::Xor);
    for reduction in reductions().filter(|it| !(it.element.is_float() && is_bitwise(it.op))) {
        let settings = |size: &str| {
            format!(
                "workload.dtype={} workload.op={} workload.size={size}",
                reduction.element.name(),
                reduction.op.name()
            )
        };
        if reduction.in_ld_reduce() {
            assert!(
                number(&collective(&settings("1KiB workload.algorithm=nvls")), "checked") > 0.0
            );
        } else {
            let error = refusal(
                "dgx-h100",
                &settings("1KiB workload.kind=collective workload.algorithm=nvls"),
            );
            assert!(error.contains("a switch cannot compute"), "{error}");
            assert!(number(&collective(&settings("1KiB")), "checked") > 0.0);
        }
    }
    let choice = |op| choice(&format!("workload.size=1GiB workload.op={op}")).0;
    assert_eq!(["sum", "max"].map(choice), ["nvls", "ring"]);
}

#[test]
fn the_switch_is_more_precise_than_a_ring() {
    let error = |settings: &str| {
        number(
            &collective(&format!(
                "workload.size=16KiB workload.dtype=bf16 workload.data=random workload.algorithm={settings}"
            )),
            "max_error_ulps",
        )
    };
    let [ring, narrow, wide, exact] = [
        "ring",
        "nvls switch.reduction.accumulate=element",
        "nvls",
        "nvls switch.reduction.accumulate=exact",
    ]
    .map(error);
    assert!(ring > 1.0 && narrow > 1.0 && wide < 0.51 && exact <= 0.5);
}

#[test]
fn only_arrival_order_lets_timing_change_a_sum() {
    let sum = |settings: &str| {
        let report = collective(&format!(
            "workload.algorithm=nvls workload.inputs=[[1e8],[1],[-1e8],[1]] switch.reduction.{settings}"
        ));
        report.outputs.unwrap()[3][0].as_f64().unwrap()
    };
    let late = "link.override=[{target='gpu1',latency='200ns'}]";
    assert_eq!([sum("order=port"), sum(&format!("order=port {late}"))], [1.0, 1.0]);
    assert_eq!(sum(&format!("order=arrival {late}")), 2.0);
    assert_eq!([sum("accumulate=exact"), sum(&format!("accumulate=exact {late}"))], [2.0, 2.0]);
}

/// A library whose staging copies take no time, and that sends few flags.
const UNHINDERED: &str = "collective={nvls_channels=2,load_bytes='1MiB'} \
    collective.nvls={sync='0ns',rate='10000GB/s',slot_bytes='16MiB'}";

/// The bytes of result that each GPU gets in a nanosecond of a long in-switch all-reduce, and the
/// bottleneck.
fn rate(settings: &str) -> (f64, String) {
    let [short, long] = [2, 6].map(|size| collective(&format!("{UNHINDERED} workload.algorithm=nvls workload.check=false workload.size={size}MiB switch.reduction.{settings}")));
    let nanoseconds = 1e3 * (number(&long, "time_us") - number(&short, "time_us"));
    (f64::from(4 << 20) / 8.0 / nanoseconds, long.metric("bottleneck").unwrap().to_string())
}

/// An entry is held from the first copy to the result: the way to a GPU and back, its latency and
/// the switch's, and the 11 flits of a copy and its answer.
const TRIP_NS: f64 = 2.0 * 100.0 + 100.0 + 100.0 + 11.0 * 0.678;
/// A load adds its 8 copies' turns at the crossbar, 7 operands of 128 B at 16 B a cycle, and the
/// ALU's depth. A store adds the turns of its longer copies.
const LOAD_NS: f64 = TRIP_NS + (8.0 + 56.0 + 8.0) / 1.333;
const STORE_NS: f64 = TRIP_NS + 40.0 / 1.333;

#[test]
fn a_small_table_limits_the_rate_by_littles_law() {
    for entries in [1, 2, 4] {
        let (measured, bottleneck) = rate(&format!("entries={entries}"));
        let predicted = 18.0 * f64::from(entries) * 128.0 / (LOAD_NS + STORE_NS);
        println!("entries={entries}: {measured:.2} against {predicted:.2} GB/s");
        assert_near(measured, predicted, 0.03);
        assert_eq!(bottleneck, "reduction table");
    }
}

#[test]
fn a_small_sram_limits_the_rate_of_loads_by_littles_law() {
    for requests in [1, 2] {
        let loads = "workload={kind='synthetic',operations='ld_reduce',packet_flits=9,load=0.2}";
        let report = passing(
            "dgx-h100",
            &format!("{FIXED} {loads} switch.reduction.sram_bytes={}", requests * 8 * 128),
        );
        let measured = 18.0 * 128.0 * number(&report, "accepted_load") / (9.0 * 0.678);
        let predicted = 18.0 * f64::from(requests) * 128.0 / LOAD_NS;
        println!("{requests} KiB: {measured:.2} against {predicted:.2} GB/s");
        assert_near(measured, predicted, 0.03);
        assert_eq!(report.metric("bottleneck"), Some(Metric::Text("reduction SRAM")));
    }
}

#[test]
fn a_narrow_alu_limits_the_rate_to_its_own() {
    for bytes in [1, 2, 4] {
        let (measured, bottleneck) = rate(&format!("alu_bytes={bytes}"));
        let predicted = 18.0 * f64::from(bytes) * 1.333 / 7.0;
        println!("alu_bytes={bytes}: {measured:.2} against {predicted:.2} GB/s");
        assert_near(measured, predicted, 0.03);
        assert_eq!(bottleneck, "reduction ALU");
    }
}

#[test]
fn tables_that_cannot_hold_the_work_are_refused() {
    for (settings, reason) in [
        (
            "workload={kind='collective',size=1024,algorithm='nvls'} switch.reduction.sram_bytes=1000",
            "to 1024 or more",
        ),
        (
            "workload={kind='collective',size=1024,algorithm='nvls'} switch.multicast.groups=0",
            "to 1 or more",
        ),
        (
            "workload={kind='synthetic',operations='multicast-store',groups=5,group_size=2} switch.multicast.groups=4",
            "5 multicast groups cross sw0",
        ),
    ] {
        let error = refusal("dgx-h100", settings);
        assert!(error.contains(reason), "{error}");
    }
    let accumulator_only = "switch.reduction.sram_bytes=128 switch.reduction.order=arrival";
    assert!(
        number(
            &collective(&format!("workload.size=4KiB workload.algorithm=nvls {accumulator_only}")),
            "checked"
        ) > 0.0
    );
}
