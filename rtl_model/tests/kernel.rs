//! The kernel's promises: when a write is seen, who is woken, and what wiring is refused.

use nvlsim_rtl_model::*;

fn ns(count: u64) -> Time {
    Time::from_ns(count)
}

/// Writes each `(when, arrival, is a note)` of its script.
struct Writer {
    out: Out<usize>,
    script: Vec<(Time, Time, bool)>,
    done: usize,
}

impl Module for Writer {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        let mut ports = ctx.ports();
        while let Some(&(when, arrival, is_note)) = self.script.get(self.done) {
            if when > ports.now() {
                return ports.wake_at(0, when);
            }
            if is_note {
                ports.post_note(&self.out, arrival, self.done as u64);
            } else {
                ports.write_at(&self.out, arrival, self.done);
            }
            self.done += 1;
        }
    }
}

struct Reader {
    input: In<usize>,
    watches: bool,
    seen: Vec<Time>,
    ticks: u64,
}

impl Module for Reader {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        self.ticks += 1;
        let mut ports = ctx.ports();
        let mut arrived = Vec::new();
        ports.read_notes(&self.input, |note| arrived.push(note as usize));
        arrived.extend(std::iter::from_fn(|| ports.read(&self.input)));
        for index in arrived {
            assert_eq!(index, self.seen.len(), "values keep their order");
            self.seen.push(ports.now());
        }
        if self.watches {
            ports.watch(&self.input);
        }
    }
}

fn writer(design: &mut Design, path: &str, channel: Channel<usize>, script: &[(u64, u64, bool)]) {
    let script = script.iter().map(|&(when, at, is_note)| (ns(when), ns(at), is_note)).collect();
    design.module(path, Clock::new(ns(1)), |ports| Writer {
        out: ports.output(channel),
        script,
        done: 0,
    });
}

fn reader(
    design: &mut Design,
    path: &str,
    channel: Channel<usize>,
    watches: bool,
) -> Handle<Reader> {
    design.module(path, Clock::new(ns(2)), |ports| Reader {
        input: ports.input(channel, 70),
        watches,
        seen: Vec::new(),
        ticks: 0,
    })
}

/// When the reader saw each value, and how often it ticked.
fn run(latency: u64, script: &[(u64, u64, bool)], watches: bool) -> (Vec<Time>, u64) {
    let mut design = Design::new(1);
    let channel = design.channel("wire", ns(latency));
    writer(&mut design, "writer", channel, script);
    let reader = reader(&mut design, "reader", channel, watches);
    let mut simulation = design.start(Schedule::OnDemand).unwrap();
    simulation.run_until(Time::from_us(100));
    (simulation[reader].seen.clone(), simulation[reader].ticks)
}

#[test]
fn a_write_is_seen_on_the_first_edge_strictly_after_it() {
    assert_eq!(run(0, &[(4, 0, false), (7, 0, false)], false).0, [ns(6), ns(8)]);
}

#[test]
fn latency_and_order_both_delay_a_value() {
    let script = [(0, 0, false), (1, 50_001, false), (2, 20, false)];
    assert_eq!(run(10, &script, false).0, [ns(10), ns(50_002), ns(50_002)]);
}

#[test]
fn an_idle_module_sleeps_through_notes() {
    let (seen, ticks) = run(1, &[(0, 10, true), (1, 20, true), (2, 30, false)], false);
    assert_eq!((seen, ticks), (vec![ns(30); 3], 2));
}

#[test]
fn a_watcher_is_woken_by_notes() {
    let script = [(3, 10, true), (4, 20, true), (40, 50, true)];
    assert_eq!(run(1, &script, true).0, [ns(10), ns(20), ns(50)]);
}

#[test]
fn bad_wiring_is_refused_by_name() {
    let refusal = |writers: &[&str], readers: &[&str]| {
        let mut design = Design::new(1);
        let channel = design.channel("wire", Time::ZERO);
        for path in writers {
            writer(&mut design, path, channel, &[]);
        }
        for path in readers {
            reader(&mut design, path, channel, false);
        }
        design.start(Schedule::OnDemand).err().unwrap().to_string()
    };
    assert!(refusal(&[], &["r"]).starts_with("nothing drives `wire`"));
    assert!(refusal(&["w"], &[]).starts_with("nothing reads `wire`"));
    assert!(refusal(&["a", "b"], &["r"]).starts_with("`a` drives `wire` and so does `b`"));
    assert!(refusal(&["w"], &["a", "b"]).starts_with("`a` reads `wire` and so does `b`"));
    assert!(refusal(&["x"], &["x"]).starts_with("two modules are named `x`"));
}
