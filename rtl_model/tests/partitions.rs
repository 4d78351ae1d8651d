//! A design gives the same result however it is partitioned, and on any number of threads.

use nvlsim_rtl_model::*;

const GOSSIPS: usize = 6;
const END: Time = Time::from_us(20);

/// Writes values and notes to the others at random, with bursts and long silences. All that it
/// hears, and when, goes into what it writes.
struct Gossip {
    inputs: Vec<In<u64>>,
    outputs: Vec<Out<u64>>,
    random: Random,
    next: Time,
    heard: Vec<(Time, u64)>,
}

impl Module for Gossip {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        let mut io = ctx.ports();
        let now = io.now();
        for input in &self.inputs {
            io.read_notes(input, |note| self.heard.push((now, note)));
            self.heard.extend(std::iter::from_fn(|| io.read(input)).map(|value| (now, value)));
            io.watch(input);
        }
        if now >= self.next {
            let output = &self.outputs[self.random.below(self.outputs.len() as u64) as usize];
            let news = self.heard.last().map_or(0, |&(time, news)| news ^ time.as_fs());
            let arrival = now + Time::from_ns(self.random.below(60));
            match self.random.below(2) {
                0 => io.write_at(output, arrival, news),
                _ => io.post_note(output, arrival, news),
            }
            let silence = if self.random.below(20) == 0 { 2_000 } else { 10 };
            self.next = now + Time::from_ns(1 + self.random.below(silence));
            io.wake_at(0, self.next);
        }
    }
}

/// What each gossip has heard, with `partitions` among them and run in steps of `step`.
fn heard(partitions: usize, threads: usize, step: Time) -> Vec<Vec<(Time, u64)>> {
    let mut design = Design::new(1);
    let partitions = Vec::from_iter((0..partitions).map(|_| design.partition()));
    let channels = Vec::from_iter(
        (0..GOSSIPS * GOSSIPS)
            .map(|pair| design.channel(&format!("c{pair}"), Time::from_ns(20 + pair as u64))),
    );
    let gossips = Vec::from_iter((0..GOSSIPS).map(|own| {
        design.enter(partitions[own % partitions.len()]);
        let (path, clock) =
            (format!("gossip{own}"), Clock::new(Time::from_ps(700 + 300 * (own as u64 % 4))));
        design.module(&path, clock, |binder| Gossip {
            inputs: (0..GOSSIPS).map(|it| binder.input(channels[it * GOSSIPS + own], 0)).collect(),
            outputs: (0..GOSSIPS).map(|it| binder.output(channels[own * GOSSIPS + it])).collect(),
            random: binder.random(&path),
            next: Time::ZERO,
            heard: Vec::new(),
        })
    }));
    let mut simulation = design.start(Schedule::OnDemand).unwrap();
    simulation.use_threads(&SpareThreads::new(threads - 1));
    simulation.insist_on_threads();
    while simulation.now() < END {
        simulation.run_until(END.min(simulation.now() + step));
    }
    gossips.iter().map(|&gossip| simulation[gossip].heard.clone()).collect()
}

#[test]
fn partitions_threads_and_steps_change_nothing() {
    let whole = heard(1, 1, END);
    assert!(whole.iter().all(|heard| heard.len() > 100));
    for (partitions, threads, step) in
        [(2, 1, END), (6, 1, Time::from_ns(7)), (4, 2, END), (6, 9, Time::from_ns(333))]
    {
        assert!(
            heard(partitions, threads, step) == whole,
            "{partitions} partitions, {threads} threads"
        );
    }
}
