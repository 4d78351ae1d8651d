//! Explicit congestion notification: a packet that leaves a long queue is marked.

use nvlsim_rtl_model::Random;

use super::Crossbar;

/// When an output marks packets, by the flits that still wait for it on their virtual channel.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ecn {
    /// Up to here it marks none.
    pub min_flits: u32,
    /// Above this it marks all.
    pub max_flits: u32,
    /// Between them, the probability rises in a straight line to this.
    pub max_probability: f64,
}

impl Ecn {
    /// Marking with these Kmin, Kmax and Pmax.
    pub fn new(min_flits: u32, max_flits: u32, max_probability: f64) -> Self {
        Self { min_flits, max_flits, max_probability }
    }

    fn probability(&self, flits: u32) -> f64 {
        if flits <= self.min_flits {
            0.0
        } else if flits > self.max_flits {
            1.0
        } else {
            let share =
                f64::from(flits - self.min_flits) / f64::from(self.max_flits - self.min_flits);
            share * self.max_probability
        }
    }
}

pub(crate) struct Marker {
    ecn: Ecn,
    random: Random,
    /// For each output, the packets that it has marked.
    pub(crate) marks: Vec<u64>,
}

impl Marker {
    pub(crate) fn new(ecn: Ecn, ports: usize, random: Random) -> Self {
        Self { ecn, random, marks: vec![0; ports] }
    }
}

impl<const W: usize> Crossbar<W> {
    /// Whether to mark a record of so many `packets` that has just left its queue for `output`.
    #[cold]
    pub(super) fn marks(&mut self, output: usize, vc: u8, packets: u64) -> bool {
        let (Some(marker), buffers) = (&mut self.marker, &self.buffers) else { return false };
        let mut flits = 0;
        let rows = buffers.requesting(output, buffers.demand[output].inputs, 1 << vc);
        rows.for_each(|row| flits += buffers.queue_flits(row, vc, output));
        let expected = marker.ecn.probability(flits) * packets as f64;
        let draw = expected.fract() > 0.0 && marker.random.unit() < expected.fract();
        let marks = expected as u64 + u64::from(draw);
        marker.marks[output] += marks;
        marks > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probability_rises_from_kmin_to_kmax_and_is_then_one() {
        let at = |ecn: Ecn, flits: [u32; 5]| flits.map(|flits| ecn.probability(flits));
        assert_eq!(at(Ecn::new(10, 30, 0.5), [0, 10, 20, 30, 31]), [0.0, 0.0, 0.25, 0.5, 1.0]);
        assert_eq!(at(Ecn::new(10, 10, 0.5), [0, 9, 10, 11, 99]), [0.0, 0.0, 0.0, 1.0, 1.0]);
    }
}
