//! The manual is true: its commands run, its scenarios resolve and its links lead somewhere.
//! `docs/development.md` lists the marks that a page can put on a block.

mod commands;
mod help;
mod links;
mod page;
mod scenarios;
mod shell;
