//! A scoreboard for messages: each must arrive once, unchanged, at its destination, and after the
//! earlier ones from the same source to the same address.

use std::collections::VecDeque;

use hashbrown::HashMap;
use nvlsim_link_layer::Packet;
use nvlsim_rtl_model::Time;

/// Only the first few findings are kept in words. All are counted.
const MAX_FINDINGS: usize = 8;

/// Source, destination and address: the messages that must keep their order.
type Stream = (u16, u16, u64);

/// Holds each message from its sending to its delivery, so its size follows what is in flight.
#[derive(Debug, Default)]
pub struct Scoreboard {
    in_flight: HashMap<Stream, VecDeque<Packet>>,
    checked: u64,
    wrong: u64,
    findings: Vec<String>,
}

fn stream(message: &Packet) -> Stream {
    (message.source(), message.destination(), message.address)
}

fn describe(message: &Packet) -> String {
    let (source, destination) = (message.source(), message.destination());
    let (address, tag) = (message.address, message.tag());
    format!(
        "the message from gpu{source} to gpu{destination} for address {address:#x} with tag {tag}"
    )
}

impl Scoreboard {
    /// Notes that `message` was sent.
    pub fn sent(&mut self, message: Packet) {
        self.in_flight.entry(stream(&message)).or_default().push_back(message);
    }

    /// Checks a message that reached GPU `at`.
    pub fn delivered(&mut self, time: Time, at: u16, message: &Packet) {
        self.checked += 1;
        let problem = match self.take(message) {
            None => "was delivered twice, or never sent".to_owned(),
            Some(_) if at != message.destination() => format!("was delivered to gpu{at}"),
            Some((_, sent)) if sent != *message => {
                format!("was corrupted: {}", difference(&sent, message))
            }
            Some((0, _)) => return,
            Some((earlier, _)) => format!("overtook {earlier} sent before it"),
        };
        self.note(|| format!("at {time}, {} {problem}", describe(message)));
    }

    /// Counts whatever is still in flight as lost. Call it once the fabric has drained.
    pub fn finish(&mut self) {
        let mut lost: Vec<Packet> = self.in_flight.drain().flat_map(|(_, queue)| queue).collect();
        lost.sort_by_key(|message| (message.created(), stream(message), message.tag()));
        for message in lost {
            self.checked += 1;
            self.note(|| format!("{} was lost", describe(&message)));
        }
    }

    /// The number of messages compared.
    pub fn checked(&self) -> u64 {
        self.checked
    }

    /// How many of them were wrong.
    pub fn wrong(&self) -> u64 {
        self.wrong
    }

    /// The first few of those, in words.
    pub fn findings(&self) -> &[String] {
        &self.findings
    }

    /// Removes the message that `delivered` claims to be, with the number still ahead of it.
    fn take(&mut self, delivered: &Packet) -> Option<(usize, Packet)> {
        let queue = self.in_flight.get_mut(&stream(delivered))?;
        let place = queue.iter().position(|sent| {
            (sent.tag(), sent.created()) == (delivered.tag(), delivered.created())
        })?;
        let sent = queue.remove(place)?;
        if queue.is_empty() {
            self.in_flight.remove(&stream(delivered));
        }
        Some((place, sent))
    }

    fn note(&mut self, finding: impl FnOnce() -> String) {
        self.wrong += 1;
        if self.findings.len() < MAX_FINDINGS {
            self.findings.push(finding());
        }
    }
}

fn difference(sent: &Packet, delivered: &Packet) -> String {
    let [before, after] = [sent, delivered]
        .map(|packet| packet.payload.as_ref().map_or(&[][..], |data| data.bytes()));
    match before.iter().zip(after).position(|(before, after)| before != after) {
        Some(byte) => format!("byte {byte} is {:#04x}, and was {:#04x}", after[byte], before[byte]),
        None => "its header differs".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_link_layer::{Command, Format};

    use super::*;

    fn message(tag: u16, address: u64) -> Packet {
        Format::new(16).packet(Command::Message, address, 0).tagged(tag).to(1)
    }

    #[test]
    fn order_matters_only_within_an_address() {
        let mut scoreboard = Scoreboard::default();
        [message(0, 0), message(1, 256), message(2, 0)]
            .into_iter()
            .for_each(|sent| scoreboard.sent(sent));
        scoreboard.delivered(Time::ZERO, 1, &message(1, 256));
        assert_eq!(scoreboard.wrong(), 0);
        scoreboard.delivered(Time::ZERO, 1, &message(2, 0));
        scoreboard.delivered(Time::ZERO, 5, &message(0, 0));
        scoreboard.finish();
        assert_eq!((scoreboard.checked(), scoreboard.wrong()), (3, 2));
        assert!(scoreboard.findings()[0].ends_with("overtook 1 sent before it"));
        assert!(scoreboard.findings()[1].ends_with("was delivered to gpu5"));
    }
}
