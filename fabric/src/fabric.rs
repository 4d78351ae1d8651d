//! The built fabric: GPUs and switches wired by links, in a running simulation.

use std::sync::Arc;

use nvlsim_link_layer::{LinkLayer, Plug};
use nvlsim_rtl_model::{Clock, Design, Handle, PartitionId, Random, Simulation, Time};
use nvlsim_switch::{AllocatorSite, Islip, Switch};
use nvlsim_traffic::{Board, Contents, Gpu, GpuParams, GpuPlan, Job, Memory, MessageEvent};

use crate::jobs::job;
use crate::keys::Partitions;
use crate::manager::Manager;
use crate::open::Adapter;
use crate::outside::Machine;
use crate::partitioning::Partitioning;
use crate::topology::{End, Node};
use crate::{Config, Judgement};

/// A GPU to leave open, and what builds the module that takes its plugs.
type Opening<'a> = (u16, Box<dyn FnOnce(&mut Design, Vec<Plug>) -> Handle<Adapter> + 'a>);

/// The iterations of the allocators outside the NVLink domain.
const OUTSIDE_ITERATIONS: u32 = 2;

/// A fabric that is ready to [run](Self::run), or has run.
pub struct Fabric {
    pub(crate) config: Config,
    pub(crate) simulation: Simulation,
    /// The GPUs' boards, and then one for each device.
    pub(crate) boards: Vec<Handle<Board>>,
    pub(crate) switches: Vec<Handle<Switch>>,
    pub(crate) manager: Handle<Manager>,
    /// The GPU that is left open, if any. Its place on its board is held by one with no links.
    pub(crate) open: Option<(u16, Handle<Adapter>)>,
    /// If it is kept: the bytes loaded by each inspection.
    pub(crate) history: Option<Vec<(Time, u64)>>,
    /// If its records stand for bursts, the packets in one on average.
    pub(crate) packets_per_record: Option<f64>,
    /// The most link cycles between two calls of a run's monitor.
    pub(crate) monitor_cycles: u64,
    /// When the monitor has asked to be called.
    pub(crate) appointment: Time,
    /// The workload lasts at least so long, whatever the GPUs do.
    pub(crate) least_duration: Time,
    /// What has been found of the results of operations that were launched while it ran.
    pub(crate) judgement: Judgement,
    /// How much is done of the graph that it runs a part of.
    pub(crate) progress: Option<f64>,
}

impl Fabric {
    /// Builds a fabric whose packets carry only lengths.
    pub fn new(config: &Config) -> Self {
        Self::build(config, |gpu| job(config, gpu, None), None)
    }

    /// Builds a fabric whose packets carry real data. `input` gives each GPU's operand, if it has one.
    pub fn with_data(config: &Config, input: impl Fn(u16) -> Option<Contents>) -> Self {
        let memory = |gpu| input(gpu).map_or_else(Memory::default, Memory::with_input);
        Self::build(config, |gpu| job(config, gpu, Some(memory(gpu))), None)
    }

    pub(crate) fn build(
        config: &Config,
        job: impl Fn(u16) -> Job,
        opening: Option<Opening<'_>>,
    ) -> Self {
        let hardware = &config.hardware;
        let topology = &hardware.topology;
        let mut design = Design::new(config.seed);
        let partitioning = Partitioning::new(&mut design, config, opening.is_some());

        let links = topology.links.iter().zip(&hardware.links);
        let cables: Vec<[Plug; 2]> = links
            .map(|(ends, link)| {
                link.lay(&mut design, ends, ends.map(|it| partitioning.of(it.node)))
            })
            .collect();
        let plugs = |node| -> Vec<Plug> {
            topology
                .sockets(node)
                .iter()
                .map(|socket| cables[socket.link][socket.side].clone())
                .collect()
        };

        let routing = |node: Node| {
            let random = Random::new(config.seed, &format!("{node}.spray"));
            let ports = topology.sockets(node).len();
            let own = hardware.cluster.as_ref().and_then(|it| it.sprayer(node, ports, config.seed));
            let sprayer =
                own.unwrap_or_else(|| hardware.sprayer(topology.level(node), ports, random));
            (Arc::clone(&config.plan.routes[topology.index(node)]), sprayer)
        };

        let open = opening.map(|(gpu, adapter)| (gpu, adapter(&mut design, plugs(Node::Gpu(gpu)))));

        let mut charges = Vec::new();
        let mut manage = |design: &mut Design, path: &str, nodes: Vec<Node>| {
            let orders = design.channel(&format!("{path}.orders"), hardware.manager_latency);
            let side_band =
                (orders, design.channel(&format!("{path}.notices"), hardware.manager_latency));
            charges.push((side_band, nodes));
            side_band
        };
        let gpu_clock = Clock::new(hardware.link.flit_time());
        let (mut boards, mut switches) = (Vec::new(), Vec::new());
        for ids in (0..topology.gpus).collect::<Vec<_>>().chunks(partitioning.gpus_per_board) {
            design.enter(partitioning.of(Node::Gpu(ids[0])));
            let path = format!("board{}", boards.len());
            let side_band =
                manage(&mut design, &path, ids.iter().copied().map(Node::Gpu).collect());
            let plan = |&id| {
                let (mut plugs, mut job) = (plugs(Node::Gpu(id)), job(id));
                if open.is_some_and(|(gpu, _)| gpu == id) {
                    plugs.clear();
                    job.sources.clear();
                }
                GpuPlan::new(id, plugs, routing(Node::Gpu(id)), job)
            };
            boards.push(design.module(&path, gpu_clock, |binder| {
                Board::new(binder, &hardware.gpu, ids.iter().map(plan).collect(), side_band)
            }));
        }
        for node in (0..topology.switches).map(Node::Switch) {
            design.enter(partitioning.of(node));
            let side_band = manage(&mut design, &node.to_string(), vec![node]);
            switches.push(design.module(&node.to_string(), hardware.switch_clock, |binder| {
                let random = binder.random(&format!("{node}.allocator"));
                let site =
                    AllocatorSite::new(topology.sockets(node).len(), hardware.switch.vcs, random);
                let allocator = hardware.allocator.make(site);
                Switch::new(
                    binder,
                    &hardware.switch,
                    &plugs(node),
                    routing(node),
                    side_band,
                    allocator,
                )
            }));
        }
        for part in topology.parts.parts() {
            let (node, path) = (Node::Part(part), part.to_string());
            design.enter(partitioning.of(node));
            let side_band = manage(&mut design, &path, vec![node]);
            match hardware.outside.machine(part) {
                Machine::Device(params) => {
                    let (id, mut params) = (topology.index(node) as u16, GpuParams::clone(params));
                    // Packets have one format from end to end, and their channels one meaning.
                    params.format = hardware.gpu.format.clone();
                    params.answers_in_kind = hardware.gpu.answers_in_kind;
                    let mut plan = GpuPlan::new(id, plugs(node), routing(node), job(id));
                    plan.name = Some(path.clone());
                    boards.push(design.module(&path, gpu_clock, |binder| {
                        Board::new(binder, &params, vec![plan], side_band)
                    }));
                }
                Machine::Forwarder(params, clock) => {
                    switches.push(design.module(&path, *clock, |binder| {
                        let allocator = Box::new(Islip::new(OUTSIDE_ITERATIONS));
                        let mut switch = Switch::new(
                            binder,
                            params,
                            &plugs(node),
                            routing(node),
                            side_band,
                            allocator,
                        );
                        if let Some(ecn) = hardware.marking(node) {
                            switch.start_marking(ecn, binder.random(&format!("{path}.marks")));
                        }
                        switch
                    }));
                }
            }
        }
        design.enter(PartitionId::default());
        let manager =
            design.module("manager", gpu_clock, |binder| Manager::new(binder, config, charges));

        let mut simulation =
            design.start(config.kernel.schedule).expect("a topology uses each link end once");
        simulation.use_threads(&config.threads);
        simulation.weigh_windows(partitioning.lane_flits);
        if config.kernel.partitions == Partitions::Many {
            simulation.insist_on_threads();
        }
        if config.kernel.shuffle {
            simulation.shuffle_ticks(config.seed);
        }
        Self {
            config: config.clone(),
            simulation,
            boards,
            switches,
            manager,
            open,
            history: None,
            packets_per_record: None,
            monitor_cycles: u64::MAX,
            appointment: Time::NEVER,
            least_duration: Time::ZERO,
            judgement: Judgement::default(),
            progress: None,
        }
    }

    /// How far it has run.
    pub fn now(&self) -> Time {
        self.simulation.now()
    }

    /// The GPUs, in order. The devices follow, in a run that leaves the NVLink domain.
    pub fn gpus(&self) -> impl Iterator<Item = &Gpu> + Clone {
        self.boards.iter().flat_map(|&board| self.simulation[board].gpus())
    }

    /// The board of `gpu`, and its place there.
    pub(crate) fn place_of(&self, gpu: u16) -> (Handle<Board>, usize) {
        let topology = &self.config.hardware.topology;
        if let Some(device) = gpu.checked_sub(topology.gpus) {
            return (
                self.boards[self.boards.len() - topology.parts.devices() + usize::from(device)],
                0,
            );
        }
        let (gpu, each) = (usize::from(gpu), self.simulation[self.boards[0]].gpus().len());
        (self.boards[gpu / each], gpu % each)
    }

    pub(crate) fn gpu(&self, gpu: u16) -> &Gpu {
        let (board, place) = self.place_of(gpu);
        &self.simulation[board].gpus()[place]
    }

    pub(crate) fn gpu_mut(&mut self, gpu: u16) -> &mut Gpu {
        let (board, place) = self.place_of(gpu);
        &mut self.simulation[board].gpus_mut()[place]
    }

    /// The switches, in order. In a run that leaves the NVLink domain, all that forwards there follows.
    pub fn switches(&self) -> impl Iterator<Item = &Switch> + Clone {
        self.switches.iter().map(|&switch| &self.simulation[switch])
    }

    pub(crate) fn named_switches(&self) -> impl Iterator<Item = (Node, &Switch)> {
        self.config.hardware.topology.all_switches().zip(self.switches())
    }

    /// Takes what the GPUs' probes have recorded, in order of time and then of GPU.
    pub fn drain_messages(&mut self) -> Vec<(Time, u16, MessageEvent)> {
        let mut events = Vec::new();
        let mut ids = 0..;
        for &board in &self.boards {
            for (gpu, id) in self.simulation[board].gpus_mut().iter_mut().zip(&mut ids) {
                events.extend(gpu.probe().drain().map(|(time, event)| (time, id, event)));
            }
        }
        events.sort_by_key(|&(time, ..)| time);
        events
    }

    /// The two ends of each link of the topology.
    pub(crate) fn links(&self) -> impl Iterator<Item = [&LinkLayer; 2]> {
        let topology = &self.config.hardware.topology;
        let mut ends = vec![[None; 2]; topology.links.len()];
        for (end, link) in self.link_ends() {
            let socket = topology.sockets(end.node)[usize::from(end.port)];
            ends[socket.link][socket.side] = Some(link);
        }
        ends.into_iter().map(|ends| ends.map(|end| end.expect("a link has two ends")))
    }

    /// Every link end, the GPUs' first.
    pub(crate) fn link_ends(&self) -> impl Iterator<Item = (End, &LinkLayer)> {
        fn ends<'a>(
            node: Node,
            links: impl Iterator<Item = &'a LinkLayer>,
        ) -> impl Iterator<Item = (End, &'a LinkLayer)> {
            (0..).zip(links).map(move |(port, link)| (End { node, port }, link))
        }
        let endpoints = self.config.hardware.topology.endpoints().zip(self.gpus());
        let gpus = endpoints.flat_map(|(node, gpu)| ends(node, gpu.links()));
        let open = self.open.into_iter();
        let open = open.flat_map(|(id, it)| ends(Node::Gpu(id), self.simulation[it].links()));
        gpus.chain(open)
            .chain(self.named_switches().flat_map(|(node, switch)| ends(node, switch.links())))
    }
}
