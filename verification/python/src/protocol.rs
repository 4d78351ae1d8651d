//! Wire formats and CRCs.

use std::path::PathBuf;

use nvlsim_fabric::{parse_protocol, read_protocol};
use nvlsim_link_layer::{self as model, CrcParams};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict};

use crate::convert::{self, Object, bytes, each, number, number_or, record};
use crate::errors::bad_input;
use crate::transaction::{self, PACKETS};

/// A wire format: the flit's width, its fields and its CRC. `Protocol()` is nvlsim's own.
#[pyclass(module = "nvlsim", frozen)]
pub(crate) struct Protocol(pub(crate) model::Protocol);

pub(crate) fn or_default(protocol: Option<&Protocol>) -> model::Protocol {
    protocol.map(|it| it.0.clone()).unwrap_or_default()
}

#[pymethods]
impl Protocol {
    #[new]
    fn new() -> Self {
        Self(model::Protocol::default())
    }

    /// Reads a protocol file.
    #[staticmethod]
    fn from_file(path: PathBuf) -> PyResult<Self> {
        read_protocol(path).map(Self).map_err(bad_input)
    }

    /// Parses the text of a protocol file.
    #[staticmethod]
    fn from_text(text: &str) -> PyResult<Self> {
        parse_protocol("<protocol>", text).map(Self).map_err(bad_input)
    }

    /// The size of a flit.
    #[getter]
    fn flit_bytes(&self) -> usize {
        self.0.flit_bytes()
    }

    /// The width of sequence numbers.
    #[getter]
    fn sequence_bits(&self) -> u32 {
        self.0.sequence_bits()
    }

    /// Each `Field`, by its key in a protocol file, such as "header.tag".
    #[getter]
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let fields = PyDict::new(py);
        for it in self.0.fields() {
            fields.set_item(it.key(), record(py, PACKETS, "Field", (it.low, it.width))?)?;
        }
        Ok(fields)
    }

    /// Its CRC, for plain bytes.
    #[getter]
    fn crc(&self) -> Crc {
        Crc(self.0.plain_crc().clone())
    }

    /// What the CRC field of `header` must hold. `payload` is the flits that it covers: those after
    /// the previous header, or its own packet's, as the protocol says.
    fn header_crc(&self, header: &Object<'_>, payload: &Object<'_>) -> PyResult<u64> {
        let flit = |name: &str, flit: &Object<'_>| convert::flit(name, flit, self.0.flit_bytes());
        if payload.is_instance_of::<PyBytes>() || payload.is_instance_of::<PyByteArray>() {
            // Each of its bytes would pass for a flit.
            return Err(convert::wrong_type("payload", payload, "a list of flits"));
        }
        Ok(self.0.crc(&each("payload", payload, flit)?.concat(), &flit("header", header)?))
    }

    /// The flits that a transaction takes. Raises `InputError` if this protocol cannot carry it.
    fn flits(&self, transaction: &Object<'_>) -> PyResult<u16> {
        Ok(transaction::packet(transaction, &self.0)?.flits())
    }

    fn __repr__(&self) -> String {
        let (bits, crc) = (self.0.flit_bytes() * 8, self.0.plain_crc().params().width);
        format!("<nvlsim.Protocol of {bits}-bit flits with a CRC-{crc}>")
    }
}

/// A CRC of 1 to 64 bits, as catalogues give it. The polynomial has no leading term.
#[pyclass(module = "nvlsim", frozen)]
pub(crate) struct Crc(model::Crc);

#[pymethods]
impl Crc {
    #[new]
    #[pyo3(
        signature = (width, polynomial, *, initial=None, reflect_in=false, reflect_out=false, final_xor=None),
        text_signature = "(width, polynomial, *, initial=0, reflect_in=False, reflect_out=False, final_xor=0)"
    )]
    fn new(
        width: &Object<'_>,
        polynomial: &Object<'_>,
        initial: Option<&Object<'_>>,
        reflect_in: bool,
        reflect_out: bool,
        final_xor: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        let params = CrcParams {
            width: number("width", width)?,
            polynomial: number("polynomial", polynomial)?,
            initial: number_or("initial", initial, 0)?,
            reflect_in,
            reflect_out,
            final_xor: number_or("final_xor", final_xor, 0)?,
        };
        model::Crc::new(params).map(Self).ok_or_else(|| {
            bad_input(
                "give a width of 1 to 64, and a polynomial (without its leading term), \
                 an initial value and a final xor that fit it",
            )
        })
    }

    /// The CRC of `data`.
    fn checksum(&self, data: &Object<'_>) -> PyResult<u64> {
        Ok(self.0.checksum(&bytes("data", data)?))
    }

    fn __repr__(&self) -> String {
        let CrcParams { width, polynomial, initial, reflect_in, reflect_out, final_xor } =
            *self.0.params();
        let [reflect_in, reflect_out] =
            [reflect_in, reflect_out].map(|it| if it { "True" } else { "False" });
        format!(
            "Crc({width}, {polynomial:#x}, initial={initial:#x}, reflect_in={reflect_in}, \
             reflect_out={reflect_out}, final_xor={final_xor:#x})"
        )
    }
}
