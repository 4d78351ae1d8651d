//! What an end will take from a peer that is not trusted.

use nvlsim_rtl_model::Random;

use super::{End, ns, packet, params};
use crate::{Buffers, Control, EndParams, LinkLayer, LinkParams, Status};

#[test]
fn a_packet_needs_space_in_its_reserve_and_the_pool_unless_it_is_a_duplicate() {
    let mut end = End::new(&params());
    let sizes = EndParams::new(Buffers::new(6, 4), 16, ns(1));
    end.link = LinkLayer::new(&params(), sizes, Random::new(1, "end"));
    let space = |end: &End, vc| {
        (1..=17).filter(|&flits| end.link.has_space_for(&packet(flits).on_vc(vc))).count()
    };
    assert!(end.advance().accept(packet(7).on_vc(1)));
    assert_eq!([space(&end, 0), space(&end, 1)], [6 + 3, 3]);
    assert_eq!(
        [(1, 7), (1, 8), (0, 1)].map(|(vc, flits)| end.link.holds(vc, flits)),
        [true, false, false]
    );
    assert_eq!(space(end.hear(Control::ReplayStart(0)), 1), 17);
}

#[test]
fn only_what_was_sent_can_be_acknowledged_or_credited() {
    let mut end = End::new(&LinkParams { sequence_bits: 3, ..params() });
    for count in 1..=9 {
        end.at(5 * u64::from(count)).send(packet(2).on_vc(1));
        end.hear_status(count.min(6), 1, 2 * u32::from(count.min(6)));
    }
    assert_eq!(Vec::from_iter((0..20).filter(|&ack| end.link.admits_ack(ack))), [0, 1, 6, 7]);
    let admits = |&credits: &u32| end.link.admits_credits(Status { ack: 6, vc: 1, credits });
    assert_eq!(Vec::from_iter((0..40).filter(admits)), Vec::from_iter(12..=18));
    assert!(!end.link.is_replaying());
    assert!(end.hear(Control::ReplayRequest).link.is_replaying());
}
