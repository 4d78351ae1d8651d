//! Reads what real machines print. [`import`] makes a system file from `nvidia-smi topo -m`,
//! `nvidia-smi nvlink -s` or NCCL's topology XML, and [`nccl_tests`] reads a benchmark's log.
//!
//! ```
//! use nvlsim_import::{Options, Wiring, import};
//!
//! let dump = "      GPU0  GPU1\nGPU0   X    NV12\nGPU1  NV12   X\n";
//! let found = import(dump.as_bytes(), &Options::default())?;
//! assert_eq!(found.reading.links, [12, 12]);
//! assert_eq!(found.system.wiring, Wiring::Direct);
//! assert!(found.file.contains("mesh_links = 12"));
//! # Ok::<(), nvlsim_import::Error>(())
//! ```

mod dump;
mod error;
mod gpu;
mod grid;
mod identity;
mod machine;
pub mod nccl_tests;
mod pcie;
mod report;
mod survey;
mod system_file;
mod text;

pub use self::error::Error;
pub use self::gpu::Gpu;
pub use self::report::{Assumption, Format, Import, Reading, System, Wiring};

/// The largest paste that [`import`] takes.
pub const LIMIT_MIB: usize = 16;
/// The model's limits.
const MAX_GPUS: usize = 4096;
const MAX_LINKS: u8 = 64;

/// What the user knows and a dump cannot say. Errors call each by its flag.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// `--gpu`: the model.
    pub gpu: Option<Gpu>,
    /// `--wiring`.
    pub wiring: Option<Wiring>,
    /// `--gpus`: how many the machine has, if the dump shows only some.
    pub gpus: Option<u16>,
    /// `--switches`: how many the machine has.
    pub switches: Option<u16>,
    /// `--dump`: which dump of each format to take, counting from 1.
    pub dump: Option<usize>,
}

/// Makes a system file from the dumps in `bytes`, whatever other text surrounds them.
pub fn import(bytes: &[u8], options: &Options) -> Result<Import, Error> {
    if bytes.len() > LIMIT_MIB << 20 {
        let problem = format!("is larger than the limit of {LIMIT_MIB} MiB");
        return Err(Error::new(problem, "check that this is the right file, or shorten it"));
    }
    let mut notes = report::Notes::default();
    let survey = survey::Survey::new(dump::find(bytes)?, options.dump, &mut notes)?;
    let identity = identity::Identity::new(&survey, options.gpu)?;
    let (reading, machine) = machine::build(&survey, &identity, options, &mut notes)?;
    let host = machine::Host::new(&survey, &machine, &mut notes)?;
    let system = machine.summary(&host);
    let file = system_file::write(&reading, &system, (&machine, &host), &notes);
    Ok(Import { reading, system, assumptions: notes.assumptions, warnings: notes.warnings, file })
}
