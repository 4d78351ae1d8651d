//! Slurm's own commands. None of them runs through a shell.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde::{Deserialize, Serialize};

use crate::cli::{Failure, note};

/// Slurm's default `MaxArraySize`.
const USUAL_LIMIT: usize = 1001;
/// Options that would undo the array or hide its id, each with its letter and what to do instead.
const RESERVED: [(&str, Option<char>, &str); 9] = [
    ("array", Some('a'), "--slurm-tasks limits the size of the array"),
    ("chdir", Some('D'), "the tasks run where this command does"),
    ("output", Some('o'), "the tasks' logs go to the sweep's folder"),
    ("error", Some('e'), "the tasks' logs go to the sweep's folder"),
    ("open-mode", None, "the tasks' logs go to the sweep's folder"),
    ("wait", Some('W'), "nvlsim waits by itself"),
    ("wrap", None, "nvlsim writes the script"),
    ("test-only", None, "nothing would run"),
    ("quiet", Some('Q'), "nvlsim needs the job's id"),
];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) id: u64,
    /// Only if sbatch chose among several.
    cluster: Option<String>,
}

/// A task that has not ended, or a range of pending ones.
pub(super) struct Queued {
    pub(super) is_pending: bool,
    /// Why it is pending, such as `Resources`.
    pub(super) reason: String,
    pub(super) script: String,
}

pub(super) fn check_options(options: &[OsString]) -> Result<(), Failure> {
    for (place, option) in options.iter().enumerate() {
        let option = option.to_string_lossy();
        let refuse = |problem, remedy: &str| {
            Err(Failure::bad_input(&format!("sbatch option {option:?}"), problem, remedy))
        };
        // A bare word is the value of the option before it, or else sbatch runs it as the script.
        let takes_value = |before: &OsString| {
            before.to_str().is_some_and(|it| it.starts_with('-') && !it.contains('='))
        };
        if option == "--"
            || !(option.starts_with('-') || options[..place].last().is_some_and(takes_value))
        {
            return refuse("is not an option", "write each as in --partition=NAME");
        }
        let long = option.strip_prefix("--").and_then(|rest| rest.split('=').next());
        let letter = option.strip_prefix('-').and_then(|rest| rest.chars().next());
        for (name, own_letter, instead) in RESERVED {
            // sbatch takes any abbreviation.
            if long.is_some_and(|long| name.starts_with(long))
                || (letter.is_some() && letter == own_letter)
            {
                return refuse("cannot be passed on", &format!("leave it out: {instead}"));
            }
        }
    }
    Ok(())
}

fn output(command: &mut Command) -> Result<Output, Failure> {
    let program = command.get_program().to_string_lossy().into_owned();
    command.stdin(Stdio::null()).output().map_err(|error| {
        let problem = match error.kind() {
            ErrorKind::NotFound => format!("there is no `{program}` on PATH"),
            _ => format!("cannot run `{program}`: {error}"),
        };
        let remedy = "run this on a login node with Slurm's commands, or leave --slurm out";
        Failure::bad_input("--slurm", &problem, remedy)
    })
}

fn words(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

/// Refuses a host from which a job could not be both submitted and followed.
pub(super) fn check_commands() -> Result<(), Failure> {
    let mut programs = ["sbatch", "squeue"].into_iter();
    programs.try_for_each(|program| output(Command::new(program).arg("--version")).map(drop))
}

/// The most tasks in an array. It is 0 where arrays are turned off.
pub(super) fn array_limit() -> usize {
    let shown = output(Command::new("scontrol").args(["show", "config"])).ok();
    shown.and_then(|shown| limit_in(&words(&shown.stdout))).unwrap_or_else(|| {
        note(format_args!(
            "warning: `scontrol show config` gave no MaxArraySize, so {USUAL_LIMIT} is assumed; \
             --slurm-tasks sets a lower limit"
        ));
        USUAL_LIMIT
    })
}

fn limit_in(config: &str) -> Option<usize> {
    let value = |key: &str| {
        let mut pairs = config.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
    };
    let size: usize = value("MaxArraySize")?.parse().ok()?;
    let mut scheduler = value("SchedulerParameters").unwrap_or_default().split(',');
    let tasks = scheduler.find_map(|it| it.strip_prefix("max_array_tasks=")?.parse().ok());
    Some(size.min(tasks.unwrap_or(size)))
}

/// Submits `script`, to run in its own folder: as an array of `tasks`, or else as a plain job.
pub(super) fn submit(
    script: &Path,
    tasks: Option<usize>,
    options: &[OsString],
) -> Result<Job, Failure> {
    let mut sbatch = Command::new("sbatch");
    let folder = script.parent().expect("the path is absolute");
    let mut chdir = OsString::from("--chdir=");
    chdir.push(folder);
    // Slurm adds to a task's log why it ended the task. Its patterns cannot hold a backslash.
    let task = if tasks.is_some() { "%a" } else { "0" };
    let log = match folder.to_str().filter(|folder| !folder.contains('\\')) {
        Some(folder) => format!("--output={}/{task}.log", folder.replace('%', "%%")),
        None => "--output=/dev/null".to_owned(),
    };
    for variable in ["SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_ERROR", "SLURM_ARRAY_TASK_ID"] {
        sbatch.env_remove(variable);
    }
    sbatch.args(["--parsable", "--job-name=nvlsim", "--open-mode=append", &log]).arg(chdir);
    sbatch.args(tasks.map(|tasks| format!("--array=0-{}", tasks - 1)));
    let answer = output(sbatch.args(options).arg(script))?;
    let (said, complaint) = (words(&answer.stdout), words(&answer.stderr));
    // A site's wrapper may print a banner around the id.
    let job = said.lines().rev().find_map(|line| {
        let (id, cluster) =
            line.trim().split_once(';').map_or((line.trim(), None), |(id, name)| (id, Some(name)));
        Some(Job { id: id.parse().ok()?, cluster: cluster.map(str::to_owned) })
    });
    match job.filter(|_| answer.status.success()) {
        Some(job) => {
            complaint.lines().for_each(note);
            Ok(job)
        }
        None => {
            let lines: Vec<_> = complaint.lines().chain(said.lines()).collect();
            let problem =
                format!("sbatch gave no job ({}):\n  {}", answer.status, lines.join("\n  "));
            let remedy = "correct the options after --, or ask for fewer tasks with --slurm-tasks";
            Err(Failure::bad_input("--slurm", &problem, remedy))
        }
    }
}

impl Job {
    /// Its tasks that have not ended, or what squeue said instead.
    pub(super) fn queued(&self) -> Result<Vec<Queued>, String> {
        let mut squeue = Command::new("squeue");
        // These would filter the list.
        let names = std::env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.to_string_lossy().starts_with("SQUEUE_")) {
            squeue.env_remove(name);
        }
        squeue.args(["--noheader", "--format=%T|%r|%o", &format!("--jobs={}", self.id)]);
        squeue.args(self.cluster.as_ref().map(|name| format!("--clusters={name}")));
        let answer = squeue.stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
        let complaint = words(&answer.stderr);
        // Slurm forgets a job some minutes after its end.
        if !answer.status.success() && !complaint.contains("Invalid job id") {
            return Err(complaint);
        }
        let task = |line: &str| {
            let (state, rest) = line.split_once('|')?;
            let (reason, script) = rest.split_once('|')?;
            Some(Queued {
                is_pending: state == "PENDING",
                reason: reason.into(),
                script: script.into(),
            })
        };
        Ok(words(&answer.stdout).lines().filter_map(task).collect())
    }

    /// Whether scancel took the request.
    pub(super) fn cancel(&self) -> bool {
        let mut scancel = Command::new("scancel");
        scancel.args(self.cluster.as_ref().map(|name| format!("--clusters={name}")));
        output(scancel.arg(self.id.to_string())).is_ok_and(|answer| answer.status.success())
    }

    /// The command that ends it.
    pub(super) fn scancel(&self) -> String {
        let cluster = self.cluster.as_ref().map(|name| format!("--clusters={name} "));
        format!("scancel {}{}", cluster.unwrap_or_default(), self.id)
    }
}
