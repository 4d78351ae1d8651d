//! Runs the program in a folder, and reads how it ended.

use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const COLLECTIVE: &str =
    "system = \"dgx-h100\"\n[workload]\nkind = \"collective\"\nsize = 64\n";
/// A graph whose `sum` outlasts `backward`, and in which gpu3 has no transfer.
pub const STEP: &str = r#"
system = "dgx-h100"
topology = { gpus = 4, links = [2] }
workload.kind = "graph"
group = [{ name = "<i>three", gpus = [0, 1, 2] }]
op = [
  { name = "forward", compute = "20us" },
  { name = "sum", after = "forward", collective = "all-reduce", size = "3KiB", group = "<i>three", repeat = 3 },
  { name = "backward", after = "forward", compute = "5us", stream = 1 },
  { name = "host", after = "sum", delay = "2us" },
  { name = "\u001b[2J\n", after = "host", send = [1, 0], size = "1KiB" },
]
"#;

/// A graph of `count` like collectives with a name each, and a thousand times as many short computes.
pub fn long_step(count: usize) -> String {
    let op = |it| format!("[[op]]\nname = 'sum{it}'\ncollective = 'all-reduce'\nsize = 64\n");
    let start = STEP.split_once("group = ").unwrap().0;
    let ops: String = (0..count).map(op).collect();
    format!("{start}{ops}[[op]]\ncompute = '2ns'\nrepeat = {}\n", 1000 * count)
}

pub fn nvlsim(folder: impl AsRef<Path>, arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_nvlsim"))
        .current_dir(&folder)
        .args(arguments.split_whitespace())
        .output()
        .unwrap()
}

pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

pub fn success(folder: impl AsRef<Path>, arguments: &str) -> String {
    let output = nvlsim(folder, arguments);
    assert!(output.status.success(), "{arguments}: {}", text(output.stderr));
    text(output.stdout)
}

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }
    folder
}

#[track_caller]
pub fn assert_ends(output: Output, status: i32, words: &[&str]) {
    let errors = text(output.stderr);
    assert!(
        output.status.code() == Some(status) && words.iter().all(|word| errors.contains(word)),
        "{words:?}: {errors}"
    );
}
