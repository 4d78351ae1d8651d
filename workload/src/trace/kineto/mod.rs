//! The JSON of PyTorch's profiler: a rank's kernels, with their streams and times.
//!
//! The time from the end of what a kernel waited for to its start is kept as the host's. So a replay
//! takes the recorded time if the transfers do.

mod call;
mod json;
mod loose;
mod waits;

use std::collections::HashMap;

use nvlsim_rtl_model::Time;

use self::call::Calls;
pub(super) use self::json::refusal;
use self::json::{Args, Event};
use self::waits::Waits;
use super::Error;
use super::input::{Input, Meter};
use super::recording::{self, Action, NameId, Rank, Recording, Step};

/// A kernel, a copy or a fill on the GPU. Times are nanoseconds from the start of the first.
struct Kernel {
    index: u64,
    name: NameId,
    device: i64,
    stream: u16,
    /// Rises with the order of launches.
    correlation: i64,
    /// The start as the file has it, in microseconds.
    ts: f64,
    start: u64,
    end: u64,
    /// When the host's call returned.
    launched: Option<u64>,
    /// The arguments of one of NCCL's.
    call: Option<Box<Args>>,
}

#[derive(Default)]
struct Profile {
    kernels: Vec<Kernel>,
    streams: HashMap<Option<i64>, u16>,
    /// When each launch returned, by its correlation.
    launches: HashMap<i64, f64>,
}

pub(super) fn read(input: Input, meter: &Meter, recording: &mut Recording) -> Result<(), Error> {
    let mut profile = Profile::default();
    let distributed = json::stream(input, &mut |index, event| {
        if !event.ph.text().is_empty() {
            meter.record();
        }
        profile.add(index, event, recording).map_err(|it| it.within(&recording.within_file(index)))
    })?;
    let kernels = profile.into_kernels(recording)?;
    if let Some(world) = distributed.world_size.count() {
        recording.set_world(world as usize)?;
    }
    let number = distributed.rank.integer().map(recording::rank).transpose()?;
    let mut rank = Rank { number, file: recording.spot(0).file, steps: Vec::new() };

    let (mut calls, mut waits, host) =
        (Calls::new(distributed), Waits::default(), recording.name("host")?);
    let mut steps: Vec<u32> = Vec::with_capacity(kernels.len());
    for (index, kernel) in kernels.iter().enumerate() {
        let (waits, spot) = (waits.of(&kernels, index), recording.spot(kernel.index));
        let ready = waits.iter().map(|&wait| kernels[wait].end).max().unwrap_or(0);
        let mut after: Vec<u32> = waits.iter().map(|&wait| steps[wait]).collect();
        if kernel.start > ready {
            let idle = Action::Host(Time::from_ns(kernel.start - ready));
            after = vec![rank.add(host, spot, idle, after)];
        }
        let time = Time::from_ns(kernel.end - kernel.start);
        let action = match &kernel.call {
            None => Action::Compute { stream: kernel.stream, time },
            Some(args) => (calls.action(args, time, recording))
                .map_err(|error| error.within(&recording.within_file(kernel.index)))?,
        };
        steps.push(rank.add(kernel.name, spot, action, after));
    }
    recording.ranks.push(rank);
    Ok(())
}

impl Profile {
    fn add(&mut self, index: u64, event: Event, recording: &mut Recording) -> Result<(), Error> {
        let (args, times) =
            (event.args.unwrap_or_default(), event.ts.number().zip(event.dur.number()));
        match (event.ph.text().trim(), event.cat.text().trim().to_lowercase().as_str()) {
            ("X", "kernel" | "gpu_memcpy" | "gpu_memset" | "memcpy" | "memset") => {}
            ("X", "cuda_runtime" | "cuda_driver" | "runtime") => {
                if let Some((correlation, (ts, dur))) = args.correlation.integer().zip(times) {
                    recording.keep(24)?;
                    self.launches.insert(correlation, ts + dur);
                }
                return Ok(());
            }
            (_, category) => {
                let is_on_gpu = args.stream.integer().and(args.correlation.integer()).is_some();
                if is_on_gpu && times.is_some() && category != "cuda_sync" {
                    recording.notice("GPU events of an unknown `cat` or `ph` are left out: {}");
                }
                return Ok(());
            }
        }
        let (ts, dur) = times.ok_or_else(|| {
            Error::new("a kernel lacks `ts` or `dur`", "give both, in microseconds")
        })?;
        let name = bare_name(event.name.text().trim());
        let is_nccl = name.starts_with("nccl");
        let called = Some(args.collective.text()).filter(|it| is_nccl && !it.is_empty());
        // A split's digit and comma become eight bytes.
        let held = if is_nccl { size_of::<Args>() + 4 * args.text_bytes } else { 0 };
        recording.keep(2 * size_of::<Step>() + held)?;
        let next = self.streams.len().min(u16::MAX.into()) as u16;
        self.kernels.push(Kernel {
            index,
            name: recording.name(called.unwrap_or(name))?,
            device: event.pid.integer().unwrap_or(0),
            stream: *self
                .streams
                .entry(args.stream.integer().or(event.tid.integer()))
                .or_insert(next),
            correlation: args.correlation.integer().unwrap_or(0),
            ts,
            start: 0,
            end: nanoseconds(dur)?,
            launched: None,
            call: is_nccl.then(|| Box::new(args)),
        });
        Ok(())
    }

    /// The kernels of the rank's GPU, in the order of their starts.
    fn into_kernels(self, recording: &mut Recording) -> Result<Vec<Kernel>, Error> {
        let Self { mut kernels, launches, .. } = self;
        let own = kernels.iter().find(|it| it.call.is_some()).or(kernels.first());
        let device = own.map(|it| it.device).ok_or_else(|| {
            Error::new(
                "has no GPU kernel",
                "profile with `ProfilerActivity.CUDA` among the activities",
            )
        })?;
        for other in kernels.iter().filter(|it| it.device != device) {
            if other.call.is_some() {
                let problem = format!("has NCCL kernels on GPUs {device} and {}", other.device);
                return Err(Error::new(problem, "profile with a process for each GPU"));
            }
            recording.notice("kernels on other GPUs than their rank's are left out: {}");
        }
        kernels.retain(|it| it.device == device);
        kernels.sort_by(|a, b| a.ts.total_cmp(&b.ts).then(a.correlation.cmp(&b.correlation)));
        let first = kernels[0].ts;
        for kernel in &mut kernels {
            kernel.start = nanoseconds(kernel.ts - first)
                .map_err(|error| error.within(&recording.within_file(kernel.index)))?;
            kernel.end += kernel.start;
            kernel.launched =
                launches.get(&kernel.correlation).map(|at| ((at - first) * 1e3) as u64);
        }
        Ok(kernels)
    }
}

fn nanoseconds(us: f64) -> Result<u64, Error> {
    Ok(recording::time(us)?.as_fs() / Time::from_ns(1).as_fs())
}

/// A C++ kernel's name without its return type, its template's arguments and its parameters.
pub(super) fn bare_name(name: &str) -> &str {
    match name.strip_prefix("void ") {
        Some(name) => name.split('<').next().unwrap_or(name),
        None if name.starts_with("nccl") => name.split('(').next().unwrap_or(name),
        None => name,
    }
}
