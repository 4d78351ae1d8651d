//! Copies between GPUs' memories, checked against the machine and turned into workers' programs.
//!
//! Each GPU holds its own data first, and then a buffer for each source. A copy has no launch cost, and
//! asks for data at the rate of the GPU's flits. Since packets have overheads too, only the links and
//! the limit on requests in flight hold it back.

mod managed;
mod paging;

use std::ops::Range;
use std::sync::Arc;

use nvlsim_link_layer::{Command, MASKED_BYTES, NEAR_ADDRESSES};
use nvlsim_rtl_model::{Random, Rate, Time};
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::{Contents, INPUT, MAX_WORKERS, Move, OUTPUT, Peer, Place, Program, Step};

pub(crate) use self::managed::Managed;
use self::managed::Places;
use crate::Workload;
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

/// A copy from each of some GPUs to each of some others, all at once.
#[derive(Clone, Debug)]
pub struct Copies {
    sources: Vec<u16>,
    destinations: Vec<u16>,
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

/// Adds the keys of managed memory, unless `workload` has some.
pub(super) fn irrelevant(reasons: &mut Reasons, workload: &Workload) {
    if !matches!(workload, Workload::Copy(copies) if copies.managed.is_some()) {
        reasons.add(&["managed"], "only `workload.kind = \"managed\"` reads it");
    }
}

/// The flit rate of a GPU whose links are all like the system's fastest.
fn pace(hardware: &Hardware) -> Rate {
    let flit_times = hardware.links.iter().map(|link| link.params.flit_time());
    let flit_time = flit_times.fold(hardware.link.flit_time(), Time::min);
    let bits = 8.0 * f64::from(hardware.link.flit_bytes * hardware.gpu_links);
    Rate::from_bits_per_second((bits / flit_time.as_us() * 1e6) as u64)
}

impl Copies {
    pub(super) fn new(settings: &Settings, hardware: &Hardware) -> Result<Self, Error> {
        let (ends, gpus) = (SyntheticKeys::read(settings)?, hardware.topology.gpus);
        let listed = |key, list: Option<Vec<u16>>| {
            let list = list.unwrap_or_else(|| (0..gpus).collect());
            let Some(gpu) = list.iter().find(|&&gpu| gpu >= gpus) else { return Ok(list) };
            let remedy = format!("name GPUs from 0 to {}", gpus - 1);
            Err(settings.error(&[key], format!("the system has no gpu{gpu}"), remedy))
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
            pace: pace(hardware),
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
                "a GPU's copy to itself never reaches the fabric".to_owned(),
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
            None => self.total_bytes(),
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

    /// The programs of the workers of `gpu`.
    ///
    /// Several copies take turns, a slice at a time. The workers together have twice a window of
    /// slices open, so the slicing itself never limits them.
    pub(crate) fn programs(&self, gpu: u16) -> Vec<Program> {
        let own = self.buffer(0).start;
        if let Some(managed) = self.managed.as_ref().filter(|_| gpu == self.destinations[0]) {
            // The kernel's GPU has no data of its own, and its results take the place of that.
            let home = Place::at(Peer::Gpu(self.sources[0]), own);
            let places = Places { home, migrated: self.buffer(1).start, results: own };
            return managed.programs(gpu, places, self.pace);
        }
        let places = |(source, destination, landing)| match self.direction {
            Direction::Write => (source == gpu)
                .then(|| [Place::local(own), Place::at(Peer::Gpu(destination), landing)]),
            Direction::Read | Direction::Chase => (destination == gpu)
                .then(|| [Place::at(Peer::Gpu(source), own), Place::local(landing)]),
        };
        let mut copies: Vec<[Place; 2]> = self.pairs().filter_map(places).collect();
        // GPUs start with different peers, or they would all meet at the first.
        let turn = usize::from(gpu).checked_rem(copies.len()).unwrap_or(0);
        copies.rotate_left(turn);
        let (workers, slice) = match (self.direction, copies.len()) {
            (Direction::Chase, _) => (1, self.packet_bytes),
            (_, 1) => (1, self.bytes),
            _ => (
                WORKERS,
                (2 * self.window_bytes / WORKERS).next_multiple_of(PAGE_BYTES).max(PAGE_BYTES),
            ),
        };
        let (bytes, count, copies) = (self.bytes, copies.len() as u64, Arc::new(copies));
        let (slices, pace) = (count * bytes.div_ceil(slice), self.pace);
        let program = |worker| -> Program {
            let copies = Arc::clone(&copies);
            Box::new((worker..slices).step_by(workers as usize).map(move |number| {
                let offset = number / count * slice;
                let [from, to] = copies[(number % count) as usize].map(|mut place| {
                    place.address += offset;
                    place
                });
                Step::Move(Move::new(slice.min(bytes - offset), pace, from, to))
            }))
        };
        (0..workers.min(slices)).map(program).collect()
    }

    /// Its requests, and their response.
    fn commands(&self) -> (&'static [Command], Command) {
        match self.direction {
            Direction::Write => (&[Command::Write, Command::StreamWrite], Command::WriteAck),
            Direction::Read | Direction::Chase => (&[Command::Read], Command::ReadResponse),
        }
    }

    /// The most flits in any of its packets.
    pub(super) fn longest_packet(&self, hardware: &Hardware) -> u16 {
        let (requests, response) = self.commands();
        let flits = |command, bytes| {
            hardware.gpu.format.access(command, self.end() - PAGE_BYTES, bytes).flits()
        };
        let ragged = self.packet_bytes.min(MASKED_BYTES) - 1;
        let request = flits(requests[0], self.packet_bytes).max(flits(requests[0], ragged));
        request.max(flits(response, if response.acknowledges() { 1 } else { self.packet_bytes }))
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
        needs.add_commands(self.commands().0);
        match self.direction {
            Direction::Write => needs.add_requests(&self.sources, &self.destinations, 0),
            _ => needs.add_requests(&self.destinations, &self.sources, 0),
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
        let writes_by_engine = is_engine && self.direction == Direction::Write;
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
