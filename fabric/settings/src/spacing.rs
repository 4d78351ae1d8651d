//! Makes plain the white space that word processors, web pages and old editors leave in a file.

/// `text` without a byte order mark, with line feeds for bare carriage returns, and, outside strings
/// and comments, with a plain space for any other and none for one of no width. Lines keep their numbers.
pub(crate) fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    // What ends the string or the comment that `rest` starts in.
    let mut closer: Option<&str> = None;
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        let replacement = match (closer, c) {
            _ if c == '\r' && !rest.starts_with("\r\n") || c == '\n' => {
                closer = closer.filter(|closer| closer.len() == 3);
                Some("\n")
            }
            (None, '#') => {
                closer = Some("\n");
                None
            }
            (None, '"' | '\'') => {
                closer = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|it| rest.starts_with(it));
                length = closer.map_or(length, str::len);
                None
            }
            (None, '\u{200b}' | '\u{2060}' | '\u{feff}') => Some(""),
            (None, _) if c.is_whitespace() && !c.is_ascii() => Some(" "),
            (Some("\"" | "\"\"\""), '\\') => {
                length += usize::from(rest[1..].starts_with(['"', '\\']));
                None
            }
            (Some(end), _) if rest.starts_with(end) => {
                // A string of several lines may end in quotes of its own.
                let run = rest.len() - rest.trim_start_matches(c).len();
                (closer, length) = (None, if end.len() == 3 { run } else { 1 });
                None
            }
            _ => None,
        };
        plain.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn strings_and_comments_keep_their_spaces() {
        for (text, expected) in [
            ("\u{feff}a~=~'x~y'~# it's~so\r~b", "a = 'x~y' # it's~so\n b"),
            (r#"a=~"\"~\\"~"#, r#"a= "\"~\\" "#),
            ("a='\\'~''~\r\n", "a='\\' '' \r\n"),
            ("a='''~\n~'~''''~", "a='''~\n~'~'''' "),
            ("a='open~\n~\u{200b}b", "a='open~\n b"),
        ] {
            assert_eq!(plain(&text.replace('~', "\u{a0}")), expected.replace('~', "\u{a0}"));
        }
    }
}
