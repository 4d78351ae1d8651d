//! What each GPU is given to do.

use nvlsim_traffic::{Job, Memory};

use crate::{Config, Copies, Workload};

impl Config {
    /// What the memory of `gpu` holds at the start, apart from a collective's operand or a copy's data.
    pub fn initial_memory(&self, gpu: u16) -> Memory {
        self.with_streams(gpu, Memory::default())
    }

    fn with_streams(&self, gpu: u16, mut memory: Memory) -> Memory {
        let streams = self.workload.streams().map(|traffic| &traffic.stream);
        for stream in streams.filter(|stream| stream.has_accesses()) {
            memory.back(stream.region(), stream.contents(self.seed, gpu));
        }
        memory
    }
}

/// The streams and the tampers of `gpu`.
fn standing_job(config: &Config, gpu: u16, memory: Option<Memory>) -> Job {
    let (workload, mut job) = (&config.workload, Job::default());
    job.tampers = config
        .tampers
        .iter()
        .filter(|&&(target, _)| target == gpu)
        .map(|&(_, tamper)| tamper)
        .collect();
    job.pacing = config.hardware.pacing();
    job.streams = workload.streams().map(|traffic| traffic.stream.clone()).collect();
    job.sources = workload.streams().map(|traffic| traffic.source(gpu)).collect();
    job.probed = (memory.is_some() && config.check).then_some(0..u64::MAX);
    job.memory = memory.map(|memory| config.with_streams(gpu, memory));
    job
}

/// What workers do is checked by its result, not packet by packet.
fn probe_only_streams(job: &mut Job) {
    let regions = job.streams.iter().map(|stream| stream.region());
    job.probed = job.probed.take().and(regions.reduce(|first, last| first.start..last.end));
}

/// The job of a GPU that is given its programs while it runs.
pub(crate) fn live_job(config: &Config, gpu: u16, memory: Option<Memory>) -> Job {
    let mut job = standing_job(config, gpu, memory);
    probe_only_streams(&mut job);
    job.has_spare_workers = true;
    job
}

pub(crate) fn job(config: &Config, gpu: u16, memory: Option<Memory>) -> Job {
    let (workload, mut job) = (&config.workload, standing_job(config, gpu, memory));
    if matches!(workload.main(), Workload::Collective(_) | Workload::Copy(_)) {
        probe_only_streams(&mut job);
    }
    match workload.main() {
        Workload::Collective(collective) => job.programs = collective.schedule.programs(gpu),
        Workload::Copy(copies) => {
            job.programs = copies.programs(gpu);
            if let Some(memory) = &mut job.memory {
                memory.back(copies.buffer(0), Copies::contents(config.seed, gpu));
            }
        }
        Workload::Script(script) => {
            let own = script.steps.iter().filter(|step| step.gpu == gpu);
            job.script = own.map(|step| step.instruction.clone()).collect();
            // Its waits and its results depend on data, checked or not.
            job.memory.get_or_insert_with(|| config.initial_memory(gpu));
        }
        _ => {}
    }
    job
}
