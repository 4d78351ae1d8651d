//! Look-ups by the names that scenarios use.

use nvlsim_rtl_model::{Accumulate, Element, Op};

use super::Refusal;

/// Every accumulator, by name.
pub const ACCUMULATORS: &[(&str, Accumulate)] =
    &[("element", Accumulate::Element), ("f32", Accumulate::F32), ("exact", Accumulate::Exact)];

/// The element format with this name, such as `bfloat16` or `bf16`.
pub fn element(name: &str) -> Result<Element, Refusal> {
    match Element::ALIASES.iter().find(|(alias, _)| *alias == name) {
        Some(&(_, element)) => Ok(element),
        None => find("element", name, Element::ALL.iter().map(|&it| (it.name(), it))),
    }
}

/// The operation with this name, such as `sum`.
pub fn op(name: &str) -> Result<Op, Refusal> {
    find("operation", name, Op::ALL.iter().map(|&it| (it.name(), it)))
}

/// The accumulator with this name: `element`, `f32` or `exact`.
pub fn accumulate(name: &str) -> Result<Accumulate, Refusal> {
    find("accumulator", name, ACCUMULATORS.iter().copied())
}

/// The name that [`accumulate`] takes.
pub fn accumulate_name(accumulate: Accumulate) -> &'static str {
    let named = ACCUMULATORS.iter().find(|(_, it)| *it == accumulate);
    named.expect("every accumulator has a name").0
}

pub(super) fn find<T>(
    what: &str,
    name: &str,
    choices: impl Iterator<Item = (&'static str, T)>,
) -> Result<T, Refusal> {
    let mut names = Vec::new();
    for (known, choice) in choices {
        if known == name {
            return Ok(choice);
        }
        names.push(known);
    }
    Err(Refusal(format!("no {what} is named `{name}`; choose from {}", names.join(", "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_aliases_are_found_and_a_wrong_one_gets_the_choices() {
        assert_eq!([element("bfloat16"), element("bf16")], [const { Ok(Element::Bf16) }; 2]);
        assert_eq!(op("xor"), Ok(Op::Xor));
        assert_eq!(accumulate("exact").map(accumulate_name), Ok("exact"));
        assert_eq!(
            accumulate("f16").unwrap_err().to_string(),
            "no accumulator is named `f16`; choose from element, f32, exact"
        );
    }
}
