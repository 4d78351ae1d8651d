//! The report for a terminal or a CI log.

use super::case::{Block, Case, Verdict, summary};

/// A table is cut short after this many rows. `--json` has them all.
pub(super) const MOST_ROWS: usize = 100;
/// A cell wider than this does not push the other rows to the right.
const WIDEST_ALIGNED: usize = 60;

pub(super) fn render(cases: &[Case]) -> String {
    let mut text = String::new();
    for case in cases {
        text += &format!("{:9} {}", case.verdict.word(), visible(&case.path));
        if case.verdict == Verdict::Skipped {
            text += &format!(": {}\n", case.headline());
            continue;
        }
        let details = details(case);
        text.extend(details.lines().map(|line| format!("\n  {line}")));
        text += if details.is_empty() { "\n" } else { "\n\n" };
    }
    format!("{}\n\n{}\n", text.trim_end(), summary(cases).join("\n"))
}

/// All that is said about a case, below its name.
pub(super) fn details(case: &Case) -> String {
    let block = |block| match block {
        Block::Sentence(sentence) => vec![visible(&sentence)],
        Block::Verbatim(lines) => lines.lines().map(visible).collect(),
        Block::Table(rows) => table(&rows),
    };
    case.blocks().into_iter().flat_map(block).collect::<Vec<_>>().join("\n")
}

fn table(rows: &[Vec<String>]) -> Vec<String> {
    let shown = rows.iter().take(1 + MOST_ROWS);
    let shown: Vec<Vec<_>> =
        shown.map(|row| row.iter().map(|cell| visible(cell)).collect()).collect();
    let width = |column: usize| {
        let widths = shown.iter().map(|row| row[column].chars().count());
        widths.filter(|&width| width <= WIDEST_ALIGNED).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}"));
        cells.collect::<String>().trim_end().to_owned()
    };
    shown.iter().map(line).chain(left_out(rows).map(|words| format!("  {words}"))).collect()
}

/// Says so if a table has more rows than are shown.
pub(super) fn left_out(rows: &[Vec<String>]) -> Option<String> {
    let more = rows.len().checked_sub(1 + MOST_ROWS).filter(|&more| more > 0)?;
    Some(format!("and {more} more, which --json lists"))
}

/// `text` on one line, with escapes for the characters that a terminal obeys or XML forbids.
pub(super) fn visible(text: &str) -> String {
    let spelt = |c: char| match c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(spelt).collect()
}
