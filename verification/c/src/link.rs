//! One end of a link, stepped by cycle.

use std::ffi::c_char;

use nvlsim_link_layer::{FlitLink, FlitLinkParams, Packet, Protocol, Transaction};

use crate::handle::{self, Object, with};
use crate::names::find;
use crate::pointer::{array, out, out_array, string};
use crate::protocol::{self, ProtocolObject, one_flit};
use crate::status::Status::NVLSIM_PEER_ERROR;
use crate::status::{Result, Status, bad_argument, call};
use crate::transaction::{RawTransaction, narrow, out_transaction, transaction_at};

/// One end of a link: the model's transmitter and receiver, with credits and replay.
pub struct LinkObject {
    link: FlitLink,
    /// The oldest packet received, if the caller's array was too short for it.
    refused: Option<Packet>,
}

impl Object for LinkObject {
    const KIND: &str = "link";
}

impl LinkObject {
    pub(crate) fn new(protocol: &Protocol, params: FlitLinkParams) -> Result<Self> {
        Ok(Self { link: FlitLink::new(protocol, params).map_err(bad_argument)?, refused: None })
    }

    /// The packet of a transaction that this link could send some day.
    fn packet(&self, transaction: &Transaction) -> Result<Packet> {
        let packet = transaction.packet(self.link.protocol()).map_err(bad_argument)?;
        self.link.check(&packet).map(|()| packet).map_err(bad_argument)
    }
}

/// A link end that is trained and has all its credits. `buffer_flits` is its own receive buffer for
/// each channel, and `far_buffer_flits` the other end's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_link_new(
    protocol: *const ProtocolObject,
    vcs: u32,
    buffer_flits: u32,
    far_buffer_flits: u32,
    replay_flits: u32,
    replay_timeout_cycles: u32,
    link: *mut *mut LinkObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let link = unsafe { out("link", link)? };
        let mut params = FlitLinkParams::default();
        params.vcs = vcs as usize;
        params.buffer_flits = buffer_flits;
        params.far_buffer_flits = far_buffer_flits;
        params.replay_flits = replay_flits;
        params.replay_timeout_cycles = replay_timeout_cycles.into();
        link.set(handle::new(LinkObject::new(&protocol::behind(protocol)?, params)?));
        Ok(())
    })
}

/// Resets the link, and gives it another kind of credit: one for `credit_flits` flits, and pools
/// that the channels of this end, and of the other, share. A new link has 1, 0 and 0.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_link_set_credits(
    link: *mut LinkObject,
    credit_flits: u32,
    shared_flits: u32,
    far_shared_flits: u32,
) -> Status {
    call(|| {
        with(link, |it| {
            let mut params = it.link.params().clone();
            params.credit_flits = credit_flits;
            params.shared_flits = shared_flits;
            params.far_shared_flits = far_shared_flits;
            *it = LinkObject::new(it.link.protocol(), params)?;
            Ok(())
        })
    })
}

/// One cycle: takes the flit that arrives, or none if `rx_bytes` is 0, and gives the flit that
/// leaves. What arrives shows in the next cycle's flit at the earliest.
///
/// The first time that the peer breaks the protocol, the step is taken and its status is
/// NVLSIM_PEER_ERROR. From then until a reset, nothing more is received.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_link_step(
    link: *mut LinkObject,
    rx: *const u8,
    rx_bytes: u32,
    tx: *mut u8,
    tx_bytes: u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (rx, tx) = unsafe { (array("rx", rx, rx_bytes)?, out_array("tx", tx, tx_bytes)?) };
        with(link, |LinkObject { link, .. }| {
            let rx = (rx_bytes > 0).then_some(&rx[..]);
            if rx.is_some() {
                one_flit(link.protocol(), "rx_bytes", rx_bytes)?;
            }
            one_flit(link.protocol(), "tx_bytes", tx_bytes)?;
            let was_sound = link.violation().is_none();
            tx.set(link.step(rx));
            let violation = link.violation().filter(|_| was_sound);
            violation.map_or(Ok(()), |it| Err(NVLSIM_PEER_ERROR.because(it)))
        })
    })
}

/// `can` is 1 if nvlsim_link_send() would take the transaction now, and otherwise 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_link_can_send(
    link: *const LinkObject,
    transaction: *const RawTransaction,
    data: *const u8,
    data_bytes: u32,
    can: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (can, transaction) =
            unsafe { (out("can", can)?, transaction_at(transaction, data, data_bytes)?) };
        can.set(with(link, |it| Ok(it.link.can_send(&it.packet(&transaction)?)))?.into());
        Ok(())
    })
}

/// Offers a packet, which starts in the next step's flit. `sent` is 1, or 0 if it must be offered
/// again: the wire is busy, or credits or replay room are short.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_link_send(
    link: *mut LinkObject,
    transaction: *const RawTransaction,
    data: *const u8,
    data_bytes: u32,
    sent: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (sent, transaction) =
            unsafe { (out("sent", sent)?, transaction_at(transaction, data, data_bytes)?) };
        with(link, |it| {
            let packet = it.packet(&transaction)?;
            sent.set(it.link.send(packet).is_ok().into());
            Ok(())
        })
    })
}

/// Takes the oldest packet that has arrived, and zeroes the rest of `data`. `flits` is the buffer
/// space that it holds until nvlsim_link_release(), or 0 if there is no packet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_link_receive(
    link: *mut LinkObject,
    transaction: *mut RawTransaction,
    data: *mut u8,
    data_bytes: u32,
    flits: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (flits, transaction) =
            unsafe { (out("flits", flits)?, out_transaction(transaction, data, data_bytes)?) };
        with(link, |it| {
            let Some(packet) = it.refused.take().or_else(|| it.link.receive()) else {
                return Ok(());
            };
            let given = transaction.set(&Transaction::from(&packet));
            match given {
                Ok(()) => flits.set(packet.flits().into()),
                Err(_) => it.refused = Some(packet),
            }
            given
        })
    })
}

/// Frees the buffer space of one packet that was received on `vc`, and sends its credits back.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_link_release(link: *mut LinkObject, vc: u32, flits: u32) -> Status {
    call(|| {
        let (vc, flits) = (narrow("vc", vc)?, narrow("flits", flits)?);
        with(link, |it| it.link.release(vc, flits).map_err(bad_argument))
    })
}

/// The counter "tx.packets", "tx.flits", "tx.control_flits", "tx.replay_flits", "tx.replays",
/// "tx.timeouts", "rx.packets" or "rx.crc_errors".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_link_counter(
    link: *const LinkObject,
    name: *const c_char,
    value: *mut u64,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (value, name) = unsafe { (out("value", value)?, string("name", name)?) };
        let counters = with(link, |it| Ok(Vec::from_iter(it.link.counters().by_name())))?;
        find("counter", &name, &counters).map(|&count| value.set(count))
    })
}

/// Makes the link as new, its counters too.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_link_reset(link: *mut LinkObject) -> Status {
    call(|| {
        with(link, |it| {
            it.link.reset();
            it.refused = None;
            Ok(())
        })
    })
}
