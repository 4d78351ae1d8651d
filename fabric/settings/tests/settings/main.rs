//! Tests of the crate through its public interface, on the sections in `example`.

mod errors;
mod example;
mod files;
mod kinds;
mod layers;
mod output;
mod robustness;
