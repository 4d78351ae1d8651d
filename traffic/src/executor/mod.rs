//! The requester side of a GPU: workers that run [`Program`]s by issuing real loads and stores.
//!
//! A worker stands for one of NCCL's channels. It moves data at its own rate, in bursts. All workers
//! share one limit on requests in flight, and queue for it in turn.

mod arithmetic;
mod launch;
mod mailboxes;
mod moves;
mod worker;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use nvlsim_link_layer::{Command, Packet, TAGS, UNIT_BYTES};
use nvlsim_rtl_model::{Agenda, Probe, Stopwatch, Time};

use self::arithmetic::{Registers, empty_mailboxes};
pub use self::launch::Workers;
use self::mailboxes::Mailboxes;
use self::worker::{OPEN_MOVES, State, Worker};
use crate::links::{Io, Links};
use crate::responder::Responder;
use crate::{GpuParams, MAILBOXES, Peer, Program, REQUEST_VC, Step, Turn};

/// Nothing waits for a signal's acknowledgement, so they share one.
const SIGNAL_TAG: u16 = TAGS as u16 - 1;

/// What the executor works on.
pub(crate) struct Surroundings<'a, 'b> {
    pub(crate) io: &'a mut Io<'b>,
    pub(crate) links: &'a mut Links,
    pub(crate) responder: &'a mut Responder,
}

pub(crate) struct Executor {
    id: u16,
    params: GpuParams,
    /// The period of the GPU's clock.
    cycle: Time,
    /// The trigger of worker 0.
    first_trigger: usize,
    workers: Vec<Worker>,
    /// A bit for each worker that may be able to go on.
    stirred: u128,
    /// One for each that waits for a flag or a mailbox, and for each that may be given a program.
    waiting: u128,
    idle: u128,
    /// The workers that wait for the limit.
    queue: VecDeque<usize>,
    mailboxes: Mailboxes,
    /// What other nodes have stored to them, and when the proxy will have told the workers.
    with_proxy: VecDeque<(Time, Range<u64>)>,
    registers: Registers,
    /// The transfers' requests in flight. Signals are not held to the limit.
    in_flight: u32,
    signals_in_flight: u32,
    /// The latest signal to each flag since all were last acknowledged.
    posted: BTreeMap<(Command, u16, u64), Packet>,
    /// The moves that were made again.
    pub(crate) reissued: u64,
    /// Steps begun and bursts issued, as a sign of life.
    pub(crate) progress: u64,
    pub(crate) bytes_moved: u64,
    pub(crate) bytes_loaded: u64,
    /// The requests of its bursts. Stores of what a load brought are not among them.
    pub(crate) requests: u64,
    /// Runs while a worker queues for the limit.
    pub(crate) limited: Stopwatch,
    /// The first response that answered nothing.
    pub(crate) stray: Option<Packet>,
    pub(crate) probe: Probe<(usize, Turn)>,
}

impl Executor {
    pub(crate) fn new(
        id: u16,
        params: &GpuParams,
        cycle: Time,
        first_trigger: usize,
        programs: Vec<Program>,
    ) -> Self {
        Self {
            id,
            params: params.clone(),
            cycle,
            first_trigger,
            workers: programs.into_iter().map(Worker::new).collect(),
            stirred: 0,
            waiting: 0,
            idle: 0,
            queue: VecDeque::new(),
            mailboxes: Mailboxes::default(),
            with_proxy: VecDeque::new(),
            registers: Registers::default(),
            in_flight: 0,
            signals_in_flight: 0,
            posted: BTreeMap::new(),
            reissued: 0,
            progress: 0,
            bytes_moved: 0,
            bytes_loaded: 0,
            requests: 0,
            limited: Stopwatch::default(),
            stray: None,
            probe: Probe::new(false),
        }
    }

    /// When the last worker finished, if all have.
    pub(crate) fn finished_at(&self) -> Option<Time> {
        self.workers.iter().try_fold(Time::ZERO, |latest, it| Some(latest.max(it.finished_at()?)))
    }

    /// The longest that any worker has spent moving data.
    pub(crate) fn most_work(&self) -> Time {
        self.workers.iter().map(|worker| worker.work).max().unwrap_or_default()
    }

    /// The time moving data and the time in delays of the worker with the most of both.
    pub(crate) fn most_occupied(&self) -> (Time, Time) {
        let times = self.workers.iter().map(|worker| (worker.work, worker.delayed));
        times.max_by_key(|&(work, delayed)| work + delayed).unwrap_or_default()
    }

    pub(crate) fn awaits_responses(&self) -> bool {
        self.in_flight + self.signals_in_flight > 0
    }

    /// Until when some worker is merely spending time.
    pub(crate) fn busy_until(&self) -> Time {
        let proxy = self.with_proxy.back().map(|&(due, _)| due);
        self.workers.iter().map(|worker| worker.busy_until).chain(proxy).max().unwrap_or_default()
    }

    /// What each worker waits for, in words.
    pub(crate) fn waits(&self) -> impl Iterator<Item = (String, String)> {
        let workers = self.workers.iter().enumerate();
        let workers = workers
            .filter_map(|(number, worker)| Some((format!("channel{number}"), worker.waits_for()?)));
        let signals = || ("flags".to_owned(), "acknowledgements of its flag stores".to_owned());
        workers.chain((self.signals_in_flight > 0 && self.finished_at().is_some()).then(signals))
    }

    #[inline]
    pub(crate) fn stir(&mut self, workers: u128) {
        self.stirred |= workers;
    }

    /// Stirs the workers that wait for `changed`.
    pub(crate) fn flag_changed(&mut self, changed: u32) {
        self.stir_waiting(|step| matches!(step, Step::Wait { flag, .. } if *flag == changed));
    }

    /// Notes a request that has been served, in case it filled a mailbox.
    #[inline]
    pub(crate) fn note_arrival(&mut self, now: Time, request: &Packet) {
        if MAILBOXES.contains(&request.address) && !self.workers.is_empty() {
            let addresses = request.address..request.address + request.bytes();
            match self.params.network.filter(|it| it.parts(self.id, request.source())) {
                Some(network) => self.with_proxy.push_back((now + network.proxy, addresses)),
                None => self.fill(addresses),
            }
        }
    }

    /// Tells the workers what the proxy has for them by `now`, and returns when it will have more.
    #[inline]
    pub(crate) fn run_proxy(&mut self, now: Time) -> Time {
        while let Some((due, addresses)) = self.with_proxy.front().cloned() {
            if due > now {
                return due;
            }
            self.with_proxy.pop_front();
            self.fill(addresses);
        }
        Time::NEVER
    }

    #[inline]
    fn fill(&mut self, addresses: Range<u64>) {
        let stored = self.mailboxes.insert(addresses);
        self.stir_waiting(|step| {
            matches!(step, Step::Receive { addresses, .. } if stored.start <= addresses.start && addresses.end <= stored.end)
        });
    }

    fn stir_waiting(&mut self, is_meant: impl Fn(&Step) -> bool) {
        let mut waiting = self.waiting;
        while waiting != 0 {
            let number = waiting.trailing_zeros() as usize;
            waiting &= waiting - 1;
            if matches!(&self.workers[number].state, State::Waiting(step) if is_meant(step)) {
                self.stirred |= 1 << number;
            }
        }
    }

    /// Takes a response to one of the workers' requests.
    #[inline]
    pub(crate) fn complete(&mut self, response: Packet, around: &mut Surroundings<'_, '_>) {
        let is_expected = if response.command().acknowledges() {
            self.take_ack(response.tag(), response.length().into())
        } else {
            self.take_loaded(&response, around)
        };
        if is_expected.is_none() {
            self.stray.get_or_insert(response);
        }
    }

    fn take_ack(&mut self, tag: u16, stores: u32) -> Option<()> {
        if tag == SIGNAL_TAG {
            self.signals_in_flight = self.signals_in_flight.checked_sub(stores)?;
            return Some(());
        }
        let number = usize::from(tag) / OPEN_MOVES;
        let fence =
            self.workers.get_mut(number)?.fences.iter_mut().find(|fence| fence.tag == tag)?;
        fence.stores = fence.stores.checked_sub(stores)?;
        self.stirred |= u128::from(fence.stores == 0) << number;
        self.in_flight -= stores;
        Some(())
    }

    /// Runs the workers that can go on: first those that queue for the limit, then the stirred.
    #[inline]
    pub(crate) fn run(&mut self, around: &mut Surroundings<'_, '_>) {
        while self.has_room()
            && let Some(number) = self.queue.pop_front()
        {
            self.workers[number].queued = false;
            self.step(number, true, around);
        }
        while self.stirred != 0 {
            let number = self.stirred.trailing_zeros() as usize;
            self.stirred &= self.stirred - 1;
            self.pass_fences(number, around);
            if !self.workers[number].queued {
                self.step(number, false, around);
            }
        }
        self.limited.set(around.io.now(), !self.queue.is_empty());
    }

    /// Whether a whole burst, or as much of one as the limit allows, may be issued.
    #[inline]
    fn has_room(&self) -> bool {
        self.in_flight + self.burst_packets() <= self.params.requests_in_flight
    }

    #[inline]
    fn burst_packets(&self) -> u32 {
        self.burst_of(self.params.access_bytes)
    }

    /// The packets of `access` bytes in a burst.
    #[inline]
    fn burst_of(&self, access: u64) -> u32 {
        let packets = self.params.burst_bytes >> access.trailing_zeros();
        (packets as u32).clamp(1, self.params.requests_in_flight)
    }

    /// Takes a worker as far as it can go on this edge.
    fn step(&mut self, number: usize, mut has_turn: bool, around: &mut Surroundings<'_, '_>) {
        while self.workers[number].busy_until <= around.io.now() {
            let worker = &self.workers[number];
            match &worker.state {
                State::Finished(_) => return,
                State::Draining if !worker.fences.is_empty() => return,
                State::Draining => {
                    self.probe.record(around.io.now(), || (number, Turn::Finish));
                    self.workers[number].state = State::Finished(around.io.now());
                }
                State::Ready if worker.fences.len() == OPEN_MOVES => return,
                State::Ready => self.begin_step(number, around),
                &State::Waiting(Step::Wait { flag, value, .. })
                    if around.responder.flag(flag) < value =>
                {
                    return;
                }
                State::Waiting(Step::Receive { addresses, .. })
                    if !self.mailboxes.contains(addresses) =>
                {
                    return;
                }
                State::Waiting(step) => {
                    if let Step::Receive { stale, .. } = step {
                        self.mailboxes.remove(stale);
                    }
                    self.waiting &= !(1 << number);
                    self.workers[number].state = State::Ready;
                }
                State::Moving { transfer, loads, .. } if *loads > self.most_loads(transfer) => {
                    return;
                }
                State::Moving { transfer, issued, .. } if *issued < transfer.bytes => {
                    let is_next = std::mem::take(&mut has_turn) || self.queue.is_empty();
                    if transfer.remote().is_some() && !(is_next && self.has_room()) {
                        self.queue.push_back(number);
                        self.workers[number].queued = true;
                        return;
                    }
                    self.advance(number, &transfer.clone(), *issued, around);
                }
                State::Moving { loads: 1.., .. } => return,
                State::Moving { .. } => {
                    self.workers[number].state = State::Ready;
                    self.pass_fences(number, around);
                }
            }
        }
    }

    /// Sends the signals whose earlier stores have all been acknowledged.
    fn pass_fences(&mut self, number: usize, around: &mut Surroundings<'_, '_>) {
        while let Some(fence) = self.workers[number].close() {
            if let Some(memory) = &mut around.responder.memory {
                empty_mailboxes(&fence.transfer, memory);
            }
            fence.signals.into_iter().for_each(|signal| self.post(signal, around));
        }
    }

    fn post(&mut self, signal: Packet, around: &mut Surroundings<'_, '_>) {
        if signal.command() == Command::Write && signal.destination() == self.id {
            let flag = around.responder.store(&signal).expect("a signal raises a flag");
            return self.flag_changed(flag);
        }
        if self.signals_in_flight == 0 {
            self.posted.clear();
        }
        self.signals_in_flight += 1;
        self.posted
            .insert((signal.command(), signal.destination(), signal.address), signal.clone());
        around.links.request(around.io, signal);
    }

    /// Issues again whatever a flush of the fabric may have cut off.
    pub(crate) fn reissue(&mut self, around: &mut Surroundings<'_, '_>) {
        self.in_flight = 0;
        self.waiting = 0;
        self.queue.clear();
        for (number, worker) in self.workers.iter_mut().enumerate() {
            self.reissued += worker.rewind() as u64;
            self.stirred |= 1 << number;
        }
        let posted = std::mem::take(&mut self.posted);
        if std::mem::take(&mut self.signals_in_flight) > 0 {
            posted.into_values().for_each(|signal| self.post(signal, around));
        }
    }

    fn begin_step(&mut self, number: usize, around: &mut Surroundings<'_, '_>) {
        self.progress += 1;
        let (now, worker) = (around.io.now(), &mut self.workers[number]);
        let (step, signals) = worker.next_step().unzip();
        self.probe.record(now, || (number, step.clone().map_or(Turn::Drain, Turn::Step)));
        match step {
            None => worker.state = State::Draining,
            Some(Step::Delay(time)) => {
                worker.delayed += time;
                self.occupy(number, now + time, around.io);
            }
            Some(step @ (Step::Wait { .. } | Step::Receive { .. })) => {
                worker.state = State::Waiting(step);
                self.waiting |= 1 << number;
            }
            Some(Step::Move(transfer)) => {
                worker.open(number, transfer, signals.unwrap_or_default());
            }
            Some(Step::Signal { to, flag, value }) => {
                let address = u64::from(flag) * UNIT_BYTES;
                let store =
                    self.params.format.packet(store_to(to, true), address, UNIT_BYTES as u16);
                let store = self.addressed(store, to).tagged(SIGNAL_TAG);
                let signal = store.carrying(Some(u128::from(value).to_le_bytes()[..].into()));
                match self.workers[number].fences.back_mut() {
                    Some(fence) => fence.signals.push(signal),
                    None => self.post(signal, around),
                }
            }
        }
    }

    fn occupy(&mut self, number: usize, until: Time, agenda: &mut Agenda<'_>) {
        self.workers[number].busy_until = until;
        if until > agenda.now() {
            agenda.wake_at(self.first_trigger + number, until);
        }
    }

    #[inline]
    fn addressed(&self, request: Packet, peer: Peer) -> Packet {
        let (Peer::Gpu(destination) | Peer::Group(destination)) = peer;
        request.from(self.id).to(destination).on_vc(REQUEST_VC)
    }
}

/// The last store of a transfer asks for its acknowledgement at once.
fn store_to(peer: Peer, is_last: bool) -> Command {
    match peer {
        Peer::Group(_) => Command::MulticastStore,
        Peer::Gpu(_) if is_last => Command::Write,
        Peer::Gpu(_) => Command::StreamWrite,
    }
}
