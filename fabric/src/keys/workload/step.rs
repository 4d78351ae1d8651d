//! The keys of one step of a script.

use nvlsim_link_layer::AtomicOp;
use nvlsim_rtl_model::{Element, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Kind, Literal, Refusal, Value, section};
use nvlsim_traffic::{AddressMap, Operation};
use serde_json::{Value as Json, json};

use super::{ALIASES, GpuNumber, atomic_op};
use crate::keys::element;

/// A script keeps what it stores and loads in the host's memory.
pub(crate) const MAX_SCRIPT_BYTES: u64 = 1 << 30;

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Access(Operation),
    Fence,
    Wait,
    Delay,
}

impl Action {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Access(operation) => operation.name(),
            Self::Fence => "fence",
            Self::Wait => "wait",
            Self::Delay => "delay",
        }
    }
}

fn action() -> impl Kind<Output = Action> {
    let accesses = Operation::ALL.iter().filter(|&&it| it != Operation::Message);
    let all = accesses.map(|&it| Action::Access(it));
    let all = all.chain([Action::Fence, Action::Wait, Action::Delay]);
    let names: Vec<_> = all.map(|action| (action.name(), action)).collect();
    one_of(&names, &ALIASES.map(|(alias, operation)| (alias, Action::Access(operation))))
}

struct Address;

impl Kind for Address {
    type Output = u64;

    fn accepts(&self) -> String {
        "a number, \"gpu1+0x100\" or \"group0+0x40\", less than 512 GiB into its window".into()
    }

    fn schema(&self) -> Json {
        let pattern = r"^((gpu|group)[0-9]+( *\+ *(0x)?[0-9a-fA-F_]+)?|(0x)?[0-9a-fA-F_]+)$";
        json!({ "type": ["integer", "string"], "minimum": 0, "pattern": pattern })
    }

    fn read(&self, value: &Value) -> Result<u64, Refusal> {
        let address = match value {
            Value::Text(text) => AddressMap::parse(text),
            Value::Integer(integer) => u64::try_from(*integer).ok(),
            _ => None,
        };
        address
            .ok_or_else(|| Refusal::new("is not an address", format!("write {}", self.accepts())))
    }
}

struct Values;

impl Kind for Values {
    type Output = Vec<Literal>;

    fn accepts(&self) -> String {
        "a number, or a list of numbers".into()
    }

    fn schema(&self) -> Json {
        json!({ "anyOf": [literal().schema(), list(literal()).schema()] })
    }

    fn read(&self, value: &Value) -> Result<Vec<Literal>, Refusal> {
        match value {
            Value::List(items) if items.is_empty() => {
                Err(Refusal::new("holds no value", "give some, as in [1, 2]"))
            }
            Value::List(_) => list(literal()).read(value),
            one => Ok(vec![literal().read(one)?]),
        }
    }
}

section! {
    pub(crate) struct StepKeys in "step" {
        /// The GPU that issues it.
        gpu: u16 = GpuNumber, required;
        /// What it does. A `fence` waits for the responses to all the GPU's earlier accesses, and a
        /// `wait` until the GPU's own memory holds `values`.
        op: Action = action(), required;
        /// Where, in the fabric's address space.
        address: Option<u64> = Address, optional;
        /// How much. Left out: as much as `values` or `expect`, or else one element.
        bytes: Option<u64> = bytes(1..=MAX_SCRIPT_BYTES), optional;
        /// The elements to store, combine or wait for, repeated to fill `bytes`. A `cas` has the
        /// value to compare with, then the new one.
        values: Option<Vec<Literal>> = Values, optional;
        /// The elements' format. Left out: `uint32`.
        dtype: Option<Element> = element(), optional;
        /// What an atomic or a reduction does. Left out: `sum`.
        operation: Option<AtomicOp> = atomic_op(), optional;
        /// For each byte of a store, 1 to write it and 0 to leave it, repeated to fill `bytes`.
        mask: Option<Vec<u8>> = list(count(0..=1)), optional;
        /// What a load, an `ld_reduce` or an atomic must return, repeated to fill `bytes`.
        expect: Option<Vec<Literal>> = Values, optional;
        /// How long a `delay` takes.
        time: Option<Time> = time(Time::ZERO..=Time::from_us(1_000_000)), optional;
    }
}
