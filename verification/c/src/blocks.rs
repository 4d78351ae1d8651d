//! The scrambler, the Reed-Solomon codec, the allocators and the reduction ALU.

use std::ffi::c_char;

use nvlsim_golden::blocks::{self, Allocator};
use nvlsim_link_layer::Scrambler;

use crate::codes;
use crate::handle::{self, Object, with};
use crate::pointer::{array, out, out_array, string};
use crate::status::{Result, Status, bad_argument, call};

/// The data symbols of a Reed-Solomon codeword. A symbol has 10 bits.
pub const NVLSIM_RS_DATA_SYMBOLS: u32 = 514;
/// All its symbols.
pub const NVLSIM_RS_CODEWORD_SYMBOLS: u32 = 544;

/// The additive scrambler of x^58 + x^39 + 1, which is its own inverse.
pub struct ScramblerObject(Scrambler);

impl Object for ScramblerObject {
    const KIND: &str = "scrambler";
}

/// A scrambler at the start of its sequence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scrambler_new(scrambler: *mut *mut ScramblerObject) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let scrambler = unsafe { out("scrambler", scrambler)? };
        scrambler.set(handle::new(ScramblerObject(Scrambler::new())));
        Ok(())
    })
}

/// Scrambles the stream's next bytes in place, each from its top bit down.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scrambler_apply(
    scrambler: *mut ScramblerObject,
    data: *mut u8,
    data_bytes: u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (mut bytes, data) =
            unsafe { (array("data", data, data_bytes)?, out_array("data", data, data_bytes)?) };
        with(scrambler, |scrambler| {
            scrambler.0.apply(&mut bytes);
            data.set(&bytes);
            Ok(())
        })
    })
}

fn whole_codeword(symbols: u32) -> Result {
    if symbols == NVLSIM_RS_CODEWORD_SYMBOLS {
        return Ok(());
    }
    Err(bad_argument(format_args!("`symbols` is {symbols}; give {NVLSIM_RS_CODEWORD_SYMBOLS}")))
}

/// Completes a codeword: reads its 514 data symbols, and writes the 30 of parity after them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_rs_encode(codeword: *mut u16, symbols: u32) -> Status {
    call(|| {
        whole_codeword(symbols)?;
        // SAFETY: the crate's contract, and the data is shorter than the codeword.
        let (data, codeword) = unsafe {
            let data = array("codeword", codeword, NVLSIM_RS_DATA_SYMBOLS)?;
            (data, out_array("codeword", codeword, symbols)?)
        };
        codeword.set(&blocks::rs_encode(&data).map_err(bad_argument)?);
        Ok(())
    })
}

/// Corrects a codeword in place. `corrected` is how many symbols were wrong, or -1 if they are
/// too many, and the codeword is left alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_rs_decode(
    codeword: *mut u16,
    symbols: u32,
    corrected: *mut i32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (corrected, mut word, codeword) = unsafe {
            let corrected = out("corrected", corrected)?;
            whole_codeword(symbols)?;
            let word = array("codeword", codeword, symbols)?;
            (corrected, word, out_array("codeword", codeword, symbols)?)
        };
        let count = blocks::rs_decode(&mut word).map_err(bad_argument)?;
        corrected.set(count.map_or(-1, u32::cast_signed));
        codeword.set(&word);
        Ok(())
    })
}

/// A crossbar's allocator.
pub struct AllocatorObject(Allocator);

impl Object for AllocatorObject {
    const KIND: &str = "allocator";
}

/// The allocator "islip", "pim", "wavefront" or "oldest". Only the first two take more than one
/// iteration, and only "pim" draws on the seed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_allocator_new(
    name: *const c_char,
    ports: u32,
    iterations: u32,
    seed: u64,
    allocator: *mut *mut AllocatorObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (allocator, name) = unsafe { (out("allocator", allocator)?, string("name", name)?) };
        let made = Allocator::new(&name, ports as usize, iterations, seed).map_err(bad_argument)?;
        allocator.set(handle::new(AllocatorObject(made)));
        Ok(())
    })
}

/// One cycle's grants. A matrix has bit n = input * ports + output for each pair, which is bit
/// n % 8 of byte n / 8. It may be padded with zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_allocator_step(
    allocator: *mut AllocatorObject,
    requests: *const u8,
    grants: *mut u8,
    matrix_bytes: u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (requests, grants) = unsafe {
            (array("requests", requests, matrix_bytes)?, out_array("grants", grants, matrix_bytes)?)
        };
        grants.set(&with(allocator, |it| it.0.step(&requests).map_err(bad_argument))?);
        Ok(())
    })
}

/// Returns the allocator to the state that it was made in.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_allocator_reset(allocator: *mut AllocatorObject) -> Status {
    call(|| {
        with(allocator, |allocator| {
            allocator.0.reset();
            Ok(())
        })
    })
}

/// Copies of `count` operands of `bytes` each.
///
/// # Safety
///
/// `operands` is null, or all of them can be read there, end to end.
pub(crate) unsafe fn split(operands: *const u8, count: u32, bytes: u32) -> Result<Vec<Vec<u8>>> {
    let Some(total @ 1..) = count.checked_mul(bytes) else {
        return Err(bad_argument(format_args!(
            "{count} operands of {bytes} bytes cannot be reduced"
        )));
    };
    if count as usize > blocks::MAX_OPERANDS {
        let most = blocks::MAX_OPERANDS;
        return Err(bad_argument(format_args!("`operand_count` is {count}; give 1 to {most}")));
    }
    // SAFETY: the caller's promise.
    let joined = unsafe { array("operands", operands, total)? };
    Ok(joined.chunks(bytes as usize).map(<[u8]>::to_vec).collect())
}

/// The reduction ALU. Combines `operand_count` operands, which lie end to end, element by element
/// and from first to last. Each has `operand_bytes`, and so has the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_reduce(
    element: u32,
    operation: u32,
    accumulate: u32,
    operands: *const u8,
    operand_count: u32,
    operand_bytes: u32,
    result: *mut u8,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (operands, result) = unsafe {
            let operands = split(operands, operand_count, operand_bytes)?;
            (operands, out_array("result", result, operand_bytes)?)
        };
        let (element, op) = (codes::element(element)?, codes::op(operation)?);
        let reduced = blocks::reduce(element, op, codes::accumulate(accumulate)?, &operands);
        result.set(&reduced.map_err(bad_argument)?);
        Ok(())
    })
}
