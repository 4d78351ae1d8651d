//! Reads the Markdown pages of the project: blocks with their marks, links and anchors.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::harness::ROOT;

/// What comments such as `<!-- ci: slow -->` say about the block below them.
#[derive(Debug, Default, PartialEq)]
pub struct Marks {
    pub is_slow: bool,
    /// The exit status of the last command.
    pub exits: u8,
    /// What the block cannot run without.
    pub needs: Option<String>,
    /// Commands that provide the files that a reader would have.
    pub first: Vec<String>,
    /// The block is this file's text.
    pub file: Option<String>,
}

impl Marks {
    fn add(&mut self, mark: &str) -> Option<()> {
        match mark.split_once(' ').unwrap_or((mark, "")) {
            ("slow", "") => self.is_slow = true,
            (_, "") => return None,
            ("exits", status) => self.exits = status.parse().ok()?,
            ("needs", what) => self.needs = Some(what.into()),
            ("first", command) => self.first.push(command.into()),
            ("file", name) => self.file = Some(name.into()),
            _ => return None,
        }
        Some(())
    }
}

#[derive(Debug)]
pub struct Block {
    /// Such as `docs/p2p.md:11`.
    pub place: String,
    pub language: String,
    pub text: String,
    pub marks: Marks,
}

#[derive(Debug, Default)]
pub struct Page {
    /// From the project's root.
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// Code within a line, with its place.
    pub spans: Vec<(String, String)>,
    /// The targets of links and images, with their places.
    pub links: Vec<(String, String)>,
    pub anchors: Vec<String>,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let pages = files().into_iter().filter(|it| it.extension().is_some_and(|it| it == "md"));
        let read = |path: PathBuf| {
            let text = std::fs::read_to_string(Path::new(ROOT).join(&path)).unwrap();
            Self::parse(&path, &text).unwrap_or_else(|problem| panic!("{problem}"))
        };
        pages.map(read).collect()
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, String> {
        let mut page = Self { path: path.into(), ..Self::default() };
        let (mut marks, mut words) = (Marks::default(), String::new());
        for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
            let place =
                || format!("{}:{}", path.display(), text[..range.start].split('\n').count());
            match event {
                Event::Html(html) | Event::InlineHtml(html) => {
                    let Some(mark) = html.trim().strip_prefix("<!-- ci:") else { continue };
                    let mark = mark.trim_end_matches("-->").trim();
                    marks.add(mark).ok_or_else(|| format!("{}: unknown mark `{mark}`", place()))?;
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language = match kind {
                        CodeBlockKind::Fenced(language) => language.to_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                    let marks = std::mem::take(&mut marks);
                    page.blocks.push(Block {
                        place: place(),
                        language,
                        text: String::new(),
                        marks,
                    });
                    words.clear();
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.last_mut().unwrap().text = std::mem::take(&mut words);
                }
                Event::Text(_) if marks != Marks::default() => {
                    return Err(format!("{}: a mark must stand right above its block", place()));
                }
                Event::Text(text) => words += &text,
                Event::Code(code) => {
                    words += &code;
                    page.spans.push((place(), code.to_string()));
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push((place(), dest_url.to_string()));
                }
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&words),
                _ => {}
            }
        }
        Ok(page)
    }

    /// As GitHub names it.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
        let repeats = (1..).map(|number| format!("{name}-{number}"));
        let free = [name.clone()].into_iter().chain(repeats).find(|it| !self.anchors.contains(it));
        self.anchors.extend(free);
    }
}

/// The project's files, from its root, without hidden ones and what builds leave.
pub fn files() -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::from(ROOT)]);
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (name, path) = (entry.file_name().into_string().unwrap(), entry.path());
            if name.starts_with('.') || name.starts_with("mutants.out") || name == "target" {
                continue;
            }
            match entry.file_type().unwrap() {
                kind if kind.is_file() => files.push(path.strip_prefix(ROOT).unwrap().into()),
                kind if kind.is_dir() && !path.join("CACHEDIR.TAG").exists() => folders.push(path),
                _ => {}
            }
        }
    }
    files.sort();
    files
}

#[track_caller]
pub fn assert_none(problems: &[String]) {
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

#[test]
fn a_mark_that_would_do_nothing_is_refused() {
    for (text, words) in [
        ("<!-- ci: sloww -->\n```sh\ntrue\n```", "p.md:1: unknown mark"),
        ("<!-- ci: needs -->\n```sh\ntrue\n```", "p.md:1: unknown mark"),
        ("<!-- ci: slow -->\n\nWords.\n\n```sh\ntrue\n```", "p.md:3: a mark must"),
    ] {
        assert!(Page::parse(Path::new("p.md"), text).unwrap_err().starts_with(words), "{text}");
    }
}
