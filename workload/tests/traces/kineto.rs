//! Profiles of PyTorch.

use nvlsim_workload::trace::Format::PyTorch;

use crate::harness::*;

fn kernel(name: &str, stream: u32, [ts, dur]: [u32; 2], args: &str) -> String {
    format!(
        r#"{{"ph": "X", "cat": "kernel", "name": "{name}", "pid": 0, "tid": {stream},
            "ts": 1700000000{ts:06}, "dur": {dur}.0, "args": {{{args} "stream": {stream}}}}}"#
    )
}

fn compute(times: [u32; 2], correlation: u32) -> String {
    kernel("void gemm<float>(float*)", 7, times, &format!(r#""correlation": {correlation},"#))
}

fn launch(at: u32, correlation: u32) -> String {
    let args = format!(r#""correlation": {correlation},"#);
    kernel("cudaLaunchKernel", 1, [at, 1], &args).replace("\"kernel\"", "\"cuda_runtime\"")
}

fn call(name: &str, [sent, received]: [u32; 2], times: [u32; 2], rest: &str) -> String {
    let args = format!(
        r#""Collective name": "{name}", "In msg nelems": {sent}, "Out msg nelems": {received},
           "dtype": "BFloat16", "Process Group Name": "0", "correlation": 2, {rest}"#
    );
    kernel("ncclDevKernel_Generic(ncclDevComm*)", 20, times, &args)
}

/// `distributedInfo` comes last, as in a profile that was taken on demand.
fn profile(rank: u32, world: u32, events: &[String]) -> String {
    format!(
        r#"{{"schemaVersion": 1, "traceEvents": [{{"ph": "M", "pid": "Spans", "args": {{"name": [1]}}}}, {}],
            "distributedInfo": {{"rank": {rank}, "world_size": {world}}}}}"#,
        events.join(",")
    )
}

pub fn all_reduce() -> String {
    profile(0, 2, &[call("allreduce", [8, 8], [0, 5], "")])
}

#[test]
fn sizes_become_those_of_nccl_tests() {
    for (name, elements, expected) in [
        ("allreduce", [8, 8], "all-reduce 16 bfloat16"),
        ("allreduce_coalesced", [8, 8], "all-reduce 16 bfloat16"),
        ("_allgather_base", [8, 16], "all-gather 32 bfloat16"),
        ("all_gather", [8, 16], "all-gather 32 bfloat16"),
        ("_reduce_scatter_base", [16, 8], "reduce-scatter 32 bfloat16"),
        ("all_to_allv", [8, 8], "all-to-all 16 bfloat16"),
        ("broadcast", [8, 8], "broadcast 16 bfloat16"),
        ("reduce", [8, 8], "reduce 16 bfloat16"),
        ("gather", [8, 16], "exchange [16, 0, 16, 0]"),
        ("scatter", [16, 8], "exchange [16, 16, 0, 0]"),
    ] {
        let graph = graph(PyTorch, &[profile(0, 2, &[call(name, elements, [0, 5], "")])]).unwrap();
        assert_eq!(transfers(&graph), [format!("{expected} [0, 1]")], "{name}");
    }
}

#[test]
fn compute_waits_for_a_collective_only_where_it_did() {
    let times = |events: &[String]| {
        let events =
            [&[compute([0, 100], 1), call("allreduce", [8, 8], [102, 50], "")], events].concat();
        let graph = graph(PyTorch, &[profile(0, 2, &events)]).unwrap();
        [10.0, 50.0, 500.0].map(|us| time_us(&graph, us))
    };
    // Nothing ran beside it.
    assert_eq!(times(&[compute([155, 100], 3), launch(153, 3)]), [215.0, 255.0, 705.0]);
    // It was hidden.
    assert_eq!(times(&[compute([101, 100], 3), compute([202, 100], 4)]), [302.0, 302.0, 602.0]);
    // A kernel that had been launched stood still until it ended.
    let beside = compute([103, 20], 3);
    assert_eq!(
        times(&[beside.clone(), compute([153, 100], 4), launch(5, 4)]),
        [224.0, 253.0, 703.0]
    );
    // The host was late.
    assert_eq!(times(&[beside, compute([160, 100], 4), launch(157, 4)]), [260.0, 260.0, 602.0]);
}

#[test]
fn splits_count_rows_and_must_agree() {
    let rank = |rank, elements, [sent, received]: [&str; 2]| {
        let splits = format!(r#""In split size": "{sent}", "Out split size": "{received}","#);
        profile(rank, 2, &[call("all_to_allv", elements, [0, 5], &splits)])
    };
    let first = rank(0, [40, 30], ["[1, 3]", "[1, 2]"]);
    let both = graph(PyTorch, &[&rank(1, [20, 30], ["[2, 0]", "[3, 0]"]), &first]).unwrap();
    assert_eq!(transfers(&both), ["exchange [20, 60, 40, 0] [0, 1]"]);
    assert_eq!(
        transfers(&graph(PyTorch, &[&first]).unwrap()),
        ["exchange [20, 60, 60, 20] [0, 1]"]
    );
    let other = rank(1, [20, 40], ["[2, 0]", "[4, 0]"]);
    assert_refused(graph(PyTorch, &[first, other]), &["rank 0 sends 60 B", "rank 1 receives 80 B"]);
}

#[test]
fn a_group_is_repeated_over_the_world() {
    let of = |ranks: &str| {
        let group = format!(r#""Group size": 4, "Process Group Ranks": "{ranks}","#);
        [profile(1, 8, &[call("allreduce", [8, 8], [0, 5], &group)])]
    };
    for ranks in ["[1, 3, 5, 7]", "[1, 3, ..., 7]"] {
        let expected =
            ["all-reduce 16 bfloat16 [0, 2, 4, 6]", "all-reduce 16 bfloat16 [1, 3, 5, 7]"];
        assert_eq!(transfers(&graph(PyTorch, &of(ranks)).unwrap()), expected);
    }
    let on_four = |files: &[String]| replay(PyTorch, files, |it| it.gpus = Some(vec![0, 1, 2, 3]));
    assert_refused(on_four(&of("[1, 3, 5, 7]")), &["reaches rank 7, and the replay has 4"]);
    assert_eq!(
        transfers(&on_four(&[all_reduce()]).unwrap()),
        ["all-reduce 16 bfloat16 [0, 1, 2, 3]"]
    );
}

#[test]
fn a_gpu_event_that_is_not_understood_gets_a_notice() {
    let events = [compute([0, 5], 1), compute([5, 5], 2).replace("kernel", "tensor_op")];
    assert_notice(&graph(PyTorch, &[profile(0, 2, &events)]).unwrap(), "are left out: 1");
}

#[test]
fn sends_name_their_peers() {
    let sender = profile(0, 2, &[call("send", [8, 8], [0, 5], r#""Dst Rank": 1,"#)]);
    let receiver = profile(1, 2, &[call("recv", [8, 8], [0, 5], r#""Src Rank": 0,"#)]);
    assert_eq!(transfers(&graph(PyTorch, &[sender, receiver]).unwrap()), ["send 16 0>1"]);
}

#[test]
fn missing_sizes_are_refused_or_keep_their_time() {
    let old =
        [profile(0, 2, &[compute([0, 10], 0), kernel("ncclKernel_SendRecv(a)", 9, [10, 70], "")])];
    assert_refused(graph(PyTorch, &old), &["traceEvents[2] `ncclKernel_SendRecv`", "no size"]);
    let graph = replay(PyTorch, &old, |it| (it.lenient, it.compute_scale) = (true, 0.5)).unwrap();
    assert_eq!(time_us(&graph, 1.0), 75.0);
    assert_notice(&graph, "keep their recorded time: 1;");
}

#[test]
fn the_ranks_must_be_one_or_all() {
    let rank = |rank, world| profile(rank, world, &[compute([0, 1], 1)]);
    assert_refused(graph(PyTorch, &[rank(0, 4), rank(2, 4)]), &["rank 1 is missing", "2 of 4"]);
    assert_refused(
        graph(PyTorch, &[rank(0, 2), rank(0, 2)]),
        &["t.0.et and t.1.et are both of rank 0"],
    );
    assert_refused(graph(PyTorch, &[rank(0, 2), rank(1, 4)]), &["4 ranks", "one run"]);
    assert_refused(graph(PyTorch, &[rank(0, 128)]), &["128 ranks", "`workload.gpus`"]);
    assert_refused(graph(PyTorch, &[profile(0, 2, &[launch(0, 1)])]), &["no GPU kernel"]);
}

#[test]
fn a_group_without_members_keeps_its_size() {
    let events = [call("allreduce", [8, 8], [0, 5], r#""Group size": 2,"#)];
    let files: Vec<_> = (0..4).map(|rank| profile(rank, 4, &events)).collect();
    let one = graph(PyTorch, &files[3..]).unwrap();
    assert_eq!(transfers(&one), ["all-reduce 16 bfloat16 [0, 1]", "all-reduce 16 bfloat16 [2, 3]"]);
    assert_notice(&one, "neighbours");
    assert_refused(graph(PyTorch, &files), &["a size of 2", "used by 4 ranks"]);
}

/// Reading the list again for each kernel would take minutes.
#[test]
fn a_configured_group_is_read_once() {
    let event =
        |at| call("allreduce", [8, 8], [at, 1], &format!(r#""Process Group Ranks": "{at}x","#));
    let config =
        format!(r#""pg_config": [{{"pg_name": "0", "ranks": "{}"}}], "rank""#, "1".repeat(2 << 20));
    let file = profile(0, 2, &Vec::from_iter((0..5000).map(event))).replace(r#""rank""#, &config);
    assert_eq!(transfers(&graph(PyTorch, &[file]).unwrap()).len(), 5000);
}

#[test]
fn null_distributed_info_is_none() {
    let file = all_reduce().replace(r#"{"rank": 0, "world_size": 2}"#, "null");
    assert_notice(&graph(PyTorch, &[file]).unwrap(), "all 8 ranks");
}
