//! What an open GPU may send. The model trusts its packets, so all else stops here.

use std::collections::BTreeMap;
use std::sync::Arc;

use nvlsim_link_layer::{
    AtomicOp, Command, Format, NEAR_ADDRESSES, Packet, Protocol, Routes, SECOND_SET, UNIT_BYTES,
};
use nvlsim_traffic::{FLAGS, Operation, REQUEST_VC, RESPONSE_VC};

use crate::Config;

/// What a response repeats of its request: the link, the requester, the tag and the unit.
type Claim = (usize, u16, u16, u64);

pub(super) struct Gate {
    gpu: u16,
    routes: Arc<Routes>,
    protocol: Protocol,
    format: Format,
    /// The channels that packets may start on.
    vcs: u8,
    answers_in_kind: bool,
    max_payload: u32,
    /// The most flits that every buffer on the way has room for.
    room: u32,
    /// The requests that the GPU has been given and has yet to answer.
    owed: BTreeMap<Claim, Packet>,
}

fn unit(packet: &Packet) -> u64 {
    packet.address % NEAR_ADDRESSES / UNIT_BYTES
}

/// The length of the response to `request`.
fn length_of_answer(request: &Packet, response: Command) -> u16 {
    let has_two_values = matches!(request.operation(), Some((_, AtomicOp::CompareAndSwap)));
    let end =
        (request.address % UNIT_BYTES) as u16 + (request.length() >> u32::from(has_two_values));
    if response.acknowledges() { 1 } else { end.next_multiple_of(UNIT_BYTES as u16) }
}

impl Gate {
    pub(super) fn new(config: &Config, gpu: u16) -> Self {
        let hardware = &config.hardware;
        let room = hardware.links.iter().map(|link| {
            let at_switch = (hardware.topology.switches > 0).then_some(link.at_switch);
            let buffer =
                link.at_gpu.reserved_flits.min(at_switch.unwrap_or(link.at_gpu).reserved_flits);
            link.params.replay_flits.min(buffer - buffer % link.params.credit_flits)
        });
        Self {
            gpu,
            routes: Arc::clone(&config.plan.routes[usize::from(gpu)]),
            protocol: hardware.link.wire_format(),
            format: hardware.gpu.format.clone(),
            vcs: hardware.free_vcs() as u8,
            answers_in_kind: hardware.gpu.answers_in_kind,
            max_payload: hardware.max_payload,
            room: room.min().unwrap_or(0),
            owed: BTreeMap::new(),
        }
    }

    /// The links that lead to `destination`.
    pub(super) fn links_to(&self, destination: u16) -> &[u16] {
        if destination == self.gpu { &[] } else { self.routes.unicast(destination) }
    }

    pub(super) fn owes_nothing(&self) -> bool {
        self.owed.is_empty()
    }

    /// Notes a packet that the GPU is given on `link`.
    pub(super) fn note_given(&mut self, link: usize, packet: &Packet) {
        if packet.command().response().is_some() {
            self.owed.insert((link, packet.source(), packet.tag(), unit(packet)), packet.clone());
        }
    }

    /// Lets through a packet that the GPU sent on `link`, or says what is wrong with it.
    pub(super) fn admit(&mut self, link: usize, packet: &Packet) -> Result<(), String> {
        if packet.source() != self.gpu {
            return Err(format!("its source must be {}", self.gpu));
        }
        self.check_room(packet).map_err(|problem| format!("it {problem}"))?;
        if packet.command().is_response() {
            return self.take_response(link, packet);
        }
        if packet.command().is_multicast() {
            return Err("an open GPU cannot make multicast requests".to_owned());
        }
        match self.links_to(packet.destination()) {
            [] => return Err(format!("no link leads to gpu{}", packet.destination())),
            links if !links.contains(&(link as u16)) => {
                return Err(format!("only links {links:?} lead to gpu{}", packet.destination()));
            }
            _ => {}
        }
        if packet.units() * UNIT_BYTES > self.max_payload.into() {
            return Err(format!("`link.max_payload` is {} bytes", self.max_payload));
        }
        match packet.command().response() {
            Some(response) => self.check_request(packet, response),
            None if packet.vc() < self.vcs => Ok(()),
            None => Err(format!("a message must start on a channel below {}", self.vcs)),
        }
    }

    fn check_room(&self, packet: &Packet) -> Result<(), String> {
        if u32::from(packet.flits()) > self.room {
            return Err(format!(
                "has {} flits, and a buffer on the way holds {}",
                packet.flits(),
                self.room
            ));
        }
        Ok(())
    }

    fn check_request(&self, request: &Packet, response: Command) -> Result<(), String> {
        if self.vcs <= RESPONSE_VC {
            return Err("requests need `switch.vcs` of 2 or more".to_owned());
        }
        if request.vc() != REQUEST_VC {
            return Err(format!("a request must start on channel {REQUEST_VC}"));
        }
        if request.length() == 0 {
            return Err("it has no bytes".to_owned());
        }
        if FLAGS.contains(&request.address) {
            return Err(format!("a GPU's memory starts at {:#x}", FLAGS.end));
        }
        if request.command().computes() {
            check_operation(request)?;
        }
        let answer = self.format.packet(
            response,
            unit(request) * UNIT_BYTES,
            length_of_answer(request, response),
        );
        let answer = answer.on_vc(RESPONSE_VC);
        self.protocol
            .check(&answer)
            .map_err(|why| format!("its response cannot be sent: {why}"))?;
        self.check_room(&answer).map_err(|problem| format!("its response {problem}"))
    }

    fn take_response(&mut self, link: usize, response: &Packet) -> Result<(), String> {
        let claim = (link, response.destination(), response.tag(), unit(response));
        let Some(request) = self.owed.remove(&claim) else {
            return Err(
                "no open request with that source, tag and address came by this link".to_owned()
            );
        };
        let command = request.command().response().expect("only requests are owed");
        let length = length_of_answer(&request, command);
        let vc = RESPONSE_VC | if self.answers_in_kind { request.vc() & SECOND_SET } else { 0 };
        if (response.command(), response.length(), response.vc()) != (command, length, vc) {
            return Err(format!(
                "its request takes a {} of length {length} on channel {vc}",
                command.name()
            ));
        }
        Ok(())
    }
}

fn check_operation(request: &Packet) -> Result<(), String> {
    let Some((element, op)) = request.operation() else {
        return Err("it has no operation".to_owned());
    };
    let kind =
        if request.command() == Command::Atomic { Operation::Atomic } else { Operation::Red };
    if !kind.offers(element, op) {
        return Err(format!("PTX's {} has no `{}` of {}", kind.name(), op.name(), element.name()));
    }
    let (width, length) = (element.bytes() as u64, u64::from(request.length()));
    if !(request.address | length).is_multiple_of(width) {
        return Err(format!("its address and length must be multiples of {width}"));
    }
    if op == AtomicOp::CompareAndSwap && (length != 2 * width || request.enables().is_some()) {
        return Err("a compare-and-swap has exactly two elements".to_owned());
    }
    Ok(())
}
