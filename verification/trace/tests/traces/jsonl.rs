//! The records of JSON Lines, and the bench that they imply.

use nvlsim_trace::Setup;

use crate::harness::{Run, example, run_with, sample};

fn implied(trace: impl AsRef<[u8]>) -> Run {
    run_with(Setup::Implied { protocol: None }, trace)
}

/// Each record is on the cycle of its place.
fn records(records: &[&str]) -> Run {
    let lines =
        records.iter().enumerate().map(|(cycle, keys)| format!("{{'cycle': {cycle}, {keys}}}\n"));
    implied(
        format!("{{'format': 1}}\n{}{{'end': true}}", lines.collect::<String>())
            .replace('\'', "\""),
    )
}

#[test]
fn the_manual_s_example_passes_and_a_fault_in_it_is_placed() {
    implied(example("json")).passes(1);
    let wrong = example("json").replace("4096", "4097");
    implied(wrong).finds(&["line 4: time 95ns: mismatch at cycle 9 on out", "address", "0x1001"]);
}

#[test]
fn a_value_has_several_spellings() {
    records(&[
        "'port': 'in', 'command': 18, 'element': 8, 'operation': 1, 'tag': 31, 'length': 128, 'enables': 170141183460469231731687303715884105729",
        "'port': 'out', 'command': 'reduce', 'element': 'bf16', 'operation': 'sum', 'tag': '0x1F', 'length': ' 128', 'enables': '0x80000000_00000000_00000000_00000001', 'vc': null, 'note': [1]",
    ])
    .passes(1);
    records(&["'port': 'in', 'tag': 'x'"]).finds(&["unknown-value", "tag, on line 2"]);
    records(&["'port': 'in', 'data': '1z'"]).finds(&["unknown-value", "data"]);
    records(&["'port': 'in', 'tag': 65536"]).finds(&["malformed", "0x10000"]);
}

#[test]
fn the_ports_imply_a_reduction_a_wire_or_a_link() {
    let operands = "'port': 'in', 'element': 'int32', 'operation': 'max', 'accumulate': 'element', 'operands': ['ffffffff', '00000100']";
    records(&[operands, "'port': 'out', 'data': '00000100'"]).passes(1);
    records(&[operands, "'port': 'out', 'data': 'ffffffff'"]).finds(&["mismatch"]);

    let flits = [
        "50008010060000020125802841b75ee1",
        "0f000000000000000000000000000000",
        "00000000deadbeef0000000000000000",
        "056bc6392e0000025825802801f810ba",
    ];
    let on = |port: &str| flits.map(|flit| format!("'port': '{port}', 'flit': '{flit}'"));
    let (tx, out) = (on("tx"), on("out"));
    records(&tx.each_ref().map(String::as_str)).passes(1);
    let write = "'port': 'in', 'command': 'write', 'source': 1, 'destination': 2, 'tag': 3, 'address': 4100, 'data': 'efbeadde'";
    records(&[write, &out[0], &out[1], &out[2], &out[3]]).passes(1);

    records(&[write]).finds(&["outstanding"]);
    records(&[]).finds(&["nothing-compared"]);
    implied(sample("monitor.jsonl")).refuses(&["nothing says where", "--bench"]);
    implied(sample("icarus.fst")).refuses(&["a waveform needs a bench file"]);
}

#[test]
fn a_record_that_makes_no_sense_is_refused_by_line() {
    for (record, words) in [
        ("'port': 'in', 'dest': 1", &["no key `dest`", "did you mean `destination`?"][..]),
        ("'port': 'in', 'tag': 1, 'tag': 2", &["`tag` is given twice"]),
        ("'port': 'in', 'tag': -1", &["`tag` cannot be `-1`"]),
        ("'port': 'in', 'tag': '1f'", &["0x1f"]),
        ("'port': 'in', 'tag': x", &["column", "in quotes"]),
        ("'port': 'in', 'command': 'store'", &["one of message, read, write"]),
        ("'port': 'in', 'data': 'abc'", &["whole bytes"]),
        ("'port': 'in', 'data': '0xab'", &["no 0x"]),
        ("'port': 'in', 'flit': 'ab'", &["32 hexadecimal digits", "this has 2"]),
        ("'port': 'in', 'operands': ['ab']", &["has no `element`"]),
        ("'port': 'in', 'matrix': '1'", &["need a bench file"]),
        ("'port': 'in', 'data': 'ab', 'enables': 1", &["`enables` would not be compared"]),
        ("'tag': 1", &["has no `port`"]),
        ("'reset': true, 'port': 'in'", &["no key `port`"]),
        ("'format': 1", &["a second trace"]),
    ] {
        let run = records(&[record]);
        run.refuses(&["trace:2: "]);
        run.refuses(words);
    }
    for (right, wrong, problem) in [
        ("\"format\": 1", "\"format\": 2", "trace:1: `format` cannot be `2`"),
        ("{\"format\": 1}\n", "", "trace:1: the first record has no `format`"),
        ("\"cycle\": 9", "\"cycle\": 2", "trace:4: cycle 2 comes after cycle 3"),
        ("\"cycle\": 9, ", "", "trace:4: the record has no `cycle`"),
        ("{\"end\": true}", "", "the file has no `end` record"),
        ("{\"end\": true}", "{\"end\": true}\n{\"cycle\": 10}", "trace:6: a second trace"),
    ] {
        implied(example("json").replace(right, wrong)).refuses(&[problem]);
    }
}
