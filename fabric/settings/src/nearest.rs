//! Finds the known name or key that a user most likely meant.

use crate::excerpt::shorten;
use crate::schema::{fold, split};

/// The name most like `written`, the first on a tie. `None` only if there are no names.
pub fn nearest<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = comparable(written);
    best(names, |name| likeness(&written, &fold(name)))
}

/// The right name in the wrong table wins. Otherwise the last name counts most.
pub(crate) fn nearest_key<'a>(
    written: &str,
    keys: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let written = comparable(written);
    let (written_table, written_name) = split(&written);
    best(keys, |key| {
        let (table, name) = split(key);
        let exact = name == written_name || key.replace('.', "_") == written.replace('.', "_");
        let bonus = if exact { 2.0 } else { 0.0 };
        bonus + likeness(written_name, name) + 0.25 * likeness(written_table, table)
    })
}

/// Comparing takes quadratic time, so the user's side is cut short.
fn comparable(written: &str) -> String {
    fold(&shorten(written, 100))
}

/// Jaro-Winkler favours abbreviations; the edit distance corrects it on short words.
fn likeness(a: &str, b: &str) -> f64 {
    (strsim::jaro_winkler(a, b) + strsim::normalized_damerau_levenshtein(a, b)) / 2.0
}

fn best<'a>(
    names: impl IntoIterator<Item = &'a str>,
    score: impl Fn(&str) -> f64,
) -> Option<&'a str> {
    let scored = names.into_iter().map(|name| (score(name), name));
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, name)| name)
}
