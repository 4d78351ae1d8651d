//! The parameters of a link of some technology, and of the parts that forward between such links.

use std::sync::Arc;

use nvlsim_link_layer::{Command, Format, LinkParams, MAX_SEQUENCE_BITS};
use nvlsim_rtl_model::{Clock, Time};
use nvlsim_switch::{Priority, SwitchParams};

use super::{RECORD_BYTES, Technology};
use crate::config::Link;

/// The longest core cycle of a part that forwards.
const CYCLE: Time = Time::from_ns(1);
/// A port passes one packet in a cycle, so a cycle is no longer than a link takes for these bytes.
const CYCLE_BYTES: u64 = 64;

/// The flits of the longest record, with a byte-enable flit and a ragged start.
fn record_flits(flit_bytes: u32) -> u32 {
    RECORD_BYTES / flit_bytes + u32::from(Format::MAX_OVERHEAD) + 2
}

/// The flits of the records that `link` sends in `time`. One of 64 bytes has a quarter more than its data.
fn covering(link: &LinkParams, time: Time) -> u32 {
    (time.as_fs() / link.flit_time().as_fs() * 5 / 4) as u32 + record_flits(link.flit_bytes)
}

impl Link {
    /// A link of `technology` in a system whose NVLinks are like `nvlink`, which settles the size
    /// of a record's flits and the number of virtual channels.
    pub(crate) fn outside(technology: &Technology, nvlink: &LinkParams) -> Self {
        let mut link = LinkParams::default();
        link.flit_bytes = nvlink.flit_bytes;
        link.vcs = nvlink.vcs;
        link.measures_occupancy = nvlink.measures_occupancy;
        link.framing = Some(technology.framing);
        link.phy.lane_rate = technology.rate;
        link.phy.coding_rate = technology.share;
        link.latency = technology.latency;
        link.sequence_bits = MAX_SEQUENCE_BITS;

        // A record and the news of it each wait for an output queue and for the record on the wire.
        let (cycle, record) = (link.flit_time(), record_flits(link.flit_bytes));
        let longest = technology.framing.wire_bytes(Command::Write, RECORD_BYTES.into());
        let slots = longest.div_ceil(link.flit_bytes.into()) + u64::from(record);
        let edge = CYCLE.max(nvlink.flit_time());
        let round_trip = (link.latency + edge + cycle * slots) * 2;
        let buffer = match technology.buffer_bytes {
            Some(bytes) => bytes / link.flit_bytes,
            None => covering(&link, round_trip + technology.transit),
        };
        // Nothing is ever replayed, so neither of these may hold a packet back.
        link.replay_flits = covering(&link, round_trip) * 2 + buffer;
        link.replay_timeout = round_trip * 4 + Time::from_us(10);
        Self {
            params: link,
            round_trip,
            at_gpu: buffer.into(),
            at_switch: buffer.into(),
            technology: Some(Arc::new(technology.clone())),
        }
    }

    /// Whether the buffers of such a link never hold it below its rate by themselves.
    pub(crate) fn covers_its_round_trip(&self) -> bool {
        let buffer = self.at_gpu.reserved_flits.min(self.at_switch.reserved_flits);
        buffer >= covering(&self.params, self.round_trip)
    }
}

/// A PCIe switch, a root complex, a NIC, a bridge or a network's switch. Its crossbar is twice as
/// fast as its fastest link.
#[derive(Clone, Debug)]
pub(crate) struct Forwarder {
    pub(crate) params: SwitchParams,
    pub(crate) clock: Clock,
}

impl Forwarder {
    /// One that takes `latency` to pass a packet between any two of `links`.
    pub(crate) fn new<'a>(latency: Time, links: impl IntoIterator<Item = &'a LinkParams>) -> Self {
        let links: Vec<_> = links.into_iter().collect();
        let packet = |link: &&LinkParams| {
            Time::from_fs(link.flit_time().as_fs() * CYCLE_BYTES / u64::from(link.flit_bytes))
        };
        let cycle = links.iter().map(packet).fold(CYCLE, Time::min);
        let mut params = SwitchParams::default();
        params.latency = latency;
        params.priority = Priority::Responses;
        for link in links {
            let flits = cycle.as_fs() as f64 / link.flit_time().as_fs() as f64;
            params.speedup = params.speedup.max((2.0 * flits).ceil());
            params.vcs = link.vcs;
            params.output_flits = record_flits(link.flit_bytes);
        }
        Self { params, clock: Clock::new(cycle) }
    }
}
