//! The multicast groups of a stream or a script.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_settings::{Error, Scope};

use super::access::check_gpus;
use crate::config::{Config, Hardware, Reasons};
use crate::keys::workload::{GroupList, ReachKeys};
use crate::routing::Needs;

/// There are none for a workload that does not multicast.
#[derive(Clone, Debug, Default)]
pub(super) struct Groups {
    /// The fabric's number for the first. Other workloads have those below.
    first: u16,
    members: Vec<Vec<u16>>,
    is_listed: bool,
}

impl Groups {
    /// The groups that `keys` ask for. A number of them is cut from `gpus`.
    pub(super) fn new(
        scope: &impl Scope,
        keys: &ReachKeys,
        (gpus, first): (&[u16], usize),
        hardware: &Hardware,
    ) -> Result<Self, Error> {
        let size = keys.group_size.unwrap_or(gpus.len());
        let members: Vec<Vec<u16>> = match &keys.groups {
            GroupList::Members(members) => members.clone(),
            GroupList::Count(_) if size > gpus.len() => {
                let problem = format!("a group of {size} cannot be cut from {} GPUs", gpus.len());
                return Err(scope.error(&["workload.group_size"], problem, "make it smaller"));
            }
            GroupList::Count(count) => {
                let mut gpus = gpus.iter().copied().cycle();
                (0..*count).map(|_| gpus.by_ref().take(size).collect()).collect()
            }
        };
        let error = |problem: &str, remedy| scope.error(&["workload.groups"], problem, remedy);
        if members.is_empty() || members.iter().any(|members| members.len() < 2) {
            let remedy = "list each group's GPUs, as in [[0, 1], [2, 3]]";
            return Err(error("multicast needs groups of at least 2 GPUs", remedy));
        }
        if first + members.len() > MAX_NODES {
            return Err(error("a header can name only 4096 groups in all", "use fewer"));
        }
        check_gpus(scope, "workload.groups", &members.concat(), hardware)?;
        let is_listed = matches!(keys.groups, GroupList::Members(_));
        Ok(Self { first: first as u16, members, is_listed })
    }

    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    /// The numbers of those that `gpu` is in.
    pub(super) fn of(&self, gpu: u16) -> Vec<u16> {
        let groups = (self.first..).zip(&self.members);
        groups.filter(|(_, members)| members.contains(&gpu)).map(|(group, _)| group).collect()
    }

    pub(super) fn add_needs(&self, needs: &mut Needs, set: u8) {
        for (number, members) in (self.first..).zip(&self.members) {
            let given = needs.add_group(members.clone(), set);
            debug_assert_eq!(given, number);
        }
    }

    pub(super) fn irrelevant(&self, reasons: &mut Reasons) {
        if self.members.is_empty() {
            reasons.add(&["workload.groups", "workload.group_size"], "nothing is multicast");
        } else if self.is_listed {
            reasons.add(&["workload.group_size"], "the groups' members are listed");
        }
    }
}

impl Config {
    /// The GPUs in a multicast group. There are none in a group that the run does not have.
    pub fn group_members(&self, group: u16) -> &[u16] {
        self.needs.groups.get(usize::from(group)).map_or(&[], |group| &group.members)
    }
}
