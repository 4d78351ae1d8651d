//! How a run's ranks are spread over copies of its system.

/// The most GPUs that any one host has. A larger system joins several hosts by NVLink.
const LARGEST_HOST: u16 = 16;

/// The first `ranks` GPUs of each of `nodes` copies of a system of `gpus`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Spread {
    pub(super) nodes: u16,
    ranks: u16,
    gpus: u16,
}

impl Spread {
    /// `ranks` on `hosts` hosts, of a system with `gpus`. A log that lists only one host, or none, may
    /// have been cut short, and its ranks fill their nodes. The error says why they do not fit.
    pub(super) fn new(ranks: u16, hosts: usize, gpus: u16) -> Result<Self, String> {
        let fewest = ranks.div_ceil(gpus);
        let nodes = if gpus <= LARGEST_HOST { hosts.max(fewest.into()) } else { fewest.into() };
        match u16::try_from(nodes) {
            Ok(nodes) if ranks.is_multiple_of(nodes) => {
                Ok(Self { nodes, ranks: ranks / nodes, gpus })
            }
            _ => Err(format!("its {ranks} GPUs do not divide evenly among {nodes} nodes")),
        }
    }

    /// The value of `workload.gpus`.
    pub(super) fn gpus(self) -> String {
        if self.nodes == 1 || self.ranks == self.gpus {
            return (self.nodes * self.ranks).to_string();
        }
        let firsts = (0..u32::from(self.nodes)).map(|node| node * u32::from(self.gpus));
        format!("{:?}", firsts.flat_map(|it| it..it + u32::from(self.ranks)).collect::<Vec<_>>())
    }
}
