//! The `Transaction` of `package/nvlsim/packets.py`, to the model's and back.

use nvlsim_golden::blocks;
use nvlsim_link_layer::{AtomicOp, Command, Packet, Protocol, Transaction};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Object, bytes, number};
use crate::errors::{bad_input, unknown};

pub(crate) const PACKETS: &str = "nvlsim.packets";

fn command(name: &str) -> PyResult<Command> {
    let names = Command::ALL.iter().map(|it| it.name());
    Command::from_name(name).ok_or_else(|| unknown("command", name, names))
}

fn operation(name: &str) -> PyResult<AtomicOp> {
    let found =
        AtomicOp::from_name(name).map_or_else(|| blocks::op(name).map(AtomicOp::Reduce), Ok);
    let [exchange, swap] = [AtomicOp::Exchange, AtomicOp::CompareAndSwap].map(AtomicOp::name);
    found.map_err(|refusal| bad_input(format_args!("{refusal}, {exchange}, {swap}")))
}

pub(crate) fn read(value: &Object<'_>) -> PyResult<Transaction> {
    if !value.is_instance(&value.py().import(PACKETS)?.getattr("Transaction")?)? {
        let kind = value.get_type().name()?;
        return Err(PyTypeError::new_err(format!("give an nvlsim.Transaction, not {kind}")));
    }
    let name = |field: &str| value.getattr(field)?.extract::<Option<String>>();
    let enables = Some(value.getattr("enables")?).filter(|it| !it.is_none());
    Ok(Transaction {
        command: command(&value.getattr("command")?.extract::<String>()?)?,
        source: number("source", &value.getattr("source")?)?,
        destination: number("destination", &value.getattr("destination")?)?,
        vc: number("vc", &value.getattr("vc")?)?,
        tag: number("tag", &value.getattr("tag")?)?,
        address: number("address", &value.getattr("address")?)?,
        length: number("length", &value.getattr("length")?)?,
        enables: enables.map(|it| number("enables", &it)).transpose()?,
        element: name("element")?.map(|it| blocks::element(&it)).transpose().map_err(bad_input)?,
        operation: name("operation")?.map(|it| operation(&it)).transpose()?,
        data: bytes("data", &value.getattr("data")?)?,
    })
}

pub(crate) fn packet(value: &Object<'_>, protocol: &Protocol) -> PyResult<Packet> {
    read(value)?.packet(protocol).map_err(bad_input)
}

pub(crate) fn write<'py>(py: Python<'py>, packet: &Packet) -> PyResult<Object<'py>> {
    let (it, fields) = (Transaction::from(packet), PyDict::new(py));
    fields.set_item("source", it.source)?;
    fields.set_item("destination", it.destination)?;
    fields.set_item("vc", it.vc)?;
    fields.set_item("tag", it.tag)?;
    fields.set_item("address", it.address)?;
    fields.set_item("length", it.length)?;
    fields.set_item("enables", it.enables)?;
    fields.set_item("element", it.element.map(|element| element.name()))?;
    fields.set_item("operation", it.operation.map(AtomicOp::name))?;
    fields.set_item("data", it.data)?;
    py.import(PACKETS)?.getattr("Transaction")?.call((it.command.name(),), Some(&fields))
}
