//! The reduction ALU, on operands of one flit each.

use nvlsim_link_layer::{AtomicOp, Protocol};
use nvlsim_rtl_model::{Accumulate, Element, Op, Random, Reduction};

use super::{Cases, Column, Vector, Vectors, below, column, pick};
use crate::blocks::{self, ACCUMULATORS, MAX_OPERANDS, Refusal};

type Kind = (Element, Op, Accumulate);

struct Alu {
    kinds: Vec<Kind>,
    operands: usize,
    bytes: usize,
}

impl Vectors {
    /// Reductions of up to `operands` operands. An empty list stands for all. Unless both `elements`
    /// and `ops` are given, only the pairs that `multimem.ld_reduce` offers are used.
    pub fn reduction(
        protocol: &Protocol,
        elements: &[Element],
        ops: &[Op],
        accumulators: &[Accumulate],
        operands: usize,
    ) -> Result<Self, Refusal> {
        fn chosen<T: PartialEq>(list: &[T], item: &T) -> bool {
            list.is_empty() || list.contains(item)
        }
        blocks::in_range("operands", operands, MAX_OPERANDS)?;
        let mut kinds = Vec::new();
        for &element in Element::ALL.iter().filter(|it| chosen(elements, it)) {
            for &op in Op::ALL.iter().filter(|it| chosen(ops, it)) {
                if Reduction::new(element, op).in_ld_reduce()
                    || !(elements.is_empty() || ops.is_empty())
                {
                    let ways = ACCUMULATORS.iter().filter(|it| chosen(accumulators, &it.1));
                    kinds.extend(ways.map(|it| (element, op, it.1)));
                }
            }
        }
        let unused_element = elements.iter().find(|&&it| kinds.iter().all(|kind| kind.0 != it));
        let unused_op = ops.iter().find(|&&it| kinds.iter().all(|kind| kind.1 != it));
        if let Some(name) = unused_element.map(|it| it.name()).or(unused_op.map(|it| it.name())) {
            return Err(Refusal(format!(
                "`multimem.ld_reduce` has no {name}; name both elements and operations"
            )));
        }
        Ok(Self(Box::new(Alu { kinds, operands, bytes: protocol.flit_bytes() })))
    }
}

/// The sign bit, and for a float the bits of 1 and the width of its fraction.
fn shape(element: Element) -> (u64, u64, u32) {
    let one = element.from_f64(1.0).expect("every format holds 1");
    (1 << (8 * element.bytes() - 1), one, one.trailing_zeros())
}

fn corners(element: Element) -> Vec<u64> {
    let (sign, one, fraction) = shape(element);
    let ones = sign | (sign - 1);
    if !element.is_float() {
        return vec![0, 1, 2, ones, sign, sign - 1, ones / 3, ones / 3 * 2];
    }
    let (normal, half_ulp) = (1 << fraction, one - (u64::from(fraction + 1) << fraction));
    let infinity = sign - normal;
    // `f8e4m3` has numbers where the others have infinity, and its largest is just below its NaN.
    let sizes = [
        0,
        1,
        normal - 1,
        normal,
        half_ulp,
        one,
        one + 1,
        infinity - 1,
        infinity,
        sign - 2,
        sign - 1,
    ];
    sizes.into_iter().flat_map(|size| [size, size | sign]).collect()
}

impl Alu {
    fn lanes(&self, element: Element) -> usize {
        self.bytes / element.bytes()
    }

    /// `value` gives an element by its operand and its lane.
    fn vector(
        &self,
        kind: Kind,
        count: usize,
        mut value: impl FnMut(usize, usize) -> u64,
    ) -> Vector {
        let (element, op, accumulate) = kind;
        let mut operand = |at| -> Vec<u8> {
            let bytes = |bits: u64| bits.to_le_bytes().into_iter().take(element.bytes());
            (0..self.lanes(element)).flat_map(|lane| bytes(value(at, lane))).collect()
        };
        let operands: Vec<_> = (0..count).map(&mut operand).collect();
        let result =
            blocks::reduce(element, op, accumulate, &operands).expect("they are whole and equal");
        let code = ACCUMULATORS.iter().take_while(|it| it.1 != accumulate).count();
        let vector =
            Vector::default().number(element as u64 + 1).number(AtomicOp::Reduce(op).code());
        vector.number(code as u64).number(count as u64).bytes(operands.concat()).bytes(result)
    }

    /// Vectors that hold each of `cases`, which are equally long, in some lane.
    fn filled(&self, kind: Kind, cases: &[Vec<u64>], about: &str) -> Vec<Vector> {
        let note = format!(
            "{} {} in {}: {about}",
            kind.0.name(),
            kind.1.name(),
            blocks::accumulate_name(kind.2)
        );
        let fitting =
            cases.chunks(self.lanes(kind.0)).filter(|cases| cases[0].len() <= self.operands);
        let vector = |cases: &[Vec<u64>]| {
            self.vector(kind, cases[0].len(), |at, lane| cases[lane % cases.len()][at])
        };
        fitting.map(|cases| vector(cases).noting(&note)).collect()
    }
}

impl Cases for Alu {
    fn about(&self) -> String {
        "A reduction, element by element, from the first operand to the last. Element 0 is lowest."
            .into()
    }

    fn columns(&self) -> Vec<Column> {
        vec![
            column("element", 4, "in: its code in an extension flit"),
            column("operation", 4, "in: likewise"),
            column("accumulate", 2, "in: 0 element, 1 f32, 2 exact"),
            column("count", 16, "in: how many operands are used"),
            column("operands", 8 * self.bytes * self.operands, "in: the first lowest"),
            column("result", 8 * self.bytes, "out"),
        ]
    }

    fn directed(&mut self, _: &mut Random) -> Vec<Vector> {
        let mut vectors = Vec::new();
        for (place, &kind @ (element, op, _)) in self.kinds.iter().enumerate() {
            let rounds = element.is_float() && matches!(op, Op::Sum | Op::Prod);
            if !rounds && self.kinds[..place].last().is_some_and(|it| (it.0, it.1) == (element, op))
            {
                continue;
            }
            let corners = corners(element);
            let repeated = |count| corners.iter().map(|&it| vec![it; count]).collect::<Vec<_>>();
            let pairs: Vec<_> =
                corners.iter().flat_map(|&a| corners.iter().map(move |&b| vec![a, b])).collect();
            vectors.extend(self.filled(kind, &repeated(1), "one operand"));
            vectors.extend(self.filled(kind, &pairs, "pairs of corners"));
            vectors.extend(self.filled(kind, &repeated(self.operands), "every operand the same"));
            if rounds {
                let (sign, one, _) = shape(element);
                let lost: Vec<_> =
                    corners.iter().map(|&it| vec![it, one, it ^ sign, one]).collect();
                let back: Vec<_> = corners.iter().map(|&it| vec![it, it, it ^ sign]).collect();
                vectors.extend(self.filled(kind, &lost, "x, 1, -x, 1"));
                vectors.extend(self.filled(kind, &back, "x, x, -x"));
            }
        }
        vectors
    }

    /// Floats are mostly of like size, as sums of others round to their largest operand.
    fn random(&mut self, random: &mut Random) -> Vector {
        let (kind, count) = (pick(random, &self.kinds), 1 + below(random, self.operands));
        let (corners, (sign, _, fraction)) = (corners(kind.0), shape(kind.0));
        let near = random.bits();
        self.vector(kind, count, |_, _| match random.below(8) {
            0 => pick(random, &corners),
            2.. if kind.0.is_float() => near ^ random.bits() & (sign | ((8 << fraction) - 1)),
            _ => random.bits(),
        })
    }
}
