//! Every key of a scenario, declared once. `docs/parameters.md` is generated from this file.

use std::ops::RangeInclusive;

use nvlsim_link_layer::{Fidelity, Format, MAX_LANES, MAX_NODES, MAX_VCS, Modulation, header};
use nvlsim_rtl_model::{Accumulate, Element, Frequency, Rate, Schedule, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Delay, Kind, Literal, Parameter, Ratio, Refusal, Value, section};
use nvlsim_switch::{MAX_PORTS, Queues, ReductionParams};
use nvlsim_traffic::{Algorithm, Damage, MAX_LINKS};

/// The version of the scenario format.
const FORMAT: u32 = 1;
const MAX_FLITS: u32 = 1 << 24;
const MAX_MESSAGE_BYTES: u64 = 64 << 30;
const MAX_CYCLES: u64 = 1_000_000_000_000;
const CLOCKS: RangeInclusive<Frequency> =
    Frequency::from_hz(10_000_000)..=Frequency::from_hz(100_000_000_000);
const RATES: RangeInclusive<Rate> =
    Rate::from_bits_per_second(1_000_000_000)..=Rate::from_bits_per_second(100_000_000_000_000);

fn wait() -> impl Kind<Output = Delay> {
    delay_with_cycles(Time::ZERO..=Time::from_us(10_000), 0..=1_000_000)
}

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

    fn read(&self, value: &Value) -> Result<i32, Refusal> {
        match value {
            &Value::Integer(ppm @ -1000..=1000) => Ok(ppm as i32),
            _ => {
                Err(Refusal::new(format!("cannot be {value}"), format!("write {}", self.accepts())))
            }
        }
    }
}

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

fn software_time() -> impl Kind<Output = Time> {
    time(Time::ZERO..=Time::from_us(1_000_000))
}

/// What a run does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkloadKind {
    Collective,
    Synthetic,
}

/// The values that a checked collective is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Data {
    /// Values whose result is exact in any order, and is checked bit for bit.
    Exact,
    /// Values that use every bit, whose result is checked within a bound.
    Random,
}

/// A choice that has only one answer in this model.
fn only(name: &'static str, aliases: &[&'static str]) -> impl Kind<Output = ()> + use<> {
    one_of(&[(name, ())], &aliases.iter().map(|&alias| (alias, ())).collect::<Vec<_>>())
}

fn element() -> impl Kind<Output = Element> {
    let names: Vec<_> = Element::ALL.iter().map(|&element| (element.name(), element)).collect();
    let aliases = [
        ("i32", Element::I32),
        ("int", Element::I32),
        ("bf16", Element::Bf16),
        ("f32", Element::F32),
        ("fp32", Element::F32),
        ("float32", Element::F32),
    ];
    one_of(&names, &aliases)
}

fn algorithm() -> impl Kind<Output = Option<Algorithm>> {
    let algorithms = Algorithm::ALL.iter().map(|&algorithm| (algorithm.name(), Some(algorithm)));
    let names: Vec<_> = [("auto", None)].into_iter().chain(algorithms).collect();
    one_of(&names, &[("in-switch", Some(Algorithm::Nvls))])
}

section! {
    /// The keys above the first table.
    pub(crate) struct Top in "" {
        /// The version of the file format.
        format: u32 = count(1..=FORMAT), default "1";
        /// A preset, or the path of a system file relative to this file. It may be left out only
        /// by a file that has its own `[topology]`.
        system: Option<String> = text(), optional;
        /// Every random stream derives from it.
        seed: u64 = count(..), default "1";
    }

    /// The wiring: GPUs around one level of switches.
    pub(crate) struct TopologyKeys in "topology" {
        /// The number of GPUs. Left out: as many as the switches' ports allow.
        gpus: Option<u32> = count(2..=MAX_PORTS as u32), optional;
        /// For each switch, how many links each GPU has to it.
        links: Vec<u32> = list(count(1..=MAX_LINKS as u32)), required;
    }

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
        sequence_bits: u32 = count(1..=header::ACK.width), default "10";
        /// A receiver acknowledges once it has this many packets to acknowledge.
        ack_packets: u32 = count(1..=256), default "1";
        /// How long a receiver waits for `ack_packets` packets.
        ack_delay: Delay = wait(), default "32cycles";
        /// The flits that one credit stands for, a power of two. A packet takes whole credits.
        credit_flits: u32 = count(1..=256), default "1";
        /// From buffer space coming free to its credits being ready to send.
        credit_delay: Delay = wait(), default "0ns";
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
        /// The time in the state `detect`. After an `up` it is at least the replay time-out.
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

    pub(crate) struct OverrideKeys in "link.override" {
        /// A link by either end, as in `gpu0.link3` or `sw1.port7`, or every link of `gpu0` or `sw1`.
        target: String = text(), required;
    }

    /// The fabric manager, which reroutes when a link changes.
    pub(crate) struct ManagerKeys in "manager" {
        /// One way, between it and a GPU or a switch.
        latency: Time = time(Time::from_ns(10)..=Time::from_us(100_000)), default "1us";
    }

    /// Applies to every switch. Cycles are those of the core clock.
    pub(crate) struct SwitchKeys in "switch" {
        /// The radix.
        ports: u32 = count(2..=MAX_PORTS as u32), default "64";
        /// The core clock. Left out: one cycle for each flit of a link.
        clock: Option<Frequency> = frequency(CLOCKS), optional;
        /// Virtual channels on every link. Requests use channel 0 and responses channel 1;
        /// synthetic messages spread over all of them by address.
        vcs: usize = count(1..=MAX_VCS), default "2";
        /// The input buffer, for each port and virtual channel.
        buffer_flits: u32 = count(1..=MAX_FLITS), default "512";
        /// One queue for each input and channel, or a virtual output queue for each output too.
        queues: Queues = one_of(&[("voq", Queues::Voq), ("fifo", Queues::Fifo)], &[]), default "voq";
        /// Whether an output serves responses before requests. Without that, acknowledgements queue
        /// behind data and use up the GPUs' requests in flight.
        responses_first: bool = flag(), default "true";
        /// Matches inputs to outputs.
        allocator: () = only("islip", &[]), default "islip";
        /// The allocator's iterations in a cycle.
        iterations: u32 = count(1..=16), default "1";
        /// From a packet's arrival to its first request for the crossbar.
        latency: Delay = wait(), default "0ns";
        /// The flits that a crossbar port moves in a cycle.
        speedup: f64 = number(0.125..=64.0), default "1";
        /// How far the crossbar may run ahead of an output's wire.
        output_flits: u32 = count(0..=4096), default "0";
    }

    /// The reduction engine of each switch port.
    pub(crate) struct ReductionKeys in "switch.reduction" {
        /// How many multicast requests from the port can be open.
        entries: u32 = count(1..=ReductionParams::MAX_ENTRIES), default "256";
        /// The bytes of one operand that the ALU adds in a cycle.
        alu_bytes: u32 = bytes(1..=4096), default "16";
        /// The cycles from the last addition to the result.
        alu_depth: u32 = count(0..=1000), default "8";
        /// The precision in which a sum is kept until its last operand.
        accumulate: Accumulate =
            one_of(&[("f32", Accumulate::F32), ("element", Accumulate::Element)], &[]), default "f32";
    }

    /// Applies to every GPU. Its clock is the link's.
    pub(crate) struct EndpointKeys in "endpoint" {
        /// The receive buffer, for each link and virtual channel.
        buffer_flits: u32 = count(1..=MAX_FLITS), default "1024";
        /// How far a GPU may run ahead of a link's wire.
        output_flits: u32 = count(0..=4096), default "0";
        /// Whether uniform traffic includes the sender's own port.
        loopback: bool = flag(), default "false";
        /// The synthetic messages, for each link, that a GPU holds ready to spray.
        backlog_packets: u32 = count(1..=4096), default "64";
        /// The most data in a load or a store, a power of two.
        access_bytes: u32 = bytes(16..=4096), default "128";
        /// From a request's or a response's arrival to its effect.
        latency: Delay = wait(), default "0ns";
        /// The most loads and stores that may await their responses.
        requests_in_flight: u32 = count(1..=1 << 20), default "4096";
        /// How many writes share one acknowledgement.
        collapse: u16 = count(1..=header::LENGTH.max() as u16), default "1";
        /// How long an acknowledgement waits for more writes to share it.
        collapse_wait: Delay = wait(), default "100ns";
    }

    /// The flits before the data in each kind of packet: the header and its extensions.
    pub(crate) struct OverheadKeys in "endpoint.overhead" {
        /// A read request.
        read: u8 = count(1..=Format::MAX_OVERHEAD), default "1";
        /// The response to a read or to an `ld_reduce`.
        read_response: u8 = count(1..=Format::MAX_OVERHEAD), default "1";
        /// A write.
        write: u8 = count(1..=Format::MAX_OVERHEAD), default "1";
        /// The acknowledgement of writes or of a multicast store.
        write_ack: u8 = count(1..=Format::MAX_OVERHEAD), default "1";
        /// An `ld_reduce` request, whose extension holds the element type.
        ld_reduce: u8 = count(2..=Format::MAX_OVERHEAD), default "2";
        /// A multicast store.
        multicast_store: u8 = count(1..=Format::MAX_OVERHEAD), default "1";
    }

    /// The communication library. A channel is a serial worker on a GPU.
    pub(crate) struct LibraryKeys in "collective" {
        /// From the call to the first step.
        launch: Time = software_time(), default "0ns";
        /// What a channel spends each time that it synchronises.
        sync: Time = software_time(), default "0ns";
        /// How fast one channel moves data.
        channel_rate: Rate = rate(RATES), default "50GB/s";
        /// How much data a channel issues at once.
        burst_bytes: u64 = bytes(16..=1 << 20), default "2KiB";
        /// How much data a channel may be loading from other GPUs, and at least one burst.
        load_bytes: u64 = bytes(16..=1 << 30), default "16KiB";
        /// The most channels that a ring uses.
        ring_channels: u32 = count(1..=MAX_LINKS as u32), default "24";
        /// The most channels that in-switch reduction uses.
        nvls_channels: u32 = count(1..=MAX_LINKS as u32), default "16";
        /// A small collective uses fewer channels, so that each has at least this much.
        channel_min_bytes: u64 = bytes(16..=1 << 30), default "32KiB";
        /// The most data that a ring passes on between two flags, a multiple of 16.
        slice_bytes: u64 = bytes(16..=64 << 20), default "1MiB";
        /// The slices that a ring's staging buffer holds.
        slots: u64 = count(4..=64), default "4";
    }

    /// How the simulation runs. None of it changes the result of a run that finishes.
    pub(crate) struct KernelKeys in "kernel" {
        /// Whether idle modules sleep, or every module ticks on every cycle as a check.
        schedule: Schedule =
            one_of(&[("on-demand", Schedule::OnDemand), ("every-cycle", Schedule::EveryCycle)], &[]),
            default "on-demand";
        /// Ticks the modules of each edge in a random order, as a check.
        shuffle: bool = flag(), default "false";
        /// A run in which nothing moves for this long has stalled. Left out: over 100 times the
        /// longest wait in the system.
        watchdog: Option<Time> = time(Time::from_ns(1)..=Time::from_us(10_000_000)), optional;
    }

    /// What the fabric does.
    pub(crate) struct WorkloadKeys in "workload" {
        /// A collective, or synthetic traffic.
        kind: WorkloadKind = one_of(
            &[("collective", WorkloadKind::Collective), ("synthetic", WorkloadKind::Synthetic)],
            &[],
        ), required;
        /// Whether packets carry real data, which is checked. Left out: only for collectives of up
        /// to 1 MiB.
        check: Option<bool> = flag(), optional;
    }

    pub(crate) struct CollectiveKeys in "workload" {
        /// Collective: which one.
        collective: () = only("all-reduce", &["allreduce", "all-reduce-perf"]), default "all-reduce";
        /// Collective: the size of one rank's buffer. Required unless there are `inputs`.
        size: Option<u64> = bytes(0..=MAX_MESSAGE_BYTES), optional;
        /// Collective: how many GPUs take part, from the first. Left out: all.
        gpus: Option<u32> = count(2..=MAX_NODES as u32), optional;
        /// Collective: `nvls` reduces in the switches, and `auto` chooses by a cost model.
        algorithm: Option<Algorithm> = algorithm(), default "auto";
        /// Collective: how a receiver learns that data has come.
        protocol: () = only("simple", &["auto"]), default "simple";
        /// Collective: the elements' format.
        dtype: Element = element(), default "float";
        /// Collective: the operation.
        op: () = only("sum", &["add"]), default "sum";
        /// Collective: `exact` values sum exactly in any order and are checked bit for bit;
        /// `random` ones are checked within a bound.
        data: Data = one_of(&[("exact", Data::Exact), ("random", Data::Random)], &[]), default "exact";
        /// Collective: literal values, a list for each rank, in place of `size` and `gpus`.
        inputs: Option<Vec<Vec<Literal>>> = list(list(literal())), optional;
    }

    pub(crate) struct SyntheticKeys in "workload" {
        /// Synthetic: where messages go.
        pattern: () = only("uniform", &[]), default "uniform";
        /// Synthetic: the flits offered for each link and cycle, as Bernoulli arrivals.
        load: f64 = number(0.0..=1.0), default "0.5";
        /// Synthetic: the length of a message, with its header.
        packet_flits: u16 = count(1..=257), default "17";
        /// Synthetic: how many addresses each GPU's messages cycle through.
        addresses: u64 = count(1..=1 << 24), default "1048576";
        /// Synthetic: the link cycles before measuring starts.
        warmup_cycles: u64 = count(0..=MAX_CYCLES), default "10000";
        /// Synthetic: the link cycles measured.
        cycles: u64 = count(1..=MAX_CYCLES), default "100000";
    }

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

/// Every parameter, in the order of the reference.
pub fn parameters() -> Vec<Parameter> {
    [
        Top::parameters(),
        TopologyKeys::parameters(),
        LinkKeys::parameters(),
        PhyKeys::parameters(),
        StateKeys::parameters(),
        vec![Parameter::overlay(
            "link.override",
            "Sets any key of `[link]` but the packet sizes for some links only.",
            OverrideKeys::parameters(),
            "link",
        )],
        ManagerKeys::parameters(),
        SwitchKeys::parameters(),
        ReductionKeys::parameters(),
        EndpointKeys::parameters(),
        OverheadKeys::parameters(),
        LibraryKeys::parameters(),
        KernelKeys::parameters(),
        WorkloadKeys::parameters(),
        CollectiveKeys::parameters(),
        SyntheticKeys::parameters(),
        vec![
            Parameter::list(
                "fault",
                "What goes wrong; see [faults](faults.md).",
                FaultKeys::parameters(),
            ),
            Parameter::expectations(
                "expect",
                "What `status`, a metric or a counter must be. A run that breaks it exits 1.",
            ),
        ],
    ]
    .concat()
}
