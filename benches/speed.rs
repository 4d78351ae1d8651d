//! The speed benchmark, which `make bench` runs. `docs/performance.md` gives its method.
//!
//! It times the executable that `NVLSIM` names. Set `BOOKSIM` to a BookSim 2 executable to measure
//! that in the same run.

use std::error::Error;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Each figure is the median of this many runs, taken in turn with its rival's.
const ROUNDS: usize = 7;

/// BookSim's settings for the same crossbar, less the packet size.
const BOOKSIM_SETTINGS: &str = "topology=fly k=64 n=1 routing_function=dest_tag num_vcs=1 \
    vc_buf_size=256 vc_allocator=islip sw_allocator=islip routing_delay=0 vc_alloc_delay=1 \
    sw_alloc_delay=1 st_final_delay=1 speculative=1 hold_switch_for_packet=1 traffic=uniform \
    injection_rate_uses_flits=1 injection_rate=0.5 sim_type=throughput warmup_periods=1 \
    sample_period=10000 max_samples=3 latency_thres=-1.0 deadlock_warn_timeout=100000";

/// What a finished program printed and used.
struct Measured {
    output: String,
    seconds: f64,
    wall_seconds: f64,
    peak_kb: Option<u64>,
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

fn measure(command: &mut Command) -> Outcome<Measured> {
    let output = tempfile::NamedTempFile::new()?;
    let (start, before, mut peak) = (Instant::now(), children_seconds(), None);
    let child = command.stdout(output.reopen()?).stderr(Stdio::null()).spawn();
    let mut child = child.map_err(|error| format!("{command:?}: {error}"))?;
    while child.try_wait()?.is_none() {
        peak = peak.max(peak_kb(child.id()));
        std::thread::sleep(Duration::from_millis(10));
    }
    let cpu = children_seconds().zip(before).map(|(after, before)| after - before);
    let wall_seconds = start.elapsed().as_secs_f64();
    let seconds = cpu.unwrap_or(wall_seconds);
    Ok(Measured { output: std::fs::read_to_string(output)?, seconds, wall_seconds, peak_kb: peak })
}

fn program() -> String {
    std::env::var("NVLSIM").unwrap_or(env!("CARGO_BIN_EXE_nvlsim").to_owned())
}

/// Our cycles and packets per second, and peak memory.
fn nvlsim(arguments: &str) -> Outcome<(f64, f64, Option<u64>)> {
    let measured = measure(Command::new(program()).args(arguments.split(' ')).arg("--json"))?;
    let run = &serde_json::from_str::<Value>(&measured.output)?["runs"][0];
    if run["status"] != "ok" {
        return Err(format!("nvlsim {arguments}: {}", run["messages"]).into());
    }
    let rate = |metric: &str| run["metrics"][metric].as_f64().unwrap_or(0.0) / measured.seconds;
    Ok((rate("cycles"), rate("packets"), measured.peak_kb))
}

/// BookSim's cycles per second.
fn booksim(program: &str, packet_flits: u32) -> Outcome<f64> {
    let settings = BOOKSIM_SETTINGS.split_whitespace().map(|setting| format!("{setting};\n"));
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(
        &file,
        settings.collect::<String>() + &format!("packet_size={packet_flits};\n"),
    )?;
    let measured = measure(Command::new(program).arg(file.path()))?;
    let cycles =
        measured.output.split("Time taken is ").nth(1).and_then(|rest| rest.split(' ').next());
    Ok(cycles.ok_or("BookSim did not print its cycles")?.parse::<f64>()? / measured.seconds)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn crossbar(packet_flits: u32, cycles: u64) -> Outcome<()> {
    let arguments = format!(
        "run examples/benchmark.toml --set workload.packet_flits={packet_flits} --set workload.cycles={cycles}"
    );
    let (mut ours, mut packets, mut ratios, mut peak) = (Vec::new(), Vec::new(), Vec::new(), None);
    for _ in 0..ROUNDS {
        let (cycle_rate, packet_rate, peak_kb) = nvlsim(&arguments)?;
        ours.push(cycle_rate);
        packets.push(packet_rate);
        peak = peak.max(peak_kb);
        if let Some(program) = std::env::var("BOOKSIM").ok().filter(|program| !program.is_empty()) {
            ratios.push(cycle_rate / booksim(&program, packet_flits)?);
        }
    }
    print!(
        "crossbar, {packet_flits:2}-flit packets: {:7.0} cycles/s, {:.2} M packets/s",
        median(ours),
        median(packets) / 1e6
    );
    if let Some(peak) = peak {
        print!(", {:.1} MB", peak as f64 / 1e3);
    }
    if !ratios.is_empty() {
        print!(", {:.0} times BookSim 2 (rounds: {ratios:.0?})", median(ratios.clone()));
    }
    println!();
    Ok(())
}

fn all_reduce(algorithm: &str, flags: &str) -> Outcome<()> {
    let arguments = format!(
        "collective all-reduce --system dgx-h100 -e 16M --algo {algorithm} --proto simple --exact {flags}"
    );
    let rates = (0..3).map(|_| Ok(nvlsim(&arguments)?.1)).collect::<Outcome<_>>()?;
    println!(
        "dgx-h100, 16 MiB all-reduce, {algorithm}, {flags:19}: {:.2} M packets/s",
        median(rates) / 1e6
    );
    Ok(())
}

/// A user's whole job, on two cores: every size, the small ones checked and the large extrapolated.
fn sweep(system: &str, algorithm: &str) -> Outcome<()> {
    let arguments = format!(
        "collective all-reduce --system {system} --algo {algorithm} -b 8 -e 8G -f 2 --threads 2"
    );
    let measured = measure(Command::new(program()).args(arguments.split(' ')))?;
    if !measured.output.contains("values : 0 OK") {
        return Err(format!("nvlsim {arguments} did not pass").into());
    }
    let Measured { seconds, wall_seconds, peak_kb, .. } = measured;
    let memory = peak_kb.map(|peak| format!(", {} MB", peak / 1000)).unwrap_or_default();
    println!(
        "{system}, all-reduce from 8 B to 8 GiB, {algorithm}: {wall_seconds:.0} s, {seconds:.0} s of CPU{memory}"
    );
    Ok(())
}

fn main() -> Outcome<()> {
    crossbar(17, 3_000_000)?;
    crossbar(1, 200_000)?;
    for algorithm in ["ring", "nvls"] {
        for flags in ["-c 0", "-c 1", "--set link.ber=1e-9"] {
            all_reduce(algorithm, flags)?;
        }
    }
    for (system, algorithm) in
        [("dgx-h100", "auto"), ("gb200-nvl72", "auto"), ("gb200-nvl72", "ring")]
    {
        sweep(system, algorithm)?;
    }
    Ok(())
}
