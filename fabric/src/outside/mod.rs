//! What lies beyond the NVLink domain.

pub(crate) mod cluster;
