//! A GPU's links, and the spraying of its requests over them.

use nvlsim_link_layer::{Command, Frame, Packet, Routes, Sender, Spray};
use nvlsim_rtl_model::Ports;

pub(crate) struct Links {
    pub(crate) senders: Vec<Sender>,
    routes: Routes,
    spray: Spray,
    /// A bit for each link that may be able to send on this edge.
    stirred: u64,
    /// The messages that wait in the queues.
    pub(crate) messages_queued: u32,
    /// The first destination that a packet had no route to.
    pub(crate) unreachable: Option<u16>,
}

impl Links {
    pub(crate) fn new(senders: Vec<Sender>, routes: Routes, spray: Spray) -> Self {
        Self { senders, routes, spray, stirred: 0, messages_queued: 0, unreachable: None }
    }

    /// Queues a request on the link that its address selects.
    #[inline]
    pub(crate) fn request(&mut self, packet: Packet) {
        let gang = match packet.command {
            Command::LoadReduce | Command::MulticastStore => {
                self.routes.branches(packet.destination).next().unwrap_or_default()
            }
            _ => self.routes.unicast(packet.destination),
        };
        match gang.get(self.spray.choose(&packet, gang.len())) {
            Some(&link) => self.push(link.into(), packet),
            None => _ = self.unreachable.get_or_insert(packet.destination),
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, link: usize, packet: Packet) {
        self.senders[link].push(packet);
        self.stir(link);
    }

    #[inline]
    pub(crate) fn stir(&mut self, link: usize) {
        self.stirred |= 1 << link;
    }

    /// Sends what the stirred links will take, and says whether that included a message.
    #[inline]
    pub(crate) fn send(&mut self, io: &mut Ports<'_, Frame>) -> bool {
        let queued = self.messages_queued;
        while self.stirred != 0 {
            let link = self.stirred.trailing_zeros() as usize;
            self.stirred &= self.stirred - 1;
            self.senders[link].send(io, |packet| {
                self.messages_queued -= u32::from(packet.command == Command::Message);
            });
        }
        self.messages_queued < queued
    }
}
