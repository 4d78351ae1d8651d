//! Which model made a stored result.

use std::io;

use twox_hash::XxHash3_128;

use super::options::POLICIES;

/// The release and a hash of the model's source, such as `0.1.0+3f2a9c01d4e7`.
pub(super) const FINGERPRINT: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("NVLSIM_MODEL"));

/// Like [`FINGERPRINT`], but it also changes with the dependencies and the page's code. The source
/// of a program's own policies is not ours to hash, so for those it hashes the executable.
pub(super) fn program() -> io::Result<String> {
    let ours = format!("{FINGERPRINT}.{}", env!("NVLSIM_PROGRAM"));
    if !POLICIES.get().is_some_and(nvlsim::Policies::has_own) {
        return Ok(ours);
    }
    let executable = std::fs::read(std::env::current_exe()?)?;
    Ok(format!("{ours}.{:032x}", XxHash3_128::oneshot(&executable)))
}
