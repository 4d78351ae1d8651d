//! An expert-parallel kernel, after DeepEP's dispatch and combine within a node.
//!
//! A first kernel passes barriers, and exchanges the counts if the routing is new. In the second, a
//! channel is one SM that sends and one that receives. It has an equal share of each message's tokens,
//! and a queue for each sender in the receiver's memory, the copy to self included. For each chunk, the
//! sender loads the queue's head, stores the tokens, fences and raises the tail. The receiver then
//! copies them out.
//!
//! An SM's warps serve all its queues side by side. Here it is one worker that takes a chunk of each
//! in turn, and so pays for the load, the synchronisation and the fence once in each such round.
//!
//! Left out: the sum that ends a combine, whose operands are copied out instead; the host's wait for
//! the counts; and the offsets that go ahead of a dispatch's tokens.

use std::ops::Range;
use std::sync::Arc;

use nvlsim_link_layer::{Command, UNIT_BYTES};
use nvlsim_rtl_model::{Rate, Time};

use super::cost::time_at;
use super::{Exchange, Outline, Path, Plan, Repeats, Tokens, length};
use crate::{INPUT, Move, OUTPUT, Peer, Place, Program, STAGING, Step};

/// What goes with a token: its number at its source, and for each expert a number and a weight.
const SOURCE_BYTES: u64 = 4;
const EXPERT_BYTES: u64 = 8;
const WEIGHT_BYTES: u64 = 4;
/// Each of those lists is a store of its own, and is counted as whole sectors.
const SECTOR_BYTES: u64 = 32;
/// Where counts are stored and heads are loaded. Only their time matters, as flags carry the values.
const SCRATCH: u64 = STAGING.start;

pub(super) struct Queues {
    exchange: Exchange,
    ranks: u64,
    channels: u64,
    rate: Rate,
    fence: Time,
    /// A token, and what goes with it.
    token_bytes: u64,
    extra_bytes: u64,
    exchanges_counts: bool,
    /// The most tokens in a chunk, and the most chunks that any queue carries.
    chunk_tokens: u64,
    rounds: u64,
    /// The chunks that a queue holds, and the room for each.
    slots: u64,
    slot_bytes: u64,
}

/// One channel's share of a message.
#[derive(Clone, Copy)]
struct Queue {
    from: u64,
    to: u64,
    channel: u64,
    /// Where it starts in the sender's input and in the receiver's output, and its length.
    input: u64,
    output: u64,
    bytes: u64,
}

impl Queues {
    pub(super) fn dispatch(exchange: &Exchange, tokens: Tokens) -> Self {
        let chunk_tokens = exchange.library.experts.dispatch_tokens;
        let queues = Self::new(exchange, tokens, chunk_tokens, &[EXPERT_BYTES, WEIGHT_BYTES]);
        Self { exchanges_counts: tokens.top_k > 0, ..queues }
    }

    pub(super) fn combine(exchange: &Exchange, tokens: Tokens) -> Self {
        Self::new(exchange, tokens, exchange.library.experts.combine_tokens, &[WEIGHT_BYTES])
    }

    fn new(exchange: &Exchange, tokens: Tokens, chunk_tokens: u64, per_expert: &[u64]) -> Self {
        let (library, longest) = (&exchange.library, exchange.sizes.longest());
        let lists = per_expert.iter().map(|bytes| bytes * u64::from(tokens.top_k));
        let extra_bytes =
            lists.chain([SOURCE_BYTES]).map(|bytes| bytes.next_multiple_of(SECTOR_BYTES)).sum();
        let (channels, token_bytes) =
            (u64::from(library.experts.sms / 2), tokens.bytes.min(longest).max(1));
        let most_tokens = longest.div_ceil(token_bytes).div_ceil(channels).max(1);
        let slots = library.experts.queue_tokens / chunk_tokens;
        let (rounds, chunk_tokens) =
            (most_tokens.div_ceil(chunk_tokens), chunk_tokens.min(most_tokens));
        Self {
            exchange: exchange.clone(),
            ranks: exchange.sizes.ranks(),
            channels,
            rate: library.experts.rate.unwrap_or(library.direct.rate),
            fence: library.experts.fence.unwrap_or(library.fence),
            token_bytes,
            extra_bytes,
            exchanges_counts: false,
            chunk_tokens,
            rounds,
            slots: slots.clamp(1, rounds),
            slot_bytes: (chunk_tokens * (token_bytes + extra_bytes))
                .next_multiple_of(exchange.gpu.access_bytes),
        }
    }

    /// The bytes of a message that `channel` takes. The odd tokens of a rank's messages go to
    /// different channels.
    fn share(&self, (from, to): (u64, u64), channel: u64) -> Range<u64> {
        let bytes = self.exchange.sizes.get(from, to);
        let (tokens, turn) =
            (bytes.div_ceil(self.token_bytes), (channel + from + to) % self.channels);
        let edge = |turn| bytes.min(tokens * turn / self.channels * self.token_bytes);
        edge(turn)..edge(turn + 1)
    }

    /// The queues of `channel` that carry anything, for the pair of ranks at each distance. Each
    /// channel begins with another distance.
    fn queues(&self, channel: u64, pair: impl Fn(u64) -> (u64, u64)) -> Vec<Queue> {
        let queue = |(from, to)| {
            let share = Some(self.share((from, to), channel)).filter(|it| !it.is_empty())?;
            let (data, place) = self.exchange.sizes.place(from, to);
            let (input, output) = (INPUT.start + data.start, OUTPUT.start + place);
            let (input, output) = (input + share.start, output + share.start);
            Some(Queue { from, to, channel, input, output, bytes: length(&share) })
        };
        (0..self.ranks).map(|turn| pair((channel + turn) % self.ranks)).filter_map(queue).collect()
    }

    fn chunks(&self, queue: &Queue) -> u64 {
        queue.bytes.div_ceil(self.chunk_tokens * self.token_bytes)
    }

    /// A chunk's offset in its queue's share, its length, and its slot's address.
    fn chunk(&self, queue: &Queue, round: u64) -> (u64, u64, u64) {
        let most = self.chunk_tokens * self.token_bytes;
        let slot = (queue.from * self.channels + queue.channel) * self.slots + round % self.slots;
        let first = SCRATCH + self.exchange.gpu.access_bytes;
        let room = ((STAGING.end - first) / self.slot_bytes).max(1);
        (round * most, most.min(queue.bytes - round * most), first + slot % room * self.slot_bytes)
    }

    fn gpu(&self, rank: u64) -> u16 {
        self.exchange.gpus[rank as usize]
    }

    /// The flag that starts the second kernel. Those below it are the barrier's, one for each rank.
    fn go(&self) -> u32 {
        self.ranks as u32
    }

    /// The tail of the queue from `peer`. The next flag is the head of the queue to it.
    fn tail(&self, peer: u64, channel: u64) -> u32 {
        self.go() + 1 + 2 * (peer * self.channels + channel) as u32
    }

    fn signal(&self, rank: u64, flag: u32, value: u64) -> Step {
        Step::Signal { to: Peer::Gpu(self.gpu(rank)), flag, value }
    }

    /// The first kernel, and the launch of the second.
    fn notify(&self, rank: u64) -> Vec<Step> {
        let others = || (1..self.ranks).map(|by| (rank + by) % self.ranks);
        let barrier = |value| {
            let wait = move |peer| Step::Wait { flag: peer as u32, value, from: self.gpu(peer) };
            let signals = others().map(move |peer| self.signal(peer, rank as u32, value));
            signals.chain(others().map(wait))
        };
        let mut steps: Vec<_> = barrier(1).collect();
        if self.exchanges_counts {
            let to = others().map(|peer| Place::at(Peer::Gpu(self.gpu(peer)), SCRATCH)).collect();
            let own = Place::local(SCRATCH);
            steps.push(Step::Move(Move { to, ..Move::new(UNIT_BYTES, self.rate, own, own) }));
            steps.extend(barrier(2));
        }
        steps.extend(barrier(3));
        steps.extend([Step::Delay(self.exchange.library.launch), self.signal(rank, self.go(), 1)]);
        steps
    }

    /// A round of a sender, for those of its queues that have a chunk left.
    fn send(&self, queues: &[Queue], round: u64) -> Vec<Step> {
        let peer = |queue: &Queue| (queue.to != queue.from).then(|| Peer::Gpu(self.gpu(queue.to)));
        let mut steps = Vec::from_iter((round > 0).then_some(Step::Delay(self.fence)));
        steps.extend(queues.iter().find_map(peer).map(|peer| {
            let (head, copy) = (Place::at(peer, SCRATCH), Place::local(SCRATCH));
            Step::Move(Move::new(UNIT_BYTES, self.rate, head, copy))
        }));
        steps.push(Step::Delay(self.exchange.library.direct.sync));
        for queue in queues {
            let (offset, bytes, slot) = self.chunk(queue, round);
            if let value @ 1.. = (round + 1).saturating_sub(self.slots) {
                let flag = self.tail(queue.to, queue.channel) + 1;
                steps.push(Step::Wait { flag, value, from: self.gpu(queue.to) });
            }
            // What goes with the tokens follows them. Its bytes are any, as nothing reads them.
            let bytes = bytes + bytes.div_ceil(self.token_bytes) * self.extra_bytes;
            let slot = Place { peer: peer(queue), ..Place::local(slot) };
            let tokens = Place::local(queue.input + offset);
            steps.push(Step::Move(Move::new(bytes, self.rate, tokens, slot)));
            steps.push(self.signal(queue.to, self.tail(queue.from, queue.channel), round + 1));
        }
        steps
    }

    /// The same for a receiver.
    fn receive(&self, queues: &[Queue], round: u64) -> Vec<Step> {
        let mut steps = Vec::new();
        for (turn, queue) in queues.iter().enumerate() {
            let (offset, bytes, slot) = self.chunk(queue, round);
            let (flag, from) = (self.tail(queue.from, queue.channel), self.gpu(queue.from));
            steps.push(Step::Wait { flag, value: round + 1, from });
            steps.extend((turn == 0).then_some(Step::Delay(self.exchange.library.direct.sync)));
            let (slot, tokens) = (Place::local(slot), Place::local(queue.output + offset));
            steps.push(Step::Move(Move::new(bytes, self.rate, slot, tokens)));
            if round + self.slots < self.chunks(queue) {
                let head = self.tail(queue.to, queue.channel) + 1;
                steps.push(self.signal(queue.from, head, round + 1));
            }
        }
        steps
    }

    /// A worker that does `work` in each round until its queues have no chunk left.
    fn program(
        self: Arc<Self>,
        mut queues: Vec<Queue>,
        work: fn(&Self, &[Queue], u64) -> Vec<Step>,
    ) -> impl Iterator<Item = Step> + Send {
        let rounds = (0..).map_while(move |round| {
            queues.retain(|queue| round < self.chunks(queue));
            (!queues.is_empty()).then(|| work(&self, &queues, round))
        });
        rounds.flatten()
    }

    /// The most that any rank's SMs of one direction move.
    fn most_moved(&self) -> u64 {
        let sizes = &self.exchange.sizes;
        (0..self.ranks).map(|rank| sizes.sent(rank).max(sizes.received(rank))).max().unwrap_or(0)
    }
}

impl Plan for Queues {
    /// The first sender also runs the first kernel.
    fn programs(self: Arc<Self>, rank: u16) -> Vec<Program> {
        let (rank, ranks) = (u64::from(rank), self.ranks);
        let outgoing = |channel| self.queues(channel, |by| (rank, (rank + by) % ranks));
        let incoming = |channel| self.queues(channel, |by| ((rank + ranks - by) % ranks, rank));
        let go = Step::Wait { flag: self.go(), value: 1, from: self.gpu(rank) };
        let follower = |queues: Vec<Queue>, work| {
            let program =
                |queues| [go.clone()].into_iter().chain(self.clone().program(queues, work));
            (!queues.is_empty()).then(|| Box::new(program(queues)) as Program)
        };
        let first = self.clone().program(outgoing(0), Self::send);
        let mut programs: Vec<Program> = vec![Box::new(self.notify(rank).into_iter().chain(first))];
        programs.extend((1..self.channels).filter_map(|it| follower(outgoing(it), Self::send)));
        programs.extend((0..self.channels).filter_map(|it| follower(incoming(it), Self::receive)));
        programs
    }

    fn receivers(&self, rank: u16) -> Vec<u16> {
        (0..self.ranks as u16).filter(|&to| to != rank).collect()
    }

    fn setup(&self) -> Time {
        Time::ZERO
    }

    fn estimate(&self, path: &Path) -> f64 {
        let Exchange { library, gpu, sizes, .. } = &self.exchange;
        let (trip, sync) = (path.latency.as_us(), library.direct.sync.as_us());
        let notify = if self.exchanges_counts { 5.0 } else { 2.0 } * trip + library.launch.as_us();
        let stored = (self.token_bytes + self.extra_bytes) as f64 / self.token_bytes as f64;
        let by_workers = time_at(self.rate, self.most_moved() as f64 / self.channels as f64);
        let wire = |command| path.wire(gpu, command, sizes.busiest() as f64);
        let moving = stored * by_workers.max(wire(Command::Write) + wire(Command::WriteAck));
        let rounds = self.rounds as f64;
        let waiting = rounds * (2.0 * trip + sync) + (rounds - 1.0) * self.fence.as_us();
        notify + moving + waiting + 3.0 * trip + sync + time_at(self.rate, self.slot_bytes as f64)
    }

    fn outline(&self) -> Outline {
        let staging_bytes = self.exchange.gpu.access_bytes
            + self.ranks * self.channels * self.slots * self.slot_bytes;
        Outline {
            channels: self.channels,
            commands: &[Command::StreamWrite, Command::Write, Command::Read],
            slice_bytes: self.chunk_tokens * self.token_bytes,
            moved_bytes: 2 * self.most_moved(),
            fits: staging_bytes <= length(&STAGING),
            loop_share: None,
            repeats: Repeats::default(),
        }
    }
}
