//! One row of nccl-tests' table, in any of its layouts and after any launcher's prefix.
//!
//! A row is known by its size, count and type. Which of the next numbers is the time follows from
//! algbw = size / time, so the table needs no header, and a damaged row is never misread.

use nvlsim_rtl_model::Element;

/// Bandwidths are printed with two decimals, or with fewer if they are large.
pub const BANDWIDTH_ROUNDING: f64 = 0.00501;

/// The columns before the time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Head {
    /// Its line in the log, counting from 1.
    pub line: usize,
    /// In bytes.
    pub size: u64,
    /// In elements.
    pub count: u64,
    /// Their type.
    pub element: Element,
    /// The operation, if the row names one.
    pub op: Option<&'static str>,
    /// The root, if the row names one.
    pub root: Option<u16>,
}

/// A row, with its out-of-place figures.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// What was run.
    pub head: Head,
    /// The time of one operation.
    pub time_us: f64,
    /// The size over the time, in GB/s.
    pub algbw: f64,
    /// Missing if the line ends in it or before it, where it may have lost digits.
    pub busbw: Option<f64>,
    /// Whether the in-place result was checked. Known only if the out-of-place one was.
    pub checks_in_place: Option<bool>,
}

/// A number as C prints it. Rust would also take `nan` and `inf`.
fn figure(word: &str) -> Option<f64> {
    word.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0)
}

impl Head {
    /// The start of a row in `words`, and the words after its operation.
    pub(super) fn find<'a>(line: usize, words: &'a [&'a str]) -> Option<(Self, &'a [&'a str])> {
        let (place, mut head) = words.windows(3).enumerate().find_map(|(place, words)| {
            let element = *Element::ALL.iter().find(|it| it.name() == words[2])?;
            // A size that fills its column touches the launcher's prefix.
            let size = words[0].rsplit([':', ']', '>']).next()?.parse().ok()?;
            Some((
                place,
                Self { line, size, count: words[1].parse().ok()?, element, op: None, root: None },
            ))
        })?;
        let mut rest = &words[place + 3..];
        if let [word, after @ ..] = rest
            && word.starts_with(char::is_alphabetic)
        {
            head.op = ["sum", "prod", "max", "min", "avg", "mulsum"]
                .into_iter()
                .find(|op| word.starts_with(op));
            rest = after;
        }
        Some((head, rest))
    }

    /// How many times the size holds the count: the ranks, if the collective has a block for each.
    pub fn blocks(&self) -> Option<u64> {
        self.size.checked_div(self.count.checked_mul(self.element.bytes() as u64)?)
    }

    /// The row, if `words` are its root, if it has one, and then its figures.
    pub(super) fn complete(&self, words: &[&str]) -> Option<Row> {
        let rooted = words.split_first().and_then(|(root, rest)| {
            let root = root.parse::<i32>().ok()?;
            Self { root: root.try_into().ok(), ..self.clone() }.with_figures(rest)
        });
        rooted.or_else(|| self.with_figures(words))
    }

    /// The row, if `words` start with a time and the bandwidth that it gives.
    pub(super) fn with_figures(&self, words: &[&str]) -> Option<Row> {
        let (time_us, algbw) =
            (figure(words.first()?).filter(|&it| it > 0.0)?, figure(words.get(1)?)?);
        let expected = self.size as f64 / time_us / 1e3;
        let agrees = |with: f64| (algbw - with).abs() <= BANDWIDTH_ROUNDING + with * 0.01;
        // In 2019, all-gather and reduce-scatter printed the bus bandwidth in both columns.
        let share = self.blocks().filter(|&it| it > 1).map(|it| 1.0 - 1.0 / it as f64);
        let algbw = match share.filter(|_| words.get(2) == words.get(1)) {
            Some(share) if agrees(expected * share) => algbw / share,
            _ if agrees(expected) => algbw,
            _ => return None,
        };
        let is_checked = |column: usize| words.get(column).map(|word| figure(word).is_some());
        Some(Row {
            head: self.clone(),
            time_us,
            algbw,
            busbw: words.get(3).and_then(|_| figure(words[2])),
            checks_in_place: is_checked(7).filter(|_| is_checked(3) == Some(true)),
        })
    }
}
