//! The only code that goes through the caller's pointers.
//!
//! Inputs are copied, so they may overlap outputs. Nothing is taken to be aligned, because DPI-C
//! aligns a packed struct to only four bytes. Outputs are cleared before anything can fail, because
//! a simulator copies them, and follows a string's pointer, before the bench sees the status.

use std::ffi::{CStr, c_char};

use crate::status::Status::NVLSIM_NULL_ARGUMENT;
use crate::status::{Result, bad_argument};

/// A longer array is a mistake, and a failure to allocate its copy could not be caught.
const MAX_LENGTH: usize = 1 << 28;

fn check<T>(name: &str, pointer: *const T, count: usize) -> Result {
    if count > MAX_LENGTH {
        return Err(bad_argument(format_args!(
            "`{name}` has length {count}; give at most {MAX_LENGTH}"
        )));
    }
    if pointer.is_null() && count > 0 {
        return Err(NVLSIM_NULL_ARGUMENT.because(format_args!("`{name}` is null")));
    }
    Ok(())
}

/// A copy of the argument `name`.
///
/// # Safety
///
/// `pointer` is null, or a `T` can be read there.
pub(crate) unsafe fn value<T: Copy>(name: &str, pointer: *const T) -> Result<T> {
    check(name, pointer, 1)?;
    // SAFETY: it is not null, so the caller vouches for it.
    Ok(unsafe { pointer.read_unaligned() })
}

/// A copy of the array `name`.
///
/// # Safety
///
/// `pointer` is null, or `count` values can be read there.
pub(crate) unsafe fn array<T: Copy>(name: &str, pointer: *const T, count: u32) -> Result<Vec<T>> {
    check(name, pointer, count as usize)?;
    // SAFETY: a place is read only if the array is not null, and is within it.
    Ok((0..count as usize).map(|place| unsafe { pointer.add(place).read_unaligned() }).collect())
}

/// A copy of the string `name`.
///
/// # Safety
///
/// `pointer` is null, or bytes that end in a zero can be read there.
pub(crate) unsafe fn string(name: &str, pointer: *const c_char) -> Result<String> {
    check(name, pointer, 1)?;
    // SAFETY: it is not null, so the caller vouches for it.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map(str::to_owned).map_err(|_| bad_argument(format_args!("`{name}` is not UTF-8")))
}

/// Where one result goes.
pub(crate) struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub(crate) fn set(&self, value: T) {
        // SAFETY: `out` checked for null, and its caller vouched for the rest.
        unsafe { self.0.write_unaligned(value) }
    }
}

/// The result `name`, which is zero until it is set.
///
/// # Safety
///
/// `pointer` is null, or a `T` can be written there for as long as the result lives.
pub(crate) unsafe fn out<T: Copy + Default>(name: &str, pointer: *mut T) -> Result<Out<T>> {
    check(name, pointer, 1)?;
    let out = Out(pointer);
    out.set(T::default());
    Ok(out)
}

/// The string result `name`, which is empty until it is set.
///
/// # Safety
///
/// As for [`out`].
pub(crate) unsafe fn out_string(
    name: &str,
    pointer: *mut *const c_char,
) -> Result<Out<*const c_char>> {
    // SAFETY: the caller's promise is the same.
    unsafe { out(name, pointer) }.inspect(|out| out.set(c"".as_ptr()))
}

/// Where an array of results goes.
pub(crate) struct OutArray<T> {
    pointer: *mut T,
    count: usize,
}

impl<T: Copy + Default> OutArray<T> {
    pub(crate) fn len(&self) -> usize {
        self.count
    }

    /// Writes `values`, and zeros after them.
    pub(crate) fn set(&self, values: &[T]) {
        assert!(values.len() <= self.count, "the array's length was not checked");
        for place in 0..self.count {
            let value = values.get(place).copied().unwrap_or_default();
            // SAFETY: `out_array` checked for null, and its caller vouched for this many places.
            unsafe { self.pointer.add(place).write_unaligned(value) }
        }
    }
}

/// The array result `name`, which is left alone until it is set.
///
/// # Safety
///
/// `pointer` is null, or `count` values can be written there for as long as the result lives.
pub(crate) unsafe fn out_array<T>(name: &str, pointer: *mut T, count: u32) -> Result<OutArray<T>> {
    check(name, pointer, count as usize)?;
    Ok(OutArray { pointer, count: count as usize })
}
