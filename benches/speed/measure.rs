//! Runs programs, and measures what they use.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Outcome;

/// What a finished program printed and used.
pub struct Measured {
    pub output: String,
    /// Of CPU, or where the system does not tell that, of the wall clock.
    pub seconds: f64,
    pub wall_seconds: f64,
    /// 0 where the system does not tell it.
    pub peak_mb: f64,
    has_succeeded: bool,
}

/// The CPU time of this process's finished children, where the system tells it.
fn children_seconds() -> Option<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let ticks = stat.rsplit(')').next()?.split_whitespace().skip(13).take(2);
    Some(ticks.filter_map(|field| field.parse::<f64>().ok()).sum::<f64>() / 100.0)
}

fn peak_kb(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()
}

pub fn measure(command: &mut Command) -> Outcome<Measured> {
    let output = tempfile::NamedTempFile::new()?;
    let (start, before, mut peak) = (Instant::now(), children_seconds(), None);
    let child = command.stdout(output.reopen()?).stderr(Stdio::null()).spawn();
    let mut child = child.map_err(|error| format!("{command:?}: {error}"))?;
    while child.try_wait()?.is_none() {
        peak = peak.max(peak_kb(child.id()));
        std::thread::sleep((start.elapsed() / 200).min(Duration::from_millis(10)));
    }
    let cpu = children_seconds().zip(before).map(|(after, before)| after - before);
    let wall_seconds = start.elapsed().as_secs_f64();
    Ok(Measured {
        output: std::fs::read_to_string(output)?,
        seconds: cpu.unwrap_or(wall_seconds),
        wall_seconds,
        has_succeeded: child.wait()?.success(),
        peak_mb: peak.unwrap_or(0) as f64 / 1e3,
    })
}

/// The executable that `NVLSIM` names, with `arguments`, which are separated by spaces. It must succeed.
pub fn nvlsim(arguments: &str) -> Outcome<Measured> {
    let program = std::env::var("NVLSIM").unwrap_or(env!("CARGO_BIN_EXE_nvlsim").to_owned());
    let used = measure(Command::new(program).args(arguments.split_whitespace()))?;
    if used.has_succeeded { Ok(used) } else { Err(format!("nvlsim {arguments} failed").into()) }
}

/// A simulation that ended well.
pub struct Run {
    pub used: Measured,
    result: Value,
}

impl Run {
    /// It has one thread, unless `arguments` say otherwise.
    pub fn of(arguments: &str) -> Outcome<Self> {
        let threads = if arguments.contains("--threads") { "" } else { "--threads 1" };
        let used = nvlsim(&format!("{arguments} {threads} --json"))?;
        let result = serde_json::from_str::<Value>(&used.output)?["runs"][0].take();
        Ok(Self { used, result })
    }

    pub fn metric(&self, name: &str) -> f64 {
        self.result["metrics"][name].as_f64().unwrap_or(f64::NAN)
    }

    /// The sum of the counters whose paths start and end like this.
    pub fn total(&self, start: &str, end: &str) -> f64 {
        let counters = self.result["counters"].as_object().into_iter().flatten();
        let named = counters.filter(|(path, _)| path.starts_with(start) && path.ends_with(end));
        named.filter_map(|(_, count)| count.as_f64()).sum()
    }

    /// Nanoseconds of CPU for each packet that entered a switch.
    pub fn ns_per_switched_packet(&self) -> f64 {
        self.used.seconds * 1e9 / self.total("sw", ".rx.packets")
    }

    /// Nanoseconds of CPU for each packet on each link.
    pub fn ns_per_hop(&self) -> f64 {
        self.used.seconds * 1e9 / self.total("", ".rx.packets")
    }
}

/// The median of each of the figures that `round` gives, over `count` rounds. Rivals take turns
/// within a round, so that a change in the host's load meets them alike.
pub fn medians<const N: usize>(
    count: usize,
    mut round: impl FnMut() -> Outcome<[f64; N]>,
) -> Outcome<[f64; N]> {
    let rounds = (0..count).map(|_| round()).collect::<Outcome<Vec<_>>>()?;
    Ok(std::array::from_fn(|figure| {
        let mut values = Vec::from_iter(rounds.iter().map(|round| round[figure]));
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    }))
}
