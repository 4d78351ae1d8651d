//! The report as JUnit XML: one test case for each scenario. It has no times, which would vary.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::case::{Case, Verdict};
use super::text::{details, visible};

const SUITE: &str = "nvlsim.snapshot";

pub(super) fn render(cases: &[Case]) -> io::Result<Vec<u8>> {
    let cases: Vec<_> = cases.iter().filter(|case| case.verdict != Verdict::Skipped).collect();
    let count = |kind| cases.iter().filter(|case| element(case) == kind).count().to_string();
    let (tests, failures, errors) = (cases.len().to_string(), count("failure"), count("error"));
    let totals = [("name", SUITE), ("tests", &tests), ("failures", &failures), ("errors", &errors)];
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes(totals);
        suite
            .write_inner_content(|xml| cases.iter().try_for_each(|case| test_case(xml, case)))
            .map(drop)
    })?;
    let mut bytes = xml.into_inner();
    bytes.push(b'\n');
    Ok(bytes)
}

/// The element that holds a case's details.
fn element(case: &Case) -> &'static str {
    match case.verdict {
        Verdict::Error => "error",
        verdict if verdict.is_failure() => "failure",
        _ => "system-out",
    }
}

fn test_case(xml: &mut Writer<Vec<u8>>, case: &Case) -> io::Result<()> {
    let (path, details) = (visible(&case.path), details(case));
    let attributes = [("name", path.as_str()), ("classname", SUITE), ("file", &path)];
    let test = xml.create_element("testcase").with_attributes(attributes);
    if details.is_empty() {
        return test.write_empty().map(drop);
    }
    let (message, kind) = (visible(&case.headline()), case.verdict.word().to_lowercase());
    let why = case.verdict.is_failure().then_some([("message", &*message), ("type", &*kind)]);
    test.write_inner_content(|xml| {
        let inner = xml.create_element(element(case)).with_attributes(why.into_iter().flatten());
        inner.write_text_content(BytesText::new(&details)).map(drop)
    })
    .map(drop)
}
