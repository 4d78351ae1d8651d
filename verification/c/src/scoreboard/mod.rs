//! The scoreboard and the protocol checkers: making one, ending its run, and reading its findings.

pub(crate) mod events;

use std::ffi::{CString, c_char};

use nvlsim_golden::{Bench, Finding, Scoreboard, Verdict};

use crate::handle::{self, Object, with};
use crate::names::find;
use crate::pointer::{out, out_string, string};
use crate::protocol::{self, ProtocolObject};
use crate::status::Status::NVLSIM_BAD_STATE;
use crate::status::{Result, Status, bad_file, c_string, call};

/// Checks the device that a bench file describes, and the protocol on its flit ports.
pub struct ScoreboardObject {
    scoreboard: Scoreboard,
    /// The parts of the current finding.
    finding: Option<Vec<(&'static str, CString)>>,
    /// Once the run has ended, how it went, also in words.
    verdict: Option<(Verdict, CString)>,
}

impl Object for ScoreboardObject {
    const KIND: &str = "scoreboard";
}

impl ScoreboardObject {
    fn new(bench: &Bench) -> Self {
        Self { scoreboard: Scoreboard::new(bench), finding: None, verdict: None }
    }

    fn running(&mut self) -> Result<&mut Scoreboard> {
        if self.verdict.is_some() {
            return Err(NVLSIM_BAD_STATE.because("the scoreboard has finished; make a new one"));
        }
        Ok(&mut self.scoreboard)
    }

    fn verdict(&self) -> Result<&(Verdict, CString)> {
        let early =
            || NVLSIM_BAD_STATE.because("there is no verdict yet; finish the scoreboard first");
        self.verdict.as_ref().ok_or_else(early)
    }
}

fn parts(finding: Finding) -> Vec<(&'static str, CString)> {
    vec![
        ("message", c_string(&finding)),
        ("rule", c_string(finding.rule.name())),
        ("cycle", c_string(finding.time)),
        ("port", c_string(finding.port)),
        ("packet", c_string(finding.packet)),
        ("field", c_string(finding.field)),
        ("expected", c_string(finding.expected)),
        ("actual", c_string(finding.actual)),
        ("note", c_string(finding.note)),
        ("before", c_string(finding.before.join("\n"))),
    ]
}

/// A scoreboard for a bench file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_from_file(
    path: *const c_char,
    scoreboard: *mut *mut ScoreboardObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (scoreboard, path) = unsafe { (out("scoreboard", scoreboard)?, string("path", path)?) };
        let bench = Bench::from_file(path).map_err(bad_file)?;
        scoreboard.set(handle::new(ScoreboardObject::new(&bench)));
        Ok(())
    })
}

/// A scoreboard for the text of a bench file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_from_text(
    text: *const c_char,
    scoreboard: *mut *mut ScoreboardObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (scoreboard, text) = unsafe { (out("scoreboard", scoreboard)?, string("text", text)?) };
        let bench = Bench::from_text("bench", &text).map_err(bad_file)?;
        scoreboard.set(handle::new(ScoreboardObject::new(&bench)));
        Ok(())
    })
}

/// A new handle for the bench's protocol.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_protocol(
    scoreboard: *const ScoreboardObject,
    protocol: *mut *mut ProtocolObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let protocol = unsafe { out("protocol", protocol)? };
        protocol.set(with(scoreboard, |it| {
            Ok(protocol::new_handle(it.scoreboard.bench().protocol()))
        })?);
        Ok(())
    })
}

/// The number of the port with this name. Ports count from 0 in the order of the bench file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_port(
    scoreboard: *const ScoreboardObject,
    name: *const c_char,
    port: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (port, name) = unsafe { (out("port", port)?, string("name", name)?) };
        with(scoreboard, |it| {
            let ports: Vec<_> =
                it.scoreboard.bench().ports().iter().map(|port| &port.name).zip(0..).collect();
            find("port", &name, &ports).map(|&number| port.set(number))
        })
    })
}

/// Every event before `cycle` has been told. A cycle is otherwise judged at the next later event.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_scoreboard_advance(
    scoreboard: *mut ScoreboardObject,
    cycle: u64,
) -> Status {
    call(|| with(scoreboard, |it| it.running().map(|scoreboard| scoreboard.advance(cycle))))
}

/// The device is in reset on `cycle`, and what it held is gone.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_scoreboard_reset(scoreboard: *mut ScoreboardObject, cycle: u64) -> Status {
    call(|| with(scoreboard, |it| it.running().map(|scoreboard| scoreboard.reset(cycle))))
}

/// Ends the run, which may add findings. `passed` is 1, or 0 if there was a finding, if nothing was
/// compared, or if a packet is outstanding.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_finish(
    scoreboard: *mut ScoreboardObject,
    cycle: u64,
    passed: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let passed = unsafe { out("passed", passed)? };
        with(scoreboard, |it| {
            let verdict = it.running()?.finish(cycle);
            let summary = c_string(&verdict);
            passed.set(verdict.passed().into());
            it.verdict = Some((verdict, summary));
            Ok(())
        })
    })
}

/// After the end: the verdict and the waivers' use, in words. They last as long as the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_summary(
    scoreboard: *const ScoreboardObject,
    summary: *mut *const c_char,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let summary = unsafe { out_string("summary", summary)? };
        with(scoreboard, |it| it.verdict().map(|(_, words)| summary.set(words.as_ptr())))
    })
}

/// After the end: the total "compared", "outstanding", "findings" or "waived".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_total(
    scoreboard: *const ScoreboardObject,
    name: *const c_char,
    value: *mut u64,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (value, name) = unsafe { (out("value", value)?, string("name", name)?) };
        with(scoreboard, |it| {
            let (verdict, _) = it.verdict()?;
            let totals = [
                ("compared", verdict.compared),
                ("outstanding", verdict.outstanding),
                ("findings", verdict.failures),
                ("waived", verdict.waived),
            ];
            find("total", &name, &totals).map(|&total| value.set(total))
        })
    })
}

/// Moves on to the oldest finding not yet seen. `found` is 1, or 0 if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_next_finding(
    scoreboard: *mut ScoreboardObject,
    found: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let found = unsafe { out("found", found)? };
        with(scoreboard, |it| {
            it.finding = it.scoreboard.take_finding().map(parts);
            found.set(it.finding.is_some().into());
            Ok(())
        })
    })
}

/// That finding's whole "message", or its "rule", "cycle", "port", "packet", "field", "expected",
/// "actual", "note" or "before". The text lasts until the scoreboard moves on to another.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_scoreboard_finding(
    scoreboard: *const ScoreboardObject,
    part: *const c_char,
    text: *mut *const c_char,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (text, part) = unsafe { (out_string("text", text)?, string("part", part)?) };
        with(scoreboard, |it| {
            let parts = it.finding.as_ref().ok_or_else(|| {
                NVLSIM_BAD_STATE.because("the last nvlsim_scoreboard_next_finding found none")
            })?;
            find("part of a finding", &part, parts).map(|found| text.set(found.as_ptr()))
        })
    })
}
