//! Spraying: spreading packets over a gang of equally good ports.

mod adaptive;
mod hash;
mod network;
mod round_robin;

use nvlsim_rtl_model::{Random, Time};

pub use self::adaptive::Adaptive;
pub use self::hash::Spray;
pub use self::network::{FlowHash, LeastQueued};
pub use self::round_robin::RoundRobin;
use crate::{LinkLayer, Packet};

/// Which packets a spray delivers in the order in which they were sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ordering {
    /// Those from one source to one address, on one virtual channel.
    #[default]
    Address,
    /// None.
    None,
}

/// A way to choose among ports. Each GPU and each switch has its own.
pub trait SprayPolicy: Send {
    /// The place in `gang` of the port for `packet`. A gang has at least two places, and lists a
    /// port several times to give it a larger share. A place past its end counts round again.
    fn choose(&mut self, packet: &Packet, gang: &[u16], outlook: &Outlook<'_>) -> usize;

    /// The order that it promises, and that a checked run holds it to.
    fn keeps(&self) -> Ordering {
        Ordering::None
    }
}

/// The GPU or switch that a spray is made for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SpraySite {
    /// 0 at a GPU, 1 at a switch with GPUs on it, and 2 at a switch above those.
    pub stage: usize,
    /// Its number of ports.
    pub ports: usize,
    /// The size of the largest payload. No packet crosses a multiple of it.
    pub line_bytes: u64,
    /// A random stream of the spray's own.
    pub random: Random,
}

impl SpraySite {
    /// A site with these figures.
    pub fn new(stage: usize, ports: usize, line_bytes: u64, random: Random) -> Self {
        Self { stage, ports, line_bytes, random }
    }
}

/// What a spray can see of its ports.
pub struct Outlook<'a> {
    now: Time,
    assigned: &'a [u64],
    link: &'a dyn Fn(u16) -> &'a LinkLayer,
}

impl Outlook<'_> {
    /// The time. A message's age is this less [`Packet::created`].
    pub fn now(&self) -> Time {
        self.now
    }

    /// The flits that wait for `port`, in all inputs and channels.
    pub fn waiting_flits(&self, port: u16) -> u64 {
        self.assigned[usize::from(port)] - (self.link)(port).counters().tx_flits
    }

    /// When `port` would take one more packet if it never lacked credits. For an idle port it lies
    /// in the past, the further the longer it has been idle.
    pub fn free_at(&self, port: u16) -> Time {
        let link = (self.link)(port);
        match self.waiting_flits(port) {
            0 => link.ready_at(),
            flits => link.ready_at().max(self.now) + link.flit_time() * flits,
        }
    }
}

struct Stateful {
    policy: Box<dyn SprayPolicy>,
    /// For each port, the flits that it has ever been given.
    assigned: Vec<u64>,
}

/// A node's spray: the hash, which needs no state and no call, or any [`SprayPolicy`].
pub struct Sprayer {
    hash: Spray,
    stateful: Option<Box<Stateful>>,
}

impl Sprayer {
    /// The hashed spray for `stage` of a path.
    pub fn hashed(stage: usize, line_bytes: u64) -> Self {
        Self { hash: Spray::new(stage, line_bytes), stateful: None }
    }

    /// `policy`, on a node with this many ports.
    pub fn new(policy: impl SprayPolicy + 'static, ports: usize) -> Self {
        let stateful = Stateful { policy: Box::new(policy), assigned: vec![0; ports] };
        Self { hash: Spray::new(0, 1), stateful: Some(Box::new(stateful)) }
    }

    /// The order that it keeps.
    pub fn keeps(&self) -> Ordering {
        self.stateful.as_ref().map_or(Ordering::Address, |it| it.policy.keeps())
    }

    /// One of the ports of `gang`, unless it is empty. The packet must then be sent by that port.
    /// `link` gives each port's link.
    #[inline(always)]
    pub fn pick<'a>(
        &mut self,
        now: Time,
        packet: &Packet,
        gang: &[u16],
        link: impl Fn(u16) -> &'a LinkLayer,
    ) -> Option<u16> {
        match &mut self.stateful {
            None => self.hash.pick(packet, gang),
            Some(stateful) => stateful.pick(now, packet.clone(), gang, link),
        }
    }

    /// Notes a packet that is sent by `port` with no choice to make.
    #[inline(always)]
    pub fn note(&mut self, port: usize, flits: u16) {
        if let Some(stateful) = &mut self.stateful {
            stateful.assigned[port] += u64::from(flits);
        }
    }
}

impl Stateful {
    // It takes a copy of the packet, so that the caller's can stay in registers.
    #[cold]
    fn pick<'a>(
        &mut self,
        now: Time,
        packet: Packet,
        gang: &[u16],
        link: impl Fn(u16) -> &'a LinkLayer,
    ) -> Option<u16> {
        let outlook = Outlook { now, assigned: &self.assigned, link: &|port| link(port) };
        let port = match gang {
            [] => return None,
            [only] => *only,
            _ => gang[self.policy.choose(&packet, gang, &outlook) % gang.len()],
        };
        self.assigned[usize::from(port)] += u64::from(packet.flits());
        Some(port)
    }
}
