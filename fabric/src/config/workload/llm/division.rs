//! How the GPUs divide the model and the batch, with what the scenario leaves out filled in.

use nvlsim_settings::{Error, Settings};
use nvlsim_workload::llm::{Layout, Model, Phase};

use crate::keys::llm::{BatchKeys, ParallelKeys};

pub(super) const DEGREES: [&str; 3] = ["parallel.data", "parallel.tensor", "parallel.pipeline"];
pub(super) const BATCH: [&str; 3] =
    ["workload.batch", "workload.micro_batch_size", "workload.micro_batches"];

fn divisors(number: u64) -> impl DoubleEndedIterator<Item = u64> {
    (1..=number).filter(move |&it| number.is_multiple_of(it))
}

fn listed(numbers: impl Iterator<Item = u64>) -> String {
    numbers.map(|it| it.to_string()).collect::<Vec<_>>().join(", ")
}

fn counted(number: u64, one: &str, several: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { several })
}

pub(super) fn layout(
    settings: &Settings,
    keys: &ParallelKeys,
    model: &Model,
    gpus: u64,
) -> Result<Layout, Error> {
    let [data, tensor, pipeline] = degrees(settings, keys, gpus)?;
    // A degree that took the remaining GPUs has no place of its own.
    let refuse = |own: [&str; 2], problem: String, remedy: String| {
        let others = if settings.place(own[0]).is_some() { &[][..] } else { &DEGREES };
        Err(settings.error(&[&own, others].concat(), problem, remedy))
    };
    if !model.heads.is_multiple_of(tensor) {
        let choices = listed(divisors(model.heads).take_while(|&it| it <= gpus));
        return refuse(
            ["parallel.tensor", "model.heads"],
            format!("{tensor} GPUs cannot split {} heads evenly", model.heads),
            format!("set `parallel.tensor` to one of {choices}"),
        );
    }
    if pipeline > model.layers {
        return refuse(
            ["parallel.pipeline", "model.layers"],
            format!("{pipeline} stages are more than the {} layers", model.layers),
            format!("set `parallel.pipeline` to {} or fewer", model.layers),
        );
    }
    let mut layout = Layout::new(tensor, pipeline, data);
    if model.experts > 0 {
        let possible = || divisors(tensor * data).filter(|&it| it <= model.experts);
        layout.expert = keys.expert.or(possible().next_back()).unwrap_or(1);
        if possible().all(|it| it != layout.expert) {
            let problem = match layout.expert {
                ranks if ranks > model.experts => {
                    format!("{ranks} GPUs are more than the {} experts", model.experts)
                }
                ranks => {
                    format!("groups of {ranks} do not divide a stage's {} GPUs", tensor * data)
                }
            };
            let remedy =
                format!("leave `parallel.expert` out, or set it to one of {}", listed(possible()));
            return refuse(["parallel.expert", "model.experts"], problem, remedy);
        }
    }
    if (1..keys.order.len()).any(|place| keys.order[..place].contains(&keys.order[place])) {
        let problem = "names a kind of parallelism twice";
        return Err(settings.error(&["parallel.order"], problem, "name each at most once"));
    }
    layout.order.clone_from(&keys.order);
    (layout.sequence, layout.zero) = (keys.sequence, keys.zero);
    (layout.bucket_bytes, layout.overlap) = (keys.bucket_bytes, keys.overlap);
    Ok(layout)
}

/// The three of [`DEGREES`].
fn degrees(settings: &Settings, keys: &ParallelKeys, gpus: u64) -> Result<[u64; 3], Error> {
    let given = [keys.data, keys.tensor, keys.pipeline];
    let mut degrees = given.map(|it| it.unwrap_or(1));
    let product: u64 = degrees.iter().product();
    let rest = given.iter().position(Option::is_none);
    let (problem, remedy) = match rest {
        _ if product > gpus => (
            format!("the layout takes {product} GPUs, and the system has {gpus}"),
            format!("lower data x tensor x pipeline to {gpus} or less, or use a larger system"),
        ),
        Some(rest) if !gpus.is_multiple_of(product) => (
            format!("groups of {product} do not divide the system's {gpus} GPUs"),
            format!(
                "set `{}` to {}, which leaves {} of them idle, or change the other degrees",
                DEGREES[rest],
                gpus / product,
                gpus % product
            ),
        ),
        _ => {
            rest.into_iter().for_each(|rest| degrees[rest] = gpus / product);
            return Ok(degrees);
        }
    };
    // Of the degrees that one layer sets, the largest is the likeliest at fault.
    let mut blamed: Vec<_> = DEGREES.into_iter().zip(degrees).collect();
    blamed.sort_by_key(|&(_, degree)| std::cmp::Reverse(degree));
    Err(settings.error(&blamed.iter().map(|it| it.0).collect::<Vec<_>>(), problem, remedy))
}

/// The size of a micro-batch, and how many each replica has.
pub(super) fn micro_batches(
    settings: &Settings,
    keys: &BatchKeys,
    layout: &Layout,
) -> Result<(u64, u64), Error> {
    let (size, count, data) = (keys.micro_batch_size, keys.micro_batches, layout.data);
    let Some(batch) = keys.batch else {
        return Ok((size.unwrap_or(1), count.unwrap_or(layout.pipeline)));
    };
    let (own, unit) = (batch / data, data * size.unwrap_or(1) * count.unwrap_or(1));
    let is_fixed = size.is_some() && count.is_some();
    if !batch.is_multiple_of(unit) || (is_fixed && batch != unit) {
        let mut parts = counted(data, "replica", "replicas");
        parts.extend(
            count.map(|count| format!(" x {}", counted(count, "micro-batch", "micro-batches"))),
        );
        parts.extend(size.map(|size| format!(" x {size} in a micro-batch")));
        let (problem, remedy) = if is_fixed {
            (
                format!("a batch of {batch} is not {parts}"),
                format!("leave `workload.batch` out, or make it {unit}"),
            )
        } else {
            let next = batch.next_multiple_of(unit);
            (
                format!("a batch of {batch} is not a multiple of {parts}"),
                format!("make `workload.batch` a multiple of {unit}, such as {next}"),
            )
        };
        return Err(settings.error(&BATCH, problem, remedy));
    }
    let count = count.or(size.map(|size| own / size)).unwrap_or(match keys.phase {
        Phase::Training => own,
        // Each micro-batch reads all the weights, so inference has only enough to fill the stages.
        _ => divisors(own).take_while(|&it| it <= layout.pipeline).last().unwrap_or(1),
    });
    Ok((own / count, count))
}
