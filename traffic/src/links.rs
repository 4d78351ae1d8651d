//! A GPU's links, and the spraying of its requests over them.

use std::sync::Arc;

use nvlsim_link_layer::{Command, Frame, LinkLayer, Packet, Routes, Sender, Sprayer};
use nvlsim_rtl_model::{Ports, Time};

use crate::pacing::Pacer;
use crate::requester::OWN_TAGS;

pub(crate) type Io<'a> = Ports<'a, Frame>;

#[repr(C)]
pub(crate) struct Links {
    pub(crate) senders: Box<[Sender]>,
    pub(crate) routes: Arc<Routes>,
    sprayer: Sprayer,
    /// The messages that wait in the queues.
    pub(crate) messages_queued: u32,
    /// The first destination that a packet had no route to.
    pub(crate) unreachable: Option<u16>,
    /// The flits of the workers' requests, and of the responses to other GPUs' workers.
    pub(crate) worker_flits: u64,
    pub(crate) pacer: Option<Box<Pacer>>,
}

/// Counts the messages that leave.
#[inline(always)]
fn counting(queued: &mut u32) -> impl FnMut(&Packet) {
    |packet| *queued -= u32::from(packet.command() == Command::Message)
}

fn link(senders: &[Sender], link: u16) -> &LinkLayer {
    senders[usize::from(link)].port.link()
}

impl Links {
    pub(crate) fn new(senders: Box<[Sender]>, routes: Arc<Routes>, sprayer: Sprayer) -> Self {
        Self {
            senders,
            routes,
            sprayer,
            messages_queued: 0,
            unreachable: None,
            worker_flits: 0,
            pacer: None,
        }
    }

    pub(crate) fn paced_by(self, pacer: Option<Pacer>) -> Self {
        Self { pacer: pacer.map(Box::new), ..self }
    }

    /// Sends a message by the link that the spray selects, and if `PACED` by way of the pacer.
    #[inline(always)]
    pub(crate) fn message<const PACED: bool>(&mut self, io: &mut Io<'_>, message: Packet) {
        self.messages_queued += 1;
        let (gang, senders) = (self.routes.unicast(message.destination()), &self.senders);
        match self.sprayer.pick(io.now(), &message, gang, |it| link(senders, it)) {
            Some(link) if PACED => self.queue_paced(io, link.into(), message),
            Some(link) => self.senders[usize::from(link)].push(
                io,
                message,
                counting(&mut self.messages_queued),
            ),
            None => _ = self.unreachable.get_or_insert(message.destination()),
        }
    }

    /// Sends a request by the link that the spray selects.
    #[inline(always)]
    pub(crate) fn request(&mut self, io: &mut Io<'_>, packet: Packet) {
        let gang = match packet.command() {
            command if command.is_multicast() => {
                self.routes.branches(packet.destination(), None).next().unwrap_or_default()
            }
            _ => self.routes.unicast(packet.destination()),
        };
        let senders = &self.senders;
        match self.sprayer.pick(io.now(), &packet, gang, |it| link(senders, it)) {
            Some(link) => self.queue(io, link.into(), packet),
            None => _ = self.unreachable.get_or_insert(packet.destination()),
        }
    }

    /// Sends a response by the link that brought its request.
    #[inline(always)]
    pub(crate) fn push(&mut self, io: &mut Io<'_>, link: usize, packet: Packet) {
        self.sprayer.note(link, packet.flits());
        self.queue(io, link, packet);
    }

    #[inline(never)]
    fn queue(&mut self, io: &mut Io<'_>, link: usize, packet: Packet) {
        if !OWN_TAGS.contains(&packet.tag()) {
            self.worker_flits += u64::from(packet.flits());
        }
        if self.pacer.is_some() {
            return self.queue_paced(io, link, packet.clone());
        }
        self.senders[link].push(io, packet, counting(&mut self.messages_queued));
    }

    /// A packet that the pacer keeps leaves in [`pace`](Self::pace), which ends each edge.
    #[cold]
    fn queue_paced(&mut self, io: &mut Io<'_>, link: usize, packet: Packet) {
        if let Some(packet) = self.pacer.as_mut().and_then(|pacer| pacer.admit(link, packet)) {
            self.senders[link].push(io, packet, counting(&mut self.messages_queued));
        }
    }

    /// Sends a packet that the pacer lets go, or else says when the next is due.
    pub(crate) fn pace(&mut self, io: &mut Io<'_>) -> Result<(), Time> {
        let pacer = self.pacer.as_mut().ok_or(Time::NEVER)?;
        let (link, packet) = pacer.release(io.now(), &self.senders)?;
        self.senders[link].push(io, packet, counting(&mut self.messages_queued));
        Ok(())
    }

    /// Sends what waits for `link`, if it can go now.
    #[inline(always)]
    pub(crate) fn resume(&mut self, io: &mut Io<'_>, link: usize) {
        self.senders[link].resume(io, counting(&mut self.messages_queued));
    }
}
