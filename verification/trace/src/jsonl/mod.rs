//! Reads JSON Lines: a header, a record for each transfer or reset, and an end. See `docs/compare.md`.

mod inference;
mod record;

use nvlsim_golden::{Bench, Carries, Verdict};

use self::record::{Record, code, flag, number, text, vector};
use crate::Setup;
use crate::error::{Error, UNFINISHED, quoted};
use crate::judge::{Judge, Located, Stamp};
use crate::lines::Lines;
use crate::logic::Logic;
use crate::transfer::{self, Assembler, Transfer};

const HEADER: &str = "start the file with the line {\"format\": 1}";
const LAST_CYCLE: u64 = 1 << 62;

struct Reader<'a> {
    bench: &'a Bench,
    is_inferred: bool,
    judge: Judge<'a>,
    assemblers: Vec<Assembler>,
    has_ended: bool,
}

/// The verdict and the number of cycles. `lines` is on the header.
pub(crate) fn compare(
    mut lines: Lines,
    setup: Setup,
    report: &mut dyn FnMut(Located),
) -> Result<(Verdict, u64), Error> {
    let is_little_endian = header(Record::read(&lines)?)?;
    let mut records = std::iter::from_fn(|| match lines.advance() {
        Ok(has_line) => has_line.then(|| Record::read(&lines)),
        Err(error) => Some(Err(error)),
    });
    let (mut ahead, mut broken, inferred) = (Vec::new(), None, &mut None);
    let bench = match setup {
        Setup::Bench(bench) => bench,
        Setup::Implied { protocol } => {
            let mut next = records.by_ref().take(inference::LOOK_AHEAD);
            broken = next.try_for_each(|record| record.map(|record| ahead.push(record))).err();
            inferred.insert(inference::bench(&ahead, protocol)?)
        }
    };
    let ports = 0..bench.ports().len();
    let mut reader = Reader {
        bench,
        is_inferred: matches!(setup, Setup::Implied { .. }),
        judge: Judge::new(bench, report),
        assemblers: ports.map(|port| Assembler::new(bench, port, is_little_endian)).collect(),
        has_ended: false,
    };
    let mut all = ahead.into_iter().map(Ok).chain(broken.map(Err)).chain(records);
    let reading = all.try_for_each(|record| reader.take(record?));
    if reading.is_err() || !reader.has_ended {
        // The last cycle may lack some of its records, so it is not judged.
        reader.judge.reset();
        reading?;
        let remedy = format!("write {{\"end\": true}} last; {UNFINISHED}");
        return Err(lines.error("the file has no `end` record", remedy));
    }
    Ok((reader.judge.finish(), reader.judge.cycle().map_or(0, |last| last + 1)))
}

/// Whether the first byte of data is lowest.
fn header(mut record: Record) -> Result<bool, Error> {
    let is_ours = |json: &str| (number(json)? == Logic::from_number(1)).then_some(());
    record
        .take("format", || "1, the only format that this version reads".into(), is_ours)?
        .ok_or_else(|| record.error("the first record has no `format`", HEADER))?;
    let order = |json: &str| {
        ["highest", "lowest"].iter().position(|name| text(json).as_deref() == Some(name))
    };
    let order = record.take("first_byte", || "\"lowest\" or \"highest\"".into(), order)?;
    record.finish(["format", "first_byte"].into_iter()).map(|()| order != Some(0))
}

impl Reader<'_> {
    fn take(&mut self, mut record: Record) -> Result<(), Error> {
        if self.has_ended || record.peek("format").is_some() {
            return Err(
                record.error("a second trace starts here", "write each run to a file of its own")
            );
        }
        let mut mark =
            |key| record.take(key, || "true".into(), flag).map(|flag| flag == Some(true));
        let (is_end, is_reset) = (mark("end")?, mark("reset")?);
        self.keep_time(&mut record, is_end)?;
        self.has_ended = is_end;
        if is_end || is_reset {
            record.finish(["cycle", "time", "end", "reset"].into_iter())?;
            if is_reset {
                self.judge.reset();
            }
            return Ok(());
        }
        let port = self.port(&mut record)?;
        let carries = self.bench.ports()[port].carries;
        let transfer = self.transfer(&mut record, carries)?;
        let events = self.assemblers[port].take(transfer);
        self.judge.take(port, events, |field| format!("{field}, on line {}", record.line));
        Ok(())
    }

    fn keep_time(&mut self, record: &mut Record, is_end: bool) -> Result<(), Error> {
        let whole = |json: &str| {
            let cycle = number(json).filter(|it| it.is_known() && it.significant_bits() <= 64)?;
            Some(cycle.number()).filter(|&cycle| cycle < LAST_CYCLE)
        };
        let cycle = record.take("cycle", || "a whole number below 2^62".into(), whole)?;
        let brief = |json: &str| {
            Some(json.trim_matches('"').trim().to_owned())
                .filter(|it| it.len() <= 40 && !it.starts_with(['[', '{']))
        };
        let time = record.take("time", || "a number, or a short text".into(), brief)?;
        match (cycle, self.judge.cycle()) {
            (None, _) if is_end => {}
            (None, _) => {
                return Err(record.error("the record has no `cycle`", "number the clock's cycles"));
            }
            (Some(cycle), Some(last)) if cycle < last => {
                let problem = format!("cycle {cycle} comes after cycle {last}");
                return Err(record
                    .error(problem, "write records in order, and keep counting through a reset"));
            }
            (Some(cycle), last) if Some(cycle) != last => {
                self.judge.enter(cycle, Stamp::Line(record.line, time))
            }
            _ => {}
        }
        Ok(())
    }

    fn port(&self, record: &mut Record) -> Result<usize, Error> {
        let name = record.take("port", || "its name in quotes".into(), text)?;
        let name = name.ok_or_else(|| record.error("the record has no `port`", "name its port"))?;
        self.bench.port(name.trim()).or(self.bench.port(&name)).ok_or_else(|| {
            let names = self.bench.ports().iter().map(|port| &*port.name);
            let like = nvlsim_settings::nearest(&name, names).unwrap_or_default();
            let otherwise =
                if self.is_inferred { " If not, list the ports in a --bench file" } else { "" };
            record.error(
                format!("the bench has no port {}", quoted(&name)),
                format!("did you mean `{like}`?{otherwise}"),
            )
        })
    }

    fn transfer(&self, record: &mut Record, carries: Carries) -> Result<Transfer, Error> {
        const DIGITS: &str = "hexadecimal digits in quotes, as %h prints them and with no 0x";
        // A record is a whole transaction.
        let fields = || carries.fields().filter(|&field| field != "last");
        let bytes = |digits: &str| vector(digits).filter(|bits| bits.width() % 8 == 0);
        let mut transfer = Transfer::default();
        for field in fields() {
            let one = |value: Option<Logic>| value.map(|value| vec![value]);
            let values = match field {
                "flit" => {
                    let bits = 8 * self.bench.protocol().flit_bytes();
                    let given = record.peek(field).map_or(0, |json| json.trim_matches('"').len());
                    let wanted = || format!("{} {DIGITS}; this has {given}", bits / 4);
                    record.take(field, wanted, |json| {
                        one(Logic::from_digits(text(json)?.trim(), 4)
                            .filter(|it| it.width() == bits))
                    })
                }
                "matrix" => {
                    let bits = self.bench.allocator_ports().unwrap_or(0).pow(2);
                    let fits = |it: &Logic| it.width() > 0 && it.significant_bits() <= bits;
                    let wanted = || format!("up to {bits} bits, in {DIGITS}");
                    record.take(field, wanted, |json| one(vector(&text(json)?).filter(fits)))
                }
                "data" => {
                    let wanted = || format!("whole bytes, in {DIGITS}");
                    record.take(field, wanted, |json| {
                        one(bytes(&text(json)?).filter(|it| it.width() / 8 <= u16::MAX.into()))
                    })
                }
                "operands" => record.take(
                    field,
                    || format!("a list of them, each whole bytes in {DIGITS}"),
                    |json| {
                        let list: Vec<String> = serde_json::from_str(json).ok()?;
                        list.iter()
                            .map(|digits| bytes(digits))
                            .collect::<Option<Vec<_>>>()
                            .filter(|it| !it.is_empty())
                    },
                ),
                "masked" => record.take(
                    field,
                    || "true or false".into(),
                    |json| {
                        one(flag(json).map(|flag| Logic::from_number(flag.into())).or(number(json)))
                    },
                ),
                _ => record.take(field, || accepted(field), |json| one(code(field, json))),
            }?;
            transfer.0.extend(values.into_iter().flatten().map(|value| (field, value)));
        }
        record.finish(["cycle", "time", "port"].into_iter().chain(fields()))?;
        // A monitor that prints a command may print every field, whichever the command has.
        if carries == Carries::Transactions
            && transfer.get("command").is_none()
            && let Some((field, problem)) =
                transfer::idle_field(self.bench.protocol(), None, |it| transfer.get(it).is_some())
        {
            return Err(record.error(format!("`{field}` {problem}"), transfer::IDLE_REMEDY));
        }
        match fields()
            .find(|field| transfer::is_needed(carries, field) && transfer.get(field).is_none())
        {
            Some(field) => Err(record.error(
                format!("the record has no `{field}`"),
                format!("a port of {} needs it", carries.name()),
            )),
            None => Ok(transfer),
        }
    }
}

fn accepted(field: &str) -> String {
    match transfer::names(field).iter().map(|named| named.1).collect::<Vec<_>>()[..] {
        [] => "a whole number, such as 31 or \"0x1f\"".into(),
        ref names => format!("its code, or one of {}", names.join(", ")),
    }
}
