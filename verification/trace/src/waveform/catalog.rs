//! The names of a waveform's signals, spelt as in the source whichever simulator wrote them.

use super::Timescale;

/// A signal under one of its names.
#[derive(Debug)]
pub(crate) struct Variable {
    scope: usize,
    name: String,
    /// The file's number for the signal.
    pub signal: usize,
    /// Zero for a real or a string.
    pub width: usize,
    /// The indices of its most and least significant bits.
    pub range: (i64, i64),
}

/// Scopes are kept as a tree, so that memory follows the size of the file at any depth.
#[derive(Debug, Default)]
pub(crate) struct Catalog {
    pub timescale: Timescale,
    /// The parent and name of each. Scope n is at n - 1, and 0 is the root.
    scopes: Vec<(usize, String)>,
    current: usize,
    variables: Vec<Variable>,
}

/// Drops the backslash of an escaped name, and turns `word(3)`, as VHDL and older versions of
/// Verilator write it, into `word[3]`.
fn plain(name: &str) -> String {
    let kept = name.chars().filter(|&c| c != '\\' && !c.is_whitespace() && !c.is_control());
    kept.map(|c| {
        if c == '(' {
            '['
        } else if c == ')' {
            ']'
        } else {
            c
        }
    })
    .collect()
}

/// `path` without its last part, if that is `name`.
fn without<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let rest = path.strip_suffix(name)?;
    let has_no_dot = rest.is_empty() || name.is_empty() || name.starts_with('[');
    if has_no_dot { Some(rest) } else { rest.strip_suffix('.') }
}

/// How many bytes one name has that the other lacks, in any order.
fn unshared_bytes(a: &str, b: &str) -> u32 {
    let mut surplus = [0_i32; 32];
    a.bytes().for_each(|byte| surplus[usize::from(byte % 32)] += 1);
    b.bytes().for_each(|byte| surplus[usize::from(byte % 32)] -= 1);
    surplus.iter().map(|count| count.unsigned_abs()).sum()
}

impl Catalog {
    pub fn enter(&mut self, scope: &str) {
        self.scopes.push((self.current, plain(scope)));
        self.current = self.scopes.len();
    }

    /// `None` if no scope is open.
    pub fn leave(&mut self) -> Option<()> {
        self.current = self.scopes[self.current.checked_sub(1)?].0;
        Some(())
    }

    /// `name` may end in a range, such as `[7:0]`.
    pub fn declare(&mut self, name: &str, signal: usize, width: usize) {
        let mut name = plain(name);
        let declared = name.strip_suffix(']').and_then(|name| {
            let (name, range) = name.rsplit_once('[')?;
            let (left, right) = range.split_once(':')?;
            Some((name.len(), left.parse::<i32>().ok()?.into(), right.parse::<i32>().ok()?.into()))
        });
        let mut range = (width as i64 - 1, 0);
        if let Some((length, left, right)) = declared {
            name.truncate(length);
            // A packed array may give the range of its outer dimension.
            if i64::abs_diff(left, right) + 1 == width as u64 {
                range = (left, right);
            }
        }
        self.variables.push(Variable { scope: self.current, name, signal, width, range });
    }

    /// A variable's name, and then its scopes from the inside out.
    fn parts<'a>(&'a self, variable: &'a Variable) -> impl Iterator<Item = &'a str> {
        let scope = |number: usize| self.scopes.get(number.checked_sub(1)?);
        let scopes = std::iter::successors(scope(variable.scope), move |inner| scope(inner.0));
        std::iter::once(&*variable.name).chain(scopes.map(|scope| &*scope.1))
    }

    pub fn path(&self, variable: &Variable) -> String {
        let mut parts: Vec<_> = self.parts(variable).filter(|part| !part.is_empty()).collect();
        parts.reverse();
        parts.join(".").replace(".[", "[")
    }

    /// The variable at a dotted path. Verilator's outermost scope, `TOP`, may be left out, or be
    /// named where there is none.
    pub fn find(&self, path: &str) -> Option<&Variable> {
        let path = plain(path);
        let at = |path: &str| {
            let is_there = |v: &&Variable| self.parts(v).try_fold(path, without) == Some("");
            self.variables.iter().find(is_there)
        };
        at(&path).or_else(|| at(&format!("TOP.{path}"))).or_else(|| at(path.strip_prefix("TOP.")?))
    }

    /// Up to three paths most like `path`. Those that end in the same name come first.
    pub fn nearest(&self, path: &str) -> Vec<String> {
        let last = |path: &str| plain(path.rsplit('.').next().unwrap_or_default());
        let wanted = last(path);
        let mut names: Vec<_> = self.variables.iter().map(|variable| &*variable.name).collect();
        names.sort_unstable();
        names.dedup();
        // A design may have millions of names, and an edit distance is slow.
        names.sort_by_cached_key(|name| unshared_bytes(name, &wanted));
        names.truncate(1000);
        let mut nearest = Vec::new();
        while nearest.len() < 3 {
            let Some(name) = nvlsim_settings::nearest(&wanted, names.iter().copied()) else {
                break;
            };
            names.retain(|&other| other != name);
            let named = self.variables.iter().filter(|variable| variable.name == name);
            let mut paths: Vec<_> =
                named.take(10_000).map(|variable| self.path(variable)).collect();
            for _ in 0..if name == wanted { 3 } else { 1 } {
                let best = nvlsim_settings::nearest(path, paths.iter().map(String::as_str));
                let Some(best) = best.map(str::to_owned) else { break };
                paths.retain(|other| *other != best);
                nearest.push(best);
            }
        }
        nearest.truncate(3);
        nearest
    }
}
