//! Each kind of port, in a waveform.

use nvlsim_golden::Bench;

use crate::harness::{link, run, through, waveform};

#[test]
fn a_transaction_is_joined_from_its_transfers() {
    let input = "valid = 'v', last = 'l', command = 'c', length = 'n', data = 'd', enables = 'e'";
    let output = |data| {
        format!("valid = 'ov', command = 'write', enables = \"3'b101\", data = \"24'h{data}\"")
    };
    let table = "v l c/5 n/4 d/16 e/2 ov
                 1 0 0a  3   xx11 1   0
                 0 x xx  x   xxxx x   0
                 1 1 xx  x   xx33 3   1";
    run(&link("", input, &output("337711")), waveform(table)).passes(1);
    run(&link("", input, &output("347711")), waveform(table)).finds(&["data[2]", "0x33", "0x34"]);
    for (right, wrong, words) in [
        ("xx11 1", "xx11 3", ["unknown-value", "d = "]),
        ("0a  3", "07  3", ["malformed", "actual:   7"]),
        ("0a  3", "0a  5", ["malformed", "at most the 4 bytes"]),
        ("1 1 xx  x   xx33 3   1", "1 0 xx x xx33 3 0", ["malformed", "last"]),
    ] {
        run(&link("", input, &output("337711")), waveform(&table.replace(right, wrong)))
            .finds(&words);
    }
}

#[test]
fn fields_without_meaning_are_not_read() {
    let input =
        "valid = 1, command = 'c', length = 32, data = 'd', element = 'd', enables = 'd[0]'";
    run(&link("", input, "valid = 1, command = 9, length = 32"), waveform("c/5 d/8\n09 xx"))
        .passes(1);
}

#[test]
fn a_field_that_a_fixed_command_lacks_is_refused() {
    for (signals, words) in [
        ("data = 'd', enables = 'v'", ["signals.enables: would not be compared", "`message`"]),
        ("command = 'read', data = 'd'", ["signals.data: would not be compared", "`read`"]),
        ("command = 10, element = 'd'", ["signals.element: would not be compared", "`write`"]),
    ] {
        let bench = link("", &format!("valid = 'v', {signals}"), "valid = 1");
        run(&bench, waveform("v d/8\n1 00")).refuses(&words);
    }
}

#[test]
fn an_output_with_the_signals_of_its_input_is_refused() {
    let signals = "valid = 'v', data = 'd'";
    let fifo = link("", signals, signals);
    let switch = fifo.replace("'link'", "'switch'") + "destinations = [0]";
    for bench in [fifo, switch] {
        run(&bench, waveform("v d/8\n1 00")).refuses(&["`out` has the same signals as `in`"]);
    }
}

#[test]
fn flits_are_read_from_the_top_bit_down() {
    let bench = |order| {
        through(
            "link",
            order,
            [
                (
                    "transactions",
                    "valid = 'v', command = 'write', source = 1, destination = 2, tag = 3, address = 0x1004, data = \"32'hdeadbeef\"",
                ),
                ("flits", "flit = 'f'"),
            ],
        )
    };
    let table = "v f/128
                 1 50008010060000020125802841b75ee1
                 0 0f000000000000000000000000000000
                 0 00000000deadbeef0000000000000000
                 0 056bc6392e0000025825802801f810ba";
    let highest = bench("first_byte = 'highest'");
    run(&highest, waveform(table)).passes(1);
    run(&bench(""), waveform(table)).finds(&["data[0]", "expected: 0xef", "actual:   0xde"]);
    run(&highest, waveform(&table.replace("beef", "beee"))).finds(&["time 35ns: bad-crc"]);
    run(&highest, waveform("v f/64\n0 0")).refuses(&["`f` has 64 bits, and a flit has 128"]);
}

#[test]
fn credits_come_as_a_count_or_as_a_bit_for_each_channel() {
    let packets = "valid = 'v', vc = 1";
    for signals in ["channels = '{c, 1`b0}'", "count = 'c', vc = 1", "valid = 'c', vc = 1"] {
        let signals = signals.replace('\'', "\"").replace('`', "'");
        let bench = link("", packets, &format!("{packets}, ready = 1"))
            + &format!(
                "[[port]]\nname = 'c'\ndirection = 'in'\ncarries = 'credits'\nreverse = 'out'\nsignals = {{ {signals} }}\n"
            )
            + "[link]\nvcs = 2\nbuffer_packets = 1";
        run(&bench, waveform("v c\n1 0\n0 1\n0 0\n1 0")).passes(2);
        run(&bench, waveform("v c\n1 0\n0 0\n0 0\n1 0")).finds(&["credit-overrun at cycle 3"]);
    }
}

#[test]
fn grants_must_answer_requests() {
    let bench =
        through("allocator", "", [("requests", "matrix = 'r'"), ("grants", "matrix = 'g'")])
            + "[allocator]\nports = 3";
    assert!(run(&bench, waveform("r/9 g/9\n103 101")).passed().is_some());
    run(&bench, waveform("r/9 g/9\n003 101")).finds(&["grant-unrequested"]);
    run(&bench, waveform("r/16 g/9\n0 0")).refuses(&["has 16 bits, and 3 ports need 9"]);
}

#[test]
fn operands_lie_side_by_side_or_come_in_turn() {
    let bench = |operands: &str| {
        let input = format!(
            "valid = 'v', element = 'bf16', operation = 1, accumulate = 'f32', operands = 'o', {operands}"
        );
        through("reduction", "", [("operands", &input), ("results", "valid = 'rv', data = 'r'")])
    };
    // 1 + 2 = 3
    let beside = |count| waveform(&format!("v o/48 n/2 rv r/16\n1 xxxx40003f80 {count} 1 4040"));
    let counted = bench("operand_bits = 16, count = 'n'");
    run(&counted, beside(2)).passes(1);
    run(&counted, beside(1)).finds(&["mismatch"]);
    run(&counted, beside(3)).finds(&["unknown-value"]);
    run(&counted, beside(0)).finds(&["malformed", "1 to 3"]);
    run(&bench("count = 'n'"), beside(2)).refuses(&["operand_bits"]);
    run(&bench("operand_bits = 32"), beside(2)).refuses(&["has 48 bits", "operands of 32"]);
    run(&bench("last = 'rv'"), waveform("v o/16 rv r/16\n1 3f80 0 xxxx\n1 4000 1 4040")).passes(1);
}

#[test]
fn signals_that_are_missing_or_idle_are_refused() {
    let vcd = waveform("v d/16\n0 0");
    run(&link("", "data = 'd'", "valid = 'v'"), &vcd).refuses(&["port.signals.valid: is required"]);
    run(&link("", "valid = 'v', masked = 'v'", "valid = 'v'"), &vcd)
        .refuses(&["no effect without `enables`"]);
    run(&link("", "valid = 'v', data = 'd', enables = 'd'", "valid = 'v'"), &vcd)
        .refuses(&["16 bits, and the data has 2 bytes"]);
    run(&link("", "", "").replace("clock = 'clk'", ""), &vcd)
        .refuses(&["waveform.clock: is required"]);
    let foreign = Bench::from_text("bench.toml", &link("", "flit = 'd'", "")).unwrap_err();
    assert!(
        foreign.to_string().contains("port.signals.flit: has no effect on a port of transactions")
    );
}
