//! The ends of one copy: which they are, and which of them moves the data.

use nvlsim_rtl_model::{Rate, Time};
use nvlsim_traffic::Drive;
use nvlsim_traffic::collective::Mover;
use nvlsim_workload::Endpoint;

use crate::config::{Hardware, Link};
use crate::keys::devices::NvmeKeys;
use crate::outside::Reach;
use crate::topology::Role;

/// A problem and its remedy.
pub(in crate::config) type Refusal = (String, String);

/// The id of `endpoint`.
pub(in crate::config) fn find(hardware: &Hardware, endpoint: &Endpoint) -> Result<u16, Refusal> {
    let (outside, name) = (&hardware.outside, endpoint.to_string());
    outside.find_endpoint(&name).ok_or_else(|| {
        let has = outside.census.ranges().find(|(role, _)| name.starts_with(role.name()));
        let remedy = match (endpoint, has) {
            (Endpoint::Gpu(_), _) => format!("name GPUs from 0 to {}", hardware.topology.gpus - 1),
            (_, Some((_, names))) => format!("it has {names}"),
            _ if name.starts_with("nvme") => "add some with `nvme.drives`".to_owned(),
            _ if name.starts_with("cxl") => "add some with `cxl.devices`".to_owned(),
            _ => "describe its hosts in [host], or use a system such as dgx-h100".to_owned(),
        };
        (format!("the system has no {name}"), remedy)
    })
}

/// How a copy between a device and another endpoint is made.
#[derive(Clone, Copy, Debug)]
pub(in crate::config) struct Way {
    pub(in crate::config) mover: Mover,
    /// The CPU's memory that a drive's data bounces through.
    pub(in crate::config) bounce: Option<u16>,
}

impl Way {
    /// `None` between two GPUs, of which either may move the data.
    pub(in crate::config) fn of(
        hardware: &Hardware,
        nvme: &NvmeKeys,
        [from, to]: [u16; 2],
    ) -> Result<Option<Self>, Refusal> {
        let outside = &hardware.outside;
        if from.max(to) < hardware.topology.gpus {
            return Ok(None);
        }
        let [source, destination] = [from, to].map(|id| outside.endpoint(id));
        if outside.reach(from, to) == Reach::None {
            let remedy = "a device serves only its own host; name one of that".to_owned();
            return Err((format!("{source} and {destination} are not in one host"), remedy));
        }
        let mover = match (source.role(), destination.role()) {
            (Some(Role::Nvme), Some(Role::Nvme)) => None,
            (Some(Role::Nvme), _) => Some(Mover::Drive(drive(nvme, false))),
            (_, Some(Role::Nvme)) => Some(Mover::Drive(drive(nvme, true))),
            (None, _) => Some(Mover::Source),
            (_, None) => Some(Mover::Destination),
            _ => None,
        };
        let mover = mover.ok_or_else(|| {
            let remedy = "a copy needs a GPU at one end, or one drive".to_owned();
            (format!("nothing moves data from {source} to {destination}"), remedy)
        })?;
        let bounces = matches!(mover, Mover::Drive(_)) && !nvme.gpudirect;
        let gpu = [source, destination].into_iter().find(|it| bounces && it.role().is_none());
        Ok(Some(Self { mover, bounce: gpu.and_then(|gpu| outside.cpu_of(gpu)) }))
    }
}

fn drive(keys: &NvmeKeys, is_written: bool) -> Drive {
    let media = match is_written {
        true => (keys.write_rate, keys.write_latency),
        false => (keys.read_rate, keys.read_latency),
    };
    let mut drive = Drive::new(is_written, media, (keys.queue_depth, keys.block_bytes.into()));
    drive.bounce_latency = keys.bounce_latency;
    drive
}

/// How fast an engine asks for data: at the flit rate of a GPU whose links are all like the system's
/// fastest, or at that of the fastest link outside if any of `pairs` goes there and that is more.
pub(in crate::config) fn pace(
    hardware: &Hardware,
    mut pairs: impl Iterator<Item = [u16; 2]>,
) -> Rate {
    let rate = |links: u32, flit_time: Time| {
        let bits = 8.0 * f64::from(hardware.link.flit_bytes * links);
        Rate::from_bits_per_second((bits / flit_time.as_us() * 1e6) as u64)
    };
    let flit_time = |link: &Link| link.params.flit_time();
    let fastest = hardware.links.iter().map(flit_time).fold(hardware.link.flit_time(), Time::min);
    let leaves = pairs.any(|[a, b]| hardware.outside.reach(a, b) != Reach::NvLink);
    let cables = hardware.outside.cables.iter().filter(|_| leaves);
    cables.map(|it| rate(1, flit_time(&it.link))).fold(rate(hardware.gpu_links, fastest), Rate::max)
}
