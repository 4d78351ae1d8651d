//! The round-robin spray: perfectly even in packets, and in no order.

use super::{Outlook, SprayPolicy, SpraySite};
use crate::{Command, Packet};

/// The places of a gang take turns. Each gang and each kind of packet has its own turn, or two that
/// alternate would each use only every other port.
#[derive(Clone, Debug)]
pub struct RoundRobin {
    /// By the gang's first port, then by command, then by whether the packet is a burst.
    turns: Vec<[[u32; 2]; Command::ALL.len()]>,
    first_turn: u32,
}

impl RoundRobin {
    /// It starts at a random place, so that nodes do not all favour the same port at once.
    pub fn new(mut site: SpraySite) -> Self {
        Self { turns: Vec::new(), first_turn: site.random.below(1 << 16) as u32 }
    }
}

impl SprayPolicy for RoundRobin {
    fn choose(&mut self, packet: &Packet, gang: &[u16], _: &Outlook<'_>) -> usize {
        let first = usize::from(gang[0]);
        self.turns
            .resize(self.turns.len().max(first + 1), [[self.first_turn; 2]; Command::ALL.len()]);
        let is_burst = packet.burst_bytes().is_some();
        // The last write of a stream differs only in how it is acknowledged.
        let command = match packet.command() {
            Command::Write => Command::StreamWrite,
            command => command,
        };
        let turn = &mut self.turns[first][command as usize][usize::from(is_burst)];
        *turn = turn.wrapping_add(1);
        // A weighted gang lists each port many times in a row. Steps of the golden ratio visit its
        // places as evenly, and do not dwell on one port.
        if gang[0] == gang[1] {
            return ((u64::from(turn.wrapping_mul(0x9e37_79b9)) * gang.len() as u64) >> 32)
                as usize;
        }
        *turn as usize
    }
}
