//! An NVSwitch-style switch: table routing, virtual channels, an input-queued crossbar, multicast
//! and reduction engines. `docs/architecture.md` describes how a packet crosses it, and
//! `docs/crossbar.md` the choices that the crossbar offers.

mod allocator;
mod buffers;
mod crossbar;
mod datapath;
mod params;
mod ports;
mod probe;
mod reduction;
mod switch;

pub use allocator::{
    Allocator, AllocatorSite, Backlog, BacklogTable, Head, Islip, Match, Oldest, Pim, Requests,
    Wavefront,
};
pub use crossbar::Ecn;
pub use params::{Priority, Queues, SwitchParams};
pub use ports::PortSet;
pub use probe::{EngineLevels, PortRecord};
pub use reduction::*;
pub use switch::{MAX_PORTS, Switch};
