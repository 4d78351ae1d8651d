use super::tail::{any_of, codeword_failure};
use super::*;
use crate::errors::BitErrors;
use crate::fec::{CODEWORD_SYMBOLS, Interleaver};
use crate::{Bursts, ErrorModel};

const FLIT_BITS: u64 = 128;
const QUIET: ErrorModel = independent(0.0);

const fn independent(ber: f64) -> ErrorModel {
    ErrorModel { ber, bursts: None }
}

fn bursty(ber: f64, rate: f64, mean_bits: f64) -> ErrorModel {
    ErrorModel { ber, bursts: Some(Bursts::new(rate, mean_bits, 0.5)) }
}

fn noise(errors: ErrorModel, depth: Option<u32>, lanes: u8) -> Noise {
    let mut params = LinkParams { errors, ..LinkParams::default() };
    (params.phy.lanes, params.phy.fec_interleave) = (8, depth);
    let mut noise = Noise::new(&params, Random::new(1, "noise"));
    noise.restart(0, lanes);
    noise
}

/// The share of `trials` packets that are hit, one starting every `stride` slots.
fn hit_share(mut noise: Noise, flits: u64, stride: u64, trials: u64) -> f64 {
    let is_hit = |trial: &u64| {
        let (first, promised) = (trial * stride, noise.next_slot());
        let is_hit = noise.check(first..=first + flits - 1) != Verdict::Clean;
        assert!(!is_hit || promised < first + flits);
        is_hit
    };
    (0..trials).filter(is_hit).count() as f64 / trials as f64
}

/// The share of blocks that fail, by one slot well inside each.
fn block_failures(errors: ErrorModel, depth: u32, lanes: u8, blocks: u64) -> f64 {
    let mut noise = noise(errors, Some(depth), lanes);
    let slots = (0..blocks).map(|block| block * u64::from(depth) * 5140 / FLIT_BITS + 2);
    slots.filter(|&slot| noise.check(slot..=slot) != Verdict::Clean).count() as f64 / blocks as f64
}

/// The same share through the real decoder. The code is linear, so the data can be zero.
fn decoder_failures(errors: ErrorModel, depth: u32, lanes: usize, blocks: usize) -> f64 {
    let block = CODEWORD_SYMBOLS * depth as usize;
    let mut symbols = vec![0u16; block * blocks];
    for lane in 0..lanes {
        let mut errors = BitErrors::new(&errors, Random::new(lane as u64, "decoder"));
        let mut bit = errors.next_gap() as usize;
        while let Some(symbol) = symbols.get_mut(bit / 10 * lanes + lane) {
            *symbol ^= 1 << (bit % 10);
            bit += 1 + errors.next_gap() as usize;
        }
    }
    let decoded = symbols.chunks_mut(block).map(|block| Interleaver::new(depth).decode(block));
    decoded.filter(|decoded| decoded.failed_codewords > 0).count() as f64 / blocks as f64
}

/// The slots before `end` that fail, visiting only those that `next_slot` names.
fn damaged_slots(noise: &mut Noise, end: u64) -> Vec<u64> {
    let mut damaged = Vec::new();
    while let slot = noise.next_slot()
        && slot < end
    {
        if noise.check(slot..=slot) != Verdict::Clean {
            damaged.push(slot);
        }
    }
    damaged
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value / expected - 1.0).abs() < tolerance, "{value} against {expected}");
}

#[test]
fn packets_are_hit_as_the_formula_says() {
    for (ber, flits, stride, lanes) in
        [(1e-4, 18, 18, 0b1), (1e-4, 18, 1000, 0b1011), (2e-3, 1, 2, 0xff)]
    {
        let share = hit_share(noise(independent(ber), None, lanes), flits, stride, 100_000);
        assert_near(share, 1.0 - libm::pow(1.0 - ber, (flits * FLIT_BITS) as f64), 0.02);
    }
}

#[test]
fn bursts_hit_fewer_packets_than_their_bits_would_alone() {
    // A packet is hit by the bursts that start in it or reach into it, unless they flip nothing.
    let expected = any_of(18 * FLIT_BITS + 2 * 17, 5e-5 * 20.0 / 21.0);
    for stride in [18, 19, 1 << 30] {
        let share = hit_share(noise(bursty(0.0, 5e-5, 20.0), None, 0b11), 18, stride, 100_000);
        assert_near(share, expected, 0.03);
    }
}

#[test]
fn the_tail_has_its_known_values() {
    for (ber, expected) in [(2.4e-4, 8.2e-13), (1e-4, 1.4e-18), (1e-5, 2.1e-34)] {
        assert_near(codeword_failure(ber), expected, 0.04);
    }
    // Summed in exact fractions.
    assert_near(codeword_failure(1e-6), 2.2390e-50, 1e-4);
    assert_near(codeword_failure(0.5), 1.0, 1e-9);
    assert_eq!([codeword_failure(0.0), codeword_failure(1.0)], [0.0, 1.0]);
}

#[test]
fn blocks_fail_as_often_as_in_the_real_decoder() {
    for (errors, depth, lanes) in [
        (independent(3e-3), 1, 1),
        (independent(2.7e-3), 2, 2),
        (bursty(1e-3, 3e-4, 40.0), 1, 2),
        (bursty(1e-3, 3e-4, 40.0), 2, 3),
    ] {
        let drawn = block_failures(errors, depth, (1 << lanes) - 1, 10_000);
        assert_near(drawn, decoder_failures(errors, depth, lanes, 3_000), 0.07);
    }
}

#[test]
fn a_raw_rate_of_1e_4_costs_nothing_with_fec() {
    assert!(noise(independent(1e-4), Some(2), 0b11).next_slot() > 1 << 50);
}

#[test]
fn interleaving_helps_against_bursts() {
    let failures = |depth| block_failures(bursty(0.0, 1e-5, 80.0), depth, 1, 40_000);
    assert!(failures(4) < failures(1) / 2.0);
}

#[test]
fn the_polynomial_of_the_crc_escapes() {
    let generator = 1 << 25 | 0x172_313b;
    for start in [0, 1_000, 18 * FLIT_BITS - 26] {
        let mut noise = noise(QUIET, None, 0b11);
        for bit in (0..26).filter(|bit| generator >> (25 - bit) & 1 == 1) {
            noise.flip(5 * FLIT_BITS + start + bit);
        }
        assert_eq!(noise.check(5..=22), Verdict::Escaped);
        assert_eq!(noise.next_slot(), u64::MAX);
    }
}

#[test]
fn a_flip_names_its_lane_and_a_second_undoes_it() {
    let mut noise = noise(QUIET, None, 0b1101);
    for bit in [3 * FLIT_BITS + 1, 900, 900] {
        noise.flip(bit);
    }
    assert_eq!(noise.next_slot(), 3);
    assert_eq!(noise.check(2..=4), Verdict::Detected(0b100));
    noise.flip(4 * FLIT_BITS);
    assert_eq!(noise.next_slot(), u64::MAX);
}

#[test]
fn the_sixteenth_symbol_fails_what_is_left_of_its_block() {
    let mut noise = noise(QUIET, Some(2), 0b11);
    // Block 1 overlaps slots 80 to 160. Each symbol takes two flips, and they are all on lane 1.
    let symbol = |place: u64| 10_280 + 5_000 + 20 * place + 10;
    for bit in (0..15).flat_map(|place| [symbol(place), symbol(place) + 9]) {
        noise.flip(bit);
    }
    noise.flip(symbol(0) - 1);
    assert_eq!(damaged_slots(&mut noise, 100), []);
    noise.skip_through(99);
    noise.flip(symbol(15));
    assert_eq!(noise.check(100..=100), Verdict::Detected(0b10));
    assert_eq!(damaged_slots(&mut noise, u64::MAX), Vec::from_iter(101..=160));
}

#[test]
fn a_failed_block_hits_every_flit_that_it_overlaps() {
    let mut noise = noise(QUIET, Some(1), 1);
    (0..16).for_each(|place| noise.flip(2 * 5140 - 1 - 10 * place));
    assert_eq!(damaged_slots(&mut noise, u64::MAX), Vec::from_iter(40..=80));
}

#[test]
fn scripted_flips_add_to_random_errors() {
    let mut noise = noise(independent(1e-4), Some(1), 1);
    let fails = |block: &u64| {
        (0..15).for_each(|place| noise.flip(block * 5140 + 1000 + 10 * place));
        let slot = block * 5140 / FLIT_BITS + 2;
        noise.check(slot..=slot) != Verdict::Clean
    };
    assert_near((0..10_000).filter(fails).count() as f64 / 1e4, any_of(5290, 1e-4), 0.04);
}

#[test]
fn a_stuck_lane_fails_every_flit_until_a_restart() {
    for depth in [None, Some(2)] {
        let mut noise = noise(QUIET, depth, 0b0110);
        for (slot, lane) in [(3, 0), (3, 200), (10, 2), (20, 2)] {
            noise.stick(slot, lane);
        }
        assert_eq!(damaged_slots(&mut noise, 13), [10, 11, 12]);
        noise.skip_through(1 << 50);
        let slot = noise.next_slot();
        assert_eq!((slot, noise.check(slot..=slot)), ((1 << 50) + 1, Verdict::Detected(0b100)));
        noise.flip((slot + 5) * FLIT_BITS);
        noise.restart(slot + 2, 0b0010);
        assert_eq!(noise.next_slot(), u64::MAX);
    }
}

#[test]
fn a_huge_gap_is_skipped_in_one_step() {
    for errors in [independent(1e-2), independent(1.0), bursty(1e-2, 1e-2, 10.0)] {
        for depth in [None, Some(4)] {
            let mut noise = noise(errors, depth, 0b111);
            noise.skip_through(1 << 50);
            assert!(((1 << 50) + 1..(1 << 50) + 20).contains(&noise.next_slot()));
            assert!(!damaged_slots(&mut noise, (1 << 50) + 20).is_empty());
            noise.skip_through(u64::MAX);
            assert_eq!(noise.next_slot(), u64::MAX);
        }
    }
}
