//! `show`, JSON, the reference page and presets' comments.

use nvlsim_settings::{Layer, Level, Settings, Value, reference};
use proptest::prelude::*;
use serde_json::json;

use crate::example::{Top, defaults, seeded, stack};

const PRESET: &str = "[link]\nlanes = 4  # published, data sheet\nrate = '50 GB/s'\n";
const SCENARIO: &str = r#"system = "small"
seed = 18446744073709551615
[workload]
type = "AllToAll"
size = 4096
inputs = [[1, -0.0], [inf, nan]]
[[link.override]]
target = "a"
lanes = 1
[[fault]]
target = "b"
[expect]
sw0.flits = 3
bw = { max = 2.5, min = 1 }
"#;

fn reread(settings: &Settings) -> Settings {
    stack("", &settings.show(|_| true), &[]).unwrap()
}

#[test]
fn show_gives_origins_and_reads_back() {
    let settings = stack(PRESET, SCENARIO, &["link.ber=1e-9"]).unwrap();
    insta::assert_snapshot!(settings.show(|_| true));
    assert_eq!(reread(&settings).to_json(|_| true), settings.to_json(|_| true));
    assert!(settings.show(|_| true).parse::<toml::Table>().is_ok());
}

#[test]
fn shown_settings_change_nothing_in_their_own_system() {
    let settings = stack(SCENARIO, "", &[]).unwrap();
    let again = stack(SCENARIO, &settings.show(|_| true), &[]).unwrap();
    assert!(again.unused("", "").is_empty());
}

#[test]
fn a_cleared_list_stays_cleared() {
    let settings = stack(SCENARIO, "", &["fault=[]", "link.override=[]"]).unwrap();
    let again = stack(SCENARIO, &settings.show(|_| true), &[]).unwrap();
    assert!(again.entries("fault").is_empty() && again.entries("link.override").is_empty());
}

#[test]
fn json_is_canonical_ordered_and_filtered() {
    let settings = stack(PRESET, SCENARIO, &[]).unwrap();
    let keep = |key: &str| !key.starts_with("link") && key != "seed";
    let wanted = json!({
        "system": "small",
        "switch": { "reduction": { "clock": "1GHz" } },
        "workload": {
            "type": "all-to-all", "size": "4KiB", "check": true,
            "inputs": [[1, -0.0], ["inf", "nan"]],
        },
        "fault": [{ "at": "0ns", "target": "b" }],
        "expect": { "bw": { "min": 1, "max": 2.5 }, "sw0.flits": 3 },
    });
    assert_eq!(settings.to_json(keep).to_string(), wanted.to_string());
    assert!(!settings.show(keep).contains("link"));
}

#[test]
fn reference_page() {
    insta::assert_snapshot!(reference(defaults().parameters()));
}

#[test]
fn comments_are_found_outside_strings() {
    let text =
        "a = \"\\\"#\" # one\nb = [\n1,\n] # two\nc = { d = 1, e = '#' }\n[[f]]\ng = 1 # three";
    let comments = Layer::preset("p", text).unwrap().comments();
    let comments: Vec<_> = comments.iter().map(|c| (c.key.as_str(), c.value.as_str())).collect();
    assert_eq!(comments, [("a", "one"), ("b", "two"), ("c.d", ""), ("c.e", ""), ("f.g", "three")]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn text_stays_text(text in "(?s)(.|[\"\\\\\n\r#.\u{0}\u{7f}\u{2028}]){0,12}") {
        let quoted = Value::Text(text.clone());
        let scenario = format!("system = {quoted}\nexpect.{quoted} = {quoted}");
        let mut settings = defaults();
        let name = format!("{text}\nseed = 9\n");
        settings.push(&Layer::text(Level::Scenario, &name, &scenario).unwrap()).unwrap();
        let again = reread(&settings);
        prop_assert_eq!(Top::read(&again).unwrap(), Top { system: Some(text), seed: 1 });
        prop_assert_eq!(again.to_json(|_| true), settings.to_json(|_| true));
    }
}
