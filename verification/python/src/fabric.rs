//! A whole fabric with one GPU left open.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nvlsim_fabric as model;
use nvlsim_link_layer::{FlitLinkParams, MAX_NODES};
use pyo3::prelude::*;

use crate::convert::{self, Object, at_most, flit_int, number};
use crate::errors::{PeerError, bad_input};
use crate::link::Link;
use crate::protocol::Protocol;
use crate::scenario;

/// The most that one `peek` reads.
const MAX_PEEK_BYTES: u128 = 1 << 30;

/// A fabric that carries real data, in which the caller is the GPU `gpu` and speaks in flits.
///
/// The other GPUs answer it, and run the scenario's workload if it has one. In each cycle, `drive`
/// the links, `step`, and read each link's `flit`. `scenario` and `overrides` are as for `run`.
#[pyclass(module = "nvlsim", frozen)]
pub(crate) struct OpenFabric {
    gpu: u16,
    /// No Python code runs while this is locked.
    fabric: Mutex<model::OpenFabric>,
}

impl OpenFabric {
    fn fabric(&self) -> MutexGuard<'_, model::OpenFabric> {
        self.fabric.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn link(&self, link: &Object<'_>) -> PyResult<usize> {
        match (number("link", link)?, self.links()) {
            (link, links) if link < links => Ok(link),
            (link, links) => Err(bad_input(format_args!(
                "`link` is {link}, and the open GPU has {links}, counted from 0"
            ))),
        }
    }
}

fn gpu_number(gpu: &Object<'_>) -> PyResult<u16> {
    at_most("gpu", gpu, MAX_NODES as u128 - 1).map(|gpu| gpu as u16)
}

#[pymethods]
impl OpenFabric {
    #[new]
    #[pyo3(signature = (scenario, overrides=None, *, gpu))]
    fn new(
        py: Python<'_>,
        scenario: &Object<'_>,
        overrides: Option<&Object<'_>>,
        gpu: &Object<'_>,
    ) -> PyResult<Self> {
        let source = py.import("nvlsim.scenario")?.call_method1("coerce", (scenario, overrides))?;
        let (source, gpu) = (source.extract::<scenario::Source>()?, gpu_number(gpu)?);
        let fabric = py.detach(|| model::OpenFabric::new(&source.scenario()?, gpu));
        let fabric = fabric.map_err(bad_input)?;
        scenario::warn(py, &fabric.warnings(), 1)?;
        Ok(Self { gpu, fabric: Mutex::new(fabric) })
    }

    /// How many links the open GPU has.
    #[getter]
    fn links(&self) -> usize {
        self.fabric().links()
    }

    /// Those of them that lead to `gpu`.
    fn links_to(&self, gpu: &Object<'_>) -> PyResult<Vec<u16>> {
        let gpu = gpu_number(gpu)?;
        let fabric = self.fabric();
        let gpus = fabric.gpus();
        if usize::from(gpu) >= gpus {
            let problem = format!("`gpu` is {gpu}, and the fabric has {gpus}, counted from 0");
            return Err(bad_input(problem));
        }
        Ok(fabric.links_to(gpu).to_vec())
    }

    /// Their wire format.
    #[getter]
    fn protocol(&self) -> Protocol {
        Protocol(self.fabric().protocol().clone())
    }

    /// What the caller's end of each link must have, by the names of `Link`'s keywords.
    #[getter]
    fn link_params(&self) -> BTreeMap<&'static str, u64> {
        let it: FlitLinkParams = self.fabric().link_params();
        BTreeMap::from([
            ("vcs", it.vcs as u64),
            ("buffer_flits", it.buffer_flits.into()),
            ("far_buffer_flits", it.far_buffer_flits.into()),
            ("shared_flits", it.shared_flits.into()),
            ("far_shared_flits", it.far_shared_flits.into()),
            ("credit_flits", it.credit_flits.into()),
            ("replay_flits", it.replay_flits.into()),
            ("replay_timeout_cycles", it.replay_timeout_cycles),
        ])
    }

    /// A model of the caller's end of a link, for those that have no RTL.
    fn new_link(&self) -> PyResult<Link> {
        let fabric = self.fabric();
        Link::with(fabric.protocol(), fabric.link_params())
    }

    /// Gives the flit that the open GPU sends on `link` in the next step.
    fn drive(&self, link: &Object<'_>, flit: &Object<'_>) -> PyResult<()> {
        let flit_bytes = self.fabric().protocol().flit_bytes();
        let (link, flit) = (self.link(link)?, convert::flit("flit", flit, flit_bytes)?);
        self.fabric().drive(link, &flit).map_err(bad_input)
    }

    /// Runs one flit cycle. Raises `PeerError` if the fabric cannot go on, as when the open GPU has
    /// broken the protocol. It then stands still, and raises that again.
    fn step(&self) -> PyResult<()> {
        self.fabric().step().map_err(|error| PeerError::new_err(error.to_string()))
    }

    /// The flit that the open GPU got on `link` in the last step, or an idle before the first.
    fn flit<'py>(&self, link: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, link) = (link.py(), self.link(link)?);
        let flit = self.fabric().flit(link).expect("the link was checked").to_vec();
        flit_int(py, &flit)
    }

    /// The steps taken.
    #[getter]
    fn cycles(&self) -> u64 {
        self.fabric().cycles()
    }

    /// Whether the other GPUs have finished, no packet is left, and the open GPU has answered every
    /// request and returned every credit.
    #[getter]
    fn done(&self) -> bool {
        self.fabric().is_done()
    }

    /// The bytes in another GPU's memory.
    fn peek(
        &self,
        gpu: &Object<'_>,
        address: &Object<'_>,
        length: &Object<'_>,
    ) -> PyResult<Vec<u8>> {
        let (gpu, length) = (gpu_number(gpu)?, at_most("length", length, MAX_PEEK_BYTES)?);
        let address = at_most("address", address, u128::from(u64::MAX) - length)?;
        let bytes = self.fabric().memory(gpu).map(|it| it.load(address as u64, length as usize));
        bytes.ok_or_else(|| bad_input(format_args!("GPU {gpu} is the open one, or does not exist")))
    }

    /// The `Result` as things stand. Its status is "timeout" until the fabric is `done`.
    fn result<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let report = scenario::json(&self.fabric().report());
        py.import("nvlsim.results")?.call_method1("parse", (report,))
    }

    fn __repr__(&self) -> String {
        let (gpu, links, cycles) = (self.gpu, self.links(), self.cycles());
        format!("<nvlsim.OpenFabric gpu={gpu} links={links} cycles={cycles}>")
    }
}
