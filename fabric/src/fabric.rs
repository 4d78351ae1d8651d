//! The built fabric: GPUs and switches wired by links, in a running simulation.

use nvlsim_link_layer::{LinkLayer, Plug, Spray};
use nvlsim_rtl_model::{Clock, Design, Handle, Simulation, Time};
use nvlsim_switch::{Islip, Switch};
use nvlsim_traffic::{Algorithm, Contents, Gpu, Job, Memory, MessageEvent};

use crate::routing::routes;
use crate::topology::{End, Node};
use crate::{Config, Workload};

/// A fabric that is ready to [run](Self::run), or has run.
pub struct Fabric {
    pub(crate) config: Config,
    pub(crate) simulation: Simulation,
    gpus: Vec<Handle<Gpu>>,
    switches: Vec<Handle<Switch>>,
}

impl Fabric {
    /// Builds a fabric whose packets carry only lengths.
    pub fn new(config: &Config) -> Self {
        Self::build(config, |_| None)
    }

    /// Builds a fabric whose packets carry real data. `input` gives each GPU's operand, if it has one.
    pub fn with_data(config: &Config, input: impl Fn(u16) -> Option<Contents>) -> Self {
        Self::build(config, |gpu| Some(input(gpu).map_or_else(Memory::default, Memory::with_input)))
    }

    fn build(config: &Config, memory: impl Fn(u16) -> Option<Memory>) -> Self {
        let hardware = &config.hardware;
        let topology = &hardware.topology;
        let mut design = Design::new(config.seed);

        let buffer_flits = |node| match node {
            Node::Gpu(_) => hardware.gpu_keys.buffer_flits,
            Node::Switch(_) => hardware.switch_keys.buffer_flits,
        };
        let lay_cable = |ends: &[End; 2]| {
            let paths = ends.map(|end| end.to_string());
            let ends = [0, 1].map(|side| (paths[side].as_str(), buffer_flits(ends[side].node)));
            Plug::pair(&mut design, &hardware.link, ends)
        };
        let cables: Vec<[Plug; 2]> = topology.links.iter().map(lay_cable).collect();

        let members = match &config.workload {
            Workload::Collective(it) if it.algorithm == Algorithm::Nvls => it.operation.ranks,
            _ => 0,
        };
        let spray = |stage| Spray::new(stage, hardware.max_payload.into());
        let (mut gpus, mut switches) = (Vec::new(), Vec::new());
        for (node, routes) in topology.nodes().zip(routes(topology, members)) {
            let sockets = topology.sockets(node).iter();
            let plugs: Vec<Plug> =
                sockets.map(|socket| cables[socket.link][socket.side].clone()).collect();
            let path = node.to_string();
            match node {
                Node::Gpu(id) => {
                    gpus.push(design.module(&path, Clock::new(hardware.link.flit_time), |binder| {
                        Gpu::new(
                            binder,
                            id,
                            &hardware.gpu,
                            &plugs,
                            (routes, spray(0)),
                            job(config, id, memory(id)),
                        )
                    }))
                }
                Node::Switch(_) => {
                    switches.push(design.module(&path, hardware.switch_clock, |binder| {
                        let allocator =
                            Box::new(Islip::new(plugs.len(), hardware.switch_keys.iterations));
                        Switch::new(binder, &hardware.switch, &plugs, routes, spray(1), allocator)
                    }))
                }
            }
        }

        let mut simulation =
            design.start(config.kernel.schedule).expect("a topology uses each link end once");
        if config.kernel.shuffle {
            simulation.shuffle_ticks(config.seed);
        }
        Self { config: config.clone(), simulation, gpus, switches }
    }

    /// How far it has run.
    pub fn now(&self) -> Time {
        self.simulation.now()
    }

    /// The GPUs, in order.
    pub fn gpus(&self) -> impl Iterator<Item = &Gpu> + Clone {
        self.gpus.iter().map(|&gpu| &self.simulation[gpu])
    }

    /// The switches, in order.
    pub fn switches(&self) -> impl Iterator<Item = &Switch> + Clone {
        self.switches.iter().map(|&switch| &self.simulation[switch])
    }

    /// Takes what the GPUs' probes have recorded, in order of time and then of GPU.
    pub fn drain_messages(&mut self) -> Vec<(Time, u16, MessageEvent)> {
        let mut events = Vec::new();
        for (id, &gpu) in (0..).zip(&self.gpus) {
            events.extend(
                self.simulation[gpu].probe().drain().map(|(time, event)| (time, id, event)),
            );
        }
        events.sort_by_key(|&(time, ..)| time);
        events
    }

    /// Every link end, the GPUs' first.
    pub(crate) fn link_ends(&self) -> impl Iterator<Item = (End, &LinkLayer)> {
        fn ends<'a>(
            node: Node,
            links: impl Iterator<Item = &'a LinkLayer>,
        ) -> impl Iterator<Item = (End, &'a LinkLayer)> {
            (0..).zip(links).map(move |(port, link)| (End { node, port }, link))
        }
        let gpus = (0..).zip(self.gpus()).flat_map(|(id, gpu)| ends(Node::Gpu(id), gpu.links()));
        gpus.chain(
            (0..)
                .zip(self.switches())
                .flat_map(|(id, switch)| ends(Node::Switch(id), switch.links())),
        )
    }
}

fn job(config: &Config, gpu: u16, memory: Option<Memory>) -> Job {
    let mut job = Job::default();
    job.memory = memory;
    job.tampers = config
        .tampers
        .iter()
        .filter(|&&(target, _)| target == gpu)
        .map(|&(_, tamper)| tamper)
        .collect();
    match &config.workload {
        Workload::Synthetic(traffic) => job.synthetic = Some(traffic.clone()),
        Workload::Collective(collective) if gpu < collective.operation.ranks => {
            job.programs =
                collective.operation.programs(collective.algorithm, gpu, &config.hardware.gpu);
        }
        Workload::Collective(_) => {}
    }
    job
}
