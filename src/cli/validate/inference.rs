//! Works out a run's collective, its number of GPUs and its system from what its log shows.

use nvlsim_import::nccl_tests::{BANDWIDTH_ROUNDING, Run};
use nvlsim_traffic::collective::Kind;

/// The most GPUs that a ratio of bandwidths is tried against.
const MOST_GPUS: u16 = 4096;

/// Words in a device's name, and the preset of such GPUs. The first that matches counts.
const DEVICES: [(&[&str], &str); 13] = [
    (&["GB200"], "gb200-nvl72"),
    (&["GB300"], "gb200-nvl72"),
    (&["B200"], "dgx-b200"),
    (&["B300"], "dgx-b200"),
    (&["H100"], "dgx-h100"),
    (&["H200"], "dgx-h100"),
    (&["H800"], "hgx-h800"),
    (&["A100", "SXM4"], "dgx-a100"),
    (&["V100", "SXM3"], "dgx2"),
    (&["V100", "SXM2"], "dgx1-v100"),
    (&["P100", "SXM2"], "dgx1-p100"),
    (&["L40S"], "pcie-gen4-8"),
    (&["RTX", "PRO", "6000"], "pcie-gen5-8"),
];

/// A value, and where it comes from, in words.
#[derive(Clone, Copy)]
pub(super) struct Inferred<T> {
    pub(super) value: T,
    pub(super) from: &'static str,
}

/// What cannot be inferred, and the remedy.
pub(super) type Doubt = (String, &'static str);

/// The preset that the run's devices belong in.
pub(super) fn system(run: &Run) -> Result<&'static str, Doubt> {
    let preset = |device: &String| {
        let name = device.to_uppercase();
        let words: Vec<&str> = name.split([' ', '-']).collect();
        let is_card = words.contains(&"PCIE") || words.contains(&"NVL");
        let found = DEVICES.iter().find(|(marks, _)| marks.iter().all(|mark| words.contains(mark)));
        found.filter(|_| !is_card).map(|&(_, preset)| preset)
    };
    let remedy = "pass --system; `nvlsim systems` lists the presets";
    let mut presets = run.devices.iter().map(preset);
    match presets.next() {
        None => Err(("the log names no device, so its system is unknown".to_owned(), remedy)),
        Some(Some(first)) if presets.all(|other| other == Some(first)) => Ok(first),
        Some(_) => {
            let names: Vec<_> =
                run.devices.iter().take(3).map(|name| format!("{name:?}")).collect();
            Err((format!("no preset is known for {}", names.join(" with ")), remedy))
        }
    }
}

/// The collective and the number of GPUs. Those that flags give are taken as they are.
pub(super) fn collective(
    run: &Run,
    kind: Option<Kind>,
    gpus: Option<u16>,
) -> Result<(Inferred<Kind>, Inferred<u16>), Doubt> {
    let named = Kind::ALL.iter().copied().find(|it| Some(it.test_name()) == run.test.as_deref());
    let kind = match (kind, named) {
        (Some(value), _) => Inferred { value, from: "--collective" },
        (None, Some(value)) => Inferred { value, from: "the test's name" },
        (None, None) => Inferred { value: by_columns(run)?, from: "the columns and busbw / algbw" },
    };
    let gpus = match (gpus, ranks(run, kind.value)) {
        (Some(value), _) => Inferred { value, from: "-g" },
        (None, Some(found)) => found,
        (None, None) => {
            let (name, from) = (kind.value.name(), kind.from);
            let problem = format!("the log shows no number of GPUs that fits {name} (from {from})");
            return Err((problem, "pass -g, and --collective if that is wrong"));
        }
    };
    Ok((kind, gpus))
}

/// Whether every row's bandwidths are those of this collective on so many GPUs.
pub(super) fn fits(run: &Run, kind: Kind, gpus: u16) -> bool {
    let factor = kind.bus_factor(gpus);
    run.rows.iter().all(|row| {
        let slack =
            |busbw| if busbw < 1000.0 { BANDWIDTH_ROUNDING } else { 10.0 * BANDWIDTH_ROUNDING };
        let has_ratio = |busbw: f64| {
            (busbw - row.algbw * factor).abs() <= slack(busbw.max(row.algbw)) * (1.0 + factor)
        };
        let has_blocks = |blocks| blocks == if kind.has_blocks() { gpus.into() } else { 1 };
        row.busbw.is_none_or(has_ratio) && row.head.blocks().is_none_or(has_blocks)
    })
}

/// The first number of GPUs that the log suggests and that fits its rows.
fn ranks(run: &Run, kind: Kind) -> Option<Inferred<u16>> {
    let fitting = |value: Option<u16>, from| {
        value.filter(|&it| it > 0 && fits(run, kind, it)).map(|value| Inferred { value, from })
    };
    let by_ratio = || {
        let mut all = (2..=MOST_GPUS).filter(|&gpus| fits(run, kind, gpus));
        all.next().filter(|_| all.next().is_none())
    };
    let from_rows = if kind.has_blocks() { "size / count" } else { "busbw / algbw" };
    fitting(run.listed_ranks, "the list of devices")
        .or_else(|| fitting(by_ratio(), from_rows))
        // With one process for each GPU, nGpus is 1 and says nothing.
        .or_else(|| fitting(run.gpus_per_process.filter(|&it| it > 1), "nGpus"))
}

/// The one collective that would print such a table.
fn by_columns(run: &Run) -> Result<Kind, Doubt> {
    let has_op = run.rows.iter().any(|row| row.head.op.is_some());
    let has_root = run.rows.iter().any(|row| row.head.root.is_some());
    // Only all-to-all and send-recv leave the in-place result unchecked. In the old layouts,
    // all-to-all has an empty `redop` column, and all-gather has none.
    let skips_in_place = run.rows.iter().find_map(|row| row.checks_in_place).map(|it| !it);
    let has_old_blank = run.columns.and_then(|[op, root]| (!root).then_some(op && !has_op));
    let could_be = |&kind: &Kind| {
        let is_exchange = matches!(kind, Kind::AllToAll | Kind::SendRecv);
        // A list of devices that was cut short still gives the fewest GPUs.
        let fewest = run.listed_ranks.unwrap_or(0).max(2);
        kind.has_root() == has_root
            && (kind == Kind::SendRecv || kind.reduces() == has_op)
            && skips_in_place.is_none_or(|skips| skips == is_exchange)
            && (!kind.has_blocks() || has_old_blank.is_none_or(|blank| blank == is_exchange))
            && (fewest..=MOST_GPUS).any(|gpus| fits(run, kind, gpus))
    };
    let names = |kinds: &[Kind]| kinds.iter().map(|it| it.name()).collect::<Vec<_>>().join(" or ");
    let problem = match Kind::ALL.iter().copied().filter(could_be).collect::<Vec<_>>()[..] {
        [kind] => return Ok(kind),
        [] => "the log does not name its test, and its table fits no one collective".to_owned(),
        ref kinds => format!("the log does not name its test, which could be {}", names(kinds)),
    };
    Err((problem, "pass --collective"))
}
