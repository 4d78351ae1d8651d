//! Those who listen to a run's probes.

use std::ops::ControlFlow;

use nvlsim_fabric::{Config, Fabric, Report, Status};

use crate::coverage::Sampler;
use crate::link_rules::LinkRules;
use crate::{Timeline, Wave};

/// The files that a run is [recorded](crate::record) into.
#[derive(Default)]
#[non_exhaustive]
pub struct Recordings {
    /// Its signals.
    pub wave: Option<Wave>,
    /// Its steps, link use and faults.
    pub timeline: Option<Timeline>,
}

impl From<Option<Wave>> for Recordings {
    fn from(wave: Option<Wave>) -> Self {
        Self { wave, timeline: None }
    }
}

#[derive(Default)]
pub(crate) struct Listeners {
    pub(crate) wave: Option<Wave>,
    pub(crate) timeline: Option<Timeline>,
    pub(crate) rules: Option<LinkRules>,
    pub(crate) sampler: Option<Sampler>,
}

impl Listeners {
    /// Those that `config` asks for.
    pub(crate) fn new(config: &Config, recordings: Recordings) -> Self {
        Self {
            wave: recordings.wave,
            timeline: recordings.timeline,
            rules: config.checks_protocol().then(|| LinkRules::new(config)),
            sampler: config.measures_coverage().then(|| Sampler::new(config)),
        }
    }

    fn want_every_site(&self) -> bool {
        self.rules.is_some() || self.sampler.is_some()
    }

    fn want_any_site(&self) -> bool {
        self.wave.is_some() || self.want_every_site()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.timeline.is_none() && !self.want_any_site()
    }

    /// The timeline, if it is that of a graph which need not be exact. It then shows the ops alone.
    pub(crate) fn take_timeline_of_ops(&mut self, config: &Config) -> Option<Timeline> {
        let is_exact = config.exact_because().is_some() || self.want_any_site();
        self.timeline.take_if(|_| config.graph_run().is_some() && !is_exact)
    }

    pub(crate) fn start(&mut self, fabric: &mut Fabric) {
        if let Some(timeline) = &mut self.timeline {
            timeline.start(fabric);
        }
        if self.want_any_site() {
            let is_recorded = |site| self.wave.as_ref().is_some_and(|wave| wave.wants(site));
            fabric.start_probes(|site| self.want_every_site() || is_recorded(site));
        }
    }

    /// Hears what `fabric` has done since the last call. Breaks if the run should not go on.
    pub(crate) fn listen(&mut self, fabric: &mut Fabric) -> ControlFlow<()> {
        if self.timeline.as_mut().is_some_and(|timeline| !timeline.catch_up(fabric)) {
            return ControlFlow::Break(());
        }
        if !self.want_any_site() {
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

    /// Ends the files, and fails `report` if any write failed.
    pub(crate) fn end_recordings(&mut self, fabric: &Fabric, report: &mut Report) {
        if let Some(Err(error)) = self.wave.take().map(Wave::finish) {
            fail(report, &error.to_string());
        }
        end_timeline(self.timeline.take(), Some(fabric), report);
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

/// Ends the file, and fails `report` if any write failed.
pub(crate) fn end_timeline(
    timeline: Option<Timeline>,
    fabric: Option<&Fabric>,
    report: &mut Report,
) {
    if let Some(Err(error)) = timeline.map(|it| it.finish(fabric, report)) {
        fail(report, &format!("cannot write the timeline: {error}"));
    }
}

/// A mismatch or a stall keeps its status.
fn fail(report: &mut Report, message: &str) {
    if matches!(report.status, Status::Ok | Status::Timeout) {
        report.status = Status::Failed;
    }
    report.messages.extend(message.lines().map(str::to_owned));
}
