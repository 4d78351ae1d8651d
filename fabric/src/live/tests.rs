//! Timing and admission. The data of overlapping operations is checked in `nvlsim-verification`.

use nvlsim_traffic::collective::{Flavour, Sizes};

use super::*;
use crate::{Exchange, Scenario, Status, Workload};

/// Every algorithm, with every protocol that it has.
const WAYS: [(&str, &str); 9] = [
    ("ring", "ll"),
    ("ring", "ll128"),
    ("ring", "simple"),
    ("tree", "ll"),
    ("tree", "ll128"),
    ("tree", "simple"),
    ("direct", "ll"),
    ("direct", "simple"),
    ("nvls", "simple"),
];

/// An all-reduce on a DGX H100, but for these `KEY=VALUE` settings with spaces between.
fn config(settings: &str) -> Config {
    let all =
        format!("system=dgx-h100 workload={{kind='collective',check=false,size=16}} {settings}");
    let scenario = all.split_whitespace().try_fold(Scenario::new(), Scenario::set);
    scenario.and_then(|it| it.resolve()).unwrap_or_else(|error| panic!("{error}"))
}

fn collective(config: &Config) -> Transfer {
    let Workload::Collective(collective) = config.workload.main() else { unreachable!() };
    Transfer::Collective(collective.clone())
}

fn transfer(settings: &str) -> Transfer {
    collective(&config(settings))
}

fn send(config: &Config, from: u16, to: u16, bytes: u64) -> Transfer {
    let (sizes, flavour) = (Sizes::send(bytes), Flavour::SendRecv);
    let exchange =
        Exchange::new(&config.settings, &config.hardware, vec![from, to], sizes, flavour);
    Transfer::Exchange(exchange.unwrap())
}

fn go_on(_: &mut Fabric) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// Launches each transfer at its time. Returns their ends, and the report.
fn run(config: &Config, grain: Grain, launches: &[(&Transfer, Time)]) -> (Vec<Time>, Report) {
    let transfers: Vec<_> = launches.iter().map(|&(transfer, _)| transfer).collect();
    let mut live = Live::new(config, &transfers, grain);
    (0..).zip(launches).for_each(|(id, &(transfer, at))| live.launch(id, transfer, at));
    let mut ends = vec![Time::NEVER; launches.len()];
    while !live.is_idle() {
        for (id, end) in live.run_until(Time::NEVER, go_on).unwrap() {
            ends[id as usize] = end;
        }
    }
    let report = live.finish(Time::ZERO, go_on);
    assert_eq!(report.status, Status::Ok, "{:?}", report.messages);
    (ends, report)
}

fn together(config: &Config, transfers: &[&Transfer]) -> Vec<Time> {
    run(config, Grain::PACKETS, &Vec::from_iter(transfers.iter().map(|&it| (it, Time::ZERO)))).0
}

fn ratio(a: Time, b: Time) -> f64 {
    a.as_us() / b.as_us()
}

#[test]
fn an_operation_alone_takes_its_ordinary_time_and_sends_the_same_flits() {
    let ways = WAYS.map(|(how, by)| format!("workload={{algorithm='{how}',protocol='{by}'}}"));
    let others = [
        "workload.size=0",
        "workload.collective=all-to-all",
        "workload={collective='broadcast',algorithm='ring'}",
        "system=hgx-a100-4 workload={collective='all-gather',protocol='simple'}",
    ];
    for settings in ways.iter().map(String::as_str).chain(others) {
        let config = config(&format!("workload={{gpus=[3,0,2],size='96KiB'}} {settings}"));
        let mut fabric = Fabric::new(&config);
        let ordinary = fabric.run(go_on);
        let (ends, live) = run(&config, Grain::PACKETS, &[(&collective(&config), Time::ZERO)]);
        assert_eq!(ends, [fabric.duration()], "{settings}");
        let flits = |report: Report| {
            Vec::from_iter(report.counters.into_iter().filter(|(path, _)| path.ends_with("flits")))
        };
        assert_eq!(flits(live), flits(ordinary), "{settings}");
    }
}

#[test]
fn operations_slow_each_other_only_on_shared_links() {
    let machine =
        "topology.links=[1,1] workload={algorithm='ring',protocol='simple',size='512KiB'}";
    let [first, second] =
        ["[0,1]", "[2,3]"].map(|it| transfer(&format!("{machine} workload.gpus={it}")));
    let config = config(machine);
    let alone = [&first, &second].map(|it| together(&config, &[it])[0]);
    assert_eq!(together(&config, &[&first, &second]), alone);
    // Each GPU sends 512 KiB for each, in 9 flits to 8, on two links of 25 GB/s.
    let added = together(&config, &[&first, &first]).into_iter().max().unwrap() - alone[0];
    let wire = 524_288.0 * 9.0 / 8.0 / 50e3;
    assert!((0.8..1.2).contains(&(added.as_us() / wire)), "{added} for {wire} us");
}

#[test]
fn a_successor_is_launched_on_time() {
    let config = config("workload={gpus=[0,1],size='4KiB'}");
    let transfer = collective(&config);
    let [mut live, mut prompt] = [(); 2].map(|()| Live::new(&config, &[&transfer], Grain::PACKETS));
    let mut start = Time::ZERO;
    for id in 0..20 {
        live.launch(id, &transfer, start);
        let [(ended, end)] = live.run_until(Time::NEVER, go_on).unwrap()[..] else { panic!() };
        assert!(ended == id && live.fabric().now() - end <= transfer.library().launch);
        // This one is stopped just after each end, and so needs no shortening.
        prompt.launch(id, &transfer, start);
        assert_eq!(prompt.run_until(end + Time::INSTANT, go_on).unwrap(), [(id, end)]);
        start = end;
    }
}

#[test]
fn operations_wait_for_workers_in_their_order() {
    let machine = "collective={channels=32,channel_min_bytes=16} workload.algorithm=ring";
    let on = |gpus, size| transfer(&format!("{machine} workload={{gpus={gpus},size={size}}}"));
    let (wide, narrow, apart) = (on("[0,1]", 4096), on("[1,2]", 16), on("[3,4]", 4096));
    assert_eq!([&wide, &narrow].map(|it| it.outline().channels), [32, 1]);
    let config = config(machine);
    let [alone, narrow_alone] = [&wide, &narrow].map(|it| together(&config, &[it])[0]);
    // The second narrow one would fit beside the first two, but it may not pass the third.
    let ends = together(&config, &[&narrow, &wide, &wide, &narrow, &apart]);
    let waits = [ends[0], ends[1], ends[2] - ends[0], ends[3] - ends[1], ends[4]];
    for (time, alone) in waits.into_iter().zip([narrow_alone, alone, alone, narrow_alone, alone]) {
        assert!((ratio(time, alone) - 1.0).abs() < 0.03, "{ends:?} for {alone}");
    }
    let ends = together(&config, &[&wide; 9]);
    assert!((ratio(ends[8], alone) - 5.0).abs() < 0.15, "{ends:?} for {alone}");
}

#[test]
fn the_kernel_has_no_effect() {
    let ways = [WAYS[1], WAYS[5], WAYS[8]].into_iter().zip(["[0,1,2]", "[2,1]", "[1,2,3]"]);
    let transfers = Vec::from_iter(ways.map(|((how, by), gpus)| {
        transfer(&format!(
            "workload={{algorithm='{how}',protocol='{by}',gpus={gpus},size='12KiB'}}"
        ))
    }));
    let run = |kernel: &str, threads| {
        let config = config(&format!("topology={{gpus=4,links=[1,1,1,1]}} {kernel}"));
        let config = config.with_threads(&crate::SpareThreads::new(threads));
        let send = send(&config, 3, 0, 5000);
        let times = [0, 700, 1501, 14_000].map(Time::from_ns);
        let launches = Vec::from_iter(transfers.iter().chain([&send]).zip(times));
        run(&config, Grain::PACKETS, &launches)
    };
    let expected = run("kernel.partitions=one", 0);
    assert_eq!(run("kernel.partitions=many", 2), expected);
    assert_eq!(run("kernel={schedule='every-cycle',shuffle=true}", 0), expected);
}

#[test]
fn an_idle_stretch_costs_nothing_and_is_no_stall() {
    let config = config("workload={gpus=[0,1],size='4KiB'}");
    let (transfer, late) = (collective(&config), Time::from_us(1_000_000_000));
    let mut live = Live::new(&config, &[&transfer], Grain::PACKETS);
    live.launch(0, &transfer, Time::ZERO);
    live.launch(1, &transfer, late);
    let mut pauses = 0;
    let mut next = || {
        let count = |_: &mut Fabric| {
            pauses += 1;
            ControlFlow::Continue(())
        };
        live.run_until(Time::NEVER, count).unwrap()[0].1
    };
    let (first, second) = (next(), next());
    assert!((ratio(second - late, first) - 1.0).abs() < 0.005 && pauses < 100, "{pauses}");
    let report = live.finish(late * 2, go_on);
    assert_eq!((report.status, report.number("time_us")), (Status::Ok, Some(2e9)));
}

#[test]
fn a_run_ends_if_it_stalls_loses_its_routes_or_is_stopped() {
    let ending = |settings: &str, monitor: fn(&mut Fabric) -> ControlFlow<()>| {
        let config = config(&format!("workload={{gpus=[0,1],size='4KiB',check=true}} {settings}"));
        let transfer = collective(&config);
        let mut live = Live::new(&config, &[&transfer], Grain::PACKETS);
        live.launch(0, &transfer, Time::from_us(50));
        let Ending { status, messages } = live.run_until(Time::NEVER, monitor).unwrap_err();
        (status, messages.join("\n"))
    };
    let (status, why) = ending("fault=[{kind='drop',target='gpu1',packet=0}]", go_on);
    assert!(status == Status::Stalled && why.contains("waits for responses from gpu1"), "{why}");
    let (status, why) = ending("fault=[{kind='down',target='gpu1',at='1us'}]", go_on);
    assert!(status == Status::Failed && why.contains("gpu1 is cut off"), "{why}");
    assert_eq!(ending("", |_| ControlFlow::Break(())).0, Status::Timeout);
}

#[test]
fn small_transfers_keep_bursts_short_until_that_costs_too_much() {
    let config = config("");
    let of =
        |size| transfer(&format!("workload={{algorithm='ring',protocol='simple',size='{size}'}}"));
    let [tiny, medium, large] = ["1KiB", "32MiB", "1GiB"].map(of);
    let choose = |transfers: &[&Transfer]| {
        let grain = Grain::choose(&config, transfers);
        (grain.packets(), grain.warnings(&config, transfers).len())
    };
    assert_eq!(choose(&[&tiny, &tiny]), (1, 0));
    assert!(matches!(choose(&[&medium]), (4..=8, 0)));
    assert_eq!(choose(&[&medium, &tiny]), (1, 0));
    // The large one has 235 million packets.
    assert_eq!(choose(&[&large, &tiny]), (32, 1));
    assert!(matches!(choose(&[&large]), (64.., 0)));
    assert!(!Grain::choose(&config.clone().exact(), &[&large]).has_bursts());
}
