//! The sizes and the timer of a link end that is stepped by cycle.

use nvlsim_rtl_model::{Rate, Time};

use crate::{Buffers, EndParams, Fidelity, Invalid, LinkParams, Protocol};

/// The time that the link layer takes a cycle for.
pub(super) const CYCLE: Time = Time::from_ns(1);
const MAX_FLITS: u64 = 1 << 24;

/// The parameters of a [`FlitLink`](crate::FlitLink).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FlitLinkParams {
    /// The number of virtual channels.
    pub vcs: usize,
    /// This end's receive buffer for each channel.
    pub buffer_flits: u32,
    /// The other end's, which sets the first credits.
    pub far_buffer_flits: u32,
    /// A pool that any of this end's channels may use once its own buffer is full.
    pub shared_flits: u32,
    /// The other end's.
    pub far_shared_flits: u32,
    /// The flits that one credit stands for, a power of two.
    pub credit_flits: u32,
    /// The size of the replay buffer.
    pub replay_flits: u32,
    /// How long it waits for an acknowledgement, or for a replay.
    pub replay_timeout_cycles: u64,
}

impl Default for FlitLinkParams {
    fn default() -> Self {
        Self {
            vcs: 2,
            buffer_flits: 64,
            far_buffer_flits: 64,
            shared_flits: 0,
            far_shared_flits: 0,
            credit_flits: 1,
            replay_flits: 256,
            replay_timeout_cycles: 1024,
        }
    }
}

impl FlitLinkParams {
    /// Those of the other end.
    #[must_use]
    pub fn reversed(&self) -> Self {
        Self {
            buffer_flits: self.far_buffer_flits,
            far_buffer_flits: self.buffer_flits,
            shared_flits: self.far_shared_flits,
            far_shared_flits: self.shared_flits,
            ..self.clone()
        }
    }

    pub(super) fn check(&self, protocol: &Protocol) -> Result<(), Invalid> {
        let (layout, unit) = (protocol.layout(), u64::from(self.credit_flits));
        if !(unit.is_power_of_two() && unit <= 256) {
            let problem = format!("{unit} is not a power of two up to 256");
            return Err(Invalid { field: "credit_flits", problem });
        }
        // An idle's count must tell a whole buffer's credits from none.
        let most = MAX_FLITS.min(layout.value.max() * unit);
        let beside = |reserve: u32| most.saturating_sub(reserve.into());
        for (field, value, least, most) in [
            ("vcs", self.vcs as u64, 1, layout.vc.max() + 1),
            ("buffer_flits", self.buffer_flits.into(), unit, most),
            ("far_buffer_flits", self.far_buffer_flits.into(), unit, most),
            ("shared_flits", self.shared_flits.into(), 0, beside(self.buffer_flits)),
            ("far_shared_flits", self.far_shared_flits.into(), 0, beside(self.far_buffer_flits)),
            ("replay_flits", self.replay_flits.into(), 1, MAX_FLITS),
            ("replay_timeout_cycles", self.replay_timeout_cycles, 1, u32::MAX.into()),
        ] {
            if !(least..=most).contains(&value) {
                let problem =
                    format!("{value} is out of range for this protocol; use {least} to {most}");
                return Err(Invalid { field, problem });
            }
        }
        Ok(())
    }

    /// The most flits in a packet that could ever be sent.
    pub(super) fn longest_packet(&self) -> u32 {
        let whole = |flits: u32| flits - flits % self.credit_flits;
        self.replay_flits.min(whole(self.far_buffer_flits) + whole(self.far_shared_flits))
    }

    /// A link that stamps what it sends with its slot. It cannot retrain, which is signalled out of band.
    pub(super) fn link(&self, protocol: &Protocol) -> (LinkParams, EndParams) {
        let flit_bytes = protocol.flit_bytes() as u32;
        let mut link = LinkParams {
            protocol: protocol.clone(),
            flit_bytes,
            sequence_bits: protocol.sequence_bits(),
            fidelity: Fidelity::Bit,
            vcs: self.vcs,
            credit_flits: self.credit_flits,
            replay_flits: self.replay_flits,
            replay_timeout: CYCLE * self.replay_timeout_cycles,
            ..LinkParams::default()
        };
        link.phy.lane_rate = Rate::from_bits_per_second(u64::from(flit_bytes) * 8_000_000_000);
        link.states.retrain_after = u32::MAX;
        let buffers = Buffers::new(self.buffer_flits, self.shared_flits);
        let far_buffers = Buffers::new(self.far_buffer_flits, self.far_shared_flits);
        (link, EndParams::new(buffers, far_buffers, Time::INSTANT))
    }
}
