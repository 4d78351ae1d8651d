//! An allocator's grants, cycle by cycle.

use nvlsim_rtl_model::Random;

use super::{Cases, Column, Vector, Vectors, column};
use crate::blocks::Allocator;

struct Cycles {
    allocator: Allocator,
    /// The requests of the last cycle that were not granted.
    standing: Vec<u8>,
    /// The chance of a new request, in 16ths.
    load: u64,
}

impl Vectors {
    /// Requests, and the grants that `allocator` gives them.
    pub fn allocator(allocator: Allocator) -> Self {
        Self(Box::new(Cycles { allocator, standing: Vec::new(), load: 4 }))
    }
}

impl Cycles {
    fn vector(&mut self, reset: bool, mut wants: impl FnMut(usize, usize) -> bool) -> Vector {
        if reset {
            self.allocator.reset();
        }
        let (ports, mut requests) =
            (self.allocator.ports(), vec![0; self.allocator.matrix_bytes()]);
        for bit in (0..ports * ports).filter(|bit| wants(bit / ports, bit % ports)) {
            requests[bit / 8] |= 1 << (bit % 8);
        }
        let grants = self.allocator.step(&requests).expect("the matrix is of its size");
        self.standing = requests.iter().zip(&grants).map(|(asked, given)| asked & !given).collect();
        Vector::default().number(reset).bytes(requests).bytes(grants)
    }
}

impl Cases for Cycles {
    fn about(&self) -> String {
        let ports = self.allocator.ports();
        format!(
            "An allocator, one cycle in each vector. Bit input * {ports} + output stands for that pair."
        )
    }

    fn columns(&self) -> Vec<Column> {
        let bits = self.allocator.ports().pow(2);
        vec![
            column("reset", 1, "in: it is reset before this cycle"),
            column("requests", bits, "in"),
            column("grants", bits, "out: for the same cycle's requests"),
        ]
    }

    fn directed(&mut self, _: &mut Random) -> Vec<Vector> {
        let last = self.allocator.ports() - 1;
        // Long enough for the pointers to go round twice.
        let cycles = (2 * last + 3).min(65);
        type Wants<'a> = &'a dyn Fn(usize, usize, usize) -> bool;
        let runs: [(&str, Wants); 7] = [
            ("everyone wants everything", &|_, _, _| true),
            ("the same, on every other cycle", &|cycle, _, _| cycle % 2 == 1),
            ("everyone wants the last output", &|_, _, output| output == last),
            ("the last input wants everything", &|_, input, _| input == last),
            ("a permutation that turns", &|cycle, input, output| {
                (input + cycle) % (last + 1) == output
            }),
            ("a triangle, which one iteration cannot match", &|_, input, output| output >= input),
            ("only the corners", &|_, input, output| {
                [input, output].iter().all(|&at| at == 0 || at == last)
            }),
        ];
        let all = runs.iter().flat_map(|run| (0..cycles).map(move |cycle| (cycle, run)));
        all.map(|(cycle, (note, wants))| {
            let vector = self.vector(cycle == 0, |input, output| wants(cycle, input, output));
            vector.noting(if cycle == 0 { note } else { "" })
        })
        .collect()
    }

    /// Most requests stand until they are granted, under a load that changes now and then.
    fn random(&mut self, random: &mut Random) -> Vector {
        let mut standing = std::mem::take(&mut self.standing);
        if random.below(32) == 0 {
            self.load = 1 + random.below(12);
            standing.fill(0);
        }
        let (ports, load, reset) = (self.allocator.ports(), self.load, random.below(512) == 0);
        self.vector(reset, |input, output| {
            let bit = input * ports + output;
            let stands = standing[bit / 8] >> (bit % 8) & 1 == 1;
            if stands { random.below(8) != 0 } else { random.below(8 * ports as u64) < load }
        })
    }
}
