//! What Icarus, Verilator and GTKWave write.

use std::io::Write;

use fst_writer::{FstFileType, FstInfo, FstScopeType, FstSignalType, FstVarDirection, FstVarType};

use crate::harness::{SAMPLES, example, link, run, sample};

#[test]
fn every_writer_s_trace_passes() {
    for name in SAMPLES {
        run(example("toml"), sample(name)).passes(15);
    }
}

#[test]
fn every_waveform_shows_a_fault_at_the_same_time() {
    let swapped = example("toml").replace("out_vc[0]", "{out_vc[0][0], out_vc[0][1]}");
    for name in &SAMPLES[1..] {
        run(&swapped, sample(name)).finds(&[
            "time 105ns: mismatch at cycle 10 on deliver",
            "vc",
            "expected: 2",
            "actual:   1",
        ]);
    }
}

#[test]
fn the_unknowns_of_a_four_state_simulator_are_seen() {
    let early = example("toml").replace("\"in_valid\"", "\"rst_n\"");
    for name in ["icarus.vcd", "icarus.fst", "fastlz.fst", "wrapped.fst"] {
        run(&early, sample(name)).finds(&["unknown-value", "on send", "in_head[1:0] = 2'hx"]);
    }
}

#[test]
fn a_name_or_a_width_that_does_not_fit_is_refused() {
    let cases: [(&str, &str, &[&str]); 10] = [
        (
            "\"in_valid\"",
            "\"in_vaild\"",
            &["bench.toml:14:", "no signal `tb.in_vaild`", "nearest names are `", "tb.in_valid`"],
        ),
        ("lane[0].u.valid", "lane[1].u.valid", &["tb.lane[0].u.valid`"]),
        ("\"in_valid\"", "\"in_head\"", &["`in_head` has 12 bits, and this needs 1"]),
        ("\"in_data\"", "\"in_head\"", &["has 12 bits", "multiple of 8"]),
        ("in_head[11:2]", "in_head[12:3]", &["is not a part of", "tb.in_head[11:0]`"]),
        ("in_head[11:2]", "in_head[2:11]", &["is not a part of"]),
        ("in_head[11:2]", "elapsed", &["not a vector"]),
        ("in_head[11:2]", "{3, in_head}", &["`3` is not a constant", "size"]),
        ("clock = \"clk\"", "clock = 0", &["no edge"]),
        ("\"!rst_n\"", "1", &["in reset on all of its 60 cycles", "!rst_n"]),
    ];
    for name in &SAMPLES[1..] {
        for (right, wrong, words) in cases {
            run(&example("toml").replace(right, wrong), sample(name)).refuses(words);
        }
    }
}

#[test]
fn text_may_be_packed_or_come_from_windows() {
    for name in ["monitor.jsonl", "icarus.vcd"] {
        let text =
            format!("\u{feff}{}", String::from_utf8(sample(name)).unwrap().replace('\n', "\r\n"));
        let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packer.write_all(&sample(name)).unwrap();
        let packed = packer.finish().unwrap();
        run(example("toml"), &packed[..packed.len() - 4]).refuses(&["cannot be read"]);
        for trace in [text.into_bytes(), wide, packed] {
            run(example("toml"), trace).passes(15);
        }
    }
}

#[test]
fn values_carry_over_from_one_block_of_an_fst_to_the_next() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (version, date) = (String::new(), String::new());
    let info = FstInfo {
        start_time: 0,
        timescale_exponent: -8,
        version,
        date,
        file_type: FstFileType::Verilog,
    };
    let mut header = fst_writer::open_fst(file.path(), &info).unwrap();
    header.scope("tb", "", FstScopeType::Module).unwrap();
    let [clock, steady, count] = [("clk", 1), ("steady", 8), ("count", 8)].map(|(name, width)| {
        let kind = FstSignalType::bit_vec(width);
        header.var(name, kind, FstVarType::Wire, FstVarDirection::Implicit, None).unwrap()
    });
    header.up_scope().unwrap();
    let mut body = header.finish().unwrap();
    body.signal_change(steady, b"00101010").unwrap();
    for time in 0..400_u64 {
        body.time_change(time).unwrap();
        body.signal_change(clock, &[b'0' + time as u8 % 2]).unwrap();
        body.signal_change(count, format!("{:08b}", time / 2).as_bytes()).unwrap();
        if time % 50 == 25 {
            body.flush().unwrap();
        }
    }
    body.finish().unwrap();
    let trace = std::fs::read(file.path()).unwrap();
    let bench = |tag| {
        link(
            "",
            "valid = 1, source = 'steady', tag = 'count'",
            &format!("valid = 1, source = 42, tag = '{tag}'"),
        )
    };
    run(&bench("count"), &trace).passes(200);
    run(&bench("count[6:0]"), &trace).finds(&["time 2570ns", "at cycle 128"]);
}
