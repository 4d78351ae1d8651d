//! The configuration of a fabric in which something outside the model is one of the GPUs.

use nvlsim_link_layer::{Command, LinkEventKind};
use nvlsim_settings::Error;

use super::{Config, irrelevant, routing, switch};
use crate::Workload;
use crate::keys::workload::WorkloadKeys;
use crate::topology::Node;

/// The requests that an open GPU may make.
const REQUESTS: [Command; 5] =
    [Command::Read, Command::Write, Command::StreamWrite, Command::Reduce, Command::Atomic];

/// These shape only the requests that the model's GPUs make.
const REQUESTER_KEYS: [&str; 6] = [
    "endpoint.access_bytes",
    "endpoint.requests_in_flight",
    "endpoint.overhead.read",
    "endpoint.overhead.write",
    "endpoint.overhead.red",
    "endpoint.overhead.atomic",
];

impl Config {
    /// The same machine, with routes that also let `gpu` talk to every GPU that it has a path to.
    pub(crate) fn opened(mut self, gpu: u16) -> Result<Self, Error> {
        self.check_opening(gpu)?;
        let routes = &self.plan.routes[usize::from(gpu)];
        let all = 0..self.hardware.topology.gpus;
        let peers: Vec<u16> =
            all.filter(|&it| it != gpu && !routes.unicast(it).is_empty()).collect();
        let vcs = self.hardware.free_vcs();
        self.needs.add_messages(&[gpu], &peers, vcs);
        if vcs > 1 {
            self.needs.add_requests(&[gpu], &peers, 0);
            self.needs.add_commands(&[Command::Read]);
        }
        self.hardware.switch.priority = self.hardware.switch_keys.priority;
        switch::fit_to_traffic(&mut self.hardware, self.needs.has_responses());
        let workload = (&self.workload, &self.needs);
        self.plan = routing::plan(&self.settings, &self.hardware, workload, &self.rules)?;
        if let Some(obstacle) = &self.plan.obstacle {
            return Err(self.settings.error(
                &["fault"],
                obstacle.to_string(),
                "leave more links up",
            ));
        }
        self.check = false;
        self.keep_relevant_to_open_gpu();
        Ok(self)
    }

    /// A setting that the workload leaves unused may still act on what the open GPU sends.
    fn keep_relevant_to_open_gpu(&mut self) {
        let mut needs = self.needs.clone();
        if needs.has_responses() {
            needs.add_commands(&REQUESTS);
        }
        let mut reasons =
            irrelevant(&self.settings, &self.hardware, (&self.workload, &needs), false);
        let before = self.irrelevant.0.drain(..);
        reasons.0.extend(before.filter(|(key, _)| REQUESTER_KEYS.contains(&key.as_str())));
        self.irrelevant = reasons;
    }

    fn check_opening(&self, gpu: u16) -> Result<(), Error> {
        let refuse =
            |key, problem: &str, remedy: &str| Err(self.settings.error(&[key], problem, remedy));
        let (hardware, gpus) = (&self.hardware, self.hardware.topology.gpus);
        if gpu >= gpus {
            let remedy = format!("the system has gpu0 to gpu{}", gpus - 1);
            return refuse("system", &format!("there is no gpu{gpu} to leave open"), &remedy);
        }
        if hardware
            .topology
            .sockets(Node::Gpu(gpu))
            .iter()
            .any(|it| it.link >= hardware.topology.nvlinks)
        {
            let problem = format!(
                "gpu{gpu} would need a link that is not an NVLink, and only NVLinks can be left open"
            );
            return refuse(
                "system",
                &problem,
                "open a GPU without a bridge, and keep the traffic on NVLink",
            );
        }
        match &self.workload {
            Workload::Idle | Workload::Synthetic(_) => {}
            Workload::Script(script) if script.steps.iter().all(|step| step.gpu != gpu) => {}
            Workload::Script(_) => {
                return refuse(
                    "step",
                    &format!("gpu{gpu} is left open, and runs no steps"),
                    "give them to other GPUs",
                );
            }
            Workload::WithBackground(..) => {
                return refuse(
                    "background",
                    "an open fabric has no background",
                    "make it the workload",
                );
            }
            Workload::Collective(_) | Workload::Copy(_) | Workload::Graph(_) => {
                let problem = format!(
                    "gpu{gpu} is left open, and cannot take part in a collective or a copy"
                );
                return refuse("workload.kind", &problem, "use `idle`, `synthetic` or `script`");
            }
        }
        if WorkloadKeys::read(&self.settings)?.check == Some(true) {
            return refuse(
                "workload.check",
                "the model cannot check what an open GPU does",
                "leave it out",
            );
        }
        if self.checks_protocol() {
            let problem = "an open fabric runs no protocol checker of its own";
            return refuse("measure.protocol", problem, "put a scoreboard on the open GPU's flits");
        }
        if self.measures_coverage() {
            return refuse(
                "measure.coverage",
                "an open fabric measures no coverage",
                "leave it out",
            );
        }
        let mut events = hardware.links.iter().flat_map(|link| &link.params.events);
        if !self.tampers.is_empty()
            || events.any(|it| !matches!(it.kind, LinkEventKind::Flip { .. }))
        {
            let problem =
                "an open GPU cannot follow the fabric manager, so links must stay as they are";
            return refuse("fault", problem, "keep only faults that flip bits");
        }
        let most = hardware.link.protocol.max_payload();
        if u64::from(hardware.max_payload) > most {
            let problem = format!("a header cannot describe a payload above {most} bytes");
            return refuse("link.max_payload", &problem, "lower it");
        }
        Ok(())
    }
}
