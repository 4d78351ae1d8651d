//! Turns the values on a port into the scoreboard's events, in one way for every kind of trace.
//!
//! Only bits that have a meaning must be known: the data of a read, bytes beyond a length or not
//! enabled, and operands beyond a count may be anything.

use nvlsim_golden::blocks::{ACCUMULATORS, MAX_OPERANDS};
use nvlsim_golden::{Bench, Carries, Event};
use nvlsim_link_layer::{AtomicOp, Command, Protocol, Transaction};
use nvlsim_rtl_model::{Element, Op};

use crate::logic::Logic;

/// The values of the fields that a trace gives for one cycle of a port.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Transfer(pub Vec<(&'static str, Logic)>);

/// Why a transfer is no event.
pub(crate) enum Fault {
    /// A field has an X or a Z that matters.
    Unknown(&'static str),
    Malformed {
        field: &'static str,
        expected: String,
        actual: String,
    },
}

fn malformed(field: &'static str, expected: impl Into<String>, actual: impl ToString) -> Fault {
    Fault::Malformed { field, expected: expected.into(), actual: actual.to_string() }
}

impl Transfer {
    pub fn get(&self, field: &str) -> Option<&Logic> {
        self.0.iter().find(|(name, _)| *name == field).map(|(_, value)| value)
    }

    fn known(&self, field: &'static str) -> Result<Option<&Logic>, Fault> {
        let value = self.get(field);
        value.is_none_or(Logic::is_known).then_some(value).ok_or(Fault::Unknown(field))
    }

    fn number<T: TryFrom<u64>>(&self, field: &'static str) -> Result<Option<T>, Fault> {
        let Some(value) = self.known(field)? else { return Ok(None) };
        let number = T::try_from(value.number()).ok().filter(|_| value.significant_bits() <= 64);
        number.map(Some).ok_or_else(|| {
            let actual = format!("0x{}", value.hex().trim_start_matches('0'));
            malformed(field, format!("at most {} bits", 8 * size_of::<T>()), actual)
        })
    }

    /// What the code in `field` stands for, among `choices`.
    fn coded<T>(
        &self,
        field: &'static str,
        mut choices: impl Iterator<Item = (u64, T)>,
    ) -> Result<Option<T>, Fault> {
        let Some(code) = self.number::<u64>(field)? else { return Ok(None) };
        let found = choices.find(|choice| choice.0 == code).map(|choice| Some(choice.1));
        found.ok_or_else(|| malformed(field, format!("the code of some {field}"), code))
    }
}

fn elements() -> impl Iterator<Item = (u64, Element)> {
    (1..).zip(Element::ALL.iter().copied())
}

fn operations() -> impl Iterator<Item = (u64, AtomicOp)> {
    let reductions = Op::ALL.iter().copied().map(AtomicOp::Reduce);
    reductions.chain([AtomicOp::Exchange, AtomicOp::CompareAndSwap]).map(|op| (op.code(), op))
}

/// A command that is given by name has this and its place as its code, since a port of transactions
/// may carry one for which the protocol has no opcode.
const NAMED: u64 = 1 << 63;

fn commands(protocol: &Protocol) -> impl Iterator<Item = (u64, Command)> {
    let all = Command::ALL.iter().copied();
    let on_wire = all.clone().filter_map(|command| Some((protocol.opcode(command)?, command)));
    on_wire.chain((NAMED..).zip(all))
}

/// The names that may stand for a code of `field`. Most fields have none.
pub(crate) fn names(field: &str) -> Vec<(u64, &'static str)> {
    match field {
        "command" => (NAMED..).zip(Command::ALL.iter().map(|command| command.name())).collect(),
        "element" => {
            let aliases = Element::ALIASES.iter().map(|&(name, it)| (it as u64 + 1, name));
            elements().map(|(code, element)| (code, element.name())).chain(aliases).collect()
        }
        "operation" => operations().map(|(code, op)| (code, op.name())).collect(),
        "accumulate" => (0..).zip(ACCUMULATORS.iter().map(|it| it.0)).collect(),
        _ => Vec::new(),
    }
}

/// Whether a port cannot do without `field`.
pub(crate) fn is_needed(carries: Carries, field: &str) -> bool {
    !matches!(carries, Carries::Transactions | Carries::Credits)
        && !["count", "last"].contains(&field)
}

/// The first field that `is_given` and that the command with this `code` does not have, and why.
/// With no code, the command is the default.
pub(crate) fn idle_field(
    protocol: &Protocol,
    code: Option<u64>,
    is_given: impl Fn(&str) -> bool,
) -> Option<(&'static str, String)> {
    let command = match code {
        Some(code) => commands(protocol).find(|it| it.0 == code)?.1,
        None => Command::Message,
    };
    let fields = [
        ("data", command.carries_data()),
        ("enables", command.stores()),
        ("element", command.computes()),
        ("operation", command.computes()),
    ];
    let (field, _) = fields.into_iter().find(|&(field, has)| !has && is_given(field))?;
    Some((field, format!("would not be compared, as the command is `{}`", command.name())))
}

/// What to do about an [`idle_field`].
pub(crate) const IDLE_REMEDY: &str = "remove it, or give a `command` that has it: \"write\" has data and enables, and \"reduce\" all";

/// Reads the transfers of one port. It keeps those of a transaction or reduction until its last.
pub(crate) struct Assembler {
    carries: Carries,
    protocol: Protocol,
    matrix_bits: usize,
    is_little_endian: bool,
    first: Option<Transfer>,
    /// The first byte lowest.
    data: Logic,
    enables: Logic,
    operands: Vec<Vec<u8>>,
}

impl Assembler {
    pub fn new(bench: &Bench, port: usize, is_little_endian: bool) -> Self {
        Self {
            carries: bench.ports()[port].carries,
            protocol: bench.protocol().clone(),
            matrix_bits: bench.allocator_ports().unwrap_or(0).pow(2),
            is_little_endian,
            first: None,
            data: Logic::default(),
            enables: Logic::default(),
            operands: Vec::new(),
        }
    }

    /// Forgets any transfers that wait for their last, and says whether there were some.
    pub fn abandon(&mut self) -> bool {
        (self.data, self.enables, self.operands) = Default::default();
        self.first.take().is_some()
    }

    /// The events that `transfer` completes. Its reader has checked that the fields which the port
    /// needs are there, and as wide as they must be. Each operand is a field of its own.
    pub fn take(&mut self, transfer: Transfer) -> Result<Vec<Event>, Fault> {
        let known = |field| transfer.known(field).map(|value| value.cloned().unwrap_or_default());
        let matrix = || known("matrix").map(|bits| bits.slice(0, self.matrix_bits).bytes());
        Ok(match self.carries {
            Carries::Flits => vec![Event::Flit(known("flit")?.bytes().into_iter().rev().collect())],
            Carries::Credits => credits(&transfer)?,
            Carries::Requests => vec![Event::Requests(matrix()?)],
            Carries::Grants => vec![Event::Grants(matrix()?)],
            Carries::Results => vec![Event::Result(self.ordered(&known("data")?).bytes())],
            _ => {
                let event = self.gather(transfer);
                if !matches!(event, Ok(None)) {
                    self.abandon();
                }
                event?.into_iter().collect()
            }
        })
    }

    fn ordered(&self, data: &Logic) -> Logic {
        if self.is_little_endian {
            return data.clone();
        }
        let mut reversed = Logic::default();
        (0..data.width() / 8).rev().for_each(|byte| reversed.extend(data, 8 * byte, 8, false));
        reversed
    }

    fn gather(&mut self, transfer: Transfer) -> Result<Option<Event>, Fault> {
        if self.carries == Carries::Operands {
            self.add_operands(&transfer)?;
        }
        if let Some(data) = transfer.get("data") {
            self.data.extend(&self.ordered(data), 0, data.width(), false);
        }
        if let Some(enables) = transfer.get("enables") {
            self.enables.extend(enables, 0, enables.width(), false);
        }
        if self.data.width() / 8 > u16::MAX.into() || self.operands.len() > MAX_OPERANDS {
            let most = format!("within {} bytes or {MAX_OPERANDS} operands", u16::MAX);
            return Err(malformed("last", most, "later"));
        }
        let is_last = transfer.number::<u8>("last")? != Some(0);
        let first = self.first.take().unwrap_or(transfer);
        if !is_last {
            self.first = Some(first);
            return Ok(None);
        }
        match self.carries {
            Carries::Operands => self.reduction(&first),
            _ => self.transaction(&first).map(Event::Transaction),
        }
        .map(Some)
    }

    fn add_operands(&mut self, transfer: &Transfer) -> Result<(), Fault> {
        let operands = transfer.0.iter().filter(|(name, _)| *name == "operands");
        let given = operands.clone().count();
        let count = transfer.number("count")?.unwrap_or(given);
        if !(1..=given).contains(&count) {
            return Err(malformed("count", format!("1 to {given}"), count));
        }
        for (_, operand) in operands.take(count) {
            operand.is_known().then_some(()).ok_or(Fault::Unknown("operands"))?;
            self.operands.push(self.ordered(operand).bytes());
        }
        Ok(())
    }

    fn reduction(&mut self, first: &Transfer) -> Result<Event, Fault> {
        let missing = |field| malformed(field, "a value", "none");
        let element = first.coded("element", elements())?.ok_or_else(|| missing("element"))?;
        let op = first.coded("operation", (1..).zip(Op::ALL.iter().copied()))?;
        let accumulate =
            first.coded("accumulate", (0..).zip(ACCUMULATORS.iter().map(|it| it.1)))?;
        Ok(Event::Operands {
            element,
            op: op.ok_or_else(|| missing("operation"))?,
            accumulate: accumulate.ok_or_else(|| missing("accumulate"))?,
            operands: std::mem::take(&mut self.operands),
        })
    }

    fn transaction(&self, first: &Transfer) -> Result<Transaction, Fault> {
        let command = first.coded("command", commands(&self.protocol))?.unwrap_or(Command::Message);
        let carried = if command.carries_data() { self.data.width() / 8 } else { 0 };
        let mut transaction = Transaction {
            source: first.number("source")?.unwrap_or(0),
            destination: first.number("destination")?.unwrap_or(0),
            vc: first.number("vc")?.unwrap_or(0),
            tag: first.number("tag")?.unwrap_or(0),
            address: first.number("address")?.unwrap_or(0),
            length: first.number("length")?.unwrap_or(carried as u16),
            ..Transaction::new(command)
        };
        if command.computes() {
            transaction.element = first.coded("element", elements())?;
            transaction.operation = first.coded("operation", operations())?;
        }
        let length = usize::from(transaction.length);
        if command.stores() && self.enables.width() > 0 && first.number::<u8>("masked")? != Some(0)
        {
            transaction.enables = enables(&self.enables.slice(0, length))?;
        }
        if carried > 0 && length > carried {
            return Err(malformed(
                "length",
                format!("at most the {carried} bytes of data"),
                length,
            ));
        }
        let data = self.data.slice(0, 8 * length.min(carried));
        transaction.data = data.bytes();
        if transaction.enables.is_some() || !data.is_known() {
            for (place, byte) in transaction.data.iter_mut().enumerate() {
                if transaction.enables.is_some_and(|bits| bits.unbounded_shr(place as u32) & 1 == 0)
                {
                    *byte = 0;
                } else if !data.slice(8 * place, 8).is_known() {
                    return Err(Fault::Unknown("data"));
                }
            }
        }
        Ok(transaction)
    }
}

/// `None` if every byte is enabled.
fn enables(bits: &Logic) -> Result<Option<u128>, Fault> {
    if !bits.is_known() {
        Err(Fault::Unknown("enables"))
    } else if (0..bits.width()).all(|byte| bits.bit(byte) == Some(true)) {
        Ok(None)
    } else if bits.width() > 128 {
        Err(malformed("enables", "all bytes, in a store of over 128", bits.hex()))
    } else {
        Ok(Some(u128::from(bits.slice(64, 64).number()) << 64 | u128::from(bits.number())))
    }
}

fn credits(transfer: &Transfer) -> Result<Vec<Event>, Fault> {
    if let Some(channels) = transfer.number::<u64>("channels")? {
        let returned = (0..64).filter(|vc| channels >> vc & 1 == 1);
        return Ok(returned.map(|vc| Event::Credit { vc, count: 1 }).collect());
    }
    Ok(match transfer.number("count")?.unwrap_or(1) {
        0 => Vec::new(),
        count => vec![Event::Credit { vc: transfer.number("vc")?.unwrap_or(0), count }],
    })
}
