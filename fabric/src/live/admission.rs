//! An operation's way through a live fabric: it waits for workers and room, runs, and gives them back.

use nvlsim_rtl_model::{Random, Time};
use nvlsim_traffic::{Crew, Footprint, Memory, Room, Workers};

use super::{Live, Transfer};

/// A report names this many wrong results.
const MAX_FINDINGS: usize = 8;

pub(super) struct Waiting {
    id: u32,
    transfer: Transfer,
    /// When it was to start.
    pub(super) at: Time,
    /// Whether it has found the workers or the room taken.
    is_held: bool,
    footprint: Footprint,
    /// For each rank.
    crews: Vec<Crew>,
}

pub(super) struct Running {
    id: u32,
    transfer: Transfer,
    start: Time,
    /// What its data is made from.
    seed: u64,
    room: Room,
    /// For each rank.
    workers: Vec<Workers>,
}

impl Waiting {
    pub(super) fn new(id: u32, transfer: Transfer, at: Time) -> Self {
        let mut footprint = Footprint::default();
        let crews =
            transfer.gpus().iter().map(|&it| footprint.add(transfer.programs(it))).collect();
        Self { id, transfer, at, is_held: false, footprint, crews }
    }
}

impl Live {
    /// Starts the operations that are due, in order. One that must wait holds back all later ones
    /// that share a GPU with it.
    pub(super) fn admit(&mut self) {
        let (now, mut is_awaited) = (self.fabric.now(), vec![false; self.freed_at.len()]);
        let mut place = 0;
        while let Some(next) = self.waiting.get(place).filter(|it| it.at <= now) {
            let gpus = || next.transfer.gpus().iter().map(|&gpu| usize::from(gpu));
            match gpus().all(|gpu| !is_awaited[gpu]).then(|| self.find_place(next)).flatten() {
                Some((room, workers)) => {
                    let next = self.waiting.remove(place).expect("it was just looked at");
                    self.start(next, room, workers);
                }
                None => {
                    gpus().for_each(|gpu| is_awaited[gpu] = true);
                    self.waiting[place].is_held = true;
                    place += 1;
                }
            }
        }
    }

    fn find_place(&self, next: &Waiting) -> Option<(Room, Vec<Workers>)> {
        let gpus = next.transfer.gpus();
        let idle = |(&gpu, &crew)| self.fabric.gpu(gpu).idle_workers(crew);
        let workers = gpus.iter().zip(&next.crews).map(idle).collect::<Option<_>>()?;
        let mut is_own = vec![false; self.freed_at.len()];
        gpus.iter().for_each(|&gpu| is_own[usize::from(gpu)] = true);
        let shares = |it: &&Running| it.transfer.gpus().iter().any(|&it| is_own[usize::from(it)]);
        let taken = || self.running.iter().filter(shares).flat_map(|it| it.room.addresses());
        let streams = self.fabric.config.workload.streams().map(|it| it.stream.region());
        // An operation that fills the memory by itself must still run.
        let room = Room::find(&next.footprint, taken().chain(streams), self.highest_signal);
        let alone = || Room::find(&next.footprint, [], self.highest_signal);
        Some((room.or_else(|| taken().next().is_none().then(alone)?)?, workers))
    }

    fn start(&mut self, next: Waiting, room: Room, workers: Vec<Workers>) {
        let Waiting { id, transfer, at, is_held, .. } = next;
        let (gpus, config, now) = (transfer.gpus(), &self.fabric.config, self.fabric.now());
        let freed = gpus.iter().filter(|_| is_held).map(|&gpu| self.freed_at[usize::from(gpu)]);
        let start = freed.fold(at, Time::max);
        let mut groups = vec![0; self.freed_at.len()];
        for members in transfer.groups() {
            let group = config.needs.group_of(&members).unwrap_or_default();
            members.into_iter().for_each(|gpu| groups[usize::from(gpu)] = group);
        }
        let seed = Random::new(config.seed, &format!("operation{}", self.started)).bits();
        let operands = self.checker.as_ref().map(|it| it.operands(&transfer, seed));
        for (&gpu, operand) in gpus.iter().zip(operands.into_iter().flatten()) {
            self.fabric.gpu_mut(gpu).give_operand(&room, operand);
        }
        for (&gpu, workers) in gpus.iter().zip(&workers) {
            let programs = transfer.programs(gpu).into_iter();
            let programs = programs.map(|it| room.relocate(it, groups[usize::from(gpu)])).collect();
            let board = self.fabric.place_of(gpu).0;
            for (trigger, time) in self.fabric.gpu_mut(gpu).launch(workers, programs, (start, now))
            {
                self.fabric.simulation.wake(board, trigger, time);
            }
        }
        if self.running.is_empty() {
            self.inspector.begin_anew(&self.fabric);
        }
        (self.started, self.highest_signal) = (self.started + 1, room.highest_signal());
        self.running.push(Running { id, transfer, start, seed, room, workers });
    }

    /// Retires the operations that have ended, and returns them in order of time and then of id.
    pub(super) fn retire(&mut self) -> Vec<(u32, Time)> {
        let (mut ended, mut place) = (Vec::new(), 0);
        while let Some(running) = self.running.get(place) {
            let mut ranks = running.transfer.gpus().iter().zip(&running.workers);
            let end = ranks.try_fold(running.start, |latest, (&gpu, workers)| {
                Some(latest.max(self.fabric.gpu(gpu).ended_at(workers)?))
            });
            match end {
                Some(end) => {
                    let running = self.running.remove(place);
                    ended.push((running.id, end));
                    self.release(&running, end);
                }
                None => place += 1,
            }
        }
        ended.sort_unstable_by_key(|&(id, end)| (end, id));
        ended
    }

    fn release(&mut self, running: &Running, end: Time) {
        let Running { transfer, start, seed, room, workers, .. } = running;
        let release = |(&gpu, workers): (&u16, _)| {
            let freed_at = &mut self.freed_at[usize::from(gpu)];
            *freed_at = end.max(*freed_at);
            self.fabric.gpu_mut(gpu).release(workers, room)
        };
        let results: Vec<Memory> = transfer.gpus().iter().zip(workers).map(release).collect();
        let Some(checker) = &self.checker else { return };
        let (found, all) = (checker.judge(transfer, *seed, &results), &mut self.fabric.judgement);
        (all.checked, all.wrong) = (all.checked + found.checked, all.wrong + found.wrong);
        let place = |it| format!("in {} that started at {start}, {it}", transfer.describe());
        all.findings.extend(found.findings.into_iter().map(place));
        all.findings.truncate(MAX_FINDINGS);
    }
}
