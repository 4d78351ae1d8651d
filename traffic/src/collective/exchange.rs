//! Exchanges: a message of its own size from each rank to each. Sends, uneven all-to-alls, gathers,
//! scatters, and the dispatch and combine of a mixture of experts are all such.

use std::sync::Arc;

use nvlsim_rtl_model::{Element, Op, Rate, Reduction, Time};

use super::copy::{Copying, Mover};
use super::direct::Direct;
use super::experts::Queues;
use super::{Algorithm, Kind, Library, Operation, Outline, Path, Plan, Protocol, Schedule, Sizes};
use crate::{GpuParams, Program, Step};

/// What an expert-parallel kernel moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tokens {
    /// One token's values, and their scales if it has any.
    pub bytes: u64,
    /// The experts whose weights go with each token, and in a dispatch their numbers. With 0, an
    /// earlier dispatch's routing is used again, as in a backward pass and in DeepEP's benchmark.
    pub top_k: u16,
}

impl Tokens {
    /// Tokens of `bytes`, each routed to `top_k` experts.
    pub fn new(bytes: u64, top_k: u16) -> Self {
        Self { bytes, top_k }
    }
}

/// The kernel that runs an exchange.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Flavour {
    /// NCCL's sends and receives, in one group call.
    #[default]
    SendRecv,
    /// Tokens to their experts' ranks, as DeepEP sends them within a node.
    Dispatch(Tokens),
    /// The experts' results back again.
    Combine(Tokens),
    /// No kernel: a DMA engine, which asks at this rate, copies the first rank's message to the second.
    Copy(Mover, Rate),
}

impl Flavour {
    /// Its name in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::SendRecv => "exchange",
            Self::Dispatch(_) => "dispatch",
            Self::Combine(_) => "combine",
            Self::Copy(..) => "copy",
        }
    }
}

/// An exchange, and everything that its kernel works from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exchange {
    /// The GPU of each rank.
    pub gpus: Vec<u16>,
    /// What each rank sends to each.
    pub sizes: Sizes,
    /// With which kernel.
    pub flavour: Flavour,
    /// With which protocol. An expert-parallel kernel has only [`Protocol::Simple`].
    pub protocol: Protocol,
    /// The library that runs it.
    pub library: Library,
    /// The GPUs that run it.
    pub gpu: GpuParams,
}

impl Exchange {
    /// An exchange under the Simple protocol.
    ///
    /// # Panics
    ///
    /// If there is not one GPU for each rank of `sizes`.
    pub fn new(
        gpus: Vec<u16>,
        sizes: Sizes,
        flavour: Flavour,
        library: Library,
        gpu: GpuParams,
    ) -> Self {
        assert_eq!(gpus.len() as u64, sizes.ranks(), "each rank has a GPU");
        Self { gpus, sizes, flavour, protocol: Protocol::Simple, library, gpu }
    }

    /// The rank of `gpu`, if it takes part.
    pub fn rank_of(&self, gpu: u16) -> Option<u16> {
        self.gpus.iter().position(|&it| it == gpu).map(|rank| rank as u16)
    }

    /// The all-to-all in which every message is as long as its longest.
    fn padded(&self) -> Schedule {
        let (bytes, reduction) =
            (self.sizes.longest() * self.sizes.ranks(), Reduction::new(Element::U8, Op::Sum));
        let operation = Operation::new(Kind::AllToAll, self.gpus.clone(), bytes, reduction);
        let how = (Algorithm::Direct, self.protocol);
        Schedule::new(operation, how, self.library.clone(), self.gpu.clone())
    }

    fn plan(&self) -> Arc<dyn Plan> {
        match self.flavour {
            Flavour::SendRecv => Arc::new(Direct::exchanging(self.padded(), &self.sizes)),
            Flavour::Dispatch(tokens) => Arc::new(Queues::dispatch(self, tokens)),
            Flavour::Combine(tokens) => Arc::new(Queues::combine(self, tokens)),
            Flavour::Copy(mover, pace) => Arc::new(Copying::new(self, mover, pace)),
        }
    }

    /// The programs of the workers of `gpu`, each of which begins with the delay [`Self::start`].
    /// Those that reach other GPUs come first. A rank with nothing to do is only launched.
    pub fn programs(&self, gpu: u16) -> Vec<Program> {
        let Some(rank) = self.rank_of(gpu) else { return Vec::new() };
        let plan = self.plan();
        let start = std::iter::once(Step::Delay(self.library.launch + plan.setup()));
        let programs = plan.programs(rank);
        if programs.is_empty() {
            return vec![Box::new(start)];
        }
        programs.into_iter().map(|steps| Box::new(start.clone().chain(steps)) as Program).collect()
    }

    /// From the call to the first step.
    pub fn start(&self) -> Time {
        self.library.launch + self.plan().setup()
    }

    /// For each rank, the other GPUs that it passes data or a barrier's flags to.
    pub fn receivers(&self) -> Vec<Vec<u16>> {
        let (plan, gpu_of) = (self.plan(), |rank: u16| self.gpus[usize::from(rank)]);
        let of = |rank| plan.receivers(rank).into_iter().map(gpu_of).collect();
        (0..self.gpus.len() as u16).map(of).collect()
    }

    /// Its microseconds by the cost model, which only serves to choose how to run it.
    pub fn estimate(&self, path: &Path) -> f64 {
        let plan = self.plan();
        (self.library.launch + plan.setup()).as_us() + plan.estimate(path)
    }

    /// What it asks of the fabric.
    pub fn outline(&self) -> Outline {
        Outline { repeats: Default::default(), ..self.plan().outline() }
    }

    /// What an expert-parallel kernel moves of a message in a round, and its tokens' size.
    pub fn round_bytes(&self) -> Option<(u64, u64)> {
        let experts = &self.library.experts;
        let (chunk, token) = match self.flavour {
            Flavour::SendRecv | Flavour::Copy(..) => return None,
            Flavour::Dispatch(tokens) => (experts.dispatch_tokens, tokens.bytes.max(1)),
            Flavour::Combine(tokens) => (experts.combine_tokens, tokens.bytes.max(1)),
        };
        Some((token.saturating_mul(u64::from(experts.sms / 2) * chunk), token))
    }

    /// Its size in results, which is what the mean rank receives, from itself too. That is how
    /// nccl-tests counts an all-to-all, and DeepEP a dispatch or a combine. A send's is its message.
    pub fn size_bytes(&self) -> u64 {
        let total: u64 = self.sizes.bytes().iter().sum();
        total / self.sharers()
    }

    /// The ranks over which results spread its data: one for a send or a copy, and else all.
    pub fn sharers(&self) -> u64 {
        let is_one = self.sizes.is_send() || matches!(self.flavour, Flavour::Copy(..));
        if is_one { 1 } else { self.sizes.ranks() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_send_has_few_workers_at_any_size() {
        let workers = |bytes| {
            let (sizes, library) = (Sizes::send(bytes), Library::default());
            let send =
                Exchange::new(vec![5, 2], sizes, Flavour::SendRecv, library, GpuParams::default());
            [5, 2, 0].map(|gpu| send.programs(gpu).len())
        };
        assert_eq!([0, 1, 64 << 10].map(workers), [[1, 1, 0]; 3]);
        assert_eq!([1 << 20, 3 << 30, 64 << 30].map(workers), [[4, 4, 0]; 3]);
    }
}
