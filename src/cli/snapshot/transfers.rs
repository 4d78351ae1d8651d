//! A graph's transfers as results of a snapshot, such as `transfer_us[gradients on dp]`.

use std::collections::BTreeMap;

use nvlsim::OperationReport;
use nvlsim_settings::Value;

use super::file::Values;

/// Transfers are folded further until there are no more rows than this. Which are kept must not depend on
/// their times, or a move within a tolerance could lose one. This belongs to the file format.
const MOST_ROWS: usize = 40;
const FOLDS: [fn(&OperationReport) -> String; 3] = [
    |it| format!("{} on {}", it.name, it.group),
    |it| format!("{} on {}", it.kind, it.group),
    |it| it.kind.to_owned(),
];

/// The count, the bytes and the femtoseconds under each label.
fn fold(
    all: &[OperationReport],
    label: fn(&OperationReport) -> String,
) -> BTreeMap<String, [i128; 3]> {
    let mut rows = BTreeMap::<_, [i128; 3]>::new();
    for it in all {
        let [count, bytes, time] = rows.entry(label(it)).or_default();
        *count += i128::from(it.count);
        *bytes += i128::from(it.count) * i128::from(it.size_bytes);
        *time += (it.total_us * 1e9).round() as i128;
    }
    rows
}

pub(super) fn results(all: &[OperationReport]) -> Values {
    let rows = FOLDS.iter().map(|&label| fold(all, label)).find(|rows| rows.len() <= MOST_ROWS);
    let results = rows.into_iter().flatten().flat_map(|(label, [count, bytes, time])| {
        [
            (format!("transfers[{label}]"), Value::Integer(count)),
            (format!("transfer_bytes[{label}]"), Value::Integer(bytes)),
            (format!("transfer_us[{label}]"), Value::Float(time as f64 / 1e9)),
        ]
    });
    results.collect()
}

/// The name under which a result takes a tolerance.
pub(super) fn metric_of(result: &str) -> &str {
    result.split_once('[').map_or(result, |(metric, _)| metric)
}
