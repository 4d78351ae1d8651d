//! The bins of functional coverage, and why some can never be hit.

use std::sync::LazyLock;

use nvlsim_link_layer::{Command, LinkState, Packet};

/// One thing that a run may do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bin {
    /// Such as `replay.timeout.packets`. Its first part is its group.
    pub name: String,
    /// Why no run of the model can hit it, if none can.
    pub impossible: Option<&'static str>,
}

impl Bin {
    /// Every bin.
    pub fn all() -> &'static [Self] {
        &ALL
    }

    /// The first part of its name.
    pub fn group(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }
}

macro_rules! points {
    ($($point:ident $name:literal $(never $reason:literal)?;)+) => {
        /// The bins that are not part of a cross. `docs/test-plan.md` says what each stands for.
        #[derive(Clone, Copy)]
        pub(super) enum Point { $($point),+ }

        const POINTS: &[(&str, &[&str])] = &[$(($name, &[$($reason)?])),+];
    };
}

points! {
    Masked "format.byte-enables";
    Holes "format.holes";
    FarAddress "format.far-address";
    Operation "format.operation";
    BackToBack "format.back-to-back";
    CreditsInPacket "credits.in-packet-header";
    CreditsWrap "credits.low-bits-wrap";
    CreditsSpent "credits.reserve-empty";
    PoolBorrowed "credits.pool-borrowed";
    PoolEmpty "credits.pool-empty";
    HeldAtLinkUp "credits.held-at-link-up";
    AckInPacket "ack.in-packet-header";
    AckOfSeveral "ack.several";
    AckWraps "ack.wraps";
    HitHeader "error.header";
    HitPayload "error.payload";
    HitRequest "error.replay-request";
    HitStart "error.replay-start";
    CrcError "error.crc-failed";
    RequestEmpty "replay.request.empty";
    RequestPackets "replay.request.packets";
    TimeoutEmpty "replay.timeout.empty" never "the timer runs only while a packet waits";
    TimeoutPackets "replay.timeout.packets";
    TrainingEmpty "replay.training.empty";
    TrainingPackets "replay.training.packets";
    WakingEmpty "replay.waking.empty";
    WakingPackets "replay.waking.packets" never "a transmitter sleeps only with an empty replay buffer";
    ReplayWraps "replay.wraps";
    BufferFull "replay.buffer-full";
    NumbersFull "replay.numbers-used-up";
    Interrupted "replay.interrupted";
    Duplicate "replay.duplicate-dropped";
    AskedAgain "replay.asked-again";
    CreditStall "stall.credits";
    ReplayStall "stall.replay-buffer";
    StateStall "stall.link-state";
    TableFull "reduction.table-full";
    SramFull "reduction.sram-full";
}

const STATES: [LinkState; 9] = {
    use LinkState::*;
    [Off, Detect, Safe, Training, Active, Recovery, ReducedWidth, Sleep, Fault]
};

/// The channels above the two sets are all alike.
const CHANNELS: [&str; 5] = ["vc0", "vc1", "vc2", "vc3", "vc4-7"];

/// The classes of a command's length, each with the most that it holds.
fn lengths(command: Command) -> &'static [(&'static str, u16)] {
    if command.acknowledges() {
        &[("one", 1), ("several", u16::MAX)]
    } else {
        &[("short", 16), ("medium", 128), ("long", u16::MAX)]
    }
}

fn no_packet(command: Command, length: &str, channel: usize) -> Option<&'static str> {
    match command {
        Command::Message => None,
        _ if channel >= 4 => Some("only messages use the channels above the two sets"),
        _ if command.is_response() != (channel % 2 == 1) => {
            Some("requests have the even channel of a set, and responses the odd one")
        }
        Command::Atomic if length != "short" => Some("an atomic acts on one element"),
        Command::MulticastAck if length == "several" => {
            Some("multicast acknowledgements are never collapsed")
        }
        _ => None,
    }
}

fn no_transition(from: LinkState, to: LinkState) -> Option<&'static str> {
    use LinkState::*;
    let (is_possible, otherwise) = match to {
        Safe => (from == Detect, "only `detect` leads to `safe`"),
        Training => (from == Safe, "only `safe` leads to `training`"),
        Active | ReducedWidth => (
            matches!(from, Training | Recovery | Sleep),
            "a link starts to send, and its width is set, only by training, recovery or waking",
        ),
        Recovery => (from.listens(), "only a link that listens can retrain"),
        Sleep => (from.sends(), "only a link that sends can fall asleep"),
        Fault => (
            from.listens() || matches!(from, Training | Recovery),
            "a link is given up only once it has tried to train",
        ),
        _ => return None,
    };
    (!is_possible).then_some(otherwise)
}

/// The points come first, then the transitions, then the packets.
static ALL: LazyLock<Vec<Bin>> = LazyLock::new(|| {
    let mut all = Vec::new();
    let mut add = |name: String, impossible| {
        all.push(Bin { name: name.replace([' ', '_'], "-"), impossible })
    };
    POINTS.iter().for_each(|&(name, reason)| add(name.to_owned(), reason.first().copied()));
    for from in STATES {
        for to in STATES.into_iter().filter(|&to| to != from) {
            add(format!("state.{}.{}", from.name(), to.name()), no_transition(from, to));
        }
    }
    for &command in Command::ALL {
        for (length, _) in lengths(command) {
            for (channel, name) in CHANNELS.iter().enumerate() {
                let name = format!("packet.{}.{length}.{name}", command.name());
                add(name, no_packet(command, length, channel));
            }
        }
    }
    all
});

/// The place among [`Bin::all`] of a change between two different states.
pub(super) fn of_transition(from: LinkState, to: LinkState) -> usize {
    let [from, to] = [from, to].map(|state| state as usize);
    POINTS.len() + from * (STATES.len() - 1) + to - usize::from(to > from)
}

/// That of a packet.
pub(super) fn of_packet(packet: &Packet) -> usize {
    let command = packet.command();
    let earlier: usize = Command::ALL[..command as usize].iter().map(|&it| lengths(it).len()).sum();
    let length = lengths(command).partition_point(|&(_, most)| most < packet.length());
    let channel = usize::from(packet.vc()).min(CHANNELS.len() - 1);
    POINTS.len() + STATES.len() * (STATES.len() - 1) + (earlier + length) * CHANNELS.len() + channel
}

#[cfg(test)]
mod tests {
    use nvlsim_link_layer::Format;

    use super::*;

    #[test]
    fn each_event_falls_in_the_bin_of_its_name() {
        let name = |bin: usize| Bin::all()[bin].name.as_str();
        for from in STATES {
            for to in STATES.into_iter().filter(|&to| to != from) {
                let expected = format!("state.{}.{}", from.name(), to.name()).replace(' ', "-");
                assert_eq!(name(of_transition(from, to)), expected);
            }
        }
        for (command, length, vc, expected) in [
            (Command::Message, 0, 0, "packet.message.short.vc0"),
            (Command::Read, 16, 7, "packet.read.short.vc4-7"),
            (Command::Write, 17, 4, "packet.write.medium.vc4-7"),
            (Command::WriteAck, 2, 1, "packet.write-ack.several.vc1"),
            (Command::Reduce, 128, 2, "packet.reduce.medium.vc2"),
            (Command::Atomic, 129, 3, "packet.atomic.long.vc3"),
        ] {
            let packet = Format::new(16).packet(command, 0, length).on_vc(vc);
            assert_eq!(name(of_packet(&packet)), expected);
        }
        assert_eq!(name(Point::SramFull as usize), "reduction.sram-full");
    }
}
