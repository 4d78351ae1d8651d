//! Wire formats, and their CRC.

use std::ffi::c_char;

use nvlsim_fabric::{parse_protocol, read_protocol};
use nvlsim_link_layer::Protocol;

use crate::handle::{self, Object, with};
use crate::names::find;
use crate::pointer::{array, out, string};
use crate::status::{Result, Status, bad_argument, bad_file, call};

/// The size of the widest flit.
pub const NVLSIM_MAX_FLIT_BYTES: u32 = 256;

/// A wire format: the flit's width, its fields and its CRC.
pub struct ProtocolObject(Protocol);

impl Object for ProtocolObject {
    const KIND: &str = "protocol";
}

pub(crate) fn new_handle(protocol: &Protocol) -> *mut ProtocolObject {
    handle::new(ProtocolObject(protocol.clone()))
}

pub(crate) fn behind(handle: *const ProtocolObject) -> Result<Protocol> {
    with(handle, |protocol| Ok(protocol.0.clone()))
}

/// Refuses the length `name` unless it is that of a flit.
pub(crate) fn one_flit(protocol: &Protocol, name: &str, bytes: u32) -> Result {
    match protocol.flit_bytes() {
        right if right == bytes as usize => Ok(()),
        right => {
            Err(bad_argument(format_args!("`{name}` is {bytes}, and a flit has {right} bytes")))
        }
    }
}

/// nvlsim's own format.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_protocol_default(protocol: *mut *mut ProtocolObject) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let protocol = unsafe { out("protocol", protocol)? };
        protocol.set(new_handle(&Protocol::default()));
        Ok(())
    })
}

/// Reads a protocol file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_protocol_from_file(
    path: *const c_char,
    protocol: *mut *mut ProtocolObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (protocol, path) = unsafe { (out("protocol", protocol)?, string("path", path)?) };
        protocol.set(new_handle(&read_protocol(path).map_err(bad_file)?));
        Ok(())
    })
}

/// Parses the text of a protocol file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_protocol_from_text(
    text: *const c_char,
    protocol: *mut *mut ProtocolObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (protocol, text) = unsafe { (out("protocol", protocol)?, string("text", text)?) };
        protocol.set(new_handle(&parse_protocol("protocol", &text).map_err(bad_file)?));
        Ok(())
    })
}

/// The size of a flit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_protocol_flit_bytes(
    protocol: *const ProtocolObject,
    flit_bytes: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let flit_bytes = unsafe { out("flit_bytes", flit_bytes)? };
        flit_bytes.set(behind(protocol)?.flit_bytes() as u32);
        Ok(())
    })
}

/// The width of sequence numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_protocol_sequence_bits(
    protocol: *const ProtocolObject,
    sequence_bits: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let sequence_bits = unsafe { out("sequence_bits", sequence_bits)? };
        sequence_bits.set(behind(protocol)?.sequence_bits());
        Ok(())
    })
}

/// The lowest bit and the width of a field such as "tag", in the RTL's vector.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_protocol_field(
    protocol: *const ProtocolObject,
    name: *const c_char,
    low: *mut u32,
    width: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (low, width, name) =
            unsafe { (out("low", low)?, out("width", width)?, string("name", name)?) };
        let fields: Vec<_> = behind(protocol)?.fields().map(|field| (field.name, field)).collect();
        let field = find("field", &name, &fields)?;
        low.set(field.low);
        width.set(field.width);
        Ok(())
    })
}

/// What the CRC field of `header` must hold. `payload` is the whole flits that it covers: the
/// previous packet's after their header, or its own, as the protocol says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_protocol_crc(
    protocol: *const ProtocolObject,
    payload: *const u8,
    payload_bytes: u32,
    header: *const u8,
    flit_bytes: u32,
    crc: *mut u64,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (crc, payload, header) = unsafe {
            let crc = out("crc", crc)?;
            (crc, array("payload", payload, payload_bytes)?, array("header", header, flit_bytes)?)
        };
        let protocol = behind(protocol)?;
        one_flit(&protocol, "flit_bytes", flit_bytes)?;
        if !payload_bytes.is_multiple_of(flit_bytes) {
            return Err(bad_argument(format_args!(
                "`payload_bytes` is {payload_bytes}; give whole flits of {flit_bytes} bytes"
            )));
        }
        crc.set(protocol.crc(&payload, &header));
        Ok(())
    })
}

/// The protocol's CRC of plain bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_protocol_checksum(
    protocol: *const ProtocolObject,
    data: *const u8,
    data_bytes: u32,
    crc: *mut u64,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (crc, data) = unsafe { (out("crc", crc)?, array("data", data, data_bytes)?) };
        crc.set(behind(protocol)?.plain_crc().checksum(&data));
        Ok(())
    })
}
