//! nvlsim as a golden model beside RTL: a scoreboard, and checkers of the link protocol.
//!
//! | To | Use |
//! |---|---|
//! | describe a device and its ports | [`Bench`], and `docs/scoreboard.md` |
//! | check what its monitors see | [`Scoreboard`], [`Event`], [`Verdict`] |
//! | check only the protocol of one link | [`LinkChecker`] |
//! | call the model's allocators, ALU and codec | [`blocks`] |
//! | write cases for `$readmemh` | [`vectors`] |

mod bench;
pub mod blocks;
mod checker;
mod event;
mod finding;
mod grants;
mod links;
mod lockstep;
mod rule;
mod score;
mod scoreboard;
pub mod vectors;
mod verdict;

pub use bench::signals::{PortSignals, Signal, Waveform};
pub use bench::{Bench, Carries, Device, Direction, Port};
pub use checker::{Limits, LinkChecker, Way};
pub use event::Event;
pub use finding::Finding;
pub use nvlsim_settings::Error;
pub use rule::Rule;
pub use scoreboard::Scoreboard;
pub use verdict::{Verdict, Waiver};
