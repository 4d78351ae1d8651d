//! Which of a collective's repeats are run, and in what bursts, for about a second's work.

use nvlsim_link_layer::Command;
use nvlsim_traffic::collective::{Algorithm, Outline, Repeats};

use super::bursts::Bursts;
use super::figures::swamps_its_links;
use crate::{Collective, Config, Transfer};

/// Runs of up to this many packets in all have no bursts. In-switch packets cost twice as much.
pub(super) const SINGLE_PACKETS: f64 = 2e6;
/// The same, for a collective that [swamps its links](swamps_its_links).
const SWAMPED_SINGLE_PACKETS: f64 = 32e6;
/// Repeats are left out until a run has about this many records, or has only the fewest left.
pub(super) const RECORDS: f64 = 1e6;
const FEWEST: Repeats = Repeats { loops: 4, hops: 12 };
/// More repeats than this would not make the line any straighter.
const MOST_REPEATS: u64 = 24;

pub(super) struct Sampling {
    pub(super) bursts: Bursts,
    /// What each run leaves out, and its weight in the result. The last is the longest.
    pub(super) runs: Vec<(Repeats, f64)>,
    /// Whether the time comes from the middle of the one run.
    pub(super) by_middle: bool,
    /// The packets that the runs stand for together.
    packets: f64,
}

impl Sampling {
    pub(super) fn new(config: &Config, collective: &Collective) -> Self {
        let transfer = Transfer::Collective(collective.clone());
        let allowed = Bursts::allowed(&config.hardware, &transfer);
        let sample = |bursts| Self::in_bursts(bursts, config, collective);
        let (single, longest) = (allowed[0], allowed[allowed.len() - 1]);
        if swamps_its_links(&config.hardware, &transfer)
            && sample(single).packets <= SWAMPED_SINGLE_PACKETS
        {
            return sample(single);
        }
        // The longest bursts reach the most repeats. Shorter ones then make the same runs more truly.
        let sampling = sample(longest);
        let cost = if collective.schedule.algorithm == Algorithm::Nvls { 2.0 } else { 1.0 };
        let records = |bursts: Bursts| sampling.packets / bursts.packets as f64;
        // Each burst of writes is acknowledged, so one much shorter than the collapse adds flits.
        let collapses = collective.schedule.outline().commands.contains(&Command::StreamWrite);
        let shortest = if collapses { 2 * u64::from(config.hardware.gpu.collapse) / 3 } else { 0 };
        let will_do = |&bursts: &Bursts| match bursts.packets {
            1 => cost * records(bursts) <= SINGLE_PACKETS,
            packets => packets >= shortest && records(bursts) <= RECORDS,
        };
        Self { bursts: allowed.into_iter().find(will_do).unwrap_or(longest), ..sampling }
    }

    fn in_bursts(bursts: Bursts, config: &Config, collective: &Collective) -> Self {
        let Outline { repeats: mut all, loop_share, commands, .. } = collective.schedule.outline();
        // Only one level of switches makes all distances between ranks alike.
        let is_flat =
            config.hardware.switch_hops == 1 && !config.hardware.topology.has_framed_links();
        if collective.schedule.algorithm == Algorithm::Direct && !is_flat {
            all.hops = 0;
        }
        let records = config.expected_packets() / bursts.packets as f64;
        let hops = samples(all.hops, FEWEST.hops, records);
        let records = records * share(&hops[hops.len() - 1..], all.hops);
        // A loop with hops to leave out is long enough to settle by itself.
        let fewest = if hops.len() > 1 { FEWEST.loops / 2 } else { FEWEST.loops };
        let mut loops = samples(all.loops, fewest, records);
        // Stores run ahead of the copies that follow them, so only loads show the pace in the middle.
        let loop_share = loop_share.filter(|_| commands.contains(&Command::LoadReduce));
        let by_middle = loops.len() > 1 && loop_share.is_some();
        if let (Some(share), &[_, (more, _)]) = (loop_share, &loops[..]) {
            loops = vec![(more, 1.0 / (1.0 - share * (all.loops - more) as f64))];
        }
        let packets = config.expected_packets() * share(&loops, all.loops) * share(&hops, all.hops);
        let runs = loops.iter().flat_map(|&(loops, of_loops)| {
            hops.iter().map(move |&(hops, of_hops)| {
                (Repeats { loops: all.loops - loops, hops: all.hops - hops }, of_loops * of_hops)
            })
        });
        Self { bursts, runs: runs.collect(), by_middle, packets }
    }

    /// Whether it is one run of every packet.
    pub(super) fn is_exact(&self) -> bool {
        self.bursts.packets == 1 && self.runs[0].0 == Repeats::default()
    }
}

/// The numbers of repeats to run, of `all`, each with its weight in a straight line through them.
fn samples(all: u64, fewest: u64, records: f64) -> Vec<(u64, f64)> {
    let more = ((all as f64 * RECORDS / records) as u64).clamp(fewest, MOST_REPEATS);
    let fewer = more / 2;
    if all <= more + fewer {
        return vec![(all, 1.0)];
    }
    let beyond = (all - more) as f64 / (more - fewer) as f64;
    vec![(fewer, -beyond), (more, 1.0 + beyond)]
}

/// About how much of the whole the `samples` of `all` repeats make together.
fn share(samples: &[(u64, f64)], all: u64) -> f64 {
    samples.iter().map(|&(repeats, _)| repeats + 1).sum::<u64>() as f64 / (all + 1) as f64
}
