//! Runs the program in a folder, and reads how it ended.

use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const COLLECTIVE: &str =
    "system = \"dgx-h100\"\n[workload]\nkind = \"collective\"\nsize = 64\n";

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
