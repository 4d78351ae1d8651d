//! What a protocol file means, and how a bad one is refused.

use std::ops::ControlFlow;

use nvlsim_fabric::{Config, Error, Fabric, Scenario, parse_protocol};
use nvlsim_link_layer::*;

const DEFAULT: &str = include_str!("../../../examples/protocols/default.toml");
pub const CRC32_PATH: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/protocols/crc32.toml");
const CRC32: &str = include_str!("../../../examples/protocols/crc32.toml");

#[test]
fn the_default_file_is_the_built_in_format() {
    assert_eq!(parse_protocol("default.toml", DEFAULT).unwrap(), Protocol::default());
}

/// The example's CRCs were worked out with zlib.
#[test]
fn the_document_gives_a_true_example() {
    let protocol = parse_protocol("crc32.toml", CRC32).unwrap();
    let write = Transaction {
        source: 1,
        destination: 2,
        tag: 3,
        address: 0x1004,
        length: 4,
        data: vec![0xde, 0xad, 0xbe, 0xef],
        ..Transaction::new(Command::Write)
    };
    let items = [Item::Packet(write.packet(&protocol).unwrap()), Item::Idle];
    let (mut encoder, mut reader) = (Encoder::new(&protocol), FlitReader::new(&protocol));
    let (mut flits, mut read) = (Vec::new(), Vec::new());
    for item in &items {
        encoder.encode(item, Status { ack: 5, vc: 1, credits: 300 }, &mut flits);
    }
    for (slot, &flit) in flits.as_chunks().0.iter().enumerate() {
        let text = format!("{:032x}", u128::from_be_bytes(flit));
        assert!(include_str!("../../../docs/protocol-files.md").contains(&text), "{text}");
        reader.push(&flit, |reading| read.push((slot, reading)));
    }
    let header = |credits| Reading::Header(Status { ack: 5, vc: 1, credits });
    let [write, idle] = items.map(Reading::Item);
    assert_eq!(read, [(2, header(300 % 128)), (2, write), (3, header(300)), (3, idle)]);
}

#[test]
fn a_bad_file_is_refused_at_its_line() {
    for (from, to, line, expected) in [
        ("format = 1", "format = 2\nlanes = 4", "format = 2", "use a newer nvlsim"),
        ("flit_bytes = 16", "flit_bytes = 24", "flit_bytes", "16, 32, 64"),
        ("sequence_bits = 8", "sequence_bits = 9", "sequence_bits", "use 1 to 8"),
        ("63:54", "64:54", "address =", "overlaps `header.tag` in bits 64:64"),
        ("87:64", "97:74", "value =", "overlaps `header.crc` in bits 97:96"),
        ("63:54", "54:63", "tag =", "write \"63:54\""),
        ("127:96", "128:97", "crc =", "top bit is 127"),
        ("127:96", "126:96", "crc =", "has 31 bits, and `crc.width` is 32"),
        ("tag =", "tags =", "tags =", "tag`"),
        ("ack = \"23:16\"", "", "", "header.ack: is required"),
        ("33:32", "33:33", "credit_vc =", "give it 2 bits"),
        ("87:64", "70:64", "value =", "give it 8 bits or more"),
        ("extensions = \"14:13\"", "", "address_high", "add `header.extensions`"),
        ("61:32", "62:32", "address_high", "beyond an address of 64 bits"),
        ("element = \"7:4\"", "", "operation =", "needs `extension.element`"),
        ("0x1acffc1d", "0x4acffc1d", "pattern", "does not fit the 30 bits"),
        ("pattern = 0x1acffc1d", "", "signature", "give both"),
        ("atomic = 5", "atomic = 4", "atomic", "already the opcode of `reduce`"),
        ("atomic = 5", "atomic = 32", "atomic", "use 0 to 31"),
        ("0x04c11db7", "0x104c11db7", "polynomial", "leading term"),
        ("0x04c11db7", "0xedb88320", "polynomial", "write 0x4c11db7"),
        ("0x04c11db7", "0x04c11db6", "polynomial", "as in 0x4c11db7"),
        ("reflect_out = true", "reflect_out = false", "check", "the other keys give"),
    ] {
        let text = CRC32.replace(from, to);
        let error = parse_protocol("mine.toml", &text).unwrap_err();
        let wanted = text.lines().position(|it| !line.is_empty() && it.starts_with(line));
        assert_eq!(error.place().line(), wanted.map(|index| index + 1), "{error}");
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_least_header_in_a_wide_flit_with_a_crc_of_64_bits_carries_what_it_can() {
    let text = r#"format = 1
        flit_bytes = 32
        bit_order = "msb-first"
        sequence_bits = 3
        header = { opcode = "255:254", length = "129:126", credits = "[15:8]", ack = "2:0", crc = "223:160" }
        control.value = "133:126"
        opcodes = { idle = 0, replay_request = 1, replay_start = 2, write = 3 }
        [crc]
        width = 64
        polynomial = 0x42f0e1eba9ea3693
        initial = 0xffffffffffffffff
        reflect_in = true
        reflect_out = true
        final_xor = 0xffffffffffffffff
        covers = "own-packet"
        check = 0x995dc9bbdf1939fa"#;
    let protocol = parse_protocol("least.toml", text).unwrap();
    let write =
        Transaction { length: 48, data: (0..48).collect(), ..Transaction::new(Command::Write) };
    let mut flits = Vec::new();
    Encoder::new(&protocol).encode(
        &Item::Packet(write.packet(&protocol).unwrap()),
        Status::default(),
        &mut flits,
    );
    let Ok(Item::Packet(read)) = Decoder::new(&protocol).item(&flits[..32], &flits[32..]) else {
        panic!()
    };
    assert_eq!((flits.len(), Transaction::from(&read)), (96, write.clone()));
    for (field, changed) in [
        ("command", Transaction { command: Command::Message, ..write.clone() }),
        ("source", Transaction { source: 1, ..write.clone() }),
        ("destination", Transaction { destination: 1, ..write.clone() }),
        ("vc", Transaction { vc: 1, ..write.clone() }),
        ("tag", Transaction { tag: u16::MAX, ..write.clone() }),
        ("address", Transaction { address: 16, ..write.clone() }),
        ("length", Transaction { length: 256, data: Vec::new(), ..write.clone() }),
        ("enables", Transaction { enables: Some(5), ..write.clone() }),
        ("data", Transaction { data: vec![0; 47], ..write.clone() }),
    ] {
        assert_eq!(changed.packet(&protocol).unwrap_err().field, field);
    }
}

fn traffic(protocol: &str, keys: &[&str]) -> Result<Config, Error> {
    let text = format!(
        "system = 'generic'\ntopology = {{ gpus = 4, links = [1] }}\n\
         link = {{ latency = '30ns', protocol = {{ file = 'mine.toml', text = '''{protocol}''' }} }}\n\
         workload = {{ kind = 'synthetic', load = 0.6, packet_flits = 5, cycles = 600, warmup_cycles = 0 }}"
    );
    keys.iter().try_fold(Scenario::from_text("run.toml", &text)?, |it, key| it.set(key))?.resolve()
}

#[test]
fn a_run_that_the_file_cannot_carry_is_refused_with_both_places() {
    let stores = "workload.operations={store=1}";
    for (from, to, key, blamed, expected) in [
        ("", "", "link.flit_bytes=32", "link.flit_bytes", "mine.toml:3:1 says 16"),
        ("", "", "link.sequence_bits=10", "link.sequence_bits", "mine.toml:5:1 says 8"),
        ("", "", "switch.vcs=5", "switch.vcs", "2 bits in mine.toml:10:1, and needs 3"),
        ("", "", "link.max_payload=512", "link.max_payload", "needs 6"),
        ("43:34", "35:34", "topology.gpus=5", "topology", "needs 3 for 5 GPUs"),
        ("63:54", "61:54", "seed=2", "link.protocol", "needs 10 for the tags"),
        ("87:64", "71:64", "endpoint.buffer_flits=256", "endpoint.buffer_flits", "needs 9"),
        ("tag = \"63:54\"", "", "seed=2", "link.protocol", "mine.toml has no `header.tag`"),
        ("write_ack = 18", "", stores, "workload", "`write_ack`, which has no opcode"),
        (
            "53:44",
            "47:44",
            "workload.operations={multicast_store=1}",
            "workload",
            "multicast requests",
        ),
    ] {
        let error = traffic(&CRC32.replace(from, to), &[key]).err().unwrap();
        assert!(error.key() == blamed && error.problem().contains(expected), "{error}");
    }
    let near = CRC32.replace("address_high = \"61:32\"", "").replace("93:64", "71:64");
    assert!(traffic(&near, &[stores]).err().unwrap().problem().contains("above 0xfff"));
}

#[test]
fn an_error_about_the_flit_width_names_the_line_that_sets_it() {
    let text = format!(
        "system = 'generic'\nworkload = {{ kind = 'synthetic' }}\n\
         link.protocol = {{ file = 'mine.toml', text = '''{}''' }}",
        CRC32.replace("flit_bytes = 16", "flit_bytes = 32")
    );
    let error = Scenario::from_text("run.toml", &text).unwrap().resolve().err().unwrap();
    assert!(error.to_string().starts_with("mine.toml:3:1: flit_bytes: 17 flits"), "{error}");
}

#[test]
fn channels_that_are_set_to_fit_the_file_bring_no_warning() {
    let narrow = CRC32.replace("6:5", "5");
    let loads = "workload.operations={load=1}";
    assert!(traffic(&narrow, &[loads]).err().unwrap().problem().contains("has 1 bit in"));
    let warnings = traffic(&narrow, &[loads, "switch.vcs=2"]).unwrap().warnings();
    assert!(warnings.iter().all(|it| it.key != "switch.vcs"), "{warnings:?}");
}

#[test]
fn what_is_shown_needs_no_other_file() {
    let scenario = Scenario::new().set("system=dgx-h100").unwrap();
    let config = scenario
        .set(&format!("link.protocol={CRC32_PATH}"))
        .unwrap()
        .resolve_with_example()
        .unwrap();
    let shown = config.show().replace(CRC32_PATH, "gone.toml");
    let again = Scenario::from_text("shown.toml", &shown).unwrap().resolve().unwrap().to_json();
    assert_eq!(again["link"]["sequence_bits"], 8);
    assert_eq!(again["link"]["protocol"]["text"], CRC32);
}

#[test]
fn the_fidelities_agree_under_another_protocol() {
    let keys = [
        "workload.operations={message=1,load=1,store=1,atomic=1,multicast_store=1,ld_reduce=1}",
        "fault=[{kind='flip',target='gpu1.link0',packet=3,bits=[2]},{kind='flip',target='sw0.port2',packet=9,bits=[130]}]",
    ];
    let run = |protocol, fidelity| {
        let config = traffic(protocol, &[keys[0], keys[1], fidelity]).unwrap();
        let report = Fabric::with_data(&config, |_| None).run(|_| ControlFlow::Continue(()));
        assert_eq!(report.status, nvlsim_fabric::Status::Ok, "{:?}", report.messages);
        ["latency_mean_cycles", "accepted_load", "crc_errors"]
            .map(|name| report.metric(name).unwrap())
    };
    let own = run(CRC32, "link.fidelity=packet");
    assert_eq!((own, own[2].as_f64()), (run(CRC32, "link.fidelity=bit"), Some(2.0)));
    assert_ne!(own, run(DEFAULT, "link.fidelity=packet"));
}
