//! A node's routing table: for each destination, the gang of ports that lead there.

/// Where a GPU or a switch sends packets. A *gang* is a set of equally good ports, of which a
/// [`Spray`](crate::Spray) picks one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Routes {
    /// Many destinations share a gang, so each is kept once.
    gangs: Vec<Gang>,
    /// The ports of all gangs, end to end.
    ports: Vec<u16>,
    unicast: Vec<Gang>,
    multicast: Vec<Vec<Gang>>,
}

/// Where a gang is among [`Routes::ports`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Gang {
    start: u32,
    len: u32,
}

impl Routes {
    /// Sends packets for endpoint `destination` through one of `ports`.
    pub fn set_unicast(&mut self, destination: u16, ports: &[u16]) {
        let index = usize::from(destination);
        self.unicast.resize(self.unicast.len().max(index + 1), Gang::default());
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
        self.unicast.get(usize::from(destination)).map_or(&[], |&gang| self.ports_of(gang))
    }

    /// The gang of each branch of `group`.
    pub fn branches(&self, group: u16) -> impl ExactSizeIterator<Item = &[u16]> {
        let branches = self.multicast.get(usize::from(group)).map_or(&[][..], Vec::as_slice);
        branches.iter().map(|&gang| self.ports_of(gang))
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
