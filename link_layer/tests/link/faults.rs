//! Scripted errors and link states.

use nvlsim_link_layer::{Aim, Fidelity, LinkEvent, LinkEventKind, LinkState, Stall};
use nvlsim_rtl_model::Time;

use crate::bench::{Bench, Setup, stream};

pub fn flip(side: usize, aim: Aim, bits: &[u32]) -> LinkEvent {
    LinkEvent::new(Time::ZERO, side, LinkEventKind::Flip { aim, bits: bits.to_vec() })
}

fn stuck(microseconds: u64, lane: u8) -> LinkEvent {
    LinkEvent::new(Time::from_us(microseconds), 0, LinkEventKind::Stuck { lane })
}

/// The test runs at each fidelity, on four lanes.
fn at_both_fidelities(events: &[LinkEvent], test: impl Fn(&mut Setup)) {
    for fidelity in [Fidelity::Packet, Fidelity::Bit] {
        let mut setup = Setup::default();
        setup.params.fidelity = fidelity;
        setup.params.latency = Time::from_ns(100);
        setup.params.phy.lanes = 4;
        setup.params.phy.lane_rate = nvlsim_rtl_model::Rate::from_bits_per_second(32_000_000_000);
        setup.params.events = events.to_vec();
        test(&mut setup);
    }
}

#[test]
fn the_timer_recovers_the_last_packet_its_replay_request_and_an_acknowledgement() {
    // Each header that acknowledges or returns credits is hit in turn.
    for status in 0..=9 {
        let events = [
            flip(0, Aim::Packet(4), &[300]),
            flip(1, Aim::ReplayRequest(0), &[9]),
            flip(1, Aim::Status(status), &[90]),
        ];
        at_both_fidelities(&events, |setup| {
            let mut bench = Bench::new(setup, [stream(5, 17), Vec::new()]);
            bench.finish();
            let [sender, receiver] = [0, 1].map(|end| bench.link(end).counters());
            assert!(sender.timeouts + receiver.timeouts > 0, "{status}");
            assert!(sender.crc_errors > 0 && receiver.crc_errors == 1, "{status}");
            assert!(status < 9 || sender.timeouts > 0);
            assert_eq!(bench.link(0).pending_flips() + bench.link(1).pending_flips(), 0);
        });
    }
}

#[test]
fn a_replay_across_the_sequence_wrap_with_a_full_buffer_loses_nothing() {
    // The buffer holds four packets, so the wrap falls at each place in the replay.
    let wrap = 1 << Setup::default().params.sequence_bits;
    for packet in wrap - 4..=wrap {
        at_both_fidelities(&[flip(0, Aim::Packet(packet), &[0])], |setup| {
            setup.params.replay_flits = 8;
            let mut bench = Bench::new(setup, [stream(wrap + 20, 2), Vec::new()]);
            bench.finish();
            assert_eq!(bench.link(0).counters().replays, 1);
            assert!(bench.link(0).empty_slots(bench.simulation.now(), Stall::ReplayBuffer) > 0);
        });
    }
}

#[test]
fn a_corruption_that_passes_the_crc_is_counted() {
    let generator = 1 << 25 | 0x172_313b_u32;
    let bits: Vec<u32> =
        (0..26).filter(|bit| generator >> (25 - bit) & 1 == 1).map(|bit| 200 + bit).collect();
    at_both_fidelities(&[flip(0, Aim::Packet(0), &bits)], |setup| {
        let mut bench = Bench::new(setup, [stream(1, 17), Vec::new()]);
        bench.simulation.run_until(Time::from_us(1));
        let counters = bench.link(1).counters();
        assert_eq!((counters.crc_escapes, counters.crc_errors), (1, 0));
    });
}

#[test]
fn a_stuck_lane_leads_to_retraining_and_reduced_width() {
    at_both_fidelities(&[stuck(2, 1)], |setup| {
        setup.params.states.retrain_after = 3;
        let mut bench = Bench::new(setup, [stream(2_000, 17), stream(300, 5)]);
        bench.finish();
        for link in [bench.link(0), bench.link(1)] {
            assert_eq!(
                (link.state(), link.lanes(), link.counters().recoveries),
                (LinkState::ReducedWidth, 0b1101, 1)
            );
        }
        let last = &bench.received(1)[1_000..];
        assert_eq!((last[999].0 - last[0].0).as_fs() / 1_000_000 / 999, 17 * 4 / 3);
    });
}

#[test]
fn a_hopeless_link_goes_to_fault() {
    at_both_fidelities(&[], |setup| {
        setup.params.errors.ber = 1e-2;
        setup.params.states.retrain_after = 3;
        let mut bench = Bench::new(setup, [stream(10, 17), Vec::new()]);
        bench.simulation.run_until(Time::from_us(40));
        assert_eq!(
            [0, 1].map(|end| (bench.link(end).state(), bench.link(end).capacity())),
            [(LinkState::Fault, 0); 2]
        );
    });
}

#[test]
fn an_untrained_link_steps_through_its_states_and_holds_packets_meanwhile() {
    at_both_fidelities(&[], |setup| {
        setup.params.states.start_trained = false;
        let mut bench = Bench::new(setup, [stream(10, 17), Vec::new()]);
        let states = [500, 1500, 2500, 3500].map(|ns| {
            bench.simulation.run_until(Time::from_ns(ns));
            bench.link(0).state()
        });
        assert_eq!(
            states,
            [LinkState::Detect, LinkState::Safe, LinkState::Training, LinkState::Active]
        );
        assert!(bench.finish().received(1)[0].0 > Time::from_us(3));
    });
}

#[test]
fn a_sleeping_link_wakes_for_its_credits() {
    at_both_fidelities(&[], |setup| {
        setup.params.states.sleep_after = Some(Time::from_ns(300));
        setup.max_hold_ns = 5_000;
        let mut bench = Bench::new(setup, [stream(10, 17), Vec::new()]);
        assert!(bench.finish().link(1).counters().sleeps > 0);
    });
}
