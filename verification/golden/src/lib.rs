//! nvlsim as a golden model beside RTL: a scoreboard, and checkers of the link protocol.

pub mod blocks;
