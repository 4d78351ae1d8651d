//! The guard on speed, which `make instructions` runs: instructions per packet under callgrind.
//!
//! A count does not depend on a quiet machine. Each case runs at two lengths, and the difference
//! leaves out building the fabric and reporting on it.

use std::ops::ControlFlow;
use std::process::{Command, ExitCode};

use nvlsim_fabric::{Fabric, Scenario};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// A count may rise by this share.
const MARGIN: f64 = 0.1;

const CROSSBAR: &str = "system=crossbar workload={kind='synthetic',load=0.5,warmup_cycles=0}";
const ALL_REDUCE: &str =
    "system=dgx-h100 workload={kind='collective',protocol='simple',exact=true}";

struct Case {
    name: &'static str,
    settings: [&'static str; 2],
    /// A setting for the short run, and one for the long.
    lengths: [&'static str; 2],
    /// The count on x86-64 with Rust 1.95.
    accepted: f64,
}

const CASES: [Case; 5] = [
    Case {
        name: "crossbar, 17 flits",
        settings: [CROSSBAR, "workload.packet_flits=17"],
        lengths: ["workload.cycles=10000", "workload.cycles=60000"],
        accepted: 2253.0,
    },
    Case {
        name: "crossbar, 1 flit",
        settings: [CROSSBAR, "workload.packet_flits=1"],
        lengths: ["workload.cycles=1000", "workload.cycles=4000"],
        accepted: 1859.0,
    },
    Case {
        name: "dgx-h100, ring",
        settings: [ALL_REDUCE, "workload.algorithm=ring"],
        lengths: ["workload.size=1MiB", "workload.size=2MiB"],
        accepted: 3345.0,
    },
    Case {
        name: "dgx-h100, in-switch",
        settings: [ALL_REDUCE, "workload.algorithm=nvls"],
        lengths: ["workload.size=1MiB", "workload.size=2MiB"],
        accepted: 3238.0,
    },
    Case {
        name: "crossbar, bit-true",
        settings: [CROSSBAR, "switch.ports=4 link={fidelity='bit',latency='100ns'}"],
        lengths: ["workload.cycles=2000", "workload.cycles=12000"],
        accepted: 39092.0,
    },
];

/// Runs `settings`, and prints the packets sent.
fn simulate(settings: &[String]) -> Outcome<()> {
    let scenario = settings.iter().try_fold(Scenario::new(), |it, setting| it.set(setting))?;
    let config = scenario.set("workload.check=false")?.resolve()?.brief();
    let report = Fabric::new(&config).run(|_| ControlFlow::Continue(()));
    let packets = report.number("packets").filter(|_| report.passed());
    println!("{}", packets.ok_or_else(|| report.messages.join("\n"))?);
    Ok(())
}

/// The instructions and the packets of one run.
fn count(case: &Case, length: &str) -> Outcome<(f64, f64)> {
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--callgrind-out-file=/dev/null"])
        .arg(std::env::current_exe()?)
        .args(case.settings.iter().flat_map(|settings| settings.split(' ')).chain([length]))
        .output()
        .map_err(|error| format!("cannot start valgrind: {error}; install it"))?;
    let (packets, log) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    let collected = log.lines().find_map(|line| line.split("Collected :").nth(1));
    let instructions = collected.filter(|_| output.status.success()).ok_or(log.as_str())?;
    Ok((instructions.trim().parse()?, packets.trim().parse()?))
}

/// Prints each case's count, and says whether all are within the margin.
fn guard() -> Outcome<bool> {
    let mut all_hold = true;
    for case in &CASES {
        let (short, long) = (count(case, case.lengths[0])?, count(case, case.lengths[1])?);
        let per_packet = (long.0 - short.0) / (long.1 - short.1);
        let rise = per_packet / case.accepted - 1.0;
        let holds = rise <= MARGIN;
        let verdict = if holds { "ok" } else { "TOO MANY" };
        println!(
            "{:20} {per_packet:6.0} instructions a packet, {:+5.1}%  {verdict}",
            case.name,
            rise * 100.0
        );
        all_hold &= holds;
    }
    if !all_hold {
        eprintln!(
            "error: a count has risen too far\nhelp: find the cause, or accept the count in {}",
            file!()
        );
    }
    Ok(all_hold)
}

fn main() -> Outcome<ExitCode> {
    let settings = Vec::from_iter(std::env::args().skip(1));
    let passed = if settings.is_empty() { guard()? } else { simulate(&settings).map(|()| true)? };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
