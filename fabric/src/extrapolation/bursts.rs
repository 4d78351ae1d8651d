//! Bursts: one record for many packets, with all their flits.
//!
//! A burst takes the wire time of its packets, but is forwarded whole, and so arrives later than the
//! first of them would. It is kept so short that this hardly moves the cost model's time. Windows grow
//! by the bursts that the longer loops hold, which would hide one that is too small. So there are no
//! bursts unless every window has room to spare.

use nvlsim_link_layer::{Command, SpraySite, Sprayer};
use nvlsim_switch::SwitchParams;

use super::figures::{Figures, swamps_its_links};
use super::scatter::Scatter;
use crate::config::Hardware;
use crate::{Config, Transfer};

const MOST_PACKETS: u64 = 256;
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

/// The most flits in a packet of any of `transfers`.
fn packet_flits(hardware: &Hardware, transfers: &[&Transfer]) -> u64 {
    transfers.iter().map(|it| it.longest_packet(hardware)).max().unwrap_or(1).into()
}

impl Bursts {
    pub(super) const SINGLE: Self = Self { packets: 1, flit_scale: 1, packets_per_record: 1.0 };

    /// The packets that a burst can have, fewest first.
    pub(super) fn lengths() -> impl Iterator<Item = u64> {
        (1..=MOST_PACKETS.ilog2()).map(|power| 1 << power)
    }

    /// The most packets in bursts that leave the time of `transfer` as it is.
    pub(super) fn longest(hardware: &Hardware, transfer: &Transfer) -> u64 {
        let figures = Figures::new(hardware, transfer);
        let has_room = figures.have_room_to_spare();
        Self::lengths()
            .take_while(|&packets| has_room && figures.allow(packets))
            .last()
            .unwrap_or(1)
    }

    /// The bursts that are worth using for `transfer`, from single packets to the longest.
    pub(super) fn allowed(hardware: &Hardware, transfer: &Transfer) -> Vec<Self> {
        // A burst of writes has a whole number of acknowledgements, so it must not be too short.
        let collapse = if transfer.uses(Command::StreamWrite) { hardware.gpu.collapse } else { 0 };
        let worth = u64::from(collapse.min(4))..=Self::longest(hardware, transfer);
        let lengths = [1].into_iter().chain(Self::lengths().filter(|it| worth.contains(it)));
        lengths.map(|packets| Self::new(packets, hardware, &[transfer])).collect()
    }

    pub(super) fn new(packets: u64, hardware: &Hardware, transfers: &[&Transfer]) -> Self {
        let all: f64 = transfers.iter().map(|it| it.packets()).sum();
        let collapsing = transfers.iter().filter(|it| it.uses(Command::StreamWrite));
        let share = collapsing.map(|it| it.packets()).sum::<f64>() / all.max(1.0);
        let saved = packets - packets.div_ceil(hardware.gpu.collapse.into());
        let flits = packets * packet_flits(hardware, transfers);
        Self {
            packets,
            flit_scale: flits.div_ceil(RECORD_FLITS).next_power_of_two(),
            packets_per_record: packets as f64 - share * saved as f64 / 2.0,
        }
    }

    /// What a flit stands for, and a record.
    pub(super) fn scales(self) -> (f64, f64) {
        (self.flit_scale as f64, self.packets_per_record)
    }

    /// What one count of the counter at `path` stands for, if such counts add up.
    pub(super) fn scale_of(self, path: &str) -> Option<f64> {
        let name = path.rsplit('.').next()?;
        match name {
            "packets" => Some(self.packets_per_record),
            "results" => Some(self.packets as f64),
            _ if path.contains(".tx.") && (name.ends_with("flits") || name.ends_with("cycles")) => {
                Some(self.flit_scale as f64)
            }
            _ => path.contains(".reduction.").then_some(1.0),
        }
    }

    /// What these bursts do that the user should know, each as a predicate.
    pub(super) fn caveats(self, config: &Config, transfers: &[&Transfer]) -> Vec<String> {
        if self.packets == 1 {
            return Vec::new();
        }
        let changed = BLURRED_KEYS.iter().filter(|key| !config.settings.unused(key, "").is_empty());
        let blurred = changed.map(|key| format!("hide most of the effect of `{key}`"));
        let queueing =
            transfers.iter().any(|it| swamps_its_links(&config.hardware, it)).then(|| {
                "miss some queueing on its swamped links, so its time may be short".to_owned()
            });
        blurred.chain(queueing).collect()
    }

    /// `transfer` as it runs in these bursts on `hardware`, which is the true machine.
    pub(super) fn fit(self, hardware: &Hardware, transfer: &Transfer) -> Transfer {
        match self.packets {
            1 => transfer.clone(),
            packets => Figures::new(hardware, transfer).widened(packets),
        }
    }

    /// `config` on a machine whose packets are these bursts, for `transfers`.
    pub(super) fn apply(self, config: &Config, transfers: &[&Transfer]) -> Config {
        let mut coarse = config.clone();
        if self.packets == 1 {
            return coarse;
        }
        let flits = self.packets * packet_flits(&config.hardware, transfers);
        let ranks = transfers.iter().map(|it| it.gpus().len() as u64).max().unwrap_or(0);
        let (hardware, scale) = (&mut coarse.hardware, self.flit_scale as u32);
        let record_flits = flits.div_ceil(self.flit_scale) as u32;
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

        self.apply_to_switch(&mut hardware.switch);
        hardware.switch.reduction.sram_bytes += u64::from(EXTRA_BURSTS) * record_bytes * ranks;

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
        self.apply_outside(hardware, transfers);
        coarse
    }

    /// The crossbar has room to spare, and a burst's packets would not hold it in one piece.
    pub(super) fn apply_to_switch(self, switch: &mut SwitchParams) {
        switch.speedup = switch.speedup * self.packets as f64 / self.flit_scale as f64;
        switch.output_flits = 0;
        switch.starvation_limit = switch.starvation_limit.saturating_mul(self.packets as _);
    }
}
