//! `--junit` and `--markdown`.

use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};

use super::{Project, SYNTHETIC};

/// Each element's name and attributes, as a parser reads them.
fn elements(xml: &str) -> Vec<String> {
    let (mut reader, mut elements) = (Reader::from_str(xml), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                let values = tag.attributes().map(|it| {
                    format!(" {}", it.unwrap().normalized_value(XmlVersion::Explicit1_0).unwrap())
                });
                elements.push(tag.name().as_ref().to_owned() + &values.collect::<String>());
            }
            Event::Eof => return elements,
            _ => {}
        }
    }
}

#[test]
fn both_reports_are_written_when_checks_fail() {
    let project = Project::recorded(&[
        ("bad.toml", SYNTHETIC),
        ("good.toml", SYNTHETIC),
        ("moved.toml", SYNTHETIC),
    ]);
    project.write("bad.toml", "system = 1");
    project.write("new.toml", SYNTHETIC);
    project.replace("moved.snapshot", "\ncycles = 1000\n", "\ncycles = 800\n");
    project.says("check . --junit j.xml --markdown m.md", 2, &[]);
    let elements = elements(&project.read("j.xml"));
    let openings = [
        "testsuites nvlsim.snapshot 4 2 1",
        "testsuite nvlsim.snapshot 4 2 1",
        "testcase ./bad.toml",
        "error ./bad.toml:1",
        "testcase ./good.toml",
        "testcase ./moved.toml",
        "failure cycles moved from 800 to 1000 (+25.00%)",
        "testcase ./new.toml",
        "failure ./new.snapshot",
    ];
    assert_eq!(elements.len(), openings.len(), "{elements:#?}");
    assert!(
        elements.iter().zip(openings).all(|(it, opening)| it.starts_with(opening)),
        "{elements:#?}"
    );
    let markdown = project.read("m.md");
    for part in [
        "## nvlsim snapshot check failed\n\n1 passed, 1 failed, 1 missing, 1 in error.",
        "\n\n| result | snapshot | now | change |\n|---|---|---|---|\n| cycles | 800 | 1000 | +25.00% |\n\n",
        "\n- passed: `./good.toml`\n",
    ] {
        assert!(markdown.contains(part), "{part}: {markdown}");
    }
}

#[cfg(unix)]
#[test]
fn users_text_stays_text() {
    let name = "<b>&\"`x`\u{1b}\n# y";
    let project = Project::recorded(&[(&format!("{name}.toml"), SYNTHETIC)]);
    let hostile = r#"bottleneck = "]]><img src=x> | *a* [b](c) \u0000""#;
    project.replace_line(&format!("{name}.snapshot"), "bottleneck", hostile);
    project.write("z.toml", "``` </error>");
    let said = project.says("check . --junit j.xml --markdown m.md", 2, &[]);
    let (xml, markdown) = (project.read("j.xml"), project.read("m.md"));
    for text in [&said, &xml, &markdown] {
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n') && !text.contains("\n# y"),
            "{text}"
        );
    }
    let elements = elements(&xml);
    assert_eq!(elements.len(), 6, "{elements:#?}");
    assert!(elements[2].starts_with(r#"testcase ./<b>&"`x`\u{1b}\n# y.toml"#), "{elements:#?}");
    for part in [
        r#"FAILED: `` ./<b>&"`x`\u{1b}\n# y.toml ``"#,
        r"| \]\]&gt;&lt;img src=x&gt; \| \*a\* \[b\](c) \\u{0} |",
        "\n````text\n",
    ] {
        assert!(markdown.contains(part), "{part}: {markdown}");
    }
}

#[cfg(unix)]
#[test]
fn a_report_on_standard_output_keeps_the_log_that_this_leads_to() {
    let project = Project::recorded(&[("s.toml", SYNTHETIC)]);
    let script =
        "{ echo before; \"$0\" snapshot check . --markdown /dev/stdout; echo after; } >log";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_nvlsim")]).current_dir(&project.0);
    assert!(shell.status().unwrap().success());
    let log = project.read("log");
    assert!(log.starts_with("before\n## nvlsim snapshot check passed\n"), "{log}");
    assert!(log.ends_with("`./s.toml`\npassed    ./s.toml\n\n1 passed.\nafter\n"), "{log}");
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_any_run() {
    let project = Project::recorded(&[("s.toml", SYNTHETIC)]);
    for (flags, words) in [
        ("--junit absent/j.xml", "cannot be written"),
        ("--markdown .", "cannot be written"),
        ("--junit s.toml", "would replace"),
        ("--junit r --markdown ./r", "the same file"),
    ] {
        assert!(!project.says(&format!("check . {flags}"), 2, &[words]).contains("passed"));
    }
    assert_eq!(project.read("s.toml"), SYNTHETIC);
    project.says("update . --junit j.xml", 2, &["unexpected argument"]);
}
