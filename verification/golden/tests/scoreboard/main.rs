//! The scoreboard and the checkers: each rule fires on its fault, and is silent without one.

mod bench_file;
mod blocks;
mod cases;
mod model;
mod packets;
mod protocol;
