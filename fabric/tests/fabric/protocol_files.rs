//! What a protocol file means, and how a bad one is refused.

use nvlsim_fabric::parse_protocol;
use nvlsim_link_layer::*;

const DEFAULT: &str = include_str!("../../../examples/protocols/default.toml");
pub const CRC32: &str = include_str!("../../../examples/protocols/crc32.toml");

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
