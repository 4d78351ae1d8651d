//! RoCE
