//! `nvlsim size`, against formulas.

use serde_json::Value;

use crate::harness::{ROOT, assert_ends, folder, nvlsim, success, text};

const CABLE: &str = "size examples/long-cable.toml";
const BUFFER: &str = "size examples/long-cable.toml switch.buffer_flits";
const REPLAY: &str =
    "size examples/long-cable.toml link.replay_flits --set switch.buffer_flits=4096";
const PACKET_FLITS: f64 = 4.0;

fn json(arguments: &str) -> Value {
    serde_json::from_slice(&nvlsim(ROOT, &format!("{arguments} --json")).stdout).unwrap()
}

fn found(arguments: &str) -> f64 {
    json(arguments)["value"].as_f64().unwrap()
}

fn tried(result: &Value) -> Vec<u64> {
    let points = result["points"].as_array().unwrap();
    points.iter().map(|point| point["value"].as_u64().unwrap()).collect()
}

/// A flit's room comes back after two flights, its packet, the header after it, the crossing and
/// the header that carries the credit.
fn credit_loop(latency: u32) -> f64 {
    2.0 * f64::from(latency) + PACKET_FLITS + 1.0 + PACKET_FLITS + 1.0
}

#[test]
fn a_credit_limited_link_needs_its_bandwidth_delay_product() {
    for latency in [100, 250, 1000] {
        let link =
            format!("{BUFFER} --set link.latency={latency}cycles --set workload.cycles=40000");
        // The link carries a flit a cycle, so a share of its rate takes that share of the loop.
        for (goal, share) in [("0.5", 0.5), ("99%", 0.99)] {
            let flits = found(&format!("{link} --goal accepted_load>={goal}"));
            let product = share * credit_loop(latency);
            let slack = PACKET_FLITS + 0.02 * product;
            assert!((flits - product).abs() <= slack, "{flits} against {product}");
        }
    }
}

#[test]
fn a_replay_buffer_covers_the_round_trip_and_few_errors_are_warned_of() {
    for latency in [100, 400] {
        let link = format!("{REPLAY} --set link.latency={latency}cycles");
        let flits = found(&format!("{link} --goal accepted_load>=0.5"));
        // A packet is acknowledged on arrival, before it crosses the switch.
        let product = 0.5 * (credit_loop(latency) - PACKET_FLITS);
        assert!((flits - product).abs() <= PACKET_FLITS + 0.02 * product, "{flits}, {product}");
    }
    let short = format!("{REPLAY} --set link.latency=20cycles --goal accepted_load>=0.15");
    let few = nvlsim(ROOT, &format!("{short} --set link.ber=1e-6"));
    assert_ends(few, 0, &["warning: too few errors to judge a replay depth"]);
    let many = json(&format!("{short} --set link.ber=1e-4"));
    assert_eq!(many["warnings"], serde_json::json!([]));
    assert!(many["value"].as_f64().unwrap() > found(&short));
}

#[test]
fn a_reduction_table_follows_littles_law() {
    let scenario = r#"
        system = "dgx-h100"
        topology = { gpus = 4, links = [1] }
        link.latency = "100ns"
        switch.latency = "100ns"
        endpoint.latency = "100ns"
        [workload]
        kind = "synthetic"
        operations = "ld_reduce"
        packet_flits = 9
        load = 0.4
        warmup_cycles = 3000
        cycles = 12000"#;
    let folder = folder(&[("loads.toml", scenario)]);
    // An entry is held for the way to a GPU and back, the two latencies, 11 flits, the turns of
    // 4 copies, 3 operands of 128 B at 16 B a cycle, and the ALU's depth.
    let (flit_ns, core_ghz) = (0.678, 1.333);
    let held_ns: f64 = 400.0 + 11.0 * flit_ns + (4.0 + 24.0 + 8.0) / core_ghz;
    for load in [0.09, 0.19] {
        let entries = (load / (9.0 * flit_ns) * held_ns).ceil();
        let size = |key| {
            let goal = format!("--goal accepted_load>={load}");
            success(&folder, &format!("size loads.toml switch.reduction.{key} {goal}"))
        };
        let table = size("entries");
        assert!(table.contains(&format!("entries = {entries} is the smallest")), "{table}");
        assert!(table.contains("missed    reduction table"), "{table}");
        // Each open request holds its 4 operands.
        let sram = size("sram_bytes --min 3KiB");
        let bytes = if entries % 2.0 == 0.0 {
            format!("{}KiB", entries / 2.0)
        } else {
            format!("{}", entries * 512.0)
        };
        assert!(sram.contains(&format!("sram_bytes = {bytes} is the smallest")), "{sram}");
    }
}

#[test]
fn the_same_points_are_tried_on_any_number_of_threads() {
    let on = |threads| {
        success(ROOT, &format!("{BUFFER} --goal accepted_load>=90% --json --threads {threads}"))
    };
    assert_eq!(on(1), on(2));
    assert_eq!(on(1), on(7));
}

#[test]
fn values_are_whole_credits_or_powers_of_two_and_refused_ones_are_too_small() {
    let credits = "--set link.credit_flits=8 --set workload.packet_flits=16";
    let result = json(&format!("{BUFFER} {credits} --goal accepted_load>=0.3"));
    assert!(tried(&result).iter().all(|flits| flits % 8 == 0 && *flits >= 16), "{result}");
    assert_eq!((&result["status"], &result["refused"][0]["value"]), (&"found".into(), &8.into()));
    let result = json(&format!("{CABLE} link.flit_bytes --goal sram_input_bytes>=20000"));
    assert_eq!((tried(&result), &result["value"]), (vec![16, 32, 64], &64.into()));
}

#[test]
fn several_goals_are_met_together() {
    let fast = format!("{BUFFER} --goal accepted_load>=0.6");
    let flits = found(&fast);
    // Two ports, with flits of 16 bytes.
    let within = |flits: f64| format!("{fast} --goal sram_input_bytes<={}", 32.0 * flits);
    assert_eq!(found(&within(flits)), flits);
    assert_eq!(json(&within(flits - 1.0))["status"], "unmet");
    let keeps_up = found(&format!("{BUFFER} --set workload.load=0.6 --goal saturated=false"));
    assert!((keeps_up / flits - 1.0).abs() < 0.1, "{keeps_up} against {flits}");
}

#[test]
fn a_goal_out_of_reach_fails_with_the_best_and_its_limit() {
    let arguments = format!("{REPLAY} --set switch.buffer_flits=128 --goal accepted_load>=0.9");
    let output = nvlsim(ROOT, &arguments);
    let table = text(output.stdout.clone());
    assert_ends(output, 1, &["no value of link.replay_flits meets the goal"]);
    for words in
        ["accepted_load is 0.2", "bottleneck is `credits`", "two doublings had gained nothing"]
    {
        assert!(table.contains(words), "{table}");
    }
    assert_eq!(tried(&json(&arguments)).into_iter().max().map(|most| most <= 8192), Some(true));
    let named = nvlsim(ROOT, &format!("{BUFFER} --max 8 --goal bottleneck=wire"));
    assert!(text(named.stdout).contains("at 8, the bottleneck is `credits`."));
    let capped = format!("{BUFFER} --max 100 --goal accepted_load");
    assert!(text(nvlsim(ROOT, &format!("{capped}>=0.9")).stdout).contains("ended at 100"));
    assert_ends(nvlsim(ROOT, &format!("{capped}>=99%")), 0, &["may still improve beyond 100"]);
}

#[test]
fn a_curve_that_turns_is_reported() {
    // Over a few cycles, the load is whatever happened to arrive in them.
    let noisy = "workload.cycles --set workload.load=0.3 --max 512 --goal accepted_load>=99%";
    let words = ["accepted_load is not monotonic in workload.cycles", "misses the goal"];
    assert_ends(nvlsim(ROOT, &format!("{CABLE} {noisy}")), 0, &words);
    let smooth = nvlsim(ROOT, &format!("{BUFFER} --goal accepted_load>=0.7"));
    assert_eq!(text(smooth.stderr), "");
}

#[test]
fn the_time_limit_gives_no_answer() {
    let long = "--set workload.cycles=1000000000000 --timeout 1ms --goal accepted_load>=0.5";
    let output = nvlsim(ROOT, &format!("{BUFFER} {long}"));
    assert!(!text(output.stdout.clone()).contains("smallest"));
    assert_ends(output, 1, &["the time ran out"]);
}

#[test]
fn bad_input_is_refused_with_a_remedy() {
    let goal = "--goal accepted_load>=0.5";
    for (arguments, words) in [
        (format!("{CABLE} switch.bufer_flits {goal}"), "`switch.buffer_flits`"),
        (format!("{CABLE} link.latency {goal}"), "cannot be sized, because it is a time"),
        (format!("{CABLE} seed {goal}"), "is not the size of anything"),
        (format!("{CABLE} switch.reduction.entries {goal}"), "has no effect"),
        (format!("{BUFFER} --goal acepted_load>=1"), "did you mean `accepted_load`"),
        (format!("{BUFFER} --goal accepted_load"), "in quotes"),
        (format!("{BUFFER} --goal accepted_load>0.5"), "by >= or <="),
        (format!("{BUFFER} --goal accepted_load>=nan"), "is not a number"),
        (format!("{BUFFER} --goal accepted_load>=101%"), "better than the best"),
        (format!("{BUFFER} --goal time_us<=99%"), "better than the best"),
        (format!("{BUFFER} --goal wire_limit_pct>=90%"), "'wire_limit_pct>=90'"),
        (format!("{BUFFER} --goal saturated>=1"), "a flag =true or =false"),
        (format!("{BUFFER} --goal bottleneck=typo"), "use one of: wire, hot output"),
        (format!("{BUFFER} {goal} --set switch.buffer_flits=9"), "is set twice"),
        (format!("{BUFFER} {goal} --min 9 --max 8"), "leave no value"),
        (format!("{BUFFER} {goal} --max 0"), "from 1 to 16777216"),
        (format!("{BUFFER} {goal} --max 3"), "to 4 or more"),
    ] {
        assert_ends(nvlsim(ROOT, &arguments), 2, &[words]);
    }
}

#[test]
fn a_key_without_a_usual_value_grows_until_a_run_passes() {
    let flags = "--set workload.size=64KiB --set cluster.roce={xoff='8KiB',ecn=false}";
    let headroom = found(&format!(
        "size examples/incast.toml cluster.roce.headroom {flags} --goal time_us<=1000"
    ));
    // It holds at least what a cable of 100 ns carries there and back.
    assert!((10_000.0..65_536.0).contains(&headroom), "{headroom}");
}
