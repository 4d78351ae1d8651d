//! Patterns, mixes of accesses, background streams and scripts, run from scenarios.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use nvlsim_fabric::{Config, Error, Fabric, Metric, Policies, Report, Scenario, Status};
use nvlsim_traffic::MessageEvent;
use nvlsim_traffic::pattern::{Offer, Pattern, PatternSite};

use crate::harness::{
    assert_near, number, passing_config as passing, resolve_over as resolve, run_config as run,
};

const CROSSBAR: &str = "system=crossbar switch.ports=16 workload.kind=synthetic \
    workload.warmup_cycles=2000 workload.cycles=30000";
const H100: &str =
    "system=dgx-h100 workload.kind=synthetic workload.warmup_cycles=0 workload.cycles=1500";
const ALL_REDUCE: &str = "system=dgx-h100 workload={kind='collective',size='128KiB',algorithm='nvls'} \
    collective={launch='4us',nvls={setup='0us',sync='0us',rate='100GB/s'}}";
const EVERYTHING: &str = "workload.packet_flits=[2,5,9] workload.unaligned=true \
    workload.sparse=true workload.addresses=64 workload.load=0.05 workload.groups=3 \
    workload.group_size=3 workload.operations=['message','load','store','atomic','red',\
    'multicast-store','ld_reduce','multicast-red']";

fn config(settings: &str) -> Config {
    resolve(Scenario::new(), settings).unwrap_or_else(|error| panic!("{error}"))
}

/// A script on 8 H100s, whose steps are inline tables, one to a line.
fn script(settings: &str, steps: &str) -> Result<Config, Error> {
    let steps = steps.lines().map(str::trim).filter(|line| !line.is_empty());
    let steps: Vec<String> = steps.map(|step| format!("{{ {step} }}")).collect();
    let text =
        format!("system = 'dgx-h100'\nworkload.kind = 'script'\nstep = [{}]", steps.join(",\n"));
    resolve(Scenario::from_text("script", &text)?, settings)
}

#[track_caller]
fn assert_reports(report: &Report, status: Status, words: &str) {
    let is_said = report.messages.iter().any(|line| line.contains(words));
    assert!(report.status == status && is_said, "{:?}: {:#?}", report.status, report.messages);
}

#[track_caller]
fn assert_refused(result: Result<Config, Error>, words: &str) {
    let error = result.err().expect("it is refused").to_string();
    assert!(error.contains(words), "{error}");
}

/// The messages that each source sent to each destination.
fn sent(config: &Config) -> BTreeMap<(u16, u16), f64> {
    let mut counts = BTreeMap::new();
    Fabric::with_data(config, |_| None).run(|fabric| {
        for (_, _, event) in fabric.drain_messages() {
            if let MessageEvent::Sent(it) = event {
                *counts.entry((it.source(), it.destination())).or_default() += 1.0;
            }
        }
        ControlFlow::Continue(())
    });
    counts
}

#[test]
fn each_fixed_pattern_joins_the_pairs_that_define_it() {
    let pairs = |settings: &str| -> Vec<(u16, u16)> {
        let common = "workload.check=true workload.cycles=500 endpoint.loopback=false";
        sent(&config(&format!("{CROSSBAR} {common} {settings}"))).into_keys().collect()
    };
    let all = |map: fn(u16) -> u16| -> Vec<_> {
        (0..16).map(|gpu| (gpu, map(gpu))).filter(|(from, to)| from != to).collect()
    };
    assert_eq!(pairs("workload.pattern=transpose"), all(|gpu| (gpu << 2 | gpu >> 2) & 15));
    assert_eq!(pairs("workload.pattern=bit-complement"), all(|gpu| !gpu & 15));
    assert_eq!(pairs("workload.pattern=shift workload.shift=19"), all(|gpu| (gpu + 3) % 16));
    assert_eq!(pairs("workload.pattern=incast workload.hot_gpus=5 workload.load=0.1"), all(|_| 5));
    assert_eq!(
        pairs("workload.pattern=shift workload.sources=[1,2] workload.destinations=[9,4]"),
        [(1, 4), (2, 9)]
    );
    let permutation = pairs("workload.pattern=permutation");
    let mut targets: Vec<u16> = permutation.iter().map(|&(_, to)| to).collect();
    targets.sort_unstable();
    assert_eq!(targets, Vec::from_iter(0..16));
    assert_ne!(permutation, pairs("workload.pattern=permutation seed=2"));
}

#[test]
fn loads_and_saturation_count_only_the_gpus_that_send() {
    for (settings, accepted, is_saturated) in [
        ("workload.pattern=permutation workload.load=0.9", 0.9, false),
        ("workload.sources=[3,4] workload.packet_flits={2=3,17=1}", 0.5, false),
        ("workload.pattern=bursty workload.packet_flits=2 workload.load=0.3", 0.3, false),
        ("workload.pattern=incast workload.load=0.05", 0.05, false),
        ("workload.pattern=incast workload.load=1", 1.0 / 15.0, true),
        ("workload.pattern=hot-spot workload.hot_fraction=0.2 workload.load=1", 0.25, true),
    ] {
        let report = passing(&config(&format!("{CROSSBAR} {settings}")));
        assert_near(number(&report, "accepted_load"), accepted, 0.06);
        assert_eq!(report.metric("saturated"), Some(Metric::Flag(is_saturated)), "{settings}");
    }
}

#[test]
fn bursts_cost_latency_at_the_same_load() {
    let latency = |settings| {
        let report = passing(&config(&format!("{CROSSBAR} workload.load=0.3 {settings}")));
        number(&report, "latency_mean_cycles")
    };
    assert!(latency("workload.burst_packets=16") > 3.0 * latency(""));
}

#[test]
fn a_matrix_file_sets_the_rates_and_show_needs_no_file() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let rates = "\u{feff};gpu0;gpu1;gpu2\r\ngpu0;0;3;1\r\ngpu1;0;0;0,5\r\ngpu2;0;0;0\r\n";
    std::fs::write(folder.join("rates.csv"), rates).unwrap();
    std::fs::write(folder.join("matrix.toml"), "workload.matrix = 'rates.csv'").unwrap();
    let scenario = || Scenario::from_file(folder.join("matrix.toml")).unwrap();
    let settings = format!("{CROSSBAR} workload={{pattern='matrix',packet_flits=2,check=true}}");
    assert_refused(resolve(scenario(), &settings), "3 rows and 3 columns, for 16 sources");

    let config = resolve(scenario(), &format!("{settings} switch.ports=3")).unwrap();
    let counts = sent(&config);
    assert_eq!(counts.len(), 3);
    for (pair, rate) in [((0, 1), 3.0), ((0, 2), 1.0), ((1, 2), 0.5)] {
        assert_near(counts[&pair], 32_000.0 * 0.5 / 2.0 * rate / 4.0, 0.08);
    }
    let (report, shown) = (passing(&config), config.show());
    assert_near(number(&report, "accepted_load"), 0.5, 0.04);
    assert_eq!(report, passing(&Scenario::from_text("shown", &shown).unwrap().resolve().unwrap()));
}

#[test]
fn a_users_own_pattern_sees_the_time() {
    struct Phases;
    impl Pattern for Phases {
        fn destinations(&self) -> Vec<u16> {
            vec![1, 2]
        }

        fn choose(&mut self, offer: &Offer) -> u16 {
            1 + u16::from(offer.created.as_us() >= 8.0)
        }
    }
    let policies = Policies::new().pattern("phases", |(): &(), _: PatternSite| Ok(Phases));
    let settings =
        format!("{CROSSBAR} workload={{pattern='phases',sources=0,packet_flits=2,check=true}}");
    let counts = sent(&resolve(Scenario::new().with_policies(&policies), &settings).unwrap());
    assert_near(counts[&(0, 2)] / counts[&(0, 1)], 3.0, 0.08);
}

#[test]
fn what_cannot_run_is_refused_and_what_has_no_effect_is_named() {
    for (settings, words) in [
        ("workload.pattern=transpose", "a square number of GPUs, and there are 8"),
        ("workload.pattern=hotspot", "did you mean `hot-spot`"),
        ("workload.pattern=matrix", "needs a matrix"),
        ("workload.pattern=incast workload.hot_gpus=8", "gpu8 is hot"),
        ("workload.sources=[2] workload.destinations=[2]", "no GPU would send"),
        ("workload.sources=[1,9]", "there is no gpu9"),
        ("workload.operations=load switch.vcs=1", "deadlock on one virtual channel"),
        ("workload.vc_set=1 switch.vcs=2", "set 1 is channels 2 and 3"),
        ("workload.operations=store workload.sparse=true", "byte enables cover 128 bytes"),
        ("workload.operations=load workload.packet_flits=1", "would move no data"),
        ("workload={operations='red',reduce_dtype='float',reduce_op='max'}", "no `max` of float"),
        ("workload={operations='ld_reduce',groups=[[0,1],[2]]}", "at least 2 GPUs"),
        ("workload.operations={load=0}", "a weight above 0"),
    ] {
        assert_refused(resolve(Scenario::new(), &format!("{H100} {settings}")), words);
    }
    let warned = |settings: &str| -> Vec<String> {
        config(settings).warnings().into_iter().map(|warning| warning.key).collect()
    };
    assert_eq!(warned(&format!("{H100} workload.shift=2")), ["workload.shift"]);
    assert_eq!(warned(&format!("{H100} workload.sparse=true")), ["workload.sparse"]);
    let inherited = format!("{ALL_REDUCE} workload.load=0.1");
    assert_eq!(warned(&format!("{inherited} background=[{{cycles=5}}]")), ["workload.cycles"]);
    assert_eq!(warned(&format!("{inherited} background=[{{load=0.2}}]")), ["workload.load"]);
}

#[test]
fn reads_follow_littles_law_under_a_limit_on_requests() {
    let reads = |settings: &str| {
        let one = "workload={operations='load',sources=0,packet_flits=9,cycles=60000}";
        passing(&config(&format!("{H100} {one} {settings}")))
    };
    let round_trip = number(&reads("workload.load=0.001"), "latency_mean_cycles");
    let limited = reads("endpoint.requests_in_flight=100");
    assert_near(number(&limited, "accepted_load"), 100.0 * 9.0 / 18.0 / round_trip, 0.04);
    assert_eq!(limited.metric("saturated"), Some(Metric::Flag(true)));
}

#[test]
fn a_mix_of_everything_is_right_and_its_timing_depends_on_nothing_else() {
    let timing = |settings: &str| {
        let report = passing(&config(&format!("{H100} {EVERYTHING} {settings}")));
        (
            report.counters.clone(),
            number(&report, "latency_mean_cycles"),
            number(&report, "checked"),
        )
    };
    let (checked, unchecked) = (timing("workload.check=true"), timing(""));
    assert!(checked.2 > 5000.0 && (&checked.0, checked.1) == (&unchecked.0, unchecked.1));
    assert!(checked == timing("workload.check=true kernel={schedule='every-cycle',shuffle=true}"));
    for settings in [
        "workload.reduce_dtype=bfloat16",
        "workload.reduce_dtype=half switch.reduction={order='arrival',accumulate='element'}",
        "workload={reduce_dtype='int64',reduce_op='min',vc_set=1}",
        "workload={reduce_dtype='double',addresses=1} routing.spray=adaptive",
        "workload.addresses=1",
        "link.ber=1e-5 endpoint.requests_in_flight=3",
    ] {
        timing(&format!("workload.check=true {settings}"));
    }
}

#[test]
fn more_requests_to_one_address_than_there_are_tags_all_complete() {
    let atomics =
        "workload={operations='atomic',addresses=1,sources=[0,1],destinations=2,check=true}";
    let report = passing(&config(&format!("{H100} {atomics} workload.cycles=4000")));
    assert!(report.counter("gpu0.requests_issued") > Some(1024));
}

#[test]
fn reorderings_are_counted_where_they_are_allowed() {
    let report =
        passing(&config(&format!("{H100} workload.check=true workload.packet_flits=[2,17]")));
    assert!(number(&report, "reordered") > 0.0);
    let one_path = passing(&config(&format!("{CROSSBAR} workload.check=true")));
    assert_eq!(number(&one_path, "reordered"), 0.0);
}

#[test]
fn damage_to_any_kind_of_access_is_caught() {
    for (operation, target, kind, words) in [
        ("load", 0, "corrupt", "the response to gpu0's load"),
        ("atomic", 0, "corrupt", "the response to gpu0's atomic"),
        ("ld_reduce", 0, "corrupt", "the response to gpu0's ld_reduce"),
        ("store", 1, "corrupt", "was corrupted: byte 3"),
        ("red", 1, "duplicate", "was delivered twice"),
        ("multicast-store", 1, "corrupt", "gpu1's copy of a multicast-store"),
        ("multicast-red", 1, "duplicate", "was delivered twice"),
    ] {
        let report = run(&config(&format!(
            "{H100} workload={{operations='{operation}',sources=0,load=0.1,check=true}} \
             fault=[{{target='gpu{target}',kind='{kind}',packet=5}}]"
        )));
        assert_reports(&report, Status::Mismatch, words);
    }
    let stores = "workload={operations='store',sources=0,load=0.1,check=true}";
    let damaged =
        |kind| run(&config(&format!("{H100} {stores} fault=[{{target='gpu1',kind='{kind}'}}]")));
    assert_reports(&damaged("drop"), Status::Stalled, "the oldest to its store to gpu1");
    assert_reports(&damaged("corrupt"), Status::Mismatch, "at the end, gpu1's memory at");
}

#[test]
fn a_lost_link_repeats_what_is_safe_to_repeat_and_names_what_is_not() {
    let lose_link = |operations: &str| {
        run(&config(&format!(
            "{H100} workload={{operations={operations},load=0.05,cycles=8000,addresses=64,check=true}} \
             fault=[{{at='1us',target='gpu0.link3',kind='down'}}]"
        )))
    };
    let report = lose_link("['load','store','multicast-store','ld_reduce']");
    assert!(report.passed(), "{:#?}", report.messages);
    assert!(report.counter("gpu0.reissued_requests") > Some(0));
    assert_reports(&lose_link("'red'"), Status::Failed, "cannot tell whether its red to gpu");
}

#[test]
fn background_traffic_slows_a_collective_and_ends_with_it() {
    let background = "background=[{load=0.4,operations=['load','store']},\
        {load=0.2,pattern='shift',packet_flits=9},{load=0.01,operations='ld_reduce',groups=[[1,2]]}]";
    let loaded = |settings| passing(&config(&format!("{ALL_REDUCE} {background} {settings}")));
    let (alone, report) = (passing(&config(ALL_REDUCE)), loaded(""));
    assert!(number(&report, "time_us") > 1.02 * number(&alone, "time_us"));
    assert!(number(&report, "checked") > number(&alone, "checked"));
    assert_near(number(&report, "background_accepted_load"), 0.61, 0.12);
    assert!(report == loaded("kernel={schedule='every-cycle',shuffle=true}"));
}

#[test]
fn a_saturated_background_neither_starves_a_stream_nor_counts_as_its_own() {
    let settings = "workload.load=0.1 background=[{load=1,pattern='shift'}] switch.queues=voq";
    let report = passing(&config(&format!("{CROSSBAR} {settings} workload.check=true")));
    assert_near(number(&report, "accepted_load"), 0.1, 0.06);
    assert_eq!(report.metric("saturated"), Some(Metric::Flag(false)));
    assert_eq!(report.metric("background_saturated"), Some(Metric::Flag(true)));
}

#[test]
fn background_traffic_does_not_hide_a_stall() {
    let waiting =
        script("background=[{load=0.001}]", "gpu=1, op='wait', address='gpu1+8', values=1");
    assert_reports(
        &run(&waiting.unwrap()),
        Status::Stalled,
        "gpu1.script waits for a flag at gpu1+0x8",
    );
}

#[test]
fn without_a_fence_the_flag_overtakes_the_data() {
    let example = include_str!("../../../examples/fence.toml");
    let run = |text: &str| run(&Scenario::from_text("fence", text).unwrap().resolve().unwrap());
    assert!(run(example).passed());
    let unfenced = run(&example.replace("{ gpu = 0, op = \"fence\" },", ""));
    assert_reports(&unfenced, Status::Mismatch, "step 4, gpu1's load at gpu1+0x1000: element");
}

#[test]
fn transfers_of_any_alignment_are_right_across_the_powers_of_two() {
    // Physical addresses lie 16 MiB above those of a window.
    for edge in [1_u64 << 32, (1 << 32) - (1 << 24), 1 << 36, (1 << 36) - (1 << 24)] {
        let (start, before, after) = (edge - 301, edge - 302, edge + 700);
        let steps = format!(
            "gpu=0, op='store', address='gpu1+{start}', bytes=1001, dtype='uint8', values=[1,2,3,4,5,6,7]
             gpu=0, op='fence'
             gpu=0, op='store', address='gpu1+{start}', bytes=1001, dtype='uint8', values=9, mask=[0,1,0,0,0,1,1]
             gpu=0, op='fence'
             gpu=0, op='load', address='gpu1+{start}', bytes=1001, dtype='uint8', expect=[1,9,3,4,5,9,9]
             gpu=0, op='load', address='gpu1+{before}', dtype='uint8', expect=[0,1]
             gpu=0, op='load', address='gpu1+{after}', dtype='uint8', expect=0
             gpu=0, op='load', address='gpu1+0', bytes=1024, expect=0"
        );
        for settings in ["", "endpoint={access_bytes=256,requests_in_flight=1}"] {
            assert_eq!(passing(&script(settings, &steps).unwrap()).steps[4].values.len(), 1001);
        }
    }
}

#[test]
fn atomics_and_reductions_return_what_ptx_says() {
    let steps = "
        gpu=0, op='multicast-store', address='group0+0x40', dtype='float', values=[1.5, -2]
        gpu=0, op='fence'
        gpu=0, op='multicast-red', address='group0+0x44', dtype='float', values=0.25
        gpu=0, op='red', address='gpu2+0x40', dtype='float', values=10
        gpu=0, op='fence'
        gpu=0, op='ld_reduce', address='group0+0x40', dtype='float', expect=[14.5, -5.25]
        gpu=0, op='atomic', address='gpu1+8', dtype='uint64', operation='cas', values=[1, 5], expect=0
        gpu=0, op='atomic', address='gpu1+8', dtype='uint64', operation='cas', values=[0, 7], expect=0
        gpu=0, op='atomic', address='gpu1+8', dtype='uint64', operation='exchange', values=3, expect=7
        gpu=3, op='delay', time='5us'
        gpu=3, op='atomic', address='gpu1+8', values=1
        gpu=4, op='delay', time='5us'
        gpu=4, op='atomic', address='gpu1+8', values=1";
    let report = passing(&script("workload.groups=[[0,1,2]]", steps).unwrap());
    let mut fetched = [10, 12].map(|step| report.steps[step].values[0].as_f64().unwrap() as u64);
    fetched.sort_unstable();
    assert_eq!(fetched, [3, 4]);
    assert_near(report.steps[10].done_us.unwrap(), 5.0 + 0.827, 0.01);
    let other = "workload={groups=[[0,1,2]],check=false} kernel.schedule=every-cycle";
    assert_eq!(report.steps, passing(&script(other, steps).unwrap()).steps);
}

#[test]
fn a_step_that_cannot_run_is_refused() {
    for (step, words) in [
        ("op='load', address='gpu8+0'", "is in no window"),
        ("op='load', address='gpu1+0x7ffffffffe'", "past its window's end"),
        ("op='load', address='gpu1+0x8000000000'", "is not an address"),
        ("op='load', address='gpu1', bytes=3", "not a whole number of uint32"),
        ("op='load', address='gpu1', values=1", "does not apply to `load`"),
        ("op='store', address='gpu1'", "is required by `store`"),
        ("op='store', address='gpu1', values=-1", "uint32 cannot hold -1"),
        ("op='red', address='gpu1+2', values=1", "needs a multiple of 4"),
        ("op='atomic', address='gpu1', operation='cas', values=1", "takes 2"),
        ("op='ld_reduce', address='gpu1'", "needs a group's address"),
        ("op='ld_reduce', address='group0', dtype='int64'", "no `sum` of int64"),
        ("op='ld_reduce', address='group0'", "gpu0 is not in group0"),
        ("op='wait', address='gpu1', values=1", "only on its own memory"),
    ] {
        assert_refused(script("workload.groups=[[1,2]]", &format!("gpu=0, {step}")), words);
    }
}
