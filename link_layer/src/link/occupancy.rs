//! The occupancy probe: how full a link end's receive and replay buffers have been.
//!
//! A buffer is full while it has no room for the longest packet that it has held so far.

use nvlsim_rtl_model::{Clock, Counters, Gauge, Time};

use super::LinkLayer;
use crate::{Buffers, LinkParams, Packet};

/// A buffer's gauge, and the longest packet that it has held.
#[derive(Debug)]
struct Watched {
    gauge: Gauge,
    longest: u16,
}

impl Watched {
    fn new(flits: u32) -> Self {
        Self { gauge: Gauge::new(flits.into()), longest: 0 }
    }
}

#[derive(Debug)]
pub(super) struct Occupancy {
    /// Each channel's level includes what it holds of the pool.
    channels: Vec<Watched>,
    pool: Option<Watched>,
    replay: Watched,
}

impl Occupancy {
    pub(super) fn new(params: &LinkParams, buffers: Buffers) -> Self {
        let usable = |flits: u32| flits - flits % params.credit_flits;
        let (reserve, pool) = (usable(buffers.reserved_flits), usable(buffers.shared_flits));
        Self {
            channels: (0..params.vcs).map(|_| Watched::new(reserve + pool)).collect(),
            pool: (pool > 0).then(|| Watched::new(pool)),
            replay: Watched::new(params.replay_flits),
        }
    }

    pub(super) fn note_arrival(&mut self, packet: &Packet) {
        let channel = self.channels.get_mut(usize::from(packet.vc()));
        for buffer in channel.into_iter().chain(&mut self.pool) {
            buffer.longest = buffer.longest.max(packet.flits());
        }
    }

    pub(super) fn report(&self, now: Time, clock: &Clock, counters: &mut Counters<'_>) {
        let channels = self.channels.iter().enumerate().map(|(vc, it)| (format!("rx.vc{vc}"), it));
        let pool = self.pool.iter().map(|it| ("rx.pool".to_owned(), it));
        for (name, buffer) in channels.chain(pool).chain([("tx.replay".to_owned(), &self.replay)]) {
            buffer.gauge.report(now, clock, "flits", &mut counters.part(name));
        }
    }
}

impl LinkLayer {
    pub(super) fn measure_occupancy(&mut self, now: Time, sent_flits: u16) {
        let occupancy = self.probes.as_mut().and_then(|probes| probes.occupancy.as_mut());
        let Some(Occupancy { channels, pool, replay }) = occupancy else { return };
        let flits = |credits: u32| u64::from(credits * self.params.credit_flits);
        let (pool_used, pool_free) = self.owed.pool();
        for (vc, channel) in (0..).zip(channels) {
            let (used, reserve_free) = self.owed.channel(vc);
            let is_full = reserve_free + pool_free < self.unit.for_packet(channel.longest);
            channel.gauge.set_with(now, flits(used), is_full);
        }
        if let Some(pool) = pool {
            let is_full = pool_used > 0 && pool_free < self.unit.for_packet(pool.longest);
            pool.gauge.set_with(now, flits(pool_used), is_full);
        }
        replay.longest = replay.longest.max(sent_flits);
        if self.machine.loses_packets() {
            replay.gauge.set_with(now, 0, false);
        } else {
            let is_full = self.replay.is_too_full_for(replay.longest);
            replay.gauge.set_with(now, self.replay.flits_held().into(), is_full);
        }
    }
}
