//! Bad graphs, and keys that a graph does not read.

use nvlsim_fabric::Scenario;

use super::settings;
use crate::harness::{refusal, resolve};

/// The error for a scenario whose text from line 4 on is `rest`.
fn error(rest: &str) -> String {
    let rest = rest.replace("; ", "\n");
    let text =
        format!("system = 'dgx1-v100'\n[workload]\nkind = 'graph'\n{rest}\n[host]\nkind = 'none'");
    let resolved = Scenario::from_text("graph.toml", &text).and_then(|it| it.resolve());
    resolved.err().unwrap_or_else(|| panic!("{rest} was accepted")).to_string()
}

#[test]
fn a_bad_graph_is_refused_with_its_place() {
    for (rest, line, words) in [
        ("", 3, "needs some ops"),
        ("[[op]]; name='a'", 4, "does nothing"),
        ("[[op]]; compute='1us'; delay='1us'", 6, "one thing"),
        ("[[op]]; compute='1us'; size=4", 6, "`compute` takes none"),
        ("[[op]]; collective='all-gather'; size=32; op='max'", 7, "`all-gather` takes none"),
        (
            "[[op]]; name='first'; delay='1us'; [[op]]; delay='1us'; after='frist'",
            9,
            "mean `first`",
        ),
        (
            "[[op]]; name='a'; delay='1us'; [[op]]; name='a'; delay='1us'",
            8,
            "two ops are named `a`",
        ),
        ("[[op]]; name='a'; delay='1us'; after='a'", 7, "`a` -> `a`"),
        (
            "[[op]]; delay='1us'; after='a'; [[op]]; name='a'; delay='1us'; after='b'; repeat=3; \
             [[op]]; name='b'; delay='1us'; after='a'",
            10,
            "`a` -> `b` -> `a`\n",
        ),
        ("[[op]]; delay='1us'; repeat=16777216; [[op]]; delay='1us'; repeat=2", 9, "more than"),
        ("[[op]]; compute='1us'; group='al'", 6, "mean `all`"),
        ("[[group]]; name='all'; gpus=[0]; [[op]]; delay='1us'", 5, "already a group"),
        ("[[group]]; name='a'; gpus=[0,8]; [[op]]; delay='1us'", 6, "no gpu8"),
        ("[[group]]; name='a'; gpus=[1,1]; [[op]]; delay='1us'", 6, "gpu1 twice"),
        ("[[op]]; collective='all-reduce'", 4, "needs a size"),
        ("[[op]]; collective='all-gather'; size=40", 6, "use 32 or 64 bytes"),
        ("[[op]]; collective='all-reduce'; size=4; op='xor'", 7, "for integers"),
        ("[[op]]; collective='reduce'; size=4; root=8", 7, "no rank 8"),
        ("[[op]]; collective='all-to-all'; size=32", 5, "no path"),
        ("[[op]]; size=4; send=[0]", 6, "two GPUs"),
        ("[[op]]; size=4; send=[2,2]", 6, "to itself"),
        ("[[op]]; size=4; send=[0,8]", 6, "no gpu8"),
        ("[[op]]; size=4; send=[0,5]", 6, "gpu0 and gpu5 have no path"),
        ("[[op]]; exchange=[[0,1],[1,0]]", 5, "8 rows of 8"),
        ("check=true; [[op]]; collective='all-reduce'; size='4GiB'", 4, "checking `all-reduce`"),
    ] {
        let error = error(rest);
        assert!(
            error.starts_with(&format!("graph.toml:{line}:")) && error.contains(words),
            "{rest}\n{error}"
        );
    }
    let on_one_channel = refusal("crossbar", "workload.kind=graph op=[{send=[0,1],size=4}]");
    assert!(on_one_channel.contains("switch.vcs"), "{on_one_channel}");
}

#[test]
fn keys_that_no_op_reads_are_warned_of() {
    let warned = |settings: &str| -> Vec<String> {
        resolve(settings).unwrap().warnings().into_iter().map(|it| it.key).collect()
    };
    let unread = |op| {
        let keys =
            warned(&settings(&[op], "workload={size=64,dtype='half',gpus=2,algorithm='ring'}"));
        keys.into_iter().filter(|key| key.starts_with("workload.")).collect::<Vec<_>>()
    };
    assert_eq!(unread("collective='all-reduce'"), ["workload.gpus"]);
    assert_eq!(
        unread("send=[0,1],size=4"),
        ["workload.size", "workload.gpus", "workload.algorithm", "workload.dtype"]
    );
    assert_eq!(
        warned("system=dgx-h100 workload={kind='collective',size=64} op=[{delay='1us'}]"),
        ["op"]
    );
}
