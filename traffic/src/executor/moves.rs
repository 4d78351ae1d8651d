//! A move as packets: its loads, and the stores of what it has computed.

use std::ops::Range;

use nvlsim_link_layer::{Command, MASKED_BYTES, NEAR_ADDRESSES, Packet, UNIT_BYTES};
use nvlsim_rtl_model::Time;

use super::worker::{OPEN_MOVES, State};
use super::{Executor, Surroundings, store_to};
use crate::pacing::Pacer;
use crate::{MAX_WORKERS, Move, Packing, Peer, Place};

/// A local move is done in blocks that stay in the cache. They are whole lines of every packing.
const BLOCK_BYTES: u64 = 64 * 120;

/// When this burst of `transfer` will start to leave. Its worker issues no other before then, so that
/// a slow flow's queue does not take all the requests in flight.
#[cold]
fn backlog_ends(pacer: &mut Pacer, transfer: &Move, now: Time) -> Time {
    let ends = transfer.to.iter().filter_map(|place| match place.peer? {
        Peer::Gpu(destination) => pacer.clear_at(now, destination),
        Peer::Group(_) => None,
    });
    ends.max().unwrap_or_default()
}

impl Executor {
    /// The most loads that a worker may have open when it issues another burst of `transfer`.
    #[inline]
    pub(super) fn most_loads(&self, transfer: &Move) -> u32 {
        let access = self.access_of(transfer);
        let window = transfer.load_bytes >> access.trailing_zeros();
        u32::try_from(window).unwrap_or(u32::MAX).saturating_sub(self.burst_of(access))
    }

    /// The room of the stretches in which `transfer` is done: its loads', or its longest stores'.
    #[inline]
    fn access_of(&self, transfer: &Move) -> u64 {
        if self.params.network.is_none() {
            return self.params.access_bytes;
        }
        let access = |place: &Place| Some(self.params.access_to(self.id, place.peer?));
        let stores = || transfer.to.iter().filter_map(access).max();
        access(&transfer.from[0]).or_else(stores).unwrap_or(self.params.access_bytes)
    }

    /// Does the next part of `transfer`, from `first` on: a burst, or all of it if it is local.
    pub(super) fn advance(
        &mut self,
        number: usize,
        transfer: &Move,
        first: u64,
        around: &mut Surroundings<'_, '_>,
    ) {
        let in_flight = self.in_flight;
        let held =
            around.links.pacer.as_mut().map(|it| backlog_ends(it, transfer, around.io.now()));
        let (end, new_loads) = match transfer.remote() {
            Some(remote) => self.issue_burst(number, transfer, first, remote.packing, around),
            None => {
                self.move_locally(transfer, around);
                (transfer.bytes, 0)
            }
        };
        self.progress += 1;
        self.requests += u64::from(self.in_flight - in_flight);
        self.bytes_moved += end - first;
        let (now, time, worker) =
            (around.io.now(), transfer.rate.time_for(end - first), &mut self.workers[number]);
        // A worker keeps its own pace, which need not be whole cycles. Within a move it has the
        // next burst ready, so a short wait for the limit costs it nothing.
        let slack = if first > 0 { time.max(self.cycle) } else { self.cycle };
        let start = if now < worker.busy_until + slack { worker.busy_until } else { now };
        worker.work += time;
        if let State::Moving { issued, loads, .. } = &mut worker.state {
            (*issued, *loads) = (end, *loads + new_loads);
        }
        self.occupy(number, held.map_or(start + time, |it| it.max(start + time)), around.io);
    }

    fn move_locally(&mut self, transfer: &Move, around: &mut Surroundings<'_, '_>) {
        let Some(memory) = &mut around.responder.memory else { return };
        for offset in (0..transfer.bytes).step_by(BLOCK_BYTES as usize) {
            let length = BLOCK_BYTES.min(transfer.bytes - offset);
            self.registers.compute(transfer, (offset, length), None, memory);
        }
    }

    /// Returns how far it got, and how many loads it made.
    #[inline]
    fn issue_burst(
        &mut self,
        number: usize,
        transfer: &Move,
        first: u64,
        packing: Packing,
        around: &mut Surroundings<'_, '_>,
    ) -> (u64, u32) {
        assert!(number < MAX_WORKERS / 2, "only the first workers have tags");
        let room = self.access_of(transfer);
        let (access, source) = (packing.data_in(room), &transfer.from[0]);
        let (mut offset, mut loads) = (first, 0);
        for _ in 0..self.burst_of(room) {
            let length = match access.min(transfer.bytes - offset) {
                0 => break,
                // Byte enables cover only so much, so a long access leaves its ragged end to the next.
                length if length > MASKED_BYTES && packing == Packing::Plain => {
                    length / UNIT_BYTES * UNIT_BYTES
                }
                length => length,
            };
            if let Some(peer) = source.peer {
                let command = if matches!(peer, Peer::Group(_)) {
                    Command::LoadReduce
                } else {
                    Command::Read
                };
                let load = self.params.request(
                    (self.id, peer),
                    command,
                    source.after(offset),
                    length.next_multiple_of(UNIT_BYTES),
                );
                loads += 1;
                self.issue(number, load.reducing(transfer.reduction), peer, around);
            } else {
                self.store(number, transfer, (offset, length), None, around);
            }
            offset += length;
        }
        (offset, loads)
    }

    pub(super) fn take_loaded(
        &mut self,
        response: &Packet,
        around: &mut Surroundings<'_, '_>,
    ) -> Option<()> {
        let number = usize::from(response.tag()) / OPEN_MOVES;
        let State::Moving { transfer, issued, loads } = &mut self.workers.get_mut(number)?.state
        else {
            return None;
        };
        let offset = response.address.wrapping_sub(transfer.from[0].address) % NEAR_ADDRESSES;
        if offset >= *issued {
            return None;
        }
        *loads = loads.checked_sub(1)?;
        let (transfer, loads, is_issued) = (transfer.clone(), *loads, *issued == transfer.bytes);
        let can_go_on = if is_issued { loads == 0 } else { loads <= self.most_loads(&transfer) };
        self.stirred |= u128::from(can_go_on) << number;
        self.in_flight -= 1;
        // A load fetches whole units, which may reach past the transfer's end.
        let length = response.bytes().min(transfer.bytes - offset);
        self.bytes_loaded += length;
        let data = response.payload.as_ref().map(|payload| &payload.bytes()[..length as usize]);
        self.store(number, &transfer, (offset, length), data, around);
        Some(())
    }

    /// Computes, keeps and sends the result for one stretch of `transfer`.
    #[inline]
    fn store(
        &mut self,
        number: usize,
        transfer: &Move,
        (offset, length): (u64, u64),
        loaded: Option<&[u8]>,
        around: &mut Surroundings<'_, '_>,
    ) {
        let memory = around.responder.memory.as_mut();
        let has_data = memory.is_some();
        if let Some(memory) = memory {
            self.registers.compute(transfer, (offset, length), loaded, memory);
        }
        for place in &transfer.to {
            let Some(peer) = place.peer else { continue };
            if self.params.network.is_none() {
                self.send(number, transfer, (place, peer), (offset, 0..length), has_data, around);
                continue;
            }
            // A stretch that fills a network's packet is several stores within the node.
            let most = place.packing.data_in(self.params.access_to(self.id, peer));
            for start in (0..length).step_by(most as usize) {
                let piece = start..length.min(start + most);
                self.send(number, transfer, (place, peer), (offset, piece), has_data, around);
            }
        }
    }

    /// Stores a `piece` of the result for the stretch at `offset`.
    #[inline(always)]
    fn send(
        &mut self,
        number: usize,
        transfer: &Move,
        (place, peer): (&Place, Peer),
        (offset, piece): (u64, Range<u64>),
        has_data: bool,
        around: &mut Surroundings<'_, '_>,
    ) {
        let mut store = self.params.request(
            (self.id, peer),
            store_to(peer, offset + piece.end == transfer.bytes),
            place.after(offset + piece.start),
            place.packing.room_for(piece.end - piece.start),
        );
        let piece = piece.start as usize..piece.end as usize;
        store.payload = has_data.then(|| place.packing.pack(&self.registers.result[piece]));
        self.workers[number].current().stores += 1;
        self.issue(number, store, peer, around);
    }

    #[inline]
    fn issue(
        &mut self,
        number: usize,
        request: Packet,
        peer: Peer,
        around: &mut Surroundings<'_, '_>,
    ) {
        self.in_flight += 1;
        let tag = self.workers[number].current().tag;
        around.links.request(around.io, self.addressed(request, peer).tagged(tag));
    }
}
