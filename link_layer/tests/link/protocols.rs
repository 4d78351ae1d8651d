//! Wire formats other than ours, and the CRC as `docs/protocol-files.md` defines it.

use nvlsim_link_layer::*;
use nvlsim_rtl_model::Random;

/// Narrow counts, with each field mirrored into a flit of `flit_bytes` so that some cross its words.
pub fn other(flit_bytes: u32, bit_order: BitOrder, coverage: Coverage, crc: CrcParams) -> Protocol {
    let mut it = Definition::default();
    (it.flit_bytes, it.bit_order, it.coverage, it.crc) = (flit_bytes, bit_order, coverage, crc);
    (it.sequence_bits, it.layout.credits.width, it.layout.value.width) = (4, 4, 12);
    let stretch = flit_bytes / 16;
    it.layout.all_mut().for_each(|field| field.low = (128 - field.low - field.width) * stretch);
    (it.layout.crc.low, it.layout.crc.width) = (128 * stretch - crc.width, crc.width);
    it.opcodes.commands.reverse();
    Protocol::new(it).unwrap()
}

pub fn all() -> [Protocol; 4] {
    let reflected = CrcParams { reflect_in: true, reflect_out: true, ..CrcParams::default() };
    let ones = u64::MAX;
    let xz = CrcParams {
        width: 64,
        polynomial: 0x42f0_e1eb_a9ea_3693,
        initial: ones,
        final_xor: ones,
        ..reflected
    };
    [
        Protocol::default(),
        other(16, BitOrder::LsbFirst, Coverage::OwnPacket, reflected),
        other(32, BitOrder::LsbFirst, Coverage::PreviousPayload, CrcParams::default()),
        other(64, BitOrder::MsbFirst, Coverage::OwnPacket, xz),
    ]
}

#[test]
fn the_crc_agrees_with_the_bit_serial_reference() {
    let mut random = Random::new(1, "crc");
    for (protocol, flits) in all().iter().flat_map(|it| [0, 1, 17].map(|flits| (it, flits))) {
        let (it, bytes) = (protocol.definition(), protocol.flit_bytes());
        let mut draw = |count| (0..count).map(|_| random.bits() as u8).collect::<Vec<_>>();
        let (header, payload) = (draw(bytes), draw(flits * bytes));
        let mut covered: Vec<_> = payload.chunks(bytes).map(|flit| (flit, 0..0)).collect();
        let own = it.layout.crc.low as usize..(it.layout.crc.low + it.crc.width) as usize;
        covered.insert(if it.coverage == Coverage::OwnPacket { 0 } else { flits }, (&header, own));
        let mut bits = Vec::new();
        for (flit, skipped) in covered {
            for (n, step) in (0..bytes).flat_map(|n| (0..8).map(move |step| (n, step))) {
                let byte = if it.bit_order == BitOrder::LsbFirst { n } else { bytes - 1 - n };
                let bit = if it.crc.reflect_in { step } else { 7 - step };
                if !skipped.contains(&(8 * byte + bit)) {
                    bits.push(flit[bytes - 1 - byte] >> bit & 1 == 1);
                }
            }
        }
        let CrcParams { width, polynomial, initial, reflect_out, final_xor, .. } = it.crc;
        let register = nvlsim_reference::crc(width, polynomial, initial, bits);
        let register = if reflect_out { register.reverse_bits() >> (64 - width) } else { register };
        assert_eq!(protocol.crc(&payload, &header), register ^ final_xor);
    }
}
