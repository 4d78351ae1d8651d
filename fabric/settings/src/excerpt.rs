//! Makes users' text safe and short enough to print, and draws the caret beneath a source line.

use std::ops::Range;

/// Characters kept on each side of the start of a caret.
const CONTEXT: usize = 60;

/// Whether `c` would move the cursor, reorder the line or not show at all.
pub(crate) fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// `text` on one line, with invisible characters spelt out.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if is_invisible(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// The first `limit` characters of `text`, and an ellipsis if there were more.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

/// Three lines in the style of rustc. `span` counts bytes of `line`, and may run past its end.
pub(crate) fn underline(number: usize, line: &str, span: Range<usize>) -> String {
    let (before, rest) = line.split_at(boundary(line, span.start));
    let before = match before.char_indices().nth_back(CONTEXT) {
        Some((start, _)) => format!("...{}", &before[start..]),
        None => before.into(),
    };
    let rest = shorten(rest, CONTEXT);
    let marked = &rest[..boundary(&rest, span.len())];
    let [before, marked, rest] = [&before, marked, &rest].map(|s| escape(&s.replace('\t', " ")));
    let gutter = " ".repeat(number.to_string().len());
    let (indent, carets) = (" ".repeat(width(&before)), "^".repeat(width(&marked).max(1)));
    format!("{gutter} |\n{number} | {before}{rest}\n{gutter} | {indent}{carets}")
}

/// The last character boundary of `text` at or before `offset`.
pub(crate) fn boundary(text: &str, offset: usize) -> usize {
    (0..=offset.min(text.len())).rfind(|&i| text.is_char_boundary(i)).unwrap_or(0)
}

/// Terminal columns, knowing only combining accents and the main blocks of wide characters.
pub(crate) fn width(text: &str) -> usize {
    let columns = |c| match u32::from(c) {
        0x300..=0x36f => 0,
        0x2e80..=0xa4cf | 0xac00..=0xd7a3 | 0xff01..=0xff60 | 0x1f300..=0x1faff => 2,
        _ => 1,
    };
    text.chars().map(columns).sum()
}
