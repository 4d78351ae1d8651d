//! Turns one of a log's runs into the model's: what it was, on which system, and which rows count.

use nvlsim::{Error, Scenario};
use nvlsim_fabric::Config;
use nvlsim_import::nccl_tests::{Row, Run};
use nvlsim_traffic::collective::Kind;

use super::comparison::Reading;
use super::inference::{self, Doubt};
use super::nodes::Spread;
use super::{Args, Failure, note};
use crate::cli::options::set_by_flags;

/// The rows of a run that are to be simulated.
pub(super) struct Plan<'a> {
    pub(super) reading: Reading,
    pub(super) kind: Kind,
    pub(super) rows: Vec<&'a Row>,
    scenario: Scenario,
    /// The number of nodes and their network, if there are several.
    cluster: Option<(u16, String)>,
}

/// Why a run has no plan.
pub(super) enum Obstacle {
    /// The model has nothing to set beside it. The log's other runs go ahead.
    Beyond(String),
    BadInput(Failure),
}

impl<F: Into<Failure>> From<F> for Obstacle {
    fn from(failure: F) -> Self {
        Self::BadInput(failure.into())
    }
}

impl<'a> Plan<'a> {
    /// `number` is the run's place in the log that errors call `log`.
    pub(super) fn new(
        args: &Args,
        log: &str,
        number: usize,
        run: &'a Run,
    ) -> Result<Self, Obstacle> {
        let line = run.rows[0].head.line;
        let place = format!("{log}:{line}: run {number}");
        let doubt = |(problem, remedy): Doubt| Failure::bad_input(&place, &problem, remedy);
        let beyond = |problem: String, remedy: &str| {
            Err(Obstacle::Beyond(format!("{place}: {problem}\nhelp: {remedy}")))
        };
        let is_modelled = |test: &&String| Kind::ALL.iter().any(|it| it.test_name() == *test);
        if let Some(test) =
            run.test.as_ref().filter(|it| !is_modelled(it) && args.collective.is_none())
        {
            return beyond(
                format!("{test} is not modelled"),
                "if the table is another test's, pass --collective",
            );
        }
        if run.has_groups {
            return beyond(
                "its ranks run in several groups at once".into(),
                "measure without NCCL_TESTS_SPLIT",
            );
        }
        let (kind, gpus) =
            inference::collective(run, args.collective, args.ngpus).map_err(doubt)?;
        if gpus.value < 2 {
            return beyond(
                "it has one GPU, and so uses no link".into(),
                "measure two GPUs or more",
            );
        }

        let mut scenario = args.overrides.on_file(None)?;
        let mut system_from = "--system".to_owned();
        if !args.overrides.names_a_system() {
            let found = inference::system(run).map_err(|(problem, remedy)| {
                doubt((format!("{} on {} GPUs: {problem}", kind.value.name(), gpus.value), remedy))
            })?;
            scenario = scenario.set_by_flag(&place, "system", found)?;
            system_from =
                format!("the device {:?}", run.devices.first().map_or("", String::as_str));
        }
        let machine =
            scenario.clone().set_by_flag("validate", "workload.kind", "idle")?.resolve()?;
        let (system, present) = (machine.system().unwrap_or_default(), machine.parts()[0] as u16);
        let hosts = if args.one_node { 1 } else { run.hosts.len() };
        let per_node = present / machine.nodes();
        let spread = match Spread::new(gpus.value, hosts, per_node) {
            Ok(spread) if spread.nodes > 1 && args.one_node => {
                return beyond(
                    format!("it has {} GPUs, and one node of {system} has {per_node}", gpus.value),
                    "leave out --one-node, or name a larger system with --system",
                );
            }
            Ok(spread) => spread,
            Err(problem) => {
                return beyond(
                    format!("{problem} of {system}"),
                    "measure as many GPUs on each node; if the hosts are containers on one, pass --one-node",
                );
            }
        };
        if spread.nodes > machine.nodes() {
            scenario = scenario.set_by_flag(&place, "cluster.nodes", &spread.nodes.to_string())?;
        }
        let sizes = args.minbytes.unwrap_or(0).max(1)..=args.maxbytes.unwrap_or(u64::MAX);
        let rows: Vec<&Row> =
            run.rows.iter().filter(|row| sizes.contains(&row.head.size)).collect();
        if rows.is_empty() {
            return beyond(
                "it has no size above 0 that is within -b and -e".into(),
                "measure larger sizes, or widen -b and -e",
            );
        }

        let flags = [
            ("validate", "workload.kind", &Some("collective".to_owned())),
            ("validate", "workload.check", &Some("false".to_owned())),
            ("--collective", "workload.collective", &Some(kind.value.name().to_owned())),
            (
                if args.ngpus.is_some() { "-g" } else { &place },
                "workload.gpus",
                &Some(spread.gpus()),
            ),
            ("--algo", "workload.algorithm", &args.algo),
            ("--proto", "workload.protocol", &args.proto),
        ];
        let scenario = set_by_flags(scenario, &flags)?;
        let cluster = (spread.nodes > 1).then_some(spread.nodes);
        let network = |nodes| {
            let idle = scenario.clone().set_by_flag("validate", "workload.kind", "idle")?;
            Ok::<_, Error>((nodes, idle.resolve()?.network().unwrap_or_default().to_owned()))
        };
        let cluster = cluster.map(network).transpose()?;
        let inferred = format!(
            "The collective is from {}, the GPUs from {}, and the system from {system_from}",
            kind.from, gpus.from
        );
        let reading = Reading {
            run: number,
            line,
            collective: kind.value.name(),
            gpus: gpus.value,
            system,
            inferred,
        };
        let plan = Self { reading, kind: kind.value, rows, scenario, cluster };
        plan.caveats(args, run).for_each(|caveat| note(format_args!("warning: {place}: {caveat}")));
        Ok(plan)
    }

    /// What a reader of the comparison should know.
    fn caveats(&self, args: &Args, run: &Run) -> impl Iterator<Item = String> {
        let Reading { collective, gpus, system, .. } = &self.reading;
        let zeros = run.rows.iter().filter(|row| row.head.size == 0).count();
        let damaged: Vec<_> = run.damaged.iter().take(8).map(usize::to_string).collect();
        let forced: Vec<_> = run.forced.iter().copied().collect();
        let (nodes, network) = self.cluster.clone().unwrap_or_default();
        let board = system.strip_prefix("dgx-").filter(|it| ["a100", "h100"].contains(it));
        [
            (zeros > 0, format!("{zeros} rows of size 0 move no data, and are left out")),
            (
                !damaged.is_empty(),
                format!(
                    "{} rows have no usable time, and are left out: see line {}",
                    run.damaged.len(),
                    damaged.join(", ")
                ),
            ),
            (run.has_failed, "nccl-tests found wrong values in this run".to_owned()),
            (
                !inference::fits(run, self.kind, *gpus),
                format!("its counts or bandwidths are not those of {collective} on {gpus} GPUs"),
            ),
            (
                self.cluster.is_some(),
                format!(
                    "its {nodes} nodes are taken to be on {network}; a log does not show its network, so describe it with --set cluster.network=NAME and the other keys of [cluster]"
                ),
            ),
            (
                run.hosts.len() > 1 && !args.one_node && self.cluster.is_none(),
                format!("its {} hosts are taken to share one NVLink domain", run.hosts.len()),
            ),
            (
                !forced.is_empty() && args.algo.is_none() && args.proto.is_none(),
                format!(
                    "the log sets {}; --algo and --proto force the model likewise",
                    forced.join(" and ")
                ),
            ),
            (
                *gpus == 4 && self.cluster.is_none() && board.is_some() && !args.overrides.names_a_system(),
                format!(
                    "if the board has only 4 GPUs, pass --system hgx-{}-4",
                    board.unwrap_or_default()
                ),
            ),
            (
                args.op.is_some() && !self.kind.reduces(),
                format!("-o has no effect on {collective}"),
            ),
            (
                args.root.is_some() && !self.kind.has_root(),
                format!("-r has no effect on {collective}"),
            ),
        ]
        .into_iter()
        .filter_map(|(applies, caveat)| applies.then_some(caveat))
    }

    /// The run that stands for `row`.
    pub(super) fn config(&self, args: &Args, log: &str, row: &Row) -> Result<Config, Error> {
        let (head, place) = (&row.head, format!("{log}:{}", row.head.line));
        let op = head.op.map(String::from);
        let mut values = vec![
            (place.as_str(), "workload.size", Some(head.size.to_string())),
            (&place, "workload.dtype", Some(head.element.name().to_owned())),
            ("-d", "workload.dtype", args.datatype.clone()),
        ];
        if self.kind.reduces() {
            values.extend([
                (place.as_str(), "workload.op", op),
                ("-o", "workload.op", args.op.clone()),
            ]);
        }
        if self.kind.has_root() {
            let root = head.root.map(|root| root.to_string());
            values.extend([
                (place.as_str(), "workload.root", root),
                ("-r", "workload.root", args.root.clone()),
            ]);
        }
        let flags: Vec<_> = values.iter().map(|(flag, key, value)| (*flag, *key, value)).collect();
        set_by_flags(self.scenario.clone(), &flags)?.resolve()
    }
}
