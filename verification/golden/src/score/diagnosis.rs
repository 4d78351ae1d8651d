//! What to call a packet that is not one of those that may come next.

use super::doubt::Doubt;
use super::{Compared, Fate, Score, origin};
use crate::Rule;
use crate::verdict::Log;

/// A packet that differs from an expected one in no more fields than this is that one, corrupted.
const NEAR: usize = 2;

impl<T: Compared> Score<T> {
    #[cold]
    pub(super) fn diagnose(
        &mut self,
        cycle: u64,
        port: usize,
        item: &T,
        is_discarding: bool,
        log: &mut Log,
    ) -> Fate {
        if let Some(place) = self.exits[port].find(item) {
            let skipped = self.exits[port].remove_ahead(place);
            self.exits[port].remove((place.0, 0));
            let finding = self.finding(Rule::ChannelOrder, cycle, port, item);
            self.doubt(port, Doubt::new(finding, item.clone(), skipped), log);
            return Fate::Judged;
        }
        if self.was_misrouted(cycle, port, item, log) || self.was_mistaken(port, item, log) {
            return Fate::Judged;
        }
        let mut ports = std::iter::once(port).chain(self.others(port));
        let repeat = ports.find_map(|at| Some((at, self.exits[at].last_carried(item)?)));
        let nearest = self.exits[port].nearest(item);
        let elsewhere =
            self.others(port).filter_map(|at| Some((at, self.exits[at].nearest(item)?)));
        let candidates = nearest.map(|it| (port, it)).into_iter().chain(elsewhere);
        let near = candidates.filter(|(_, (fields, _))| *fields <= NEAR).min_by_key(|(_, it)| it.0);
        let (finding, suspect) = match (repeat, near) {
            (Some((at, then)), _) => {
                let finding = self.finding(Rule::DuplicatePacket, cycle, port, item);
                let note = format!("it first passed {} at cycle {then}", self.names[at]);
                (finding.note(note), nearest.filter(|&(fields, _)| fields <= NEAR))
            }
            (None, Some((at, (_, place)))) => {
                let expected = self.exits[at].remove(place);
                let finding = self.finding(Rule::Mismatch, cycle, port, &expected.item);
                log.report(expected.item.blame(item, finding).note(origin(&self.names, &expected)));
                self.exits[at].excuse(expected.item);
                return Fate::Judged;
            }
            (None, None) if is_discarding => {
                return Fate::Rejected(Box::new(self.finding(Rule::CrcIgnored, cycle, port, item)));
            }
            (None, None) => (self.finding(Rule::UnexpectedPacket, cycle, port, item), nearest),
        };
        match suspect {
            Some((_, place)) => {
                let missing = vec![self.exits[port].remove(place)];
                self.doubt(port, Doubt::new(finding, item.clone(), missing), log);
            }
            None => log.report(finding),
        }
        Fate::Judged
    }

    /// The other ports that a packet meant for `port` could leave by.
    fn others(&self, port: usize) -> impl Iterator<Item = usize> + use<T> {
        (0..if self.is_routed { self.exits.len() } else { 0 }).filter(move |&at| at != port)
    }

    fn was_misrouted(&mut self, cycle: u64, port: usize, item: &T, log: &mut Log) -> bool {
        let found = self.others(port).find_map(|at| {
            let exit = &mut self.exits[at];
            let about_order = exit.doubts.iter_mut().filter(|doubt| doubt.is_about_order());
            let missed = about_order.filter_map(|doubt| doubt.take(item)).next();
            Some((at, missed.or_else(|| exit.find(item).map(|place| exit.remove(place)))?))
        });
        let Some((meant, expected)) = found else { return false };
        let finding = self.finding(Rule::Misroute, cycle, port, item);
        let finding = finding.field("port", &self.names[meant], &self.names[port]);
        log.report(finding.note(origin(&self.names, &expected)));
        self.exits[meant].excuse(expected.item);
        true
    }

    /// Whether `item` seemed to overtake one packet earlier, which then was that one, corrupted.
    fn was_mistaken(&mut self, port: usize, item: &T, log: &mut Log) -> bool {
        for doubt in self.exits[port].doubts.iter_mut().filter(|it| it.is_about_order()) {
            let first = doubt.missing.first().filter(|it| it.item.distance(item).0 <= NEAR);
            if first.is_some() && doubt.seen == *item {
                let expected = doubt.missing.remove(0);
                log.report(doubt.mismatch(&expected).note(origin(&self.names, &expected)));
                return true;
            }
        }
        false
    }
}
