//! The page of `nvlsim collective`: bandwidth and time against size, and the last run in full.

use std::io;

use nvlsim::Report;
use nvlsim_fabric::Config;

use super::page::{Html, Row, Table, Witness};

/// The keys of `[workload]` that the command's flags can vary.
const VARIED: [&str; 4] = ["size", "dtype", "op", "root"];

#[derive(Default)]
pub(super) struct CollectivePage {
    /// Each has the varied keys' values, and then its algorithm.
    rows: Vec<Row>,
    kind: String,
    witness: Witness,
}

impl CollectivePage {
    pub(super) fn add(&mut self, config: &Config, report: &Report) {
        let setting = |key: &str| match &report.config["workload"][key] {
            serde_json::Value::Null => String::new(),
            value => value.as_str().map_or_else(|| value.to_string(), String::from),
        };
        let metric = |name| report.metric(name).map(|it| it.to_string()).unwrap_or_default();
        let mut values = VARIED.map(setting).to_vec();
        let label = values[..3].iter().filter(|value| !value.is_empty()).cloned();
        self.witness.offer(label.collect::<Vec<_>>().join(", "), config, report);
        values.push(format!("{}/{}", metric("algorithm"), metric("protocol")));
        self.rows.push(Row::of(values, report));
        self.kind = setting("collective");
    }

    pub(super) fn write(mut self, html: &Html) -> io::Result<()> {
        let mut keys = VARIED.map(|key| format!("workload.{key}")).to_vec();
        for key in (1..VARIED.len()).rev() {
            if self.rows.iter().all(|row| row.values[key] == self.rows[0].values[key]) {
                keys.remove(key);
                self.rows.iter_mut().for_each(|row| _ = row.values.remove(key));
            }
        }
        let mut table = Table { keys, rows: self.rows, headline: vec!["busbw_gbs".to_owned()] };
        html.write(&format!("{}{}", self.kind, self.witness.on_system()), |page| {
            let page = page.only_curves(&table);
            // The algorithm is a column of the table, but no key to draw curves by.
            table.keys.push("algorithm".to_owned());
            self.witness.add_to(page.points(&table))
        })
    }
}
