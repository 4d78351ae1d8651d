//! The crossbar driven by hand, with outputs that always have room unless a test closes a channel.

use std::sync::mpsc;

use nvlsim_link_layer::{Command, Format};
use nvlsim_rtl_model::Random;

use super::*;
use crate::{Backlog, Head, Oldest, Pim, Priority, Wavefront};

/// The channels that have credits, at every output.
struct Open(u8);

impl Outputs for Open {
    fn room(&mut self, _: usize, vcs: u8, _: u16) -> Room {
        if vcs & !self.0 == 0 { Room::All } else { Room::Only(vcs & self.0) }
    }

    fn refused(&mut self, _: usize, _: u16) {}
}

/// An input, an output, a channel and a packet's flits.
type Flow = (usize, usize, u8, u16);

struct Bench {
    crossbar: Crossbar<1>,
    open: Open,
    cycle: u64,
    /// The cycle on which each connection ends, its row and its output.
    connections: Vec<(u64, usize, usize)>,
}

impl Bench {
    fn new(allocator: impl Allocator + 'static, set: impl FnOnce(&mut SwitchParams)) -> Self {
        Self::boxed(Box::new(allocator), set)
    }

    fn boxed(allocator: Box<dyn Allocator>, set: impl FnOnce(&mut SwitchParams)) -> Self {
        let mut params = SwitchParams { vcs: 4, starvation_limit: u64::MAX, ..Default::default() };
        set(&mut params);
        let crossbar = Crossbar::new(8, &params, Clock::new(Time::from_ns(1)), allocator);
        Self { crossbar, open: Open(!0), cycle: 0, connections: Vec::new() }
    }

    fn push(&mut self, (input, output, vc, flits): Flow) {
        let command = if vc % 2 == 1 { Command::ReadResponse } else { Command::Message };
        let packet = Format::new(16).packet(command, 0, 16 * (flits - 1)).on_vc(vc);
        self.crossbar.push(input, output, packet, Holds::Buffer);
    }

    /// Runs one cycle in which `arrivals` come, and returns the packets that start to cross.
    fn step(&mut self, arrivals: &[Flow]) -> Vec<Flow> {
        self.crossbar.begin_cycle(Time::from_ns(self.cycle));
        arrivals.iter().for_each(|&flow| self.push(flow));
        for (_, row, output) in self.connections.extract_if(.., |it| it.0 == self.cycle) {
            self.crossbar.disconnect(row, output);
        }
        self.crossbar.allocate(&mut self.open);
        let mut crossing = Vec::new();
        while let Some(Grant { input, row, output, packet, .. }) = self.crossbar.take_grant() {
            self.connections.push((self.cycle + u64::from(packet.flits()), row, output));
            crossing.push((input, output, packet.vc(), packet.flits()));
        }
        self.cycle += 1;
        crossing
    }

    /// Starts flow `n` on cycle `n` and keeps it backlogged. Returns the flits that each moves.
    fn saturate<const N: usize>(&mut self, flows: [Flow; N], cycles: usize) -> [u32; N] {
        let (mut moved, mut arrivals) = ([0; N], Vec::new());
        for cycle in 0..cycles {
            arrivals.extend(flows.get(cycle).into_iter().flat_map(|&flow| [flow; 2]));
            arrivals = self.step(&arrivals);
            for (moved, flow) in moved.iter_mut().zip(flows) {
                *moved += u32::from(flow.3) * u32::from(arrivals.contains(&flow));
            }
        }
        moved
    }
}

fn with_priority(priority: Priority, weights: [u32; 4], limit: u64) -> Bench {
    Bench::new(Islip::new(1), |params| {
        (params.priority, params.starvation_limit) = (priority, limit);
        params.weights[..4].copy_from_slice(&weights);
    })
}

/// Output 0 is asked for on channels 0, 1 and 2, by three, one and one inputs.
const RIVALS: [Flow; 5] = [(0, 0, 0, 17), (1, 0, 1, 2), (2, 0, 0, 17), (3, 0, 2, 9), (4, 0, 0, 17)];

#[track_caller]
fn assert_shares<const N: usize>(moved: [u32; N], cycles: usize, parts: [f64; N]) {
    for (flits, part) in moved.into_iter().zip(parts) {
        let (share, expected) =
            (f64::from(flits) / cycles as f64, part / parts.iter().sum::<f64>());
        assert!((share - expected).abs() < 0.002, "{moved:?} is not as {parts:?}");
    }
}

#[test]
fn each_priority_shares_an_output_as_it_says() {
    for (priority, weights, parts) in [
        (Priority::None, [1, 1, 1, 1], [17.0, 2.0, 17.0, 9.0, 17.0]),
        (Priority::RoundRobin, [1, 1, 1, 1], [17.0, 6.0, 17.0, 27.0, 17.0]),
        (Priority::Responses, [1, 1, 1, 1], [17.0, 60.0, 17.0, 9.0, 17.0]),
        (Priority::Strict, [2, 1, 3, 4], [0.0, 0.0, 0.0, 1.0, 0.0]),
        (Priority::Strict, [2, 1, 2, 4], [17.0, 0.0, 17.0, 9.0, 17.0]),
        // Channel 3 is idle, and its share goes to the others.
        (Priority::Weighted, [3, 5, 2, 100], [1.0, 5.0, 1.0, 2.0, 1.0]),
    ] {
        let moved = with_priority(priority, weights, u64::MAX).saturate(RIVALS, 50_000);
        assert_shares(moved, 50_000, parts);
    }
}

#[test]
fn acknowledgements_go_before_data() {
    let mut bench = with_priority(Priority::Responses, [1; 4], u64::MAX);
    let (data, acknowledgement) = ((0, 0, 0, 9), (1, 0, 1, 1));
    let mut order = bench.step(&[[data; 8], [acknowledgement; 8]].concat());
    order.extend((0..8).flat_map(|_| bench.step(&[])));
    assert_eq!(order, [&[acknowledgement; 8][..], &[data]].concat());
}

#[test]
fn a_weighted_channel_cannot_save_up_while_idle() {
    let mut bench = with_priority(Priority::Weighted, [1; 4], u64::MAX);
    bench.saturate([(0, 0, 0, 1)], 10_000);
    assert_eq!(bench.saturate([(0, 0, 0, 1), (1, 0, 1, 1)], 2_512), [1_000, 1_000 + 512]);
}

#[test]
fn a_channel_without_credits_holds_up_no_other() {
    for priority in
        [Priority::Responses, Priority::Strict, Priority::Weighted, Priority::RoundRobin]
    {
        let mut bench = with_priority(priority, [1, 9, 1, 1], 50);
        bench.open = Open(0b01);
        assert_eq!(bench.saturate([(0, 0, 0, 4), (0, 0, 1, 4)], 1_000), [1_000, 0]);
    }
}

/// Input 0 comes free only on even cycles, and output 1 only on odd ones.
const OUT_OF_STEP: [Flow; 3] = [(0, 0, 0, 4), (1, 1, 0, 4), (0, 1, 0, 4)];

#[test]
fn the_escape_serves_a_pair_that_is_never_free_together() {
    let allocators: [fn() -> Box<dyn Allocator>; 4] = [
        || Box::new(Islip::new(2)),
        || Box::new(Pim::new(2, Random::new(1, "pim"))),
        || Box::new(Wavefront::new(8)),
        || Box::new(Oldest::default()),
    ];
    for allocator in allocators {
        let mut without = Bench::boxed(allocator(), |_| {});
        assert_eq!(without.saturate(OUT_OF_STEP, 5_000)[2], 0);
        assert_eq!(without.crossbar.max_wait_cycles(Time::from_ns(5_000)), 4_998);

        let mut with = Bench::boxed(allocator(), |params| params.starvation_limit = 100);
        assert!(with.saturate(OUT_OF_STEP, 5_000)[2] > 0);
        assert!(with.crossbar.escapes() > 0);
        let wait = with.crossbar.max_wait_cycles(Time::from_ns(5_000));
        // Two packets are queued, and each is at the head for one to two periods and two crossings.
        assert!((2 * 100..=2 * (200 + 8)).contains(&wait), "{wait}");
    }
}

#[test]
fn only_strict_priority_starves_a_channel() {
    let requests_served = |priority| {
        let mut bench = with_priority(priority, [1, 2, 1, 2], 100);
        (bench.saturate([(1, 0, 1, 4), (0, 0, 0, 1)], 2_050)[1], bench.crossbar.escapes())
    };
    // Responses take a lead of 68 flits, and then the two classes send 4 flits in turn.
    assert_eq!(requests_served(Priority::Responses), (992, 0));
    assert_eq!(requests_served(Priority::Strict), (0, 0));
}

#[test]
fn output_queues_serve_in_order_of_arrival_and_no_input_is_busy() {
    let mut bench = Bench::new(Islip::new(1), |params| params.queues = Queues::Output);
    let mut first = bench.step(&[(5, 0, 0, 3), (5, 1, 0, 3), (6, 0, 0, 1)]);
    first.sort_unstable();
    assert_eq!(first, [(5, 0, 0, 3), (5, 1, 0, 3)]);
    bench.step(&[(2, 0, 0, 1), (7, 0, 0, 1)]);
    let inputs: Vec<_> = (0..5).flat_map(|_| bench.step(&[])).map(|flow| flow.0).collect();
    assert_eq!(inputs, [6, 2, 7]);
}

struct Scripted<F>(F);

impl<F: FnMut(&dyn Backlog) -> Vec<(usize, usize)> + Send> Allocator for Scripted<F> {
    fn allocate(&mut self, _: &mut Requests, backlog: &dyn Backlog, matches: &mut Vec<Match>) {
        matches.extend(self.0(backlog).into_iter().map(|(input, output)| Match { input, output }));
    }
}

#[test]
fn an_allocator_sees_age_class_length_and_occupancy() {
    let (sender, seen) = mpsc::channel();
    let spy = move |it: &dyn Backlog| {
        let buffered = [(2, 1), (2, 0), (2, 7), (999, 1)].map(|(i, vc)| it.buffered_flits(i, vc));
        sender.send((it.cycle(), it.head(2, 3), it.head(3, 2), buffered)).unwrap();
        if it.cycle() == 0 { vec![(2, 3)] } else { Vec::new() }
    };
    let mut bench = Bench::new(Scripted(spy), |params| params.priority = Priority::Responses);
    bench.step(&[(2, 3, 1, 5), (2, 3, 0, 9)]);
    bench.step(&[(2, 3, 1, 2), (2, 4, 1, 7), (2, 3, 1, 4)]);
    (2..=5).for_each(|_| drop(bench.step(&[])));
    let head = Head { age_cycles: 4, vc: 1, is_response: true, flits: 2, queue_flits: 6 };
    assert_eq!(seen.try_iter().last(), Some((5, head, Head::default(), [13, 9, 0, 0])));
}

#[test]
fn a_match_that_was_not_offered_is_a_failure() {
    for (matches, is_valid) in [
        (&[(0, 0), (1, 1)][..], false),
        (&[(0, 0), (1, 0)], false),
        (&[(0, 0), (0, 1)], false),
        (&[(2, 0)], false),
        (&[(64, 0)], false),
        (&[(0, usize::MAX)], false),
        (&[(1, 0), (0, 1)], true),
    ] {
        let mut bench = Bench::new(Scripted(|_: &dyn Backlog| matches.to_vec()), |_| {});
        bench.open = Open(0b01);
        bench.step(&[(0, 0, 0, 4), (1, 0, 0, 4), (0, 1, 0, 4), (2, 0, 1, 4)]);
        assert_eq!(bench.crossbar.failure().is_none(), is_valid, "{matches:?}");
    }
}
