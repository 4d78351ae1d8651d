//! Two GPUs on a cable: plain reads, which no collective makes, and their reissue after a flush.

use std::sync::Arc;

use nvlsim_link_layer::{LinkParams, Notice, Order, Plug, Routes, Sprayer};
use nvlsim_rtl_model::*;
use nvlsim_traffic::*;

const BYTES: u64 = 10_001;

/// Gives each order at its time.
struct Manager {
    orders: Out<Order>,
    _notices: In<Notice>,
    script: Vec<(Time, Order)>,
}

impl Module for Manager {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        for (time, order) in self.script.drain(..) {
            ctx.ports().write_at(&self.orders, time, order);
        }
    }
}

fn byte(offset: u64) -> u8 {
    (offset % 251) as u8
}

/// GPU 0 copies GPU 1's input. Returns how long that took, and how many transfers it made again.
fn copy(requests_in_flight: u32, flush_at: Option<Time>) -> (Time, u64) {
    let mut design = Design::new(1);
    let mut link = LinkParams::default();
    link.latency = Time::from_ns(50);
    let plugs = Plug::pair(&mut design, &link, [("gpu0.link0", 512), ("gpu1.link0", 512)]);
    let mut routes = Routes::default();
    routes.set_unicast(&[0, 1], &[0]);
    let routes = Arc::new(routes);

    let mut jobs = [Job::default(), Job::default()];
    let (from, to) = (Place::at(Peer::Gpu(1), INPUT.start), Place::local(OUTPUT.start));
    let transfer = Move::new(BYTES, Rate::from_bits_per_second(200_000_000_000), from, to);
    jobs[0].programs.push(Box::new([Step::Move(transfer)].into_iter()));
    jobs[0].memory = Some(Memory::default());
    jobs[1].memory = Some(Memory::with_input(Arc::new(|start, bytes| {
        (start..).zip(bytes).for_each(|(offset, it)| *it = byte(offset));
    })));
    let plans = (0..).zip(plugs).zip(jobs).map(|((id, plug), job)| {
        GpuPlan::new(id, vec![plug], (routes.clone(), Sprayer::hashed(0, 256)), job)
    });

    let mut params = GpuParams::default();
    params.requests_in_flight = requests_in_flight;
    let side_band = (design.channel("orders", Time::ZERO), design.channel("notices", Time::ZERO));
    let clock = Clock::new(Time::from_ns(1));
    let board = design
        .module("board", clock, |binder| Board::new(binder, &params, plans.collect(), side_band));
    let script = flush_at
        .map(|at| [(at, Order::Flush), (at + Time::from_us(2), Order::Resume(vec![routes; 2]))]);
    design.module("manager", clock, |binder| Manager {
        orders: binder.output(side_band.0),
        _notices: binder.input(side_band.1, 0),
        script: script.into_iter().flatten().collect(),
    });

    let mut simulation = design.start(Schedule::OnDemand).unwrap();
    simulation.run_until(Time::from_us(50));
    let reader = &simulation[board].gpus()[0];
    let expected: Vec<u8> = (0..BYTES).map(byte).chain([0; 31]).collect();
    assert!(reader.memory().unwrap().load(OUTPUT.start, expected.len()) == expected);
    let reissued =
        simulation.counters().into_iter().find(|(path, _)| path == "gpu0.reissued_transfers");
    (reader.finished_at().unwrap(), reissued.unwrap().1)
}

#[test]
fn reads_run_at_the_wire_rate_or_one_for_each_round_trip() {
    let reads = BYTES.div_ceil(128);
    let nanoseconds = |in_flight| copy(in_flight, None).0.as_fs() / 1_000_000;
    assert!((9 * reads + 90..9 * reads + 130).contains(&nanoseconds(4096)));
    assert!((110 * reads..120 * reads).contains(&nanoseconds(1)));
}

#[test]
fn reads_that_a_flush_cut_off_are_made_again() {
    assert_eq!(copy(4096, Some(Time::from_ns(300))).1, 1);
}
