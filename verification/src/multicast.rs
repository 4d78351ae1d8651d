//! Checks multicast requests: each member serves one copy before the response, and an `ld_reduce`
//! returns the reduction of what its members held.
//!
//! A switch puts its own ticket in place of a copy's source and tag, so a copy is known only by its
//! contents. Requests in flight that have the same contents are counted together.

use hashbrown::HashMap;
use nvlsim_fabric::{Config, Operands};
use nvlsim_link_layer::{Command, Packet};
use nvlsim_reference::{self as reference, Accumulate, Op, Type};
use nvlsim_rtl_model::Accumulate as Precision;

use crate::findings::first_difference;
use crate::shadow::{bits, format, operator};

/// An `ld_reduce` that races with stores may see any mix of its members' values. It is held to one of
/// them as long as there are no more than this.
const MAX_MIXES: usize = 4096;

/// Requests that cannot be told apart at a member.
struct Alike {
    request: Packet,
    /// How many were issued, sent again after a flush, and answered.
    issued: u64,
    reissued: u64,
    answered: u64,
    members: Vec<Member>,
}

#[derive(Clone, Default)]
struct Member {
    served: u64,
    /// The different values that it gave an `ld_reduce`.
    operands: Vec<Vec<u8>>,
}

pub(crate) struct Multicasts<'a> {
    config: &'a Config,
    /// By group and address.
    open: HashMap<(u16, u64), Vec<Alike>>,
    /// By group and requester.
    trees: HashMap<(u16, u16), Vec<Operands>>,
    /// Whether the switches combine operands as those trees do. New routes may have other trees.
    is_in_order: bool,
}

fn place(request: &Packet) -> (u16, u64) {
    (request.destination(), request.address)
}

fn is_like(a: &Packet, b: &Packet) -> bool {
    (a.command(), a.length(), a.operation(), &a.payload)
        == (b.command(), b.length(), b.operation(), &b.payload)
}

impl<'a> Multicasts<'a> {
    pub(crate) fn new(config: &'a Config) -> Self {
        let is_in_order = config.reduces_in_port_order();
        Self { config, open: HashMap::new(), trees: HashMap::new(), is_in_order }
    }

    fn find(&mut self, request: &Packet) -> Option<&mut Alike> {
        self.open.get_mut(&place(request))?.iter_mut().find(|it| is_like(&it.request, request))
    }

    pub(crate) fn issued(&mut self, request: Packet) {
        if let Some(alike) = self.find(&request) {
            return alike.issued += 1;
        }
        let members =
            vec![Member::default(); self.config.group_members(request.destination()).len()];
        let list = self.open.entry(place(&request)).or_default();
        list.push(Alike { request, issued: 1, reissued: 0, answered: 0, members });
    }

    pub(crate) fn reissued(&mut self, request: &Packet) {
        self.is_in_order = false;
        self.find(request).into_iter().for_each(|alike| alike.reissued += 1);
    }

    /// Notes that `gpu`, whose memory held `before`, served `copy`. Says what is wrong with that.
    pub(crate) fn served(&mut self, gpu: u16, copy: &Packet, before: Vec<u8>) -> Option<String> {
        let members = self.config.group_members(copy.destination());
        let Some(index) = members.iter().position(|&member| member == gpu) else {
            return Some("reached a GPU outside the group".to_owned());
        };
        let Some(alike) = self.find(copy) else {
            return Some("was corrupted, came after its response, or was never sent".to_owned());
        };
        let member = &mut alike.members[index];
        member.served += 1;
        if copy.command() == Command::LoadReduce && !member.operands.contains(&before) {
            member.operands.push(before);
        }
        (member.served > alike.issued + alike.reissued).then(|| "was delivered twice".to_owned())
    }

    /// Says what is wrong with the response to `request`.
    pub(crate) fn answered(&mut self, request: &Packet, response: &Packet) -> Option<String> {
        let list = self.open.get_mut(&place(request))?;
        let mut alike = list.swap_remove(list.iter().position(|it| is_like(&it.request, request))?);
        alike.answered += 1;
        let gpus = self.config.group_members(request.destination());
        let problem = match alike.members.iter().position(|it| it.served < alike.answered) {
            Some(late) => Some(format!("came before gpu{} had served the request", gpus[late])),
            None => self.check_reduction(request, response, &alike.members),
        };
        let list = self.open.entry(place(request)).or_default();
        list.extend((alike.answered < alike.issued).then_some(alike));
        if list.is_empty() {
            self.open.remove(&place(request));
        }
        problem
    }

    fn check_reduction(
        &mut self,
        request: &Packet,
        response: &Packet,
        members: &[Member],
    ) -> Option<String> {
        let reduction = request.reduction().filter(|_| request.command() == Command::LoadReduce)?;
        let (config, group, requester) = (self.config, request.destination(), request.source());
        let trees = self.trees.entry((group, requester));
        let trees = trees.or_insert_with(|| config.reduction_trees(group, requester));
        let arithmetic = Arithmetic {
            format: format(reduction.element),
            op: operator(reduction.op),
            accumulate: match config.accumulate() {
                Precision::Element => Accumulate::Element,
                Precision::Exact => Accumulate::Exact,
                _ => Accumulate::F32,
            },
            gpus: config.group_members(group),
        };
        let actual = response.payload.as_ref().map_or(&[][..], |payload| payload.bytes());
        let mixes = members.iter().try_fold(1, |mixes: usize, member| {
            Some(mixes * member.operands.len()).filter(|&mixes| mixes <= MAX_MIXES)
        })?;
        let mut problem = Some("came from a group that has no tree".to_owned());
        for (mut mix, tree) in (0..mixes).flat_map(|mix| trees.iter().map(move |tree| (mix, tree)))
        {
            let operands = members.iter().map(|Member { operands, .. }| {
                let operand = &operands[mix % operands.len()];
                mix /= operands.len();
                operand.as_slice()
            });
            let operands: Vec<&[u8]> = operands.collect();
            let expected = arithmetic.expected(tree, &operands, actual, self.is_in_order);
            problem = Some(first_difference(actual, &expected)?);
        }
        problem
    }
}

/// One kind of reduction over one group.
struct Arithmetic<'a> {
    format: Type,
    op: Op,
    accumulate: Accumulate,
    gpus: &'a [u16],
}

impl Arithmetic<'_> {
    /// What the members' `operands` reduce to along `tree`. If the order is not known, an element of
    /// `actual` that some order could give is taken as it is.
    fn expected(
        &self,
        tree: &Operands,
        operands: &[&[u8]],
        actual: &[u8],
        is_in_order: bool,
    ) -> Vec<u8> {
        let width = self.format.bytes();
        let element = |start: usize| {
            let elements: Vec<u64> =
                operands.iter().map(|it| bits(&it[start..][..width])).collect();
            let actual = actual.get(start..start + width).map(bits);
            let plausible =
                actual.filter(|&it| !is_in_order && self.is_within_bound(it, &elements));
            let result = plausible.unwrap_or_else(|| self.reduce(tree, &elements));
            result.to_le_bytes().into_iter().take(width)
        };
        (0..operands[0].len()).step_by(width).flat_map(element).collect()
    }

    fn reduce(&self, tree: &Operands, elements: &[u64]) -> u64 {
        match tree {
            Operands::Gpu(gpu) => {
                self.gpus.iter().position(|it| it == gpu).map_or(0, |member| elements[member])
            }
            Operands::Switch(branches) => {
                let parts: Vec<u64> = branches.iter().map(|it| self.reduce(it, elements)).collect();
                reference::reduce(self.format, self.op, self.accumulate, &parts)
            }
        }
    }

    /// Whether a floating-point sum is as near the true one as rounding each step would leave it.
    /// Nothing else depends on order, and a sum that may overflow on the way has no bound.
    fn is_within_bound(&self, actual: u64, elements: &[u64]) -> bool {
        let (fraction_bits, largest) = match self.format {
            _ if self.op != Op::Sum => return false,
            Type::E5M2 => (2, 57344.0),
            Type::E4M3 => (3, 448.0),
            Type::BF16 => (7, 3.38e38),
            Type::F16 => (10, 65504.0),
            Type::F32 => (23, f32::MAX.into()),
            Type::F64 => (52, f64::MAX),
            _ => return false,
        };
        let values = || elements.iter().map(|&element| self.format.to_f64(element));
        let magnitude: f64 = values().map(f64::abs).sum();
        let bound = magnitude * elements.len() as f64 / (1u64 << fraction_bits) as f64;
        let error = (self.format.to_f64(actual) - values().sum::<f64>()).abs();
        error <= bound || magnitude + bound > largest
    }
}
