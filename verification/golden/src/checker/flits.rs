//! Flits into items and statuses, and the rules that only flits can break.

use nvlsim_link_layer::{Item, Layout, Packet, Reading};

use super::{LinkChecker, describe};
use crate::score::hex;
use crate::{Finding, Rule};

/// More flits than any packet has.
const MAX_HELD: usize = 1024;

impl LinkChecker {
    /// Takes a flit. `passed` gets each packet once, however often it is resent, with the cycle of
    /// its header.
    pub fn flit(
        &mut self,
        cycle: u64,
        way: usize,
        flit: &[u8],
        mut passed: impl FnMut(u64, &Packet),
    ) {
        if !self.has(cycle, way) {
            return;
        }
        let (side, mut readings) = (&mut self.sides[way], std::mem::take(&mut self.readings));
        if side.held.len() == MAX_HELD {
            side.held.pop_front();
        }
        side.held.push_back(cycle);
        side.reader.push(flit, |reading| readings.push(reading));
        for reading in readings.drain(..) {
            match reading {
                Reading::Header(status) => self.status(cycle, way, status),
                Reading::Item(item) => {
                    if matches!(item, Item::ReplayRequest | Item::ReplayStart(_))
                        && let Some(other) = self.sides.get_mut(1 - way)
                    {
                        let Layout { credit_vc, credits, .. } = self.protocol.layout();
                        let vc = credit_vc.get(flit) as usize;
                        other.credits.hint(cycle, vc, credits.get(flit), credits.max());
                    }
                    let began = self.frame(cycle, way, &item);
                    if let (true, Item::Packet(packet)) = (self.item(began, way, &item), &item) {
                        passed(began, packet);
                    }
                }
                Reading::BadCrc { expected, actual } => {
                    self.bad_crc(cycle, way, flit, [expected, actual])
                }
                Reading::Malformed(fault) => {
                    let finding = Finding::new(Rule::Malformed, cycle, &self.sides[way].way.name);
                    let value = format!("{:#x}", fault.value);
                    let finding =
                        finding.field(fault.field, "a value that a sender produces", value);
                    self.report(way, Some(finding.packet(format!("up to flit {}", hex(flit)))));
                    self.sides[way].lost_at = Some(cycle);
                }
                _ => {}
            }
        }
        self.readings = readings;
    }

    /// Returns the cycle on which `item` began, and checks what only flits can show.
    fn frame(&mut self, cycle: u64, way: usize, item: &Item) -> u64 {
        let is_answered = self.sides.len() == 2;
        let side = &mut self.sides[way];
        let Item::Packet(packet) = item else {
            side.held.clear();
            match (item, side.status) {
                (Item::Idle, Some(status)) => {
                    side.unrefreshed &= !1u8.unbounded_shl(status.vc.into())
                }
                (Item::ReplayStart(_), _) if is_answered => {
                    side.unrefreshed = !u8::MAX.unbounded_shl(side.way.limits.vcs as u32);
                }
                _ => {}
            }
            return cycle;
        };
        let began = side.held.front().copied().unwrap_or(cycle);
        side.held.drain(..usize::from(packet.flits()).min(side.held.len()));
        if let missing @ 1.. = std::mem::take(&mut side.unrefreshed) {
            let finding = Finding::new(Rule::ReplayCredits, began, &side.way.name);
            let idle = format!("an idle for channel {}", missing.trailing_zeros());
            self.report(
                way,
                Some(finding.packet(describe(packet)).field("credit_vc", idle, "none")),
            );
        }
        began
    }

    fn bad_crc(&mut self, cycle: u64, way: usize, flit: &[u8], crcs: [u64; 2]) {
        let side = &mut self.sides[way];
        side.lost_at = Some(cycle);
        if !side.way.errors {
            let [expected, actual] = crcs.map(|crc| format!("{crc:#x}"));
            let began = side.held.front().copied().unwrap_or(cycle);
            let finding = Finding::new(Rule::BadCrc, cycle, &side.way.name)
                .packet(format!("the flits from cycle {began}, the last of which is {}", hex(flit)))
                .field("crc", expected, actual);
            self.report(way, Some(finding));
        }
    }
}
