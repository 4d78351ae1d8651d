//! Traces in, graphs out. The fixtures are written here, in the forms of the real tools.

mod chakra;
mod harness;
mod input;
mod kineto;
mod nccl_log;
