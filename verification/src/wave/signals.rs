//! The signals of a site: their names and widths.

use nvlsim_fabric::Site;
use nvlsim_link_layer::{MAX_NODES, MAX_VCS, TAGS};

/// A signal of a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Signal {
    State,
    Lanes,
    Valid,
    Kind,
    Flit,
    Sent(Field),
    Sequence,
    Replayed,
    Ack,
    CreditVc,
    CreditCount,
    Stall,
    Oldest,
    Resend,
    Next,
    ReplayFlits,
    Replays,
    Credits(u8),
    PoolCredits,
    Packets,
    Received(Field),
    Expected,
    Hunting,
    CrcErrors,
    Duplicates,
    Buffered(u8),
    Grant,
    GrantInput,
    GrantVc,
    Grants,
    Entries,
    SramBytes,
    Waiting,
    Full,
}

/// A field of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Field {
    Command,
    Source,
    Destination,
    Vc,
    Tag,
    Address,
    Length,
    Flits,
}

const VC_BITS: u32 = MAX_VCS.ilog2();
const COUNT_BITS: u32 = 32;

pub(super) const FIELDS: [(Field, &str, u32); 8] = [
    (Field::Command, "command", 5),
    (Field::Source, "source", MAX_NODES.ilog2()),
    (Field::Destination, "destination", MAX_NODES.ilog2()),
    (Field::Vc, "vc", VC_BITS),
    (Field::Tag, "tag", TAGS.ilog2()),
    (Field::Address, "address", 64),
    (Field::Length, "length", 16),
    (Field::Flits, "flits", 16),
];

/// Each signal of `site` with its path there and its width. Those of one scope are together.
pub(super) fn of(site: &Site<'_>) -> Vec<(Signal, String, u32)> {
    use Signal::*;
    let (sequence, vcs) = (site.params.sequence_bits, 0..site.params.vcs as u8);
    let mut all = Vec::new();
    let mut add = |signal, name: &str, width| all.push((signal, name.to_owned(), width));
    add(State, "state", 4);
    add(Lanes, "lanes", site.params.phy.lanes);

    add(Valid, "tx.valid", 1);
    add(Kind, "tx.kind", 3);
    add(Flit, "tx.flit", site.params.flit_bytes * 8);
    for (field, name, width) in FIELDS {
        add(Sent(field), &format!("tx.{name}"), width);
    }
    add(Sequence, "tx.sequence", sequence);
    add(Replayed, "tx.replayed", 1);
    add(Ack, "tx.ack", sequence);
    add(CreditVc, "tx.credit_vc", VC_BITS);
    add(CreditCount, "tx.credit_count", COUNT_BITS);
    add(Stall, "tx.stall", 2);
    add(Oldest, "tx.replay.oldest", sequence);
    add(Resend, "tx.replay.resend", sequence);
    add(Next, "tx.replay.next", sequence);
    add(ReplayFlits, "tx.replay.flits", COUNT_BITS);
    add(Replays, "tx.replay.starts", COUNT_BITS);
    vcs.clone().for_each(|vc| add(Credits(vc), &format!("tx.credits.vc{vc}"), COUNT_BITS));
    if site.far_buffers.shared_flits > 0 {
        add(PoolCredits, "tx.credits.pool", COUNT_BITS);
    }

    add(Packets, "rx.packets", COUNT_BITS);
    for (field, name, width) in FIELDS {
        add(Received(field), &format!("rx.{name}"), width);
    }
    add(Expected, "rx.expected", sequence);
    add(Hunting, "rx.hunting", 1);
    add(CrcErrors, "rx.crc_errors", COUNT_BITS);
    add(Duplicates, "rx.duplicates", COUNT_BITS);
    vcs.for_each(|vc| add(Buffered(vc), &format!("rx.buffer.vc{vc}"), COUNT_BITS));

    if site.is_on_switch {
        add(Grant, "crossbar.grant", 1);
        add(GrantInput, "crossbar.input", 16);
        add(GrantVc, "crossbar.vc", VC_BITS);
        add(Grants, "crossbar.grants", COUNT_BITS);
    }
    if site.has_engine {
        add(Entries, "reduction.entries", COUNT_BITS);
        add(SramBytes, "reduction.sram_bytes", 64);
        add(Waiting, "reduction.waiting", COUNT_BITS);
        add(Full, "reduction.full", 1);
    }
    all
}
