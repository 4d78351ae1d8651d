//! Errors: replay, then retraining, then giving up.

use super::Seen::{Flits, Signal};
use super::{End, ns, packet, params};
use crate::Control::{CrcError, Escape, Fault, ReplayRequest, ReplayStart, Retrain};
use crate::{Aim, LinkEvent, LinkEventKind, LinkParams, LinkState};

#[test]
fn a_replay_is_a_start_then_every_count_then_what_is_unacknowledged() {
    let mut end = End::new(&params());
    end.at(10).send(packet(2)).at(12).send(packet(3)).at(15).send(packet(4));
    assert!(end.at(30).accept(packet(5).on_vc(1)));
    end.release(1, 5).hear_status(1, 0, 0).frames();
    end.statuses();

    end.at(40).hear(ReplayRequest).at(100);
    assert_eq!(end.frames(), [(43, Signal(ReplayStart(1))), (50, Flits(3)), (54, Flits(4))]);
    assert_eq!(end.statuses(), [(43, 1, 1, 5), (44, 1, 0, 0), (45, 1, 1, 5), (46, 1, 2, 0)]);
    let counted = end.link.counters();
    assert_eq!([counted.replays, counted.timeouts, counted.tx_packets], [1, 0, 3]);
    assert_eq!([counted.control_flits, counted.replay_flits], [2 + 3, 3 + 4]);
}

#[test]
fn a_replay_leaves_the_headers_between_its_packets_open_for_acknowledgements() {
    let mut end = End::new(&params());
    end.at(10).send(packet(8)).at(18).send(packet(8)).at(40).hear(ReplayRequest).at(47).statuses();
    assert!(end.accept(packet(1)));
    assert_eq!(end.statuses(), [(45 + 8 + 2, 1, 2, 0)]);
}

#[test]
fn a_receiver_drops_the_packets_of_a_replay_that_it_already_has() {
    let mut end = End::new(&LinkParams { sequence_bits: 3, ..params() });
    assert!((0..9).all(|_| end.at(10).accept(packet(1))));
    // Packets 7 and 8 come again, numbered 7 and 0.
    end.hear(ReplayStart(7));
    assert_eq!([(); 4].map(|()| end.accept(packet(1))), [false, false, true, true]);
    assert_eq!(end.link.counters().rx_packets, 11);
}

#[test]
fn a_crc_error_asks_for_a_replay_until_one_starts() {
    let mut end = End::new(&LinkParams { ack_packets: 4, ack_delay: ns(900), ..params() });
    assert!(end.at(5).accept(packet(1)));
    end.at(10).hear(CrcError(0b101));
    assert_eq!(end.statuses()[0], (13, 1, 0, 0), "the request acknowledges all that has come");
    assert!(end.at(250).link.is_hunting());
    assert!(!end.hear(ReplayStart(1)).link.is_hunting());
    assert_eq!(end.at(2000).frames(), [13, 115, 217].map(|time| (time, Signal(ReplayRequest))));

    // The answer has wiped the slate, so it is as patient again.
    end.hear(CrcError(0b100)).hear(Escape).at(2250);
    assert_eq!(end.frames(), [2003, 2105, 2207].map(|time| (time, Signal(ReplayRequest))));
    let counted = end.link.counters();
    assert_eq!([counted.crc_errors, counted.crc_escapes, counted.control_flits], [2, 1, 12]);
    assert_eq!(counted.lane_crc_errors[..4], [1, 0, 2, 0]);
}

#[test]
fn unanswered_requests_lead_to_retraining_and_then_to_a_fault() {
    let mut end = End::new(&params());
    let expected = [
        (13, ReplayRequest),
        (115, ReplayRequest),
        (217, ReplayRequest),
        // It lasts a time-out and `recovery` from when the other end hears of it.
        (318, Retrain(ns(918))),
        (921, ReplayStart(0)),
        (1026, ReplayRequest),
        (1128, ReplayRequest),
        (1229, Retrain(ns(1829))),
        (1832, ReplayStart(0)),
        (1937, ReplayRequest),
        (2039, ReplayRequest),
        (2140, Fault),
    ];
    let frames = end.at(10).hear(CrcError(1)).at(9000).frames();
    assert_eq!(frames, expected.map(|(time, control)| (time, Signal(control))));
    assert_eq!(end.link.state(), LinkState::Fault);
    assert_eq!((end.link.counters().recoveries, end.link.counters().link_downs), (2, 1));
}

#[test]
fn futile_replays_by_the_timer_lead_to_retraining_which_loses_no_packet() {
    let mut end = End::new(&params());
    let expected = [
        (15, Flits(3)),
        (116, Signal(ReplayStart(0))),
        (123, Flits(3)),
        (224, Signal(ReplayStart(0))),
        (231, Flits(3)),
        (331, Signal(Retrain(ns(931)))),
    ];
    assert_eq!(end.at(10).send(packet(3)).at(930).frames(), expected);
    assert!(end.link.state() == LinkState::Recovery && !end.link.has_replay_room(1));
    assert_eq!(end.at(1000).frames(), [(934, Signal(ReplayStart(0))), (941, Flits(3))]);
    let counted = end.link.counters();
    assert_eq!([counted.timeouts, counted.replays, counted.link_downs], [3, 2, 0]);
}

#[test]
fn replays_that_are_empty_or_get_something_through_never_lead_to_retraining() {
    let mut end = End::new(&params());
    for round in 1..=5 {
        end.at(10 * round).hear(ReplayRequest);
    }
    for round in 1..=6 {
        end.at(100 + round).send(packet(1));
    }
    for round in 1..=5 {
        end.at(100 + 20 * u64::from(round)).hear_status(round, 0, 0).hear(ReplayRequest);
    }
    assert_eq!((end.link.counters().replays, end.link.counters().recoveries), (10, 0));
}

#[test]
fn retrainings_that_get_something_through_never_lead_to_a_fault() {
    let mut end = End::new(&params());
    for round in 0..5 {
        assert!(end.at(1000 * round).hear(ReplayStart(round)).accept(packet(1)));
        end.hear(CrcError(1));
    }
    assert_eq!(end.at(5000).link.state(), LinkState::Active);
    assert_eq!(end.link.counters().recoveries, 5);
}

#[test]
fn a_flip_that_lands_in_an_idle_slot_after_its_packet_is_reported_in_time() {
    let flip = LinkEventKind::Flip { aim: Aim::Packet(0), bits: vec![5 * 128] };
    let mut end =
        End::new(&LinkParams { events: vec![LinkEvent::new(ns(5), 0, flip)], ..params() });
    let frames = end.at(10).send(packet(2)).at(16).frames();
    assert_eq!(frames, [(14, Flits(2)), (17, Signal(CrcError(1)))]);
}
