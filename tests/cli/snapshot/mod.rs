//! `nvlsim snapshot`.

mod diffs;
mod files;
mod folders;
mod graphs;
mod reports;

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{folder, nvlsim, text};

const SYNTHETIC: &str = "system = 'crossbar'\nswitch.ports = 4\n\
    workload = { kind = 'synthetic', load = 0.5, warmup_cycles = 100, cycles = 1000 }\n";

/// A folder of scenarios, which is the current folder of each command.
struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        Self(folder(files))
    }

    fn recorded(files: &[(&str, &str)]) -> Self {
        let project = Self::new(files);
        project.says("update .", 0, &["created"]);
        project
    }

    /// What `nvlsim snapshot ARGUMENTS` prints on both streams, with each run of spaces as one.
    #[track_caller]
    fn says(&self, arguments: &str, status: i32, words: &[&str]) -> String {
        let output = nvlsim(&self.0, &format!("snapshot {arguments}"));
        let all = text([output.stdout, output.stderr].concat());
        let lines = all.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        let said: String = lines.map(|line| line + "\n").collect();
        assert_eq!(output.status.code(), Some(status), "{arguments}:\n{all}");
        for word in words {
            assert!(said.contains(word), "{arguments}: no {word:?} in:\n{all}");
        }
        said
    }

    fn json(&self, arguments: &str) -> Value {
        let output = nvlsim(&self.0, &format!("snapshot {arguments} --json"));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    #[track_caller]
    fn replace(&self, name: &str, from: &str, to: &str) {
        let before = self.read(name);
        assert!(before.contains(from), "no {from:?} in:\n{before}");
        self.write(name, before.replacen(from, to, 1));
    }

    /// Puts `line` in place of the one that sets `key`.
    #[track_caller]
    fn replace_line(&self, name: &str, key: &str, line: &str) {
        let before = self.read(name);
        let old = before.lines().find(|it| it.starts_with(&format!("{key} = "))).unwrap();
        self.replace(name, &format!("\n{old}\n"), &format!("\n{line}\n"));
    }
}
