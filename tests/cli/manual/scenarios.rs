//! The TOML blocks of the manual.

use std::path::Path;

use nvlsim::{Error, Policies, Scenario};
use nvlsim_settings::kinds::text;
use nvlsim_settings::{Layer, Level, Settings};

use super::page::{Block, Page, assert_none};

/// A bench file has a `device`. A scenario has a `system`, and a part of one has neither.
fn check(block: &Block) -> Result<(), Error> {
    let layer = Layer::text(Level::Scenario, &block.place, &block.text)?;
    if layer.peek("device", text())?.is_some() {
        nvlsim_golden::Bench::from_text(&block.place, &block.text).map(drop)
    } else if layer.peek("system", text())?.is_some() {
        Scenario::from_text(&block.place, &block.text)?.resolve_with_example().map(drop)
    } else {
        Settings::new(Policies::new().parameters()).push(&layer)
    }
}

fn refusals(page: &Page) -> Vec<String> {
    let blocks = page.blocks.iter().filter(|it| it.language == "toml" && it.marks.needs.is_none());
    blocks.filter_map(|block| Some(check(block).err()?.to_string())).collect()
}

#[test]
fn whole_scenarios_resolve_and_their_parts_have_known_keys() {
    assert_none(&Page::all().iter().flat_map(refusals).collect::<Vec<_>>());

    for text in ["system = 'dgx-h100'\nswitch.ports = 4", "link.lanez = 2", "device = 'lnik'"] {
        let page = Page::parse(Path::new("p.md"), &format!("```toml\n{text}\n```")).unwrap();
        assert_eq!(refusals(&page).len(), 1, "{text}");
    }
}
