//! The keys of a bench file that say where its ports are in a waveform. See `docs/compare.md`.
//!
//! A live scoreboard accepts them and reads none. What they name is checked against the waveform.

use nvlsim_settings::kinds::*;
use nvlsim_settings::{Entry, Error, Kind, Parameter, Placed, Refusal, Value, section};

use super::{Bench, Carries, Direction};

/// A signal, some of its bits, a constant or a concatenation, as it was written.
pub type Signal = Placed<String>;

const EDGES: &[(&str, bool)] = &[("rising", true), ("falling", false)];

section! {
    struct WaveformKeys in "waveform" {
        /// The scope in which names are looked for first.
        scope: Option<String> = text(), optional;
        /// The clock of every port.
        clock: Option<String> = Wires, optional;
        /// The edge on which ports are sampled.
        edge: bool = one_of(EDGES, &[("posedge", true), ("negedge", false)]), default "rising";
        /// High in reset: `rst`, or `!rst_n`.
        reset: Option<String> = Wires, optional;
        /// High once the test has ended.
        done: Option<String> = Wires, optional;
        /// Where the first byte of data is.
        first_byte: bool = one_of(&[("lowest", true), ("highest", false)], &[]), default "lowest";
    }

    struct SignalKeys in "port.signals" {
        /// High when the port offers something.
        valid: Option<String> = Wires, optional;
        /// High when what it offers is taken.
        ready: Option<String> = Wires, optional;
        /// Whether an offer must stay as it is until it is taken.
        stable: bool = flag(), default "true";
        /// A whole flit.
        flit: Option<String> = Wires, optional;
        /// A transaction's opcode, or the name of its command.
        command: Option<String> = Wires, optional;
        /// Its sender.
        source: Option<String> = Wires, optional;
        /// Its receiver.
        destination: Option<String> = Wires, optional;
        /// Its channel, or that of credits.
        vc: Option<String> = Wires, optional;
        /// Its tag.
        tag: Option<String> = Wires, optional;
        /// Its byte address.
        address: Option<String> = Wires, optional;
        /// Its bytes, or the stores that it acknowledges.
        length: Option<String> = Wires, optional;
        /// Its byte enables.
        enables: Option<String> = Wires, optional;
        /// High if it has byte enables.
        masked: Option<String> = Wires, optional;
        /// The code or the name of an element format.
        element: Option<String> = Wires, optional;
        /// The code or the name of an operation.
        operation: Option<String> = Wires, optional;
        /// A transaction's data, or a result.
        data: Option<String> = Wires, optional;
        /// High on the last transfer of a transaction or of a list of operands.
        last: Option<String> = Wires, optional;
        /// How many credits, or operands.
        count: Option<String> = Wires, optional;
        /// A bit for each channel, which returns one credit.
        channels: Option<String> = Wires, optional;
        /// Requests or grants.
        matrix: Option<String> = Wires, optional;
        /// The code or the name of an accumulator.
        accumulate: Option<String> = Wires, optional;
        /// Operands side by side, the first lowest.
        operands: Option<String> = Wires, optional;
        /// The width of one of them.
        operand_bits: Option<usize> = count(8..=1 << 20), optional;
    }
}

/// The keys at the top level, and those of a port.
pub(super) fn parameters() -> (Vec<Parameter>, Vec<Parameter>) {
    (WaveformKeys::parameters(), SignalKeys::parameters())
}

struct Wires;

impl Kind for Wires {
    type Output = String;

    fn accepts(&self) -> String {
        "a signal's name in quotes, or a whole number".into()
    }

    fn read(&self, value: &Value) -> Result<String, Refusal> {
        match value {
            Value::Text(text) if !text.trim().is_empty() => Ok(text.trim().into()),
            Value::Integer(number @ 0..) => Ok(number.to_string()),
            _ => Err(Refusal::new("is not a signal", format!("write {}", self.accepts()))),
        }
    }
}

fn signal(written: Option<&Placed<Value>>) -> Option<Signal> {
    let written = written?;
    Some(written.holding(Wires.read(&written.value).ok()?))
}

/// The `[waveform]` table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Waveform {
    /// The scope in which names are looked for first, or nothing.
    pub scope: String,
    /// The clock of every port.
    pub clock: Signal,
    /// Whether ports are sampled on its rising edge.
    pub is_rising: bool,
    /// High in reset.
    pub reset: Option<Signal>,
    /// High once the test has ended.
    pub done: Option<Signal>,
    /// Whether the first byte of data is in the lowest bits.
    pub is_little_endian: bool,
}

/// The `signals` of one port.
#[derive(Clone, Copy, Debug)]
pub struct PortSignals<'a>(Entry<'a>);

impl PortSignals<'_> {
    /// What `signals.NAME` is set to.
    pub fn get(&self, name: &str) -> Option<Signal> {
        signal(self.0.get(&format!("port.signals.{name}")))
    }

    /// The same, for one that must be set. `what` says what it should name.
    pub fn require(&self, name: &str, what: &str) -> Result<Signal, Error> {
        self.get(name).ok_or_else(|| {
            let key = format!("port.signals.{name}");
            self.0.error(&[&key], "is required for a waveform", format!("name {what}"))
        })
    }

    /// Whether an offer must stay as it is until it is taken.
    pub fn is_stable(&self) -> bool {
        SignalKeys::read(&self.0).is_ok_and(|keys| keys.stable)
    }

    /// The width of one operand, if the file gives it.
    pub fn operand_bits(&self) -> Option<usize> {
        SignalKeys::read(&self.0).ok()?.operand_bits
    }
}

impl Carries {
    /// The fields of a transfer on such a port, as bench files and traces name them.
    pub fn fields(self) -> impl Iterator<Item = &'static str> {
        let fields = match self {
            Self::Flits => "flit",
            Self::Transactions => {
                "command source destination vc tag address length enables masked element operation data last"
            }
            Self::Credits => "vc count channels",
            Self::Requests | Self::Grants => "matrix",
            Self::Operands => "element operation accumulate operands count last",
            Self::Results => "data",
        };
        fields.split(' ')
    }
}

impl Bench {
    /// How a waveform is sampled. It is an error if the file names no clock.
    pub fn waveform(&self) -> Result<Waveform, Error> {
        let keys = WaveformKeys::read(&self.settings)?;
        let get = |key| signal(self.settings.get(key));
        let clock = get("waveform.clock").ok_or_else(|| {
            let remedy = "add a [waveform] table to the bench file, with `clock = \"tb.clk\"`";
            self.settings.error(&["waveform.clock"], "is required for a waveform", remedy)
        })?;
        self.refuse_twins()?;
        Ok(Waveform {
            scope: keys.scope.unwrap_or_default(),
            clock,
            is_rising: keys.edge,
            reset: get("waveform.reset"),
            done: get("waveform.done"),
            is_little_endian: keys.first_byte,
        })
    }

    /// The signals of each of [`ports`](Self::ports).
    pub fn signals(&self) -> Vec<PortSignals<'_>> {
        self.settings.entries("port").into_iter().map(PortSignals).collect()
    }

    /// An output that is read from its own input's signals matches whatever the device does.
    fn refuse_twins(&self) -> Result<(), Error> {
        let signals = self.signals();
        let wiring = |at: usize| -> Vec<_> {
            let fields = self.ports[at].carries.fields().chain(["valid", "ready"]);
            fields.filter_map(|name| Some((name, signals[at].get(name)?.value))).collect()
        };
        let wirings: Vec<_> = (0..self.ports.len()).map(wiring).collect();
        for (at, input) in self.ports.iter().enumerate() {
            let is_input = input.direction == Direction::In && !wirings[at].is_empty();
            let mut outputs = input.to.iter().chain(self.routes.values());
            if let Some(&twin) = outputs.find(|&&to| is_input && wirings[to] == wirings[at]) {
                let key = format!("port.signals.{}", wirings[twin][0].0);
                let problem = format!(
                    "`{}` has the same signals as `{}`, so no fault could show",
                    self.ports[twin].name, input.name
                );
                return Err(signals[twin].0.error(&[&key], problem, "name those of the output"));
            }
        }
        Ok(())
    }

    pub(super) fn refuse_foreign_signals(&self) -> Result<(), Error> {
        let keys = SignalKeys::parameters();
        for (port, PortSignals(entry)) in self.ports.iter().zip(self.signals()) {
            let mut own = vec!["valid", "ready", "stable"];
            own.extend(port.carries.fields());
            own.extend((port.carries == Carries::Operands).then_some("operand_bits"));
            let is_own = |key: &str| key.rsplit('.').next().is_some_and(|name| own.contains(&name));
            if let Some(key) =
                keys.iter().map(Parameter::key).find(|key| entry.sets(key) && !is_own(key))
            {
                let problem = format!("has no effect on a port of {}", port.carries.name());
                return Err(entry.error(&[key], problem, format!("it takes {}", own.join(", "))));
            }
        }
        Ok(())
    }
}
