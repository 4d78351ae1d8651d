//! Changes of state: training, the other end's signals, the loss of the link, and sleep.

use super::Seen::{Flits, Signal};
use super::{End, ns, packet, params};
use crate::Control::{CrcError, Fault, ReplayRequest, ReplayStart, Retrain};
use crate::LinkEventKind::{Down, Stuck, Up};
use crate::{LinkEvent, LinkEventKind, LinkParams, LinkState, Stall};

fn scripted(events: &[(u64, LinkEventKind)]) -> LinkParams {
    let events = events.iter().map(|(time, kind)| LinkEvent::new(ns(*time), 0, kind.clone()));
    LinkParams { events: events.collect(), ..params() }
}

#[test]
fn an_untrained_link_hears_nothing_and_then_starts_with_a_replay() {
    let mut params = params();
    params.states.start_trained = false;
    let mut end = End::new(&params);
    for control in [Retrain(ns(900)), Fault, CrcError(1), ReplayRequest, ReplayStart(0)] {
        assert_eq!(end.at(10).hear(control).link.state(), LinkState::Detect);
    }
    assert_eq!(end.link.counters().crc_errors, 0);
    assert!(!end.link.has_replay_room(1));
    end.link.set_stall(ns(10), Stall::Credits);
    assert_eq!(end.link.stall(), Stall::LinkState);

    assert_eq!(end.at(300).frames(), [(273, Signal(ReplayStart(0)))]);
    assert_eq!(end.statuses()[1..], [(274, 0, 0, 32), (275, 0, 1, 32), (276, 0, 2, 32)]);
    // It waits for the other end's start, however many packets come first, and for its credits.
    assert!((0..70_000).all(|_| !end.link.accept(end.now, &packet(1), &mut end.line)));
    assert_eq!(end.credits(1), 0);
    assert_eq!(end.hear_status(0, 1, 16).credits(1), 16);
    assert!(end.hear(ReplayStart(0)).accept(packet(1)));
}

#[test]
fn retraining_ends_at_the_later_of_the_two_ends_times() {
    let mut end = End::new(&params());
    for (until, ends) in [(600, 600), (700, 700), (650, 700)] {
        end.at(10).hear(Retrain(ns(until)));
        assert_eq!(end.link.state(), LinkState::Recovery);
        assert_eq!(end.link.state_ends(), Some(ns(ends)));
    }
    assert!(!end.accept(packet(1)));
    assert_eq!(end.link.counters().recoveries, 1);
    assert_eq!(end.at(750).frames(), [(703, Signal(ReplayStart(0)))]);
}

#[test]
fn the_other_end_may_give_up_on_an_active_or_a_recovering_link() {
    for signals in [&[Fault][..], &[Retrain(ns(600)), Fault]] {
        let mut end = End::new(&params());
        for &signal in signals {
            end.at(10).hear(signal);
        }
        assert_eq!(end.at(5000).link.state(), LinkState::Fault);
        assert_eq!((end.link.counters().link_downs, end.frames()), (1, vec![]));
    }
}

#[test]
fn a_link_that_is_down_swallows_packets_and_a_new_cable_starts_afresh() {
    let mut end = End::new(&scripted(&[(50, Down), (80, Down), (1000, Up), (2000, Down)]));
    assert!(end.at(10).send(packet(9)).accept(packet(5)));
    end.frames();
    assert!(end.at(60).link.is_at_rest());
    // A status that was still on its way means nothing now.
    assert!(end.send(packet(16)).hear_status(7, 0, 9).link.is_at_rest());
    assert_eq!(end.at(1269).frames(), []);

    end.statuses();
    assert_eq!(end.at(1300).frames(), [(1273, Signal(ReplayStart(0)))]);
    // The packet that it accepted still holds its space.
    assert_eq!(end.statuses()[1..], [(1274, 0, 0, 27), (1275, 0, 1, 32), (1276, 0, 2, 32)]);
    assert_eq!(end.hear(ReplayStart(0)).at(1999).link.counters().link_downs, 1);
    assert_eq!(end.at(2000).link.counters().link_downs, 2);
}

#[test]
fn a_link_that_is_down_from_the_start_was_not_lost() {
    assert_eq!(End::new(&scripted(&[(0, Down)])).at(100).link.counters().link_downs, 0);
}

#[test]
fn half_the_lanes_have_twice_the_time_out() {
    let mut params = scripted(&[(0, Stuck { lane: 1 })]);
    params.phy.lanes = 2;
    let mut end = End::new(&params);
    assert_eq!(end.link.state(), LinkState::ReducedWidth);
    end.at(10).send(packet(3));
    assert_eq!([212, 213].map(|time| end.at(time).link.counters().timeouts), [0, 1]);
}

/// It looks at 0, 8, 16 and so on whether it has been idle since it last looked.
fn drowsy() -> End {
    let mut params = params();
    params.states.sleep_after = Some(ns(8));
    End::new(&params)
}

fn falls_asleep(end: &mut End, from: u64) -> Option<u64> {
    (from..from + 90).find(|&time| end.at(time).link.state() == LinkState::Sleep)
}

#[test]
fn a_transmitter_sleeps_after_a_whole_period_with_no_packet_in_or_out() {
    assert_eq!(falls_asleep(&mut drowsy(), 0), Some(8));
    let mut end = drowsy();
    assert!(end.at(2).accept(packet(1)));
    end.at(10).send(packet(1)).hear_status(1, 0, 1);
    assert_eq!(falls_asleep(&mut end, 10), Some(24));
    assert!(end.at(5000).line.wakes.is_empty() && !end.link.has_replay_room(1));
    assert_eq!(end.link.counters().sleeps, 1);
}

#[test]
fn a_transmitter_that_waits_for_something_stays_awake() {
    let mut stalled = drowsy();
    stalled.link.set_stall(ns(0), Stall::Credits);
    assert_eq!(falls_asleep(&mut stalled, 0), None);
    assert_eq!(falls_asleep(drowsy().hear(CrcError(1)), 0), None);

    // An acknowledgement may need the other end to wake, so from 16 it looks only every 20.
    let mut end = drowsy();
    end.at(2).send(packet(1)).at(40).hear_status(1, 0, 1);
    assert_eq!(falls_asleep(&mut end, 40), Some(56));
}

#[test]
fn whatever_it_has_to_say_wakes_it_and_it_starts_with_a_replay() {
    let causes: [fn(&mut End); 4] = [
        |end| end.link.rouse(end.now, &mut end.line),
        |end| assert!(end.accept(packet(1))),
        |end| _ = end.hear(ReplayRequest),
        |end| _ = end.hear(CrcError(1)),
    ];
    for (index, cause) in causes.into_iter().enumerate() {
        let mut end = drowsy();
        cause(end.at(50));
        // Rousing it again does not put the waking off.
        causes[0](end.at(60));
        assert_eq!(end.at(69).frames(), []);
        let mut expected = vec![(73, Signal(ReplayStart(0)))];
        expected.extend((index == 3).then_some((78, Signal(ReplayRequest))));
        assert_eq!(end.at(77).frames(), expected);
    }
}

#[test]
fn a_packet_that_waits_for_a_sleeping_link_follows_the_waking() {
    let mut end = drowsy();
    end.at(50).link.set_stall(ns(50), Stall::ReplayBuffer);
    end.link.rouse(ns(50), &mut end.line);
    let frames = end.at(75).send(packet(1)).frames();
    assert_eq!(frames, [(73, Signal(ReplayStart(0))), (77, Flits(1))]);
    assert_eq!(end.link.empty_slots(ns(80), Stall::LinkState), 20);
}

#[test]
fn rousing_an_active_link_does_nothing() {
    let mut end = End::new(&params());
    end.link.rouse(end.now, &mut end.line);
    assert!(end.link.state() == LinkState::Active && end.line.wakes.is_empty());
}
