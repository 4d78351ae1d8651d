//! Finds the clock's edges, and follows reset.
//!
//! A port is read from the values that stood before the time of the edge. The order of changes
//! within one time therefore cannot matter.

use nvlsim_golden::{Bench, Event, Verdict};

use super::port::Port;
use super::wires::{Binder, Wires};
use super::{Catalog, Timescale, Watcher};
use crate::error::{Error, Spot, UNFINISHED};
use crate::judge::{Judge, Stamp};
use crate::logic::Logic;

pub(crate) struct Sampler<'a> {
    judge: Judge<'a>,
    timescale: Timescale,
    clock: Wires,
    is_rising: bool,
    reset: Option<Wires>,
    done: Option<Wires>,
    ports: Vec<Port>,

    /// The slot of each of the file's signals, up to the last that is watched.
    slots: Vec<Option<usize>>,
    /// Each slot's value before `time`, its value at `time`, and the slots in which they may differ.
    before: Vec<Logic>,
    now: Vec<Logic>,
    changed: Vec<usize>,
    time: u64,

    /// Whether any edge has come out of reset, and whether the last one did.
    has_run: bool,
    is_running: bool,
    is_done: bool,
    /// When dumping was turned off, if there has been no reset since.
    paused: Option<u64>,
}

impl<'a> Sampler<'a> {
    pub fn new(bench: &Bench, catalog: &Catalog, judge: Judge<'a>) -> Result<Self, Error> {
        let keys = bench.waveform()?;
        let mut binder = Binder { catalog, scope: &keys.scope, slots: Vec::new() };
        let clock = binder.bit(&keys.clock)?;
        let reset = keys.reset.as_ref().map(|signal| binder.bit(signal)).transpose()?;
        let done = keys.done.as_ref().map(|signal| binder.bit(signal)).transpose()?;
        let ports = bench.signals().into_iter().enumerate().map(|(port, signals)| {
            Port::new(bench, port, signals, keys.is_little_endian, &mut binder)
        });
        let ports = ports.collect::<Result<_, _>>()?;
        let mut slots = Vec::new();
        for (slot, &(signal, _)) in binder.slots.iter().enumerate() {
            slots.resize(slots.len().max(signal + 1), None);
            slots[signal] = Some(slot);
        }
        let now: Vec<_> = binder.slots.iter().map(|&(_, width)| Logic::unknown(width)).collect();
        Ok(Self {
            judge,
            timescale: catalog.timescale,
            clock,
            is_rising: keys.is_rising,
            reset,
            done,
            ports,
            slots,
            before: now.clone(),
            now,
            changed: Vec::new(),
            time: 0,
            has_run: false,
            is_running: false,
            is_done: false,
            paused: None,
        })
    }

    /// Acts on the changes at the current time, which are all in.
    fn settle(&mut self) -> Result<(), Error> {
        match (self.clock.bit(&self.before), self.clock.bit(&self.now)) {
            (Some(was), Some(is)) if was != is && is == self.is_rising => self.edge()?,
            (Some(_), None) if self.is_running && self.paused.is_none() => {
                let time = self.timescale.spell(self.time);
                let signal = format!("{}, at {time}", self.clock.describe(&self.now));
                self.judge.observe(0, Event::Unknown { signal });
            }
            _ => {}
        }
        for slot in self.changed.drain(..) {
            self.before[slot].copy_from(&self.now[slot]);
        }
        self.is_done |= self.done.as_ref().is_some_and(|done| done.bit(&self.now) == Some(true));
        Ok(())
    }

    fn edge(&mut self) -> Result<(), Error> {
        let cycle = self.judge.cycle().map_or(0, |cycle| cycle + 1);
        self.judge.enter(cycle, Stamp::Edge(self.time, self.timescale));
        let reset = self.reset.as_ref().map(|reset| (reset, reset.bit(&self.before)));
        match reset {
            Some((reset, None)) if self.is_running => {
                self.judge.observe(0, Event::Unknown { signal: reset.describe(&self.before) });
            }
            Some((_, None | Some(true))) => {
                (self.is_running, self.paused) = (false, None);
                self.judge.reset();
                self.ports.iter_mut().for_each(Port::reset);
            }
            _ => {
                if let Some(time) = self.paused {
                    let time = self.timescale.spell(time);
                    let problem =
                        format!("`$dumpoff` at {time} hides cycles, and no reset follows");
                    return Err(Error::at(
                        Spot::Whole,
                        problem,
                        "dump every cycle from a reset on",
                    ));
                }
                (self.has_run, self.is_running) = (true, true);
                self.ports.iter_mut().for_each(|port| port.sample(&self.before, &mut self.judge));
            }
        }
        Ok(())
    }

    /// The verdict and the number of cycles, given how the file's `reading` ended.
    pub fn finish(mut self, reading: Result<(), Error>) -> Result<(Verdict, u64), Error> {
        let cycles =
            reading.and_then(|()| self.cycles()).inspect_err(|_| self.judge.break_off())?;
        self.ports.iter_mut().for_each(|port| port.finish(&mut self.judge));
        Ok((self.judge.finish(), cycles))
    }

    /// The number of cycles, if they are a whole test.
    fn cycles(&mut self) -> Result<u64, Error> {
        self.settle()?;
        if let Some(done) = self.done.as_ref().filter(|_| !self.is_done) {
            let (time, done) = (self.timescale.spell(self.time), &done.signal.value);
            let problem = format!("the file ends at {time}, and `{done}` has not been high");
            return Err(Error::at(Spot::Whole, problem, UNFINISHED));
        }
        let Some(last) = self.judge.cycle() else {
            let problem = format!("`{}` has no edge in the waveform", self.clock.signal.value);
            return Err(self
                .clock
                .signal
                .error(problem, "name the clock of the ports, and check that the file is whole")
                .into());
        };
        if let Some(reset) = self.reset.as_ref().filter(|_| !self.has_run) {
            let problem = format!("the waveform is in reset on all of its {} cycles", last + 1);
            let remedy = "write `rst` for a reset that is active high, and `!rst_n` for one that is active low";
            return Err(reset.signal.error(problem, remedy).into());
        }
        Ok(last + 1)
    }
}

impl Watcher for Sampler<'_> {
    fn watched(&self) -> Vec<usize> {
        (0..self.slots.len()).filter(|&signal| self.slots[signal].is_some()).collect()
    }

    fn advance(&mut self, time: u64) -> Result<(), Error> {
        if time != self.time {
            self.settle()?;
            self.time = time;
        }
        Ok(())
    }

    fn value(&mut self, signal: usize) -> Option<&mut Logic> {
        let slot = (*self.slots.get(signal)?)?;
        self.changed.push(slot);
        if self.changed.len() > 2 * self.now.len() {
            self.changed.sort_unstable();
            self.changed.dedup();
        }
        Some(&mut self.now[slot])
    }

    fn pause(&mut self) {
        self.paused.get_or_insert(self.time);
    }
}
