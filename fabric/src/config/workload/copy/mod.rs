//! Copies between the memories of GPUs and devices, checked against the machine and turned into workers' programs.
//!
//! Each of them holds its own data first, and then a buffer for each source. A copy has no launch cost, and
//! asks for data at the rate of the GPU's flits. Since packets have overheads too, only the links and
//! the limit on requests in flight hold it back.

mod devices;
mod managed;
mod op;
mod paging;
mod programs;
pub(in crate::config) mod unread;
mod way;

use std::ops::Range;
use std::sync::Arc;

use nvlsim_link_layer::{Command, MASKED_BYTES, NEAR_ADDRESSES};
use nvlsim_rtl_model::{Random, Rate};
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::{Contents, INPUT, MAX_WORKERS, OUTPUT, Storage};
use nvlsim_workload::Endpoint;

pub(crate) use self::managed::Managed;
use crate::config::{Hardware, Reasons};
use crate::keys::collective::CollectiveKeys;
use crate::keys::endpoint::OverheadKeys;
use crate::keys::managed::{ManagedKeys, Policy};
use crate::keys::workload::copy::{CopyKeys, Direction, Engine};
use crate::keys::workload::{SyntheticKeys, WorkloadKeys, WorkloadKind};
use crate::routing::Needs;

/// The keys that it shares with other workloads.
pub(super) const BORROWED_KEYS: [&str; 3] =
    ["workload.size", "workload.sources", "workload.destinations"];
/// Buffers start on a page, and so on a packet's boundary.
const PAGE_BYTES: u64 = 4096;
/// Copies up to this size are checked unless the scenario says otherwise.
const CHECKED_BY_DEFAULT: u64 = 1 << 20;
/// A checked run keeps all that it copies in the host's memory.
const MAX_CHECKED_BYTES: u64 = 16 << 30;
/// The workers that can reach other GPUs.
const WORKERS: u64 = MAX_WORKERS as u64 / 2;

/// What sets the size of a run's accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::config) enum Requester {
    CopyEngine,
    LoadsAndStores,
    PointerChase,
}

impl Requester {
    pub(in crate::config) fn of(settings: &Settings) -> Result<Self, Error> {
        // A missing kind is reported later, with the workload.
        match WorkloadKeys::read(settings).map(|keys| keys.kind) {
            Ok(WorkloadKind::Copy) => {}
            Ok(WorkloadKind::Managed) if ManagedKeys::read(settings)?.policy != Policy::Direct => {
                return Ok(Self::CopyEngine);
            }
            _ => return Ok(Self::LoadsAndStores),
        }
        let keys = CopyKeys::read(settings)?;
        Ok(match (keys.direction, keys.engine) {
            (Direction::Chase, _) => Self::PointerChase,
            (_, Engine::Copy) => Self::CopyEngine,
            (_, Engine::Sm) => Self::LoadsAndStores,
        })
    }
}

/// A copy from each of some GPUs or devices to each of some others, all at once.
#[derive(Clone, Debug)]
pub struct Copies {
    sources: Vec<u16>,
    destinations: Vec<u16>,
    /// The ids from this one on are devices'.
    gpus: u16,
    /// The work of each drive, if the sources or the destinations are drives.
    pub(crate) drives: Vec<Arc<Storage>>,
    /// The size of each.
    pub(crate) bytes: u64,
    direction: Direction,
    requester: Requester,
    /// Whether `endpoint.overhead.copy` is set.
    has_own_overhead: bool,
    packet_bytes: u64,
    /// The data that one GPU may have in flight.
    window_bytes: u64,
    pace: Rate,
    /// What the one destination reads of the one source's data, if that is managed memory.
    pub(crate) managed: Option<Arc<Managed>>,
}

impl Copies {
    pub(super) fn new(settings: &Settings, hardware: &Hardware) -> Result<Self, Error> {
        let (ends, gpus) = (SyntheticKeys::read(settings)?, hardware.topology.gpus);
        let listed = |key, list: Option<Vec<Endpoint>>| {
            let Some(list) = list else { return Ok((0..gpus).collect()) };
            let ids = list.iter().map(|it| way::find(hardware, it)).collect::<Result<Vec<_>, _>>();
            ids.map_err(|(problem, remedy)| settings.error(&[key], problem, remedy))
        };
        let Some(bytes @ 1..) = CollectiveKeys::read(settings)?.size else {
            return Err(settings.error(
                &["workload.size", "workload.kind"],
                "a copy needs a size of a byte or more",
                "give one, such as \"64MiB\"",
            ));
        };
        let packet_bytes = hardware.gpu.access_bytes;
        let is_managed = WorkloadKeys::read(settings)?.kind == WorkloadKind::Managed;
        let mut copies = Self {
            sources: listed("workload.sources", ends.sources)?,
            destinations: listed("workload.destinations", ends.destinations)?,
            gpus,
            drives: Vec::new(),
            bytes,
            direction: if is_managed {
                Direction::Read
            } else {
                CopyKeys::read(settings)?.direction
            },
            requester: Requester::of(settings)?,
            has_own_overhead: OverheadKeys::read(settings)?.copy.is_some(),
            packet_bytes,
            window_bytes: packet_bytes * u64::from(hardware.gpu.requests_in_flight),
            pace: Rate::from_bits_per_second(0),
            managed: None,
        };
        let lists = [("sources", &copies.sources), ("destinations", &copies.destinations)];
        if let Some((key, _)) = lists.iter().find(|(_, list)| is_managed && list.len() > 1) {
            return Err(settings.error(
                &[&format!("workload.{key}"), "workload.kind"],
                "managed memory lies in one place, and one GPU reads it",
                "name one of each, as in `sources = 1` and `destinations = 0`",
            ));
        }
        copies.check_fit(settings, hardware)?;
        copies.pace = way::pace(hardware, copies.pairs().map(|(from, to, _)| [from, to]));
        copies.plan_devices(settings, hardware, is_managed)?;
        if is_managed {
            copies.managed = Some(Arc::new(Managed::new(settings, bytes)?));
        }
        Ok(copies)
    }

    fn check_fit(&self, settings: &Settings, hardware: &Hardware) -> Result<(), Error> {
        let buffers = 1 + self.sources.len() as u64;
        let most =
            ((INPUT.end - OUTPUT.start) / buffers / PAGE_BYTES * PAGE_BYTES).min(NEAR_ADDRESSES);
        let (keys, problem, remedy) = if self.pairs().next().is_none() {
            (
                ["workload.destinations", "workload.sources"],
                "an end's copy to itself never reaches the fabric".to_owned(),
                "name another GPU".to_owned(),
            )
        } else if self.bytes > most {
            (
                ["workload.size", "workload.sources"],
                format!("{buffers} buffers of {} bytes do not fit a GPU's memory", self.bytes),
                format!("copy at most {most} bytes"),
            )
        } else if hardware.link.vcs < 2 {
            (
                ["switch.vcs", "workload.kind"],
                "a copy's requests and responses could deadlock on one virtual channel".to_owned(),
                "set `switch.vcs` to 2 or more, or use a system such as dgx-h100".to_owned(),
            )
        } else if self.packet_bytes > hardware.max_payload.into() {
            (
                [self.size_keys()[0], "link.max_payload"],
                format!(
                    "{} bytes do not fit a payload of {}",
                    self.packet_bytes, hardware.max_payload
                ),
                format!("raise `link.max_payload` or change `{}`", self.size_keys()[0]),
            )
        } else {
            return Ok(());
        };
        Err(settings.error(&keys, problem, remedy))
    }

    /// Whether it is checked, given what `workload.check` says.
    pub(super) fn is_checked(
        &self,
        settings: &Settings,
        check: Option<bool>,
    ) -> Result<bool, Error> {
        let fits = self.total_bytes() <= MAX_CHECKED_BYTES;
        if check == Some(true) && !fits {
            return Err(settings.error(
                &["workload.check", "workload.size"],
                format!("checking would hold more than {} GiB of data", MAX_CHECKED_BYTES >> 30),
                "check a smaller size; timing is the same without checking",
            ));
        }
        Ok(check.unwrap_or(fits && self.bytes <= CHECKED_BY_DEFAULT))
    }

    /// Each copy's source and destination, and where its data lands.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (u16, u16, u64)> {
        self.sources.iter().enumerate().flat_map(move |(place, &source)| {
            let others = self.destinations.iter().filter(move |&&gpu| gpu != source);
            others.map(move |&destination| (source, destination, self.buffer(place + 1).start))
        })
    }

    pub(crate) fn total_bytes(&self) -> u64 {
        self.pairs().count() as u64 * self.bytes
    }

    /// The data that all workers move, each time that they move it.
    pub(crate) fn moved_bytes(&self) -> u64 {
        match &self.managed {
            Some(it) => it.migrated_bytes() + it.touched_bytes(),
            None if self.drives.is_empty() => self.total_bytes(),
            None => self.drives.iter().map(|it| it.moved_bytes()).sum(),
        }
    }

    /// If it is a chase, the most loads that a GPU makes one after another.
    pub(crate) fn dependent_loads(&self) -> Option<u64> {
        let sources = |gpu| self.sources.iter().filter(|&source| source != gpu).count() as u64;
        let most = self.destinations.iter().map(sources).max()?;
        (self.direction == Direction::Chase).then(|| most * self.bytes.div_ceil(self.packet_bytes))
    }

    /// A GPU's own data is in buffer 0.
    pub(crate) fn buffer(&self, number: usize) -> Range<u64> {
        let stride = self.bytes.next_multiple_of(PAGE_BYTES);
        let start = OUTPUT.start + number as u64 * stride;
        start..start + stride
    }

    /// The end of the last buffer.
    pub(crate) fn end(&self) -> u64 {
        self.buffer(self.sources.len()).end
    }

    /// The own data of `gpu`. It differs by seed, GPU and address, so that a misplaced byte shows.
    pub(crate) fn contents(seed: u64, gpu: u16) -> Contents {
        let key = Random::new(seed, &format!("gpu{gpu}.copy")).bits();
        Arc::new(move |offset, bytes| {
            let words =
                (offset / 8..).flat_map(|word| Random::new(key ^ word, "").bits().to_le_bytes());
            bytes.iter_mut().zip(words.skip(offset as usize % 8)).for_each(|(byte, it)| *byte = it);
        })
    }

    /// Whether the source makes the requests of a copy without a drive. A memory never makes any.
    fn writes(&self, source: u16, destination: u16) -> bool {
        source < self.gpus && (destination >= self.gpus || self.direction == Direction::Write)
    }

    /// Whether anything stores, and whether anything loads.
    fn stores_and_loads(&self) -> [bool; 2] {
        let Some(storage) = self.drives.first() else {
            let any = |writes| self.pairs().any(|(from, to, _)| self.writes(from, to) == writes);
            return [true, false].map(any);
        };
        [self.bounces() || !storage.drive.is_written, self.bounces() || storage.drive.is_written]
    }

    /// Whether a drive's data bounces through a CPU's memory.
    pub(crate) fn bounces(&self) -> bool {
        self.drives.iter().flat_map(|it| &it.files).any(|file| file.bounce.is_some())
    }

    /// Each kind of its requests, and their response.
    fn commands(&self) -> impl Iterator<Item = (&'static [Command], Command)> {
        let kinds: [(&[_], _); 2] = [
            (&[Command::Write, Command::StreamWrite], Command::WriteAck),
            (&[Command::Read], Command::ReadResponse),
        ];
        kinds.into_iter().zip(self.stores_and_loads()).filter_map(|(it, has)| has.then_some(it))
    }

    /// The most flits in any of its packets.
    pub(super) fn longest_packet(&self, hardware: &Hardware) -> u16 {
        let flits = |command, bytes| {
            hardware.gpu.format.access(command, self.end() - PAGE_BYTES, bytes).flits()
        };
        let ragged = self.packet_bytes.min(MASKED_BYTES) - 1;
        let longest = |(requests, response): (&[Command], Command)| {
            let request = flits(requests[0], self.packet_bytes).max(flits(requests[0], ragged));
            let answered = if response.acknowledges() { 1 } else { self.packet_bytes };
            request.max(flits(response, answered))
        };
        self.commands().map(longest).max().unwrap_or(1)
    }

    /// The keys that set the length of its packets.
    pub(super) fn size_keys(&self) -> &'static [&'static str] {
        match self.requester {
            Requester::CopyEngine => &["endpoint.copy_bytes"],
            Requester::LoadsAndStores => &["endpoint.access_bytes"],
            Requester::PointerChase => &["workload.direction"],
        }
    }

    /// Adds what it asks of the fabric.
    pub(super) fn add_needs(&self, needs: &mut Needs) {
        self.commands().for_each(|(requests, _)| needs.add_commands(requests));
        if !self.drives.is_empty() {
            let requests = self.drives.iter().flat_map(|it| it.requests());
            return requests.for_each(|(from, to)| needs.add_requests(&[from], &[to], 0));
        }
        let kinds = |ids: &[u16]| -> [Vec<u16>; 2] {
            <[_; 2]>::from(ids.iter().partition(|&&id| id < self.gpus))
        };
        for sources in kinds(&self.sources).iter().filter(|it| !it.is_empty()) {
            for destinations in kinds(&self.destinations).iter().filter(|it| !it.is_empty()) {
                match self.writes(sources[0], destinations[0]) {
                    true => needs.add_requests(sources, destinations, 0),
                    false => needs.add_requests(destinations, sources, 0),
                }
            }
        }
    }

    /// Adds the keys of the engine that it does not use.
    pub(super) fn irrelevant(&self, reasons: &mut Reasons) {
        if let Some(managed) = &self.managed {
            managed.irrelevant(reasons);
            reasons.add_all(&CopyKeys::parameters(), "`managed.policy` says what moves the data");
        }
        let mut unless = |applies: bool, key: &str, reason| {
            if !applies {
                reasons.add(&[key], reason);
            }
        };
        let is_engine = self.requester == Requester::CopyEngine;
        let writes_by_engine = is_engine && self.stores_and_loads()[0];
        let joins_gpus = self.pairs().any(|(from, to, _)| from.max(to) < self.gpus);
        unless(
            joins_gpus || self.direction == Direction::Chase,
            "workload.direction",
            "a device settles which end makes the requests",
        );
        unless(self.direction != Direction::Chase, "workload.engine", "a chase is made of loads");
        unless(is_engine, "endpoint.copy_bytes", "this copy does not use the copy engine");
        unless(writes_by_engine, "endpoint.overhead.copy", "no copy engine writes in this run");
        unless(
            !(writes_by_engine && self.has_own_overhead),
            "endpoint.overhead.write",
            "`endpoint.overhead.copy` takes its place",
        );
        unless(
            self.requester == Requester::LoadsAndStores,
            "endpoint.access_bytes",
            "it does not size this copy's packets",
        );
    }
}
