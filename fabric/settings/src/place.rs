//! Where a value was written: its layer's source, and a span within it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Error;
use crate::excerpt::{boundary, escape, shorten, underline};

/// The height of a layer. A higher level overrides a lower one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// The declared defaults.
    Default,
    /// A system built into the program.
    Preset,
    /// A user's system file.
    System,
    /// The scenario.
    Scenario,
    /// The command line.
    Flag,
}

/// The text of one layer.
pub(crate) struct Source {
    pub level: Level,
    /// A file's path, a preset's name, or a flag with its argument.
    pub name: String,
    /// The flag alone, for a layer that a flag made.
    pub flag: Option<String>,
    pub path: Option<PathBuf>,
    pub text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(level: Level, name: &str, text: &str) -> Self {
        let breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        Self { level, name: escape(name), flag: None, path: None, text: text.into(), line_starts }
    }

    pub fn flag(flag: &str, argument: &str) -> Self {
        let name = format!("{flag} {}", shorten(argument, 100));
        Self { flag: Some(escape(flag)), ..Self::new(Level::Flag, name.trim_end(), "") }
    }
}

/// Where something was written. It displays as `scenario.toml:12:1` or `--set link.lanes=4`.
#[derive(Clone)]
pub struct Place {
    source: Arc<Source>,
    /// Bytes of the source's text, or `None` for the source as a whole.
    span: Option<Range<usize>>,
}

impl Place {
    pub(crate) fn whole(source: Source) -> Self {
        Self { source: Arc::new(source), span: None }
    }

    /// A span of the same source. A flag is short, so it is always named whole.
    pub(crate) fn at(&self, span: Range<usize>) -> Self {
        let text = self.text();
        let span = boundary(text, span.start)..boundary(text, span.end.max(span.start));
        Self { source: self.source.clone(), span: self.source.flag.is_none().then_some(span) }
    }

    /// The level of the layer.
    pub fn level(&self) -> Level {
        self.source.level
    }

    /// The file, if the layer was read from one. Relative paths in a value start from its folder.
    pub fn file(&self) -> Option<&Path> {
        self.source.path.as_deref()
    }

    /// The line, counted from 1. Flags and defaults have none.
    pub fn line(&self) -> Option<usize> {
        let start = self.span.as_ref()?.start;
        Some(self.source.line_starts.partition_point(|&line| line <= start))
    }

    pub(crate) fn text(&self) -> &str {
        &self.source.text
    }

    /// The text before this place's line, the line, and the span counted from the line's start.
    pub(crate) fn split(&self) -> Option<(&str, &str, Range<usize>)> {
        let span = self.span.as_ref()?;
        let start = self.source.line_starts[self.line()? - 1];
        let (above, rest) = self.text().split_at(start);
        Some((above, rest.lines().next().unwrap_or(""), span.start - start..span.end - start))
    }

    pub(crate) fn excerpt(&self) -> Option<String> {
        let (_, line, span) = self.split()?;
        Some(underline(self.line()?, line, span))
    }

    /// The comment that ends the span's first line, or else its last.
    pub(crate) fn comment(&self) -> Option<&str> {
        let span = self.span.as_ref()?;
        [span.start, span.end].into_iter().find_map(|from| trailing_comment(&self.text()[from..]))
    }

    /// The short form that `show` prints beside a value.
    pub(crate) fn origin(&self) -> String {
        let Source { level, name, flag, .. } = &*self.source;
        match (level, flag, self.line()) {
            (Level::Default, ..) => "default, assumed".into(),
            (Level::Preset, ..) => match self.comment() {
                Some(comment) => format!("{name}: {}", escape(comment)),
                None => name.clone(),
            },
            (_, Some(flag), _) => flag.clone(),
            (_, None, Some(line)) => format!("{name}:{line}"),
            (_, None, None) => name.clone(),
        }
    }
}

/// The comment on the first line of `text`, which starts outside any string.
fn trailing_comment(text: &str) -> Option<&str> {
    let line = text.lines().next()?;
    let mut quote = None;
    let mut chars = line.char_indices();
    while let Some((offset, c)) = chars.next() {
        match (quote, c) {
            (None, '#') => return Some(line[offset + 1..].trim()).filter(|s| !s.is_empty()),
            (None, '"' | '\'') => quote = Some(c),
            (Some('"'), '\\') => _ = chars.next(),
            (Some(open), c) if open == c => quote = None,
            _ => {}
        }
    }
    None
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source.name)?;
        if let (Some(number), Some((_, line, span))) = (self.line(), self.split()) {
            let column = line[..boundary(line, span.start)].chars().count() + 1;
            write!(f, ":{number}:{column}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A value with its key and its place.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Placed<T> {
    /// The full dotted key.
    pub key: String,
    /// The value.
    pub value: T,
    /// Where it was written.
    pub place: Place,
}

impl Placed<String> {
    /// The argument of a flag that stands for no one key.
    pub fn of_flag(flag: &str, argument: &str) -> Self {
        let place = Place::whole(Source::flag(flag, argument));
        Self { key: String::new(), value: argument.into(), place }
    }
}

impl<T> Placed<T> {
    /// The key without its first table: `sw0.flits` for `expect.sw0.flits`.
    pub fn name(&self) -> &str {
        self.key.split_once('.').map_or(&self.key, |(_, name)| name)
    }

    /// The same key and place, with another value.
    pub fn holding<U>(&self, value: U) -> Placed<U> {
        Placed { key: self.key.clone(), value, place: self.place.clone() }
    }

    /// An error that blames this value.
    pub fn error(&self, problem: impl Into<String>, remedy: impl Into<String>) -> Error {
        Error::new(self.place.clone(), &self.key, problem, remedy)
    }
}
