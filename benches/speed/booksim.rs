//! BookSim 2 on the benchmark's crossbar.

use std::process::Command;

use crate::Outcome;
use crate::measure::measure;

/// BookSim's settings for the same crossbar, less the packet size.
const SETTINGS: &str = "topology=fly k=64 n=1 routing_function=dest_tag num_vcs=1 \
    vc_buf_size=256 vc_allocator=islip sw_allocator=islip routing_delay=0 vc_alloc_delay=1 \
    sw_alloc_delay=1 st_final_delay=1 speculative=1 hold_switch_for_packet=1 traffic=uniform \
    injection_rate_uses_flits=1 injection_rate=0.5 sim_type=throughput warmup_periods=1 \
    sample_period=10000 max_samples=3 latency_thres=-1.0 deadlock_warn_timeout=100000";

/// The cycles per CPU second of the executable that `BOOKSIM` names. Not a number if it names none.
pub fn cycle_rate(packet_flits: u32) -> Outcome<f64> {
    let Some(program) = std::env::var_os("BOOKSIM").filter(|program| !program.is_empty()) else {
        return Ok(f64::NAN);
    };
    let settings = SETTINGS.split_whitespace().map(|setting| format!("{setting};\n"));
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
