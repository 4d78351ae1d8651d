//! The signals' values through time. Of the changes at one time, only the net ones reach the file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use nvlsim_rtl_model::Time;

use super::file::WaveFile;

/// A signal's value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Value {
    Unknown,
    Number(u64),
    /// The first is the most significant.
    Bytes(Box<[u8]>),
}

pub(super) struct Timeline {
    /// After a write has failed, what went wrong.
    file: io::Result<WaveFile>,
    from: Time,
    to: Time,
    now: Time,
    values: Vec<Value>,
    /// What the file holds. It is empty until the window opens.
    written: Vec<Value>,
    /// The signals that have been set since the last write.
    touched: Vec<usize>,
    /// Changes to come, by time and then in the order in which they were made.
    later: BinaryHeap<Reverse<(Time, u64, usize, Value)>>,
    made: u64,
}

impl Timeline {
    /// All the signals start at zero.
    pub(super) fn new(file: WaveFile, signals: usize, from: Time, to: Time) -> Self {
        Self {
            file: Ok(file),
            from,
            to,
            now: Time::ZERO,
            values: vec![Value::Number(0); signals],
            written: Vec::new(),
            touched: Vec::new(),
            later: BinaryHeap::new(),
            made: 0,
        }
    }

    pub(super) fn now(&self) -> Time {
        self.now
    }

    pub(super) fn is_sound(&self) -> bool {
        self.file.is_ok()
    }

    pub(super) fn file_bytes(&self) -> u64 {
        self.file.as_ref().map_or(0, WaveFile::bytes)
    }

    pub(super) fn set(&mut self, signal: usize, value: Value) {
        if self.values[signal] != value {
            self.values[signal] = value;
            self.touched.push(signal);
        }
    }

    /// Adds one to a signal. The file takes its low bits.
    pub(super) fn count(&mut self, signal: usize) {
        if let Value::Number(count) = self.values[signal] {
            self.set(signal, Value::Number(count + 1));
        }
    }

    /// Sets a signal after `delay`, unless it is set again for that same time.
    pub(super) fn set_later(&mut self, delay: Time, signal: usize, value: Value) {
        if delay == Time::ZERO {
            return self.set(signal, value);
        }
        self.made += 1;
        self.later.push(Reverse((self.now + delay, self.made, signal, value)));
    }

    /// Goes on to `time`. Nothing can change before it any more.
    pub(super) fn advance(&mut self, time: Time) {
        while self.later.peek().is_some_and(|first| first.0.0 <= time)
            && let Some(Reverse((due, _, signal, value))) = self.later.pop()
        {
            self.step(due);
            self.set(signal, value);
        }
        self.step(time);
    }

    /// Writes the values that hold from now until `next`.
    fn step(&mut self, next: Time) {
        debug_assert!(next >= self.now, "a record came late");
        if next > self.now {
            if next > self.from
                && let Err(error) = self.write()
            {
                self.file = Err(error);
            }
            self.touched.clear();
            self.now = next;
        }
    }

    fn write(&mut self) -> io::Result<()> {
        let Ok(file) = &mut self.file else { return Ok(()) };
        let time = self.now.max(self.from);
        if self.written.is_empty() {
            self.written = self.values.clone();
            let mut values = self.values.iter().enumerate();
            return values.try_for_each(|(signal, value)| file.change(time, signal, value));
        }
        self.touched.sort_unstable();
        for &signal in &self.touched {
            if self.written[signal] != self.values[signal] {
                self.written[signal].clone_from(&self.values[signal]);
                file.change(time, signal, &self.values[signal])?;
            }
        }
        Ok(())
    }

    /// Ends the file at `end`, or with the window. A run that never started still has one instant.
    pub(super) fn finish(mut self, end: Time) -> io::Result<()> {
        let end = end.min(self.to).max(Time::INSTANT);
        self.advance(end);
        self.file?.finish(end)
    }
}
