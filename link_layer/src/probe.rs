//! What a link end's probe records: the headers that it sends, and what goes on inside it.
//!
//! Headers are recorded as they leave the transmitter, before any error. Waveforms, the protocol
//! checkers and functional coverage all listen to this.

use std::collections::VecDeque;

use nvlsim_rtl_model::Time;

use crate::slots::Slots;
use crate::{Item, LinkState, Packet, Stall, Status};

/// One thing that happened at a link end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkRecord {
    /// A header's slot starts. An idle that repeats the idle before it may be left out.
    Sent(SentHeader),
    /// An error on the outgoing wire fails the far CRC. Only `packet` fidelity knows this.
    Hit(Victim),
    /// The receiver accepted a new packet.
    Accepted(Packet),
    /// It dropped a replayed packet that it had accepted before.
    Duplicate,
    /// A header failed its CRC.
    CrcError,
    /// It asks for a replay again, since none came.
    AskedAgain,
    /// The transmitter starts a replay.
    Replay(Replay),
    /// The end found a partner. Sequence numbers and credits start afresh.
    Connected,
    /// Its state at the start, or a new one.
    State(LinkState),
    /// What its empty slots are charged to from now on.
    Stall(Stall),
    /// A level at the start, or a new value of it.
    Level(Level, u32),
}

/// A header on the wire.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SentHeader {
    /// What it starts.
    pub item: Item,
    /// The acknowledgement and the credits in it.
    pub status: Status,
    /// The time of one slot, at the link's present width.
    pub flit_time: Time,
    /// The sequence number of its packet, or else of the next packet.
    pub sequence: u16,
    /// Whether its packet has been sent before.
    pub is_replayed: bool,
}

/// What an error fell on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Victim {
    /// An idle or a packet's header, with no payload before it.
    Header,
    /// A payload, or the header that would have released it.
    Payload,
    /// A replay request.
    ReplayRequest,
    /// A replay start.
    ReplayStart,
}

/// A replay, as it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replay {
    /// What started it.
    pub cause: ReplayCause,
    /// The sequence number of its first packet.
    pub first: u16,
    /// How many packets it has to send.
    pub packets: u16,
    /// Whether the replay buffer has no room for another packet like its longest.
    pub is_buffer_full: bool,
    /// Whether it cuts short an earlier replay.
    pub interrupts: bool,
}

/// What starts a replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReplayCause {
    /// The other end asked.
    Request,
    /// The oldest packet waited too long for its acknowledgement.
    Timeout,
    /// The link has trained.
    Training,
    /// The transmitter has woken.
    Waking,
}

/// A register of a link end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// A bit for each lane in use.
    Lanes,
    /// The sequence number of the oldest packet in the replay buffer.
    Oldest,
    /// That of the next packet to go out, which trails `Next` during a replay.
    Resend,
    /// That of the next new packet.
    Next,
    /// The flits in the replay buffer.
    ReplayFlits,
    /// The sequence number that the receiver expects.
    Expected,
    /// 1 while the receiver waits for a replay start.
    Hunting,
    /// The credits left of a channel's reserve in the far buffer.
    Credits(u8),
    /// Those left of the far shared pool.
    PoolCredits,
    /// The flits of buffer that a channel's received packets hold, in whole credits.
    Buffered(u8),
}

/// A link end's records.
///
/// A header is filled in before its slot starts, and in several steps, so headers wait apart.
#[derive(Debug)]
pub(crate) struct Recorder {
    events: Vec<(Time, LinkRecord)>,
    headers: VecDeque<(Time, SentHeader)>,
    /// What the next header carries, unless it is given more.
    status: Status,
    sequence: u16,
    sequence_mask: u16,
    /// The packets that the present replay has yet to send.
    to_resend: u16,
}

impl Recorder {
    pub(crate) fn new(sequence_mask: u16) -> Self {
        Self {
            events: Vec::new(),
            headers: VecDeque::new(),
            status: Status::default(),
            sequence: 0,
            sequence_mask,
            to_resend: 0,
        }
    }

    pub(crate) fn note(&mut self, now: Time, record: LinkRecord) {
        match record {
            LinkRecord::Connected => self.status = Status::default(),
            LinkRecord::Replay(replay) => self.to_resend = replay.packets,
            _ => {}
        }
        self.events.push((now, record));
    }

    /// The header of `slot`, which is an idle until it is given an item.
    fn header(&mut self, slots: &Slots, slot: u64) -> &mut SentHeader {
        let start = slots.start_of(slot);
        if self.headers.back().is_none_or(|&(last, _)| last != start) {
            let idle = SentHeader {
                item: Item::Idle,
                status: self.status,
                flit_time: slots.timing.slots.period(),
                sequence: self.sequence,
                is_replayed: false,
            };
            self.headers.push_back((start, idle));
        }
        &mut self.headers.back_mut().expect("there is one").1
    }

    pub(crate) fn status(&mut self, slots: &Slots, slot: u64, status: Status) {
        self.status = status;
        self.header(slots, slot).status = status;
    }

    pub(crate) fn packet(&mut self, slots: &Slots, slot: u64, packet: &Packet) {
        let is_replayed = self.to_resend > 0;
        let header = self.header(slots, slot);
        (header.item, header.is_replayed) = (Item::Packet(packet.clone()), is_replayed);
        self.to_resend -= u16::from(is_replayed);
        self.sequence = self.sequence.wrapping_add(1) & self.sequence_mask;
        self.header(slots, slot + u64::from(packet.flits()));
    }

    /// A replay request or start in `slot`, and the idle before it.
    pub(crate) fn control(&mut self, slots: &Slots, slot: u64, item: Item, ack: u16) {
        self.header(slots, slot - 1);
        self.status.ack = ack;
        if let Item::ReplayStart(sequence) = item {
            self.sequence = sequence;
        }
        self.header(slots, slot).item = item;
        self.header(slots, slot + 1);
    }

    /// Takes the events, and the headers whose slots start before `now`.
    pub(crate) fn drain(&mut self, now: Time, mut take: impl FnMut(Time, LinkRecord)) {
        self.events.drain(..).for_each(|(time, record)| take(time, record));
        while let Some((start, header)) = self.headers.pop_front_if(|(start, _)| *start < now) {
            take(start, LinkRecord::Sent(header));
        }
    }
}
