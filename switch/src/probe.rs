//! What a switch's probe records of its crossbar and its reduction engines.

use nvlsim_rtl_model::Time;

/// One thing that happened at a port of a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PortRecord {
    /// The crossbar matched an input to this output.
    #[non_exhaustive]
    Grant {
        /// The port that the packet came in by.
        input: u16,
        /// The channel that it leaves on.
        vc: u8,
        /// When it has crossed.
        until: Time,
    },
    /// The levels of the port's reduction engine have changed.
    Engine(EngineLevels),
}

/// How full a reduction engine is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EngineLevels {
    /// The table entries in use.
    pub entries: u32,
    /// The SRAM that they hold.
    pub sram_bytes: u64,
    /// The requests that have no entry yet.
    pub waiting: u32,
    /// The first of them waits because the table is full.
    pub lacks_entry: bool,
    /// It could have an entry, and waits for SRAM.
    pub lacks_sram: bool,
}
