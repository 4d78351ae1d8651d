//! One port in a waveform: its signals, their widths, and its valid/ready handshake.

use nvlsim_golden::{Bench, Carries, Event, PortSignals};

use super::wires::{Binder, Wires};
use crate::error::Error;
use crate::judge::Judge;
use crate::logic::Logic;
use crate::transfer::{self, Assembler, Transfer};

pub(super) struct Port {
    number: usize,
    valid: Option<Wires>,
    ready: Option<Wires>,
    is_stable: bool,
    fields: Vec<(&'static str, Wires)>,
    operand_bits: Option<usize>,
    assembler: Assembler,
    /// What was offered on the last cycle and not taken.
    waiting: Option<Transfer>,
}

impl Port {
    pub fn new(
        bench: &Bench,
        number: usize,
        signals: PortSignals,
        is_little_endian: bool,
        binder: &mut Binder,
    ) -> Result<Self, Error> {
        let carries = bench.ports()[number].carries;
        let mut fields: Vec<(_, Wires)> = Vec::new();
        for field in carries.fields() {
            if transfer::is_needed(carries, field) {
                let constant = transfer::names(field).first().map(|named| named.1);
                let or = constant.map(|name| format!(", or a constant such as \"{name}\""));
                signals.require(field, &format!("its signal{}", or.unwrap_or_default()))?;
            }
            let Some(signal) = signals.get(field) else { continue };
            let wires = match transfer::names(field).iter().find(|named| named.1 == signal.value) {
                Some(&(code, _)) => Wires::constant(&signal, Logic::from_number(code.into())),
                None => check_width(bench, signals, field, binder.bind(&signal)?)?,
            };
            fields.push((field, wires));
        }
        let wires = |name: &str| fields.iter().find(|field| field.0 == name).map(|field| &field.1);
        if let (Some(data), Some(enables)) = (wires("data"), wires("enables"))
            && enables.width != data.width / 8
            && (wires("last").is_some() || enables.width > data.width / 8)
        {
            let (bits, bytes) = (enables.width, data.width / 8);
            let problem = format!("has {bits} bits, and the data has {bytes} bytes");
            return Err(enables.signal.error(problem, "give it a bit for each byte").into());
        }
        let idle = wires("channels")
            .and(wires("vc").or(wires("count")))
            .map(|it| (it, "beside `channels`"));
        let idle = idle.or(wires("masked")
            .filter(|_| wires("enables").is_none())
            .map(|it| (it, "without `enables`")));
        if let Some((idle, why)) = idle {
            return Err(idle.signal.error(format!("has no effect {why}"), "remove it").into());
        }
        let command = wires("command").map(|it| it.fixed().map(|code| code.number()));
        if carries == Carries::Transactions
            && command != Some(None)
            && let Some((field, problem)) =
                transfer::idle_field(bench.protocol(), command.flatten(), |it| wires(it).is_some())
            && let Some(idle) = wires(field)
        {
            return Err(idle.signal.error(problem, transfer::IDLE_REMEDY).into());
        }
        // Otherwise every cycle would be a packet, or a credit.
        if carries == Carries::Transactions
            || carries == Carries::Credits && wires("channels").or(wires("count")).is_none()
        {
            signals.require("valid", "the signal that is high when the port has something")?;
        }
        let mut bit = |name| signals.get(name).map(|signal| binder.bit(&signal)).transpose();
        Ok(Self {
            number,
            valid: bit("valid")?,
            ready: bit("ready")?,
            is_stable: signals.is_stable(),
            fields,
            operand_bits: signals.operand_bits(),
            assembler: Assembler::new(bench, number, is_little_endian),
            waiting: None,
        })
    }

    pub fn reset(&mut self) {
        self.waiting = None;
        self.assembler.abandon();
    }

    /// Reads the port at a clock edge out of reset.
    pub fn sample(&mut self, slots: &[Logic], judge: &mut Judge) {
        let waiting = self.waiting.take();
        let Some(is_valid) = self.handshake(&self.valid, slots, judge) else { return };
        if !is_valid {
            if let (Some(valid), Some(_)) = (&self.valid, waiting) {
                self.unstable(valid, "1".into(), "0".into(), judge);
            }
            return;
        }
        let offer =
            Transfer(self.fields.iter().map(|(name, it)| (*name, it.read(slots))).collect());
        if let Some(waiting) = waiting
            && let Some(at) = (0..offer.0.len()).find(|&at| offer.0[at] != waiting.0[at])
        {
            let [was, is] = [&waiting, &offer].map(|it| format!("0x{}", it.0[at].1.hex()));
            self.unstable(&self.fields[at].1, was, is, judge);
        }
        match self.handshake(&self.ready, slots, judge) {
            Some(true) => {
                let events = self.assembler.take(self.with_operands_apart(offer));
                judge.take(self.number, events, |field| {
                    let wires = self.fields.iter().find(|(name, _)| *name == field);
                    wires.map_or(field.into(), |(_, wires)| wires.describe(slots))
                });
            }
            Some(false) if self.is_stable => self.waiting = Some(offer),
            _ => {}
        }
    }

    /// The level of `valid` or `ready`, which is high if the port has none. An X is reported.
    fn handshake(&self, wires: &Option<Wires>, slots: &[Logic], judge: &mut Judge) -> Option<bool> {
        let Some(wires) = wires else { return Some(true) };
        let level = wires.bit(slots);
        if level.is_none() {
            judge.observe(self.number, Event::Unknown { signal: wires.describe(slots) });
        }
        level
    }

    fn unstable(&self, wires: &Wires, was: String, is: String, judge: &mut Judge) {
        judge.observe(self.number, Event::Unstable { signal: wires.signal.value.clone(), was, is });
    }

    fn with_operands_apart(&self, mut offer: Transfer) -> Transfer {
        let place = offer.0.iter().position(|field| field.0 == "operands");
        if let Some((place, bits)) = place.zip(self.operand_bits) {
            let (name, all) = offer.0.remove(place);
            offer.0.extend((0..all.width()).step_by(bits).map(|low| (name, all.slice(low, bits))));
        }
        offer
    }

    pub fn finish(&mut self, judge: &mut Judge) {
        if self.assembler.abandon() {
            let (expected, actual) = ("1 before the waveform ends".into(), "0".into());
            judge.observe(self.number, Event::Malformed { field: "last".into(), expected, actual });
        }
    }
}

fn check_width(
    bench: &Bench,
    signals: PortSignals,
    field: &str,
    wires: Wires,
) -> Result<Wires, Error> {
    match field {
        "flit" => {
            let bits = 8 * bench.protocol().flit_bytes();
            wires.require(|width| width == bits, &format!("a flit has {bits}"))
        }
        "matrix" => {
            let ports = bench.allocator_ports().unwrap_or(0);
            wires.require(
                |width| width == ports * ports,
                &format!("{ports} ports need {}", ports * ports),
            )
        }
        "operands" if let Some(bits) = signals.operand_bits() => wires.require(
            |width| width % bits == 0 && bits % 8 == 0,
            &format!("must hold operands of {bits}, which must be whole bytes"),
        ),
        "operands" if signals.get("last").is_none() => {
            let remedy =
                "set `operand_bits` if they lie side by side, or `last` if they come in turn";
            Err(wires.signal.error("nothing says where an operand ends", remedy).into())
        }
        "data" | "operands" => wires.require(|width| width % 8 == 0, "data needs a multiple of 8"),
        "last" | "masked" => wires.require(|width| width == 1, "this needs 1"),
        "enables" => Ok(wires),
        _ => wires.require(|width| width <= 64, "a number has at most 64"),
    }
}
