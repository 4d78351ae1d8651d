//! `nvlsim vectors`: stimulus and expected results for `$readmemh`.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use nvlsim_golden::blocks::{self, Allocator, Refusal};
use nvlsim_golden::vectors::Vectors;
use nvlsim_link_layer::{FlitLinkParams, Protocol};
use nvlsim_rtl_model::{Accumulate, Element, Op};

use super::{Failure, Outcome, note};

#[derive(clap::Args)]
#[command(subcommand_value_name = "BLOCK", subcommand_help_heading = "Blocks")]
#[command(after_help = "\
Examples:
  nvlsim vectors crc --protocol mine.toml --out crc.hex
  nvlsim vectors reduction --element bf16 --op sum --count 100000 --seed 7")]
pub(super) struct Args {
    #[command(subcommand)]
    block: Block,
    /// A protocol file
    #[arg(long, global = true, value_name = "FILE")]
    protocol: Option<PathBuf>,
    /// How many random vectors follow the directed ones
    #[arg(long, global = true, value_name = "N", default_value_t = 1000)]
    count: u32,
    /// Their seed
    #[arg(long, global = true, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Write this file, not standard output
    #[arg(long, global = true, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace that file even if it does not hold vectors
    #[arg(long, global = true, requires = "out")]
    force: bool,
}

#[derive(clap::Subcommand)]
enum Block {
    /// The CRC of a header and a payload
    #[command(after_help = "Example:\n  nvlsim vectors crc --protocol mine.toml --out crc.hex")]
    Crc,
    /// Packets and control headers, as fields and as flits
    #[command(after_help = "Example:\n  nvlsim vectors packet --count 100 --seed 7")]
    Packet,
    /// The scrambler, a flit at a time
    #[command(after_help = "Example:\n  nvlsim vectors scrambler --out scrambler.hex")]
    Scrambler,
    /// The RS(544,514) encoder and decoder
    #[command(after_help = "Example:\n  nvlsim vectors rs --count 100")]
    Rs,
    /// One end of a link, cycle by cycle
    #[command(
        after_help = "Example:\n  nvlsim vectors link --vcs 2 --replay-flits 128 --count 10000"
    )]
    Link {
        /// Virtual channels [default: 2, if the protocol has them]
        #[arg(long, value_name = "N")]
        vcs: Option<usize>,
        /// Each channel's receive buffer, at both ends
        #[arg(long, value_name = "N", default_value_t = 32)]
        buffer_flits: u32,
        /// The replay buffer
        #[arg(long, value_name = "N", default_value_t = 64)]
        replay_flits: u32,
        /// The replay time-out
        #[arg(long, value_name = "CYCLES", default_value_t = 64)]
        replay_timeout: u64,
    },
    /// A crossbar's allocator, cycle by cycle
    #[command(
        after_help = "Example:\n  nvlsim vectors allocator --name islip --ports 8 --iterations 2"
    )]
    Allocator {
        /// islip, pim, wavefront or oldest
        #[arg(long, default_value = "islip")]
        name: String,
        /// Inputs, and outputs
        #[arg(long, value_name = "N", default_value_t = 4)]
        ports: usize,
        /// Iterations of islip or pim
        #[arg(long, value_name = "N", default_value_t = 1)]
        iterations: u32,
    },
    /// The reduction ALU
    #[command(
        after_help = "Example:\n  nvlsim vectors reduction --element bf16,f16 --op sum --operands 8"
    )]
    Reduction {
        /// Element formats [default: those of multimem.ld_reduce]
        #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = blocks::element)]
        element: Vec<Element>,
        /// Operations [default: those of multimem.ld_reduce]
        #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = blocks::op)]
        op: Vec<Op>,
        /// Accumulators [default: element,f32,exact]
        #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = blocks::accumulate)]
        accumulate: Vec<Accumulate>,
        /// The most operands
        #[arg(long, value_name = "N", default_value_t = 4)]
        operands: usize,
    },
}

impl Block {
    /// Its words on a command line, with every default spelt out, and its vectors.
    fn vectors(&self, protocol: &Protocol, seed: u64) -> (String, Result<Vectors, Refusal>) {
        match self {
            Self::Crc => ("crc".into(), Ok(Vectors::crc(protocol))),
            Self::Packet => ("packet".into(), Vectors::packet(protocol)),
            Self::Scrambler => ("scrambler".into(), Ok(Vectors::scrambler(protocol))),
            Self::Rs => ("rs".into(), Ok(Vectors::rs())),
            &Self::Link { vcs, buffer_flits, replay_flits, replay_timeout } => {
                let vcs = vcs.unwrap_or(if protocol.layout().vc.width == 0 { 1 } else { 2 });
                let mut params = FlitLinkParams::default();
                (params.vcs, params.replay_flits, params.replay_timeout_cycles) =
                    (vcs, replay_flits, replay_timeout);
                (params.buffer_flits, params.far_buffer_flits) = (buffer_flits, buffer_flits);
                let words = format!(
                    "link --vcs {vcs} --buffer-flits {buffer_flits} --replay-flits {replay_flits} --replay-timeout {replay_timeout}"
                );
                (words, Vectors::link(protocol, params))
            }
            Self::Allocator { name, ports, iterations } => (
                format!("allocator --name {name} --ports {ports} --iterations {iterations}"),
                Allocator::new(name, *ports, *iterations, seed).map(Vectors::allocator),
            ),
            Self::Reduction { element, op, accumulate, operands } => {
                let list = |flag: &str, names: Vec<&str>| match names.is_empty() {
                    true => String::new(),
                    false => format!(" --{flag} {}", names.join(",")),
                };
                let words = format!(
                    "reduction{}{}{} --operands {operands}",
                    list("element", element.iter().map(|it| it.name()).collect()),
                    list("op", op.iter().map(|it| it.name()).collect()),
                    list(
                        "accumulate",
                        accumulate.iter().map(|&it| blocks::accumulate_name(it)).collect()
                    ),
                );
                (words, Vectors::reduction(protocol, element, op, accumulate, *operands))
            }
        }
    }
}

pub(super) fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let Args { block, count, seed, .. } = args;
    let protocol = args.protocol.as_ref().map(nvlsim_fabric::read_protocol).transpose()?;
    let (words, vectors) = block.vectors(&protocol.unwrap_or_default(), *seed);
    let vectors = vectors.map_err(|why| Failure::BadInput(format!("vectors {words}: {why}")))?;
    let mut command = format!("nvlsim vectors {words} --count {count} --seed {seed}");
    match (&args.protocol, block) {
        (Some(_), Block::Rs | Block::Allocator { .. }) => {
            note("warning: --protocol: has no effect: this block has no flits");
        }
        (Some(path), _) => {
            command += &format!(" --protocol {}", for_a_shell(&path.to_string_lossy()))
        }
        (None, _) => {}
    }
    let out: Box<dyn Write> = match &args.out {
        Some(path) => Box::new(create(path, args.force)?),
        None => Box::new(out),
    };
    let mut out = BufWriter::new(out);
    vectors.write(&command, (*count).into(), *seed, &mut out)?;
    out.flush()?;
    Ok(true)
}

fn for_a_shell(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn create(path: &Path, force: bool) -> Result<File, Failure> {
    let flag = format!("--out {}", path.display());
    let is_ours = || {
        let mut start = [0; Vectors::MARK.len()];
        let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
        read.is_ok() && start == Vectors::MARK.as_bytes()
    };
    if path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) && !force && !is_ours() {
        let remedy = "name another, or replace it with --force";
        return Err(Failure::bad_input(&flag, "is a file that `vectors` did not write", remedy));
    }
    File::create(path).map_err(|error| {
        let remedy = "name a file in a folder that exists, and that you may write";
        Failure::bad_input(&flag, &format!("cannot be written: {error}"), remedy)
    })
}
