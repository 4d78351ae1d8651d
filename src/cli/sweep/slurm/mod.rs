//! `nvlsim sweep --slurm`: a job array runs the unfinished points into the sweep's folder.
//!
//! Only the folder says which points are done, and only the queue whether more will come, so no
//! accounting database is needed. A job outlives this process, and the next one takes it up.

mod cluster;
mod submission;
pub(super) mod task;
mod watch;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use self::submission::{Order, Orders, Submission};
use self::watch::Watched;
use super::folder::Folder;
use super::plan::{Runnable, Sweep};
use crate::cli::{Failure, model, note};

#[derive(clap::Args)]
#[command(next_help_heading = "Slurm")]
#[group(id = "cluster")]
pub(super) struct Flags {
    /// Run the points as a Slurm job array, and wait for it. --threads is then for each task
    #[arg(long)]
    pub(super) slurm: bool,
    /// The most tasks in the array [default: the cluster's limit]
    #[arg(long, value_name = "N", requires = "slurm", value_parser = clap::value_parser!(u32).range(1..))]
    slurm_tasks: Option<u32>,
    /// Be one task of the submission in this folder
    #[arg(long, value_name = "DIR", requires = "slurm", hide = true)]
    pub(super) slurm_task: Option<PathBuf>,
    /// Passed on to sbatch, as in `-- --partition=short --time=30`
    #[arg(value_name = "SBATCH_OPTION", last = true, requires = "slurm")]
    sbatch: Vec<OsString>,
}

impl Flags {
    /// Refuses what could not be submitted, before anything is checked or written.
    pub(super) fn check(&self) -> Result<(), Failure> {
        if self.slurm {
            cluster::check_options(&self.sbatch)?;
            cluster::check_commands()?;
        }
        Ok(())
    }
}

pub(super) struct Request<'a> {
    pub(super) flags: &'a Flags,
    pub(super) sweep: &'a Sweep,
    pub(super) folder: &'a Folder,
    /// The text of the scenario file, if there is one.
    pub(super) scenario: Option<&'a str>,
    pub(super) threads: Option<u16>,
    pub(super) deadline: Option<Instant>,
}

impl Request<'_> {
    /// Has the cluster run `points`. Returns whether the time ran out.
    pub(super) fn run(&self, points: &[Runnable]) -> Result<bool, Failure> {
        let mut jobs = self.take_up(points)?;
        let promised: BTreeSet<_> = jobs.iter().flat_map(Watched::saves).cloned().collect();
        let (mut promised, others): (Vec<_>, Vec<_>) =
            points.iter().partition(|it| promised.contains(&Order::of(self.sweep, it).saves));
        jobs.extend(self.submit(&others)?);
        if watch::wait(self, jobs, points) {
            return Ok(true);
        }
        // Tasks of the earlier jobs may have died before this command began.
        promised.retain(|point| !self.sweep.is_done(point, self.folder));
        Ok(watch::wait(self, self.submit(&promised)?.into_iter().collect(), &promised))
    }

    /// The earlier jobs that are still at work on some of `points`.
    fn take_up(&self, points: &[Runnable]) -> Result<Vec<Watched>, Failure> {
        let wanted: BTreeSet<_> = points.iter().map(|it| Order::of(self.sweep, it).saves).collect();
        let mut jobs = Vec::new();
        for (submission, job) in Submission::unfinished(self.folder) {
            let earlier = Watched { submission, job };
            let (job, submission) = (&earlier.job, &earlier.submission);
            let is_wanted = earlier.saves().any(|saves| wanted.contains(saves));
            // Slurm uses an id again, so the script must be the same too.
            let script = submission.script().to_string_lossy().into_owned();
            let script = script.lines().next().unwrap_or_default();
            match job.queued().map(|tasks| tasks.iter().any(|task| task.script == script)) {
                Ok(true) if is_wanted => {
                    note(format_args!("job {} is still in the queue; waiting for it", job.id));
                    jobs.push(earlier);
                }
                Ok(true) if !points.is_empty() => note(format_args!(
                    "warning: job {} of an earlier sweep is still in the queue, and has none of \
                     these points; `{}` ends it",
                    job.id,
                    job.scancel()
                )),
                Ok(false) => earlier.retire(self.folder),
                Err(complaint) if is_wanted => {
                    let problem =
                        format!("cannot tell whether job {} has ended: {complaint}", job.id);
                    let remedy = "try again once squeue answers, or leave --slurm out";
                    return Err(Failure::bad_input("--slurm", &problem, remedy));
                }
                _ => {}
            }
        }
        Ok(jobs)
    }

    fn submit(&self, points: &[Runnable]) -> Result<Option<Watched>, Failure> {
        if points.is_empty() {
            return Ok(None);
        }
        let limit = cluster::array_limit();
        let asked = self.flags.slurm_tasks.map_or(usize::MAX, |tasks| tasks as usize);
        // A task with several threads needs a point for each.
        let useful = points.len().div_ceil(self.threads.unwrap_or(1).into());
        let tasks = useful.min(asked).min(limit).max(1);
        let orders = Orders {
            program: model::program()?,
            scenario: self.scenario.map(str::to_owned),
            tasks: submission::deal(self.sweep, points, tasks),
        };
        let submission = Submission::create(self.folder, orders)?;
        let cpus = self.threads.map(|threads| format!("--cpus-per-task={threads}").into());
        let options: Vec<_> = cpus.into_iter().chain(self.flags.sbatch.clone()).collect();
        let job = cluster::submit(&submission.script(), (limit > 0).then_some(tasks), &options)
            .inspect_err(|_| submission.remove())?;
        let remembered = submission.remember(&job);
        note(format_args!(
            "submitted job {}: {} in {}. Ctrl-C leaves it running: this command takes it up again, \
             and `{}` ends it",
            job.id,
            counted(points.len(), "point"),
            counted(tasks, "task"),
            job.scancel()
        ));
        remembered?;
        Ok(Some(Watched { submission, job }))
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
