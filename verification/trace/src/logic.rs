//! A vector of bits, each 0, 1 or unknown. X and Z are both unknown.

/// Bit 0 is the least significant. An unknown bit's value is 0, and so are bits beyond the width.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Logic {
    width: usize,
    /// 64 values, and which of them are unknown.
    words: Vec<[u64; 2]>,
}

/// The value and the unknown flag of a Verilog or VHDL digit.
pub(crate) fn digit(character: u8) -> Option<[u64; 2]> {
    match character {
        b'0' | b'l' | b'L' => Some([0, 0]),
        b'1' | b'h' | b'H' => Some([1, 0]),
        b'x' | b'X' | b'z' | b'Z' | b'u' | b'U' | b'w' | b'W' | b'-' | b'?' => Some([0, 1]),
        _ => None,
    }
}

impl Logic {
    pub fn unknown(width: usize) -> Self {
        let mut logic = Self::default();
        (0..width).step_by(64).for_each(|low| logic.push([0, !0], (width - low).min(64)));
        logic
    }

    pub fn from_number(value: u128) -> Self {
        let mut logic = Self::default();
        logic.push([value as u64, 0], 64);
        logic.push([(value >> 64) as u64, 0], 64);
        logic
    }

    /// Digits of `bits` bits each, most significant first, among which `_` is skipped.
    pub fn from_digits(digits: &str, bits: usize) -> Option<Self> {
        let mut logic = Self::default();
        for character in digits.chars().rev().filter(|&character| character != '_') {
            let word = match character {
                'x' | 'X' | 'z' | 'Z' => [0, !0],
                _ => [character.to_digit(1 << bits)?.into(), 0],
            };
            logic.push(word, bits);
        }
        Some(logic)
    }

    pub fn width(&self) -> usize {
        self.width
    }

    fn clear(&mut self) {
        self.width = 0;
        self.words.clear();
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.width = other.width;
        self.words.clone_from(&other.words);
    }

    /// Adds zeros at the top.
    fn widen(&mut self, width: usize) {
        self.width = self.width.max(width);
        self.words.resize(self.width.div_ceil(64), [0; 2]);
    }

    /// Adds up to 64 bits at the top.
    fn push(&mut self, word: [u64; 2], count: usize) {
        if count == 0 {
            return;
        }
        let (index, shift) = (self.width / 64, self.width % 64);
        self.widen(self.width + count);
        for (plane, bits) in word.into_iter().enumerate() {
            let bits = bits & (!0 >> (64 - count));
            self.words[index][plane] |= bits << shift;
            if shift + count > 64 {
                self.words[index + 1][plane] |= bits >> (64 - shift);
            }
        }
    }

    /// The 64 bits from `low` up.
    fn word(&self, low: usize) -> [u64; 2] {
        let at = |index: usize| self.words.get(index).copied().unwrap_or_default();
        let (below, above) = (at(low / 64), at(low / 64 + 1));
        let join =
            |below, above| ((u128::from(above) << 64 | u128::from(below)) >> (low % 64)) as u64;
        [join(below[0], above[0]), join(below[1], above[1])]
    }

    /// Adds `width` bits of `other`, from its bit `low` up, at the top.
    pub fn extend(&mut self, other: &Self, low: usize, width: usize, inverted: bool) {
        for done in (0..width).step_by(64) {
            let [value, unknown] = other.word(low + done);
            let value = if inverted { !value & !unknown } else { value };
            self.push([value, unknown], (width - done).min(64));
        }
    }

    pub fn slice(&self, low: usize, width: usize) -> Self {
        let mut slice = Self::default();
        slice.extend(self, low, width, false);
        slice
    }

    /// Takes binary digits, most significant first, and keeps its width. As in a VCD, too few are
    /// filled up with unknowns if the first is unknown, and else with zeros. `None` if they are
    /// too many, or not all digits.
    pub fn set_digits(&mut self, digits: &[u8]) -> Option<()> {
        let width = self.width;
        let fill = digit(*digits.first().filter(|_| digits.len() <= width)?)?[1];
        self.clear();
        for chunk in digits.rchunks(64) {
            let mut word = [0; 2];
            for &character in chunk {
                let [value, unknown] = digit(character)?;
                word = [word[0] << 1 | value, word[1] << 1 | unknown];
            }
            self.push(word, chunk.len());
        }
        while self.width < width {
            self.push([0, fill.wrapping_neg()], (width - self.width).min(64));
        }
        Some(())
    }

    /// Takes bits packed from the top of the first byte down, and keeps its width.
    pub fn set_packed(&mut self, bytes: &[u8]) {
        let mut spare = 8 * bytes.len() - self.width;
        self.clear();
        for chunk in bytes.rchunks(8) {
            let word = chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
            self.push([word >> spare, 0], 8 * chunk.len() - spare);
            spare = 0;
        }
    }

    pub fn is_known(&self) -> bool {
        self.words.iter().all(|word| word[1] == 0)
    }

    /// `None` if it is unknown.
    pub fn bit(&self, index: usize) -> Option<bool> {
        let [value, unknown] = self.words.get(index / 64).copied().unwrap_or_default();
        (unknown >> (index % 64) & 1 == 0).then_some(value >> (index % 64) & 1 == 1)
    }

    /// The width without leading zeros and unknowns.
    pub fn significant_bits(&self) -> usize {
        let top = self.words.iter().rposition(|word| word[0] != 0);
        top.map_or(0, |top| 64 * (top + 1) - self.words[top][0].leading_zeros() as usize)
    }

    /// The low 64 bits.
    pub fn number(&self) -> u64 {
        self.word(0)[0]
    }

    /// The bytes, least significant first.
    pub fn bytes(&self) -> Vec<u8> {
        let bytes = self.words.iter().flat_map(|word| word[0].to_le_bytes());
        bytes.take(self.width.div_ceil(8)).collect()
    }

    /// As `%h` prints it.
    pub fn hex(&self) -> String {
        let digits = (0..self.width.div_ceil(4)).rev().map(|index| match self.word(4 * index) {
            [_, unknown] if unknown & 15 != 0 => 'x',
            [value, _] => char::from(b"0123456789abcdef"[value as usize & 15]),
        });
        digits.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_cross_words() {
        let digits = "0123456789abcdefx0fedcba9876543210a5";
        let whole = Logic::from_digits(digits, 4).unwrap();
        for start in 0..digits.len() {
            for end in start..=digits.len() {
                let slice = whole.slice(4 * (digits.len() - end), 4 * (end - start));
                assert_eq!(slice.hex(), digits[start..end]);
            }
        }
    }

    #[test]
    fn short_values_are_filled_as_in_a_vcd() {
        let read = |digits: &str| {
            let mut logic = Logic::unknown(72);
            logic.set_digits(digits.as_bytes()).map(|()| logic.hex())
        };
        assert_eq!(read("11010").unwrap(), "00000000000000001a");
        assert_eq!(read("z1010").unwrap(), "xxxxxxxxxxxxxxxxxa");
        assert_eq!([read(""), read("12"), read(&"1".repeat(73))], [None, None, None]);
    }

    #[test]
    fn packed_bits_start_at_the_top() {
        let mut logic = Logic::unknown(76);
        logic.set_packed(&[0x12, 0x34, 0x56, 0x78, 0x9a, 0xbc, 0xde, 0xf0, 0x12, 0x30]);
        assert_eq!(logic.hex(), "123456789abcdef0123");
    }
}
