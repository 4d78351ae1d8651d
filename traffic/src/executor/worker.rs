//! One worker's state: where it is in its program, and which of its stores are unacknowledged.

use std::collections::VecDeque;
use std::iter::Fuse;
use std::sync::Arc;

use nvlsim_link_layer::Packet;
use nvlsim_rtl_model::Time;

use crate::{Move, Peer, Program, Step};

/// How many moves a worker may have open. Each has its own tag.
pub(crate) const OPEN_MOVES: usize = 4;

pub(crate) enum State {
    /// About to take its next step.
    Ready,
    /// At a [`Step::Wait`] or a [`Step::Receive`].
    Waiting(Step),
    /// `issued` bytes have been asked for, of which `loads` packets have yet to come.
    Moving {
        transfer: Arc<Move>,
        issued: u64,
        loads: u32,
    },
    /// Its program has ended, and its last stores are on their way.
    Draining,
    Finished(Time),
}

/// A move whose stores may be in flight, and the signals that wait for them.
pub(crate) struct Fence {
    pub(crate) tag: u16,
    pub(crate) transfer: Arc<Move>,
    pub(crate) stores: u32,
    pub(crate) signals: Vec<Packet>,
}

pub(crate) struct Worker {
    program: Fuse<Program>,
    pub(crate) state: State,
    /// It does nothing before this.
    pub(crate) busy_until: Time,
    /// The time that it has spent moving data.
    pub(crate) work: Time,
    /// The time of its delays.
    pub(crate) delayed: Time,
    /// It is in the queue for the limit on requests in flight.
    pub(crate) queued: bool,
    /// The open moves, oldest first.
    pub(crate) fences: VecDeque<Fence>,
    /// After a flush: the moves to make again, each with its signals, and the wait that followed.
    redo: VecDeque<(Step, Vec<Packet>)>,
    moves: usize,
}

impl Worker {
    pub(crate) fn new(program: Program) -> Self {
        Self {
            program: program.fuse(),
            state: State::Ready,
            busy_until: Time::ZERO,
            work: Time::ZERO,
            delayed: Time::ZERO,
            queued: false,
            fences: VecDeque::new(),
            redo: VecDeque::new(),
            moves: 0,
        }
    }

    pub(crate) fn finished_at(&self) -> Option<Time> {
        if let State::Finished(time) = self.state { Some(time) } else { None }
    }

    pub(crate) fn open(&mut self, number: usize, transfer: Move, signals: Vec<Packet>) {
        let transfer = Arc::new(transfer);
        let tag = (number * OPEN_MOVES + self.moves % OPEN_MOVES) as u16;
        self.moves += 1;
        self.fences.push_back(Fence { tag, transfer: transfer.clone(), stores: 0, signals });
        self.state = State::Moving { transfer, issued: 0, loads: 0 };
    }

    /// Its next step, and if that is a move made again, the signals that wait for it.
    pub(crate) fn next_step(&mut self) -> Option<(Step, Vec<Packet>)> {
        self.redo.pop_front().or_else(|| Some((self.program.next()?, Vec::new())))
    }

    /// Goes back to its oldest open move, and returns how many were open.
    ///
    /// Making a move again is safe. Nothing that it reads is given up, and nothing that it writes
    /// is announced, until a signal that waits for it.
    pub(crate) fn rewind(&mut self) -> usize {
        let open = self.fences.len();
        match self.state {
            State::Finished(_) => return 0,
            State::Waiting(ref step) => self.redo.push_front((step.clone(), Vec::new())),
            _ => {}
        }
        while let Some(fence) = self.fences.pop_back() {
            self.redo.push_front((Step::Move(Arc::unwrap_or_clone(fence.transfer)), fence.signals));
        }
        (self.state, self.queued) = (State::Ready, false);
        open
    }

    /// The move that it is working on.
    pub(crate) fn current(&mut self) -> &mut Fence {
        self.fences.back_mut().expect("a move is open")
    }

    /// Closes the oldest move if all its stores have been made and acknowledged.
    pub(crate) fn close(&mut self) -> Option<Fence> {
        let is_current = self.fences.len() == 1 && matches!(self.state, State::Moving { .. });
        self.fences.pop_front_if(|fence| fence.stores == 0 && !is_current)
    }

    /// What it waits for, in words.
    pub(crate) fn waits_for(&self) -> Option<String> {
        let is_loading = matches!(self.state, State::Moving { loads: 1.., .. });
        let open = self.fences.iter().find(|fence| fence.stores > 0 || is_loading);
        match (open.and_then(|fence| fence.transfer.remote()?.peer), &self.state) {
            (Some(Peer::Gpu(gpu)), _) => Some(format!("responses from gpu{gpu}")),
            (Some(Peer::Group(group)), _) => {
                Some(format!("responses from multicast group {group}"))
            }
            (None, State::Waiting(Step::Wait { from, .. } | Step::Receive { from, .. })) => {
                Some(format!("a flag from gpu{from}"))
            }
            (None, _) => self.queued.then(|| "room for requests in flight".to_owned()),
        }
    }
}
