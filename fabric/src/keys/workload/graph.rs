//! The keys of a graph that is written in the scenario: its groups and its ops.

use nvlsim_link_layer::MAX_NODES;
use nvlsim_rtl_model::{Element, Op, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Kind, Refusal, Value, section};
use nvlsim_traffic::collective::{Kind as Collective, Scaling};
use nvlsim_workload::{Endpoint, Graph};
use serde_json::{Value as Json, json};

use super::memories::Memory;
use super::{GpuList, GpuNumber};
use crate::keys::collective::{MAX_MESSAGE_BYTES, kind, op};
use crate::keys::element;

/// One name, or a list of them.
struct Names;

impl Kind for Names {
    type Output = Vec<String>;

    fn accepts(&self) -> String {
        "an op's name, or a list of names".into()
    }

    fn schema(&self) -> Json {
        json!({ "anyOf": [text().schema(), list(text()).schema()] })
    }

    fn read(&self, value: &Value) -> Result<Vec<String>, Refusal> {
        match value {
            Value::List(_) => list(text()).read(value),
            one => Ok(vec![text().read(one)?]),
        }
    }
}

/// What moves an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kernel {
    Nccl,
    Dispatch,
    Combine,
}

fn kernel() -> impl Kind<Output = Kernel> {
    one_of(
        &[("nccl", Kernel::Nccl), ("dispatch", Kernel::Dispatch), ("combine", Kernel::Combine)],
        &[],
    )
}

section! {
    pub(crate) struct GroupKeys in "group" {
        /// Its name in ops and in results. `all` is built in.
        name: String = text(), required;
        /// The GPU of each rank.
        gpus: Vec<u16> = GpuList, required;
    }

    pub(crate) struct OpKeys in "op" {
        /// Its name in `after` and in results. Left out: it is reported by what it does.
        name: Option<String> = text(), optional;
        /// The ops that end before it starts. Left out: it is ready at the start.
        after: Option<Vec<String>> = Names, optional;
        /// How many times it is done, each after the last.
        repeat: usize = count(1..=Graph::MAX_OPS), default "1";
        /// It holds a stream of each GPU of its group for this long.
        compute: Option<Time> = time(Time::ZERO..=Time::HORIZON), optional;
        /// It takes this long and holds nothing, as the host's work does.
        delay: Option<Time> = time(Time::ZERO..=Time::HORIZON), optional;
        /// It is this collective, on its group.
        collective: Option<Collective> = kind(), optional;
        /// It sends from one GPU to another, as in `[0, 4]`.
        send: Option<Vec<u16>> = list(GpuNumber), optional;
        /// It is an uneven all-to-all on its group: a row for each sender, with the size for each receiver.
        exchange: Option<Vec<Vec<u64>>> = list(list(bytes(0..=MAX_MESSAGE_BYTES))), optional;
        /// It [copies](memory.md#copies-in-a-graph) from a GPU or a device to another, as in `["cpu0", 0]`.
        copy: Option<Vec<Endpoint>> = list(Memory), optional;
        /// The [kernel](collectives.md#exchanges) of an `exchange`. Left out: `nccl`.
        kernel: Option<Kernel> = kernel(), optional;
        /// The size of a token of a `dispatch` or a `combine`, with any scales.
        token_bytes: Option<u64> = bytes(1..=16 << 20), optional;
        /// The experts whose numbers and weights go with each such token. Left out: 0, for an earlier routing used again.
        top_k: Option<u16> = count(0..=256), optional;
        /// The group of a `compute`, a `collective` or an `exchange`. Left out: `all`.
        group: Option<String> = text(), optional;
        /// The stream of a `compute`. Left out: 0.
        stream: Option<u16> = count(..), optional;
        /// The size of a `send` or a `copy`, or of a `collective` as nccl-tests counts it. Left out: `workload.size`.
        size: Option<u64> = bytes(0..=MAX_MESSAGE_BYTES), optional;
        /// The elements of a `collective`. Left out: `workload.dtype`.
        dtype: Option<Element> = element(), optional;
        /// The operation of a `collective` that reduces. Left out: `workload.op`.
        op: Option<(Op, Option<Scaling>)> = op(), optional;
        /// The rank that broadcasts, or that gets the result of a reduce. Left out: 0.
        root: Option<u16> = count(0..MAX_NODES as u16), optional;
    }
}
