//! A step of a language model, generated as a graph and checked against the machine.

mod division;
mod shape;
mod unread;

use nvlsim_settings::{Error, Settings};
use nvlsim_workload::llm::{Job, Layout, Phase, Roofline, TooLarge};

use self::division::{BATCH, DEGREES};
use super::graph::{Flaw, GraphWorkload};
use crate::Metric;
use crate::config::{Hardware, Reasons};
use crate::keys::Top;
use crate::keys::llm::{BatchKeys, GpuKeys, ModelKeys, ParallelKeys, TABLES};
use crate::metrics::number;

/// What a generated graph stands for.
#[derive(Debug)]
pub(crate) struct Llm {
    job: Job,
    tokens: f64,
    memory_bytes: f64,
}

impl Llm {
    /// Its metrics. `seconds` is the step's time, if it ended.
    pub(crate) fn metrics(&self, seconds: Option<f64>) -> [(&'static str, Metric); 9] {
        let layout @ Layout { tensor, pipeline, data, expert, .. } = &self.job.layout;
        let rate = seconds.filter(|&it| it > 0.0).map_or(0.0, |it| self.tokens / it);
        let whole = |count: f64| Metric::Integer(count.round() as i128);
        [
            ("tokens_per_s", number(rate)),
            ("gpu_tokens_per_s", number(rate / layout.gpus() as f64)),
            ("tokens", whole(self.tokens)),
            ("parameters", whole(self.job.model.parameters())),
            ("memory_bytes", whole(self.memory_bytes)),
            ("tensor_degree", (*tensor).into()),
            ("pipeline_degree", (*pipeline).into()),
            ("data_degree", (*data).into()),
            ("expert_degree", (*expert).into()),
        ]
    }
}

/// Adds the keys of language models that a run does not read: all, unless it is of one.
pub(super) fn irrelevant(reasons: &mut Reasons, llm: Option<&Llm>) {
    match llm {
        Some(llm) => reasons.0.extend(unread::keys(&llm.job).0),
        None => {
            let reason = "only `workload.kind = \"llm\"` reads it";
            reasons.add(&TABLES, reason);
            reasons.add_all(&BatchKeys::parameters(), reason);
        }
    }
}

pub(super) fn read(settings: &Settings, hardware: &Hardware) -> Result<GraphWorkload, Error> {
    let (gpus, gpu) = (u64::from(hardware.topology.gpus), GpuKeys::read(settings)?);
    let job = job(settings, &gpu, gpus)?;
    let mut step = job.step().map_err(|why| too_large(settings, why))?;
    if let taken = job.layout.gpus()
        && taken < gpus
    {
        step.graph
            .notices
            .push(format!("the layout takes only the first {taken} of the {gpus} GPUs"));
    }
    if let Some(bytes) = gpu.memory_bytes.filter(|&bytes| step.memory_bytes > bytes as f64) {
        step.graph.notices.push(format!(
            "the model does not fit: a GPU needs {:.1} GB before any activations, and has {:.1} GB",
            step.memory_bytes / 1e9,
            bytes as f64 / 1e9
        ));
    }
    let blame = |flaw: Flaw| {
        let keys = [&DEGREES[..], &["workload.kind"]].concat();
        // The remedy for a written op that is too large is of no use here.
        let remedy = if flaw.field == "size" && flaw.remedy.starts_with("split") {
            "raise `parallel.tensor`, or use smaller micro-batches or a smaller model".into()
        } else {
            flaw.remedy
        };
        settings.error(&keys, flaw.problem, remedy)
    };
    let mut workload = GraphWorkload::new(step.graph, settings, hardware, blame)?;
    workload.llm = Some(Llm { job, tokens: step.tokens, memory_bytes: step.memory_bytes });
    Ok(workload)
}

fn job(settings: &Settings, gpu: &GpuKeys, gpus: u64) -> Result<Job, Error> {
    let (batch, keys) = (BatchKeys::read(settings)?, ModelKeys::read(settings)?);
    let (model, parallel) = (shape::read(settings, &keys)?, ParallelKeys::read(settings)?);
    let layout = division::layout(settings, &parallel, &model, gpus)?;
    let micro_batches = division::micro_batches(settings, &batch, &layout)?;
    let mut job =
        Job::new(model, layout, roofline(settings, gpu)?, batch.phase, batch.sequence_length);
    (job.micro_batch_size, job.micro_batches) = micro_batches;
    let kv_dtype = keys.kv_dtype.filter(|_| batch.phase != Phase::Training);
    [job.activations, job.weights, job.gradients, job.cached, job.dispatched] =
        [None, keys.weight_dtype, keys.gradient_dtype, kv_dtype, keys.dispatch_dtype]
            .map(|own| own.unwrap_or(keys.dtype));
    (job.recompute, job.expert_kernel) = (batch.recompute, parallel.dispatcher);
    (job.skew, job.routings, job.seed) = (batch.skew, batch.routings, Top::read(settings)?.seed);
    Ok(job)
}

fn roofline(settings: &Settings, keys: &GpuKeys) -> Result<Roofline, Error> {
    let (Some(tflops), Some(rate)) = (keys.tflops, keys.memory_rate) else {
        return Err(settings.error(
            &["gpu.tflops", "gpu.memory_rate", "workload.kind"],
            "a language model needs the GPUs' peak compute and memory bandwidth",
            "set both in [gpu], as in `tflops = 989` and `memory_rate = \"3.35TB/s\"`",
        ));
    };
    let bandwidth = rate.as_bits_per_second() as f64 / 8.0 * keys.memory_share;
    let mut roofline = Roofline::new(tflops * 1e12 * keys.flops_share, bandwidth);
    roofline.fp8_flops = keys.fp8_tflops.unwrap_or(tflops) * 1e12 * keys.flops_share;
    Ok(roofline)
}

fn too_large(settings: &Settings, why: TooLarge) -> Error {
    let [batch, size, count] = BATCH;
    let (length, kind) = ("workload.sequence_length", "workload.kind");
    let (keys, problem, remedy): (&[&str], _, _) = match why {
        TooLarge::Tokens(tokens) => (
            &[size, batch, length],
            format!("a micro-batch of {tokens} tokens is over the limit of {}", Job::MAX_TOKENS),
            "use smaller micro-batches or shorter sequences",
        ),
        TooLarge::Draws(draws) => (
            &["workload.routings", size, batch, length, kind],
            format!("routing the tokens takes {draws} draws, over the limit of {}", Job::MAX_DRAWS),
            "use fewer `workload.routings`, smaller micro-batches or a lower `parallel.expert`",
        ),
        TooLarge::Ops(ops) => (
            &[count, batch, "model.layers", kind],
            format!("the step would have up to {ops} ops, over the limit of {}", Job::MAX_OPS),
            "use fewer micro-batches or layers; each further one adds the same time",
        ),
        TooLarge::Seconds(seconds) => (
            &[batch, count, size, length, "model", "gpu", kind],
            format!("a GPU would compute for {seconds:.0} s, over the limit of an hour"),
            "use a smaller batch or model, or more or faster GPUs",
        ),
        _ => (&[kind], "the step is too large".to_owned(), "use a smaller batch or model"),
    };
    settings.error(keys, problem, remedy)
}
