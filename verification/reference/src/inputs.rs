//! The input buffers of a collective, generated on demand or given by the user.

use std::sync::Arc;

use crate::element::{Op, Type};
use crate::generator::{Data, Generator};
use crate::scaling::Scaling;

/// Every rank's input to one reduction. Cheap to clone, and it stores no generated data.
#[derive(Clone, Debug)]
pub struct Inputs {
    pub(crate) ty: Type,
    pub(crate) op: Op,
    pub(crate) ranks: usize,
    pub(crate) scaling: Option<Scaling>,
    pub(crate) source: Source,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    Generated(Generator),
    Literal(Arc<[Vec<u64>]>),
}

impl Inputs {
    /// Hashed inputs that suit `op`, so that a misplaced, missing or doubled contribution changes
    /// the result. What [`Data`] promises holds for up to 4096 ranks.
    ///
    /// # Panics
    ///
    /// If `ranks` is zero.
    pub fn new(ty: Type, op: Op, ranks: usize, data: Data, seed: u64) -> Inputs {
        assert!(ranks > 0, "a reduction needs at least one rank");
        Inputs {
            ty,
            op,
            ranks,
            scaling: None,
            source: Source::Generated(Generator::new(ty, op, ranks, data, seed)),
        }
    }

    /// Hashed inputs in which every pattern of bits is as likely, for data that is only moved.
    ///
    /// # Panics
    ///
    /// If `ranks` is zero.
    pub fn bits(ty: Type, ranks: usize, seed: u64) -> Inputs {
        Inputs::new(ty, Op::Xor, ranks, Data::Random, seed)
    }

    /// The given elements, one list for each rank. A list continues with zeros past its end, and
    /// bits above the type's width are ignored.
    ///
    /// # Panics
    ///
    /// If there are no lists.
    pub fn literal(ty: Type, op: Op, values: Vec<Vec<u64>>) -> Inputs {
        assert!(!values.is_empty(), "a reduction needs at least one rank");
        Inputs {
            ty,
            op,
            ranks: values.len(),
            scaling: None,
            source: Source::Literal(values.into()),
        }
    }

    /// Makes these the inputs of a scaled sum.
    ///
    /// # Panics
    ///
    /// If their operator is not a sum.
    #[must_use]
    pub fn scaled(mut self, scaling: Scaling) -> Inputs {
        assert!(self.op == Op::Sum, "only a sum is scaled");
        if let (Source::Generated(generator), Scaling::PerRank) = (&mut self.source, scaling) {
            generator.leave_room_to_double();
        }
        Inputs { scaling: Some(scaling), ..self }
    }

    /// The bits of one element of `rank`'s input.
    ///
    /// # Panics
    ///
    /// If there is no such rank.
    pub fn element(&self, rank: usize, index: u64) -> u64 {
        self.assert_rank(rank);
        match &self.source {
            Source::Generated(generator) => generator.element(rank, index),
            Source::Literal(lists) => {
                let given = usize::try_from(index).ok().and_then(|index| lists[rank].get(index));
                given.map_or(0, |bits| bits & self.ty.mask())
            }
        }
    }

    /// Copies `rank`'s input, from `byte_offset` on, into `out`. Either end may split an element.
    ///
    /// # Panics
    ///
    /// If there is no such rank.
    pub fn fill(&self, rank: usize, byte_offset: u64, out: &mut [u8]) {
        self.assert_rank(rank);
        match self.ty.bytes() {
            1 => self.fill_sized::<1>(rank, byte_offset, out),
            2 => self.fill_sized::<2>(rank, byte_offset, out),
            4 => self.fill_sized::<4>(rank, byte_offset, out),
            8 => self.fill_sized::<8>(rank, byte_offset, out),
            bytes => unreachable!("no type has {bytes} bytes"),
        }
    }

    /// Writes every rank's operand at `index`, scaled if the sum is.
    pub(crate) fn operands(&self, index: u64, out: &mut [u64]) {
        match &self.source {
            Source::Generated(generator) => generator.operands(index, out),
            Source::Literal(_) => {
                for (rank, operand) in out.iter_mut().enumerate() {
                    *operand = self.element(rank, index);
                }
            }
        }
        if let Some(scaling) = self.scaling {
            scaling.before(self.ty, out);
        }
    }

    fn fill_sized<const BYTES: usize>(&self, rank: usize, byte_offset: u64, out: &mut [u8]) {
        let mut index = byte_offset / BYTES as u64;
        let skip = (byte_offset % BYTES as u64) as usize;
        let (head, rest) = out.split_at_mut(((BYTES - skip) % BYTES).min(out.len()));
        if !head.is_empty() {
            head.copy_from_slice(&self.element(rank, index).to_le_bytes()[skip..][..head.len()]);
            index += 1;
        }
        let (whole, tail) = rest.as_chunks_mut::<BYTES>();
        match self.source {
            Source::Generated(generator) => match generator.addends() {
                Some(addends) => addends.fill(rank as u64, index, whole),
                None => store(whole, index, |at| generator.element(rank, at)),
            },
            Source::Literal(_) => store(whole, index, |at| self.element(rank, at)),
        }
        if !tail.is_empty() {
            index += whole.len() as u64;
            tail.copy_from_slice(&self.element(rank, index).to_le_bytes()[..tail.len()]);
        }
    }

    pub(crate) fn assert_rank(&self, rank: usize) {
        assert!(rank < self.ranks, "there is no rank {rank} among {}", self.ranks);
    }
}

/// Writes consecutive elements, from index `first` on.
#[inline(always)]
pub(crate) fn store<const BYTES: usize>(
    slots: &mut [[u8; BYTES]],
    first: u64,
    element: impl Fn(u64) -> u64,
) {
    for (offset, slot) in slots.iter_mut().enumerate() {
        let bits = element(first.wrapping_add(offset as u64));
        slot.copy_from_slice(&bits.to_le_bytes()[..BYTES]);
    }
}
