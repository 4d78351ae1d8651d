//! A link end with a queue for each virtual channel in front of it.

use std::collections::VecDeque;

use nvlsim_rtl_model::{Alarm, Ports};

use crate::{Frame, MAX_VCS, Packet, Port, Stall};

/// Queues packets for a [`Port`], and sends them as the link allows.
///
/// Virtual channels take turns. One without credits is passed over; one without replay room is
/// waited for, so that short packets cannot starve long ones.
///
/// When its own trigger fires, and after serving the port's, the owner calls [`resume`](Self::resume).
// One word before the port makes what a packet touches of it fill whole cache lines.
#[repr(C, align(64))]
pub struct Sender {
    /// A bit for each queue that holds a packet.
    waiting: u8,
    /// The channel that has first claim on the link.
    turn: u8,
    trigger: u32,
    /// The port.
    pub port: Port,
    alarm: Alarm,
    queues: Vec<VecDeque<Packet>>,
}

impl Sender {
    /// Puts `vcs` queues before `port`. `trigger` fires when the wire can take a waiting packet.
    pub fn new(port: Port, vcs: usize, trigger: usize) -> Self {
        Self {
            waiting: 0,
            turn: 0,
            trigger: trigger as u32,
            alarm: Alarm::default(),
            queues: vec![VecDeque::new(); vcs],
            port,
        }
    }

    /// Whether no packet waits.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.waiting == 0
    }

    /// The packet that waits last on `vc`.
    pub fn last_queued(&self, vc: u8) -> Option<&Packet> {
        self.queues.get(usize::from(vc))?.back()
    }

    /// Whether it waits for credits or acknowledgements, and not merely for the wire.
    #[inline(always)]
    pub fn awaits_status(&self) -> bool {
        self.port.link().stall() != Stall::Idle
    }

    /// Sends a packet, or else queues it. `sent` is shown each packet that leaves.
    #[inline(always)]
    pub fn push(
        &mut self,
        io: &mut Ports<'_, Frame>,
        mut packet: Packet,
        mut sent: impl FnMut(&Packet),
    ) {
        let (vc, flits) = (packet.vc(), packet.flits());
        if self.is_empty()
            && self.port.link().is_ready(io.now())
            && self.port.has_room(io, vc, flits)
        {
            self.turn = vc + 1;
            sent(&packet);
            return self.port.send(io, packet);
        }
        // A copy, so that the packet can stay in registers above. Its payload only moves.
        let payload = packet.payload.take();
        self.enqueue(io, packet.clone().carrying(payload), sent);
    }

    #[inline(never)]
    fn enqueue(&mut self, io: &mut Ports<'_, Frame>, packet: Packet, sent: impl FnMut(&Packet)) {
        let vc = packet.vc();
        self.queues[usize::from(vc)].push_back(packet);
        self.waiting |= 1 << vc;
        self.resume(io, sent);
    }

    /// Sends the queued packets that the link will take now, showing each to `sent`.
    #[inline(always)]
    pub fn resume(&mut self, io: &mut Ports<'_, Frame>, mut sent: impl FnMut(&Packet)) {
        while self.waiting != 0 {
            let link = self.port.link();
            if !link.is_ready(io.now()) {
                return self.alarm.set(io, self.trigger as usize, link.ready_at());
            }
            let mut vc = self.in_turn(self.waiting);
            let flits = self.head_flits(vc);
            if !(link.has_credits(vc, flits) && link.has_replay_room(flits)) {
                let Some(open) = self.find_open_vc(io) else { return };
                vc = open;
            }
            let queue = &mut self.queues[usize::from(vc)];
            let Some(packet) = queue.pop_front() else { return };
            self.waiting &= !(u8::from(queue.is_empty()) << vc);
            self.turn = vc + 1;
            sent(&packet);
            self.port.send(io, packet);
        }
    }

    #[inline(always)]
    fn in_turn(&self, vcs: u8) -> u8 {
        (self.turn + vcs.rotate_right(self.turn.into()).trailing_zeros() as u8) % MAX_VCS as u8
    }

    #[inline(always)]
    fn head_flits(&self, vc: u8) -> u16 {
        self.queues[usize::from(vc)].front().map_or(0, Packet::flits)
    }

    /// Reads the latest status and looks again. If no channel can send, waits for more.
    #[inline(never)]
    fn find_open_vc(&mut self, io: &mut Ports<'_, Frame>) -> Option<u8> {
        self.port.read_status(io);
        let (link, mut candidates) = (self.port.link(), self.waiting);
        let stall = loop {
            if candidates == 0 {
                break Stall::Credits;
            }
            let vc = self.in_turn(candidates);
            candidates &= !(1 << vc);
            match (
                link.has_credits(vc, self.head_flits(vc)),
                link.has_replay_room(self.head_flits(vc)),
            ) {
                (true, true) => return Some(vc),
                (true, false) => break Stall::ReplayBuffer,
                (false, _) => {}
            }
        };
        self.port.set_stall(io.now(), stall);
        self.port.await_status(io);
        None
    }
}
