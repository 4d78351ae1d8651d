//! Logs of NCCL.

use nvlsim_workload::Work;
use nvlsim_workload::trace::Format::NcclLog;

use crate::harness::*;

/// Devices are numbered against the ranks, and addresses differ between processes.
fn line(process: u32, text: String) -> String {
    format!("node-a:{}:{} [{}] NCCL INFO {text}\n", 100 + process, 200 + process, 7 - process)
}

fn init(process: u32, comm: u32, [rank, ranks]: [u32; 2], origin: &str) -> String {
    let (device, place) =
        (7 - process, format!("comm 0x{process}{comm} rank {rank} nranks {ranks}"));
    line(
        process,
        format!("ncclCommInitRank {place} cudaDev {device} busId 1b000 {origin} - Init COMPLETE"),
    )
}

fn call(
    process: u32,
    (comm, ranks): (u32, u32),
    name: &str,
    [op_count, count, root]: [u32; 3],
) -> String {
    let buffers = format!("opCount {op_count:x} sendbuff (nil) recvbuff 0x7f00");
    let comm = format!("comm 0x{process}{comm} [nranks={ranks}] stream 0x55");
    line(process, format!("{name}: {buffers} count {count} datatype 9 op 0 root {root} {comm}"))
}

fn ranks(count: u32, lines: impl Fn(u32) -> Vec<String>) -> Vec<String> {
    let log = |rank| init(rank, 1, [rank, count], "commId 0xabc") + &lines(rank).concat();
    (0..count).map(log).collect()
}

pub fn all_reduce() -> String {
    ranks(2, |rank| vec![call(rank, (1, 2), "AllReduce", [10, 8, 0])]).concat()
}

#[test]
fn sizes_become_those_of_nccl_tests() {
    for (name, expected) in [
        ("AllReduce", "all-reduce 16 bfloat16"),
        ("AllGather", "all-gather 32 bfloat16"),
        ("ReduceScatter", "reduce-scatter 32 bfloat16"),
        ("AlltoAll", "all-to-all 32 bfloat16"),
        ("Broadcast", "broadcast 16 bfloat16"),
        ("Reduce", "reduce 16 bfloat16"),
        ("Gather", "exchange [0, 16, 0, 16]"),
        ("Scatter", "exchange [0, 0, 16, 16]"),
    ] {
        let logs = ranks(2, |rank| vec![call(rank, (1, 2), name, [0, 8, 1])]);
        assert_eq!(transfers(&graph(NcclLog, &logs).unwrap()), [format!("{expected} [0, 1]")]);
    }
    for (code, expected) in [(1, "prod"), (2, "max"), (3, "min"), (4, "avg"), (9, "sum")] {
        let graph = graph(NcclLog, &[all_reduce().replace("op 0", &format!("op {code}"))]).unwrap();
        let Work::Collective { call, .. } = graph.ops[0].work else { panic!("{graph:?}") };
        assert_eq!(call.scaling.map_or(call.reduction.op.name(), |it| it.name()), expected);
    }
}

#[test]
fn a_log_is_read_as_jobs_print_it() {
    let log = all_reduce();
    let prefixed = |prefix: &str| log.replace("node-a", &format!("{prefix}node-a"));
    for variant in [
        prefixed("[2025-01-02 03:04:05] "),
        prefixed(" 3: "),
        prefixed("[rank0]:"),
        log.replacen("node-a", "\x1b[0mnode-a", 1),
        prefixed("loss 2.5\n 40%|####| 4/10 [00:01<00:02]\r"),
        log.replace(" count", " acc (nil) count").replace("0x55", "0x55 task 0 globalrank 3"),
        log.replace('\n', "\r\n"),
        log.replace('\n', "\r"),
        log.replace(' ', "\u{a0}"),
        log.trim_end().to_owned(),
        log.clone()
            + &line(0, "AllReduce: 16 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..0}".into()),
        log.clone() + &call(0, (1, 2), "AllReduce", [11, 8, 0])[..90],
    ] {
        let graph = graph(NcclLog, &[&variant]).unwrap();
        assert_eq!(transfers(&graph), ["all-reduce 16 bfloat16 [0, 1]"], "{variant}");
    }
}

#[test]
fn communicators_are_joined_by_id_or_by_their_split() {
    let by_id = |rank: u32| format!("commId 0x{}", rank % 2);
    let by_split = |rank: u32| format!("parent 0x{rank}1 splitCount 1 color {} key 0", rank % 2);
    for origin in [&by_id as &dyn Fn(u32) -> String, &by_split] {
        let logs = ranks(4, |rank| {
            vec![
                init(rank, 2, [rank / 2, 2], &origin(rank)),
                call(rank, (2, 2), "AllGather", [0, 8, 0]),
            ]
        });
        let expected = ["all-gather 32 bfloat16 [0, 2]", "all-gather 32 bfloat16 [1, 3]"];
        assert_eq!(transfers(&graph(NcclLog, &logs).unwrap()), expected);
        assert_refused(graph(NcclLog, &logs[..2]), &["2 of 4 ranks"]);
        let alone = graph(NcclLog, &logs[3..]).unwrap();
        assert_eq!(transfers(&alone).len(), 2);
        assert_notice(&alone, "taken to be neighbours");
    }
}

#[test]
fn without_init_lines_only_whole_communicators_are_known() {
    let calls = |ranks, size| {
        Vec::from_iter((0..ranks).map(|it| call(it, (1, size), "AllReduce", [0, 8, 0])))
    };
    assert_eq!(
        transfers(&graph(NcclLog, &calls(2, 2)).unwrap()),
        ["all-reduce 16 bfloat16 [0, 1]"]
    );
    assert_refused(graph(NcclLog, &calls(4, 2)), &["t.0.et: line 1", "told apart", "INIT,COLL"]);
}

#[test]
fn sends_and_receives_in_a_row_go_together() {
    let ring = ranks(3, |rank| {
        let turn = [("Recv", (rank + 2) % 3), ("Send", (rank + 1) % 3)];
        [turn, turn]
            .concat()
            .iter()
            .map(|&(name, peer)| call(rank, (1, 3), name, [0, 8, peer]))
            .collect()
    });
    for logs in [&ring[..], &ring[1..2]] {
        let graph = graph(NcclLog, logs).unwrap();
        assert_eq!((transfers(&graph).len(), time_us(&graph, 1.0)), (6, 2.0));
    }
    let all = ranks(2, |rank| {
        let pair = |peer| {
            [("Send", 1 + 2 * rank + peer), ("Recv", 1 + 2 * peer + rank)]
                .map(|(name, count)| call(rank, (1, 2), name, [0, count, peer]))
        };
        [pair(0), pair(1)].concat()
    });
    assert_eq!(transfers(&graph(NcclLog, &all).unwrap()), ["exchange [2, 4, 6, 8] [0, 1]"]);
}

#[test]
fn faults_are_named_with_their_lines() {
    let log = all_reduce();
    for (from, to, words) in [
        (
            "count 8",
            "count 9",
            &["rank 0 has all-reduce of 18 B (t.0.et: line 2", "16 B (t.0.et: line 4"][..],
        ),
        ("count 8", "count", &["line 2: `count` is missing"]),
        ("datatype 9", "datatype 12", &["line 2", "datatype 12"]),
        ("root 0", "root 2", &["line 2", "no rank 2"]),
        ("AllReduce", "AllToAllv", &["line 2", "`AllToAllv`"]),
        ("rank 1", "rank 0", &["rank"]),
        ("node-a:100:200 [7]", "", &["line 1", "host:pid:tid"]),
    ] {
        assert_refused(graph(NcclLog, &[log.replacen(from, to, 1)]), words);
    }
    assert_refused(graph(NcclLog, &ranks(2, |_| Vec::new())), &["no call", "INIT,COLL"]);
}

#[test]
fn logs_of_two_runs_get_a_notice() {
    let again = all_reduce().replace("node-a:1", "node-a:3").replace("0xabc", "0xdef");
    assert_notice(&graph(NcclLog, &[all_reduce(), again]).unwrap(), "several runs");
    assert!(graph(NcclLog, &[all_reduce()]).unwrap().notices.is_empty());
}

#[test]
fn a_call_that_is_cut_in_its_communicator_gets_a_notice() {
    let last = call(0, (1, 2), "AllReduce", [11, 8, 0]);
    let log = all_reduce() + last.split_once("1 [nranks").unwrap().0;
    assert_notice(&graph(NcclLog, &[log]).unwrap(), "a part of a line");
}
