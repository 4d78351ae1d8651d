//! What each GPU is given to do.

use nvlsim_traffic::{Job, Memory};

use crate::{Config, Workload};

pub(crate) fn job(config: &Config, gpu: u16, memory: Option<Memory>) -> Job {
    let mut job = Job::default();
    job.memory = memory;
    job.tampers = config
        .tampers
        .iter()
        .filter(|&&(target, _)| target == gpu)
        .map(|&(_, tamper)| tamper)
        .collect();
    match &config.workload {
        Workload::Synthetic(traffic) => job.synthetic = Some(traffic.clone()),
        Workload::Collective(collective) if gpu < collective.operation.ranks => {
            job.programs =
                collective.operation.programs(collective.algorithm, gpu, &config.hardware.gpu);
        }
        Workload::Collective(_) => {}
    }
    job
}
