//! Dumps in, readings and system files out. The command's tests run those files.

mod dumps;
mod hosts;
mod matrices;
mod pastes;
mod statuses;
mod xml;
