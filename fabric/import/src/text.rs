//! Text as terminals and editors leave it, and the phrases of messages.

use std::borrow::Cow;

/// What a user's words are cut to in a message.
const MAX_QUOTED_CHARS: usize = 60;

/// UTF-8, unless a byte-order mark says otherwise.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Each line with its number, after any kind of line end and without colour codes.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, String)> {
    let lines = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(lines.map(|line| anstream::adapter::strip_str(line).collect()))
}

/// A line's words. A Markdown table's bars part them too.
pub(crate) fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || c == '|').filter(|word| !word.is_empty())
}

/// A user's words, made safe for a terminal and for a comment.
pub(crate) fn quoted(text: &str) -> String {
    let safe = |c: char| if c == ' ' || c.is_ascii_graphic() { c } else { '?' };
    format!("\"{}\"", text.chars().take(MAX_QUOTED_CHARS).map(safe).collect::<String>())
}

/// `1 link` or `2 links`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    match number {
        1 => format!("1 {noun}"),
        _ if noun.ends_with("ch") => format!("{number} {noun}es"),
        _ => format!("{number} {noun}s"),
    }
}

/// Rising numbers as `-g` takes them: `0-5,7`.
pub(crate) fn ranges(numbers: &[u16]) -> String {
    let range = |run: &[u16]| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u16::to_string).collect::<Vec<_>>().join(","),
    };
    numbers.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
}

/// `GPU 7` or `GPUs 0-3`.
pub(crate) fn gpus(numbers: &[u16]) -> String {
    format!("GPU{} {}", if numbers.len() == 1 { "" } else { "s" }, ranges(numbers))
}
