//! Link ends with flits for pins: with each other through errors, and with a peer that breaks rules.

use nvlsim_link_layer::*;
use nvlsim_rtl_model::Random;

use crate::protocols;

fn message(protocol: &Protocol, vc: u8, number: u64, units: u16) -> Packet {
    let data = (0..units * 16).map(|n| (u64::from(n) + number) as u8).collect();
    let fields = Transaction::new(Command::Message);
    let message = Transaction { vc, address: number * 16, length: units * 16, data, ..fields };
    message.packet(protocol).unwrap()
}

fn link(protocol: &Protocol) -> FlitLink {
    let mut params = FlitLinkParams::default();
    params.replay_timeout_cycles = 100;
    FlitLink::new(protocol, params).unwrap()
}

#[test]
fn every_packet_arrives_once_and_in_order_through_errors_and_stalls() {
    const PACKETS: u64 = 600;
    for protocol in protocols::all() {
        let mut random = Random::new(1, "errors");
        let packet = |n: u64| message(&protocol, (n % 3 % 2) as u8, n, (n * 7 % 17) as u16);
        let mut ends = [link(&protocol), link(&protocol)];
        let (mut sent, mut got, mut wires) = ([0; 2], [0; 2], [None, None::<Vec<u8>>]);
        for _ in 0..30_000 {
            let arriving = wires.clone();
            for (side, end) in ends.iter_mut().enumerate() {
                if sent[side] < PACKETS && end.can_send(&packet(sent[side])) {
                    end.send(packet(sent[side])).unwrap();
                    sent[side] += 1;
                }
                let mut flit = end.step(arriving[side].as_deref()).to_vec();
                if random.below(100) == 0 {
                    flit[random.below(protocol.flit_bytes() as u64) as usize] ^=
                        1 << random.below(8);
                }
                wires[1 - side] = Some(flit);
                if let Some(arrived) = (random.below(8) == 0).then(|| end.receive()).flatten() {
                    assert_eq!(arrived, packet(got[side]));
                    end.release(arrived.vc(), arrived.flits()).unwrap();
                    got[side] += 1;
                }
                assert_eq!(end.violation(), None);
            }
            if got == [PACKETS; 2] && ends.iter().all(FlitLink::is_at_rest) {
                break;
            }
        }
        assert_eq!(got, [PACKETS; 2], "{protocol:?}");
        assert!(ends.iter().all(|end| end.is_at_rest() && end.counters().replay_flits > 0));
    }
}

fn after(items: &[(Item, Status)]) -> FlitLink {
    let protocol = Protocol::default();
    let (mut end, mut encoder, mut flits) = (link(&protocol), Encoder::new(&protocol), Vec::new());
    end.send(message(&protocol, 0, 0, 2)).unwrap();
    for (item, status) in items.iter().chain([&(Item::Idle, items[items.len() - 1].1)]) {
        encoder.encode(item, *status, &mut flits);
    }
    flits.chunks(16).for_each(|flit| _ = end.step(Some(flit)));
    end
}

#[test]
fn a_peer_that_breaks_a_rule_is_named_and_one_at_the_limit_is_not() {
    let fault = |items: &[(Item, Status)]| after(items).violation().map(Violation::to_string);
    let idle = |ack, vc, credits| (Item::Idle, Status { ack, vc, credits });
    let packet =
        |vc, units| (Item::Packet(message(&Protocol::default(), vc, 0, units)), Status::default());
    assert_eq!(fault(&[idle(1, 0, 3)]), None);
    assert_eq!(fault(&vec![packet(1, 15); 4]), None);
    for (items, expected) in [
        (vec![idle(2, 0, 0)], "acknowledges 2, and only 0 to 1"),
        (vec![idle(1, 0, 0), idle(0, 0, 0)], "acknowledges 0, and only 1 to 1"),
        (vec![idle(0, 0, 4)], "4 credits on channel 0, and only 0 to 3"),
        (vec![idle(0, 0, 2), idle(0, 0, 1)], "1 credits on channel 0, and only 2 to 3"),
        (vec![idle(0, 2, 0)], "virtual channel 2"),
        (vec![packet(3, 1)], "virtual channel 3"),
        ([vec![packet(1, 15); 4], vec![packet(1, 0)]].concat(), "without credits"),
        (vec![(Item::ReplayStart(1024), Status::default())], "value field holds 0x400"),
    ] {
        assert!(fault(&items).is_some_and(|fault| fault.contains(expected)), "{expected}");
    }
    let mut end = after(&[idle(2, 0, 0)]);
    end.reset();
    assert!(end.violation().is_none() && end.is_at_rest());
    end.step(Some(&[0; 3]));
    assert!(matches!(end.violation(), Some(Violation::Malformed(_))));
}

#[test]
fn misuse_is_refused() {
    let (protocol, mut end) = (Protocol::default(), after(&[(Item::Idle, Status::default())]));
    assert_eq!(end.send(message(&protocol, 0, 0, 1)), Err(Unsent::Busy));
    assert!(matches!(end.send(message(&protocol, 2, 0, 1)), Err(Unsent::Invalid(_))));
    assert!(end.release(0, 1).is_err() && end.release(9, 0).is_err());
    let mut params = FlitLinkParams::default();
    params.far_buffer_flits = 16;
    let small = FlitLink::new(&protocol, params.clone()).unwrap();
    assert_eq!(
        [15, 16].map(|units| small.check(&message(&protocol, 0, 0, units)).is_ok()),
        [true, false]
    );
    params.vcs = 9;
    assert_eq!(FlitLink::new(&protocol, params).unwrap_err().field, "vcs");
}

/// Headers of random fields with good CRCs, mostly plausible so that they get far.
#[test]
fn no_stream_makes_it_panic() {
    let mut random = Random::new(1, "garbage");
    for protocol in protocols::all() {
        let (layout, decoder) = (protocol.layout(), Decoder::new(&protocol));
        let opcodes: Vec<_> = protocol.definition().opcodes.named().collect();
        let (mut end, mut previous, mut accepted) = (link(&protocol), Vec::new(), 0);
        let flit = |random: &mut Random, part| {
            let mut flit = vec![0; protocol.flit_bytes()];
            for field in protocol.fields().filter(|field| field.part == part) {
                let value = random.bits() >> random.below(64);
                field.put(&mut flit, if random.below(4) == 0 { value } else { 0 });
            }
            flit
        };
        for _ in 0..3_000 {
            let mut header = flit(&mut random, Part::Header);
            let choice = random.below(opcodes.len() as u64) as usize;
            layout.opcode.put(&mut header, opcodes[choice].1);
            if choice < 3 {
                layout.signature.put(&mut header, protocol.definition().signature);
                layout.value.put(&mut header, random.below(3) / 2);
            }
            let flits = 0..decoder.payload_flits(&header);
            let payload: Vec<u8> = flits.flat_map(|_| flit(&mut random, Part::Extension)).collect();
            let covered =
                if protocol.coverage() == Coverage::OwnPacket { &payload } else { &previous };
            let crc = protocol.crc(covered, &header);
            layout.crc.put(&mut header, crc);
            for flit in [header, payload.clone()].concat().chunks(protocol.flit_bytes()) {
                end.step(Some(flit));
            }
            previous = payload;
            while let Some(packet) = end.receive() {
                assert_eq!(protocol.check(&packet), Ok(()), "{packet:?}");
                accepted += 1;
                _ = end.send(packet);
            }
            if end.violation().is_some() {
                end.reset();
                previous.clear();
            }
        }
        assert!(accepted > 300, "{accepted}");
    }
}
