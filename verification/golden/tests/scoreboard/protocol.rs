//! The protocol rules, on scripts of flits in both example formats.

use nvlsim_golden::{Event, Limits, LinkChecker, Rule, Scoreboard, Verdict, Way};
use nvlsim_link_layer::{Command, Encoder, Item, Protocol, Status, Transaction};

use crate::cases::*;

const TX: usize = 0;
const RX: usize = 1;

/// The two directions of one end. Each flit has a cycle of its own.
struct Script {
    scoreboard: Scoreboard,
    encoders: [Encoder; 2],
    statuses: [Status; 2],
    cycle: u64,
}

/// A message of four flits.
fn message(tag: u16) -> Transaction {
    Transaction { tag, length: 48, data: vec![tag as u8; 48], ..Transaction::new(Command::Message) }
}

impl Script {
    fn flits(&mut self, port: usize, item: &Item) -> Vec<u8> {
        let mut stream = Vec::new();
        self.encoders[port].encode(item, self.statuses[port], &mut stream);
        stream
    }

    fn show(&mut self, port: usize, event: Event) -> &mut Self {
        self.cycle += 1;
        self.scoreboard.observe(self.cycle, port, event);
        self
    }

    fn raw(&mut self, port: usize, stream: &[u8]) -> &mut Self {
        stream.chunks(16).fold(self, |script, flit| script.show(port, Event::Flit(flit.into())))
    }

    fn item(&mut self, port: usize, item: Item) -> &mut Self {
        let stream = self.flits(port, &item);
        self.raw(port, &stream)
    }

    fn packet(&self, it: &Transaction) -> Item {
        Item::Packet(it.packet(self.scoreboard.bench().protocol()).unwrap())
    }

    fn send(&mut self, port: usize, it: Transaction) -> &mut Self {
        self.item(port, self.packet(&it)).item(port, Item::Idle)
    }

    fn messages(&mut self, port: usize, tags: impl IntoIterator<Item = u16>) -> &mut Self {
        tags.into_iter().fold(self, |script, tag| script.send(port, message(tag)))
    }

    /// A message with one bit of its data flipped.
    fn garble(&mut self, port: usize, tag: u16) -> &mut Self {
        let mut stream = self.flits(port, &self.packet(&message(tag)));
        stream[20] ^= 1;
        self.raw(port, &stream).item(port, Item::Idle)
    }

    fn status(&mut self, port: usize, ack: u16, credits: u32) -> &mut Self {
        self.statuses[port] = Status { ack, vc: 0, credits };
        self.item(port, Item::Idle)
    }

    fn replay(&mut self, port: usize, start: u16) -> &mut Self {
        let status = self.statuses[port];
        self.item(port, Item::Idle).item(port, Item::ReplayStart(start));
        self.statuses[port] = Status { vc: 1, credits: 0, ..status };
        self.item(port, Item::Idle).status(port, status.ack, status.credits)
    }
}

fn play(text: &str, steps: impl Fn(&mut Script) -> &mut Script) -> [Verdict; 2] {
    protocols().map(|protocol| {
        let bench = bench(&(protocol + text));
        let encoders = [(); 2].map(|()| Encoder::new(bench.protocol()));
        let scoreboard = Scoreboard::new(&bench);
        let mut script = Script { scoreboard, encoders, statuses: Default::default(), cycle: 0 };
        steps(&mut script).scoreboard.finish(0)
    })
}

#[track_caller]
fn fires(rule: Rule, field: &str, steps: impl Fn(&mut Script) -> &mut Script) {
    for verdict in play(example(WIRE), steps) {
        only(&verdict, rule, field);
    }
}

#[track_caller]
fn passes(packets: u64, steps: impl Fn(&mut Script) -> &mut Script) {
    for verdict in play(example(WIRE), steps) {
        assert_passes(&verdict, packets);
    }
}

#[test]
fn credits_are_spent_once_and_only_when_in_hand() {
    passes(9, |it| {
        it.messages(TX, 0..8).replay(TX, 0).messages(TX, 0..8).status(RX, 1, 4).messages(TX, [8])
    });
    fires(Rule::CreditOverrun, "credits", |it| {
        it.messages(TX, 0..8).status(RX, 1, 3).messages(TX, [8])
    });
    fires(Rule::CreditSurplus, "credits", |it| {
        it.messages(RX, [0]).status(TX, 1, 5).messages(RX, [1]).status(TX, 2, 9)
    });
    fires(Rule::CreditRegress, "credits", |it| {
        it.messages(RX, [0]).status(TX, 1, 4).status(TX, 1, 3)
    });
}

#[test]
fn the_credits_in_a_replay_request_may_be_used() {
    fn requested(script: &mut Script, credits: u32) -> &mut Script {
        script.messages(TX, 0..8).garble(RX, 0).statuses[RX].credits = credits;
        script.item(RX, Item::ReplayRequest).messages(TX, [8])
    }
    passes(9, |it| requested(it, 4));
    fires(Rule::CreditOverrun, "credits", |it| requested(it, 3));
}

#[test]
fn a_credit_that_comes_after_the_header_is_too_late() {
    fires(Rule::CreditOverrun, "credits", |it| {
        let packet = it.packet(&message(8));
        let stream = it.messages(TX, 0..8).flits(TX, &packet);
        it.raw(TX, &stream[..16]).status(RX, 1, 4).raw(TX, &stream[16..]).item(TX, Item::Idle)
    });
}

#[test]
fn an_acknowledgement_stays_within_what_has_arrived() {
    passes(2, |it| it.messages(RX, 0..2).status(TX, 2, 0));
    fires(Rule::AckOfUnsent, "ack", |it| it.messages(RX, 0..2).status(TX, 3, 0).status(TX, 3, 4));
    fires(Rule::AckRegress, "ack", |it| it.messages(RX, 0..2).status(TX, 2, 0).status(TX, 1, 0));
}

#[test]
fn a_replay_may_start_from_any_acknowledgement_that_its_sender_may_know() {
    for start in 0..=2 {
        passes(5, |it| {
            it.messages(TX, 0..4).status(RX, 2, 0).replay(TX, start).messages(TX, start..5)
        });
    }
    passes(4, |it| {
        it.messages(TX, 0..3).replay(TX, 0).messages(TX, [0]).replay(TX, 0).messages(TX, 0..4)
    });
    for start in [3, 5] {
        fires(Rule::SequenceGap, "sequence", |it| {
            it.messages(TX, 0..4).status(RX, 2, 0).replay(TX, start)
        });
    }
    fires(Rule::ReplayOrder, "sequence", |it| {
        it.messages(TX, 0..2).status(RX, 2, 0).replay(TX, 2).replay(TX, 1)
    });
}

#[test]
fn a_replay_resends_the_same_packets_in_order() {
    fires(Rule::ReplayOrder, "sequence", |it| {
        it.messages(TX, 0..4).replay(TX, 0).messages(TX, [0, 2, 1, 3])
    });
    fires(Rule::ReplayOrder, "source", |it| {
        it.messages(TX, [0]).replay(TX, 0).send(TX, Transaction { source: 1, ..message(0) })
    });
    fires(Rule::ReplayCredits, "credit_vc", |it| {
        it.messages(TX, [0]).item(TX, Item::ReplayStart(0)).status(TX, 0, 0).messages(TX, [0])
    });
}

#[test]
fn the_replay_buffer_and_the_sequence_numbers_limit_what_is_unacknowledged() {
    let small = example(WIRE).replace("vcs", "replay_flits = 12, vcs");
    for verdict in play(&small, |it| it.messages(TX, 0..3).status(RX, 1, 0).messages(TX, 3..6)) {
        assert_eq!(only(&verdict, Rule::ReplayOverflow, "unacknowledged flits").actual, "16");
    }
    let deep = example(WIRE).replace("32", "9000");
    let [wide, narrow] = play(&deep, |it| it.messages(TX, 0..300));
    assert_passes(&wide, 300);
    assert_eq!(only(&narrow, Rule::ReplayOverflow, "unacknowledged packets").actual, "256");
}

#[test]
fn only_a_port_after_error_injection_may_fail_its_crc() {
    passes(2, |it| it.messages(RX, [0]).garble(RX, 1).replay(RX, 0).messages(RX, 0..2));
    fires(Rule::BadCrc, "crc", |it| {
        it.messages(TX, [0]).garble(TX, 1).replay(TX, 0).messages(TX, 0..2)
    });
    fires(Rule::CrcIgnored, "ack", |it| it.messages(RX, [0]).garble(RX, 1).status(TX, 2, 8));
    fires(Rule::Malformed, "vc", |it| it.send(TX, Transaction { vc: 2, ..message(0) }));
}

#[test]
fn a_receiver_delivers_each_good_packet_once() {
    let receiver = example(WIRE).replace("wire", "link").replace(
        "true },",
        "true, to = 'out' },\n{ name = 'out', direction = 'out', carries = 'transactions' },",
    );
    let deliver = |tags: &[u16], replays: bool| {
        play(&receiver, |it| {
            it.messages(RX, [0]).garble(RX, 1);
            if replays {
                it.replay(RX, 0).messages(RX, 0..2);
            }
            tags.iter().fold(it, |it, &tag| it.show(2, Event::Transaction(message(tag))))
        })
    };
    for format in 0..2 {
        assert_passes(&deliver(&[0, 1], true)[format], 2);
        only(&deliver(&[0, 0, 1], true)[format], Rule::DuplicatePacket, "");
        only(&deliver(&[0, 1, 2, 3], false)[format], Rule::CrcIgnored, "");
    }
}

#[test]
fn a_lone_transmitter_is_done_when_its_packets_are_acknowledged() {
    let transmitter = example(WIRE).replace("wire", "link").replace(
        "true },",
        "true },\n{ name = 'in', direction = 'in', carries = 'transactions', to = 'tx' },",
    );
    let acknowledged = |ack| {
        play(&transmitter, |it| {
            it.show(2, Event::Transaction(message(0))).messages(TX, [0]).status(RX, ack, 0)
        })
    };
    for format in 0..2 {
        assert_passes(&acknowledged(1)[format], 1);
        only(&acknowledged(0)[format], Rule::Outstanding, "unacknowledged");
    }
}

#[test]
fn the_checker_also_takes_decoded_items() {
    let protocol = Protocol::default();
    let mut checker =
        LinkChecker::new(&protocol, ["up", "down"].map(|name| Way::new(name, Limits::new(1, 7))));
    let packet = Item::Packet(message(0).packet(&protocol).unwrap());
    assert!(checker.item(0, 0, &packet));
    checker.status(1, 1, Status { ack: 0, vc: 0, credits: 4 });
    assert!(!checker.item(2, 0, &Item::ReplayStart(0)) && !checker.item(3, 0, &packet));
    assert!(checker.item(4, 0, &packet) && checker.take_finding().is_none());
    checker.item(5, 0, &packet);
    assert_eq!(checker.take_finding().map(|it| (it.rule, it.time)), Some((Rule::CreditOverrun, 5)));
    checker.reset();
    assert!(checker.item(6, 0, &packet) && checker.take_finding().is_none());
    assert_eq!(checker.packets(), 4);
}
