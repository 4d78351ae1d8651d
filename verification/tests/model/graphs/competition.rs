//! Transfers that meet.

use nvlsim_rtl_model::Random;

use super::{graph, operation, settings, spans};
use crate::harness::*;

/// Slow links, so that small transfers fill them.
const NARROW: &str = "link.lane_rate=12Gb/s";

#[test]
fn overlapped_transfers_compete_as_in_an_exact_run() {
    let ops = [
        "name='a',collective='all-gather',group='pair',size='1MiB'",
        "name='wait',delay='3us'",
        "name='b',collective='all-gather',group='twin',size='1MiB',after='wait'",
        "name='apart',collective='all-gather',group='far',size='1MiB'",
    ];
    let (report, exact) =
        (graph(&ops, NARROW), graph(&ops, &format!("{NARROW} workload.exact=true")));
    for name in ["a", "b", "apart"] {
        let it = operation(&report, name);
        assert_near(it.mean_us, operation(&exact, name).mean_us, 0.01);
        let slowing = it.mean_us / it.alone_us.unwrap();
        assert!(if name == "apart" { slowing == 1.0 } else { slowing > 1.3 }, "{name}: {slowing}");
    }
    assert!(report.reason.sentence.contains("Others slow it"), "{}", report.reason.sentence);
}

#[test]
fn a_repeated_episode_is_played_once_even_on_other_gpus() {
    let step = |number: usize, [a, b, c]: [u16; 3]| {
        let after =
            if number == 0 { String::new() } else { format!(",after=['x{0}','y{0}']", number - 1) };
        [
            format!("name='x{number}',send=[{a},{c}]{after}"),
            format!("name='y{number}',send=[{b},{c}]{after}"),
        ]
    };
    let run = |steps: usize| {
        let ops: Vec<String> =
            (0..steps).flat_map(|it| step(it, [[0, 1, 2], [7, 5, 3]][it % 2])).collect();
        graph(&ops.iter().map(String::as_str).collect::<Vec<_>>(), "workload.size=256KiB")
    };
    let (once, often) = (run(1), run(20));
    assert_eq!([&once, &often].map(|it| number(it, "simulated_transfers")), [3.0; 2]);
    assert_near(number(&often, "time_us"), 20.0 * number(&once, "time_us"), 1e-12);
}

#[test]
fn transfers_that_share_only_links_between_switches_compete() {
    let system = "topology={kind='list',cables=[\
        {a='gpu0',b='sw0'},{a='gpu1',b='sw0'},{a='gpu2',b='sw1'},{a='gpu3',b='sw1'},{a='sw0',b='sw1'}]}";
    let slowing = |sends: &str| {
        let settings = format!("{system} workload={{kind='graph',size='256KiB'}} op=[{sends}]");
        let it = &passing("generic", &settings).operations[0];
        it.mean_us / it.alone_us.unwrap()
    };
    assert_eq!(slowing("{send=[0,1]},{send=[2,3]}"), 1.0);
    assert!(slowing("{send=[0,2]},{send=[1,3]}") > 1.5);
}

#[test]
fn a_fault_strikes_at_the_time_of_the_graph() {
    let ops = [
        "name='a',send=[0,1]",
        "name='gap',compute='500us',after='a'",
        "name='b',send=[0,1],after='gap'",
    ];
    let faults: Vec<String> =
        (0..9).map(|it| format!("{{target='gpu0.link{it}',kind='down',at='200us'}}")).collect();
    let report =
        graph(&ops, &format!("{NARROW} workload.size=512KiB fault=[{}]", faults.join(",")));
    let [before, after] = ["a", "b"].map(|name| operation(&report, name).mean_us);
    assert!(after > 1.4 * before, "{before} and then {after}");
}

/// Episodes that start, grow and merge in any order.
#[test]
fn random_graphs_keep_their_order_and_end_near_their_exact_runs() {
    for seed in 0..6 {
        let mut random = Random::new(seed, "graph");
        let mut below = |limit: usize| random.bits() as usize % limit;
        let (mut ops, mut waits) = (Vec::new(), Vec::new());
        for op in 0..14 {
            let (size, gpu) = (16 << below(4), below(8));
            let group = ["low", "high", "pair", "twin", "far"][below(5)];
            let work = match below(5) {
                0 => format!("compute='{}ns',group='{group}'", below(4000)),
                1 | 2 => format!("send=[{gpu},{}],size='{size}KiB'", (gpu + 1 + below(7)) % 8),
                _ => format!("collective='all-gather',group='{group}',size='{size}KiB'"),
            };
            let after = (op > 2).then(|| below(op));
            let wait = after.map_or(String::new(), |it| format!(",after='n{it}'"));
            ops.push(format!("name='n{op}',{work}{wait}"));
            waits.push(after);
        }
        let ops: Vec<&str> = ops.iter().map(String::as_str).collect();
        let (report, exact) =
            (graph(&ops, NARROW), graph(&ops, &format!("{NARROW} workload.exact=true")));
        let times = spans(&report);
        for (op, after) in waits.into_iter().enumerate() {
            assert!(after.is_none_or(|it| times[it][1] <= times[op][0]), "seed {seed}, op {op}");
        }
        assert_near(number(&report, "time_us"), number(&exact, "time_us"), 0.03);
        if seed == 0 {
            let divided = run_settings(&settings(
                &ops,
                &format!("{NARROW} kernel={{partitions='many',shuffle=true}}"),
            ));
            assert_eq!(divided, report);
        }
    }
}
