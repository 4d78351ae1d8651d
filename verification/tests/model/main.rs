//! The whole model, run from scenarios and held to theory, to the reference and to itself.

mod buffers;
mod checker;
mod cluster;
mod collectives;
mod crossbar;
mod data;
mod devices;
mod exchanges;
mod extrapolation;
mod faults;
mod graphs;
mod harness;
mod limits;
mod managed;
mod nodes;
mod oracles;
mod overlap;
mod properties;
mod reason;
mod reduction;
mod rings;
mod roce;
mod routing;
mod threads;
mod traffic;
mod ucie;
