//! The keys of a bench file.

use nvlsim_link_layer::MAX_VCS;
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Choice, Kind, Parameter, section};
use nvlsim_switch::MAX_PORTS;

use super::{Carries, Device, Direction, Order};
use crate::Rule;

const MAX_FLITS: u32 = 1 << 20;
const MAX_CYCLES: u64 = 1 << 30;

section! {
    pub(super) struct TopKeys in "" {
        /// The version of this file's format.
        format: u32 = count(1..=1), default "1";
        /// The kind of device.
        device: Device = choice(), required;
        /// A protocol file, relative to this one.
        protocol: Option<String> = text(), optional;
        /// Which packets between two ports keep their order.
        order: Order = choice(), default "channel";
        /// Whether outputs must come on the model's cycles.
        cycle_exact: bool = flag(), default "false";
        /// Cycles from input to output: for an allocator, or with `cycle_exact`.
        latency: u64 = count(0..=MAX_CYCLES), default "0";
    }

    pub(super) struct LinkKeys in "link" {
        /// The virtual channels. A port with a `reverse` needs it.
        vcs: Option<usize> = count(1..=MAX_VCS), optional;
        /// Each channel's receive buffer.
        buffer_flits: Option<u32> = count(1..=MAX_FLITS), optional;
        /// The same, where a packet of any length takes one credit.
        buffer_packets: Option<u32> = count(1..=MAX_FLITS), optional;
        /// A pool that the channels share beyond `buffer_flits`.
        shared_flits: u32 = count(0..=MAX_FLITS), default "0";
        /// The flits that one credit stands for.
        credit_flits: u32 = count(1..=MAX_FLITS), default "1";
        /// Senders leave reset with no credits, and the receivers announce them.
        announces_credits: bool = flag(), default "false";
        /// The replay buffer.
        replay_flits: Option<u32> = count(1..=MAX_FLITS), optional;
        /// In cycles, for `cycle_exact`.
        replay_timeout: Option<u32> = count(1..=MAX_CYCLES as u32), optional;
    }

    pub(crate) struct AllocatorKeys in "allocator" {
        /// Inputs, and outputs.
        ports: usize = count(1..=MAX_PORTS), required;
        /// The model's allocator, for `cycle_exact`.
        name: String = text(), default "islip";
        /// Its iterations.
        iterations: u32 = count(1..), default "1";
        /// Its seed.
        seed: u64 = count(..), default "0";
    }

    pub(super) struct PortKeys in "port" {
        /// What events and findings call it.
        name: String = text(), required;
        /// As the device sees it.
        direction: Direction = choice(), required;
        /// What passes it.
        carries: Carries = choice(), required;
        /// The port at which its packets, or its results, show next.
        to: Option<String> = text(), optional;
        /// For a switch's output, the destinations that leave by it.
        destinations: Option<Vec<u16>> = list(count(..)), optional;
        /// The other direction of the same link end.
        reverse: Option<String> = text(), optional;
        /// Errors are injected before this flit port.
        errors: bool = flag(), default "false";
        /// The buffer that this port's packets go into.
        buffer_flits: Option<u32> = count(1..=MAX_FLITS), optional;
        /// The same, where a packet of any length takes one credit.
        buffer_packets: Option<u32> = count(1..=MAX_FLITS), optional;
    }

    pub(super) struct WaiverKeys in "waiver" {
        /// The rule whose findings are only counted.
        rule: Rule = rule(), required;
        /// Why.
        reason: String = text(), required;
        /// The only port that it covers.
        port: Option<String> = text(), optional;
        /// Its first cycle.
        from: u64 = count(..), default "0";
        /// Its last cycle.
        to: Option<u64> = count(..), optional;
    }
}

fn rule() -> impl Kind<Output = Rule> {
    one_of(&Rule::ALL.iter().map(|&rule| (rule.name(), rule)).collect::<Vec<_>>(), &[])
}

pub(super) fn parameters() -> Vec<Parameter> {
    let (waveform, signals) = super::signals::parameters();
    let lists = vec![
        Parameter::list("port", "The device's ports.", [PortKeys::parameters(), signals].concat()),
        Parameter::list("waiver", "Rules that may be broken.", WaiverKeys::parameters()),
    ];
    [TopKeys::parameters(), LinkKeys::parameters(), AllocatorKeys::parameters(), waveform, lists]
        .concat()
}

impl Choice for Device {
    const NAMES: &[(&str, Self)] = &[
        ("link", Self::Link),
        ("wire", Self::Wire),
        ("switch", Self::Switch),
        ("allocator", Self::Allocator),
        ("reduction", Self::Reduction),
    ];
}

impl Choice for Order {
    const NAMES: &[(&str, Self)] =
        &[("channel", Self::Channel), ("all", Self::All), ("none", Self::None)];
}

impl Choice for Direction {
    const NAMES: &[(&str, Self)] = &[("in", Self::In), ("out", Self::Out)];
    const ALIASES: &[(&str, Self)] = &[("input", Self::In), ("output", Self::Out)];
}

impl Choice for Carries {
    const NAMES: &[(&str, Self)] = &[
        ("flits", Self::Flits),
        ("transactions", Self::Transactions),
        ("credits", Self::Credits),
        ("requests", Self::Requests),
        ("grants", Self::Grants),
        ("operands", Self::Operands),
        ("results", Self::Results),
    ];
}
