//! Multicast: a request is copied to each branch of its group, and their responses merge into one.

use std::collections::BTreeMap;

use nvlsim_link_layer::{Packet, Stall};
use nvlsim_rtl_model::Time;

use super::{Datapath, Io, SwitchPort, Wake};
use crate::ReductionParams;
use crate::buffers::Holds;
use crate::crossbar::Crossbar;
use crate::ports::Mask;
use crate::reduction::{Engine, Ticket};

/// The reduction engines of all ports.
pub(crate) struct Multicast {
    pub(crate) engines: Vec<Engine>,
    /// Results in the ALUs' pipelines, by when they are ready and then by port and entry.
    in_alus: BTreeMap<(Time, usize, u16), Packet>,
    /// The ports whose engines have results that wait for the wire.
    with_results: Vec<usize>,
}

impl Multicast {
    pub(super) fn new(params: &ReductionParams, ports: usize) -> Self {
        let engines = (0..ports).map(|_| Engine::new(params)).collect();
        Self { engines, in_alus: BTreeMap::new(), with_results: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.engines.iter().all(|engine| engine.open_entries() == 0)
    }

    #[inline(always)]
    pub(super) fn has_results(&self) -> bool {
        !self.with_results.is_empty()
    }

    /// Takes the results that are ready from the ALUs, and returns when the next will be.
    pub(super) fn drain_alus(&mut self, now: Time) -> Time {
        while let Some(first) = self.in_alus.first_entry() {
            let (due, port, entry) = *first.key();
            if due > now {
                return due;
            }
            let result = first.remove();
            self.finish(port, entry, result);
        }
        Time::NEVER
    }

    fn finish(&mut self, port: usize, entry: u16, result: Packet) {
        let finished = &mut self.engines[port].finished;
        if finished.is_empty() {
            self.with_results.push(port);
        }
        finished.push_back((result, entry));
    }

    /// Returns the ports at which results were waiting.
    pub(super) fn drop_results(&mut self) -> Vec<usize> {
        self.in_alus.clear();
        std::mem::take(&mut self.with_results)
    }

    pub(super) fn close_all(&mut self, now: Time) {
        self.engines.iter_mut().for_each(|engine| engine.close_all(now));
    }
}

impl Datapath {
    #[inline(never)]
    pub(super) fn open_multicast<const W: usize>(
        &mut self,
        crossbar: &mut Crossbar<W>,
        io: &mut Io<'_>,
        input: usize,
        request: Packet,
    ) {
        match self.routes.branches(request.destination(), Some(input as u16)).count() {
            0 => self.discard(io, input, request),
            branches => {
                self.multicast.engines[input].request(request, branches);
                self.replicate(crossbar, io.now(), input);
            }
        }
    }

    /// Queues a copy of each request that gets a table entry for each branch of its group. The
    /// copies cross one by one, so with virtual output queues a blocked branch holds up no other.
    #[inline(never)]
    fn replicate<const W: usize>(&mut self, crossbar: &mut Crossbar<W>, now: Time, input: usize) {
        while let Some((mut request, entry)) = self.multicast.engines[input].admit(now) {
            let payload = request.payload.take();
            let copy = Ticket { port: input, entry }.stamp(request.clone()).carrying(payload);
            // Past the first switch the source is a ticket, which must not choose the path.
            let request = request.from(0);
            for gang in self.routes.branches(request.destination(), Some(input as u16)) {
                let link = |port: u16| self.ports[usize::from(port)].link.link();
                let output = self.sprayer.pick(now, &request, gang, link);
                let output = output.expect("a branch has a port").into();
                crossbar.push(input, output, copy.clone(), Holds::Branch(entry));
            }
        }
    }

    #[inline(never)]
    pub(super) fn merge(&mut self, io: &mut Io<'_>, input: usize, response: Packet) {
        let (Ticket { port, entry }, now) = (Ticket::of(&response), io.now());
        let engine = self.multicast.engines.get_mut(port).filter(|engine| engine.awaits(entry));
        let Some(engine) = engine else { return self.discard(io, input, response) };
        self.ports[input].link.release(io, response.vc(), response.flits());
        match engine.merge(now, &self.clock, entry, input, response) {
            Some((ready, result)) if ready <= now => self.multicast.finish(port, entry, result),
            Some((ready, result)) => {
                self.due = self.due.min(ready);
                self.multicast.in_alus.insert((ready, port, entry), result);
            }
            None => {}
        }
    }

    /// Sends the results that their links will take. An engine and the crossbar take turns at a
    /// wire: `before_crossbar`, only engines that did not have the last packet may send.
    #[inline(never)]
    pub(super) fn send_results<const W: usize>(
        &mut self,
        crossbar: &mut Crossbar<W>,
        io: &mut Io<'_>,
        before_crossbar: bool,
    ) {
        let mut ports = std::mem::take(&mut self.multicast.with_results);
        ports.retain(|&port| {
            while self.send_result(crossbar, io, port, before_crossbar).is_some() {
                crossbar.look_at(Mask::of(port));
                self.replicate(crossbar, io.now(), port);
            }
            !self.multicast.engines[port].finished.is_empty()
        });
        self.multicast.with_results = ports;
    }

    fn send_result<const W: usize>(
        &mut self,
        crossbar: &Crossbar<W>,
        io: &mut Io<'_>,
        output: usize,
        before_crossbar: bool,
    ) -> Option<()> {
        let engine = &mut self.multicast.engines[output];
        let SwitchPort { link: port, wire_alarm, .. } = &mut self.ports[output];
        let (result, _) = engine.finished.front()?;
        let had_last = engine.sent_at_count == port.link().counters().tx_packets;
        if had_last && before_crossbar {
            return None;
        }
        if !port.link().is_ready(io.now()) {
            wire_alarm.set(io, Wake::WireReady.trigger::<W>(output), port.link().ready_at());
            return None;
        }
        // Short results must not take each credit as it comes, while a longer packet waits.
        let flits = result.flits().max(if had_last { crossbar.longest_request(output) } else { 0 });
        if !port.has_room(io, result.vc(), flits) {
            let has_replay_room = port.link().has_replay_room(flits);
            port.set_stall(
                io.now(),
                if has_replay_room { Stall::Credits } else { Stall::ReplayBuffer },
            );
            port.await_status(io);
            return None;
        }
        let (result, entry) = engine.finished.pop_front()?;
        self.sprayer.note(output, result.flits());
        port.send(io, result);
        engine.sent_at_count = port.link().counters().tx_packets;
        engine.close(entry);
        Some(())
    }
}
