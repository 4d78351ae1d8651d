//! Traces from real simulators, traces made up to show one rule each, and damaged ones.

mod damage;
mod harness;
mod jsonl;
mod ports;
mod samples;
mod sampling;
