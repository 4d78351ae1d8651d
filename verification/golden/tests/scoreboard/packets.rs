//! Devices that are watched as transactions: what each fault is called, resets, waivers and verdicts.

use std::collections::VecDeque;

use nvlsim_golden::{Event, Rule, Scoreboard, Verdict};
use nvlsim_link_layer::{Command, Transaction};
use nvlsim_rtl_model::Random;

use crate::cases::*;

/// Writes that differ only in their tags, which is the hardest stream to diagnose.
fn write(tag: u16) -> Transaction {
    Transaction { tag, length: 16, data: vec![7; 16], ..Transaction::new(Command::Write) }
}

/// A run in which `sent` goes in from cycle 0, and comes out from cycle 5 as `fault` leaves it.
fn run(text: &str, sent: &[Transaction], fault: impl FnOnce(&mut Vec<Transaction>)) -> Verdict {
    let (mut scoreboard, mut delivered) = (Scoreboard::new(&bench(text)), sent.to_vec());
    fault(&mut delivered);
    for cycle in 0..sent.len() + 10 {
        let events =
            [(1, cycle.checked_sub(5).and_then(|at| delivered.get(at))), (0, sent.get(cycle))];
        for (port, it) in events.into_iter().filter_map(|(port, it)| Some((port, it?))) {
            scoreboard.observe(cycle as u64, port, Event::Transaction(it.clone()));
        }
    }
    scoreboard.finish(1000)
}

fn fifo(fault: impl FnOnce(&mut Vec<Transaction>)) -> Verdict {
    run(example(FIFO), &(0..200).map(write).collect::<Vec<_>>(), fault)
}

#[test]
fn a_mismatch_says_all_that_is_needed_to_find_it() {
    let verdict = fifo(|out| out[20].data[3] = 0x87);
    assert_eq!(
        report(&verdict),
        "FAIL: 200 compared, 0 outstanding, 1 finding, 0 waived
mismatch at cycle 25 on deliver: A field differs from the expected value.
  packet:   write 0->0 vc 0 tag 20 length 16 at 0x0 data 0707070707070707...
  field:    data[3]
  expected: 0x07
  actual:   0x87
  note:     1 of 16 bytes differ; the expected one passed send at cycle 20
  before:   cycle 21: write 0->0 vc 0 tag 16 length 16 at 0x0 data 0707070707070707...
            cycle 22: write 0->0 vc 0 tag 17 length 16 at 0x0 data 0707070707070707...
            cycle 23: write 0->0 vc 0 tag 18 length 16 at 0x0 data 0707070707070707...
            cycle 24: write 0->0 vc 0 tag 19 length 16 at 0x0 data 0707070707070707..."
    );
}

#[test]
fn each_fault_is_one_finding_of_its_own_name() {
    assert_passes(&fifo(|_| {}), 200);
    let mut random = Random::new(1, "faults");
    let varied: Vec<_> =
        (0..200).map(|_| Transaction { vc: 0, ..transaction(&mut random) }).collect();
    let stranger =
        Transaction { tag: 999, source: 9, address: 64, ..Transaction::new(Command::Read) };
    for sent in [varied, (0..200).map(write).collect()] {
        let check = |rule, field, fault: &dyn Fn(&mut Vec<Transaction>)| {
            assert_eq!(only(&run(example(FIFO), &sent, fault), rule, field).time, 25);
        };
        check(Rule::Mismatch, "vc", &|out| out[20].vc = 1);
        check(Rule::Mismatch, "address", &|out| out[20].address ^= 1 << 63);
        check(Rule::Mismatch, "tag", &|out| out[20].tag ^= 1);
        check(Rule::Mismatch, "tag", &|out| out[20].tag ^= 16);
        check(Rule::Mismatch, "command", &|out| {
            out[20] = Transaction {
                command: Command::ALL[(out[20].command as usize + 1) % 13],
                ..stranger.clone()
            }
        });
        check(Rule::DroppedPacket, "", &|out| drop(out.drain(20..23)));
        check(Rule::DuplicatePacket, "", &|out| out.insert(20, out[17].clone()));
        check(Rule::UnexpectedPacket, "", &|out| out.insert(20, stranger.clone()));
        check(Rule::ChannelOrder, "order", &|out| out.swap(20, 21));
        check(Rule::ChannelOrder, "order", &|out| out[20..24].rotate_right(1));
        check(Rule::ChannelOrder, "order", &|out| out[20..40].rotate_left(1));
    }
}

#[test]
fn only_the_promised_order_is_checked() {
    let sent = [write(0), Transaction { vc: 200, tag: 60_000, ..write(1) }, write(2)];
    let order = |order, other| {
        run(&format!("order = '{order}'\n{}", example(FIFO)), &sent, |out| out.swap(0, other))
    };
    assert_passes(&order("channel", 1), 3);
    assert_passes(&order("none", 2), 3);
    only(&order("all", 1), Rule::ChannelOrder, "order");
    only(&order("channel", 2), Rule::ChannelOrder, "order");
}

#[test]
fn bytes_that_are_not_enabled_are_free() {
    let sent = [Transaction { enables: Some(0xfffd), ..write(0) }];
    assert_passes(&run(example(FIFO), &sent, |out| out[0].data[1] = 9), 1);
    only(&run(example(FIFO), &sent, |out| out[0].data[2] = 9), Rule::Mismatch, "data[2]");
}

#[test]
fn a_fixed_latency_is_an_option() {
    let exact = |latency| format!("cycle_exact = true\nlatency = {latency}\n{}", example(FIFO));
    assert_passes(&run(&exact(5), &[write(0)], |_| {}), 1);
    assert_eq!(only(&run(&exact(4), &[write(0)], |_| {}), Rule::Timing, "latency").actual, "5");
}

#[test]
fn an_empty_or_unfinished_run_fails() {
    only(&run(example(FIFO), &[], |_| {}), Rule::NothingCompared, "");
    let verdict = fifo(|out| out.truncate(190));
    assert!(only(&verdict, Rule::Outstanding, "outstanding").packet.contains("tag 190"));
    assert_eq!(verdict.outstanding, 10);
}

#[test]
fn a_lasting_fault_is_counted_and_listed_ten_times() {
    let verdict = fifo(|out| out.iter_mut().for_each(|it| it.source = 1));
    assert_eq!((verdict.failures, verdict.findings.len()), (200, 10));
    assert!(verdict.to_string().contains("190 not listed"));
}

#[test]
fn a_reset_forgets_what_was_in_flight_in_its_own_instance() {
    let bench = bench(example(FIFO));
    let mut both = [Scoreboard::new(&bench), Scoreboard::new(&bench)];
    both.iter_mut().for_each(|it| it.observe(100, 0, Event::Transaction(write(0))));
    both[0].observe(101, 1, Event::Transaction(write(8)));
    both[0].reset(101);
    both[0].observe(101, 0, Event::Transaction(write(9)));
    for scoreboard in &mut both {
        scoreboard.observe(102, 0, Event::Transaction(write(1)));
        scoreboard.observe(103, 1, Event::Transaction(write(1)));
    }
    assert_passes(&both[0].finish(104), 1);
    only(&both[1].finish(104), Rule::DroppedPacket, "");
}

#[test]
fn a_reset_excuses_a_packet_only_if_the_test_goes_on() {
    let ending = |goes_on: bool| {
        let mut scoreboard = Scoreboard::new(&bench(example(FIFO)));
        for (cycle, port, tag) in [(1, 0, 0), (2, 1, 0), (3, 0, 1)] {
            scoreboard.observe(cycle, port, Event::Transaction(write(tag)));
        }
        (900..903).for_each(|cycle| scoreboard.reset(cycle));
        if goes_on {
            (0..2).for_each(|port| scoreboard.observe(903, port, Event::Transaction(write(2))));
        }
        scoreboard.finish(910)
    };
    assert_passes(&ending(true), 2);
    assert_eq!(ending(true).unchecked, ["1 in flight at a reset"]);
    let stalled = ending(false);
    let finding = only(&stalled, Rule::Outstanding, "outstanding");
    assert_eq!((finding.time, stalled.outstanding, stalled.unchecked.len()), (900, 1, 0));
}

#[test]
fn a_pass_names_idle_ports_and_data_that_was_never_given() {
    let empty = || Event::Transaction(Transaction::new(Command::Write));
    assert_eq!(
        switch([(0, empty()), (2, empty())]).to_string(),
        "PASS: 1 compared, 0 outstanding, 0 findings, 0 waived
  unchecked: in1, out1, in0_credits, out1_credits, where nothing passed
  unchecked: data, as no transaction had both `data` and a `length`"
    );
}

#[test]
fn enables_beyond_the_length_have_no_meaning() {
    let sent = [u128::MAX, 0xf_00ff].map(|it| Transaction { enables: Some(it), ..write(0) });
    let delivered =
        |second| run(example(FIFO), &sent, |out| (out[0].enables, out[1].enables) = (None, second));
    assert_passes(&delivered(Some(0xff)), 2);
    only(&delivered(Some(0x1ff)), Rule::Mismatch, "enables");
}

#[test]
fn findings_can_be_taken_as_the_run_goes() {
    let mut scoreboard = Scoreboard::new(&bench(example(FIFO)));
    scoreboard.observe(3, 0, Event::Unknown { signal: "valid".into() });
    scoreboard.advance(4);
    let finding = scoreboard.take_finding().unwrap();
    assert_eq!((finding.rule, &*finding.field), (Rule::UnknownValue, "valid"));
    assert_eq!(scoreboard.take_finding(), None);
    scoreboard.reset(5);
    assert_eq!(scoreboard.finish(6).findings[0], finding);
}

#[test]
fn waivers_cover_their_rule_port_and_time_and_are_counted() {
    let waived = |keys: &str| {
        let text = format!("{}[[waiver]]\nreason = 'known'\n{keys}", example(FIFO));
        run(&text, &[write(0), write(1)], |out| out[1].source = 1)
    };
    assert_eq!(
        waived("rule = 'mismatch'\nport = 'deliver'\nfrom = 6\nto = 6").to_string(),
        "PASS: 2 compared, 0 outstanding, 0 findings, 1 waived\n  waived 1 of mismatch: known"
    );
    for keys in [
        "rule = 'misroute'",
        "rule = 'mismatch'\nport = 'send'",
        "rule = 'mismatch'\nfrom = 7",
        "rule = 'mismatch'\nto = 5",
    ] {
        let verdict = waived(keys);
        only(&verdict, Rule::Mismatch, "source");
        assert!(verdict.to_string().contains("unused waiver of mis"));
    }
}

#[test]
fn a_monitor_that_is_miswired_is_told() {
    let packet = || Event::Transaction(write(0));
    let long = Transaction { length: 129, data: vec![7; 129], enables: Some(!0), ..write(0) };
    for (cycle, port, event, field) in [
        (9, 0, Event::Transaction(long), "length"),
        (9, 2, packet(), "port"),
        (3, 0, packet(), "cycle"),
        (9, 0, Event::Flit(vec![0; 16]), "carries"),
    ] {
        let mut scoreboard = Scoreboard::new(&bench(example(FIFO)));
        [1, 0].into_iter().for_each(|port| scoreboard.observe(4, port, packet()));
        scoreboard.observe(cycle, port, event);
        only(&scoreboard.finish(10), Rule::BadEvent, field);
    }
}

/// Each event is a port of the manual's switch, and has a cycle of its own.
fn switch(events: impl IntoIterator<Item = (usize, Event)>) -> Verdict {
    let mut scoreboard = Scoreboard::new(&bench(example(SWITCH)));
    (0..).zip(events).for_each(|(cycle, (port, event))| scoreboard.observe(cycle, port, event));
    scoreboard.finish(0)
}

fn to(destination: u16, tag: u16) -> Event {
    Event::Transaction(Transaction { destination, ..write(tag) })
}

#[test]
fn a_switch_must_follow_its_table() {
    let finding = only(&switch([(0, to(2, 0)), (3, to(2, 0))]), Rule::Misroute, "port");
    assert_eq!([finding.expected, finding.actual], ["out0", "out1"]);
    only(
        &switch([(0, to(0, 0)), (0, to(0, 1)), (2, to(0, 1)), (3, to(0, 0))]),
        Rule::Misroute,
        "port",
    );
    only(&switch([(0, to(2, 0)), (3, to(3, 0))]), Rule::Mismatch, "destination");
    only(&switch([(0, to(2, 0)), (2, to(2, 0)), (3, to(2, 0))]), Rule::DuplicatePacket, "");
    only(&switch([(0, to(4, 0)), (0, to(0, 0)), (2, to(0, 0))]), Rule::NoRoute, "destination");
}

#[test]
fn any_interleaving_of_inputs_passes_even_when_packets_are_alike() {
    let mut random = Random::new(1, "interleave");
    for _ in 0..300 {
        let mut queues =
            [0, 1].map(|_| (0..12).map(|_| to(0, random.below(2) as u16)).collect::<VecDeque<_>>());
        let mut events: Vec<_> =
            (0..24).map(|at| (at % 2, queues[at % 2][at / 2].clone())).collect();
        while events.len() < 48 {
            events.extend(queues[random.below(2) as usize].pop_front().map(|it| (2, it)));
        }
        assert_passes(&switch(events), 24);
    }
}

#[test]
fn credits_on_wires_of_their_own_are_counted() {
    // `out1` has 20 credits, and a write takes two.
    let with = |writes: u16, vc, count| {
        let write = |tag| [(1, to(1, tag)), (3, to(1, tag))];
        let first = (0..10).flat_map(write).chain([(5, Event::Credit { vc, count })]);
        switch(first.chain((10..writes).flat_map(write)))
    };
    assert_passes(&with(20, 0, 20), 20);
    assert_eq!(only(&with(11, 0, 1), Rule::CreditOverrun, "credits").port, "out1");
    assert_eq!(only(&with(10, 0, 21), Rule::CreditSurplus, "credits").port, "out1_credits");
    only(&with(10, 2, 1), Rule::Malformed, "vc");
}

#[test]
fn a_credit_may_stand_for_a_packet_or_several_flits_and_a_pool_is_shared() {
    let most = |link: &str| {
        let text =
            example(SWITCH).replace("buffer_flits = 32", link).replace(", buffer_flits = 20", "");
        let mut scoreboard = Scoreboard::new(&bench(&text));
        (0..100).position(|tag: u16| {
            let write = Transaction { vc: (tag > 5).into(), ..write(tag) };
            scoreboard.observe(tag.into(), 0, Event::Transaction(write));
            scoreboard.advance(u64::from(tag) + 1);
            scoreboard.take_finding().is_some()
        })
    };
    assert_eq!(most("buffer_packets = 3"), Some(3));
    assert_eq!(most("buffer_flits = 17, credit_flits = 4"), Some(4));
    assert_eq!(most("buffer_flits = 8, shared_flits = 6"), Some(6 + 5));
    assert_eq!(most("buffer_flits = 8, announces_credits = true"), Some(0));
}
