//! What a workload asks of the fabric: who talks to whom, with which packets, on which channels.

use std::collections::BTreeSet;

use nvlsim_link_layer::Command;
use nvlsim_rtl_model::{Element, set_bits};

/// Packets from each of some GPUs to each of some others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Flow {
    pub(crate) from: Vec<u16>,
    pub(crate) to: Vec<u16>,
    /// A bit for each virtual channel that they start on.
    pub(crate) vcs: u8,
}

impl Flow {
    /// Each source with each destination but itself.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (u16, u16)> {
        let pairs = self.from.iter().flat_map(|&a| self.to.iter().map(move |&b| (a, b)));
        pairs.filter(|(a, b)| a != b)
    }

    pub(crate) fn channels(&self) -> impl Iterator<Item = u8> + use<> {
        set_bits(self.vcs.into()).map(|vc| vc as u8)
    }
}

/// A multicast group. Any member may send to it.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub(crate) members: Vec<u16>,
    /// The set of virtual channels that its requests start in.
    pub(crate) set: u8,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    pub(crate) flows: Vec<Flow>,
    pub(crate) groups: Vec<Group>,
    /// The elements of each kind of `ld_reduce`, and the most bytes that it asks for.
    pub(crate) loads: Vec<(Element, u16)>,
    commands: BTreeSet<Command>,
    starts_in_second_set: bool,
}

impl Needs {
    /// The [pairs](Flow::pairs) of all its flows.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (u16, u16)> {
        self.flows.iter().flat_map(Flow::pairs)
    }

    /// One-way messages on the first `vcs` channels.
    pub(crate) fn add_messages(&mut self, from: &[u16], to: &[u16], vcs: usize) {
        self.add_flow(from, to, (1_u16 << vcs).wrapping_sub(1) as u8);
        self.commands.insert(Command::Message);
    }

    /// Packets on each channel that has a bit in `vcs`.
    pub(crate) fn add_flow(&mut self, from: &[u16], to: &[u16], vcs: u8) {
        self.flows.push(Flow { from: from.to_vec(), to: to.to_vec(), vcs });
    }

    /// Requests in a set of channels, 0 or 1, and their responses.
    pub(crate) fn add_requests(&mut self, from: &[u16], to: &[u16], set: u8) {
        self.add_flow(from, to, 1 << (2 * set));
        self.add_flow(to, from, 2 << (2 * set));
        self.starts_in_second_set |= set > 0;
    }

    /// Adds a multicast group, and returns its number.
    pub(crate) fn add_group(&mut self, members: Vec<u16>, set: u8) -> u16 {
        self.groups.push(Group { members, set });
        self.starts_in_second_set |= set > 0;
        self.groups.len() as u16 - 1
    }

    /// The number of a multicast group of just these `members`, in the first set of channels.
    pub(crate) fn group_of(&self, members: &[u16]) -> Option<u16> {
        let is_it = |group: &Group| {
            (group.set, group.members.len()) == (0, members.len())
                && members.iter().all(|it| group.members.contains(it))
        };
        self.groups.iter().position(is_it).map(|number| number as u16)
    }

    /// Notes kinds of request that are sent.
    pub(crate) fn add_commands(&mut self, commands: &[Command]) {
        self.commands.extend(commands);
    }

    pub(crate) fn uses(&self, command: Command) -> bool {
        self.commands.contains(&command)
    }

    pub(crate) fn has_responses(&self) -> bool {
        self.commands.iter().any(|&command| command != Command::Message)
    }

    pub(crate) fn starts_in_second_set(&self) -> bool {
        self.starts_in_second_set
    }
}
