//! Precedence, lists, blame and warnings.

use nvlsim_rtl_model::Time;
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Expectation, Layer, Level, Settings, section};

use crate::example::*;

#[test]
fn levels_decide_precedence_and_then_the_order_of_pushing() {
    let mut settings = defaults();
    for layer in [
        Layer::set("seed=4"),
        Layer::flag("--seed", "seed", "5"),
        Layer::text(Level::Scenario, "s.toml", "seed = 3\nlink.lanes = 3"),
        Layer::preset("small", "link = { lanes = 1, ber = 0.5 }"),
    ] {
        settings.push(&layer.unwrap()).unwrap();
    }
    let link = Link::read(&settings).unwrap();
    assert_eq!((Top::read(&settings).unwrap().seed, link.lanes, link.ber), (5, 3, 0.5));
    assert_eq!(settings.get("seed").unwrap().place.to_string(), "--seed 5");
    assert!(settings.is_set_by_user("link.lanes") && settings.is_set_by_user("link"));
    assert!(!settings.is_set_by_user("link.ber") && !settings.is_set_by_user("switch"));
}

#[test]
fn every_spelling_of_a_key_is_the_same_key() {
    for text in ["[Link]\nLANES = 4", "link.lanes = 4", "link = {lanes = 4}", "'link.lanes' = 4"] {
        assert_eq!(Link::read(&stack("", text, &[]).unwrap()).unwrap().lanes, 4);
    }
}

#[test]
fn quotes_are_optional_in_flags() {
    for text in ["a b", "12", "1e3", "true", "2024-01-01", "", "a=b # c", "1e999", "5 # c"] {
        for flag in [format!("system={text}"), format!("system = \"{text}\"")] {
            let top = Top::read(&stack("", "", &[&flag]).unwrap()).unwrap();
            assert_eq!(top.system.as_deref(), Some(text));
        }
    }
}

#[test]
fn a_refused_layer_changes_nothing() {
    let mut settings = defaults();
    assert!(settings.push(&Layer::set("link={lanes=4, ber=7}").unwrap()).is_err());
    assert_eq!(Link::read(&settings).unwrap().lanes, 2);
}

#[test]
fn a_layer_can_be_read_before_it_is_pushed() {
    let layer = Layer::text(Level::Scenario, "s.toml", "\nSystem = 'x'\nlink.lanes = 3").unwrap();
    let system = layer.peek("system", text()).unwrap().unwrap();
    assert_eq!((system.value.as_str(), system.place.line()), ("x", Some(2)));
    assert!(layer.peek("seed", text()).unwrap().is_none());
    assert_eq!(layer.peek("link.lanes", text()).unwrap_err().place().line(), Some(3));
}

#[test]
fn the_highest_list_wins_whole() {
    let two = "[[fault]]\ntarget = 'a'\n[[fault]]\ntarget = 'b'\nat = '1us'";
    let read = |flags| -> Vec<_> {
        let settings = stack("", two, flags).unwrap();
        let faults = settings.entries("fault").into_iter().map(|e| Fault::read(&e).unwrap());
        faults.map(|fault| (fault.target, fault.at)).collect()
    };
    assert_eq!(read(&[]), [("a".into(), Time::ZERO), ("b".into(), Time::from_us(1))]);
    assert_eq!(read(&["fault=[{target=\"c\"}]"]), [("c".into(), Time::ZERO)]);
    assert_eq!(read(&["fault=[]"]), []);
}

#[test]
fn an_overlay_lies_over_the_resolved_section() {
    let text = "[[link.override]]\ntarget = 'a'\nlanes = 1";
    let settings = stack("", text, &["link.lanes=8", "link.ber=0.25"]).unwrap();
    let entry = settings.entries("link.override")[0];
    let link = Link::read(&entry).unwrap();
    assert_eq!((link.lanes, link.ber), (1, 0.25));
    assert!(entry.sets("link.lanes") && !entry.sets("link.ber"));
    let blame = |keys| entry.error(keys, "", "").place().to_string();
    assert_eq!(blame(&["link.rate", "link.lanes"]), "s.toml:3:1");
    assert_eq!(blame(&["link.lanes", "link.ber"]), "--set link.ber=0.25");
    assert_eq!(blame(&["link.rate"]), "s.toml:1:1");
}

#[test]
fn expectations_merge_by_name() {
    let text = "[expect]\nstatus = 'ok'\nbw = { min = 1, max = 2 }\nsw0.tx.flits = 3";
    let settings = stack("expect.done = true", text, &["expect.BW.min=5"]).unwrap();
    let found = settings.expectations("expect");
    let found: Vec<_> = found.iter().map(|e| (e.name(), e.value.clone(), e.place.line())).collect();
    let wanted = [
        ("bw", Expectation::Range { min: Some(5.0), max: None }, None),
        ("done", Expectation::Flag(true), Some(1)),
        ("status", Expectation::Text("ok".into()), Some(2)),
        ("sw0.tx.flits", Expectation::Number(3.0), Some(4)),
    ];
    assert_eq!(found, wanted);
}

#[test]
fn a_cross_check_blames_the_highest_layer() {
    let settings = stack("link.ber = 0.5", "seed = 2\nlink.lanes = 3", &[]).unwrap();
    let blame = |keys| {
        let error = settings.error(keys, "", "");
        format!("{} {}", error.place(), error.key())
    };
    assert_eq!(blame(&["link.ber", "link.lanes", "seed"]), "s.toml:2:6 link.lanes");
    assert_eq!(blame(&["link.rate", "link.ber"]), "small:1:6 link.ber");
    assert_eq!(blame(&["link.rate"]), "defaults link.rate");
    assert_eq!(blame(&["system"]), "s.toml system");
}

#[test]
fn only_a_changed_setting_is_reported_unused() {
    let text = "[link]\nlanes = 4\nrate = '50GB/s'\nber = 0.5\nlatency = '1us'";
    let flags = ["link.latency=100ns", "fault=[{target='a'}]"];
    let settings = stack("link.lanes = 4\nlink.coding = 1", text, &flags).unwrap();
    let warnings = |key| -> Vec<_> {
        settings.unused(key, "no links").iter().map(ToString::to_string).collect()
    };
    assert_eq!(warnings("link"), ["s.toml:4:1: link.ber: has no effect: no links"]);
    assert_eq!((warnings("link.lanes").len(), warnings("fault").len()), (0, 1));
}

#[test]
#[should_panic(expected = "the default of `lanes` is invalid")]
fn a_bad_default_is_a_bug() {
    section! {
        struct Bad in "" {
            lanes: u8 = count(1..), default "0";
        }
    }
    Settings::new(Bad::parameters());
}

#[test]
#[should_panic(expected = "declared twice")]
fn a_repeated_key_is_a_bug() {
    Settings::new([Top::parameters(), Top::parameters()].concat());
}
