//! Runs at the edge of what a fabric can do: they end rightly, and name the right cause.

use nvlsim_fabric::{Report, Status};

use crate::harness;

/// A small DGX H100, with round figures in place of the calibrated ones.
const SMALL: &str = "system=dgx-h100 topology={gpus=4,links=[1,1]} link.latency=100ns \
    switch.latency=100ns endpoint={latency='100ns',requests_in_flight=4096}";
const STREAM: &str = "workload={kind='synthetic',cycles=3000,warmup_cycles=1500,packet_flits=9}";
const COLLECTIVE: &str = "workload={kind='collective',size='16KiB'}";

/// Runs [`SMALL`] with these settings.
fn run(settings: &str) -> Report {
    harness::run_settings(&format!("{SMALL} {settings}"))
}

fn passing(settings: &str) -> Report {
    harness::passing_settings(&format!("{SMALL} {settings}"))
}

/// A passing run, which must be the same under every schedule.
fn repeatable(settings: &str) -> Report {
    let report = passing(settings);
    for kernel in ["kernel.schedule=every-cycle", "kernel.shuffle=true"] {
        assert!(report == passing(&format!("{settings} {kernel}")), "{settings} {kernel}");
    }
    report
}

fn metric(settings: &str, name: &str) -> String {
    passing(settings).metric(name).unwrap().to_string()
}

fn refusal(settings: &str) -> String {
    harness::refusal_of(&format!("{SMALL} {settings}"))
}

const QUICK_TRAINING: &str = "link={detect_time='1ns',safe_time='1ns',training_time='1ns'}";

fn flap(target: &str, nanoseconds: u64) -> String {
    let event = |kind, at| format!("{{target='{target}',kind='{kind}',at='{at}ns'}}");
    format!("fault=[{},{}]", event("down", nanoseconds), event("up", nanoseconds + 1))
}

#[test]
fn a_store_lost_with_a_link_does_not_overwrite_a_later_one() {
    for target in ["gpu0", "gpu1", "gpu0.link0", "gpu1.link0"] {
        // The flush arrives 4 us after the loss.
        for delay in [100, 2_000, 3_500, 4_040, 4_060] {
            let steps = format!(
                "step=[{{gpu=0,op='store',address='gpu1+0',values=1}},\
                {{gpu=0,op='delay',time='{delay}ns'}},{{gpu=0,op='store',address='gpu1+0',values=2}},\
                {{gpu=0,op='fence'}},{{gpu=0,op='load',address='gpu1+0',expect=2}}]"
            );
            let fault = flap(target, 50);
            let settings = format!(
                "workload.kind=script manager.latency=2us {QUICK_TRAINING} {steps} {fault}"
            );
            repeatable(&settings);
        }
    }
}

#[test]
fn a_collective_survives_a_link_that_is_back_before_the_manager_knows() {
    for algorithm in ["ring", "nvls"] {
        let settings = format!(
            "{COLLECTIVE} workload.algorithm={algorithm} collective.launch=0us manager.latency=5us \
            {QUICK_TRAINING} background=[{{operations=['load','store'],load=0.05,addresses=8}}]"
        );
        let nanoseconds = (1e3 * passing(&settings).number("time_us").unwrap()) as u64;
        for step in 1..8 {
            let target = ["gpu0.link0", "sw1"][step as usize % 2];
            passing(&format!("{settings} {}", flap(target, step * nanoseconds / 8)));
        }
    }
}

#[test]
fn saturated_reads_fill_the_wires_however_long_they_last() {
    for cycles in [20_000, 200_000] {
        let reads = format!("operations='load',load=1,check=false,cycles={cycles}");
        let [default, ideal] =
            ["", "switch={queues='output',priority='round-robin'}"].map(|switch| {
                let report = passing(&format!("{STREAM} workload={{{reads}}} {switch}"));
                report.number("accepted_load").unwrap()
            });
        // Each 9 flits of response need one of request, and chance leaves even an ideal switch idle at times.
        assert!((0.87..0.91).contains(&ideal), "{ideal} over {cycles} cycles");
        assert!(default > 0.98 * ideal, "{default} against {ideal} over {cycles} cycles");
    }
}

#[test]
fn a_workload_behind_a_slow_background_has_not_stalled() {
    let small = "topology.links=[1] workload={kind='collective',size='1KiB',algorithm='nvls'}";
    for slow in [
        "switch.reduction.entries=2 background=[{operations='ld_reduce',load=0.1,packet_flits=9}]",
        "switch.clock=10MHz background=[{load=0.5,pattern='incast'}] kernel.watchdog=30us",
    ] {
        passing(&format!("{small} {slow}"));
    }
}

#[test]
fn a_workload_that_is_stuck_under_background_has() {
    let stuck = "workload.kind=script step=[{gpu=1,op='wait',address='gpu1+8',values=1}]";
    for stream in ["load=0.01", "load=1,pattern='incast'", "load=1,operations='load'"] {
        let report = run(&format!("{stuck} kernel.watchdog=20us background=[{{{stream}}}]"));
        assert_eq!(report.status, Status::Stalled, "{:?}", report.messages);
    }
}

#[test]
fn the_bottleneck_of_a_stream_is_named() {
    let cases = [
        ("workload.operations=load endpoint.requests_in_flight=16", "requests in flight"),
        (
            "workload={operations='store',load=1} endpoint.requests_in_flight=128",
            "requests in flight",
        ),
        ("workload={operations='load',load=1}", "wire"),
        ("workload.operations=multicast-store", "wire"),
        ("workload.operations=multicast-store switch.queues=output", "wire"),
        ("workload.load=1 switch={queues='output',speedup=0.5}", "crossbar"),
        ("workload.load=1 switch={queues='fifo',vcs=1,speedup=1}", "allocator"),
    ];
    let named = cases.map(|(case, _)| metric(&format!("{STREAM} {case}"), "bottleneck"));
    assert_eq!(named, cases.map(|(_, name)| name));
}

#[test]
fn light_background_does_not_change_the_bottleneck_of_a_collective() {
    for (size, name) in [("16KiB", "latency"), ("1MiB", "wire")] {
        for background in ["", "background=[{load=0.1,pattern='shift',shift=2}]"] {
            let settings = format!(
                "{COLLECTIVE} workload={{size='{size}',algorithm='nvls'}} collective={{launch='1us',nvls={{setup='0us',sync='0us',rate='100GB/s'}}}} {background}"
            );
            assert_eq!(metric(&settings, "bottleneck"), name, "{settings}");
        }
    }
}

#[test]
fn a_short_run_is_saturated_if_it_is_overloaded_and_only_then() {
    for seed in 1..=8 {
        let saturated = |case| {
            metric(&format!("{STREAM} seed={seed} workload.cycles=10000 {case}"), "saturated")
        };
        let table = "workload={operations='ld_reduce',load=0.02} switch.reduction.entries";
        assert_eq!(saturated(format!("{table}=1")), "true", "{seed}");
        for healthy in [
            &format!("{table}=256"),
            "workload={load=0.7,warmup_cycles=0,packet_flits=[1,17]}",
            "workload={load=0.2,burst_packets=16}",
            "workload={load=0.001,operations='load'}",
        ] {
            assert_eq!(saturated(healthy.to_owned()), "false", "{seed} {healthy}");
        }
    }
}

#[test]
fn settings_that_change_a_result_get_no_warning() {
    let warnings =
        |case| harness::resolve(&format!("{SMALL} {COLLECTIVE} {case}")).unwrap().warnings();
    let quiet = [
        "switch.multicast.groups=0",
        "switch.reduction.alu_bytes=1",
        "switch.reduction.sram_bytes=1KiB workload.algorithm=ring",
    ];
    let before = warnings("workload.algorithm=ring").len();
    for case in quiet {
        assert!(warnings(case).iter().all(|it| !it.key.starts_with("switch.")), "{case}");
    }
    assert_eq!(warnings("switch.reduction.alu_bytes=1 workload.algorithm=ring").len(), before + 1);
}

#[test]
fn a_switch_without_groups_has_no_reduction_sram() {
    let bytes = |groups| {
        let switch = format!("ports=64,multicast.groups={groups},reduction.sram_bytes=1024");
        passing(&format!("{STREAM} switch={{{switch}}}")).number("sram_reduction_bytes")
    };
    assert_eq!([0, 1].map(bytes), [Some(0.0), Some(65_536.0)]);
}

#[test]
fn overlapping_groups_on_trunked_nodes_cannot_deadlock() {
    for (nodes, size) in [(3, 4), (4, 3), (5, 4), (5, 6)] {
        let gpus = 2 * nodes;
        repeatable(&format!(
            "{STREAM} topology={{kind='trunked',gpus={gpus},gpus_per_node=2,links=[1],trunks=2}} \
            workload={{operations='ld_reduce',groups={gpus},group_size={size},load=0.01,check=true}} \
            switch.reduction.entries=1"
        ));
    }
}

#[test]
fn a_refusal_blames_what_is_wrong() {
    let multicast = format!("{STREAM} workload.operations=multicast-store");
    let many = refusal("workload={kind='synthetic',operations='multicast-store',groups=200}");
    assert!(many.contains("workload.groups: 200 multicast groups cross sw0"), "{many}");
    let one = refusal(&format!("{multicast} switch.multicast.groups=0"));
    assert!(one.contains("a multicast group crosses sw0, whose table holds none"), "{one}");

    let mesh = ["system=hgx-h100-4", "workload.kind=synthetic", "switch.buffer_flits=1"];
    assert!(
        mesh.into_iter()
            .try_fold(nvlsim_fabric::Scenario::new(), nvlsim_fabric::Scenario::set)
            .unwrap()
            .resolve()
            .is_ok()
    );
}
