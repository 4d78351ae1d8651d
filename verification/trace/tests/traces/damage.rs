//! Files that are cut short or altered. `MUTATIONS=100000` makes the search longer.

use nvlsim_rtl_model::Random;
use nvlsim_trace::Setup;

use crate::harness::{SAMPLES, bench, example, link, run, run_with, sample, waveform};

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    let bench = bench(example("toml"));
    for name in SAMPLES {
        let whole = sample(name);
        let text = String::from_utf8_lossy(&whole);
        // What follows the `done` of a VCD, or the `end` of JSON Lines, is not part of the test.
        let needed = match name.rsplit('.').next() {
            Some("vcd") => text.find("#585000").unwrap(),
            Some("jsonl") => text.trim_end().len(),
            _ => whole.len(),
        };
        for length in (0..needed).step_by(if name.ends_with("vcd") { 23 } else { 1 }) {
            run_with(Setup::Bench(&bench), &whole[..length]).refuses(&["trace:", "\nhelp: "]);
        }
    }
}

fn mutate(bytes: &mut Vec<u8>, random: &mut Random) {
    let at = random.below(bytes.len() as u64) as usize;
    let end = bytes.len().min(at + 1 + random.below(12) as usize);
    match random.below(8) {
        0 | 1 => bytes[at] ^= 1 << random.below(8),
        2 => bytes[at] = random.bits() as u8,
        3 => bytes[at] = bytes[random.below(bytes.len() as u64) as usize],
        4 => bytes[at..end].fill([0, 0x7f, 0xff, b'9'][random.below(4) as usize]),
        5 => _ = bytes.drain(at..end),
        6 => _ = bytes.splice(at..at, bytes[at..end].to_vec()),
        _ => bytes[at] = bytes[at].wrapping_add([1, 255][random.below(2) as usize]),
    }
}

#[test]
fn an_altered_file_gets_a_verdict_or_an_error_with_a_remedy() {
    let mutations = std::env::var("MUTATIONS").map_or(500, |count| count.parse().unwrap());
    let bench = bench(example("toml"));
    for name in SAMPLES {
        let (whole, mut random, mut tally) = (sample(name), Random::new(1, name), [0; 4]);
        for _ in 0..mutations {
            let mut bytes = whole.clone();
            (0..=random.below(3)).for_each(|_| mutate(&mut bytes, &mut random));
            let run = run_with(Setup::Bench(&bench), &bytes);
            if run.ending.is_err() {
                run.refuses(&["\nhelp: "]);
            }
            tally[match run.passed() {
                None => usize::from(run.ending.is_ok()),
                Some(compared) => 2 + usize::from(compared != 15),
            }] += 1;
        }
        println!("{name}: [refused, findings, the same pass, another pass] = {tally:?}");
        assert!(tally[0] > mutations / 4, "{name}: {tally:?}");
    }
}

#[test]
fn an_error_gives_its_place() {
    let vcd = String::from_utf8(sample("icarus.vcd")).unwrap();
    let line = format!("trace:{}: ", 1 + vcd.lines().position(|line| line == "#105000").unwrap());
    for (wrong, problem) in [
        ("#1", "time goes back from 100000 to 1"),
        ("#10500o", "`#10500o` is not a time"),
        ("1~~~", "no signal has the code `~~~`"),
        (
            "b11111111111111111111111111111111111111111111111111111111111111111111111111111111111111111 !",
            "is not a value of",
        ),
        ("\0\0\0", "is not a time or a value change"),
    ] {
        run(example("toml"), vcd.replace("#105000", wrong)).refuses(&[&line, problem]);
    }

    // The first block of changes follows the header's 330 bytes. Until it is finished, it has no length.
    let mut fst = sample("verilator.fst");
    run(example("toml"), &fst[..400])
        .refuses(&["trace: byte 330: the file ends 69 bytes into a block"]);
    fst[331..339].fill(0);
    run(example("toml"), &fst).refuses(&["trace: byte 330: the file was not closed"]);
    run(example("toml"), "").refuses(&["empty"]);
    run(example("toml"), "cycle,port\n")
        .refuses(&["trace:1: `cycle,port` starts no JSON Lines, VCD or FST"]);
    run(example("toml"), vec![b'{'; 17 << 20]).refuses(&["over 16 MiB"]);
}

#[test]
fn findings_before_the_damage_are_reported() {
    let vcd = String::from_utf8(sample("icarus.vcd")).unwrap();
    let run =
        run(&example("toml").replace("\"out_tag[0]\"", "0"), &vcd[..vcd.find("#110000").unwrap()]);
    run.refuses(&["ends at 105ns, and `done` has not been high"]);
    run.finds(&["mismatch at cycle 10", "tag"]);
}

#[test]
fn a_packet_that_was_lost_just_before_the_damage_is_reported() {
    let bench = link("done = 'end'", "valid = 'v', tag = 't'", "valid = 'ov', tag = 't'");
    let vcd = waveform("end v ov t/2\n0 1 0 1\n0 1 1 2\n0 1 0 3");
    let jsonl = r#"{"format": 1}
        {"cycle": 0, "port": "in", "tag": 1}
        {"cycle": 1, "port": "in", "tag": 2}
        {"cycle": 1, "port": "out", "tag": 2}
        {"cycle": 2, "port": "in", "tag": 3}"#;
    for trace in [&vcd, jsonl] {
        let run = run(&bench, trace);
        run.refuses(&["let the simulation finish"]);
        run.finds(&["dropped-packet at cycle 1", "tag 1"]);
        assert_eq!(run.findings.len(), 1);
    }
}
