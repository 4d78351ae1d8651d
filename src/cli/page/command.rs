//! The command line that reproduces a page, without what cannot change a result.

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

/// `command` as a POSIX shell takes it. Paths stay as typed, since any other may name another file.
pub(super) fn line(command: &[String]) -> String {
    let (mut given, mut words) = (command.iter().skip(1).map(String::as_str), vec!["nvlsim"]);
    while let Some(word) = given.next() {
        let flag = word.split('=').next().unwrap_or_default();
        match NEUTRAL.iter().find(|(known, _)| *known == flag) {
            _ if word == "--slurm" => {}
            // The rest is for sbatch.
            _ if word == "--" && command.iter().any(|word| word == "--slurm") => break,
            _ if word == "--" => words.extend([word].into_iter().chain(&mut given)),
            Some((_, shown)) => {
                if flag == word {
                    given.next();
                }
                words.extend(shown.iter().flat_map(|value| [flag, value]));
            }
            None => words.push(word),
        }
    }
    words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "=,.:/+-_".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
