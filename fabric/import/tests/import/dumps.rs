//! Writes dumps in the three formats, and imports them.

use nvlsim_import::{Import, Options, Wiring, import};

/// `nvidia-smi topo -m` with a NIC. `links` is asked about each pair, the lower GPU first.
pub fn matrix(gpus: usize, links: impl Fn(usize, usize) -> u32) -> String {
    let mut text: String = (0..gpus).map(|gpu| format!("\tGPU{gpu}")).collect();
    text += "\tNIC0\tCPU Affinity\tNUMA Affinity\n";
    for a in 0..gpus {
        let cell = |b: usize| match links(a.min(b), a.max(b)) {
            _ if a == b => "\t X ".to_owned(),
            0 => "\tSYS".to_owned(),
            links => format!("\tNV{links}"),
        };
        text += &format!("GPU{a}{}\tPXB\t0-7,16-23\t0\n", (0..gpus).map(cell).collect::<String>());
    }
    text + &format!("NIC0{}\t X \n\nLegend:\n\n  X    = Self\n", "\tPXB".repeat(gpus))
}

/// One GPU of `nvidia-smi nvlink -s`, whose links are `+` if active and `-` if not.
pub fn status(gpu: usize, name: &str, rate: &str, links: &str) -> String {
    let line = |(link, state)| match state {
        '+' => format!("\t Link {link}: {rate} GB/s\n"),
        _ => format!("\t Link {link}: <inactive>\n"),
    };
    let lines = match links {
        "" => "NVML: Unable to retrieve NVLink information as all links are inActive\n".to_owned(),
        _ => links.chars().enumerate().map(line).collect(),
    };
    format!("GPU {gpu}: {name} (UUID: GPU-{gpu})\n{lines}")
}

/// NCCL's XML with the GPUs in falling order. GPU n has the address `gn`, and others are switches.
pub fn xml(
    gpus: usize,
    (device, sm): (u32, u32),
    links: impl Fn(usize) -> Vec<(String, u32)>,
) -> String {
    let link = |(target, count): (String, u32)| {
        let class = if target.starts_with('g') { "0x030200" } else { "0x068000" };
        format!("<nvlink target=\"{target}\" count=\"{count}\" tclass=\"{class}\"/>\n")
    };
    let gpu = |gpu| {
        let links: String = links(gpu).into_iter().map(link).collect();
        format!(
            "<pci busid=\"g{gpu}\" device=\"{device:#x}\">\n<gpu dev=\"{gpu}\" sm=\"{sm}\">\n{links}</gpu>\n</pci>\n"
        )
    };
    let gpus: String = (0..gpus).rev().map(gpu).collect();
    format!("<system version=\"1\">\n<cpu numaid=\"0\">\n{gpus}</cpu>\n</system>\n")
}

/// Flags such as `gpu=h100 gpus=8`.
fn options(flags: &str) -> Options {
    let mut options = Options::default();
    for flag in flags.split_whitespace() {
        match flag.split_once('=').unwrap() {
            ("gpu", name) => options.gpu = Some(name.parse().unwrap()),
            ("wiring", "direct") => options.wiring = Some(Wiring::Direct),
            ("wiring", _) => options.wiring = Some(Wiring::Switched),
            ("gpus", count) => options.gpus = count.parse().ok(),
            ("switches", count) => options.switches = count.parse().ok(),
            (_, number) => options.dump = number.parse().ok(),
        }
    }
    options
}

#[track_caller]
pub fn read(dump: impl AsRef<[u8]>, flags: &str) -> Import {
    import(dump.as_ref(), &options(flags)).unwrap()
}

/// The GPUs, their model, the switches and the faults: `8 h100 4 gpu1.link0`.
#[track_caller]
pub fn built(dump: &str, flags: &str) -> String {
    let system = read(dump, flags).system;
    let parts =
        format!("{} {} {} {}", system.gpus, system.gpu, system.switches, system.faults.join(" "));
    parts.trim_end().to_owned()
}

/// What settles each assumption.
pub fn doubts(dump: &str, flags: &str) -> Vec<&'static str> {
    read(dump, flags).assumptions.iter().map(|it| it.settled_by).collect()
}

#[track_caller]
pub fn assert_refused(dump: &str, flags: &str, words: &str) {
    let error = import(dump.as_bytes(), &options(flags)).unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}
