//! The traffic patterns that `workload.pattern` can name.

use super::Catalog;

pub(crate) type Patterns = Catalog<(), ()>;

pub(super) fn built_in() -> Patterns {
    Patterns::new()
}
