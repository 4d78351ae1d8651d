//! A node's routing table: for each destination, the gang of ports that lead there.

/// Where a GPU or a switch sends packets. A *gang* is a set of equally good ports, of which a
/// [`Spray`](crate::Spray) picks one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Routes {
    /// Many destinations share a gang, so each is kept once.
    gangs: Vec<Vec<u16>>,
    unicast: Vec<u16>,
    multicast: Vec<Vec<u16>>,
}

const NO_GANG: u16 = u16::MAX;

impl Routes {
    /// Sends packets for endpoint `destination` through one of `ports`.
    pub fn set_unicast(&mut self, destination: u16, ports: &[u16]) {
        let index = usize::from(destination);
        self.unicast.resize(self.unicast.len().max(index + 1), NO_GANG);
        self.unicast[index] = self.intern(ports);
    }

    /// Adds a branch to multicast `group`: one more copy, through one of `ports`.
    pub fn add_branch(&mut self, group: u16, ports: &[u16]) {
        let (index, gang) = (usize::from(group), self.intern(ports));
        self.multicast.resize(self.multicast.len().max(index + 1), Vec::new());
        self.multicast[index].push(gang);
    }

    /// The ports that lead to `destination`. There are none if it cannot be reached.
    #[inline]
    pub fn unicast(&self, destination: u16) -> &[u16] {
        let gang = self.unicast.get(usize::from(destination));
        gang.and_then(|&gang| self.gangs.get(usize::from(gang))).map_or(&[], Vec::as_slice)
    }

    /// The gang of each branch of `group`.
    pub fn branches(&self, group: u16) -> impl ExactSizeIterator<Item = &[u16]> {
        let branches = self.multicast.get(usize::from(group)).map_or(&[][..], Vec::as_slice);
        branches.iter().map(|&gang| self.gangs[usize::from(gang)].as_slice())
    }

    fn intern(&mut self, ports: &[u16]) -> u16 {
        let known = self.gangs.iter().rposition(|gang| gang == ports);
        known.unwrap_or_else(|| {
            self.gangs.push(ports.to_vec());
            self.gangs.len() - 1
        }) as u16
    }
}
