//! Copies from and to a CPU's memory, CXL memory and drives, held to their arithmetic.

use nvlsim_fabric::Report;

use crate::harness::{assert_near, number, passing, refusal, scenario, total};

/// Two sockets with two GPUs each, and a PCIe 5 switch above each two. No drive waits long.
const HOST: &str = "host={kind='pcie',gpus=4,sockets=2,switches=1,nested_switches=0} \
    pcie={generation=5,lanes=16} cxl.devices=2 \
    nvme={drives=2,block_bytes='16KiB',read_latency='4us',write_latency='2us',bounce_latency='1us'}";

fn on_host(settings: &str) -> Report {
    passing("hgx-h100-4", &format!("{HOST} workload.check=true {settings}"))
}

fn ends(from: &str, to: &str) -> String {
    format!("workload.kind=copy workload.sources={from} workload.destinations={to}")
}

fn copy(from: &str, to: &str, more: &str) -> Report {
    on_host(&format!("{} workload.size=512KiB {more}", ends(from, to)))
}

fn bandwidth(report: &Report) -> f64 {
    number(report, "bandwidth_gbs")
}

fn graph(ops: &[&str], more: &str) -> Report {
    let ops = ops.join("},{");
    on_host(&format!("workload={{kind='graph',size='256KiB'}} op=[{{{ops}}}] {more}"))
}

#[test]
fn every_byte_arrives_from_and_at_every_kind_of_device() {
    for (from, to, copies, more) in [
        ("['cpu0','cxl1',1]", "[0,'cpu1']", 0, ""),
        ("['cpu1','cxl0',1]", "[0,3]", 6, ""),
        ("[0,3]", "['cpu0','cxl1']", 4, "cxl.pooled=true"),
        ("['nvme0','nvme1']", "[0,3,'cxl0']", 6, ""),
        ("['nvme0','nvme1']", "[0,3,'cpu0']", 6, "nvme={gpudirect=false,queue_depth=2}"),
        ("[0,3,'cpu0']", "['nvme0','nvme1']", 6, "nvme={gpudirect=false,queue_depth=2}"),
        ("[1,2]", "nvme1", 2, "nvme.queue_depth=3"),
    ] {
        let settings = format!("{} workload.size=40001 {more}", ends(from, to));
        if copies == 0 {
            let error = refusal("hgx-h100-4", &format!("{HOST} {settings}"));
            assert!(error.contains("nothing moves data from cpu0 to cpu1"), "{error}");
        } else {
            assert_eq!(number(&on_host(&settings), "checked"), f64::from(copies * 40001));
        }
    }
}

#[test]
fn pooled_memory_is_further_away_and_shares_one_link() {
    let latency = |more: &str| {
        let chase = format!("workload={{direction='chase',size=256}} {more}");
        number(&copy("cxl0", "0", &chase), "latency_ns")
    };
    let slower = "cxl={pooled=true,switch_latency='300ns'}";
    assert!(latency("cxl.pooled=true") > latency("") + 200.0);
    assert_near(latency(slower) - latency("cxl.pooled=true"), 400.0, 0.02);
    let both = |more| bandwidth(&copy("['cxl0','cxl1']", "0", &format!("cxl.lanes=2 {more}")));
    assert_near(both("") / both("cxl.pooled=true"), 2.0, 0.05);
}

#[test]
fn a_drive_goes_at_the_pace_of_its_media_its_queue_or_its_link() {
    let time = |report: &Report| number(report, "time_us");
    let media = copy("nvme0", "0", "nvme.read_rate=2GB/s");
    assert_near(time(&media), 4.0 + 524.288 / 2.0, 0.02);
    let written = copy("0", "nvme0", "nvme.write_rate=1GB/s nvme.queue_depth=4");
    assert_near(time(&written), 2.0 + 524.288, 0.02);
    let queue = copy("nvme0", "0", "nvme={read_latency='200us',queue_depth=8,read_rate='50GB/s'}");
    assert_near(time(&queue), 4.0 * 200.0, 0.03);
    let link = copy("nvme0", "0", "nvme={lanes=1,read_rate='50GB/s'}");
    assert!((3.2..3.94).contains(&bandwidth(&link)), "{}", bandwidth(&link));
    let limits = [&media, &written, &queue, &link].map(|it| it.reason.limit);
    assert_eq!(limits, ["drive media", "drive media", "drive queue", "wire"]);
}

#[test]
fn only_data_that_bounces_reaches_the_cpu() {
    let direct = copy("nvme0", "0", "");
    let bounced = copy("nvme0", "0", "nvme={gpudirect=false,bounce_latency='20us'}");
    assert_eq!(total(&direct, "cpu0.", ".rx.packets"), 0);
    assert_eq!(total(&bounced, "cpu0.", ".rx.packets"), 2 * (512 << 10) / 256);
    assert_eq!(bounced.reason.limit, "bounce buffer");
    assert!((32.0 * 20.0..32.0 * 24.0).contains(&number(&bounced, "time_us")));
}

#[test]
fn managed_memory_migrates_from_a_cpu() {
    let report =
        on_host(&format!("{} workload={{kind='managed',size='256KiB'}}", ends("cpu0", "0")));
    assert_eq!(["page_faults", "checked"].map(|it| number(&report, it)), [64.0, 262_144.0]);
}

#[test]
fn a_graphs_copies_compete_where_they_share_a_link() {
    let time = |ops: &[&str], more: &str| number(&graph(ops, more), "time_us");
    let [first, beside, apart] = ["copy=['cpu0',0]", "copy=['cpu0',1]", "copy=['cpu1',2]"];
    let narrow = "pcie.lanes=2 collective.launch=1us";
    let alone = time(&[first], narrow);
    assert_near(time(&[first, apart], narrow), alone, 0.01);
    for more in ["", "workload.exact=true", "workload={check=false,sharing='flows'}"] {
        assert_near(time(&[first, beside], &format!("{narrow} {more}")), 2.0 * alone, 0.06);
    }
}

#[test]
fn a_graphs_copies_are_checked_and_take_turns_on_a_drive() {
    let ops = ["copy=['nvme0',0]", "copy=[1,'nvme0']", "copy=[2,3]", "copy=[3,'cxl0']"];
    let report = graph(&ops, "nvme.gpudirect=false");
    assert_eq!(number(&report, "checked"), 4.0 * 262_144.0);
    assert_eq!(report.spans[1].start, report.spans[0].end);
    let read = report.operations.iter().find(|it| it.group == "nvme0->gpu0").unwrap();
    assert_eq!((read.kind, read.size_bytes), ("copy", 256 << 10));
}

#[test]
fn copies_that_cannot_be_are_refused() {
    for (settings, problem) in [
        (ends("cpu7", "0"), "it has cpu0 to cpu1"),
        (ends("nvme0", "0") + " nvme.drives=0", "add some with `nvme.drives`"),
        (ends("rc0", "0"), "names no GPU or device"),
        (ends("nvme0", "nvme1"), "nothing moves data"),
        (ends("['nvme0',1]", "0"), "drives are all the sources"),
        (ends("['nvme0',0]", "['nvme0',0]"), "drives are all the sources"),
        (ends("nvme0", "0") + " workload.direction=chase", "gpu0 cannot load from nvme0"),
        (ends("0", "cpu0") + " workload.kind=managed", "cpu0 cannot load from gpu0"),
        (ends("cpu0", "0") + " workload.kind=synthetic", "cpu0 is no GPU"),
        (ends("cpu0", "4") + " cluster.nodes=2", "not in one host"),
        (ends("0", "1") + " host.kind=none", "no host to plug them into"),
        ("workload.kind=graph op=[{copy=['cpu0']}]".into(), "does not name two ends"),
        ("workload.kind=graph op=[{copy=['cpu0','cpu0']}]".into(), "copies to itself"),
        ("workload.kind=graph op=[{copy=['cxl2',0]}]".into(), "has no cxl2"),
    ] {
        let error = refusal("hgx-h100-4", &format!("{HOST} workload.size=1MiB {settings}"));
        assert!(error.contains(problem), "{settings}: {error}");
    }
}

#[test]
fn keys_of_links_that_a_host_lacks_are_warned_of() {
    for (system, key, value, more) in [
        ("dgx-h100", "c2c.rate", "100GB/s", ""),
        ("dgx-h100", "socket_link.rate", "10GB/s", "host.sockets=1"),
        ("gb200-nvl72", "pcie.lanes", "8", ""),
    ] {
        let settings = format!("{} workload.size=16 {key}={value} {more}", ends("cpu0", "0"));
        let config = scenario(system, &settings).resolve().unwrap();
        assert!(config.warnings().iter().any(|it| it.key == key), "{key}");
    }
}
