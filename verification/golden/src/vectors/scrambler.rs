//! The scrambler, a flit at a time.

use nvlsim_link_layer::{BitOrder, Protocol, Scrambler};
use nvlsim_rtl_model::Random;

use super::{Cases, Column, Vector, Vectors, column, random_bytes};

struct Stream {
    scrambler: Scrambler,
    bytes: usize,
    order: BitOrder,
}

impl Vectors {
    /// A stream of flits before and after scrambling, with resets.
    pub fn scrambler(protocol: &Protocol) -> Self {
        let (bytes, order) = (protocol.flit_bytes(), protocol.definition().bit_order);
        Self(Box::new(Stream { scrambler: Scrambler::new(), bytes, order }))
    }
}

impl Stream {
    /// `plain` is in the order sent, each byte from its top bit down.
    fn vector(&mut self, reset: bool, plain: Vec<u8>) -> Vector {
        if reset {
            self.scrambler = Scrambler::new();
        }
        let mut scrambled = plain.clone();
        self.scrambler.apply(&mut scrambled);
        [plain, scrambled].into_iter().fold(Vector::default().number(reset), |vector, sent| {
            match self.order {
                BitOrder::LsbFirst => {
                    vector.bytes(sent.into_iter().map(u8::reverse_bits).collect::<Vec<_>>())
                }
                _ => vector.flits(&sent, self.bytes),
            }
        })
    }
}

impl Cases for Stream {
    fn about(&self) -> String {
        let first = if self.order == BitOrder::LsbFirst { "lowest" } else { "highest" };
        format!("The scrambler, which is also the descrambler. A flit's {first} bit is sent first.")
    }

    fn columns(&self) -> Vec<Column> {
        vec![
            column("reset", 1, "in: the sequence starts again with this flit"),
            column("plain", 8 * self.bytes, "in"),
            column("scrambled", 8 * self.bytes, "out"),
        ]
    }

    fn directed(&mut self, _: &mut Random) -> Vec<Vector> {
        let runs = [
            (0, "zeros give the sequence itself"),
            (0xff, "ones"),
            (0xaa, "ones and zeros in turn"),
        ];
        let flits = runs.into_iter().flat_map(|run| (0..8).map(move |flit| (flit == 0, run)));
        flits
            .map(|(reset, (byte, note))| self.vector(reset, vec![byte; self.bytes]).noting(note))
            .collect()
    }

    fn random(&mut self, random: &mut Random) -> Vector {
        self.vector(random.below(256) == 0, random_bytes(random, self.bytes))
    }
}
