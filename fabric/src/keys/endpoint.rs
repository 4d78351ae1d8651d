//! The keys of the GPUs.

use nvlsim_link_layer::{Format, Layout};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Delay, Parameter, section};

use super::{MAX_FLITS, wait};

section! {
    /// Applies to every GPU. Its clock is the link's.
    pub(crate) struct EndpointKeys in "endpoint" {
        /// The receive buffer, for each link and virtual channel.
        buffer_flits: u32 = count(1..=MAX_FLITS), default "1024";
        /// How far a GPU may run ahead of a link's wire.
        output_flits: u32 = count(0..=4096), default "0";
        /// Whether synthetic traffic may go to the sender's own port.
        loopback: bool = flag(), default "false";
        /// The synthetic messages, for each link, that a GPU holds ready to spray.
        backlog_packets: u32 = count(1..=4096), default "64";
        /// The most data in a load or a store, a power of two.
        access_bytes: u32 = bytes(16..=4096), default "128";
        /// The most data in a packet of the copy engine, a power of two.
        copy_bytes: u32 = bytes(16..=4096), default "256";
        /// From a request's or a response's arrival to its effect.
        latency: Delay = wait(), default "0ns";
        /// The most requests that may await their responses. A collective has as many again.
        requests_in_flight: u32 = count(1..=1 << 20), default "4096";
        /// How many writes share one acknowledgement.
        collapse: u16 = count(1..=Layout::default().length.max() as u16), default "1";
        /// How long an acknowledgement waits for more writes to share it.
        collapse_wait: Delay = wait(), default "100ns";
    }

    /// The flits before the data in each kind of packet: the header and its extensions.
    pub(crate) struct OverheadKeys in "endpoint.overhead" {
        /// A read request.
        read: u8 = count(1..=Format::MAX_OVERHEAD), default "1";
        /// The response to a read, an atomic or an `ld_reduce`.
        read_response: u8 = count(1..=Format::MAX_OVERHEAD), default "1";
        /// A write.
        write: u8 = count(1..=Format::MAX_OVERHEAD), default "1";
        /// A write by the copy engine. Left out: as `write`.
        copy: Option<u8> = count(1..=Format::MAX_OVERHEAD), optional;
        /// The acknowledgement of writes, of a `red` or of a multicast store.
        write_ack: u8 = count(1..=Format::MAX_OVERHEAD), default "1";
        /// An `ld_reduce` request, whose extension holds the element type.
        ld_reduce: u8 = count(2..=Format::MAX_OVERHEAD), default "2";
        /// A multicast store.
        multicast_store: u8 = count(1..=Format::MAX_OVERHEAD), default "1";
        /// A `red`, unicast or multicast, whose extension holds the operation.
        red: u8 = count(2..=Format::MAX_OVERHEAD), default "2";
        /// An atomic, whose extension holds the operation.
        atomic: u8 = count(2..=Format::MAX_OVERHEAD), default "2";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    [EndpointKeys::parameters(), OverheadKeys::parameters()].concat()
}
