//! The causes that lie in a link: its rate, its errors, its state and its two windows.

use nvlsim_traffic::collective::Protocol;

use super::usage::LinkUse;
use super::{Cause, Evidence, highest, percent};
use crate::Workload;
use crate::config::Link;
use crate::topology::Node;

/// A GPU is hot if it receives this many times what any sends, and what the others receive.
const HOT: f64 = 1.1;
/// Lost cycles are the limit from this many for each useful one: ending the loss then gains more
/// than a wire of twice the rate.
const COSTLY: f64 = 0.5;
/// A window explains a link's waits if the link moved this much of what the window allows.
const WINDOW_IN_USE: f64 = 0.7;

impl Evidence<'_> {
    fn link(&self, usage: &LinkUse) -> &Link {
        &self.config.hardware.links[usage.link]
    }

    /// The link on which `cycles` are the largest share of the run.
    fn worst_link(&self, cycles: impl Fn(&LinkUse) -> f64) -> Option<(&LinkUse, f64)> {
        highest(&self.usage.links, |link| link.share(cycles(link)))
    }

    /// `keys`, after the table that overrides them if `usage`'s link has an entry there.
    fn link_keys<'a>(&self, usage: &LinkUse, keys: &[&'a str]) -> Vec<&'a str> {
        let topology = &self.config.hardware.topology;
        let is_overridden = self.config.settings.entries("link.override").iter().any(|entry| {
            let sockets = crate::keys::link::OverrideKeys::read(entry)
                .ok()
                .and_then(|keys| topology.find_sockets(&keys.target).ok());
            sockets.into_iter().flatten().any(|socket| socket.link == usage.link)
        });
        is_overridden.then_some("link.override").into_iter().chain(keys.iter().copied()).collect()
    }

    /// The busiest link, which is `hot output` if it leads to a GPU that draws more than its share.
    pub(super) fn wire(&self) -> Cause {
        let busy = |link: &LinkUse| if self.is_lossy(link) { link.flits } else { link.sent() };
        let Some((link, share)) = self.worst_link(busy) else {
            return Cause::new("wire", 0.0, "No link sent anything.".to_owned(), &[]);
        };
        let (end, peer) = (link.end, link.peer);
        let mut sentence =
            format!("{end} was sending to {peer} for {} of the run.", percent(share));
        if let Some(technology) = self.technology(link) {
            sentence += &format!(" That link is {}.", technology.name);
            return Cause::new("wire", share, sentence, &self.relief(link, technology));
        }
        if let Some(excess) = self.excess_of(link) {
            sentence += &format!(" {peer} received {excess:.1} times as much as any GPU sent.");
            return Cause::new("hot output", share, sentence, &self.hot_keys());
        }
        let mut keys = self.link_keys(link, &["link.lane_rate", "link.lanes"]);
        let (counts, gpu): (&[_], _) = match (end.node, peer) {
            (Node::Switch(_), Node::Switch(_)) => (&["topology.trunks", "topology.taper"], None),
            (gpu @ Node::Gpu(_), _) | (_, gpu) => {
                (&["topology.links", "topology.mesh_links"], Some(gpu))
            }
        };
        let foreign = crate::config::foreign_topology_keys(&self.config.settings);
        keys.extend(counts.iter().filter(|key| !foreign.contains(key)));
        let near = self.usage.links.iter().filter(|it| it.end.node == gpu.unwrap_or(end.node));
        if let degraded @ 1.. = near.filter(|it| it.is_degraded).count() {
            let node = gpu.unwrap_or(end.node);
            sentence += &format!(" {node} had {degraded} of its links down or short of lanes.");
        }
        if let Workload::Collective(collective) = self.config.workload.main()
            && collective.schedule.protocol == Protocol::Ll
        {
            sentence += " Half of the LL protocol's payload is flags.";
            keys.push("workload.protocol");
        }
        Cause::new("wire", share, sentence, &keys)
    }

    /// If `link` leads from a switch to a hot GPU, what that received over the most that any sent.
    fn excess_of(&self, link: &LinkUse) -> Option<f64> {
        let (Node::Switch(_), Node::Gpu(hot)) = (link.end.node, link.peer) else { return None };
        let mut flits = vec![[0.0; 2]; self.usage.gpus.len()];
        for link in &self.usage.links {
            for (direction, node) in [link.end.node, link.peer].into_iter().enumerate() {
                if let Node::Gpu(gpu) = node {
                    flits[usize::from(gpu)][direction] += link.flits;
                }
            }
        }
        let received = flits[usize::from(hot)][1];
        let sent = flits.iter().map(|[sent, _]| *sent).fold(0.0, f64::max);
        // A multicast brings every member more than any sends, and none of them is hot. GPUs that
        // take no part do not count.
        let active = flits.iter().filter(|[sent, received]| sent + received > 0.0);
        let mean = active.clone().map(|[_, it]| it).sum::<f64>() / active.count() as f64;
        (received > HOT * sent.max(mean)).then_some(received / sent)
    }

    fn hot_keys(&self) -> Vec<&'static str> {
        let mut keys = match self.config.workload.main() {
            Workload::Synthetic(traffic) => traffic.spreading_keys().to_vec(),
            Workload::Collective(_) => vec!["workload.algorithm"],
            Workload::Copy(_) => vec!["workload.destinations"],
            _ => Vec::new(),
        };
        keys.push("link.lane_rate");
        keys
    }

    /// The cycles from a flit's leaving to the news of its arrival, in an empty fabric.
    fn round_trip(&self, link: &LinkUse) -> f64 {
        let params = &self.link(link).params;
        let flight = params.timing(params.phy.all_lanes()).longest_flight();
        2.0 * flight.as_us() / link.cycle_us + 1.5 * self.packet_flits()
    }

    /// The flits in the run's longest packet.
    pub(super) fn packet_flits(&self) -> f64 {
        self.longest_packet.into()
    }

    /// The cycles in which the receiver was waiting for a replay, or getting it.
    fn lost(&self, link: &LinkUse) -> f64 {
        if link.replays == 0 || link.flits == 0.0 {
            return 0.0;
        }
        let timeout = self.link(link).params.replay_timeout.as_us() / link.cycle_us;
        let waits = link.replays as f64 * self.round_trip(link) + link.timeouts as f64 * timeout;
        waits.max(link.replayed + link.control).min(link.slots - link.flits)
    }

    fn is_lossy(&self, link: &LinkUse) -> bool {
        self.lost(link) > COSTLY * link.flits
    }

    pub(super) fn replays(&self) -> Option<Cause> {
        let cycles = |it: &LinkUse| if self.is_lossy(it) { it.flits + self.lost(it) } else { 0.0 };
        let (link, share) = self.worst_link(cycles)?;
        let sentence = format!(
            "{} lost {} of the run to {} replays after bit errors.",
            link.end,
            percent(link.share(self.lost(link))),
            link.replays
        );
        let errors = &self.link(link).params.errors;
        let keys = [
            (errors.ber > 0.0).then_some("link.ber"),
            errors.bursts.is_some().then_some("link.burst_rate"),
            Some("link.fec"),
            Some("link.latency"),
        ];
        let keys: Vec<_> = keys.into_iter().flatten().collect();
        Some(Cause::new("replays", share, sentence, &self.link_keys(link, &keys)))
    }

    pub(super) fn training(&self) -> Option<Cause> {
        let cycles = |it: &LinkUse| {
            if it.inactive > COSTLY * it.flits { it.sent() + it.inactive } else { 0.0 }
        };
        let (link, share) = self.worst_link(cycles)?;
        let (doing, keys): (_, &[_]) = match (link.recoveries, link.sleeps) {
            (1.., _) => {
                ("retrain", &["link.recovery_time", "link.retrain_after", "link.replay_timeout"])
            }
            (_, 1..) => ("wake", &["link.wake_time", "link.sleep_after"]),
            _ => ("train", &["link.training_time", "link.detect_time", "link.safe_time"]),
        };
        let waited = percent(link.share(link.inactive));
        let sentence = format!("Packets waited {waited} of the run for {} to {doing}.", link.end);
        Some(Cause::new("link training", share, sentence, &self.link_keys(link, keys)))
    }

    /// The flits that the replay buffer and the sequence numbers each let be unacknowledged, and
    /// the cycles until they are.
    fn replay_window(&self, link: &LinkUse) -> ([f64; 2], f64) {
        let params = &self.link(link).params;
        let numbered = f64::from((1_u32 << params.sequence_bits) - 1) * link.flits / link.packets;
        let wait = self.round_trip(link) + params.ack_delay.as_us() / link.cycle_us;
        ([params.replay_flits.into(), numbered], wait)
    }

    pub(super) fn replay_buffer(&self) -> Option<Cause> {
        let cycles = |link: &LinkUse| {
            if link.without_replay_room == 0.0
                || link.packets == 0.0
                || self.technology(link).is_some()
            {
                return 0.0;
            }
            let ([flits, numbered], wait) = self.replay_window(link);
            let active = link.sent() + link.without_replay_room;
            // After an error, any buffer fills.
            let is_short = link.flits * wait / flits.min(numbered) >= WINDOW_IN_USE * active;
            if link.replays == 0 || is_short { active } else { 0.0 }
        };
        let (link, share) = self.worst_link(cycles)?;
        let ([flits, numbered], wait) = self.replay_window(link);
        let (holder, key) = match flits <= numbered {
            true => ("replay buffer holds", "link.replay_flits"),
            false => ("sequence numbers cover", "link.sequence_bits"),
        };
        let sentence = format!(
            "{} waited for acknowledgements for {} of the run. Its {holder} {:.0} flits, and a \
             round trip takes about {wait:.0} flit cycles.",
            link.end,
            percent(link.share(link.without_replay_room)),
            flits.min(numbered),
        );
        let keys = self.link_keys(link, &[key, "link.latency"]);
        Some(Cause::new("replay buffer", share, sentence, &keys))
    }

    /// The flits of whole packets that the far buffers let be under way, and the cycles until their
    /// credits are back in an empty fabric.
    fn credit_window(&self, usage: &LinkUse) -> (f64, f64) {
        let (hardware, link) = (&self.config.hardware, self.link(usage));
        let (buffers, held_us) = match usage.peer {
            node if !node.forwards() => (link.at_gpu, 0.0),
            _ if let Some(it) = self.technology(usage) => (link.at_switch, it.transit.as_us()),
            _ => {
                let cycles = f64::from(hardware.switch_keys.allocation_cycles)
                    + self.packet_flits() / hardware.switch.speedup;
                let core = cycles * hardware.switch_clock.period().as_us();
                (link.at_switch, hardware.switch.latency.as_us() + core)
            }
        };
        let channels = match self.config.workload.main() {
            Workload::Synthetic(it) if !it.stream.has_accesses() => it.stream.vcs.len() as u32,
            _ => 1,
        };
        let room = u32::from(self.longest_packet).next_multiple_of(link.params.credit_flits);
        let packets = channels * (buffers.reserved_flits / room) + buffers.shared_flits / room;
        let held = (held_us + link.params.credit_delay.as_us()) / usage.cycle_us;
        (f64::from(packets) * self.packet_flits(), self.round_trip(usage) + held)
    }

    /// Whether `link` lacked credits because of their own loop, and not because its packets were
    /// held up beyond it.
    pub(super) fn is_short_of_credits(&self, link: &LinkUse) -> bool {
        let is_ample = self.technology(link).is_some_and(|it| it.buffer_bytes.is_none());
        link.without_credits > 0.0 && !is_ample && {
            let (window, wait) = self.credit_window(link);
            link.flits * wait / window >= WINDOW_IN_USE * (link.sent() + link.without_credits)
        }
    }

    pub(super) fn credits(&self) -> Option<Cause> {
        let cycles = |link: &LinkUse| match self.is_short_of_credits(link) {
            true => link.sent() + link.without_credits,
            false => 0.0,
        };
        let (link, share) = self.worst_link(cycles)?;
        let (window, wait) = self.credit_window(link);
        let sentence = format!(
            "{} waited for credits for {} of the run. The buffers at {} let {window:.0} flits be \
             under way, and a credit takes at least {wait:.0} flit cycles to come back.",
            link.end,
            percent(link.share(link.without_credits)),
            link.peer,
        );
        let buffer = match link.peer {
            Node::Gpu(_) => "endpoint.buffer_flits",
            _ => "switch.buffer_flits",
        };
        let keys = match self.technology(link) {
            Some(_) => vec!["pcie.credits", "pcie.latency"],
            None => [&[buffer][..], &self.link_keys(link, &["link.latency"])].concat(),
        };
        Some(Cause::new("credits", share, sentence, &keys))
    }
}
