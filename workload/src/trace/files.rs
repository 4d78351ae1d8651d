//! Finds a trace's files from what a user types.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::recording::MAX_RANKS;
use super::{Error, Format, input};

impl Format {
    /// The files that `path` names, starting from `folder`: a file, the traces in a folder, the matches
    /// of a glob, or the files `PATH.0.et`, `PATH.1.et` and so on of a Chakra prefix.
    pub fn files(self, folder: &Path, path: &str) -> Result<Vec<PathBuf>, Error> {
        let whole = folder.join(path);
        let (mut found, problem, remedy) = if path.is_empty() {
            (Vec::new(), "the path is empty", "name a file, a folder or a glob".to_owned())
        } else if whole.exists() && !whole.is_dir() {
            return Ok(vec![whole]);
        } else if let Some(ranks) = self.with_prefix(&whole).filter(|ranks| !ranks.is_empty()) {
            (ranks, "", String::new())
        } else if whole.is_dir() {
            let found = list(&whole, |name| self.is_usual(name));
            let found = found.map_err(|error| error.within(&whole.to_string_lossy()))?;
            let remedy = format!("name the files with a glob, such as \"{}/rank*\"", path);
            (found, self.lack(), super::error::printable(&remedy))
        } else if path.contains(WILDCARDS) {
            (matches(folder, path)?, "matches no file", RELATIVE.to_owned())
        } else if self == Self::Chakra {
            (Vec::new(), "no such file or folder, nor one with `.0.et` added", RELATIVE.to_owned())
        } else {
            (Vec::new(), "no such file or folder", RELATIVE.to_owned())
        };
        found.sort();
        // `gunzip -k` leaves both.
        let plain = found.clone();
        found.retain(|file| {
            file.extension().is_none_or(|it| it != "gz")
                || plain.binary_search(&file.with_extension("")).is_err()
        });
        match found.len() {
            0 => Err(Error::new(problem, remedy)),
            1..=MAX_RANKS => Ok(found),
            _ => Err(Error::new(format!("has over {MAX_RANKS} files"), "name those of one run")),
        }
        .map_err(|error| error.within(&whole.to_string_lossy()))
    }

    /// A path that names by itself the files that `path` names from `folder`.
    pub fn path_from(folder: &Path, path: &str) -> PathBuf {
        let whole = folder.join(path);
        if whole.exists() || !path.contains(WILDCARDS) {
            return whole;
        }
        Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(path)
    }

    fn with_prefix(self, prefix: &Path) -> Option<Vec<PathBuf>> {
        let stem = prefix.file_name().filter(|_| self == Self::Chakra)?.to_str()?;
        let is_rank = |name: &str| {
            let rest = name.strip_prefix(stem.trim_end_matches('.'))?.strip_prefix('.')?;
            rest.trim_end_matches(".gz").strip_suffix(".et")?.parse::<u32>().ok()
        };
        list(prefix.parent()?, |name| is_rank(name).is_some()).ok()
    }

    /// Whether a file of this name in a folder is taken for a trace.
    fn is_usual(self, name: &str) -> bool {
        let name = name.to_lowercase();
        let name = name.trim_end_matches(".gz");
        match self {
            Self::Chakra => name.ends_with(".et"),
            Self::PyTorch => name.ends_with(".json"),
            Self::NcclLog => [".log", ".out", ".err", ".txt"].iter().any(|it| name.contains(it)),
        }
    }

    fn lack(self) -> &'static str {
        match self {
            Self::Chakra => "has no `.et` file",
            Self::PyTorch => "has no `.json` file",
            Self::NcclLog => "has no `.log`, `.out`, `.err` or `.txt` file",
        }
    }
}

const WILDCARDS: [char; 3] = ['*', '?', '['];
const RELATIVE: &str = "check the spelling; a path starts from the file that gives it";

/// Hidden files are left out, such as the `._` twins that macOS puts in archives.
fn list(folder: &Path, keep: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>, Error> {
    let mut found = Vec::new();
    for entry in fs::read_dir(Path::new(".").join(folder))? {
        let name = entry?.file_name();
        let (text, path) = (name.to_string_lossy(), folder.join(&name));
        if !text.starts_with('.') && keep(&text) && path.is_file() {
            found.push(path);
        }
    }
    Ok(found)
}

fn matches(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, Error> {
    let whole = Format::path_from(folder, pattern);
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    let paths = glob::glob_with(&whole.to_string_lossy(), options).map_err(|error| {
        Error::new(format!("{pattern}: {}", error.msg), "write a glob such as \"rank*.json\"")
    })?;
    Ok(paths.flatten().filter(|path| path.is_file()).take(2 * MAX_RANKS + 1).collect())
}

/// Refuses at once what is too large even before unpacking.
pub(super) fn check_size(files: &[PathBuf]) -> Result<(), Error> {
    let mut sum = 0u64;
    files.iter().try_for_each(|file| {
        sum = sum.saturating_add(file.metadata().map_or(0, |it| it.len()));
        input::check_size(sum).map_err(|error| error.within(&file.to_string_lossy()))
    })
}

pub(super) fn open(path: &Path) -> Result<(String, File), Error> {
    let name = path.to_string_lossy().into_owned();
    let file = File::open(path).map_err(|error| Error::from(error).within(&name))?;
    Ok((name, file))
}
