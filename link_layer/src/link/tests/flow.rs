//! A healthy link: packets, acknowledgements and credits.

use nvlsim_rtl_model::Time;

use super::Seen::Flits;
use super::{End, ns, packet, params};
use crate::{LinkParams, Stall};

#[test]
fn packets_follow_each_other_with_no_gap() {
    let mut end = End::new(&params());
    end.at(10).send(packet(3));
    // The wire is busy until 13, and takes a packet less than its lead of 1 before that.
    assert_eq!(end.link.ready_at(), ns(12) + Time::INSTANT);
    let times = [ns(11), ns(12), end.link.ready_at(), ns(20)];
    assert_eq!(times.map(|time| end.link.is_ready(time)), [false, false, true, true]);
    end.at(13).send(packet(4)).at(17).send(packet(1));
    // The next header releases a payload, and a lone header releases itself.
    assert_eq!(end.frames(), [(15, Flits(3)), (19, Flits(4)), (19, Flits(1))]);
    assert_eq!((end.link.counters().tx_packets, end.link.counters().tx_flits), (3, 8));
}

#[test]
fn a_packet_holds_whole_credits_of_its_channel_until_they_come_back() {
    let mut end = End::new(&LinkParams { credit_flits: 4, ..params() });
    end.at(10).send(packet(5).on_vc(1));
    assert_eq!([end.credits(0), end.credits(1)], [16, 8]);
    assert_eq!(end.hear_status(1, 1, 1).credits(1), 12);
    assert!(!end.link.is_at_rest());
    assert!(end.hear_status(1, 1, 2).link.is_at_rest());
}

#[test]
fn a_packet_holds_replay_room_until_it_is_acknowledged() {
    let mut end = End::new(&LinkParams { replay_flits: 10, ..params() });
    let room = |end: &End| (1..20).filter(|&flits| end.link.has_replay_room(flits)).count();
    assert_eq!(room(end.at(10).send(packet(3)).at(20).send(packet(5))), 2);
    assert_eq!([0, 1, 2].map(|ack| room(end.hear_status(ack, 0, 0))), [2, 5, 10]);
}

#[test]
fn the_next_header_acknowledges_and_sequence_numbers_wrap() {
    let mut end = End::new(&LinkParams { sequence_bits: 2, ..params() });
    for (time, ack) in [(10, 1), (20, 2), (30, 3), (40, 0), (50, 1)] {
        assert!(end.at(time).accept(packet(2)));
        assert_eq!(end.advance().statuses(), [(time + 2, ack, 0, 0)]);
    }
    assert_eq!(end.link.counters().rx_packets, 5);
    // The next header is the one after a packet that is leaving.
    assert!(end.at(60).send(packet(9)).at(61).accept(packet(2)));
    assert_eq!(end.statuses(), [(71, 2, 0, 0)]);
}

#[test]
fn coalescing_waits_for_enough_packets_or_for_the_first_ones_delay() {
    let params = LinkParams { sequence_bits: 2, ack_packets: 3, ack_delay: ns(50), ..params() };
    let mut end = End::new(&params);
    for time in [10, 20, 30, 100, 110, 200, 210, 220] {
        assert!(end.at(time).accept(packet(1)));
    }
    assert_eq!(end.at(1000).statuses(), [(32, 3, 0, 0), (152, 1, 0, 0), (222, 0, 0, 0)]);
}

#[test]
fn credits_go_back_cumulatively_after_their_delay_whether_or_not_levels_are_measured() {
    for (delay, measures_occupancy) in [(0, false), (0, true), (7, false), (7, true)] {
        let mut end =
            End::new(&LinkParams { credit_delay: ns(delay), measures_occupancy, ..params() });
        assert!(end.at(10).accept(packet(3).on_vc(1)) && end.at(11).accept(packet(5).on_vc(1)));
        end.statuses();
        assert_eq!(end.at(20).release(1, 3).line.statuses.len(), usize::from(delay == 0));
        end.at(22).release(1, 5);
        assert_eq!(end.at(100).statuses(), [(22 + delay, 2, 1, 3), (24 + delay, 2, 1, 8)]);
    }
}

/// An end that has accepted a packet on each channel, and at 20 releases them all.
fn owing_on_every_channel() -> End {
    let mut end = End::new(&params());
    assert!((0..3).all(|vc| end.at(10).accept(packet(4).on_vc(vc))));
    end.statuses();
    end.at(20).release(1, 4).release(0, 4).release(2, 4);
    end
}

#[test]
fn channels_with_credits_to_return_take_a_header_each() {
    let statuses = owing_on_every_channel().at(100).statuses();
    assert_eq!(statuses, [(22, 3, 1, 4), (23, 3, 2, 4), (24, 3, 0, 4)]);
}

#[test]
fn credits_wait_for_the_header_after_a_packet() {
    let statuses = owing_on_every_channel().send(packet(6)).at(100).statuses();
    assert_eq!(statuses, [(22, 3, 1, 4), (28, 3, 2, 4), (29, 3, 0, 4)]);
}

#[test]
fn empty_slots_are_charged_to_the_stall_until_the_next_packet() {
    let mut end = End::new(&params());
    end.link.set_stall(ns(10), Stall::Credits);
    end.at(25).send(packet(3));
    let empty = [Stall::Credits, Stall::Idle].map(|stall| end.link.empty_slots(ns(50), stall));
    assert_eq!(empty, [15, 32]);
}

#[test]
fn it_asks_to_be_woken_only_for_its_earliest_deadline() {
    let mut end = End::new(&params());
    assert!(end.line.wakes.is_empty() && !end.link.is_due(ns(1_000_000)));
    end.at(10).send(packet(3)).at(20).send(packet(3));
    assert_eq!(Vec::from_iter(end.line.wakes.clone()), [ns(113)]);
    assert_eq!([112, 113].map(|time| end.link.is_due(ns(time))), [false, true]);
    assert!(end.hear_status(2, 0, 6).at(113).line.wakes.is_empty());
}
