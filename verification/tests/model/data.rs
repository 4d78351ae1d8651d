//! Every collective gives right data, by every algorithm and protocol and on every preset.

use nvlsim_fabric::{Metric, Preset, Report};
use nvlsim_rtl_model::Element;
use nvlsim_traffic::collective::{Algorithm, Kind, Protocol};

use crate::harness::{collective, list, number, passing, refusal, scenario};

/// Few links to build.
const SMALL: &str = "topology.links=[1,2]";
/// Slots so small that a few KiB take several loops and use each slot again.
pub(crate) const SHORT_LOOPS: &str = "collective={channels=2,direct_channels=3,nvls_channels=2,channel_min_bytes=512} \
    collective={ll.slot_bytes=512,ll128.slot_bytes=512,simple.slot_bytes=256} \
    collective={direct.slot_bytes=512,nvls.slot_bytes=512}";

const SUBSETS: [&[u16]; 8] = [
    &[0, 1],
    &[0, 1, 2],
    &[4, 5, 6, 7],
    &[6, 1, 3, 0, 4],
    &[7, 2],
    &[0, 1, 2, 3, 4, 5, 6, 7],
    &[7, 6, 5, 3, 2, 1, 0],
    &[1, 2, 3, 4, 5, 6],
];

/// Each collective that `algorithm` runs, with the settings for each way of running it.
pub(crate) fn ways(algorithm: Algorithm) -> Vec<(Kind, String)> {
    let protocols = if algorithm == Algorithm::Nvls { &[Protocol::Simple] } else { Protocol::ALL };
    let mut ways = Vec::new();
    for &kind in Kind::ALL.iter().filter(|&&kind| algorithm.runs(kind)) {
        for &protocol in protocols {
            let may_pull = protocol == Protocol::Simple
                && (algorithm == Algorithm::Ring
                    || algorithm == Algorithm::Direct && !kind.reduces());
            for pulls in &[false, true][..1 + usize::from(may_pull)] {
                let (algorithm, protocol) = (algorithm.name(), protocol.name());
                let settings = format!(
                    "workload={{algorithm='{algorithm}',protocol='{protocol}'}} collective.pulls={pulls}"
                );
                ways.push((kind, settings));
            }
        }
    }
    ways
}

/// Runs `kind` on `gpus` with `count` elements in a block, or in all if it has no blocks, and sees
/// that every element of every result was compared.
pub(crate) fn assert_right(
    run: impl Fn(&str) -> Report,
    (kind, gpus): (Kind, &[u16]),
    (element, count): (Element, usize),
    settings: &str,
) {
    let ranks = gpus.len();
    let all = count * if kind.has_blocks() { ranks } else { 1 };
    let settings = format!(
        "workload={{collective='{}',gpus={},root={},dtype='{}',size={},check=true}} {settings}",
        kind.name(),
        list(gpus),
        count % ranks,
        element.name(),
        all * element.bytes(),
    );
    let results =
        if matches!(kind, Kind::ReduceScatter | Kind::Reduce) { all } else { all * ranks };
    assert_eq!(number(&run(&settings), "checked"), results as f64, "{settings}");
}

fn assert_right_at_awkward_sizes(algorithm: Algorithm) {
    // A flit, a line of LL128, a packet, each protocol's slice and chunk, and more than all slots hold.
    let edges = [16, 120, 128, 256, 480, 512, 1024, 2048, 12_288];
    let elements = [Element::U8, Element::F32, Element::Bf16, Element::I64, Element::I32];
    for (way, (kind, settings)) in ways(algorithm).into_iter().enumerate() {
        let sizes = edges.into_iter().flat_map(|edge| [(edge, -1), (edge, 0), (edge, 1)]);
        for (case, (edge, more)) in (way..).zip([(0, 0), (0, 1), (0, 73)].into_iter().chain(sizes))
        {
            let (gpus, element) = (SUBSETS[case % SUBSETS.len()], elements[case % elements.len()]);
            let in_switch = algorithm == Algorithm::Nvls && kind.reduces();
            let element = match element {
                Element::U8 | Element::I64 if in_switch => Element::F16,
                element => element,
            };
            // An all-reduce cuts a loop into a chunk for each rank.
            let chunks = if kind == Kind::AllReduce && edge > 128 { gpus.len() } else { 1 };
            let count = (edge * chunks / element.bytes()).strict_add_signed(more);
            let settings =
                format!("{SMALL} {SHORT_LOOPS} {settings} collective.tree_chain={}", 1 + case % 3);
            assert_right(collective, (kind, gpus), (element, count), &settings);
        }
    }
}

#[test]
fn rings_are_right_at_awkward_sizes() {
    assert_right_at_awkward_sizes(Algorithm::Ring);
}

#[test]
fn trees_are_right_at_awkward_sizes() {
    assert_right_at_awkward_sizes(Algorithm::Tree);
}

#[test]
fn in_switch_collectives_are_right_at_awkward_sizes() {
    assert_right_at_awkward_sizes(Algorithm::Nvls);
}

#[test]
fn direct_sends_are_right_at_awkward_sizes() {
    assert_right_at_awkward_sizes(Algorithm::Direct);
}

/// Buffers of 18 flits hold two packets of 128 B.
#[test]
fn sizes_either_side_of_a_full_buffer_are_right() {
    for buffer in ["switch.buffer_flits", "endpoint.buffer_flits", "link.replay_flits"] {
        for bytes in [255, 256, 257, 287, 288, 289] {
            let settings = format!("topology.links=[1] workload.protocol=simple {buffer}=18");
            assert_right(collective, (Kind::SendRecv, &[0, 1]), (Element::U8, bytes), &settings);
        }
    }
}

/// LL cuts a chunk in two only above 4,096 B, and LL128 above 19,200 B.
#[test]
fn chunks_of_two_slices_are_right_with_flags_in_the_data() {
    let slots =
        "collective={channels=1,direct_channels=1,ll.slot_bytes='10KiB',ll128.slot_bytes='21KiB'}";
    for (kind, settings) in Algorithm::ALL.iter().flat_map(|&algorithm| ways(algorithm)) {
        let (pass, chunk) = match &settings {
            it if it.contains("'ll'") => (4096, 5120),
            it if it.contains("'ll128'") => (19_200, 20_160),
            _ => continue,
        };
        let chunks = if kind == Kind::AllReduce { 3 } else { 1 };
        for bytes in [pass * chunks + 1, (chunk + pass) * chunks + 1, 9 * chunk * chunks + 17] {
            let settings = format!("{SMALL} {SHORT_LOOPS} {slots} {settings}");
            assert_right(collective, (kind, &[5, 0, 2]), (Element::U8, bytes), &settings);
        }
    }
}

#[test]
fn every_type_and_operation_is_right() {
    let ops = ["sum", "prod", "max", "min", "avg", "mulsum", "and", "or", "xor"];
    let ways = [Algorithm::Ring, Algorithm::Tree, Algorithm::Direct].map(ways).concat();
    let mut ways = ways.iter().filter(|(kind, _)| kind.reduces()).cycle();
    for &element in Element::ALL {
        for op in &ops[..if element.is_float() { 6 } else { 9 }] {
            for (gpus, data) in
                [(SUBSETS[5], "exact"), (SUBSETS[3], "exact"), (SUBSETS[1], "random")]
            {
                let (kind, way) = ways.next().unwrap();
                let settings =
                    format!("{SMALL} {SHORT_LOOPS} {way} workload={{op='{op}',data='{data}'}}");
                assert_right(collective, (*kind, gpus), (element, 73), &settings);
            }
        }
    }
}

#[test]
fn every_way_scales_each_operand_and_each_sum_once() {
    let ways = [Algorithm::Ring, Algorithm::Tree, Algorithm::Direct].map(ways).concat();
    for (kind, way) in ways.into_iter().filter(|(kind, _)| kind.reduces()) {
        for (element, op) in
            [(Element::I32, "avg"), (Element::F32, "avg"), (Element::I32, "mulsum")]
        {
            let settings =
                format!("{SMALL} {SHORT_LOOPS} {way} collective.tree_chain=1 workload.op={op}");
            assert_right(collective, (kind, SUBSETS[3]), (element, 301), &settings);
        }
    }
}

#[test]
fn every_preset_runs_every_collective_that_its_wiring_allows() {
    for preset in Preset::ALL.iter().filter(|preset| preset.name != "crossbar") {
        let run =
            |settings: &str| passing(preset.name, &format!("workload.kind=collective {settings}"));
        let [present, switches, _] =
            scenario(preset.name, "").resolve_with_example().unwrap().parts();
        // The largest get a few ranks, some in one node and some far apart.
        let (present, is_cube) = (present as u16, preset.name.starts_with("dgx1"));
        let gpus: Vec<u16> = match present {
            ..=16 => (0..present).collect(),
            _ => vec![0, 1, present / 2, 9, present - 1],
        };
        for (case, &kind) in Kind::ALL.iter().enumerate() {
            let can_run =
                |it: &&Algorithm| it.runs(kind) && (switches > 0 || **it != Algorithm::Nvls);
            let mut algorithms: Vec<_> =
                Algorithm::ALL.iter().filter(can_run).map(|it| it.name()).collect();
            if present > 72 {
                algorithms = vec![algorithms[(case + 2) % algorithms.len()]];
            }
            for algorithm in algorithms {
                if algorithm == "nvls" && !has_multicast(preset) {
                    continue;
                }
                // In a cube mesh only the four GPUs of a face all reach each other.
                let gpus = if is_cube && algorithm == "direct" { &gpus[4..] } else { &gpus };
                let settings = format!("workload.algorithm={algorithm}");
                assert_right(run, (kind, gpus), (Element::F32, 301), &settings);
            }
        }
    }
}

fn has_multicast(preset: &Preset) -> bool {
    let config = scenario(preset.name, "").resolve_with_example().unwrap();
    config.to_json()["switch"]["multicast"]["groups"] != 0
}

#[test]
fn all_72_gpus_of_a_rack_take_part() {
    let run =
        |settings: &str| passing("gb200-nvl72", &format!("workload.kind=collective {settings}"));
    let gpus: Vec<u16> = (0..72).collect();
    for &kind in Kind::ALL {
        assert_right(run, (kind, &gpus), (Element::Bf16, 9), "");
    }
    assert_right(run, (Kind::AllReduce, &gpus), (Element::Bf16, 999), "workload.algorithm=nvls");
}

#[test]
fn literal_inputs_give_each_rank_its_output() {
    let results: [(&str, [&[i128]; 3]); 9] = [
        ("all-reduce", [&[51, 72, -3]; 3]),
        ("all-reduce workload.op=avg", [&[17, 24, -1]; 3]),
        ("all-gather", [&[1, 2, 3, 10, 20, 30, 40, 50, -36]; 3]),
        ("reduce-scatter", [&[51], &[72], &[-3]]),
        ("reduce-scatter workload.op=mulsum", [&[61], &[92], &[27]]),
        ("all-to-all", [&[1, 10, 40], &[2, 20, 50], &[3, 30, -36]]),
        ("broadcast workload.root=1", [&[10, 20, 30]; 3]),
        ("reduce workload.root=2", [&[], &[], &[51, 72, -3]]),
        ("send-recv", [&[40, 50, -36], &[1, 2, 3], &[10, 20, 30]]),
    ];
    for (kind, expected) in results {
        let report = collective(&format!(
            "workload={{dtype='int32',gpus=[6,0,3],inputs=[[1,2,3],[10,20,30],[40,50,-36]]}} workload.collective={kind}"
        ));
        let expected =
            expected.map(|it| it.iter().copied().map(Metric::Integer).collect::<Vec<_>>());
        assert_eq!(report.outputs.unwrap(), expected, "{kind}");
    }
}

#[test]
fn sizes_and_ranks_that_do_not_fit_are_refused() {
    let unequal = format!("inputs=[{},{}]", list(&[1; 1024]), list(&[1; 1022]));
    for (settings, reason) in [
        ("collective='reduce-scatter',gpus=4,size=292", "which are 72 or 76 elements"),
        (&unequal, "rank 0 brings 1024 elements and rank 1 brings 1022"),
        ("size=8,gpus=[1,1]", "gpu1 has two ranks"),
        ("size=8,gpus=[3,8]", "up to gpu8"),
        ("size=8,gpus=[3]", "at least 2 ranks"),
        ("size=8,gpus=[4,5],collective='reduce',root=4", "from 0 to 1"),
        ("size=32,collective='all-to-all',algorithm='ring'", "use one of: auto, direct"),
        ("size=8,algorithm='nvls',protocol='ll'", "only the protocol `simple`"),
        ("size=8,algorithm='nvls',op='avg'", "cannot compute the avg of float"),
    ] {
        let error = refusal("dgx-h100", &format!("workload={{kind='collective',{settings}}}"));
        assert!(error.contains(reason), "{error}");
    }
}
