//! The parameters of multicast and in-switch reduction.

use nvlsim_settings::{Error, Settings};
use nvlsim_switch::ReductionParams;

use crate::keys::reduction::ReductionKeys;

pub(super) fn params(settings: &Settings) -> Result<ReductionParams, Error> {
    let keys = ReductionKeys::read(settings)?;
    let mut params = ReductionParams::default();
    params.entries = keys.entries;
    params.alu_bytes = keys.alu_bytes;
    params.alu_depth = keys.alu_depth;
    params.accumulate = keys.accumulate;
    Ok(params)
}
