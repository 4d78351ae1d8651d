//! Follows every message and access of a run's streams and script through the GPUs' probes.
//!
//! The scoreboard checks delivery, each GPU's shadow memory says what a request must return and
//! leave behind, and multicasts are counted at their members.

use hashbrown::HashMap;
use nvlsim_fabric::{Config, Fabric, Report, Status};
use nvlsim_link_layer::Packet;
use nvlsim_rtl_model::Time;
use nvlsim_traffic::{MessageEvent, describe};

use crate::Scoreboard;
use crate::findings::{Findings, first_difference};
use crate::multicast::Multicasts;
use crate::shadow::Shadow;

pub(crate) struct Ledger<'a> {
    scoreboard: Scoreboard,
    multicasts: Multicasts<'a>,
    shadows: Vec<Shadow>,
    /// What each unicast request that has been served, and not yet answered, found in memory.
    found: HashMap<(u16, u16, u64), Vec<u8>>,
    findings: Findings,
}

fn identity(request: &Packet) -> (u16, u16, u64) {
    (request.source(), request.tag(), request.address)
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(config: &'a Config) -> Self {
        let gpus = 0..config.parts()[0] as u16;
        Self {
            scoreboard: Scoreboard::new(config.order()),
            multicasts: Multicasts::new(config),
            shadows: gpus.map(|gpu| Shadow::new(config.initial_memory(gpu))).collect(),
            found: HashMap::new(),
            findings: Findings::default(),
        }
    }

    /// Takes the next event, in order of time.
    pub(crate) fn observe(&mut self, (time, gpu, event): (Time, u16, MessageEvent)) {
        let is_multicast = |request: &Packet| request.command().is_multicast();
        let shadow = &mut self.shadows[usize::from(gpu)];
        match event {
            MessageEvent::Issued(it) if is_multicast(&it) => self.multicasts.issued(it),
            MessageEvent::Reissued(it) if is_multicast(&it) => self.multicasts.reissued(&it),
            MessageEvent::Sent(packet) | MessageEvent::Issued(packet) => {
                self.scoreboard.sent(packet)
            }
            MessageEvent::Reissued(request) => {
                self.found.remove(&identity(&request));
                self.scoreboard.resent(request);
            }
            MessageEvent::Delivered(message) => _ = self.scoreboard.delivered(time, gpu, &message),
            MessageEvent::Served(copy) if is_multicast(&copy) => {
                let problem = self.multicasts.served(gpu, &copy, shadow.serve(&copy));
                let place = || format!("at {time}, gpu{gpu}'s copy of a {}", describe(&copy));
                self.findings.add(problem.map(|problem| format!("{} {problem}", place())));
            }
            MessageEvent::Served(request) => {
                if let Some(sent) = self.scoreboard.delivered(time, gpu, &request) {
                    self.found.insert(identity(&sent), shadow.serve(&sent));
                }
            }
            MessageEvent::Answered(request, response) => {
                let problem = match is_multicast(&request) {
                    true => self.multicasts.answered(&request, &response),
                    false => self.answered(&request, &response),
                };
                let place =
                    || format!("at {time}, the response to gpu{gpu}'s {}", describe(&request));
                self.findings.add(problem.map(|problem| format!("{} {problem}", place())));
            }
            MessageEvent::Stored(store) => _ = shadow.serve(&store),
            _ => {}
        }
    }

    /// What is wrong with the response to a unicast request.
    fn answered(&mut self, request: &Packet, response: &Packet) -> Option<String> {
        let Some(expected) = self.found.remove(&identity(request)) else {
            return Some("came before the request was served".to_owned());
        };
        let operation =
            nvlsim_traffic::Operation::ALL.iter().find(|it| it.command() == request.command())?;
        if operation.response() != Some(response.command()) {
            return Some(format!("is a {:?}", response.command()));
        }
        let actual = response.payload.as_ref().map_or(&[][..], |payload| payload.bytes());
        first_difference(actual, &expected).filter(|_| operation.loads())
    }

    /// Looks for what was lost, and compares the memories. Call it once the fabric has drained.
    pub(crate) fn finish(&mut self, fabric: &Fabric) {
        self.scoreboard.finish();
        for (id, (gpu, shadow)) in fabric.gpus().zip(&self.shadows).enumerate() {
            for problem in gpu.memory().into_iter().flat_map(|memory| shadow.compare(memory)) {
                self.findings
                    .add(problem.map(|problem| format!("at the end, gpu{id}'s {problem}")));
            }
        }
    }

    /// Adds its counts and findings to those that `report` has.
    pub(crate) fn add_to(self, report: &mut Report) {
        if report.metric("reordered").is_some() {
            report.set_metric("reordered", self.scoreboard.reordered().into());
        }
        for findings in [self.scoreboard.findings, self.findings] {
            for (name, count) in [("checked", findings.checked), ("wrong", findings.wrong)] {
                let known = report.number(name).unwrap_or(0.0) as u64;
                report.set_metric(name, (known + count).into());
            }
            if findings.wrong > 0 {
                report.status = Status::Mismatch;
                report.messages.extend(findings.lines);
            }
        }
    }
}
