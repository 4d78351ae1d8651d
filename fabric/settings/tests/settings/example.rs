//! A small set of sections that uses every kind and every shape of table.

use nvlsim_rtl_model::{Frequency, Rate, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Error, Layer, Level, Parameter, Settings, section};
use proptest::test_runner::{Config, RngSeed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    AllReduce,
    AllToAll,
}

impl Choice for Operation {
    const NAMES: &[(&str, Self)] =
        &[("all-reduce", Self::AllReduce), ("all-to-all", Self::AllToAll)];
    const ALIASES: &[(&str, Self)] = &[("alltoall", Self::AllToAll)];
}

section! {
    pub struct Top in "" {
        /// A preset.
        system: Option<String> = text(), optional;
        /// Starts every random stream.
        seed: u64 = count(..), default "1";
    }

    /// Applies to every link.
    pub struct Link in "link" {
        /// Lanes in each
        /// direction.
        lanes: u32 = count(1..=8), default "2";
        /// One way | end to end.
        latency: Delay = delay(Time::ZERO..=Time::from_us(1000)), default "100ns";
        /// Of one lane.
        rate: Rate = rate(..), default "400Gb/s";
        /// Of the line code.
        coding: Ratio = ratio(above(0.0, 1.0)), default "64/66";
        /// Errors per bit.
        ber: f64 = number(0.0..1.0), default "0";
    }

    pub struct Override in "link.override" {
        /// Which link.
        target: String = text(), required;
    }

    pub struct Reduction in "switch.reduction" {
        /// Of the engine.
        clock: Frequency = frequency(..), default "1GHz";
    }

    pub struct Workload in "workload" {
        /// What to run.
        r#type: Operation = choice(), required;
        /// Of a message.
        size: u64 = bytes(..=64 << 30), default "1MiB";
        /// Whether to check data.
        check: bool = flag(), default "true";
        /// A list per rank.
        inputs: Option<Vec<Vec<Literal>>> = list(list(literal())), optional;
    }

    pub struct Fault in "fault" {
        /// When.
        at: Time = time(..), default "0ns";
        /// What.
        target: String = text(), required;
    }
}

pub fn defaults() -> Settings {
    let parameters = [
        Top::parameters(),
        Link::parameters(),
        vec![Parameter::overlay("link.override", "Exceptions.", Override::parameters(), "link")],
        Reduction::parameters(),
        Workload::parameters(),
        vec![Parameter::list("fault", "What breaks.", Fault::parameters())],
        vec![Parameter::expectations("expect", "What must hold.")],
    ];
    Settings::new(parameters.concat())
}

pub fn stack(preset: &str, scenario: &str, flags: &[&str]) -> Result<Settings, Error> {
    let mut settings = defaults();
    settings.push(&Layer::preset("small", preset)?)?;
    settings.push(&Layer::text(Level::Scenario, "s.toml", scenario)?)?;
    for flag in flags {
        settings.push(&Layer::set(flag)?)?;
    }
    Ok(settings)
}

pub fn seeded() -> Config {
    Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
