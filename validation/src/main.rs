//! Scores the presets against the published measurements in `measured/`. `make validate` runs it, and
//! `docs/validation.md` gives the method.

mod measured;
mod plot;
mod score;
mod simulate;
mod tables;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use crate::measured::{Timing, Transfer};
use crate::score::{Point, Results, Score};

/// The lines of the page between which the tables go.
const MARKS: [&str; 2] = ["<!-- `make validate` writes from here -->\n", "<!-- to here -->\n"];

/// Scores the presets against published measurements
#[derive(Parser)]
#[command(
    after_help = "Exit status: 0 every target is met; 1 one is missed or a run failed; 2 bad input."
)]
struct Args {
    /// Score only what has all these in its series, system or collective, such as `h100 8g`, `outside` or `p2p`
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Override a key in every run; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Write every measurement beside its run
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Draw the plot
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Rewrite the tables of validation.md, and validation.svg, in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["words", "set", "svg"])]
    docs: Option<PathBuf>,
    /// How many runs to simulate at once; results are the same for any [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

/// Why there is no score.
enum Failure {
    BadInput(String),
    Run(String),
}

fn main() -> ExitCode {
    let (status, message) = match validate(&Args::parse()) {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => (1, "a target is missed".to_owned()),
        Err(Failure::Run(message)) => (1, message),
        Err(Failure::BadInput(message)) => (2, message),
    };
    _ = writeln!(io::stderr(), "error: {message}");
    ExitCode::from(status)
}

/// Whether every target is met.
fn validate(args: &Args) -> Result<bool, Failure> {
    let is_wanted = |label: String| args.words.iter().all(|word| label.contains(word));
    let (mut timings, mut transfers) = (Timing::all(), Transfer::all());
    timings.retain(|it| is_wanted(it.label()));
    transfers.retain(|it| is_wanted(it.label()));
    if timings.is_empty() && transfers.is_empty() {
        return Err(Failure::BadInput(format!(
            "no measurement matches {:?}\nhelp: validation/measured/series.csv lists the series",
            args.words
        )));
    }
    // A page that cannot be rewritten is reported now, not after the runs.
    let page = args.docs.as_ref().map(|folder| folder.join("validation.md"));
    page.as_deref().map(around_tables).transpose()?;

    let scenarios =
        timings.iter().map(Timing::scenario).chain(transfers.iter().map(Transfer::scenario));
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = args.threads.map_or_else(cores, usize::from);
    let runs = simulate::run_all(&scenarios.collect(), &args.set, threads)?;
    let results = Results {
        timings: timings
            .iter()
            .map(|it| Point { measured: it, model: &runs[&it.scenario()] })
            .collect(),
        transfers: transfers
            .iter()
            .map(|it| Point { measured: it, model: &runs[&it.scenario()] })
            .collect(),
    };

    let tables = tables::markdown(&results);
    write!(io::stdout(), "{tables}")
        .map_err(|error| Failure::Run(format!("cannot print: {error}")))?;
    if let Some(path) = &args.csv {
        tables::write_csv(&results, path).map_err(|error| unusable(path, error))?;
    }
    if let Some(path) = page.as_ref().map(|page| page.with_extension("svg")).or(args.svg.clone()) {
        std::fs::write(&path, plot::svg(&results.timings))
            .map_err(|error| unusable(&path, error))?;
    }
    if let Some(path) = &page {
        let [before, after] = around_tables(path)?;
        let text = [&before, MARKS[0], "\n", &tables, MARKS[1], &after].concat();
        std::fs::write(path, text).map_err(|error| unusable(path, error))?;
    }
    Ok(results.scores().iter().all(Score::is_met))
}

/// The text of a page before and after its generated part.
fn around_tables(page: &Path) -> Result<[String; 2], Failure> {
    let text = std::fs::read_to_string(page).map_err(|error| unusable(page, error))?;
    let parts = text
        .split_once(MARKS[0])
        .and_then(|(before, rest)| Some([before, rest.split_once(MARKS[1])?.1]));
    parts.map(|parts| parts.map(String::from)).ok_or_else(|| {
        let problem = format!("{}: has no place for the tables", page.display());
        Failure::BadInput(format!(
            "{problem}\nhelp: add these lines:\n{}",
            MARKS.concat().trim_end()
        ))
    })
}

fn unusable(path: &Path, error: impl Display) -> Failure {
    Failure::BadInput(format!(
        "{}: {error}\nhelp: check the path and its permissions",
        path.display()
    ))
}
