//! Protocol files: a wire format as TOML. `docs/protocol-files.md` defines them.

use std::path::Path;

use nvlsim_link_layer::{BitOrder, Command, Coverage, CrcParams, Definition, Protocol};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{
    Error, Field, Kind, Layer, Level, Parameter, Place, Refusal, Settings, Value, section,
};
use serde_json::{Value as Json, json};

/// The version of the file format.
const FORMAT: u32 = 1;

section! {
    struct Top in "" {
        /// The version of the file format.
        format: u32 = count(1..=FORMAT), required;
        /// The size of a flit, a power of two.
        flit_bytes: u32 = bytes(16..=256), required;
        /// Which end of a flit is sent first.
        bit_order: BitOrder =
            one_of(&[("msb-first", BitOrder::MsbFirst), ("lsb-first", BitOrder::LsbFirst)], &[]), required;
        /// The width of sequence numbers.
        sequence_bits: u32 = count(..), required;
    }

    struct ControlKeys in "control" {
        /// What the `signature` field holds.
        pattern: Option<u64> = count(..), optional;
    }

    struct ControlOpcodes in "opcodes" {
        /// An idle header.
        idle: u64 = count(..), required;
        /// A replay request.
        replay_request: u64 = count(..), required;
        /// A replay start.
        replay_start: u64 = count(..), required;
    }

    struct CrcKeys in "crc" {
        /// Its number of bits.
        width: u32 = count(8..=64), required;
        /// Without its leading term, and not reflected.
        polynomial: u64 = count(..), required;
        /// What the register holds at the start.
        initial: u64 = count(..), required;
        /// Whether each byte enters lowest bit first.
        reflect_in: bool = flag(), required;
        /// Whether the register's bits are reversed at the end.
        reflect_out: bool = flag(), required;
        /// What the result is xored with.
        final_xor: u64 = count(..), required;
        /// Which payload it covers.
        covers: Coverage =
            one_of(&[("previous-payload", Coverage::PreviousPayload), ("own-packet", Coverage::OwnPacket)], &[]),
            required;
        /// The CRC of the text `123456789`, as a check of the other keys.
        check: Option<u64> = count(..), optional;
    }
}

/// A run of bits as RTL writes it. It reads as the lowest bit and the width.
struct Bits;

impl Kind for Bits {
    type Output = (u32, u32);

    fn accepts(&self) -> String {
        "the top and bottom bits in quotes, as in \"15:8\", or the number of one bit".to_owned()
    }

    fn read(&self, value: &Value) -> Result<(u32, u32), Refusal> {
        let text = match value {
            Value::Text(text) => {
                text.trim().trim_start_matches('[').trim_end_matches(']').to_owned()
            }
            Value::Integer(bit) => bit.to_string(),
            _ => return Err(Refusal::wrong_type(self, value)),
        };
        let (high, low) = text.split_once(':').unwrap_or((&text, &text));
        match [high, low].map(|bit| bit.trim().parse::<u16>().map(u32::from)) {
            [Ok(high), Ok(low)] if high >= low => Ok((low, high - low + 1)),
            [Ok(high), Ok(low)] => {
                Err(Refusal::new("has its bottom bit first", format!("write \"{low}:{high}\"")))
            }
            _ => Err(Refusal::new("is not a run of bits", format!("write {}", self.accepts()))),
        }
    }
}

fn bits() -> Field<Option<(u32, u32)>> {
    Field::optional(Bits)
}

fn opcode() -> Field<Option<u64>> {
    Field::optional(count(..))
}

fn parameters() -> Vec<Parameter> {
    let fields = Definition::default().layout.all();
    let fields = fields.map(|field| bits().declare(field.part.name(), field.name, &[], &[]));
    let commands = Command::ALL.iter().map(|it| opcode().declare("opcodes", it.name(), &[], &[]));
    [
        Top::parameters(),
        fields.collect(),
        ControlKeys::parameters(),
        ControlOpcodes::parameters(),
        commands.collect(),
        CrcKeys::parameters(),
    ]
    .concat()
}

/// Reads a protocol file.
pub fn read_protocol(path: impl AsRef<Path>) -> Result<Protocol, Error> {
    ProtocolFile::new(&Layer::file(Level::Scenario, path)?).map(|file| file.protocol)
}

/// Parses the text of a protocol file. Errors call it `name`.
pub fn parse_protocol(name: &str, text: &str) -> Result<Protocol, Error> {
    ProtocolFile::new(&Layer::text(Level::Scenario, name, text)?).map(|file| file.protocol)
}

/// A protocol, and where each part of it was written.
#[derive(Clone, Debug)]
pub(crate) struct ProtocolFile {
    pub(crate) protocol: Protocol,
    settings: Settings,
}

impl PartialEq for ProtocolFile {
    fn eq(&self, other: &Self) -> bool {
        self.protocol == other.protocol
    }
}

impl ProtocolFile {
    fn new(layer: &Layer) -> Result<Self, Error> {
        // A newer file may have keys that are unknown here, so its version is judged first.
        if let Some(format) =
            layer.peek("format", count::<u32>(1..))?.filter(|it| it.value > FORMAT)
        {
            let problem = format!("is {}, and this nvlsim reads format {FORMAT}", format.value);
            return Err(format.error(problem, "use a newer nvlsim"));
        }
        let mut settings = Settings::new(parameters());
        settings.push(layer)?;
        let protocol = Protocol::new(definition(&settings)?)
            .map_err(|flaw| settings.error(&[&flaw.key], flaw.problem, flaw.remedy))?;
        let actual = protocol.plain_crc().checksum(b"123456789");
        if CrcKeys::read(&settings)?.check.is_some_and(|check| check != actual) {
            let problem = format!("the other keys give {actual:#x} for `123456789`");
            let remedy = "compare them with the CRC's entry in a catalogue";
            return Err(settings.error(&["crc.check"], problem, remedy));
        }
        Ok(Self { protocol, settings })
    }

    /// Where the key or table `key` is written, or else the file as a whole.
    pub(crate) fn place_of(&self, key: &str) -> Place {
        self.error(key, "", "").place().clone()
    }

    /// An error at that place.
    pub(crate) fn error(&self, key: &str, problem: &str, remedy: &str) -> Error {
        self.settings.error(&[key], problem, remedy)
    }
}

fn definition(settings: &Settings) -> Result<Definition, Error> {
    let (top, mut definition) = (Top::read(settings)?, Definition::default());
    definition.flit_bytes = top.flit_bytes;
    definition.bit_order = top.bit_order;
    definition.sequence_bits = top.sequence_bits;
    for field in definition.layout.all_mut() {
        (field.low, field.width) =
            bits().read(settings, field.part.name(), field.name)?.unwrap_or((0, 0));
    }
    definition.signature =
        match (ControlKeys::read(settings)?.pattern, definition.layout.signature.width) {
            (Some(pattern), 1..) => pattern,
            (None, 0) => 0,
            _ => {
                let keys = ["control.signature", "control.pattern"];
                let problem = "`signature` and the `pattern` that it holds go together";
                return Err(settings.error(&keys, problem, "give both, or neither"));
            }
        };
    let (controls, opcodes) = (ControlOpcodes::read(settings)?, &mut definition.opcodes);
    opcodes.idle = controls.idle;
    opcodes.replay_request = controls.replay_request;
    opcodes.replay_start = controls.replay_start;
    for (code, command) in opcodes.commands.iter_mut().zip(Command::ALL) {
        *code = opcode().read(settings, "opcodes", command.name())?;
    }
    let CrcKeys { width, polynomial, initial, reflect_in, reflect_out, final_xor, covers, .. } =
        CrcKeys::read(settings)?;
    definition.crc = CrcParams { width, polynomial, initial, reflect_in, reflect_out, final_xor };
    definition.coverage = covers;
    Ok(definition)
}

/// The path of a protocol file. Once read it is the file's name and text, so that the settings,
/// when they are shown, need no other file.
pub(crate) struct NamedFile;

/// Keeps the place in the protocol file; the settings add that of the key which names it.
fn refusal(error: Error) -> Refusal {
    let key = if error.key().is_empty() { String::new() } else { format!("{}: ", error.key()) };
    Refusal::new(format!("{}: {key}{}", error.place(), error.problem()), error.remedy())
}

impl Kind for NamedFile {
    type Output = ProtocolFile;

    fn accepts(&self) -> String {
        "the path of a protocol file, relative to this file".to_owned()
    }

    fn schema(&self) -> Json {
        json!({ "type": ["string", "object"], "required": ["file", "text"] })
    }

    fn read(&self, value: &Value) -> Result<ProtocolFile, Refusal> {
        let Value::Table(pairs) = value else { return Err(Refusal::wrong_type(self, value)) };
        let part = |name| pairs.iter().find(|(key, _)| key == name).map(|(_, value)| value);
        let (2, Some(Value::Text(name)), Some(Value::Text(text))) =
            (pairs.len(), part("file"), part("text"))
        else {
            return Err(Refusal::wrong_type(self, value));
        };
        Layer::text(Level::Scenario, name, text)
            .and_then(|it| ProtocolFile::new(&it))
            .map_err(refusal)
    }

    fn load(&self, value: &Value, folder: &Path) -> Result<Value, Refusal> {
        let Value::Text(name) = value else { return self.canonical(value) };
        let layer = Layer::file(Level::Scenario, folder.join(name)).map_err(refusal)?;
        let parts = [("file", layer.place().to_string()), ("text", layer.contents().to_owned())];
        self.canonical(&Value::Table(
            parts.map(|(key, text)| (key.to_owned(), Value::Text(text))).into(),
        ))
    }
}
