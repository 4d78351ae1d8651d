//! How a response finds the table entry that waits for it.

use nvlsim_link_layer::{Packet, TAGS};

use super::ReductionParams;

/// Names an open request in its copies' source and tag, which the responses repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub(crate) port: usize,
    pub(crate) entry: u16,
}

impl Ticket {
    const ENTRIES: usize = ReductionParams::MAX_ENTRIES as usize;

    pub(crate) fn stamp(self, request: Packet) -> Packet {
        let number = self.port * Self::ENTRIES + usize::from(self.entry);
        request.from((number / TAGS) as u16).tagged((number % TAGS) as u16)
    }

    pub(crate) fn of(response: &Packet) -> Self {
        let number = usize::from(response.destination()) * TAGS + usize::from(response.tag());
        Self { port: number / Self::ENTRIES, entry: (number % Self::ENTRIES) as u16 }
    }
}
