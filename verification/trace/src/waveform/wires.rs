//! What a bench file says a field is wired to: a signal, some of its bits, a constant, or a
//! concatenation of those, written as in Verilog.

use nvlsim_golden::Signal;

use super::Catalog;
use super::catalog::Variable;
use crate::error::Error;
use crate::logic::Logic;

/// The widest signal or constant: the requests of 1,024 ports.
const WIDEST: usize = 1 << 20;

/// The bits of one field.
pub(super) struct Wires {
    /// As the bench file has it.
    pub signal: Signal,
    /// Least significant first.
    parts: Vec<(Part, bool)>,
    pub width: usize,
}

enum Part {
    Constant(Logic),
    Bits { slot: usize, low: usize, width: usize },
}

/// Finds signals by name, and gives each that is used a slot for its value.
pub(super) struct Binder<'a> {
    pub catalog: &'a Catalog,
    pub scope: &'a str,
    /// The file's number and the width of the signal in each slot.
    pub slots: Vec<(usize, usize)>,
}

/// A problem and its remedy.
type Refusal = (String, String);

impl Wires {
    pub fn constant(signal: &Signal, bits: Logic) -> Self {
        Self {
            signal: signal.clone(),
            width: bits.width(),
            parts: vec![(Part::Constant(bits), false)],
        }
    }

    /// Its value, if no signal has a part in it.
    pub fn fixed(&self) -> Option<Logic> {
        self.parts.iter().all(|(part, _)| matches!(part, Part::Constant(_))).then(|| self.read(&[]))
    }

    /// Its name and its value.
    pub fn describe(&self, slots: &[Logic]) -> String {
        format!("{} = {}'h{}", self.signal.value, self.width, self.read(slots).hex())
    }

    pub fn read(&self, slots: &[Logic]) -> Logic {
        let mut value = Logic::default();
        for (part, inverted) in &self.parts {
            match part {
                Part::Constant(bits) => value.extend(bits, 0, bits.width(), *inverted),
                Part::Bits { slot, low, width } => {
                    value.extend(&slots[*slot], *low, *width, *inverted)
                }
            }
        }
        value
    }

    /// The value of a field of one bit, or `None` if it is unknown.
    pub fn bit(&self, slots: &[Logic]) -> Option<bool> {
        let (part, inverted) = &self.parts[0];
        let bit = match part {
            Part::Constant(bits) => bits.bit(0),
            Part::Bits { slot, low, .. } => slots[*slot].bit(*low),
        };
        bit.map(|bit| bit != *inverted)
    }

    /// Refuses it unless its width `fits`. `needs` continues "and ...".
    pub fn require(self, fits: impl Fn(usize) -> bool, needs: &str) -> Result<Self, Error> {
        if fits(self.width) {
            return Ok(self);
        }
        let (text, width) = (&self.signal.value, self.width);
        let problem =
            format!("`{text}` has {width} bit{}, and {needs}", if width == 1 { "" } else { "s" });
        let remedy =
            "name another signal, select bits as in `bus[7:0]`, or join them as in `{high, low}`";
        Err(self.signal.error(problem, remedy).into())
    }
}

impl Binder<'_> {
    pub fn bind(&mut self, signal: &Signal) -> Result<Wires, Error> {
        let text = signal.value.trim();
        let joined = text.strip_prefix('{').and_then(|text| text.strip_suffix('}'));
        let mut wires = Wires { signal: signal.clone(), parts: Vec::new(), width: 0 };
        for text in joined.map_or_else(|| vec![text], |parts| parts.rsplit(',').collect()) {
            let plain = text.trim().trim_start_matches(['!', '~']).trim_start();
            let inverted = text.matches(['!', '~']).count() % 2 == 1;
            let part = match plain.starts_with(|c: char| c.is_ascii_digit() || c == '\'') {
                true => constant(plain, joined.is_some()).map(Part::Constant),
                false => self.bits(plain),
            };
            let part = part.map_err(|(problem, remedy)| signal.error(problem, remedy))?;
            wires.width += match &part {
                Part::Constant(bits) => bits.width(),
                Part::Bits { width, .. } => *width,
            };
            wires.parts.push((part, inverted));
            if wires.width > WIDEST {
                return Err(signal
                    .error(format!("is over {WIDEST} bits wide"), "select fewer")
                    .into());
            }
        }
        Ok(wires)
    }

    pub fn bit(&mut self, signal: &Signal) -> Result<Wires, Error> {
        self.bind(signal)?.require(|width| width == 1, "this needs 1")
    }

    fn bits(&mut self, text: &str) -> Result<Part, Refusal> {
        let scoped = |name: &str| match self.scope {
            "" => name.to_owned(),
            scope => format!("{scope}.{name}"),
        };
        let find =
            |name: &str| self.catalog.find(&scoped(name)).or_else(|| self.catalog.find(name));
        let selection = text.strip_suffix(']').and_then(|text| text.rsplit_once('['));
        let selected = || selection.and_then(|(name, bits)| Some((find(name)?, Some(bits))));
        let Some((variable, bits)) = find(text).map(|whole| (whole, None)).or_else(selected) else {
            let name = selection.filter(|(_, bits)| bits.contains(':')).map_or(text, |it| it.0);
            let remedy = match self.catalog.nearest(&scoped(name))[..] {
                [] => "it has no signals at all; dump them".into(),
                ref nearest => format!("the nearest names are `{}`", nearest.join("`, `")),
            };
            return Err((format!("the waveform has no signal `{}`", scoped(name)), remedy));
        };
        if !(1..=WIDEST).contains(&variable.width) {
            let problem = format!("`{text}` is not a vector of 1 to {WIDEST} bits");
            return Err((problem, "name a wire or a register, not a real or a string".into()));
        }
        let (low, width) = bits
            .map_or(Some((0, variable.width)), |bits| select(variable, bits))
            .ok_or_else(|| {
                let (path, (left, right)) = (self.catalog.path(variable), variable.range);
                let remedy =
                    "select within that range and in its order, as in `[3]`, `[7:0]` or `[8 +: 8]`";
                (format!("`{text}` is not a part of `{path}[{left}:{right}]`"), remedy.into())
            })?;
        let held = (variable.signal, variable.width);
        let slot = self.slots.iter().position(|&slot| slot == held).unwrap_or_else(|| {
            self.slots.push(held);
            self.slots.len() - 1
        });
        Ok(Part::Bits { slot, low, width })
    }
}

/// The lowest bit and the width of `3`, `7:0`, `8 +: 8` or `15 -: 8`, by the declared indices.
fn select(variable: &Variable, bits: &str) -> Option<(usize, usize)> {
    let number = |text: &str| text.trim().parse::<i32>().ok().map(i64::from);
    let (left, right) = variable.range;
    let in_order = |low, high| if left >= right { (high, low) } else { (low, high) };
    let (first, last) = if let Some((base, width)) = bits.split_once("+:") {
        in_order(number(base)?, number(base)? + number(width)? - 1)
    } else if let Some((base, width)) = bits.split_once("-:") {
        in_order(number(base)? - number(width)? + 1, number(base)?)
    } else {
        let (first, last) = bits.split_once(':').unwrap_or((bits, bits));
        (number(first)?, number(last)?)
    };
    let bit =
        |index: i64| usize::try_from(if left >= right { index - right } else { right - index });
    let (high, low) = (bit(first).ok()?, bit(last).ok()?);
    (low <= high && high < variable.width).then(|| (low, high - low + 1))
}

/// `12`, `0x1f` or `8'h1f`. Without a size, it has as few bits as hold it.
fn constant(text: &str, needs_size: bool) -> Result<Logic, Refusal> {
    let (size, digits) = text.split_once('\'').unwrap_or(("", text));
    let decimal = |digits: &str| Some(Logic::from_number(digits.replace('_', "").parse().ok()?));
    let value = match (text.contains('\''), digits.to_ascii_lowercase().split_at_checked(1)) {
        (true, Some(("h", digits))) => Logic::from_digits(digits, 4),
        (true, Some(("b", digits))) => Logic::from_digits(digits, 1),
        (true, Some(("d", digits))) => decimal(digits),
        (true, _) => None,
        (false, _) => {
            text.strip_prefix("0x").map_or(decimal(text), |hex| Logic::from_digits(hex, 4))
        }
    };
    let sized = value.filter(|value| value.is_known() && value.width() > 0).and_then(|value| {
        let least = value.significant_bits().max(1);
        let width = if size.is_empty() && !needs_size { least } else { size.parse().ok()? };
        (least..=WIDEST).contains(&width).then(|| value.slice(0, width))
    });
    sized.ok_or_else(|| {
        let remedy = "write it as `12` or `8'h0c`; within braces it needs a size that holds it";
        (format!("`{text}` is not a constant"), remedy.into())
    })
}
