//! What can be seen of a GPU from outside: its parts, its progress and what it waits for.

use std::ops::Range;

use nvlsim_link_layer::{LinkLayer, Port, Sender};
use nvlsim_rtl_model::{Probe, Time};

use super::{Gpu, MessageEvent};
use crate::{Instruction, Memory, Outcome, Tamper, Turn};

impl Gpu {
    /// The link layer of each link.
    pub fn links(&self) -> impl Iterator<Item = &LinkLayer> {
        self.links.senders.iter().map(|sender| sender.port.link())
    }

    /// The port of each link, for starting and draining their probes.
    pub fn ports_mut(&mut self) -> impl Iterator<Item = &mut Port> {
        self.links.senders.iter_mut().map(|sender| &mut sender.port)
    }

    /// Its memory, in a run that carries data.
    pub fn memory(&self) -> Option<&Memory> {
        self.responder.memory.as_ref()
    }

    /// The record of its messages and accesses, if its job asks for one.
    pub fn probe(&mut self) -> &mut Probe<MessageEvent> {
        &mut self.probe
    }

    /// The record of its workers' turns, each with the worker's number. It starts off.
    pub fn worker_probe(&mut self) -> &mut Probe<(usize, Turn)> {
        &mut self.executor.probe
    }

    /// Its script.
    pub fn instructions(&self) -> &[Instruction] {
        self.script.as_ref().map_or(&[], |script| &script.instructions)
    }

    /// What has become of each instruction of its script.
    pub fn outcomes(&self) -> &[Outcome] {
        self.script.as_ref().map_or(&[], |script| &script.outcomes)
    }

    /// How far its main or its background streams are behind the offered load at `now`, or were when
    /// they stopped.
    pub fn generator_lag(&self, now: Time, of_background: bool) -> Time {
        self.generators.lag(now, of_background)
    }

    /// The flits that its main or its background streams created in `period`, sent or not, and the
    /// variance of that figure, which is 0 for packets of one size. It takes time for each packet.
    pub fn flits_created(&self, period: &Range<Time>, of_background: bool) -> (f64, f64) {
        self.generators.created(period, of_background)
    }

    /// The requests that its streams and its script have issued.
    pub fn requests_issued(&self) -> u64 {
        self.requester.issued
    }

    /// How many of the first `issued` of those are still in flight.
    pub fn requests_open_among(&self, issued: u64) -> u64 {
        self.requester.open_among(issued)
    }

    /// The messages that wait for its links.
    pub fn messages_queued(&self) -> u64 {
        self.links.messages_queued.into()
    }

    /// The flits that it has sent for its own workers and in answer to others'.
    pub fn worker_flits(&self) -> u64 {
        self.links.worker_flits
    }

    /// When its part in the main workload ends, once that is known: its workers and its script have
    /// finished, and its stream stops.
    pub fn finished_at(&self) -> Option<Time> {
        let script = self.script.as_ref().map_or(Some(Time::ZERO), |it| it.finished_at())?;
        Some(self.executor.finished_at()?.max(script).max(self.generators.end()))
    }

    /// Whether it holds no packet and awaits no response.
    pub fn is_empty(&self) -> bool {
        self.pipeline.is_empty()
            && !self.executor.awaits_responses()
            && self.requester.in_flight() == 0
            && self.links.senders.iter().all(Sender::is_empty)
            && self.links.pacer.as_ref().is_none_or(|pacer| pacer.is_empty())
    }

    /// A number that grows for as long as the GPU gets anything done.
    pub fn progress(&self) -> u64 {
        self.workload_progress() + self.links().map(|link| link.counters().rx_packets).sum::<u64>()
    }

    /// The same, for its workers and its script alone.
    pub fn workload_progress(&self) -> u64 {
        self.executor.progress + self.script.as_ref().map_or(0, |script| script.progress)
    }

    /// Until when it has something to do that needs no other module.
    pub fn busy_until(&self) -> Time {
        self.workload_busy_until().max(self.pipeline.back().map_or(Time::ZERO, |&(due, ..)| due))
    }

    /// The same, for its workers and its script alone.
    pub fn workload_busy_until(&self) -> Time {
        let delay = self.script.as_ref().and_then(|script| script.delayed_until);
        let paced = self.links.pacer.as_ref().map(|pacer| pacer.busy_until());
        self.executor.busy_until().max(delay.max(paced).unwrap_or_default())
    }

    /// The bytes that its workers have moved.
    pub fn bytes_moved(&self) -> u64 {
        self.executor.bytes_moved
    }

    /// The bytes that have come back from its workers' loads.
    pub fn bytes_loaded(&self) -> u64 {
        self.executor.bytes_loaded
    }

    /// The longest that any of its workers has spent moving data.
    pub fn worker_busy(&self) -> Time {
        self.executor.most_work()
    }

    /// For the worker that has waited least for others, its time moving data and its time in delays.
    pub fn worker_occupied(&self) -> (Time, Time) {
        self.executor.most_occupied()
    }

    /// The requests that its workers have made, apart from flags and stores of what they loaded.
    pub fn worker_requests(&self) -> u64 {
        self.executor.requests
    }

    /// The time up to `now` for which the limit on requests in flight held it back.
    pub fn request_limited(&self, now: Time) -> Time {
        self.executor.limited.total(now).max(self.requester.limited.total(now))
    }

    /// The tampers that have not struck, because too few packets came.
    pub fn pending_tampers(&self) -> &[Tamper] {
        self.saboteur.as_ref().map_or(&[], |saboteur| &saboteur.pending)
    }

    /// Those that have struck, and when.
    pub fn struck_tampers(&self) -> &[(Time, Tamper)] {
        self.saboteur.as_ref().map_or(&[], |saboteur| &saboteur.struck)
    }

    /// What has gone wrong for good, in words.
    pub fn failure(&self) -> Option<String> {
        let stray = self.executor.stray.as_ref().map(|response| {
            format!(
                "got a response that answers no request: {:?} with tag {}",
                response.command(),
                response.tag()
            )
        });
        let failure = stray.or_else(|| self.requester.failure.clone());
        failure.or(self.links.unreachable.map(|gpu| format!("has no route to gpu{gpu}")))
    }

    /// What each of its parts waits for, in words, for the watchdog.
    pub fn waits(&self) -> Vec<(String, String)> {
        let links = self.links.senders.iter().enumerate();
        let links = links
            .filter_map(|(link, sender)| Some((format!("link{link}"), sender.port.waits_for()?)));
        let script = self.script.as_ref().and_then(|script| script.waits_for());
        let own = [("requests", self.requester.waits_for()), ("script", script)];
        let own = own.into_iter().filter_map(|(part, wait)| Some((part.to_owned(), wait?)));
        self.executor.waits().chain(own).chain(links).collect()
    }
}
