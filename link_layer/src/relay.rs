//! Routing by GPU, not by destination, between a node's GPUs and their NICs.

use std::ops::Range;

/// One passage of a GPU's way to its NIC through a switch: the port on the GPU's side, and the port
/// on the NIC's. They are the same where the way turns back.
type Passage = [u16; 2];

/// What a switch in a host needs to pass packets between its node's GPUs and those of other nodes.
/// Each GPU has one way to its NIC, and receives by the same way backwards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relay {
    local: Range<u16>,
    gpus: u16,
    /// For each local GPU. A way may pass twice, but leaves by each port at most once.
    passages: Vec<Vec<Passage>>,
}

impl Relay {
    /// For the node that has the `local` ones of so many `gpus`.
    pub fn new(local: Range<u16>, gpus: u16) -> Self {
        Self { passages: vec![Vec::new(); local.len()], local, gpus }
    }

    /// Notes that the way from a local `gpu` to its NIC comes by `input` and goes on by `output`.
    pub fn add(&mut self, gpu: u16, input: u16, output: u16) {
        self.passages[usize::from(gpu - self.local.start)].push([input, output]);
    }

    /// The port for a packet between nodes that came by `input`.
    #[cold]
    pub(crate) fn port(&self, input: usize, source: u16, destination: u16) -> Option<&[u16]> {
        let (gpu, from) = match [source, destination].map(|it| self.local.contains(&it)) {
            [true, false] if destination < self.gpus => (source, 0),
            [false, true] if source < self.gpus => (destination, 1),
            _ => return None,
        };
        let mut passages = self.passages[usize::from(gpu - self.local.start)].iter();
        passages.find(|it| usize::from(it[from]) == input).map(|it| &it[1 - from..][..1])
    }
}
