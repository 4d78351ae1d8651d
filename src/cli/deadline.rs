//! `--timeout`, for work that cannot be asked to stop: a user's policy, or a read from a pipe.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::note;

/// Ends the program after `timeout`, unless what this returns has been dropped. `before` ends the
/// message.
pub(super) fn give_up_after(timeout: Duration, before: &'static str) -> mpsc::Sender<()> {
    let (running, finished) = mpsc::channel();
    std::thread::spawn(move || {
        if finished.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
            note(format_args!("error: --timeout: stopped after {timeout:?}, before {before}"));
            std::process::exit(1);
        }
    });
    running
}
