//! The pairs of GPUs that are simulated, and the matrices that their results fill.

use std::io::{self, Write};

use nvlsim_fabric::Wiring;
use serde::Serialize;

use super::test::Test;
use crate::cli::page::{self, Cell};

/// Which pair stands for each cell.
pub(super) struct Pairs {
    pub(super) gpus: Vec<u16>,
    /// The first row and column of each class.
    pub(super) simulated: Vec<[u16; 2]>,
    /// The class of each cell, row by row.
    classes: Vec<Option<usize>>,
}

impl Pairs {
    pub(super) fn new(wiring: &Wiring, gpus: Vec<u16>, every_pair: bool) -> Self {
        let (mut classes, mut simulated) = (wiring.classes(&gpus), Vec::new());
        for (cell, class) in classes.iter_mut().enumerate() {
            // Classes are numbered in the order of their first cells.
            if let Some(class) =
                class.as_mut().filter(|class| every_pair || **class == simulated.len())
            {
                *class = simulated.len();
                simulated.push([gpus[cell / gpus.len()], gpus[cell % gpus.len()]]);
            }
        }
        Self { gpus, simulated, classes }
    }

    /// The matrix of a test, from the result of each simulated pair that has one.
    pub(super) fn matrix(&self, test: Test, results: &[Option<f64>]) -> Matrix {
        let value = |class: &Option<usize>| *results.get((*class)?)?;
        let values =
            self.classes.chunks(self.gpus.len()).map(|row| row.iter().map(value).collect());
        Matrix { test, metric: test.metric(), values: values.collect() }
    }

    /// The same for a page.
    pub(super) fn figure<'a>(&'a self, test: Test, results: &'a [Option<f64>]) -> page::Matrix<'a> {
        let cell = move |row: usize, column: usize| match self.classes
            [row * self.gpus.len() + column]
        {
            Some(class) => results.get(class).copied().flatten().map_or(Cell::Failed, Cell::Value),
            None => Cell::Unjoined,
        };
        page::Matrix { title: test.title(), metric: test.metric(), cell: Box::new(cell) }
    }

    pub(super) fn print(&self, out: &mut impl Write, matrix: &Matrix) -> io::Result<()> {
        let heads: String =
            self.gpus.iter().map(|gpu| format!(" {:>8}", format!("GPU{gpu}"))).collect();
        writeln!(out, "{}\n{:7}{heads}", matrix.test.title(), "")?;
        let rows = matrix.values.iter().zip(self.classes.chunks(self.gpus.len()));
        for (row, (values, classes)) in self.gpus.iter().zip(rows) {
            let cell = |(column, result): (&u16, (&Option<f64>, &Option<usize>))| match result {
                (Some(value), _) => format!(" {value:8.2}"),
                (None, Some(_)) => format!(" {:>8}", "failed"),
                (None, None) => format!(" {:>8}", if column == row { "X" } else { "N/A" }),
            };
            let cells: String =
                self.gpus.iter().zip(values.iter().zip(classes)).map(cell).collect();
            writeln!(out, "GPU{row:<4}{cells}")?;
        }
        writeln!(out)
    }

    /// Says what the cells without a number mean, and how many were simulated.
    pub(super) fn legend(&self, out: &mut impl Write) -> io::Result<()> {
        let joined = self.classes.iter().flatten().count();
        writeln!(out, "X   = Self")?;
        if joined + self.gpus.len() < self.classes.len() {
            writeln!(
                out,
                "N/A = No NVLink path: GPUs forward nothing, so a real machine would use PCIe"
            )?;
        }
        match self.simulated.len() {
            all if all == joined => Ok(()),
            some => writeln!(
                out,
                "Simulated {some} of {joined} pairs; each other is wired like one of those."
            ),
        }
    }
}

/// One test's results, row by row.
#[derive(Serialize)]
pub(super) struct Matrix {
    #[serde(flatten)]
    test: Test,
    metric: &'static str,
    values: Vec<Vec<Option<f64>>>,
}
