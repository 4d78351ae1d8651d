use nvlsim_rtl_model::Random;

use super::*;

fn symbols(random: &mut Random, count: usize) -> Vec<u16> {
    (0..count).map(|_| random.below(1024) as u16).collect()
}

/// A random codeword, and a copy with `errors` wrong symbols.
fn damaged(random: &mut Random, errors: usize) -> [[u16; CODEWORD_SYMBOLS]; 2] {
    let sent = encode(&symbols(random, DATA_SYMBOLS).try_into().unwrap());
    let mut places: Vec<_> = (0..CODEWORD_SYMBOLS).collect();
    random.shuffle(&mut places);
    let mut received = sent;
    for &place in &places[..errors] {
        received[place] ^= 1 + random.below(1023) as u16;
    }
    [sent, received]
}

#[test]
fn the_generator_is_pinned() {
    let expected = [
        523, 834, 128, 158, 185, 127, 392, 193, 610, 788, 361, 883, 503, 942, 385, 495, 720, 94,
        132, 593, 249, 282, 565, 108, 1, 552, 230, 187, 552, 575, 1,
    ];
    assert_eq!(encoder::generator(), expected);
}

/// The vectors are from PyPI's reedsolo, with
/// `RSCodec(30, nsize=1023, c_exp=10, prim=0x409, fcr=0, generator=2)`.
#[test]
fn parity_agrees_with_an_independent_encoder() {
    let parity = |symbol: fn(usize) -> usize| {
        encode(&std::array::from_fn(|i| symbol(i) as u16))[DATA_SYMBOLS..].to_vec()
    };
    let falling = [
        891, 340, 52, 854, 570, 330, 214, 373, 389, 815, 601, 552, 127, 992, 898, 522, 193, 5, 813,
        678, 205, 269, 401, 216, 742, 697, 415, 633, 799, 563,
    ];
    assert_eq!(parity(|i| 1023 - i), falling);
    let ones = [
        823, 770, 57, 382, 902, 622, 112, 967, 8, 57, 541, 554, 880, 158, 931, 2, 396, 661, 374,
        207, 241, 703, 104, 672, 184, 92, 405, 42, 497, 488,
    ];
    assert_eq!(parity(|_| 1023), ones);
    let quadratic = [
        273, 788, 983, 324, 944, 847, 506, 217, 267, 613, 165, 274, 890, 466, 884, 745, 522, 798,
        748, 150, 929, 462, 1021, 113, 1023, 619, 881, 943, 794, 587,
    ];
    assert_eq!(parity(|i| (37 * i * i + 11 * i + 5) % 1024), quadratic);
}

#[test]
fn the_tables_agree_with_long_division() {
    let (mut random, generator) = (Random::new(1, "tables"), encoder::generator());
    for data in (0..50).map(|_| symbols(&mut random, DATA_SYMBOLS)) {
        assert_eq!(encoder::parity(&data), encoder::divide(&generator, &data));
    }
}

#[test]
#[should_panic = "a symbol has 10 bits"]
fn a_wide_symbol_is_refused() {
    encode(&[1024; DATA_SYMBOLS]);
}

#[test]
fn up_to_15_symbols_are_corrected() {
    let mut random = Random::new(1, "correct");
    for errors in (0..=15).cycle().take(1600).chain([15; 500]) {
        let [sent, mut received] = damaged(&mut random, errors);
        assert_eq!(decode(&mut received), Some(errors as u32));
        assert_eq!(received, sent);
    }
}

#[test]
fn more_are_flagged_and_left_alone() {
    let mut random = Random::new(1, "flag");
    for errors in (16..=544).chain([16; 500]) {
        let [_, received] = damaged(&mut random, errors);
        let mut decoded = received;
        assert_eq!(decode(&mut decoded), None);
        assert_eq!(decoded, received);
    }
}

#[test]
fn interleaving_multiplies_the_burst_that_is_corrected() {
    let mut random = Random::new(1, "interleave");
    for depth in 1..=4 {
        let interleaver = Interleaver::new(depth);
        let data = symbols(&mut random, DATA_SYMBOLS * depth as usize);
        let sent = interleaver.encode(&data);
        assert_eq!(sent[..data.len()], data);
        let burst = |length: u32| {
            let mut block = sent.clone();
            for symbol in &mut block[data.len() - 7..][..length as usize] {
                *symbol ^= 0x155;
            }
            (interleaver.decode(&mut block), block == sent)
        };
        let decoded =
            |corrected_symbols, failed_codewords| Decoded { corrected_symbols, failed_codewords };
        assert_eq!(burst(0), (decoded(0, 0), true));
        assert_eq!(burst(15 * depth), (decoded(15 * depth, 0), true));
        assert_eq!(burst(15 * depth + 1), (decoded(15 * (depth - 1), 1), false));
    }
}
