//! The Reed-Solomon code RS(544,514), on slices of any length and content.

use nvlsim_link_layer::fec::{self, CODEWORD_SYMBOLS, DATA_SYMBOLS, SYMBOL_BITS};

use super::Refusal;

/// The 544 symbols of the codeword of 514 data symbols: the data, and then its parity.
pub fn rs_encode(data: &[u16]) -> Result<Vec<u16>, Refusal> {
    Ok(fec::encode(&symbols::<DATA_SYMBOLS>("the data", data)?).to_vec())
}

/// Corrects a codeword of 544 symbols, and returns how many were wrong. If it cannot be corrected,
/// it is left alone and the result is `None`.
pub fn rs_decode(codeword: &mut [u16]) -> Result<Option<u32>, Refusal> {
    let mut word = symbols::<CODEWORD_SYMBOLS>("the codeword", codeword)?;
    let corrected = fec::decode(&mut word);
    codeword.copy_from_slice(&word);
    Ok(corrected)
}

fn symbols<const N: usize>(what: &str, symbols: &[u16]) -> Result<[u16; N], Refusal> {
    if let Some(place) = symbols.iter().position(|symbol| symbol >> SYMBOL_BITS != 0) {
        let symbol = symbols[place];
        return Err(Refusal(format!(
            "symbol {place} of {what} is {symbol:#x}; a symbol has {SYMBOL_BITS} bits"
        )));
    }
    let count = symbols.len();
    symbols.try_into().map_err(|_| Refusal(format!("{what} has {count} symbols; give {N}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fifteen_errors_are_corrected_and_sixteen_are_left() {
        let sent = rs_encode(&[0x3ff; DATA_SYMBOLS]).unwrap();
        let mut received = sent.clone();
        received[..15].fill(0);
        assert_eq!((rs_decode(&mut received), &received), (Ok(Some(15)), &sent));
        received[..16].fill(0);
        assert_eq!((rs_decode(&mut received), received[0]), (Ok(None), 0));
    }

    #[test]
    fn wrong_lengths_and_wide_symbols_are_refused() {
        assert!(rs_encode(&[0; CODEWORD_SYMBOLS]).is_err());
        assert!(rs_decode(&mut [0; DATA_SYMBOLS]).is_err());
        assert!(rs_encode(&[0x400; DATA_SYMBOLS]).is_err());
        assert!(rs_decode(&mut [0x400; CODEWORD_SYMBOLS]).is_err());
    }
}
