//! The wire format: what is encoded is decoded, and the protocol document's example is exact.

use nvlsim_link_layer::*;
use nvlsim_rtl_model::{Element, Op, Random};

const DOCUMENT: &str = include_str!("../../docs/link-protocol.md");

fn random_packet(format: &Format, random: &mut Random) -> Packet {
    let command = Command::ALL[random.below(Command::ALL.len() as u64) as usize];
    let unit = random.bits() >> random.below(40) >> 4 << 4;
    let (address, length) = match random.below(2) {
        _ if command.acknowledges() => (unit, 1 + random.below(31)),
        0 if command.stores() => (unit + random.below(16), 1 + random.below(112)),
        _ => (unit, 16 * (1 + random.below(16))),
    };
    let data = command
        .carries_data()
        .then(|| (0..length).map(|_| random.bits() as u8).collect::<Vec<_>>());
    let enables = u128::from(random.bits()) << 64 | u128::from(random.bits() | 1);
    let packet = if command.stores() && length <= 112 && random.below(2) == 0 {
        format.masked_store(command, address, enables % (1 << length), data.as_deref()).unwrap()
    } else {
        format.packet(command, address, length as u16).carrying(data.map(Payload::from))
    };
    let op = match Op::ALL.get(random.below(Op::ALL.len() as u64 + 2) as usize) {
        Some(&op) => AtomicOp::Reduce(op),
        None => [AtomicOp::Exchange, AtomicOp::CompareAndSwap][random.below(2) as usize],
    };
    packet
        .from(random.below(4096) as u16)
        .to(random.below(4096) as u16)
        .tagged(random.below(1024) as u16)
        .on_vc(random.below(8) as u8)
        .operating(Element::ALL[random.below(Element::ALL.len() as u64) as usize], op)
}

fn header_of(flits: &[u8]) -> u128 {
    u128::from_be_bytes(*flits.first_chunk().unwrap())
}

#[test]
fn every_item_survives_the_wire() {
    let mut random = Random::new(1, "codec");
    for (flit_bytes, overhead) in [(16, 1), (64, 1), (16, 4)] {
        let mut params = LinkParams::default();
        params.flit_bytes = flit_bytes;
        let protocol = params.wire_format();
        let format = protocol.format().with_overhead(Command::Write, overhead);
        let (mut encoder, decoder) = (Encoder::new(&protocol), Decoder::new(&protocol));
        let (mut previous, mut credits) = (Vec::new(), u32::MAX - 1000);
        for _ in 0..5_000 {
            let item = match random.below(8) {
                0 => Item::Idle,
                1 => Item::ReplayRequest,
                2 => Item::ReplayStart(random.below(1024) as u16),
                _ => Item::Packet(random_packet(&format, &mut random)),
            };
            let last_credits = credits;
            credits = credits.wrapping_add(random.below(256) as u32);
            let status =
                Status { ack: random.below(1024) as u16, vc: random.below(8) as u8, credits };
            let mut flits = Vec::new();
            encoder.encode(&item, status, &mut flits);

            let (header, payload) = flits.split_at(format.flit_bytes());
            assert_eq!(protocol.layout().crc.get(header), protocol.crc(&previous, header));
            assert_eq!(decoder.payload_flits(header) * format.flit_bytes(), payload.len());
            assert_eq!(decoder.status(header, |_| last_credits), status);
            assert_eq!(decoder.item(header, payload), Ok(item));
            previous = payload.to_vec();
        }
    }
}

#[test]
fn a_store_with_holes_and_no_data_keeps_its_shape() {
    let format = Format::new(16);
    let store = format.masked_store(Command::Reduce, 0x40, 0xf0f0_f0ff, None).unwrap();
    let mut flits = Vec::new();
    Encoder::new(&Protocol::default()).encode(
        &Item::Packet(store.clone()),
        Status::default(),
        &mut flits,
    );
    let Ok(Item::Packet(decoded)) =
        Decoder::new(&Protocol::default()).item(&flits[..16], &flits[16..])
    else {
        panic!("it was not decoded");
    };
    assert_eq!((store.flits(), decoded.carrying(None)), (2 + 1 + 2, store));
}

#[test]
fn noise_is_refused_or_decoded_without_a_panic() {
    let (decoder, mut random) = (Decoder::new(&Protocol::default()), Random::new(1, "noise"));
    let refused = (0..100_000).filter(|_| {
        let header = &[random.bits(), random.bits()].map(u64::to_be_bytes).concat();
        let payload: Vec<u8> =
            (0..decoder.payload_flits(header) * 16).map(|_| random.bits() as u8).collect();
        decoder.item(header, &payload).is_err()
    });
    assert!(refused.count() > 50_000);
}

#[test]
fn the_document_gives_every_field_and_a_true_example() {
    for field in Protocol::default().fields() {
        let row = format!("| {}:{} | `{}` |", field.low + field.width - 1, field.low, field.name);
        assert!(DOCUMENT.contains(&row), "{row}");
    }
    let format = Format::new(16);
    let write = format.packet(Command::Write, 0x1004, 4).from(1).to(2).tagged(3);
    let (mut encoder, mut flits) = (Encoder::new(&Protocol::default()), Vec::new());
    for item in
        [Item::Packet(write.carrying(Some(vec![0xde, 0xad, 0xbe, 0xef].into()))), Item::Idle]
    {
        encoder.encode(&item, Status { ack: 5, vc: 1, credits: 300 }, &mut flits);
    }
    let flits: Vec<String> =
        flits.chunks(16).map(|flit| format!("{:032x}", header_of(flit))).collect();
    assert!(flits.iter().all(|flit| DOCUMENT.contains(flit)), "{flits:#?}");
}
