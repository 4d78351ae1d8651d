//! The keys of the links.

use nvlsim_link_layer::{Fidelity, MAX_LANES, MAX_SEQUENCE_BITS, Modulation};
use nvlsim_rtl_model::{Rate, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Delay, Kind, Parameter, Ratio, Refusal, Value, section};
use serde_json::{Value as Json, json};

use super::{MAX_FLITS, RATES, wait};
use crate::protocol_file::{NamedFile, ProtocolFile};

fn state_time() -> impl Kind<Output = Time> {
    time(Time::from_ns(1)..=Time::from_us(10_000_000))
}

/// A signed whole number of parts per million.
struct Ppm;

impl Kind for Ppm {
    type Output = i32;

    fn accepts(&self) -> String {
        "a whole number from -1000 to 1000".to_owned()
    }

    fn schema(&self) -> Json {
        json!({ "type": "integer", "minimum": -1000, "maximum": 1000 })
    }

    fn read(&self, value: &Value) -> Result<i32, Refusal> {
        match value {
            &Value::Integer(ppm @ -1000..=1000) => Ok(ppm as i32),
            _ => {
                Err(Refusal::new(format!("cannot be {value}"), format!("write {}", self.accepts())))
            }
        }
    }
}

section! {
    /// Applies to every NVLink. A link cycle is the time of one flit.
    pub(crate) struct LinkKeys in "link" {
        /// Lanes in each direction.
        lanes: u32 = count(1..=MAX_LANES as u32), default "2";
        /// The raw rate of one lane.
        lane_rate: Rate = rate(RATES), default "100Gb/s";
        /// The share of the raw bits that carries flits.
        coding_rate: Ratio = ratio(0.25..=1.0), default "1";
        /// The size of a flit, a power of two.
        flit_bytes: u32 = bytes(16..=256), default "16";
        /// The most data in a packet, a power of two. Addresses are sprayed in lines of this size.
        /// Above 256 bytes, packets have timing but no bit format.
        max_payload: u32 = bytes(16..=4096), default "256";
        /// One way, from a flit's last bit leaving to its arrival.
        latency: Delay = wait(), default "100ns";
        /// What crosses the wire: a record for each packet, or every bit over clocked lanes.
        fidelity: Fidelity = one_of(&[("packet", Fidelity::Packet), ("bit", Fidelity::Bit)], &[]), default "packet";
        /// The probability that a bit on a lane is flipped, before any FEC.
        ber: f64 = number(0.0..=0.01), default "0";
        /// The probability, for each bit on a lane, that a burst of errors starts.
        burst_rate: f64 = number(0.0..=0.01), default "0";
        /// The mean length of a burst, in bits.
        burst_bits: f64 = number(1.0..=1e6), default "16";
        /// The probability that a bit within a burst is flipped.
        burst_ber: f64 = number(above(0.0, 1.0)), default "0.5";
        /// The size of the replay buffer.
        replay_flits: u32 = count(1..=MAX_FLITS), default "1024";
        /// How long a sender waits for an acknowledgement before it replays. Left out: four round
        /// trips, and at least 2,048 cycles.
        replay_timeout: Option<Delay> = wait(), optional;
        /// The width of sequence numbers. One less than 2 to this power packets can be unacknowledged.
        /// More than 10 needs a `protocol`.
        sequence_bits: u32 = count(1..=MAX_SEQUENCE_BITS), default "10";
        /// A receiver acknowledges once it has this many packets to acknowledge.
        ack_packets: u32 = count(1..=256), default "1";
        /// How long a receiver waits for `ack_packets` packets.
        ack_delay: Delay = wait(), default "32cycles";
        /// The flits that one credit stands for, a power of two. A packet takes whole credits.
        credit_flits: u32 = count(1..=256), default "1";
        /// From buffer space coming free to its credits being ready to send.
        credit_delay: Delay = wait(), default "0ns";
    }

    pub(crate) struct ProtocolKeys in "link" {
        /// The [wire format](protocol-files.md), which also settles `flit_bytes` and `sequence_bits`.
        /// Left out: the built-in one.
        protocol: Option<ProtocolFile> = NamedFile, optional;
    }

    pub(crate) struct PhyKeys in "link" {
        /// Forward error correction: none, or RS(544,514).
        fec: bool = one_of(&[("none", false), ("rs544", true)], &[]), default "none";
        /// How many codewords are interleaved.
        fec_interleave: u32 = count(1..=8), default "1";
        /// From a codeword's last bit to its decoded data.
        fec_latency: Time = time(Time::ZERO..=Time::from_us(100)), default "50ns";
        /// The levels on a lane. PAM4 is Gray-coded.
        modulation: Modulation = one_of(&[("nrz", Modulation::Nrz), ("pam4", Modulation::Pam4)], &[]), default "nrz";
        /// The bits on a lane from one alignment marker to the next; 0 for one at the start only.
        marker_interval: u64 = count(0..=1 << 24), default "0";
        /// How many bits late each lane is.
        skew_bits: Vec<u32> = list(count(0..=65_536)), default "[]";
        /// Whether the cable joins lane 0 to the last lane.
        reversed: bool = flag(), default "false";
        /// The lanes whose two wires are swapped.
        inverted_lanes: Vec<u32> = list(count(0..MAX_LANES as u32)), default "[]";
        /// How much faster the receiver's clock is than the sender's, in whole parts per million.
        ppm: i32 = Ppm, default "0";
    }

    pub(crate) struct StateKeys in "link" {
        /// Whether links are already active when the run starts.
        start_trained: bool = flag(), default "true";
        /// The time in the state `detect`. After an `up` it is at least the replay time-out, and
        /// training does not end within a round trip to the fabric manager.
        detect_time: Time = state_time(), default "5us";
        /// The time in the state `safe`.
        safe_time: Time = state_time(), default "5us";
        /// The time in the state `training`.
        training_time: Time = state_time(), default "20us";
        /// The time in the state `recovery`, after the two ends have agreed on it.
        recovery_time: Time = state_time(), default "10us";
        /// More fruitless replays, or requests for one, in a row than this lead to retraining.
        retrain_after: u32 = count(1..=1000), default "16";
        /// After this many fruitless retrainings in a row, a link goes to `fault`.
        fault_after: u32 = count(1..=100), default "2";
        /// A transmitter sleeps after a whole such period with no packet in or out. Left out: never.
        sleep_after: Option<Time> = state_time(), optional;
        /// The time to wake from sleep.
        wake_time: Time = state_time(), default "1us";
    }

    /// The input buffers may share a pool.
    pub(crate) struct PoolKeys in "switch" {
        /// A pool at each input that any virtual channel may use once its own `buffer_flits` are
        /// full. With 0, the buffers are private.
        shared_flits: u32 = count(0..=MAX_FLITS), default "0";
    }

    /// Probes. They add counters and metrics, and change no other result.
    pub(crate) struct MeasureKeys in "measure" {
        /// Whether to measure how full every buffer and reduction table is.
        occupancy: bool = flag(), default "false";
        /// Whether to hold every link to the [protocol's rules](test-plan.md). A run that breaks one fails.
        protocol: bool = flag(), default "false";
        /// Whether to count the hits in each bin of [functional coverage](test-plan.md#coverage).
        coverage: bool = flag(), default "false";
    }

    pub(crate) struct OverrideKeys in "link.override" {
        /// A link by either end, as in `gpu0.link3` or `sw1.port7`, or every link of `gpu0` or `sw1`.
        target: String = text(), required;
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    let about = "Sets any key of `[link]` but the packet sizes and `protocol` for some links only.";
    [
        LinkKeys::parameters(),
        ProtocolKeys::parameters(),
        PhyKeys::parameters(),
        StateKeys::parameters(),
        vec![Parameter::overlay("link.override", about, OverrideKeys::parameters(), "link")],
        MeasureKeys::parameters(),
    ]
    .concat()
}
