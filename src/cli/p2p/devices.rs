//! `--devices`: which devices it names, and which tests they can have.

use super::Args;
use super::test::{Engine, Kind, Test, Ways};
use crate::cli::Failure;

fn kind(name: &str) -> &str {
    name.trim_end_matches(|it: char| it.is_ascii_digit())
}

/// Those of the devices `present` that `words` name, by kind or one by one.
pub(super) fn named(words: &[String], present: &[String]) -> Result<Vec<String>, Failure> {
    let words: Vec<_> = words.iter().map(|word| word.trim().to_lowercase()).collect();
    let names = |word: &str, device: &str| word == device || word == kind(device);
    let Some(word) = words.iter().find(|word| !present.iter().any(|it| names(word, it))) else {
        let is_named = |device: &&String| words.iter().any(|word| names(word, device));
        return Ok(present.iter().filter(is_named).cloned().collect());
    };
    let remedy = match (kind(word), present.iter().rfind(|it| kind(it) == kind(word))) {
        (_, Some(last)) => format!("its last is {last}"),
        ("cpu", _) => "describe its hosts in [host], or use a system such as dgx-h100".to_owned(),
        ("cxl", _) => "add some with --set cxl.devices=1".to_owned(),
        ("nvme", _) => "add some with --set nvme.drives=1".to_owned(),
        _ => "give cpu, cxl or nvme, or a name such as cpu0".to_owned(),
    };
    Err(Failure::bad_input("--devices", &format!("the system has no {word:?}"), &remedy))
}

/// Keeps the `tests` that all `devices` can have.
pub(super) fn fit(tests: &mut Vec<Test>, devices: &[String], args: &Args) -> Result<(), Failure> {
    // Both ways, a GPU reads from a device and writes to it, whichever test is named.
    if !devices.is_empty() && tests.iter().any(|it| it.kind == Kind::Write) {
        tests.retain(|it| (it.kind, it.ways) != (Kind::Read, Ways::Both));
    }
    if devices.iter().all(|device| kind(device) != "nvme") {
        return Ok(());
    }
    let asked = [
        ("--test", args.test.contains(&Kind::Latency)),
        ("--engine", args.engine.contains(&Engine::Sm)),
        ("--ways", args.ways.contains(&Ways::Both)),
    ];
    if let Some((flag, _)) = asked.into_iter().find(|&(_, is_asked)| is_asked) {
        let problem = "a drive has only reads and writes by DMA, one way at a time";
        return Err(Failure::bad_input(flag, problem, "leave it out, or name no drive"));
    }
    tests.retain(|it| (it.engine, it.ways) == (Engine::Ce, Ways::One));
    Ok(())
}
