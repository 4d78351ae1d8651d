//! Tracks the requests of a GPU's streams and script from issue to response.
//!
//! A response names its request by tag and address together, so there can be more requests in
//! flight than tags. A collective's workers keep their own count, and the other tags.

use std::collections::VecDeque;
use std::ops::Range;

use hashbrown::HashMap;
use nvlsim_link_layer::{NEAR_ADDRESSES, Packet, TAGS, UNIT_BYTES};
use nvlsim_rtl_model::{Probe, Stopwatch, Time};

use crate::MessageEvent;
use crate::links::{Io, Links};

pub(crate) const OWN_TAGS: Range<u16> = 256..TAGS as u16 - 1;

/// Who waits for a response.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Owner {
    Stream {
        created: Time,
        flits: u16,
        is_background: bool,
    },
    /// The place of a step in the GPU's script.
    Step(usize),
}

/// Where requests leave.
pub(crate) struct Outlet<'a, 'b> {
    pub(crate) io: &'a mut Io<'b>,
    pub(crate) links: &'a mut Links,
    pub(crate) probe: &'a mut Probe<MessageEvent>,
}

struct Open {
    /// Its place in the order of issue.
    number: u64,
    request: Packet,
    owner: Owner,
}

pub(crate) struct Requester {
    limit: usize,
    open: HashMap<(u16, u64), Open>,
    /// Requests that found every tag in use for their address. Nothing passes them.
    held: VecDeque<(Packet, Owner)>,
    pub(crate) issued: u64,
    pub(crate) reissued: u64,
    /// Runs while there is no room for another request.
    pub(crate) limited: Stopwatch,
    /// What has gone wrong for good, in words.
    pub(crate) failure: Option<String>,
}

/// What a response repeats of its request's address.
fn unit(packet: &Packet) -> u64 {
    packet.address % NEAR_ADDRESSES / UNIT_BYTES
}

impl Requester {
    pub(crate) fn new(limit: u32) -> Self {
        Self {
            limit: limit as usize,
            open: HashMap::new(),
            held: VecDeque::new(),
            issued: 0,
            reissued: 0,
            limited: Stopwatch::default(),
            failure: None,
        }
    }

    pub(crate) fn in_flight(&self) -> u32 {
        self.open.len() as u32
    }

    /// How many of the first `issued` requests are still in flight.
    pub(crate) fn open_among(&self, issued: u64) -> u64 {
        self.open.values().filter(|open| open.number < issued).count() as u64
    }

    #[inline]
    pub(crate) fn has_room(&self) -> bool {
        self.open.len() < self.limit && self.held.is_empty()
    }

    /// Tags and sends a request. There must be [room](Self::has_room).
    #[inline(never)]
    pub(crate) fn issue(&mut self, request: Packet, owner: Owner, outlet: &mut Outlet<'_, '_>) {
        self.held.push_back((request, owner));
        self.release(outlet);
    }

    fn release(&mut self, outlet: &mut Outlet<'_, '_>) {
        let now = outlet.io.now();
        while let Some(tag) = self.held.front().and_then(|(request, _)| self.free_tag(request))
            && let Some((request, owner)) = self.held.pop_front()
        {
            let request = request.tagged(tag);
            let open = Open { number: self.issued, request: request.clone(), owner };
            self.open.insert((tag, unit(&request)), open);
            self.issued += 1;
            outlet.probe.record(now, || MessageEvent::Issued(request.clone()));
            outlet.links.request(outlet.io, request);
        }
        self.limited.set(now, !self.has_room());
    }

    fn free_tag(&self, request: &Packet) -> Option<u16> {
        let first = OWN_TAGS.start + (self.issued % OWN_TAGS.len() as u64) as u16;
        let mut tags = (first..OWN_TAGS.end).chain(OWN_TAGS.start..first);
        tags.find(|&tag| !self.open.contains_key(&(tag, unit(request))))
    }

    /// Takes a response, and returns the request that it answers.
    pub(crate) fn complete(
        &mut self,
        response: &Packet,
        outlet: &mut Outlet<'_, '_>,
    ) -> Option<(Packet, Owner)> {
        let Some(Open { request, owner, .. }) = self.open.remove(&(response.tag(), unit(response)))
        else {
            let failure = || format!("got a response that answers no request: {response:?}");
            self.failure.get_or_insert_with(failure);
            return None;
        };
        let event = || MessageEvent::Answered(request.clone(), response.clone());
        outlet.probe.record(outlet.io.now(), event);
        self.release(outlet);
        Some((request, owner))
    }

    /// Sends again, in their order, the requests that a flush of the fabric may have cut off.
    pub(crate) fn reissue(&mut self, outlet: &mut Outlet<'_, '_>) {
        for request in self.in_order() {
            if request.command().is_repeatable() {
                self.reissued += 1;
                outlet.probe.record(outlet.io.now(), || MessageEvent::Reissued(request.clone()));
                outlet.links.request(outlet.io, request);
            } else {
                self.failure.get_or_insert_with(|| {
                    format!(
                        "cannot tell whether its {} took effect before a link was lost, and must not send it twice",
                        describe(&request)
                    )
                });
            }
        }
    }

    /// What it waits for, in words.
    pub(crate) fn waits_for(&self) -> Option<String> {
        let oldest = self.in_order().into_iter().next()?;
        Some(format!("{} responses, the oldest to its {}", self.open.len(), describe(&oldest)))
    }

    fn in_order(&self) -> Vec<Packet> {
        let mut open: Vec<&Open> = self.open.values().collect();
        open.sort_by_key(|open| open.number);
        open.into_iter().map(|open| open.request.clone()).collect()
    }
}

/// A request in a scenario's words, such as `red to gpu3 at 0x1000000`.
pub fn describe(request: &Packet) -> String {
    let command = request.command();
    let operation = crate::Operation::ALL.iter().find(|it| it.command() == command);
    let name = operation.map_or("request", |operation| operation.name());
    let peer = if command.is_multicast() { "group" } else { "gpu" };
    format!("{name} to {peer}{} at {:#x}", request.destination(), request.address)
}
