//! Where each GPU and PCIe switch of one host hangs: from a few counts, or from `host.tree`.

use std::collections::BTreeMap;

use nvlsim_settings::{Entry, Error, Settings};

use crate::config::require_power_of_two;
use crate::keys::host::{Attachment, HostKeys, MAX_SLOTS, MAX_SOCKETS, SlotKeys};
use crate::topology::{Node, Part, Role};

/// The most that `host.tree` may have above a GPU, the root complex included.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub(super) parent: Node,
    /// The host bridge, if the parent is a root complex.
    pub(super) bridge: u16,
    pub(super) speed: Speed,
}

/// How the link to a slot differs from `[pcie]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Speed {
    pub(super) generation: Option<u32>,
    pub(super) lanes: Option<u32>,
}

/// One host. Its parts are numbered as if it were the only one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub(super) sockets: u16,
    pub(super) slots: BTreeMap<Node, Slot>,
}

fn part(role: Role, number: usize) -> Node {
    Node::Part(Part { role, number: number as u16 })
}

impl Layout {
    /// The first `gpus` of the host that `keys` describe. GPUs are dealt evenly and in order, and a
    /// switch with none under it is left out.
    pub(super) fn regular(keys: &HostKeys, gpus: u16) -> Self {
        let levels = [keys.switches, keys.nested_switches].into_iter();
        let levels = levels.take_while(|&it| it > 0 && keys.kind == Attachment::Pcie);
        let (mut slots, mut switches) = (BTreeMap::new(), BTreeMap::new());
        for gpu in 0..gpus {
            let place_among = |count: u32| (u32::from(gpu) * count / keys.gpus) as usize;
            let (mut across, bridge, speed) = (keys.sockets, gpu, Speed::default());
            let mut parent = part(Role::RootComplex, place_among(across));
            for (level, count) in levels.clone().enumerate() {
                across *= count;
                let next = part(Role::PcieSwitch, switches.len());
                let switch = *switches.entry((level, place_among(across))).or_insert(next);
                slots.entry(switch).or_insert(Slot { parent, bridge, speed });
                parent = switch;
            }
            slots.insert(Node::Gpu(gpu), Slot { parent, bridge, speed });
        }
        Self { sockets: keys.sockets as u16, slots }
    }

    /// The host of `host.tree`, if that has entries.
    pub(super) fn listed(settings: &Settings) -> Result<Option<Self>, Error> {
        let (entries, mut layout) =
            (settings.entries("host.tree"), Self { sockets: 0, slots: BTreeMap::new() });
        let mut children = Vec::new();
        for entry in &entries {
            let (child, slot) = read_slot(entry)?;
            if layout.slots.insert(child, slot).is_some() {
                let problem = format!("{child} hangs in two places");
                return Err(entry.error(&["host.tree.part"], problem, "give each part one entry"));
            }
            if let Node::Part(Part { role: Role::RootComplex, number }) = slot.parent {
                layout.sockets = layout.sockets.max(number + 1);
            }
            children.push(child);
        }
        for (entry, child) in entries.iter().zip(children) {
            layout.check_place(entry, child)?;
        }
        if !entries.is_empty() && layout.gpus() == 0 {
            let remedy = "add an entry such as { part = \"gpu0\", under = \"rc0\" }";
            return Err(settings.error(&["host.tree"], "has no GPU", remedy));
        }
        Ok((!entries.is_empty()).then_some(layout))
    }

    /// Refuses a gap in the numbers below `child`, and a way up that ends at no root complex.
    fn check_place(&self, entry: &Entry<'_>, child: Node) -> Result<(), Error> {
        let before = match child {
            Node::Gpu(gpu @ 1..) => Node::Gpu(gpu - 1),
            Node::Part(Part { role, number: number @ 1.. }) => part(role, usize::from(number) - 1),
            first => first,
        };
        if !self.slots.contains_key(&before) {
            let problem = format!("there is {child}, but no {before}");
            return Err(entry.error(&["host.tree.part"], problem, "count from 0 without gaps"));
        }
        let upwards = std::iter::successors(Some(child), |it| Some(self.slots.get(it)?.parent));
        let top = upwards.take(MAX_DEPTH + 1).last().unwrap_or(child);
        let (problem, remedy) = match top.role() {
            Some(Role::RootComplex) => return Ok(()),
            _ if self.slots.contains_key(&top) => (
                format!("{child} has no root complex within {MAX_DEPTH} levels above it"),
                "switches may not hang under each other in a circle; hang one under `rc0`"
                    .to_owned(),
            ),
            _ => (
                format!("{top} hangs nowhere"),
                format!("add an entry such as {{ part = \"{top}\", under = \"rc0\" }}"),
            ),
        };
        Err(entry.error(&["host.tree.under"], problem, remedy))
    }

    pub(super) fn gpus(&self) -> u16 {
        self.slots.keys().filter(|it| matches!(it, Node::Gpu(_))).count() as u16
    }
}

fn read_slot(entry: &Entry<'_>) -> Result<(Node, Slot), Error> {
    let keys = SlotKeys::read(entry)?;
    require_power_of_two(entry, "host.tree.lanes", keys.lanes.unwrap_or(1))?;
    let (gpus, switches) = (MAX_SLOTS as u16, 4 * MAX_SLOTS as u16);
    let is_switch = |it: &Part| it.role == Role::PcieSwitch && it.number < switches;
    let is_root = |it: &Part| it.role == Role::RootComplex && u32::from(it.number) < MAX_SOCKETS;
    let child = match Node::parse(keys.part.trim()) {
        Some(gpu @ Node::Gpu(number)) if number < gpus => gpu,
        Some(Node::Part(it)) if is_switch(&it) => Node::Part(it),
        _ => {
            return Err(entry.error(
                &["host.tree.part"],
                format!("{:?} is not a GPU or a PCIe switch of a host", keys.part),
                format!("name one of gpu0 to gpu{} or pcie0 to pcie{}", gpus - 1, switches - 1),
            ));
        }
    };
    match Node::parse(keys.under.trim()) {
        Some(Node::Part(it)) if is_switch(&it) && keys.bridge > 0 => Err(entry.error(
            &["host.tree.bridge"],
            format!("{it} is a switch, and only a root complex has host bridges"),
            "remove it",
        )),
        Some(parent @ Node::Part(it)) if is_switch(&it) || is_root(&it) => {
            let speed = Speed { generation: keys.generation, lanes: keys.lanes };
            Ok((child, Slot { parent, bridge: keys.bridge as u16, speed }))
        }
        _ => Err(entry.error(
            &["host.tree.under"],
            format!("{:?} is not a root complex or a PCIe switch", keys.under),
            format!("name one of rc0 to rc{} or pcie0 to pcie{}", MAX_SOCKETS - 1, switches - 1),
        )),
    }
}
