//! A framed link: how long records hold it, and when they arrive.

use nvlsim_link_layer::{Command, Envelope, Format, Framing, Packet, Stall};
use nvlsim_rtl_model::Time;

use crate::bench::{Bench, Setup};

/// Sixteen bytes a nanosecond, in packets like PCIe's.
fn framed() -> Setup {
    let mut setup = Setup::default();
    let [write, read, completion] =
        [(256, 24), (512, 24), (128, 20)].map(|(limit, overhead)| Envelope::new(limit, overhead));
    let mut framing = Framing::new(write, read, completion);
    framing.granule = 4;
    setup.params.framing = Some(framing);
    setup
}

fn run(setup: &Setup, script: Vec<Packet>) -> Bench {
    let mut bench = Bench::new(setup, [script, Vec::new()]);
    bench.finish();
    bench
}

#[test]
fn records_take_the_slots_of_their_packets_and_no_part_of_a_slot_is_lost() {
    for (command, length, bytes) in [
        (Command::Write, 4096, 16 * 280),
        (Command::Write, 257, 260 + 2 * 24),
        (Command::Write, 1, 4 + 24),
        (Command::Read, 4096, 8 * 24),
        (Command::Read, 32, 24),
        (Command::ReadResponse, 512, 4 * 148),
        (Command::WriteAck, 6, 0),
    ] {
        let bench = run(&framed(), vec![Format::new(16).packet(command, 0, length); 160]);
        let (link, now) = (bench.link(0), bench.simulation.now());
        assert_eq!(link.counters().tx_flits, 10 * bytes, "{command:?} {length}");
        let empty = [Stall::Idle, Stall::Credits, Stall::ReplayBuffer, Stall::LinkState];
        let empty: u64 = empty.map(|stall| link.empty_slots(now, stall)).iter().sum();
        assert_eq!(Time::from_ns(10 * bytes + empty), now);
    }
}

#[test]
fn a_burst_takes_the_slots_of_the_packets_that_it_stands_for() {
    let mut setup = framed();
    setup.params.framing.as_mut().unwrap().ack_bytes = 30;
    let (format, slots) =
        (Format::new(16), |script| run(&setup, script).link(0).counters().tx_flits);
    for command in [Command::Write, Command::Read, Command::ReadResponse, Command::WriteAck] {
        for (packet, bytes) in [(128, 2048), (128, 1100), (128, 129), (1024, 4000), (4096, 48)] {
            let singly = (0..bytes).step_by(packet).map(|start| packet.min(bytes - start) as u16);
            let singly = singly.map(|length| format.packet(command, 0, length)).collect();
            let burst = format.clone().in_bursts(packet as u64, 1).access(command, 0, bytes as u64);
            assert_eq!(slots(vec![burst]), slots(singly), "{command:?} {packet} {bytes}");
        }
    }
}

#[test]
fn a_relay_has_a_burst_with_its_first_packet_and_an_endpoint_with_its_last() {
    let format = Format::new(16);
    let arrival = |relays, packet| {
        let mut setup = framed();
        setup.params.relays = relays;
        run(&setup, vec![packet]).received(1)[0].0
    };
    let burst = format.clone().in_bursts(256, 1).access(Command::Write, 0, 4096);
    let [first, all] = [256, 4096].map(|length| format.packet(Command::Write, 0, length));
    assert_eq!(arrival([false, true], burst.clone()), arrival([false; 2], first));
    assert_eq!(arrival([true, false], burst), arrival([false; 2], all));
}
