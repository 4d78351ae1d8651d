//! The scoreboard: events in, findings and a verdict out.
//!
//! Monitors report a cycle's events in any order, so the events wait until a later cycle begins.

mod gaps;
mod judge;

use nvlsim_link_layer::Transaction;

use self::gaps::Gaps;
use crate::grants::Grants;
use crate::links::{Links, Passage};
use crate::lockstep::Lockstep;
use crate::score::{Outcome, Score};
use crate::verdict::Log;
use crate::{Bench, Carries, Device, Direction, Event, Finding, Rule, Verdict, Waiver};

/// A store with byte enables has at most one byte for each of their bits.
const MASKED_BYTES: u16 = u128::BITS as u16;

/// All that a reset forgets.
#[derive(Debug)]
struct Flight {
    links: Links,
    packets: Score<Transaction>,
    results: Score<Outcome>,
    grants: Option<Grants>,
    ends: Vec<Lockstep>,
}

impl Flight {
    fn new(bench: &Bench) -> Self {
        Self {
            links: Links::new(bench),
            packets: Score::new(bench),
            results: Score::new(bench),
            grants: Grants::new(bench),
            ends: bench.ends.iter().map(|end| Lockstep::new(bench, end)).collect(),
        }
    }
}

/// Checks one device against its [`Bench`].
///
/// ```
/// use nvlsim_golden::{Bench, Event, Scoreboard};
/// use nvlsim_link_layer::{Command, Transaction};
///
/// let bench = Bench::from_text("fifo.toml", r#"
///     device = "link"
///     port = [
///         { name = "send", direction = "in", carries = "transactions" },
///         { name = "deliver", direction = "out", carries = "transactions" },
///     ]"#)?;
/// let mut scoreboard = Scoreboard::new(&bench);
/// let read = Transaction { tag: 5, ..Transaction::new(Command::Read) };
/// scoreboard.observe(10, 0, Event::Transaction(read.clone()));
/// scoreboard.observe(14, 1, Event::Transaction(Transaction { tag: 4, ..read }));
///
/// let verdict = scoreboard.finish(20);
/// let finding = &verdict.findings[0];
/// assert_eq!((finding.time, &*finding.field, &*finding.actual), (14, "tag", "4"));
/// # Ok::<(), nvlsim_golden::Error>(())
/// ```
#[derive(Debug)]
pub struct Scoreboard {
    bench: Bench,
    /// For each port, whether packets are expected at it, and the flits that feed it.
    feeds: Vec<(bool, Option<usize>)>,
    has_flits: bool,
    flight: Flight,
    gaps: Gaps,
    log: Log,
    /// The latest cycle, and those of its events that have not been judged.
    cycle: u64,
    events: Vec<(usize, Event)>,
    passages: Vec<Passage>,
    reset_at: Option<u64>,
    is_finished: bool,
}

impl Scoreboard {
    /// A scoreboard for a device that has just left reset. It shares no state with any other.
    pub fn new(bench: &Bench) -> Self {
        let ports = &bench.ports;
        let feeds = (0..ports.len()).map(|at| {
            let mut feeds = (0..ports.len()).filter(|&it| ports[it].to == Some(at)).peekable();
            let is_routed = (bench.device, ports[at].direction) == (Device::Switch, Direction::Out);
            let is_fed = is_routed || feeds.peek().is_some();
            (is_fed, feeds.find(|&it| ports[it].direction == Direction::In && ports[it].errors))
        });
        let mut log = Log::default();
        log.verdict.waivers = bench.waivers.clone();
        Self {
            bench: bench.clone(),
            feeds: feeds.collect(),
            has_flits: ports.iter().any(|port| port.carries == Carries::Flits),
            flight: Flight::new(bench),
            gaps: Gaps::new(bench),
            log,
            cycle: 0,
            events: Vec::new(),
            passages: Vec::new(),
            reset_at: None,
            is_finished: false,
        }
    }

    /// What it was made from.
    pub fn bench(&self) -> &Bench {
        &self.bench
    }

    /// Adds a waiver to those of the bench file.
    pub fn waive(&mut self, waiver: Waiver) {
        self.log.verdict.waivers.push(waiver);
    }

    /// Takes what passed `port` on `cycle`. Cycles must not go back, but the events of one cycle may
    /// come in any order. They are judged when a later cycle is named.
    pub fn observe(&mut self, cycle: u64, port: usize, event: Event) {
        self.advance(cycle);
        if let Some(finding) = self.misuse(cycle, port, &event) {
            self.log.report(finding);
        } else if self.reset_at != Some(cycle) {
            self.events.push((port, event));
        }
    }

    /// Says that every event before `cycle` has been observed, so that findings need not wait for
    /// the next one.
    pub fn advance(&mut self, cycle: u64) {
        if cycle > self.cycle {
            self.judge();
            self.cycle = cycle;
            self.flight.packets.expire(cycle, &mut self.log);
            self.flight.results.expire(cycle, &mut self.log);
            self.flight.grants.iter_mut().for_each(|it| it.pass_time(cycle, &mut self.log));
        }
    }

    /// The device is in reset on `cycle`: that cycle's events, and all in flight, are forgotten.
    /// Findings and counts stay. Cycles may count again from this one, even if it is earlier.
    pub fn reset(&mut self, cycle: u64) {
        self.advance(cycle);
        if cycle < self.cycle {
            self.judge();
        }
        self.events.clear();
        self.flight.packets.close(true, &mut self.log);
        self.flight.results.close(true, &mut self.log);
        let waiting = (0..self.bench.ports.len()).filter_map(|port| self.waiting(port));
        self.gaps.forget(waiting.collect(), &self.log);
        (self.flight, self.cycle, self.reset_at) = (Flight::new(&self.bench), cycle, Some(cycle));
    }

    /// The earliest finding that has not been taken. It also stays in the verdict.
    pub fn take_finding(&mut self) -> Option<Finding> {
        self.log.take()
    }

    /// Ends the run on `cycle`. What this finds can still be [taken](Self::take_finding), and a
    /// second call gives the verdict again.
    pub fn finish(&mut self, cycle: u64) -> Verdict {
        if !std::mem::replace(&mut self.is_finished, true) {
            self.advance(cycle);
            self.judge();
            self.flight.packets.close(false, &mut self.log);
            self.flight.results.close(false, &mut self.log);
            (0..self.bench.ports.len()).for_each(|port| self.report_outstanding(port));
            self.gaps.finish(&self.bench, &mut self.log);
            if self.log.verdict.compared == 0 {
                let note = "check that the monitors are connected, and that reset ends";
                self.log.report(Finding::new(Rule::NothingCompared, self.cycle, "").note(note));
            }
        }
        self.log.verdict.clone()
    }

    /// How many packets or results `port` still waits for, and the finding if they never come.
    fn waiting(&self, port: usize) -> Option<(u64, Finding)> {
        let Flight { packets, results, links, .. } = &self.flight;
        let waiting = packets.outstanding(self.cycle, port);
        let (count, from, finding) = waiting.or_else(|| results.outstanding(self.cycle, port))?;
        let notes = [from, port].map(|at| links.standing(at, &self.bench.ports[at].name));
        Some((count, notes.concat().into_iter().fold(finding, Finding::note)))
    }

    fn report_outstanding(&mut self, port: usize) {
        if let Some((count, finding)) = self.waiting(port) {
            self.log.verdict.outstanding += count;
            self.log.report(finding);
        }
        let Flight { packets, links, .. } = &self.flight;
        // Where no later port shows that a packet arrived, only its acknowledgement can.
        let crate::Port { name, direction, to, .. } = &self.bench.ports[port];
        let is_last = self.feeds[port].0 && *direction == Direction::Out && to.is_none();
        if let Some((count, oldest)) = links.unacknowledged(port).filter(|_| is_last) {
            let finding = Finding::new(Rule::Outstanding, self.cycle, name).packet(oldest);
            let finding = finding.field("unacknowledged", 0, count).after(packets.before(port));
            self.log.verdict.outstanding += count;
            self.log.report(finding.note("it was sent; run on until it is acknowledged"));
        }
    }

    fn misuse(&self, cycle: u64, port: usize, event: &Event) -> Option<Finding> {
        let ports = &self.bench.ports;
        let bad = || Finding::new(Rule::BadEvent, cycle, ports.get(port).map_or("", |it| &it.name));
        let flit_bytes = self.bench.protocol.flit_bytes();
        Some(match (ports.get(port), event.kind(), event) {
            _ if self.is_finished => bad().note("the run has finished"),
            (None, ..) => bad().field("port", format!("below {}", ports.len()), port),
            _ if cycle < self.cycle => {
                bad().field("cycle", format!("{} or later", self.cycle), cycle)
            }
            (Some(port), Some(kind), _) if kind != port.carries => {
                bad().field("carries", port.carries.name(), kind.name())
            }
            (.., Event::Flit(flit)) if flit.len() != flit_bytes => {
                bad().field("flit_bytes", flit_bytes, flit.len())
            }
            (.., Event::Transaction(it)) if it.enables.is_some() && it.length > MASKED_BYTES => {
                bad().field("length", format!("at most {MASKED_BYTES}"), it.length).note(
                    "`enables` covers no more, and the other bytes would not be compared; \
                     leave it out if every byte is enabled",
                )
            }
            _ => return None,
        })
    }
}
