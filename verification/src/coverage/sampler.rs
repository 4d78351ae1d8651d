//! Sorts the probes' records into bins.

use nvlsim_fabric::{Config, Record};
use nvlsim_link_layer::{
    Item, Level, LinkRecord, LinkState, MAX_VCS, Protocol, Replay, ReplayCause, SentHeader, Stall,
    UNIT_BYTES, Victim,
};
use nvlsim_rtl_model::Time;
use nvlsim_switch::PortRecord;

use super::Coverage;
use super::bins::{self, Point};

/// What the bins need to know of a site and its past.
struct History {
    protocol: Protocol,
    /// The credits of the far pool.
    pool: u32,
    state: Option<LinkState>,
    /// What its headers have carried.
    ack: u16,
    credits: [u32; MAX_VCS],
    /// When its last packet ended.
    packet_end: Option<Time>,
    buffered: [u32; MAX_VCS],
    /// Its credits have been announced, or were never taken away.
    has_credits: bool,
}

pub(crate) struct Sampler {
    sites: Vec<History>,
    pub(crate) coverage: Coverage,
}

impl Coverage {
    fn hit(&mut self, point: Point, really: bool) {
        self.hits[point as usize] += u64::from(really);
    }
}

impl Sampler {
    pub(crate) fn new(config: &Config) -> Self {
        let sites = config.sites().into_iter().map(|site| History {
            protocol: site.params.wire_format(),
            pool: site.far_buffers.shared_flits / site.params.credit_flits,
            state: None,
            ack: 0,
            credits: [0; MAX_VCS],
            packet_end: None,
            buffered: [0; MAX_VCS],
            has_credits: true,
        });
        Self { sites: sites.collect(), coverage: Coverage::default() }
    }

    pub(crate) fn hear(&mut self, time: Time, site: usize, record: &Record) {
        match record {
            Record::Link(record) => self.sites[site].sample(time, record, &mut self.coverage),
            Record::Port(PortRecord::Engine(levels)) => {
                self.coverage.hit(Point::TableFull, levels.lacks_entry);
                self.coverage.hit(Point::SramFull, levels.lacks_sram);
            }
            _ => {}
        }
    }
}

impl History {
    fn sample(&mut self, time: Time, record: &LinkRecord, coverage: &mut Coverage) {
        let point = match *record {
            LinkRecord::Sent(ref header) => return self.sample_header(time, header, coverage),
            LinkRecord::Replay(replay) => return self.sample_replay(replay, coverage),
            LinkRecord::State(state) => {
                if let Some(from) = self.state.replace(state) {
                    coverage.hits[bins::of_transition(from, state)] += 1;
                }
                return;
            }
            LinkRecord::Connected => {
                (self.ack, self.credits, self.has_credits) = (0, [0; MAX_VCS], false);
                return coverage.hit(Point::HeldAtLinkUp, self.buffered != [0; MAX_VCS]);
            }
            LinkRecord::Level(Level::Buffered(vc), flits) => {
                return self.buffered[usize::from(vc)] = flits;
            }
            LinkRecord::Level(Level::Credits(_), 0) if self.is_sending() => Point::CreditsSpent,
            LinkRecord::Level(Level::PoolCredits, left)
                if left < self.pool && self.is_sending() =>
            {
                if left == 0 {
                    Point::PoolEmpty
                } else {
                    Point::PoolBorrowed
                }
            }
            LinkRecord::Hit(Victim::Header) => Point::HitHeader,
            LinkRecord::Hit(Victim::Payload) => Point::HitPayload,
            LinkRecord::Hit(Victim::ReplayRequest) => Point::HitRequest,
            LinkRecord::Hit(Victim::ReplayStart) => Point::HitStart,
            LinkRecord::CrcError => Point::CrcError,
            LinkRecord::Duplicate => Point::Duplicate,
            LinkRecord::AskedAgain => Point::AskedAgain,
            LinkRecord::Stall(Stall::Credits) if self.is_sending() => Point::CreditStall,
            LinkRecord::Stall(Stall::ReplayBuffer) => Point::ReplayStall,
            LinkRecord::Stall(Stall::LinkState) => Point::StateStall,
            _ => return,
        };
        coverage.hit(point, true);
    }

    /// Whether a lack of credits comes of traffic, and not of the link's state.
    fn is_sending(&self) -> bool {
        self.has_credits && self.state.is_some_and(LinkState::sends)
    }

    fn sequence_mask(&self) -> u16 {
        ((1u32 << self.protocol.sequence_bits()) - 1) as u16
    }

    fn sample_header(&mut self, time: Time, header: &SentHeader, coverage: &mut Coverage) {
        let (status, layout) = (header.status, self.protocol.layout());
        let ack = std::mem::replace(&mut self.ack, status.ack);
        let credits = std::mem::replace(&mut self.credits[usize::from(status.vc)], status.credits);
        coverage.hit(Point::AckOfSeveral, status.ack.wrapping_sub(ack) & self.sequence_mask() > 1);
        coverage.hit(Point::AckWraps, status.ack < ack);
        let Item::Packet(packet) = &header.item else { return };
        self.has_credits = true;
        let end = time + header.flit_time * packet.flits().into();
        let high_bits = |count: u32| count.unbounded_shr(layout.credits.width);
        coverage.hits[bins::of_packet(packet)] += u64::from(!header.is_replayed);
        coverage.hit(Point::AckInPacket, status.ack != ack);
        coverage.hit(Point::CreditsInPacket, status.credits != credits);
        coverage.hit(Point::CreditsWrap, high_bits(status.credits) != high_bits(credits));
        coverage.hit(Point::BackToBack, self.packet_end.replace(end) == Some(time));
        coverage.hit(Point::Masked, packet.is_masked());
        coverage.hit(Point::Holes, packet.enables().is_some());
        coverage.hit(Point::FarAddress, packet.address / UNIT_BYTES > layout.address.max());
        coverage.hit(Point::Operation, packet.operation().is_some());
    }

    fn sample_replay(&self, replay: Replay, coverage: &mut Coverage) {
        let (empty, with_packets) = match replay.cause {
            ReplayCause::Request => (Point::RequestEmpty, Point::RequestPackets),
            ReplayCause::Timeout => (Point::TimeoutEmpty, Point::TimeoutPackets),
            ReplayCause::Training => (Point::TrainingEmpty, Point::TrainingPackets),
            ReplayCause::Waking => (Point::WakingEmpty, Point::WakingPackets),
            _ => return,
        };
        let (mask, end) =
            (self.sequence_mask(), u32::from(replay.first) + u32::from(replay.packets));
        coverage.hit(if replay.packets == 0 { empty } else { with_packets }, true);
        coverage.hit(Point::ReplayWraps, end > u32::from(mask) + 1);
        coverage.hit(Point::NumbersFull, replay.packets == mask);
        coverage.hit(Point::BufferFull, replay.is_buffer_full && replay.packets < mask);
        coverage.hit(Point::Interrupted, replay.interrupts);
    }
}
