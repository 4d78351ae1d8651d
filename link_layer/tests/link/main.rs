//! One link on a bench: its timing, and its promises under errors.

mod bench;
mod buffers;
mod faults;
mod fidelity;
mod flit_link;
mod framing;
mod properties;
mod protocols;
mod timing;
