//! Those who listen to a run's probes.

use std::ops::ControlFlow;

use nvlsim_fabric::{Config, Fabric, Report, Status};

use crate::Wave;
use crate::coverage::Sampler;
use crate::link_rules::LinkRules;

#[derive(Default)]
pub(crate) struct Listeners {
    pub(crate) wave: Option<Wave>,
    pub(crate) rules: Option<LinkRules>,
    pub(crate) sampler: Option<Sampler>,
}

impl Listeners {
    /// Those that `config` asks for.
    pub(crate) fn new(config: &Config, wave: Option<Wave>) -> Self {
        Self {
            wave,
            rules: config.checks_protocol().then(|| LinkRules::new(config)),
            sampler: config.measures_coverage().then(|| Sampler::new(config)),
        }
    }

    fn want_every_site(&self) -> bool {
        self.rules.is_some() || self.sampler.is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.wave.is_none() && !self.want_every_site()
    }

    pub(crate) fn start(&self, fabric: &mut Fabric) {
        if !self.is_empty() {
            let is_recorded = |site| self.wave.as_ref().is_some_and(|wave| wave.wants(site));
            fabric.start_probes(|site| self.want_every_site() || is_recorded(site));
        }
    }

    /// Hears what `fabric` has done since the last call. Breaks if the run should not go on.
    pub(crate) fn listen(&mut self, fabric: &mut Fabric) -> ControlFlow<()> {
        if self.is_empty() {
            return ControlFlow::Continue(());
        }
        for (time, site, record) in fabric.drain_probes() {
            if let Some(wave) = &mut self.wave {
                wave.hear(time, site, &record);
            }
            if let Some(rules) = &mut self.rules {
                rules.hear(time, site, &record);
            }
            if let Some(sampler) = &mut self.sampler {
                sampler.hear(time, site, &record);
            }
        }
        match self.wave.as_mut().is_none_or(|wave| wave.catch_up(fabric)) {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    }

    /// Ends the waveform, and fails `report` if any write failed. A mismatch or a stall keeps its status.
    pub(crate) fn end_wave(&mut self, report: &mut Report) {
        if let Some(Err(error)) = self.wave.take().map(Wave::finish) {
            if matches!(report.status, Status::Ok | Status::Timeout) {
                report.status = Status::Failed;
            }
            report.messages.extend(error.to_string().lines().map(str::to_owned));
        }
    }

    /// Adds the broken rules to `report`, and the figures that `config` asks for.
    pub(crate) fn add_to(&self, config: &Config, report: &mut Report) {
        if let Some(rules) = &self.rules {
            rules.judge(report);
            if config.checks_protocol() {
                rules.add_to(report);
            }
        }
        if let Some(sampler) = self.sampler.as_ref().filter(|_| config.measures_coverage()) {
            sampler.coverage.add_to(report);
        }
    }
}
