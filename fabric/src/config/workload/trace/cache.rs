//! The traces that were read last, so that the points of a sweep share one reading.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use nvlsim_workload::trace::{Error, Format, Trace};

const KEPT: usize = 4;
/// File systems count time so coarsely that a younger file could change and keep its stamp.
const SETTLED: Duration = Duration::from_secs(2);

/// A file's path, and its length and time. A pipe has neither, and can be read only once.
type Stamp = (PathBuf, Option<(u64, SystemTime)>);
type Key = (Format, Vec<Stamp>, Option<Stamp>);

/// The most recently used is last.
static TRACES: Mutex<Vec<(Key, Arc<Trace>)>> = Mutex::new(Vec::new());

pub(super) fn read(
    format: Format,
    files: &[PathBuf],
    groups: Option<&PathBuf>,
) -> Result<Arc<Trace>, Error> {
    let key: Key = (format, files.iter().map(stamp).collect(), groups.map(stamp));
    let mut times = key.1.iter().chain(&key.2).filter_map(|(_, stamp)| Some(stamp.as_ref()?.1));
    let age = |time: SystemTime| time.elapsed().unwrap_or_else(|ahead| ahead.duration());
    let is_settled = times.all(|time| age(time) > SETTLED);
    // The lock is held while reading, so that other threads wait for this reading and make none.
    let mut traces = TRACES.lock().unwrap_or_else(PoisonError::into_inner);
    let trace = match traces.iter().position(|(known, _)| *known == key) {
        Some(index) => traces.remove(index).1,
        None => Arc::new(Trace::read(format, files, groups)?),
    };
    if is_settled {
        if traces.len() == KEPT {
            traces.remove(0);
        }
        traces.push((key, trace.clone()));
    }
    Ok(trace)
}

fn stamp(path: &PathBuf) -> Stamp {
    let file = path.metadata().ok().filter(|it| it.is_file());
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.clone());
    (whole, file.and_then(|it| Some((it.len(), it.modified().ok()?))))
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};

    use super::*;

    #[test]
    fn a_trace_is_read_again_only_if_it_may_have_changed() {
        let folder = tempfile::tempdir().unwrap();
        let files = [folder.path().join("nccl.log")];
        let write = |count: u32, seconds_ago: u64| {
            let call = "AllReduce: opCount 0 sendbuff 0x1 recvbuff 0x1 count";
            let rest = "datatype 7 op 0 root 0 comm 0x1 [nranks=2] stream 0x1";
            fs::write(&files[0], format!("h:1:1 [0] NCCL INFO {call} {count} {rest}\n")).unwrap();
            let time = SystemTime::now() - Duration::from_secs(seconds_ago);
            File::options().write(true).open(&files[0]).unwrap().set_modified(time).unwrap();
            [(); 2].map(|()| read(Format::NcclLog, &files, None).unwrap())
        };
        let ([old, old_again], [changed, _]) = (write(1, 60), write(2, 30));
        assert!(Arc::ptr_eq(&old, &old_again));
        assert_ne!(old.digest(), changed.digest());
    }
}
