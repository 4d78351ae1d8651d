//! Deliberate damage behind the link layer, which proves that the checkers can fail.

use nvlsim_link_layer::{Command, Packet};
use nvlsim_rtl_model::Time;

use crate::FLAGS;

/// What is done to a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Damage {
    /// One bit of its data, or of its address if it has no data, is flipped.
    Corrupt,
    /// It is lost.
    Drop,
    /// It is delivered twice.
    Duplicate,
}

/// Damage to one of the messages and data packets that a GPU receives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tamper {
    /// What is done.
    pub damage: Damage,
    /// To which, counting from 0.
    pub packet: u64,
}

impl Tamper {
    /// Does `damage` to packet number `packet`.
    pub fn new(damage: Damage, packet: u64) -> Self {
        Self { damage, packet }
    }
}

/// A GPU's tampers that have yet to strike.
pub(crate) struct Saboteur {
    pub(crate) pending: Vec<Tamper>,
    pub(crate) struck: Vec<(Time, Tamper)>,
    seen: u64,
}

impl Saboteur {
    pub(crate) fn new(pending: Vec<Tamper>) -> Self {
        Self { pending, struck: Vec::new(), seen: 0 }
    }

    /// What is delivered in place of `packet`.
    #[cold]
    pub(crate) fn pass(&mut self, now: Time, packet: Packet) -> Vec<Packet> {
        let is_data = packet.command().carries_data() && !FLAGS.contains(&packet.address);
        let counts = is_data || packet.command() == Command::Message;
        let mut packets = vec![packet];
        if counts {
            for tamper in self.pending.extract_if(.., |tamper| tamper.packet == self.seen) {
                self.struck.push((now, tamper));
                match tamper.damage {
                    Damage::Corrupt => packets.iter_mut().for_each(corrupt),
                    Damage::Drop => packets.clear(),
                    Damage::Duplicate => packets.extend_from_within(..),
                }
            }
            self.seen += 1;
        }
        packets
    }
}

/// Flips a bit that is high enough in the first element that no later rounding can hide it.
fn corrupt(packet: &mut Packet) {
    let Some(payload) = &packet.payload else {
        packet.address ^= 1 << 30;
        return;
    };
    let mut bytes = payload.bytes().to_vec();
    let high = bytes.len().min(4) - 1;
    bytes[high] ^= 0x40;
    packet.payload = Some(bytes.into());
}
