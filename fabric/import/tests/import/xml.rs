//! NCCL's topology XML.

use crate::dumps::{assert_refused, built, doubts, matrix, read, xml};

const A100: (u32, u32) = (0x20b2, 80);
const H100: (u32, u32) = (0x2330, 90);

fn to_switches(first: usize, links: &[u32]) -> Vec<(String, u32)> {
    (first..first + links.len())
        .zip(links)
        .map(|(switch, &count)| (format!("s{switch:02}"), count))
        .rev()
        .collect()
}

#[test]
fn switches_are_in_the_order_of_their_addresses_and_a_missing_link_is_on_its_own() {
    let dump =
        xml(8, H100, |gpu| to_switches(0, if gpu == 6 { &[5, 3, 4, 5] } else { &[5, 4, 4, 5] }));
    let found = read(&dump, "");
    assert_eq!(
        found.reading.to_string(),
        "8 GPUs; 18 links each, but 17 on GPU 6; switched, 4 switches"
    );
    assert!(found.file.contains("links = [5, 4, 4, 5]") && found.assumptions.is_empty());
    assert_eq!(built(&dump, ""), "8 h100 4 gpu6.link8");
    let agreeing = matrix(8, |a, b| if a == 6 || b == 6 { 17 } else { 18 });
    assert_eq!(read(agreeing + &dump, "").system, found.system);
    assert_refused(&(matrix(8, |_, _| 18) + &dump), "", "GPUs 0 and 6 have 18 links in the matrix");
    assert_refused(&dump, "switches=2", "which shows 4");
    assert_refused(&dump, "wiring=direct", "its links lead to switches");
}

#[test]
fn hidden_switches_and_trunks_are_assumed() {
    let hidden = xml(8, (0xffff, 100), |_| vec![("fffffff:ff:ff.0".to_owned(), 18)]);
    assert_eq!(
        (built(&hidden, ""), doubts(&hidden, "")),
        ("8 b200 2".into(), vec!["--gpu", "--switches"])
    );
    assert_refused(&hidden, "gpu=h100", "sm=\"100\"");
    let boards = xml(16, A100, |gpu| to_switches(gpu / 8 * 6, &[2; 6]));
    assert!(read(boards, "").file.contains("trunks = 16"));
}

#[test]
fn links_to_gpus_outside_the_job_are_left_out() {
    let dump = xml(3, A100, |gpu| {
        (0..4).filter(|&it| it != gpu).map(|it| (format!("g{it}"), 4)).collect()
    });
    let found = read(dump, "");
    assert_eq!(found.reading.to_string(), "3 GPUs; 8 links each; direct");
    assert!(found.warnings[0].contains("not in the file"));
}

#[test]
fn links_that_point_at_their_own_gpu_make_pairs_unless_a_matrix_says_otherwise() {
    let dump = xml(4, (0x20b5, 80), |gpu| vec![(format!("g{gpu}"), 12)]);
    let found = read(&dump, "");
    assert_eq!(found.system.groups, [[0, 1], [2, 3]]);
    assert!(found.warnings[0].contains("point at their own GPU"));
    let both = dump + &matrix(4, |a, b| if a + b == 3 { 12 } else { 0 });
    assert_eq!(read(both, "").system.groups, [[0, 3], [1, 2]]);
}

#[test]
fn damaged_deep_and_entity_laden_xml_is_refused() {
    let whole = xml(2, H100, |_| to_switches(0, &[9, 9]));
    for (dump, words) in [
        (whole.replace("</system>", ""), "ends before its </system>"),
        (whole.replacen("</gpu>", "</cpu>", 1), "line 7: is not XML"),
        (whole.replacen("\"9\"", "\"&n;\"", 1), "line 5: its `count` is \"&n;\""),
        (whole.replacen("\"9\"", "\"4294967295\"", 1), "limit of 64 links"),
        (whole.replace("g1", "g0"), "two GPUs have the bus address"),
        (
            format!("<!DOCTYPE system [\n<!ENTITY a \"&a;&a;\">]>{whole}"),
            "line 2: declares an entity",
        ),
        ("<system>".to_owned() + &"<pci>".repeat(10_000), "limit of 64 elements"),
        ("<system version=\"1\"><pci busid=\"a\"/></system>".to_owned(), "has no <gpu>"),
    ] {
        assert_refused(&dump, "", words);
    }
}
