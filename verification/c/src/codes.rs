//! The numbers that stand for the model's enums. They are the default protocol's codes on the wire,
//! and no protocol file changes them.
//!
//! Calls take them as plain integers, because C can pass any value for an enum.

#![allow(non_camel_case_types, missing_docs)]

use nvlsim_golden::blocks::ACCUMULATORS;
use nvlsim_link_layer::{AtomicOp, Command};
use nvlsim_rtl_model::{Accumulate, Element, Op};

use self::OperationCode::*;
use crate::status::{Result, bad_argument};

/// What a packet asks or answers.
#[repr(u32)]
pub enum CommandCode {
    NVLSIM_MESSAGE = 8,
    NVLSIM_READ = 9,
    NVLSIM_WRITE = 10,
    NVLSIM_STREAM_WRITE = 11,
    NVLSIM_LOAD_REDUCE = 12,
    NVLSIM_MULTICAST_STORE = 13,
    NVLSIM_READ_RESPONSE = 14,
    NVLSIM_WRITE_ACK = 15,
    NVLSIM_REDUCE_RESPONSE = 16,
    NVLSIM_MULTICAST_ACK = 17,
    NVLSIM_REDUCE = 18,
    NVLSIM_MULTICAST_REDUCE = 19,
    NVLSIM_ATOMIC = 20,
}

/// The format of elements, which are little-endian.
#[repr(u32)]
pub enum ElementCode {
    NVLSIM_NO_ELEMENT = 0,
    NVLSIM_INT8 = 1,
    NVLSIM_UINT8 = 2,
    NVLSIM_INT32 = 3,
    NVLSIM_UINT32 = 4,
    NVLSIM_INT64 = 5,
    NVLSIM_UINT64 = 6,
    NVLSIM_HALF = 7,
    NVLSIM_BFLOAT16 = 8,
    NVLSIM_FLOAT = 9,
    NVLSIM_DOUBLE = 10,
    NVLSIM_F8E4M3 = 11,
    NVLSIM_F8E5M2 = 12,
}

/// How elements combine. Only an atomic exchanges or compares.
#[repr(u32)]
pub enum OperationCode {
    NVLSIM_NO_OPERATION = 0,
    NVLSIM_SUM = 1,
    NVLSIM_PROD = 2,
    NVLSIM_MIN = 3,
    NVLSIM_MAX = 4,
    NVLSIM_AND = 5,
    NVLSIM_OR = 6,
    NVLSIM_XOR = 7,
    NVLSIM_EXCHANGE = 14,
    NVLSIM_COMPARE_AND_SWAP = 15,
}

/// The precision in which a floating-point sum or product is kept.
#[repr(u32)]
pub enum AccumulateCode {
    NVLSIM_ACCUMULATE_ELEMENT = 0,
    NVLSIM_ACCUMULATE_F32 = 1,
    NVLSIM_ACCUMULATE_EXACT = 2,
}

/// What an encoder sends, and what a decoder finds.
#[repr(u32)]
pub enum ItemCode {
    /// The decoder has nothing more.
    NVLSIM_NOTHING = 0,
    NVLSIM_IDLE = 1,
    NVLSIM_REPLAY_REQUEST = 2,
    NVLSIM_REPLAY_START = 3,
    NVLSIM_PACKET = 4,
    /// A header passed its CRC.
    NVLSIM_HEADER = 5,
    /// A header failed its CRC, and framing is lost until a replay starts.
    NVLSIM_BAD_CRC = 6,
    /// Bits passed the CRC, and no sender produces them.
    NVLSIM_MALFORMED = 7,
}

const FIRST_COMMAND: u32 = CommandCode::NVLSIM_MESSAGE as u32;

/// The member of `all` that `code` stands for, where the first has the code `first`.
fn member<T: Copy>(what: &str, all: &[T], first: u32, code: u32) -> Result<T> {
    code.checked_sub(first).and_then(|place| all.get(place as usize).copied()).ok_or_else(|| {
        let last = first as usize + all.len() - 1;
        bad_argument(format_args!("{code} is no {what} code; give {first} to {last}"))
    })
}

pub(crate) fn command(code: u32) -> Result<Command> {
    member("command", Command::ALL, FIRST_COMMAND, code)
}

pub(crate) fn command_code(command: Command) -> u32 {
    FIRST_COMMAND + command as u32
}

pub(crate) fn element(code: u32) -> Result<Element> {
    member("element", Element::ALL, 1, code)
}

pub(crate) fn element_code(element: Element) -> u32 {
    1 + element as u32
}

pub(crate) fn op(code: u32) -> Result<Op> {
    member("reduction's operation", Op::ALL, 1, code)
}

pub(crate) fn operation(code: u32) -> Result<AtomicOp> {
    match code {
        _ if code == NVLSIM_EXCHANGE as u32 => Ok(AtomicOp::Exchange),
        _ if code == NVLSIM_COMPARE_AND_SWAP as u32 => Ok(AtomicOp::CompareAndSwap),
        _ => op(code).map(AtomicOp::Reduce),
    }
}

pub(crate) fn operation_code(operation: AtomicOp) -> u32 {
    match operation {
        AtomicOp::Reduce(op) => 1 + op as u32,
        AtomicOp::Exchange => NVLSIM_EXCHANGE as u32,
        AtomicOp::CompareAndSwap => NVLSIM_COMPARE_AND_SWAP as u32,
        other => unreachable!("{other:?} has no code"),
    }
}

pub(crate) fn accumulate(code: u32) -> Result<Accumulate> {
    Ok(member("accumulator", ACCUMULATORS, 0, code)?.1)
}
