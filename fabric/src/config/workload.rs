//! What a run does: a collective, synthetic traffic, a script, copies or a graph, checked against the machine.

mod access;
mod background;
pub(super) mod copy;
mod graph;
mod groups;
mod llm;
mod script;
pub(super) mod trace;
mod traffic;

use std::sync::Arc;

use nvlsim_settings::{Error, Settings, Warning};

pub use self::copy::Copies;
pub(crate) use self::copy::Managed;
pub(super) use self::copy::Requester;
pub use self::graph::GraphWorkload;
pub(crate) use self::graph::quoted;
pub use self::script::Script;
pub use self::traffic::Traffic;
use super::{Hardware, Reasons, collective};
use crate::keys::collective::CollectiveKeys;
use crate::keys::workload::copy::CopyKeys;
use crate::keys::workload::{DurationKeys, ReachKeys, SyntheticKeys, WorkloadKeys, WorkloadKind};
use crate::routing::Needs;
use crate::{Collective, Policies};

/// The keys outside `[workload]` that only synthetic traffic reads.
const GENERATOR_KEYS: [&str; 2] = ["endpoint.loopback", "endpoint.backlog_packets"];

/// What a run does.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a run has only one")]
pub enum Workload {
    /// A collective.
    Collective(Collective),
    /// Synthetic traffic.
    Synthetic(Box<Traffic>),
    /// Directed loads, stores, atomics and fences.
    Script(Script),
    /// Copies between memories, or a kernel on managed memory.
    Copy(Copies),
    /// Compute and communication with dependencies, which a [`GraphRun`](crate::GraphRun) runs.
    Graph(Arc<GraphWorkload>),
    /// Nothing, for looking at the machine alone.
    Idle,
    /// One of the others, and the streams that run beside it until it has finished.
    WithBackground(Box<Workload>, Vec<Traffic>),
}

impl Workload {
    /// The workload, and whether it is checked.
    pub(super) fn new(
        settings: &Settings,
        hardware: &Hardware,
        policies: &Policies,
    ) -> Result<(Self, bool), Error> {
        let WorkloadKeys { kind, check, .. } = WorkloadKeys::read(settings)?;
        let (main, check) = match kind {
            WorkloadKind::Synthetic => {
                let traffic = Traffic::main(settings, hardware, policies)?;
                (Self::Synthetic(Box::new(traffic)), check.unwrap_or(false))
            }
            WorkloadKind::Script => {
                (Self::Script(Script::new(settings, hardware)?), check.unwrap_or(true))
            }
            WorkloadKind::Copy | WorkloadKind::Managed => {
                let copies = Copies::new(settings, hardware)?;
                let check = copies.is_checked(settings, check)?;
                (Self::Copy(copies), check)
            }
            WorkloadKind::Graph => {
                let graph = graph::written::read(settings, hardware)?;
                (Self::Graph(Arc::new(graph)), check.unwrap_or(false))
            }
            WorkloadKind::Llm => {
                (Self::Graph(Arc::new(llm::read(settings, hardware)?)), check.unwrap_or(false))
            }
            WorkloadKind::Trace(format) => {
                let graph = trace::read(format, settings, hardware)?;
                (Self::Graph(Arc::new(graph)), check.unwrap_or(false))
            }
            WorkloadKind::Idle => return Ok((Self::Idle, check.unwrap_or(true))),
            WorkloadKind::Collective => {
                let collective = Collective::new(settings, hardware)?;
                let check = collective.is_checked(settings, check)?;
                (Self::Collective(collective), check)
            }
        };
        if let (Self::Graph(graph), true) = (&main, check) {
            graph.refuse_unchecked(settings)?;
        }
        Ok(match background::streams(settings, hardware, policies, &main)? {
            streams if streams.is_empty() => (main, check),
            streams => (Self::WithBackground(Box::new(main), streams), check),
        })
    }

    /// The workload without its background.
    pub fn main(&self) -> &Self {
        match self {
            Self::WithBackground(main, _) => main,
            _ => self,
        }
    }

    /// The streams that run beside the main workload.
    pub fn background(&self) -> &[Traffic] {
        match self {
            Self::WithBackground(_, streams) => streams,
            _ => &[],
        }
    }

    /// Every stream of synthetic traffic, the main workload's first.
    pub fn streams(&self) -> impl Iterator<Item = &Traffic> {
        let main = if let Self::Synthetic(traffic) = self.main() { Some(&**traffic) } else { None };
        main.into_iter().chain(self.background())
    }

    /// The most flits in any packet of the run.
    pub(crate) fn longest_packet(&self, hardware: &Hardware) -> u16 {
        let of_stream = |traffic: &Traffic| traffic.stream.longest_packet(&hardware.gpu.format);
        match self {
            Self::Synthetic(traffic) => of_stream(traffic),
            Self::Collective(collective) => collective.longest_packet(hardware),
            Self::Script(script) => script.longest_packet(hardware),
            Self::Copy(copies) => copies.longest_packet(hardware),
            Self::Graph(graph) => graph.longest_packet,
            Self::Idle => 1,
            Self::WithBackground(main, streams) => {
                streams.iter().map(of_stream).fold(main.longest_packet(hardware), u16::max)
            }
        }
    }

    /// What it asks of the fabric.
    pub(crate) fn needs(&self, hardware: &Hardware) -> Needs {
        let mut needs = Needs::default();
        match self {
            Self::Synthetic(traffic) => traffic.add_needs(&mut needs, hardware),
            Self::Collective(collective) => collective.add_needs(&mut needs),
            Self::Script(script) => script.add_needs(&mut needs, hardware),
            Self::Copy(copies) => copies.add_needs(&mut needs),
            Self::Graph(graph) => needs = graph.needs.clone(),
            Self::Idle => {}
            Self::WithBackground(main, streams) => {
                needs = main.needs(hardware);
                streams.iter().for_each(|traffic| traffic.add_needs(&mut needs, hardware));
            }
        }
        needs
    }

    /// Adds the keys that it does not read.
    pub(super) fn irrelevant(&self, reasons: &mut Reasons, check: bool) {
        let mut own = Reasons::default();
        let (is_collective, reason) = match self.main() {
            Self::Collective(_) => (true, "this workload is a collective"),
            Self::Script(_) => (false, "this workload is a script"),
            Self::Copy(_) => (false, "this workload is a copy"),
            Self::Graph(_) => (true, "this workload is a graph"),
            Self::Idle => (false, "this workload is idle"),
            _ => (false, "this workload is synthetic traffic"),
        };
        match self.main() {
            Self::Collective(it) => {
                own.add_all(&ReachKeys::parameters(), reason);
                collective::irrelevant(&mut own, it, check);
            }
            Self::Script(script) => script.groups.irrelevant(&mut own),
            Self::Synthetic(traffic) => own.0.extend_from_slice(&traffic.unused.0),
            Self::Copy(copies) => {
                own.add_all(&ReachKeys::parameters(), reason);
                copies.irrelevant(&mut own);
            }
            Self::Graph(graph) => {
                own.add_all(&ReachKeys::parameters(), reason);
                if graph.llm.is_some() {
                    own.add(&["workload.dtype"], "a language model takes `model.dtype`");
                }
                own.add_all(&CollectiveKeys::parameters(), "no op of this graph takes it");
                graph.irrelevant(&mut own, check);
            }
            Self::Idle => {
                own.add_all(&ReachKeys::parameters(), reason);
                own.add(&["background"], reason);
            }
            Self::WithBackground(..) => {}
        }
        if !is_collective {
            own.add_all(&CollectiveKeys::parameters(), reason);
            if matches!(self.main(), Self::Copy(_)) {
                // Its workers issue their bursts as a collective's do.
                let mut keys = crate::keys::collective::parameters();
                keys.retain(|it| it.key() != "collective.burst_bytes");
                own.add_all(&keys, reason);
            } else {
                own.add(&["collective"], reason);
            }
        }
        if !matches!(self.main(), Self::Synthetic(_)) {
            let mut patterns: Vec<_> = Policies::new().patterns.parameters().cloned().collect();
            patterns.sort_by(|a, b| a.key().cmp(b.key()));
            patterns.dedup_by(|a, b| a.key() == b.key());
            for keys in [SyntheticKeys::parameters(), DurationKeys::parameters(), patterns] {
                own.add_all(&keys, reason);
            }
            own.add(&GENERATOR_KEYS, "it applies only to synthetic traffic");
        }
        if !matches!(self.main(), Self::Script(_)) {
            own.add(&["step"], reason);
        }
        if matches!(self.main(), Self::Synthetic(_))
            && self.streams().any(|traffic| traffic.stream.has_accesses())
        {
            own.add(&["endpoint.access_bytes"], "`workload.packet_flits` sizes synthetic accesses");
        }
        if matches!(self.main(), Self::Copy(_)) {
            own.0.retain(|(key, _)| !copy::BORROWED_KEYS.contains(&key.as_str()));
        } else {
            own.add_all(&CopyKeys::parameters(), reason);
            own.add(&["endpoint.copy_bytes", "endpoint.overhead.copy"], reason);
        }
        trace::irrelevant(&mut own);
        if !matches!(self.main(), Self::Graph(_)) {
            own.add(&["workload.sharing"], "this workload is not a graph");
        }
        own.add(&["op", "group"], "only `workload.kind = \"graph\"` reads it");
        if let Self::Graph(graph) = self.main() {
            own.0.retain(|(key, _)| !graph.read_keys.contains(&key.as_str()));
        }
        let graph = if let Self::Graph(graph) = self.main() { Some(graph) } else { None };
        llm::irrelevant(&mut own, graph.and_then(|graph| graph.llm.as_ref()));
        let is_inherited = |key| self.background().iter().any(|it| it.inherited.contains(key));
        reasons.0.extend(own.0.iter().filter(|(key, _)| !is_inherited(key)).cloned());
    }

    /// One for each key of a list's entry that has no effect, and for each key of a user's own
    /// pattern in a run that has none.
    pub(super) fn warnings(&self, settings: &Settings) -> Vec<Warning> {
        let mut warnings = background::warnings(settings, self.background());
        if matches!(self.main(), Self::Graph(graph) if graph.read_keys.contains(&"group")) {
            warnings.extend(graph::written::warnings(settings));
        }
        if !matches!(self.main(), Self::Synthetic(_)) {
            let built_in = Policies::new().parameters();
            let keys = settings.parameters().iter().map(|parameter| parameter.key());
            let unread = keys.filter(|&key| {
                key.starts_with("workload.")
                    && built_in.iter().all(|known| known.key() != key)
                    && self.background().iter().flat_map(|it| &it.inherited).all(|it| it != key)
            });
            warnings.extend(unread.flat_map(|key| settings.unused(key, "no pattern reads it")));
        }
        warnings
    }

    /// The keys that set the length of its packets.
    pub(super) fn size_keys(&self) -> &'static [&'static str] {
        match self {
            Self::Synthetic(_) => &["workload.packet_flits"],
            Self::Collective(_) | Self::Script(_) | Self::Graph(_) => &["endpoint.access_bytes"],
            Self::Copy(copies) => copies.size_keys(),
            Self::Idle => &[],
            Self::WithBackground(..) => &["workload.packet_flits", "endpoint.access_bytes"],
        }
    }
}
