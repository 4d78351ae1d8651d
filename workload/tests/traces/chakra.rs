//! Chakra traces, encoded by hand so that the reader's schema is not its own judge.

use nvlsim_workload::trace::Format::Chakra;
use nvlsim_workload::trace::{Replay, Trace};

use crate::harness::*;

fn varint(number: u64) -> Vec<u8> {
    match number {
        0..128 => vec![number as u8],
        _ => [vec![number as u8 | 128], varint(number >> 7)].concat(),
    }
}

fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn framed(bytes: &[u8]) -> Vec<u8> {
    [&varint(bytes.len() as u64), bytes].concat()
}

fn nested(field: u64, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [varint(field << 3 | 2), framed(bytes.as_ref())].concat()
}

fn attribute(name: &str, value: Vec<u8>) -> Vec<u8> {
    nested(10, [nested(1, name), value].concat())
}

fn int(name: &str, value: u64) -> Vec<u8> {
    attribute(name, number(9, value))
}

fn on_host() -> Vec<u8> {
    attribute("is_cpu_op", number(27, 1))
}

fn group(name: &str) -> Vec<u8> {
    attribute("pg_name", nested(29, name))
}

/// An id of 0 is left out, as protobuf does.
fn node(id: u64, kind: u64, after: &[u8], rest: &[Vec<u8>]) -> Vec<u8> {
    let own = if id == 0 { Vec::new() } else { number(1, id) };
    [own, nested(2, format!("n{id}")), number(3, kind), nested(5, after), rest.concat()].concat()
}

fn collective(id: u64, after: &[u8], kind: u64, bytes: u64, rest: &[Vec<u8>]) -> Vec<u8> {
    node(id, 7, after, &[int("comm_type", kind), int("comm_size", bytes), rest.concat()])
}

fn compute(id: u64, after: &[u8], us: u64, rest: &[Vec<u8>]) -> Vec<u8> {
    node(id, 4, after, &[number(7, us), rest.concat()])
}

/// With the `comm_type` that MSCCL's converter gives it, which reads as a broadcast.
fn send(id: u64, after: &[u8], to: u64, bytes: u64) -> Vec<u8> {
    node(id, 5, after, &[int("comm_type", 5), int("comm_dst", to), int("comm_size", bytes)])
}

fn receive(id: u64, after: &[u8], from: u64, bytes: u64) -> Vec<u8> {
    node(id, 6, after, &[int("comm_type", 6), int("comm_src", from), int("comm_size", bytes)])
}

pub fn file(nodes: &[Vec<u8>]) -> Vec<u8> {
    let records = [nested(1, "0.0.4")].into_iter().chain(nodes.iter().cloned());
    records.flat_map(|record| framed(&record)).collect()
}

pub fn all_reduce() -> Vec<u8> {
    file(&[collective(0, &[], 0, 1024, &[])])
}

#[test]
fn sizes_become_those_of_nccl_tests() {
    let two_tensors =
        nested(8, nested(3, "['Tensor(c10::BFloat16)', 'Tensor(c10::BFloat16)', 'Int']"));
    for (kind, bytes, rest, expected) in [
        (0, 96, vec![], "all-reduce 96 float"),
        (0, 6, vec![], "all-reduce 6 half"),
        (1, 96, vec![], "reduce 96 float"),
        (2, 96, vec![], "all-gather 192 float"),
        (2, 96, two_tensors.clone(), "all-gather 64 bfloat16"),
        (3, 96, vec![], "exchange [96, 0, 96, 0]"),
        (4, 96, vec![], "exchange [48, 48, 0, 0]"),
        (5, 96, vec![], "broadcast 96 float"),
        (6, 96, vec![], "all-to-all 96 float"),
        (6, 96, two_tensors.clone(), "all-to-all 48 bfloat16"),
        (7, 96, vec![], "reduce-scatter 96 float"),
        (7, 96, two_tensors, "reduce-scatter 64 bfloat16"),
        (8, 100, vec![], "reduce-scatter 104 float"),
        (9, 0, vec![], "all-reduce 4 float"),
    ] {
        let file = file(&[collective(0, &[], kind, bytes, &[rest])]);
        let graph = graph(Chakra, &[&file, &file]).unwrap();
        assert_eq!(transfers(&graph), [format!("{expected} [0, 1]")]);
    }
}

#[test]
fn a_size_may_be_of_any_integer_type() {
    let fixed = |field: u64, wire, bytes| {
        [varint(field << 3 | wire), 64u64.to_le_bytes()[..bytes].to_vec()].concat()
    };
    let plain = [7, 9, 11, 13].map(|field| number(field, 64));
    let others = [
        number(15, 128),
        number(17, 128),
        fixed(19, 5, 4),
        fixed(21, 1, 8),
        fixed(23, 5, 4),
        fixed(25, 1, 8),
    ];
    for size in plain.into_iter().chain(others) {
        let file = file(&[node(0, 7, &[], &[int("comm_type", 0), attribute("comm_size", size)])]);
        assert_eq!(
            transfers(&graph(Chakra, &[&file, &file]).unwrap()),
            ["all-reduce 64 float [0, 1]"]
        );
    }
}

#[test]
fn a_converted_trace_keeps_its_streams_and_drops_its_wrappers() {
    let file = file(&[
        compute(1, &[], 5, &[on_host(), nested(4, [99, 2])]),
        compute(2, &[1], 100, &[int("tid", 7)]),
        node(3, 7, &[1], &[on_host(), number(7, 5)]),
        collective(4, &[3], 0, 64, &[int("tid", 14)]),
        compute(5, &[3], 30, &[int("tid", 7)]),
    ]);
    let graph = graph(Chakra, &[&file]).unwrap();
    assert_eq!(transfers(&graph), ["all-reduce 64 float [0, 1, 2, 3, 4, 5, 6, 7]"]);
    // The collective follows the first kernel, and overlaps the second.
    assert_eq!([time_us(&graph, 10.0), time_us(&graph, 50.0)], [135.0, 155.0]);
    assert_notice(&graph, "`ctrl_deps` name missing nodes: 1");
    assert_notice(&graph, "only rank 0, which is replayed on all 8 ranks");
    assert_eq!(
        time_us(&replay(Chakra, &[&file], |it| it.compute_scale = 2.0).unwrap(), 10.0),
        270.0
    );
}

#[test]
fn control_dependencies_count_where_they_are_sound() {
    let first = collective(1, &[], 0, 64, &[]);
    let graph =
        graph(Chakra, &[file(&[first, compute(2, &[], 5, &[nested(4, [1, 99])])])]).unwrap();
    assert_eq!(time_us(&graph, 10.0), 15.0);
}

#[test]
fn sends_meet_receives_first_in_first_out() {
    // The file's order is not that of the dependencies.
    let sender = file(&[send(1, &[0], 1, 20), send(0, &[], 1, 10)]);
    let receiver =
        file(&[receive(0, &[], 0, 10), compute(1, &[0], 50, &[]), receive(2, &[], 0, 20)]);
    let graph = graph(Chakra, &[sender, receiver]).unwrap();
    assert_eq!(transfers(&graph), ["send 10 0>1", "send 20 0>1"]);
    assert_eq!(time_us(&graph, 7.0), 57.0);
}

#[test]
fn one_rank_of_a_ring_stands_for_the_ring() {
    let ring = file(&[send(0, &[], 1, 10), receive(1, &[0], 2, 10), receive(2, &[1], 1, 5)]);
    let graph = replay(Chakra, &[ring], |it| it.gpus = Some(vec![4, 5, 6])).unwrap();
    let ahead = ["send 10 4>5", "send 10 5>6", "send 10 6>4"];
    assert_eq!(transfers(&graph), [ahead, ["send 5 4>6", "send 5 5>4", "send 5 6>5"]].concat());
}

#[test]
fn groups_come_from_the_trace_from_a_file_or_from_their_use() {
    let uses = |name| collective(1, &[], 0, 64, &[group(name)]);
    let (even, odd) = (file(&[uses("1")]), file(&[uses("2")]));
    let expected = ["all-reduce 64 float [0, 2]", "all-reduce 64 float [1, 3]"];
    assert_eq!(transfers(&graph(Chakra, &[&even, &odd, &even, &odd]).unwrap()), expected);

    let list = r#"['[{"pg_name": "0", "ranks": []}, {"pg_name": "1", "ranks": [0, 2]}]']"#;
    let declaration =
        [nested(2, "## process_group:init ##"), number(3, 1), nested(8, nested(1, list))];
    let declared = file(&[uses("1"), declaration.concat()]);
    let on_four = replay(Chakra, &[declared], |it| it.gpus = Some(vec![0, 1, 2, 3]));
    assert_eq!(transfers(&on_four.unwrap()), expected);

    let with = |groups: &str| {
        let files = [("t.0.et", &even[..]), ("t.1.et", &odd), ("t.2.et", &even), ("t.3.et", &odd)];
        Trace::from_bytes(Chakra, &files, Some(groups.as_bytes()))?.graph(&Replay::new(4))
    };
    assert_eq!(
        transfers(&with(r#"{"1": [2, 0], "2": [1, 3]}"#).unwrap())[0],
        "all-reduce 64 float [2, 0]"
    );
    assert_refused(with(r#"{"1": [0, 2]}"#), &["t.1.et: node 1", "lacks `2`"]);
    assert_refused(with(r#"{"1": [0, 1], "2": [1, 3]}"#), &["rank 2 is not in group `1`"]);
    assert_refused(with(r#"{"1": [0, 9], "2": [1, 3]}"#), &["group `1` has rank 9"]);
    assert_refused(with(r#"{"1": [0, 0]}"#), &["rank 0 twice"]);
    assert_refused(with("[0, 1]"), &["line 1", "by its `pg_name`"]);
}

#[test]
fn faults_are_named_with_their_places() {
    let reduce = |id, after: &[u8], name| collective(id, after, 0, 64, &[group(name)]);
    type Ranks<'a> = [&'a [Vec<u8>]; 2];
    let cases: [(Ranks, &[&str]); 11] = [
        (
            [&[compute(1, &[2], 1, &[]), compute(2, &[1], 1, &[])], &[]],
            &[
                "t.0.et: a dependency cycle: node 1 `n1` waits for node 2 `n2`, which waits for the first",
            ],
        ),
        (
            [
                &[reduce(1, &[], "a"), reduce(2, &[1], "b")],
                &[reduce(1, &[], "b"), reduce(2, &[1], "a")],
            ],
            &["cycle", "t.0.et: node 1", "t.0.et: node 2", "deadlock"],
        ),
        (
            [&[collective(1, &[], 0, 64, &[])], &[collective(3, &[], 0, 128, &[])]],
            &[
                "rank 0 has all-reduce of 64 B (t.0.et: node 1",
                "rank 1 has all-reduce of 128 B (t.1.et: node 3",
            ],
        ),
        (
            [&[collective(1, &[], 0, 64, &[])], &[collective(1, &[], 5, 64, &[])]],
            &["rank 0 has all-reduce", "rank 1 has broadcast"],
        ),
        (
            [&[reduce(1, &[], "0")], &[reduce(1, &[], "0"), reduce(2, &[], "0")]],
            &["t.1.et: node 2", "unmatched", "2 collectives on rank 1 and 1 on rank 0"],
        ),
        (
            [&[send(1, &[], 1, 8)], &[receive(1, &[], 0, 9)]],
            &["rank 0 sends 8 B", "rank 1 receives 9 B"],
        ),
        (
            [&[send(1, &[], 5, 8)], &[compute(1, &[], 1, &[])]],
            &["t.0.et: node 1", "send of 8 B is unmatched"],
        ),
        (
            [&[node(4, 7, &[], &[int("comm_type", 0)])], &[compute(1, &[], 1, &[])]],
            &["t.0.et: node 4", "no size"],
        ),
        (
            [&[node(4, 5, &[], &[int("comm_size", 8)])], &[compute(1, &[], 1, &[])]],
            &["node 4", "no peer"],
        ),
        ([&[compute(1, &[7], 1, &[])], &[]], &["t.0.et: node 1", "node 7, which the file lacks"]),
        ([&[compute(1, &[], 1, &[]), compute(1, &[], 1, &[])], &[]], &["two nodes have this id"]),
    ];
    for (ranks, words) in cases {
        assert_refused(graph(Chakra, &ranks.map(file)), words);
    }
    assert_refused(graph(Chakra, &[file(&[collective(0, &[], 2, 1 << 62, &[])])]), &["64 GiB"]);
    assert_refused(graph(Chakra, &[file(&[compute(0, &[], u64::MAX, &[])])]), &["1 hour"]);
    assert_refused(graph(Chakra, &[&all_reduce()[..20]]), &["record 2 is cut short"]);
    assert_refused(graph(Chakra, &[[file(&[]), varint(1 << 40)].concat()]), &["limit of 4 MiB"]);
    assert_refused(graph(Chakra, &vec![all_reduce(); 9]), &["9 ranks, and the system has 8 GPUs"]);
}

#[test]
fn a_lenient_replay_leaves_out_what_is_unmatched() {
    let longer = file(&[
        collective(0, &[], 0, 1024, &[]),
        collective(1, &[0], 0, 8, &[]),
        send(2, &[], 0, 8),
    ]);
    let graph = replay(Chakra, &[all_reduce(), longer], |it| it.lenient = true).unwrap();
    assert_eq!(transfers(&graph), ["all-reduce 1024 float [0, 1]"]);
    assert_notice(&graph, "unmatched transfers are left out: 2");
}
