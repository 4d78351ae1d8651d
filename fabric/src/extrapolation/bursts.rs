//! Bursts: one record for many packets, with all their flits.
//!
//! A burst takes the wire time of its packets, but is forwarded whole, and so arrives later than the
//! first of them would. It is kept so short that this hardly moves the cost model's time. Windows grow
//! by the bursts that the longer loops hold, which would hide one that is too small. So there are no
//! bursts unless every window has room to spare.

use nvlsim_link_layer::{Command, SpraySite, Sprayer};
use nvlsim_rtl_model::Time;
use nvlsim_switch::Queues;
use nvlsim_traffic::collective::{Algorithm, Outline};

use super::scatter::Scatter;
use crate::config::Hardware;
use crate::{Collective, Config, Workload};

const MOST_PACKETS: u64 = 256;
/// A slice keeps at least this many bursts. In the switches, all ranks' slices overlap.
const BURSTS_PER_SLICE: u64 = 8;
const BURSTS_PER_NVLS_SLICE: u64 = 2;
/// The share by which the latency that bursts add may lengthen the cost model's time.
const ADDED_TIME: f64 = 0.01;
/// The settings whose effect lies in the order and timing of single packets.
const BLURRED_KEYS: [&str; 7] = [
    "routing.spray",
    "switch.allocator",
    "switch.speedup",
    "switch.output_flits",
    "endpoint.output_flits",
    "link.credit_flits",
    "link.ack_packets",
];
/// A window has room to spare if it covers its loop this many times.
const MARGIN: f64 = 1.2;
/// The bursts by which a link's windows grow.
const EXTRA_BURSTS: u32 = 6;
/// A record has at most this many flits. Longer bursts have coarser ones.
const RECORD_FLITS: u64 = 320;

#[derive(Clone, Copy, Debug)]
pub(super) struct Bursts {
    /// The packets in a burst, and the flits that a flit stands for.
    pub(super) packets: u64,
    pub(super) flit_scale: u64,
    /// The packets that a request or a response stands for, on average.
    pub(super) packets_per_record: f64,
}

/// The figures of a collective on its machine that the choice depends on. Times are in microseconds.
struct Figures<'a> {
    hardware: &'a Hardware,
    collective: &'a Collective,
    outline: Outline,
    packet_flits: u64,
}

impl<'a> Figures<'a> {
    fn new(config: &'a Config, collective: &'a Collective) -> Self {
        let (hardware, outline) = (&config.hardware, collective.schedule.outline());
        let packet_flits = config.workload.longest_packet(hardware).into();
        Self { hardware, collective, outline, packet_flits }
    }

    fn uses(&self, command: Command) -> bool {
        self.outline.commands.contains(&command)
    }

    /// The time that an engine's ALU takes for one packet of result.
    fn alu_time(&self) -> f64 {
        let operands = f64::from(
            self.collective.operation().ranks().min(self.hardware.switch_keys.ports as u16) - 1,
        );
        let cycles = operands * self.hardware.gpu.access_bytes as f64
            / f64::from(self.hardware.switch.reduction.alu_bytes);
        if self.uses(Command::LoadReduce) {
            cycles * self.hardware.switch_clock.period().as_us()
        } else {
            0.0
        }
    }

    /// What each further packet in a burst adds to a trip, on average. The ALUs end about half a
    /// burst apart, and the cost model has six trips to spread that over.
    fn added_latency(&self) -> f64 {
        let slowest = self
            .hardware
            .links
            .iter()
            .map(|link| link.params.flit_time())
            .max()
            .unwrap_or_default();
        (self.hardware.switch_hops + 1) as f64 * self.packet_flits as f64 * slowest.as_us()
            + self.alu_time() / 12.0
    }

    /// The bytes that each GPU loads from the others in a microsecond, at most.
    fn load_rate(&self) -> f64 {
        let (schedule, path) = (&self.collective.schedule, &self.collective.path);
        let wire =
            path.flit_rate / self.packet_flits as f64 * self.hardware.gpu.access_bytes as f64;
        let sharers =
            if schedule.operation.kind.has_root() { 1 } else { schedule.operation.ranks() };
        wire / if schedule.algorithm == Algorithm::Nvls { sharers.into() } else { 1.0 }
    }

    fn have_room_to_spare(&self) -> bool {
        let (hardware, flits) = (self.hardware, self.packet_flits);
        let (keys, gpu) = (&hardware.switch_keys, &hardware.gpu);
        let stages =
            hardware.switch_clock.edge((keys.allocation_cycles + keys.traversal_cycles).into());
        let links_are_full = hardware.links.iter().all(|link| {
            let (params, credit) = (&link.params, u64::from(link.params.credit_flits));
            let buffer = u64::from(link.at_gpu.reserved_flits.min(link.at_switch.reserved_flits));
            let covers = |packets: u64, time: Time| {
                (params.flit_time() * (packets * flits)).as_us() >= MARGIN * time.as_us()
            };
            covers(
                buffer / flits.next_multiple_of(credit),
                link.round_trip + hardware.switch.latency + stages + params.credit_delay,
            ) && covers(
                (u64::from(params.replay_flits) / flits).min(1 << (params.sequence_bits - 1)),
                link.round_trip + stages,
            )
        });
        let crossing =
            hardware.switch_clock.edge((flits as f64 / hardware.switch.speedup).ceil() as u64 + 1);
        let crossbar_keeps_up = hardware.topology.switches == 0
            || (hardware.switch.queues != Queues::Fifo
                && MARGIN * crossing.as_us() <= (hardware.link.flit_time() * (flits + 1)).as_us());

        let round_trip = 2.0 * self.collective.path.latency.as_us() + self.alu_time();
        let in_flight = MARGIN * self.load_rate() * round_trip;
        let loads = self.uses(Command::Read) || self.uses(Command::LoadReduce);
        let window = (self.collective.schedule.library.load_bytes * self.outline.channels) as f64;
        let gpus_keep_up = (u64::from(gpu.requests_in_flight) * gpu.access_bytes) as f64
            >= in_flight
            && (!loads || window >= in_flight);
        // An entry is held for about half a round trip, and there are loads and stores.
        let (engine, open) =
            (&hardware.switch.reduction, 2.0 * in_flight / f64::from(hardware.gpu_links));
        let tables_keep_up = !self.uses(Command::MulticastStore)
            || (f64::from(engine.entries) * gpu.access_bytes as f64 >= open
                && engine.sram_bytes as f64
                    >= open / 2.0
                        * f64::from(self.collective.operation().ranks().min(keys.ports as u16)));
        links_are_full && crossbar_keeps_up && gpus_keep_up && tables_keep_up
    }

    fn allow(&self, packets: u64) -> bool {
        let (schedule, path) = (&self.collective.schedule, self.collective.path);
        let mut later = path;
        later.latency = path.latency
            + Time::from_fs(((packets - 1) as f64 * self.added_latency() * 1e9) as u64);
        // The window of loads grows with the latency.
        let mut widened = schedule.clone();
        widened.library.load_bytes = self.load_bytes(packets);
        // A burst that waits for each link hides as much more of a channel's synchronisation.
        let mut deeper = schedule.clone();
        deeper.gpu.requests_in_flight += self.hardware.gpu_links * packets as u32;
        let (slice, time) = (
            schedule.protocol.packing().room_for(self.outline.slice_bytes),
            schedule.estimate(&path),
        );
        let fewest = if schedule.algorithm == Algorithm::Nvls {
            BURSTS_PER_NVLS_SLICE
        } else {
            BURSTS_PER_SLICE
        };
        packets * self.hardware.gpu.access_bytes * fewest <= slice
            && widened.estimate(&later) <= (1.0 + ADDED_TIME) * time
            && deeper.estimate(&path) >= (1.0 - ADDED_TIME) * time
    }

    fn load_bytes(&self, packets: u64) -> u64 {
        let added = 4.0 * packets as f64 * self.added_latency() * self.load_rate()
            / self.outline.channels as f64;
        self.collective.schedule.library.load_bytes
            + added as u64
            + 2 * packets * self.hardware.gpu.access_bytes
    }
}

/// Whether its channels could go twice as fast as the links let them. Requests then queue at their
/// limit all the time, and the time depends on how single packets collide, which bursts do not show.
/// In-switch loads keep to their own window.
pub(super) fn swamps_its_links(collective: &Collective) -> bool {
    let (schedule, mut boundless) = (&collective.schedule, collective.path);
    boundless.flit_rate = f64::INFINITY;
    schedule.algorithm != Algorithm::Nvls
        && 2.0 * schedule.estimate(&boundless) < schedule.estimate(&collective.path)
}

impl Bursts {
    /// The bursts that leave the collective's time as it is, from single packets to the longest.
    pub(super) fn allowed(config: &Config, collective: &Collective) -> Vec<Self> {
        let figures = Figures::new(config, collective);
        let lengths = (1..=MOST_PACKETS.ilog2()).map(|power| 1 << power);
        let has_room = figures.have_room_to_spare();
        let lengths = lengths.take_while(|&packets| has_room && figures.allow(packets));
        let collapse = u64::from(config.hardware.gpu.collapse);
        // A burst of writes has a whole number of acknowledgements, so it must not be too short.
        let is_worth_it =
            |&packets: &u64| packets >= collapse.min(4) || !figures.uses(Command::StreamWrite);
        let lengths = [1].into_iter().chain(lengths.filter(is_worth_it));
        lengths.map(|packets| Self::new(packets, &figures)).collect()
    }

    fn new(packets: u64, figures: &Figures<'_>) -> Self {
        let collapse = u64::from(figures.hardware.gpu.collapse);
        let responses =
            if figures.uses(Command::StreamWrite) { packets.div_ceil(collapse) } else { packets };
        Self {
            packets,
            flit_scale: (packets * figures.packet_flits).div_ceil(RECORD_FLITS).next_power_of_two(),
            packets_per_record: (packets + responses) as f64 / 2.0,
        }
    }

    /// What the user should know about a result that comes from these bursts.
    pub(super) fn warnings(self, config: &Config, collective: &Collective) -> Vec<String> {
        if self.packets == 1 {
            return Vec::new();
        }
        let changed = BLURRED_KEYS.iter().filter(|key| !config.settings.unused(key, "").is_empty());
        let blurred = changed.map(|key| format!("hide most of the effect of `{key}`"));
        let queueing = swamps_its_links(collective).then(|| {
            "miss some queueing on its swamped links, so its time may be short".to_owned()
        });
        let bytes = collective.operation().bytes;
        let warn = |what| {
            format!(
                "the collective of {bytes} bytes is extrapolated from bursts of packets, which \
                 {what}; --exact simulates every packet"
            )
        };
        blurred.chain(queueing).map(warn).collect()
    }

    /// `config` on a machine whose packets are these bursts.
    pub(super) fn apply(self, config: &Config, collective: &Collective) -> Config {
        let mut coarse = config.clone();
        if self.packets == 1 {
            return coarse;
        }
        let figures = Figures::new(config, collective);
        let (hardware, scale) = (&mut coarse.hardware, self.flit_scale as u32);
        let record_flits = (self.packets * figures.packet_flits).div_ceil(self.flit_scale) as u32;
        let record_bytes = self.packets * hardware.gpu.access_bytes;
        let widen = |flits: &mut u32| *flits = *flits / scale + EXTRA_BURSTS * record_flits;

        for link in &mut hardware.links {
            widen(&mut link.at_gpu.reserved_flits);
            widen(&mut link.at_switch.reserved_flits);
            link.at_switch.shared_flits /= scale;
        }
        for link in
            hardware.links.iter_mut().map(|link| &mut link.params).chain([&mut hardware.link])
        {
            widen(&mut link.replay_flits);
            link.flit_bytes *= scale;
            link.replay_timeout = link.replay_timeout * self.packets;
            (link.credit_flits, link.ack_packets) = (1, 1);
        }
        widen(&mut hardware.switch_keys.buffer_flits);
        widen(&mut hardware.gpu_keys.buffer_flits);
        hardware.max_payload = record_bytes as u32;

        let switch = &mut hardware.switch;
        // The crossbar has room to spare, and a burst's packets would not hold it in one piece.
        (switch.speedup, switch.output_flits) =
            (switch.speedup * self.packets as f64 / f64::from(scale), 0);
        switch.starvation_limit = switch.starvation_limit.saturating_mul(self.packets as _);
        switch.reduction.sram_bytes +=
            u64::from(EXTRA_BURSTS) * record_bytes * u64::from(collective.operation().ranks());

        let (gpu, links) = (&mut hardware.gpu, hardware.gpu_links);
        gpu.format = gpu.format.clone().in_bursts(gpu.access_bytes, self.flit_scale);
        (gpu.access_bytes, gpu.output_flits) = (record_bytes, 0);
        gpu.requests_in_flight = gpu.requests_in_flight / self.packets as u32
            + links * (hardware.switch_hops as u32 + 3);
        if hardware.spray.name == "hash" {
            hardware
                .spray
                .replace(|site: SpraySite| Sprayer::new(Scatter::new(site.clone()), site.ports));
        }
        if let Workload::Collective(collective) = &mut coarse.workload {
            collective.schedule.library.load_bytes = figures.load_bytes(self.packets);
        }
        coarse
    }
}
