//! The length of the bursts of a fabric in which several transfers run together.

use nvlsim_link_layer::Command;

use super::bursts::Bursts;
use super::sampling::{RECORDS, SINGLE_PACKETS};
use crate::config::Hardware;
use crate::{Config, Transfer};

/// Beyond this many records, small transfers no longer keep the bursts short.
const MOST_RECORDS: f64 = 8e6;
/// The share of all packets that such small transfers may have.
const OVERRULED_SHARE: f64 = 0.25;

/// What one record stands for: a packet, or a burst of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grain {
    bursts: Bursts,
    /// Whether some transfer would have had shorter bursts by itself.
    overrules: bool,
}

impl Grain {
    /// Single packets.
    pub(crate) const PACKETS: Self = Self { bursts: Bursts::SINGLE, overrules: false };

    /// The shortest bursts that leave about a second's work of running each of `transfers` once, as
    /// far as the transfers allow them. A run that must be exact has single packets.
    pub(crate) fn choose(config: &Config, transfers: &[&Transfer]) -> Self {
        let all: f64 = transfers.iter().map(|it| it.packets()).sum();
        if all <= SINGLE_PACKETS || config.exact_because().is_some() {
            return Self::PACKETS;
        }
        let hardware = &config.hardware;
        let longest = |it: &&Transfer| (Bursts::longest(hardware, it), it.packets());
        let limits: Vec<(u64, f64)> = transfers.iter().map(longest).collect();
        // Each burst of writes is acknowledged, so one much shorter than the collapse adds flits.
        let collapse = match transfers.iter().any(|it| it.uses(Command::StreamWrite)) {
            true => u64::from(hardware.gpu.collapse),
            false => 0,
        };
        let mut grain = Self::PACKETS;
        for packets in Bursts::lengths().filter(|&packets| packets >= collapse.min(4)) {
            let records = all / grain.packets() as f64;
            let too_short =
                limits.iter().filter(|&&(limit, packets_of)| limit < packets && packets_of > 0.0);
            let overruled: f64 = too_short.map(|&(_, packets)| packets).sum();
            let will_do = records <= RECORDS && grain.packets() >= 2 * collapse / 3;
            let may_overrule = records > MOST_RECORDS && overruled <= OVERRULED_SHARE * all;
            if will_do || (overruled > 0.0 && !may_overrule) {
                break;
            }
            let bursts = Bursts::new(packets, hardware, transfers);
            grain = Self { bursts, overrules: overruled > 0.0 };
        }
        grain
    }

    /// The packets in a burst.
    pub(crate) fn packets(self) -> u64 {
        self.bursts.packets
    }

    pub(crate) fn has_bursts(self) -> bool {
        self.packets() > 1
    }

    /// What a flit stands for, and a record, as [`Usage::extrapolated`](crate::reason::Usage) takes them.
    pub(crate) fn scales(self) -> (f64, f64) {
        self.bursts.scales()
    }

    /// What one count of the counter at `path` stands for, if such counts add up.
    pub(crate) fn scale_of(self, path: &str) -> Option<f64> {
        self.bursts.scale_of(path)
    }

    /// What the user should know about the times of `transfers` at this grain.
    pub(crate) fn warnings(self, config: &Config, transfers: &[&Transfer]) -> Vec<String> {
        let overruled = "are too long for the smallest of them, so those may be slow".to_owned();
        let caveats = self.bursts.caveats(config, transfers).into_iter();
        let warn = |what| {
            format!(
                "transfers that overlap are simulated in bursts of packets, which {what}; \
                 --exact simulates every packet"
            )
        };
        caveats.chain(self.overrules.then_some(overruled)).map(warn).collect()
    }

    /// `config` on a machine whose packets are of this grain.
    pub(crate) fn apply(self, config: &Config, transfers: &[&Transfer]) -> Config {
        self.bursts.apply(config, transfers)
    }

    /// `transfer` as it runs there. `hardware` is the true machine.
    pub(crate) fn fit(self, hardware: &Hardware, transfer: &Transfer) -> Transfer {
        self.bursts.fit(hardware, transfer)
    }
}
