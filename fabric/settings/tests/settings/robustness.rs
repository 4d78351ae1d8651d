//! No input panics, hangs or floods the terminal.

use nvlsim_settings::{Error, Settings};
use proptest::prelude::*;

use crate::example::{defaults, seeded, stack};

/// Good settings read back from `show`; an error is short and printable.
fn examine(outcome: Result<Settings, Error>) {
    match outcome {
        Ok(settings) => {
            let again = stack("", &settings.show(|_| true), &[]).unwrap();
            assert_eq!(again.to_json(|_| true), settings.to_json(|_| true));
        }
        Err(error) => {
            let text = error.to_string();
            assert!(text.len() < 2000 && text.lines().count() <= 5, "{text}");
            assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
            assert!(!error.problem().is_empty() && !error.remedy().is_empty());
        }
    }
}

#[test]
fn huge_and_deep_input_is_refused() {
    let n = 100_000;
    let dotted = format!("{{{}a=", "a.".repeat(78));
    for text in [
        format!("seed={}", "[".repeat(n)),
        format!("seed={}{}", "[".repeat(n), "]".repeat(n)),
        format!("seed={}", "{a=".repeat(n)),
        format!("seed={}1{}", dotted.repeat(79), "}".repeat(79)),
        format!("{}a=1", "a.".repeat(n)),
        format!("{}=1", "\u{e9}".repeat(n)),
        format!("{}=1", "a".repeat(n)),
        format!("expect.{}=1", "a".repeat(n)),
        format!("seed={}", "9".repeat(n)),
        format!("link.latency='0.{}1s'", "0".repeat(n)),
        format!("workload.type='{}'", "a".repeat(n)),
    ] {
        for outcome in [stack("", &text, &[]), stack("", "", &[&text])] {
            assert!(outcome.is_err());
            examine(outcome);
        }
    }
}

#[test]
fn long_lists_take_linear_time() {
    let entry = |i| format!("[[fault]]\ntarget = 'a'\n[expect.n{i}]\nmin = 1\n");
    let settings = stack("", &(0..20_000).map(entry).collect::<String>(), &[]).unwrap();
    assert_eq!(settings.entries("fault").len(), 20_000);
    examine(Ok(settings));
}

const FRAGMENTS: &str = "([\\[\\]{}=,.\"'#\\\\ \n\r\t/_+-]|[0-9]{1,20}|e|0x|ns|GiB|GB/s|cycles\
    |Hz|inf|nan|true|min|link|fault|target|expect|\u{b5}s|\u{201c}|\u{65e5}|\u{0}|:){0,8}";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_gives_settings_or_an_error(text in FRAGMENTS) {
        examine(stack("", &text, &[]));
        examine(stack("", "", &[&text]));
        let settings = defaults();
        for key in settings.parameters().iter().map(|p| p.key()).chain(["expect.a"]) {
            let assignment = format!("{key}={text}");
            examine(stack("", &assignment, &[]));
            examine(stack("", "", &[&assignment]));
        }
    }
}
