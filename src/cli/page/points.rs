//! A study's points in a few words, and as a table.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};
use nvlsim_plot::{number, shorten};

use super::names::{amount, counted, words};
use super::table::spread;
use super::{Estimate, Row, Table};

const MOST_ROWS: usize = 400;
/// Failed points have up to this many rows besides.
const MOST_FAILED_ROWS: usize = 100;
const MOST_METRICS: usize = 40;
const LONGEST_VALUE: usize = 120;
const LONGEST_MESSAGE: usize = 400;

pub(super) fn summary(table: &Table) -> Markup {
    let (ok, failed): (Vec<&Row>, Vec<&Row>) = table.rows.iter().partition(|row| row.is_ok());
    let [leading, _] = table.metrics();
    let metric = leading.first().copied().unwrap_or_default();
    let results = || ok.iter().filter_map(|row| Some((row.result(metric)?.mean, *row)));
    let lowest = results().min_by(|a, b| a.0.total_cmp(&b.0));
    let highest = results().min_by(|a, b| b.0.total_cmp(&a.0));
    let place = |row| shorten(&table.place_of(row), 2 * LONGEST_VALUE);
    html! {
        @if let (Some((low, at_low)), Some((high, at_high))) = (lowest, highest) && table.rows.len() > 1 {
            p {
                (words(metric).0)
                @if low == high {
                    " is " b { (amount(metric, low)) } " at every point with a result."
                } @else {
                    " goes from " b { (amount(metric, low)) } " at " code { (place(at_low)) }
                    " to " b { (amount(metric, high)) } " at " code { (place(at_high)) } "."
                }
            }
            p { "What limits it: " (tally(ok.iter().map(|row| &row.bottleneck))) "." }
        }
        @if let Some(first) = failed.first() && table.rows.len() > 1 {
            p.bad {
                (failed.len()) " of " (counted(table.rows.len(), "point")) " gave no result: "
                (tally(failed.iter().map(|row| &row.status))) ". The first is " code { (place(first)) } "."
            }
            @if !first.why.is_empty() { p { (shorten(&first.why, LONGEST_MESSAGE)) } }
        }
    }
}

/// Such as `wire at 3 points, credits at 1 point`.
fn tally<'a>(names: impl Iterator<Item = &'a String>) -> Markup {
    let mut counts = BTreeMap::<&str, usize>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    html! {
        @for (place, (name, count)) in counts.iter().take(12).enumerate() {
            @if place > 0 { ", " }
            b { (shorten(name, LONGEST_VALUE)) } " at " (counted(*count, "point"))
        }
    }
}

pub(super) fn section(table: &Table) -> Markup {
    let all: Vec<usize> = (0..table.rows.len()).collect();
    let failed: Vec<usize> = all.iter().copied().filter(|&row| !table.rows[row].is_ok()).collect();
    let mut shown = [spread(&all, MOST_ROWS), spread(&failed, MOST_FAILED_ROWS)].concat();
    shown.sort_unstable();
    shown.dedup();
    let rows = || shown.iter().map(|&row| &table.rows[row]);
    let [mut metrics, others] = table.metrics();
    let says_something =
        |name: &&str| rows().any(|row| row.result(name).is_some_and(|it| it.mean != 0.0));
    metrics.extend(others.into_iter().filter(says_something));
    metrics.truncate(MOST_METRICS);
    let body = html! {
        @if shown.len() < all.len() {
            p.note { (shown.len()) " of the " (all.len()) " points, evenly spread, with failed ones added." }
        }
        div.scroll { table {
            tr {
                @for key in &table.keys { th.text { (shorten(key, LONGEST_VALUE)) } }
                th.text { "status" } th.text { "limit" }
                @for metric in &metrics { th { (metric) } }
            }
            @for row in rows() {
                "\n"
                tr class=[(!row.is_ok()).then_some("bad")] {
                    @for key in 0..table.keys.len() { td.text { (shorten(row.value(key), LONGEST_VALUE)) } }
                    td.text { (row.status) }
                    @if row.is_ok() {
                        td.text { (row.bottleneck) }
                        @for metric in &metrics { td { @if let Some(result) = row.result(metric) { (estimate(result)) } } }
                    } @else {
                        td.why colspan=(1 + metrics.len()) { (shorten(&row.why, LONGEST_MESSAGE)) }
                    }
                }
            }
        } }
    };
    super::section("Points", body)
}

fn estimate(result: Estimate) -> Markup {
    html! {
        (cell(result.mean))
        @if let Some(half) = result.half_width { " ± " (number(two_digits(half))) }
    }
}

/// Counts are written in full.
pub(super) fn cell(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 { format!("{value}") } else { number(value) }
}

fn two_digits(value: f64) -> f64 {
    format!("{value:.1e}").parse().unwrap_or(value)
}
