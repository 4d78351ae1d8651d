//! One cycle's events, in a fixed order in which a cause comes before its effect.

use super::{Flight, Scoreboard};
use crate::links::Passage;
use crate::score::{Fate, Outcome, settle_form};
use crate::{Device, Direction, Event, Finding, Rule};

impl Scoreboard {
    /// Judges the events of the latest cycle.
    pub(super) fn judge(&mut self) {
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
            self.gaps.hear(port, &event);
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
