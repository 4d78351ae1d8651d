//! The scenario's faults, as instants.

use nvlsim_fabric::{Config, Fabric};
use nvlsim_link_layer::LinkEventKind;
use nvlsim_rtl_model::Time;
use nvlsim_traffic::Damage;
use serde_json::{Value, json};

use super::spans::Label;

/// The faults on links, each at the end that it names.
pub(super) fn on_links(config: &Config) -> Vec<(Time, Label)> {
    let mut faults = Vec::new();
    for site in config.sites() {
        for event in site.params.events.iter().filter(|event| event.side == site.side) {
            let (kind, args) = match &event.kind {
                LinkEventKind::Down => ("down", Value::Null),
                LinkEventKind::Up => ("up", Value::Null),
                LinkEventKind::Stuck { lane } => ("stuck", json!({ "lane": lane })),
                LinkEventKind::Flip { bits, .. } => ("flip", json!({ "bits": bits })),
                _ => ("fault", Value::Null),
            };
            faults.push((event.at, (format!("{} {kind}", site.path), args)));
        }
    }
    faults
}

/// The damage that has been done behind the link layer.
pub(super) fn tampers(fabric: &Fabric) -> impl Iterator<Item = (Time, Label)> {
    fabric.gpus().enumerate().flat_map(|(id, gpu)| {
        gpu.struck_tampers().iter().map(move |(time, tamper)| {
            let kind = match tamper.damage {
                Damage::Corrupt => "corrupt",
                Damage::Drop => "drop",
                Damage::Duplicate => "duplicate",
                _ => "fault",
            };
            (*time, (format!("gpu{id} {kind}"), json!({ "packet": tamper.packet })))
        })
    })
}
