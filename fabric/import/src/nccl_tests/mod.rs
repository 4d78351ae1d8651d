//! Finds the runs of nccl-tests in a log, among whatever else it holds.

mod row;

use std::collections::BTreeSet;

pub use self::row::{BANDWIDTH_ROUNDING, Head, Row};
use crate::{Error, text};

/// The largest log that [`read`] takes.
pub const LIMIT_MIB: usize = 64;
const MAX_ROWS: usize = 10_000;
/// No line of nccl-tests has more words than this.
const MAX_WORDS: usize = 64;
/// What a longer name of a test, a host or a device is cut to.
const MAX_NAME_CHARS: usize = 80;

/// What the log says of one run of one test.
#[derive(Default)]
#[non_exhaustive]
pub struct Run {
    /// Such as `all_reduce_perf`.
    pub test: Option<String>,
    /// `nThread` times `nGpus`.
    pub gpus_per_process: Option<u16>,
    /// One more than the highest rank in the list of devices.
    pub listed_ranks: Option<u16>,
    /// The hosts in the list of devices.
    pub hosts: BTreeSet<String>,
    /// The names in that list.
    pub devices: BTreeSet<String>,
    /// Whether its ranks were split into several communicators.
    pub has_groups: bool,
    /// Whether the header has a `redop` and a `root` column, if there is a header.
    pub columns: Option<[bool; 2]>,
    /// The variables that were set to force NCCL's choices.
    pub forced: BTreeSet<&'static str>,
    /// Its table.
    pub rows: Vec<Row>,
    /// The lines that start as rows, but have no usable time.
    pub damaged: Vec<usize>,
    /// Whether it ended in `FAILED`.
    pub has_failed: bool,
}

/// The runs in a log. There is at least one, and each has a row.
pub fn read(bytes: &[u8]) -> Result<Vec<Run>, Error> {
    if bytes.len() > LIMIT_MIB << 20 {
        let problem = format!("is larger than the limit of {LIMIT_MIB} MiB");
        return Err(Error::new(problem, "shorten it, as with `grep -v 'NCCL INFO'`"));
    }
    let mut reader = Reader::default();
    for (number, line) in text::lines(&text::decode(bytes)) {
        reader.take(number, &text::words(&line).take(MAX_WORDS).collect::<Vec<_>>());
        if reader.rows > MAX_ROWS {
            return Err(Error::new(
                format!("has more than the limit of {MAX_ROWS} rows"),
                "split it",
            ));
        }
    }
    reader.end_run();
    match (reader.done.is_empty(), reader.run.damaged.first()) {
        (false, _) => Ok(reader.done),
        (true, Some(&line)) => Err(Error::at(
            line,
            "no row has a time and the bandwidth that it gives",
            "paste whole lines, from a run without `-C 1`",
        )),
        (true, None) => Err(Error::new(
            "has no row of an nccl-tests table",
            "give the text that a test such as all_reduce_perf printed, with its size, count, type and time columns",
        )),
    }
}

#[derive(Default)]
struct Reader {
    done: Vec<Run>,
    run: Run,
    /// The rows begun so far, in all runs.
    rows: usize,
    /// nccl-tests prints a row's head before it runs, so NCCL's messages may part it from its figures.
    parted: Option<Head>,
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_NAME_CHARS).collect()
}

/// The word after `label`.
fn after<'a>(words: &[&'a str], label: &str) -> Option<&'a str> {
    words.windows(2).find(|pair| pair[0].trim_start_matches('#') == label).map(|pair| pair[1])
}

fn number_after(words: &[&str], label: &str) -> Option<u16> {
    after(words, label)?.parse().ok()
}

/// The last name of a test's program in `words`, without its folder.
fn test_name(words: &[&str]) -> Option<String> {
    let names =
        words.iter().flat_map(|word| word.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let mut tests = names.map(|name| name.trim_end_matches("_mpi")).filter(|name| {
        const STEMS: [&str; 10] = [
            "all_reduce",
            "all_gather",
            "reduce_scatter",
            "alltoall",
            "broadcast",
            "reduce",
            "sendrecv",
            "gather",
            "scatter",
            "hypercube",
        ];
        name.strip_suffix("_perf").is_some_and(|stem| STEMS.contains(&stem))
    });
    tests.next_back().map(String::from)
}

impl Reader {
    fn take(&mut self, line: usize, words: &[&str]) {
        let has = |word| words.contains(&word);
        if let Some((head, rest)) = Head::find(line, words) {
            self.give_up_parted();
            self.rows += 1;
            match head.complete(rest) {
                Some(row) => self.run.rows.push(row),
                None => {
                    let digits = |word: &&str| {
                        word.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
                    };
                    self.parted = Some(Head { root: rest.first().and_then(digits), ..head });
                }
            }
        } else if let Some(row) = self.rest_of_parted(words) {
            self.parted = None;
            self.run.rows.push(row);
        } else if has("bounds") && has("values") {
            self.run.has_failed = has("FAILED");
            self.end_run();
        } else if let Some(gpus) = number_after(words, "nGpus") {
            self.preamble().gpus_per_process =
                gpus.checked_mul(number_after(words, "nThread").unwrap_or(1));
        } else if let Some(rank) = number_after(words, "Rank").filter(|_| has("Pid")) {
            self.preamble().add_rank(rank, words);
        } else if has("count") && has("algbw") {
            self.preamble().columns = Some([has("redop"), has("root")]);
        } else {
            for variable in ["NCCL_ALGO", "NCCL_PROTO", "NCCL_NVLS_ENABLE"] {
                if words.iter().any(|word| word.starts_with(variable)) {
                    self.run.forced.insert(variable);
                }
            }
            // A run's last words name it too, and so does a shell that reports its crash.
            if let Some(test) = test_name(words).filter(|_| !has("concluded:")) {
                self.preamble().test = Some(test);
            }
        }
    }

    /// The parted row, if its figures are on this line, after a prefix of up to three words.
    fn rest_of_parted(&self, words: &[&str]) -> Option<Row> {
        let head = self.parted.as_ref()?;
        let mut rests = (0..=3).filter_map(|prefix| words.get(prefix..));
        rests.find_map(|rest| {
            head.with_figures(rest).filter(|it| it.busbw.is_some() && rest[1].contains('.'))
        })
    }

    fn give_up_parted(&mut self) {
        self.run.damaged.extend(self.parted.take().map(|head| head.line));
    }

    /// The run that a line from before a table belongs to.
    fn preamble(&mut self) -> &mut Run {
        self.end_run();
        &mut self.run
    }

    fn end_run(&mut self) {
        self.give_up_parted();
        if !self.run.rows.is_empty() {
            self.done.push(std::mem::take(&mut self.run));
        }
    }
}

impl Run {
    /// Takes a line such as `Rank 0 Group 0 Pid 7 on host device 0 [0x19] NVIDIA H100 80GB HBM3`.
    fn add_rank(&mut self, rank: u16, words: &[&str]) {
        if rank == 0 {
            // Those so far belong to a run that never reached its table.
            (self.listed_ranks, self.hosts, self.devices) = Default::default();
        }
        self.listed_ranks = self.listed_ranks.max(rank.checked_add(1));
        self.has_groups |= number_after(words, "Group").is_some_and(|group| group > 0);
        let device =
            words.iter().position(|&word| word == "device").and_then(|at| words.get(at + 3..));
        if self.hosts.len() + self.devices.len() < usize::from(u16::MAX) {
            self.hosts.extend(after(words, "on").map(shortened));
            self.devices
                .extend(device.filter(|it| !it.is_empty()).map(|it| shortened(&it.join(" "))));
        }
    }
}
