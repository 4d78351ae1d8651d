//! The fabric with one GPU left open, and link ends stepped by cycle in its place.

use std::collections::VecDeque;

use nvlsim_fabric::{OpenError, OpenFabric, Scenario, Status};
use nvlsim_link_layer::*;
use nvlsim_rtl_model::{Element, Op, Random};

use crate::protocol_files::CRC32_PATH;

const MEMORY: u64 = 0x100_0000;

fn scenario(keys: &[&str]) -> Scenario {
    let text = "system = 'generic'\ntopology = { gpus = 4, links = [1, 1] }\nlink.latency = '20ns'";
    keys.iter()
        .fold(Scenario::from_text("open.toml", text).unwrap(), |it, key| it.set(key).unwrap())
}

/// GPU 0. It answers requests with bytes of 7, and keeps all else that it gets.
struct User {
    fabric: OpenFabric,
    ends: Vec<(FlitLink, VecDeque<Transaction>)>,
    got: Vec<Transaction>,
    answered: usize,
    /// Damages one flit in this many, each way.
    errors: Option<(u64, Random)>,
}

impl User {
    fn new(scenario: &Scenario) -> Self {
        let fabric = OpenFabric::new(scenario, 0).unwrap();
        let end =
            |_| (FlitLink::new(fabric.protocol(), fabric.link_params()).unwrap(), VecDeque::new());
        Self {
            ends: (0..fabric.links()).map(end).collect(),
            fabric,
            got: Vec::new(),
            answered: 0,
            errors: None,
        }
    }

    fn step(&mut self) -> Result<(), OpenError> {
        let mut damaged = |flit: &[u8]| {
            let mut flit = flit.to_vec();
            if let Some((period, random)) = &mut self.errors
                && random.below(*period) == 0
            {
                flit[random.below(16) as usize] ^= 1 << random.below(8);
            }
            flit
        };
        for (link, (end, queue)) in self.ends.iter_mut().enumerate() {
            let next = queue.front().map(|next| next.packet(end.protocol()).unwrap());
            if next.is_some_and(|packet| end.send(packet).is_ok()) {
                queue.pop_front();
            }
            let arriving = damaged(self.fabric.flit(link).unwrap());
            self.fabric.drive(link, &damaged(end.step(Some(&arriving))))?;
            assert_eq!(end.violation(), None);
            while let Some(packet) = end.receive() {
                end.release(packet.vc(), packet.flits()).unwrap();
                let got = Transaction::from(&packet);
                match got.command.response() {
                    Some(command) => {
                        queue.push_back(answer(command, &got));
                        self.answered += 1;
                    }
                    None => self.got.push(got),
                }
            }
        }
        self.fabric.step()
    }

    fn finish(&mut self) -> Result<(), OpenError> {
        let is_quiet =
            |(end, queue): &(FlitLink, VecDeque<_>)| queue.is_empty() && end.is_at_rest();
        while !(self.ends.iter().all(is_quiet) && self.fabric.is_done()) {
            assert!(self.fabric.cycles() < 100_000, "it is stuck");
            self.step()?;
        }
        Ok(())
    }
}

fn answer(command: Command, request: &Transaction) -> Transaction {
    let bytes = (request.address as u16 % 16 + request.length).next_multiple_of(16);
    Transaction {
        destination: request.source,
        vc: 1,
        tag: request.tag,
        address: request.address / 16 * 16,
        length: if command.acknowledges() { 1 } else { bytes },
        data: if command.acknowledges() { Vec::new() } else { vec![7; bytes.into()] },
        ..Transaction::new(command)
    }
}

fn request(command: Command, destination: u16, address: u64, length: u16) -> Transaction {
    let data = (0..length).map(|n| (n + destination) as u8 ^ (address >> 8) as u8);
    let data = if command.carries_data() { data.collect() } else { Vec::new() };
    Transaction { destination, address, length, data, tag: 9, ..Transaction::new(command) }
}

#[test]
fn it_reads_back_what_it_wrote_through_errors_on_every_link() {
    let crc32 = format!("link.protocol={CRC32_PATH}");
    for keys in [&["link.ber=1e-4"][..], &["link.ber=1e-4", &crc32], &["link.fidelity=bit", &crc32]]
    {
        let mut user = User::new(&scenario(keys));
        user.errors = Some((150, Random::new(1, "errors")));
        // Some of these need an address extension.
        let place = |n: u64| (1 + (n % 3) as u16, MEMORY + n * 256 + ((n % 2) << 40));
        let all = |command| (0..40).map(place).map(move |(gpu, at)| request(command, gpu, at, 256));
        for command in [Command::Write, Command::Read] {
            user.got.clear();
            all(command).enumerate().for_each(|(n, it)| user.ends[n / 2 % 2].1.push_back(it));
            user.finish().unwrap();
            assert_eq!(user.got.len(), 40);
        }
        for write in all(Command::Write) {
            let read =
                user.got.iter().find(|it| it.address == write.address % NEAR_ADDRESSES).unwrap();
            assert_eq!((read.source, &read.data), (write.destination, &write.data));
            assert_eq!(
                user.fabric.memory(write.destination).unwrap().load(write.address, 256),
                write.data
            );
        }
        let report = user.fabric.report();
        assert_eq!(report.status, Status::Ok);
        assert!(report.counter("gpu0.link0.pins.rx.crc_errors").unwrap() > 0);
        assert!(user.ends.iter().any(|(end, _)| end.counters().crc_errors > 0));
    }
}

#[test]
fn it_serves_the_scenarios_traffic() {
    let mix = "workload.operations={message=1,load=1,store=1,atomic=1,red=1,multicast_store=1,ld_reduce=1}";
    let keys =
        ["workload={kind='synthetic',load=0.2,packet_flits=3,cycles=1500,warmup_cycles=0}", mix];
    let mut user = User::new(&scenario(&keys));
    user.errors = Some((300, Random::new(1, "errors")));
    assert_eq!(user.fabric.report().status, Status::Timeout);
    user.finish().unwrap();
    assert!(user.answered > 50 && user.got.len() > 3, "{} {}", user.answered, user.got.len());
    assert_eq!(user.fabric.report().status, Status::Ok);
}

#[test]
fn a_script_checks_what_it_answers() {
    for (expect, status) in [(7, Status::Ok), (8, Status::Mismatch)] {
        let step = format!(
            "step=[{{gpu=1,op='load',address='gpu0+0',bytes=32,dtype='uint8',expect=[{expect}]}}]"
        );
        let mut user = User::new(&scenario(&["workload.kind=script", &step, "expect.wrong=0"]));
        user.finish().unwrap();
        let report = user.fabric.report();
        assert_eq!((report.status, report.unmet.is_empty()), (status, status == Status::Ok));
    }
}

#[test]
fn what_no_gpu_may_send_is_an_error() {
    use Command::*;
    let good = request(Write, 1, MEMORY, 16);
    let computing = |command, element, op, length| Transaction {
        element: Some(element),
        operation: Some(op),
        ..request(command, 1, MEMORY, length)
    };
    let sum = AtomicOp::Reduce(Op::Sum);
    for (sent, expected) in [
        (Transaction { source: 2, ..good.clone() }, "its source must be 0"),
        (Transaction { vc: 1, ..good.clone() }, "must start on channel 0"),
        (request(Write, 4, MEMORY, 16), "no link leads to gpu4"),
        (request(Message, 0, 0, 16), "no link leads to gpu0"),
        (request(Write, 1, MEMORY - 16, 16), "memory starts at 0x1000000"),
        (request(Read, 1, MEMORY, 0), "no bytes"),
        (request(Read, 1, MEMORY, 272), "`link.max_payload` is 256"),
        (request(MulticastStore, 0, MEMORY, 16), "cannot make multicast"),
        (answer(WriteAck, &good), "no open request"),
        (answer(ReduceResponse, &good), "no open request"),
        (request(Reduce, 1, MEMORY, 16), "no operation"),
        (computing(Reduce, Element::I8, sum, 16), "has no `sum` of int8"),
        (computing(Atomic, Element::U32, sum, 6), "multiples of 4"),
        (computing(Atomic, Element::U32, AtomicOp::CompareAndSwap, 12), "exactly two"),
    ] {
        let mut user = User::new(&scenario(&[]));
        user.ends[1].1.push_back(sent);
        let error = user.finish().unwrap_err();
        assert!(error.link == Some(1) && error.problem.contains(expected), "{error}");
        assert_eq!(user.fabric.step(), Err(error));
        assert_eq!(user.fabric.report().status, Status::Failed);
    }
    let mut fabric = OpenFabric::new(&scenario(&[]), 0).unwrap();
    assert!(fabric.drive(2, &[0; 64]).is_err() && fabric.drive(0, &[0; 16]).is_err());
    let mut flit = Vec::new();
    let status = nvlsim_link_layer::Status { ack: 1, ..Default::default() };
    Encoder::new(fabric.protocol()).encode(&Item::Idle, status, &mut flit);
    fabric.drive(0, &flit).unwrap();
    assert!(fabric.step().unwrap_err().problem.contains("acknowledges 1"));
}

#[test]
fn random_requests_are_served_or_refused_without_a_panic() {
    let (mut random, mut served) = (Random::new(1, "requests"), 0);
    let mut user = User::new(&scenario(&[]));
    for _ in 0..400 {
        let mut pick = |count: usize| random.below(count as u64) as usize;
        let commands = [
            Command::Read,
            Command::StreamWrite,
            Command::Reduce,
            Command::Atomic,
            Command::Message,
        ];
        let address = [MEMORY, 3 << 30, u64::MAX - 63][pick(3)] + 4 * pick(16) as u64;
        let mut sent = request(commands[pick(5)], 1, address, [4, 8, 16, 64, 96][pick(5)]);
        if sent.command.computes() {
            let ops = ["sum", "min", "xor", "exchange", "compare_and_swap"];
            sent.element = Some(Element::ALL[2 + pick(8)]);
            sent.operation = AtomicOp::from_name(ops[pick(5)]);
        }
        sent.enables =
            (sent.command.stores() && pick(3) == 0).then(|| 0xf0ff_ff0f % (1 << sent.length));
        if sent.packet(user.fabric.protocol()).is_ok() {
            user.ends[0].1.push_back(sent);
            match user.finish() {
                Ok(()) => served += 1,
                Err(_) => user = User::new(&scenario(&[])),
            }
        }
    }
    assert!(served > 200, "{served}");
}

#[test]
fn a_scenario_that_it_cannot_join_is_refused() {
    for (key, gpu, blamed) in [
        ("seed=1", 4, "system"),
        ("expect.nothing=1", 0, "expect.nothing"),
        ("workload={kind='collective',size='1KiB'}", 0, "workload.kind"),
        ("workload={kind='synthetic',packet_flits=2,check=true}", 0, "workload.check"),
        ("fault=[{kind='down',target='gpu1.link0',at='1us'}]", 0, "fault"),
        ("measure.protocol=true", 0, "measure.protocol"),
        ("measure.coverage=true", 0, "measure.coverage"),
        ("link.max_payload=512", 0, "link.max_payload"),
    ] {
        let error = OpenFabric::new(&scenario(&[key]), gpu).err().unwrap();
        assert_eq!(error.key(), blamed, "{error}");
    }
}

#[test]
fn only_settings_that_the_open_gpu_cannot_bring_into_play_are_warned_of() {
    let scenario = scenario(&[
        "switch.vcs=2",
        "endpoint.collapse=3",
        "endpoint.overhead.read_response=1",
        "endpoint.overhead.write=2",
        "endpoint.overhead.ld_reduce=3",
    ]);
    let warnings = OpenFabric::new(&scenario, 0).unwrap().warnings();
    let keys: Vec<_> = warnings.iter().map(|warning| warning.key.as_str()).collect();
    assert_eq!(keys, ["endpoint.overhead.ld_reduce", "endpoint.overhead.write"]);
}
