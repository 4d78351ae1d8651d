//! Copies as workers' programs.

use std::sync::Arc;

use nvlsim_traffic::{Move, Peer, Place, Program, Step};

use super::managed::Places;
use super::{Copies, PAGE_BYTES, WORKERS};
use crate::keys::workload::copy::Direction;

impl Copies {
    /// The programs of the workers of the GPU or the device `id`.
    pub(crate) fn programs(&self, id: u16) -> Vec<Program> {
        let own = self.buffer(0).start;
        match &self.managed {
            _ if !self.drives.is_empty() => {
                self.drives.iter().flat_map(|drive| drive.programs(id)).collect()
            }
            Some(managed) if id == self.destinations[0] => {
                // The kernel's GPU has no data of its own, and its results take the place of that.
                let home = Place::at(Peer::Gpu(self.sources[0]), own);
                let places = Places { home, migrated: self.buffer(1).start, results: own };
                managed.programs(id, places, self.pace)
            }
            _ => self.engine_programs(id),
        }
    }

    /// Several copies take turns, a slice at a time. The workers together have twice a window of
    /// slices open, so the slicing itself never limits them.
    fn engine_programs(&self, gpu: u16) -> Vec<Program> {
        let own = self.buffer(0).start;
        let places = |(source, destination, landing)| match self.writes(source, destination) {
            true => (source == gpu)
                .then(|| [Place::local(own), Place::at(Peer::Gpu(destination), landing)]),
            false => (destination == gpu)
                .then(|| [Place::at(Peer::Gpu(source), own), Place::local(landing)]),
        };
        let mut copies: Vec<[Place; 2]> = self.pairs().filter_map(places).collect();
        // GPUs start with different peers, or they would all meet at the first.
        let turn = usize::from(gpu).checked_rem(copies.len()).unwrap_or(0);
        copies.rotate_left(turn);
        let loads = |[from, _]: &[Place; 2]| from.peer.is_some();
        let (workers, slice) = match (self.direction, copies.len()) {
            (Direction::Chase, _) => (1, self.packet_bytes),
            (_, 1) => (1, self.bytes),
            // A worker waits for a slice's loads but not for its stores, so reads would fall behind.
            (_, count)
                if count as u64 <= WORKERS
                    && copies.iter().any(|it| loads(it) != loads(&copies[0])) =>
            {
                (count as u64, self.bytes)
            }
            _ => (
                WORKERS,
                (2 * self.window_bytes / WORKERS).next_multiple_of(PAGE_BYTES).max(PAGE_BYTES),
            ),
        };
        let (bytes, count, copies) = (self.bytes, copies.len() as u64, Arc::new(copies));
        let (slices, pace) = (count * bytes.div_ceil(slice), self.pace);
        let program = |worker| -> Program {
            let copies = Arc::clone(&copies);
            Box::new((worker..slices).step_by(workers as usize).map(move |number| {
                let offset = number / count * slice;
                let [from, to] = copies[(number % count) as usize].map(|mut place| {
                    place.address += offset;
                    place
                });
                Step::Move(Move::new(slice.min(bytes - offset), pace, from, to))
            }))
        };
        (0..workers.min(slices)).map(program).collect()
    }
}
