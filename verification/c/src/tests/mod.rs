//! The header and the package against the code, and the calls against their caller's mistakes.
//! `examples/example.c` and `tests/self_test.sv` use the library as its users do.

mod declarations;
mod mistakes;
