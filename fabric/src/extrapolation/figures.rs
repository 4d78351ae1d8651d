//! The figures of a transfer on its machine, which say how long its [bursts](super::bursts) may be.

use nvlsim_link_layer::Command;
use nvlsim_rtl_model::Time;
use nvlsim_switch::Queues;
use nvlsim_traffic::collective::Outline;

use super::outside;
use crate::Transfer;
use crate::config::{Hardware, Link};

/// A slice keeps at least this many bursts. In the switches, all ranks' slices overlap.
const BURSTS_PER_SLICE: u64 = 8;
const BURSTS_PER_NVLS_SLICE: u64 = 2;
/// The share by which the latency that bursts add may lengthen the cost model's time.
const ADDED_TIME: f64 = 0.01;
/// A window has room to spare if it covers its loop this many times.
const MARGIN: f64 = 1.2;

/// Times are in microseconds.
pub(super) struct Figures<'a> {
    hardware: &'a Hardware,
    transfer: &'a Transfer,
    outline: Outline,
    packet_flits: u64,
    /// The links beyond NVLink that it may take.
    outside: &'a [Link],
}

impl<'a> Figures<'a> {
    pub(super) fn new(hardware: &'a Hardware, transfer: &'a Transfer) -> Self {
        let packet_flits = transfer.longest_packet(hardware).into();
        let outside = outside::links_of(hardware, transfer);
        Self { hardware, transfer, outline: transfer.outline(), packet_flits, outside }
    }

    fn nvlinks(&self) -> &[Link] {
        &self.hardware.links[..self.hardware.topology.nvlinks]
    }

    fn ranks(&self) -> u16 {
        self.transfer.gpus().len() as u16
    }

    fn uses(&self, command: Command) -> bool {
        self.outline.commands.contains(&command)
    }

    /// The time that an engine's ALU takes for one packet of result.
    fn alu_time(&self) -> f64 {
        let operands = f64::from(self.ranks().min(self.hardware.switch_keys.ports as u16) - 1);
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
        let slowest =
            self.nvlinks().iter().map(|link| link.params.flit_time()).max().unwrap_or_default();
        (self.hardware.switch_hops + 1) as f64 * self.packet_flits as f64 * slowest.as_us()
            + self.alu_time() / 12.0
    }

    /// The bytes that each GPU loads from the others in a microsecond, at most.
    fn load_rate(&self) -> f64 {
        let packets = self.transfer.path().flit_rate / self.packet_flits as f64;
        let sharers = match self.transfer {
            Transfer::Collective(it)
                if self.transfer.multicasts() && !it.operation().kind.has_root() =>
            {
                self.ranks()
            }
            _ => 1,
        };
        packets * self.hardware.gpu.access_bytes as f64 / f64::from(sharers)
    }

    pub(super) fn have_room_to_spare(&self) -> bool {
        let (hardware, flits) = (self.hardware, self.packet_flits);
        let (keys, gpu) = (&hardware.switch_keys, &hardware.gpu);
        let stages =
            hardware.switch_clock.edge((keys.allocation_cycles + keys.traversal_cycles).into());
        let links_are_full = self.nvlinks().iter().all(|link| {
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

        let round_trip = 2.0 * self.transfer.path().latency.as_us() + self.alu_time();
        let in_flight = MARGIN * self.load_rate() * round_trip;
        let loads = self.uses(Command::Read) || self.uses(Command::LoadReduce);
        let window = (self.transfer.library().load_bytes * self.outline.channels) as f64;
        let gpus_keep_up = (u64::from(gpu.requests_in_flight) * gpu.access_bytes) as f64
            >= in_flight
            && (!loads || window >= in_flight);
        // An entry is held for about half a round trip, and there are loads and stores.
        let (engine, open) =
            (&hardware.switch.reduction, 2.0 * in_flight / f64::from(hardware.gpu_links));
        let tables_keep_up = !self.uses(Command::MulticastStore)
            || (f64::from(engine.entries) * gpu.access_bytes as f64 >= open
                && engine.sram_bytes as f64
                    >= open / 2.0 * f64::from(self.ranks().min(keys.ports as u16)));
        links_are_full
            && crossbar_keeps_up
            && gpus_keep_up
            && tables_keep_up
            && self.outside_keeps_up()
    }

    fn outside_keeps_up(&self) -> bool {
        let gpu = &self.hardware.gpu;
        let window = gpu
            .network
            .map_or(f64::INFINITY, |it| (u64::from(gpu.requests_in_flight) * it.mtu) as f64);
        self.outside.iter().all(Link::covers_its_round_trip)
            && window >= MARGIN * outside::network_window(self.transfer)
    }

    /// Whether bursts of so many `packets` leave the transfer's time as it is.
    pub(super) fn allow(&self, packets: u64) -> bool {
        let path = *self.transfer.path();
        let mut later = path;
        let added = |each: f64| Time::from_fs(((packets - 1) as f64 * each * 1e9) as u64);
        later.latency += added(self.added_latency());
        let way =
            if path.nic_rate.is_finite() { &mut later.network_latency } else { &mut later.latency };
        *way += added(outside::packet_time(self.hardware, self.outside));
        // A burst that waits for each link hides as much more of a channel's synchronisation.
        let mut deeper = self.transfer.clone();
        deeper.parameters_mut().1.requests_in_flight += self.hardware.gpu_links * packets as u32;
        let slice = self.transfer.protocol().packing().room_for(self.outline.slice_bytes);
        let time = self.transfer.estimate(&path);
        let fewest =
            if self.transfer.multicasts() { BURSTS_PER_NVLS_SLICE } else { BURSTS_PER_SLICE };
        packets * self.hardware.gpu.access_bytes * fewest <= slice
            && self.widened(packets).estimate(&later) <= (1.0 + ADDED_TIME) * time
            && deeper.estimate(&path) >= (1.0 - ADDED_TIME) * time
    }

    /// The transfer with a window of loads that has grown with the latency of bursts of `packets`.
    pub(super) fn widened(&self, packets: u64) -> Transfer {
        let latency = self.added_latency() + outside::packet_time(self.hardware, self.outside);
        let added =
            4.0 * packets as f64 * latency * self.load_rate() / self.outline.channels.max(1) as f64;
        let mut widened = self.transfer.clone();
        widened.parameters_mut().0.load_bytes +=
            added as u64 + 2 * packets * self.hardware.gpu.access_bytes;
        widened
    }
}

/// Whether its channels could go twice as fast as the links let them. Requests then queue at their
/// limit all the time, and the time depends on how single packets collide, which bursts do not show.
/// In-switch loads keep to their own window, and outside there is one way to each peer and no spray.
pub(super) fn swamps_its_links(hardware: &Hardware, transfer: &Transfer) -> bool {
    let mut boundless = *transfer.path();
    boundless.flit_rate = f64::INFINITY;
    !transfer.multicasts()
        && !outside::leaves_nvlink(hardware, transfer)
        && 2.0 * transfer.estimate(&boundless) < transfer.estimate(transfer.path())
}
