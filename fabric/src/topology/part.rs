//! The parts outside the NVLink domain: what each is, and how they are named and numbered.

use std::fmt;

/// What a part outside the NVLink domain is. The devices come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Role {
    /// A CPU's memory.
    Cpu,
    Cxl,
    Nvme,
    RootComplex,
    PcieSwitch,
    Nic,
    Leaf,
    Spine,
    CxlSwitch,
    /// The buffers in a CPU's memory through which traffic passes without GPUDirect.
    Staging,
    /// These come last, so that adding them changes no other node's index.
    Bridge,
}

impl Role {
    /// Each with what its parts' names start with, in order.
    const ALL: [(Self, &str); 11] = [
        (Self::Cpu, "cpu"),
        (Self::Cxl, "cxl"),
        (Self::Nvme, "nvme"),
        (Self::RootComplex, "rc"),
        (Self::PcieSwitch, "pcie"),
        (Self::Nic, "nic"),
        (Self::Leaf, "leaf"),
        (Self::Spine, "spine"),
        (Self::CxlSwitch, "cxlsw"),
        (Self::Staging, "staging"),
        (Self::Bridge, "ucie"),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|&(_, it)| it == name).map(|(role, _)| role)
    }

    /// Whether it is an end of traffic, as a GPU is. All others forward, as a switch does.
    pub(crate) fn is_device(self) -> bool {
        self < Self::RootComplex
    }
}

/// A part such as `cpu0` or `nic3`. Each role counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Part {
    pub(crate) role: Role,
    pub(crate) number: u16,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.role.name(), self.number)
    }
}

/// How many parts there are of each role.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Census([u16; Role::ALL.len()]);

impl Census {
    /// Counts one more.
    pub(crate) fn add(&mut self, role: Role) -> Part {
        self.0[role as usize] += 1;
        Part { role, number: self.count(role) - 1 }
    }

    pub(crate) fn count(&self, role: Role) -> u16 {
        self.0[role as usize]
    }

    pub(crate) fn has(&self, part: Part) -> bool {
        part.number < self.count(part.role)
    }

    pub(crate) fn devices(&self) -> usize {
        self.place(Part { role: Role::RootComplex, number: 0 })
    }

    /// Its place among all parts.
    pub(crate) fn place(&self, part: Part) -> usize {
        let before = self.0[..part.role as usize].iter().copied().map(usize::from);
        before.sum::<usize>() + usize::from(part.number)
    }

    /// In the order of [`place`](Self::place).
    pub(crate) fn parts(&self) -> impl Iterator<Item = Part> + Clone + use<> {
        let roles = Role::ALL.into_iter().zip(self.0);
        roles.flat_map(|((role, _), count)| (0..count).map(move |number| Part { role, number }))
    }

    /// The names of each role that it has: `cpu0 to cpu1`, `rc0`.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = (Role, String)> + use<> {
        Role::ALL.into_iter().zip(self.0).filter_map(|((role, name), count)| match count {
            0 => None,
            1 => Some((role, format!("{name}0"))),
            _ => Some((role, format!("{name}0 to {name}{}", count - 1))),
        })
    }
}
