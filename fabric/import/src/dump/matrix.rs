//! `nvidia-smi topo -m`. Cells are found by their order, so their alignment plays no part. The GPUs'
//! columns come first, and [`columns`] reads what follows them.

use super::{Found, add, columns, digits, too_many_gpus};
use crate::grid::{Grid, pairs};
use crate::pcie::{Distance, Paths};
use crate::text::{count, quoted};
use crate::{Error, MAX_GPUS, MAX_LINKS};

#[derive(PartialEq, Eq)]
pub(crate) struct Matrix {
    pub(crate) numbers: Vec<u16>,
    /// The # of each NV#, and 0 for a path over PCIe.
    pub(crate) links: Grid,
    pub(crate) paths: Paths,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cell {
    Own,
    Links(u16),
    /// A word of `topo -p2p`.
    Capability,
}

/// A matrix whose rows are still coming.
struct Open {
    line: usize,
    numbers: Vec<u16>,
    /// For each column's GPU, its row's line and cells.
    rows: Vec<Option<(usize, Vec<u8>)>>,
    missing: usize,
    columns: columns::Reader,
}

#[derive(Default)]
pub(super) struct Reader {
    done: Vec<Found<Matrix>>,
    open: Option<Open>,
    /// Why the first thing that looked like a matrix was none.
    near_miss: Option<Error>,
}

const WHOLE: &str = "paste the whole matrix with its header, each row on one line";

fn after_prefix<'a>(word: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = word.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// The number in `GPU3`. A web page shows the header's underline as `[4m`, without its escape.
fn label(word: &str) -> Option<u16> {
    let word = word.rsplit(['m', ':', '>', '#']).next()?.trim_matches(['*', '`', '"']);
    digits(after_prefix(word, "GPU")?)
}

fn cell(word: &str) -> Option<Cell> {
    let is_in = |words: &[&str]| words.iter().any(|it| it.eq_ignore_ascii_case(word));
    match after_prefix(word, "NV").and_then(digits) {
        Some(links) => Some(Cell::Links(links)),
        None if is_in(&["X"]) => Some(Cell::Own),
        None if is_in(&["N/A"]) || Distance::parse(word).is_some() => Some(Cell::Links(0)),
        None => is_in(&["OK", "NS", "CNS", "GNS", "TNS", "DR", "U"]).then_some(Cell::Capability),
    }
}

impl Reader {
    pub(super) fn take(&mut self, line: usize, words: &[&str]) -> Result<(), Error> {
        let mut labels = words.iter().enumerate();
        let Some((start, number)) = labels.find_map(|(at, word)| Some((at, label(word)?))) else {
            self.open.iter_mut().for_each(|open| open.columns.other(words));
            return Ok(());
        };
        let rest = &words[start + 1..];
        if rest.iter().take(2).any(|word| cell(word).is_some()) {
            return self.row(line, number, rest);
        }
        let numbers: Vec<u16> = words[start..].iter().map_while(|word| label(word)).collect();
        if numbers.len() > 1 || rest.contains(&"Affinity") {
            self.close()?;
            if numbers.len() > MAX_GPUS || numbers.iter().any(|&it| usize::from(it) >= MAX_GPUS) {
                return Err(too_many_gpus(line));
            }
            let (rows, missing) = (vec![None; numbers.len()], numbers.len());
            let columns = columns::Reader::new(&numbers, &words[start + numbers.len()..]);
            self.open = Some(Open { line, numbers, rows, missing, columns });
        }
        Ok(())
    }

    fn row(&mut self, line: usize, number: u16, words: &[&str]) -> Result<(), Error> {
        let Some(open) = &mut self.open else {
            let problem = "is a row of a matrix that has no header";
            self.near_miss.get_or_insert_with(|| Error::at(line, problem, WHOLE));
            return Ok(());
        };
        let gpus = open.numbers.len();
        let has = |wanted| words.iter().take(gpus).any(|word| cell(word) == Some(wanted));
        // Below a whole matrix, it may be a sentence such as "GPU1 is OK".
        let is_row = words.len() >= gpus && words.iter().take(gpus).all(|it| cell(it).is_some());
        if open.missing == 0 && (!is_row || has(Cell::Capability)) {
            return Ok(());
        }
        if has(Cell::Capability) {
            let problem = format!(
                "this matrix of {} is from `nvidia-smi topo -p2p`, which shows no links",
                count(gpus, "GPU")
            );
            self.near_miss = Some(Error::at(open.line, problem, "use `nvidia-smi topo -m`"));
            self.open = None;
            return Ok(());
        }
        let refuse =
            |problem: String| Err(Error::at(line, format!("GPU{number} {problem}"), WHOLE));
        let Some(own) = open.numbers.iter().position(|&it| it == number) else {
            return refuse(format!("has no column in the header on line {}", open.line));
        };
        if let Some((first, _)) = open.rows[own] {
            return refuse(format!("already has a row, on line {first}"));
        }
        let mut cells = Vec::new();
        for (column, peer) in open.numbers.iter().enumerate() {
            let Some(word) = words.get(column) else {
                return refuse(format!("has {} for {gpus} GPUs", count(column, "cell")));
            };
            cells.push(match cell(word) {
                Some(Cell::Own) if column == own => 0,
                Some(Cell::Links(links)) if column != own && links <= MAX_LINKS.into() => {
                    links as u8
                }
                _ => {
                    let wanted = match column == own {
                        true => "X".to_owned(),
                        false => format!("NV1 to NV{MAX_LINKS}, PIX, PXB, PHB, NODE or SYS"),
                    };
                    let word = quoted(word);
                    return refuse(format!("has {word} under GPU{peer}, in place of {wanted}"));
                }
            });
        }
        open.rows[own] = Some((line, cells));
        open.columns.gpu(own, words);
        open.missing -= 1;
        Ok(())
    }

    fn close(&mut self) -> Result<(), Error> {
        let Some(Open { line, numbers, rows, missing, columns }) = self.open.take() else {
            return Ok(());
        };
        if let Some(column) = rows.iter().position(Option::is_none) {
            let problem = format!("the matrix has no row for GPU{}", numbers[column]);
            let error = Error::at(line, problem, WHOLE);
            // With no rows at all, it may be a sentence that names two GPUs.
            if missing < rows.len() {
                return Err(error);
            }
            self.near_miss.get_or_insert(error);
            return Ok(());
        }
        if !numbers.is_sorted() {
            return Err(Error::at(line, "the header's GPUs are out of order", WHOLE));
        }
        let rows: Vec<(usize, Vec<u8>)> = rows.into_iter().flatten().collect();
        let cell = |a: usize, b: usize| rows[a].1[b];
        // If each row gives its own GPU's links, a pair has the fewer of the two.
        let is_even = |a: usize| {
            let mut cells = (0..rows.len()).filter(|&b| b != a).map(|b| cell(a, b));
            cells.next().is_some_and(|first| first > 0 && cells.all(|it| it == first))
        };
        if let Some((a, b)) = pairs(rows.len()).find(|&(a, b)| cell(a, b) != cell(b, a))
            && !(rows.len() > 2 && (0..rows.len()).all(is_even))
        {
            let problem = format!(
                "GPU{} has {} to GPU{}, whose own row on line {} says {}",
                numbers[b],
                count(cell(b, a).into(), "link"),
                numbers[a],
                rows[a].0,
                cell(a, b)
            );
            return Err(Error::at(rows[b].0, problem, "correct one of the two cells"));
        }
        let links = Grid::new(rows.len(), |a, b| cell(a, b).min(cell(b, a)));
        add(
            &mut self.done,
            Found { line, dump: Matrix { numbers, links, paths: columns.finish() } },
        )
    }

    pub(super) fn finish(mut self) -> Result<(Vec<Found<Matrix>>, Option<Error>), Error> {
        self.close()?;
        Ok((self.done, self.near_miss))
    }
}
