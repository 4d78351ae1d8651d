//! What a monitor tells a scoreboard.

use std::ffi::c_char;

use nvlsim_golden::Event;

use super::ScoreboardObject;
use crate::blocks::split;
use crate::codes;
use crate::handle::with;
use crate::pointer::{array, string};
use crate::status::{Result, Status, call};
use crate::transaction::{RawTransaction, narrow, transaction_at};

fn observe(
    scoreboard: *mut ScoreboardObject,
    cycle: u64,
    port: u32,
    event: impl FnOnce() -> Result<Event>,
) -> Status {
    call(|| {
        let event = event()?;
        with(scoreboard, |it| it.running().map(|it| it.observe(cycle, port as usize, event)))
    })
}

/// A flit crossed `port` on `cycle`.
///
/// For this and the other events, cycles must not go back, and those of one cycle may come in any
/// order. One that its port cannot carry is a finding of the rule `bad-event`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_flit(
    scoreboard: *mut ScoreboardObject,
    cycle: u64,
    port: u32,
    flit: *const u8,
    flit_bytes: u32,
) -> Status {
    observe(scoreboard, cycle, port, || {
        // SAFETY: the crate's contract.
        unsafe { array("flit", flit, flit_bytes) }.map(Event::Flit)
    })
}

/// A whole packet crossed, as the bench's own monitor decoded it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_transaction(
    scoreboard: *mut ScoreboardObject,
    cycle: u64,
    port: u32,
    transaction: *const RawTransaction,
    data: *const u8,
    data_bytes: u32,
) -> Status {
    observe(scoreboard, cycle, port, || {
        // SAFETY: the crate's contract.
        unsafe { transaction_at(transaction, data, data_bytes) }.map(Event::Transaction)
    })
}

/// `count` credits came back on a channel.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_scoreboard_credit(
    scoreboard: *mut ScoreboardObject,
    cycle: u64,
    port: u32,
    vc: u32,
    count: u32,
) -> Status {
    observe(scoreboard, cycle, port, || Ok(Event::Credit { vc: narrow("vc", vc)?, count }))
}

/// An allocator had these requests, laid out as for nvlsim_allocator_step().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_requests(
    scoreboard: *mut ScoreboardObject,
    cycle: u64,
    port: u32,
    matrix: *const u8,
    matrix_bytes: u32,
) -> Status {
    observe(scoreboard, cycle, port, || {
        // SAFETY: the crate's contract.
        unsafe { array("matrix", matrix, matrix_bytes) }.map(Event::Requests)
    })
}

/// It gave these grants.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_grants(
    scoreboard: *mut ScoreboardObject,
    cycle: u64,
    port: u32,
    matrix: *const u8,
    matrix_bytes: u32,
) -> Status {
    observe(scoreboard, cycle, port, || {
        // SAFETY: the crate's contract.
        unsafe { array("matrix", matrix, matrix_bytes) }.map(Event::Grants)
    })
}

/// A reduction unit took all the operands of one reduction, laid out as for nvlsim_reduce().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_operands(
    scoreboard: *mut ScoreboardObject,
    cycle: u64,
    port: u32,
    element: u32,
    operation: u32,
    accumulate: u32,
    operands: *const u8,
    operand_count: u32,
    operand_bytes: u32,
) -> Status {
    observe(scoreboard, cycle, port, || {
        // SAFETY: the crate's contract.
        let operands = unsafe { split(operands, operand_count, operand_bytes)? };
        let (element, op) = (codes::element(element)?, codes::op(operation)?);
        Ok(Event::Operands { element, op, accumulate: codes::accumulate(accumulate)?, operands })
    })
}

/// It gave this result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_result(
    scoreboard: *mut ScoreboardObject,
    cycle: u64,
    port: u32,
    result: *const u8,
    result_bytes: u32,
) -> Status {
    observe(scoreboard, cycle, port, || {
        // SAFETY: the crate's contract.
        unsafe { array("result", result, result_bytes) }.map(Event::Result)
    })
}

/// A signal of the port was X or Z when it mattered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_unknown(
    scoreboard: *mut ScoreboardObject,
    cycle: u64,
    port: u32,
    signal: *const c_char,
) -> Status {
    observe(scoreboard, cycle, port, || {
        // SAFETY: the crate's contract.
        unsafe { string("signal", signal) }.map(|signal| Event::Unknown { signal })
    })
}
