//! Hashes the source, so that stored results can tell which model made them.

use std::io;
use std::path::Path;

use twox_hash::XxHash3_128;

/// Whatever can move a result.
const MODEL: &[&str] = &[
    "fabric/presets",
    "fabric/settings/src",
    "fabric/src",
    "link_layer/src",
    "rtl_model/src",
    "switch/src",
    "traffic/src",
    "verification/reference/src",
    "verification/src",
    "workload/src",
];
/// What else a sweep's stored points depend on.
const PROGRAM: &[&str] = &["Cargo.lock", "plot/src", "src/cli/page", "src/cli/sweep/record.rs"];

fn main() -> io::Result<()> {
    for (name, roots) in [("NVLSIM_MODEL", MODEL), ("NVLSIM_PROGRAM", PROGRAM)] {
        let mut text = Vec::new();
        // A packaged crate lacks the other crates' folders, and their versions are then fixed.
        for root in roots.iter().map(Path::new).filter(|root| root.exists()) {
            println!("cargo::rerun-if-changed={}", root.display());
            gather(root, &mut text)?;
        }
        println!("cargo::rustc-env={name}={:012x}", XxHash3_128::oneshot(&text) >> 80);
    }
    Ok(())
}

/// Leaves out what differs between checkouts: line ends, and the files of editors.
fn gather(path: &Path, text: &mut Vec<u8>) -> io::Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let kinds = [".rs", ".toml", ".lock", ".css", ".js", ".html"];
    if path.is_dir() {
        let entries = path.read_dir()?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        paths.iter().try_for_each(|path| gather(path, text))?;
    } else if !name.starts_with('.') && kinds.iter().any(|kind| name.ends_with(kind)) {
        text.extend(name.bytes());
        text.extend(std::fs::read(path)?.into_iter().filter(|&byte| byte != b'\r'));
    }
    Ok(())
}
