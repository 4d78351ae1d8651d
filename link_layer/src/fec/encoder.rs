//! Systematic encoding: long division by the generator, six symbols a step.
//!
//! Six symbols fill 60 bits of a word, and the remainder is five such *groups*. Division is linear,
//! so each few bits of the group that leaves the remainder look up their share of the next one.

use std::array::from_fn;
use std::ops::Range;
use std::sync::LazyLock;

use super::field::{SIZE, multiply, power};
use super::{CODEWORD_SYMBOLS, DATA_SYMBOLS, PARITY_SYMBOLS, SYMBOL_BITS};

/// The symbols that are packed in a word, the first highest.
pub(crate) const GROUP_SYMBOLS: usize = 6;
/// The bits of a group that index one table. With six, the tables fit the first-level cache.
const SLICE_BITS: usize = 6;
const SLICES: usize = (GROUP_SYMBOLS * SYMBOL_BITS).div_ceil(SLICE_BITS);

/// The groups of a parity, or of a remainder on the way to one.
pub(crate) type Parity = [u64; PARITY_SYMBOLS / GROUP_SYMBOLS];
type Table = [Parity; 1 << SLICE_BITS];

/// Entry `bits` of table `n` is the parity of the group that has only those, in its slice `n`.
static TABLES: LazyLock<[Table; SLICES]> = LazyLock::new(|| {
    let generator = generator();
    let entry = |group| {
        let parity = divide(&generator, &unpack(group));
        from_fn(|place| pack(&parity[place * GROUP_SYMBOLS..][..GROUP_SYMBOLS]))
    };
    from_fn(|slice| from_fn(|bits| entry((bits as u64) << (slice * SLICE_BITS))))
});

/// The product of x - α^i over the roots, constant term first.
pub(super) fn generator() -> [u16; PARITY_SYMBOLS + 1] {
    let mut product = [0; PARITY_SYMBOLS + 1];
    product[0] = 1;
    for root in (0..PARITY_SYMBOLS).map(power) {
        let mut lower = 0;
        for coefficient in &mut product {
            (*coefficient, lower) = (multiply(*coefficient, root) ^ lower, *coefficient);
        }
    }
    product
}

/// The parity of `data` by its definition, a symbol at a time.
pub(super) fn divide(generator: &[u16; PARITY_SYMBOLS + 1], data: &[u16]) -> [u16; PARITY_SYMBOLS] {
    data.iter().fold([0; PARITY_SYMBOLS], |remainder, symbol| {
        from_fn(|place| {
            let product = multiply(symbol ^ remainder[0], generator[PARITY_SYMBOLS - 1 - place]);
            product ^ remainder.get(place + 1).unwrap_or(&0)
        })
    })
}

/// The group of up to six symbols.
pub(crate) fn pack(symbols: &[u16]) -> u64 {
    symbols.iter().fold(0, |group, &symbol| {
        assert!(usize::from(symbol) < SIZE, "a symbol has {SYMBOL_BITS} bits");
        group << SYMBOL_BITS | u64::from(symbol)
    })
}

/// The symbols of a group.
pub(crate) fn unpack(group: u64) -> [u16; GROUP_SYMBOLS] {
    from_fn(|place| (group >> ((GROUP_SYMBOLS - 1 - place) * SYMBOL_BITS)) as u16 % SIZE as u16)
}

/// The groups of a codeword's parity, in the order in which they are sent. `data` packs the data
/// symbols at up to six places.
#[inline]
pub(crate) fn parity_groups(data: impl Fn(Range<usize>) -> u64) -> Parity {
    let tables = &*TABLES;
    // Zeros in front change nothing, so the short group comes first.
    let short = DATA_SYMBOLS % GROUP_SYMBOLS;
    let mut remainder = step(tables, Parity::default(), data(0..short));
    for group in 0..DATA_SYMBOLS / GROUP_SYMBOLS {
        let first = short + group * GROUP_SYMBOLS;
        remainder = step(tables, remainder, data(first..first + GROUP_SYMBOLS));
    }
    remainder
}

#[inline(always)]
fn step(tables: &[Table; SLICES], [first, a, b, c, d]: Parity, group: u64) -> Parity {
    let (leaving, mut next) = (first ^ group, [a, b, c, d, 0]);
    for (slice, table) in tables.iter().enumerate() {
        let share = &table[(leaving >> (slice * SLICE_BITS)) as usize % table.len()];
        for place in 0..next.len() {
            next[place] ^= share[place];
        }
    }
    next
}

/// The parity of the data at the start of `codeword`, in the order in which it is sent.
pub(super) fn parity(codeword: &[u16]) -> [u16; PARITY_SYMBOLS] {
    let symbols = parity_groups(|places| pack(&codeword[places])).map(unpack);
    from_fn(|place| symbols.as_flattened()[place])
}

/// The codeword of `data`.
///
/// # Panics
///
/// If a symbol has more than 10 bits.
pub fn encode(data: &[u16; DATA_SYMBOLS]) -> [u16; CODEWORD_SYMBOLS] {
    let mut codeword = [0; CODEWORD_SYMBOLS];
    codeword[..DATA_SYMBOLS].copy_from_slice(data);
    codeword[DATA_SYMBOLS..].copy_from_slice(&parity(data));
    codeword
}
