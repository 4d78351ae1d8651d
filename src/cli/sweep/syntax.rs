//! The text of `--vary` and `--case`, which `[sweep]` shares. It knows no keys.

use nvlsim_settings::Kind;
use nvlsim_settings::kinds::text;

use super::range;

const MOST_TOGETHER: usize = 32;

/// A problem and its remedy.
pub(super) type Slip = (String, String);

pub(super) fn slip<T>(problem: impl Into<String>, remedy: impl Into<String>) -> Result<T, Slip> {
    Err((problem.into(), remedy.into()))
}

/// `KEY=VALUES with KEY=VALUES ...`: each key with its values, of which all have as many.
pub(super) fn varied(text: &str) -> Result<Vec<(String, Vec<String>)>, Slip> {
    let mut columns: Vec<(String, Vec<String>)> = Vec::new();
    let parts = split(text, " with ")?;
    if parts.len() > MOST_TOGETHER {
        return slip(format!("joins more than {MOST_TOGETHER} keys"), "write cases instead");
    }
    for part in parts {
        let (key, list) = assignment(part, "KEY=A,B,C or KEY=FROM..TO")?;
        let mut values = Vec::new();
        for item in split(list, ",")? {
            if item.is_empty() {
                return slip(
                    "a value is empty",
                    "remove the extra comma, or write \"\" for no text",
                );
            }
            if matches!(item.as_bytes(), [b'0', b'0'..=b'9', ..]) && !values.is_empty() {
                let problem = format!("{item:?} looks like the rest of the number before it");
                return slip(
                    problem,
                    "commas part values: write 1000 or 1_000, and 0.05 with a point",
                );
            }
            values.extend(range::expand(item)?.unwrap_or_else(|| vec![item.to_owned()]));
            if values.len() > super::MAX_POINTS {
                return range::too_many();
            }
        }
        if let Some((first, others)) = columns.first().filter(|it| it.1.len() != values.len()) {
            return slip(
                format!("{first} has {} values, and {key} has {}", others.len(), values.len()),
                "give keys that vary together the same number of values",
            );
        }
        columns.push((key, values));
    }
    Ok(columns)
}

/// `NAME` or `NAME: KEY=VALUE with KEY=VALUE ...`.
pub(super) fn case(text: &str) -> Result<(String, Vec<(String, String)>), Slip> {
    let (name, settings) = text.split_once(':').unwrap_or((text, ""));
    let is_setting = name.contains('=') && (!text.contains(':') || name.contains(['[', '{']));
    if name.trim().is_empty() || is_setting {
        return slip("the case has no name", "write 'NAME: KEY=VALUE', or only a name");
    }
    let mut assignments = Vec::new();
    if !settings.trim().is_empty() {
        for part in split(settings, " with ")? {
            let (key, value) = assignment(part, "'NAME: KEY=VALUE'")?;
            if split(value, ",")?.len() > 1 {
                let remedy = "give it one, and join keys as in 'NAME: KEY=VALUE with KEY=VALUE'";
                return slip(format!("{key} has several values"), remedy);
            }
            assignments.push((key, value.to_owned()));
        }
    }
    Ok((name.trim().to_owned(), assignments))
}

/// A value without the quotes around it.
pub(super) fn unquoted(value: &str) -> String {
    let inner = value.starts_with(['"', '\'']).then(|| text().parse(value).ok());
    inner.flatten().unwrap_or_else(|| value.to_owned())
}

/// The key comes back as it is declared: in lower case, with underscores.
fn assignment<'a>(text: &'a str, form: &str) -> Result<(String, &'a str), Slip> {
    match text.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
        Some((key, value)) if !key.is_empty() && !value.is_empty() => {
            let names: Vec<_> =
                key.split('.').map(|name| name.trim().trim_matches(['"', '\''])).collect();
            Ok((names.join(".").to_ascii_lowercase().replace('-', "_"), value))
        }
        _ => slip("needs a key and a value", format!("write {form}")),
    }
}

/// Splits at each `separator` outside quotes and brackets. A space in it matches any white space.
fn split<'a>(text: &'a str, separator: &str) -> Result<Vec<&'a str>, Slip> {
    let (bytes, mut parts) = (text.as_bytes(), Vec::new());
    let same = |(found, wanted): (&u8, u8)| match wanted {
        b' ' => found.is_ascii_whitespace(),
        _ => found.eq_ignore_ascii_case(&wanted),
    };
    let (mut start, mut at, mut depth, mut quote) = (0, 0, 0usize, None);
    while let Some(&byte) = bytes.get(at) {
        let ahead = bytes.get(at..at + separator.len());
        match (quote, byte) {
            (Some(b'"'), b'\\') => at += 1,
            (Some(open), _) => quote = quote.filter(|_| byte != open),
            // An apostrophe within a word opens nothing.
            (None, b'"' | b'\'') if at == 0 || !bytes[at - 1].is_ascii_alphanumeric() => {
                quote = Some(byte);
            }
            (None, b'[' | b'{') => depth += 1,
            (None, b']' | b'}') => depth = depth.saturating_sub(1),
            _ if depth == 0
                && ahead.is_some_and(|it| it.iter().zip(separator.bytes()).all(same)) =>
            {
                parts.push(text[start..at].trim());
                start = at + separator.len();
                at = start - 1;
            }
            _ => {}
        }
        at += 1;
    }
    if depth > 0 || quote.is_some() {
        let remedy = "close it, and put the whole argument in single quotes for the shell";
        return slip("a quote or a bracket is left open", remedy);
    }
    parts.push(text[start..].trim());
    Ok(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_quotes_and_brackets_belong_to_the_value() {
        let columns =
            varied("Link.Lane-Rate = [1, 2], \"a,\\\" with b\", {a=1, b='}'}\nwith b=0,2..3")
                .unwrap();
        assert_eq!(columns[0].0, "link.lane_rate");
        assert_eq!(columns[0].1, ["[1, 2]", "\"a,\\\" with b\"", "{a=1, b='}'}"]);
        assert_eq!(columns[1].1, ["0", "2", "3"]);
        assert_eq!(
            varied("system=ann's.toml,../é.toml").unwrap()[0].1,
            ["ann's.toml", "../é.toml"]
        );
        assert_eq!(unquoted("\"a,\\\"b\""), "a,\"b");
    }

    #[test]
    fn a_case_has_a_name_and_any_settings() {
        assert_eq!(case(" healthy ").unwrap(), ("healthy".into(), vec![]));
        let (name, settings) = case("radix=64: a=[1,2] with b=3:2").unwrap();
        assert_eq!(name, "radix=64");
        assert_eq!(settings, [("a".into(), "[1,2]".into()), ("b".into(), "3:2".into())]);
        for bad in ["a=1", ": a=1", "x: a=1, b=2", "x: a", "x: a=[1"] {
            assert!(case(bad).is_err(), "{bad}");
        }
    }
}
