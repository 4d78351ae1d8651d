//! `nvlsim sweep`.

mod folder;
mod study;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Output};

use crate::harness::text;

const TRAFFIC: &str = "system = \"crossbar\"\nswitch.ports = 4\n\
    [workload]\nkind = \"synthetic\"\npacket_flits = 2\nwarmup_cycles = 50\ncycles = 400\n";

/// `nvlsim sweep s.toml --out out`, with more arguments.
fn command(folder: impl AsRef<Path>, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nvlsim"));
    command.current_dir(folder).args(["sweep", "s.toml", "--out", "out"]).args(arguments);
    command
}

fn sweep(folder: impl AsRef<Path>, arguments: &[&str]) -> Output {
    command(folder, arguments).output().unwrap()
}

/// Standard error of a sweep that succeeds.
#[track_caller]
fn notes(folder: impl AsRef<Path>, arguments: &[&str]) -> String {
    let output = sweep(folder, arguments);
    assert!(output.status.success(), "{arguments:?}: {}", text(output.stderr));
    text(output.stderr)
}

fn read(folder: impl AsRef<Path>, name: &str) -> String {
    std::fs::read_to_string(folder.as_ref().join("out").join(name)).unwrap()
}

fn column(folder: impl AsRef<Path>, file: &str, heading: &str) -> Vec<String> {
    let table = read(folder, file);
    let rows = csv::Reader::from_reader(table.as_bytes()).into_deserialize();
    rows.map(|row: csv::Result<BTreeMap<String, String>>| row.unwrap()[heading].clone()).collect()
}

fn numbers(folder: impl AsRef<Path>, file: &str, heading: &str) -> Vec<f64> {
    column(folder, file, heading).iter().map(|cell| cell.parse().unwrap()).collect()
}
