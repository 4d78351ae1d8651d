//! A trace of a real program, replayed as a graph.

mod cache;

use std::path::{self, Path};

use nvlsim_settings::{Error, Layer, Settings, Value};
use nvlsim_workload::trace::{self, Cause, Format, Replay};

use super::graph::GraphWorkload;
use crate::config::{Hardware, Reasons};
use crate::keys::collective::CollectiveKeys;
use crate::keys::workload::trace::TraceKeys;

const PATH: &str = "workload.path";
const GROUP_FILE: &str = "workload.group_file";

pub(super) fn read(
    format: Format,
    settings: &Settings,
    hardware: &Hardware,
) -> Result<GraphWorkload, Error> {
    let keys = TraceKeys::read(settings)?;
    let Some(path) = keys.path else {
        let remedy = "add `path` to [workload], with the trace's file, folder or glob";
        return Err(settings.error(&[PATH, "workload.kind"], "a trace needs a path", remedy));
    };
    let mut replay = Replay::new(hardware.topology.gpus);
    replay.gpus = CollectiveKeys::read(settings)?.gpus;
    (replay.compute_scale, replay.lenient) = (keys.compute_scale, keys.lenient);
    let blame = |error: trace::Error| {
        let key = match error.cause {
            Cause::Groups => GROUP_FILE,
            Cause::Gpus if replay.gpus.is_some() => "workload.gpus",
            _ => PATH,
        };
        settings.error(&[key], error.problem, error.remedy)
    };
    let groups = keys.group_file.filter(|_| format == Format::Chakra);
    let groups = groups.map(|name| folder(settings, GROUP_FILE).join(name));
    let files = format.files(folder(settings, PATH), &path).map_err(blame)?;
    let trace = cache::read(format, &files, groups.as_ref()).map_err(blame)?;
    let graph = trace.graph(&replay).map_err(blame)?;
    let mut workload = GraphWorkload::new(graph, settings, hardware, |flaw| {
        settings.error(&[PATH], flaw.problem, flaw.remedy)
    })?;
    workload.digest = Some(trace.digest());
    workload.read_keys.extend([PATH, "workload.gpus", "workload.lenient"]);
    workload.read_keys.extend((format == Format::Chakra).then_some(GROUP_FILE));
    workload.read_keys.extend((format != Format::NcclLog).then_some("workload.compute_scale"));
    Ok(workload)
}

/// Where the path in `key` starts.
fn folder<'a>(settings: &'a Settings, key: &str) -> &'a Path {
    settings.place(key).and_then(|place| place.file()?.parent()).unwrap_or(Path::new(""))
}

/// Adds the keys of traces. A trace then takes out those that it read.
pub(super) fn irrelevant(reasons: &mut Reasons) {
    reasons.add(&[PATH, "workload.lenient"], "this workload is not a trace");
    reasons.add(&[GROUP_FILE], "only a Chakra trace reads it");
    reasons.add(&["workload.compute_scale"], "this workload has no recorded compute");
}

/// The same settings with paths that lead to the trace from any folder.
pub(in crate::config) fn with_absolute_paths(settings: &Settings) -> Settings {
    let mut absolute = settings.clone();
    for key in [PATH, GROUP_FILE] {
        let Some(found) = settings.get(key) else { continue };
        let Value::Text(written) = &found.value else { continue };
        let Ok(start) = path::absolute(folder(settings, key).join(".")) else { continue };
        let path = match key {
            PATH => Format::path_from(&start, written),
            _ => start.join(written),
        };
        let value = Value::Text(path.to_string_lossy().into_owned()).to_string();
        Layer::at(&found.place, key, &value)
            .and_then(|layer| absolute.push(&layer))
            .expect("the key is text");
    }
    absolute
}
