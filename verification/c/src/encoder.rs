//! Packets and control headers to flits.

use std::collections::VecDeque;

use nvlsim_link_layer::{self as link, Encoder, Item, MAX_VCS, Protocol};

use crate::ItemCode::{NVLSIM_IDLE, NVLSIM_REPLAY_REQUEST, NVLSIM_REPLAY_START};
use crate::handle::{self, Object, with};
use crate::pointer::{out, out_array};
use crate::protocol::{self, ProtocolObject, one_flit};
use crate::status::{Result, Status, bad_argument, call};
use crate::transaction::{RawTransaction, transaction_at};

/// Turns one direction's packets and control headers into flits, which wait to be popped.
pub struct EncoderObject {
    protocol: Protocol,
    encoder: Encoder,
    status: link::Status,
    waiting: VecDeque<u8>,
}

impl Object for EncoderObject {
    const KIND: &str = "encoder";
}

impl EncoderObject {
    fn encode(&mut self, item: &Item) {
        let mut flits = Vec::new();
        self.encoder.encode(item, self.status, &mut flits);
        self.waiting.extend(flits);
    }

    fn sequence(&self, name: &str, number: u32) -> Result<u16> {
        at_most(name, number, (1 << self.protocol.sequence_bits()) - 1).map(|()| number as u16)
    }
}

fn at_most(name: &str, value: u32, most: u64) -> Result {
    if u64::from(value) > most {
        return Err(bad_argument(format_args!("`{name}` is {value}; give at most {most}")));
    }
    Ok(())
}

/// An encoder at the start of a stream, with a status of zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_encoder_new(
    protocol: *const ProtocolObject,
    encoder: *mut *mut EncoderObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let made = unsafe { out("encoder", encoder)? };
        let protocol = protocol::behind(protocol)?;
        let (encoder, (status, waiting)) = (Encoder::new(&protocol), Default::default());
        made.set(handle::new(EncoderObject { protocol, encoder, status, waiting }));
        Ok(())
    })
}

/// Sets what the following headers say of the reverse direction: the next sequence number that
/// is expected, and the credits ever returned on one channel.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_encoder_set_status(
    encoder: *mut EncoderObject,
    ack: u32,
    credit_vc: u32,
    credits: u32,
) -> Status {
    call(|| {
        with(encoder, |encoder| {
            let last_vc = encoder.protocol.layout().credit_vc.max().min(MAX_VCS as u64 - 1);
            at_most("credit_vc", credit_vc, last_vc)?;
            let ack = encoder.sequence("ack", ack)?;
            encoder.status = link::Status { ack, vc: credit_vc as u8, credits };
            Ok(())
        })
    })
}

/// Encodes a packet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_encoder_packet(
    encoder: *mut EncoderObject,
    transaction: *const RawTransaction,
    data: *const u8,
    data_bytes: u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let transaction = unsafe { transaction_at(transaction, data, data_bytes)? };
        with(encoder, |encoder| {
            let packet = transaction.packet(&encoder.protocol).map_err(bad_argument)?;
            encoder.encode(&Item::Packet(packet));
            Ok(())
        })
    })
}

/// Encodes NVLSIM_IDLE, NVLSIM_REPLAY_REQUEST or NVLSIM_REPLAY_START. `number` is the sequence
/// number at which a replay starts, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_encoder_control(
    encoder: *mut EncoderObject,
    item: u32,
    number: u32,
) -> Status {
    call(|| {
        with(encoder, |encoder| {
            let item = if item == NVLSIM_REPLAY_START as u32 {
                Item::ReplayStart(encoder.sequence("number", number)?)
            } else if item == NVLSIM_REPLAY_REQUEST as u32 {
                at_most("number", number, 0).map(|()| Item::ReplayRequest)?
            } else if item == NVLSIM_IDLE as u32 {
                at_most("number", number, 0).map(|()| Item::Idle)?
            } else {
                return Err(bad_argument(format_args!(
                    "`item` is {item}; give NVLSIM_IDLE, NVLSIM_REPLAY_REQUEST or NVLSIM_REPLAY_START"
                )));
            };
            encoder.encode(&item);
            Ok(())
        })
    })
}

/// Takes the oldest flit. `found` is 1, or 0 if none waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_encoder_pop(
    encoder: *mut EncoderObject,
    flit: *mut u8,
    flit_bytes: u32,
    found: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (found, flit) = unsafe { (out("found", found)?, out_array("flit", flit, flit_bytes)?) };
        with(encoder, |encoder| {
            one_flit(&encoder.protocol, "flit_bytes", flit_bytes)?;
            if !encoder.waiting.is_empty() {
                flit.set(&Vec::from_iter(encoder.waiting.drain(..flit.len())));
                found.set(1);
            }
            Ok(())
        })
    })
}
