//! One end of a link, cycle by cycle. Its peer is another of the model's, behind wires that flip bits.

use nvlsim_link_layer::{FlitLink, FlitLinkParams, Packet, Protocol};
use nvlsim_rtl_model::Random;

use super::transactions::Packets;
use super::{Cases, Column, Vector, Vectors, below, column};
use crate::blocks::Refusal;

/// The most data in a packet. Every vector has room for two.
const BYTES: u64 = 64;

struct Pair {
    packets: Packets,
    near: End,
    far: End,
    /// What the near end sent on the last cycle.
    in_flight: Option<Vec<u8>>,
    is_reset: bool,
}

struct End {
    link: FlitLink,
    waiting: Option<Packet>,
}

/// What happens around the link on one cycle. Each pair is for the near end and the far one.
#[derive(Clone, Copy, Default)]
struct Weather {
    offers: [bool; 2],
    /// The packets that are offered are as short as can be.
    is_brief: bool,
    stalls: [bool; 2],
    /// The flit that arrives has a bit flipped.
    errors: [bool; 2],
}

impl Vectors {
    /// Every pin of a [`FlitLink`] with `params`, under stalls, errors and resets.
    pub fn link(protocol: &Protocol, params: FlitLinkParams) -> Result<Self, Refusal> {
        let end = |params| match FlitLink::new(protocol, params) {
            Ok(link) => Ok(End { link, waiting: None }),
            Err(invalid) => Err(Refusal(invalid.to_string())),
        };
        let (far, near) = (end(params.reversed())?, end(params.clone())?);
        let mut packets =
            Packets::new(protocol, BYTES.min(protocol.max_payload()), params.vcs as u64)?;
        packets.commands.retain(|&command| {
            let packet = Packets::plain(command).packet(protocol);
            packet.is_ok_and(|it| near.link.check(&it).and(far.link.check(&it)).is_ok())
        });
        if packets.commands.is_empty() {
            return Err(Refusal("no packet fits the buffers; make them larger".into()));
        }
        Ok(Self(Box::new(Pair { packets, near, far, in_flight: None, is_reset: true })))
    }
}

impl End {
    fn offer(&mut self, packets: &Packets, is_brief: bool, random: &mut Random) {
        while self.waiting.is_none() {
            let packet = if is_brief {
                let each = packets
                    .commands
                    .iter()
                    .filter_map(|&it| packets.filled(Packets::plain(it), random));
                each.min_by_key(Packet::flits)
            } else {
                Some(packets.random(random))
            };
            self.waiting = packet.filter(|packet| self.link.check(packet).is_ok());
        }
    }

    /// The packet that it sends, its flit, and the packet that it delivers.
    fn step(
        &mut self,
        rx: Option<&[u8]>,
        is_stalled: bool,
    ) -> (Option<Packet>, Vec<u8>, Option<Packet>) {
        let delivered = if is_stalled { None } else { self.link.receive() };
        if let Some(packet) = &delivered {
            self.link.release(packet.vc(), packet.flits()).expect("it holds what it has received");
        }
        let sent = self.waiting.take_if(|packet| self.link.send(packet.clone()).is_ok());
        let tx = self.link.step(rx).to_vec();
        (sent, tx, delivered)
    }
}

impl Pair {
    fn cycle(&mut self, weather: Weather, random: &mut Random) -> Vector {
        // A short CRC may let an error pass, and no end survives that.
        let is_broken = [&self.near, &self.far].iter().any(|end| end.link.violation().is_some());
        let reset = std::mem::take(&mut self.is_reset) || is_broken;
        for (end, offers) in [&mut self.near, &mut self.far].into_iter().zip(weather.offers) {
            if reset {
                end.link.reset();
                (end.waiting, self.in_flight) = (None, None);
            }
            if offers {
                end.offer(&self.packets, weather.is_brief, random);
            }
        }
        let mut carry = |mut flit: Vec<u8>, is_hit: bool| {
            let bit = below(random, 8 * flit.len());
            flit[bit / 8] ^= u8::from(is_hit) << (bit % 8);
            flit
        };
        let arriving = self.in_flight.take().map(|flit| carry(flit, weather.errors[1]));
        let rx = carry(self.far.step(arriving.as_deref(), weather.stalls[1]).1, weather.errors[0]);
        let (sent, tx, delivered) = self.near.step(Some(&rx), weather.stalls[0]);

        let vector = Vector::default().number(reset).flits(&rx, rx.len()).number(sent.is_some());
        let vector = self.packets.describe(vector, sent.as_ref(), 0).number(!weather.stalls[0]);
        let vector = vector.flits(&tx, tx.len()).number(delivered.is_some());
        self.in_flight = Some(tx);
        self.packets.describe(vector, delivered.as_ref(), 0)
    }
}

impl Cases for Pair {
    fn about(&self) -> String {
        let FlitLinkParams { vcs, buffer_flits, replay_flits, replay_timeout_cycles, .. } =
            self.near.link.params();
        format!(
            "One end of a link, one cycle in each vector: {vcs} channels of {buffer_flits} flits, {replay_flits} flits for replay,\n\
             and a time-out of {replay_timeout_cycles} cycles. What arrives shows in tx, or is delivered, on the next cycle at the earliest."
        )
    }

    fn columns(&self) -> Vec<Column> {
        let bits = 8 * self.packets.protocol.flit_bytes();
        let mut columns = vec![
            column("reset", 1, "in: it is reset before this cycle"),
            column("rx", bits, "in: the flit from the peer"),
            column("send", 1, "in: a packet is taken, and starts in this cycle's tx"),
        ];
        columns.extend(self.packets.columns("send_"));
        columns.extend([
            column("ready", 1, "in: a packet may be delivered"),
            column("tx", bits, "out: the flit for the peer"),
            column("deliver", 1, "out: a packet is delivered, and its credits are freed"),
        ]);
        columns.extend(self.packets.columns("deliver_"));
        columns
    }

    fn directed(&mut self, random: &mut Random) -> Vec<Vector> {
        let params = self.near.link.params();
        // Scenes that wait for a large buffer or a long timer are cut short.
        let filling = 3 * (params.vcs as u64 * u64::from(params.buffer_flits)).min(1024);
        let timeout = params.replay_timeout_cycles.min(4096);
        let wrap = (1 << self.packets.protocol.sequence_bits()) + 16;
        let calm = Weather::default();
        let busy = |cycle: u64, until: u64| Weather { offers: [cycle < until; 2], ..calm };
        type Forecast<'a> = &'a dyn Fn(u64) -> Weather;
        let scenes: [(&str, u64, Forecast); 8] = [
            ("one packet each way", 24, &|cycle| busy(cycle, 1)),
            ("packets back to back", 80, &|cycle| busy(cycle, 60)),
            ("an error in an idle", 24, &|cycle| Weather { errors: [cycle == 4, false], ..calm }),
            ("an error in a packet that arrives", 80, &|cycle| Weather {
                errors: [cycle == 10, false],
                ..busy(cycle, 40)
            }),
            ("an error in a packet that leaves", 80, &|cycle| Weather {
                errors: [false, cycle == 10],
                ..busy(cycle, 40)
            }),
            ("errors both ways at once", 2 * timeout + 80, &|cycle| Weather {
                errors: [cycle == 10; 2],
                ..busy(cycle, 20)
            }),
            ("nothing good arrives until after the time-out", 3 * timeout + 80, &|cycle| Weather {
                errors: [(4..timeout + 20).contains(&cycle), false],
                ..busy(cycle, 20)
            }),
            ("credits run out, and come back", 2 * filling + 40, &|cycle| Weather {
                stalls: [cycle < filling; 2],
                ..busy(cycle, filling)
            }),
        ];
        let mut vectors = Vec::new();
        for (note, cycles, weather) in scenes {
            vectors.push(self.cycle(weather(0), random).noting(note));
            vectors.extend((1..cycles).map(|cycle| self.cycle(weather(cycle), random)));
            self.is_reset = true;
        }
        let brisk = Weather { is_brief: true, ..busy(0, 1) };
        vectors.push(self.cycle(brisk, random).noting("sequence numbers wrap"));
        // Under a time-out that is shorter than a round trip, few packets may ever be sent.
        for _ in 0..16 * wrap {
            if self.near.link.counters().tx_packets < wrap {
                vectors.push(self.cycle(brisk, random));
            }
        }
        self.is_reset = true;
        vectors
    }

    fn random(&mut self, random: &mut Random) -> Vector {
        let mut one_in = |odds| [(); 2].map(|()| random.below(odds) == 0);
        let weather =
            Weather { offers: one_in(3), is_brief: false, stalls: one_in(2), errors: one_in(200) };
        self.is_reset |= random.below(4096) == 0;
        self.cycle(weather, random)
    }
}
