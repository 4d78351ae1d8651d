//! Which ports are the two directions of a link, and the sizes of their buffers.

use nvlsim_link_layer::{FlitLink, FlitLinkParams, MAX_VCS};
use nvlsim_settings::Error;

use super::Carries::{Credits, Flits, Transactions};
use super::keys::LinkKeys;
use super::{Bench, Device, Direction, Written};
use crate::Limits;

/// The ports of a link end whose flits must be the model's.
#[derive(Clone, Debug)]
pub(crate) struct End {
    pub(crate) send: Option<usize>,
    pub(crate) tx: usize,
    pub(crate) rx: usize,
    pub(crate) deliver: Option<usize>,
    pub(crate) params: FlitLinkParams,
}

impl Bench {
    pub(super) fn pair_ports(&mut self, written: &[Written]) -> Result<(), Error> {
        for (port, (entry, keys)) in written.iter().enumerate() {
            let Some(name) = &keys.reverse else { continue };
            let other = self.named(entry, "port.reverse", name)?;
            let refuse =
                |problem: String, remedy| Err(entry.error(&["port.reverse"], problem, remedy));
            let is_pair = matches!(
                (keys.carries, self.ports[other].carries),
                (Flits, Flits) | (Credits, Flits | Transactions) | (Flits | Transactions, Credits)
            );
            if !is_pair || other == port {
                let remedy = "pair flits with flits, or credits with the packets that spend them";
                return refuse(format!("`{name}` cannot answer `{}`", keys.name), remedy);
            }
            for (one, two) in [(port, other), (other, port)] {
                if self.ports[one].reverse.replace(two).is_some_and(|earlier| earlier != two) {
                    let problem = format!("`{}` already has a reverse", self.ports[one].name);
                    return refuse(problem, "pair each port once");
                }
            }
        }
        let lone = self.ports.iter().position(|it| it.carries == Credits && it.reverse.is_none());
        lone.map_or(Ok(()), |port| {
            let remedy = "name the port whose packets spend these credits";
            Err(written[port].0.error(&["port.reverse"], "is required for credits", remedy))
        })
    }

    pub(super) fn size_links(&mut self, written: &[Written]) -> Result<(), Error> {
        let link = LinkKeys::read(&self.settings)?;
        for (port, written) in written.iter().enumerate() {
            self.ports[port].limits = self.limits(&link, port, written)?;
        }
        if self.cycle_exact && self.device == Device::Link {
            for (tx, (entry, keys)) in written.iter().enumerate() {
                if (keys.carries, keys.direction) == (Flits, Direction::Out) {
                    let end = self.end(&link, tx).map_err(|need| {
                        let problem = format!("`{}` cannot be compared flit by flit", keys.name);
                        entry.error(&["cycle_exact"], problem, need)
                    })?;
                    self.ends.push(end);
                }
            }
        }
        Ok(())
    }

    fn limits(
        &self,
        link: &LinkKeys,
        port: usize,
        (entry, keys): &Written,
    ) -> Result<Limits, Error> {
        let sizes = [
            "port.buffer_flits",
            "port.buffer_packets",
            "link.buffer_flits",
            "link.buffer_packets",
        ];
        let own = Some((keys.buffer_flits, keys.buffer_packets)).filter(|own| *own != (None, None));
        let reverse = self.ports[port].reverse.filter(|_| keys.carries != Credits);
        let Some(reverse) = reverse else {
            let remedy = "set it on a port of packets that has a `reverse`";
            return match sizes[..2].iter().find(|key| entry.sets(key)) {
                Some(key) => Err(entry.error(&[key], "has no effect", remedy)),
                None => Ok(Limits::new(link.vcs.unwrap_or(MAX_VCS), u32::MAX)),
            };
        };
        let required = format!(
            "is required, as `{}` is answered by `{}`",
            keys.name, self.ports[reverse].name
        );
        let Some(vcs) = link.vcs else {
            return Err(entry.error(
                &["link.vcs"],
                required,
                "set the number of channels under [link]",
            ));
        };
        let (buffer, counts_packets) = match own.unwrap_or((link.buffer_flits, link.buffer_packets))
        {
            (Some(flits), None) => (flits, false),
            (None, Some(packets)) if (link.credit_flits, link.shared_flits) == (1, 0) => {
                (packets, true)
            }
            (None, None) => {
                let remedy = "set the size of one channel's buffer, under [link] or on the port";
                return Err(entry.error(&["link.buffer_flits"], required, remedy));
            }
            _ => {
                let remedy = "use `buffer_packets` without `buffer_flits`, `credit_flits` and `shared_flits`";
                return Err(entry.error(&sizes, "credits count both flits and packets", remedy));
            }
        };
        let LinkKeys { shared_flits, credit_flits, announces_credits, replay_flits, .. } = *link;
        Ok(Limits {
            vcs,
            buffer,
            shared_flits,
            credit_flits,
            counts_packets,
            announces_credits,
            replay_flits,
        })
    }

    /// The end that transmits on `tx`, or what it lacks.
    fn end(&self, link: &LinkKeys, tx: usize) -> Result<End, String> {
        let is_rx = |&rx: &usize| {
            (self.ports[rx].carries, self.ports[rx].direction) == (Flits, Direction::In)
        };
        let rx = self.ports[tx]
            .reverse
            .filter(is_rx)
            .ok_or("give it an input of flits as its `reverse`")?;
        let feeds: Vec<_> =
            (0..self.ports.len()).filter(|&it| self.ports[it].to == Some(tx)).collect();
        let (send, deliver) = (feeds.first().copied(), self.ports[rx].to);
        if feeds.len() > 1
            || send.iter().chain(&deliver).any(|&it| self.ports[it].carries != Transactions)
        {
            return Err("give its end one input and one output of transactions".into());
        }
        let (far, near) = (&self.ports[tx].limits, &self.ports[rx].limits);
        if far.counts_packets || near.counts_packets || link.announces_credits {
            return Err("leave out `buffer_packets` and `announces_credits`".into());
        }
        let (Some(replay_flits), Some(timeout)) = (link.replay_flits, link.replay_timeout) else {
            return Err("set `link.replay_flits` and `link.replay_timeout`".into());
        };
        let mut params = FlitLinkParams::default();
        (params.vcs, params.credit_flits) = (far.vcs, link.credit_flits);
        (params.shared_flits, params.far_shared_flits) = (link.shared_flits, link.shared_flits);
        (params.buffer_flits, params.far_buffer_flits) = (near.buffer, far.buffer);
        (params.replay_flits, params.replay_timeout_cycles) = (replay_flits, timeout.into());
        FlitLink::new(&self.protocol, params.clone()).map_err(|refusal| refusal.to_string())?;
        Ok(End { send, tx, rx, deliver, params })
    }
}
