//! The causes that lie in a switch: its crossbar, its allocator and its reduction engines.

use nvlsim_switch::Queues;

use super::usage::{EngineUse, LinkUse};
use super::{Cause, Evidence, highest, percent};
use crate::Workload;
use crate::topology::{End, Node};

/// An allocator keeps up if the crossbar is this many times as fast as the links.
const AMPLE_SPEEDUP: f64 = 1.5;
/// An input needs room for this many bursts to offer the allocator a choice.
const BURSTS_IN_A_BUFFER: f64 = 4.0;

impl Evidence<'_> {
    /// The microseconds for which the packets of `link` held a port of a crossbar.
    fn crossing_time(&self, link: &LinkUse) -> f64 {
        let (hardware, longest) = (&self.config.hardware, self.packet_flits());
        // A packet takes whole cycles. They are taken to be of the longest size or of one flit.
        let long = ((link.flits - link.packets) / (longest - 1.0).max(1.0)).min(link.packets);
        let cycles = |flits: f64| (flits / hardware.switch.speedup).ceil();
        let cycles = long * cycles(longest) + (link.packets - long) * cycles(1.0);
        cycles * hardware.switch_clock.period().as_us()
    }

    pub(super) fn crossbar(&self) -> Option<Cause> {
        let has_inputs = self.config.hardware.switch.queues != Queues::Output;
        let crosses = |link: &&LinkUse| match (link.end.node, link.peer) {
            (Node::Switch(_), _) => true,
            (_, peer) => has_inputs && matches!(peer, Node::Switch(_)),
        };
        let links = self.usage.links.iter().filter(crosses);
        let (link, share) = highest(links, |link| self.usage.share(self.crossing_time(link)))?;
        let sentence = format!(
            "The packets of {} held their crossbar port for {} of the run, and the wire for {}.",
            link.end,
            percent(share),
            percent(link.share(link.sent()))
        );
        Some(Cause::new("crossbar", share, sentence, &["switch.speedup", "switch.clock"]))
    }

    /// The settings that would let a crossbar match more of its ports, unless it has room to spare.
    fn allocator_keys(&self) -> Option<&'static [&'static str]> {
        let (hardware, flits) = (&self.config.hardware, self.packet_flits());
        let crossing = hardware.switch_clock.edge((flits / hardware.switch.speedup).ceil() as u64);
        let speedup = flits * hardware.link.flit_time().as_us() / crossing.as_us();
        let iterates = matches!(hardware.allocator.name, "islip" | "pim");
        match hardware.switch.queues {
            _ if hardware.topology.switches == 0 => None,
            Queues::Output => None,
            Queues::Fifo => Some(&["switch.queues", "switch.speedup", "switch.output_flits"]),
            _ if speedup >= AMPLE_SPEEDUP && hardware.switch.output_flits > 0 => None,
            // A port takes a packet a cycle at most, so only a better match helps the shortest.
            _ if flits <= 1.0 && iterates => Some(&["switch.iterations", "switch.allocator"]),
            _ if flits <= 1.0 => Some(&["switch.allocator", "switch.clock"]),
            _ => Some(&["switch.speedup", "switch.output_flits", "switch.allocator"]),
        }
    }

    fn allocator(&self, share: f64, symptom: &str) -> Option<Cause> {
        let outputs = self.usage.links.iter().filter(|it| matches!(it.end.node, Node::Switch(_)));
        let busy = highest(outputs, |link| link.share(link.sent())).map_or(0.0, |(_, it)| it);
        let why = match self.config.hardware.switch.queues {
            Queues::Fifo => "Packets waited behind one whose output was taken",
            _ => "Inputs and outputs were left unmatched",
        };
        let sentence = format!(
            "{symptom}, yet no switch output sent for more than {} of the run. {why}.",
            percent(busy)
        );
        Some(Cause::new("allocator", share, sentence, self.allocator_keys()?))
    }

    /// Senders that a switch's full inputs held back.
    pub(super) fn blocked_inputs(&self) -> Option<Cause> {
        let inputs = self.usage.links.iter().filter(|link| {
            matches!(link.peer, Node::Switch(_))
                && link.without_credits > 0.0
                && !self.is_short_of_credits(link)
        });
        let (link, share) = highest(inputs, |it| it.share(it.sent() + it.without_credits))?;
        let waited = percent(link.share(link.without_credits));
        let symptom = format!("{} waited {waited} of the run for a full input", link.end);
        let Workload::Synthetic(traffic) = self.config.workload.main() else {
            return self.allocator(share, &symptom);
        };
        // A burst fills an input with packets for one output, and leaves no allocator a choice.
        let switch = &self.config.hardware.switch_keys;
        let burst = traffic.stream.burst_packets.unwrap_or(0.0) * self.packet_flits();
        let is_hogged = self.config.hardware.switch.queues != Queues::Fifo
            && BURSTS_IN_A_BUFFER * burst > switch.buffer_flits.into();
        let too_small = || {
            let sentence = format!(
                "{symptom}. Its {} flits held packets for outputs that were taken, while others \
                 were free.",
                switch.buffer_flits
            );
            Cause::new("credits", share, sentence, &["switch.buffer_flits", "switch.shared_flits"])
        };
        Some(self.allocator(share, &symptom).filter(|_| !is_hogged).unwrap_or_else(too_small))
    }

    /// What is left when a stream is not carried, and the `busiest` resource had time to spare.
    pub(super) fn contention(&self, busiest: &Cause) -> Option<Cause> {
        self.allocator(busiest.share, "The fabric fell behind the offered load")
    }

    fn worst_engine(&self, time: fn(&EngineUse) -> f64) -> Option<(End, f64)> {
        let worst = highest(&self.usage.engines, |engine| self.usage.share(time(engine)));
        worst.map(|(engine, share)| (engine.port, share))
    }

    pub(super) fn alu(&self) -> Option<Cause> {
        let (port, share) = self.worst_engine(|engine| engine.alu_busy)?;
        let sentence = format!(
            "The ALU of {port} was combining operands for {} of the run, at {} B a cycle.",
            percent(share),
            self.config.hardware.switch.reduction.alu_bytes
        );
        let keys = ["switch.reduction.alu_bytes", "switch.clock"];
        Some(Cause::new("reduction ALU", share, sentence, &keys))
    }

    pub(super) fn table(&self) -> Option<Cause> {
        let (port, share) = self.worst_engine(|engine| engine.table_full)?;
        let sentence = format!(
            "Multicast requests waited {} of the run for an entry in the table of {port}, which \
             has {}.",
            percent(share),
            self.config.hardware.switch.reduction.entries
        );
        Some(Cause::new("reduction table", share, sentence, &["switch.reduction.entries"]))
    }

    pub(super) fn sram(&self) -> Option<Cause> {
        let (port, share) = self.worst_engine(|engine| engine.sram_full)?;
        let sentence = format!(
            "Reductions waited {} of the run for room in the {} B of SRAM at {port}.",
            percent(share),
            self.config.hardware.switch.reduction.sram_bytes
        );
        Some(Cause::new("reduction SRAM", share, sentence, &["switch.reduction.sram_bytes"]))
    }
}
