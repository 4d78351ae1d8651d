//! How a call ends: its status, the thread's last message, and the guard that stops panics.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use self::Status::*;

/// How a call ended.
#[allow(non_camel_case_types)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    /// It did its work. A mismatch in the device is a finding, not an error.
    NVLSIM_OK = 0,
    /// A pointer or a handle was NULL.
    NVLSIM_NULL_ARGUMENT = 1,
    /// A handle was freed, is of another kind, or never was one.
    NVLSIM_BAD_HANDLE = 2,
    /// A length, name, code or value is not one that the call takes. Nothing has changed.
    NVLSIM_BAD_ARGUMENT = 3,
    /// A protocol, bench or scenario could not be read, or is not valid.
    NVLSIM_BAD_FILE = 4,
    /// The call makes no sense in the handle's present state.
    NVLSIM_BAD_STATE = 5,
    /// A bug in nvlsim or in its build. The handle can now only be freed.
    NVLSIM_INTERNAL_ERROR = 6,
    /// The caller's flits passed their CRC and broke the protocol, or a fabric has failed.
    NVLSIM_PEER_ERROR = 7,
}

pub(crate) struct Failure {
    status: Status,
    message: String,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

impl Status {
    pub(crate) fn because(self, reason: impl Display) -> Failure {
        Failure { status: self, message: reason.to_string() }
    }
}

pub(crate) fn bad_argument(reason: impl Display) -> Failure {
    NVLSIM_BAD_ARGUMENT.because(reason)
}

pub(crate) fn bad_file(reason: impl Display) -> Failure {
    NVLSIM_BAD_FILE.because(reason)
}

pub(crate) fn c_string(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', "\\0")).unwrap_or_default()
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs the body of an exported function.
pub(crate) fn call(body: impl FnOnce() -> Result) -> Status {
    let outcome = if cfg!(panic = "unwind") {
        // What a panic leaves half done is behind a handle's lock, which the panic poisons.
        catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(bug(&*panic)))
    } else {
        // A compile error here would break `cargo build --release --workspace`.
        Err(NVLSIM_INTERNAL_ERROR.because(
            "this libnvlsim was built with panic = \"abort\", so a bug in it would end your \
             process; build it with `make install` or `cargo build --profile library -p nvlsim-c`",
        ))
    };
    let Err(Failure { status, message }) = outcome else { return NVLSIM_OK };
    // A thread that is ending may have dropped its message already.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(message)));
    status
}

fn bug(panic: &(dyn Any + Send)) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    NVLSIM_INTERNAL_ERROR.because(format_args!("a bug in nvlsim: {text}"))
}

/// Why this thread's last failed call failed, or "". It lasts until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The name of a status, such as "bad-argument", or "unknown".
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_status_name(status: i32) -> *const c_char {
    let names = [
        (NVLSIM_OK, c"ok"),
        (NVLSIM_NULL_ARGUMENT, c"null-argument"),
        (NVLSIM_BAD_HANDLE, c"bad-handle"),
        (NVLSIM_BAD_ARGUMENT, c"bad-argument"),
        (NVLSIM_BAD_FILE, c"bad-file"),
        (NVLSIM_BAD_STATE, c"bad-state"),
        (NVLSIM_INTERNAL_ERROR, c"internal-error"),
        (NVLSIM_PEER_ERROR, c"peer-error"),
    ];
    names.iter().find(|(it, _)| *it as i32 == status).map_or(c"unknown", |(_, name)| name).as_ptr()
}
