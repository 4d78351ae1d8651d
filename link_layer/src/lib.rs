//! Packets and flits, CRC, replay and credits: the link layer of an NVLink-style link.
//!
//! NVLink's protocol is proprietary. This follows what has been published and chooses the rest, and
//! is not wire-compatible with NVIDIA's parts. `docs/link-protocol.md` specifies it bit by bit.
//!
//! | To | Use |
//! |---|---|
//! | make a packet | [`Format`], [`Transaction`] |
//! | describe a wire format | [`Protocol`] |
//! | turn it into flits and back | [`Encoder`], [`Decoder`] |
//! | read any stream of flits | [`FlitReader`] |
//! | step one end of a link by hand | [`LinkLayer`] |
//! | exchange flits with RTL, cycle by cycle | [`FlitLink`] |
//! | give a module of your own a link | [`Plug`], [`Port`], [`Sender`] |
//! | put a link in a bench | [`LinkModule`] |

mod codec;
mod command;
mod crc;
mod credit;
mod errors;
mod faults;
pub mod fec;
mod flit_link;
mod frame;
mod framing;
mod header;
mod link;
mod management;
mod module;
mod noise;
mod packet;
mod params;
mod phy;
mod port;
mod probe;
mod protocol;
mod reader;
mod relay;
mod replay;
mod routes;
mod sender;
pub mod serdes;
mod slots;
mod spray;
mod state;
mod transaction;
mod wire;

pub use codec::{Decoder, Encoder, Item, Malformed};
pub use command::{AtomicOp, Command};
pub use crc::{Crc, CrcParams};
pub use faults::{Aim, Bursts, ErrorModel, LinkEvent, LinkEventKind};
pub use flit_link::{FlitLink, FlitLinkParams, Unsent, Violation};
pub use frame::{Control, Frame, Line, Status};
pub use framing::{Envelope, Framing};
pub use header::{Field, Layout, Part};
pub use link::{LinkCounters, LinkLayer, Pfc};
pub use management::{Agent, Notice, Order};
pub use module::LinkModule;
pub use packet::{
    Format, MASKED_BYTES, MAX_NODES, MAX_VCS, NEAR_ADDRESSES, Packet, Payload, TAGS, UNIT_BYTES,
};
pub use params::{Buffers, EndParams, Fidelity, LinkParams};
pub use phy::{CODEWORD_BITS, MARKER_BITS, MAX_LANES, Modulation, Phy, SlotTiming};
pub use port::{Plug, Port};
pub use probe::{Level, LinkRecord, Replay, ReplayCause, SentHeader, Victim};
pub use protocol::{BitOrder, Coverage, Definition, Flaw, MAX_SEQUENCE_BITS, Opcodes, Protocol};
pub use reader::{FlitReader, Reading};
pub use relay::*;
pub use routes::*;
pub use sender::Sender;
pub use serdes::Scrambler;
pub use slots::Stall;
pub use spray::*;
pub use state::{LinkState, StateParams};
pub use transaction::{Invalid, Transaction};
