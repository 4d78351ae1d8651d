//! Files that are whole or absent, whenever the program is killed.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// Replaces the file at `path`, or the one that a link there points to. A device or a pipe, such
/// as `/dev/stdout`, is written to in place.
pub(super) fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let path = path.as_ref();
    if is_stream(path) {
        return open_stream(path)?.write_all(bytes.as_ref());
    }
    replace(&followed(path), |file| file.write_all(bytes.as_ref()))
}

/// Replaces whatever has the name `path`, a link too, with what `fill` writes.
pub(super) fn replace(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let (temporary, mut file) = create_beside(path)?;
    let filled = fill(&mut file);
    drop(file);
    filled.and_then(|()| fs::rename(&temporary, path)).inspect_err(|_| {
        _ = fs::remove_file(&temporary);
    })
}

/// Fails if [`write`] would, and changes nothing.
pub(super) fn check_writable(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    if path.is_dir() {
        return Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder"));
    }
    if is_stream(path) {
        return Ok(());
    }
    fs::remove_file(create_beside(&followed(path))?.0)
}

/// A file that is written bit by bit, and takes the place that [`write`] would give it only when it is
/// committed.
pub(super) struct Draft {
    file: File,
    /// Its temporary name and its final one. A device or a pipe has neither.
    names: Option<(PathBuf, PathBuf)>,
}

impl Draft {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        check_writable(path)?;
        if is_stream(path) {
            return Ok(Self { file: open_stream(path)?, names: None });
        }
        let path = followed(path);
        let (temporary, file) = create_beside(&path)?;
        Ok(Self { file, names: Some((temporary, path)) })
    }

    pub(super) fn commit(mut self) -> io::Result<()> {
        self.names.iter().try_for_each(|(temporary, path)| fs::rename(temporary, path))?;
        self.names = None;
        Ok(())
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some((temporary, _)) = &self.names {
            _ = fs::remove_file(temporary);
        }
    }
}

pub(super) fn is_stream(path: &Path) -> bool {
    standard_stream(path).is_some()
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn open_stream(path: &Path) -> io::Result<File> {
    standard_stream(path).unwrap_or_else(|| File::create(path))
}

/// Standard output or error, if `path` names it. It may lead to a log, which opening it anew would
/// empty, and a rename replace.
#[cfg(unix)]
fn standard_stream(path: &Path) -> Option<io::Result<File>> {
    use std::os::fd::AsFd;
    let copy = match path.to_str()? {
        "/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1" => {
            io::stdout().as_fd().try_clone_to_owned()
        }
        "/dev/stderr" | "/dev/fd/2" | "/proc/self/fd/2" => {
            io::stderr().as_fd().try_clone_to_owned()
        }
        _ => return None,
    };
    Some(copy.map(File::from))
}

#[cfg(not(unix))]
fn standard_stream(_: &Path) -> Option<io::Result<File>> {
    None
}

/// In any letter case.
pub(super) fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn followed(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// A new file in the same folder. Processes on several hosts may have the same id.
fn create_beside(path: &Path) -> io::Result<(PathBuf, File)> {
    if path.file_name().is_none() || path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not the name of a file"));
    }
    let mut attempt = 0u64;
    loop {
        let temporary =
            path.with_file_name(format!(".nvlsim-{}-{attempt}.tmp", std::process::id()));
        match File::create_new(&temporary) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
            created => return Ok((temporary, created?)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        check_writable(&path).unwrap();
        write(&path, "old").unwrap();
        let half = |file: &mut File| file.write_all(b"ne").and(Err(io::Error::other("full")));
        replace(&path, half).unwrap_err();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        check_writable(&folder).unwrap_err();
        check_writable(folder.path().join("absent/a")).unwrap_err();
    }
}
