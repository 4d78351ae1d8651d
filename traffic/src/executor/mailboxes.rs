//! Which bytes of a GPU's mailboxes have been stored to. It stands for the flags in their lines.

use std::collections::BTreeMap;
use std::ops::Range;

/// Stretches that do not touch, as the end of each by its start.
#[derive(Default)]
pub(super) struct Mailboxes(BTreeMap<u64, u64>);

impl Mailboxes {
    /// Adds `addresses`, some of which may have come before. Returns the stretch that they are in.
    pub(super) fn insert(&mut self, addresses: Range<u64>) -> Range<u64> {
        let Range { mut start, mut end } = addresses;
        while let Some((&its_start, &its_end)) = self.0.range(..=end).next_back()
            && its_end >= start
        {
            self.0.remove(&its_start);
            (start, end) = (start.min(its_start), end.max(its_end));
        }
        self.0.insert(start, end);
        start..end
    }

    pub(super) fn contains(&self, addresses: &Range<u64>) -> bool {
        self.0.range(..=addresses.start).next_back().is_some_and(|(_, &end)| end >= addresses.end)
    }

    pub(super) fn remove(&mut self, addresses: &Range<u64>) {
        if addresses.is_empty() {
            return;
        }
        let around = self.insert(addresses.clone());
        self.0.remove(&around.start);
        let rest = [(around.start, addresses.start), (addresses.end, around.end)];
        self.0.extend(rest.into_iter().filter(|(start, end)| start < end));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stores_count_once_in_any_order() {
        let mut mailboxes = Mailboxes::default();
        [32..48, 0..16, 32..48].into_iter().for_each(|it| _ = mailboxes.insert(it));
        assert!(!mailboxes.contains(&(0..48)));
        assert_eq!(mailboxes.insert(16..32), 0..48);
        mailboxes.remove(&(16..32));
        assert_eq!([0..16, 16..17, 32..48].map(|it| mailboxes.contains(&it)), [true, false, true]);
    }
}
