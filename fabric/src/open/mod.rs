//! A whole fabric with one GPU left open, so that RTL can take its place.

mod adapter;
mod gate;

use std::fmt;

use nvlsim_link_layer::{FlitLink, FlitLinkParams, Protocol};
use nvlsim_rtl_model::{Clock, Handle, Time};
use nvlsim_settings::{Error, Warning};
use nvlsim_traffic::Memory;

pub(crate) use self::adapter::Adapter;
use self::gate::Gate;
use crate::jobs::job;
use crate::topology::Node;
use crate::{Config, Fabric, Report, Scenario, Status};

/// The model's GPUs and switches are asked for their failures once in this many cycles.
const INSPECTION_CYCLES: u64 = 256;

/// Why an [`OpenFabric`] cannot go on, or did not take a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpenError {
    /// The cycle, counted from 0.
    pub cycle: u64,
    /// The open GPU's link that it is about, if any.
    pub link: Option<usize>,
    /// What happened.
    pub problem: String,
}

impl fmt::Display for OpenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cycle, link, problem } = self;
        match link {
            Some(link) => write!(f, "cycle {cycle}: the open GPU's link {link}: {problem}"),
            None => write!(f, "cycle {cycle}: {problem}"),
        }
    }
}

impl std::error::Error for OpenError {}

/// A fabric that carries real data, in which the caller is one of the GPUs and speaks in flits.
///
/// In each cycle, [`drive`](Self::drive) the links, [`step`](Self::step), and read each link's
/// [`flit`](Self::flit). `docs/open-fabric.md` says what the GPU may send. Nothing that it sends
/// causes a panic.
///
/// ```
/// # use nvlsim_fabric::*;
/// # use nvlsim_link_layer::*;
/// let mut fabric = OpenFabric::new(&Scenario::new().set("system=generic")?, 0)?;
/// let mut end = FlitLink::new(fabric.protocol(), fabric.link_params())?;   // or your RTL
/// let read = Transaction { destination: 1, address: 0x100_0000, length: 64, ..Transaction::new(Command::Read) };
/// end.send(read.packet(fabric.protocol())?)?;
/// let response = loop {
///     let flit = end.step(fabric.flit(0)).to_vec();
///     fabric.drive(0, &flit)?;
///     fabric.step()?;
///     if let Some(response) = end.receive() {
///         break response;
///     }
/// };
/// assert_eq!((response.command(), response.length()), (Command::ReadResponse, 64));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct OpenFabric {
    fabric: Fabric,
    adapter: Handle<Adapter>,
    clock: Clock,
    protocol: Protocol,
    link_params: FlitLinkParams,
    cycles: u64,
    failure: Option<OpenError>,
}

/// The parameters of the open GPU's own link ends.
fn link_params(config: &Config, gpu: u16) -> FlitLinkParams {
    let (hardware, link) = (&config.hardware, &config.hardware.link);
    let mut params = FlitLinkParams::default();
    params.vcs = link.vcs;
    params.buffer_flits = hardware.gpu_keys.buffer_flits;
    params.far_buffer_flits =
        match hardware.topology.sockets(Node::Gpu(gpu)).first().map(|it| it.peer) {
            Some(Node::Switch(_)) => hardware.switch_keys.buffer_flits,
            _ => params.buffer_flits,
        };
    params.credit_flits = link.credit_flits;
    params.replay_flits = link.replay_flits;
    params.replay_timeout_cycles = Clock::new(link.flit_time()).cycle_from(link.replay_timeout);
    params
}

impl OpenFabric {
    /// The fabric of `scenario`, without `gpu`. The other GPUs run its workload, if it has one.
    pub fn new(scenario: &Scenario, gpu: u16) -> Result<Self, Error> {
        let config = scenario.resolve_or_idle()?.opened(gpu)?;
        let (protocol, link_params) =
            (config.hardware.link.wire_format(), link_params(&config, gpu));
        let links = config.hardware.topology.sockets(Node::Gpu(gpu)).iter();
        let ends: Result<Vec<_>, _> =
            links.map(|_| FlitLink::new(&protocol, link_params.reversed())).collect();
        let ends = ends.map_err(|invalid| {
            let problem = format!("the open GPU's links cannot be built: {invalid}");
            config.settings.error(&["link"], problem, "change the buffers or the time-out")
        })?;
        let clock = Clock::new(config.hardware.link.flit_time());
        let fabric = Fabric::build(
            &config,
            |gpu| job(&config, gpu, Some(Memory::default())),
            Some((
                gpu,
                Box::new(|design, plugs| {
                    let (links, gate) =
                        (plugs.into_iter().zip(ends).collect(), Gate::new(&config, gpu));
                    design.module(&format!("gpu{gpu}"), clock, |binder| {
                        Adapter::new(binder, links, gate)
                    })
                }),
            )),
        );
        config.check_expectations(|| fabric.report(Status::Ok, Vec::new()))?;
        let adapter = fabric.open.expect("a GPU was left open").1;
        Ok(Self { fabric, adapter, clock, protocol, link_params, cycles: 0, failure: None })
    }

    fn adapter(&self) -> &Adapter {
        &self.fabric.simulation[self.adapter]
    }

    /// One for each setting of the scenario's that cannot affect this fabric.
    pub fn warnings(&self) -> Vec<Warning> {
        self.fabric.config.warnings()
    }

    /// How many GPUs there are, with the open one.
    pub fn gpus(&self) -> usize {
        self.fabric.config.parts()[0]
    }

    /// How many links the open GPU has.
    pub fn links(&self) -> usize {
        self.adapter().pins.len()
    }

    /// Those of them that lead to `gpu`.
    pub fn links_to(&self, gpu: u16) -> &[u16] {
        self.adapter().gate.links_to(gpu)
    }

    /// Their wire format.
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// The parameters of the caller's end of each.
    pub fn link_params(&self) -> FlitLinkParams {
        self.link_params.clone()
    }

    /// The time of one cycle.
    pub fn flit_time(&self) -> Time {
        self.clock.period()
    }

    /// The steps taken.
    pub fn cycles(&self) -> u64 {
        self.cycles
    }

    /// Gives the flit that the open GPU sends on `link` in the next step. A link that is not driven
    /// has no flit in that cycle.
    pub fn drive(&mut self, link: usize, flit: &[u8]) -> Result<(), OpenError> {
        let (links, bytes) = (self.links(), self.protocol.flit_bytes());
        let problem = match self.fabric.simulation[self.adapter].pins.get_mut(link) {
            Some(pins) if flit.len() == bytes => {
                flit.clone_into(&mut pins.driven);
                return Ok(());
            }
            Some(_) => format!("a flit has {bytes} bytes, not {}", flit.len()),
            None => format!("there are only {links}, counted from 0"),
        };
        Err(OpenError { cycle: self.cycles, link: Some(link), problem })
    }

    /// Runs one flit cycle. After an error it stands still, and gives that error again.
    pub fn step(&mut self) -> Result<(), OpenError> {
        if self.failure.is_none() {
            self.fabric.simulation.run_until(self.clock.edge(self.cycles + 1));
            let own = self.adapter().failure.clone().map(|(link, problem)| (Some(link), problem));
            let is_due = self.cycles.is_multiple_of(INSPECTION_CYCLES);
            let found = own.or_else(|| Some((None, is_due.then(|| self.model_failure())??)));
            self.failure =
                found.map(|(link, problem)| OpenError { cycle: self.cycles, link, problem });
            self.cycles += 1;
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn model_failure(&self) -> Option<String> {
        let lost = self.fabric.link_ends().find(|(_, link)| link.counters().link_downs > 0);
        let lost = lost.map(|(end, _)| format!("{end} was given up after too many errors"));
        lost.or_else(|| self.fabric.failures(true).into_iter().next())
    }

    /// The flit that the open GPU got on `link` in the last step, or an idle before the first.
    /// `None` if it has no such link.
    pub fn flit(&self, link: usize) -> Option<&[u8]> {
        self.adapter().pins.get(link).map(|pins| &pins.flit[..])
    }

    /// Whether the other GPUs have finished their workload, no packet is left in the fabric, and the
    /// open GPU has answered every request and returned every credit.
    pub fn is_done(&self) -> bool {
        self.adapter().is_empty() && self.fabric.is_done()
    }

    /// The memory of another GPU.
    pub fn memory(&self, gpu: u16) -> Option<&Memory> {
        let is_open = self.fabric.open.is_some_and(|(open, _)| open == gpu);
        self.fabric.gpus().nth(gpu.into()).filter(|_| !is_open)?.memory()
    }

    /// The report as things stand. Its status is `timeout` until it [is done](Self::is_done).
    pub fn report(&self) -> Report {
        let failure =
            self.failure.as_ref().map(OpenError::to_string).or_else(|| self.model_failure());
        let (status, messages) = match (failure, self.fabric.compare().findings) {
            (Some(failure), _) => (Status::Failed, vec![failure]),
            (None, findings) if !findings.is_empty() => (Status::Mismatch, findings),
            _ if self.is_done() => (Status::Ok, Vec::new()),
            _ => (
                Status::Timeout,
                vec![format!("stopped after {} cycles, with work left", self.cycles)],
            ),
        };
        let mut report = self.fabric.report(status, messages);
        report.unmet = self.fabric.config.unmet_expectations(&report);
        report
    }
}
