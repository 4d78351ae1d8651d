//! A traffic matrix: a rate for each source and destination.

use super::{Misfit, Offer, Pattern, PatternSite};

/// One source's row. Rates are relative: the row with the largest sum offers the stream's load.
#[derive(Clone, Debug)]
pub struct MatrixRow {
    /// Each destination with a rate above zero, after the sum of the rates up to and with its own.
    steps: Vec<(f64, u16)>,
    sum: f64,
    largest_sum: f64,
}

impl MatrixRow {
    /// Takes its row of `rates`, whose rows' largest sum is `largest_sum`.
    ///
    /// # Errors
    ///
    /// Unless there is a row for each source and a column for each destination, or if a GPU would
    /// send to itself without loopback.
    pub fn new(site: &PatternSite, rates: &[Vec<f64>], largest_sum: f64) -> Result<Self, Misfit> {
        let row = rates.get(site.rank).map_or(&[][..], Vec::as_slice);
        let (sources, destinations) = (site.sources.len(), site.destinations.len());
        if (rates.len(), row.len()) != (sources, destinations) {
            return Err(Misfit::new(
                format!(
                    "the matrix has {} rows and {} columns, for {sources} sources and {destinations} destinations",
                    rates.len(),
                    row.len()
                ),
                "give a row and a column for each GPU and no totals, or list its GPUs in `sources` and `destinations`",
            ));
        }
        let (mut steps, mut sum) = (Vec::new(), 0.0);
        for (&rate, &gpu) in row.iter().zip(&*site.destinations).filter(|(rate, _)| **rate > 0.0) {
            if !site.may_reach(gpu) {
                return Err(Misfit::new(
                    format!("row {} of the matrix has gpu{gpu} send to itself", site.rank + 1),
                    "make that rate 0, or set `endpoint.loopback = true`",
                ));
            }
            sum += rate;
            steps.push((sum, gpu));
        }
        Ok(Self { steps, sum, largest_sum })
    }
}

impl Pattern for MatrixRow {
    fn destinations(&self) -> Vec<u16> {
        self.steps.iter().map(|&(_, gpu)| gpu).collect()
    }

    fn rate(&self) -> f64 {
        self.sum / self.largest_sum
    }

    fn choose(&mut self, offer: &Offer) -> u16 {
        let point = offer.chance() * self.sum;
        let step = self.steps.partition_point(|&(sum, _)| sum <= point);
        self.steps[step.min(self.steps.len() - 1)].1
    }
}
