//! How the GPUs spent a graph's time: computing, communicating, both or neither.

use nvlsim_rtl_model::Time;

use crate::{OpKind, OpSpan};

/// Microseconds, as the mean of the GPUs that have any op.
#[derive(Default)]
pub(super) struct Exposure {
    pub(super) compute: f64,
    /// With a transfer in flight.
    pub(super) communication: f64,
    /// With a transfer in flight and no compute.
    pub(super) exposed: f64,
    /// With neither.
    pub(super) idle: f64,
}

#[derive(Clone, Default)]
struct Gpu {
    /// The compute ops and the transfers under way, and since when.
    under_way: [i32; 2],
    since: Time,
    is_used: bool,
}

impl Exposure {
    /// That of a graph on `gpus` GPUs which took `time`.
    pub(super) fn new(spans: &[OpSpan], gpus: u16, time: Time) -> Self {
        let mut edges = Vec::new();
        for (place, span) in (0_u32..).zip(spans).filter(|(_, span)| span.kind != OpKind::Delay) {
            edges.extend([(span.start, place, 1), (span.end, place, -1)]);
        }
        edges.sort_unstable();
        let (mut gpus, mut sums) = (vec![Gpu::default(); gpus.into()], [0_u128; 3]);
        for (now, place, change) in edges {
            let span = &spans[place as usize];
            for &gpu in span.gpus.iter() {
                let gpu = &mut gpus[usize::from(gpu)];
                let [computes, sends] = gpu.under_way.map(|count| count > 0);
                for (sum, counts) in sums.iter_mut().zip([computes, sends, sends && !computes]) {
                    *sum += u128::from(counts) * u128::from((now - gpu.since).as_fs());
                }
                gpu.under_way[usize::from(span.kind == OpKind::Transfer)] += change;
                (gpu.since, gpu.is_used) = (now, true);
            }
        }
        let used = gpus.iter().filter(|gpu| gpu.is_used).count().max(1) as u128;
        let mean = |sum: u128| Time::from_fs((sum / used) as u64).as_us();
        let [compute, communication, exposed] = sums.map(mean);
        let idle = mean(used * u128::from(time.as_fs()) - sums[0] - sums[2]);
        Self { compute, communication, exposed, idle }
    }
}
