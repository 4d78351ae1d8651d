//! The speed benchmark, which `make bench` runs. `docs/performance.md` gives its method.
//!
//! It times the executable that `NVLSIM` names. Set `BOOKSIM` to a BookSim 2 executable to measure
//! that in the same run. Arguments name the [`PARTS`] to run, and without any it runs them all.

mod booksim;
mod measure;

use self::measure::{Measured, Run, medians, nvlsim};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;
type Part = (&'static str, fn() -> Outcome<()>);

const PARTS: [Part; 7] = [
    ("crossbar", crossbar),
    ("job", job),
    ("threads", threads),
    ("cost", cost),
    ("scale", scale),
    ("bits", bits),
    ("sweeps", sweeps),
];

const BENCHMARK: &str = "run examples/benchmark.toml";

/// An exact all-reduce without data.
fn all_reduce(system: &str, size: &str, algorithm: &str) -> String {
    format!(
        "collective all-reduce --system {system} -e {size} -b {size} --algo {algorithm} --proto simple --exact"
    )
}

fn crossbar() -> Outcome<()> {
    for (flits, cycles) in [(17, 3_000_000), (1, 200_000)] {
        let mut ratios = Vec::new();
        let [packets, peak_mb, ratio] = medians(7, || {
            let run = Run::of(&format!(
                "{BENCHMARK} --set workload.packet_flits={flits} --set workload.cycles={cycles}"
            ))?;
            let ratio = run.metric("cycles") / run.used.seconds / booksim::cycle_rate(flits)?;
            ratios.push(ratio);
            Ok([run.metric("packets") / run.used.seconds / 1e6, run.used.peak_mb, ratio])
        })?;
        print!("{flits}-flit packets: {packets:.2} M packets/s, {peak_mb:.0} MB");
        if ratio.is_finite() {
            print!(", {ratio:.1} times BookSim 2 (rounds: {ratios:.0?})");
        }
        println!();
    }
    Ok(())
}

fn job() -> Outcome<()> {
    for algorithm in ["ring", "nvls"] {
        let job = all_reduce("dgx-h100", "16M", algorithm);
        let [ns, to_benchmark, checked, noisy] = medians(5, || {
            let [benchmark, plain, checked, noisy] = [
                Run::of(BENCHMARK)?,
                Run::of(&format!("{job} -c 0"))?,
                Run::of(&format!("{job} -c 1"))?,
                Run::of(&format!("{job} -c 0 --set link.ber=1e-9"))?,
            ]
            .map(|run| run.ns_per_switched_packet());
            Ok([plain, plain / benchmark, checked / plain, noisy / plain])
        })?;
        println!(
            "dgx-h100, 16 MiB, {algorithm}: {ns:.0} ns a packet through a switch, {to_benchmark:.2} \
             times the benchmark's; checked {checked:.2} times that, with link.ber=1e-9 {noisy:.2}"
        );
    }
    Ok(())
}

fn threads() -> Outcome<()> {
    let faulty = "--set link.ber=1e-7 --set fault=[{at='30us',target='gpu0.link3',kind='down'}]";
    for (system, size, algorithm, flags) in [
        ("gb200-nvl72", "4M", "nvls", ""),
        ("gb200-nvl72", "4M", "nvls", faulty),
        ("gb200-nvl72", "2M", "ring", ""),
        ("dgx-h100", "16M", "ring", ""),
    ] {
        let job = format!("{} -c 0 {flags}", all_reduce(system, size, algorithm));
        let [seconds, gain] = medians(3, || {
            let one = Run::of(&job)?.used;
            let two = Run::of(&format!("{job} --threads 2"))?.used;
            if one.output != two.output {
                return Err(format!("nvlsim {job} differs on two threads").into());
            }
            Ok([one.wall_seconds, one.wall_seconds / two.wall_seconds])
        })?;
        let what = if flags.is_empty() { "" } else { " with faults" };
        println!(
            "{system}, {size}, {algorithm}{what}: {seconds:.1} s on one thread, {gain:.2} times as \
             fast on two, with the same bytes"
        );
    }
    for size in ["1K", "128K", "1M"] {
        let job = format!("collective all-reduce --system dgx-h100 -b {size} -e {size} -c 0");
        let [seconds, ratio] = medians(31, || {
            let one = nvlsim(&format!("{job} --threads 1"))?.wall_seconds;
            Ok([one, nvlsim(&job)?.wall_seconds / one])
        })?;
        println!(
            "dgx-h100, {size}: {:.0} ms on one thread, {ratio:.2} times that by default",
            seconds * 1e3
        );
    }
    Ok(())
}

fn cost() -> Outcome<()> {
    let [small, large, ratio] = medians(3, || {
        let small =
            Run::of(&format!("{} -c 0", all_reduce("dgx-h100", "16M", "nvls")))?.ns_per_hop();
        let large =
            Run::of(&format!("{} -c 0", all_reduce("gb200-nvl576", "1M", "nvls")))?.ns_per_hop();
        Ok([small, large, large / small])
    })?;
    println!(
        "a packet hop: {small:.0} ns on dgx-h100, {large:.0} on gb200-nvl576, {ratio:.2} times as much"
    );

    let [time, short_mb, long_mb] = medians(3, || {
        let short = Run::of(&format!("{BENCHMARK} --set workload.cycles=1000000"))?.used;
        let long = Run::of(&format!("{BENCHMARK} --set workload.cycles=10000000"))?.used;
        Ok([long.seconds / short.seconds, short.peak_mb, long.peak_mb])
    })?;
    println!(
        "ten times the cycles: {time:.1} times the CPU, {long_mb:.1} MB against {short_mb:.1}"
    );

    // The difference between two sizes leaves out building the fabric and reporting on it.
    let further_seconds = |system: &str| -> Outcome<f64> {
        let seconds = |size| -> Outcome<f64> {
            let job = all_reduce(system, size, "ring");
            Ok(Run::of(&format!("{job} -c 0 -g 2"))?.used.seconds)
        };
        Ok(seconds("128M")? - seconds("1M")?)
    };
    let [ratio] =
        medians(3, || Ok([further_seconds("gb200-nvl576")? / further_seconds("dgx-b200")?]))?;
    println!("2 busy GPUs among 576: {ratio:.2} times the CPU that they take among 8");
    Ok(())
}

/// Without `--json`, whose millions of counters would be much of the cost.
fn scale() -> Outcome<()> {
    let checked =
        "run --system gb200-nvl576 --set workload={kind='collective',size='1MiB',check=true}";
    let uniform = "run --system gb200-nvl576 --set topology={gpus=4096,gpus_per_node=64} \
        --set switch.ports=128 \
        --set workload={kind='synthetic',load=0.3,warmup_cycles=0,cycles=4000,check=false}";
    for (name, job) in [
        ("gb200-nvl576, checked 1 MiB all-reduce", checked),
        ("4,096 GPUs, uniform traffic", uniform),
    ] {
        println!("{name}: {}", usage(&nvlsim(&format!("{job} --threads 2"))?));
    }
    Ok(())
}

fn bits() -> Outcome<()> {
    let stream = "workload={kind='synthetic',load=0.9,warmup_cycles=100,cycles=20000,check=true}";
    for fec in ["none", "rs544"] {
        let job = format!(
            "run --system dgx-h100 --set link={{fidelity='bit',fec='{fec}'}} --set {stream}"
        );
        let [flits, busy, gain] = medians(3, || {
            let (run, two) = (Run::of(&job)?, Run::of(&format!("{job} --threads 2"))?);
            let rate = |counter| run.total("", counter) / run.used.seconds / 1e6;
            Ok([
                rate(".pcs_rx.flits"),
                rate(".tx.flits"),
                run.used.wall_seconds / two.used.wall_seconds,
            ])
        })?;
        println!(
            "link.fec={fec}: {flits:.2} M flits/s, of which {busy:.2} M are not idle; {gain:.2} times \
             as fast on two threads"
        );
    }
    Ok(())
}

/// A user's whole job, on two cores: every size, the small ones checked and the large extrapolated.
fn sweeps() -> Outcome<()> {
    for (system, algorithm) in
        [("dgx-h100", "auto"), ("gb200-nvl72", "auto"), ("gb200-nvl72", "ring")]
    {
        let arguments = format!(
            "collective all-reduce --system {system} --algo {algorithm} -b 8 -e 8G -f 2 --threads 2"
        );
        let used = nvlsim(&arguments)?;
        println!("{system}, all-reduce from 8 B to 8 GiB, {algorithm}: {}", usage(&used));
    }
    Ok(())
}

fn usage(Measured { seconds, wall_seconds, peak_mb, .. }: &Measured) -> String {
    format!("{wall_seconds:.0} s, {seconds:.0} s of CPU, {peak_mb:.0} MB")
}

fn main() -> Outcome<()> {
    // Cargo adds `--bench`.
    let mut names = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with('-')));
    let all = PARTS.map(|(name, _)| name);
    if let Some(name) = names.iter().find(|name| !all.contains(&name.as_str())) {
        return Err(format!("there is no part `{name}`; use any of: {}", all.join(", ")).into());
    }
    if names.is_empty() {
        names = all.map(str::to_owned).into();
    }
    for (name, part) in PARTS.iter().filter(|(name, _)| names.iter().any(|it| it == name)) {
        println!("== {name}");
        part()?;
    }
    Ok(())
}
