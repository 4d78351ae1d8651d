//! Slices that last until the next on their track, and a limit on how many are written.

use std::collections::BTreeMap;

use nvlsim_rtl_model::Time;
use serde_json::Value;

use super::trace::{Trace, Track};

/// A slice's name and its arguments.
pub(super) type Label = (String, Value);

pub(super) struct Spans {
    open: BTreeMap<Track, (Time, Label)>,
    /// How many more may be written, apart from those that are open by then.
    room: u64,
    /// When the room ran out. Nothing after that is written.
    pub(super) full_at: Option<Time>,
}

impl Spans {
    pub(super) fn new(room: u64) -> Self {
        Self { open: BTreeMap::new(), room, full_at: None }
    }

    /// The name of the slice that is open on `track`.
    pub(super) fn open_on(&self, track: &Track) -> Option<&str> {
        self.open.get(track).map(|(_, (name, _))| name.as_str())
    }

    /// Ends the slice on `track`, and starts the `next`. Calls come in order of time.
    pub(super) fn turn(&mut self, trace: &mut Trace, track: Track, now: Time, next: Option<Label>) {
        if self.full_at.is_some() || now > trace.window.end {
            return;
        }
        if self.room == 0 && next.is_some() && now < trace.window.end {
            self.full_at = Some(now);
            return self.finish(trace, now);
        }
        if let Some((start, (name, args))) = self.open.remove(&track) {
            self.room = self.room.saturating_sub(trace.shows(&(start..now)).into());
            trace.slice(&track, &name, start..now, args);
        }
        if let Some(next) = next {
            self.open.insert(track, (now, next));
        }
    }

    /// Cuts the open slices short at `end`.
    pub(super) fn finish(&mut self, trace: &mut Trace, end: Time) {
        for (track, (start, (name, mut args))) in std::mem::take(&mut self.open) {
            args["unfinished"] = true.into();
            trace.slice(&track, &name, start..end, args);
        }
    }
}
