//! The benches of the manual, and random transactions for them.

use nvlsim_golden::{Bench, Finding, Rule, Verdict};
use nvlsim_link_layer::{AtomicOp, Command, Transaction};
use nvlsim_rtl_model::{Element, Op, Random};

pub const MANUAL: &str = include_str!("../../../../docs/scoreboard.md");
pub const FIFO: usize = 0;
pub const PAIR: usize = 1;
pub const WIRE: usize = 2;
pub const SWITCH: usize = 3;
pub const ALLOCATOR: usize = 4;
pub const REDUCTION: usize = 5;

/// The text of one of the manual's examples.
pub fn example(number: usize) -> &'static str {
    MANUAL.split("```toml\n").nth(number + 1).unwrap().split("```").next().unwrap()
}

pub fn bench(text: &str) -> Bench {
    Bench::from_text("bench.toml", text).unwrap_or_else(|error| panic!("{error}"))
}

/// The line that selects each of the example protocols.
pub fn protocols() -> [String; 2] {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/protocols");
    ["default", "crc32"].map(|name| format!("protocol = '{folder}/{name}.toml'\n"))
}

/// A transaction of any command that both example protocols can carry, on one of two channels.
pub fn transaction(random: &mut Random) -> Transaction {
    let command = Command::ALL[random.below(Command::ALL.len() as u64) as usize];
    let mut it = Transaction::new(command);
    (it.source, it.destination) = (random.below(4) as u16, random.below(4) as u16);
    (it.vc, it.tag) = (random.below(2) as u8, random.below(1024) as u16);
    it.address = random.bits() >> [0, 34][random.below(2) as usize];
    it.length = 1 + random.below(if command.acknowledges() { 31 } else { 100 }) as u16;
    if command.carries_data() {
        it.data = (0..it.length).map(|_| random.bits() as u8).collect();
    }
    if command.stores() && random.below(2) == 0 {
        it.enables = Some((u128::from(random.bits()) % (1 << it.length)).max(1));
    }
    if command.computes() {
        (it.element, it.operation) = (Some(Element::Bf16), Some(AtomicOp::Reduce(Op::Sum)));
    }
    it
}

pub fn report(verdict: &Verdict) -> String {
    verdict.findings.iter().fold(verdict.to_string(), |all, it| format!("{all}\n{it}"))
}

#[track_caller]
pub fn assert_passes(verdict: &Verdict, compared: u64) {
    assert!(verdict.passed() && verdict.compared == compared, "{}", report(verdict));
}

/// The verdict's one finding, which must be of this rule and field.
#[track_caller]
pub fn only(verdict: &Verdict, rule: Rule, field: &str) -> Finding {
    let found: Vec<_> = verdict.findings.iter().map(|it| (it.rule, &*it.field)).collect();
    assert!(found == [(rule, field)] && !verdict.passed(), "{}", report(verdict));
    verdict.findings[0].clone()
}
