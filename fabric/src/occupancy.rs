//! How full the buffers and tables were, and how much memory a switch needs.

use crate::{Fabric, Metric};

impl Fabric {
    /// `counters` are the run's.
    pub(crate) fn occupancy_metrics(
        &self,
        _counters: &[(String, u64)],
    ) -> Vec<(&'static str, Metric)> {
        Vec::new()
    }
}
