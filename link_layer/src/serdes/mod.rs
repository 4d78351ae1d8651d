//! One direction of a link at `bit` fidelity: a transmitter, its lanes and a receiver.
//!
//! ```text
//! frames -> flits -> FEC -> scrambler -> filler, markers -> stripes        {path}.pcs_tx
//!        -> levels -> faults -> skew                                       {path}.lane0, ...
//!        -> deskew -> elastic buffer -> descrambler -> FEC -> CRC -> frames  {path}.pcs_rx
//! ```
//!
//! The three stages share a word clock. On each edge they move all the bits of the slots that ended
//! since the last one. That pipeline is hidden inside the link's latency, so frames leave with the
//! stamps that `packet` fidelity gives them. `docs/serdes.md` specifies the lane format.

mod bits;
mod blocks;
mod deframer;
mod deskew;
mod elastic;
mod framer;
mod lane;
mod lane_decoder;
mod lane_encoder;
mod layout;
mod ledger;
mod levels;
mod lfsr;
mod limits;
mod marker;
mod prbs;
mod receiver;
mod stripes;
mod transmitter;

use nvlsim_rtl_model::{Channel, Clock, Design, Time};

pub use lane::{Lane, Word};
pub use lfsr::Scrambler;
pub use limits::{Refusal, check, least_latency, lookahead};
pub use prbs::{Prbs31, PrbsChecker};

use crate::{Frame, LinkParams};
use receiver::Receiver;
use transmitter::Transmitter;

/// Builds the direction that end `side` transmits on, with its modules under `path`.
///
/// The stamp of each frame and note on `from` names the slot of its header, and the first frame is
/// a [`Restart`](crate::Control::Restart). What survives the lanes appears on `to`, stamped with
/// its arrival. Neither channel may have a latency of its own, and `to` gets that of [`lookahead`].
///
/// # Panics
///
/// If [`check`] refuses `params`.
pub fn connect(
    design: &mut Design,
    path: &str,
    params: &LinkParams,
    side: usize,
    from: Channel<Frame>,
    to: Channel<Frame>,
) {
    if let Err(refusal) = check(params) {
        panic!("{path}: {refusal}");
    }
    let clock = Clock::new(limits::word_time(params));
    let (mut near_ends, mut far_ends) = (Vec::new(), Vec::new());
    for lane in 0..params.phy.lanes as u8 {
        let path = format!("{path}.lane{lane}");
        let [near, far] =
            ["in", "out"].map(|end| design.channel(&format!("{path}.{end}"), Time::ZERO));
        design.module(&path, clock, |binder| Lane::new(binder, params, side, lane, near, far));
        near_ends.push(near);
        far_ends.push(far);
    }
    if params.phy.reversed {
        far_ends.reverse();
    }
    // A ledger arrives on the same edge as the words that it describes.
    let ledgers = design.channel(&format!("{path}.ledger"), clock.edge(2));
    let spent = design.channel(&format!("{path}.spent"), Time::ZERO);
    design.module(&format!("{path}.pcs_tx"), clock, |binder| {
        Transmitter::new(binder, params, side, from, &near_ends, [ledgers, spent])
    });
    design.module(&format!("{path}.pcs_rx"), clock, |binder| {
        Receiver::new(binder, params, &far_ends, [ledgers, spent], to)
    });
}
