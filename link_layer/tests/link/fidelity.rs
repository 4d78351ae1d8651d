//! The two fidelities against each other.

use nvlsim_link_layer::{Aim, Fidelity, LinkParams};
use nvlsim_rtl_model::Time;
use proptest::prelude::*;
use proptest::sample::select;

use crate::bench::{Bench, Setup, stream};
use crate::faults::flip;
use crate::properties::{config, scripts, setups, shapes};

fn at(fidelity: Fidelity, setup: &Setup) -> Setup {
    let mut setup = setup.clone();
    setup.params.fidelity = fidelity;
    setup
}

prop_compose! {
    fn lanes()(
        lanes in 1..=8_u32,
        fec in select(vec![None, None, Some(1), Some(2)]),
        coding_rate in select(vec![(1, 1), (8, 9), (128, 130)]),
        (marker_interval, ppm) in select(vec![(0, 0), (16_384, 0), (16_384, 300), (65_536, -300)]),
        skew_bits in prop::collection::vec(0..200_u32, 8),
        (reversed, inverted) in (any::<bool>(), any::<u8>()),
    ) -> LinkParams {
        let mut params = LinkParams::default();
        let phy = &mut params.phy;
        (phy.lanes, phy.fec_interleave, phy.coding_rate) = (lanes, fec, coding_rate);
        (phy.marker_interval, phy.ppm, phy.reversed) = (marker_interval, ppm, reversed);
        phy.lane_rate = nvlsim_rtl_model::Rate::from_bits_per_second(128_000_000_000 / u64::from(lanes));
        (phy.skew_bits, phy.inverted) = (skew_bits[..lanes as usize].to_vec(), inverted & phy.all_lanes());
        params
    }
}

fn flips() -> impl Strategy<Value = Vec<nvlsim_link_layer::LinkEvent>> {
    let aims: Vec<fn(u64) -> Aim> =
        vec![Aim::Packet, Aim::Packet, Aim::Status, Aim::ReplayRequest, Aim::ReplayStart];
    let one = (0..2_usize, select(aims), 0..3_u64, 0..2_500_u32)
        .prop_map(|(side, aim, count, bit)| flip(side, aim(count * count), &[bit]));
    prop::collection::vec(one, 0..6)
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 50, ..config(100) })]

    #[test]
    fn both_deliver_on_the_same_cycles(mut setup in setups(), lanes in lanes(), flips in flips(), shapes in shapes()) {
        let params = &mut setup.params;
        (params.phy, params.events, params.errors) = (lanes.phy, flips, lanes.errors);
        (params.latency, params.replay_timeout) = (Time::from_ns(100), Time::from_ns(800));
        let [packet, bit] = [Fidelity::Packet, Fidelity::Bit].map(|fidelity| {
            let mut bench = Bench::new(&at(fidelity, &setup), scripts(&setup, &shapes));
            bench.finish();
            [0, 1].map(|end| bench.received(end).iter().map(|&(time, _)| time).collect::<Vec<_>>())
        });
        prop_assert_eq!(packet, bit);
    }
}

#[test]
fn goodput_agrees_under_random_errors() {
    for (ber, fec, packets) in [(1e-5, None, 40_000), (1.7e-3, Some(1), 12_000)] {
        let mut setup = Setup::default();
        setup.params.latency = Time::from_ns(50);
        (setup.params.errors.ber, setup.params.phy.fec_interleave) = (ber, fec);
        let [packet, bit] = [Fidelity::Packet, Fidelity::Bit].map(|fidelity| {
            let mut bench = Bench::new(&at(fidelity, &setup), [stream(packets, 17), Vec::new()]);
            assert!(bench.finish().link(1).counters().crc_errors > 30);
            bench.throughput()
        });
        println!("{ber}: {packet} against {bit}");
        assert!((packet / bit - 1.0).abs() < 0.02, "{ber}: {packet} against {bit}");
    }
}
