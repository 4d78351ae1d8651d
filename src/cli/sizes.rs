//! Message sizes as nccl-tests takes and steps them.

use super::Failure;

/// The most runs in one sweep.
pub(super) const MAX_SIZES: usize = 100_000;
/// What nccl-tests uses for a size that is left out.
const DEFAULT_SIZE: u64 = 32 << 20;
const DEFAULT_STEP: u64 = 1 << 20;

#[derive(clap::Args)]
pub(super) struct SizeArgs {
    /// The smallest size; K, M and G are powers of 1024 [default: 32M]
    #[arg(short = 'b', long, value_name = "SIZE", value_parser = parse_size)]
    minbytes: Option<u64>,
    /// The largest size [default: 32M]
    #[arg(short = 'e', long, value_name = "SIZE", value_parser = parse_size)]
    maxbytes: Option<u64>,
    /// Step by adding this [default: 1M]
    #[arg(short = 'i', long, value_name = "SIZE", value_parser = parse_size)]
    stepbytes: Option<u64>,
    /// Step by multiplying by this, if it is above 1
    #[arg(short = 'f', long, value_name = "N", default_value_t = 1, hide_default_value = true)]
    stepfactor: u64,
}

/// A number, perhaps with a fraction, then perhaps K, M or G in either case.
pub(super) fn parse_size(text: &str) -> Result<u64, String> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        _ => None,
    };
    let bytes = shift
        .zip(number.parse::<f64>().ok())
        .map(|(shift, number)| number * (1u64 << shift) as f64);
    bytes
        .map(|bytes| bytes as u64)
        .ok_or_else(|| "write a size such as 8, 512K, 1.5M or 8G".to_owned())
}

impl SizeArgs {
    /// The smallest and the largest size. One that is left out yields to the other.
    pub(super) fn bounds(&self) -> (u64, u64) {
        let smallest = self.minbytes.unwrap_or(DEFAULT_SIZE.min(self.maxbytes.unwrap_or(u64::MAX)));
        (smallest, self.maxbytes.unwrap_or(DEFAULT_SIZE.max(smallest)))
    }

    /// The step, as nccl-tests' header words it.
    pub(super) fn step(&self) -> String {
        match self.stepfactor {
            ..=1 => format!("{}(bytes)", self.stepbytes.unwrap_or(DEFAULT_STEP)),
            factor => format!("{factor}(factor)"),
        }
    }

    pub(super) fn sizes(&self) -> Result<Vec<u64>, Failure> {
        let (smallest, largest) = self.bounds();
        if smallest > largest {
            return Err(Failure::bad_input(
                "-b",
                &format!("{smallest} is above -e {largest}"),
                "swap them",
            ));
        }
        if self.stepfactor > 1 && self.stepbytes.is_some() {
            return Err(Failure::bad_input(
                "-i",
                "has no effect beside -f",
                "give one or the other",
            ));
        }
        let next = |&size: &u64| match self.stepfactor {
            ..=1 => size.checked_add(self.stepbytes.unwrap_or(DEFAULT_STEP)),
            factor => size.checked_mul(factor).map(|next| next.max(1)),
        };
        let sizes =
            std::iter::successors(Some(smallest), |size| next(size).filter(|_| *size < largest));
        let sizes: Vec<u64> =
            sizes.take_while(|&size| size <= largest).take(MAX_SIZES + 1).collect();
        if sizes.len() > MAX_SIZES {
            return Err(Failure::bad_input(
                "-i",
                &format!("gives more than {MAX_SIZES} sizes"),
                "take larger steps, or use -f 2",
            ));
        }
        Ok(sizes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suffixes_are_powers_of_1024() {
        let sizes = ["8", "1k", "1.5M", "8GB", "64 MiB"].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [8, 1024, 3 << 19, 8 << 30, 64 << 20]);
        for text in ["", "M", "-1", "1T", "1e6", "1.2.3", "８"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn steps_end() {
        let sizes = |minbytes, maxbytes, stepbytes, stepfactor| {
            SizeArgs { minbytes, maxbytes, stepbytes, stepfactor }.sizes().ok()
        };
        assert_eq!(sizes(Some(0), Some(9), None, 2), Some(vec![0, 1, 2, 4, 8]));
        assert_eq!(sizes(Some(4), Some(12), Some(4), 1), Some(vec![4, 8, 12]));
        assert_eq!(sizes(None, Some(8), None, 1), Some(vec![8]));
        assert_eq!(sizes(Some(4), Some(4), Some(0), 1), Some(vec![4]));
        assert_eq!(sizes(Some(4), Some(8), Some(0), 1), None);
        assert_eq!(sizes(Some(9), Some(8), None, 1), None);
    }
}
