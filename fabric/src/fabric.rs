//! The built fabric: GPUs and switches wired by links, in a running simulation.

use std::sync::Arc;

use nvlsim_link_layer::{LinkLayer, Plug, Routes, Spray};
use nvlsim_rtl_model::{Clock, Design, Handle, Simulation, Time};
use nvlsim_switch::{Islip, Switch};
use nvlsim_traffic::{Algorithm, Board, Contents, Gpu, GpuPlan, Job, Memory, MessageEvent};

use crate::routing::routes;
use crate::topology::{End, Node};
use crate::{Config, Workload};

/// GPUs are clocked in groups with up to this many links. It affects only the speed.
const LINKS_PER_BOARD: usize = 256;

/// A fabric that is ready to [run](Self::run), or has run.
pub struct Fabric {
    pub(crate) config: Config,
    pub(crate) simulation: Simulation,
    pub(crate) boards: Vec<Handle<Board>>,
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
        let plugs = |node| -> Vec<Plug> {
            topology
                .sockets(node)
                .iter()
                .map(|socket| cables[socket.link][socket.side].clone())
                .collect()
        };
        let mut gpu_routes = routes(topology, members);
        let switch_routes = gpu_routes.split_off(topology.gpus.into());

        let mut shared = Arc::<Routes>::default();
        let mut plans = (0..).zip(gpu_routes).map(|(id, routes)| {
            if *shared != routes {
                shared = Arc::new(routes);
            }
            GpuPlan::new(id, plugs(Node::Gpu(id)), Arc::clone(&shared), job(config, id, memory(id)))
        });
        let per_board = (LINKS_PER_BOARD / hardware.gpu_links as usize).min(Board::MAX_GPUS);
        let boards = (0..usize::from(topology.gpus).div_ceil(per_board)).map(|board| {
            design.module(&format!("board{board}"), Clock::new(hardware.link.flit_time), |binder| {
                Board::new(
                    binder,
                    &hardware.gpu,
                    spray(0),
                    plans.by_ref().take(per_board).collect(),
                )
            })
        });
        let boards = boards.collect();

        let switches = (0..).map(Node::Switch).zip(switch_routes).map(|(node, routes)| {
            design.module(&node.to_string(), hardware.switch_clock, |binder| {
                let plugs = plugs(node);
                let allocator = Box::new(Islip::new(hardware.switch_keys.iterations));
                Switch::new(binder, &hardware.switch, &plugs, routes, spray(1), allocator)
            })
        });
        let switches = switches.collect();

        let mut simulation =
            design.start(config.kernel.schedule).expect("a topology uses each link end once");
        if config.kernel.shuffle {
            simulation.shuffle_ticks(config.seed);
        }
        Self { config: config.clone(), simulation, boards, switches }
    }

    /// How far it has run.
    pub fn now(&self) -> Time {
        self.simulation.now()
    }

    /// The GPUs, in order.
    pub fn gpus(&self) -> impl Iterator<Item = &Gpu> + Clone {
        self.boards.iter().flat_map(|&board| self.simulation[board].gpus())
    }

    /// The switches, in order.
    pub fn switches(&self) -> impl Iterator<Item = &Switch> + Clone {
        self.switches.iter().map(|&switch| &self.simulation[switch])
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
