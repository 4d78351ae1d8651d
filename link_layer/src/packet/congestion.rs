//! What a packet says of congestion on a network: a switch's mark, or a receiver's notification.
//! Neither has a place in NVLink's flits, and the endpoint that gets one takes it off.

use super::{Format, Packet};
use crate::Command;

/// Parts of [`Packet::detail`]. A message's time of creation leaves only the top bit free.
const MARK: u64 = 1 << 9;
const MESSAGE_MARK: u64 = 1 << 63;
const NOTIFICATION: u64 = 1 << 10;

impl Packet {
    #[inline(always)]
    fn mark_bit(&self) -> u64 {
        if self.command() == Command::Message { MESSAGE_MARK } else { MARK }
    }

    /// Whether congestion control applies to it: it carries data to one endpoint.
    #[inline(always)]
    pub fn is_markable(&self) -> bool {
        let command = self.command();
        command.carries_data() && !command.is_multicast() && command != Command::ReduceResponse
    }

    /// Whether a switch has marked it as having met congestion.
    #[inline(always)]
    pub fn is_marked(&self) -> bool {
        self.detail & self.mark_bit() != 0
    }

    /// The packet with that mark, or without.
    #[inline(always)]
    #[must_use]
    pub fn marked(mut self, is_marked: bool) -> Self {
        let bit = self.mark_bit();
        self.detail = if is_marked { self.detail | bit } else { self.detail & !bit };
        self
    }

    /// Whether it is a [congestion notification](Format::notification).
    pub fn is_notification(&self) -> bool {
        self.command() == Command::WriteAck && self.detail & NOTIFICATION != 0
    }
}

impl Format {
    /// A congestion notification packet. It travels as an acknowledgement of no write.
    pub fn notification(&self) -> Packet {
        let mut packet = self.packet(Command::WriteAck, 0, 0);
        packet.detail |= NOTIFICATION;
        packet
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_rtl_model::Time;

    use super::*;

    #[test]
    fn a_mark_comes_off_and_leaves_the_packet_as_it_was() {
        let format = Format::new(16);
        let message =
            format.packet(Command::Message, 0, 64).created_at(Time::from_fs(u64::MAX >> 2));
        for packet in [message, format.burst(Command::Write, 0, 1024, 1)] {
            let marked = packet.clone().marked(true);
            assert!(marked.is_marked() && !packet.is_marked() && !marked.is_notification());
            assert_eq!((marked.bytes(), marked.marked(false)), (packet.bytes(), packet));
        }
    }
}
