//! Studies of every shape, as curves.

use std::io::Write;

use super::{Estimate, Page, Row, Table, plot};

/// A row for each line of values. Its result is its place, from 1.
fn table(keys: &[&str], rows: impl IntoIterator<Item = String>) -> Table {
    let row = |(place, values): (usize, String)| Row {
        values: values.split('|').map(String::from).collect(),
        status: "ok".into(),
        why: String::new(),
        bottleneck: "wire".into(),
        metrics: vec![("busbw_gbs".into(), Estimate { mean: place as f64, half_width: None })],
    };
    let keys = keys.iter().map(|key| key.to_string()).collect();
    Table { keys, rows: (1..).zip(rows).map(row).collect(), headline: vec!["busbw_gbs".into()] }
}

fn listed(keys: &[&str], rows: &str) -> Table {
    table(keys, rows.split(';').map(String::from))
}

/// The words of the table's plot, without the ticks of the upright axis.
fn words(table: &Table) -> String {
    let svg = plot(table);
    let document = roxmltree::Document::parse(&svg).unwrap();
    let texts = document.descendants().filter(|it| it.has_tag_name("text"));
    let texts = texts.filter(|it| it.parent().unwrap().attribute("text-anchor") != Some("end"));
    texts.filter_map(|it| it.text()).skip(1).collect::<Vec<_>>().join("|")
}

fn page(table: &Table) -> String {
    Page::new("title", &[]).curves(table).render()
}

#[test]
fn values_with_units_are_numbers() {
    for (key, values, expected) in [
        ("workload.size", "64 MiB;1024;\"1MiB\"", "1 KiB|1 MiB|64 MiB|workload.size"),
        ("a", "1MB;10MB;100MB", "1 MB|10 MB|100 MB|a"),
        ("a", "1us;10ns;100ns", "10 ns|100 ns|1 µs|a"),
        ("a", "1e-9;0;1e-6", "0|1e-9|1e-6|a"),
        ("a", "2GHz;500MHz", "500 MHz|2 GHz|a"),
        ("a", "50GB/s;25GB/s", "25 GB/s|50 GB/s|a"),
        ("a", "106.25Gb/s;50Gbps", "50 Gb/s|106.25 Gb/s|a"),
        ("a", "4cycles;1cycle", "1|4|a (cycles)"),
        ("a", "4cycles;1ns", "4cycles|1ns|a"),
        ("a", "voq;fifo", "voq|fifo|a"),
        ("a", "nan;inf", "nan|inf|a"),
        ("a", "7", "7|a"),
    ] {
        assert_eq!(words(&listed(&[key], values)), expected);
    }
}

#[test]
fn a_numeric_key_is_the_axis_and_the_others_are_curves() {
    let study = listed(&["fec", "n"], "none|1;none|2;none|3;rs|1;rs|2;rs|3");
    assert_eq!(words(&study), "fec:|none|rs|1|2|3|n");
    let together = listed(&["ports", "flits", "same"], "16|30|x;32|20|x;64|10|x");
    assert_eq!(words(&together), "16|32|64|ports, with flits");
}

#[test]
fn intervals_and_failed_points_are_shown() {
    let mut study = listed(&["n"], "1;2;3");
    let plain = plot(&study);
    study.rows[2].metrics[0].1.half_width = Some(0.25);
    assert!(plot(&study).contains("m-3 0h6") && !plain.contains("m-3 0h6"));
    study.rows[0].status = "stalled".into();
    assert_eq!(words(&study), "no result|1|2|3|n");
    let page = page(&study);
    for part in ["3 ± 0.25", "1 of 3 points gave no result", "from <b>2 GB/s</b> at <code>n = 2<"]
    {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn a_study_without_keys_rows_or_results_has_a_plot_and_a_page() {
    let mut failed = listed(&["n"], "1;2");
    failed.rows.iter_mut().for_each(|row| (row.status, row.metrics) = ("invalid".into(), vec![]));
    for study in [Table::default(), table(&["n"], []), listed(&[], ""), failed] {
        roxmltree::Document::parse(&plot(&study)).unwrap();
        assert!(page(&study).contains("<h2>Points</h2>"));
    }
}

#[test]
fn the_page_of_a_huge_study_is_small_and_keeps_a_rare_failure() {
    let rows = (0..100_000).map(|it| format!("{}|k{}|{}", it % 1000, it / 1000 % 10, it / 10_000));
    let mut study = table(&["a", "b", "c"], rows);
    study.rows[54_321].status = "stalled".into();
    let page = page(&study);
    assert!(page.len() < 300_000 && plot(&study).len() < 30_000, "{}", page.len());
    assert!(page.contains("401 of the 100000 points") && page.contains(">stalled</td>"));
}

#[test]
fn users_text_stays_text() {
    let text = "</title></svg><script>\"'&\u{1b}\u{202e}";
    let mut study = table(&[text, text], ["1", "2", "3"].map(|it| format!("{text}{it}|{text}")));
    study.headline = vec![text.into()];
    study.rows[0].status = text.into();
    study.rows[0].why = text.into();
    study.rows[1].bottleneck = text.into();
    study.rows.iter_mut().for_each(|row| row.metrics[0].0 = text.into());
    let page = Page::new(text, &["a".into(), text.into()]).finding(text).scenario(text);
    let page = page
        .listing(text, |out| out.write_all(text.as_bytes()))
        .charts(text, text, &[])
        .curves(&study)
        .render();
    for output in [&page, &plot(&study)] {
        assert!(output.contains("&lt;/title&gt;&lt;/svg&gt;&lt;script&gt;&quot;'&amp;\u{fffd}"));
        assert!(!output.contains("<script") && !output.contains(['\u{1b}', '\u{202e}']));
    }
    roxmltree::Document::parse(&plot(&study)).unwrap();
}

#[test]
fn the_command_is_quoted_and_has_only_what_can_change_a_result() {
    let words = "/opt/bin/mine|sweep|/home/me/it's.toml|--threads|2|--vary|a=1,2|--threads=3|--set|b=$c d||--out=/tmp/x";
    let command: Vec<_> = words.split('|').map(String::from).collect();
    let page = Page::new("title", &command).render();
    let line =
        r">nvlsim sweep '/home/me/it'\''s.toml' --vary a=1,2 --set 'b=$c d' '' --out results<";
    assert!(page.contains(line), "{page}");
}
