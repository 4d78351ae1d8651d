//! Values that are asked for by name, so that one can be added without a new call.

use crate::status::{Result, bad_argument};

/// The names that a refusal lists. A fabric has thousands of counters.
const LISTED: usize = 24;

/// The value that `name` has among `named`.
pub(crate) fn find<'a, T>(
    what: &str,
    name: &str,
    named: &'a [(impl AsRef<str>, T)],
) -> Result<&'a T> {
    named.iter().find(|(known, _)| known.as_ref() == name).map(|(_, value)| value).ok_or_else(
        || {
            let names: Vec<_> =
                named.iter().take(LISTED).map(|(known, _)| known.as_ref()).collect();
            let (names, more) = (names.join(", "), if named.len() > LISTED { ", ..." } else { "" });
            bad_argument(format_args!("no {what} is named `{name}`; choose from {names}{more}"))
        },
    )
}
