//! The library's parameters, and which of them a collective does not use.

use nvlsim_link_layer::Command;
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::GpuParams;
use nvlsim_traffic::collective::{Algorithm, Experts, Library, Pace, Protocol};

use super::Collective;
use super::exchange::EXPERTS_KEYS;
use crate::config::Reasons;
use crate::keys::collective::{
    DirectKeys, ExpertsKeys, LibraryKeys, Ll128Keys, LlKeys, NetworkKeys, NvlsKeys, SimpleKeys,
};

/// The library's parameters. Those of its workers go into `gpu`.
pub(in crate::config) fn library(
    settings: &Settings,
    gpu: &mut GpuParams,
) -> Result<Library, Error> {
    macro_rules! pace {
        ($keys:ty) => {{
            let keys = <$keys>::read(settings)?;
            Pace::new(keys.setup, keys.sync, keys.rate, keys.slot_bytes)
        }};
    }
    let keys = LibraryKeys::read(settings)?;
    if !keys.slots.is_multiple_of(8) {
        let remedy = format!("use {}", keys.slots.next_multiple_of(8));
        return Err(settings.error(&["collective.slots"], "is not a multiple of 8", remedy));
    }
    gpu.burst_bytes = keys.burst_bytes;
    let mut library = Library::default();
    library.launch = keys.launch;
    (library.ll, library.ll128, library.simple) =
        (pace!(LlKeys), pace!(Ll128Keys), pace!(SimpleKeys));
    (library.direct, library.nvls) = (pace!(DirectKeys), pace!(NvlsKeys));
    library.forward_rate = SimpleKeys::read(settings)?.forward_rate;
    library.fence = DirectKeys::read(settings)?.fence;
    library.channels = keys.channels;
    library.direct_channels = keys.direct_channels;
    library.nvls_channels = keys.nvls_channels;
    library.channel_min_bytes = keys.channel_min_bytes;
    library.slots = keys.slots;
    library.pulls = keys.pulls;
    library.load_bytes = keys.load_bytes;
    library.tree_chain = keys.tree_chain;
    let network = NetworkKeys::read(settings)?;
    (library.nic_channels, library.network_slot_bytes) = (network.channels, network.slot_bytes);
    gpu.network.iter_mut().for_each(|it| it.proxy = network.proxy);
    library.experts = experts(settings)?;
    Ok(library)
}

fn experts(settings: &Settings) -> Result<Experts, Error> {
    let keys = ExpertsKeys::read(settings)?;
    if !keys.sms.is_multiple_of(2) {
        let remedy = format!("use {} or {}", keys.sms - 1, keys.sms + 1);
        return Err(settings.error(&["collective.experts.sms"], "is not even", remedy));
    }
    for (key, tokens) in [
        ("collective.experts.dispatch_tokens", keys.dispatch_tokens),
        ("collective.experts.combine_tokens", keys.combine_tokens),
    ] {
        if tokens > keys.queue_tokens {
            return Err(settings.error(
                &[key, "collective.experts.queue_tokens"],
                format!("a chunk of {tokens} tokens does not fit a queue of {}", keys.queue_tokens),
                "shorten the chunk or lengthen the queue",
            ));
        }
    }
    let mut experts = Experts::default();
    (experts.sms, experts.queue_tokens) = (keys.sms, keys.queue_tokens);
    (experts.dispatch_tokens, experts.combine_tokens) = (keys.dispatch_tokens, keys.combine_tokens);
    (experts.rate, experts.fence) = (keys.rate, keys.fence);
    Ok(experts)
}

pub(in crate::config) fn irrelevant(reasons: &mut Reasons, collective: &Collective, check: bool) {
    let (schedule, kind) = (&collective.schedule, collective.operation().kind);
    let mut unless = |applies: bool, key: &str, reason| {
        if !applies {
            reasons.add(&[key], reason);
        }
    };
    let makes_up_operands = check && collective.inputs.is_none() && kind.reduces();
    unless(makes_up_operands, "workload.data", "this run makes up no values to reduce");
    unless(kind.reduces(), "workload.op", "this collective only moves data");
    unless(kind.has_root(), "workload.root", "this collective has no root");

    // A setting of what the cost model passed over may be why it did.
    let [any_algorithm, any_protocol] = collective.is_automatic;
    let may_use =
        |it: Algorithm| schedule.algorithm == it || (any_algorithm && it.is_automatic_for(kind));
    let (rings, direct) =
        (may_use(Algorithm::Ring) || may_use(Algorithm::Tree), may_use(Algorithm::Direct));
    let speaks = |it| (rings || direct) && (any_protocol || schedule.protocol == it);
    let (other_algorithm, other_protocol) =
        ("it belongs to another algorithm", "it belongs to another algorithm or protocol");
    unless(
        any_protocol && (rings || direct),
        "collective.protocols",
        "there is no protocol to choose",
    );
    unless(speaks(Protocol::Ll), "collective.ll", other_protocol);
    unless(speaks(Protocol::Ll128), "collective.ll128", other_protocol);
    unless(speaks(Protocol::Simple) && rings, "collective.simple", other_protocol);
    unless(speaks(Protocol::Simple) && direct, "collective.direct", other_protocol);
    unless(
        speaks(Protocol::Simple) && (may_use(Algorithm::Ring) || direct && !kind.reduces()),
        "collective.pulls",
        other_protocol,
    );
    unless(rings, "collective.channels", other_algorithm);
    unless(direct, "collective.direct_channels", other_algorithm);
    unless(may_use(Algorithm::Tree), "collective.tree_chain", other_algorithm);
    unless(may_use(Algorithm::Nvls), "collective.nvls", other_algorithm);
    unless(may_use(Algorithm::Nvls), "collective.nvls_channels", other_algorithm);
    let (crosses, one_node) = (schedule.nodes.are_several(), "its ranks are in one node");
    unless(crosses, "collective.network", one_node);
    unless(!crosses || rings, "collective.network.channels", other_algorithm);
    let sends = speaks(Protocol::Simple) && direct;
    unless(!crosses || sends, "collective.network.slot_bytes", other_protocol);
    for key in ["collective.direct.slot_bytes", "collective.pulls", "collective.tree_chain"] {
        unless(!crosses, key, "its ranks are in several nodes");
    }
    let may_pull = schedule.library.pulls && speaks(Protocol::Simple);
    let loads = schedule.outline().commands.contains(&Command::Read)
        || (may_use(Algorithm::Nvls) && kind.reduces())
        || (may_pull && (any_algorithm || any_protocol));
    unless(loads, "collective.load_bytes", "this collective loads nothing from other GPUs");
    reasons.add(&EXPERTS_KEYS, "this collective is no dispatch or combine");
}
