//! One end of a link with flits for pins: the model's own [`LinkLayer`], stepped a cycle at a time.
//!
//! Its peer may be RTL with bugs, so all that arrives is checked before the link layer sees it.
//! Left out: link states, which are signalled out of band. It starts trained, and never gives up.

mod outbox;
mod params;

use std::collections::VecDeque;

use nvlsim_rtl_model::{Random, Time};

use self::outbox::Outbox;
use self::params::CYCLE;
pub use self::params::FlitLinkParams;
use crate::{
    Control, FlitReader, Invalid, Item, LinkCounters, LinkLayer, Malformed, Packet, Protocol,
    Reading, Status, Transaction,
};

/// Something that passed its CRC, and that no correct peer sends.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Violation {
    /// Bits that are no item, or a slice that is no flit.
    #[error(transparent)]
    Malformed(Malformed),
    /// A packet, or credits, on this channel, which the link does not have.
    #[error("a header names virtual channel {0}, which the link does not have")]
    NoSuchChannel(u8),
    /// A packet for which the buffer had no room.
    #[error("a packet came without credits: {0}")]
    CreditOverrun(Box<Transaction>),
    /// An acknowledgement that goes back, or that passes a packet that was never sent.
    #[error("a header acknowledges {ack}, and only {least} to {most} are possible")]
    AckOfUnsent {
        /// What the header said.
        ack: u16,
        /// The oldest packet that is not acknowledged.
        least: u16,
        /// The next new packet's number.
        most: u16,
    },
    /// A count of credits that goes back, or that passes those spent.
    #[error(
        "a header has returned {count} credits on channel {vc}, and only {least} to {most} are possible"
    )]
    CreditsNeverSpent {
        /// The channel.
        vc: u8,
        /// What the header said.
        count: u32,
        /// The credits that had come back before.
        least: u32,
        /// The credits ever spent.
        most: u32,
    },
}

/// Why a [`FlitLink`] did not take a packet.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsent {
    /// It may in a later cycle.
    #[error("the link is busy, or has no credits or no room for a replay")]
    Busy,
    /// It never will.
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

/// One end of a link, which takes a flit and gives a flit in each cycle. No input makes it panic.
///
/// A packet that is sent before a [`step`](Self::step) starts in that step's flit. What a step takes
/// in shows in the next step's flit at the earliest.
#[derive(Debug)]
pub struct FlitLink {
    protocol: Protocol,
    params: FlitLinkParams,
    link: LinkLayer,
    reader: FlitReader,
    outbox: Outbox,
    /// The start of the next step's slot.
    now: Time,
    received: VecDeque<Packet>,
    violation: Option<Violation>,
}

impl FlitLink {
    /// A link end that is trained and has all its credits.
    pub fn new(protocol: &Protocol, params: FlitLinkParams) -> Result<Self, Invalid> {
        params.check(protocol)?;
        Ok(Self::start(protocol, params))
    }

    fn start(protocol: &Protocol, params: FlitLinkParams) -> Self {
        let ((link, end), mut outbox) = (params.link(protocol), Outbox::new(protocol));
        let mut link = LinkLayer::new(&link, end, Random::new(0, "no errors"));
        link.advance(Time::ZERO, &mut outbox);
        Self {
            protocol: protocol.clone(),
            params,
            link,
            reader: FlitReader::new(protocol),
            outbox,
            now: Time::ZERO,
            received: VecDeque::new(),
            violation: None,
        }
    }

    /// Makes it as new, its counters too.
    pub fn reset(&mut self) {
        *self = Self::start(&self.protocol, self.params.clone());
    }

    /// Takes this cycle's flit from the peer, if there is one, and gives this cycle's flit for it.
    pub fn step(&mut self, rx: Option<&[u8]>) -> &[u8] {
        self.outbox.advance(self.now);
        self.now += CYCLE;
        if let Some(flit) = rx.filter(|_| self.violation.is_none()) {
            let mut readings = Vec::new();
            self.reader.push(flit, |reading| readings.push(reading));
            self.violation = readings.into_iter().try_for_each(|it| self.take(it)).err();
        }
        self.link.advance(self.now, &mut self.outbox);
        self.outbox.flit()
    }

    /// The first thing that the peer did wrong. From then until a reset, nothing more is received.
    pub fn violation(&self) -> Option<&Violation> {
        self.violation.as_ref()
    }

    fn take(&mut self, reading: Reading) -> Result<(), Violation> {
        let control = match reading {
            Reading::Header(status) => return self.take_status(status),
            Reading::Item(Item::Packet(packet)) => return self.take_packet(packet),
            Reading::Malformed(malformed) => return Err(Violation::Malformed(malformed)),
            Reading::Item(Item::Idle) => return Ok(()),
            // A start that has yet to leave answers this request too.
            Reading::Item(Item::ReplayRequest) if self.outbox.has_replay_start() => return Ok(()),
            Reading::Item(Item::ReplayRequest) => Control::ReplayRequest,
            Reading::Item(Item::ReplayStart(number)) => Control::ReplayStart(number.into()),
            Reading::BadCrc { .. } => Control::CrcError(0),
        };
        self.link.control(self.now, control, &mut self.outbox);
        Ok(())
    }

    fn has_channel(&self, vc: u8) -> bool {
        usize::from(vc) < self.params.vcs
    }

    fn take_status(&mut self, status: Status) -> Result<(), Violation> {
        let Status { ack, vc, credits: count } = status;
        if !self.has_channel(vc) {
            return Err(Violation::NoSuchChannel(vc));
        }
        if !self.link.admits_ack(ack) {
            let (least, most) = self.link.possible_acks();
            return Err(Violation::AckOfUnsent { ack, least, most });
        }
        if !self.link.admits_credits(status) {
            let (least, most) = self.link.possible_credits(vc);
            return Err(Violation::CreditsNeverSpent { vc, count, least, most });
        }
        self.link.take_status(status);
        Ok(())
    }

    fn take_packet(&mut self, packet: Packet) -> Result<(), Violation> {
        if !self.has_channel(packet.vc()) {
            return Err(Violation::NoSuchChannel(packet.vc()));
        }
        if !self.link.has_space_for(&packet) {
            return Err(Violation::CreditOverrun(Box::new(Transaction::from(&packet))));
        }
        if self.link.accept(self.now, &packet, &mut self.outbox) {
            self.received.push_back(packet);
        }
        Ok(())
    }

    /// Whether it could ever send `packet`.
    pub fn check(&self, packet: &Packet) -> Result<(), Invalid> {
        self.protocol.check(packet)?;
        let (flits, most) = (u32::from(packet.flits()), self.params.longest_packet());
        if flits > most {
            let problem = format!(
                "takes {flits} flits, and the far buffer or the replay buffer holds {most}"
            );
            return Err(Invalid { field: "length", problem });
        }
        if !self.has_channel(packet.vc()) {
            let problem =
                format!("is {}, and the link has {} channels", packet.vc(), self.params.vcs);
            return Err(Invalid { field: "vc", problem });
        }
        Ok(())
    }

    /// Whether the far buffer has room for `packet`.
    pub fn has_credits(&self, packet: &Packet) -> bool {
        self.link.has_credits(packet.vc(), packet.flits())
    }

    /// Whether the next step's slot is free, and there are credits and replay room for `packet`.
    pub fn can_send(&self, packet: &Packet) -> bool {
        let (link, flits) = (&self.link, packet.flits());
        link.is_ready(self.now)
            && !link.is_replaying()
            && self.has_credits(packet)
            && link.has_replay_room(flits)
    }

    /// Sends `packet`, if it passes [`check`](Self::check) and [`can_send`](Self::can_send).
    pub fn send(&mut self, packet: Packet) -> Result<(), Unsent> {
        self.check(&packet)?;
        if !self.can_send(&packet) {
            return Err(Unsent::Busy);
        }
        self.link.send(self.now, packet, &mut self.outbox);
        Ok(())
    }

    /// The next packet that has arrived. It holds its buffer space until it is [released](Self::release).
    pub fn receive(&mut self) -> Option<Packet> {
        self.received.pop_front()
    }

    /// Frees the space of a packet of `flits` on `vc`, and sends its credits back.
    pub fn release(&mut self, vc: u8, flits: u16) -> Result<(), Invalid> {
        if !self.has_channel(vc) || !self.link.holds(vc, flits) {
            let problem = format!("channel {vc} does not hold {flits} flits to release");
            return Err(Invalid { field: "flits", problem });
        }
        self.link.release(self.now, vc, flits, &mut self.outbox);
        Ok(())
    }

    /// Whether every packet that it sent has been acknowledged, and every credit has come back.
    pub fn is_at_rest(&self) -> bool {
        self.link.is_at_rest()
    }

    /// What it has counted.
    pub fn counters(&self) -> &LinkCounters {
        self.link.counters()
    }

    /// Its wire format.
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// Its parameters.
    pub fn params(&self) -> &FlitLinkParams {
        &self.params
    }
}
