//! One self-contained HTML page about a run or a study. It has no script and loads nothing.
//!
//! All markup is made by `maud`, which escapes whatever is not markup already.

mod column;
mod command;
mod curves;
mod flag;
mod gantt;
mod heat;
mod matrix;
mod names;
mod points;
mod run;
mod table;
#[cfg(test)]
mod tests;
mod topology;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use nvlsim::Report;
use nvlsim_fabric::Config;
use nvlsim_plot::{Chart, printable};

pub(super) use self::command::command;
pub(super) use self::curves::plot;
pub(super) use self::flag::{Html, Witness};
pub(super) use self::matrix::{Cell, Matrix};
pub(super) use self::table::{Estimate, Row, Table};

/// The version of the page's format.
const FORMAT: u32 = 1;
/// A browser then refuses whatever else might get into the page.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const MOST_LISTED_LINES: usize = 600;
const MOST_SCENARIO_LINES: usize = 20_000;

/// A page that is being put together. Each part keeps the order in which it was added to.
pub(super) struct Page {
    title: String,
    command: String,
    summary: Vec<Markup>,
    sections: Vec<Markup>,
    tables: Vec<Markup>,
    scenario: Option<Markup>,
}

impl Page {
    /// `command` starts with the program. The page calls that `nvlsim`, and leaves out what cannot
    /// change a result: `--threads`, Slurm's flags, and the names of the page and its folder.
    pub(super) fn new(title: &str, command: &[String]) -> Self {
        let command = command::line(command);
        let (summary, sections, tables) = Default::default();
        Self { title: title.to_owned(), command, summary, sections, tables, scenario: None }
    }

    /// Adds a sentence to the top of the page.
    pub(super) fn finding(mut self, sentence: &str) -> Self {
        self.summary.push(html! { p { (sentence) } });
        self
    }

    /// Sets the scenario that reproduces the page, such as `Config::show` gives.
    pub(super) fn scenario(self, text: &str) -> Self {
        let scenario = Some(lines(text, MOST_SCENARIO_LINES));
        Self { scenario, ..self }
    }

    /// Adds the curves and the table of a study's points.
    pub(super) fn curves(self, table: &Table) -> Self {
        self.only_curves(table).points(table)
    }

    pub(super) fn only_curves(mut self, table: &Table) -> Self {
        self.summary.push(points::summary(table));
        self.sections.push(curves::section(table));
        self
    }

    /// Adds the table of a study's points.
    pub(super) fn points(mut self, table: &Table) -> Self {
        self.tables.push(points::section(table));
        self
    }

    pub(super) fn charts(mut self, heading: &str, caption: &str, charts: &[Chart]) -> Self {
        self.sections.push(section(heading, html! { p.note { (caption) } (gallery(charts)) }));
        self
    }

    /// Adds matrices whose rows and columns are `gpus`.
    pub(super) fn matrices(mut self, gpus: &[u16], matrices: &[Matrix<'_>]) -> Self {
        self.summary.push(matrix::summary(gpus.len(), matrices));
        self.sections.push(matrix::section(gpus, matrices));
        self
    }

    /// Adds a table as a command prints it.
    pub(super) fn listing(
        mut self,
        heading: &str,
        print: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>,
    ) -> Self {
        let mut text = Vec::new();
        print(&mut text).expect("writing to memory cannot fail");
        self.tables
            .push(section(heading, lines(&String::from_utf8_lossy(&text), MOST_LISTED_LINES)));
        self
    }

    /// Adds one run's reason, topology, cycles and latencies. `label` tells it from a study's other
    /// runs, as `workload.load = 0.9` does; it is empty if the page is about this run alone.
    pub(super) fn run(mut self, label: &str, config: &Config, report: &Report) -> Self {
        self.summary.push(run::summary(label, report));
        self.sections.push(run::sections(label, config, report));
        self
    }

    /// Adds what [`run`](Self::run) would have added when the portrait was made.
    pub(super) fn portrait(mut self, portrait: Portrait) -> Self {
        self.summary.extend(portrait.summary.into_iter().map(PreEscaped));
        self.sections.extend(portrait.sections.into_iter().map(PreEscaped));
        self
    }

    pub(super) fn render(&self) -> String {
        let version = concat!("nvlsim ", env!("CARGO_PKG_VERSION"));
        let reproduce = html! {
            pre.command { (self.command) }
            @if let Some(scenario) = &self.scenario {
                details { summary { "The configuration" } (scenario) }
            }
        };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="generator" content=(version);
                    meta name="format" content=(FORMAT);
                    title { (self.title) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    h1 { (self.title) }
                    section.summary { @for part in &self.summary { (part) } }
                    @for part in self.sections.iter().chain(&self.tables) { (part) }
                    (section("To reproduce this", reproduce))
                    footer { "Simulated by " (version) ", a cycle-approximate model." }
                }
            }
            "\n"
        };
        printable(&page.0)
    }
}

/// One run's parts of a page, which can be stored until the page is made.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Portrait {
    summary: Vec<String>,
    sections: Vec<String>,
}

impl Portrait {
    pub(super) fn new(label: &str, config: &Config, report: &Report) -> Self {
        let Page { summary, sections, .. } = Page::new("", &[]).run(label, config, report);
        let texts = |parts: Vec<Markup>| parts.into_iter().map(Markup::into_string).collect();
        Self { summary: texts(summary), sections: texts(sections) }
    }
}

fn section(heading: &str, body: Markup) -> Markup {
    html! { "\n" section { h2 { (heading) } (body) } }
}

fn gallery(charts: &[Chart]) -> Markup {
    html! { div.gallery { @for chart in charts { (chart.svg()) } } }
}

/// The first `most` lines of `text`.
fn lines(text: &str, most: usize) -> Markup {
    html! {
        pre { @for line in text.lines().take(most) { (line) "\n" } }
        @if let more @ 1.. = text.lines().skip(most).count() {
            p.note { (more) " more lines are left out." }
        }
    }
}
