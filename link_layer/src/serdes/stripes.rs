//! Deals bytes to the lanes in turn, and gathers them again.
//!
//! Each width has a loop of its own. It takes a row as one number, since the compiler then makes
//! vector shuffles of it, as it does not of single bytes.

use std::array::from_fn;

use crate::MAX_LANES;

macro_rules! for_width {
    ($width:expr, $function:ident $arguments:tt) => {
        for_width!($width, $function $arguments, 1 2 3 4 5 6 7 8)
    };
    ($width:expr, $function:ident $arguments:tt, $($each:literal)+) => {
        match $width {
            $($each => $function::<$each> $arguments,)+
            width => unreachable!("{width} lanes are not from 1 to {MAX_LANES}"),
        }
    };
}

/// Appends every `width`th of `bytes` to `lane`, starting with the first.
pub(super) fn deal(bytes: &[u8], width: usize, lane: &mut Vec<u8>) {
    fn deal<const WIDTH: usize>(bytes: &[u8], lane: &mut Vec<u8>) {
        let (rows, rest) = bytes.as_chunks::<WIDTH>();
        lane.reserve(rows.len() + 1);
        lane.extend(rows.iter().map(|row| {
            let mut word = [0; MAX_LANES];
            word[..WIDTH].copy_from_slice(row);
            u64::from_le_bytes(word) as u8
        }));
        lane.extend(rest.first());
    }
    for_width!(width, deal(bytes, lane));
}

/// Appends `rows` rows to `out`, each with a byte of every one of `lanes`.
pub(super) fn gather(lanes: &[&[u8]], rows: usize, out: &mut Vec<u8>) {
    fn gather<const WIDTH: usize>(lanes: &[&[u8]], rows: usize, out: &mut Vec<u8>) {
        let first = out.len();
        out.resize(first + rows * WIDTH, 0);
        let out = out[first..].as_chunks_mut::<WIDTH>().0;
        let lanes: [_; WIDTH] = from_fn(|column| &lanes[column][..out.len()]);
        for row in 0..out.len() {
            let byte = |column: usize| u64::from(lanes[column][row]) << (8 * column);
            let word = (0..WIDTH).fold(0, |word, column| word | byte(column));
            out[row].copy_from_slice(&word.to_le_bytes()[..WIDTH]);
        }
    }
    for_width!(lanes.len(), gather(lanes, rows, out));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_go_to_the_lanes_in_turn_and_come_back() {
        let bytes = Vec::from_iter(0..=250);
        for width in 1..=MAX_LANES {
            let mut lanes = vec![Vec::new(); width];
            for (column, lane) in lanes.iter_mut().enumerate() {
                deal(&bytes[column..], width, lane);
                assert_eq!(*lane, Vec::from_iter((column as u8..=250).step_by(width)));
            }
            let (rows, mut out) = (bytes.len() / width, vec![7]);
            gather(&Vec::from_iter(lanes.iter().map(Vec::as_slice)), rows, &mut out);
            assert_eq!(out, [&[7], &bytes[..rows * width]].concat());
        }
    }
}
