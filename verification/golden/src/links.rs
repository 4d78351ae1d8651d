//! The protocol checkers of a bench: one for each link of flits, and one for each port of credits.

use nvlsim_link_layer::Transaction;

use crate::checker::Credits;
use crate::score::Compared;
use crate::verdict::Log;
use crate::{Bench, Carries, Direction, Finding, LinkChecker, Rule, Way};

/// A packet at a port. Its cycle is that of its header, if it came as flits.
#[derive(Debug)]
pub(crate) struct Passage {
    pub(crate) cycle: u64,
    pub(crate) port: usize,
    pub(crate) transaction: Transaction,
    /// Its length, if it came as flits.
    pub(crate) flits: Option<u16>,
}

#[derive(Debug)]
pub(crate) struct Links {
    checkers: Vec<LinkChecker>,
    /// For each port of flits, its checker and its way there.
    ways: Vec<Option<(usize, usize)>>,
    /// For each port of packets that a port of credits answers, those credits.
    credits: Vec<Option<Credits>>,
    /// The ports that only repeat a transmitter which is checked where it stands.
    echoes: Vec<String>,
}

impl Links {
    pub(crate) fn new(bench: &Bench) -> Self {
        let ports = &bench.ports;
        let reverse = |at: usize, kind| ports[at].reverse.filter(|&it| ports[it].carries == kind);
        let (mut checkers, mut ways, mut echoes) =
            (Vec::new(), vec![None; ports.len()], Vec::new());
        for (at, port) in ports.iter().enumerate().filter(|(_, it)| it.carries == Carries::Flits) {
            let pair = reverse(at, Carries::Flits);
            if ways[at].is_none() {
                let both = std::iter::once(at).chain(pair).enumerate().map(|(way, at)| {
                    ways[at] = Some((checkers.len(), way));
                    let way = Way::new(&ports[at].name, ports[at].limits.clone());
                    Way { errors: ports[at].errors, ..way }
                });
                let both = both.collect();
                checkers.push(LinkChecker::of(&bench.protocol, both));
            }
            let is_checked = port.direction == Direction::Out && pair.is_some() && !port.errors;
            let echo = port
                .to
                .map(|to| &ports[to])
                .filter(|to| is_checked && to.direction == Direction::In);
            echoes.extend(echo.filter(|to| to.limits == port.limits).map(|to| to.name.clone()));
        }
        let credits = |at| reverse(at, Carries::Credits).map(|_| Credits::new(&ports[at].limits));
        Self { checkers, ways, credits: (0..ports.len()).map(credits).collect(), echoes }
    }

    pub(crate) fn flit(
        &mut self,
        cycle: u64,
        port: usize,
        flit: &[u8],
        passages: &mut Vec<Passage>,
        log: &mut Log,
    ) {
        let Some((checker, way)) = self.ways[port] else { return };
        self.checkers[checker].flit(cycle, way, flit, |cycle, packet| {
            passages.push(Passage {
                cycle,
                port,
                transaction: packet.into(),
                flits: Some(packet.flits()),
            });
        });
        while let Some(finding) = self.checkers[checker].take_finding() {
            if finding.rule == Rule::BadCrc || !self.echoes.contains(&finding.port) {
                log.report(finding);
            }
        }
    }

    /// The credits of the packets at `port`, if they come back on wires of their own.
    pub(crate) fn credits(&mut self, port: usize) -> Option<&mut Credits> {
        self.credits[port].as_mut()
    }

    /// Charges a packet to those credits.
    pub(crate) fn spend(&mut self, bench: &Bench, passage: &Passage) -> Option<Finding> {
        let Passage { cycle, port, transaction, flits } = passage;
        let credits = self.credits(*port)?;
        let flits =
            flits.map_or_else(|| crate::score::flits_of(transaction, &bench.protocol), u32::from);
        let finding = credits.spend(*cycle, &bench.ports[*port].name, transaction.vc, flits)?;
        Some(finding.packet(transaction.describe()))
    }

    pub(crate) fn is_discarding(&self, port: usize) -> bool {
        self.ways[port].is_some_and(|(checker, way)| self.checkers[checker].is_discarding(way))
    }

    /// See [`LinkChecker::ignored`].
    pub(crate) fn ignored(&mut self, port: usize, sign: Finding) -> Option<Finding> {
        let (checker, way) = self.ways[port]?;
        self.checkers[checker].ignored(way, sign)
    }

    /// See [`LinkChecker::unacknowledged`].
    pub(crate) fn unacknowledged(&self, port: usize) -> Option<(u64, String)> {
        self.ways[port].and_then(|(checker, way)| self.checkers[checker].unacknowledged(way))
    }

    /// What may explain a stall of `port`, which is called `name`.
    pub(crate) fn standing(&self, port: usize, name: &str) -> Vec<String> {
        let link =
            self.ways[port].into_iter().flat_map(|(at, way)| self.checkers[at].standing(way));
        let credits = self.credits[port].iter().flat_map(Credits::shortages);
        link.chain(credits.map(|note| format!("{name}: {note}"))).collect()
    }
}
