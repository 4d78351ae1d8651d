//! The pages that are generated from the code.

use std::path::Path;

use crate::harness::ROOT;

/// `make docs` rewrites the page.
#[test]
fn the_parameter_reference_is_current() {
    let page = format!(
        "# Parameters\n\nEvery key of a [scenario](scenarios.md). Defaults are assumed values, which presets override;\n\
         `nvlsim show` gives a system's own. `make docs` generates this page from `fabric/src/keys/`.\n\n{}",
        nvlsim_settings::reference(&nvlsim_fabric::Policies::new().parameters())
    );
    let path = Path::new(ROOT).join("docs/parameters.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run `make docs`");
}
