//! Under any settings and errors, packets arrive exactly once and in order, and credits all return.

use nvlsim_link_layer::{Bursts, LinkParams, Packet};
use nvlsim_rtl_model::{Rate, Schedule, Time};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::bench::{Bench, Setup, message};

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

prop_compose! {
    /// Buffers go down to one packet and sequence numbers to one bit, so both fill and wrap often.
    pub fn setups()(
        (latency, gigabits) in (0..60_u64, select(vec![75, 128, 320])),
        ber in select(vec![0.0, 1e-5, 1e-4, 4e-4]),
        (burst_rate, fec) in select(vec![(0.0, None), (0.0, None), (1e-5, None), (2e-5, Some(2))]),
        (sleeps, start_trained) in (prop::bool::weighted(0.2), prop::bool::weighted(0.8)),
        vcs in 1..=8_usize,
        (credit_flits, credit_delay) in (select(vec![1, 1, 4]), select(vec![0, 0, 9])),
        (buffer_flits, replay_flits) in (select(vec![20, 50, 600]), select(vec![17, 40, 1024])),
        (sequence_bits, shared_flits) in (select(vec![1, 2, 4, 10]), select(vec![0, 0, 7, 40, 300])),
        ack_packets in select(vec![1, 1, 3]),
        (max_hold_ns, seed) in (select(vec![0, 30, 300]), any::<u64>()),
    ) -> Setup {
        let mut params = LinkParams::default();
        params.latency = Time::from_ns(latency);
        params.phy.lane_rate = Rate::from_bits_per_second(gigabits * 1_000_000_000);
        params.errors.ber = ber;
        params.errors.bursts = (burst_rate > 0.0).then(|| Bursts::new(burst_rate, 300.0, 0.5));
        params.phy.fec_interleave = fec;
        params.states.sleep_after = sleeps.then_some(Time::from_ns(150));
        params.states.wake = Time::from_ns(20);
        params.states.start_trained = start_trained;
        // Links retrain often, and never give up.
        (params.states.retrain_after, params.states.fault_after) = (4, u32::MAX);
        params.vcs = vcs;
        params.credit_flits = credit_flits;
        params.credit_delay = Time::from_ns(credit_delay);
        params.replay_flits = replay_flits;
        params.replay_timeout = Time::from_ns(2 * latency + if fec.is_some() { 500 } else { 130 });
        params.sequence_bits = sequence_bits;
        if seed % 3 == 0 {
            params.protocol = crate::protocols::all()[1].clone();
            params.sequence_bits = sequence_bits.min(4);
        }
        params.ack_packets = ack_packets.min((1 << params.sequence_bits) - 1);
        params.ack_delay = Time::from_ns(25);
        params.measures_occupancy = seed % 2 == 0;
        Setup { params, buffer_flits, shared_flits, max_hold_ns, seed, ..Setup::default() }
    }
}

/// Each direction's packets, as a channel and a length.
pub fn shapes() -> impl Strategy<Value = [Vec<(u8, u16)>; 2]> {
    prop::array::uniform2(prop::collection::vec(
        (0..8_u8, prop_oneof![Just(1), 1..=17_u16]),
        0..150,
    ))
}

pub fn scripts(setup: &Setup, shapes: &[Vec<(u8, u16)>; 2]) -> [Vec<Packet>; 2] {
    let packet = |(number, &(vc, flits))| message(number, vc % setup.params.vcs as u8, flits);
    [0, 1].map(|end| (0..).zip(&shapes[end]).map(packet).collect())
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn packets_arrive_once_and_in_order_under_both_schedules(setup in setups(), shapes in shapes()) {
        let [on_demand, every_cycle] = [Schedule::OnDemand, Schedule::EveryCycle].map(|schedule| {
            let mut bench = Bench::new(&Setup { schedule, ..setup.clone() }, scripts(&setup, &shapes));
            bench.finish();
            (bench.simulation.counters(), [0, 1].map(|end| bench.received(end).to_vec()))
        });
        prop_assert_eq!(on_demand, every_cycle);
    }
}
