//! `link.protocol`: what the file settles, and whether its fields hold what the run needs.

use nvlsim_link_layer::{Command, Field, Layout, Protocol, TAGS};
use nvlsim_settings::{Error, Layer, Level, Scope, Settings};
use nvlsim_switch::ReductionParams;
use nvlsim_traffic::{INPUT, Operation};

use super::{Hardware, Reasons};
use crate::Workload;
use crate::keys::link::{LinkKeys, ProtocolKeys};
use crate::protocol_file::ProtocolFile;
use crate::routing::Needs;
use crate::topology::Node;

/// Lets the file take the place of the preset for the keys that it settles.
pub(super) fn settle(settings: &mut Settings) -> Result<Option<ProtocolFile>, Error> {
    let Some(file) = ProtocolKeys::read(settings)?.protocol else { return Ok(None) };
    let (bytes, bits) = (file.protocol.flit_bytes(), file.protocol.sequence_bits());
    let keys = format!("link = {{ flit_bytes = {bytes}, sequence_bits = {bits} }}");
    settings.push(&Layer::preset("link.protocol", &keys)?)?;
    Ok(Some(file))
}

/// Moves an error about a key that `file` settles to the line which the user wrote.
pub(super) fn blame(file: Option<&ProtocolFile>, error: Error) -> Error {
    match (file, error.key().strip_prefix("link."), error.place().level()) {
        (Some(file), Some(key @ ("flit_bytes" | "sequence_bits")), Level::Preset) => {
            file.error(key, error.problem(), error.remedy())
        }
        _ => error,
    }
}

/// Under a protocol file, even channels that carry nothing must fit `header.vc`.
pub(super) fn keep_relevant(reasons: &mut Reasons, settings: &Settings) {
    if ProtocolKeys::read(settings).is_ok_and(|keys| keys.protocol.is_some()) {
        reasons.0.retain(|(key, _)| key != "switch.vcs");
    }
}

/// The wire format of a link with these keys.
pub(super) fn of_link(scope: &impl Scope, keys: &LinkKeys) -> Result<Protocol, Error> {
    let Some(file) = ProtocolKeys::read(scope)?.protocol else {
        let most = Protocol::default().sequence_bits();
        if keys.sequence_bits > most {
            let problem = format!("the built-in header has {most} bits for a sequence number");
            let remedy = format!("use 1 to {most}, or name a protocol file in `link.protocol`");
            return Err(scope.error(&["link.sequence_bits"], problem, remedy));
        }
        return Ok(Protocol::default());
    };
    for (name, set, fixed) in [
        ("flit_bytes", keys.flit_bytes, file.protocol.flit_bytes() as u32),
        ("sequence_bits", keys.sequence_bits, file.protocol.sequence_bits()),
    ] {
        if set != fixed {
            let problem = format!("is {set}, and {} says {fixed}", file.place_of(name));
            let remedy = "leave it out, or change the protocol file";
            return Err(scope.error(&[&format!("link.{name}")], problem, remedy));
        }
    }
    Ok(file.protocol)
}

/// The flits that a packet may have beyond those reckoned for it, at addresses that need no
/// extension in the built-in format.
pub(super) fn extra_flits(hardware: &Hardware, needs: &Needs) -> u16 {
    let is_narrow = hardware.link.protocol.layout().address.width < Layout::default().address.width;
    u16::from(is_narrow && needs.has_responses())
}

/// Refuses a run that needs more than the protocol file has.
pub(super) fn check(
    settings: &Settings,
    hardware: &Hardware,
    (workload, needs): (&Workload, &Needs),
) -> Result<(), Error> {
    let Some(file) = ProtocolKeys::read(settings)?.protocol else { return Ok(()) };
    let fit = Fit { settings, file: &file };
    fit.machine(hardware)?;
    fit.commands(hardware, workload, needs)?;
    fit.workload(hardware, workload, needs)
}

struct Fit<'a> {
    settings: &'a Settings,
    file: &'a ProtocolFile,
}

impl Fit<'_> {
    fn refuse(&self, keys: &[&str], problem: String, remedy: String) -> Result<(), Error> {
        Err(self.settings.error(&[keys, &["link.protocol"]].concat(), problem, remedy))
    }

    /// `field` must hold `value`, for `what`. Any of `keys` may be the cause.
    fn holds(&self, field: Field, value: u64, what: &str, keys: &[&str]) -> Result<(), Error> {
        if value <= field.max() {
            return Ok(());
        }
        let (key, bits) = (field.key(), value.ilog2() + 1);
        let place = self.file.place_of(&key);
        let (problem, remedy) = match field.width {
            0 => (
                format!("{place} has no `{key}`, which is needed for {what}"),
                format!("add it with a width of {bits}"),
            ),
            width => {
                let unit = if width == 1 { "bit" } else { "bits" };
                (
                    format!("`{key}` has {width} {unit} in {place}, and needs {bits} for {what}"),
                    "widen the field".to_owned(),
                )
            }
        };
        let other = keys.first().map_or(String::new(), |key| format!(", or change `{key}`"));
        self.refuse(keys, problem, format!("{remedy}{other}"))
    }

    fn machine(&self, hardware: &Hardware) -> Result<(), Error> {
        let (layout, gpus) = (self.file.protocol.layout(), u64::from(hardware.topology.gpus));
        for field in [layout.source, layout.destination] {
            self.holds(field, gpus - 1, &format!("{gpus} GPUs"), &["system", "topology"])?;
        }
        let (vcs, bytes) = (hardware.link.vcs as u64, hardware.max_payload);
        self.holds(layout.vc, vcs - 1, &format!("{vcs} channels"), &["switch.vcs"])?;
        let what = format!("payloads of {bytes} bytes");
        self.holds(layout.length, u64::from(bytes) / 16, &what, &["link.max_payload"])?;
        let (writes, what) =
            (hardware.gpu.collapse.into(), "the writes that share an acknowledgement");
        self.holds(layout.length, writes, what, &["endpoint.collapse"])?;
        for (link, ends) in hardware.links.iter().zip(&hardware.topology.links) {
            for end in ends {
                let (buffers, key) = match end.node {
                    Node::Gpu(_) => (link.at_gpu, "endpoint.buffer_flits"),
                    _ => (link.at_switch, "switch.buffer_flits"),
                };
                let credits =
                    (buffers.reserved_flits + buffers.shared_flits) / link.params.credit_flits;
                self.holds(layout.value, credits.into(), "the credits of a buffer", &[key])?;
            }
        }
        Ok(())
    }

    fn commands(
        &self,
        hardware: &Hardware,
        workload: &Workload,
        needs: &Needs,
    ) -> Result<(), Error> {
        let protocol = &self.file.protocol;
        // A collective's flags are plain writes.
        let has_flags = matches!(workload.main(), Workload::Collective(_) | Workload::Graph(_));
        let is_sent =
            |&command: &Command| needs.uses(command) || has_flags && command == Command::Write;
        let requests = Command::ALL.iter().copied().filter(is_sent);
        for command in requests.flat_map(|it| [Some(it), it.response()]).flatten() {
            let name = command.name();
            if protocol.opcode(command).is_none() {
                let place = self.file.place_of("opcodes");
                let problem = format!("this run sends `{name}`, which has no opcode in {place}");
                return self.refuse(
                    &["workload"],
                    problem,
                    "add it, or change the workload".into(),
                );
            }
            let extensions = hardware.gpu.format.packet(command, 0, 0).flits() - 1;
            let what = format!("the extension flits of `{name}`");
            self.holds(
                protocol.layout().extensions,
                extensions.into(),
                &what,
                &["endpoint.overhead"],
            )?;
        }
        Ok(())
    }

    fn workload(
        &self,
        hardware: &Hardware,
        workload: &Workload,
        needs: &Needs,
    ) -> Result<(), Error> {
        let (protocol, topology) = (&self.file.protocol, &hardware.topology);
        let layout = protocol.layout();
        if !needs.flows.is_empty() || !needs.groups.is_empty() {
            self.holds(layout.tag, TAGS as u64 - 1, "the tags of the model's GPUs", &[])?;
        }
        if let Some(last) = (needs.groups.len() as u64).checked_sub(1) {
            self.holds(layout.destination, last, "the multicast groups", &["workload"])?;
            let ports = (0..topology.switches).map(|it| topology.sockets(Node::Switch(it)).len());
            let tickets = ports.max().unwrap_or(1) as u64 * u64::from(ReductionParams::MAX_ENTRIES);
            for field in [layout.source, layout.destination] {
                let what = "the numbers that a switch gives to multicast requests";
                self.holds(field, (tickets - 1) / TAGS as u64, what, &["workload"])?;
            }
        }
        let mut streams = workload.streams().map(|traffic| &traffic.stream);
        let is_ragged = streams
            .any(|it| it.is_unaligned || it.is_sparse || it.has(|op| op == Operation::Atomic))
            || !matches!(workload.main(), Workload::Synthetic(_));
        if is_ragged && Command::ALL.iter().any(|&it| it.stores() && needs.uses(it)) {
            self.holds(layout.masked, 1, "stores of part of a unit", &["workload"])?;
        }
        let most = protocol.max_address();
        let is_beyond = match workload.main() {
            Workload::Collective(_) | Workload::Graph(_) => INPUT.end - 1 > most,
            Workload::Copy(copies) => copies.end() - 1 > most,
            Workload::Script(script) => script.touches(most.saturating_add(1)..u64::MAX),
            _ => false,
        };
        if is_beyond || workload.streams().any(|it| it.stream.region().end.saturating_sub(1) > most)
        {
            let place = self.file.place_of("header.address");
            let problem =
                format!("this run uses addresses above {most:#x}, the most that {place} can say");
            let remedy = "widen `header.address` or `extension.address_high`".to_owned();
            return self.refuse(&["workload"], problem, remedy);
        }
        Ok(())
    }
}
