//! The requester side of a GPU: workers that run [`Program`]s by issuing real loads and stores.
//!
//! A worker stands for one of NCCL's channels. It moves data at its own rate, in bursts. All workers
//! share one limit on requests in flight, and queue for it in turn.

use std::collections::{BTreeMap, VecDeque};

use nvlsim_link_layer::{Command, MASKED_BYTES, NEAR_ADDRESSES, Packet, TAGS, UNIT_BYTES};
use nvlsim_rtl_model::{Accumulate, Agenda, Stopwatch, Time};

use crate::links::{Io, Links};
use crate::responder::Responder;
use crate::worker::{OPEN_MOVES, State, Worker};
use crate::{GpuParams, Memory, Move, Peer, Program, REQUEST_VC, Step};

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
    stirred: u64,
    queue: VecDeque<usize>,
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
    /// Runs while a worker queues for the limit.
    pub(crate) limited: Stopwatch,
    /// The first response that answered nothing.
    pub(crate) stray: Option<Packet>,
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
            queue: VecDeque::new(),
            in_flight: 0,
            signals_in_flight: 0,
            posted: BTreeMap::new(),
            reissued: 0,
            progress: 0,
            bytes_moved: 0,
            limited: Stopwatch::default(),
            stray: None,
        }
    }

    /// When the last worker finished, if all have.
    pub(crate) fn finished_at(&self) -> Option<Time> {
        self.workers.iter().try_fold(Time::ZERO, |latest, worker| match worker.state {
            State::Finished(time) => Some(latest.max(time)),
            _ => None,
        })
    }

    /// The time that a worker has spent moving data, on average.
    pub(crate) fn mean_work(&self) -> Time {
        self.params.worker_rate.time_for(self.bytes_moved / self.workers.len().max(1) as u64)
    }

    pub(crate) fn awaits_responses(&self) -> bool {
        self.in_flight + self.signals_in_flight > 0
    }

    /// Until when some worker is merely spending time.
    pub(crate) fn busy_until(&self) -> Time {
        self.workers.iter().map(|worker| worker.busy_until).max().unwrap_or_default()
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
    pub(crate) fn stir(&mut self, workers: u64) {
        self.stirred |= workers;
    }

    /// Stirs the workers that wait for `changed`.
    pub(crate) fn flag_changed(&mut self, changed: u32) {
        for (number, worker) in self.workers.iter().enumerate() {
            if matches!(worker.state, State::Waiting { flag, .. } if flag == changed) {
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
        self.stirred |= u64::from(fence.stores == 0) << number;
        self.in_flight -= stores;
        Some(())
    }

    fn take_loaded(&mut self, response: &Packet, around: &mut Surroundings<'_, '_>) -> Option<()> {
        let (number, most_loads) = (usize::from(response.tag()) / OPEN_MOVES, self.most_loads());
        let State::Moving { transfer, issued, loads } = &mut self.workers.get_mut(number)?.state
        else {
            return None;
        };
        let offset = response.address.wrapping_sub(transfer.from) % NEAR_ADDRESSES;
        if offset >= *issued {
            return None;
        }
        *loads = loads.checked_sub(1)?;
        self.stirred |= u64::from(*loads <= most_loads) << number;
        self.in_flight -= 1;
        // A load fetches whole units, which may reach past the transfer's end.
        let (transfer, length) =
            (transfer.clone(), u64::from(response.length()).min(transfer.bytes - offset));
        let data =
            response.payload.as_ref().map(|payload| payload.bytes()[..length as usize].to_vec());
        self.store(number, &transfer, offset, length, data, around);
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
                self.step(number, self.queue.is_empty(), around);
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
        let packets = self.params.burst_bytes >> self.params.access_bytes.trailing_zeros();
        (packets as u32).clamp(1, self.params.requests_in_flight)
    }

    /// The most loads that a worker may have open when it issues another burst.
    fn most_loads(&self) -> u32 {
        let window = self.params.load_bytes >> self.params.access_bytes.trailing_zeros();
        (window as u32).saturating_sub(self.burst_packets())
    }

    /// Takes a worker as far as it can go on this edge.
    fn step(&mut self, number: usize, has_turn: bool, around: &mut Surroundings<'_, '_>) {
        let (now, most_loads) = (around.io.now(), self.most_loads());
        while self.workers[number].busy_until <= now {
            let has_room = has_turn && self.has_room();
            let worker = &mut self.workers[number];
            match &worker.state {
                State::Finished(_) => return,
                State::Draining if worker.fences.is_empty() => worker.state = State::Finished(now),
                State::Draining => return,
                State::Ready if worker.fences.len() == OPEN_MOVES => return,
                State::Ready => self.begin_step(number, around),
                &State::Waiting { flag, value, .. } if around.responder.flag(flag) < value => {
                    return;
                }
                State::Moving { loads, .. } if *loads > most_loads => return,
                State::Moving { transfer, issued, .. } if *issued < transfer.bytes => {
                    let is_remote = transfer.from_peer.is_some() || transfer.send.is_some();
                    if is_remote && !has_room {
                        worker.queued = true;
                        return self.queue.push_back(number);
                    }
                    let (transfer, issued) = (transfer.clone(), *issued);
                    self.issue_burst(number, &transfer, issued, around);
                }
                State::Moving { loads: 1.., .. } => return,
                State::Waiting { .. } | State::Moving { .. } => {
                    worker.state = State::Ready;
                    self.pass_fences(number, around);
                }
            }
        }
    }

    /// Sends the signals whose earlier stores have all been acknowledged.
    fn pass_fences(&mut self, number: usize, around: &mut Surroundings<'_, '_>) {
        while let Some(fence) = self.workers[number].close() {
            fence.signals.into_iter().for_each(|signal| self.post(signal, around));
        }
    }

    fn post(&mut self, signal: Packet, around: &mut Surroundings<'_, '_>) {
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
        match step {
            None => worker.state = State::Draining,
            Some(Step::Delay(time)) => self.occupy(number, now + time, around.io),
            Some(Step::Wait { flag, value, from }) => {
                worker.state = State::Waiting { flag, value, from }
            }
            Some(Step::Move(transfer)) => {
                worker.open(number, transfer, signals.unwrap_or_default())
            }
            Some(Step::Signal { to, flag, value }) => {
                let address = u64::from(flag) * UNIT_BYTES;
                let store =
                    self.request(store_to(to, true), to, address, UNIT_BYTES).tagged(SIGNAL_TAG);
                let signal = store.carrying(Some(u128::from(value).to_le_bytes().to_vec().into()));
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

    fn issue_burst(
        &mut self,
        number: usize,
        transfer: &Move,
        first: u64,
        around: &mut Surroundings<'_, '_>,
    ) {
        let access = self.params.access_bytes;
        let remote = if transfer.from_peer.is_some() { None } else { transfer.send };
        let base = remote.map_or(transfer.from, |(_, address)| address);
        let (mut offset, mut new_loads) = (first, 0);
        for _ in 0..self.burst_packets() {
            let length = (access - ((base + offset) & (access - 1))).min(transfer.bytes - offset);
            if length == 0 {
                break;
            }
            // Byte enables cover only so much, so a long access leaves its ragged end to the next.
            let length =
                if length > MASKED_BYTES { length / UNIT_BYTES * UNIT_BYTES } else { length };
            let from = transfer.from + offset;
            if let Some(peer) = transfer.from_peer {
                let command = if matches!(peer, Peer::Group(_)) {
                    Command::LoadReduce
                } else {
                    Command::Read
                };
                let load = self.request(command, peer, from, length.next_multiple_of(UNIT_BYTES));
                new_loads += 1;
                self.issue(number, load.reducing(transfer.reduction), around);
            } else {
                let data = around
                    .responder
                    .memory
                    .as_ref()
                    .map(|memory| memory.load(from, length as usize));
                self.store(number, transfer, offset, length, data, around);
            }
            offset += length;
        }
        self.progress += 1;
        self.bytes_moved += offset - first;
        // A worker that was not held up keeps its own pace, which need not be whole cycles.
        let (now, paced) = (around.io.now(), self.workers[number].busy_until);
        let start = if now < paced + self.cycle { paced } else { now };
        self.occupy(number, start + self.params.worker_rate.time_for(offset - first), around.io);
        if let State::Moving { issued, loads, .. } = &mut self.workers[number].state {
            (*issued, *loads) = (offset, *loads + new_loads);
        }
    }

    /// Adds to, keeps and sends one access's worth of loaded data.
    #[inline]
    fn store(
        &mut self,
        number: usize,
        transfer: &Move,
        offset: u64,
        length: u64,
        mut data: Option<Vec<u8>>,
        around: &mut Surroundings<'_, '_>,
    ) {
        if let (Some(data), Some(memory)) = (&mut data, &mut around.responder.memory) {
            combine(transfer, offset, data, memory);
        }
        if let Some((peer, address)) = transfer.send {
            let is_last = offset + length == transfer.bytes;
            let mut store = self.request(store_to(peer, is_last), peer, address + offset, length);
            store.payload = data.map(Into::into);
            self.workers[number].current().stores += 1;
            self.issue(number, store, around);
        }
    }

    #[inline]
    fn request(&self, command: Command, peer: Peer, address: u64, length: u64) -> Packet {
        let (Peer::Gpu(destination) | Peer::Group(destination)) = peer;
        let request = self.params.format.packet(command, address, length as u16);
        request.from(self.id).to(destination).on_vc(REQUEST_VC)
    }

    #[inline]
    fn issue(&mut self, number: usize, request: Packet, around: &mut Surroundings<'_, '_>) {
        self.in_flight += 1;
        around.links.request(around.io, request.tagged(self.workers[number].current().tag));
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

fn combine(transfer: &Move, offset: u64, data: &mut [u8], memory: &mut Memory) {
    if let Some(address) = transfer.add {
        let operand = memory.load(address + offset, data.len());
        transfer.reduction.apply(Accumulate::Element, data, &[&operand]);
    }
    if let Some(address) = transfer.keep {
        memory.write(address + offset, data);
    }
}
