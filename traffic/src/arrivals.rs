//! When a GPU's synthetic messages are created, and where they go.

use nvlsim_rtl_model::{Clock, Geometric, Random, Time};

use crate::Synthetic;

/// Arrivals are drawn this many at a time, so that their logarithms overlap in the processor.
pub(crate) const BATCH: usize = 16;

/// Bernoulli arrivals, with one trial for each link and cycle, to uniformly random destinations.
pub(crate) struct Arrivals {
    gaps: Geometric,
    random: Random,
    /// The first trial that has not been made.
    trial: u64,
    clock: Clock,
    links: u64,
    choices: u16,
    /// The destination that is passed over, or one above all.
    skipped: u16,
}

impl Arrivals {
    pub(crate) fn new(
        id: u16,
        traffic: &Synthetic,
        clock: Clock,
        links: usize,
        random: Random,
    ) -> Self {
        Self {
            gaps: Geometric::new(traffic.load / f64::from(traffic.packet_flits)),
            random,
            trial: 0,
            clock,
            links: links as u64,
            choices: traffic.endpoints - u16::from(!traffic.to_self),
            skipped: if traffic.to_self { u16::MAX } else { id },
        }
    }

    /// The times and destinations of the next messages.
    #[inline(never)]
    pub(crate) fn draw(&mut self, times: &mut [Time; BATCH], destinations: &mut [u16; BATCH]) {
        let mut random = self.random.clone();
        for (time, destination) in times.iter_mut().zip(destinations) {
            let trial = self.trial.saturating_add(self.gaps.gap(&mut random));
            self.trial = trial.saturating_add(1);
            *time = self.clock.period().saturating_mul(if self.links == 1 {
                trial
            } else {
                trial / self.links
            });
            let choice = random.below(self.choices.into()) as u16;
            *destination = choice + u16::from(choice >= self.skipped);
        }
        self.random = random;
    }
}
