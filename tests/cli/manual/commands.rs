//! The commands of the manual. Each page runs from top to bottom in its own copy of the project.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;
use std::{env, fs, thread};

use clap::error::ErrorKind;
use tempfile::TempDir;

use super::page::{Block, Page, assert_none, files};
use super::shell::{calls, lines, refusal};
use crate::harness::ROOT;

/// All of a shell block. Of a transcript, what follows the prompts.
fn script(block: &Block) -> Option<String> {
    if ["sh", "bash", "shell"].contains(&block.language.as_str()) {
        return Some(block.text.clone());
    }
    let lines = lines(&block.text);
    let typed: Vec<_> = lines.iter().filter_map(|line| line.strip_prefix("$ ")).collect();
    (!typed.is_empty()).then(|| typed.join("\n"))
}

/// The project, with the files that the page's blocks define.
fn copy_for(page: &Page) -> TempDir {
    let copy = TempDir::new().unwrap();
    let place = |file: &Path| {
        let path = copy.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    };
    for file in files() {
        fs::copy(Path::new(ROOT).join(&file), place(&file)).unwrap();
    }
    for block in &page.blocks {
        if let Some(name) = &block.marks.file {
            fs::write(place(name.as_ref()), &block.text).unwrap();
        }
    }
    copy
}

/// Every command must succeed, but the last ends as the block's mark says.
fn run_block(block: &Block, script: &str, folder: &Path) -> Result<(), String> {
    let script = match block.marks.exits {
        0 => script.to_owned(),
        status => {
            let mut lines = lines(script);
            let last = lines.pop().unwrap();
            format!("{}\nset +e\n{last}\ntest $? = {status}", lines.join("\n"))
        }
    };
    let programs = Path::new(env!("CARGO_BIN_EXE_nvlsim")).parent().unwrap().to_owned();
    let known = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([programs].into_iter().chain(env::split_paths(&known))).unwrap();
    let output = Command::new("bash")
        .args(["-euxo", "pipefail", "-c", &format!("{}\n{script}", block.marks.first.join("\n"))])
        .current_dir(folder)
        .env("PATH", path)
        .env("HOME", folder)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    if output.status.success() {
        return Ok(());
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    let errors: Vec<_> = errors.lines().collect();
    let last = errors[errors.len().saturating_sub(15)..].join("\n    ");
    Err(format!("{}: {}\n    {last}", block.place, output.status))
}

/// A slow block may use what the quick ones above it left, so those always run.
fn run_page(page: &Page, with_slow: bool) -> Vec<String> {
    let (mut copy, mut problems) = (None, Vec::new());
    for block in &page.blocks {
        let marks = &block.marks;
        let is_due = marks.needs.is_none() && (with_slow || !marks.is_slow);
        let Some(script) = script(block).filter(|_| is_due) else { continue };
        let (folder, start) = (copy.get_or_insert_with(|| copy_for(page)), Instant::now());
        problems.extend(run_block(block, &script, folder.path()).err());
        println!("{:6.1} s  {}", start.elapsed().as_secs_f64(), block.place);
    }
    problems
}

/// `PAGE` narrows them to those whose path holds it.
fn run_pages(mut pages: Vec<Page>, with_slow: bool) {
    if let Ok(part) = env::var("PAGE") {
        pages.retain(|page| page.path.to_string_lossy().contains(&part));
        assert!(!pages.is_empty(), "PAGE={part} leaves no page to run");
    }
    let (waiting, problems) = (Mutex::new(pages.iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(page) = next() {
                    let found = run_page(page, with_slow);
                    problems.lock().unwrap().extend(found);
                }
            });
        }
    });
    assert_none(&problems.into_inner().unwrap());
}

#[test]
#[ignore = "needs bash and minutes; `make doc-commands` runs it"]
fn the_quick_commands_run() {
    run_pages(Page::all(), false);
}

#[test]
#[ignore = "`make slow` runs it"]
fn the_slow_commands_run() {
    let has_slow = |page: &Page| page.blocks.iter().any(|block| block.marks.is_slow);
    run_pages(Page::all().into_iter().filter(has_slow).collect(), true);
}

#[test]
#[ignore = "needs bash; `make doc-commands` runs it"]
fn a_block_fails_unless_it_ends_as_it_is_marked() {
    let bad = "nvlsim show --system absent";
    let sh = |text: &str| format!("```sh\n{text}\n```\n");
    let file = "<!-- ci: file a.toml -->\n```toml\nsystem = 'crossbar'\n```\n";
    for (text, failures) in [
        (sh(&format!("{bad} | cat\nnvlsim systems")), [1, 1]),
        (format!("```text\n$ {bad}\nits output\n```"), [1, 1]),
        (format!("<!-- ci: slow -->\n{}", sh(bad)), [0, 1]),
        (format!("<!-- ci: needs a cluster -->\n{}", sh(bad)), [0, 0]),
        (format!("<!-- ci: exits 2 -->\n{}", sh(&format!("true\n{bad} # why"))), [0, 0]),
        (format!("<!-- ci: exits 1 -->\n{}", sh(bad)), [1, 1]),
        (format!("<!-- ci: exits 2 -->\n{}", sh(&format!("{bad}\n{bad}"))), [1, 1]),
        (
            format!("{file}<!-- ci: first cp a.toml b.toml -->\n{}", sh("nvlsim show b.toml")),
            [0, 0],
        ),
    ] {
        let page = Page::parse(Path::new("p.md"), &text).unwrap();
        assert_eq!([false, true].map(|slow| run_page(&page, slow).len()), failures, "{text}");
    }
}

#[test]
fn every_command_parses_and_every_make_target_exists() {
    let makefile = fs::read_to_string(Path::new(ROOT).join("Makefile")).unwrap();
    let mut problems = Vec::new();
    let mut check = |place: &str, script: &str, is_whole: bool| {
        // Within a sentence, a command may be cut short or have capitals for its values.
        let is_unknown = |error: &clap::Error| {
            matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand)
        };
        for mut words in calls("nvlsim", script) {
            if !is_whole && words.last().is_some_and(|it| *it == it.to_uppercase()) {
                words.pop();
            }
            let error = refusal(&words).filter(|error| is_whole || is_unknown(error));
            problems.extend(error.map(|error| format!("{place}: {error}")));
        }
        for word in calls("make", script).iter().flat_map(|words| &words[1..]) {
            if !word.contains('=')
                && !word.starts_with('-')
                && !makefile.contains(&format!("\n{word}:"))
            {
                problems.push(format!("{place}: the Makefile has no target `{word}`"));
            }
        }
    };
    for page in Page::all() {
        for block in &page.blocks {
            let workflow = (block.language == "yaml").then(|| block.text.clone());
            script(block).or(workflow).inspect(|script| check(&block.place, script, true));
        }
        let is_command = |span: &str| span.starts_with("nvlsim ") || span.starts_with("make ");
        for (place, span) in page.spans.iter().filter(|(_, span)| is_command(span)) {
            check(place, span, false);
        }
    }
    assert_none(&problems);
}

#[test]
fn no_mark_keeps_the_readme_s_commands_from_running() {
    let readme = Page::all().into_iter().find(|page| page.path == Path::new("README.md")).unwrap();
    let has_calls =
        |block: &&Block| script(block).is_some_and(|it| !calls("nvlsim", &it).is_empty());
    let blocks: Vec<_> = readme.blocks.iter().filter(has_calls).collect();
    assert!(!blocks.is_empty());
    assert!(blocks.iter().all(|it| !it.marks.is_slow && it.marks.needs.is_none()), "{blocks:?}");
}
