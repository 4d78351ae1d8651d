//! The round-robin spray: perfectly even in packets, and in no order.

use super::{Outlook, SprayPolicy};
use crate::Packet;

/// The places of a gang take turns. Each gang has its own turn, or packets that alternate between
/// two gangs would use only every other port of each.
#[derive(Clone, Debug, Default)]
pub struct RoundRobin {
    /// By the gang's first port.
    turns: Vec<usize>,
}

impl SprayPolicy for RoundRobin {
    fn choose(&mut self, _: &Packet, gang: &[u16], _: &Outlook<'_>) -> usize {
        let first = usize::from(gang[0]);
        self.turns.resize(self.turns.len().max(first + 1), 0);
        self.turns[first] += 1;
        let turn = self.turns[first];
        // A weighted gang lists each port many times in a row. Steps of the golden ratio visit its
        // places as evenly, and do not dwell on one port.
        if gang[0] == gang[1] {
            return ((u64::from((turn as u32).wrapping_mul(0x9e37_79b9)) * gang.len() as u64) >> 32)
                as usize;
        }
        turn
    }
}
