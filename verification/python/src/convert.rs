//! Python's numbers, bytes and flits, in and out. A refusal names the argument.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyInt, PyMemoryView};

use crate::errors::bad_input;

pub(crate) type Object<'py> = Bound<'py, PyAny>;

pub(crate) fn wrong_type(name: &str, value: &Object<'_>, wanted: &str) -> PyErr {
    let kind = value.get_type().name().map(|it| it.to_string()).unwrap_or_default();
    PyTypeError::new_err(format!("`{name}` is of type {kind}; give {wanted}"))
}

/// An `int` from whatever stands for one, as cocotb's and NumPy's values do.
fn index<'py>(name: &str, value: &Object<'py>) -> PyResult<Object<'py>> {
    let method = intern!(value.py(), "__index__");
    match value.hasattr(method)? {
        true => value.call_method0(method),
        false => Err(wrong_type(name, value, "an int")),
    }
}

pub(crate) fn at_most(name: &str, value: &Object<'_>, most: u128) -> PyResult<u128> {
    let value = index(name, value)?;
    let number = value.extract().ok().filter(|number| *number <= most);
    number.ok_or_else(|| bad_input(format_args!("`{name}` is {value}; give 0 to {most}")))
}

/// A value of the unsigned type `T`.
pub(crate) fn number<T: TryFrom<u128>>(name: &str, value: &Object<'_>) -> PyResult<T> {
    let number = at_most(name, value, u128::MAX >> (128 - 8 * size_of::<T>()))?;
    Ok(T::try_from(number).unwrap_or_else(|_| unreachable!("the type is unsigned")))
}

pub(crate) fn number_or<T: TryFrom<u128>>(
    name: &str,
    value: Option<&Object<'_>>,
    default: T,
) -> PyResult<T> {
    value.map_or(Ok(default), |value| number(name, value))
}

/// The bytes of any buffer.
pub(crate) fn bytes(name: &str, value: &Object<'_>) -> PyResult<Vec<u8>> {
    if let Ok(bytes) = value.cast::<PyBytes>() {
        return Ok(bytes.as_bytes().to_vec());
    }
    let view = PyMemoryView::from(value).map_err(|_| wrong_type(name, value, "bytes"))?;
    Ok(PyByteArray::from(&view)?.to_vec())
}

/// A number of at most `bits`, as bytes in the `order` "big" or "little".
pub(crate) fn vector(
    name: &str,
    value: &Object<'_>,
    bits: usize,
    order: &str,
) -> PyResult<Vec<u8>> {
    let (py, value) = (value.py(), index(name, value)?);
    if value.lt(0)? {
        return Err(bad_input(format_args!("`{name}` is negative; give it unsigned")));
    }
    let length: usize = value.call_method0(intern!(py, "bit_length"))?.extract()?;
    if length > bits {
        return Err(bad_input(format_args!("`{name}` has {length} bits; give at most {bits}")));
    }
    bytes(name, &value.call_method1(intern!(py, "to_bytes"), (bits.div_ceil(8), order))?)
}

pub(crate) fn int<'py>(py: Python<'py>, bytes: &[u8], order: &str) -> PyResult<Object<'py>> {
    py.get_type::<PyInt>().call_method1(intern!(py, "from_bytes"), (bytes, order))
}

/// A flit in wire order, from the RTL's vector or from bytes in that order.
pub(crate) fn flit(name: &str, value: &Object<'_>, flit_bytes: usize) -> PyResult<Vec<u8>> {
    if value.hasattr(intern!(value.py(), "__index__"))? {
        return vector(name, value, flit_bytes * 8, "big");
    }
    let flit = bytes(name, value).map_err(|_| wrong_type(name, value, "an int or bytes"))?;
    match flit.len() {
        length if length == flit_bytes => Ok(flit),
        length => Err(bad_input(format_args!("`{name}` has {length} bytes; give {flit_bytes}"))),
    }
}

pub(crate) fn flit_int<'py>(py: Python<'py>, flit: &[u8]) -> PyResult<Object<'py>> {
    int(py, flit, "big")
}

/// Converts each item of an iterable. A refusal names it `name[n]`.
pub(crate) fn each<T>(
    name: &str,
    values: &Object<'_>,
    convert: impl Fn(&str, &Object<'_>) -> PyResult<T>,
) -> PyResult<Vec<T>> {
    let values = values.try_iter().map_err(|_| wrong_type(name, values, "a list"))?;
    values.enumerate().map(|(n, value)| convert(&format!("{name}[{n}]"), &value?)).collect()
}

/// An instance of one of the package's dataclasses, from its fields in order.
pub(crate) fn record<'py>(
    py: Python<'py>,
    module: &str,
    class: &str,
    fields: impl pyo3::call::PyCallArgs<'py>,
) -> PyResult<Object<'py>> {
    py.import(module)?.getattr(class)?.call1(fields)
}
