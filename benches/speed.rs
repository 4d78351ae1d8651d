//! The speed benchmark, which `make bench` runs. `docs/performance.md` gives its method.
//!
//! Set `BOOKSIM` to a BookSim 2 executable to measure it in the same run.

use std::error::Error;
use std::process::Command;
use std::time::Instant;

use nvlsim::{Report, Scenario};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Each figure is the best of this many runs, taken in turn with its rival's.
const ROUNDS: usize = 3;

/// BookSim's settings for the same crossbar, less the packet size.
const BOOKSIM_SETTINGS: &str = "topology=fly k=64 n=1 routing_function=dest_tag num_vcs=1 \
    vc_buf_size=256 vc_allocator=islip sw_allocator=islip routing_delay=0 vc_alloc_delay=1 \
    sw_alloc_delay=1 st_final_delay=1 speculative=1 hold_switch_for_packet=1 traffic=uniform \
    injection_rate_uses_flits=1 injection_rate=0.5 sim_type=throughput warmup_periods=1 \
    sample_period=10000 max_samples=3 latency_thres=-1.0 deadlock_warn_timeout=100000";

/// Seconds of CPU used so far by this process and its finished children. Where the system does not
/// say, it is the wall-clock time.
fn cpu_seconds(start: Instant) -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(4);
    match ticks.filter_map(|field| field.parse::<f64>().ok()).collect::<Vec<_>>()[..] {
        [] => start.elapsed().as_secs_f64(),
        ref ticks => ticks.iter().sum::<f64>() / 100.0,
    }
}

fn timed<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<(T, f64)> {
    let start = Instant::now();
    let before = cpu_seconds(start);
    let result = work()?;
    Ok((result, cpu_seconds(start) - before))
}

fn simulate(scenario: &str, settings: &[String]) -> Outcome<(Report, f64)> {
    let scenario = Scenario::from_text("benchmark", scenario)?;
    let scenario = settings.iter().try_fold(scenario, |scenario, setting| scenario.set(setting))?;
    let (report, seconds) = timed(|| Ok(nvlsim::run(&scenario)?))?;
    if !report.passed() {
        return Err(report.messages.join("\n").into());
    }
    Ok((report, seconds))
}

fn per_second(report: &Report, metric: &str, seconds: f64) -> f64 {
    report.number(metric).unwrap_or(f64::NAN) / seconds
}

/// BookSim's simulated cycles per second.
fn booksim(program: &str, packet_flits: u32) -> Outcome<f64> {
    let settings = BOOKSIM_SETTINGS.split_whitespace().map(|setting| format!("{setting};\n"));
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(
        &file,
        settings.collect::<String>() + &format!("packet_size={packet_flits};\n"),
    )?;
    let run = || {
        Command::new(program)
            .arg(file.path())
            .output()
            .map_err(|error| format!("BOOKSIM={program}: {error}"))
    };
    let (output, seconds) = timed(|| Ok(run()?))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let cycles = text.split("Time taken is ").nth(1).and_then(|rest| rest.split(' ').next());
    Ok(cycles.ok_or("BookSim did not print its cycles")?.parse::<f64>()? / seconds)
}

fn crossbar(packet_flits: u32, cycles: u64) -> Outcome<()> {
    let settings =
        [format!("workload.packet_flits={packet_flits}"), format!("workload.cycles={cycles}")];
    let (mut ours, mut theirs, mut packets) = (0.0_f64, 0.0_f64, 0.0_f64);
    for _ in 0..ROUNDS {
        let (report, seconds) = simulate(include_str!("../examples/benchmark.toml"), &settings)?;
        ours = ours.max(per_second(&report, "cycles", seconds));
        packets = packets.max(per_second(&report, "packets", seconds));
        if let Some(program) = std::env::var("BOOKSIM").ok().filter(|program| !program.is_empty()) {
            theirs = theirs.max(booksim(&program, packet_flits)?);
        }
    }
    print!(
        "crossbar, {packet_flits:2}-flit packets: {ours:9.0} cycles/s, {:5.2} M packets/s",
        packets / 1e6
    );
    if theirs > 0.0 {
        print!("; BookSim 2: {theirs:.0} cycles/s; ratio {:.0}", ours / theirs);
    }
    println!();
    Ok(())
}

fn all_reduce(algorithm: &str, extra: &str) -> Outcome<()> {
    let scenario = "system = 'dgx-h100'\nworkload = { kind = 'collective', size = '32MiB' }";
    let settings = [format!("workload.algorithm={algorithm}"), extra.to_owned()];
    let mut packets = 0.0_f64;
    for _ in 0..ROUNDS {
        let (report, seconds) = simulate(scenario, &settings)?;
        packets = packets.max(per_second(&report, "packets", seconds));
    }
    println!(
        "dgx-h100, 32 MiB all-reduce, {algorithm}, {extra:20}: {:5.2} M packets/s",
        packets / 1e6
    );
    Ok(())
}

fn main() -> Outcome<()> {
    crossbar(17, 3_000_000)?;
    crossbar(1, 300_000)?;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("crossbar, peak memory: {}", peak.trim());
    }
    for algorithm in ["ring", "nvls"] {
        for extra in ["workload.check=false", "workload.check=true", "link.ber=1e-9"] {
            all_reduce(algorithm, extra)?;
        }
    }
    Ok(())
}
