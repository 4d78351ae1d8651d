//! A copy as an exchange: one message from the first rank to the second, with no library between.
//! A third rank is the CPU's memory through which a drive's data bounces.

use std::sync::Arc;

use nvlsim_link_layer::Command;
use nvlsim_rtl_model::{Rate, Time};

use super::cost::time_at;
use super::{Exchange, Outline, Path, Plan};
use crate::{Drive, File, GpuParams, INPUT, Move, OUTPUT, Peer, Place, Program, Step, Storage};

/// What moves a copy's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mover {
    /// The source, which stores.
    Source,
    /// The destination, which loads.
    Destination,
    /// The end that is a drive.
    Drive(Drive),
}

pub(super) struct Copying {
    ends: Vec<u16>,
    bytes: u64,
    mover: Mover,
    pace: Rate,
    gpu: GpuParams,
}

impl Copying {
    pub(super) fn new(exchange: &Exchange, mover: Mover, pace: Rate) -> Self {
        let (ends, bytes) = (exchange.gpus.clone(), exchange.sizes.get(0, 1));
        Self { ends, bytes, mover, pace, gpu: exchange.gpu.clone() }
    }

    fn storage(&self, drive: Drive) -> Storage {
        let mut ends = [(self.ends[0], INPUT.start), (self.ends[1], OUTPUT.start)];
        ends.rotate_left(drive.is_written.into());
        let [(id, address), memory] = ends;
        let file = File::new(address, memory, self.ends.get(2).copied());
        Storage::new(id, drive, vec![file], self.bytes, self.pace)
    }
}

impl Plan for Copying {
    fn programs(self: Arc<Self>, rank: u16) -> Vec<Program> {
        let at = |rank: usize, address| Place::at(Peer::Gpu(self.ends[rank]), address);
        let (from, to) = match (self.mover, rank) {
            _ if self.bytes == 0 => return Vec::new(),
            (Mover::Source, 0) => (Place::local(INPUT.start), at(1, OUTPUT.start)),
            (Mover::Destination, 1) => (at(0, INPUT.start), Place::local(OUTPUT.start)),
            (Mover::Drive(drive), _) => {
                return Arc::new(self.storage(drive)).programs(self.ends[usize::from(rank)]);
            }
            _ => return Vec::new(),
        };
        vec![Box::new(std::iter::once(Step::Move(Move::new(self.bytes, self.pace, from, to))))]
    }

    fn receivers(&self, rank: u16) -> Vec<u16> {
        match self.mover {
            Mover::Source => Vec::from_iter((rank == 0).then_some(1)),
            Mover::Destination => Vec::from_iter((rank == 1).then_some(0)),
            Mover::Drive(drive) => {
                let requests: Vec<_> = self.storage(drive).requests().collect();
                let own = self.ends[usize::from(rank)];
                let asked = (0..).zip(&self.ends).filter(|&(_, &id)| requests.contains(&(own, id)));
                asked.map(|(rank, _)| rank).collect()
            }
        }
    }

    fn setup(&self) -> Time {
        Time::ZERO
    }

    fn estimate(&self, path: &Path) -> f64 {
        let (bytes, trip) = (self.bytes as f64, 2.0 * path.latency.as_us());
        let wire = path.wire(&self.gpu, Command::Write, bytes);
        let Mover::Drive(drive) = self.mover else { return trip + wire };
        let commands = self.bytes.div_ceil(drive.block_bytes).max(1) as f64;
        let media = time_at(drive.rate, bytes);
        let one = drive.latency.as_us() + trip + (media + wire) / commands;
        one + media.max(wire).max(one * (commands - 1.0) / f64::from(drive.queue_depth))
    }

    fn outline(&self) -> Outline {
        use Command::{Read, StreamWrite, Write};
        let (commands, slice_bytes): (&[_], _) = match self.mover {
            Mover::Source => (&[Write, StreamWrite], self.bytes),
            Mover::Destination => (&[Read], self.bytes),
            Mover::Drive(drive) => (&[Read, Write, StreamWrite], drive.block_bytes.min(self.bytes)),
        };
        Outline {
            channels: 1,
            commands,
            slice_bytes,
            moved_bytes: self.bytes,
            fits: true,
            loop_share: None,
            repeats: Default::default(),
        }
    }
}
