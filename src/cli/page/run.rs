//! One run: its result and reason, where its busiest link's cycles went, and its latencies.

use maud::{Markup, html};
use nvlsim::{Metric, Report, Status};
use nvlsim_fabric::{Bucket, Config, LinkCycles};
use nvlsim_plot::{Axis, COLOURS, Chart, Point, Series, Style, Unit};

use super::names::{amount, percent, words};
use super::{gantt, points, topology};
use crate::cli::graph_tables::GraphTable;

const MOST_MESSAGES: usize = 40;
const MOST_TRANSFERS: usize = 200;
/// The colour and the meaning of each of [`LinkCycles::parts`].
const PARTS: [(&str, &str); 6] = [
    (COLOURS[0], "data, sent for the first time"),
    (COLOURS[5], "the rest of packets; those without data"),
    (COLOURS[4], "asking for a replay, or starting one"),
    (COLOURS[1], "sent again"),
    ("#8f3200", "waiting for credits, replay room or the link"),
    ("#dde2e8", "nothing to send"),
];

pub(super) fn summary(label: &str, report: &Report) -> Markup {
    let is_ok = report.status == Status::Ok;
    // The messages of a run that is `ok` have its notices already.
    let notices = if is_ok { &[] } else { &report.notices[..] };
    let messages = [&report.messages, &report.unmet, notices].concat();
    let mut names = vec![report.headline(), "wire_limit_pct"];
    match report.headline() {
        "accepted_load" => names.extend(["latency_mean_cycles", "latency_p99_cycles"]),
        "time_us" => _ = names.splice(1..1, ["compute_us", "exposed_communication_us"]),
        _ => names.push("time_us"),
    }
    let figures =
        names.into_iter().filter_map(|name| Some((name, report.number(name).filter(|_| is_ok)?)));
    let reason = &report.reason;
    html! {
        @if !label.is_empty() { h3 { "At " (label) } }
        dl.tiles {
            @if !report.passed() {
                div { dt { "Status" } dd.bad { @if is_ok { "expectation broken" } @else { (report.status.name()) } } }
            }
            @for (name, value) in figures { div { dt { (words(name).0) } dd { (amount(name, value)) } } }
            @if is_ok { div { dt { "Limit" } dd { (reason.limit) } } }
        }
        p { (reason.sentence) }
        @if !reason.keys.is_empty() {
            p { "To relieve it, change" @for key in &reason.keys { " " code { (key) } } }
        }
        @if !messages.is_empty() {
            ul class=[(!report.passed()).then_some("bad")] {
                @for message in messages.iter().take(MOST_MESSAGES) { li { (message) } }
                @if messages.len() > MOST_MESSAGES { li { "and " (messages.len() - MOST_MESSAGES) " more" } }
            }
        }
        @if report.metric("extrapolated") == Some(Metric::Flag(true)) {
            p.note { "This result is extrapolated from shorter runs." }
        }
    }
}

pub(super) fn sections(label: &str, config: &Config, report: &Report) -> Markup {
    let heading =
        |words: &str| html! { h2 { (words) @if !label.is_empty() { " " span { "at " (label) } } } };
    let busiest = report.reason.busiest_link.as_ref().filter(|link| link.total() > 0);
    html! {
        @if let Some(figure) = gantt::figure(config, report) { "\n" section { (heading("The step")) (figure) } }
        @for table in GraphTable::all(report, MOST_TRANSFERS) {
            "\n" section { (heading(table.title)) (transfers(&table)) }
        }
        @if !report.links.is_empty() { "\n" section { (heading("Link use")) (topology::figure(config, report)) } }
        @if busiest.is_some() || !report.latency_histogram.is_empty() {
            "\n"
            section {
                (heading(match (busiest, report.latency_histogram.len()) {
                    (None, _) => "Latency",
                    (_, 0) => "Cycles",
                    _ => "Cycles and latency",
                }))
                div class=[(!report.latency_histogram.is_empty()).then_some("gallery")] {
                    @if let Some(link) = busiest { div { (cycles(link)) } }
                    @if !report.latency_histogram.is_empty() { (histogram(&report.latency_histogram).svg()) }
                }
            }
        }
        "\n"
        section {
            (heading("Metrics"))
            div.metrics {
                @for (name, metric) in &report.metrics {
                    div { span { (name) } b { (metric.as_f64().map_or(metric.to_string(), points::cell)) } }
                }
            }
        }
    }
}

fn transfers(table: &GraphTable) -> Markup {
    let class = |column| (column < table.text_columns).then_some("text");
    html! {
        div.scroll { table {
            tr { @for (column, head) in table.heads.iter().enumerate() { th class=[class(column)] { (head) } } }
            @for row in &table.rows {
                tr { @for (column, cell) in row.iter().enumerate() { td class=[class(column)] { (cell) } } }
            }
        } }
        @if let Some(rest) = &table.rest { p.note { (rest) } }
    }
}

fn cycles(link: &LinkCycles) -> Markup {
    let parts = || link.parts().into_iter().zip(PARTS);
    let share = |cycles: u64| cycles as f64 / link.total() as f64;
    html! {
        p.note { "Where the flit cycles of the busiest link, " code { (link.path) } ", went." }
        div.stack {
            @for ((name, cycles), (colour, _)) in parts().filter(|((_, cycles), _)| *cycles > 0) {
                div title=(name) style=(format!("width:{:.2}%;background:{colour}", 100.0 * share(cycles))) {}
            }
        }
        div.scroll { table.list {
            @for ((name, cycles), (colour, meaning)) in parts() {
                tr {
                    td { span.key style={"background:" (colour)} {} (name) }
                    td { b { (percent(share(cycles))) } } td { (cycles) } td.text.note { (meaning) }
                }
            }
        } }
    }
}

fn histogram(buckets: &[Bucket]) -> Chart {
    let total = buckets.iter().map(|bucket| bucket.count).sum::<u64>();
    let outline = buckets.iter().flat_map(|it| {
        let share = 100.0 * it.count as f64 / total.max(1) as f64;
        [(it.from_ns, 0.0), (it.from_ns, share), (it.to_ns, share), (it.to_ns, 0.0)]
    });
    let points = outline.map(|(x, y)| Point::new(x, y)).collect();
    let title = format!("Latency histogram (% of {total} samples)");
    let mut chart =
        Chart::new(&title, Axis::new("latency (ns)", Unit::Plain), Axis::new("", Unit::Plain));
    chart.size[1] = 260.0;
    chart.series.push(Series::new("", 0, Style::Area, points));
    chart
}
