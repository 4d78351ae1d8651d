//! The files under `docs/` that are generated from the code. `make docs` rewrites them.

use std::path::Path;

use crate::harness::{ROOT, success};

#[track_caller]
fn assert_current(name: &str, text: &str) {
    let path = Path::new(ROOT).join("docs").join(name);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "{name} is stale; run `make docs`");
}

#[test]
fn the_parameter_reference_and_the_schema_are_current() {
    let page = format!(
        "# Parameters\n\nEvery key of a [scenario](scenarios.md). Defaults are assumed values, which presets override;\n\
         `nvlsim show` gives a system's own. `make docs` generates this page from `fabric/src/keys/`.\n\n{}",
        nvlsim_settings::reference(&nvlsim_fabric::Policies::new().parameters())
    );
    assert_current("parameters.md", &page);
    assert_current("scenario.schema.json", &success(ROOT, "schema"));
}
