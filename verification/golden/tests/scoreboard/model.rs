//! Two of the model's link ends as the device, over wires with errors.

use std::collections::VecDeque;

use nvlsim_golden::{Event, Rule, Scoreboard, Verdict};
use nvlsim_link_layer::{FlitLink, FlitLinkParams, Transaction};
use nvlsim_rtl_model::Random;

use crate::cases::*;

/// The places of an end's ports in the manual's bench. The other end's are four further on.
const SEND: usize = 0;
const TX: usize = 1;
const FAR_RX: usize = 2;
const FAR_DELIVER: usize = 3;

#[derive(Clone, Debug)]
struct Run {
    protocol: String,
    seed: u64,
    packets: u64,
    /// The cycles that a wire takes, and one in how many flits it corrupts.
    delay: usize,
    rarity: u64,
    reset_at: Option<u64>,
    /// What the bench file says, and what end `a` really has.
    stated: FlitLinkParams,
    real: FlitLinkParams,
    is_exact: bool,
}

impl Run {
    fn new(protocol: &str) -> Self {
        let mut params = FlitLinkParams::default();
        (params.buffer_flits, params.far_buffer_flits) = (32, 32);
        (params.replay_flits, params.replay_timeout_cycles) = (48, 150);
        let (protocol, stated, real) = (protocol.into(), params.clone(), params);
        Self {
            protocol,
            seed: 1,
            packets: 200,
            delay: 5,
            rarity: 200,
            reset_at: None,
            stated,
            real,
            is_exact: false,
        }
    }

    /// Returns the verdict, the packets delivered, and the replays.
    fn go(&self) -> (Verdict, u64, u64) {
        let FlitLinkParams {
            shared_flits, credit_flits, replay_flits, replay_timeout_cycles, ..
        } = self.stated;
        let bench = bench(&format!(
            "{}cycle_exact = {}\n{}shared_flits = {shared_flits}\ncredit_flits = {credit_flits}
            replay_flits = {replay_flits}\nreplay_timeout = {replay_timeout_cycles}",
            self.protocol,
            self.is_exact,
            example(PAIR)
        ));
        let (protocol, mut random) = (bench.protocol(), Random::new(self.seed, "run"));
        let mut scoreboard = Scoreboard::new(&bench);
        let mut ends =
            [&self.real, &self.stated].map(|it| FlitLink::new(protocol, it.clone()).unwrap());
        let mut wires = [VecDeque::new(), VecDeque::new()];
        let mut offers = [transaction(&mut random), transaction(&mut random)];
        let (mut sent, mut delivered, mut cycle) = (0, 0, 0);
        while cycle < self.packets * 500
            && (sent < self.packets || !ends.iter().all(FlitLink::is_at_rest))
        {
            cycle += 1;
            if self.reset_at == Some(cycle) {
                ends.iter_mut().for_each(FlitLink::reset);
                wires.iter_mut().for_each(VecDeque::clear);
                scoreboard.reset(cycle);
                continue;
            }
            let mut events = Vec::new();
            for (side, end) in ends.iter_mut().enumerate() {
                let (own, far) = (4 * side, 4 - 4 * side);
                if let Some(packet) = (random.below(6) == 0).then(|| end.receive()).flatten() {
                    end.release(packet.vc(), packet.flits()).unwrap();
                    events
                        .push((far + FAR_DELIVER, Event::Transaction(Transaction::from(&packet))));
                    delivered += 1;
                }
                if sent < self.packets && end.send(offers[side].packet(protocol).unwrap()).is_ok() {
                    let taken = std::mem::replace(&mut offers[side], transaction(&mut random));
                    events.push((own + SEND, Event::Transaction(taken)));
                    sent += 1;
                }
                let mut rx: Option<Vec<u8>> = (wires[1 - side].len() > self.delay)
                    .then(|| wires[1 - side].pop_front())
                    .flatten();
                if let Some(flit) = rx.as_mut().filter(|_| random.below(self.rarity) == 0) {
                    flit[random.below(16) as usize] ^= 1 << random.below(8);
                }
                let tx = end.step(rx.as_deref()).to_vec();
                events.extend(rx.map(|flit| (far + FAR_RX, Event::Flit(flit))));
                events.push((own + TX, Event::Flit(tx.clone())));
                wires[side].push_back(tx);
            }
            random.shuffle(&mut events);
            events.into_iter().for_each(|(port, event)| scoreboard.observe(cycle, port, event));
        }
        (scoreboard.finish(cycle), delivered, ends.iter().map(|end| end.counters().replays).sum())
    }
}

#[test]
fn clean_runs_with_errors_and_stalls_raise_nothing() {
    for protocol in protocols() {
        for (seed, delay, rarity) in [(1, 0, 40), (2, 3, 300), (3, 40, 150), (4, 100, 1000)] {
            // More packets than there are sequence numbers, in each direction.
            let mut run = Run {
                seed,
                delay,
                rarity,
                packets: 2500,
                is_exact: seed % 2 == 0,
                ..Run::new(&protocol)
            };
            run.reset_at = Some(300);
            if seed > 2 {
                (run.stated.shared_flits, run.stated.far_shared_flits) = (16, 16);
                run.stated.credit_flits = 2;
                run.real = run.stated.clone();
            }
            let (verdict, delivered, replays) = run.go();
            assert_passes(&verdict, delivered);
            assert!(delivered > 2400 && replays > 20, "{run:?}: {delivered}, {replays}");
        }
    }
}

#[test]
fn an_end_that_oversteps_its_sizes_is_caught() {
    for protocol in protocols() {
        let first = |change: fn(&mut Run)| {
            let mut run = Run::new(&protocol);
            change(&mut run);
            let finding = run.go().0.findings.into_iter().next()?;
            Some((finding.rule, finding.port))
        };
        assert_eq!(
            first(|run| run.real.far_buffer_flits = 33),
            Some((Rule::CreditOverrun, "a_tx".into()))
        );
        let deeper = |run: &mut Run| (run.real.replay_flits, run.delay) = (49, 40);
        assert_eq!(first(deeper), Some((Rule::ReplayOverflow, "a_tx".into())));
    }
}

#[test]
fn another_timer_is_legal_and_not_cycle_exact() {
    for protocol in protocols() {
        let mut run = Run { rarity: 30, ..Run::new(&protocol) };
        run.real.replay_timeout_cycles = 149;
        assert_passes(&run.go().0, 200);
        run.is_exact = true;
        assert_eq!(only(&run.go().0, Rule::Mismatch, "opcode").port, "a_tx");
    }
}
