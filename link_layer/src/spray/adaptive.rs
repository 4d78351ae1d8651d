//! The adaptive spray: it joins the shortest queue, and keeps no order.

use super::{Outlook, SprayPolicy};
use crate::Packet;

/// Takes the port that will be free first, and of idle ports the least recently used. It sees
/// congestion further on only once that has backed up to its own queues.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Adaptive;

impl SprayPolicy for Adaptive {
    fn choose(&mut self, _: &Packet, gang: &[u16], outlook: &Outlook<'_>) -> usize {
        (0..gang.len()).min_by_key(|&place| outlook.free_at(gang[place])).unwrap_or(0)
    }
}
