//! The CRC of a header and of the payload that it covers.

use nvlsim_link_layer::{Coverage, Protocol};
use nvlsim_rtl_model::Random;

use super::{Cases, Column, Vector, Vectors, below, column, random_bytes};

struct Crc {
    protocol: Protocol,
    /// The most flits in a payload.
    flits: usize,
}

impl Vectors {
    /// Headers and payloads of every length, with their CRC.
    pub fn crc(protocol: &Protocol) -> Self {
        let layout = protocol.layout();
        let data = (protocol.max_payload() as usize).div_ceil(protocol.flit_bytes());
        let flits = data + (layout.extensions.max() + layout.masked.max()) as usize;
        Self(Box::new(Crc { protocol: protocol.clone(), flits }))
    }
}

impl Crc {
    /// `bytes` is the header, and then the payload.
    fn vector(&self, bytes: &[u8]) -> Vector {
        let size = self.protocol.flit_bytes();
        let (header, payload) = bytes.split_at(size);
        let vector = Vector::default().number((payload.len() / size) as u64);
        vector.flits(payload, size).flits(header, size).number(self.protocol.crc(payload, header))
    }
}

impl Cases for Crc {
    fn about(&self) -> String {
        let order = match self.protocol.coverage() {
            Coverage::OwnPacket => "a header, and then its own payload",
            _ => "a payload, and then the header that follows it",
        };
        format!("The CRC over {order}.")
    }

    fn columns(&self) -> Vec<Column> {
        let bits = 8 * self.protocol.flit_bytes();
        vec![
            column("flits", 8, "in: how many flits the payload has"),
            column("payload", self.flits * bits, "in: the first flit lowest"),
            column("header", bits, "in: its crc field holds anything, and is skipped"),
            column("crc", self.protocol.layout().crc.width as usize, "out"),
        ]
    }

    fn directed(&mut self, random: &mut Random) -> Vec<Vector> {
        let (size, mut vectors) = (self.protocol.flit_bytes(), Vec::new());
        for flits in 0..=self.flits {
            let length = (1 + flits) * size;
            let fills = [
                ("zeros", vec![0; length]),
                ("ones", vec![0xff; length]),
                ("noise", random_bytes(random, length)),
            ];
            vectors.extend(
                fills.map(|(name, bytes)| {
                    self.vector(&bytes).noting(format!("{name}, {flits} flits"))
                }),
            );
        }
        for (flit, name) in ["header", "payload"].into_iter().enumerate() {
            for bit in 0..8 * size {
                let mut bytes = vec![0; (1 + flit) * size];
                bytes[(1 + flit) * size - 1 - bit / 8] = 1 << (bit % 8);
                vectors.push(self.vector(&bytes).noting(format!("only bit {bit} of the {name}")));
            }
        }
        vectors
    }

    fn random(&mut self, random: &mut Random) -> Vector {
        let flits = 1 + below(random, self.flits + 1);
        self.vector(&random_bytes(random, flits * self.protocol.flit_bytes()))
    }
}
