//! One end of a link, stepped by cycle.

use std::collections::{BTreeMap, VecDeque};

use nvlsim_link_layer::{self as model, FlitLink, FlitLinkParams, Packet};
use pyo3::prelude::*;

use crate::convert::{self, Object, flit_int, number, number_or};
use crate::errors::{PeerError, bad_input};
use crate::protocol::{self, Protocol};
use crate::transaction;

/// One end of a link: the model's transmitter and receiver, with credits and replay.
///
/// It starts trained, with all its credits. `buffer_flits` is its receive buffer for each channel,
/// `shared_flits` a pool that the channels share, and `credit_flits` what one credit stands for. The
/// other end's buffers are the same, unless `far_buffer_flits` or `far_shared_flits` is given.
#[pyclass(module = "nvlsim")]
pub(crate) struct Link {
    link: FlitLink,
    /// For each channel, the flits of each packet that is held, oldest first.
    held: BTreeMap<u8, VecDeque<u16>>,
}

impl Link {
    pub(crate) fn with(protocol: &model::Protocol, params: FlitLinkParams) -> PyResult<Self> {
        let link = FlitLink::new(protocol, params).map_err(bad_input)?;
        Ok(Self { link, held: BTreeMap::new() })
    }

    /// The packet of a transaction that this link could send some day.
    fn packet(&self, transaction: &Object<'_>) -> PyResult<Packet> {
        let packet = transaction::packet(transaction, self.link.protocol())?;
        self.link.check(&packet).map(|()| packet).map_err(bad_input)
    }
}

#[pymethods]
impl Link {
    #[new]
    #[pyo3(
        signature = (
            protocol=None, *, vcs=None, buffer_flits=None, far_buffer_flits=None, shared_flits=None,
            far_shared_flits=None, credit_flits=None, replay_flits=None, replay_timeout_cycles=None
        ),
        text_signature = "(protocol=None, *, vcs=2, buffer_flits=64, far_buffer_flits=None, \
            shared_flits=0, far_shared_flits=None, credit_flits=1, replay_flits=256, \
            replay_timeout_cycles=1024)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        protocol: Option<&Protocol>,
        vcs: Option<&Object<'_>>,
        buffer_flits: Option<&Object<'_>>,
        far_buffer_flits: Option<&Object<'_>>,
        shared_flits: Option<&Object<'_>>,
        far_shared_flits: Option<&Object<'_>>,
        credit_flits: Option<&Object<'_>>,
        replay_flits: Option<&Object<'_>>,
        replay_timeout_cycles: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        let mut it = FlitLinkParams::default();
        it.vcs = number_or("vcs", vcs, it.vcs)?;
        it.buffer_flits = number_or("buffer_flits", buffer_flits, it.buffer_flits)?;
        it.far_buffer_flits = number_or("far_buffer_flits", far_buffer_flits, it.buffer_flits)?;
        it.shared_flits = number_or("shared_flits", shared_flits, it.shared_flits)?;
        it.far_shared_flits = number_or("far_shared_flits", far_shared_flits, it.shared_flits)?;
        it.credit_flits = number_or("credit_flits", credit_flits, it.credit_flits)?;
        it.replay_flits = number_or("replay_flits", replay_flits, it.replay_flits)?;
        it.replay_timeout_cycles =
            number_or("replay_timeout_cycles", replay_timeout_cycles, it.replay_timeout_cycles)?;
        Self::with(&protocol::or_default(protocol), it)
    }

    /// One cycle: takes the flit that arrives, if one does, and returns the flit that leaves. What
    /// arrives shows in the next cycle's flit at the earliest.
    ///
    /// Raises `PeerError` the first time that the peer breaks the protocol. From then until a
    /// reset, nothing more is received.
    #[pyo3(signature = (flit=None))]
    fn step<'py>(&mut self, py: Python<'py>, flit: Option<&Object<'_>>) -> PyResult<Object<'py>> {
        let flit_bytes = self.link.protocol().flit_bytes();
        let flit = flit.map(|flit| convert::flit("flit", flit, flit_bytes)).transpose()?;
        let was_sound = self.link.violation().is_none();
        let sent = flit_int(py, self.link.step(flit.as_deref()));
        let violation = self.link.violation().filter(|_| was_sound);
        violation.map_or(sent, |violation| Err(PeerError::new_err(violation.to_string())))
    }

    /// Whether `send` would take the transaction now.
    fn can_send(&self, transaction: &Object<'_>) -> PyResult<bool> {
        Ok(self.link.can_send(&self.packet(transaction)?))
    }

    /// Offers a packet, which starts in the next step's flit. Returns False if it must be offered
    /// again: the wire is busy, or credits or replay room are short.
    fn send(&mut self, transaction: &Object<'_>) -> PyResult<bool> {
        Ok(self.link.send(self.packet(transaction)?).is_ok())
    }

    /// Takes the oldest packet that has arrived, if any, and sends its credits back. With `hold`,
    /// it keeps its buffer space until `release`.
    #[pyo3(signature = (*, hold=false))]
    fn receive<'py>(&mut self, py: Python<'py>, hold: bool) -> PyResult<Option<Object<'py>>> {
        let Some(packet) = self.link.receive() else { return Ok(None) };
        match hold {
            true => self.held.entry(packet.vc()).or_default().push_back(packet.flits()),
            false => self.link.release(packet.vc(), packet.flits()).map_err(bad_input)?,
        }
        transaction::write(py, &packet).map(Some)
    }

    /// Frees the oldest packet that is held on `vc`, and sends its credits back.
    fn release(&mut self, vc: &Object<'_>) -> PyResult<()> {
        let vc = number("vc", vc)?;
        let flits = self.held.get_mut(&vc).and_then(VecDeque::pop_front).ok_or_else(|| {
            bad_input(format_args!("channel {vc} holds no packet; receive one with hold=True"))
        })?;
        self.link.release(vc, flits).map_err(bad_input)
    }

    /// Whether every packet that it sent has been acknowledged, and every credit has come back.
    #[getter]
    fn at_rest(&self) -> bool {
        self.link.is_at_rest()
    }

    /// What it has counted, by the names that a run's counters end in.
    #[getter]
    fn counters(&self) -> BTreeMap<&'static str, u64> {
        self.link.counters().by_name().collect()
    }

    /// Its wire format.
    #[getter]
    fn protocol(&self) -> Protocol {
        Protocol(self.link.protocol().clone())
    }

    /// Makes it as new, its counters too.
    fn reset(&mut self) {
        self.link.reset();
        self.held.clear();
    }

    fn __repr__(&self) -> String {
        let (vcs, it) = (self.link.params().vcs, self.link.counters());
        format!("<nvlsim.Link vcs={vcs}, {} sent, {} received>", it.tx_packets, it.rx_packets)
    }
}
