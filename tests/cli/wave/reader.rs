//! Reads a waveform of either format back, with readers that are not ours.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use fst_reader::{FstFilter, FstHierarchyEntry, FstReader, FstSignalValue};
use vcd::Command;

/// Each signal's width and changes. A value is its binary digits without leading zeros; X is left out.
#[derive(Debug, Default, PartialEq)]
pub struct Waves {
    pub signals: BTreeMap<String, (u32, Vec<(u64, String)>)>,
    pub end: u64,
}

impl Waves {
    pub fn read(path: &Path) -> Self {
        let input = BufReader::new(File::open(path).unwrap());
        if path.extension().unwrap() == "fst" {
            Self::from_fst(input)
        } else {
            Self::from_vcd(input)
        }
    }

    pub fn from_vcd(input: impl BufRead) -> Self {
        let (mut waves, mut scopes, mut paths) = (Self::default(), Vec::new(), HashMap::new());
        for command in vcd::Parser::new(input) {
            let (id, digits) = match command.unwrap() {
                Command::ChangeScalar(id, value) => (id, value.to_string()),
                Command::ChangeVector(id, value) => (id, value.to_string()),
                other => {
                    match other {
                        Command::ScopeDef(_, name) => scopes.push(name),
                        Command::Upscope => _ = scopes.pop(),
                        Command::VarDef(_, width, id, name, _) => {
                            paths.insert(id, waves.declare(&scopes, &name, width));
                        }
                        Command::Timestamp(time) => waves.end = time,
                        _ => {}
                    }
                    continue;
                }
            };
            waves.change(&paths[&id], waves.end, &digits);
        }
        waves
    }

    fn from_fst(input: BufReader<File>) -> Self {
        let mut reader = FstReader::open(input).unwrap();
        let (mut waves, mut scopes, mut paths) = (Self::default(), Vec::new(), Vec::new());
        let entry = |entry| match entry {
            FstHierarchyEntry::Scope { name, .. } => scopes.push(name),
            FstHierarchyEntry::UpScope => _ = scopes.pop(),
            FstHierarchyEntry::Var { name, length, .. } => {
                paths.push(waves.declare(&scopes, &name, length));
            }
            _ => {}
        };
        reader.read_hierarchy(entry).unwrap();
        waves.end = reader.get_header().end_time;
        let read = reader.read_signals(&FstFilter::all(), |time, signal, value| {
            let FstSignalValue::String(digits) = value else { return Err("a real number") };
            waves.change(&paths[signal.get_index()], time, str::from_utf8(digits).unwrap());
            Ok(())
        });
        read.unwrap();
        waves
    }

    fn declare(&mut self, scopes: &[String], name: &str, width: u32) -> String {
        let path = format!("{}.{name}", scopes.join("."));
        assert!(self.signals.insert(path.clone(), (width, Vec::new())).is_none(), "{path}");
        path
    }

    fn change(&mut self, path: &str, time: u64, digits: &str) {
        if !digits.contains('x') {
            let (_, changes) = self.signals.get_mut(path).unwrap();
            changes.push((time, digits.trim_start_matches('0').to_owned()));
        }
    }

    /// The changes of a signal of up to 128 bits.
    pub fn changes(&self, path: &str) -> Vec<(u64, u128)> {
        let number =
            |digits: &str| digits.bytes().fold(0, |it, digit| it << 1 | u128::from(digit & 1));
        self.signals[path].1.iter().map(|(time, digits)| (*time, number(digits))).collect()
    }

    pub fn values(&self, path: &str) -> Vec<u128> {
        self.changes(path).into_iter().map(|(_, value)| value).collect()
    }

    pub fn at(&self, path: &str, time: u64) -> u128 {
        self.changes(path).iter().rfind(|&&(from, _)| from <= time).unwrap().1
    }

    pub fn last(&self, path: &str) -> u128 {
        self.at(path, self.end)
    }

    /// For how long a signal has `value`.
    pub fn time_at(&self, path: &str, value: u128) -> u64 {
        let changes = self.changes(path);
        let ends = changes.iter().skip(1).map(|&(time, _)| time).chain([self.end]);
        changes.iter().zip(ends).filter(|(it, _)| it.1 == value).map(|(it, end)| end - it.0).sum()
    }
}
