//! Flits to packets, control headers and errors.

use std::collections::VecDeque;
use std::ffi::{CString, c_char};

use nvlsim_link_layer::{FlitReader, Item, Protocol, Reading};

use crate::ItemCode::{self, *};
use crate::handle::{self, Object, with};
use crate::pointer::{array, out, out_string};
use crate::protocol::{self, ProtocolObject, one_flit};
use crate::status::Status::NVLSIM_BAD_STATE;
use crate::status::{Result, Status, c_string, call};
use crate::transaction::{RawTransaction, out_transaction};

/// A receiver's front end, for any bits. It checks CRCs and keeps framing. It knows nothing of
/// sequence numbers, so it also finds the packets that a replay repeats.
pub struct DecoderObject {
    protocol: Protocol,
    reader: FlitReader,
    waiting: VecDeque<Reading>,
    current: Option<Reading>,
    /// If that is malformed, why.
    reason: CString,
}

impl Object for DecoderObject {
    const KIND: &str = "decoder";
}

fn code(reading: &Reading) -> ItemCode {
    match reading {
        Reading::Header(_) => NVLSIM_HEADER,
        Reading::Item(Item::Idle) => NVLSIM_IDLE,
        Reading::Item(Item::ReplayRequest) => NVLSIM_REPLAY_REQUEST,
        Reading::Item(Item::ReplayStart(_)) => NVLSIM_REPLAY_START,
        Reading::Item(Item::Packet(_)) => NVLSIM_PACKET,
        Reading::BadCrc { .. } => NVLSIM_BAD_CRC,
        Reading::Malformed(_) => NVLSIM_MALFORMED,
        other => unreachable!("{other:?} has no code"),
    }
}

/// What `pick` takes from the current reading, which must be an `item`.
fn current<T>(
    decoder: *const DecoderObject,
    item: &str,
    pick: impl FnOnce(&Reading, &CString) -> Option<T>,
) -> Result<T> {
    with(decoder, |decoder| {
        decoder.current.as_ref().and_then(|reading| pick(reading, &decoder.reason)).ok_or_else(
            || {
                NVLSIM_BAD_STATE
                    .because(format_args!("the last nvlsim_decoder_next did not give {item}"))
            },
        )
    })
}

/// A decoder that takes its first flit for a header.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_decoder_new(
    protocol: *const ProtocolObject,
    decoder: *mut *mut DecoderObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let decoder = unsafe { out("decoder", decoder)? };
        let protocol = protocol::behind(protocol)?;
        let (reader, (waiting, current, reason)) = (FlitReader::new(&protocol), Default::default());
        decoder.set(handle::new(DecoderObject { protocol, reader, waiting, current, reason }));
        Ok(())
    })
}

/// Reads the next flit. What it finds waits for nvlsim_decoder_next().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_decoder_push(
    decoder: *mut DecoderObject,
    flit: *const u8,
    flit_bytes: u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let flit = unsafe { array("flit", flit, flit_bytes)? };
        with(decoder, |DecoderObject { protocol, reader, waiting, .. }| {
            one_flit(protocol, "flit_bytes", flit_bytes)?;
            reader.push(&flit, |reading| waiting.push_back(reading));
            Ok(())
        })
    })
}

/// Moves on to the oldest thing found, and gives its nvlsim_item, or NVLSIM_NOTHING.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_decoder_next(
    decoder: *mut DecoderObject,
    item: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let item = unsafe { out("item", item)? };
        with(decoder, |decoder| {
            decoder.current = decoder.waiting.pop_front();
            if let Some(Reading::Malformed(reason)) = decoder.current {
                decoder.reason = c_string(reason);
            }
            item.set(decoder.current.as_ref().map_or(NVLSIM_NOTHING, code) as u32);
            Ok(())
        })
    })
}

/// After NVLSIM_HEADER: its acknowledgement, and the whole count of credits on one channel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_decoder_status(
    decoder: *const DecoderObject,
    ack: *mut u32,
    credit_vc: *mut u32,
    credits: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (ack, credit_vc, credits) =
            unsafe { (out("ack", ack)?, out("credit_vc", credit_vc)?, out("credits", credits)?) };
        let status = current(decoder, "NVLSIM_HEADER", |reading, _| match reading {
            Reading::Header(status) => Some(*status),
            _ => None,
        })?;
        ack.set(status.ack.into());
        credit_vc.set(status.vc.into());
        credits.set(status.credits);
        Ok(())
    })
}

/// After NVLSIM_REPLAY_START: the sequence number of the next packet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_decoder_sequence(
    decoder: *const DecoderObject,
    number: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let number = unsafe { out("number", number)? };
        number.set(current(decoder, "NVLSIM_REPLAY_START", |reading, _| match reading {
            Reading::Item(Item::ReplayStart(number)) => Some(u32::from(*number)),
            _ => None,
        })?);
        Ok(())
    })
}

/// After NVLSIM_PACKET: the packet. The rest of `data` is zeroed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_decoder_transaction(
    decoder: *const DecoderObject,
    transaction: *mut RawTransaction,
    data: *mut u8,
    data_bytes: u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let transaction = unsafe { out_transaction(transaction, data, data_bytes)? };
        transaction.set(&current(decoder, "NVLSIM_PACKET", |reading, _| match reading {
            Reading::Item(Item::Packet(packet)) => Some(packet.into()),
            _ => None,
        })?)
    })
}

/// After NVLSIM_BAD_CRC: the CRC of the bits that arrived, and what the field held.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_decoder_crc(
    decoder: *const DecoderObject,
    expected: *mut u64,
    actual: *mut u64,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (expected, actual) = unsafe { (out("expected", expected)?, out("actual", actual)?) };
        let crcs = current(decoder, "NVLSIM_BAD_CRC", |reading, _| match *reading {
            Reading::BadCrc { expected, actual } => Some((expected, actual)),
            _ => None,
        })?;
        expected.set(crcs.0);
        actual.set(crcs.1);
        Ok(())
    })
}

/// After NVLSIM_MALFORMED: the field and its value, in words. They last until the decoder moves on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_decoder_reason(
    decoder: *const DecoderObject,
    reason: *mut *const c_char,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let reason = unsafe { out_string("reason", reason)? };
        reason.set(current(decoder, "NVLSIM_MALFORMED", |reading, reason| {
            matches!(reading, Reading::Malformed(_)).then_some(reason.as_ptr())
        })?);
        Ok(())
    })
}
