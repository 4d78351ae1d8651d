//! Waits for jobs, and says what became of the tasks that did not deliver.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::cluster::Job;
use super::submission::{Order, Submission};
use super::{Request, counted};
use crate::cli::note;
use crate::cli::sweep::folder::Folder;
use crate::cli::sweep::plan::Runnable;

/// The queue is asked after a tenth of the time waited so far, within these bounds.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(15)];
/// The reasons for pending that pass by themselves.
const USUAL_REASONS: [&str; 3] = ["None", "Priority", "Resources"];
const MOST_TASKS_TOLD: usize = 5;
const LOG_LINES: usize = 3;

pub(super) struct Watched {
    pub(super) submission: Submission,
    pub(super) job: Job,
}

fn is_saved(saves: &str, saved: &BTreeSet<String>) -> bool {
    saves.split(' ').all(|id| saved.contains(id))
}

impl Watched {
    pub(super) fn saves(&self) -> impl Iterator<Item = &String> {
        self.submission.orders.tasks.iter().flatten().map(|order| &order.saves)
    }

    /// For a job that has left the queue. Its files are kept only if a task did not deliver.
    pub(super) fn retire(&self, folder: &Folder) {
        let saved = folder.saved();
        let lost = self.submission.orders.tasks.iter().enumerate().filter_map(|(task, orders)| {
            let lost = orders.iter().filter(|order| !is_saved(&order.saves, &saved)).count();
            (lost > 0).then_some((task, lost))
        });
        let lost: Vec<_> = lost.collect();
        for &(task, lost) in lost.iter().take(MOST_TASKS_TOLD) {
            let (id, lost) = (self.job.id, counted(lost, "point"));
            note(format_args!(
                "warning: task {id}_{task} ended with {lost} to go; {}",
                self.log(task)
            ));
        }
        if let more @ 1.. = lost.len().saturating_sub(MOST_TASKS_TOLD) {
            note(format_args!("warning: so did {}", counted(more, "more task")));
        }
        if lost.is_empty() { self.submission.remove() } else { self.submission.forget() }
    }

    fn log(&self, task: usize) -> String {
        let path = self.submission.log(task);
        let Ok(log) = std::fs::read(&path) else {
            return "it has no log, so it was cancelled before it began, or its node cannot \
                    write to the sweep's folder"
                .to_owned();
        };
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().map(|line| line.replace(char::is_control, " ")).collect();
        match &lines[lines.len().saturating_sub(LOG_LINES)..] {
            [] => "its log is empty, so something killed it".to_owned(),
            last => format!("{} ends:\n  {}", path.display(), last.join("\n  ")),
        }
    }
}

/// Waits until `jobs` can add nothing to `points`. Returns whether the time ran out.
pub(super) fn wait(request: &Request<'_>, mut jobs: Vec<Watched>, points: &[Runnable]) -> bool {
    let Request { sweep, folder, deadline, .. } = *request;
    let wanted: Vec<_> = points.iter().map(|point| Order::of(sweep, point).saves).collect();
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} points  {eta} left  {msg}");
    let bar =
        ProgressBar::new(points.len() as u64).with_style(style.expect("the template is valid"));
    let (started, mut told) = (Instant::now(), BTreeSet::new());
    let mut tell_once = |line: String| {
        if told.insert(line.clone()) {
            bar.suspend(|| note(line));
        }
    };
    let ours: BTreeSet<_> = wanted.iter().collect();
    while !jobs.is_empty() {
        let (mut running, mut is_pending, mut is_ending) = (0, false, false);
        let saved = folder.saved();
        let has_work_of_others = |watched: &Watched| {
            watched.saves().any(|saves| !ours.contains(saves) && !is_saved(saves, &saved))
        };
        jobs.retain(|watched| {
            let id = watched.job.id;
            match watched.job.queued() {
                Ok(tasks) if tasks.is_empty() => {
                    bar.suspend(|| watched.retire(folder));
                    return false;
                }
                Ok(tasks) => {
                    is_ending |= !has_work_of_others(watched);
                    for task in tasks {
                        running += usize::from(!task.is_pending);
                        is_pending |= task.is_pending;
                        if task.is_pending && !USUAL_REASONS.contains(&task.reason.as_str()) {
                            tell_once(format!("job {id} is pending: {}", task.reason));
                        }
                    }
                }
                Err(why) => {
                    tell_once(format!("warning: squeue failed, and will be asked again: {why}"))
                }
            }
            true
        });
        let done = wanted.iter().filter(|saves| is_saved(saves, &saved)).count();
        let are_all_done = done == points.len()
            && !is_ending
            && points.iter().all(|point| sweep.is_done(point, folder));
        if jobs.is_empty() || are_all_done {
            break;
        }
        bar.set_message(format!(
            "{running} running{}",
            if is_pending { ", more pending" } else { "" }
        ));
        bar.set_position(done as u64);
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left == Some(Duration::ZERO) {
            bar.finish_and_clear();
            jobs.iter().for_each(|watched| cancel(&watched.job));
            return true;
        }
        let pause = (started.elapsed() / 10).clamp(PAUSES[0], PAUSES[1]);
        std::thread::sleep(pause.min(left.unwrap_or(pause)));
    }
    bar.finish_and_clear();
    false
}

fn cancel(job: &Job) {
    match job.cancel() {
        true => note(format_args!("the time ran out, so job {} was cancelled", job.id)),
        false => note(format_args!("warning: the time ran out, and `{}` failed", job.scancel())),
    }
}
