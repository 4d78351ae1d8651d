//! Reads a table of numbers as spreadsheets, scripts and people save it.
//!
//! Cells are separated by tabs, semicolons, commas or spaces. Comments, empty lines, titles above
//! the table, and a row and a column of labels are passed over. What could mean two things is refused.

use crate::Refusal;
use crate::excerpt::shorten;

/// Any number of these add up to a finite sum.
pub(crate) const LARGEST: f64 = 1e30;

/// A spreadsheet's errors start like these, and must not pass for comments.
const CELL_ERRORS: [&str; 7] = ["#N/A", "#DIV/0", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"];

struct Row<'a> {
    line: usize,
    cells: Vec<&'a str>,
}

impl Row<'_> {
    fn refusal(&self, column: usize, fault: &str, remedy: &str) -> Refusal {
        let (line, cell) = (self.line, shorten(self.cells[column], 40));
        Refusal::new(format!("line {line}, column {}: {cell:?} {fault}", column + 1), remedy)
    }

    fn number(&self, column: usize, has_commas: bool) -> Result<f64, Refusal> {
        let cell = self.cells[column];
        if is_blank(cell) {
            return Ok(0.0);
        }
        // Among decimal commas, a point is as doubtful as a comma is anywhere.
        if let Some((whole, part)) = cell.split_once([',', '.']).filter(|_| has_commas)
            && part.len() == 3
            && (1..=3).contains(&whole.len())
            && whole != "0"
        {
            let remedy = "write a decimal point, and no separator of thousands";
            return Err(self.refusal(column, "could be a fraction or thousands", remedy));
        }
        match cell.replace(',', ".").parse::<f64>() {
            Ok(number) if (0.0..=LARGEST).contains(&number) => Ok(number + 0.0),
            Ok(_) => Err(self.refusal(column, "is not a rate", "write a number from 0 to 1e30")),
            Err(_) => {
                Err(self.refusal(column, "is not a number", "write it plainly, as in 1200.5"))
            }
        }
    }
}

/// The rows of numbers in `text`, which are all of one length.
pub(crate) fn numbers(text: &str) -> Result<Vec<Vec<f64>>, Refusal> {
    let mut rows = rows(text);
    let is_title =
        |row: &Row<'_>| is_word(row.cells[0]) && row.cells[1..].iter().all(|cell| cell.is_empty());
    let has_columns = rows.last().is_some_and(|row| row.cells.len() > 1);
    rows.drain(..rows.iter().take_while(|row| has_columns && is_title(row)).count());
    let header = rows.first().is_some_and(|_| has_header(&rows)).then(|| rows.remove(0));
    let Some(top) = rows.first() else {
        return Err(Refusal::new("holds no numbers", "write a line of rates for each source"));
    };

    let has_corner = header.as_ref().is_some_and(|header| {
        header.cells[0].is_empty() || label_number(header.cells[0]).is_none()
    });
    let is_numbered = counts_up(rows.iter().map(|row| row.cells[0]));
    // One word above a column of numbers is a slip, such as the letter O.
    let is_named = is_word(top.cells[0]) && rows.get(1).is_none_or(|row| is_word(row.cells[0]));
    let first = usize::from(is_named || has_corner && is_numbered);
    if first == 1 {
        check_order(rows.iter().map(|row| (row, 0)))?;
    }
    if let Some(header) = &header {
        let labels = header.cells.len().saturating_sub(top.cells.len() - first);
        check_order((labels..header.cells.len()).map(|column| (header, column)))?;
    }
    let has_commas =
        rows.iter().flat_map(|row| row.cells.iter().skip(first)).any(|it| it.contains(','));
    let read = |row: &Row<'_>| match (row.cells.len(), top.cells.len()) {
        (cells, width) if cells == width => {
            (first..width).map(|cell| row.number(cell, has_commas)).collect()
        }
        (cells, width) => Err(Refusal::new(
            format!("line {} has {cells} columns, and line {} has {width}", row.line, top.line),
            "give every row the same number, and start a note with #",
        )),
    };
    rows.iter().map(read).collect()
}

fn rows(text: &str) -> Vec<Row<'_>> {
    let text = text.trim_start_matches('\u{feff}');
    let ending = if text.contains('\n') { '\n' } else { '\r' };
    let lines = text.split(ending).map(without_comment);
    let lines: Vec<_> = (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty()).collect();
    // The last line is one of numbers, whatever stands above the table.
    let last = lines.last().map_or("", |&(_, line)| line);
    let separator = [';', '\t', '|', ','].into_iter().find(|&mark| last.trim().contains(mark));
    let rows = lines.into_iter().map(|(line, text)| Row { line, cells: cells(text, separator) });
    let mut rows: Vec<_> = rows.filter(|row| row.cells.iter().any(|it| !it.is_empty())).collect();
    // A separator at the end of each line makes no column.
    let used = |row: &Row<'_>| row.cells.iter().rposition(|cell| !cell.is_empty());
    let width = rows.iter().filter_map(used).max().map_or(0, |last| last + 1);
    rows.iter_mut().for_each(|row| row.cells.truncate(width));
    rows
}

fn without_comment(line: &str) -> &str {
    let is_error = |start: usize| CELL_ERRORS.iter().any(|error| line[start..].starts_with(error));
    line.find('#').filter(|&start| !is_error(start)).map_or(line, |start| &line[..start])
}

fn cells(line: &str, separator: Option<char>) -> Vec<&str> {
    let mut is_quoted = false;
    let cells = line.split(|c: char| {
        is_quoted ^= c == '"';
        !is_quoted && separator.map_or(c.is_whitespace(), |separator| c == separator)
    });
    let cells = cells.filter(|cell| separator.is_some() || !cell.is_empty());
    cells.map(|cell| cell.trim().trim_matches('"').trim()).collect()
}

/// Whether the first row names the columns: in words, or by counting them after a corner cell.
fn has_header(rows: &[Row<'_>]) -> bool {
    let (corner, labels) = (rows[0].cells[0], &rows[0].cells[1..]);
    let below = || rows[1..].iter().map(|row| row.cells[0]);
    let is_corner = if is_word(corner) {
        label_number(corner).is_none() && !below().any(is_word)
    } else {
        corner.is_empty() && (counts_up(below()) || below().all(is_word))
    };
    match labels {
        [] => is_word(corner),
        _ if labels.iter().all(|cell| is_word(cell)) => true,
        _ => is_corner && counts_up(labels.iter().copied()),
    }
}

/// Rows and columns are taken by position, so labels in another order would be misread.
fn check_order<'a>(labels: impl Iterator<Item = (&'a Row<'a>, usize)>) -> Result<(), Refusal> {
    let mut before = None;
    for (row, column) in labels {
        let number = label_number(row.cells[column]);
        if number.is_some() && number <= before {
            let remedy = "put the rows and the columns in the order of their GPUs";
            return Err(row.refusal(column, "is out of order", remedy));
        }
        before = number;
    }
    Ok(())
}

/// How people leave out a rate, as on the diagonal.
fn is_blank(cell: &str) -> bool {
    matches!(cell, "" | "-" | "x" | "X")
}

fn is_word(cell: &str) -> bool {
    cell.starts_with(char::is_alphabetic) && !is_blank(cell) && cell.parse::<f64>().is_err()
}

/// The 3 of `gpu3`.
fn label_number(label: &str) -> Option<u64> {
    label.trim_start_matches(|c: char| !c.is_ascii_digit()).parse().ok()
}

/// Whether the cells are 0, 1, 2 and so on, or 1, 2, 3.
fn counts_up<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> bool {
    (0..2)
        .any(|start| (start..).zip(cells.clone()).all(|(n, cell)| cell.parse() == Ok::<u64, _>(n)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_table_reads_the_same_however_it_was_saved() {
        for text in [
            "0,1.5\n2,0",
            "\u{feff}0;1,5;\r\n2;0;\r\n;;\r\n",
            "# rates\n  0   1.5 # to gpu1\n\n  2   0\n",
            "Rates of May,,\nfrom/to,gpu0,gpu1\ngpu0,-,\"1,5\"\ngpu1,2,X\n",
            ",0,1\n0,0,1.5\n1,2,0\n",
            "\tGPU0\tGPU1\rGPU0\t\t1.5\rGPU1\t2\t\r",
            "     gpu0 gpu1\ngpu0 0 15e-1\ngpu1 2 0\n",
            "gpu0,gpu1\n0,1.5\n2,0\n",
            "gpu0,0,1.5\ngpu1,2,0\n",
        ] {
            assert_eq!(numbers(text), Ok(vec![vec![0.0, 1.5], vec![2.0, 0.0]]), "{text:?}");
        }
    }

    #[test]
    fn what_is_wrong_or_doubtful_is_refused_with_its_place() {
        for (text, problem) in [
            ("0,1\n\n2,fast", "line 3, column 2: \"fast\" is not a number"),
            ("O,1,1\n1,0,1\n1,1,0", "line 1, column 1: \"O\" is not a number"),
            ("a,b\nO,1\n2,0", "line 2, column 1: \"O\" is not a number"),
            ("0,-1\n2,0", "line 1, column 2: \"-1\" is not a rate"),
            ("0,nan\n2,0", "line 1, column 2: \"nan\" is not a rate"),
            ("0;1,250\n2;0", "line 1, column 2: \"1,250\" could be a fraction or thousands"),
            ("0;1,5\n1.200;0", "line 2, column 1: \"1.200\" could be a fraction or thousands"),
            ("0,#REF!\n2,0", "line 1, column 2: \"#REF!\" is not a number"),
            ("0,1,1\n2,0", "line 2 has 2 columns, and line 1 has 3"),
            ("gpu1,gpu0\n0,1\n2,0", "line 1, column 2: \"gpu0\" is out of order"),
            ("# nothing\n", "holds no numbers"),
        ] {
            assert_eq!(numbers(text).unwrap_err().problem, problem);
        }
    }
}
