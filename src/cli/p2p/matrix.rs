//! The pairs that are simulated, and the matrices that their results fill.

use std::io::{self, Write};

use nvlsim_fabric::Wiring;
use nvlsim_workload::Endpoint;
use serde::Serialize;

use super::test::{Pair, Test};
use crate::cli::page::{self, Cell};

/// Which pair stands for each cell.
pub(super) struct Pairs {
    pub(super) gpus: Vec<u16>,
    /// The columns, unless those are the GPUs too.
    pub(super) devices: Vec<String>,
    /// The first row and column of each class.
    pub(super) simulated: Vec<Pair>,
    /// The class of each cell, row by row.
    classes: Vec<Option<usize>>,
}

impl Pairs {
    pub(super) fn new(
        wiring: &Wiring,
        gpus: Vec<u16>,
        devices: Vec<String>,
        every_pair: bool,
    ) -> Self {
        let (mut classes, columns): (_, Vec<_>) = match devices.is_empty() {
            true => (wiring.classes(&gpus), gpus.iter().copied().map(Endpoint::Gpu).collect()),
            false => (
                wiring.device_classes(&gpus, &devices),
                devices.iter().map(|name| Endpoint::Device(name.as_str().into())).collect(),
            ),
        };
        let mut simulated = Vec::new();
        for (cell, class) in classes.iter_mut().enumerate() {
            // Classes are numbered in the order of their first cells.
            if let Some(class) =
                class.as_mut().filter(|class| every_pair || **class == simulated.len())
            {
                *class = simulated.len();
                let (row, column) = (gpus[cell / columns.len()], &columns[cell % columns.len()]);
                simulated.push(Pair { row, column: column.clone() });
            }
        }
        Self { gpus, devices, simulated, classes }
    }

    fn rows(&self) -> impl Iterator<Item = &[Option<usize>]> {
        self.classes.chunks(self.classes.len() / self.gpus.len())
    }

    /// The matrix of a test, from the result of each simulated pair that has one.
    pub(super) fn matrix(&self, test: Test, results: &[Option<f64>]) -> Matrix {
        let value = |class: &Option<usize>| *results.get((*class)?)?;
        let values = self.rows().map(|row| row.iter().map(value).collect());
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
        let names: Vec<_> = match self.devices.is_empty() {
            true => self.gpus.iter().map(|gpu| format!("GPU{gpu}")).collect(),
            false => self.devices.iter().map(|name| name.to_uppercase()).collect(),
        };
        let heads: String = names.iter().map(|name| format!(" {name:>8}")).collect();
        writeln!(out, "{}\n{:7}{heads}", matrix.test.title(), "")?;
        let rows = matrix.values.iter().zip(self.rows());
        for (row, (values, classes)) in self.gpus.iter().zip(rows) {
            let row = format!("GPU{row}");
            let cell = |(column, result): (&String, (&Option<f64>, &Option<usize>))| match result {
                (Some(value), _) => format!(" {value:8.2}"),
                (None, Some(_)) => format!(" {:>8}", "failed"),
                (None, None) => format!(" {:>8}", if *column == row { "X" } else { "N/A" }),
            };
            let cells: String = names.iter().zip(values.iter().zip(classes)).map(cell).collect();
            writeln!(out, "{row:<7}{cells}")?;
        }
        writeln!(out)
    }

    /// Says what the cells without a number mean, and how many were simulated.
    pub(super) fn legend(&self, out: &mut impl Write) -> io::Result<()> {
        let joined = self.classes.iter().flatten().count();
        if self.devices.is_empty() {
            writeln!(out, "X   = Self")?;
        } else if joined < self.classes.len() {
            writeln!(out, "N/A = In different hosts")?;
        }
        if self.devices.is_empty() && joined + self.gpus.len() < self.classes.len() {
            writeln!(out, "N/A = No path: NVLinks that are down, or neither NVLink nor PCIe")?;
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
