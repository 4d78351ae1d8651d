//! Giving programs to idle workers while the GPU runs, and taking the workers back.

use nvlsim_rtl_model::Time;

use super::Executor;
use super::worker::{State, Worker};
use crate::{Crew, MAX_WORKERS, Program, Room, Step};

/// The workers that have tags, and so may reach other GPUs.
const TAGGED: u128 = (1 << (MAX_WORKERS / 2)) - 1;

/// Some of a GPU's workers, in the order of the programs that they are to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workers(Vec<u8>);

impl Executor {
    /// Makes its workers up to `count` with idle ones.
    pub(crate) fn with_spares(mut self, count: usize) -> Self {
        for number in self.workers.len()..count {
            let mut worker = Worker::new(Box::new(std::iter::empty()));
            worker.state = State::Finished(Time::ZERO);
            self.workers.push(worker);
            self.idle |= 1 << number;
        }
        self
    }

    /// Idle workers for `crew`, if there are enough. Those with tags go first to who needs them.
    pub(crate) fn idle_workers(&self, crew: Crew) -> Option<Workers> {
        assert!(
            crew.workers <= MAX_WORKERS && crew.tagged <= MAX_WORKERS / 2,
            "it would wait for ever"
        );
        let mut idle = self.idle;
        let take = |program| {
            let fit = match idle & !TAGGED {
                untagged if program >= crew.tagged && untagged != 0 => untagged,
                _ => idle & TAGGED,
            };
            let number = (fit != 0).then(|| fit.trailing_zeros())?;
            idle &= !(1 << number);
            Some(number as u8)
        };
        (0..crew.workers).map(take).collect::<Option<_>>().map(Workers)
    }

    /// Starts `programs` as of `at`. What has passed of a first delay by `now` is not spent again.
    /// Returns each worker's trigger, and when that must fire.
    pub(crate) fn launch(
        &mut self,
        (workers, programs): (&Workers, Vec<Program>),
        (at, now): (Time, Time),
    ) -> Vec<(usize, Time)> {
        let start = |(&number, program): (&u8, Program)| {
            let mut program = program.peekable();
            let delay = match program.next_if(|step| matches!(step, Step::Delay(_))) {
                Some(Step::Delay(time)) => time,
                _ => Time::ZERO,
            };
            let worker = &mut self.workers[usize::from(number)];
            let (work, delayed) = (worker.work, worker.delayed + delay);
            *worker = Worker::new(Box::new(program));
            (worker.work, worker.delayed) = (work, delayed);
            worker.busy_until = now.max(at + delay);
            self.idle &= !(1 << number);
            (self.first_trigger + usize::from(number), worker.busy_until)
        };
        workers.0.iter().zip(programs).map(start).collect()
    }

    /// When the last of `workers` finished, if all have.
    pub(crate) fn ended_at(&self, workers: &Workers) -> Option<Time> {
        let mut ends = workers.0.iter().map(|&it| self.workers[usize::from(it)].finished_at());
        ends.try_fold(Time::ZERO, |latest, end| Some(latest.max(end?)))
    }

    /// Takes back the workers and the mailboxes of an operation that has ended on all its GPUs.
    pub(crate) fn release(&mut self, workers: &Workers, room: &Room) {
        workers.0.iter().for_each(|number| self.idle |= 1 << number);
        self.mailboxes.remove(room.mailboxes());
    }
}
