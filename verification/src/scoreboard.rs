//! A scoreboard for messages and unicast requests: each must arrive once, unchanged, at its
//! destination, and in the order that the spray promises.

use std::collections::VecDeque;

use hashbrown::HashMap;
use nvlsim_link_layer::{Command, Ordering, Packet};
use nvlsim_rtl_model::Time;

use crate::findings::Findings;

/// Source, destination and address: the packets that a spray may promise to keep in order.
type Stream = (u16, u16, u64);

/// Holds each packet from its sending to its delivery, so its size follows what is in flight.
#[derive(Debug, Default)]
pub struct Scoreboard {
    order: Ordering,
    /// Each packet with its place in the order of sending.
    in_flight: HashMap<Stream, VecDeque<(u64, Packet)>>,
    sent: u64,
    /// For each source, destination and class, the latest place that has been delivered.
    latest: HashMap<(u16, u16, bool), u64>,
    reordered: u64,
    pub(crate) findings: Findings,
}

fn stream(packet: &Packet) -> Stream {
    (packet.source(), packet.destination(), packet.address)
}

/// A message is seen as it arrives, and a request when it takes effect, which is later. So the order
/// of one is never compared with that of the other.
fn is_message(packet: &Packet) -> bool {
    packet.command() == Command::Message
}

fn describe(packet: &Packet) -> String {
    let (source, destination) = (packet.source(), packet.destination());
    let (address, tag) = (packet.address, packet.tag());
    match packet.command() {
        Command::Message => format!(
            "the message from gpu{source} to gpu{destination} for address {address:#x} with tag {tag}"
        ),
        _ => format!("gpu{source}'s {} with tag {tag}", nvlsim_traffic::describe(packet)),
    }
}

impl Scoreboard {
    /// A scoreboard that holds packets to `order`.
    pub fn new(order: Ordering) -> Self {
        Self { order, ..Self::default() }
    }

    /// Notes that `packet` was sent.
    pub fn sent(&mut self, packet: Packet) {
        self.sent += 1;
        self.in_flight.entry(stream(&packet)).or_default().push_back((self.sent, packet));
    }

    /// Notes that `packet` was sent again, in place of any copy that a flush discarded.
    pub fn resent(&mut self, packet: Packet) {
        self.take(&packet);
        self.sent(packet);
    }

    /// Checks a packet that reached GPU `at`, and returns it as it was sent.
    pub fn delivered(&mut self, time: Time, at: u16, packet: &Packet) -> Option<Packet> {
        let taken = self.take(packet);
        let problem = match &taken {
            None => Some("was delivered twice, or never sent".to_owned()),
            Some(_) if at != packet.destination() => Some(format!("was delivered to gpu{at}")),
            // A route may move a packet to the second set of channels.
            Some((_, _, sent)) if sent.clone().on_vc(packet.vc()) != *packet => {
                Some(format!("was corrupted: {}", difference(sent, packet)))
            }
            Some((earlier @ 1.., ..)) if self.order != Ordering::None => {
                Some(format!("overtook {earlier} sent before it"))
            }
            &Some((_, place, _)) => {
                let latest =
                    self.latest.entry((packet.source(), at, is_message(packet))).or_default();
                self.reordered += u64::from(place < *latest);
                *latest = place.max(*latest);
                None
            }
        };
        self.findings.add(problem.map(|it| format!("at {time}, {} {it}", describe(packet))));
        taken.map(|(.., sent)| sent)
    }

    /// Counts whatever is still in flight as lost. Call it once the fabric has drained.
    pub fn finish(&mut self) {
        let mut lost: Vec<_> = self.in_flight.drain().flat_map(|(_, queue)| queue).collect();
        lost.sort_by_key(|&(place, _)| place);
        for (_, packet) in lost {
            self.findings.add(Some(format!("{} was lost", describe(&packet))));
        }
    }

    /// The number of packets compared.
    pub fn checked(&self) -> u64 {
        self.findings.checked
    }

    /// How many of them were wrong.
    pub fn wrong(&self) -> u64 {
        self.findings.wrong
    }

    /// How many rightly arrived after a later one between the same two GPUs.
    pub fn reordered(&self) -> u64 {
        self.reordered
    }

    /// The first few wrong ones, in words.
    pub fn findings(&self) -> &[String] {
        &self.findings.lines
    }

    /// Removes the packet that `delivered` claims to be. With it come the number still ahead of it on
    /// its channel, and its place.
    fn take(&mut self, delivered: &Packet) -> Option<(usize, u64, Packet)> {
        let queue = self.in_flight.get_mut(&stream(delivered))?;
        let identity = |packet: &Packet| (packet.tag(), packet.command(), packet.created());
        let index = queue.iter().position(|(_, sent)| identity(sent) == identity(delivered))?;
        let (place, sent) = queue.remove(index)?;
        let lane = |packet: &Packet| (packet.vc(), is_message(packet));
        let ahead = queue.iter().take(index).filter(|(_, it)| lane(it) == lane(&sent)).count();
        if queue.is_empty() {
            self.in_flight.remove(&stream(delivered));
        }
        Some((ahead, place, sent))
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

    #[test]
    fn a_spray_that_promises_no_order_has_its_reorderings_counted() {
        let mut scoreboard = Scoreboard::new(Ordering::None);
        (0..3).for_each(|tag| scoreboard.sent(message(tag, 0)));
        for tag in [2, 0, 1] {
            scoreboard.delivered(Time::ZERO, 1, &message(tag, 0));
        }
        assert_eq!((scoreboard.wrong(), scoreboard.reordered()), (0, 2));
    }
}
