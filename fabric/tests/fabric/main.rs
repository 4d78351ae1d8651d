//! Protocol files, and the fabric with one GPU left open.

mod open;
mod protocol_files;
