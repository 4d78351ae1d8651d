//! A link end with a queue for each virtual channel in front of it.

use std::collections::VecDeque;

use nvlsim_rtl_model::{Alarm, Ports};

use crate::{Frame, MAX_VCS, Packet, Port, Stall};

/// Queues packets for a [`Port`], and sends them as the link allows.
///
/// Virtual channels take turns. One without credits is passed over; one without replay room is
/// waited for, so that short packets cannot starve long ones.
pub struct Sender {
    /// The port, which the owner serves when its trigger fires.
    pub port: Port,
    queues: Vec<VecDeque<Packet>>,
    /// A bit for each queue that holds a packet.
    waiting: u8,
    /// The channel that has first claim on the link.
    turn: u32,
    trigger: usize,
    alarm: Alarm,
}

impl Sender {
    /// Puts `vcs` queues before `port`. `trigger` fires when the wire can take a waiting packet.
    pub fn new(port: Port, vcs: usize, trigger: usize) -> Self {
        let queues = vec![VecDeque::new(); vcs];
        Self { port, queues, waiting: 0, turn: 0, trigger, alarm: Alarm::default() }
    }

    /// Queues a packet on its virtual channel.
    #[inline]
    pub fn push(&mut self, packet: Packet) {
        self.waiting |= 1 << packet.vc;
        self.queues[usize::from(packet.vc)].push_back(packet);
    }

    /// Whether no packet waits.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting == 0
    }

    /// The packets that wait.
    pub fn queued(&self) -> impl Iterator<Item = &Packet> {
        self.queues.iter().flatten()
    }

    /// Sends what the link will take now, showing each packet to `sent`. If any is left, the port's
    /// or the sender's trigger fires when it is worth calling again.
    #[inline]
    pub fn send(&mut self, io: &mut Ports<'_, Frame>, mut sent: impl FnMut(&Packet)) {
        while self.waiting != 0 {
            let ready = self.port.link().ready_at();
            if ready > io.now() {
                return self.alarm.set(io, self.trigger, ready);
            }
            self.port.read_status(io);
            match self.take_next() {
                Ok(packet) => {
                    sent(&packet);
                    self.port.send(io, packet);
                }
                Err(stall) => {
                    self.port.set_stall(io.now(), stall);
                    return self.port.await_status(io);
                }
            }
        }
    }

    #[inline]
    fn take_next(&mut self) -> Result<Packet, Stall> {
        let link = self.port.link();
        let mut candidates = self.waiting.rotate_right(self.turn);
        while candidates != 0 {
            let vc = (self.turn + candidates.trailing_zeros()) % MAX_VCS as u32;
            candidates &= candidates - 1;
            let queue = &mut self.queues[vc as usize];
            let flits = queue.front().expect("the queue's bit is set").flits;
            if !link.has_credits(vc as u8, flits) {
                continue;
            }
            if !link.has_replay_room(flits) {
                return Err(Stall::ReplayBuffer);
            }
            self.waiting &= !(u8::from(queue.len() == 1) << vc);
            self.turn = (vc + 1) % MAX_VCS as u32;
            return Ok(queue.pop_front().expect("the queue has a front"));
        }
        Err(Stall::Credits)
    }
}
