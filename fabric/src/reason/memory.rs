//! The causes that lie in the memories of a copy.

use super::{Cause, Evidence, percent};
use crate::Copies;

impl Evidence<'_> {
    pub(super) fn of_copies(&self, copies: &Copies) -> Cause {
        let busiest = self.busiest_resource();
        let Some(managed) = &copies.managed else { return self.against_the_gpus(busiest) };
        let share = self.usage.share(managed.service().as_us());
        if share <= busiest.share.max(1.0 - share - busiest.share) {
            return self.against_the_gpus(busiest);
        }
        let (what, keys): (_, &[_]) = match managed.fault_batches() {
            0 => ("the prefetch".to_owned(), &["managed.service"]),
            batches => (
                format!("{} faults in {batches} batches", managed.faults),
                &["managed.service", "managed.batch", "managed.policy"],
            ),
        };
        let (time, second) = (percent(share), busiest.as_second());
        let sentence = format!("The driver took {time} of the run to serve {what}. {second}");
        Cause::new("page faults", share, sentence, keys)
    }
}
