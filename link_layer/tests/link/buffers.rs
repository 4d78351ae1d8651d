//! The shared pool, and the occupancy probe.

use nvlsim_link_layer::{LinkEvent, LinkEventKind};
use nvlsim_rtl_model::Time;

use crate::bench::{Bench, Setup, message, stream};

fn counter(bench: &Bench, path: &str) -> u64 {
    bench.simulation.counters().into_iter().find(|(known, _)| known == path).expect(path).1
}

fn measured(latency_ns: u64) -> Setup {
    let mut setup = Setup::default();
    setup.params.latency = Time::from_ns(latency_ns);
    setup.params.measures_occupancy = true;
    setup
}

#[test]
fn a_blocked_channel_takes_the_pool_and_leaves_the_others_their_reserves() {
    let outage = [(5, LinkEventKind::Down), (6, LinkEventKind::Up)];
    for events in [&[][..], &outage] {
        let mut setup =
            Setup { buffer_flits: 40, shared_flits: 100, blocked_vc: Some(0), ..measured(100) };
        for (us, kind) in events {
            setup.params.events.push(LinkEvent::new(Time::from_us(*us), 0, kind.clone()));
        }
        // A link that is down loses what it is given, so the script must outlast that.
        let script = (0..12_000).map(|number| message(number, (number % 2) as u8, 10)).collect();
        let mut bench = Bench::new(&setup, [script, Vec::new()]);
        bench.simulation.run_until(Time::from_us(100));
        let arrivals = |vc, from_us| {
            let received = bench.received(1).iter();
            received.filter(|(time, it)| it.vc() == vc && *time >= Time::from_us(from_us)).count()
        };
        assert_eq!(arrivals(0, 0), (40 + 100) / 10);
        assert_eq!(counter(&bench, "b.rx.pool.peak_flits"), 100);
        // The other channel passes its reserve of 4 packets in each loop of 214 ns.
        let expected = 40_000 * 4 / 214;
        assert!(arrivals(1, 60).abs_diff(expected) <= 4, "{} of {expected}", arrivals(1, 60));
    }
}

#[test]
fn the_replay_buffer_holds_one_round_trip() {
    let mut bench = Bench::new(&measured(100), [stream(1000, 10), Vec::new()]);
    bench.finish();
    // Little's law: a packet enters every 10 ns, and stays for 10 + 1 + 100 + 1 + 100.
    assert_eq!(counter(&bench, "a.tx.replay.peak_flits"), 212_u64.next_multiple_of(10));
    assert_eq!(counter(&bench, "a.tx.replay.full_cycles"), 0);
    assert_eq!(counter(&bench, "b.tx.replay.peak_flits"), 0);
}

#[test]
fn a_lone_packet_fills_small_buffers_for_as_long_as_it_stays() {
    let mut setup = Setup { buffer_flits: 19, ..measured(100) };
    setup.params.replay_flits = 19;
    let mut bench = Bench::new(&setup, [stream(1, 10), Vec::new()]);
    bench.simulation.run_until(Time::from_us(10));
    let figures = |buffer| {
        ["peak_flits", "p99_flits", "full_cycles"]
            .map(|name| counter(&bench, &format!("{buffer}.{name}")))
    };
    assert_eq!(figures("a.tx.replay"), [10, 10, 212]);
    // The user sees it after a cycle, and its release takes another.
    assert_eq!(figures("b.rx.vc0"), [10, 0, 2]);
    assert_eq!(figures("b.rx.vc1"), [0, 0, 0]);
}
