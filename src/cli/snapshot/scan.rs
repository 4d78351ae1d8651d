//! Finds the scenarios and the orphan snapshots that a command's paths name.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use nvlsim::Scenario;

use super::file::{self, EXTENSION};
use crate::cli::atomic::has_extension;
use crate::cli::options::POLICIES;

/// Tables that only a scenario has a use for.
const SCENARIO_TABLES: [&str; 6] =
    ["workload", "expect", "sweep", "snapshot", "step", "background"];

/// How the names start of what macOS and Emacs leave beside a file, with that file's extension.
const LITTER: [&[u8]; 2] = [b"._", b".#"];

/// What a path turned out to be.
pub(super) enum Found {
    /// A scenario, or a file that is too broken to be told from one.
    Scenario,
    /// A snapshot without its scenario.
    Orphan,
    /// Another kind of TOML file, in words.
    Skipped(&'static str),
    /// A folder with no scenario in it.
    Empty,
    /// It cannot be used, for this reason.
    Unusable(String),
}

/// Everything that `paths` name, once each: in their order, and sorted within a folder.
pub(super) fn scan(paths: &[PathBuf]) -> Vec<(PathBuf, Found)> {
    let mut all = Vec::new();
    for path in paths {
        if path.is_dir() {
            let found = folder(path);
            if !found.values().any(|it| matches!(it, Found::Scenario | Found::Unusable(_))) {
                all.push((path.clone(), Found::Empty));
            }
            all.extend(found);
        } else {
            all.push(named(path));
        }
    }
    // A file that is named counts as a scenario, even if a scan of its folder skipped it.
    let (mut kept, skipped): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(_, found)| !matches!(found, Found::Skipped(_)));
    kept.extend(skipped);
    let mut seen = BTreeSet::new();
    kept.retain(|(path, _)| seen.insert(identity(path)));
    kept
}

/// The same for every way to a file's folder. A link to a file is another file, with its own snapshot.
fn identity(path: &Path) -> PathBuf {
    let folder = Path::new(".").join(path).parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or_else(|| path.to_owned(), |(folder, name)| folder.join(name))
}

/// Whether `path` has the name of a scenario or of a snapshot.
pub(super) fn is_input(path: &Path) -> bool {
    has_extension(path, "toml") || has_extension(path, EXTENSION)
}

fn unusable(path: &Path, problem: &str, remedy: &str) -> Found {
    Found::Unusable(format!("{}: {problem}\nhelp: {remedy}", path.display()))
}

fn unreadable(path: &Path, error: &io::Error) -> Found {
    unusable(path, &format!("cannot be read: {error}"), "check the path and its permissions")
}

/// The scenario that a snapshot belongs to.
fn scenario_of(snapshot: &Path) -> Option<PathBuf> {
    let mut paths = ["toml", "TOML"].into_iter().map(|it| snapshot.with_extension(it));
    paths.find(|path| path.symlink_metadata().is_ok())
}

/// A file on the command line. A snapshot stands for its scenario.
fn named(path: &Path) -> (PathBuf, Found) {
    let found = match scenario_of(path).filter(|_| has_extension(path, EXTENSION)) {
        Some(scenario) => return (scenario, Found::Scenario),
        None if !path.exists() => {
            unusable(path, "no such file or folder", "check the path and its spelling")
        }
        None if has_extension(path, EXTENSION) => Found::Orphan,
        None if has_extension(path, "toml") && path.is_file() => Found::Scenario,
        None => unusable(path, "is not a scenario", "name a folder, or a file that ends in .toml"),
    };
    (path.to_owned(), found)
}

/// Hidden folders and caches, such as Cargo's `target`, are not entered.
fn folder(root: &Path) -> BTreeMap<PathBuf, Found> {
    let (mut found, mut visited) = (BTreeMap::new(), BTreeSet::new());
    let mut waiting = VecDeque::from([root.to_owned()]);
    while let Some(folder) = waiting.pop_front() {
        let (real, paths) = match list(&folder) {
            Ok(listed) => listed,
            Err(error) => {
                found.insert(folder.clone(), unreadable(&folder, &error));
                continue;
            }
        };
        if !visited.insert(real.clone()) {
            continue;
        }
        for path in paths {
            let is_hidden = path.file_name().is_some_and(|it| it.as_encoded_bytes()[0] == b'.');
            if !path.is_dir() {
                found.extend(file(&path).map(|kind| (path, kind)));
            } else if is_hidden || path.join("CACHEDIR.TAG").exists() {
                continue;
            } else if !path.is_symlink() {
                waiting.push_front(path);
            } else if !path.canonicalize().is_ok_and(|target| real.starts_with(target)) {
                // Links come last, so that a folder goes by its own name. One that leads upwards is
                // a loop, and may lead out of the root.
                waiting.push_back(path);
            }
        }
    }
    found
}

/// A folder's real path, and what is in it.
fn list(folder: &Path) -> io::Result<(PathBuf, BTreeSet<PathBuf>)> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    Ok((folder.canonicalize()?, paths.collect::<io::Result<_>>()?))
}

fn file(path: &Path) -> Option<Found> {
    let name = path.file_name()?.as_encoded_bytes();
    if LITTER.iter().any(|start| name.starts_with(start)) {
        return None;
    }
    if has_extension(path, EXTENSION) {
        return scenario_of(path).is_none().then_some(Found::Orphan);
    }
    has_extension(path, "toml").then(|| match path.metadata() {
        Err(error) => unreadable(path, &error),
        Ok(metadata) if !metadata.is_file() => Found::Skipped("not a regular file"),
        Ok(_) if path.with_extension(EXTENSION).exists() => Found::Scenario,
        Ok(_) => other_kind(path).map_or(Found::Scenario, Found::Skipped),
    })
}

/// What a TOML file is, if it is surely no scenario.
fn other_kind(path: &Path) -> Option<&'static str> {
    let table: toml::Table = file::read_text(path).ok()?.parse().ok()?;
    let get = |key: &str| table.iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
    let has = |key: &str| get(key).is_some();
    if has("device") && !has("workload") {
        Some("a bench file")
    } else if SCENARIO_TABLES.iter().any(|key| has(key)) {
        None
    } else if get("system").is_some_and(|(_, name)| name.is_str()) || has("topology") {
        // Its system may bring the workload, and a misspelt `[workload]` is an error here.
        let scenario = Scenario::from_file(path).ok()?.with_policies(POLICIES.get()?);
        (!scenario.settings().ok()?.is_set_by_user("workload"))
            .then_some("a system file, with no workload")
    } else if has("bit_order") {
        Some("a protocol file")
    } else {
        Some("no system and no workload")
    }
}
