//! Packets and control headers to flits, and back.

use nvlsim_link_layer::{self as model, FlitReader, Item, MAX_VCS, Reading, Status};
use pyo3::prelude::*;

use crate::convert::{self, Object, at_most, flit_int, number_or, record};
use crate::protocol::{self, Protocol};
use crate::transaction::{self, PACKETS};

/// Turns one direction's packets and control headers into flits, from the start of a stream.
///
/// A CRC may cover the packet before it, so send every flit, in order, and end with an idle.
#[pyclass(module = "nvlsim")]
pub(crate) struct Encoder {
    protocol: model::Protocol,
    encoder: model::Encoder,
    status: Status,
}

impl Encoder {
    fn encode<'py>(&mut self, py: Python<'py>, item: &Item) -> PyResult<Vec<Object<'py>>> {
        let mut flits = Vec::new();
        self.encoder.encode(item, self.status, &mut flits);
        flits.chunks(self.protocol.flit_bytes()).map(|flit| flit_int(py, flit)).collect()
    }

    fn sequence(&self, name: &str, number: &Object<'_>) -> PyResult<u16> {
        Ok(at_most(name, number, (1 << self.protocol.sequence_bits()) - 1)? as u16)
    }
}

#[pymethods]
impl Encoder {
    #[new]
    #[pyo3(signature = (protocol=None))]
    fn new(protocol: Option<&Protocol>) -> Self {
        let protocol = protocol::or_default(protocol);
        Self { encoder: model::Encoder::new(&protocol), protocol, status: Status::default() }
    }

    /// Sets what the following headers say of the reverse direction: the next sequence number that
    /// is expected, and the credits ever returned on one channel. What is left out stays as it is.
    #[pyo3(signature = (*, ack=None, vc=None, credits=None))]
    fn set_status(
        &mut self,
        ack: Option<&Object<'_>>,
        vc: Option<&Object<'_>>,
        credits: Option<&Object<'_>>,
    ) -> PyResult<()> {
        let last_vc = self.protocol.layout().credit_vc.max().min(MAX_VCS as u64 - 1).into();
        let was = self.status;
        self.status = Status {
            ack: ack.map_or(Ok(was.ack), |ack| self.sequence("ack", ack))?,
            vc: vc.map_or(Ok(was.vc), |vc| at_most("vc", vc, last_vc).map(|vc| vc as u8))?,
            credits: number_or("credits", credits, was.credits)?,
        };
        Ok(())
    }

    /// The flits of a packet.
    fn packet<'py>(&mut self, transaction: &Object<'py>) -> PyResult<Vec<Object<'py>>> {
        let packet = transaction::packet(transaction, &self.protocol)?;
        self.encode(transaction.py(), &Item::Packet(packet))
    }

    /// The flits of an idle slot.
    fn idle<'py>(&mut self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.encode(py, &Item::Idle)
    }

    /// The flits that ask the other end for a replay.
    fn replay_request<'py>(&mut self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.encode(py, &Item::ReplayRequest)
    }

    /// The flits that say that the next packet has the number `sequence`.
    fn replay_start<'py>(&mut self, sequence: &Object<'py>) -> PyResult<Vec<Object<'py>>> {
        let item = Item::ReplayStart(self.sequence("sequence", sequence)?);
        self.encode(sequence.py(), &item)
    }

    fn __repr__(&self) -> String {
        let Status { ack, vc, credits } = self.status;
        format!("<nvlsim.Encoder ack={ack} vc={vc} credits={credits}>")
    }
}

/// A receiver's front end, for any bits. It checks CRCs and keeps framing.
///
/// It knows nothing of sequence numbers, so it also finds the packets that a replay repeats.
#[pyclass(module = "nvlsim")]
pub(crate) struct Decoder {
    flit_bytes: usize,
    reader: FlitReader,
}

fn reading<'py>(py: Python<'py>, reading: &Reading) -> PyResult<Object<'py>> {
    match *reading {
        Reading::Header(it) => record(py, PACKETS, "Status", (it.ack, it.vc, it.credits)),
        Reading::Item(Item::Idle) => record(py, PACKETS, "Idle", ()),
        Reading::Item(Item::ReplayRequest) => record(py, PACKETS, "ReplayRequest", ()),
        Reading::Item(Item::ReplayStart(number)) => record(py, PACKETS, "ReplayStart", (number,)),
        Reading::Item(Item::Packet(ref packet)) => transaction::write(py, packet),
        Reading::BadCrc { expected, actual } => record(py, PACKETS, "BadCrc", (expected, actual)),
        Reading::Malformed(it) => record(py, PACKETS, "Malformed", (it.field, it.value)),
        _ => unreachable!("{reading:?} has no class"),
    }
}

#[pymethods]
impl Decoder {
    #[new]
    #[pyo3(signature = (protocol=None))]
    fn new(protocol: Option<&Protocol>) -> Self {
        let protocol = protocol::or_default(protocol);
        Self { flit_bytes: protocol.flit_bytes(), reader: FlitReader::new(&protocol) }
    }

    /// Reads the next flit, and returns each `Reading` that follows from it, in order.
    fn push<'py>(&mut self, flit: &Object<'py>) -> PyResult<Vec<Object<'py>>> {
        let mut readings = Vec::new();
        self.reader.push(&convert::flit("flit", flit, self.flit_bytes)?, |it| readings.push(it));
        readings.iter().map(|it| reading(flit.py(), it)).collect()
    }

    /// Whether it knows where headers are. If not, it reads only replay requests and starts.
    #[getter]
    fn framed(&self) -> bool {
        self.reader.is_framed()
    }

    /// Makes it as new.
    fn reset(&mut self) {
        self.reader.reset();
    }

    fn __repr__(&self) -> String {
        format!("<nvlsim.Decoder, {}>", if self.framed() { "framed" } else { "hunting" })
    }
}
