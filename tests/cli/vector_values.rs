//! The expected values in vector files, against the reference and against the manual's definitions.

use std::collections::BTreeSet;
use std::fmt::Write;

use nvlsim_reference::{Accumulate, Op, Type};

use crate::harness::{folder, nvlsim, text};
use crate::vectors::{Vector, number, vectors};

const CRC32: &str = "--protocol examples/protocols/crc32.toml";

fn crc25(payload: &[bool], header: &[bool]) -> u64 {
    let flits = payload.chunks(128).chain([&header[25..]]);
    nvlsim_reference::crc(
        25,
        0x172_313b,
        0x1ff_ffff,
        flits.flat_map(|flit| flit.iter().rev().copied()),
    )
}

fn crc32(payload: &[bool], header: &[bool]) -> u64 {
    let bits = header[..96].iter().chain(payload).copied();
    u64::from(!(nvlsim_reference::crc(32, 0x04c1_1db7, 0xffff_ffff, bits) as u32).reverse_bits())
}

#[test]
fn crcs() {
    for (flag, crc) in [("", crc25 as fn(&[bool], &[bool]) -> u64), (CRC32, crc32)] {
        let mut lengths = BTreeSet::new();
        for it in vectors(&format!("crc --count 100 {flag}")) {
            let payload = &it.bits("payload")[..128 * it.number("flits") as usize];
            assert_eq!(it.number("crc"), crc(payload, it.bits("header")));
            lengths.insert(it.number("flits"));
        }
        assert_eq!(lengths, (0..=20).collect());
    }
}

#[test]
fn packets() {
    let mut opcodes = BTreeSet::new();
    for it in vectors("packet --count 500") {
        let (header, payload) = it.bits("flits")[..128 * it.number("count") as usize].split_at(128);
        let at = |high: usize, low: usize| number(&header[low..=high]);
        assert_eq!(
            [at(24, 0), number(&it.bits("idle")[..25])],
            [crc25(&[], header), crc25(payload, it.bits("idle"))]
        );
        assert_eq!(
            [at(127, 123), at(55, 53), at(44, 35)],
            ["command", "credit_vc", "ack"].map(|name| it.number(name))
        );
        assert_eq!(at(52, 45), it.number("credits") % 256);
        opcodes.insert(at(127, 123));
        if at(127, 123) < 8 {
            assert_eq!(
                at(88, 57),
                [it.number("credits"), 0, it.number("sequence")][at(127, 123) as usize]
            );
            continue;
        }
        let named = ["source", "destination", "tag", "masked", "vc"].map(|name| it.number(name));
        assert_eq!([at(122, 111), at(110, 99), at(98, 89), at(56, 56), at(27, 25)], named);
        let (extension, rest) = payload.split_at(128 * at(29, 28) as usize);
        let (enables, data) = rest.split_at(128 * at(56, 56) as usize);
        let extended = |high: usize, low: usize| extension.get(low..=high).map_or(0, number);
        assert_eq!(extended(127, 100) << 32 | at(88, 57), it.number("address") / 16);
        assert_eq!(
            [extended(99, 96), extended(95, 92)],
            [it.number("element"), it.number("operation")]
        );
        let offset = it.number("address") as usize % 16;
        let bytes: Vec<_> = data
            .chunks(128)
            .flat_map(|flit| flit.chunks(8).rev())
            .skip(offset)
            .flatten()
            .copied()
            .collect();
        assert!(
            it.bits("data")
                .iter()
                .enumerate()
                .all(|(bit, &set)| set == (bytes.get(bit) == Some(&true)))
        );
        assert!(
            enables
                .iter()
                .rev()
                .skip(offset)
                .zip(it.bits("enables"))
                .all(|(sent, given)| sent == given)
        );
    }
    assert_eq!(opcodes, (0..=2).chain(8..=20).collect());
    for it in vectors(&format!("packet --count 100 {CRC32}")) {
        let (header, payload) = it.bits("flits")[..128 * it.number("count") as usize].split_at(128);
        assert_eq!(
            [number(&header[96..]), number(&header[..5])],
            [crc32(payload, header), it.number("command")]
        );
    }
}

#[test]
fn the_scrambler() {
    for flag in ["", CRC32] {
        let mut sequence = Vec::new();
        for it in vectors(&format!("scrambler --count 600 {flag}")) {
            if it.number("reset") == 1 {
                sequence =
                    (0..64).rev().map(|bit| 0x243f_6a88_85a3_08d3_u64 >> bit & 1 == 1).collect();
            }
            for bit in (0..128).map(|sent| if flag == CRC32 { sent } else { 127 - sent }) {
                let next = sequence[sequence.len() - 58] ^ sequence[sequence.len() - 39];
                sequence.push(next);
                assert_eq!(it.bits("scrambled")[bit], it.bits("plain")[bit] ^ next);
            }
        }
    }
}

#[test]
fn reed_solomon() {
    let twice = |a: u64| a << 1 ^ if a & 0x200 == 0 { 0 } else { 0x409 };
    let (mut failures, mut miscorrections) = (0, 0);
    for it in vectors("rs --count 20") {
        let [sent, received, decoded] = ["codeword", "received", "decoded"]
            .map(|name| it.bits(name).chunks(10).rev().map(number).collect::<Vec<_>>());
        let is_codeword = |word: &[u64]| {
            (0..30).all(|root| {
                word.iter().fold(0, |sum, symbol| (0..root).fold(sum, |a, _| twice(a)) ^ symbol)
                    == 0
            })
        };
        let distance =
            |word: &[u64]| word.iter().zip(&received).filter(|(a, b)| a != b).count() as u64;
        assert!(is_codeword(&sent) && distance(&decoded) == it.number("corrected"));
        assert_eq!(is_codeword(&decoded), it.number("failed") == 0);
        assert_eq!(decoded == sent, distance(&sent) <= 15);
        failures += it.number("failed");
        miscorrections += u32::from(it.number("failed") == 0 && decoded != sent);
    }
    assert!(failures >= 6 && miscorrections == 1, "{failures} {miscorrections}");
}

#[test]
fn islip() {
    const PORTS: usize = 5;
    let (mut grant_from, mut accept_from) = ([0; PORTS], [0; PORTS]);
    let first = |from: usize, is: &dyn Fn(usize) -> bool| {
        (from..from + PORTS).map(|at| at % PORTS).find(|&at| is(at))
    };
    for it in vectors("allocator --ports 5 --count 1000") {
        if it.number("reset") == 1 {
            (grant_from, accept_from) = ([0; PORTS], [0; PORTS]);
        }
        let granted: Vec<_> = (0..PORTS)
            .map(|to| first(grant_from[to], &|from| it.bits("requests")[from * PORTS + to]))
            .collect();
        let mut expected = [false; PORTS * PORTS];
        for (from, pointer) in accept_from.iter_mut().enumerate() {
            if let Some(to) = first(*pointer, &|to| granted[to] == Some(from)) {
                (expected[from * PORTS + to], grant_from[to], *pointer) = (true, from + 1, to + 1);
            }
        }
        assert_eq!(it.bits("grants"), expected);
    }
}

#[test]
fn reductions() {
    let types = "int8 uint8 int32 uint32 int64 uint64 half bfloat16 float double f8e4m3 f8e5m2";
    let ops = [Op::Sum, Op::Prod, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor];
    let mut pairs = BTreeSet::new();
    for it in ["--count 300", "--count 100 --element int8,f16 --op prod --operands 9"]
        .iter()
        .flat_map(|flags| vectors(&format!("reduction {flags}")))
    {
        let ty = Type::from_name(types.split(' ').nth(it.number("element") as usize - 1).unwrap())
            .unwrap();
        let op = ops[it.number("operation") as usize - 1];
        let accumulate = [Accumulate::Element, Accumulate::F32, Accumulate::Exact]
            [it.number("accumulate") as usize];
        let bits = 8 * ty.bytes();
        for (lane, result) in it.bits("result").chunks(bits).enumerate() {
            let operands = it.bits("operands").chunks(128).take(it.number("count") as usize);
            let operands: Vec<_> =
                operands.map(|operand| number(&operand[lane * bits..][..bits])).collect();
            assert_eq!(
                number(result),
                nvlsim_reference::reduce(ty, op, accumulate, &operands),
                "{ty:?} {op:?} {operands:x?}"
            );
        }
        pairs.insert((it.number("element"), it.number("operation")));
    }
    assert_eq!(pairs.len(), 37 + 2);
}

/// The vectors as the trace of a device that had given the expected values.
fn trace(vectors: &[Vector]) -> String {
    let mut trace = "{\"format\": 1}\n".to_owned();
    let mut cycle = 0;
    for it in vectors {
        cycle += 1;
        if it.number("reset") == 1 {
            writeln!(trace, r#"{{"cycle": {cycle}, "reset": true}}"#).unwrap();
            cycle += 1;
        }
        for port in ["rx", "tx"] {
            writeln!(
                trace,
                r#"{{"cycle": {cycle}, "port": "{port}", "flit": "{}"}}"#,
                it.hex(port)
            )
            .unwrap();
        }
        for port in ["send", "deliver"].into_iter().filter(|port| it.number(port) == 1) {
            write!(trace, r#"{{"cycle": {cycle}, "port": "{port}""#).unwrap();
            for field in
                "command source destination vc tag address length masked enables element operation"
                    .split(' ')
            {
                write!(trace, r#", "{field}": {}"#, it.number(&format!("{port}_{field}"))).unwrap();
            }
            writeln!(trace, r#", "data": "{}"}}"#, it.hex(&format!("{port}_data"))).unwrap();
        }
    }
    trace + &format!("{{\"cycle\": {}, \"reset\": true, \"end\": true}}", cycle + 1)
}

#[test]
fn a_link_passes_the_scoreboard_through_replays_and_a_wrap() {
    let bench = "device = 'link'\ncycle_exact = true\n\
        link = { vcs = 2, buffer_flits = 32, replay_flits = 64, replay_timeout = 64 }\nport = [\n\
        { name = 'send', direction = 'in', carries = 'transactions', to = 'tx' },\n\
        { name = 'tx', direction = 'out', carries = 'flits', reverse = 'rx' },\n\
        { name = 'rx', direction = 'in', carries = 'flits', to = 'deliver', errors = true },\n\
        { name = 'deliver', direction = 'out', carries = 'transactions' }]\n";
    let protocol = include_str!("../../examples/protocols/crc32.toml");
    for (flag, key) in [("", ""), (CRC32, "protocol = 'mine.toml'")] {
        let vectors = vectors(&format!("link --count 2000 {flag}"));
        let files = [
            ("bench.toml", &*format!("{bench}{key}")),
            ("mine.toml", protocol),
            ("link.jsonl", &trace(&vectors)),
        ];
        let output = nvlsim(folder(&files), "compare link.jsonl --bench bench.toml --findings 2");
        assert!(output.status.success(), "{}{}", text(output.stdout), text(output.stderr));
        if flag.is_empty() {
            let controls = |opcode: u64| {
                vectors
                    .iter()
                    .filter(|it| number(&it.bits("tx")[89..]) == opcode << 34 | 0x2_b5e3_1c97)
                    .count()
            };
            // The directed scenes alone have 6 replay requests and 4 starts.
            assert!(controls(1) > 6 && controls(2) > 4);
            let runs = vectors.chunk_by(|_, next| next.number("reset") == 0);
            assert!(
                runs.map(|run| run.iter().map(|it| it.number("send")).sum::<u64>()).max()
                    > Some(1024)
            );
        }
    }
}
