//! A stream of synthetic traffic, checked against the machine.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use nvlsim_link_layer::MASKED_BYTES;
use nvlsim_rtl_model::{Random, Time};
use nvlsim_settings::{Error, Parameter, Scope, Settings};
use nvlsim_traffic::pattern::{Misfit, PatternSite};
use nvlsim_traffic::{FLAGS, Operation, Shape, Synthetic};
use nvlsim_workload::Endpoint;

use super::GENERATOR_KEYS;
use super::access::{check_channels, check_gpus, check_instruction};
use super::groups::Groups;
use crate::Policies;
use crate::config::{Hardware, Reasons};
use crate::keys::Top;
use crate::keys::workload::{DurationKeys, ReachKeys, SyntheticKeys};
use crate::policy::Source;
use crate::policy::patterns::{BURSTY, ChosenPattern};
use crate::routing::Needs;

const DEFAULT_BURST_PACKETS: f64 = 16.0;
/// Messages touch no memory, so their addresses cost nothing. A checked run holds those of accesses.
const MESSAGE_LINES: u64 = 1 << 20;
const ACCESS_LINES: u64 = 1 << 12;

/// A stream of synthetic traffic, and who sends it to whom.
#[derive(Clone)]
pub struct Traffic {
    /// What its sources have in common.
    pub stream: Synthetic,
    /// The share of the load that each GPU offers.
    pub(crate) rates: Vec<f64>,
    pattern: ChosenPattern,
    /// The site of the first source.
    site: PatternSite,
    pub(super) groups: Groups,
    /// Sources, and the GPUs that they send unicast packets to.
    flows: Vec<(Vec<u16>, Vec<u16>)>,
    /// The keys of a stream that this one does not read.
    pub(super) unused: Reasons,
    /// The keys that it reads, and that its own entry does not set.
    pub(super) inherited: Vec<String>,
}

impl fmt::Debug for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.pattern.name, self.stream)
    }
}

impl Traffic {
    /// The keys that would spread it over more destinations.
    pub(crate) fn spreading_keys(&self) -> &'static [&'static str] {
        match self.pattern.name {
            "hot-spot" => &["workload.hot_fraction", "workload.hot_gpus"],
            "incast" => &["workload.hot_gpus", "workload.pattern"],
            "matrix" => &["workload.matrix"],
            _ => &["workload.destinations", "workload.pattern"],
        }
    }

    /// The stream that is a run's main workload.
    pub(super) fn main(
        settings: &Settings,
        hardware: &Hardware,
        policies: &Policies,
    ) -> Result<Self, Error> {
        let DurationKeys { warmup_cycles, cycles } = DurationKeys::read(settings)?;
        let random = Random::new(Top::read(settings)?.seed, "workload.pattern");
        let mut traffic = Self::new(Source::Settings(settings), hardware, policies, random, 0)?;
        if hardware.link.flit_time().saturating_mul(warmup_cycles + cycles) >= Time::HORIZON {
            let keys = ["workload.cycles", "workload.warmup_cycles"];
            let problem = "would run past an hour of simulated time";
            return Err(settings.error(&keys, problem, "use fewer cycles"));
        }
        (traffic.stream.warmup_cycles, traffic.stream.cycles) = (warmup_cycles, Some(cycles));
        traffic.stream.base = if traffic.stream.has_accesses() { FLAGS.end } else { 0 };
        Ok(traffic)
    }

    /// A stream that has yet to be given its addresses and its duration.
    pub(super) fn new(
        scope: Source<'_>,
        hardware: &Hardware,
        policies: &Policies,
        random: Random,
        first_group: usize,
    ) -> Result<Self, Error> {
        let (keys, reach) = (SyntheticKeys::read(&scope)?, ReachKeys::read(&scope)?);
        let pattern = policies.patterns.choose(scope, "workload.pattern", &keys.pattern)?;
        let mut stream = stream(&scope, &keys, reach.vc_set, hardware)?;
        if pattern.name == BURSTY {
            stream.burst_packets.get_or_insert(DEFAULT_BURST_PACKETS);
        }
        let gpus = |key, listed: Option<Vec<Endpoint>>| -> Result<Arc<[u16]>, Error> {
            let gpu = |end: Endpoint| {
                let remedy =
                    "name GPUs, in each `[[background]]` too; only a copy reaches a device";
                end.gpu().ok_or_else(|| scope.error(&[key], format!("{end} is no GPU"), remedy))
            };
            let gpus: Vec<u16> = match listed {
                Some(listed) => listed.into_iter().map(gpu).collect::<Result<_, _>>()?,
                None => (0..hardware.topology.gpus).collect(),
            };
            check_gpus(&scope, key, &gpus, hardware).map(|()| gpus.into())
        };
        let sources = gpus("workload.sources", keys.sources)?;
        let destinations = gpus("workload.destinations", keys.destinations)?;
        let groups = match stream.has(|operation| operation.command().is_multicast()) {
            true => Groups::new(&scope, &reach, (&destinations, first_group), hardware)?,
            false => Groups::default(),
        };
        let mut traffic = Self {
            stream,
            rates: vec![0.0; hardware.topology.gpus.into()],
            pattern,
            site: PatternSite::new(0, (sources, destinations), hardware.gpu_keys.loopback, random),
            groups,
            flows: Vec::new(),
            unused: Reasons::default(),
            inherited: Vec::new(),
        };
        traffic.survey().map_err(|Misfit { problem, remedy, .. }| {
            let own = policies.patterns.parameters().map(Parameter::key);
            let own = own.filter(|key| traffic.pattern.foreign_keys.iter().all(|it| it != key));
            let keys = ["workload.pattern", "workload.sources", "workload.destinations"];
            scope.error(&own.chain(keys).collect::<Vec<_>>(), problem, remedy)
        })?;
        traffic.check_long_packets(scope, hardware)?;
        traffic.sort_keys(scope, policies);
        Ok(traffic)
    }

    /// Refuses packets that only a network carries, unless all go to other nodes.
    fn check_long_packets(&self, scope: Source<'_>, hardware: &Hardware) -> Result<(), Error> {
        let stays = |(from, to): &(Vec<u16>, Vec<u16>)| {
            from.iter().any(|&a| to.iter().any(|&b| a != b && !hardware.gpu.are_apart(a, b)))
        };
        if self.stream.line_bytes <= hardware.max_payload.into()
            || !(self.stream.has(|it| it.command().is_multicast()) || self.flows.iter().any(stays))
        {
            return Ok(());
        }
        let most = 1 + hardware.max_payload / hardware.link.flit_bytes;
        Err(scope.error(
            &["workload.packet_flits", "workload.sources", "workload.destinations"],
            format!("packets of more than {most} flits only cross the network, and some of these stay in their node"),
            format!("set `workload.packet_flits` to {most} or less, or send only to other nodes"),
        ))
    }

    /// Asks each source's pattern how much it sends, and where.
    fn survey(&mut self) -> Result<(), Misfit> {
        // Sources that differ only in passing themselves over share a flow.
        let mut flows: BTreeMap<Vec<u16>, Vec<u16>> = BTreeMap::new();
        for (rank, &gpu) in self.site.sources.iter().enumerate() {
            let source = self.source_at(rank)?;
            let mut peers = source.pattern.destinations();
            if let Some(stray) = peers.iter().find(|&&peer| usize::from(peer) >= self.rates.len()) {
                let problem = format!("the pattern sends to gpu{stray}, which does not exist");
                return Err(Misfit::new(problem, "let it choose among its site's destinations"));
            }
            self.rates[usize::from(gpu)] = source.offers().1;
            if !peers.is_empty() {
                if peers.len() > 1 && self.site.destinations.contains(&gpu) {
                    peers.push(gpu);
                }
                peers.sort_unstable();
                peers.dedup();
                flows.entry(peers).or_default().push(gpu);
            }
        }
        self.flows = flows.into_iter().map(|(to, from)| (from, to)).collect();
        if !self.rates.iter().any(|&rate| rate > 0.0) {
            let remedy = "give a source a destination other than itself, or a group that it is in";
            return Err(Misfit::new("no GPU would send anything", remedy));
        }
        Ok(())
    }

    fn source_at(&self, rank: usize) -> Result<nvlsim_traffic::Source, Misfit> {
        let mut site = self.site.clone();
        site.rank = rank;
        let groups = self.groups.of(site.gpu());
        Ok(nvlsim_traffic::Source::new(self.stream.clone(), self.pattern.make(site)?, groups))
    }

    /// The part of `gpu`, if it is a source.
    pub(crate) fn source(&self, gpu: u16) -> Option<nvlsim_traffic::Source> {
        let rank = self.site.sources.iter().position(|&source| source == gpu)?;
        Some(self.source_at(rank).expect("the pattern fitted when the scenario was checked"))
    }

    /// Sorts the keys of a stream into those that this one reads and those that it does not.
    fn sort_keys(&mut self, scope: Source<'_>, policies: &Policies) {
        let (stream, unused) = (&self.stream, &mut self.unused);
        unused.add(&self.pattern.foreign_keys, "it belongs to another pattern");
        self.groups.irrelevant(unused);
        let mut unless = |test: fn(Operation) -> bool, keys: &[&str], reason| {
            if !stream.has(test) {
                unused.add(keys, reason);
            }
        };
        let reduce_keys = ["workload.reduce_dtype", "workload.reduce_op"];
        unless(|it| it.command().computes(), &reduce_keys, "the mix has no atomic or reduction");
        unless(|it| it.command().stores(), &["workload.unaligned"], "loads fetch whole units");
        unless(Operation::overwrites, &["workload.sparse"], "the mix has no stores");
        unless(
            |it| it != Operation::Atomic,
            &["workload.packet_flits"],
            "an atomic is one element",
        );
        unless(|it| it == Operation::Message, &GENERATOR_KEYS[1..], "the mix has no messages");
        let mut steering = vec![GENERATOR_KEYS[0]];
        steering.extend((self.pattern.name != BURSTY).then_some("workload.pattern"));
        unless(|it| !it.command().is_multicast(), &steering, "multicast goes to a random group");

        let keys = [SyntheticKeys::parameters(), ReachKeys::parameters()].concat();
        let keys = keys.iter().chain(policies.patterns.parameters()).map(Parameter::key);
        let is_own = |key| matches!(scope, Source::Entry(entry) if entry.sets(key));
        let read = keys.chain(GENERATOR_KEYS).filter(|key| unused.0.iter().all(|it| it.0 != *key));
        self.inherited = read.filter(|key| !is_own(key)).map(str::to_owned).collect();
    }

    pub(super) fn add_needs(&self, needs: &mut Needs, hardware: &Hardware) {
        let (stream, set) = (&self.stream, self.stream.vcs.start / 2);
        for shape in &stream.shapes {
            needs.add_commands(&[shape.operation.command()]);
            if shape.operation == Operation::LoadReduce {
                needs.loads.push((stream.element, shape.bytes(&hardware.gpu.format)));
            }
        }
        for (from, to) in &self.flows {
            if stream.has(|it| it == Operation::Message) {
                match stream.vcs.start {
                    0 => needs.add_messages(from, to, stream.vcs.len()),
                    _ => needs.add_flow(from, to, stream.vcs.clone().map(|vc| 1 << vc).sum()),
                }
            }
            if stream.has(|it| it != Operation::Message && !it.command().is_multicast()) {
                needs.add_requests(from, to, set);
            }
        }
        self.groups.add_needs(needs, set);
    }
}

fn stream(
    scope: &impl Scope,
    keys: &SyntheticKeys,
    set: Option<u8>,
    hardware: &Hardware,
) -> Result<Synthetic, Error> {
    let mut stream = Synthetic::default();
    stream.shapes.clear();
    for &(operation, share) in &keys.operations {
        let blamed = ["workload.reduce_op", "workload.reduce_dtype", "workload.operations"];
        check_instruction(scope, &blamed, operation, (keys.reduce_dtype, keys.reduce_op))?;
        for &(flits, weight) in &keys.packet_flits {
            let shape = Shape::new(operation, flits, share * weight);
            check_size(scope, keys, shape, hardware)?;
            stream.shapes.push(shape);
        }
    }
    let cause = stream.has_accesses().then_some("workload.operations");
    check_channels(scope, set.unwrap_or(0), cause, hardware)?;
    let free = hardware.free_vcs() as u8;
    stream.vcs = set.map_or(0..free, |set| 2 * set..free.min(2 * set + 2));
    (stream.load, stream.burst_packets) = (keys.load, keys.burst_packets);
    if stream.has(|operation| operation.command().computes()) {
        (stream.element, stream.op) = (keys.reduce_dtype, keys.reduce_op);
    }
    (stream.is_unaligned, stream.is_sparse) = (keys.unaligned, keys.sparse);
    let is_long = |it: &Shape| {
        it.operation != Operation::Atomic
            && u32::from(it.flits - 1) * hardware.link.flit_bytes > hardware.max_payload
    };
    let has_long = stream.shapes.iter().any(is_long);
    stream.line_bytes =
        if has_long { largest_payload(hardware) } else { hardware.max_payload }.into();
    stream.lines =
        keys.addresses.unwrap_or(if stream.has_accesses() { ACCESS_LINES } else { MESSAGE_LINES });
    stream.backlog = hardware.gpu_keys.backlog_packets * hardware.gpu_links;
    stream.cycles = None;
    Ok(stream)
}

/// The most data in a packet on any link.
fn largest_payload(hardware: &Hardware) -> u32 {
    hardware.max_payload.max(hardware.gpu.network.map_or(0, |it| it.mtu as u32))
}

fn check_size(
    scope: &impl Scope,
    keys: &SyntheticKeys,
    Shape { operation, flits, .. }: Shape,
    hardware: &Hardware,
) -> Result<(), Error> {
    let flits_for = |bytes: u32| 1 + bytes / hardware.link.flit_bytes;
    let (most, most_masked) =
        (flits_for(largest_payload(hardware)), flits_for(MASKED_BYTES as u32));
    let is_masked =
        keys.unaligned && operation.command().stores() || keys.sparse && operation.overwrites();
    let (others, problem, remedy): (&[&str], _, _) = match u32::from(flits) {
        _ if operation == Operation::Atomic => return Ok(()),
        flits if flits > most => (
            &["link.max_payload", "link.flit_bytes"],
            format!(
                "{flits} flits are more than a header and the largest payload, {} bytes",
                largest_payload(hardware)
            ),
            format!("set `workload.packet_flits` to {most} or less, or raise `link.max_payload`"),
        ),
        flits if is_masked && flits > most_masked => (
            &["workload.unaligned", "workload.sparse"],
            format!(
                "byte enables cover {MASKED_BYTES} bytes, and a store of {flits} flits has more"
            ),
            format!("set `workload.packet_flits` to {most_masked} or less"),
        ),
        1 if operation != Operation::Message => (
            &["workload.operations"],
            format!("a {} of 1 flit would move no data", operation.name()),
            "set `workload.packet_flits` to 2 or more".to_owned(),
        ),
        _ => return Ok(()),
    };
    Err(scope.error(&[&["workload.packet_flits"], others].concat(), problem, remedy))
}
