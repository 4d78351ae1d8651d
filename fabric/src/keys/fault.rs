//! The keys of scripted faults.

use nvlsim_link_layer::MAX_LANES;
use nvlsim_rtl_model::Time;
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Parameter, section};
use nvlsim_traffic::Damage;

/// What a `[[fault]]` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultKind {
    Down,
    Up,
    Stuck,
    Flip,
    Tamper(Damage),
}

/// The kind of flit that a flip aims at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flit {
    Packet,
    Status,
    ReplayRequest,
    ReplayStart,
    Slot,
}

section! {
    pub(crate) struct FaultKeys in "fault" {
        /// A link by the end that transmits, as in `gpu0.link3`, or every link of `gpu0` or `sw1`.
        /// For damage behind the link layer, the GPU that receives the packet.
        target: String = text(), required;
        /// What happens: the first four to a link, the others to a packet behind the link layer.
        kind: FaultKind = one_of(
            &[
                ("down", FaultKind::Down),
                ("up", FaultKind::Up),
                ("stuck", FaultKind::Stuck),
                ("flip", FaultKind::Flip),
                ("corrupt", FaultKind::Tamper(Damage::Corrupt)),
                ("drop", FaultKind::Tamper(Damage::Drop)),
                ("duplicate", FaultKind::Tamper(Damage::Duplicate)),
            ],
            &[],
        ), required;
        /// When it happens to a link. Zero is before the run starts.
        at: Time = time(Time::ZERO..=Time::HORIZON), default "0ns";
        /// `stuck`: which lane.
        lane: u8 = count(0..MAX_LANES as u8), default "0";
        /// `flip`: the kind of header that `bits` count from; `slot` is whatever comes next.
        flit: Flit = one_of(
            &[
                ("packet", Flit::Packet),
                ("status", Flit::Status),
                ("replay-request", Flit::ReplayRequest),
                ("replay-start", Flit::ReplayStart),
                ("slot", Flit::Slot),
            ],
            &[],
        ), default "packet";
        /// Which of those headers from `at` on, or of the GPU's data packets, counting from 0.
        packet: u64 = count(..), default "0";
        /// `flip`: which bits, counting on the wire from the header's first.
        bits: Vec<u32> = list(count(0..=1 << 20)), default "[0]";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    let about = "What goes wrong; see [faults](faults.md).";
    vec![Parameter::list("fault", about, FaultKeys::parameters())]
}
