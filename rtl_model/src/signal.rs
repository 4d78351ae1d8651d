//! Signals: levels that hold their value, like `sc_signal`.

use crate::{Channel, Context, In, Out};

/// A signal that [`Design::signal`](crate::Design::signal) made, to be bound to its driver and to
/// each of its readers.
#[derive(Clone)]
pub struct Signal<T> {
    /// One channel for each reader.
    pub(crate) branches: Vec<Channel<T>>,
    pub(crate) initial: T,
}

/// The driving end of a signal.
pub struct SignalOut<T> {
    pub(crate) branches: Vec<Out<T>>,
    pub(crate) level: T,
}

impl<T: Clone + PartialEq + 'static> SignalOut<T> {
    /// Drives `level`. Readers see it on their next edge, and are woken only by a change.
    pub fn set(&mut self, ctx: &mut Context<'_>, level: T) {
        if level != self.level {
            for branch in &self.branches {
                ctx.write(branch, level.clone());
            }
            self.level = level;
        }
    }
}

/// A reading end of a signal.
pub struct SignalIn<T> {
    pub(crate) changes: In<T>,
    pub(crate) level: T,
}

impl<T: 'static> SignalIn<T> {
    /// The level at this edge.
    pub fn get(&mut self, ctx: &mut Context<'_>) -> &T {
        while let Some(level) = ctx.read(&self.changes) {
            self.level = level;
        }
        &self.level
    }
}
