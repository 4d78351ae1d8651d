//! Finds the commands in shell text, and holds those of nvlsim to its grammar without running them.

use clap::error::ErrorKind;

/// The lines of `script` that hold a command, with their continuations joined.
pub fn lines(script: &str) -> Vec<String> {
    let joined = script.replace("\\\n", " ");
    let lines = joined.lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect()
}

/// The words of each call of `program` in `script`, up to a pipe or a redirection.
pub fn calls(program: &str, script: &str) -> Vec<Vec<String>> {
    let mut calls = Vec::new();
    for line in lines(script).iter().filter(|line| line.contains(program)) {
        let line = match line.split_once("<(") {
            Some((_, inner)) => inner.split(')').next().unwrap(),
            None => line,
        };
        let words = shlex::split(line).unwrap_or_else(|| panic!("a quote is open in: {line}"));
        let is_separator =
            |word: &String| ["|", "||", "&&", ";", "&", "do", "run:"].contains(&&**word);
        for command in
            words.split(is_separator).filter(|it| it.first().is_some_and(|it| it == program))
        {
            let is_redirection =
                |word: &String| word.trim_start_matches('2').starts_with(['<', '>']);
            calls.push(command.iter().take_while(|word| !is_redirection(word)).cloned().collect());
        }
    }
    calls
}

/// Why nvlsim would refuse these words, the first of which is its name.
pub fn refusal(words: &[String]) -> Option<clap::Error> {
    let error = nvlsim::command().try_get_matches_from(words).err();
    error.filter(|it| !matches!(it.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion))
}

#[test]
fn calls_are_found_wherever_they_stand() {
    let script =
        "a | nvlsim b \\\n 'c >= d' > e # nvlsim f\nsource <(nvlsim g)\ncd nvlsim && nvlsim h";
    let expected = [vec!["nvlsim", "b", "c >= d"], vec!["nvlsim", "g"], vec!["nvlsim", "h"]];
    assert_eq!(calls("nvlsim", script), expected);
    let refused = |script| refusal(&calls("nvlsim", script)[0]).map(|it| it.kind());
    assert_eq!(refused("nvlsim systems --json"), None);
    assert_eq!(refused("nvlsim systems --jsno"), Some(ErrorKind::UnknownArgument));
    assert_eq!(refused("nvlsim compare"), Some(ErrorKind::MissingRequiredArgument));
}
