//! Runs a comparison in memory, and makes up waveforms.

use std::io::Cursor;

use nvlsim_golden::Bench;
use nvlsim_trace::{Located, Setup, Summary, compare};

pub const MANUAL: &str = include_str!("../../../../docs/compare.md");
/// `samples/pipe.sv` says how each was made. All hold the same run, in which 15 packets come out.
pub const SAMPLES: [&str; 7] = [
    "monitor.jsonl",
    "icarus.vcd",
    "verilator.vcd",
    "icarus.fst",
    "verilator.fst",
    "fastlz.fst",
    "wrapped.fst",
];

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The manual's example in `language`. That in TOML is the bench of the samples.
pub fn example(language: &str) -> &'static str {
    MANUAL.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
}

pub fn bench(text: &str) -> Bench {
    Bench::from_text("bench.toml", text).unwrap_or_else(|error| panic!("{error}"))
}

#[derive(Debug)]
pub struct Run {
    pub ending: Result<Summary, String>,
    pub findings: Vec<Located>,
}

pub fn run_with(setup: Setup, trace: impl AsRef<[u8]>) -> Run {
    let mut findings = Vec::new();
    let ending = compare("trace", Cursor::new(trace.as_ref()), setup, |found| findings.push(found));
    Run { ending: ending.map_err(|error| error.to_string()), findings }
}

pub fn run(bench_file: &str, trace: impl AsRef<[u8]>) -> Run {
    run_with(Setup::Bench(&bench(bench_file)), trace)
}

impl Run {
    /// How much was compared, if it passed.
    pub fn passed(&self) -> Option<u64> {
        self.ending.as_ref().ok().filter(|it| it.verdict.passed()).map(|it| it.verdict.compared)
    }

    #[track_caller]
    pub fn passes(&self, compared: u64) {
        assert_eq!(self.passed(), Some(compared), "{self:#?}");
    }

    /// The first finding has all of `words`.
    #[track_caller]
    pub fn finds(&self, words: &[&str]) {
        let first = self.findings.first().map(Located::to_string).unwrap_or_default();
        assert!(
            self.passed().is_none() && words.iter().all(|it| first.contains(it)),
            "{first}\n{:?}",
            self.ending
        );
    }

    #[track_caller]
    pub fn refuses(&self, words: &[&str]) {
        let error = self.ending.as_ref().expect_err("it is refused");
        assert!(words.iter().all(|word| error.contains(word)), "{words:?}: {error}");
    }
}

/// A VCD of a scope `tb` with a clock `clk`, which rises at 5 ns, 15 ns and so on.
///
/// The first row of `table` has the signals, as `name/width`. Each other row has their hexadecimal
/// values at one edge. They change at the time of the edge before, and are written before it.
pub fn waveform(table: &str) -> String {
    let mut rows = table.trim().lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    let mut vcd = "$timescale 1ns $end\n$scope module tb $end\n$var wire 1 ! clk $end\n".to_owned();
    let mut widths = Vec::new();
    for (code, signal) in rows.next().unwrap().into_iter().enumerate() {
        let (name, width) = signal.split_once('/').unwrap_or((signal, "1"));
        vcd += &format!("$var logic {width} s{code} {name} $end\n");
        widths.push(width.parse::<usize>().unwrap());
    }
    vcd += "$upscope $end\n$enddefinitions $end\n#0\n0!\n";
    let mut time = 0;
    for row in rows {
        for (code, value) in row.into_iter().enumerate() {
            let bits =
                |c: char| c.to_digit(16).map_or(c.to_string().repeat(4), |it| format!("{it:04b}"));
            let bits: String = value.chars().map(bits).collect();
            vcd += &format!("b{} s{code}\n", &bits[bits.len().saturating_sub(widths[code])..]);
        }
        if time > 0 {
            vcd += &format!("1!\n#{time}\n0!\n");
        }
        vcd += &format!("#{}\n", time + 5);
        time += 10;
    }
    vcd + "1!\n"
}

/// A bench of `device` with the ports `in` and `out`, each given as what it carries and its signals.
pub fn through(device: &str, waveform: &str, [input, output]: [(&str, &str); 2]) -> String {
    let port = |way: &str, (carries, signals): (&str, &str)| {
        format!(
            "[[port]]\nname = '{way}'\ndirection = '{way}'\ncarries = '{carries}'\nsignals = {{ {signals} }}\n"
        )
    };
    format!(
        "device = '{device}'\n[waveform]\nscope = 'tb'\nclock = 'clk'\n{waveform}\n{}{}",
        port("in", input),
        port("out", output)
    )
}

pub fn link(waveform: &str, input: &str, output: &str) -> String {
    through("link", waveform, [("transactions", input), ("transactions", output)])
}
