//! The scoreboard: events in, findings and a verdict out.
//!
//! Monitors report a cycle's events in any order, so the events wait until a later cycle begins.
//! They are then taken in one fixed order, in which a cause comes before its effect.

use nvlsim_link_layer::Transaction;

use crate::grants::Grants;
use crate::links::{Links, Passage};
use crate::lockstep::Lockstep;
use crate::score::{Fate, Outcome, Score, settle_form};
use crate::verdict::Log;
use crate::{Bench, Carries, Device, Direction, Event, Finding, Rule, Verdict, Waiver};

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
            if self.log.verdict.compared == 0 {
                let note = "check that the monitors are connected, and that reset ends";
                self.log.report(Finding::new(Rule::NothingCompared, self.cycle, "").note(note));
            }
        }
        self.log.verdict.clone()
    }

    fn report_outstanding(&mut self, port: usize) {
        let Flight { packets, results, links, .. } = &self.flight;
        let waiting = packets.outstanding(self.cycle, port);
        if let Some((count, from, finding)) =
            waiting.or_else(|| results.outstanding(self.cycle, port))
        {
            let notes = [from, port].map(|at| links.standing(at, &self.bench.ports[at].name));
            self.log.verdict.outstanding += count;
            self.log.report(notes.concat().into_iter().fold(finding, Finding::note));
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
            _ => return None,
        })
    }

    /// Judges the events of the latest cycle.
    fn judge(&mut self) {
        if self.events.is_empty() {
            return;
        }
        let (cycle, mut events) = (self.cycle, std::mem::take(&mut self.events));
        events.sort_by_key(|&(port, _)| (self.bench.ports[port].direction == Direction::Out, port));
        for end in &mut self.flight.ends {
            end.step(cycle, &self.bench, &events, &mut self.log);
        }
        let (mut matrices, mut returns) = ([Vec::new(), Vec::new()], Vec::new());
        for (port, event) in events.drain(..) {
            match event {
                Event::Flit(flit) => {
                    self.flight.links.flit(cycle, port, &flit, &mut self.passages, &mut self.log);
                }
                Event::Transaction(mut transaction) => {
                    settle_form(&mut transaction, self.has_flits.then_some(&self.bench.protocol));
                    self.passages.push(Passage { cycle, port, transaction, flits: None });
                }
                Event::Credit { vc, count } => returns.extend(self.give_back(port, vc, count)),
                Event::Requests(matrix) => matrices[0].push(matrix),
                Event::Grants(matrix) => matrices[1].push(matrix),
                Event::Operands { element, op, accumulate, operands } => {
                    let crate::Port { name, to, .. } = &self.bench.ports[port];
                    match (Outcome::expected(element, op, accumulate, operands), to) {
                        (Ok(result), Some(to)) => {
                            self.flight.results.expect(cycle, port, *to, result)
                        }
                        (Ok(_), None) => {}
                        (Err(why), _) => {
                            self.log.report(Finding::new(Rule::BadEvent, cycle, name).note(why))
                        }
                    }
                }
                Event::Result(bytes) => {
                    self.log.verdict.compared += 1;
                    self.flight.results.observe(
                        cycle,
                        port,
                        Outcome::actual(bytes),
                        false,
                        &mut self.log,
                    );
                }
                Event::Unknown { signal } => {
                    self.blame(Rule::UnknownValue, port, [&signal, "0 or 1", "X or Z"])
                }
                Event::Unstable { signal, was, is } => {
                    self.blame(Rule::Unstable, port, [&signal, &was, &is])
                }
                Event::Malformed { field, expected, actual } => {
                    self.blame(Rule::Malformed, port, [&field, &expected, &actual])
                }
            }
        }
        self.events = events;
        if let Some(grants) = &mut self.flight.grants {
            grants.step(cycle, [&matrices[0], &matrices[1]], &mut self.log);
        }
        self.judge_packets();
        for (port, spender, vc) in returns {
            let name = &self.bench.ports[port].name;
            if let Some(finding) =
                self.flight.links.credits(spender).and_then(|it| it.surplus(cycle, name, vc))
            {
                self.log.report(finding.after(self.flight.packets.before(spender)));
            }
        }
    }

    /// Reports a fault that a monitor has seen for itself.
    fn blame(&mut self, rule: Rule, port: usize, [field, expected, actual]: [&str; 3]) {
        let finding = Finding::new(rule, self.cycle, &self.bench.ports[port].name);
        self.log.report(finding.field(field, expected, actual));
    }

    /// Returns what to look at for a surplus, once this cycle's packets have been charged.
    fn give_back(&mut self, port: usize, vc: u8, count: u32) -> Option<(usize, usize, u8)> {
        let spender = self.bench.ports[port].reverse?;
        let credits = self.flight.links.credits(spender)?;
        if let Some(finding) =
            credits.no_channel(self.cycle, &self.bench.ports[port].name, "vc", vc)
        {
            self.log.report(finding);
            return None;
        }
        credits.give_back(self.cycle, vc, count.into());
        Some((port, spender, vc))
    }

    fn judge_packets(&mut self) {
        let Self { bench, flight: Flight { links, packets, .. }, log, .. } = self;
        for passage in &self.passages {
            let &Passage { cycle, port, ref transaction, .. } = passage;
            if let Some(finding) = links.spend(bench, passage) {
                log.report(finding.after(packets.before(port)));
            }
            let is_routed =
                (bench.device, bench.ports[port].direction) == (Device::Switch, Direction::In);
            let route = || bench.routes.get(&transaction.destination).copied();
            match if is_routed { route() } else { bench.ports[port].to } {
                Some(to) => packets.expect(cycle, port, to, transaction.clone()),
                None if is_routed => {
                    let finding = packets.finding(Rule::NoRoute, cycle, port, transaction);
                    log.report(finding.field(
                        "destination",
                        "one that a port lists",
                        transaction.destination,
                    ));
                }
                None => {
                    log.verdict.compared +=
                        u64::from(self.feeds[port].0 || bench.device == Device::Wire)
                }
            }
        }
        for Passage { cycle, port, transaction, .. } in self.passages.drain(..) {
            let (is_fed, flits) = self.feeds[port];
            if !is_fed {
                packets.carried(cycle, port, transaction);
                continue;
            }
            let lost = flits.filter(|&flits| links.is_discarding(flits));
            if let Fate::Rejected(sign) =
                packets.observe(cycle, port, transaction, lost.is_some(), log)
            {
                lost.and_then(|flits| links.ignored(flits, *sign))
                    .into_iter()
                    .for_each(|it| log.report(it));
            }
        }
    }
}
