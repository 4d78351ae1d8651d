//! Holds the model's own links to the protocol's rules, with the checker that users' RTL meets.
//!
//! Each direction is watched at its transmitter, before any error, and is shown to the checker as
//! flits. A packet that the wire format cannot hold is shown as a decoded item.

use nvlsim_fabric::{Config, Record, Report, Site, Status};
use nvlsim_golden::{Limits, LinkChecker, Way};
use nvlsim_link_layer::{Encoder, Item, LinkRecord, Protocol, SentHeader};
use nvlsim_rtl_model::{Clock, Time};

use crate::findings::Findings;

pub(crate) struct LinkRules {
    /// Each site's link and side.
    sites: Vec<(usize, usize)>,
    links: Vec<Watched>,
    /// One comparison for each header.
    findings: Findings,
}

struct Watched {
    protocol: Protocol,
    ways: [Way; 2],
    clock: Clock,
    checker: LinkChecker,
    encoders: [Encoder; 2],
    /// How often each end has found a partner.
    connections: [u64; 2],
}

fn way(site: &Site<'_>) -> Way {
    let mut limits = Limits::new(site.params.vcs, site.far_buffers.reserved_flits);
    limits.shared_flits = site.far_buffers.shared_flits;
    limits.credit_flits = site.params.credit_flits;
    limits.replay_flits = Some(site.params.replay_flits);
    Way::new(&format!("{}.tx", site.path), limits)
}

impl Watched {
    fn new(ends: [&Site<'_>; 2]) -> Self {
        let (protocol, ways) = (ends[0].params.wire_format(), ends.map(way));
        Self {
            checker: LinkChecker::new(&protocol, ways.clone()),
            encoders: [0, 1].map(|_| Encoder::new(&protocol)),
            clock: Clock::new(ends[0].params.flit_time()),
            connections: [0, 0],
            protocol,
            ways,
        }
    }

    /// The first of the two ends to find its partner starts the link afresh.
    fn connect(&mut self, side: usize) {
        self.connections[side] += 1;
        if self.connections[side] > self.connections[1 - side] {
            self.ways.iter_mut().for_each(|way| way.limits.announces_credits = true);
            self.checker = LinkChecker::new(&self.protocol, self.ways.clone());
            self.encoders = [0, 1].map(|_| Encoder::new(&self.protocol));
        }
    }

    fn show(&mut self, time: Time, side: usize, header: &SentHeader) {
        let (cycle, SentHeader { item, status, .. }) = (self.clock.cycles_in(time), header);
        let has_bits = !matches!(item, Item::Packet(it) if self.protocol.check(it).is_err());
        let mut flits = Vec::new();
        // An idle in a packet's place still brings its status, and releases the packet before.
        self.encoders[side].encode(if has_bits { item } else { &Item::Idle }, *status, &mut flits);
        for flit in flits.chunks(self.protocol.flit_bytes()) {
            self.checker.flit(cycle, side, flit, |_, _| {});
        }
        if !has_bits {
            self.checker.item(cycle, side, item);
        }
    }
}

impl LinkRules {
    pub(crate) fn new(config: &Config) -> Self {
        let sites = config.sites();
        let mut ends = Vec::from_iter(&sites);
        ends.sort_by_key(|site| (site.link, site.side));
        Self {
            links: ends.as_chunks().0.iter().map(|&ends| Watched::new(ends)).collect(),
            sites: sites.iter().map(|site| (site.link, site.side)).collect(),
            findings: Findings::default(),
        }
    }

    pub(crate) fn hear(&mut self, time: Time, site: usize, record: &Record) {
        let (link, side) = self.sites[site];
        let link = &mut self.links[link];
        match record {
            Record::Link(LinkRecord::Connected) => link.connect(side),
            Record::Link(LinkRecord::Sent(header)) => {
                link.show(time, side, header);
                let findings = Vec::from_iter(std::iter::from_fn(|| link.checker.take_finding()));
                self.findings.add(findings.first().map(|it| format!("at {time}, {it}")));
            }
            _ => {}
        }
    }

    /// Fails `report` if a rule was broken. A run that went wrong in another way keeps its status.
    pub(crate) fn judge(&self, report: &mut Report) {
        if self.findings.wrong > 0 && report.status == Status::Ok {
            report.status = Status::Mismatch;
        }
        report.messages.extend_from_slice(&self.findings.lines);
    }

    pub(crate) fn add_to(&self, report: &mut Report) {
        report.set_metric("headers_checked", self.findings.checked.into());
        report.set_metric("headers_wrong", self.findings.wrong.into());
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use nvlsim_fabric::{Fabric, Scenario};

    use super::*;
    use crate::listeners::Listeners;

    fn config(settings: &str) -> Config {
        let all = format!(
            "system=crossbar switch.ports=2 link.ber=1e-4 link.latency=20ns \
             workload={{kind='synthetic',load=0.9,warmup_cycles=0,cycles=1500}} {settings}"
        );
        all.split_whitespace().try_fold(Scenario::new(), Scenario::set).unwrap().resolve().unwrap()
    }

    #[test]
    fn a_model_that_oversteps_its_limits_fails_the_run() {
        // The second has packets that the wire format cannot hold.
        for model in ["", "link.max_payload=512 workload.packet_flits=[9,33]"] {
            let run = |limits: &str| {
                let rules = Some(LinkRules::new(&config(&format!("{model} {limits}"))));
                let listeners = &mut Listeners { rules, ..Listeners::default() };
                crate::run_with(&config(model), listeners, |_| ControlFlow::Continue(())).unwrap()
            };
            assert!(run("").passed());
            for (limits, rule) in [
                ("switch.buffer_flits=34", "credit-overrun"),
                ("link.replay_flits=34", "replay-overflow"),
            ] {
                let report = run(limits);
                assert_eq!(report.status, Status::Mismatch);
                assert!(report.messages[0].contains(rule), "{:?}", report.messages);
            }
        }
    }

    #[test]
    fn a_header_that_is_tampered_with_breaks_its_rule() {
        let (config, mut records) = (config(""), Vec::new());
        let mut fabric = Fabric::new(&config);
        fabric.start_probes(|_| true);
        fabric.run(|fabric| {
            records.extend(fabric.drain_probes());
            ControlFlow::Continue(())
        });
        let first_finding = |tamper: fn(&mut SentHeader)| {
            let mut rules = LinkRules::new(&config);
            for (time, site, mut record) in records.iter().cloned() {
                if let (Record::Link(LinkRecord::Sent(header)), 0) = (&mut record, site) {
                    tamper(header);
                }
                rules.hear(time, site, &record);
            }
            rules.findings.lines.first().cloned().unwrap_or_default()
        };
        assert_eq!(first_finding(|_| {}), "");
        assert!(first_finding(|it| it.status.ack += 1).contains("ack-of-unsent"));
        assert!(first_finding(|it| it.status.credits += 1).contains("credit-surplus"));
        let skip = first_finding(|it| {
            if let Item::ReplayStart(sequence) = &mut it.item {
                *sequence += 1;
            }
        });
        assert!(skip.contains("sequence-gap") || skip.contains("replay-order"), "{skip}");
        let change = first_finding(|it| {
            if let (Item::Packet(packet), true) = (&mut it.item, it.is_replayed) {
                packet.address ^= 0x100;
            }
        });
        assert!(change.contains("replay-order") && change.contains("gpu0.link0.tx"), "{change}");
    }
}
