//! A sweep's folder. Any number of processes may use it at once.
//!
//! A saved point is named by a hash of all that decides it, so two writers of one name write the
//! same bytes. Only the tables and the page, which belong to one study, are written under a lock.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use crate::cli::{Failure, atomic};

/// The version of the folder's format.
pub(super) const FORMAT: u32 = 1;
/// The file that makes a folder a sweep's.
const MARK: &str = "nvlsim-sweep";
const POINTS: &str = "points";
pub(super) const RESULTS: &str = "results.csv";
pub(super) const SUMMARY: &str = "summary.csv";
pub(super) const PAGE: &str = "report.html";
pub(super) const PLOT: &str = "plot.svg";

/// The name of something saved.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id(u128);

impl Id {
    pub(super) fn of(parts: &[&str]) -> Self {
        Self(XxHash3_128::oneshot(parts.join("\0").as_bytes()))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

#[derive(Serialize, Deserialize)]
struct Saved<T> {
    format: u32,
    /// A hash of the id and the contents, by which a damaged or misplaced file is known.
    check: String,
    contents: T,
}

fn checksum(id: Id, contents: &impl Serialize) -> serde_json::Result<String> {
    Ok(Id::of(&[&id.to_string(), &serde_json::to_string(contents)?]).to_string())
}

pub(super) struct Folder {
    pub(super) path: PathBuf,
}

impl Folder {
    /// Refuses a folder that holds anything and is not a sweep's. It changes nothing.
    pub(super) fn check(path: &Path) -> Result<(), Failure> {
        let remedy = "name a new or empty folder, or that of an earlier sweep";
        let refuse = |problem: &str| Err(refusal(path, problem, remedy));
        // The mark is a sweep's first file, so it is looked for after the others are.
        let is_empty = match fs::read_dir(path) {
            Ok(mut entries) => entries.next().is_none(),
            Err(error) if error.kind() == ErrorKind::NotFound => true,
            Err(_) if path.is_file() => return refuse("is a file"),
            Err(error) => return refuse(&format!("cannot be read: {error}")),
        };
        let mut found = String::new();
        let mark = Some(path.join(MARK)).filter(|mark| mark.is_file());
        let read = mark.map(|mark| File::open(mark)?.take(100).read_to_string(&mut found));
        match read {
            None if is_empty => Ok(()),
            Some(Ok(_)) if found == mark_text() => Ok(()),
            // A sweep is making the mark, or was killed at it.
            Some(Ok(_)) if found.is_empty() && fs::read_dir(path)?.count() == 1 => Ok(()),
            Some(Ok(_))
                if found.is_empty() && fs::read_to_string(path.join(MARK))? == mark_text() =>
            {
                Ok(())
            }
            Some(Ok(_)) if found.starts_with("nvlsim sweep, format") => {
                refuse(&format!("is a sweep's folder in another format than {FORMAT}"))
            }
            _ => refuse("is not empty, and no sweep made it"),
        }
    }

    /// Creates the folder if need be, and makes sure that it can be written to.
    pub(super) fn open(path: &Path) -> Result<Self, Failure> {
        Self::check(path)?;
        let folder = Self { path: path.to_owned() };
        let claim = || {
            fs::create_dir_all(path)?;
            // In place, because it is also the lock.
            folder.mark()?.write_all(mark_text().as_bytes())?;
            fs::create_dir_all(path.join(POINTS))?;
            atomic::check_writable(folder.file(Id(0)))?;
            [RESULTS, SUMMARY, PAGE, PLOT].iter().try_for_each(|name| {
                atomic::check_writable(path.join(name)).map_err(about(Path::new(name)))
            })
        };
        claim().map_err(|error: io::Error| {
            refusal(path, &format!("cannot be written: {error}"), "name another folder")
        })?;
        Ok(folder)
    }

    fn mark(&self) -> io::Result<File> {
        File::options().write(true).create(true).truncate(false).open(self.path.join(MARK))
    }

    fn file(&self, id: Id) -> PathBuf {
        self.path.join(POINTS).join(format!("{id}.json"))
    }

    pub(super) fn save(&self, id: Id, contents: &impl Serialize) -> io::Result<()> {
        let saved = Saved { format: FORMAT, check: checksum(id, contents)?, contents };
        let (path, text) = (self.file(id), serde_json::to_string(&saved)? + "\n");
        atomic::replace(&path, |file| file.write_all(text.as_bytes())).map_err(about(&path))
    }

    /// What was saved under `id`, if it is there and whole.
    pub(super) fn load<T: Serialize + DeserializeOwned>(&self, id: Id) -> Option<T> {
        let saved: Saved<T> = serde_json::from_slice(&fs::read(self.file(id)).ok()?).ok()?;
        let is_whole =
            saved.format == FORMAT && saved.check == checksum(id, &saved.contents).ok()?;
        is_whole.then_some(saved.contents)
    }

    /// The ids that have a file, whole or not, and whichever host wrote it.
    pub(super) fn saved(&self) -> BTreeSet<String> {
        // An NFS client trusts its old listing for up to a minute, unless it writes to the folder.
        _ = atomic::check_writable(self.file(Id(0)));
        let entries = fs::read_dir(self.path.join(POINTS)).into_iter().flatten().flatten();
        let id =
            |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.into());
        entries.filter_map(id).collect()
    }

    /// Keeps other sweeps from writing tables until what it returns is dropped. Some clusters' file
    /// systems have no locks; there each file is still whole.
    pub(super) fn lock(&self) -> io::Result<File> {
        let mark = self.mark()?;
        _ = mark.lock();
        Ok(mark)
    }

    /// Removes the tables and the page, so that an interrupted sweep leaves none that are out of date.
    pub(super) fn withdraw_results(&self) -> io::Result<()> {
        let _lock = self.lock()?;
        for path in [RESULTS, SUMMARY, PAGE, PLOT].map(|name| self.path.join(name)) {
            match fs::remove_file(&path) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(about(&path)(error));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn write(
        &self,
        name: &str,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        let path = self.path.join(name);
        atomic::replace(&path, fill).map_err(about(&path))
    }
}

fn mark_text() -> String {
    format!("nvlsim sweep, format {FORMAT}\n")
}

fn refusal(path: &Path, problem: &str, remedy: &str) -> Failure {
    Failure::bad_input(&format!("--out {}", path.display()), problem, remedy)
}

fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
