//! The checked configuration: settings turned into the model's parameters, or refused with a reason.

pub(crate) mod collective;
mod endpoint;
mod faults;
mod hardware;
mod link;
mod open;
mod outside;
mod protocol;
mod reasons;
mod reduction;
mod routing;
mod switch;
mod topology;
mod ucie;
pub(crate) mod workload;

use std::collections::BTreeSet;
use std::sync::Arc;

use nvlsim_link_layer::Ordering;
use nvlsim_rtl_model::{Random, SpareThreads};
use nvlsim_settings::{Error, Expectation, Layer, Placed, Scope, Settings, Value, Warning};
use nvlsim_traffic::Tamper;

pub(crate) use self::hardware::Hardware;
pub(crate) use self::link::Link;
pub(crate) use self::reasons::Reasons;
pub(crate) use self::topology::foreign_keys as foreign_topology_keys;
use crate::keys::link::OverrideKeys;
use crate::keys::{KernelKeys, Top};
use crate::routing::{Needs, Plan, Rules};
use crate::{Checker, Policies, Preset, Workload};

/// A scenario that has been checked, and can be built.
#[derive(Clone)]
pub struct Config {
    pub(crate) settings: Settings,
    preset: Option<Preset>,
    /// Keys and tables that cannot affect this run, each with the reason.
    irrelevant: Reasons,
    pub(crate) seed: u64,
    pub(crate) kernel: KernelKeys,
    pub(crate) threads: SpareThreads,
    pub(crate) hardware: Hardware,
    pub(crate) workload: Workload,
    pub(crate) needs: Needs,
    pub(crate) rules: Rules,
    /// The routes that the run starts on.
    pub(crate) plan: Plan,
    pub(crate) check: bool,
    /// What judges the operations of a live fabric.
    pub(crate) checker: Option<Arc<dyn Checker>>,
    /// Whether its report lists the links and the counters.
    pub(crate) lists_parts: bool,
    /// Each with its GPU.
    pub(crate) tampers: Vec<(u16, Tamper)>,
}

impl Config {
    pub(crate) fn new(
        mut settings: Settings,
        preset: Option<Preset>,
        policies: &Policies,
    ) -> Result<Self, Error> {
        let top = Top::read(&settings)?;
        if top.system.is_none() && !settings.is_set_by_user("topology") {
            let remedy =
                "add `system = \"dgx-h100\"` or pass --system; `nvlsim systems` lists the presets";
            return Err(settings.error(&["system"], "is required but not set", remedy));
        }
        let file = protocol::settle(&mut settings)?;
        Self::check(settings, preset, policies, top.seed)
            .map_err(|error| protocol::blame(file.as_ref(), error))
    }

    fn check(
        settings: Settings,
        preset: Option<Preset>,
        policies: &Policies,
        seed: u64,
    ) -> Result<Self, Error> {
        let mut hardware = Hardware::new(&settings, policies)?;
        // Faults come first, so that a collective is laid on the links that are up.
        let tampers = faults::read(&settings, &mut hardware)?;
        let (workload, check) = Workload::new(&settings, &hardware, policies)?;
        let needs = workload.needs(&hardware);
        protocol::check(&settings, &hardware, (&workload, &needs))?;
        outside::build(&settings, &mut hardware, &needs)?;
        outside::check_ports(&settings, &hardware)?;
        ucie::build(&settings, &mut hardware)?;
        let flits = workload.longest_packet(&hardware) + protocol::extra_flits(&hardware, &needs);
        outside::check_room_for(&settings, (&hardware, &needs), flits)?;
        hardware.check_room_for(&settings, flits, workload.size_keys())?;

        switch::fit_to_traffic(&mut hardware, needs.has_responses());
        hardware.gpu.answers_in_kind = needs.starts_in_second_set();

        if !check {
            faults::refuse_tampers(&settings)?;
        }
        let rules = routing::rules(&settings, &hardware)?;
        let plan = routing::plan(&settings, &hardware, (&workload, &needs), &rules)?;
        Ok(Self {
            irrelevant: irrelevant(&settings, &hardware, (&workload, &needs), check),
            needs,
            rules,
            plan,
            seed,
            kernel: KernelKeys::read(&settings)?,
            threads: SpareThreads::default(),
            settings,
            preset,
            hardware,
            workload,
            check,
            checker: None,
            lists_parts: true,
            tampers,
        })
    }

    /// The same run with `workload.exact` set by the flag `--exact`.
    #[must_use]
    pub fn exact(mut self) -> Self {
        Layer::flag("--exact", "workload.exact", "true")
            .and_then(|layer| self.settings.push(&layer))
            .expect("the key is a flag");
        self
    }

    /// The same run, whose report leaves out the links, the counters and the buffers' occupancy, unless
    /// there is an `[expect]` that may name them. On a large system they cost more than a short run.
    #[must_use]
    pub fn brief(self) -> Self {
        Self { lists_parts: !self.expectations().is_empty(), ..self }
    }

    /// The same run, which may borrow `threads` beside its caller's. That changes no result.
    #[must_use]
    pub fn with_threads(self, threads: &SpareThreads) -> Self {
        Self { threads: threads.clone(), ..self }
    }

    /// The run's seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// What the run does. [`Workload::main`] leaves out any background.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// Whether its data is to be checked.
    pub fn is_checked(&self) -> bool {
        self.check
    }

    /// Which packets its spray and its network deliver in order.
    pub fn order(&self) -> Ordering {
        let cluster = self.hardware.cluster.as_ref();
        if self.hardware.topology.has_outside() && cluster.is_some_and(|it| it.reorders()) {
            return Ordering::None;
        }
        self.hardware.sprayer(0, 1, Random::new(self.seed, "order")).keeps()
    }

    /// The system, as the scenario names it.
    pub fn system(&self) -> Option<String> {
        Top::read(&self.settings).ok()?.system
    }

    /// The numbers of GPUs, and of NVLink's switches and links.
    pub fn parts(&self) -> [usize; 3] {
        let topology = &self.hardware.topology;
        [topology.gpus.into(), topology.switches.into(), topology.nvlinks]
    }

    /// One for each setting of the user's that cannot affect this run.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings: Vec<Warning> = self
            .irrelevant
            .0
            .iter()
            .flat_map(|(key, reason)| self.settings.unused(key, reason))
            .collect();
        warnings.extend(self.workload.warnings(&self.settings));
        for list in ["fault", "link.override"] {
            let reason = "a later list replaces the system's; repeat this entry there to keep it";
            warnings.extend(self.settings.replaced(list, reason));
        }
        for entry in self.settings.entries("link.override") {
            let target = OverrideKeys::read(&entry).map(|keys| keys.target).unwrap_or_default();
            let sockets = self.hardware.topology.find_sockets(&target).unwrap_or_default();
            let links: Vec<_> =
                sockets.iter().map(|socket| &self.hardware.links[socket.link].params).collect();
            warnings.extend(
                link::irrelevant(&links)
                    .0
                    .iter()
                    .filter_map(|(key, reason)| entry.unused(key, reason)),
            );
        }
        let mut told = BTreeSet::new();
        warnings.retain(|warning| told.insert((warning.key.clone(), warning.place.to_string())));
        warnings
    }

    /// The configuration as a scenario that needs no other file but a trace, with each value's origin.
    pub fn show(&self) -> String {
        let system = self.preset.map(|preset| format!("system = \"{}\"\n", preset.name));
        let settings = workload::trace::with_absolute_paths(&self.settings);
        // The host may be what makes the wiring valid, even in a run that sends nothing through it.
        let is_shown = |key: &str| match key {
            _ if is_outside(key) && self.settings.is_set_by_user(key) => true,
            "host.kind" => self.hardware.topology.has_outside(),
            _ => key != "system" && self.applies(key),
        };
        system.unwrap_or_default() + &settings.show(is_shown)
    }

    /// The values that decide the result. How the kernel runs is not among them.
    pub fn to_json(&self) -> serde_json::Value {
        self.settings.to_json(|key| self.decides_result(key))
    }

    /// The same values but for `[expect]`, each with its place and a key such as `link.lanes` or
    /// `fault[1].at`.
    pub fn values(&self) -> Vec<Placed<Value>> {
        self.settings.values(|key| self.decides_result(key))
    }

    fn decides_result(&self, key: &str) -> bool {
        self.applies(key)
            && (key != "host.kind" || self.hardware.topology.has_outside())
            && !(key.starts_with("gpu.") && self.ignores(key).is_some())
            && !matches!(key, "kernel.schedule" | "kernel.shuffle" | "kernel.partitions")
    }

    /// Text that differs between any two configurations whose reports can differ. The contents
    /// of the files that it names are part of it.
    pub fn identity(&self) -> String {
        let values = self.settings.to_json(|key| key != "system" && is_of_run(key));
        let digest = if let Workload::Graph(it) = self.workload.main() { it.digest } else { None };
        digest.map_or_else(|| values.to_string(), |digest| format!("{values} {digest:032x}"))
    }

    /// Why no value of `key` could affect this run, if that is known.
    pub fn ignores(&self, key: &str) -> Option<&'static str> {
        let covers = |table: &str| {
            key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.irrelevant.0.iter().find(|(table, _)| covers(table)).map(|&(_, reason)| reason)
    }

    /// Whether any link has errors or faults.
    pub(crate) fn has_link_trouble(&self) -> bool {
        self.hardware.links.iter().any(|it| link::has_trouble(&it.params))
    }

    pub(crate) fn expectations(&self) -> Vec<Placed<Expectation>> {
        self.settings.expectations("expect")
    }

    /// Leaves out the keys of other kinds of workload and of wiring.
    fn applies(&self, key: &str) -> bool {
        let has_kinds = key.starts_with("workload.") || key.starts_with("topology.");
        let is_of_model = ["model.", "parallel.", "managed."].iter().any(|it| key.starts_with(it));
        is_of_run(key)
            && !(has_kinds && self.irrelevant.0.iter().any(|(other, _)| other == key))
            && !(key.starts_with("cluster.") && self.hardware.cluster.is_none())
            && !(key.starts_with("collective.network.") && self.hardware.cluster.is_none())
            && !((is_of_model || is_outside(key)) && self.ignores(key).is_some())
    }
}

/// Whether `key` describes something beyond NVLink, and so is left out of a run that ignores it.
fn is_outside(key: &str) -> bool {
    matches!(
        key.split('.').next(),
        Some("host" | "pcie" | "socket_link" | "c2c" | "cxl" | "nvme" | "ucie")
    )
}

/// The other tables tell a command what to do with runs.
fn is_of_run(key: &str) -> bool {
    !matches!(key.split('.').next(), Some("sweep" | "snapshot"))
}

fn irrelevant(
    settings: &Settings,
    hardware: &Hardware,
    (workload, needs): (&Workload, &Needs),
    check: bool,
) -> Reasons {
    let mut reasons = link::irrelevant(
        &hardware.links[..hardware.topology.nvlinks]
            .iter()
            .map(|link| &link.params)
            .collect::<Vec<_>>(),
    );
    switch::irrelevant(&mut reasons, hardware, needs.has_responses());
    endpoint::irrelevant(&mut reasons, hardware, needs);
    reduction::irrelevant(&mut reasons, settings, hardware, (workload, needs));
    routing::irrelevant(&mut reasons, settings, hardware, needs);
    crate::outside::cluster::irrelevant(&mut reasons, settings, hardware);
    outside::irrelevant(&mut reasons, (settings, hardware), needs);
    crate::outside::technology::irrelevant(&mut reasons, hardware);
    ucie::irrelevant(&mut reasons, hardware);
    crate::outside::roce::irrelevant(&mut reasons, settings, hardware);
    workload.irrelevant(&mut reasons, check);
    workload::copy::unread::add(&mut reasons, (settings, hardware), (workload, needs));
    if hardware.cluster.is_none() {
        reasons.add(&["collective.network"], "there is only one node");
    }
    protocol::keep_relevant(&mut reasons, settings);
    reasons
}

pub(crate) fn require_power_of_two(scope: &impl Scope, key: &str, value: u32) -> Result<(), Error> {
    if value.is_power_of_two() {
        return Ok(());
    }
    let above = value.next_power_of_two();
    Err(scope.error(
        &[key],
        format!("{value} is not a power of two"),
        format!("use {} or {above}", above / 2),
    ))
}
