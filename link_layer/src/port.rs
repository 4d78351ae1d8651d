//! A link end bound to the kernel's channels, for a module to hold one or many of.

use nvlsim_rtl_model::{Alarm, Binder, Channel, Design, In, Out, Ports, Time};

use crate::{EndParams, Frame, Line, LinkLayer, LinkParams, Packet, Stall};

/// One end of a cable, ready to plug into a module.
#[derive(Clone)]
pub struct Plug {
    peer: String,
    params: LinkParams,
    buffer_flits: u32,
    far_buffer_flits: u32,
    rx: Channel<Frame>,
    tx: Channel<Frame>,
}

impl Plug {
    /// Lays a cable between two ends, each given as its path and its receive buffer for one
    /// virtual channel.
    pub fn pair(design: &mut Design, params: &LinkParams, ends: [(&str, u32); 2]) -> [Self; 2] {
        // The wire stamps each frame's arrival, so the channels need add no latency.
        let wires = ends.map(|(path, _)| design.channel(&format!("{path}.tx"), Time::ZERO));
        [0, 1].map(|end| Self {
            peer: ends[1 - end].0.to_owned(),
            params: params.clone(),
            buffer_flits: ends[end].1,
            far_buffer_flits: ends[1 - end].1,
            tx: wires[end],
            rx: wires[1 - end],
        })
    }
}

struct Transmitter<'a, 'b> {
    io: &'a mut Ports<'b, Frame>,
    tx: &'a Out<Frame>,
}

impl Line for Transmitter<'_, '_> {
    #[inline(always)]
    fn put(&mut self, arrival: Time, frame: Frame) {
        if matches!(frame, Frame::Status(_)) {
            self.io.write_quietly_at(self.tx, arrival, frame);
        } else {
            self.io.write_at(self.tx, arrival, frame);
        }
    }
}

/// A [`LinkLayer`] with its channels and its timer.
///
/// When its trigger fires, the owner takes every packet with [`receive`](Self::receive) and then
/// calls [`advance`](Self::advance), before it sends anything on that edge.
pub struct Port {
    link: LinkLayer,
    rx: In<Frame>,
    tx: Out<Frame>,
    trigger: usize,
    alarm: Alarm,
    peer: Box<str>,
}

impl Port {
    /// Binds `plug` as the module's part `name`. Arrivals and link timers fire `trigger`.
    ///
    /// The port takes packets up to `queue_flits` ahead of the wire.
    pub fn new(
        binder: &mut Binder<'_>,
        name: &str,
        plug: &Plug,
        trigger: usize,
        queue_flits: u32,
    ) -> Self {
        let lead = binder.clock().period() + plug.params.flit_time * u64::from(queue_flits);
        let end = EndParams::new(plug.buffer_flits, plug.far_buffer_flits, lead);
        Self {
            link: LinkLayer::new(&plug.params, end, binder.random(name)),
            rx: binder.input(plug.rx, trigger),
            tx: binder.output(plug.tx),
            trigger,
            alarm: Alarm::default(),
            peer: plug.peer.as_str().into(),
        }
    }

    /// The link layer. Its credits and replay room are as of the last
    /// [`receive`](Self::receive) or [`read_status`](Self::read_status).
    #[inline]
    pub fn link(&self) -> &LinkLayer {
        &self.link
    }

    /// What the port waits for from the other end, in words, for the watchdog.
    pub fn waits_for(&self) -> Option<String> {
        let what = match self.link.stall() {
            _ if self.link.is_hunting() => "a replay",
            Stall::Credits => "credits",
            Stall::ReplayBuffer => "acknowledgements",
            Stall::Idle | Stall::Allocation => return None,
        };
        Some(format!("{what} from {}", self.peer))
    }

    /// The next packet that has arrived.
    #[inline(always)]
    pub fn receive(&mut self, io: &mut Ports<'_, Frame>) -> Option<Packet> {
        let now = io.now();
        loop {
            let frame = io.read(&self.rx)?;
            if let Some(packet) =
                self.link.receive(now, frame, &mut Transmitter { io, tx: &self.tx })
            {
                return Some(packet);
            }
        }
    }

    /// Catches up with the acknowledgements and credits that have arrived without a wake-up.
    #[inline]
    pub fn read_status(&mut self, io: &mut Ports<'_, Frame>) {
        assert!(self.receive(io).is_none(), "the port's trigger fired and was not served");
    }

    /// Frees the buffer space of a received packet. [`advance`](Self::advance) sends the credits.
    #[inline]
    pub fn release(&mut self, now: Time, vc: u8, flits: u16) {
        self.link.release(now, vc, flits);
    }

    /// Runs the link's timers and sends its acknowledgements and credits.
    #[inline]
    pub fn advance(&mut self, io: &mut Ports<'_, Frame>) {
        let now = io.now();
        self.link.advance(now, &mut Transmitter { io, tx: &self.tx });
        self.alarm.set(io, self.trigger, self.link.deadline());
    }

    /// Sends a packet that the link is ready for, and has credits and replay room for.
    #[inline]
    pub fn send(&mut self, io: &mut Ports<'_, Frame>, packet: Packet) {
        let now = io.now();
        self.link.send(now, packet, &mut Transmitter { io, tx: &self.tx });
        self.alarm.set(io, self.trigger, self.link.deadline());
    }

    /// Charges the slots that go empty from now until the next packet to `stall`.
    #[inline]
    pub fn set_stall(&mut self, now: Time, stall: Stall) {
        self.link.set_stall(now, stall);
    }

    /// Fires the port's trigger when the next acknowledgement or credits arrive.
    #[inline]
    pub fn await_status(&mut self, io: &mut Ports<'_, Frame>) {
        io.watch(&self.rx);
    }
}
