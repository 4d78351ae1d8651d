//! The bench file: a device, its ports, and how they are connected. See `docs/scoreboard.md`.

mod keys;
mod links;
mod paths;
pub(crate) mod signals;

use std::collections::BTreeMap;
use std::path::Path;

use nvlsim_link_layer::Protocol;
use nvlsim_settings::{Choice, Entry, Error, Layer, Level, Settings, nearest};

pub(crate) use self::keys::AllocatorKeys;
use self::keys::{PortKeys, TopKeys, WaiverKeys};
pub(crate) use self::links::End;
use crate::{Limits, Waiver, blocks};

/// The kind of device under test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// What goes in comes out.
    Link,
    /// Flits, on which only the protocol is checked.
    Wire,
    /// What goes in comes out at its destination's port.
    Switch,
    /// Requests in, grants out.
    Allocator,
    /// Operands in, results out.
    Reduction,
}

/// Which way a port points, as the device sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Into the device.
    In,
    /// Out of it.
    Out,
}

/// The kind of [`Event`](crate::Event) that passes a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Carries {
    /// Flits of the link protocol.
    Flits,
    /// Decoded packets.
    Transactions,
    /// Credits on wires of their own.
    Credits,
    /// An allocator's requests.
    Requests,
    /// An allocator's grants.
    Grants,
    /// A reduction's operands.
    Operands,
    /// A reduction's results.
    Results,
}

impl Carries {
    /// Its name in a bench file.
    pub fn name(self) -> &'static str {
        Choice::name(&self)
    }
}

/// Which packets between two ports keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Channel,
    All,
    None,
}

/// A place at which the device is watched.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Port {
    /// Its name.
    pub name: String,
    /// Which way it points.
    pub direction: Direction,
    /// What passes it.
    pub carries: Carries,
    /// Whether errors are injected before it.
    pub errors: bool,
    /// The port at which its packets show next.
    pub(crate) to: Option<usize>,
    pub(crate) reverse: Option<usize>,
    /// What its sender must keep to.
    pub(crate) limits: Limits,
}

/// A checked bench file.
#[derive(Clone, Debug)]
pub struct Bench {
    pub(crate) device: Device,
    pub(crate) protocol: Protocol,
    pub(crate) ports: Vec<Port>,
    /// A switch's output for each destination.
    pub(crate) routes: BTreeMap<u16, usize>,
    pub(crate) order: Order,
    pub(crate) cycle_exact: bool,
    pub(crate) latency: u64,
    /// The link ends that are compared flit by flit.
    pub(crate) ends: Vec<End>,
    pub(crate) allocator: Option<AllocatorKeys>,
    pub(crate) waivers: Vec<Waiver>,
    /// The file, for keys that only some readers use.
    pub(crate) settings: Settings,
}

impl Bench {
    /// Reads a bench file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::read(&Layer::file(Level::Scenario, path)?)
    }

    /// Reads the text of one, which messages call `name`. A protocol file is looked for from the
    /// working directory.
    pub fn from_text(name: &str, text: &str) -> Result<Self, Error> {
        Self::read(&Layer::text(Level::Scenario, name, text)?)
    }

    /// The kind of device.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The format of its flits.
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// Its ports, in the file's order. Events name a port by its place here.
    pub fn ports(&self) -> &[Port] {
        &self.ports
    }

    /// The place of the port with this name.
    pub fn port(&self, name: &str) -> Option<usize> {
        self.ports.iter().position(|port| port.name == name)
    }

    /// For an allocator, its number of inputs, which is also that of its outputs.
    pub fn allocator_ports(&self) -> Option<usize> {
        self.allocator.as_ref().map(|keys| keys.ports)
    }

    fn read(layer: &Layer) -> Result<Self, Error> {
        let mut settings = Settings::new(keys::parameters());
        settings.push(layer)?;
        let top = TopKeys::read(&settings)?;
        let folder = layer.place().file().and_then(Path::parent).unwrap_or(Path::new(""));
        let protocol = top.protocol.map(|file| nvlsim_fabric::read_protocol(folder.join(file)));
        let mut bench = Self {
            device: top.device,
            protocol: protocol.transpose()?.unwrap_or_default(),
            ports: Vec::new(),
            routes: BTreeMap::new(),
            order: top.order,
            cycle_exact: top.cycle_exact,
            latency: top.latency,
            ends: Vec::new(),
            allocator: None,
            waivers: Vec::new(),
            settings: settings.clone(),
        };
        let ports = settings.entries("port").into_iter();
        let ports = ports.map(|entry| Ok((entry, PortKeys::read(&entry)?)));
        let ports = ports.collect::<Result<Vec<_>, Error>>()?;
        bench.add_ports(&ports)?;
        bench.pair_ports(&ports)?;
        bench.lay_paths(&ports)?;
        bench.size_links(&ports)?;
        bench.read_allocator()?;
        bench.refuse_idle_keys()?;
        bench.refuse_foreign_signals()?;
        for entry in settings.entries("waiver") {
            bench.waivers.push(bench.waiver(&entry)?);
        }
        Ok(bench)
    }

    /// The port that `key` of `entry` names.
    fn named(&self, entry: &Entry, key: &str, name: &str) -> Result<usize, Error> {
        self.port(name).ok_or_else(|| {
            let like = nearest(name, self.ports.iter().map(|port| port.name.as_str()));
            let remedy = format!("did you mean `{}`?", like.unwrap_or_default());
            entry.error(&[key], format!("no port is named `{name}`"), remedy)
        })
    }

    fn read_allocator(&mut self) -> Result<(), Error> {
        if self.device == Device::Allocator {
            let keys = AllocatorKeys::read(&self.settings)?;
            blocks::Allocator::new(&keys.name, keys.ports, keys.iterations, keys.seed).map_err(
                |refusal| {
                    let is_known = blocks::Allocator::names().any(|name| name == keys.name);
                    let key = if is_known { "allocator.iterations" } else { "allocator.name" };
                    self.settings.error(
                        &[key],
                        "the model has no such allocator",
                        refusal.to_string(),
                    )
                },
            )?;
            self.allocator = Some(keys);
        }
        Ok(())
    }

    /// A key that the file sets must have an effect, or the bench checks less than its author
    /// thinks. Those that only `cycle_exact` reads may stay, so that it is a one-line switch.
    fn refuse_idle_keys(&self) -> Result<(), Error> {
        let has_packets = matches!(self.device, Device::Link | Device::Wire | Device::Switch);
        let is_paired = self.ports.iter().any(|port| port.reverse.is_some());
        let has_flits = self.ports.iter().any(|port| port.carries == Carries::Flits);
        let unpaired = "no port has a `reverse`";
        let keys = [
            ("protocol", has_packets, "this device has no packets"),
            ("link", has_packets, "this device has no links"),
            ("link.vcs", is_paired || has_flits, "no port carries flits or credits"),
            ("link.buffer_flits", is_paired, unpaired),
            ("link.buffer_packets", is_paired, unpaired),
            ("link.shared_flits", is_paired, unpaired),
            ("link.credit_flits", is_paired, unpaired),
            ("link.announces_credits", is_paired, unpaired),
            ("link.replay_flits", is_paired && has_flits, "no flit port has a `reverse`"),
            ("allocator", self.device == Device::Allocator, "the device is not an allocator"),
            (
                "order",
                !matches!(self.device, Device::Wire | Device::Allocator),
                "no packet crosses this device",
            ),
            (
                "latency",
                self.cycle_exact || self.device == Device::Allocator,
                "timing is checked only with `cycle_exact = true`",
            ),
            (
                "cycle_exact",
                self.device != Device::Wire || !self.cycle_exact,
                "a wire has no model",
            ),
        ];
        match keys.iter().find(|(key, acts, _)| !acts && self.settings.is_set_by_user(key)) {
            Some((key, _, why)) => {
                Err(self.settings.error(&[key], format!("has no effect, as {why}"), "remove it"))
            }
            None => Ok(()),
        }
    }

    fn waiver(&self, entry: &Entry) -> Result<Waiver, Error> {
        let WaiverKeys { rule, reason, port, from, to } = WaiverKeys::read(entry)?;
        let cycles = from..=to.unwrap_or(u64::MAX);
        if !rule.is_waivable() {
            return Err(entry.error(&["waiver.rule"], "cannot be waived", "mend the bench"));
        }
        if reason.trim().is_empty() {
            return Err(entry.error(&["waiver.reason"], "is empty", "say why the rule is waived"));
        }
        if cycles.is_empty() {
            return Err(entry.error(&["waiver.to"], "is before `from`", "swap them"));
        }
        port.as_ref().map(|port| self.named(entry, "waiver.port", port)).transpose()?;
        Ok(Waiver { port, cycles, ..Waiver::new(rule, &reason) })
    }
}

/// A port as the file has it.
type Written<'a> = (Entry<'a>, PortKeys);
