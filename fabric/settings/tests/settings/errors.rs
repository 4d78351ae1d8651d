//! The wording and placing of errors.

use crate::example::{Workload, stack};

#[test]
fn in_files() {
    let long = format!("workload.inputs = [[{0}true, {0}]]", "1, ".repeat(99));
    let texts = [
        "[link]\nlatency = 5",
        "[link]\nlatency = 100ns # one way",
        "system = \u{201c}small\u{201d}",
        "[link]\nlatancy = '1ns'",
        "[link]\nseed = 1",
        "[workload]\nlanes = 1",
        "[lnik]\nlanes = 1",
        "[reduction]",
        "[[faults]]",
        "[fault]\ntarget = 'a'",
        "[[fault]]\ntarget = 'a'\n[[fault]]\nat = '1us'",
        "[[link.override]]\ntarget = 'a'\nlanes = 9",
        "link = 3",
        "seed = 1\nSEED = 2",
        "seed = 1\nseed = 2",
        "expect.bw = { min = 2, mx = 3 }",
        "expect.bw = { min = 2, max = 1 }",
        "fault = [{ target = '\u{65e5}\u{672c}',\tat = \"\u{e9}\\u001b\" }]",
        "seed = 1 \u{1b}[31m",
        "workload.inputs = [[1,",
        &long,
    ];
    let errors = texts.map(|text| stack("", text, &["seed=1"]).unwrap_err().to_string());
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn in_flags() {
    let flags = [
        "link.latency=5",
        "lnk.lanes=2",
        "lanes=2",
        "link.lanes",
        "link..lanes=2",
        "fault.at=1us",
        "fault=[{target=gpu0}]",
        "workload.size=64M",
        "workload.type=a\nb",
    ];
    let errors = flags.map(|flag| stack("", "", &[flag]).unwrap_err().to_string());
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn a_required_key_is_missed_when_its_section_is_read() {
    let error = Workload::read(&stack("", "", &[]).unwrap()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "s.toml: workload.type: is required but not set\n\
         help: set it to \"all-reduce\" or \"all-to-all\""
    );
}
