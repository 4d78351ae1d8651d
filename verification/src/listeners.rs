//! Those who listen to a run's probes.

use std::ops::ControlFlow;

use nvlsim_fabric::Fabric;

use crate::Wave;

#[derive(Default)]
pub(crate) struct Listeners<'a> {
    pub(crate) wave: Option<&'a mut Wave>,
}

impl Listeners<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.wave.is_none()
    }

    pub(crate) fn start(&self, fabric: &mut Fabric) {
        if !self.is_empty() {
            fabric.start_probes(|site| self.wave.as_ref().is_some_and(|wave| wave.wants(site)));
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
        }
        match self.wave.as_mut().is_none_or(|wave| wave.catch_up(fabric)) {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    }
}
