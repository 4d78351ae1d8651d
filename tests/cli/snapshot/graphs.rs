//! The transfers of a graph.

use super::Project;
use crate::harness::{STEP, long_step};

#[test]
fn a_transfer_that_moves_is_named_and_takes_its_metric_s_tolerance() {
    let project = Project::recorded(&[("s.toml", STEP)]);
    assert!(project.read("s.snapshot").contains("\"transfer_bytes[sum on <i>three]\" = 9216\n"));
    project.says("check .", 0, &["1 passed"]);

    let slower = "check . --set link.latency=101ns --tolerance 5%";
    project.says(slower, 0, &["within tolerance"]);
    let said = project.says(
        &format!("{slower} --tolerance transfer_us=0"),
        1,
        &["2 results moved:", "transfer_us[sum on <i>three]"],
    );
    assert!(!said.contains('\u{1b}'));
    project.replace("s.toml", "repeat = 3", "repeat = 2");
    project.says("check .", 1, &["transfers[sum on <i>three] 3 2 ", "op[2].repeat 3 2"]);
}

#[test]
fn many_transfers_are_folded_by_kind_and_group() {
    let project = Project::recorded(&[("few.toml", &long_step(40)), ("many.toml", &long_step(41))]);
    assert!(project.read("few.snapshot").contains("\"transfers[sum39 on all]\" = 1\n"));
    let many = project.read("many.snapshot");
    assert!(many.contains("\"transfers[all-reduce on all]\" = 41\n") && !many.contains("sum39"));
    project.says("check .", 0, &["2 passed"]);
}

#[test]
fn a_changed_trace_is_named_and_its_folders_are_not_kept() {
    let log = "host:1:1 [0] NCCL INFO AllReduce: opCount 0 sendbuff 0x1 recvbuff 0x1 count 64 \
        datatype 7 op 0 root 0 comm 0x1 [nranks=2] stream 0x1\n";
    let project = Project::new(&[("n.log", log)]);
    let path = project.0.path().join("n.log");
    let workload = format!("kind = 'nccl-log', path = '{}'", path.display());
    project.write("s.toml", format!("system = 'dgx-h100'\nworkload = {{ {workload} }}"));
    project.says("update .", 0, &["created"]);
    assert!(project.read("s.snapshot").contains("path = \"n.log, digest "));
    project.replace("n.log", "count 64", "count 65");
    project.says("check .", 1, &["1 setting changed", "workload.path n.log, digest "]);
}
