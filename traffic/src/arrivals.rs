//! When a source's packets are created.

use nvlsim_rtl_model::{Clock, Geometric, Random, Time};

/// Arrivals are drawn this many at a time, so that their logarithms overlap in the processor.
pub(crate) const BATCH: usize = 16;

/// Arrivals in slots, of which a cycle has one for each link.
#[derive(Clone)]
pub(crate) struct Arrivals {
    /// The empty slots before a packet, or before a burst.
    gaps: Geometric,
    bursts: Option<Bursts>,
    random: Random,
    /// The first slot that is still free.
    slot: u64,
    clock: Clock,
    links: u64,
}

/// An on/off source. While on, it fills its links. Both periods have geometric lengths.
#[derive(Clone)]
struct Bursts {
    lengths: Geometric,
    /// The slots that a packet takes on average, and the part of one that is left over so far.
    spacing: f64,
    fraction: f64,
    /// The packets to come in this burst, and the dice that they share.
    left: u64,
    dice: u64,
}

impl Arrivals {
    /// Packets of `flits` on average that fill `load` of the slots: by a Bernoulli trial in each
    /// slot, or else in bursts of `burst_packets` on average.
    pub(crate) fn new(
        (load, flits): (f64, f64),
        burst_packets: Option<f64>,
        (clock, links): (Clock, usize),
        random: Random,
    ) -> Self {
        let bursts = burst_packets.map(|mean| Bursts {
            lengths: Geometric::new(1.0 / mean),
            spacing: flits,
            fraction: 0.0,
            left: 0,
            dice: 0,
        });
        let gaps = Geometric::new(match burst_packets {
            None => load / flits,
            Some(mean) => load / (load + mean * flits * (1.0 - load)),
        });
        Self { gaps, bursts, random, slot: 0, clock, links: links.max(1) as u64 }
    }

    /// The times of the next packets, and the dice that choose their destinations.
    #[inline(never)]
    pub(crate) fn draw(&mut self, times: &mut [Time; BATCH], dice: &mut [u64; BATCH]) {
        let (period, links) = (self.clock.period(), self.links);
        let time_of = |slot| period.saturating_mul(if links == 1 { slot } else { slot / links });
        let (mut random, mut free, gaps) = (self.random.clone(), self.slot, self.gaps);
        let batch = times.iter_mut().zip(dice);
        match &mut self.bursts {
            None => batch.for_each(|(time, dice)| {
                let slot = free.saturating_add(gaps.gap(&mut random));
                (*time, *dice, free) = (time_of(slot), random.bits(), slot.saturating_add(1));
            }),
            Some(bursts) => batch.for_each(|(time, dice)| {
                if bursts.left == 0 {
                    free = free.saturating_add(gaps.gap(&mut random));
                    bursts.left = bursts.lengths.gap(&mut random).saturating_add(1);
                    bursts.dice = random.bits();
                }
                (*time, *dice) = (time_of(free), bursts.dice);
                let slots = bursts.fraction + bursts.spacing;
                (free, bursts.fraction) = (free.saturating_add(slots as u64), slots.fract());
                bursts.left -= 1;
            }),
        }
        (self.random, self.slot) = (random, free);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bursts_have_the_stated_mean_length_and_keep_the_load() {
        let clock = Clock::new(Time::from_ns(1));
        let mut arrivals = Arrivals::new((0.3, 9.5), Some(8.0), (clock, 2), Random::new(1, ""));
        let (mut times, mut dice, mut all) = ([Time::ZERO; BATCH], [0; BATCH], Vec::new());
        for _ in 0..20_000 {
            arrivals.draw(&mut times, &mut dice);
            all.extend(dice);
        }
        let packets = all.len() as f64;
        let load = packets * 9.5 / (2 * clock.cycles_in(times[BATCH - 1])) as f64;
        all.dedup();
        assert!((load / 0.3 - 1.0).abs() < 0.02, "{load}");
        assert!((packets / all.len() as f64 / 8.0 - 1.0).abs() < 0.02);
    }
}
