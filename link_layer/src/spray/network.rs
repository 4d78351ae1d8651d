//! The sprays of a scale-out network's switches, whose links are framed.

use nvlsim_rtl_model::Random;

use super::{Ordering, Outlook, SprayPolicy};
use crate::Packet;

/// Keeps all packets from one source to one destination on one port, as ECMP does. The hash is a
/// random one, so two flows can collide while a port is idle.
#[derive(Clone, Copy, Debug)]
pub struct FlowHash {
    salt: u64,
}

impl FlowHash {
    /// The hash of the switch that owns `random`.
    pub fn new(mut random: Random) -> Self {
        Self { salt: random.bits() }
    }

    /// The flow's one of `0..choices`.
    pub fn place(self, source: u16, destination: u16, choices: usize) -> usize {
        // The finaliser of SplitMix64.
        let mut bits = self.salt ^ (u64::from(source) << 16 | u64::from(destination));
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (((bits >> 32) * choices as u64) >> 32) as usize
    }
}

impl SprayPolicy for FlowHash {
    fn choose(&mut self, packet: &Packet, gang: &[u16], _: &Outlook<'_>) -> usize {
        self.place(packet.source(), packet.destination(), gang.len())
    }

    fn keeps(&self) -> Ordering {
        Ordering::Address
    }
}

/// Takes the port for which the least data waits, and of those the least recently given a packet
/// of the same kind. It keeps no order. A port of one of its gangs must have no other traffic.
#[derive(Clone, Debug)]
pub struct LeastQueued {
    /// For each port, the data that it has ever been given.
    given: Vec<u64>,
    /// For each port, its last turn with a packet without data, and with data. With one turn for
    /// both, acknowledgements that alternate with data would leave it every other port.
    turns: Vec<[u64; 2]>,
    turn: u64,
}

impl LeastQueued {
    /// For a switch with this many ports. `random` orders their first turns, so that switches do
    /// not all favour the same port at once.
    pub fn new(ports: usize, mut random: Random) -> Self {
        let mut turns: Vec<_> = (0..ports as u64).map(|turn| [turn; 2]).collect();
        random.shuffle(&mut turns);
        Self { given: vec![0; ports], turns, turn: ports as u64 }
    }
}

impl SprayPolicy for LeastQueued {
    fn choose(&mut self, packet: &Packet, gang: &[u16], outlook: &Outlook<'_>) -> usize {
        let kind = usize::from(packet.data_bytes() > 0);
        let load = |&place: &usize| {
            let (port, link) = (usize::from(gang[place]), (outlook.link)(gang[place]));
            (self.given[port] - link.counters().tx_data_bytes, self.turns[port][kind])
        };
        let place = (0..gang.len()).min_by_key(load).unwrap_or(0);
        let port = usize::from(gang[place]);
        self.given[port] += packet.data_bytes();
        self.turns[port][kind] = self.turn;
        self.turn += 1;
        place
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flows_collide_as_often_as_by_chance() {
        // Of 32 ports, 32 random flows leave a share of (31/32)^32 idle.
        let idle = (0..200).map(|seed| {
            let (hash, mut flows) = (FlowHash::new(Random::new(seed, "leaf0")), [0; 32]);
            (0..32).for_each(|node| flows[hash.place(8 * node, 8 * node + 9, 32)] += 1);
            flows.iter().filter(|&&it| it == 0).count()
        });
        let share = idle.sum::<usize>() as f64 / (200.0 * 32.0);
        assert!((share - 0.362).abs() < 0.015, "{share}");
    }
}
