//! Bench files that must be refused, the manual's tables, and events that make no sense.

use nvlsim_golden::{Bench, Carries, Event, Rule, Scoreboard};
use nvlsim_link_layer::{Encoder, Item, Status, Transaction};
use nvlsim_rtl_model::{Accumulate, Element, Op, Random};

use crate::cases::*;

#[test]
fn a_mistake_is_refused_with_its_key() {
    for (number, from, to, key, words) in [
        (FIFO, "format = 1", "format = 2", "format", "2"),
        (FIFO, "to = \"deliver\"", "to = 'delivr'", "port.to", "did you mean `deliver`"),
        (FIFO, "to = \"deliver\"", "to = 'send'", "port.to", "circle"),
        (FIFO, "name = \"deliver\"", "name = 'send'", "port.name", "taken"),
        (FIFO, "\"out\"", "'in'", "port", "an input and an output"),
        (FIFO, "to = \"deliver\"", "errors = true", "port.errors", "only flits"),
        (FIFO, "to = \"deliver\"", "buffer_flits = 4", "port.buffer_flits", "no effect"),
        (FIFO, "to = \"deliver\"", "reverse = 'deliver'", "port.reverse", "cannot answer"),
        (FIFO, "format = 1", "link.buffer_flits = 4", "link.buffer_flits", "no effect"),
        (FIFO, "format = 1", "latency = 3", "latency", "only with `cycle_exact"),
        (FIFO, "format = 1", "protocol = 'nowhere.toml'", "", "no such file"),
        (PAIR, ", to = \"b_tx\"", "", "port.to", "nothing says"),
        (PAIR, "reverse = \"b_rx\"", "reverse = 'a_rx'", "port.reverse", "already has"),
        (PAIR, "vcs = 2", "", "link.vcs", "required"),
        (PAIR, "buffer_flits = 32", "", "link.buffer_flits", "required"),
        (PAIR, "vcs = 2", "vcs = 2\nbuffer_packets = 2", "link.buffer_flits", "both"),
        (PAIR, "format = 1", "cycle_exact = true", "cycle_exact", "replay_timeout"),
        (WIRE, "format = 1", "cycle_exact = true", "cycle_exact", "no model"),
        (SWITCH, "[1, 3]", "[1, 2]", "port.destinations", "`out0` already has 2"),
        (SWITCH, ", destinations = [0, 2]", "", "port.destinations", "required"),
        (SWITCH, ", reverse = \"in0\"", "", "port.reverse", "required"),
        (ALLOCATOR, "islip", "slip", "allocator.name", "choose from islip"),
        (ALLOCATOR, "\"out\"", "'in'", "port.carries", "check `direction`"),
        (REDUCTION, "mismatch", "mismach", "waiver.rule", "mismatch"),
        (REDUCTION, "mismatch", "nothing-compared", "waiver.rule", "cannot be waived"),
        (REDUCTION, "the bench forces a fault into the adder here", " ", "waiver.reason", "empty"),
        (REDUCTION, "1200", "999", "waiver.to", "before"),
        (REDUCTION, "port = \"results\"", "port = 'result'", "waiver.port", "`results`"),
    ] {
        let error = Bench::from_text("bench.toml", &example(number).replace(from, to)).unwrap_err();
        assert!(error.key() == key && error.to_string().contains(words), "{to}: {error}");
    }
}

#[test]
fn the_manual_lists_every_rule() {
    for &rule in Rule::ALL {
        let row = format!("| `{rule}` | {} |", rule.about().trim_end_matches('.'));
        assert!(MANUAL.contains(&row), "{row}");
        assert_eq!(Rule::from_name(rule.name()), Some(rule));
    }
}

fn bytes(random: &mut Random, count: u64) -> Vec<u8> {
    (0..count).map(|_| random.bits() as u8).collect()
}

/// Small numbers mostly, and the largest now and then.
fn number(random: &mut Random) -> u64 {
    [random.below(4), random.below(300), random.bits(), u64::MAX]
        [random.below(8).saturating_sub(4) as usize]
}

fn nonsense(
    random: &mut Random,
    bench: &Bench,
    kind: Carries,
    encoder: &mut Encoder,
) -> Vec<Event> {
    let [a, b, c] = [(); 3].map(|()| number(random));
    vec![match kind {
        Carries::Flits if random.below(20) > 0 => {
            let packet = Item::Packet(transaction(random).packet(bench.protocol()).unwrap());
            let items = [Item::Idle, Item::ReplayRequest, Item::ReplayStart(a as u16), packet];
            let (status, mut stream) =
                (Status { ack: b as u16, vc: a as u8 % 4, credits: c as u32 }, Vec::new());
            encoder.encode(&items[random.below(4) as usize], status, &mut stream);
            return stream.chunks(16).map(|flit| Event::Flit(flit.into())).collect();
        }
        Carries::Flits => Event::Flit(bytes(random, 15 + a % 3)),
        Carries::Transactions if random.below(2) == 0 => Event::Transaction(transaction(random)),
        Carries::Transactions => {
            let (vc, length) = (number(random) as u8, b as u16);
            let enables = Some(u128::from(c) << (b % 100)).filter(|_| c % 2 == 0);
            Event::Transaction(Transaction {
                vc,
                address: a,
                length,
                enables,
                ..transaction(random)
            })
        }
        Carries::Credits => Event::Credit { vc: a as u8, count: b as u32 },
        Carries::Requests => Event::Requests(bytes(random, a % 4)),
        Carries::Grants => Event::Grants(bytes(random, a % 4)),
        Carries::Operands => Event::Operands {
            element: Element::ALL[c as usize % Element::ALL.len()],
            op: Op::ALL[random.below(Op::ALL.len() as u64) as usize],
            accumulate: [Accumulate::Element, Accumulate::F32, Accumulate::Exact][b as usize % 3],
            operands: (0..a % 4).map(|_| bytes(random, b % 5 * 4)).collect(),
        },
        _ => Event::Result(bytes(random, a % 5 * 4)),
    }]
}

#[test]
fn nonsense_fails_without_a_panic() {
    let mut random = Random::new(1, "nonsense");
    let exact =
        format!("cycle_exact = true\n{}replay_flits = 64\nreplay_timeout = 50", example(PAIR));
    let plain = [FIFO, PAIR, WIRE, SWITCH].map(example).into_iter().chain([&*exact]);
    let texts = plain.flat_map(|text| protocols().map(|protocol| protocol + text));
    for text in texts.chain([ALLOCATOR, REDUCTION].map(|it| example(it).into())) {
        let bench = bench(&text);
        let (mut scoreboard, mut cycle) = (Scoreboard::new(&bench), 0u64);
        let mut encoders = vec![Encoder::new(bench.protocol()); bench.ports().len()];
        for _ in 0..2000 {
            let port = random.below(encoders.len() as u64) as usize;
            for event in
                nonsense(&mut random, &bench, bench.ports()[port].carries, &mut encoders[port])
            {
                cycle = cycle.saturating_add(random.below(2));
                scoreboard.observe(cycle, port, event);
            }
            if random.below(150) == 0 {
                cycle = number(&mut random);
                scoreboard.reset(cycle);
            }
        }
        let verdict = scoreboard.finish(u64::MAX);
        assert!(!verdict.passed() && report(&verdict).starts_with("FAIL"));
    }
}
