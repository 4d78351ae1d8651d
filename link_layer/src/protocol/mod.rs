//! A wire format: the flit's width, its fields, opcodes, bit order and CRC.
//!
//! `docs/protocol-files.md` defines each part. A flit is a slice whose byte 0 is the top byte of the
//! vector `[W-1:0]`, whatever the bit order.

mod definition;
mod rules;

use std::sync::{Arc, LazyLock};

pub use self::definition::{BitOrder, Coverage, Definition, Opcodes};
pub use self::rules::Flaw;
use crate::crc::Register;
use crate::{Command, Crc, Field, Format, Layout, UNIT_BYTES};

/// The widest sequence numbers that a link end can count.
pub const MAX_SEQUENCE_BITS: u32 = 15;

/// A wire format that has been checked. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protocol(Arc<Checked>);

#[derive(Debug, PartialEq, Eq)]
struct Checked {
    definition: Definition,
    crc: Crc,
    /// A header that has only the bits of its CRC field set.
    crc_mask: Vec<u8>,
    /// The command of each opcode, up to the last that has one.
    commands: Vec<Option<Command>>,
}

impl Default for Protocol {
    /// The format of `docs/link-protocol.md`.
    fn default() -> Self {
        static OURS: LazyLock<Protocol> =
            LazyLock::new(|| Protocol::new(Definition::default()).expect("our format is sound"));
        OURS.clone()
    }
}

impl Protocol {
    /// Checks `definition`.
    pub fn new(definition: Definition) -> Result<Self, Flaw> {
        rules::check(&definition)?;
        let crc = Crc::new(definition.crc).expect("the rules cover the CRC");
        Ok(Self::assemble(definition, crc))
    }

    fn assemble(definition: Definition, crc: Crc) -> Self {
        let mut crc_mask = vec![0; definition.flit_bytes as usize];
        definition.layout.crc.put(&mut crc_mask, u64::MAX);
        let opcodes = &definition.opcodes.commands;
        let last = opcodes.iter().flatten().copied().max().unwrap_or(0);
        let mut commands = vec![None; last as usize + 1];
        for (&command, code) in Command::ALL.iter().zip(opcodes) {
            if let Some(code) = *code {
                commands[code as usize] = Some(command);
            }
        }
        Self(Arc::new(Checked { definition, crc, crc_mask, commands }))
    }

    /// The same format in flits that are no narrower, whose first bits hold the fields, and with
    /// sequence numbers that are no wider.
    pub(crate) fn resized(&self, flit_bytes: u32, sequence_bits: u32) -> Self {
        let old = self.definition();
        if (flit_bytes, sequence_bits) == (old.flit_bytes, old.sequence_bits) {
            return self.clone();
        }
        assert!(flit_bytes >= old.flit_bytes && sequence_bits <= old.layout.ack.width);
        let mut definition = Definition { flit_bytes, sequence_bits, ..old.clone() };
        if old.bit_order == BitOrder::MsbFirst {
            let shift = (flit_bytes - old.flit_bytes) * 8;
            definition.layout.all_mut().for_each(|field| field.low += shift);
        }
        Self::assemble(definition, self.0.crc.clone())
    }

    /// All that defines it.
    pub fn definition(&self) -> &Definition {
        &self.0.definition
    }

    /// The size of a flit.
    pub fn flit_bytes(&self) -> usize {
        self.definition().flit_bytes as usize
    }

    /// The width of sequence numbers.
    pub fn sequence_bits(&self) -> u32 {
        self.definition().sequence_bits
    }

    /// Which payload a header's CRC covers.
    pub fn coverage(&self) -> Coverage {
        self.definition().coverage
    }

    /// Each field by its name.
    pub fn layout(&self) -> &Layout {
        &self.definition().layout
    }

    /// The fields that it has.
    pub fn fields(&self) -> impl Iterator<Item = Field> + Clone + use<> {
        self.layout().all().filter(|field| field.width > 0)
    }

    /// The opcode of `command`, if it has one.
    pub fn opcode(&self, command: Command) -> Option<u64> {
        self.definition().opcodes.commands[command as usize]
    }

    /// The command that has `opcode`, if any.
    #[inline]
    pub(crate) fn command(&self, opcode: u64) -> Option<Command> {
        *self.0.commands.get(opcode as usize)?
    }

    /// Makes packets of the least overhead.
    pub fn format(&self) -> Format {
        let near_bits = self.layout().address.width + UNIT_BYTES.ilog2();
        Format::new(self.definition().flit_bytes)
            .extending_above(!u64::MAX.unbounded_shl(near_bits))
    }

    /// The largest power of two of bytes that the `length` field can describe.
    pub fn max_payload(&self) -> u64 {
        UNIT_BYTES << (self.layout().length.width - 1)
    }

    /// The highest address that a packet can have.
    pub fn max_address(&self) -> u64 {
        let Layout { address, address_high, .. } = self.layout();
        !u64::MAX.unbounded_shl(UNIT_BYTES.ilog2() + address.width + address_high.width)
    }

    /// Its CRC, for plain bytes.
    pub fn plain_crc(&self) -> &Crc {
        &self.0.crc
    }

    /// What the CRC field of `header` must hold. `payload` is the whole flits that it
    /// [covers](Self::coverage): those before it, or those after it.
    ///
    /// # Panics
    ///
    /// Unless `header` is one flit and `payload` is whole flits.
    pub fn crc(&self, payload: &[u8], header: &[u8]) -> u64 {
        let params = self.0.crc.params();
        self.remainder(params.initial, payload, header) ^ params.final_xor
    }

    /// Whether the CRC fails when these bits of a header and of the payload that it covers are flipped.
    ///
    /// A CRC is linear, so the answer does not depend on the data.
    pub(crate) fn detects(&self, payload_flips: &[u8], header_flips: &[u8]) -> bool {
        self.remainder(0, payload_flips, header_flips) != self.layout().crc.get(header_flips)
    }

    fn remainder(&self, initial: u64, payload: &[u8], header: &[u8]) -> u64 {
        let flit_bytes = self.flit_bytes();
        assert!(header.len() == flit_bytes && payload.len().is_multiple_of(flit_bytes));
        let mut register = self.0.crc.start(initial);
        if self.coverage() == Coverage::OwnPacket {
            self.take_header(&mut register, header);
        }
        if self.definition().bit_order == BitOrder::MsbFirst {
            register.take(payload);
        } else {
            for flit in payload.chunks_exact(flit_bytes) {
                self.words(flit).for_each(|word| register.take_word(word));
            }
        }
        if self.coverage() == Coverage::PreviousPayload {
            self.take_header(&mut register, header);
        }
        register.value()
    }

    fn take_header(&self, register: &mut Register<'_>, header: &[u8]) {
        for (word, mask) in self.words(header).zip(self.words(&self.0.crc_mask)) {
            if mask == [0; 8] {
                register.take_word(word);
            } else {
                register.take_except(word, mask);
            }
        }
    }

    /// The bytes of `flit` in the order that they are sent, eight at a time.
    #[inline]
    fn words<'a>(&self, flit: &'a [u8]) -> impl Iterator<Item = [u8; 8]> + use<'a> {
        let (words, order) = (flit.as_chunks().0, self.definition().bit_order);
        (0..words.len()).map(move |n| match order {
            BitOrder::MsbFirst => words[n],
            BitOrder::LsbFirst => u64::from_be_bytes(words[words.len() - 1 - n]).to_le_bytes(),
        })
    }

    /// Turns whole flits into their bytes in the order that they are sent, or back.
    pub(crate) fn order_bytes(&self, flits: &mut [u8]) {
        if self.definition().bit_order == BitOrder::LsbFirst {
            flits.chunks_exact_mut(self.flit_bytes()).for_each(<[u8]>::reverse);
        }
    }

    /// Turns whole flits into the stream of the lanes, whose bytes go top bit first, or back.
    pub(crate) fn order_bits(&self, flits: &mut [u8]) {
        if self.definition().bit_order == BitOrder::LsbFirst {
            self.order_bytes(flits);
            flits.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
    }
}
