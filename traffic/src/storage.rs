//! A drive's reads and writes, as programs for the drive and for the GPUs that it serves.
//!
//! A drive moves its own data by DMA, a block for each command. Each place in its queue is a worker, and
//! one more is the media, which serves one block at a time. A block that bounces stops in a CPU's
//! memory, and one worker of the GPU copies it from or to there. It keeps its place in the queue until
//! both legs are done. File systems, caches and garbage collection are left out.

use std::sync::Arc;

use nvlsim_rtl_model::{Rate, Time};

use crate::{MAX_WORKERS, Move, Peer, Place, Program, STAGING, Step};

/// How a drive reads, or how it writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Drive {
    /// Whether the data goes to it.
    pub is_written: bool,
    /// That of its media.
    pub rate: Rate,
    /// What each command waits, besides for the media and the link.
    pub latency: Time,
    /// The commands that are open at once, at most [`Self::MAX_QUEUE_DEPTH`].
    pub queue_depth: u16,
    /// The most data in a command, in whole pages of 4 KiB.
    pub block_bytes: u64,
    /// The software's time for each block that bounces.
    pub bounce_latency: Time,
}

impl Drive {
    /// A worker that reaches other endpoints stands for each open command.
    pub const MAX_QUEUE_DEPTH: u16 = MAX_WORKERS as u16 / 2;

    /// One that bounces at no cost in software.
    pub fn new(is_written: bool, (rate, latency): (Rate, Time), queue: (u16, u64)) -> Self {
        let (queue_depth, block_bytes) = queue;
        Self { is_written, rate, latency, queue_depth, block_bytes, bounce_latency: Time::ZERO }
    }

    /// What its queue takes of a CPU's [`STAGING`] memory, if it bounces.
    pub fn bounce_bytes(&self) -> u64 {
        u64::from(self.queue_depth) * self.block_bytes
    }
}

/// Data on a drive, and the memory that it is read into or written from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct File {
    /// Where it lies on the drive.
    pub address: u64,
    /// The endpoint with that memory, and the address there.
    pub memory: (u16, u64),
    /// The CPU's memory that it bounces through, if any.
    pub bounce: Option<u16>,
}

impl File {
    /// A file with these places.
    pub fn new(address: u64, memory: (u16, u64), bounce: Option<u16>) -> Self {
        Self { address, memory, bounce }
    }
}

/// All that one drive does. Its files take turns, a command at a time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Storage {
    /// The drive's endpoint.
    pub id: u16,
    /// Its place among the drives that work at once, which sets its flags and bounce buffers apart.
    pub number: u16,
    /// How it works.
    pub drive: Drive,
    /// At least one.
    pub files: Vec<File>,
    /// The size of each.
    pub bytes: u64,
    /// How fast an engine asks for data. It should be no slower than the links.
    pub pace: Rate,
}

/// What a flag says of a place in the queue. It counts the commands that have got so far there.
#[derive(Clone, Copy)]
enum Stage {
    AtMedia,
    PastMedia,
    /// On the drive: the data has reached the memory, or the bounce buffer for a write.
    Landed,
    /// On a GPU: the bounce buffer is its to use.
    Handed,
}

struct Command {
    file: File,
    offset: u64,
    bytes: u64,
    /// Its place in the queue, and how many have had that with it.
    slot: u64,
    round: u64,
}

impl Storage {
    /// The work of the first drive.
    pub fn new(id: u16, drive: Drive, files: Vec<File>, bytes: u64, pace: Rate) -> Self {
        Self { id, number: 0, drive, files, bytes, pace }
    }

    /// How many commands it takes.
    pub fn commands(&self) -> u64 {
        self.files.len() as u64 * self.bytes.div_ceil(self.drive.block_bytes)
    }

    /// The data that all its workers move. What bounces is moved twice.
    pub fn moved_bytes(&self) -> u64 {
        self.files.iter().map(|file| self.bytes << u8::from(file.bounce.is_some())).sum()
    }

    /// Each endpoint that makes requests, with one that it makes them of. Flags are among them.
    pub fn requests(&self) -> impl Iterator<Item = (u16, u16)> {
        self.files.iter().flat_map(|&File { memory: (peer, _), bounce, .. }| match bounce {
            Some(cpu) => vec![(self.id, cpu), (peer, cpu), (self.id, peer), (peer, self.id)],
            None => vec![(self.id, peer)],
        })
    }

    /// The programs of the workers of `endpoint`. Those that reach others come first.
    pub fn programs(self: &Arc<Self>, endpoint: u16) -> Vec<Program> {
        let (commands, depth) = (self.commands(), u64::from(self.drive.queue_depth));
        let each = |first, step: u64, steps: fn(&Self, u64, u16) -> Vec<Step>| -> Program {
            let (this, numbers) = (Arc::clone(self), (first..commands).step_by(step as usize));
            Box::new(numbers.flat_map(move |number| steps(&this, number, endpoint)))
        };
        if endpoint == self.id {
            let queue = (0..depth.min(commands)).map(|slot| each(slot, depth, Self::in_queue));
            return queue.chain([each(0, 1, Self::at_media)]).collect();
        }
        let bounces = self.files.iter().any(|it| it.memory.0 == endpoint && it.bounce.is_some());
        Vec::from_iter(bounces.then(|| each(0, 1, Self::at_gpu)))
    }

    fn command(&self, number: u64) -> Command {
        let (files, depth) = (self.files.len() as u64, u64::from(self.drive.queue_depth));
        let offset = number / files * self.drive.block_bytes;
        Command {
            file: self.files[(number % files) as usize],
            offset,
            bytes: self.drive.block_bytes.min(self.bytes - offset),
            slot: number % depth,
            round: number / depth + 1,
        }
    }

    /// The number of a command's place among those of all drives.
    fn place(&self, command: &Command) -> u64 {
        u64::from(self.number) * u64::from(self.drive.queue_depth) + command.slot
    }

    fn flag(&self, command: &Command, stage: Stage) -> u32 {
        self.place(command) as u32 * (Stage::Handed as u32 + 1) + stage as u32
    }

    fn signal(&self, to: u16, command: &Command, stage: Stage) -> Step {
        Step::Signal { to: Peer::Gpu(to), flag: self.flag(command, stage), value: command.round }
    }

    fn wait(&self, from: u16, command: &Command, stage: Stage) -> Step {
        Step::Wait { flag: self.flag(command, stage), value: command.round, from }
    }

    fn bounce_buffer(&self, cpu: u16, command: &Command) -> Place {
        Place::at(Peer::Gpu(cpu), STAGING.start + self.place(command) * self.drive.block_bytes)
    }

    /// A leg of a command's data, between two places of which the first is nearer the drive.
    fn leg(&self, command: &Command, near: Place, far: Place) -> Step {
        let (from, to) = if self.drive.is_written { (far, near) } else { (near, far) };
        Step::Move(Move::new(command.bytes, self.pace, from, to))
    }

    fn in_queue(&self, number: u64, id: u16) -> Vec<Step> {
        let it = &self.command(number);
        let File { address, memory: (peer, in_memory), bounce } = it.file;
        let direct = Place::at(Peer::Gpu(peer), in_memory + it.offset);
        let far = bounce.map_or(direct, |cpu| self.bounce_buffer(cpu, it));
        let dma = self.leg(it, Place::local(address + it.offset), far);
        let media = [self.signal(id, it, Stage::AtMedia), self.wait(id, it, Stage::PastMedia)];
        let latency = Step::Delay(self.drive.latency);
        let landing = match bounce {
            Some(_) => [self.signal(peer, it, Stage::Handed), self.wait(peer, it, Stage::Landed)],
            None => [self.signal(id, it, Stage::Landed), self.wait(id, it, Stage::Landed)],
        };
        match self.drive.is_written {
            true => landing.into_iter().chain([dma]).chain(media).chain([latency]).collect(),
            false => [latency].into_iter().chain(media).chain([dma]).chain(landing).collect(),
        }
    }

    fn at_media(&self, number: u64, id: u16) -> Vec<Step> {
        let it = &self.command(number);
        let work = Step::Delay(self.drive.rate.time_for(it.bytes));
        vec![self.wait(id, it, Stage::AtMedia), work, self.signal(id, it, Stage::PastMedia)]
    }

    fn at_gpu(&self, number: u64, gpu: u16) -> Vec<Step> {
        let it = &self.command(number);
        let File { memory: (peer, address), bounce, .. } = it.file;
        let Some(cpu) = bounce.filter(|_| peer == gpu) else { return Vec::new() };
        vec![
            self.wait(self.id, it, Stage::Handed),
            Step::Delay(self.drive.bounce_latency),
            self.leg(it, self.bounce_buffer(cpu, it), Place::local(address + it.offset)),
            self.signal(self.id, it, Stage::Landed),
        ]
    }
}
