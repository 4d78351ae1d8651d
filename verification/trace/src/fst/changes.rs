//! One block of value changes: the first values, a packed list of changes for each signal, an
//! index of those lists, and the times that they refer to.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::bytes::{self, Bytes};
use super::{Block, Source};
use crate::error::Error;
use crate::logic::Logic;
use crate::waveform::Watcher;

pub(super) const PLAIN: u8 = 1;
pub(super) const ALIASED: u8 = 5;
pub(super) const ALIASED_SIGNED: u8 = 8;

/// The parts of a block that the watched signals need, unpacked.
pub(super) struct Changes {
    start: u64,
    end: u64,
    /// Every signal's value at the start, if that was asked for.
    first_values: Option<Vec<u8>>,
    lists: Vec<(usize, Vec<u8>)>,
    time_steps: Vec<u8>,
    times: u64,
}

/// Where a signal's changes are.
#[derive(Clone)]
enum List {
    None,
    At(Range<u64>),
    SameAs(usize),
}

impl Changes {
    /// `None` if the block is damaged.
    pub fn read(
        source: &mut Source,
        block: &Block,
        signals: usize,
        watched: &[usize],
        is_first: bool,
    ) -> Option<Self> {
        let Range { start: top, end: bottom } = block.body;
        let mut read = |from: u64, length: u64| {
            let range = from..from.checked_add(length)?;
            (top <= from && range.end <= bottom).then(|| source.read(range))?
        };
        let head = read(top, (bottom - top).min(64))?;
        let mut rest = Bytes(&head);
        let (start, end, _memory) = (rest.word()?, rest.word()?, rest.word()?);
        let (length, packed, _signals) = (rest.varint()?, rest.varint()?, rest.varint()?);
        let at = top + (head.len() - rest.0.len()) as u64;
        let first_values =
            if is_first { Some(bytes::table(read(at, packed)?, length)?) } else { None };

        let at = at.checked_add(packed)?;
        let head = read(at, 11)?;
        let mut rest = Bytes(&head);
        let listed = usize::try_from(rest.varint()?).ok().filter(|&listed| listed <= signals)?;
        let base = at + (head.len() - rest.0.len()) as u64;
        let unpack = match rest.byte()? {
            b'4' => bytes::lz4,
            b'F' => bytes::fastlz,
            b'Z' | b'!' => bytes::zlib,
            _ => return None,
        };

        let tail = read(bottom.checked_sub(24)?, 24)?;
        let mut rest = Bytes(&tail);
        let (length, packed, times) = (rest.word()?, rest.word()?, rest.word()?);
        let at = (bottom - 24).checked_sub(packed)?;
        let time_steps = bytes::table(read(at, packed)?, length)?;

        let length = Bytes(&read(at.checked_sub(8)?, 8)?).word()?;
        let at = (at - 8).checked_sub(length)?;
        let index = index(&read(at, length)?, block.kind, listed, base..at)?;
        let mut lists = Vec::new();
        for &signal in watched {
            let list = match index.get(signal) {
                None | Some(List::None) => continue,
                Some(List::SameAs(other)) => index.get(*other)?,
                Some(list) => list,
            };
            let List::At(range) = list else { return None };
            let stored = read(range.start, range.end.checked_sub(range.start)?)?;
            let mut stored = Bytes(&stored);
            let list = match stored.varint()? {
                0 => stored.0.to_vec(),
                length => unpack(stored.0, length)?,
            };
            lists.push((signal, list));
        }
        Some(Self { start, end, first_values, lists, time_steps, times })
    }

    /// Tells `watcher` of the changes in order of time. `advance` moves it on to a time.
    pub fn play<W: Watcher>(
        &self,
        widths: &[usize],
        watcher: &mut W,
        mut advance: impl FnMut(&mut W, u64) -> Result<(), Error>,
        damaged: impl Fn() -> Error,
    ) -> Result<(), Error> {
        if let Some(values) = &self.first_values {
            advance(watcher, self.start)?;
            let mut values = Bytes(values);
            for (signal, &width) in widths.iter().enumerate() {
                let digits = values.take(width).ok_or_else(&damaged)?;
                if let Some(value) = watcher.value(signal) {
                    value.set_digits(digits).ok_or_else(&damaged)?;
                }
            }
        }
        let mut lists: Vec<_> = self.lists.iter().map(|(_, list)| Bytes(list)).collect();
        // The number of the time of each list's next change.
        let next = |list: usize, rest: Bytes, now: u64| {
            let steps = steps(rest, widths[self.lists[list].0]);
            steps.and_then(|steps| now.checked_add(steps)).map(|due| Reverse((due, list)))
        };
        let mut due = BinaryHeap::new();
        for (list, &rest) in lists.iter().enumerate().filter(|(_, rest)| !rest.0.is_empty()) {
            due.push(next(list, rest, 0).ok_or_else(&damaged)?);
        }
        let (mut time_steps, mut time) = (Bytes(&self.time_steps), 0_u64);
        for now in 0..self.times {
            let later = time_steps.varint().and_then(|step| time.checked_add(step));
            time = later.filter(|&time| time <= self.end).ok_or_else(&damaged)?;
            advance(watcher, time)?;
            while let Some(&Reverse((_, list))) = due.peek().filter(|first| first.0.0 == now) {
                due.pop();
                let value = watcher.value(self.lists[list].0);
                value.and_then(|value| change(&mut lists[list], value)).ok_or_else(&damaged)?;
                if !lists[list].0.is_empty() {
                    due.push(next(list, lists[list], now).ok_or_else(&damaged)?);
                }
            }
        }
        (due.is_empty() && time_steps.0.is_empty()).then_some(()).ok_or_else(damaged)
    }
}

/// How many times lie between a list's last change and its next.
fn steps(mut list: Bytes, width: usize) -> Option<u64> {
    let code = list.varint()?;
    Some(if width == 1 { code >> (2 << (code & 1)) } else { code >> 1 })
}

/// Takes a list's next change. Bit 0 of its code says that it has more than zeros and ones.
fn change(list: &mut Bytes, value: &mut Logic) -> Option<()> {
    let code = list.varint()? as usize;
    match (value.width(), code & 1) {
        (1, 0) => value.set_digits(&[b"01"[code >> 1 & 1]]),
        (1, _) => value.set_digits(&[b"xzhuwl-?"[code >> 1 & 7]]),
        (width, 0) => list.take(width.div_ceil(8)).map(|bytes| value.set_packed(bytes)),
        (width, _) => value.set_digits(list.take(width)?),
    }
}

/// Decodes the index of `signals` lists, which fill `span` of the file after its first byte.
fn index(coded: &[u8], kind: u8, signals: usize, span: Range<u64>) -> Option<Vec<List>> {
    let (mut coded, mut lists) = (Bytes(coded), Vec::new());
    let (mut at, mut last, mut alias) = (span.start, None, None);
    while let Some(&first) = coded.0.first() {
        // Above zero, how far the list is from the last; below, the signal whose list it shares;
        // zero for the same signal again.
        let step = match (first & 1, kind) {
            (1, ALIASED_SIGNED) => coded.signed_varint()? >> 1,
            (1, _) => (coded.varint()? >> 1).cast_signed(),
            _ => match coded.varint()? >> 1 {
                0 if kind != ALIASED_SIGNED => -i64::try_from(coded.varint()?).ok()?,
                unchanged if unchanged <= signals.checked_sub(lists.len())? as u64 => {
                    lists.resize(lists.len() + unchanged as usize, List::None);
                    continue;
                }
                _ => return None,
            },
        };
        if step > 0 {
            at = at.checked_add(step.unsigned_abs()).filter(|&at| at < span.end)?;
            if let Some(List::At(range)) = last.replace(lists.len()).map(|last| &mut lists[last]) {
                range.end = at;
            }
            lists.push(List::At(at..span.end));
        } else {
            alias = step.unsigned_abs().checked_sub(1).or(alias);
            lists.push(List::SameAs(usize::try_from(alias?).ok()?));
        }
    }
    (lists.len() == signals).then_some(lists)
}
