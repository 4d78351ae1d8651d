//! The command line that reproduces a page, without what differs between hosts.

use std::path::Path;

/// Flags that cannot change a result, and the value that each is shown with, if it is shown.
const NEUTRAL: [(&str, Option<&str>); 4] = [
    ("--threads", None),
    ("--slurm-tasks", None),
    ("--html", Some("report.html")),
    ("--out", Some("results")),
];

/// This process's command line, for [`Page::new`](super::Page::new).
pub(in crate::cli) fn command() -> Vec<String> {
    std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect()
}

pub(super) struct Command {
    words: Vec<String>,
    /// The absolute folders that it names, the longest first.
    folders: Vec<String>,
}

impl Command {
    pub(super) fn new(command: &[String]) -> Self {
        let (mut given, mut words) = (command.iter().skip(1), vec!["nvlsim".to_owned()]);
        while let Some(word) = given.next() {
            let flag = word.split('=').next().unwrap_or_default();
            match NEUTRAL.iter().find(|(known, _)| *known == flag) {
                _ if word == "--slurm" => {}
                // The rest is for sbatch.
                _ if word == "--" && command.iter().any(|word| word == "--slurm") => break,
                _ if word == "--" => words.extend([word].into_iter().chain(&mut given).cloned()),
                Some((_, shown)) => {
                    if flag == word {
                        given.next();
                    }
                    words.extend(shown.iter().flat_map(|value| [flag, value]).map(String::from));
                }
                None => words.push(word.clone()),
            }
        }
        let here = std::env::current_dir().unwrap_or_default();
        let folder = |text: &str| {
            let path = Path::new(text.trim_matches(['"', '\'']));
            let is_here = here.parent().is_some() && path.starts_with(&here);
            let folder = if is_here { &here } else { path.parent()? };
            (folder.is_absolute() && folder.parent().is_some())
                .then(|| folder.join("").display().to_string())
        };
        let parts = words.iter().flat_map(|word| word.split(['=', ',']).chain([word.as_str()]));
        let mut folders: Vec<String> = parts.filter_map(folder).collect();
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
        folders.dedup();
        Self { words, folders }
    }

    /// `text` without the absolute folders of this command's paths.
    pub(super) fn localise(&self, text: &str) -> String {
        let is_in_path = |c: char| c.is_alphanumeric() || "._-/".contains(c);
        self.folders.iter().fold(text.to_owned(), |text, folder| {
            let parts = text.split_inclusive(folder).map(|part| match part.strip_suffix(folder) {
                Some(before) if !before.ends_with(is_in_path) => before,
                _ => part,
            });
            parts.collect()
        })
    }

    /// As a POSIX shell takes it.
    pub(super) fn line(&self) -> String {
        let quote = |word: &String| {
            let word = self.localise(word);
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "=,.:/+-_".contains(c);
            match !word.is_empty() && word.chars().all(is_plain) {
                true => word,
                false => format!("'{}'", word.replace('\'', r"'\''")),
            }
        };
        self.words.iter().map(quote).collect::<Vec<_>>().join(" ")
    }
}
