//! Stimulus and expected results for one block, as text for `$readmemh`. See `docs/vectors.md`.
//!
//! ```
//! use nvlsim_golden::vectors::Vectors;
//! use nvlsim_link_layer::Protocol;
//!
//! let mut text = Vec::new();
//! Vectors::crc(&Protocol::default()).write("my test", 100, 1, &mut text)?;
//! assert!(text.starts_with(Vectors::MARK.as_bytes()));
//! # Ok::<(), std::io::Error>(())
//! ```

mod allocator;
mod crc;
mod link;
mod packet;
mod reduction;
mod rs;
mod scrambler;
mod transactions;

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use nvlsim_rtl_model::Random;

/// The cases of one block.
trait Cases {
    /// What a vector means, in lines of the file's header.
    fn about(&self) -> String;
    /// Most significant first.
    fn columns(&self) -> Vec<Column>;
    /// They are the same for any seed, so `random` is a fixed stream.
    fn directed(&mut self, random: &mut Random) -> Vec<Vector>;
    fn random(&mut self, random: &mut Random) -> Vector;
}

struct Column {
    name: String,
    bits: usize,
    meaning: &'static str,
}

fn column(name: &str, bits: usize, meaning: &'static str) -> Column {
    Column { name: name.into(), bits, meaning }
}

/// A value for each column, least significant byte first, and what a directed case is for.
#[derive(Default)]
struct Vector {
    values: Vec<Vec<u8>>,
    note: String,
}

impl Vector {
    fn number(self, value: impl Into<u128>) -> Self {
        self.bytes(value.into().to_le_bytes())
    }

    fn bytes(mut self, lowest_first: impl Into<Vec<u8>>) -> Self {
        self.values.push(lowest_first.into());
        self
    }

    /// Flits of `flit_bytes` in wire order, of which the first goes lowest.
    fn flits(self, flits: &[u8], flit_bytes: usize) -> Self {
        self.bytes(
            flits
                .chunks(flit_bytes)
                .flat_map(|flit| flit.iter().rev().copied())
                .collect::<Vec<_>>(),
        )
    }

    fn noting(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    fn line(&self, columns: &[Column]) -> String {
        assert_eq!(self.values.len(), columns.len(), "a vector has a value for each column");
        let mut line = String::new();
        for (value, column) in self.values.iter().zip(columns) {
            let top = value.iter().rposition(|&byte| byte != 0);
            let highest = top.map(|top| 8 * top + value[top].ilog2() as usize);
            assert!(highest < Some(column.bits), "`{}` is wide enough", column.name);
            let digit = |at: usize| value.get(at / 2).map_or(0, |byte| byte >> (at % 2 * 4) & 15);
            let digits = (0..column.bits.div_ceil(4)).rev().map(digit);
            line.extend(digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])));
            line.push('_');
        }
        line.pop();
        if !self.note.is_empty() {
            _ = write!(line, " // {}", self.note);
        }
        line
    }
}

fn random_bytes(random: &mut Random, count: usize) -> Vec<u8> {
    std::iter::repeat_with(|| random.bits().to_le_bytes()).flatten().take(count).collect()
}

fn below(random: &mut Random, bound: usize) -> usize {
    random.below(bound as u64) as usize
}

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[below(random, choices.len())]
}

/// The vectors of one block, ready to be written.
pub struct Vectors(Box<dyn Cases>);

impl fmt::Debug for Vectors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Vectors").field(&self.0.about()).finish()
    }
}

impl Vectors {
    /// How every file starts. The number of its format follows.
    pub const MARK: &str = "// nvlsim vectors, format ";

    /// Writes the header, the directed vectors, and `count` random ones. The header repeats
    /// `command`, as the way to make the file again.
    pub fn write(
        mut self,
        command: &str,
        count: u64,
        seed: u64,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let columns = self.0.columns();
        let directed = self.0.directed(&mut Random::new(0, "directed vectors"));
        let total = (directed.len() as u64).saturating_add(count);
        let mut low: usize = columns.iter().map(|it| it.bits.next_multiple_of(4)).sum();
        writeln!(out, "{}1\n// {}\n//", Self::MARK, command.replace(char::is_control, "?"))?;
        self.0.about().lines().try_for_each(|line| writeln!(out, "// {line}"))?;
        writeln!(out, "// {} directed vectors, then {count} random ones.\n//", directed.len())?;
        writeln!(out, "// logic [{}:0] vectors [0:{}];", low - 1, total - 1)?;
        for Column { name, bits, meaning } in &columns {
            low -= bits.next_multiple_of(4);
            writeln!(out, "// {:14} {name:20} {meaning}", format!("[{}:{low}]", low + bits - 1))?;
        }
        let mut random = Random::new(seed, "vectors");
        let mut vectors =
            directed.into_iter().chain((0..count).map(|_| self.0.random(&mut random)));
        vectors.try_for_each(|vector| writeln!(out, "{}", vector.line(&columns)))
    }
}
