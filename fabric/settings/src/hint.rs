//! Turns a TOML syntax error into advice, by looking at the line for the usual slips.

use crate::excerpt::shorten;
use crate::schema::join;
use crate::value::is_bare;
use crate::{Error, Place, Refusal, Value};

pub(crate) const TOO_DEEP: &str = "the value is nested too deeply";
pub(crate) const FOR_ARGUMENT: &str = "close every quote and bracket, quote the strings inside a \
    list or a table, and put the whole argument in single quotes for the shell";

const SMART_QUOTES: [char; 5] = ['\u{201c}', '\u{201d}', '\u{201e}', '\u{2018}', '\u{2019}'];
const STRAIGHTEN: &str = "replace the curly quotes with straight ones (\")";

pub(crate) const COMMA: &str = "ambiguous: a comma may mark decimals or thousands";
pub(crate) const FOR_COMMA: &str = "write a point before decimals, and nothing between thousands";

/// Whether `text` is one number with commas, such as `1,5us` or `1,024`, and perhaps a unit.
pub(crate) fn has_comma_in_number(text: &str) -> bool {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    text.trim().split_once(',').is_some_and(|(before, after)| {
        digits(before) && after.starts_with(|c: char| c.is_ascii_digit())
    })
}

/// Points out a character that may only look like the one that was meant.
pub(crate) fn odd_character(text: &str) -> Option<String> {
    let is_odd = |c: &char| !c.is_ascii() && !c.is_whitespace() && !"\u{b5}\u{3bc}".contains(*c);
    let odd = text.chars().find(is_odd)?;
    Some(format!("it has the character U+{:04X}, which is not ASCII", u32::from(odd)))
}

pub(crate) fn refuse_smart_quotes(argument: &str) -> Result<(), Refusal> {
    if argument.starts_with(SMART_QUOTES) {
        return Err(Refusal::new("the value is in curly quotes", STRAIGHTEN));
    }
    Ok(())
}

/// The problem, given the parser's message.
pub(crate) fn problem(message: &str) -> String {
    if message.contains("recurs") {
        TOO_DEEP.into()
    } else {
        format!("invalid TOML: {}", shorten(message, 200))
    }
}

pub(crate) fn explain(place: Place, message: &str) -> Error {
    let line = place.split().map_or("", |(_, line, _)| line);
    let code = line.split('#').next().unwrap_or("").trim();
    let value = assignment(code).map_or("", |(_, value)| value);
    let (problem, remedy) = if message.contains("duplicate") {
        ("is set twice".into(), "keep one of the two".into())
    } else if code.contains(SMART_QUOTES) {
        (problem(message), STRAIGHTEN.into())
    } else if code.starts_with("```") {
        ("this line is Markdown".into(), "remove the lines of backticks".into())
    } else if has_comma_in_number(value) {
        (format!("{} is {COMMA}", shorten(value, 40)), FOR_COMMA.into())
    } else if ["true", "false"]
        .iter()
        .any(|flag| value.eq_ignore_ascii_case(flag) && value != *flag)
    {
        ("TOML has true and false in lower case".into(), format!("write {}", value.to_lowercase()))
    } else if let Some(odd) = odd_character(code.split(['"', '\'']).next().unwrap_or("")) {
        (format!("{}; {odd}", problem(message)), "type it again in plain ASCII".into())
    } else if let Some(quoted) = with_quotes(code) {
        ("the value needs quotes".into(), format!("write {quoted}"))
    } else if code.contains('\\') {
        (problem(message), "put text that has backslashes in single quotes".into())
    } else {
        let form = "write `key = value` or `[table]`, with text and quantities in quotes";
        (problem(message), form.into())
    };
    let key = key_at(&place);
    Error::new(place, &key, problem, remedy)
}

/// `latency = "100ns"` for `latency = 100ns`.
fn with_quotes(code: &str) -> Option<String> {
    let (name, value) = assignment(code)?;
    let is_plain = !value.is_empty() && !value.contains(['"', '\'', '[', '{', '=', ',']);
    let is_word = value.contains(char::is_alphabetic) && toml::de::DeValue::parse(value).is_err();
    (is_plain && is_word).then(|| format!("{name} = {}", Value::Text(shorten(value, 60))))
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    Some((plain_key(name)?, value.trim()))
}

fn plain_key(text: &str) -> Option<&str> {
    let key = text.trim();
    let is_plain = key.chars().all(|c| is_bare(c) || c == '.');
    (is_plain && (1..=100).contains(&key.len())).then_some(key)
}

fn header(line: &str) -> Option<&str> {
    let inside = line.trim_start().strip_prefix('[')?.trim_start_matches('[');
    plain_key(inside.split_once(']')?.0).filter(|key| key.starts_with(char::is_alphabetic))
}

/// The key of a line that did not parse, from the line itself and the last header above it.
pub(crate) fn key_at(place: &Place) -> String {
    let Some((above, line, _)) = place.split() else { return String::new() };
    match assignment(line) {
        Some((name, _)) => join(above.lines().rev().find_map(header).unwrap_or(""), name),
        None => header(line).unwrap_or("").into(),
    }
}
