//! The report as GitHub's Markdown, for a job's summary or a pull request.

use super::case::{Block, Case, Verdict, summary};
use super::text::{MOST_ROWS, left_out, visible};

/// GitHub drops a step's summary that is over 1 MiB.
const MOST_BYTES: usize = 1_000_000;

/// Failures come first, so that they are the last to be cut.
pub(super) fn render(cases: &[Case]) -> String {
    let has_failed = cases.iter().any(|case| case.verdict.is_failure());
    let ending = if has_failed { "failed" } else { "passed" };
    let mut text = format!("## nvlsim snapshot check {ending}\n\n{}\n", summary(cases).join(" "));
    let mut cases: Vec<_> = cases.iter().map(|case| (case, case.blocks())).collect();
    let is_brief =
        |case: &Case, blocks: &[Block]| blocks.is_empty() || case.verdict == Verdict::Skipped;
    cases.sort_by_key(|(case, blocks)| (!case.verdict.is_failure(), is_brief(case, blocks)));
    let mut is_listing = false;
    for (index, (case, blocks)) in cases.iter().enumerate() {
        let title = format!("{}: {}", case.verdict.word(), code(&case.path));
        let part = if !is_brief(case, blocks) {
            format!("\n### {title}\n{}", blocks.iter().map(block).collect::<String>())
        } else if std::mem::replace(&mut is_listing, true) {
            format!("- {title}\n")
        } else {
            format!("\n{}- {title}\n", if index > 0 { "### The others\n\n" } else { "" })
        };
        if text.len() + part.len() > MOST_BYTES {
            return text + &format!("\n{} more are left out for length.\n", cases.len() - index);
        }
        text += &part;
    }
    text
}

fn block(block: &Block) -> String {
    match block {
        Block::Sentence(sentence) => format!("\n{}\n", escaped(sentence)),
        Block::Verbatim(lines) => {
            let fence = "`".repeat(3.max(longest_ticks(lines) + 1));
            let lines: String = lines.lines().map(|line| visible(line) + "\n").collect();
            format!("\n{fence}text\n{lines}{fence}\n")
        }
        Block::Table(rows) => {
            let line = |row: &Vec<String>| {
                row.iter().map(|cell| format!("| {} ", escaped(cell))).collect::<String>() + "|\n"
            };
            let rule = "|---".repeat(rows[0].len());
            let body: String = rows[1..].iter().take(MOST_ROWS).map(line).collect();
            let more = left_out(rows).map(|words| format!("\n{words}\n")).unwrap_or_default();
            format!("\n{}{rule}|\n{body}{more}", line(&rows[0]))
        }
    }
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A file's name as code, where nothing is markup, a link or a mention.
fn code(name: &str) -> String {
    let longest = longest_ticks(name);
    let (ticks, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{ticks}{space}{}{space}{ticks}", visible(name))
}

/// Text that is no markup within a line. An underscore inside a word is none, and is left to be read.
fn escaped(text: &str) -> String {
    let chars: Vec<_> = visible(text).chars().collect();
    let is_word = |index: usize| chars.get(index).is_some_and(char::is_ascii_alphanumeric);
    let spelt = |(index, &c): (usize, &char)| match c {
        '&' => "&amp;".to_owned(),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '_' if is_word(index.wrapping_sub(1)) && is_word(index + 1) => c.to_string(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => format!("\\{c}"),
        _ => c.to_string(),
    };
    chars.iter().enumerate().map(spelt).collect()
}
