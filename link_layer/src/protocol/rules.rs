//! What makes a definition a protocol that can be spoken.

use super::Definition;
use crate::{Command, Field, MAX_SEQUENCE_BITS, Part};

/// The bits of an address above those within a unit.
const ADDRESS_BITS: u32 = 60;

/// Why a [`Definition`] is not a protocol.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}`: {problem}; {remedy}")]
#[non_exhaustive]
pub struct Flaw {
    /// The key of a protocol file that is at fault, such as `header.tag`.
    pub key: String,
    /// What is wrong with it.
    pub problem: String,
    /// What would work.
    pub remedy: String,
}

fn flaw(key: impl ToString, problem: impl ToString, remedy: impl ToString) -> Result<(), Flaw> {
    Err(Flaw { key: key.to_string(), problem: problem.to_string(), remedy: remedy.to_string() })
}

pub(super) fn check(definition: &Definition) -> Result<(), Flaw> {
    let bytes = definition.flit_bytes;
    if !(bytes.is_power_of_two() && (16..=256).contains(&bytes)) {
        let problem = format!("a flit cannot have {bytes} bytes");
        return flaw("flit_bytes", problem, "use 16, 32, 64, 128 or 256");
    }
    check_places(definition)?;
    check_crc(definition)?;
    check_counts(definition)?;
    check_extension(definition)?;
    check_opcodes(definition)
}

/// Whether a field must be there, and its least and greatest width if it is.
fn widths(field: Field) -> (bool, u32, u32) {
    match field.name {
        "opcode" => (true, 2, 16),
        "length" => (true, 1, 8),
        "credits" | "ack" => (true, 1, 16),
        "value" => (true, 1, 32),
        "crc" => (true, 8, 64),
        "masked" => (false, 1, 1),
        "extensions" => (false, 1, 2),
        "vc" | "credit_vc" => (false, 1, 3),
        "source" | "destination" | "tag" => (false, 1, 16),
        "element" | "operation" => (false, 4, 8),
        "address" | "address_high" => (false, 1, ADDRESS_BITS),
        _ => (false, 1, 64),
    }
}

/// Whether some flit holds both. `later` does not come before `earlier` in the layout.
fn share_a_flit(earlier: Field, later: Field) -> bool {
    let in_every_header =
        matches!(earlier.name, "opcode" | "credit_vc" | "credits" | "ack" | "crc");
    earlier.part == later.part || in_every_header && later.part == Part::Control
}

fn check_places(definition: &Definition) -> Result<(), Flaw> {
    let flit_bits = definition.flit_bytes * 8;
    for (index, field) in definition.layout.all().enumerate() {
        let (key, (is_required, least, most)) = (field.key(), widths(field));
        if field.width == 0 && is_required {
            return flaw(key, "is required but not set", "give its bits, as in \"7:0\"");
        }
        if field.width != 0 && !(least..=most).contains(&field.width) {
            let range =
                if least == most { format!("{least}") } else { format!("{least} to {most}") };
            return flaw(
                key,
                format!("cannot have {} bits", field.width),
                format!("give it {range}"),
            );
        }
        if field.low.saturating_add(field.width.max(1)) > flit_bits {
            let problem = format!("lies beyond a flit, whose top bit is {}", flit_bits - 1);
            return flaw(key, problem, "move it, or raise `flit_bytes`");
        }
        for other in definition.layout.all().take(index).filter(|&it| share_a_flit(it, field)) {
            let low = field.low.max(other.low);
            let end = (field.low + field.width).min(other.low + other.width);
            if low < end {
                let problem = format!("overlaps `{}` in bits {}:{low}", other.key(), end - 1);
                return flaw(key, problem, "move or narrow one of them");
            }
        }
    }
    Ok(())
}

fn check_crc(Definition { crc, layout, .. }: &Definition) -> Result<(), Flaw> {
    let (width, field) = (crc.width, layout.crc);
    if field.width != width {
        let problem = format!("has {} bits, and `crc.width` is {width}", field.width);
        return flaw(field.key(), problem, "make the two agree");
    }
    for (key, value, remedy) in [
        ("crc.polynomial", crc.polynomial, "leave out the polynomial's leading term"),
        ("crc.initial", crc.initial, "drop its upper bits"),
        ("crc.final_xor", crc.final_xor, "drop its upper bits"),
    ] {
        if value > field.max() {
            return flaw(key, format!("{value:#x} has more than {width} bits"), remedy);
        }
    }
    if crc.polynomial & 1 == 0 {
        // Both of the other forms have their top bit set.
        let remedy = match crc.polynomial >> (width - 1) {
            0 => format!("set its bit 0, as in {:#x}", crc.polynomial | 1),
            _ => format!(
                "if it is in reflected form, write {:#x}; if in Koopman's, {:#x}",
                crc.polynomial.reverse_bits() >> (64 - width),
                (crc.polynomial << 1 | 1) & field.max()
            ),
        };
        return flaw("crc.polynomial", "is even, so it lacks the term 1", remedy);
    }
    Ok(())
}

fn check_counts(definition: &Definition) -> Result<(), Flaw> {
    let Definition { layout, sequence_bits, signature, .. } = definition;
    let most = layout.ack.width.min(MAX_SEQUENCE_BITS);
    if !(1..=most).contains(sequence_bits) {
        let remedy =
            format!("use 1 to {most}: at most {MAX_SEQUENCE_BITS}, and the width of `header.ack`");
        return flaw("sequence_bits", format!("cannot be {sequence_bits}"), remedy);
    }
    let least = layout.credits.width.max(*sequence_bits);
    if layout.value.width < least {
        let problem = "is too narrow for a sequence number or a credit count";
        return flaw(layout.value.key(), problem, format!("give it {least} bits or more"));
    }
    if layout.credit_vc.width < layout.vc.width {
        let problem = "cannot name every channel that `header.vc` can";
        return flaw(layout.credit_vc.key(), problem, format!("give it {} bits", layout.vc.width));
    }
    if *signature > layout.signature.max() {
        let problem = format!(
            "{signature:#x} does not fit the {} bits of `control.signature`",
            layout.signature.width
        );
        return flaw("control.pattern", problem, "shorten it, or widen the field");
    }
    Ok(())
}

fn check_extension(Definition { layout, .. }: &Definition) -> Result<(), Flaw> {
    let first = layout.all().find(|field| field.part == Part::Extension && field.width > 0);
    if let Some(field) = first.filter(|_| layout.extensions.width == 0) {
        let problem = "is in an extension flit, and no header can announce one";
        return flaw(field.key(), problem, "add `header.extensions`, or leave it out");
    }
    if layout.address.width + layout.address_high.width > ADDRESS_BITS {
        let remedy = format!("give it and `header.address` {ADDRESS_BITS} bits or fewer together");
        return flaw(layout.address_high.key(), "reaches beyond an address of 64 bits", remedy);
    }
    for (field, other) in [(layout.element, layout.operation), (layout.operation, layout.element)] {
        if field.width > 0 && other.width == 0 {
            return flaw(field.key(), format!("needs `{}`", other.key()), "give both, or neither");
        }
    }
    Ok(())
}

fn check_opcodes(Definition { opcodes, layout, .. }: &Definition) -> Result<(), Flaw> {
    if opcodes.commands.len() != Command::ALL.len() || opcodes.commands.iter().all(Option::is_none)
    {
        return flaw("opcodes", "has no packets", "give a command an opcode, as in `message = 8`");
    }
    for (index, (name, code)) in opcodes.named().enumerate() {
        let key = format!("opcodes.{name}");
        if code > layout.opcode.max() {
            let problem =
                format!("{code} does not fit the {} bits of `header.opcode`", layout.opcode.width);
            return flaw(key, problem, format!("use 0 to {}", layout.opcode.max()));
        }
        if let Some((other, _)) = opcodes.named().take(index).find(|&(_, other)| other == code) {
            return flaw(
                key,
                format!("{code} is already the opcode of `{other}`"),
                "give each its own",
            );
        }
        if Command::from_name(name).is_some_and(Command::computes) && layout.element.width == 0 {
            let remedy = "add `extension.element` and `extension.operation`, or leave it out";
            return flaw(key, "has an operation, and no field to hold it", remedy);
        }
    }
    Ok(())
}
