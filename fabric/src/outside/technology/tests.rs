//! Each technology's bandwidth on a link by itself, against its arithmetic.

use nvlsim_link_layer::{Command, Format, LinkModule, LinkParams, Packet, Plug, Stall};
use nvlsim_rtl_model::{Clock, Context, Design, In, Module, Out, Schedule};

use super::*;
use crate::Scenario;
use crate::config::Link;

const RECORDS: usize = 600;

/// Sends its script at once, and frees the space of what it receives.
struct User {
    script: Vec<Packet>,
    send: Out<Packet>,
    deliver: In<Packet>,
    release: Out<Packet>,
    arrivals: Vec<Time>,
}

impl Module for User {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        self.script.drain(..).for_each(|packet| ctx.write(&self.send, packet));
        while let Some(packet) = ctx.read(&self.deliver) {
            self.arrivals.push(ctx.now());
            ctx.write(&self.release, packet);
        }
    }
}

/// The GB/s that records of `bytes` carry or ask for, both ways at once, and whether they lacked credits.
fn stream(technology: &Technology, command: Command, bytes: u16) -> (f64, bool) {
    let link = Link::outside(technology, &LinkParams::default());
    let (mut design, clock) = (Design::new(1), Clock::new(Time::from_ps(100)));
    let plugs = Plug::pair(&mut design, &link.params, ["a", "b"].map(|end| (end, link.at_switch)));
    let ends = [0, 1].map(|end| {
        let [send, deliver, release] =
            ["send", "deliver", "release"].map(|name| design.channel(name, Time::ZERO));
        let link = design.module(["a", "b"][end], clock, |binder| {
            LinkModule::new(binder, &plugs[end], send, deliver, release)
        });
        let user = design.module(&format!("user{end}"), clock, |binder| User {
            script: vec![Format::new(16).packet(command, 0, bytes); 2 * RECORDS + 1],
            send: binder.output(send),
            deliver: binder.input(deliver, 0),
            release: binder.output(release),
            arrivals: Vec::new(),
        });
        (link, user)
    });
    let mut simulation = design.start(Schedule::OnDemand).unwrap();
    simulation.run_until(Time::from_us(5000));
    let (layer, arrivals) = (simulation[ends[0].0].link(), &simulation[ends[1].1].arrivals);
    let stalled = |stall| layer.empty_slots(simulation.now(), stall);
    assert_eq!((stalled(Stall::ReplayBuffer), layer.counters().replays), (0, 0));
    let time = arrivals[2 * RECORDS] - arrivals[RECORDS];
    (RECORDS as f64 * f64::from(bytes) / time.as_us() / 1e3, stalled(Stall::Credits) > 0)
}

#[track_caller]
fn assert_carries(technology: &Technology, command: Command, bytes: u16, expected: f64) {
    let (measured, lacked_credits) = stream(technology, command, bytes);
    let name = &technology.name;
    assert!((measured / expected - 1.0).abs() < 0.002, "{name}: {measured} against {expected}");
    assert!(!lacked_credits, "{name}");
}

fn settings(sets: &str) -> nvlsim_settings::Settings {
    let all = format!("system=dgx-h100 workload={{kind='collective',size=1024}} {sets}");
    let scenario = all.split_whitespace().try_fold(Scenario::new(), Scenario::set).unwrap();
    scenario.resolve().unwrap().settings
}

fn pcie(sets: &str) -> Technology {
    Technology::pcie(&settings(sets)).unwrap()
}

/// The GB/s of packets on 16 lanes at 32 GT/s.
const GEN5: f64 = 64.0 * 128.0 / 130.0 * 0.96;

#[test]
fn pcie_follows_its_generation_and_its_lanes() {
    for (generation, lanes, expected) in [
        (3, 16, GEN5 / 4.0 * 256.0 / 280.0),
        (4, 4, GEN5 / 8.0 * 256.0 / 280.0),
        (5, 16, GEN5 * 256.0 / 280.0),
        (6, 16, 128.0 * 236.0 / 256.0 * 256.0 / 272.0),
    ] {
        let link = pcie(&format!("pcie.generation={generation} pcie.lanes={lanes}"));
        assert_carries(&link, Command::Write, 256, expected);
    }
}

#[test]
fn pcie_pays_for_each_payload_request_and_completion() {
    use Command::{Read, ReadResponse, Write};
    for (sets, command, bytes, share) in [
        ("", Write, 64, 64.0 / 88.0),
        ("", Write, 4096, 256.0 / 280.0),
        ("pcie.max_payload=128", Write, 4096, 128.0 / 152.0),
        ("pcie.max_payload=1024", Write, 4096, 1024.0 / 1048.0),
        ("pcie.max_payload=1024", Write, 256, 256.0 / 280.0),
        ("", ReadResponse, 4096, 256.0 / 276.0),
        ("pcie.completion=64", ReadResponse, 4096, 64.0 / 84.0),
        ("pcie.read_request=128", ReadResponse, 4096, 128.0 / 148.0),
        ("", Read, 4096, 512.0 / 24.0),
        ("pcie.read_request=128", Read, 4096, 128.0 / 24.0),
    ] {
        assert_carries(&pcie(sets), command, bytes, GEN5 * share);
    }
}

#[test]
fn too_few_credits_pass_their_packets_once_a_round_trip() {
    for (packets, latency) in [(1, 500.0), (10, 500.0), (30, 1000.0)] {
        let link = pcie(&format!("pcie.credits={} pcie.latency={latency}ns", 17 * packets + 5));
        let (measured, lacked_credits) = stream(&link, Command::Write, 256);
        let expected = f64::from(packets) * 256.0 / (2.0 * latency + 280.0 / GEN5);
        assert!((measured / expected - 1.0).abs() < 0.01, "{measured} against {expected}");
        assert!(lacked_credits);
    }
}

#[test]
fn the_other_technologies_follow_their_overheads() {
    use Command::{ReadResponse, Write};
    let (socket, c2c) = (Technology::socket_link(&settings("")), Technology::c2c(&settings("")));
    let (c2c, cxl2) = (c2c.unwrap(), 64.0 * 128.0 / 130.0 * 64.0 / 68.0);
    let ucie = Technology::ucie(64, Rate::from_bits_per_second(32_000_000_000));
    for (technology, command, bytes, expected) in [
        (socket.unwrap(), Write, 128, 48.0 * 64.0 / 72.0),
        (c2c.clone(), Write, 256, 225.0 * 128.0 / 149.0),
        (c2c, ReadResponse, 256, 225.0 * 128.0 / 144.0),
        (Technology::cxl(2, 16), Write, 256, cxl2 * 64.0 / 80.0),
        (Technology::cxl(2, 16), Write, 16, cxl2 * 16.0 / 80.0),
        (Technology::cxl(3, 8), ReadResponse, 256, 64.0 * 240.0 / 256.0 * 64.0 / 72.0),
        (ucie, Write, 256, 256.0 * 64.0 / 68.0 * 256.0 / 272.0),
        (Technology::infiniband_hdr(), Write, 4096, 25.0 * 4096.0 / 4122.0),
        (Technology::infiniband_ndr(), Write, 4096, 50.0 * 4096.0 / 4122.0),
        (Technology::roce_400g(), Write, 4096, 50.0 * 0.980),
        (Technology::roce_400g(), Write, 1024, 50.0 * 0.926),
    ] {
        assert_carries(&technology, command, bytes, expected);
    }
}
