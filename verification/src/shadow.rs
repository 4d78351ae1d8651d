//! A naive copy of a GPU's memory, changed one request at a time with the reference's arithmetic.
//!
//! Requests are applied whole, in the order in which the GPU served them. A GPU that agrees with its
//! shadow has therefore served each atomically: the values that fetch-adds return form one chain.

use std::collections::BTreeMap;

use nvlsim_link_layer::{AtomicOp, Packet};
use nvlsim_reference::{self as reference, Accumulate, Op, Type};
use nvlsim_rtl_model::Element;
use nvlsim_traffic::Memory;

use crate::findings::first_difference;

const UNIT: u64 = 16;

type Unit = [u8; UNIT as usize];

pub(crate) struct Shadow {
    /// What the memory held at the start. It is never written.
    initial: Memory,
    /// The units that have been written, by address.
    written: BTreeMap<u64, Unit>,
}

pub(crate) fn format(element: Element) -> Type {
    Type::from_name(element.name()).expect("the reference has every format")
}

pub(crate) fn operator(op: nvlsim_rtl_model::Op) -> Op {
    Op::from_name(op.name()).expect("the reference has every operation")
}

/// The element in `bytes`.
pub(crate) fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

impl Shadow {
    pub(crate) fn new(initial: Memory) -> Self {
        Self { initial, written: BTreeMap::new() }
    }

    /// Serves `request`, and returns the whole units that it touches as they were before.
    pub(crate) fn serve(&mut self, request: &Packet) -> Vec<u8> {
        let is_swap = matches!(request.operation(), Some((_, AtomicOp::CompareAndSwap)));
        let length = u64::from(request.length()) / if is_swap { 2 } else { 1 };
        let (first, offset) = (request.address / UNIT * UNIT, (request.address % UNIT) as usize);
        let units = (first..request.address + length).step_by(UNIT as usize);
        let before = units.clone().map(|unit| self.load(unit)).collect::<Vec<_>>().into_flattened();
        if let Some(data) = &request.payload {
            let mut after = before.clone();
            change(&mut after[offset..][..length as usize], request, data.bytes());
            self.written.extend(units.zip(after.as_chunks().0.iter().copied()));
        }
        before
    }

    fn load(&self, address: u64) -> Unit {
        self.written.get(&address).copied().unwrap_or_else(|| {
            let mut unit = Unit::default();
            self.initial.read(address, &mut unit);
            unit
        })
    }

    /// Compares each written unit with `memory`, and says of each what is wrong.
    pub(crate) fn compare(&self, memory: &Memory) -> impl Iterator<Item = Option<String>> {
        self.written.iter().map(|(&address, expected)| {
            let difference = first_difference(&memory.load(address, expected.len()), expected)?;
            Some(format!("memory at {address:#x} {difference}"))
        })
    }
}

fn change(held: &mut [u8], request: &Packet, data: &[u8]) {
    match request.operation() {
        None => {
            for (n, (held, &byte)) in held.iter_mut().zip(data).enumerate() {
                if request.enables().is_none_or(|enables| enables >> n & 1 == 1) {
                    *held = byte;
                }
            }
        }
        Some((element, AtomicOp::Reduce(op))) => {
            let (format, op) = (format(element), operator(op));
            for (held, data) in held.chunks_mut(format.bytes()).zip(data.chunks(format.bytes())) {
                let operands = [bits(held), bits(data)];
                let result = reference::reduce(format, op, Accumulate::Element, &operands);
                held.copy_from_slice(&result.to_le_bytes()[..format.bytes()]);
            }
        }
        Some((_, AtomicOp::CompareAndSwap)) => {
            let (expected, new) = data.split_at(held.len());
            if held == expected {
                held.copy_from_slice(new);
            }
        }
        Some(_) => held.copy_from_slice(data),
    }
}
