//! `--help`, and the completions of shells.

use std::path::Path;
use std::process::Command;

use super::page::assert_none;
use super::shell::{calls, refusal};
use crate::harness::{ROOT, assert_ends, folder, nvlsim, success, text};

fn check_examples(command: &clap::Command, path: &[&str], problems: &mut Vec<String>) {
    let help = success(ROOT, &format!("{} --help", path[1..].join(" ")));
    let (name, examples) = (path.join(" "), help.split_once("\nExample").map_or("", |it| it.1));
    let examples = calls("nvlsim", examples);
    if !examples.iter().any(|words| words.len() >= path.len() && words[..path.len()] == *path) {
        problems.push(format!("`{name} --help` has no example of that command"));
    }
    for words in examples {
        problems.extend(refusal(&words).map(|error| format!("`{name} --help`: {error}")));
        let is_absent =
            |it: &&String| it.starts_with("examples/") && !Path::new(ROOT).join(it).exists();
        problems
            .extend(words.iter().filter(is_absent).map(|it| format!("`{name} --help`: no {it}")));
    }
    for inner in command.get_subcommands() {
        check_examples(inner, &[path, &[inner.get_name()]].concat(), problems);
    }
}

#[test]
fn every_command_s_help_has_examples_that_parse() {
    let mut problems = Vec::new();
    check_examples(&nvlsim::command(), &["nvlsim"], &mut problems);
    assert_none(&problems);
}

#[test]
fn each_shell_gets_a_script_with_the_presets() {
    for shell in ["bash", "ZSH", "fish"] {
        assert!(success(ROOT, &format!("completions {shell}")).contains("gb200-nvl72"), "{shell}");
    }
    assert!(success(ROOT, "completions zsh").contains("reduce-scatter"));
    assert_ends(nvlsim(ROOT, "completions csh"), 2, &["bash"]);
}

#[test]
#[ignore = "needs bash; `make doc-commands` runs it"]
fn bash_completes_commands_flags_presets_and_collectives() {
    let folder = folder(&[("nvlsim.bash", &success(ROOT, "completions bash"))]);
    for (typed, offered) in [
        ("coll", "collective"),
        ("collective all-", "all-reduce all-gather all-to-all"),
        ("run --sy", "--system"),
        ("topo --system gb", "gb200-nvl72 gb200-nvl576"),
        ("validate --collective br", "broadcast"),
    ] {
        let script = format!(
            r#"source nvlsim.bash; COMP_WORDS=(nvlsim {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _nvlsim nvlsim "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
               echo "${{COMPREPLY[@]}}""#
        );
        let output = Command::new("bash").args(["-c", &script]).current_dir(&folder).output();
        assert_eq!(text(output.unwrap().stdout).trim(), offered, "{typed}");
    }
}
