//! Which signals the user's patterns choose.

use std::collections::BTreeSet;

use glob::Pattern;
use nvlsim_fabric::Site;
use nvlsim_settings::nearest;

use super::{WaveError, signals};

const NAMES_OFFERED: usize = 3;

/// Each pattern, and whether it has matched.
pub(super) struct Selection(Vec<(Pattern, bool)>);

/// The scopes that hold `path`, and then `path`.
fn levels(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(dot, _)| &path[..dot]).chain([path])
}

impl Selection {
    pub(super) fn new(patterns: &[String]) -> Result<Self, WaveError> {
        let parse = |text: &String| match Pattern::new(text) {
            Ok(pattern) => Ok((pattern, false)),
            Err(error) => Err(WaveError::Pattern {
                pattern: text.clone(),
                problem: format!("is not a pattern: {}", error.msg),
                remedy: "use single `*`, `?` and `[0-3]`, as in `sw0.port[0-3].tx.*`".to_owned(),
            }),
        };
        patterns.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// Whether a pattern matches the signal at `path`, or a scope that holds it.
    pub(super) fn takes(&mut self, path: &str) -> bool {
        let mut is_taken = self.0.is_empty();
        for (pattern, has_matched) in &mut self.0 {
            if levels(path).any(|level| pattern.matches(level)) {
                (is_taken, *has_matched) = (true, true);
            }
        }
        is_taken
    }

    /// Refuses a pattern that has matched nothing.
    pub(super) fn check(&self, sites: &[Site<'_>]) -> Result<(), WaveError> {
        let Some((pattern, _)) = self.0.iter().find(|(_, has_matched)| !has_matched) else {
            return Ok(());
        };
        let pattern = pattern.to_string();
        let mut names = candidates(&pattern, sites);
        let mut offered = Vec::new();
        while offered.len() < NAMES_OFFERED
            && let Some(name) = nearest(&pattern, names.iter().map(String::as_str))
        {
            offered.push(format!("`{name}`"));
            let name = name.to_owned();
            names.remove(&name);
        }
        let remedy = format!("the nearest names are {}", offered.join(", "));
        Err(WaveError::Pattern { pattern, problem: "matches no signal".to_owned(), remedy })
    }
}

/// The names under the few sites that `pattern` most likely means, and those with `*` for the site.
/// A large system has too many to compare them all.
fn candidates(pattern: &str, sites: &[Site<'_>]) -> BTreeSet<String> {
    let start = levels(pattern).take(2).last().unwrap_or_default();
    let likely = nearest(start, sites.iter().map(|site| site.path.as_str()));
    let likely = sites.iter().find(|site| Some(site.path.as_str()) == likely);
    let mut names = BTreeSet::new();
    for site in likely.into_iter().chain(sites.first()).chain(sites.last()) {
        for (_, name, _) in signals::of(site) {
            for place in
                [site.path.as_str()].into_iter().chain(pattern.contains('*').then_some("*"))
            {
                names.extend(levels(&format!("{place}.{name}")).map(str::to_owned));
            }
        }
    }
    names
}
