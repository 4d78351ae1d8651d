//! One direction of a link at `bit` fidelity, between a scripted source and a recording sink.

use nvlsim_link_layer::serdes::{self, Lane, Prbs31, PrbsChecker, Word};
use nvlsim_link_layer::*;
use nvlsim_rtl_model::*;

/// Values, and notes, with their stamps.
#[derive(Clone, Debug, PartialEq)]
struct Log<T>(Vec<(Time, T)>, Vec<(Time, u64)>);

/// Looks a counter up by the end of its path.
type Counter = Box<dyn Fn(&str) -> u64>;

struct Source<T>(Out<T>, Log<T>);
struct Sink<T>(In<T>, Log<T>);

impl<T: Send + 'static> Module for Source<T> {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        let mut io = ctx.ports();
        self.1.0.drain(..).for_each(|(time, value)| io.write_at(&self.0, time, value));
        self.1.1.drain(..).for_each(|(time, note)| io.post_note(&self.0, time, note));
    }
}

impl<T: Send + 'static> Module for Sink<T> {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        let mut io = ctx.ports();
        self.1.0.extend(std::iter::from_fn(|| io.read_stamped(&self.0)));
        self.1.1.extend(std::iter::from_fn(|| io.read_stamped_note(&self.0)));
        io.watch(&self.0);
    }
}

/// Runs what `build` puts between two channels, under both schedules.
fn run<T: Clone + PartialEq + Send + 'static>(
    script: &Log<T>,
    end: Time,
    build: impl Fn(&mut Design, Channel<T>, Channel<T>),
) -> (Log<T>, Counter) {
    let [first, second] = [Schedule::OnDemand, Schedule::EveryCycle].map(|schedule| {
        let (mut design, clock) = (Design::new(1), Clock::new(Time::from_ns(7)));
        let [from, to] = ["from", "to"].map(|name| design.channel(name, Time::ZERO));
        design.module("source", clock, |ports| Source(ports.output(from), script.clone()));
        let sink =
            design.module("sink", clock, |ports| Sink(ports.input(to, 0), Log(vec![], vec![])));
        build(&mut design, from, to);
        let mut simulation = design.start(schedule).unwrap();
        simulation.run_until(end);
        (simulation[sink].1.clone(), simulation.counters())
    });
    assert!(first == second, "the schedules disagree");
    let (log, counters) = first;
    (log, Box::new(move |name| counters.iter().find(|(path, _)| path.ends_with(name)).unwrap().1))
}

/// What goes in, and what must come out.
struct Script {
    params: LinkParams,
    timing: SlotTiming,
    slot: u64,
    random: Random,
    input: Log<Frame>,
    expected: Log<Frame>,
    /// The receiver has framing.
    is_framed: bool,
}

impl Script {
    fn new(params: &LinkParams) -> Self {
        let (lanes, log) = (params.phy.all_lanes(), Log(vec![], vec![]));
        let mut script = Self {
            params: params.clone(),
            timing: params.timing(lanes),
            slot: 0,
            random: Random::new(1, "script"),
            input: log.clone(),
            expected: log,
            is_framed: true,
        };
        script.restart(Time::ZERO, lanes);
        script
    }

    fn restart(&mut self, at: Time, lanes: u8) {
        self.input.0.push((at, Frame::Control(Control::Restart(lanes.into()))));
        self.timing = self.params.timing(lanes);
        (self.slot, self.is_framed) = (self.timing.slots.cycle_from(at), true);
    }

    fn now(&self) -> Time {
        self.timing.slots.edge(self.slot)
    }

    fn send(&mut self, control: Control) {
        self.input.0.push((self.now(), Frame::Control(control)));
    }

    fn expect(&mut self, slot: u64, control: Control) {
        self.expected.0.push((self.timing.arrival(slot), Frame::Control(control)));
    }

    fn flip(&mut self, slot: u64, bit: u64) {
        self.send(Control::Flip(slot * u64::from(self.params.flit_bytes) * 8 + bit));
    }

    fn traffic(&mut self, packets: u64) {
        for _ in 0..packets {
            let (command, address, length) = [
                (Command::Write, 0x100, 256),
                (Command::Write, NEAR_ADDRESSES + 4, 21),
                (Command::Read, 0x48, 40),
                (Command::Message, 0, 64),
                (Command::WriteAck, 0, 3),
            ][self.random.below(5) as usize];
            let data = (command == Command::Write)
                .then(|| Vec::from_iter((0..length).map(|_| self.random.bits() as u8)).into());
            let packet = Format::new(self.params.flit_bytes).packet(command, address, length);
            let flits = u64::from(packet.flits());
            let frame = Frame::Packet(packet.tagged(self.slot as u16 % 1024).carrying(data));
            self.input.0.push((self.now(), frame.clone()));
            if self.is_framed {
                let count = self.input.1.len() as u64 + 1;
                let note = count | (count % 1024) << 32;
                self.input.1.push((self.now(), note));
                self.expected.1.push((self.timing.arrival(self.slot), note));
                let release = if flits == 1 { self.slot } else { self.slot + flits };
                self.expected.0.push((self.timing.arrival(release), frame));
            }
            self.slot += flits + self.random.below(2) * self.random.below(5);
        }
        self.slot += 1;
    }

    fn control(&mut self, control: Control) {
        self.slot += 1;
        self.send(control);
        self.expect(self.slot, control);
        let heard = self.expected.1.last().map_or(0, |&(_, note)| note);
        self.expected.1.push((self.timing.arrival(self.slot), heard));
        self.is_framed |= matches!(control, Control::ReplayStart(_));
        self.slot += 1;
    }

    fn verify(&self) -> Counter {
        let end = self.timing.arrival(self.slot) + Time::from_ns(20);
        let (log, counter) = run(&self.input, end, |design, from, to| {
            serdes::connect(design, "link", &self.params, 0, from, to);
        });
        for (got, expected) in log.0.iter().zip(&self.expected.0) {
            assert_eq!(got, expected, "{:?}", self.params.phy);
        }
        assert_eq!(log, self.expected);
        counter
    }
}

fn params(lanes: u32, change: impl FnOnce(&mut Phy)) -> LinkParams {
    let mut params = LinkParams::default();
    params.phy.lanes = lanes;
    params.phy.lane_rate = Rate::from_bits_per_second(50_000_000_000);
    change(&mut params.phy);
    params.latency = serdes::least_latency(&params);
    params
}

#[test]
fn any_phy_delivers_on_time_at_its_least_latency_and_after_a_restart() {
    let mut random = Random::new(1, "phys");
    for trial in 0..200 {
        let mut params = params(trial % 8 + 1, |phy| {
            phy.modulation = [Modulation::Nrz, Modulation::Pam4][random.below(2) as usize];
            phy.coding_rate = [(1, 1), (64, 66), (8, 10)][random.below(3) as usize];
            phy.fec_interleave = [None, None, Some(1), Some(2)][random.below(4) as usize];
            let worst = [1, 20, 300][random.below(3) as usize];
            phy.skew_bits = (0..phy.lanes).map(|_| random.below(worst) as u32).collect();
            (phy.reversed, phy.inverted) = (random.below(2) == 1, random.bits() as u8);
            (phy.marker_interval, phy.ppm) =
                [(0, 0), (1_001, 0), (8_192, 300), (4_096, -9_000)][random.below(4) as usize];
        });
        params.flit_bytes = 16 << random.below(3);
        params.latency = serdes::least_latency(&params) + Time::from_ns(20 * random.below(3));
        let mut script = Script::new(&params);
        script.traffic(80);
        script.control(Control::ReplayRequest);
        script.send(Control::Retrain(Time::from_us(1)));
        script.expect(script.slot, Control::Retrain(Time::from_us(1)));
        let lanes = 1 + random.below(params.phy.all_lanes().into()) as u8;
        script.restart(script.timing.arrival(script.slot) + Time::from_ps(333), lanes);
        script.traffic(40);
        let _ = script.verify();
    }
}

#[test]
fn the_receiver_finds_reversal_polarity_skew_and_the_clock_offset() {
    for (ppm, name) in [(500, "elastic_inserted_bits"), (-500, "elastic_deleted_bits")] {
        let mut script = Script::new(&params(4, |phy| {
            (phy.reversed, phy.inverted, phy.skew_bits) = (true, 0b10, vec![0, 37, 5]);
            (phy.marker_interval, phy.ppm) = (4_096, ppm);
        }));
        script.traffic(1_000);
        let counter = script.verify();
        let found = ["input2.lane", "input2.skew_bits", "input2.inverted", "input1.inverted"];
        assert_eq!(found.map(&counter), [1, 37, 1, 0]);
        assert!(counter(name).abs_diff(counter("lane0.bits") / 2_000) <= 3);
    }
}

#[test]
fn a_flip_loses_framing_until_a_replay_starts() {
    let mut script = Script::new(&params(4, |_| {}));
    script.traffic(10);
    script.flip(script.slot, 77);
    script.expect(script.slot, Control::CrcError(0b10));
    script.is_framed = false;
    script.traffic(10);
    script.control(Control::ReplayRequest);
    script.control(Control::ReplayStart(9));
    script.traffic(10);
    // The CRC misses its own polynomial.
    for bit in (0..26).filter(|bit| 0x372_313b >> (25 - bit) & 1 == 1) {
        script.flip(script.slot, bit);
    }
    script.expect(script.slot, Control::Escape);
    script.traffic(10);
    let _ = script.verify();
}

#[test]
fn fec_corrects_15_symbols_and_a_failed_block_hits_its_first_flit() {
    let mut script = Script::new(&params(2, |phy| phy.fec_interleave = Some(1)));
    (0..15).for_each(|symbol| script.flip(3, 10 * symbol));
    (0..16).for_each(|symbol| script.flip(60, 10 * symbol));
    script.expect(40, Control::CrcError(0b11));
    script.slot = 100;
    let counter = script.verify();
    assert_eq!(["fec_corrected_symbols", "fec_failed_codewords"].map(counter), [15, 1]);
}

#[test]
fn fec_hides_random_errors() {
    let mut params = params(4, |phy| (phy.fec_interleave, phy.marker_interval) = (Some(2), 2_048));
    params.errors.ber = 4e-4;
    let mut script = Script::new(&params);
    script.traffic(1_000);
    assert!(script.verify()("fec_corrected_symbols") > 200);
}

#[test]
fn lanes_lock_through_heavy_errors() {
    let mut params = params(8, |phy| (phy.reversed, phy.skew_bits) = (true, vec![100]));
    params.errors.ber = 0.1;
    let (_, counter) = run(&Script::new(&params).input, Time::from_ns(100), |design, from, to| {
        serdes::connect(design, "link", &params, 0, from, to);
    });
    assert!((0..8).all(|input| counter(&format!("input{input}.lane")) == 7 - input));
    assert_eq!(counter("input7.skew_bits"), 100);
}

#[test]
fn a_stuck_lane_is_named_and_heals() {
    for first in [0, 50] {
        let mut params = params(4, |phy| phy.marker_interval = 1_024);
        let at = |slot| params.flit_time() * slot;
        params.events = vec![
            LinkEvent::new(at(0), 1, LinkEventKind::Stuck { lane: 0 }),
            LinkEvent::new(at(first), 0, LinkEventKind::Stuck { lane: 2 }),
            LinkEvent::new(at(100), 0, LinkEventKind::Up),
        ];
        let mut script = Script::new(&params);
        script.expect(first, Control::CrcError(0b100));
        script.slot = 70;
        script.send(Control::Fault);
        script.expect(70, Control::Fault);
        script.slot = 200;
        script.control(Control::ReplayStart(0));
        script.traffic(10);
        let _ = script.verify();
    }
}

#[test]
fn prbs31_counts_each_error_of_a_lane_once() {
    let mut params =
        params(1, |phy| (phy.skew_bits, phy.modulation) = (vec![13], Modulation::Pam4));
    params.errors.ber = 1e-4;
    let (mut generator, mut checker) = (Prbs31::default(), PrbsChecker::default());
    let words = (0..1_000).map(Time::from_ns).map(|time| {
        let mut word = Word::new(time, vec![0; 250]);
        generator.fill(&mut word.bytes);
        (time, word)
    });
    let (log, counter) =
        run(&Log(words.collect(), vec![]), Time::from_us(2), |design, from, to| {
            let clock = Clock::new(Time::from_ns(1));
            design.module("lane", clock, |binder| Lane::new(binder, &params, 0, 0, from, to));
        });
    log.0.iter().for_each(|(_, word)| checker.check(&word.bytes));
    assert!(checker.is_locked() && checker.bits() > 1_999_000);
    assert_eq!(checker.errors(), counter("bit_errors"));
    assert!(checker.errors().abs_diff(200) < 60);
    checker.check(&[0xff; 500]);
    assert!(!checker.is_locked());
}

#[test]
fn what_cannot_be_modelled_is_refused_by_name() {
    let key = |params: &LinkParams| serdes::check(params).unwrap_err().key;
    assert_eq!(key(&LinkParams::default()), "link.latency");
    assert_eq!(serdes::least_latency(&LinkParams::default()), Time::from_ns(14));
    for interval in [0, 200, 1_000_000] {
        let params = params(2, |phy| (phy.ppm, phy.marker_interval) = (100, interval));
        assert_eq!(key(&params), "link.marker_interval");
    }
}
