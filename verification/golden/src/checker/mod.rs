//! The rules of the link protocol, on both directions of one link.
//!
//! The acknowledgements and credits of each direction ride in the other. A sender is taken to know
//! all that had passed there when its packet began, and need not know any of it, so no delay in the
//! RTL or on the wire can raise a finding.

mod credits;
mod flits;
mod limits;
mod window;

use std::collections::VecDeque;

use nvlsim_link_layer::{FlitReader, Item, Packet, Protocol, Reading, Status, Transaction};

pub(crate) use self::credits::Credits;
pub use self::limits::{Limits, Way};
use self::window::Window;
use crate::score::Compared;
use crate::{Finding, Rule};

/// How many earlier packets a finding shows.
const SHOWN: usize = 4;

/// The state of one direction.
#[derive(Debug)]
struct Side {
    way: Way,
    reader: FlitReader,
    /// The cycles of the flits that belong to no item yet.
    held: VecDeque<u64>,
    window: Window,
    credits: Credits,
    /// The last status that this direction carried, which need not be checked again.
    status: Option<Status>,
    /// When a CRC failed, if no replay has started since.
    lost_at: Option<u64>,
    /// Whether the receiver has been reported for going on regardless.
    is_ignored: bool,
    /// A bit for each channel whose count has yet to follow the last replay start.
    unrefreshed: u8,
    recent: VecDeque<(u64, i64, Item)>,
}

impl Side {
    fn new(protocol: &Protocol, way: Way) -> Self {
        Self {
            reader: FlitReader::new(protocol),
            held: VecDeque::new(),
            window: Window::new(protocol.sequence_bits()),
            credits: Credits::new(&way.limits),
            status: None,
            lost_at: None,
            is_ignored: false,
            unrefreshed: 0,
            recent: VecDeque::new(),
            way,
        }
    }

    fn before(&self) -> Vec<String> {
        let line = |(cycle, number, item): &(u64, i64, Item)| match item {
            Item::Packet(packet) => format!("cycle {cycle}: number {number}, {}", describe(packet)),
            Item::ReplayStart(start) => format!("cycle {cycle}: replay start at number {start}"),
            _ => format!("cycle {cycle}: replay request"),
        };
        self.recent.iter().map(line).collect()
    }
}

fn describe(packet: &Packet) -> String {
    Transaction::from(packet).describe()
}

/// Checks credits, CRCs, acknowledgements and replays.
///
/// It takes [flits](Self::flit), or decoded [items](Self::item) and [statuses](Self::status), in the
/// order of time. `way` is 0 or 1, a place in the array that it was made with; a call for another
/// way is a [bad event](Rule::BadEvent).
#[derive(Debug)]
pub struct LinkChecker {
    protocol: Protocol,
    sides: Vec<Side>,
    readings: Vec<Reading>,
    findings: VecDeque<Finding>,
    packets: u64,
}

impl LinkChecker {
    /// A checker for a link that has just left reset.
    pub fn new(protocol: &Protocol, ways: [Way; 2]) -> Self {
        Self::of(protocol, ways.into())
    }

    /// With one way only, acknowledgements and credits are not checked.
    pub(crate) fn of(protocol: &Protocol, ways: Vec<Way>) -> Self {
        let sides = ways.into_iter().map(|way| Side::new(protocol, way)).collect();
        let (readings, findings) = Default::default();
        Self { protocol: protocol.clone(), sides, readings, findings, packets: 0 }
    }

    /// Forgets what was in flight.
    pub fn reset(&mut self) {
        for side in &mut self.sides {
            *side = Side::new(&self.protocol, side.way.clone());
        }
    }

    /// The packets that it has checked, each counted once.
    pub fn packets(&self) -> u64 {
        self.packets
    }

    /// The earliest finding that has not been taken.
    pub fn take_finding(&mut self) -> Option<Finding> {
        self.findings.pop_front()
    }

    /// Takes the acknowledgement and the credit count of a header that has passed its CRC on `way`.
    /// They are about the other way.
    pub fn status(&mut self, cycle: u64, way: usize, status: Status) {
        if !self.has(cycle, way) || self.sides[way].status.replace(status) == Some(status) {
            return;
        }
        let Ok([own, other]) = self.sides.get_disjoint_mut([way, 1 - way]) else { return };
        let (name, most) = (&own.way.name, self.protocol.layout().value.max() as u32);
        let ack = other.window.acknowledge(cycle, name, status.ack);
        let credits = other.credits.no_channel(cycle, name, "credit_vc", status.vc);
        let credits =
            credits.or_else(|| other.credits.count(cycle, name, status.vc, status.credits, most));
        for finding in ack.into_iter().chain(credits) {
            let is_excess = matches!(finding.rule, Rule::AckOfUnsent | Rule::CreditSurplus);
            let is_explained = is_excess && self.is_discarding(1 - way);
            let finding = if is_explained { self.ignored(1 - way, finding) } else { Some(finding) };
            self.report(1 - way, finding);
        }
    }

    /// Takes an item that has passed its CRC, and whose header was on `cycle`. Returns whether it is
    /// a packet that has not passed before.
    pub fn item(&mut self, cycle: u64, way: usize, item: &Item) -> bool {
        if *item == Item::Idle || !self.has(cycle, way) {
            return false;
        }
        let is_answered = self.sides.len() == 2;
        let side = &mut self.sides[way];
        let (name, number) = (&side.way.name, side.window.sequence());
        let is_new = matches!(item, Item::Packet(_)) && !side.window.is_replaying();
        let findings = match item {
            &Item::ReplayStart(start) => {
                if std::mem::take(&mut side.is_ignored) {
                    side.window.catch_up(start);
                }
                side.lost_at = None;
                [side.window.rewind(cycle, name, start, is_answered), None]
            }
            Item::Packet(packet) if is_new => {
                side.window.send(packet);
                let faults = match is_answered {
                    true => [
                        side.credits.spend(cycle, name, packet.vc(), packet.flits().into()),
                        side.window.overflow(cycle, name, side.way.limits.replay_flits),
                    ],
                    false => [side.credits.no_channel(cycle, name, "vc", packet.vc()), None],
                };
                faults.map(|fault| fault.map(|finding| finding.packet(describe(packet))))
            }
            Item::Packet(packet) => [side.window.resend(cycle, name, packet), None],
            _ => [None, None],
        };
        findings.into_iter().for_each(|finding| self.report(way, finding));
        let recent = &mut self.sides[way].recent;
        if recent.len() == SHOWN {
            recent.pop_front();
        }
        recent.push_back((cycle, number, item.clone()));
        self.packets += u64::from(is_new);
        is_new
    }

    /// Whether the receiver of `way` must be discarding, as it has lost framing.
    pub(crate) fn is_discarding(&self, way: usize) -> bool {
        self.sides[way].lost_at.is_some()
    }

    /// Turns a sign that the receiver of `way` is not discarding into a finding, once for each loss.
    pub(crate) fn ignored(&mut self, way: usize, sign: Finding) -> Option<Finding> {
        let side = &mut self.sides[way];
        let lost_at = side.lost_at.filter(|_| !std::mem::replace(&mut side.is_ignored, true))?;
        let note =
            format!("{} lost framing at cycle {lost_at}, and no replay has started", side.way.name);
        Some(Finding { rule: Rule::CrcIgnored, ..sign }.note(note))
    }

    /// The number of packets on `way` that the other way has not acknowledged, and the oldest.
    pub(crate) fn unacknowledged(&self, way: usize) -> Option<(u64, String)> {
        let window = &self.sides[way].window;
        let oldest = window.oldest().filter(|_| self.sides.len() == 2)?;
        Some((window.unacknowledged() as u64, describe(oldest)))
    }

    /// What may explain a stall of `way`.
    pub(crate) fn standing(&self, way: usize) -> Vec<String> {
        let Side { way: Way { name, .. }, lost_at, window, credits, .. } = &self.sides[way];
        let mut notes = Vec::from_iter(
            lost_at.map(|at| format!("no replay since it lost framing at cycle {at}")),
        );
        if self.sides.len() == 2 {
            let count = window.unacknowledged();
            notes.extend((count > 0).then(|| format!("{count} unacknowledged")));
            notes.extend(credits.shortages());
        }
        notes.into_iter().map(|note| format!("{name}: {note}")).collect()
    }

    fn has(&mut self, cycle: u64, way: usize) -> bool {
        if way >= self.sides.len() {
            self.findings
                .push_back(Finding::new(Rule::BadEvent, cycle, "").field("way", "0 or 1", way));
        }
        way < self.sides.len()
    }

    /// Keeps a finding that is about the packets of `way`.
    fn report(&mut self, way: usize, finding: Option<Finding>) {
        if let Some(finding) = finding {
            self.findings.push_back(finding.after(self.sides[way].before()));
        }
    }
}
