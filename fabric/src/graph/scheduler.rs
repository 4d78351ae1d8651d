//! When each op runs. An op is ready once all that it waits for has ended, and then queues for its
//! group, its pair of GPUs or its streams. Ops that are ready together go in the graph's order.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap, VecDeque};

use nvlsim_rtl_model::Time;
use nvlsim_workload::{GroupId, OpId, Work};

use super::{Ending, Watch};
use crate::{GraphWorkload, Status, Transfer};

/// What gives transfers their times.
pub(super) trait Network {
    /// Starts `op`, which makes the workload's transfer of that number. Times never go back.
    fn start(&mut self, op: OpId, transfer: usize, at: Time);

    /// Takes the transfer that ends next, if that is at or before `limit`.
    fn next_end(
        &mut self,
        limit: Time,
        watch: &mut Watch<'_>,
    ) -> Result<Option<(Time, OpId)>, Ending>;
}

/// What carries one transfer at a time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Group(GroupId),
    Pair(u16, u16),
    /// A copy's source and destination, or its drive twice.
    Engine([u16; 2]),
}

/// Of things at one time, all that makes ops ready comes before any of them queues.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    End,
    Ready,
}

pub(super) struct Scheduler<'a> {
    workload: &'a GraphWorkload,
    /// The ops that wait for op `n` are `waiters[first_waiter[n]..first_waiter[n + 1]]`.
    waiters: Vec<OpId>,
    first_waiter: Vec<usize>,
    /// How many ends each op still waits for.
    waits: Vec<u32>,
    events: BinaryHeap<Reverse<(Time, Event, OpId)>>,
    /// When each GPU's stream has done all that it was given.
    streams: HashMap<(u16, u16), Time>,
    /// The queue of each lane that is in use.
    lanes: HashMap<Lane, VecDeque<OpId>>,
    ended: usize,
    pub(super) now: Time,
    /// Each op's start and end, which are [`Time::NEVER`] until known.
    pub(super) times: Vec<[Time; 2]>,
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(workload: &'a GraphWorkload) -> Self {
        let ops = &workload.graph().ops;
        let mut first_waiter = vec![0; ops.len() + 1];
        ops.iter().flat_map(|op| &op.after).for_each(|&it| first_waiter[it as usize] += 1);
        (0..ops.len()).for_each(|op| first_waiter[op + 1] += first_waiter[op]);
        let mut waiters = vec![0; first_waiter[ops.len()]];
        for (id, op) in (0..).zip(ops) {
            for &awaited in &op.after {
                first_waiter[awaited as usize] -= 1;
                waiters[first_waiter[awaited as usize]] = id;
            }
        }
        Self {
            workload,
            waiters,
            first_waiter,
            waits: ops.iter().map(|op| op.after.len() as u32).collect(),
            events: BinaryHeap::new(),
            streams: HashMap::new(),
            lanes: HashMap::new(),
            ended: 0,
            now: Time::ZERO,
            times: vec![[Time::NEVER; 2]; ops.len()],
        }
    }

    /// Runs every op, unless `network` ends the run first.
    pub(super) fn run(
        &mut self,
        network: &mut dyn Network,
        watch: &mut Watch<'_>,
    ) -> Result<(), Ending> {
        let (ops, before) = (self.times.len(), watch.progress);
        for op in 0..ops {
            if self.waits[op] == 0 {
                self.make_ready(op as OpId);
            }
        }
        while self.ended < ops {
            watch.reach(before + (1.0 - before) * self.ended as f64 / ops as f64);
            let limit = self.events.peek().map_or(Time::NEVER, |&Reverse((time, ..))| time);
            let transfer = network.next_end(limit, watch)?.map(|(time, op)| (time, Event::End, op));
            let (time, event, op) = transfer
                .or_else(|| Some(self.events.pop()?.0))
                .expect("a graph without cycles has an op under way");
            if time > Time::HORIZON {
                let message = "the run passed the limit of an hour of simulated time".to_owned();
                return Err(Ending { status: Status::Failed, messages: vec![message] });
            }
            self.now = self.now.max(time);
            match event {
                Event::End => self.end(op, network),
                Event::Ready => self.queue(op, network),
            }
        }
        Ok(())
    }

    fn work(&self, op: OpId) -> &'a Work {
        &self.workload.graph().ops[op as usize].work
    }

    fn lane(&self, op: OpId) -> Option<Lane> {
        match *self.work(op) {
            Work::Collective { group, .. } | Work::Exchange { group, .. } => {
                Some(Lane::Group(group))
            }
            Work::Send { from, to, .. } => Some(Lane::Pair(from, to)),
            Work::Copy { .. } => match &self.workload.transfers[self.workload.transfer_of(op)?].0 {
                Transfer::Exchange(it) => Some(Lane::Engine(
                    it.drive().map_or([it.gpus()[0], it.gpus()[1]], |it| [it; 2]),
                )),
                _ => None,
            },
            _ => None,
        }
    }

    fn make_ready(&mut self, op: OpId) {
        match *self.work(op) {
            Work::Delay(time) => _ = self.book(op, self.now, time),
            _ => self.events.push(Reverse((self.now, Event::Ready, op))),
        }
    }

    /// Sets the times of an op whose length is known, and returns its end.
    fn book(&mut self, op: OpId, start: Time, length: Time) -> Time {
        let end = start.saturating_add(length);
        self.times[op as usize][0] = start;
        self.events.push(Reverse((end, Event::End, op)));
        end
    }

    fn queue(&mut self, op: OpId, network: &mut dyn Network) {
        if let Work::Compute { group, stream, time } = *self.work(op) {
            let gpus = &self.workload.graph().groups[group as usize].gpus;
            let free = gpus.iter().filter_map(|&gpu| self.streams.get(&(gpu, stream)));
            let end = self.book(op, free.copied().fold(self.now, Time::max), time);
            self.streams.extend(gpus.iter().map(|&gpu| ((gpu, stream), end)));
            return;
        }
        match self.lane(op).map(|lane| self.lanes.entry(lane)) {
            Some(Entry::Occupied(queue)) => return queue.into_mut().push_back(op),
            Some(Entry::Vacant(free)) => _ = free.insert(VecDeque::new()),
            None => {}
        }
        self.start(op, network);
    }

    fn start(&mut self, op: OpId, network: &mut dyn Network) {
        self.times[op as usize][0] = self.now;
        match self.workload.transfer_of(op) {
            Some(transfer) => network.start(op, transfer, self.now),
            None => _ = self.book(op, self.now, Time::ZERO),
        }
    }

    fn end(&mut self, op: OpId, network: &mut dyn Network) {
        self.times[op as usize][1] = self.now;
        self.ended += 1;
        if let Some(lane) = self.lane(op) {
            match self.lanes.get_mut(&lane).and_then(VecDeque::pop_front) {
                Some(next) => self.start(next, network),
                None => _ = self.lanes.remove(&lane),
            }
        }
        for place in self.first_waiter[op as usize]..self.first_waiter[op as usize + 1] {
            let waiter = self.waiters[place];
            self.waits[waiter as usize] -= 1;
            if self.waits[waiter as usize] == 0 {
                self.make_ready(waiter);
            }
        }
    }
}
