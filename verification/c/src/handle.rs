//! Handles: numbers that stand for objects, in the shape of pointers.
//!
//! DPI-C has one `chandle` type for them all, so a handle of the wrong kind is an easy mistake. A
//! table makes that, and use after freeing, an error with a message. No number is used twice.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::status::Status::{self, *};
use crate::status::{Result, call};

/// What a handle can stand for.
pub(crate) trait Object: Send + 'static {
    /// Its name in messages.
    const KIND: &str;
}

struct Table {
    latest: usize,
    /// Each object's kind, and a mutex of it.
    objects: BTreeMap<usize, (&'static str, Arc<dyn Any + Send + Sync>)>,
}

fn table() -> MutexGuard<'static, Table> {
    static TABLE: Mutex<Table> = Mutex::new(Table { latest: 0x1000, objects: BTreeMap::new() });
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A handle for `object`.
pub(crate) fn new<T: Object>(object: T) -> *mut T {
    let mut table = table();
    // Aligned as `malloc` would, because C may convert only such pointers between types.
    let number = table.latest + 16;
    table.latest = number;
    table.objects.insert(number, (T::KIND, Arc::new(Mutex::new(object))));
    std::ptr::without_provenance_mut(number)
}

/// Lends `body` the object behind `handle`.
pub(crate) fn with<T: Object, R>(
    handle: *const T,
    body: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R> {
    let wanted = T::KIND;
    if handle.is_null() {
        return Err(NVLSIM_NULL_ARGUMENT.because(format_args!("the {wanted} handle is null")));
    }
    let (kind, object) = table().objects.get(&handle.addr()).cloned().ok_or_else(|| {
        NVLSIM_BAD_HANDLE.because(format_args!("the {wanted} handle was freed, or never was one"))
    })?;
    let object = object.downcast_ref::<Mutex<T>>().ok_or_else(|| {
        NVLSIM_BAD_HANDLE.because(format_args!("the {wanted} handle is of another kind: {kind}"))
    })?;
    let mut object = object.lock().map_err(|_| {
        NVLSIM_INTERNAL_ERROR.because(format_args!("this {wanted} met a bug earlier; free it"))
    })?;
    body(&mut object)
}

/// Ends a handle of any kind. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_free(handle: *mut c_void) -> Status {
    call(|| {
        let removed = table().objects.remove(&handle.addr());
        if removed.is_none() && !handle.is_null() {
            return Err(NVLSIM_BAD_HANDLE.because("the handle was freed already, or never was one"));
        }
        Ok(())
    })
}
