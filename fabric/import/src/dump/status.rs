//! `nvidia-smi nvlink -s`: each GPU's name, and the rate of each of its links. `nvidia-smi -L` prints
//! the same names without links.

use std::collections::BTreeMap;

use super::{Found, add, digits, too_many_gpus};
use crate::text::quoted;
use crate::{Error, MAX_GPUS, MAX_LINKS};

/// No name of a GPU has more words.
const MAX_NAME_WORDS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    Inactive,
    /// With its rate in MB/s, which old drivers do not print.
    Active(Option<u32>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Device {
    pub(crate) name: String,
    pub(crate) links: BTreeMap<u32, Link>,
    /// Whether a message says that it has no active link.
    pub(crate) is_cut_off: bool,
}

/// The devices by their numbers.
pub(crate) type Status = BTreeMap<u16, Device>;

impl Device {
    /// The number and any rate of each active link.
    pub(crate) fn active(&self) -> impl Iterator<Item = (u32, Option<u32>)> {
        self.links.iter().filter_map(|(&number, link)| match *link {
            Link::Active(rate) => Some((number, rate)),
            Link::Inactive => None,
        })
    }

    pub(crate) fn live(&self) -> u32 {
        self.active().count() as u32
    }
}

#[derive(Default)]
pub(super) struct Reader {
    done: Vec<Found<Status>>,
    /// The line of the latest link, if no GPU has come since.
    last_link: Option<usize>,
}

const WHOLE: &str = "paste all that `nvidia-smi nvlink -s` prints";

/// The number in `GPU 3:` or `Link 3:`, and the words after it.
fn numbered<'a>(words: &'a [&'a str], noun: &str) -> Option<(u16, &'a [&'a str])> {
    words.windows(2).enumerate().find_map(|(at, pair)| {
        let word = pair[0].trim_start_matches(['#', '>', '`', '"']);
        let number =
            word.eq_ignore_ascii_case(noun).then(|| digits(pair[1].strip_suffix(':')?))??;
        Some((number, &words[at + 2..]))
    })
}

/// None for a line of another of `nvidia-smi nvlink`'s reports, such as its counters.
fn link(line: usize, words: &[&str]) -> Result<Option<Link>, Error> {
    let state = words[..words.len().min(2)].concat().to_ascii_lowercase();
    let refuse = || {
        let problem = format!("{} is not the state of a link", quoted(&words.join(" ")));
        Err(Error::at(line, problem, "a link has a rate, such as `25 GB/s`, or is `<inactive>`"))
    };
    if let Some((rate, _)) = state.split_once("gb/s") {
        return match rate.replace(',', ".").parse::<f64>() {
            Ok(0.0) => Ok(Some(Link::Inactive)),
            Ok(rate @ 1.0..=400.0) => Ok(Some(Link::Active(Some((rate * 1e3).round() as u32)))),
            _ => refuse(),
        };
    }
    match state.as_str() {
        _ if state.contains("inactive") => Ok(Some(Link::Inactive)),
        "active" | "<active>" => Ok(Some(Link::Active(None))),
        _ if words.len() > 1 && state.starts_with(char::is_alphabetic) => Ok(None),
        _ if state.starts_with("0000") && state.contains(':') => Ok(None),
        _ => refuse(),
    }
}

impl Reader {
    pub(super) fn take(&mut self, line: usize, words: &[&str]) -> Result<(), Error> {
        let has = |word: &str| words.iter().any(|it| it.eq_ignore_ascii_case(word));
        if let Some((number, rest)) = numbered(words, "GPU") {
            return self.add_device(line, number, rest);
        }
        let device = self.done.last_mut().and_then(|found| found.dump.values_mut().next_back());
        if let Some((number, rest)) = numbered(words, "Link") {
            let Some(link) = link(line, rest)? else { return Ok(()) };
            let Some(device) = device else {
                return Err(Error::at(line, "this link belongs to no `GPU N:` line", WHOLE));
            };
            if number >= MAX_LINKS.into() {
                let problem = format!("goes beyond the limit of {MAX_LINKS} links on a GPU");
                return Err(Error::at(line, problem, "check that this is the right file"));
            }
            if device.links.insert(number.into(), link).is_some() {
                return Err(Error::at(line, format!("its GPU already has a link {number}"), WHOLE));
            }
            self.last_link = Some(line);
        } else if has("NVLink") && (has("inactive") && has("all") || has("not") && has("support")) {
            device.into_iter().for_each(|device| device.is_cut_off = true);
        } else if let [word] = words
            && (word.starts_with("...") || word.starts_with('…'))
            && self.last_link == Some(line - 1)
        {
            return Err(Error::at(line, "some links or GPUs have been left out here", WHOLE));
        }
        Ok(())
    }

    fn add_device(&mut self, line: usize, number: u16, words: &[&str]) -> Result<(), Error> {
        if usize::from(number) >= MAX_GPUS {
            return Err(too_many_gpus(line));
        }
        let last = self.done.last().and_then(|found| found.dump.keys().next_back());
        if last.is_none_or(|&last| number <= last) {
            add(&mut self.done, Found { line, dump: Status::new() })?;
        }
        let name = words.iter().take(MAX_NAME_WORDS).take_while(|word| !word.starts_with('('));
        let name = name.copied().collect::<Vec<_>>().join(" ");
        if let Some(found) = self.done.last_mut() {
            found.dump.insert(number, Device { name, ..Device::default() });
        }
        self.last_link = None;
        Ok(())
    }

    /// The dumps that show links, and those that only list GPUs.
    pub(super) fn finish(self) -> Result<[Vec<Found<Status>>; 2], Error> {
        if let (Some(line), Some(found)) = (self.last_link, self.done.last()) {
            let mut devices = found.dump.iter().rev();
            if let (Some((number, last)), Some((_, before))) = (devices.next(), devices.next())
                && last.name == before.name
                && last.links.len() < before.links.len()
                && last.links.keys().zip(before.links.keys()).all(|(a, b)| a == b)
            {
                let (listed, all) = (last.links.len(), before.links.len());
                let problem = format!("the dump ends after {listed} of GPU {number}'s {all} links");
                return Err(Error::at(line, problem, WHOLE));
            }
        }
        let shows_links = |device: &Device| device.is_cut_off || !device.links.is_empty();
        let parted = self.done.into_iter().partition(|found| found.dump.values().any(shows_links));
        Ok(parted.into())
    }
}
