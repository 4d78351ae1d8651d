//! The two messages of NCCL's log that matter, found among whatever else a job prints.

use nvlsim_rtl_model::{Element, Op};
use nvlsim_traffic::collective::{Kind, Scaling};

use crate::trace::Error;
use crate::trace::recording::{self, MAX_RANKS, Pattern, Size};

/// Stands before each message, after `host:pid:tid [device]`.
pub(super) const MARK: &str = "NCCL INFO";

/// Who printed a message.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Process {
    pub host: String,
    pub pid: u64,
}

/// The process and the device in the text before [`MARK`], where launchers put their own prefixes.
pub(super) fn speaker(before: &str) -> Option<(Process, i64)> {
    let (before, device) = before.trim_end().strip_suffix(']')?.rsplit_once('[')?;
    let mut fields = before.trim_end().rsplitn(3, ':');
    let (_thread, pid, host) = (fields.next()?, fields.next()?, fields.next()?);
    // A colour code ends in `m`, which would pass for a part of the name.
    let host =
        host.rsplit_once('\x1b').and_then(|(_, it)| it.split_once('m')).map_or(host, |it| it.1);
    let host = host.rsplit(|it: char| !it.is_ascii_alphanumeric() && !"-_.".contains(it)).next()?;
    Some((Process { host: format!("{host:.100}"), pid: pid.parse().ok()? }, device.parse().ok()?))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Collective(Pattern),
    Send,
    Receive,
}

/// A call of the library.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub name: &'static str,
    pub verb: Verb,
    pub op_count: u64,
    /// What `count` stands for, which is one rank's share of a collective that has blocks.
    pub bytes: u64,
    pub element: Element,
    pub op: (Op, Option<Scaling>),
    /// The root or the peer, as a rank of the communicator.
    pub root: u16,
}

/// A communicator has been made.
pub(super) struct Init<'a> {
    pub comm: u64,
    pub rank: u16,
    pub ranks: usize,
    pub device: Option<i64>,
    pub id: Option<&'a str>,
    /// The communicator that it was split from, and its colour.
    pub parent: Option<(u64, &'a str)>,
}

pub(super) enum Message<'a> {
    /// With its communicator's address and size.
    Call(Call, u64, Option<usize>),
    Init(Init<'a>),
    Other,
}

const VERBS: [(&str, Verb); 10] = [
    ("AllReduce", Verb::Collective(Pattern::Nccl(Kind::AllReduce))),
    ("AllGather", Verb::Collective(Pattern::Nccl(Kind::AllGather))),
    ("ReduceScatter", Verb::Collective(Pattern::Nccl(Kind::ReduceScatter))),
    ("Broadcast", Verb::Collective(Pattern::Nccl(Kind::Broadcast))),
    ("Reduce", Verb::Collective(Pattern::Nccl(Kind::Reduce))),
    ("AlltoAll", Verb::Collective(Pattern::Nccl(Kind::AllToAll))),
    ("Gather", Verb::Collective(Pattern::Gather)),
    ("Scatter", Verb::Collective(Pattern::Scatter)),
    ("Send", Verb::Send),
    ("Recv", Verb::Receive),
];

/// In the order of `ncclDataType_t`.
const ELEMENTS: [Element; 12] = {
    use Element::*;
    [I8, U8, I32, U32, I64, U64, F16, F32, F64, Bf16, E4M3, E5M2]
};

impl Call {
    pub fn size(&self) -> Size {
        match self.verb {
            Verb::Collective(Pattern::Nccl(kind)) if !kind.has_blocks() => Size::Whole(self.bytes),
            _ => Size::Block(self.bytes),
        }
    }
}

/// A message's words, in which a value follows its name.
struct Words<'a>(Vec<&'a str>);

impl<'a> Words<'a> {
    fn after(&self, name: &str) -> Option<&'a str> {
        self.0.array_windows().find(|[word, _]| *word == name).map(|[_, value]| *value)
    }

    fn number(&self, name: &str, radix: u32) -> Result<u64, Error> {
        let digits =
            self.after(name).map(|it| if radix == 16 { it.trim_start_matches("0x") } else { it });
        digits.and_then(|it| u64::from_str_radix(it, radix).ok()).ok_or_else(|| {
            let remedy =
                "if processes wrote over each other, log with NCCL_DEBUG_FILE=nccl.%h.%p.log";
            Error::new(format!("`{name}` is missing or is not a number"), remedy)
        })
    }
}

/// Reads the text after [`MARK`].
pub(super) fn message(text: &str) -> Result<Message<'_>, Error> {
    if !text.contains("opCount") && !text.contains("COMPLETE") {
        return Ok(Message::Other);
    }
    let words = Words(text.split_whitespace().take(64).collect());
    let ranks = |count: u64| match count as usize {
        0 => Err(Error::new("a communicator has no rank", "check the log")),
        count @ 1..=MAX_RANKS => Ok(count),
        _ => Err(recording::too_many_ranks()),
    };
    let rank = |name| recording::rank(words.number(name, 10)?.min(i64::MAX as u64) as i64);
    if words.after("Init").is_some_and(|it| it.starts_with("COMPLETE"))
        && words.after("comm").is_some()
    {
        let parent = words.after("parent").map(|_| words.number("parent", 16)).transpose()?;
        return Ok(Message::Init(Init {
            comm: words.number("comm", 16)?,
            rank: rank("rank")?,
            ranks: ranks(words.number("nranks", 10)?)?,
            device: words.after("cudaDev").and_then(|it| it.parse().ok()),
            id: words.after("commId"),
            parent: parent.map(|parent| (parent, words.after("color").unwrap_or(""))),
        }));
    }
    let [called, "opCount", ..] = words.0[..] else { return Ok(Message::Other) };
    let Some(called) = called.strip_suffix(':') else { return Ok(Message::Other) };
    let known = VERBS.iter().find(|(name, _)| name.eq_ignore_ascii_case(called));
    let Some(&(name, verb)) = known else {
        if words.after("sendbuff").is_none() {
            return Ok(Message::Other);
        }
        let remedy = "remove such lines to replay the rest";
        return Err(Error::new(
            format!("`{called:.40}` is not a call that can be replayed"),
            remedy,
        ));
    };
    let (count, datatype) = (words.number("count", 10)?, words.number("datatype", 10)?);
    let element = *ELEMENTS.get(datatype as usize).ok_or_else(|| {
        Error::new(format!("there is no datatype {datatype}"), "NCCL's are 0 to 11; check the log")
    })?;
    let op = match words.number("op", 10)? {
        1 => (Op::Prod, None),
        2 => (Op::Max, None),
        3 => (Op::Min, None),
        4 => (Op::Sum, Some(Scaling::Average)),
        // Above those are the sums that a program scales by its own factor.
        _ => (Op::Sum, None),
    };
    let (op_count, bytes) =
        (words.number("opCount", 16)?, count.saturating_mul(element.bytes() as u64));
    let size =
        words.0.iter().find_map(|it| it.strip_prefix("[nranks=")?.strip_suffix(']')?.parse().ok());
    let call = Call { name, verb, op_count, bytes, element, op, root: rank("root")? };
    Ok(Message::Call(call, words.number("comm", 16)?, size.map(ranks).transpose()?))
}
