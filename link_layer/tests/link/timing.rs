//! When packets arrive, against arithmetic.

use nvlsim_link_layer::Stall;
use nvlsim_rtl_model::Time;

use crate::bench::{Bench, Setup, message, stream};

#[test]
fn a_payload_is_released_by_the_next_header_and_no_slot_is_wasted() {
    let mut setup = Setup::default();
    setup.params.latency = Time::from_ns(10);
    let script = vec![message(0, 0, 1), message(1, 0, 17), message(2, 0, 17), message(3, 0, 1)];
    let mut bench = Bench::new(&setup, [script, Vec::new()]);
    let times: Vec<Time> = bench.finish().received(1).iter().map(|&(time, _)| time).collect();
    // Sending starts in slot 1. A slot takes 1 ns and then 10 to arrive, and the user 1 to see it.
    assert_eq!(times, [1, 19, 36, 36].map(|slot| Time::from_ns(slot + 1 + 10 + 1)));
}

#[test]
fn a_short_buffer_passes_whole_packets_once_a_loop() {
    for (latency, flits) in [(100, 17), (100, 100), (250, 340), (20, 200)] {
        for stall in [Stall::Credits, Stall::ReplayBuffer] {
            let mut setup = Setup::default();
            setup.params.latency = Time::from_ns(latency);
            setup.params.replay_timeout = Time::from_us(5);
            // The packet, the header after it, and the header that answers; and for credits the user.
            let mut cycle = 2 * latency + 17 + 1 + 1;
            if stall == Stall::Credits {
                (setup.buffer_flits, cycle) = (flits, cycle + 2);
            } else {
                setup.params.replay_flits = flits;
            }
            let mut bench = Bench::new(&setup, [stream(3_000, 17), Vec::new()]);
            let (measured, expected) =
                (bench.finish().throughput(), (f64::from(flits / 17 * 17) / cycle as f64).min(1.0));
            assert!(
                (measured / expected - 1.0).abs() < 0.01,
                "{stall:?} {flits}: {measured} against {expected}"
            );
            let stalled = bench.link(0).empty_slots(bench.simulation.now(), stall);
            assert_eq!(stalled > 0, expected < 1.0);
        }
    }
}

#[test]
fn goodput_follows_the_go_back_n_formula() {
    for (ber, latency) in [(1e-6, 100), (1e-5, 100), (1e-5, 20), (2e-5, 50)] {
        let mut setup = Setup::default();
        setup.params.latency = Time::from_ns(latency);
        setup.params.errors.ber = ber;
        let mut bench = Bench::new(&setup, [stream(60_000, 17), Vec::new()]);
        let hit = 1.0 - (1.0_f64 - ber).powi(17 * 128);
        // From a bad packet to its resend: itself, the header that fails, the request, the round
        // trip, the rest of the packet then being sent, and the replay's start.
        let flits_lost = (17 + 1 + 2 + 2 * latency).next_multiple_of(17) + 4;
        let expected = (1.0 - hit) / (1.0 + (flits_lost as f64 / 17.0 - 1.0) * hit);
        let measured = bench.finish().throughput();
        assert!((measured / expected - 1.0).abs() < 0.03, "{ber}: {measured} against {expected}");
    }
}
