//! What the lanes cannot model, and how much of a link's latency their own pipeline takes.

use nvlsim_rtl_model::Time;

use super::marker::ROOM_BITS;
use super::{deskew, elastic};
use crate::{LinkParams, MARKER_BITS, MAX_LANES};

/// The periods of the word clock, of which a link takes the longest that its latency hides.
const WORD_TIMES: [Time; 3] = [Time::from_ns(4), Time::from_ns(8), Time::from_ns(16)];
/// The transmitter, a lane and the receiver each take one edge.
const STAGES: u64 = 3;

/// A parameter that `bit` fidelity cannot model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}`: {problem}; {remedy}")]
#[non_exhaustive]
pub struct Refusal {
    /// The parameter, such as `link.latency`.
    pub key: &'static str,
    /// What is wrong with it.
    pub problem: String,
    /// What would work.
    pub remedy: String,
}

/// Whether [`connect`](super::connect) can build a link with these parameters.
pub fn check(params: &LinkParams) -> Result<(), Refusal> {
    let phy = &params.phy;
    let refuse = |key, problem, remedy| Err(Refusal { key, problem, remedy });
    if !(1..=MAX_LANES as u32).contains(&phy.lanes) {
        let problem = format!("a link cannot have {} lanes", phy.lanes);
        return refuse("link.lanes", problem, format!("use 1 to {MAX_LANES}"));
    }
    let (kept, all) = phy.coding_rate;
    if kept == 0 || kept > all {
        let problem = format!("no code keeps {kept} of {all} bits");
        return refuse("link.coding_rate", problem, "use a share above 0 and at most 1".into());
    }
    if phy.fec_interleave == Some(0) {
        let problem = "a block has no codewords".into();
        return refuse("link.fec_interleave", problem, "use 1 or more".into());
    }
    let shortest = 2 * MARKER_BITS + deskew::window_bits(phy) as u64;
    if (1..shortest).contains(&phy.marker_interval) {
        let problem = "markers this close cannot be told apart across the skew".into();
        return refuse("link.marker_interval", problem, format!("use {shortest} bits or more"));
    }
    if phy.ppm != 0 {
        let longest = ROOM_BITS * 1_000_000 / u64::from(phy.ppm.unsigned_abs());
        if !(1..=longest).contains(&phy.marker_interval) {
            let problem = format!(
                "clocks {} ppm apart are compensated at markers, by at most {ROOM_BITS} bits each",
                phy.ppm
            );
            return if longest < shortest {
                refuse("link.ppm", problem, "use a smaller offset".into())
            } else {
                refuse("link.marker_interval", problem, format!("use {shortest} to {longest} bits"))
            };
        }
    }
    let least = least_latency(params);
    if params.latency < least {
        let problem = format!("{} does not cover the pipeline of the lanes", params.latency);
        let remedy = format!("use {least} or more, or `packet` fidelity");
        return refuse("link.latency", problem, remedy);
    }
    Ok(())
}

/// The shortest `latency` that hides the pipeline of these lanes, in whole nanoseconds.
pub fn least_latency(params: &LinkParams) -> Time {
    let nanosecond = Time::from_ns(1).as_fs();
    let least = pipeline(params, WORD_TIMES[0]).saturating_sub(params.phy.delay());
    Time::from_fs(least.as_fs().next_multiple_of(nanosecond))
}

/// What the pipeline leaves of the link's latency: the receiver has decoded each slot more than
/// this long before its arrival.
pub fn lookahead(params: &LinkParams) -> Time {
    (params.latency + params.phy.delay()).saturating_sub(pipeline(params, word_time(params)))
}

/// The period of the word clock. Longer words simulate faster.
pub(super) fn word_time(params: &LinkParams) -> Time {
    let is_hidden = |&time: &Time| pipeline(params, time) <= params.latency + params.phy.delay();
    WORD_TIMES.into_iter().rfind(is_hidden).unwrap_or(WORD_TIMES[0])
}

/// The longest from the end of a slot to its decoding, at any width.
fn pipeline(params: &LinkParams, word_time: Time) -> Time {
    let phy = &params.phy;
    // Later slots must push a byte through the deskew and elastic buffers, and complete its row.
    let rows = (deskew::window_bits(phy) as u64).div_ceil(8) + elastic::depth(phy).div_ceil(8) + 1;
    let flush = |lanes: u32| {
        let slots = (rows * u64::from(lanes)).div_ceil(params.flit_bytes.into());
        phy.flit_time(params.flit_bytes, lanes) * slots
    };
    let worst = (1..=phy.lanes).map(flush).max().unwrap_or(Time::ZERO);
    word_time * STAGES + worst + Time::INSTANT
}
