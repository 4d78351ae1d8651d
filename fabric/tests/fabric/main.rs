//! Protocol files, and the fabric with one GPU left open.

mod protocol_files;
