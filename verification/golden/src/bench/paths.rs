//! Which ports a device may have, and the way that packets take from one to the next.

use nvlsim_settings::{Choice, Error};

use super::Carries::{Credits, Flits, Grants, Operands, Requests, Results, Transactions};
use super::Direction::{In, Out};
use super::{Bench, Carries, Device, Direction, Port, Written};
use crate::Limits;

const MAX_PORTS: usize = 4096;

impl Device {
    fn takes(self, direction: Direction) -> &'static [Carries] {
        match (self, direction) {
            (Self::Link | Self::Switch, _) => &[Flits, Transactions, Credits],
            (Self::Wire, _) => &[Flits, Credits],
            (Self::Allocator, In) => &[Requests],
            (Self::Allocator, Out) => &[Grants],
            (Self::Reduction, In) => &[Operands],
            (Self::Reduction, Out) => &[Results],
        }
    }
}

impl Bench {
    pub(super) fn add_ports(&mut self, written: &[Written]) -> Result<(), Error> {
        if let Some((entry, _)) = written.get(MAX_PORTS) {
            let problem = format!("a bench has at most {MAX_PORTS} ports");
            return Err(entry.error(&[], problem, "split it into several"));
        }
        for (entry, keys) in written {
            let (name, direction, carries) = (keys.name.clone(), keys.direction, keys.carries);
            if name.is_empty() || self.port(&name).is_some() {
                let remedy = "give each port a name of its own";
                return Err(entry.error(&["port.name"], "is empty or taken", remedy));
            }
            let kinds = self.device.takes(direction);
            if !kinds.contains(&carries) {
                let (device, way) = (self.device.name(), direction.name());
                let problem =
                    format!("no {way}put of a device `{device}` carries {}", carries.name());
                let kinds: Vec<_> = kinds.iter().map(|&kind| kind.name()).collect();
                let remedy = format!("write {}, or check `direction`", kinds.join(" or "));
                return Err(entry.error(&["port.carries"], problem, remedy));
            }
            if keys.errors && carries != Flits {
                let problem = "only flits have a CRC that shows errors";
                return Err(entry.error(&["port.errors"], problem, "remove it"));
            }
            let (errors, limits) = (keys.errors, Limits::default());
            self.ports.push(Port {
                name,
                direction,
                carries,
                errors,
                to: None,
                reverse: None,
                limits,
            });
        }
        let (inputs, outputs) = (self.facing(In).count(), self.facing(Out).count());
        let (is_enough, needs) = match self.device {
            Device::Wire => (inputs + outputs > 0, "a port of flits"),
            Device::Allocator => ((inputs, outputs) == (1, 1), "one input and one output"),
            _ => (inputs > 0 && outputs > 0, "an input and an output"),
        };
        if !is_enough {
            let problem = format!("the device needs {needs}");
            let remedy = "give each a [[port]] with a name, a direction and what it carries";
            return Err(self.settings.error(&["port"], problem, remedy));
        }
        Ok(())
    }

    /// The ports that point this way, except those of credits.
    fn facing(&self, direction: Direction) -> impl Iterator<Item = usize> {
        let faces = move |port: &Port| port.direction == direction && port.carries != Credits;
        (0..self.ports.len()).filter(move |&port| faces(&self.ports[port]))
    }

    pub(super) fn lay_paths(&mut self, written: &[Written]) -> Result<(), Error> {
        let is_routed = matches!(self.device, Device::Switch | Device::Wire);
        for (port, (entry, keys)) in written.iter().enumerate() {
            self.add_routes(port, &written[port])?;
            let Some(name) = &keys.to else { continue };
            if is_routed || keys.carries == Credits {
                let problem = "has no effect on credits, a switch or a wire";
                return Err(entry.error(&["port.to"], problem, "remove it"));
            }
            let to = self.named(entry, "port.to", name)?;
            let mut onward = std::iter::successors(Some(to), |&at| self.ports[at].to);
            let is_same_way = self.ports[to].direction == keys.direction;
            if self.ports[to].carries == Credits || onward.any(|at| at == port) {
                let remedy = "name the next port on the way out of the device";
                return Err(entry.error(&["port.to"], "leads to credits, or in a circle", remedy));
            }
            if self.device != Device::Link && (is_same_way || keys.direction == Out) {
                let problem = "must lead from an input to an output";
                return Err(entry.error(&["port.to"], problem, "set it on the input"));
            }
            self.ports[port].to = Some(to);
        }
        let ends: Vec<_> = self.facing(In).chain(self.facing(Out)).collect();
        if let &[input, output] = &ends[..]
            && !is_routed
            && self.ports.iter().all(|port| port.to.is_none())
            && self.ports[input].reverse != Some(output)
        {
            self.ports[input].to = Some(output);
        }
        if is_routed { Ok(()) } else { self.refuse_loose_ends(written) }
    }

    fn add_routes(&mut self, port: usize, (entry, keys): &Written) -> Result<(), Error> {
        let key = ["port.destinations"];
        let routes =
            self.device == Device::Switch && keys.direction == Out && keys.carries != Credits;
        match (&keys.destinations, routes) {
            (None, true) => {
                let remedy = "list the destinations that leave by it, as in `destinations = [0]`";
                return Err(entry.error(&key, "is required on a switch's output", remedy));
            }
            (Some(_), false) => {
                return Err(entry.error(&key, "only a switch's outputs have them", "remove it"));
            }
            _ => {}
        }
        for &destination in keys.destinations.iter().flatten() {
            if let Some(other) = self.routes.insert(destination, port) {
                let problem = format!("`{}` already has {destination}", self.ports[other].name);
                return Err(entry.error(&key, problem, "list each destination once"));
            }
        }
        Ok(())
    }

    /// Only flits that answer a port on a path may be off every path, as in a lone transmitter.
    fn refuse_loose_ends(&self, written: &[Written]) -> Result<(), Error> {
        let is_fed = |at| self.ports.iter().any(|port| port.to == Some(at));
        let is_on_path = |at: usize| is_fed(at) || self.ports[at].to.is_some();
        for (at, port) in self.ports.iter().enumerate() {
            let answers = port.carries != Transactions && port.reverse.is_some_and(is_on_path);
            let (is_tied, problem) = match port.direction {
                In => (port.to.is_some(), "nothing says where this input's packets come out"),
                Out => (is_fed(at), "no port leads to this output"),
            };
            if !is_tied && !answers && port.carries != Credits {
                let remedy = "give each input a `to` that names its output";
                return Err(written[at].0.error(&["port.to"], problem, remedy));
            }
        }
        Ok(())
    }
}
