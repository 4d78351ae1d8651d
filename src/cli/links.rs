//! `nvlsim links`: each link's state, rate and counters after a run, in the words of `nvidia-smi nvlink`.

use std::io::{self, Write};

use nvlsim::Report;

use super::page::Page;
use super::{Outcome, run};

pub(super) fn run(args: &run::Args, out: &mut impl Write) -> Outcome {
    let more = |page: Page, report: &_| page.listing("Links", |out| table(out, report));
    args.simulate(&args.config()?, out, |out, _, report| table(out, report), more)
}

fn table(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let counters: std::collections::BTreeMap<&str, u64> =
        report.counters.iter().map(|(path, count)| (path.as_str(), *count)).collect();
    writeln!(
        out,
        "{:<12} {:<12} {:<13} {:>5} {:>8} {:>12} {:>12} {:>13} {:>15} {:>10}  CRC Errors by lane",
        "Link",
        "Remote",
        "State",
        "Lanes",
        "GB/s",
        "Raw Tx KiB",
        "Raw Rx KiB",
        "Replay Errors",
        "Recovery Errors",
        "CRC Errors"
    )?;
    for link in &report.links {
        let count =
            |path: &str, name: &str| counters.get(format!("{path}.{name}").as_str()).copied();
        let own = |name| count(&link.path, name).unwrap_or(0);
        let kib = |path| {
            let flits = ["tx.flits", "tx.replay_flits", "tx.control_flits"]
                .map(|name| count(path, name).unwrap_or(0));
            flits.iter().sum::<u64>() * u64::from(link.flit_bytes) / 1024
        };
        let lanes = (0..).map_while(|lane| count(&link.path, &format!("rx.lane{lane}.crc_errors")));
        writeln!(
            out,
            "{:<12} {:<12} {:<13} {:>5} {:>8.3} {:>12} {:>12} {:>13} {:>15} {:>10}  {}",
            link.path,
            link.remote,
            link.state,
            link.lanes,
            link.raw_gbs,
            kib(&link.path),
            kib(&link.remote),
            own("tx.replays"),
            own("recoveries"),
            own("rx.crc_errors"),
            lanes.map(|errors| errors.to_string()).collect::<Vec<_>>().join(" "),
        )?;
    }
    Ok(())
}
