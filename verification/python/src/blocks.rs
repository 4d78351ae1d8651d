//! The scrambler, the Reed-Solomon codec, the allocators and the reduction ALU.

use std::sync::{Mutex, PoisonError};

use nvlsim_golden::blocks;
use pyo3::prelude::*;

use crate::convert::{Object, bytes, each, int, number, number_or, vector};
use crate::errors::bad_input;

/// The additive scrambler of x^58 + x^39 + 1, at the start of its sequence. It is its own inverse.
#[pyclass(module = "nvlsim")]
pub(crate) struct Scrambler(nvlsim_link_layer::Scrambler);

#[pymethods]
impl Scrambler {
    #[new]
    fn new() -> Self {
        Self(nvlsim_link_layer::Scrambler::new())
    }

    /// Scrambles the stream's next bytes, each from its top bit down.
    fn apply(&mut self, data: &Object<'_>) -> PyResult<Vec<u8>> {
        let mut data = bytes("data", data)?;
        self.0.apply(&mut data);
        Ok(data)
    }

    fn __repr__(&self) -> &'static str {
        "<nvlsim.Scrambler of x^58 + x^39 + 1>"
    }
}

/// The RS(544,514) codeword of 514 symbols of 10 bits: those, and then 30 of parity.
#[pyfunction]
pub(crate) fn rs_encode(data: &Object<'_>) -> PyResult<Vec<u16>> {
    blocks::rs_encode(&each("data", data, number)?).map_err(bad_input)
}

/// The corrected codeword and how many of its symbols were wrong, or None if they were too many.
#[pyfunction]
pub(crate) fn rs_decode(codeword: &Object<'_>) -> PyResult<Option<(Vec<u16>, u32)>> {
    let mut codeword = each("codeword", codeword, number)?;
    let corrected = blocks::rs_decode(&mut codeword).map_err(bad_input)?;
    Ok(corrected.map(|count| (codeword, count)))
}

/// A crossbar's allocator: "islip", "pim", "wavefront" or "oldest".
///
/// Only the first two take more than one iteration, and only "pim" draws on the seed.
#[pyclass(module = "nvlsim")]
pub(crate) struct Allocator {
    name: String,
    ports: usize,
    /// A class must be `Sync`, which a policy need not be. Python's borrow does the locking.
    allocator: Mutex<blocks::Allocator>,
}

impl Allocator {
    fn allocator(&mut self) -> &mut blocks::Allocator {
        self.allocator.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Allocator {
    #[new]
    #[pyo3(
        signature = (name, ports, *, iterations=None, seed=None),
        text_signature = "(name, ports, *, iterations=1, seed=0)"
    )]
    fn new(
        name: String,
        ports: &Object<'_>,
        iterations: Option<&Object<'_>>,
        seed: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        let (ports, seed) = (number("ports", ports)?, number_or("seed", seed, 0)?);
        let iterations = number_or("iterations", iterations, 1)?;
        let allocator =
            blocks::Allocator::new(&name, ports, iterations, seed).map_err(bad_input)?;
        Ok(Self { name, ports, allocator: Mutex::new(allocator) })
    }

    /// One cycle's grants. Bit `input * ports + output` of either matrix stands for that pair.
    fn step<'py>(&mut self, requests: &Object<'py>) -> PyResult<Object<'py>> {
        let matrix = vector("requests", requests, self.ports.pow(2), "little")?;
        int(requests.py(), &self.allocator().step(&matrix).map_err(bad_input)?, "little")
    }

    /// The crossbar's inputs, and its outputs.
    #[getter]
    fn ports(&self) -> usize {
        self.ports
    }

    /// Makes it as new.
    fn reset(&mut self) {
        self.allocator().reset();
    }

    fn __repr__(&self) -> String {
        format!("<nvlsim.Allocator {} of {} ports>", self.name, self.ports)
    }
}

/// The reduction ALU. Combines equally long operands of little-endian elements, from first to last.
///
/// `accumulate` is the precision of a floating-point sum or product: "element", "f32" or "exact".
#[pyfunction]
#[pyo3(signature = (operands, element, operation="sum", *, accumulate="f32"))]
pub(crate) fn reduce(
    operands: &Object<'_>,
    element: &str,
    operation: &str,
    accumulate: &str,
) -> PyResult<Vec<u8>> {
    let operands = each("operands", operands, bytes)?;
    let reduce = || {
        let (element, op) = (blocks::element(element)?, blocks::op(operation)?);
        blocks::reduce(element, op, blocks::accumulate(accumulate)?, &operands)
    };
    reduce().map_err(bad_input)
}
