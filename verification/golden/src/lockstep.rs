//! A link end of the model, stepped beside the RTL's with the same inputs, flit for flit.

use std::collections::VecDeque;

use nvlsim_link_layer::{Command, FlitLink, FlitReader, Packet, Part, Protocol};

use crate::bench::End;
use crate::score::hex;
use crate::verdict::Log;
use crate::{Bench, Event, Finding, Rule};

/// How many earlier flits a finding shows.
const SHOWN: usize = 4;

#[derive(Debug)]
pub(crate) struct Lockstep {
    end: End,
    /// The model, until the RTL departs from it.
    model: Option<FlitLink>,
    /// Packets that the RTL has taken and the model has had no room for.
    unsent: VecDeque<Packet>,
    /// The channel and the flits of each packet that the model has received and the RTL not delivered.
    undelivered: VecDeque<(u8, u16)>,
    /// The model's flits, each with the cycle on which the RTL must show it.
    due: VecDeque<(u64, Vec<u8>)>,
    /// Follows the flits that agreed, to tell headers from payload.
    reader: FlitReader,
    recent: VecDeque<(u64, Vec<u8>)>,
}

impl Lockstep {
    pub(crate) fn new(bench: &Bench, end: &End) -> Self {
        let model = FlitLink::new(&bench.protocol, end.params.clone()).ok();
        let (unsent, undelivered, due, recent) = Default::default();
        let reader = FlitReader::new(&bench.protocol);
        Self { end: end.clone(), model, unsent, undelivered, due, reader, recent }
    }

    /// Takes one cycle's events. The model steps if they hold a flit of this end.
    pub(crate) fn step(
        &mut self,
        cycle: u64,
        bench: &Bench,
        events: &[(usize, Event)],
        log: &mut Log,
    ) {
        if let Err(finding) = self.follow(cycle, bench, events) {
            let before =
                self.recent.iter().map(|(cycle, flit)| format!("cycle {cycle}: {}", hex(flit)));
            let note = "until a reset, this end is no longer compared flit by flit";
            log.report(finding.after(before.collect()).note(note));
            self.model = None;
        }
    }

    fn follow(
        &mut self,
        cycle: u64,
        bench: &Bench,
        events: &[(usize, Event)],
    ) -> Result<(), Box<Finding>> {
        let Some(model) = &mut self.model else { return Ok(()) };
        let finding = |rule, port: usize| Finding::new(rule, cycle, &bench.ports[port].name);
        let (mut rx, mut tx, mut delivered) = (None, None, Vec::new());
        for &(port, ref event) in events {
            match event {
                Event::Flit(flit) if port == self.end.rx => rx = Some(&flit[..]),
                Event::Flit(flit) if port == self.end.tx => tx = Some(flit),
                Event::Transaction(sent) if Some(port) == self.end.send => {
                    let packet = sent.packet(&bench.protocol);
                    let packet = packet.and_then(|packet| model.check(&packet).map(|()| packet));
                    let refuse = |why| finding(Rule::Malformed, port).packet(sent).note(why);
                    self.unsent.push_back(packet.map_err(refuse)?);
                }
                Event::Transaction(it) if Some(port) == self.end.deliver => {
                    delivered.push((port, it))
                }
                _ => {}
            }
        }
        delivered.retain(|(_, it)| !release(model, &mut self.undelivered, it.vc));
        if rx.is_some() || tx.is_some() {
            if self.unsent.front().is_some_and(|packet| model.send(packet.clone()).is_ok()) {
                self.unsent.pop_front();
            }
            self.due.push_back((cycle.saturating_add(bench.latency), model.step(rx).to_vec()));
            while let Some(packet) = model.receive() {
                self.undelivered.push_back((packet.vc(), packet.flits()));
                if self.end.deliver.is_none() {
                    release(model, &mut self.undelivered, packet.vc());
                }
            }
        }
        // What is left was delivered in the very cycle of its last flit, or too soon.
        delivered.retain(|(_, it)| !release(model, &mut self.undelivered, it.vc));
        if let Some(&(port, early)) = delivered.first() {
            let finding = finding(Rule::Timing, port).packet(early);
            return Err(finding.note("the model has not received it").into());
        }
        let Some((due, expected)) = self.due.pop_front_if(|(due, _)| *due <= cycle) else {
            return Ok(());
        };
        let Some(actual) = tx.filter(|_| due == cycle) else {
            let finding = Finding { time: due, ..finding(Rule::Timing, self.end.tx) };
            return Err(finding.field("flit", hex(&expected), "none").into());
        };
        if *actual != expected {
            let header = self.reader.expects_header().then_some(&bench.protocol);
            return Err(
                blame(finding(Rule::Mismatch, self.end.tx), header, [&expected, actual]).into()
            );
        }
        self.reader.push(actual, |_| {});
        if self.recent.len() == SHOWN {
            self.recent.pop_front();
        }
        self.recent.push_back((cycle, expected));
        Ok(())
    }
}

/// Frees the oldest of the `undelivered` packets on `vc`, and says whether there was one.
fn release(model: &mut FlitLink, undelivered: &mut VecDeque<(u8, u16)>, vc: u8) -> bool {
    let oldest = undelivered.iter().position(|&(it, _)| it == vc);
    oldest
        .and_then(|at| undelivered.remove(at))
        .is_some_and(|(vc, flits)| model.release(vc, flits).is_ok())
}

/// Names the first field in which two flits differ. They are headers if a protocol is given.
fn blame(finding: Finding, header: Option<&Protocol>, flits: [&[u8]; 2]) -> Finding {
    let [expected, actual] = flits;
    let field = header.and_then(|protocol| {
        let layout = protocol.layout();
        let is_control = !Command::ALL
            .iter()
            .any(|&it| protocol.opcode(it) == Some(layout.opcode.get(expected)));
        let control =
            [layout.opcode, layout.signature, layout.value].into_iter().filter(|_| is_control);
        let header = protocol.fields().filter(|field| field.part == Part::Header);
        control.chain(header).find(|field| field.get(expected) != field.get(actual))
    });
    let Some(field) = field else { return finding.field("flit", hex(expected), hex(actual)) };
    let [wanted, found] = flits.map(|flit| format!("{:#x}", field.get(flit)));
    let finding =
        finding.packet(format!("header {}", hex(actual))).field(field.name, wanted, found);
    finding.note(format!("the model sent {}", hex(expected)))
}
