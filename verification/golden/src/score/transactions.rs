//! Transactions, compared field by field.

use nvlsim_link_layer::{Protocol, Transaction, UNIT_BYTES};

use super::{Compared, hex};
use crate::Finding;

const UNIT: usize = UNIT_BYTES as usize;
/// The bytes of data that a description shows.
const SHOWN: usize = 8;

/// Gives `transaction` the one form that all with its meaning share. Where it also travels as
/// flits of `wire`, that is the form in which those decode.
pub(crate) fn settle_form(transaction: &mut Transaction, wire: Option<&Protocol>) {
    let Transaction { command, address, length, enables, .. } = *transaction;
    if let Some(enables) = enables {
        let all = !u128::MAX.unbounded_shl(length.into());
        let enables = enables & all;
        let is_enabled = |byte: usize| enables.unbounded_shr(byte as u32) & 1 == 1;
        let bytes = transaction.data.iter_mut().enumerate();
        bytes.filter(|(at, _)| !is_enabled(*at)).for_each(|(_, byte)| *byte = 0);
        transaction.enables = (enables != all || length > 128).then_some(enables);
    }
    let Some(protocol) = wire else { return };
    if command.carries_data() && transaction.data.is_empty() {
        transaction.data = vec![0; length.into()];
    }
    if command.stores() {
        if let Some(Ok(packet)) = transaction.enables.map(|_| transaction.packet(protocol)) {
            *transaction = Transaction::from(&packet);
        }
        return;
    }
    let offset = (address % UNIT_BYTES) as usize;
    let widened = (offset + usize::from(length)).next_multiple_of(UNIT);
    transaction.address -= offset as u64;
    if let Some(widened) = u16::try_from(widened).ok().filter(|_| !command.acknowledges()) {
        if command.carries_data() && transaction.data.len() == usize::from(length) {
            transaction.data.resize(widened.into(), 0);
            transaction.data.rotate_right(offset);
        }
        transaction.length = widened;
    }
}

/// The flits that `transaction` takes with the least overhead, even if no header could describe it.
pub(crate) fn flits_of(transaction: &Transaction, protocol: &Protocol) -> u32 {
    let Transaction { command, address, length, enables, .. } = *transaction;
    let is_far = address / UNIT_BYTES > protocol.layout().address.max();
    let is_ragged = !(address | u64::from(length)).is_multiple_of(UNIT_BYTES);
    let is_masked = command.stores() && (is_ragged || enables.is_some());
    let bytes = if command.carries_data() { address % UNIT_BYTES + u64::from(length) } else { 0 };
    let data = bytes.div_ceil(protocol.flit_bytes() as u64) as u32;
    1 + u32::from(is_far || command.computes()) + u32::from(is_masked) + data
}

impl Compared for Transaction {
    fn channel(&self) -> u32 {
        self.vc.into()
    }

    fn describe(&self) -> String {
        let more = if self.data.len() > SHOWN { "..." } else { "" };
        match &self.data[..self.data.len().min(SHOWN)] {
            [] => self.to_string(),
            data => format!("{self} data {}{more}", hex(data)),
        }
    }

    /// A wrong length brings wrong enables and a wrong amount of data, which are not counted again.
    fn distance(&self, actual: &Self) -> (usize, u32) {
        let numbers = |it: &Self| {
            let small = [it.source, it.destination, it.vc.into(), it.tag, it.length].map(u64::from);
            small.into_iter().chain([it.command as u64, it.address])
        };
        let header = numbers(self).zip(numbers(actual)).map(|(a, b)| (a ^ b).count_ones());
        let data = self.data.iter().zip(&actual.data).map(|(a, b)| (a ^ b).count_ones());
        let others = [
            data.fold(0, u32::saturating_add),
            u32::from(self.length == actual.length && self.enables != actual.enables),
            u32::from((self.element, self.operation) != (actual.element, actual.operation)),
        ];
        let wrong = header.chain(others).filter(|&bits| bits > 0);
        wrong.fold((0, 0), |(fields, all), bits| (fields + 1, bits.saturating_add(all)))
    }

    fn blame(&self, actual: &Self, finding: Finding) -> Finding {
        let pairs = self.fields().into_iter().zip(actual.fields());
        let mut wrong = pairs.filter(|(a, b)| a != b);
        let Some(((name, expected), (_, found))) = wrong.next() else {
            return finding.field("extensions", "as before", "another number");
        };
        let byte = self.data.iter().zip(&actual.data).position(|(a, b)| a != b);
        let finding = match byte.filter(|_| name == "data") {
            Some(byte) => {
                let spell = |it: &Self| format!("{:#04x}", it.data[byte]);
                let count = self.data.iter().zip(&actual.data).filter(|(a, b)| a != b).count();
                let finding = finding.field(format!("data[{byte}]"), spell(self), spell(actual));
                finding.note(format!("{count} of {} bytes differ", self.data.len()))
            }
            None => finding.field(name, expected, found),
        };
        match wrong.map(|((name, _), _)| name).collect::<Vec<_>>().join(", ") {
            others if others.is_empty() => finding,
            others => finding.note(format!("also wrong: {others}")),
        }
    }
}
