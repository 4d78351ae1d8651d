//! A copy's metrics, and whether its data arrived.

use nvlsim_rtl_model::Time;
use nvlsim_traffic::Gpu;

use super::{Metrics, number, ratio};
use crate::{Copies, Fabric, Judgement, Status};

/// Data is compared this many bytes at a time.
const BLOCK_BYTES: u64 = 1 << 16;

impl Fabric {
    pub(super) fn copy_metrics(&self, copies: &Copies, status: Status, time: Time) -> Metrics {
        // An unfinished copy has no bandwidth and no latency.
        let nanoseconds = if status == Status::Ok { time.as_us() * 1e3 } else { 0.0 };
        if let Some(managed) = &copies.managed {
            return vec![
                ("size_bytes", copies.bytes.into()),
                ("touched_bytes", managed.touched_bytes().into()),
                ("migrated_bytes", managed.migrated_bytes().into()),
                ("page_faults", managed.faults.into()),
                ("fault_batches", managed.fault_batches().into()),
                ("service_us", number(managed.service().as_us())),
                ("bandwidth_gbs", ratio(managed.touched_bytes() as f64, nanoseconds)),
                ("wire_gbs", self.wire_rate(time)),
            ];
        }
        let mut metrics = vec![
            ("size_bytes", copies.bytes.into()),
            ("copies", (copies.pairs().count() as u64).into()),
            ("bandwidth_gbs", ratio(copies.total_bytes() as f64, nanoseconds)),
            ("wire_gbs", self.wire_rate(time)),
        ];
        let latency = |loads| ("latency_ns", ratio(nanoseconds, loads as f64));
        metrics.extend(copies.dependent_loads().map(latency));
        metrics
    }

    /// Once a checked copy has finished, compares every byte with what its source was given. Of
    /// managed memory, it compares what the kernel read.
    pub(super) fn compare_copies(&self, copies: &Copies) -> Judgement {
        let mut comparison = Judgement::default();
        let memories: Option<Vec<_>> = self.gpus().map(Gpu::memory).collect();
        let Some(memories) = memories.filter(|_| self.is_done()) else { return comparison };
        for (source, destination, landing) in copies.pairs() {
            let contents = Copies::contents(self.config.seed, source);
            let whole = 0..copies.bytes;
            let (parts, landing) = match &copies.managed {
                Some(managed) => (&managed.touched[..], copies.buffer(0).start),
                None => (std::slice::from_ref(&whole), landing),
            };
            let blocks = parts.iter().flat_map(|part| {
                part.clone().step_by(BLOCK_BYTES as usize).map(|start| (start, part.end))
            });
            for (start, end) in blocks {
                let mut expected = vec![0; BLOCK_BYTES.min(end - start) as usize];
                contents(start, &mut expected);
                let actual =
                    memories[usize::from(destination)].load(landing + start, expected.len());
                comparison.checked += expected.len() as u64;
                for (offset, (actual, expected)) in (start..).zip(actual.into_iter().zip(expected))
                {
                    if actual != expected && comparison.wrong == 0 {
                        let [source, destination] = [source, destination]
                            .map(|id| self.config.hardware.outside.endpoint(id));
                        comparison.findings.push(format!(
                            "byte {offset} of the copy from {source} to {destination} is {actual:#04x} and should be {expected:#04x}"
                        ));
                    }
                    comparison.wrong += u64::from(actual != expected);
                }
            }
        }
        comparison
    }
}
