//! An output's choice among its virtual channels, made before the allocator chooses an input.

use std::array::from_fn;

use nvlsim_link_layer::MAX_VCS;
use nvlsim_rtl_model::set_bits;

use super::in_turn;
use crate::{Priority, SwitchParams};

/// Channels that request together.
#[derive(Clone, Copy)]
pub(super) struct Class {
    /// A bit for each of them.
    pub(super) vcs: u8,
    /// Its name to the allocator.
    pub(super) number: u8,
}

const REQUESTS: Class = Class { vcs: 0x55, number: 0 };
const RESPONSES: Class = Class { vcs: 0xaa, number: 1 };

/// Responses go first until they are this many flits ahead. Acknowledgements never are, but read
/// data that went first for ever would shut out the requests that keep the other GPUs busy.
const MOST_LEAD: u16 = 64;

pub(super) enum Arbiter {
    /// For each output, the flits by which its responses are ahead of its requests.
    Responses(Vec<u16>),
    /// Classes of equal rank, the highest first.
    Ranks(Vec<Class>),
    Turns,
    Shares(Shares),
}

impl Arbiter {
    /// `None` if the channel plays no part in the choice of an input.
    pub(super) fn new(ports: usize, params: &SwitchParams) -> Option<Self> {
        match params.priority {
            _ if params.vcs == 1 => None,
            Priority::None => None,
            Priority::Responses => Some(Self::Responses(vec![0; ports])),
            Priority::Strict => Some(Self::ranks(params.weights)),
            Priority::RoundRobin => Some(Self::Turns),
            Priority::Weighted => Some(Self::Shares(Shares::new(ports, params.weights))),
        }
    }

    fn ranks(ranks: [u32; MAX_VCS]) -> Self {
        let mut order: [usize; MAX_VCS] = from_fn(|vc| vc);
        order.sort_by_key(|&vc| ranks[vc]);
        let equals = order.chunk_by(|&a, &b| ranks[a] == ranks[b]);
        let bits = |equals: &[usize]| equals.iter().fold(0, |vcs, vc| vcs | 1 << vc);
        let mut classes: Vec<_> =
            (0..).zip(equals).map(|(number, equals)| Class { vcs: bits(equals), number }).collect();
        classes.reverse();
        Self::Ranks(classes)
    }

    /// The class that `output` serves next, of those with a channel in `asking`, which has some.
    #[inline]
    pub(super) fn choose(&self, output: usize, asking: u8, turn: u8) -> Class {
        let alone = |vc: u8| Class { vcs: 1 << vc, number: vc };
        match self {
            Self::Responses(leads) => {
                let is_owed = leads[output] > MOST_LEAD && asking & REQUESTS.vcs != 0;
                if is_owed || asking & RESPONSES.vcs == 0 { REQUESTS } else { RESPONSES }
            }
            Self::Ranks(classes) => *classes
                .iter()
                .find(|class| class.vcs & asking != 0)
                .expect("every channel is in a class"),
            Self::Turns => alone(in_turn(asking, turn)),
            Self::Shares(shares) => alone(shares.furthest_behind(output, asking)),
        }
    }

    /// Notes that `output` has taken a packet.
    #[inline(never)]
    pub(super) fn charge(&mut self, output: usize, vc: u8, flits: u16) {
        match self {
            Self::Responses(leads) if RESPONSES.vcs >> vc & 1 == 1 => {
                // Requests that were absent are owed no more than responses that were.
                leads[output] = leads[output].min(2 * MOST_LEAD).saturating_add(flits);
            }
            Self::Responses(leads) => leads[output] = leads[output].saturating_sub(flits),
            Self::Shares(shares) => shares.charge(output, vc, flits),
            Self::Ranks(_) | Self::Turns => {}
        }
    }

    /// The channels that are meant to starve `vc` for as long as they request.
    pub(super) fn entitled_to_starve(&self, vc: u8) -> u8 {
        let Self::Ranks(classes) = self else { return 0 };
        let above = classes.iter().take_while(|class| class.vcs >> vc & 1 == 0);
        above.fold(0, |vcs, class| vcs | class.vcs)
    }
}

/// Start-time fair queueing (Goyal, Vin and Cheng, 1996). A channel's virtual clock moves on by the
/// flits that it sends over its weight, and the channel whose clock is earliest goes next.
pub(super) struct Shares {
    /// The virtual time that a flit takes on each channel.
    flit_times: [i64; MAX_VCS],
    /// For each output and channel, counted from the start of the last packet.
    clocks: Vec<[i64; MAX_VCS]>,
}

impl Shares {
    /// The virtual time of a flit at weight 1.
    const UNIT: i64 = 1 << 32;
    /// How far behind a channel can fall. It makes up for turns missed while its inputs were busy,
    /// but cannot save up over an idle spell.
    const MOST_FLITS_OWED: i64 = 512;

    fn new(ports: usize, weights: [u32; MAX_VCS]) -> Self {
        let flit_times = weights.map(|weight| Self::UNIT / i64::from(weight.max(1)));
        Self { flit_times, clocks: vec![[0; MAX_VCS]; ports] }
    }

    fn furthest_behind(&self, output: usize, asking: u8) -> u8 {
        set_bits(asking.into()).min_by_key(|&vc| self.clocks[output][vc]).unwrap_or(0) as u8
    }

    fn charge(&mut self, output: usize, vc: u8, flits: u16) {
        let (clocks, vc) = (&mut self.clocks[output], usize::from(vc));
        let start = clocks[vc];
        for (clock, flit_time) in clocks.iter_mut().zip(self.flit_times) {
            *clock = (*clock - start).max(-Self::MOST_FLITS_OWED * flit_time);
        }
        clocks[vc] = i64::from(flits) * self.flit_times[vc];
    }
}
