//! Counters: plain integers inside a module, given names only when they are reported.

use std::fmt::Display;

/// Collects counters under a path such as `sw0.port3`.
pub struct Counters<'a> {
    path: String,
    all: &'a mut Vec<(String, u64)>,
}

impl<'a> Counters<'a> {
    /// Appends to `all`, under `path`.
    pub fn new(path: &str, all: &'a mut Vec<(String, u64)>) -> Self {
        Self { path: path.to_owned(), all }
    }

    /// Reports one counter.
    pub fn add(&mut self, name: &str, value: u64) {
        self.all.push((format!("{}.{name}", self.path), value));
    }

    /// The collector for a part that has a path of its own.
    pub fn at(&mut self, path: impl Display) -> Counters<'_> {
        Counters { path: path.to_string(), all: self.all }
    }

    /// The collector for a part of the module.
    pub fn part(&mut self, name: impl Display) -> Counters<'_> {
        Counters { path: format!("{}.{name}", self.path), all: self.all }
    }
}
