//! What the page calls a metric, and how it writes one.

use nvlsim_plot::{Axis, Unit, number};

const WORDS: [(&str, &str); 19] = [
    ("busbw", "Bus bandwidth"),
    ("algbw", "Algorithm bandwidth"),
    ("wire", "Rate on the wire"),
    ("wire_limit", "Share of the wire's limit"),
    ("payload", "Payload share of the busiest link"),
    ("bandwidth", "Bandwidth"),
    ("time", "Time"),
    ("compute", "Compute"),
    ("communication", "Communication"),
    ("exposed_communication", "Exposed communication"),
    ("exposed", "Exposed share of the step"),
    ("idle", "Idle time"),
    ("latency", "Latency"),
    ("latency_mean", "Mean latency"),
    ("latency_p50", "Median latency"),
    ("latency_p99", "99th percentile of latency"),
    ("accepted_load", "Accepted load"),
    ("offered_load", "Offered load"),
    ("crc_errors", "CRC errors"),
];
const UNITS: [(&str, &str); 5] =
    [("_gbs", "GB/s"), ("_us", "µs"), ("_ns", "ns"), ("_pct", "%"), ("_cycles", "cycles")];

/// The metric in words, or else by its name, and its unit.
pub(super) fn words(metric: &str) -> (&str, Option<&'static str>) {
    let unit = UNITS.iter().find_map(|(ending, unit)| Some((metric.strip_suffix(ending)?, *unit)));
    let stem = unit.map_or(metric, |(stem, _)| stem);
    let known = WORDS.iter().find(|(known, _)| *known == stem);
    (known.map_or(metric, |(_, words)| words), unit.map(|(_, unit)| unit))
}

/// The title of the metric's chart.
pub(super) fn title(metric: &str) -> String {
    match words(metric) {
        (words, Some(unit)) => format!("{words} ({unit})"),
        (words, None) if metric.ends_with("_load") => format!("{words} (flits per link and cycle)"),
        (words, None) => words.to_owned(),
    }
}

/// `value` with the metric's unit.
pub(super) fn amount(metric: &str, value: f64) -> String {
    match words(metric).1 {
        _ if metric.ends_with("_bytes") => Unit::Bytes.label(value),
        Some("%") if value.abs() >= 1.0 => format!("{value:.1}%"),
        Some("%") => format!("{}%", number(value)),
        Some(unit) => format!("{} {unit}", number(value)),
        None => number(value),
    }
}

/// Rates and shares have a ceiling, to which a linear axis shows the distance. The rest have none.
pub(super) fn axis(metric: &str) -> Axis {
    let axis = Axis::new("", if metric.ends_with("_bytes") { Unit::Bytes } else { Unit::Plain });
    match ["_gbs", "_pct", "_load"].iter().any(|ending| metric.ends_with(ending)) {
        true => axis,
        false => axis.logarithmic_where_fit(),
    }
}

/// Such as `1 link` and `2 links`.
pub(super) fn counted(count: usize, one: &str) -> String {
    let ending = if one.ends_with("ch") { "es" } else { "s" };
    format!("{count} {one}{}", if count == 1 { "" } else { ending })
}

/// A share from 0 to 1.
pub(super) fn percent(share: f64) -> String {
    match share > 0.0 && share < 0.0005 {
        true => "<0.1%".to_owned(),
        false => format!("{:.1}%", share * 100.0),
    }
}
