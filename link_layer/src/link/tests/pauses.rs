//! Priority flow control. A pause frame takes 6 slots.

use super::{End, Seen, ns, packet, params};
use crate::{Control, LinkParams, Pfc};

/// Of its 32 flits for each channel, 12 are headroom.
fn end() -> End {
    End::new(&LinkParams { pfc: Some(Pfc::new(20 * 16, 10 * 16)), ..params() })
}

#[test]
fn a_receiver_pauses_once_above_xoff_and_lets_go_at_xon() {
    let mut end = end();
    for flits in [10, 10] {
        end.accept(packet(flits).on_vc(1));
    }
    assert_eq!(end.frames(), []);
    for flits in [1, 9] {
        end.at(10).accept(packet(flits).on_vc(1));
    }
    assert_eq!(end.frames(), [(17, Seen::Signal(Control::Pause(0b10)))]);
    assert_eq!(end.at(20).release(1, 10).release(1, 9).frames(), []);
    assert_eq!(end.at(30).release(1, 1).frames(), [(37, Seen::Signal(Control::Pause(0)))]);
    assert_eq!((end.link.pauses_sent(), end.link.counters().control_flits), (Some(1), 12));
    assert_eq!(end.link.overflow(), None);
}

#[test]
fn a_pause_waits_for_the_packet_on_the_wire() {
    let mut end = end();
    end.send(packet(30)).accept(packet(21));
    assert_eq!(end.frames(), [(32, Seen::Flits(30)), (37, Seen::Signal(Control::Pause(1)))]);
}

#[test]
fn a_sender_needs_no_credits_and_stops_only_the_paused_channel() {
    let mut end = end();
    end.send(packet(90));
    assert_eq!([end.credits(0), end.credits(1)], [99, 99]);
    end.at(5).hear(Control::Pause(0b01));
    assert_eq!([end.credits(0), end.credits(1)], [0, 99]);
    end.at(12).hear(Control::Pause(0));
    assert_eq!((end.credits(0), end.link.paused_time(ns(50))), (99, ns(7)));
}

#[test]
fn a_packet_beyond_the_headroom_is_an_overflow() {
    let mut end = end();
    end.accept(packet(32).on_vc(2));
    assert_eq!(end.link.overflow(), None);
    end.at(3).accept(packet(1).on_vc(2));
    assert_eq!(end.link.overflow(), Some((ns(3), 2)));
}
