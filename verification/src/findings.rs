//! The tally of a checker's comparisons.

/// Only the first few findings are kept in words. All are counted.
const MAX_LINES: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub(crate) checked: u64,
    pub(crate) wrong: u64,
    pub(crate) lines: Vec<String>,
}

impl Findings {
    /// Counts one comparison, and what it found wrong, if anything.
    pub(crate) fn add(&mut self, problem: Option<String>) {
        self.checked += 1;
        self.wrong += u64::from(problem.is_some());
        self.lines.extend(problem.filter(|_| self.lines.len() < MAX_LINES));
    }
}

/// The first byte at which `actual` is not `expected`, in words.
pub(crate) fn first_difference(actual: &[u8], expected: &[u8]) -> Option<String> {
    if actual.len() != expected.len() {
        return Some(format!("has {} bytes, and should have {}", actual.len(), expected.len()));
    }
    let byte = actual.iter().zip(expected).position(|(actual, expected)| actual != expected)?;
    let (actual, expected) = (actual[byte], expected[byte]);
    Some(format!("has {actual:#04x} in byte {byte}, which should be {expected:#04x}"))
}
