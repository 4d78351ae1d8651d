//! A link's parameters: `[link]`, and the entries of `[[link.override]]` that change them for some.

use std::sync::Arc;

use nvlsim_link_layer::{
    Buffers, Bursts, Coverage, ErrorModel, Fidelity, Format, LinkEventKind, LinkParams,
    MARKER_BITS, Phy, Plug, serdes,
};
use nvlsim_rtl_model::{Design, PartitionId, Time};
use nvlsim_settings::{Error, Scope, Settings};

use super::{Reasons, protocol, require_power_of_two};
use crate::keys::endpoint::EndpointKeys;
use crate::keys::link::{LinkKeys, MeasureKeys, OverrideKeys, PhyKeys, PoolKeys, StateKeys};
use crate::keys::switch::SwitchKeys;
use crate::outside::technology::Technology;
use crate::topology::{End, Topology};

/// Keys that shape the packets, which cross many links and so must find them all alike.
const SHARED_KEYS: [&str; 3] = ["link.flit_bytes", "link.max_payload", "link.protocol"];

/// One link, with the longest that it takes to acknowledge a packet when there is no error.
#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) params: LinkParams,
    pub(crate) round_trip: Time,
    /// The receive buffers of an end at a GPU, and of one at a switch.
    pub(crate) at_gpu: Buffers,
    pub(crate) at_switch: Buffers,
    /// What it is, unless it is an NVLink.
    pub(crate) technology: Option<Arc<Technology>>,
}

impl Link {
    pub(super) fn new(scope: &impl Scope, settings: &Settings) -> Result<Self, Error> {
        let (keys, switch) = (LinkKeys::read(scope)?, SwitchKeys::read(settings)?);
        require_power_of_two(scope, "link.flit_bytes", keys.flit_bytes)?;
        require_power_of_two(scope, "link.max_payload", keys.max_payload)?;
        require_power_of_two(scope, "link.credit_flits", keys.credit_flits)?;
        if keys.ack_packets >= 1 << keys.sequence_bits {
            return Err(scope.error(
                &["link.ack_packets", "link.sequence_bits"],
                format!(
                    "{} sequence bits never let {} packets be unacknowledged",
                    keys.sequence_bits, keys.ack_packets
                ),
                "lower `link.ack_packets` or raise `link.sequence_bits`",
            ));
        }
        let mut link = LinkParams::default();
        link.protocol = protocol::of_link(scope, &keys)?;
        link.flit_bytes = keys.flit_bytes;
        link.phy = phy(scope, &keys)?;
        let cycle = link.flit_time();
        link.fidelity = keys.fidelity;
        link.latency = keys.latency.resolve(cycle);
        link.errors.ber = keys.ber;
        link.errors.bursts = (keys.burst_rate > 0.0)
            .then(|| Bursts::new(keys.burst_rate, keys.burst_bits, keys.burst_ber));
        link.vcs = switch.vcs;
        link.credit_flits = keys.credit_flits;
        link.credit_delay = keys.credit_delay.resolve(cycle);
        link.replay_flits = keys.replay_flits;
        link.sequence_bits = keys.sequence_bits;
        link.ack_packets = keys.ack_packets;
        link.ack_delay =
            if keys.ack_packets > 1 { keys.ack_delay.resolve(cycle) } else { Time::ZERO };
        link.measures_occupancy = MeasureKeys::read(settings)?.occupancy;
        set_states(&mut link, &StateKeys::read(scope)?);

        // The acknowledgement may wait for the other end's output queue, longest packet and waking.
        let longest =
            u32::from(Format::MAX_OVERHEAD) + 1 + keys.max_payload.div_ceil(keys.flit_bytes);
        // A CRC over its own packet then holds it until the end of the packet that it rides in.
        let longest = longest << u32::from(link.protocol.coverage() == Coverage::OwnPacket);
        let queue = switch.output_flits.max(EndpointKeys::read(settings)?.output_flits);
        let base = LinkKeys::read(settings).and_then(|base| phy(settings, &base))?;
        let gpu_cycle = base.flit_time(keys.flit_bytes, base.lanes);
        let edge = switch.clock.map_or(gpu_cycle, |clock| clock.period().max(gpu_cycle));
        let flight = link.timing(link.phy.all_lanes()).longest_flight();
        let waking = link.states.sleep_after.map_or(Time::ZERO, |_| link.states.wake + cycle * 16);
        let round_trip =
            (flight + edge) * 2 + cycle * (queue + longest + 2).into() + link.ack_delay + waking;
        link.replay_timeout = match keys.replay_timeout.map(|timeout| timeout.resolve(cycle)) {
            None => (round_trip * 4).max(cycle * 2048),
            Some(timeout) if timeout >= round_trip => timeout,
            Some(timeout) => {
                return Err(scope.error(
                    &["link.replay_timeout", "link.latency"],
                    format!("a time-out of {timeout} would replay good packets, whose acknowledgements take up to {round_trip}"),
                    format!("set `link.replay_timeout` to {round_trip} or more, or leave it out"),
                ));
            }
        };
        if link.fidelity == Fidelity::Bit {
            check_lanes(scope, &link, keys.max_payload)?;
        }
        let shared_flits = PoolKeys::read(settings)?.shared_flits;
        if (1..keys.credit_flits).contains(&shared_flits) {
            return Err(scope.error(
                &["switch.shared_flits", "link.credit_flits"],
                format!("a pool of {shared_flits} flits is less than one credit, and could never be used"),
                format!("set `switch.shared_flits` to 0, or to {} or more", keys.credit_flits),
            ));
        }
        Ok(Self {
            params: link,
            round_trip,
            at_gpu: EndpointKeys::read(settings)?.buffer_flits.into(),
            at_switch: Buffers::new(switch.buffer_flits, shared_flits),
            technology: None,
        })
    }

    /// Lays its cable between `ends`, which are in `partitions`.
    pub(crate) fn lay(
        &self,
        design: &mut Design,
        ends: &[End; 2],
        partitions: [PartitionId; 2],
    ) -> [Plug; 2] {
        let paths = ends.map(|end| end.to_string());
        let buffer = |end: End| {
            if end.node.forwards() { self.at_switch } else { self.at_gpu }
        };
        Plug::pair_across(
            design,
            &self.params,
            [0, 1].map(|side| (paths[side].as_str(), buffer(ends[side]))),
            partitions,
        )
    }

    /// One for each link of `topology`. Where several overrides name a link, that is an error.
    pub(super) fn each(
        &self,
        settings: &Settings,
        topology: &Topology,
    ) -> Result<Vec<Self>, Error> {
        let mut links = vec![None; topology.links.len()];
        for entry in settings.entries("link.override") {
            if let Some(key) = SHARED_KEYS.into_iter().find(|key| entry.sets(key)) {
                return Err(entry.error(
                    &[key],
                    "must be the same on every link that a packet crosses",
                    "set it in [link]",
                ));
            }
            let blame = |problem, remedy| entry.error(&["link.override.target"], problem, remedy);
            let target = OverrideKeys::read(&entry)?.target;
            let link = Self::new(&entry, settings)?;
            for socket in topology
                .find_sockets(&target)
                .map_err(|(problem, remedy)| blame(problem, remedy))?
            {
                if links[socket.link].replace(link.clone()).is_some() {
                    let problem = format!(
                        "an earlier override already names {}",
                        topology.links[socket.link][0]
                    );
                    return Err(blame(problem, "give each link one override".to_owned()));
                }
            }
        }
        Ok(links.into_iter().map(|link| link.unwrap_or_else(|| self.clone())).collect())
    }
}

fn phy(scope: &impl Scope, keys: &LinkKeys) -> Result<Phy, Error> {
    let lanes = PhyKeys::read(scope)?;
    let beyond = |key: &str, what: String| {
        scope.error(
            &[key, "link.lanes"],
            format!("{what}, and the link has {} lanes", keys.lanes),
            "lanes count from 0",
        )
    };
    if lanes.skew_bits.len() > keys.lanes as usize {
        return Err(beyond("link.skew_bits", format!("has {} values", lanes.skew_bits.len())));
    }
    if let Some(lane) = lanes.inverted_lanes.iter().find(|&&lane| lane >= keys.lanes) {
        return Err(beyond("link.inverted_lanes", format!("names lane {lane}")));
    }
    if (1..8 * MARKER_BITS).contains(&lanes.marker_interval) {
        let remedy = format!("use 0, or {} or more", 8 * MARKER_BITS);
        return Err(scope.error(
            &["link.marker_interval"],
            "leaves too little room between markers",
            remedy,
        ));
    }
    if lanes.ppm != 0 && lanes.marker_interval == 0 {
        let problem = "a clock offset is made up for at the markers, and there are none";
        return Err(scope.error(
            &["link.ppm"],
            problem,
            "set `link.marker_interval`, for example to 65536",
        ));
    }
    let mut phy = Phy::default();
    phy.lanes = keys.lanes;
    phy.lane_rate = keys.lane_rate;
    phy.coding_rate = (keys.coding_rate.numerator(), keys.coding_rate.denominator());
    phy.modulation = lanes.modulation;
    phy.fec_interleave = lanes.fec.then_some(lanes.fec_interleave);
    phy.fec_latency = lanes.fec_latency;
    phy.marker_interval = lanes.marker_interval;
    phy.skew_bits = lanes.skew_bits;
    phy.reversed = lanes.reversed;
    phy.inverted = lanes.inverted_lanes.iter().fold(0, |mask, lane| mask | 1 << lane);
    phy.ppm = lanes.ppm;
    Ok(phy)
}

fn set_states(link: &mut LinkParams, keys: &StateKeys) {
    let states = &mut link.states;
    states.start_trained = keys.start_trained;
    states.detect = keys.detect_time;
    states.safe = keys.safe_time;
    states.training = keys.training_time;
    states.recovery = keys.recovery_time;
    states.retrain_after = keys.retrain_after;
    states.fault_after = keys.fault_after;
    states.sleep_after = keys.sleep_after;
    states.wake = keys.wake_time;
}

fn check_lanes(scope: &impl Scope, link: &LinkParams, max_payload: u32) -> Result<(), Error> {
    if u64::from(max_payload) > link.protocol.max_payload() {
        let most = link.protocol.max_payload();
        let problem = format!(
            "a header cannot describe a payload above {most} bytes, so it has no bits to send"
        );
        return Err(scope.error(
            &["link.max_payload", "link.fidelity"],
            problem,
            "lower it, or use `packet` fidelity",
        ));
    }
    serdes::check(link).map_err(|refusal| {
        scope.error(&[refusal.key, "link.fidelity"], refusal.problem, refusal.remedy)
    })
}

/// The keys that affect none of `links`.
pub(super) fn irrelevant(links: &[&LinkParams]) -> Reasons {
    let mut reasons = Reasons::default();
    let mut unless = |applies: fn(&LinkParams) -> bool, keys: &[&str], reason| {
        if !links.iter().copied().any(applies) {
            reasons.add(keys, reason);
        }
    };
    unless(
        |link| link.ack_packets > 1,
        &["link.ack_delay"],
        "every packet is acknowledged at once while `link.ack_packets` is 1",
    );
    unless(
        |link| link.errors.bursts.is_some(),
        &["link.burst_bits", "link.burst_ber"],
        "`link.burst_rate` is 0",
    );
    unless(
        |link| link.phy.fec_interleave.is_some(),
        &["link.fec_interleave", "link.fec_latency"],
        "`link.fec` is `none`",
    );
    unless(
        |link| link.states.sleep_after.is_some(),
        &["link.wake_time"],
        "links never sleep without `link.sleep_after`",
    );
    let keys = ["link.modulation", "link.reversed", "link.inverted_lanes"];
    unless(|link| link.fidelity == Fidelity::Bit, &keys, "it applies only at `bit` fidelity");
    let trains = |link: &LinkParams| {
        !link.states.start_trained
            || link.events.iter().any(|event| event.kind == LinkEventKind::Up)
    };
    unless(
        trains,
        &["link.detect_time", "link.safe_time", "link.training_time"],
        "links start trained, and none comes up",
    );
    let keys = ["link.recovery_time", "link.retrain_after", "link.fault_after", "manager"];
    unless(has_trouble, &keys, "no link has errors or faults");
    reasons
}

pub(super) fn has_trouble(link: &LinkParams) -> bool {
    link.errors != ErrorModel::default() || !link.events.is_empty()
}
