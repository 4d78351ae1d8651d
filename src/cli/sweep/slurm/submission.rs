//! One job's folder, `slurm/N`: its script, what each task is to run, the job's id, and the logs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cluster::Job;
use crate::cli::atomic;
use crate::cli::sweep::folder::{FORMAT, Folder};
use crate::cli::sweep::plan::{Runnable, Sweep};

const SUBMISSIONS: &str = "slurm";
const SCRIPT: &str = "job.sh";
const ORDERS: &str = "tasks.json";
/// It is there while the job may be in the queue.
const JOB: &str = "job.json";

/// All that the tasks are told, beside the command line.
#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    /// The build that submitted them.
    pub(super) program: String,
    /// The scenario file's text as it was then.
    pub(super) scenario: Option<String>,
    pub(super) tasks: Vec<Vec<Order>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) index: usize,
    /// The ids that the point saves, which hold all that its result depends on.
    pub(super) saves: String,
}

impl Order {
    pub(super) fn of(sweep: &Sweep, point: &Runnable) -> Self {
        let portrait = sweep.portrait(point.index, point.id).map(|id| format!(" {id}"));
        Self { index: point.index, saves: format!("{}{}", point.id, portrait.unwrap_or_default()) }
    }
}

/// Deals `points` to `tasks`, the longest first and each to the task with the least work.
pub(super) fn deal(sweep: &Sweep, points: &[Runnable], tasks: usize) -> Vec<Vec<Order>> {
    let mut points = points.to_vec();
    points.sort_by(|a, b| b.effort.weight().total_cmp(&a.effort.weight()));
    let mut hands = vec![Vec::new(); tasks];
    let mut loads: BinaryHeap<_> = (0..tasks).map(|task| Reverse((0_u64, task))).collect();
    for point in &points {
        let Reverse((load, task)) = &mut *loads.peek_mut().expect("there is a task");
        *load = load.saturating_add(point.effort.weight() as u64);
        hands[*task].push(Order::of(sweep, point));
    }
    // A point that kills its task then takes only longer ones with it.
    hands.iter_mut().for_each(|hand| hand.reverse());
    hands
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    contents: T,
}

pub(super) struct Submission {
    /// Absolute.
    pub(super) path: PathBuf,
    pub(super) orders: Orders,
}

impl Submission {
    /// Writes a new one into `folder`. Its script repeats this process's command line.
    pub(super) fn create(folder: &Folder, orders: Orders) -> io::Result<Self> {
        let all = fs::canonicalize(&folder.path)?.join(SUBMISSIONS);
        fs::create_dir_all(&all)?;
        let mut number = 1_u64;
        while let Err(error) = fs::create_dir(all.join(number.to_string())) {
            if error.kind() != ErrorKind::AlreadyExists {
                return Err(error);
            }
            number += 1;
        }
        let submission = Self { path: all.join(number.to_string()), orders };
        submission.write(ORDERS, &submission.orders)?;
        atomic::write(submission.script(), script(&submission.path)?)?;
        Ok(submission)
    }

    pub(super) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), orders: read(&path.join(ORDERS))? })
    }

    /// Those of `folder` that nobody has seen the end of, with their jobs.
    pub(super) fn unfinished(folder: &Folder) -> Vec<(Self, Job)> {
        let all = fs::canonicalize(&folder.path).and_then(|it| fs::read_dir(it.join(SUBMISSIONS)));
        let paths = all.into_iter().flatten().flatten().map(|entry| entry.path());
        let open = |path: PathBuf| {
            let job: Job = read(&path.join(JOB)).ok()?;
            Some((Self::open(&path).ok()?, job))
        };
        let mut found: Vec<_> = paths.filter_map(open).collect();
        found.sort_by_key(|(_, job)| job.id);
        found
    }

    pub(super) fn script(&self) -> PathBuf {
        self.path.join(SCRIPT)
    }

    pub(super) fn log(&self, task: usize) -> PathBuf {
        self.path.join(format!("{task}.log"))
    }

    pub(super) fn remember(&self, job: &Job) -> io::Result<()> {
        self.write(JOB, job)
    }

    /// Keeps the logs, and no longer looks for the job.
    pub(super) fn forget(&self) {
        _ = fs::remove_file(self.path.join(JOB));
    }

    pub(super) fn remove(&self) {
        _ = fs::remove_dir_all(&self.path);
    }

    fn write(&self, name: &str, contents: impl Serialize) -> io::Result<()> {
        let text = serde_json::to_string(&Versioned { format: FORMAT, contents })?;
        atomic::write(self.path.join(name), text + "\n")
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    let found: Versioned<T> = serde_json::from_slice(&fs::read(path)?)?;
    let other = || io::Error::other(format!("it is in another format than {FORMAT}"));
    (found.format == FORMAT).then_some(found.contents).ok_or_else(other)
}

fn script(submission: &Path) -> io::Result<Vec<u8>> {
    let mut script = b"#!/bin/sh\nexec >>".to_vec();
    push_word(&mut script, submission);
    script.extend(b"/\"${SLURM_ARRAY_TASK_ID:-0}\".log 2>&1\ncd");
    push_word(&mut script, std::env::current_dir()?);
    script.extend(b" && exec");
    push_word(&mut script, std::env::current_exe()?);
    script.extend(b" sweep --slurm-task");
    push_word(&mut script, submission);
    let arguments = std::env::args_os().skip(1).skip_while(|word| word != "sweep").skip(1);
    arguments.for_each(|word| push_word(&mut script, word));
    script.push(b'\n');
    Ok(script)
}

/// Adds a space, and `word` in quotes within which the shell changes nothing.
fn push_word(script: &mut Vec<u8>, word: impl AsRef<OsStr>) {
    script.extend(b" '");
    for &byte in word.as_ref().as_encoded_bytes() {
        match byte {
            b'\'' => script.extend(br"'\''"),
            // sbatch refuses a script in which a line feed follows a carriage return.
            b'\r' => script.extend(b"\r''"),
            byte => script.push(byte),
        }
    }
    script.push(b'\'');
}
