//! One link end, stepped by hand. The tests play the other end.
//!
//! Times are nanoseconds. Slot `s` starts at `s`, and has arrived at `s + 2`.

mod flow;
mod guards;
mod pauses;
mod replays;
mod states;

use std::collections::BTreeSet;

use nvlsim_rtl_model::{Random, Time};

use crate::{
    Command, Control, EndParams, Format, Frame, Line, LinkLayer, LinkParams, Packet, StateParams,
    Status,
};

const fn ns(time: u64) -> Time {
    Time::from_ns(time)
}

/// Every duration differs, so that one taken for another shows.
fn params() -> LinkParams {
    let states = StateParams {
        detect: ns(200),
        safe: ns(30),
        training: ns(40),
        recovery: ns(500),
        wake: ns(20),
        retrain_after: 2,
        fault_after: 2,
        ..StateParams::default()
    };
    LinkParams { vcs: 3, replay_timeout: ns(100), states, ..LinkParams::default() }
}

fn packet(flits: u16) -> Packet {
    Format::new(16).packet(Command::Message, 0, (flits - 1) * 16)
}

/// A frame, with a packet cut down to its flits.
#[derive(Debug, PartialEq, Eq)]
enum Seen {
    Flits(u16),
    Signal(Control),
}

#[derive(Default)]
struct Recorder {
    frames: Vec<(Time, Frame)>,
    statuses: Vec<(Time, Status)>,
    wakes: BTreeSet<Time>,
}

impl Line for Recorder {
    fn put(&mut self, arrival: Time, frame: Frame) {
        self.frames.push((arrival, frame));
    }

    fn put_status(&mut self, arrival: Time, status: Status) {
        self.statuses.push((arrival, status));
    }

    fn wake_at(&mut self, deadline: Time) {
        if deadline != Time::NEVER {
            self.wakes.insert(deadline);
        }
    }
}

struct End {
    link: LinkLayer,
    line: Recorder,
    now: Time,
}

impl End {
    /// Its own buffers hold 32 flits on each channel, and the far ones 16.
    fn new(params: &LinkParams) -> Self {
        let link = LinkLayer::new(params, EndParams::new(32, 16, ns(1)), Random::new(1, "end"));
        let mut end = Self { link, line: Recorder::default(), now: Time::ZERO };
        end.advance();
        end
    }

    fn advance(&mut self) -> &mut Self {
        self.link.advance(self.now, &mut self.line);
        self
    }

    /// Moves on to `time`, and advances the link only when it has asked for that.
    fn at(&mut self, time: u64) -> &mut Self {
        for _ in 0..1000 {
            let Some(&wake) = self.line.wakes.first().filter(|&&wake| wake <= ns(time)) else {
                self.now = ns(time);
                return self;
            };
            assert!(wake >= self.now, "it asked at {:?} to wake at {wake:?}", self.now);
            self.line.wakes.remove(&wake);
            self.now = wake;
            self.advance();
        }
        panic!("it keeps waking, at {:?}", self.now);
    }

    fn send(&mut self, packet: Packet) -> &mut Self {
        self.link.send(self.now, packet, &mut self.line);
        self
    }

    fn accept(&mut self, packet: Packet) -> bool {
        let is_new = self.link.accept(self.now, &packet, &mut self.line);
        self.advance();
        is_new
    }

    fn release(&mut self, vc: u8, flits: u16) -> &mut Self {
        self.link.release(self.now, vc, flits, &mut self.line);
        self
    }

    fn hear(&mut self, control: Control) -> &mut Self {
        self.link.control(self.now, control, &mut self.line);
        self.advance()
    }

    fn hear_status(&mut self, ack: u16, vc: u8, credits: u32) -> &mut Self {
        self.link.take_status(Status { ack, vc, credits });
        self
    }

    /// The frames since it was last asked, each with its arrival.
    fn frames(&mut self) -> Vec<(u64, Seen)> {
        let seen = |frame| match frame {
            Frame::Packet(packet) => Seen::Flits(packet.flits()),
            Frame::Control(control) => Seen::Signal(control),
        };
        self.line.frames.drain(..).map(|(time, frame)| (whole_ns(time), seen(frame))).collect()
    }

    /// The statuses since it was last asked: the arrival, acknowledgement, channel and credits.
    fn statuses(&mut self) -> Vec<(u64, u16, u8, u32)> {
        let all = self.line.statuses.drain(..);
        all.map(|(time, Status { ack, vc, credits })| (whole_ns(time), ack, vc, credits)).collect()
    }

    /// The longest packet that it has credits for.
    fn credits(&self, vc: u8) -> usize {
        (1..100).filter(|&flits| self.link.has_credits(vc, flits)).count()
    }
}

fn whole_ns(time: Time) -> u64 {
    let whole = time.as_fs() / ns(1).as_fs();
    assert_eq!(ns(whole), time, "an arrival between slots");
    whole
}
