//! The Reed-Solomon encoder and decoder.

use nvlsim_link_layer::fec::{
    self, CODEWORD_SYMBOLS, CORRECTABLE_SYMBOLS, DATA_SYMBOLS, SYMBOL_BITS,
};
use nvlsim_rtl_model::Random;

use super::{Cases, Column, Vector, Vectors, below, column};

const ONES: u16 = (1 << SYMBOL_BITS) - 1;

struct Rs;

impl Vectors {
    /// Codewords of RS(544,514) with 0 to 30 wrong symbols, and what the decoder makes of them.
    pub fn rs() -> Self {
        Self(Box::new(Rs))
    }
}

/// The last symbol lowest.
fn packed(symbols: &[u16]) -> Vec<u8> {
    let mut bytes = vec![0; symbols.len() * SYMBOL_BITS / 8];
    for bit in 0..8 * bytes.len() {
        let symbol = symbols[symbols.len() - 1 - bit / SYMBOL_BITS];
        bytes[bit / 8] |= (symbol >> (bit % SYMBOL_BITS) & 1) as u8 * (1 << (bit % 8));
    }
    bytes
}

fn vector(data: &[u16; DATA_SYMBOLS], errors: impl IntoIterator<Item = (usize, u16)>) -> Vector {
    let sent = fec::encode(data);
    let mut received = sent;
    errors.into_iter().for_each(|(place, flips)| received[place] ^= flips);
    let mut decoded = received;
    let corrected = fec::decode(&mut decoded);
    let vector = Vector::default().bytes(packed(&sent)).bytes(packed(&received));
    vector.bytes(packed(&decoded)).number(corrected.is_none()).number(corrected.unwrap_or(0))
}

fn data(random: &mut Random) -> [u16; DATA_SYMBOLS] {
    std::array::from_fn(|_| random.bits() as u16 & ONES)
}

fn scattered(random: &mut Random, count: usize) -> Vector {
    let mut places: Vec<_> = (0..CODEWORD_SYMBOLS).collect();
    random.shuffle(&mut places);
    let data = data(random);
    vector(
        &data,
        places[..count].iter().map(|&place| (place, 1 + random.below(ONES.into()) as u16)),
    )
}

impl Cases for Rs {
    fn about(&self) -> String {
        "RS(544,514). The first 10-bit symbol is highest, so data is the top 5140 bits and parity the low 300.".into()
    }

    fn columns(&self) -> Vec<Column> {
        let bits = CODEWORD_SYMBOLS * SYMBOL_BITS;
        vec![
            column("codeword", bits, "the encoder's data, and the parity that it adds"),
            column("received", bits, "in: for the decoder"),
            column("decoded", bits, "out: as received if it failed"),
            column("failed", 1, "out: no codeword is within 15 symbols"),
            column("corrected", 4, "out: how many symbols were changed"),
        ]
    }

    fn directed(&mut self, random: &mut Random) -> Vec<Vector> {
        const MOST: usize = CORRECTABLE_SYMBOLS;
        let only = |place| std::array::from_fn(|at| u16::from(at == place));
        let mut vectors = vec![
            vector(&[0; DATA_SYMBOLS], []).noting("zeros"),
            vector(&[ONES; DATA_SYMBOLS], []).noting("ones"),
            vector(&only(0), []).noting("only the first symbol"),
            vector(&only(DATA_SYMBOLS - 1), []).noting("only the last, which gives the generator"),
        ];
        for length in [1, MOST, MOST + 1] {
            for start in [0, DATA_SYMBOLS - length / 2 - 1, DATA_SYMBOLS, CODEWORD_SYMBOLS - length]
            {
                let burst = (start..start + length).map(|place| (place, ONES));
                vectors.push(
                    vector(&data(random), burst)
                        .noting(format!("a burst of {length} from symbol {start}")),
                );
            }
        }
        vectors.extend(
            (1..=MOST + 2).map(|count| scattered(random, count).noting(format!("{count} wrong"))),
        );
        // The generator is a codeword of the least weight, 31.
        let toward = fec::encode(&only(DATA_SYMBOLS - 1))
            .into_iter()
            .enumerate()
            .skip(CODEWORD_SYMBOLS - MOST - 1);
        vectors.push(
            vector(&data(random), toward).noting("16 wrong, and so within 15 of another codeword"),
        );
        vectors
    }

    fn random(&mut self, random: &mut Random) -> Vector {
        let most = if random.below(4) == 0 { 2 * CORRECTABLE_SYMBOLS } else { CORRECTABLE_SYMBOLS };
        let count = below(random, most + 1);
        scattered(random, count)
    }
}
