//! What a collective is to compute: its ranks, its size and any literal inputs.

use nvlsim_rtl_model::{Element, Op, Reduction};
use nvlsim_settings::{Error, Literal, Settings};
use nvlsim_traffic::collective::{Kind, Operation};

use crate::keys::collective::CollectiveKeys;

/// Each rank's elements' bits.
type Inputs = Vec<Vec<u64>>;

pub(super) fn read(
    settings: &Settings,
    keys: &CollectiveKeys,
    present: u16,
) -> Result<(Operation, Option<Inputs>), Error> {
    let (kind, element, (op, scaling)) = (keys.collective, keys.dtype, keys.op);
    let inputs =
        keys.inputs.as_deref().map(|lists| literal_inputs(settings, lists, element)).transpose()?;
    let listed = inputs.as_ref().map(|lists| lists.len());
    let gpus = keys.gpus.clone().unwrap_or_else(|| {
        (0..listed.map_or(present, |ranks| ranks.min(u16::MAX.into()) as u16)).collect()
    });
    check_gpus(settings, &gpus, present, listed)?;
    let ranks = gpus.len() as u64;
    let bytes = match (&inputs, keys.size) {
        (Some(_), Some(_)) => {
            let problem = "`workload.inputs` already gives the size";
            return Err(settings.error(&["workload.size"], problem, "remove one or the other"));
        }
        (Some(lists), None) => {
            (lists[0].len() * element.bytes()) as u64
                * if kind == Kind::AllGather { ranks } else { 1 }
        }
        (None, Some(size)) => size,
        (None, None) => {
            let remedy = "add `size = \"64MiB\"` to [workload], or give `inputs`";
            return Err(settings.error(
                &["workload.size", "workload.kind"],
                "a collective needs a size",
                remedy,
            ));
        }
    };
    let blocks = if kind.has_blocks() { ranks } else { 1 };
    let unit = blocks * element.bytes() as u64;
    if let extra @ 1.. = bytes % unit {
        let each = if blocks > 1 { format!(" for each of {ranks} ranks") } else { String::new() };
        let (below, above) = (bytes - extra, bytes - extra + unit);
        let in_elements = |bytes| bytes / element.bytes() as u64;
        return Err(settings.error(
            &["workload.size", "workload.inputs", "workload.dtype"],
            format!("{bytes} bytes are not a whole number of {} elements{each}", element.name()),
            format!(
                "use {below} or {above} bytes, which are {} or {} elements",
                in_elements(below),
                in_elements(above)
            ),
        ));
    }
    if kind.reduces() && element.is_float() && matches!(op, Op::And | Op::Or | Op::Xor) {
        let problem = format!("`{}` is for integers, and not for {}", op.name(), element.name());
        return Err(settings.error(
            &["workload.op", "workload.dtype"],
            problem,
            "use uint32 or uint64",
        ));
    }
    if kind.has_root() && u64::from(keys.root) >= ranks {
        let (problem, remedy) = (
            format!("there is no rank {}", keys.root),
            format!("name a rank from 0 to {}", ranks - 1),
        );
        return Err(settings.error(&["workload.root"], problem, remedy));
    }
    let mut operation = Operation::new(kind, gpus, bytes, Reduction::new(element, op));
    operation.scaling = scaling;
    operation.root = if kind.has_root() { keys.root } else { 0 };
    Ok((operation, inputs))
}

fn check_gpus(
    settings: &Settings,
    gpus: &[u16],
    present: u16,
    listed: Option<usize>,
) -> Result<(), Error> {
    let mut sorted = gpus.to_vec();
    sorted.sort_unstable();
    let (problem, remedy) = if let Some(lists) = listed.filter(|&lists| lists != gpus.len()) {
        (
            format!("`workload.inputs` has {lists} lists for {} ranks", gpus.len()),
            "give a list for each rank",
        )
    } else if gpus.len() < 2 {
        ("a collective needs at least 2 ranks".to_owned(), "name two or more GPUs")
    } else if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        (format!("gpu{} has two ranks", pair[0]), "name each GPU once")
    } else if let Some(last) = sorted.last().filter(|&&last| last >= present) {
        let problem = format!(
            "the collective has {} ranks, up to gpu{last}, and the system has {present} GPUs",
            gpus.len()
        );
        (problem, "use fewer ranks or a larger system")
    } else {
        return Ok(());
    };
    Err(settings.error(&["workload.gpus", "workload.inputs", "topology.gpus"], problem, remedy))
}

fn literal_inputs(
    settings: &Settings,
    lists: &[Vec<Literal>],
    element: Element,
) -> Result<Inputs, Error> {
    let error =
        |problem: String, remedy: &str| settings.error(&["workload.inputs"], problem, remedy);
    if lists.len() < 2 {
        return Err(error(
            "a collective needs at least 2 ranks".into(),
            "give a list for each rank, as in [[1, 2], [3, 4]]",
        ));
    }
    if let Some((rank, list)) =
        lists.iter().enumerate().find(|(_, list)| list.len() != lists[0].len())
    {
        let problem = format!(
            "rank 0 brings {} elements and rank {rank} brings {}",
            lists[0].len(),
            list.len()
        );
        return Err(error(problem, "give every rank the same number"));
    }
    let bits = |rank: usize, index: usize, literal: &Literal| {
        let (bits, value) = match *literal {
            Literal::Integer(integer) => (element.from_i128(integer), integer.to_string()),
            Literal::Float(float) => (element.from_f64(float), format!("{float:?}")),
        };
        bits.ok_or_else(|| {
            let problem =
                format!("{} cannot hold {value}, element {index} of rank {rank}", element.name());
            error(problem, "change the value or `workload.dtype`")
        })
    };
    let ranks = lists.iter().enumerate();
    ranks
        .map(|(rank, list)| {
            list.iter().enumerate().map(|(index, literal)| bits(rank, index, literal)).collect()
        })
        .collect()
}
