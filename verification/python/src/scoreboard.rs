//! The scoreboard and the protocol checkers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nvlsim_golden::{self as golden, Bench, Event, Finding, Rule, Waiver, blocks};
use pyo3::prelude::*;

use crate::convert::{self, Object, bytes, each, number, number_or, record, vector};
use crate::errors::{CheckFailed, bad_input, unknown};
use crate::protocol::Protocol;
use crate::transaction;

const FINDINGS: &str = "nvlsim.findings";

/// What each rule's name stands for.
#[pyfunction]
pub(crate) fn rules() -> BTreeMap<&'static str, &'static str> {
    Rule::ALL.iter().map(|rule| (rule.name(), rule.about())).collect()
}

fn finding(py: Python<'_>, finding: Finding) -> PyResult<Object<'_>> {
    let message = finding.to_string();
    let Finding { rule, time, port, packet, field, expected, actual, note, before, .. } = finding;
    let fields = (rule.name(), time, port, packet, field, expected, actual, note, before, message);
    record(py, FINDINGS, "Finding", fields)
}

/// Checks the device that a bench file describes, and the protocol on its flit ports.
///
/// Tell it what crosses each port. Cycles must not go back. The events of one cycle may come in any
/// order, and are judged when a later cycle is named.
#[pyclass(module = "nvlsim", frozen)]
pub(crate) struct Scoreboard {
    bench: Bench,
    /// No Python code runs while this is locked.
    run: Mutex<Run>,
}

struct Run {
    scoreboard: golden::Scoreboard,
    is_finished: bool,
}

impl Scoreboard {
    fn new(bench: Bench) -> Self {
        let run = Run { scoreboard: golden::Scoreboard::new(&bench), is_finished: false };
        Self { bench, run: Mutex::new(run) }
    }

    fn run(&self) -> MutexGuard<'_, Run> {
        self.run.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn running(&self, act: impl FnOnce(&mut golden::Scoreboard)) -> PyResult<()> {
        let mut run = self.run();
        if run.is_finished {
            return Err(bad_input("the scoreboard has finished; make a new one"));
        }
        act(&mut run.scoreboard);
        Ok(())
    }

    fn port(&self, name: &str) -> PyResult<usize> {
        self.bench.port(name).ok_or_else(|| unknown("port", name, self.ports().into_iter()))
    }

    fn observe(&self, cycle: &Object<'_>, port: &str, event: Event) -> PyResult<()> {
        let (cycle, port) = (number("cycle", cycle)?, self.port(port)?);
        self.running(|it| it.observe(cycle, port, event))
    }

    fn matrix(&self, name: &str, matrix: &Object<'_>) -> PyResult<Vec<u8>> {
        let ports = self.bench.allocator_ports().ok_or_else(|| {
            bad_input(format_args!("only a bench with `device = \"allocator\"` has {name}"))
        })?;
        vector(name, matrix, ports * ports, "little")
    }

    fn untaken(&self) -> Vec<Finding> {
        let mut run = self.run();
        std::iter::from_fn(|| run.scoreboard.take_finding()).collect()
    }
}

#[pymethods]
impl Scoreboard {
    /// A scoreboard for a bench file.
    #[staticmethod]
    fn from_file(path: PathBuf) -> PyResult<Self> {
        Bench::from_file(path).map(Self::new).map_err(bad_input)
    }

    /// A scoreboard for the text of a bench file.
    #[staticmethod]
    fn from_text(text: &str) -> PyResult<Self> {
        Bench::from_text("<bench>", text).map(Self::new).map_err(bad_input)
    }

    /// The names of the bench's ports.
    #[getter]
    fn ports(&self) -> Vec<&str> {
        self.bench.ports().iter().map(|port| port.name.as_str()).collect()
    }

    /// The bench's wire format.
    #[getter]
    fn protocol(&self) -> Protocol {
        Protocol(self.bench.protocol().clone())
    }

    /// A flit crossed `port`.
    fn flit(&self, cycle: &Object<'_>, port: &str, flit: &Object<'_>) -> PyResult<()> {
        let flit = convert::flit("flit", flit, self.bench.protocol().flit_bytes())?;
        self.observe(cycle, port, Event::Flit(flit))
    }

    /// A whole packet crossed `port`, as the bench's own monitor decoded it.
    fn transaction(
        &self,
        cycle: &Object<'_>,
        port: &str,
        transaction: &Object<'_>,
    ) -> PyResult<()> {
        self.observe(cycle, port, Event::Transaction(transaction::read(transaction)?))
    }

    /// `count` credits came back on a channel.
    fn credit(
        &self,
        cycle: &Object<'_>,
        port: &str,
        vc: &Object<'_>,
        count: &Object<'_>,
    ) -> PyResult<()> {
        let event = Event::Credit { vc: number("vc", vc)?, count: number("count", count)? };
        self.observe(cycle, port, event)
    }

    /// An allocator had these requests, laid out as for `Allocator.step`.
    fn requests(&self, cycle: &Object<'_>, port: &str, requests: &Object<'_>) -> PyResult<()> {
        self.observe(cycle, port, Event::Requests(self.matrix("requests", requests)?))
    }

    /// An allocator gave these grants.
    fn grants(&self, cycle: &Object<'_>, port: &str, grants: &Object<'_>) -> PyResult<()> {
        self.observe(cycle, port, Event::Grants(self.matrix("grants", grants)?))
    }

    /// A reduction unit took all the operands of one reduction, given as for `reduce`.
    #[pyo3(signature = (cycle, port, operands, element, operation="sum", *, accumulate="f32"))]
    fn operands(
        &self,
        cycle: &Object<'_>,
        port: &str,
        operands: &Object<'_>,
        element: &str,
        operation: &str,
        accumulate: &str,
    ) -> PyResult<()> {
        let event = Event::Operands {
            element: blocks::element(element).map_err(bad_input)?,
            op: blocks::op(operation).map_err(bad_input)?,
            accumulate: blocks::accumulate(accumulate).map_err(bad_input)?,
            operands: each("operands", operands, bytes)?,
        };
        self.observe(cycle, port, event)
    }

    /// A reduction unit gave this result.
    fn result(&self, cycle: &Object<'_>, port: &str, result: &Object<'_>) -> PyResult<()> {
        self.observe(cycle, port, Event::Result(bytes("result", result)?))
    }

    /// A signal of `port` was X or Z when it mattered.
    fn unknown(&self, cycle: &Object<'_>, port: &str, signal: String) -> PyResult<()> {
        self.observe(cycle, port, Event::Unknown { signal })
    }

    /// Every event before `cycle` has been told, so those can be judged.
    fn advance(&self, cycle: &Object<'_>) -> PyResult<()> {
        let cycle = number("cycle", cycle)?;
        self.running(|it| it.advance(cycle))
    }

    /// The device is in reset on `cycle`, and what it held is gone. Findings and counts stay.
    fn reset(&self, cycle: &Object<'_>) -> PyResult<()> {
        let cycle = number("cycle", cycle)?;
        self.running(|it| it.reset(cycle))
    }

    /// From now on only counts the findings of `rule`: on one port or all, and from the cycle
    /// `first` to the cycle `last`.
    #[pyo3(signature = (rule, reason, *, port=None, first=None, last=None))]
    fn waive(
        &self,
        rule: &str,
        reason: &str,
        port: Option<String>,
        first: Option<&Object<'_>>,
        last: Option<&Object<'_>>,
    ) -> PyResult<()> {
        let names = Rule::ALL.iter().map(|it| it.name());
        let rule = Rule::from_name(rule).ok_or_else(|| unknown("rule", rule, names))?;
        if !rule.is_waivable() {
            return Err(bad_input(format_args!("`{rule}` cannot be waived; mend the bench")));
        }
        port.as_deref().map(|port| self.port(port)).transpose()?;
        let mut waiver = Waiver::new(rule, reason);
        waiver.port = port;
        waiver.cycles = number_or("first", first, 0)?..=number_or("last", last, u64::MAX)?;
        if waiver.cycles.is_empty() {
            return Err(bad_input("`last` is before `first`; swap them"));
        }
        self.running(|it| it.waive(waiver))
    }

    /// The findings that have not been taken, earliest first. They also stay in the verdict.
    fn take_findings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.untaken().into_iter().map(|it| finding(py, it)).collect()
    }

    /// Takes the findings, and raises `CheckFailed` with them if there are any.
    fn check(&self) -> PyResult<()> {
        match Vec::from_iter(self.untaken().iter().map(Finding::to_string)) {
            findings if findings.is_empty() => Ok(()),
            findings => Err(CheckFailed::new_err(findings.join("\n"))),
        }
    }

    /// Ends the run, and returns its `Verdict`. To have compared nothing is a finding, and so is a
    /// packet outstanding.
    fn finish<'py>(&self, cycle: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, cycle) = (cycle.py(), number("cycle", cycle)?);
        let it = {
            let mut run = self.run();
            run.is_finished = true;
            run.scoreboard.finish(cycle)
        };
        let (passed, summary) = (it.passed(), it.to_string());
        let findings: Vec<_> =
            it.findings.into_iter().map(|it| finding(py, it)).collect::<PyResult<_>>()?;
        let (compared, unchecked) = (it.compared, it.unchecked);
        let fields = (
            passed,
            compared,
            it.outstanding,
            it.waived,
            it.failures,
            findings,
            unchecked,
            summary,
        );
        record(py, FINDINGS, "Verdict", fields)
    }

    fn __repr__(&self) -> String {
        format!("<nvlsim.Scoreboard of the ports {}>", self.ports().join(", "))
    }
}
