//! A link end bound to the kernel's channels, for a module to hold one or many of.

use nvlsim_rtl_model::{Binder, Channel, Design, In, Out, PartitionId, Ports, Probe, Time};

use crate::{
    Buffers, Control, EndParams, Fidelity, Frame, Line, LinkLayer, LinkParams, LinkRecord,
    LinkState, Packet, Stall, Status, serdes,
};

/// One end of a cable, ready to plug into a module.
#[derive(Clone)]
pub struct Plug {
    path: String,
    peer: String,
    params: LinkParams,
    buffers: Buffers,
    far_buffers: Buffers,
    side: usize,
    rx: Channel<Frame>,
    tx: Channel<Frame>,
}

impl Plug {
    /// Lays a cable between two ends, each given as its path and its receive buffers.
    pub fn pair(
        design: &mut Design,
        params: &LinkParams,
        ends: [(&str, impl Into<Buffers> + Copy); 2],
    ) -> [Self; 2] {
        Self::lay(design, params, ends, None)
    }

    /// Like [`pair`](Self::pair), for ends whose modules will be in these `partitions`.
    ///
    /// At `bit` fidelity each direction's lanes join the end that transmits, so that only the
    /// [look-ahead](serdes::lookahead) lies between the two. [Enter](Design::enter) a partition
    /// again before adding a module.
    pub fn pair_across(
        design: &mut Design,
        params: &LinkParams,
        ends: [(&str, impl Into<Buffers> + Copy); 2],
        partitions: [PartitionId; 2],
    ) -> [Self; 2] {
        Self::lay(design, params, ends, Some(partitions))
    }

    fn lay(
        design: &mut Design,
        params: &LinkParams,
        ends: [(&str, impl Into<Buffers> + Copy); 2],
        partitions: Option<[PartitionId; 2]>,
    ) -> [Self; 2] {
        // The wire stamps each frame's arrival. Its port says how soon that can be.
        let wires = ends.map(|(path, _)| design.channel(&format!("{path}.tx"), Time::ZERO));
        let far_ends = [0, 1].map(|side| {
            if params.fidelity == Fidelity::Packet {
                return wires[side];
            }
            if let Some(partitions) = partitions {
                design.enter(partitions[side]);
            }
            let path = format!("{}.serdes", ends[side].0);
            let far_end = design.channel(&path, Time::ZERO);
            serdes::connect(design, &path, params, side, wires[side], far_end);
            far_end
        });
        [0, 1].map(|end| Self {
            side: end,
            path: ends[end].0.to_owned(),
            peer: ends[1 - end].0.to_owned(),
            params: params.clone(),
            buffers: ends[end].1.into(),
            far_buffers: ends[1 - end].1.into(),
            tx: wires[end],
            rx: far_ends[1 - end],
        })
    }
}

/// Where a port's link sends its frames and its wake-ups.
struct Outlets {
    tx: Out<Frame>,
    trigger: u32,
    /// The latency of `tx`, which must never be what delays a frame.
    #[cfg(debug_assertions)]
    least_flight: Time,
}

/// A port's [`Line`]: frames are a channel's values, and statuses are its notes.
// At two words it is passed in registers, even to the paths that are not inlined.
struct Transmitter<'a, 'b> {
    io: &'a mut Ports<'b, Frame>,
    outlets: &'a Outlets,
}

impl Transmitter<'_, '_> {
    #[inline(always)]
    fn check_flight(&self, _arrival: Time) {
        #[cfg(debug_assertions)]
        assert!(_arrival.saturating_sub(self.io.now()) >= self.outlets.least_flight);
    }
}

impl Line for Transmitter<'_, '_> {
    #[inline(always)]
    fn put(&mut self, arrival: Time, frame: Frame) {
        self.check_flight(arrival);
        self.io.write_at(&self.outlets.tx, arrival, frame);
    }

    #[inline(always)]
    fn put_status(&mut self, arrival: Time, status: Status) {
        self.check_flight(arrival);
        self.io.post_note(&self.outlets.tx, arrival, status.to_note());
    }

    #[cold]
    fn wake_at(&mut self, deadline: Time) {
        self.io.wake_at(self.outlets.trigger as usize, deadline);
    }
}

/// A [`LinkLayer`] with its channels and its timer.
///
/// When its trigger fires, the owner takes every packet with [`receive`](Self::receive) and then
/// calls [`advance`](Self::advance), before it sends anything on that edge.
#[repr(C)]
pub struct Port {
    rx: In<Frame>,
    outlets: Outlets,
    link: LinkLayer,
    peer: Box<str>,
    /// The capacity that the fabric manager knows of.
    known_capacity: u64,
}

impl Port {
    /// Binds `plug` to the module. Arrivals and link timers fire `trigger`.
    ///
    /// The port takes packets up to `queue_flits` ahead of the wire.
    pub fn new(binder: &mut Binder<'_>, plug: &Plug, trigger: usize, queue_flits: u32) -> Self {
        let lead = binder.clock().period() + plug.params.flit_time() * u64::from(queue_flits);
        let end =
            EndParams { side: plug.side, ..EndParams::new(plug.buffers, plug.far_buffers, lead) };
        // An error in an idle slot is reported on the module's next edge, up to a cycle after it.
        let least_flight = match plug.params.fidelity {
            Fidelity::Packet => plug.params.latency.saturating_sub(binder.clock().period()),
            Fidelity::Bit => Time::ZERO,
        };
        let tx = binder.delayed_output(plug.tx, least_flight);
        Self {
            link: LinkLayer::new(&plug.params, end, binder.random(&plug.path)),
            rx: binder.input(plug.rx, trigger),
            outlets: Outlets {
                tx,
                trigger: trigger as u32,
                #[cfg(debug_assertions)]
                least_flight,
            },
            peer: plug.peer.as_str().into(),
            known_capacity: plug.params.capacity_at_start(),
        }
    }

    /// The link layer. Its credits and replay room are as of the last
    /// [`read_status`](Self::read_status).
    #[inline(always)]
    pub fn link(&self) -> &LinkLayer {
        &self.link
    }

    /// See [`LinkLayer::start_probe`].
    pub fn start_probe(&mut self) {
        self.link.start_probe();
    }

    /// See [`LinkLayer::drain_probe`].
    pub fn drain_probe(&mut self, now: Time, take: impl FnMut(Time, LinkRecord)) {
        self.link.drain_probe(now, take);
    }

    /// See [`LinkLayer::state_probe`].
    pub fn state_probe(&mut self) -> &mut Probe<LinkState> {
        self.link.state_probe()
    }

    /// What the port waits for from the other end, in words, for the watchdog.
    pub fn waits_for(&self) -> Option<String> {
        let what = match self.link.stall() {
            _ if self.link.is_hunting() => "a replay",
            Stall::Credits if self.link.pauses_sent().is_some() => "the end of a pause",
            Stall::Credits => "credits",
            Stall::ReplayBuffer => "acknowledgements",
            Stall::LinkState => "a trained link",
            Stall::Idle => return None,
        };
        Some(format!("{what} from {}", self.peer))
    }

    #[inline(always)]
    fn split<'a, 'b>(
        &'a mut self,
        io: &'a mut Ports<'b, Frame>,
    ) -> (&'a mut LinkLayer, Time, Transmitter<'a, 'b>) {
        (&mut self.link, io.now(), Transmitter { io, outlets: &self.outlets })
    }

    /// The next packet that has arrived.
    #[inline(always)]
    pub fn receive(&mut self, io: &mut Ports<'_, Frame>) -> Option<Packet> {
        loop {
            match io.read(&self.rx)? {
                Frame::Packet(packet) => {
                    let (link, now, mut line) = self.split(io);
                    if link.accept(now, &packet, &mut line) {
                        return Some(packet);
                    }
                }
                Frame::Control(control) => self.control(io, control),
            }
        }
    }

    #[cold]
    fn control(&mut self, io: &mut Ports<'_, Frame>, control: Control) {
        self.read_status(io);
        let (link, now, mut line) = self.split(io);
        link.control(now, control, &mut line);
    }

    /// Catches up with the acknowledgements and credits that have arrived. They wake nobody, and
    /// need reading only when the link seems to have no room.
    #[inline(never)]
    pub fn read_status(&mut self, io: &mut Ports<'_, Frame>) {
        if self.link.state().is_down() {
            std::hint::cold_path();
            io.read_notes(&self.rx, drop);
        }
        let mut latest = None;
        io.read_notes(&self.rx, |note| {
            self.link.take_credits(Status::from_note(note));
            latest = Some(note);
        });
        self.link.take_ack(latest.map(|note| Status::from_note(note).ack));
    }

    /// Whether the link has credits and replay room for a packet, by the latest status.
    #[inline(always)]
    pub fn has_room(&mut self, io: &mut Ports<'_, Frame>, vc: u8, flits: u16) -> bool {
        let fits = |link: &LinkLayer| link.has_credits(vc, flits) && link.has_replay_room(flits);
        fits(&self.link) || {
            std::hint::cold_path();
            self.read_status(io);
            fits(&self.link)
        }
    }

    /// Frees the buffer space of a received packet, and sends its credits back.
    #[inline(always)]
    pub fn release(&mut self, io: &mut Ports<'_, Frame>, vc: u8, flits: u16) {
        let (link, now, mut line) = self.split(io);
        link.release(now, vc, flits, &mut line);
    }

    /// Runs the link's timers, and acknowledges what was received. Says whether there is
    /// [news of its capacity](Self::capacity_news).
    #[inline(always)]
    pub fn advance(&mut self, io: &mut Ports<'_, Frame>) -> bool {
        if self.link.is_due(io.now()) {
            return self.catch_up(io);
        }
        let (link, now, mut line) = self.split(io);
        link.advance(now, &mut line);
        false
    }

    #[cold]
    fn catch_up(&mut self, io: &mut Ports<'_, Frame>) -> bool {
        self.read_status(io);
        if self.link.is_measured() {
            io.watch(&self.rx);
        }
        let (link, now, mut line) = self.split(io);
        link.advance(now, &mut line);
        self.link.capacity() != self.known_capacity
    }

    /// The link's capacity, if it has changed since this was last asked.
    pub fn capacity_news(&mut self) -> Option<u64> {
        let capacity = self.link.capacity();
        (std::mem::replace(&mut self.known_capacity, capacity) != capacity).then_some(capacity)
    }

    /// Sends a packet that the link is ready for, and has credits and replay room for.
    #[inline(always)]
    pub fn send(&mut self, io: &mut Ports<'_, Frame>, packet: Packet) {
        let (link, now, mut line) = self.split(io);
        link.send(now, packet, &mut line);
    }

    /// Charges the slots that go empty from now until the next packet to `stall`.
    pub fn set_stall(&mut self, now: Time, stall: Stall) {
        self.link.set_stall(now, stall);
    }

    /// Fires the port's trigger when the next acknowledgement or credits arrive.
    pub fn await_status(&mut self, io: &mut Ports<'_, Frame>) {
        io.watch(&self.rx);
        let (link, now, mut line) = self.split(io);
        link.rouse(now, &mut line);
    }
}
