//! Language models in scenarios: what is filled in, what is refused, and what a step reports.

use nvlsim_fabric::{Config, Error, Scenario};
use serde_json::Value;

use crate::harness::*;

const TINY: &str = "system = \"dgx-h100\"\n[workload]\nkind = \"llm\"\nsequence_length = 4\n\
                    [model]\nlayers = 4\nhidden = 64\nheads = 8\n";

fn flags(settings: &str) -> String {
    settings.split_whitespace().map(|it| format!(" --set {it}")).collect()
}

fn run(settings: &str) -> Value {
    let arguments = format!("run s.toml --json{}", flags(settings));
    let mut results: Value =
        serde_json::from_str(&success(folder(&[("s.toml", TINY)]), &arguments)).unwrap();
    results["runs"][0].take()
}

fn metrics<const N: usize>(run: &Value, names: [&str; N]) -> [f64; N] {
    names.map(|name| run["metrics"][name].as_f64().expect(name))
}

fn resolve(settings: &str) -> Result<Config, Error> {
    let scenario = Scenario::from_text("s.toml", TINY)?;
    settings.split_whitespace().try_fold(scenario, Scenario::set)?.resolve()
}

#[test]
fn a_degree_that_is_left_out_takes_the_remaining_gpus() {
    for (settings, expected) in [
        ("parallel.tensor=2", [2, 1, 4, 1]),
        ("parallel.tensor=2 system=hgx-h100-4", [2, 1, 2, 1]),
        ("parallel.data=2", [4, 1, 2, 1]),
        ("parallel.data=1 parallel.tensor=2", [2, 4, 1, 1]),
        ("model.experts=6", [1, 1, 8, 4]),
        ("model.experts=16 parallel.pipeline=2 parallel.tensor=2", [2, 2, 2, 4]),
    ] {
        let run = run(&format!("workload.phase=decode {settings}"));
        let degrees = ["tensor_degree", "pipeline_degree", "data_degree", "expert_degree"];
        assert_eq!(metrics(&run, degrees), expected.map(f64::from), "{settings}");
    }
}

#[test]
fn the_batch_is_split_into_micro_batches() {
    for (settings, count, size) in [
        ("", 2, 1),
        ("workload.batch=24", 6, 1),
        ("workload.batch=24 workload.phase=prefill", 2, 3),
        ("workload.batch=24 workload.micro_batches=3", 3, 2),
        ("workload.batch=24 workload.micro_batch_size=6", 1, 6),
    ] {
        let run = run(&format!("parallel.pipeline=2 {settings}"));
        let operations = run["operations"].as_array().unwrap();
        let send = operations.iter().find(|it| it["name"] == "activations").unwrap();
        assert_eq!([&send["count"], &send["size_bytes"]], [count, size * 4 * 64 * 2], "{settings}");
        let [tokens, rate, each, us] =
            metrics(&run, ["tokens", "tokens_per_s", "gpu_tokens_per_s", "time_us"]);
        assert_eq!(tokens, f64::from(4 * count * size * 4));
        assert!((rate * us / 1e6 / tokens - 1.0).abs() < 1e-6 && (rate / each - 8.0).abs() < 1e-6);
    }
}

#[test]
fn a_simulated_pipeline_has_the_textbooks_bubble() {
    // So slow a GPU leaves the sends and the optimiser no share of the time.
    let run =
        run("system=hgx-h100-4 parallel.pipeline=4 workload.micro_batches=5 gpu.tflops=0.001 \
                   model.feed_forward=65536");
    let [time, compute] = metrics(&run, ["time_us", "compute_us"]);
    assert!((1.0 - compute / time - 3.0 / 8.0).abs() < 1e-3, "{compute} of {time}");
}

#[test]
fn a_checked_step_with_every_kind_of_parallelism_moves_right_data() {
    let run = run(
        "parallel.tensor=2 parallel.pipeline=2 parallel.expert=2 parallel.sequence=true \
                   parallel.zero=3 model.experts=3 model.layers=2 model.vocabulary=99 model.hidden=16 \
                   model.dispatch_dtype=fp8 workload.micro_batches=1 workload.check=true",
    );
    let [checked, wrong] = metrics(&run, ["checked", "wrong"]);
    assert!(run["status"] == "ok" && checked > 0.0 && wrong == 0.0, "{}", run["metrics"]);
}

#[test]
fn idle_gpus_and_a_model_that_does_not_fit_get_notices() {
    let layout = "workload.phase=decode parallel.data=1 parallel.tensor=1 parallel.pipeline=1";
    let notices =
        run(&format!("{layout} model.hidden=16384 model.layers=20"))["notices"].to_string();
    assert!(
        notices.contains("first 1 of the 8") && notices.contains("needs 128.9 GB"),
        "{notices}"
    );
}

#[test]
fn a_bad_shape_or_layout_is_refused_at_its_key_with_a_remedy() {
    for (settings, key, words) in [
        ("parallel.pipeline=4 parallel.tensor=4", "parallel.tensor", "to 8 or less"),
        ("parallel.pipeline=3", "parallel.pipeline", "set `parallel.data` to 2"),
        ("parallel.pipeline=8", "parallel.pipeline", "to 4 or fewer"),
        ("system=gb200-nvl72 parallel.data=1", "parallel.data", "one of 1, 2, 4, 8"),
        ("model.experts=4 parallel.expert=3", "parallel.expert", "one of 1, 2, 4"),
        ("model.experts=4 model.top_k=5", "model.top_k", "lower `model.top_k`"),
        (
            "model.experts=4 model.dense_layers=4",
            "model.dense_layers",
            "lower `model.dense_layers`",
        ),
        ("model.kv_heads=3", "model.kv_heads", "divide `model.heads`"),
        ("model.hidden=1048576", "model.hidden", "use more heads"),
        ("parallel.order=['tp','tensor']", "parallel.order", "at most once"),
        ("workload.batch=12", "workload.batch", "such as 16"),
        (
            "workload.micro_batches=2 workload.micro_batch_size=2 workload.batch=64",
            "workload.batch",
            "make it 32",
        ),
        ("workload.micro_batches=16777216", "workload.micro_batches", "fewer micro-batches"),
        (
            "workload.sequence_length=16777216 workload.micro_batch_size=16777216",
            "workload.micro_batch_size",
            "shorter sequences",
        ),
        (
            "model.experts=8 workload.sequence_length=16777216",
            "workload.sequence_length",
            "fewer `workload.routings`",
        ),
        ("workload.sequence_length=16777216 gpu.tflops=1", "gpu", "faster GPUs"),
        ("model.hidden=1048576 model.heads=4096", "workload.kind", "raise `parallel.tensor`"),
        ("system=dgx1-v100 host.kind=none model.experts=8", "workload.kind", "nvlsim topo"),
        ("system=crossbar", "workload.kind", "set both in [gpu]"),
    ] {
        let error = resolve(settings).err().expect(settings);
        assert!(error.key() == key && error.remedy().contains(words), "{settings}: {error}");
    }
    let bare = folder(&[("s.toml", "system = \"dgx-h100\"\n[workload]\nkind = \"llm\"\n")]);
    assert_ends(nvlsim(bare, "run s.toml"), 2, &["s.toml:3", "llama-3-8b"]);
}

#[test]
fn a_key_that_cannot_affect_the_step_gets_a_warning() {
    let warned = |settings: &str| -> Vec<_> {
        resolve(settings).unwrap().warnings().into_iter().map(|it| it.key).collect()
    };
    for (setting, unused, used) in [
        ("workload.skew=1", "", "model.experts=8"),
        ("model.dispatch_dtype=fp8", "model.experts=8 parallel.expert=1", "model.experts=8"),
        ("parallel.zero=1", "workload.phase=decode", ""),
        ("parallel.zero=1", "parallel.data=1", "parallel.data=2"),
        ("parallel.sequence=true", "", "parallel.tensor=2"),
        ("parallel.order=['pp']", "", "parallel.pipeline=2"),
        ("model.kv_dtype=fp8", "", "workload.phase=decode"),
        ("model.rope_size=8", "", "model.kv_latent=8"),
        ("gpu.fp8_tflops=1", "", "model.weight_dtype=fp8"),
    ] {
        assert_eq!(warned(&format!("{unused} {setting}")), [setting.split('=').next().unwrap()]);
        assert_eq!(warned(&format!("{used} {setting}")), [""; 0], "{setting}");
    }
    let idle = warned("workload.kind=idle gpu.tflops=1");
    assert_eq!(
        idle,
        ["model.heads", "model.hidden", "model.layers", "gpu.tflops", "workload.sequence_length"]
    );
}

#[test]
fn a_collectives_type_points_to_the_models() {
    let config = resolve("workload.dtype=half").unwrap();
    let reasons: Vec<_> = config.warnings().into_iter().map(|it| it.reason).collect();
    assert_eq!(reasons, ["a language model takes `model.dtype`"]);
}

#[test]
fn a_batch_that_does_not_divide_names_its_parts() {
    let error = resolve("parallel.data=1 workload.batch=7 workload.micro_batches=2").err().unwrap();
    assert_eq!(error.problem(), "a batch of 7 is not a multiple of 1 replica x 2 micro-batches");
}
