//! What `-g` takes: a number of GPUs from the first, or a list of GPUs and ranges.

/// The GPUs that `text` names, in its order. A range may count down.
pub(super) fn parse_gpus(text: &str) -> Result<Vec<u16>, String> {
    let number = |part: &str| {
        let digits = part.trim().to_lowercase();
        let gpu = digits.trim_start_matches("gpu").parse::<u16>();
        gpu.map_err(|_| format!("{part:?} is not a GPU's number"))
    };
    if let Ok(count) = text.trim().parse::<u16>() {
        return Ok((0..count).collect());
    }
    let mut gpus = Vec::new();
    for part in text.trim_matches(['[', ']', ' ', ',']).split(',') {
        let range = part.split_once('-').filter(|(a, b)| !a.is_empty() && !b.is_empty());
        let (first, last) = range.unwrap_or((part, part));
        match [number(first)?, number(last)?] {
            [first, last] if first <= last => gpus.extend(first..=last),
            [first, last] => gpus.extend((last..=first).rev()),
        }
    }
    Ok(gpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_keep_their_order() {
        assert_eq!(parse_gpus("3"), Ok(vec![0, 1, 2]));
        assert_eq!(parse_gpus("[6, GPU1-gpu2, 5-3]"), Ok(vec![6, 1, 2, 5, 4, 3]));
        for text in ["", "-1", "0-", "0,,1", "0-1-2", "0-65536", "x"] {
            assert!(parse_gpus(text).is_err(), "{text}");
        }
    }
}
