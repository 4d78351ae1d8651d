//! Edges, reset, X and Z, and the handshake.

use crate::harness::{Run, link, run, waveform};

const IN: &str = "valid = 'v', ready = 'r', data = 'd'";
const OUT: &str = "valid = 'ov', data = 'od'";

fn trace(rows: &str) -> String {
    waveform(&format!("rst v r d/8 ov od/8\n{}", rows.trim().replace(';', "\n")))
}

fn check(rows: &str) -> Run {
    run(&link("reset = 'rst'", IN, OUT), trace(rows))
}

#[test]
fn unknowns_are_ignored_in_reset_and_while_not_valid() {
    check("x x x xx x xx; 1 z z zz 1 xx; 0 0 x xx 0 zz; 0 1 1 a5 0 xx; 0 0 z xx 1 a5").passes(1);
}

#[test]
fn unknowns_that_matter_are_findings() {
    for (row, signal) in [
        ("0 x 1 00 0 00", "v = 1'hx"),
        ("0 1 z 00 0 00", "r = 1'hx"),
        ("0 1 1 3z 0 00", "d = 8'h3x"),
        ("x 0 0 00 0 00", "rst = 1'hx"),
    ] {
        check(&format!("0 0 0 00 0 00; {row}"))
            .finds(&["time 15ns: unknown-value at cycle 1 on in", signal]);
    }
    let glitch = trace("0 1 1 a5 1 a5; 0 0 0 00 0 00").replace("#10\n0!", "#10\nx!");
    run(&link("", IN, OUT), glitch).finds(&["unknown-value", "clk = 1'hx, at 10ns"]);
}

#[test]
fn an_offer_counts_once_and_must_hold_until_it_is_taken() {
    check("0 1 0 a5 0 00; 0 1 0 a5 0 00; 0 1 1 a5 0 00; 0 0 1 00 1 a5").passes(1);
    let changes = "0 1 0 a4 0 00; 0 1 1 a5 1 a5";
    check(changes).finds(&["unstable at cycle 1 on in", "expected: 0xa4", "actual:   0xa5"]);
    check("0 1 0 a5 0 00; 0 0 0 a5 0 00").finds(&["unstable", "field:    v"]);
    run(&link("", &format!("{IN}, stable = false"), OUT), trace(changes)).passes(1);
    let waiver = "[[waiver]]\nrule = 'unstable'\nreason = 'an arbiter'";
    run(&(link("", IN, OUT) + waiver), trace(changes)).passes(1);
}

#[test]
fn a_reset_forgets_what_is_in_flight_and_what_waits() {
    let rows = "0 1 1 11 0 00; 0 1 0 22 0 00; R 0 0 00 0 00; 0 1 1 33 1 33";
    check(&rows.replace('R', "1")).passes(1);
    check(&rows.replace('R', "0")).finds(&["unstable"]);
    check("0 1 1 11 1 11; 0 1 1 22 0 00").finds(&["time 15ns: outstanding"]);
}

#[test]
fn a_port_is_read_just_before_the_edge_that_was_asked_for() {
    let vcd = trace("0 1 1 11 0 00; 0 0 0 00 1 12");
    run(&link("", IN, OUT), &vcd).finds(&["time 15ns: mismatch at cycle 1"]);
    // The only falling edge comes after the first row has gone.
    run(&link("edge = 'falling'", IN, OUT), &vcd)
        .finds(&["time 10ns: unexpected-packet at cycle 0"]);
    // The same time may be named twice.
    run(&link("", IN, OUT), vcd.replace("1!\n#10", "#5\n1!\n#10")).finds(&["time 15ns: mismatch"]);
}

#[test]
fn checking_resumes_after_a_dumpoff_only_at_a_reset() {
    let paused = |rows| trace(rows).replace("#10\n", "#8\n$dumpoff\nx!\n$end\n#10\n$dumpon $end\n");
    let bench = link("reset = 'rst'", IN, OUT);
    run(&bench, paused("0 1 1 11 1 11; 0 1 1 22 1 22")).refuses(&["`$dumpoff` at 8ns"]);
    run(&bench, paused("0 1 1 11 1 11; 1 0 0 00 0 00; 0 1 1 22 1 22")).passes(2);
}

#[test]
fn bits_are_selected_by_the_declared_range() {
    let vcd = waveform("down[19:4]/16 up[0:15]/16 word(2)/8 \\a.b/4\n1234 1234 23 2");
    for tag in [
        "down[15:8]",
        "down[8 +: 8]",
        "tb.down[15 -: 8]",
        "TOP.tb.up[4:11]",
        "up[4+:8]",
        "word[2]",
        "{a.b, 2'b0, !down[4], ~1'b0}",
        "{ word[2][7:4], 4'd3 }",
        "'h23",
        "0x23",
    ] {
        run(&link("", "valid = 1, tag = 35", &format!("valid = 1, tag = \"{tag}\"")), &vcd)
            .passes(1);
    }
}
