//! Matches what comes out of a device with what went in, and names the fault where that fails.
//!
//! After a fault, the expected packet that best explains it is taken out, so that the packets that
//! follow match again.

mod diagnosis;
mod doubt;
mod exit;
mod results;
mod transactions;

use self::doubt::Doubt;
use self::exit::{Exit, Expected};
pub(crate) use self::results::Outcome;
pub(crate) use self::transactions::{flits_of, settle_form};
use crate::bench::Order;
use crate::verdict::Log;
use crate::{Bench, Carries, Device, Direction, Finding, Rule};

/// The most doubts that a port keeps open.
const MAX_DOUBTS: usize = 16;

/// A packet or a result.
pub(crate) trait Compared: Clone + PartialEq {
    /// Its virtual channel.
    fn channel(&self) -> u32;

    /// One line about it.
    fn describe(&self) -> String;

    /// The fields, and the bits, in which `actual` differs from it.
    fn distance(&self, actual: &Self) -> (usize, u32);

    /// Fills in the first field in which `actual` differs from it, and notes the others.
    fn blame(&self, actual: &Self, finding: Finding) -> Finding;
}

/// Hexadecimal bytes, in the order given.
pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What became of a packet.
#[derive(Debug)]
pub(crate) enum Fate {
    Judged,
    /// It is like nothing expected, at a time when the receiver before it should be discarding.
    Rejected(Box<Finding>),
}

/// The expectations of every port.
#[derive(Debug)]
pub(crate) struct Score<T> {
    exits: Vec<Exit<T>>,
    names: Vec<String>,
    /// For each port, the cycles that a packet must take to reach it, if that is fixed.
    latencies: Vec<Option<u64>>,
    order: Order,
    /// Whether a packet could leave by another port than its own.
    is_routed: bool,
    has_doubts: bool,
}

impl<T: Compared> Score<T> {
    pub(crate) fn new(bench: &Bench) -> Self {
        let latency = |(at, port): (usize, &crate::Port)| {
            let is_modelled = bench.ends.iter().any(|end| end.deliver == Some(at))
                || (bench.device, port.carries) == (Device::Link, Carries::Flits);
            let is_fixed = bench.cycle_exact && port.direction == Direction::Out && !is_modelled;
            is_fixed.then_some(bench.latency)
        };
        Self {
            exits: bench.ports.iter().map(|_| Exit::new()).collect(),
            names: bench.ports.iter().map(|port| port.name.clone()).collect(),
            latencies: bench.ports.iter().enumerate().map(latency).collect(),
            order: bench.order,
            is_routed: bench.device == Device::Switch,
            has_doubts: false,
        }
    }

    fn channel(&self, item: &T) -> Option<u32> {
        match self.order {
            Order::Channel => Some(item.channel()),
            Order::All => Some(0),
            Order::None => None,
        }
    }

    /// `item` has passed the port `from`, and must show at `to`.
    pub(crate) fn expect(&mut self, cycle: u64, from: usize, to: usize, item: T) {
        let channel = self.channel(&item);
        self.exits[to].expect(channel, Expected { item, cycle, from });
    }

    /// `item` shows at `port`. `is_discarding` is whether the flits before it have lost framing.
    pub(crate) fn observe(
        &mut self,
        cycle: u64,
        port: usize,
        item: T,
        is_discarding: bool,
        log: &mut Log,
    ) -> Fate {
        let channel = self.channel(&item).unwrap_or(0);
        let mut fate = Fate::Judged;
        // A packet that is missing comes first, as it is older than any twin that still waits.
        if self.has_doubts && self.settle_doubt(cycle, port, &item, log) {
        } else if let Some(expected) = self.exits[port].take_next(channel, &item) {
            self.exits[port].doubts.iter_mut().for_each(|doubt| doubt.follow(&expected));
            self.check_latency(cycle, port, &expected, log);
        } else if !self.exits[port].take_excused(&item) {
            fate = self.diagnose(cycle, port, &item, is_discarding, log);
        }
        self.exits[port].carried(cycle, item);
        fate
    }

    /// `item` passes a port at which nothing is expected.
    pub(crate) fn carried(&mut self, cycle: u64, port: usize, item: T) {
        self.exits[port].carried(cycle, item);
    }

    /// The last few packets of `port`.
    pub(crate) fn before(&self, port: usize) -> Vec<String> {
        self.exits[port].before()
    }

    pub(crate) fn finding(&self, rule: Rule, cycle: u64, port: usize, item: &T) -> Finding {
        let finding = Finding::new(rule, cycle, &self.names[port]);
        finding.packet(item.describe()).after(self.exits[port].before())
    }

    fn check_latency(&self, cycle: u64, port: usize, expected: &Expected<T>, log: &mut Log) {
        let taken = i128::from(cycle) - i128::from(expected.cycle);
        if let Some(latency) = self.latencies[port].filter(|&it| i128::from(it) != taken) {
            let finding = self.finding(Rule::Timing, cycle, port, &expected.item);
            log.report(
                finding.field("latency", latency, taken).note(origin(&self.names, expected)),
            );
        }
    }

    /// Whether `item` is one that a doubt waits for.
    fn settle_doubt(&mut self, cycle: u64, port: usize, item: &T, log: &mut Log) -> bool {
        for doubt in &mut self.exits[port].doubts {
            let Some(late) = doubt.take(item) else { continue };
            if !std::mem::replace(&mut doubt.is_reported, true) {
                let finding = doubt.finding.clone();
                log.report(match doubt.is_about_order() {
                    true => finding
                        .field("order", late.item.describe(), doubt.seen.describe())
                        .note(format!(
                            "{}, and followed at cycle {cycle}",
                            origin(&self.names, &late)
                        )),
                    false => finding,
                });
            }
            return true;
        }
        false
    }

    fn doubt(&mut self, port: usize, doubt: Doubt<T>, log: &mut Log) {
        if self.exits[port].doubts.len() == MAX_DOUBTS {
            self.give_up(port, 0, log);
        }
        self.exits[port].doubts.push_back(doubt);
        self.has_doubts = true;
    }

    fn give_up(&mut self, port: usize, place: usize, log: &mut Log) {
        let exit = &mut self.exits[port];
        let Some(doubt) = exit.doubts.remove(place) else { return };
        doubt.give_up(|it| origin(&self.names, it)).into_iter().for_each(|it| log.report(it));
        doubt.missing.into_iter().for_each(|it| exit.excuse(it.item));
    }

    /// Gives up on the packets that have stayed away too long by `cycle`.
    pub(crate) fn expire(&mut self, cycle: u64, log: &mut Log) {
        if self.has_doubts {
            for port in 0..self.exits.len() {
                while let Some(place) =
                    self.exits[port].doubts.iter().position(|it| it.is_over(cycle))
                {
                    self.give_up(port, place, log);
                }
            }
            self.has_doubts = self.exits.iter().any(|exit| !exit.doubts.is_empty());
        }
    }

    /// Reports every doubt. After a reset, a packet that stays away is no evidence.
    pub(crate) fn close(&mut self, is_reset: bool, log: &mut Log) {
        for port in 0..self.exits.len() {
            while let Some(doubt) = self.exits[port].doubts.front_mut() {
                if is_reset && !doubt.is_about_order() && doubt.missing.pop().is_some() {
                    log.report(doubt.finding.clone());
                }
                self.give_up(port, 0, log);
            }
        }
    }

    /// How many packets `port` still waits for, the port that the oldest came by, and the finding.
    pub(crate) fn outstanding(&self, cycle: u64, port: usize) -> Option<(u64, usize, Finding)> {
        let waiting = || self.exits[port].waiting(usize::MAX).map(|(_, expected)| expected);
        let (oldest, count) = (waiting().min_by_key(|it| it.cycle)?, waiting().count() as u64);
        let finding = self.finding(Rule::Outstanding, cycle, port, &oldest.item);
        let finding = finding.field("outstanding", 0, count).note(origin(&self.names, oldest));
        Some((count, oldest.from, finding))
    }
}

fn origin<T>(names: &[String], expected: &Expected<T>) -> String {
    format!("the expected one passed {} at cycle {}", names[expected.from], expected.cycle)
}
