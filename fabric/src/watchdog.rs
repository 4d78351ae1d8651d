//! The watchdog, which ends a run in which nothing moves and names who waits for what.

use nvlsim_rtl_model::Time;
use nvlsim_traffic::{Gpu, Synthetic};

use crate::{Config, Fabric};

/// The default patience, in multiples of the longest wait of a healthy fabric.
const PATIENCE: u64 = 100;
/// It looks at most this often within its patience, because a look reads every link.
const LOOKS: u64 = 8;
const MAX_LINES: usize = 24;

pub(crate) struct Watchdog {
    patience: Time,
    /// The patience with a main workload whose packets may queue behind background traffic.
    patience_under_load: Time,
    progress: u64,
    next_look: Time,
    /// The last time at which the fabric was seen to be alive.
    alive: Time,
    /// What the workload may be queued behind, once it has been still for too long.
    queue: Option<Queue>,
}

/// The background traffic ahead of a workload. It only shrinks, so a wait for it ends.
struct Queue {
    ahead: Vec<Ahead>,
    /// A packet may join another such queue at each link of its round trip.
    links_left: u64,
}

/// One GPU's part of a [`Queue`].
struct Ahead {
    /// The GPU's requests and messages with numbers below these are ahead.
    requests: u64,
    messages: u64,
    /// How many of them were left at the last inspection.
    left: u64,
}

impl Queue {
    fn new(fabric: &Fabric, links_left: u64) -> Self {
        // The messages in a switch have gone once as many again have entered it.
        let buffered = buffered_flits(&fabric.config);
        let ahead = fabric.gpus().map(|gpu| Ahead {
            requests: gpu.requests_issued(),
            messages: gpu.messages_sent() + buffered,
            left: u64::MAX,
        });
        Self { ahead: ahead.collect(), links_left }
    }

    /// Whether any of it has completed since this was last asked.
    fn has_moved(&mut self, fabric: &Fabric) -> bool {
        let mut has_moved = false;
        for (ahead, gpu) in self.ahead.iter_mut().zip(fabric.gpus()) {
            let messages = match gpu.messages_queued() {
                0 => 0,
                queued => (ahead.messages + queued).saturating_sub(gpu.messages_sent()),
            };
            let left = ahead.left.min(messages + gpu.requests_open_among(ahead.requests));
            has_moved |= std::mem::replace(&mut ahead.left, left) != left;
        }
        if self.links_left > 1 && self.ahead.iter().all(|ahead| ahead.left == 0) {
            *self = Self::new(fabric, self.links_left - 1);
        }
        has_moved
    }
}

/// What one GPU can put in its switches' buffers, on one channel.
fn buffered_flits(config: &Config) -> u64 {
    u64::from(config.hardware.switch_keys.buffer_flits) * u64::from(config.hardware.gpu_links)
}

impl Watchdog {
    /// For packets of up to `flits`, or those of the workload if they are longer.
    pub(crate) fn new(config: &Config, flits: u16) -> Self {
        let flits = flits.max(config.workload.longest_packet(&config.hardware));
        let longest = config.hardware.longest_wait(flits);
        // A link may replay in vain many times before it retrains.
        let replays =
            config.hardware.links.iter().map(|link| link.params.states.retrain_after).max();
        let waits = PATIENCE + 2 * u64::from(replays.unwrap_or(0));
        let patience = config.kernel.watchdog.unwrap_or(longest.saturating_mul(waits));
        // All that every GPU has queued may have to go through one link first.
        let hardware = &config.hardware;
        let backlog = |stream: &Synthetic| {
            let requests = if stream.has_accesses() { hardware.gpu.requests_in_flight } else { 0 };
            u64::from(stream.backlog + requests)
                * u64::from(stream.longest_packet(&hardware.gpu.format))
        };
        let backlog = config.workload.background().iter().map(|it| backlog(&it.stream)).max();
        let flits =
            (backlog.unwrap_or(0) + buffered_flits(config)) * u64::from(hardware.topology.gpus);
        let queueing = hardware.link.flit_time().saturating_mul(flits);
        let patience_under_load =
            config.kernel.watchdog.unwrap_or(patience.saturating_add(queueing));
        Self {
            patience,
            patience_under_load,
            progress: 0,
            next_look: Time::ZERO,
            alive: Time::ZERO,
            queue: None,
        }
    }

    /// Who waits for what, if the fabric has stalled.
    pub(crate) fn inspect(&mut self, fabric: &Fabric) -> Option<Vec<String>> {
        let now = fabric.now();
        if now < self.next_look {
            return None;
        }
        self.next_look = now.saturating_add(Time::from_fs(self.patience.as_fs() / LOOKS));
        let at_switches = fabric
            .switches()
            .flat_map(|switch| switch.links())
            .map(|link| link.counters().rx_packets);
        // Background traffic moves for ever, and must not hide that the workload has stalled.
        let is_under_load = fabric.has_background_running() && fabric.finished_at().is_none();
        let (progress, patience, what) = if is_under_load {
            let progress = fabric.gpus().map(Gpu::workload_progress).sum();
            (progress, self.patience_under_load, "nothing but background traffic")
        } else {
            (fabric.gpus().map(Gpu::progress).chain(at_switches).sum(), self.patience, "nothing")
        };
        let has_nothing_to_do = || fabric.finished_at().is_some() && fabric.is_drained();
        if std::mem::replace(&mut self.progress, progress) != progress || has_nothing_to_do() {
            (self.alive, self.queue) = (now, None);
        }
        let training = fabric.link_ends().filter_map(|(_, link)| link.state_ends());
        self.alive = training.fold(self.alive, Time::max);
        let busy_until = if is_under_load { Gpu::workload_busy_until } else { Gpu::busy_until };
        let alive = fabric.gpus().map(busy_until).fold(self.alive, Time::max);
        let is_overdue = now.saturating_sub(alive) > patience;
        // The background may drain far more slowly than the wires could carry it.
        if is_under_load && (is_overdue || self.queue.is_some()) {
            let links = 2 * (fabric.config.hardware.switch_hops + 1);
            if self.queue.get_or_insert_with(|| Queue::new(fabric, links)).has_moved(fabric) {
                self.alive = self.alive.max(now);
                return None;
            }
        }
        is_overdue.then(|| {
            let headline = format!("{what} has moved for {patience}, at {now} of simulated time");
            [headline].into_iter().chain(waits(fabric)).collect()
        })
    }
}

/// A line for each module and cause. Waits for flags follow from the others, so they come last.
fn waits(fabric: &Fabric) -> Vec<String> {
    let gpus = fabric.gpus().map(|gpu| (gpu.name().to_owned(), gpu.waits()));
    let switches = fabric.named_switches().map(|(node, switch)| (node.to_string(), switch.waits()));
    let mut lines = Vec::new();
    for (module, mut waits) in gpus.chain(switches) {
        waits.sort_by(|(_, a), (_, b)| a.cmp(b));
        for alike in waits.chunk_by(|(_, a), (_, b)| a == b) {
            let (part, what) = &alike[0];
            lines.push(match alike.len() - 1 {
                0 => format!("{module}.{part} waits for {what}"),
                others => format!("{module}.{part} and {others} more wait for {what}"),
            });
        }
    }
    lines.sort_by_key(|line| line.contains("for a flag"));
    if lines.len() > MAX_LINES {
        let more = format!("and {} more such waits", lines.len() - MAX_LINES);
        lines.splice(MAX_LINES.., [more]);
    }
    lines
}
