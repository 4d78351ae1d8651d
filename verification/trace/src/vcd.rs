//! Reads a value change dump (IEEE 1364) as a stream.
//!
//! The `vcd` crate refuses the scope and variable types of SystemVerilog and the digits of VHDL,
//! and puts no bound on a token. Signals that nobody watches are checked too, since damage to them
//! may have taken other lines with it.

use hashbrown::HashMap;

use crate::error::{DAMAGED, Error, UNFINISHED, quoted};
use crate::lines::Lines;
use crate::logic::digit;
use crate::waveform::{Catalog, Timescale, Watcher};

pub(crate) struct Vcd<'a> {
    words: Words<'a>,
    /// The number of the signal that each identifier code stands for.
    codes: HashMap<Vec<u8>, usize>,
    widths: Vec<usize>,
}

struct Words<'a> {
    lines: Lines<'a>,
    start: usize,
    end: usize,
}

impl Words<'_> {
    fn advance(&mut self) -> Result<bool, Error> {
        loop {
            let line = self.lines.line();
            let rest = line[self.end..].trim_ascii_start();
            if !rest.is_empty() {
                self.start = line.len() - rest.len();
                self.end = match rest.iter().position(u8::is_ascii_whitespace) {
                    Some(length) => self.start + length,
                    None if rest == b"$end" => line.len(),
                    None => {
                        return Err(self.lines.error(
                            "the last line has no line feed, so it is cut short",
                            UNFINISHED,
                        ));
                    }
                };
                return Ok(true);
            }
            self.end = 0;
            if !self.lines.advance()? {
                return Ok(false);
            }
        }
    }

    fn word(&self) -> &[u8] {
        &self.lines.line()[self.start..self.end]
    }

    /// The next word, which must come since the file is `within` something.
    fn require(&mut self, within: &str) -> Result<&[u8], Error> {
        match self.advance()? {
            true => Ok(self.word()),
            false => Err(self.lines.error(format!("the file ends within {within}"), UNFINISHED)),
        }
    }

    /// The words of a declaration, up to its `$end`.
    fn arguments(&mut self) -> Result<Vec<String>, Error> {
        let mut arguments = Vec::new();
        while self.require("a declaration")? != b"$end" {
            if arguments.len() == 16 {
                return Err(self.lines.error("a declaration has no `$end`", DAMAGED));
            }
            arguments.push(String::from_utf8_lossy(self.word()).into_owned());
        }
        Ok(arguments)
    }

    fn skip_command(&mut self) -> Result<(), Error> {
        let within = format!("the {} of line {}", quoted(self.word()), self.lines.number());
        while !self.require(&within)?.ends_with(b"$end") {}
        Ok(())
    }

    fn unexpected(&self, wanted: &str) -> Error {
        self.lines.error(format!("{} is not {wanted}", quoted(self.word())), DAMAGED)
    }
}

impl<'a> Vcd<'a> {
    /// Reads the declarations. `lines` is on the first of them.
    pub fn open(lines: Lines<'a>) -> Result<(Self, Catalog), Error> {
        let words = Words { lines, start: 0, end: 0 };
        let mut vcd = Self { words, codes: HashMap::new(), widths: Vec::new() };
        let mut catalog = Catalog::default();
        loop {
            let is_right = match vcd.words.require("the declarations")? {
                b"$enddefinitions" => break,
                b"$var" => vcd.declare(&mut catalog)?,
                b"$scope" => {
                    vcd.words.arguments()?.get(1..).map(|name| catalog.enter(&name.concat()))
                }
                b"$upscope" => vcd.words.arguments()?.is_empty().then(|| catalog.leave()).flatten(),
                b"$timescale" => Timescale::parse(&vcd.words.arguments()?.concat())
                    .map(|timescale| catalog.timescale = timescale),
                word @ [b'$', ..] if word != b"$end" => Some(vcd.words.skip_command()?),
                _ => return Err(vcd.words.unexpected("a declaration")),
            };
            is_right
                .ok_or_else(|| vcd.words.lines.error("the declaration is malformed", DAMAGED))?;
        }
        if vcd.words.require("the declarations")? != b"$end" {
            return Err(vcd.words.unexpected("the `$end` of `$enddefinitions`"));
        }
        Ok((vcd, catalog))
    }

    fn declare(&mut self, catalog: &mut Catalog) -> Result<Option<()>, Error> {
        let arguments = self.words.arguments()?;
        let [kind, width, code, name @ ..] = &arguments[..] else { return Ok(None) };
        let Ok(width) = width.parse::<u32>() else { return Ok(None) };
        let width = width as usize;
        let next = self.widths.len();
        let signal = *self.codes.entry(code.clone().into_bytes()).or_insert(next);
        if signal == next {
            self.widths.push(width);
        }
        let has_bits = !(kind.contains("real") || kind == "string");
        catalog.declare(&name.join(" "), signal, if has_bits { width } else { 0 });
        Ok((!name.is_empty() && self.widths[signal] == width).then_some(()))
    }

    /// Tells `watcher` of every change.
    pub fn play(mut self, watcher: &mut impl Watcher) -> Result<(), Error> {
        let (mut now, mut digits, mut is_in_dump) = (0, Vec::new(), false);
        while self.words.advance()? {
            match self.words.word() {
                [b'#', time @ ..] => {
                    let time = str::from_utf8(time).ok().and_then(|time| time.parse().ok());
                    let time: u64 = time.ok_or_else(|| self.words.unexpected("a time"))?;
                    if time < now {
                        let problem = format!("time goes back from {now} to {time}");
                        return Err(self.words.lines.error(problem, DAMAGED));
                    }
                    // Some writers never close their `$dumpvars`.
                    (now, is_in_dump) = (time, false);
                    watcher.advance(time)?;
                }
                b"$dumpvars" | b"$dumpall" | b"$dumpon" => is_in_dump = true,
                b"$dumpoff" => {
                    is_in_dump = true;
                    watcher.pause();
                }
                b"$end" => is_in_dump = false,
                b"$comment" | b"$vcdclose" | b"$attrbegin" | b"$attrend" | b"$timezero" => {
                    self.words.skip_command()?;
                }
                [b'b' | b'B', value @ ..] => {
                    value.clone_into(&mut digits);
                    self.words.require("a value change")?;
                    self.change(self.words.word(), &digits, watcher)?;
                }
                [b'r' | b'R' | b's' | b'S', ..] => {
                    self.words.require("a value change")?;
                    if watcher.value(self.signal(self.words.word())?).is_some() {
                        return Err(self.words.lines.error("a vector changes to no bits", DAMAGED));
                    }
                }
                [value, code @ ..] if digit(*value).is_some() => {
                    if code.is_empty() {
                        let value = *value;
                        self.words.require("a value change")?;
                        self.change(self.words.word(), &[value], watcher)?;
                    } else {
                        self.change(code, &[*value], watcher)?;
                    }
                }
                _ => return Err(self.words.unexpected("a time or a value change")),
            }
        }
        if is_in_dump {
            return Err(self.words.lines.error("the file ends within a `$dump`", UNFINISHED));
        }
        Ok(())
    }

    fn signal(&self, code: &[u8]) -> Result<usize, Error> {
        self.codes.get(code).copied().ok_or_else(|| {
            self.words.lines.error(format!("no signal has the code {}", quoted(code)), DAMAGED)
        })
    }

    fn change(&self, code: &[u8], digits: &[u8], watcher: &mut impl Watcher) -> Result<(), Error> {
        let signal = self.signal(code)?;
        let width = self.widths[signal];
        let is_right = match watcher.value(signal) {
            Some(value) => value.set_digits(digits).is_some(),
            None => digits.len() <= width.max(1) && digits.iter().all(|&d| digit(d).is_some()),
        };
        is_right.then_some(()).ok_or_else(|| {
            let problem = format!("{} is not a value of {width} bits", quoted(digits));
            self.words.lines.error(problem, DAMAGED)
        })
    }
}
