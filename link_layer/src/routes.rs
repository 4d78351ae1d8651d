//! A node's routing table: for each destination, the gang of ports that lead there.

use crate::Relay;

/// Where a GPU or a switch sends packets. A *gang* is a set of equally good ports, of which a
/// [`Spray`](crate::Spray) picks one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Routes {
    /// Many destinations share a gang, so each is kept once.
    gangs: Vec<Gang>,
    /// The ports of all gangs, end to end.
    ports: Vec<u16>,
    unicast: Vec<Gang>,
    multicast: Vec<Vec<Branch>>,
    /// For each port, whether it leads to a switch that ranks above this one. Empty if no packet is
    /// to change its set of virtual channels here.
    uphill: Vec<bool>,
    relay: Option<Box<Relay>>,
}

/// The bit of a virtual channel's number that puts it in the second set. Requests have the even
/// channel of a set, and responses the odd one.
pub const SECOND_SET: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Branch {
    gang: Gang,
    /// It leads to a switch, which gets no copy of a request that it sent itself.
    is_trunk: bool,
}

/// Where a gang is among [`Routes::ports`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Gang {
    start: u32,
    len: u32,
}

impl Routes {
    /// Sends packets for each of the endpoints `destinations` through one of `ports`.
    pub fn set_unicast(&mut self, destinations: &[u16], ports: &[u16]) {
        let gang = self.intern(ports);
        for index in destinations.iter().copied().map(usize::from) {
            self.unicast.resize(self.unicast.len().max(index + 1), Gang::default());
            self.unicast[index] = gang;
        }
    }

    /// Adds a branch to multicast `group`: one more copy, through one of `ports`. If they lead to
    /// switches, a request that came in by one of them is not copied back.
    pub fn add_branch(&mut self, group: u16, ports: &[u16], is_trunk: bool) {
        let (index, gang) = (usize::from(group), self.intern(ports));
        self.multicast.resize(self.multicast.len().max(index + 1), Vec::new());
        self.multicast[index].push(Branch { gang, is_trunk });
    }

    /// Moves every packet that both comes and goes by one of `ports` to the [`SECOND_SET`].
    pub fn set_uphill(&mut self, ports: &[u16]) {
        self.uphill = vec![false; ports.iter().max().map_or(0, |&last| usize::from(last) + 1)];
        ports.iter().for_each(|&port| self.uphill[usize::from(port)] = true);
    }

    /// Has `relay` route the packets between this node of a cluster and the others.
    pub fn set_relay(&mut self, relay: Relay) {
        self.relay = Some(Box::new(relay));
    }

    /// Whether a packet's way depends on more than its destination.
    pub fn has_relay(&self) -> bool {
        self.relay.is_some()
    }

    /// The ports by which a packet that came by `input` goes on.
    #[inline(always)]
    pub fn onward(&self, input: usize, source: u16, destination: u16) -> &[u16] {
        let relayed = self.relay.as_ref().and_then(|it| it.port(input, source, destination));
        relayed.unwrap_or_else(|| self.unicast(destination))
    }

    /// Whether a packet that comes by `input` and goes by `output` moves to the [`SECOND_SET`].
    #[inline(always)]
    pub fn changes_set(&self, input: usize, output: usize) -> bool {
        self.uphill.get(input) == Some(&true) && self.uphill.get(output) == Some(&true)
    }

    /// A copy with no multicast group.
    #[must_use]
    pub fn without_groups(&self) -> Self {
        Self { multicast: Vec::new(), ..self.clone() }
    }

    /// How many multicast groups have an entry.
    pub fn groups(&self) -> usize {
        self.multicast.iter().filter(|branches| !branches.is_empty()).count()
    }

    /// The ports that lead to `destination`. There are none if it cannot be reached.
    #[inline]
    pub fn unicast(&self, destination: u16) -> &[u16] {
        self.unicast.get(usize::from(destination)).map_or(&[], |&gang| self.ports_of(gang))
    }

    /// The gang of each branch of `group`, for a request that came in by `input` if by any.
    pub fn branches(&self, group: u16, input: Option<u16>) -> impl Iterator<Item = &[u16]> {
        let branches = self.multicast.get(usize::from(group)).map_or(&[][..], Vec::as_slice);
        branches.iter().filter_map(move |branch| {
            let ports = self.ports_of(branch.gang);
            let leads_back = branch.is_trunk && input.is_some_and(|input| ports.contains(&input));
            (!leads_back).then_some(ports)
        })
    }

    #[inline(always)]
    fn ports_of(&self, Gang { start, len }: Gang) -> &[u16] {
        &self.ports[start as usize..start as usize + len as usize]
    }

    fn intern(&mut self, ports: &[u16]) -> Gang {
        let known = self.gangs.iter().copied().rfind(|&gang| self.ports_of(gang) == ports);
        known.unwrap_or_else(|| {
            let gang = Gang { start: self.ports.len() as u32, len: ports.len() as u32 };
            self.ports.extend(ports);
            self.gangs.push(gang);
            gang
        })
    }
}
