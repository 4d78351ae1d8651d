//! The endpoint's part in congestion control: it answers marks, and paces its flows.
//!
//! A *flow* is the data from this endpoint to one in another node. Each waits in a queue of its own,
//! as in the memory that a NIC reads from, so a slow one holds no other up. A packet leaves when its
//! flow's rate allows and its link has no backlog of such packets. Flows that are ready take turns.

mod dcqcn;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use nvlsim_link_layer::{Command, Format, Packet, Sender, UNIT_BYTES};
use nvlsim_rtl_model::{Counters, Time};

pub use self::dcqcn::Dcqcn;
use self::dcqcn::Limiter;
use crate::RESPONSE_VC;
use crate::requester::OWN_TAGS;

/// Congestion control between nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pacing {
    /// Its parameters.
    pub dcqcn: Dcqcn,
    /// The node of each endpoint.
    pub nodes: Arc<[u16]>,
}

impl Pacing {
    /// `dcqcn` between endpoints whose `nodes` differ.
    pub fn new(dcqcn: Dcqcn, nodes: Arc<[u16]>) -> Self {
        Self { dcqcn, nodes }
    }

    fn governs(&self, packet: &Packet) -> bool {
        let node = |endpoint: u16| self.nodes.get(usize::from(endpoint));
        packet.is_markable() && node(packet.source()) != node(packet.destination())
    }
}

struct Flow {
    limiter: Limiter,
    /// Each packet with its link.
    queue: VecDeque<(usize, Packet)>,
    queued_bytes: u64,
    /// When its next packet may leave.
    next: Time,
    /// The time that its packets took, of those that left below the line rate.
    throttled: Time,
}

pub(crate) struct Pacer {
    pacing: Pacing,
    format: Format,
    /// The period of the endpoint's clock.
    cycle: Time,
    /// By destination.
    flows: BTreeMap<u16, Flow>,
    /// The destinations for which packets wait, the one with first claim first.
    waiting: VecDeque<u16>,
    /// For each source, the earliest time for another notification.
    quiet_until: BTreeMap<u16, Time>,
    pub(crate) cnps_sent: u64,
    cnps_received: u64,
}

/// What a packet counts against its flow's rate: its data and its record's header.
fn bytes_of(packet: &Packet) -> u64 {
    packet.bytes() + UNIT_BYTES
}

impl Pacer {
    pub(crate) fn new(pacing: Pacing, format: Format, cycle: Time) -> Self {
        Self {
            pacing,
            format,
            cycle,
            flows: BTreeMap::new(),
            waiting: VecDeque::new(),
            quiet_until: BTreeMap::new(),
            cnps_sent: 0,
            cnps_received: 0,
        }
    }

    fn flow(&mut self, destination: u16) -> &mut Flow {
        self.flows.entry(destination).or_insert_with(|| Flow {
            limiter: Limiter::new(&self.pacing.dcqcn),
            queue: VecDeque::new(),
            queued_bytes: 0,
            next: Time::ZERO,
            throttled: Time::ZERO,
        })
    }

    /// The notification that a `marked` packet calls for, unless its source has just had one.
    pub(crate) fn answer_mark(&mut self, now: Time, marked: &Packet) -> Option<Packet> {
        let quiet_until = self.quiet_until.entry(marked.source()).or_default();
        if now < *quiet_until {
            return None;
        }
        *quiet_until = now + self.pacing.dcqcn.cnp_interval;
        self.cnps_sent += 1;
        let cnp = self.format.notification().from(marked.destination()).to(marked.source());
        Some(cnp.tagged(OWN_TAGS.start).on_vc(RESPONSE_VC))
    }

    /// Slows the flow to the endpoint that sent `cnp`.
    pub(crate) fn take_notification(&mut self, now: Time, cnp: &Packet) {
        self.cnps_received += 1;
        let dcqcn = self.pacing.dcqcn;
        self.flow(cnp.source()).limiter.cut(now, &dcqcn);
    }

    /// Keeps a packet for `link` if it is part of a flow, or a request that would overtake that flow's
    /// queue. It gives any other back.
    pub(crate) fn admit(&mut self, link: usize, packet: Packet) -> Option<Packet> {
        let (command, destination) = (packet.command(), packet.destination());
        let has_queue = || self.flows.get(&destination).is_some_and(|flow| !flow.queue.is_empty());
        let is_request = !command.is_response() && !command.is_multicast();
        if !(self.pacing.governs(&packet) || is_request && has_queue()) {
            return Some(packet);
        }
        let flow = self.flow(destination);
        flow.queued_bytes += bytes_of(&packet);
        flow.queue.push_back((link, packet));
        if flow.queue.len() == 1 {
            self.waiting.push_back(destination);
        }
        None
    }

    /// A packet that may leave now, and its link. Else the time at which a rate will let one go; the
    /// owner must also ask again whenever one of `senders` has sent.
    pub(crate) fn release(
        &mut self,
        now: Time,
        senders: &[Sender],
    ) -> Result<(usize, Packet), Time> {
        let mut due = Time::NEVER;
        // Other traffic that queues for the link lets one more packet in, so it starves no flow.
        let has_backlog = |(link, packet): &(usize, Packet)| {
            senders[*link].last_queued(packet.vc()).is_some_and(|last| self.pacing.governs(last))
        };
        let place = self.waiting.iter().position(|destination| {
            let flow = &self.flows[destination];
            if flow.next > now {
                due = due.min(flow.next);
            }
            flow.next <= now && !flow.queue.front().is_some_and(has_backlog)
        });
        let destination = place.and_then(|place| self.waiting.remove(place)).ok_or(due)?;
        let (dcqcn, cycle) = (self.pacing.dcqcn, self.cycle);
        let flow = self.flow(destination);
        let (link, packet) = flow.queue.pop_front().expect("a flow that waits has a packet");
        flow.queued_bytes -= bytes_of(&packet);
        // A flow keeps its own pace, which need not be whole cycles.
        let start = flow.next.max(now.saturating_sub(cycle));
        let gap = flow.limiter.send(now, bytes_of(&packet), &dcqcn);
        flow.next = start + gap;
        if gap > dcqcn.line_rate.time_for(bytes_of(&packet)) {
            flow.throttled += gap;
        }
        if !flow.queue.is_empty() {
            self.waiting.push_back(destination);
        }
        Ok((link, packet))
    }

    /// If the flow to `destination` is below the line rate: when all that waits will have left, or
    /// else when that rate next rises.
    pub(crate) fn clear_at(&mut self, now: Time, destination: u16) -> Option<Time> {
        let flow = self.flows.get_mut(&destination).filter(|flow| !flow.queue.is_empty())?;
        let rate = flow.limiter.rate(now, &self.pacing.dcqcn);
        let clear = flow.next.max(now) + rate.time_for(flow.queued_bytes);
        (rate < self.pacing.dcqcn.line_rate).then(|| clear.min(flow.limiter.rise_due))
    }

    /// Discards what a flush of the fabric would: all but the messages.
    pub(crate) fn flush(&mut self) {
        for flow in self.flows.values_mut() {
            flow.queue.retain(|(_, packet)| packet.command() == Command::Message);
            flow.queued_bytes = flow.queue.iter().map(|(_, packet)| bytes_of(packet)).sum();
        }
        self.waiting.retain(|destination| !self.flows[destination].queue.is_empty());
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Until when some flow merely waits for its rate.
    pub(crate) fn busy_until(&self) -> Time {
        self.waiting
            .iter()
            .map(|destination| self.flows[destination].next)
            .max()
            .unwrap_or_default()
    }

    pub(crate) fn throttled(&self) -> Time {
        self.flows.values().map(|flow| flow.throttled).max().unwrap_or_default()
    }

    pub(crate) fn report(&self, counters: &mut Counters<'_>) {
        counters.add("cnps_sent", self.cnps_sent);
        counters.add("cnps_received", self.cnps_received);
    }
}
