//! What one task of the array does on its node.

use std::path::Path;

use nvlsim_settings::{Layer, Level};

use super::submission::{Order, Submission};
use crate::cli::options::{Execution, RunFlags};
use crate::cli::sweep::folder::Folder;
use crate::cli::sweep::plan::{Plan, Sweep};
use crate::cli::sweep::{Args, run_points};
use crate::cli::{Failure, Outcome, model, note};

fn number_in(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.parse().ok()
}

/// Runs and saves this task's points of the `submission` that `args` made.
pub(in crate::cli::sweep) fn run(args: &Args, submission: &Path) -> Outcome {
    let refuse = |problem: String, remedy| Failure::bad_input("this task", &problem, remedy);
    let again = "run the sweep again";
    let Submission { orders, .. } = Submission::open(submission)
        .map_err(|error| refuse(format!("cannot read {}: {error}", submission.display()), again))?;
    let program = model::program()?;
    if program != orders.program {
        let problem = format!("has nvlsim {program}, and {} submitted it", orders.program);
        let remedy = "give every node the same build, and leave it alone while jobs are queued";
        return Err(refuse(problem, remedy));
    }
    let task = number_in("SLURM_ARRAY_TASK_ID").or((orders.tasks.len() == 1).then_some(0));
    let Some(own) = task.and_then(|task| orders.tasks.get(task)) else {
        let problem = format!("needs a SLURM_ARRAY_TASK_ID below {}", orders.tasks.len());
        return Err(refuse(problem, again));
    };

    let file = args.scenario.as_ref().zip(orders.scenario.as_ref());
    let file = file.map(|(path, text)| Layer::file_with_text(Level::Scenario, path, text));
    let sweep = Sweep::new(args.study(file.transpose()?)?, args.flags)?;
    let cores = number_in("SLURM_CPUS_PER_TASK").or_else(|| number_in("SLURM_CPUS_ON_NODE"));
    let threads = args.flags.threads.or(cores.map(|cores| cores.clamp(1, 1024) as u16)).or(Some(1));
    let execution = Execution::from(RunFlags { threads, ..RunFlags::default() });

    let known: Vec<_> = own.iter().filter(|order| order.index < sweep.study.len()).collect();
    let indices: Vec<_> = known.iter().map(|order| order.index).collect();
    let mut plan = Plan::new(&sweep, &indices, execution.flags.threads());
    let mut known = known.into_iter();
    plan.points.retain(|point| {
        let both = known.next().zip(point.as_ref().ok());
        both.is_some_and(|(order, point)| Order::of(&sweep, point).saves == order.saves)
    });
    let folder = Folder::open(&args.out)?;
    run_points(&sweep, &folder, &plan.pending(&sweep, &folder), &execution)?;
    if let changed @ 1.. = own.len() - plan.points.len() {
        note(format_args!(
            "error: a file that the scenario names has changed since the job was submitted, \
             so {changed} of this task's points did not run"
        ));
    }
    Ok(own.len() == plan.points.len())
}
