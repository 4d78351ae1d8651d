//! A transaction as C has it: a struct of fields, and an array of data beside it.

use nvlsim_link_layer::Transaction;

use crate::codes;
use crate::pointer::{Out, OutArray, array, out, out_array, value};
use crate::status::{Result, bad_argument};

/// What a packet says, with nothing of the wire format. Start from all zeros.
///
/// Its data goes beside it as `data` and `data_bytes`: an array of at least `length` bytes, of which
/// the first is that at `address`. A command without data needs none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct RawTransaction {
    /// The first byte's address. Except in a store, the wire widens it to whole 16-byte units.
    pub address: u64,
    /// An nvlsim_command.
    pub command: u32,
    /// The endpoint that sent it.
    pub source: u32,
    /// The endpoint, or the multicast group, that it goes to.
    pub destination: u32,
    /// Its virtual channel.
    pub vc: u32,
    /// The requester's name for the transfer.
    pub tag: u32,
    /// The bytes carried or asked for, or the number of stores acknowledged.
    pub length: u32,
    /// An nvlsim_element, if the command computes.
    pub element: u32,
    /// An nvlsim_operation, if the command computes.
    pub operation: u32,
    /// In a store with holes, bit n % 8 of byte n / 8 enables data byte n. Otherwise zeros.
    pub enables: [u8; 16],
    /// Zero.
    pub reserved: u64,
}

/// `value` in the type that the model keeps it in.
pub(crate) fn narrow<T: TryFrom<u32>>(name: &str, value: u32) -> Result<T> {
    let bits = 8 * size_of::<T>();
    T::try_from(value)
        .map_err(|_| bad_argument(format_args!("`{name}` is {value}, beyond {bits} bits")))
}

fn fits(length: usize, data_bytes: usize) -> Result {
    if length > data_bytes {
        return Err(bad_argument(format_args!(
            "the transaction has {length} bytes of data and `data_bytes` is {data_bytes}; give a \
             larger array, or in SystemVerilog define NVLSIM_MAX_DATA_BYTES"
        )));
    }
    Ok(())
}

/// A copy of the caller's transaction.
///
/// # Safety
///
/// Each pointer is null, or can be read: one transaction, and `data_bytes` bytes.
pub(crate) unsafe fn transaction_at(
    fields: *const RawTransaction,
    data: *const u8,
    data_bytes: u32,
) -> Result<Transaction> {
    // SAFETY: the caller's promise.
    let raw = unsafe { value("transaction", fields)? };
    if raw.reserved != 0 {
        return Err(bad_argument("`reserved` is not zero; start a transaction from all zeros"));
    }
    let mut transaction = Transaction {
        command: codes::command(raw.command)?,
        source: narrow("source", raw.source)?,
        destination: narrow("destination", raw.destination)?,
        vc: narrow("vc", raw.vc)?,
        tag: narrow("tag", raw.tag)?,
        address: raw.address,
        length: narrow("length", raw.length)?,
        enables: Some(u128::from_le_bytes(raw.enables)).filter(|&enables| enables != 0),
        element: (raw.element != 0).then(|| codes::element(raw.element)).transpose()?,
        operation: (raw.operation != 0).then(|| codes::operation(raw.operation)).transpose()?,
        data: Vec::new(),
    };
    if transaction.command.carries_data() {
        fits(raw.length as usize, data_bytes as usize)?;
        // SAFETY: the caller's promise, and the length is within `data_bytes`.
        transaction.data = unsafe { array("data", data, raw.length)? };
    }
    Ok(transaction)
}

/// Where a transaction goes.
pub(crate) struct OutTransaction {
    fields: Out<RawTransaction>,
    data: OutArray<u8>,
}

/// A result that is a transaction.
///
/// # Safety
///
/// Each pointer is null, or can be written while the result lives: one transaction, and
/// `data_bytes` bytes.
pub(crate) unsafe fn out_transaction(
    fields: *mut RawTransaction,
    data: *mut u8,
    data_bytes: u32,
) -> Result<OutTransaction> {
    // SAFETY: the caller's promise.
    let (fields, data) =
        unsafe { (out("transaction", fields)?, out_array("data", data, data_bytes)?) };
    Ok(OutTransaction { fields, data })
}

impl OutTransaction {
    pub(crate) fn set(&self, transaction: &Transaction) -> Result {
        fits(transaction.data.len(), self.data.len())?;
        self.data.set(&transaction.data);
        self.fields.set(RawTransaction {
            address: transaction.address,
            command: codes::command_code(transaction.command),
            source: transaction.source.into(),
            destination: transaction.destination.into(),
            vc: transaction.vc.into(),
            tag: transaction.tag.into(),
            length: transaction.length.into(),
            element: transaction.element.map_or(0, codes::element_code),
            operation: transaction.operation.map_or(0, codes::operation_code),
            enables: transaction.enables.unwrap_or(0).to_le_bytes(),
            reserved: 0,
        });
        Ok(())
    }
}
