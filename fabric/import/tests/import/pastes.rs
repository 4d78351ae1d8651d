//! What surrounds a dump, and several dumps in one paste.

use nvlsim_import::{LIMIT_MIB, Options, import};

use crate::dumps::{assert_refused, built, matrix, read, status, xml};

fn samples() -> [String; 3] {
    [
        matrix(3, |_, b| if b == 2 { 17 } else { 18 }),
        status(3, "NVIDIA H100 80GB HBM3", "26.562", "++++-+++++++++++++"),
        xml(2, (0x2330, 90), |gpu| vec![(format!("g{}", 1 - gpu), 6)]),
    ]
}

#[test]
fn however_a_dump_is_pasted_it_gives_the_same_file() {
    for dump in samples() {
        let each_line = |prefix: &str| dump.lines().map(|it| format!("{prefix}{it}\n")).collect();
        let texts: [String; 11] = [
            dump.replace('\t', "   "),
            dump.replace('\t', "\u{a0}"),
            dump.replace('\t', " | "),
            dump.replace('\n', "\r\n"),
            dump.replace('\n', "\r"),
            dump.replace("\tGPU0", "\t\x1b[4mGPU0").replace("Link", "\x1b[1;32mLink\x1b[0m"),
            dump.replace("\tGPU0", "\t^[[4mGPU0"),
            format!(
                "\u{feff}GPU0 GPU1 are slow:\nme@box:~$ nvidia-smi\n```\n{dump}```\n{dump}GPU1 is OK"
            ),
            each_line("    "),
            each_line("> "),
            each_line("node-7: 0: "),
        ];
        let units = || format!("\u{feff}{dump}").encode_utf16().collect::<Vec<_>>().into_iter();
        let wide =
            [u16::to_le_bytes, u16::to_be_bytes].map(|bytes| units().flat_map(bytes).collect());
        for bytes in texts.map(String::into_bytes).into_iter().chain(wide) {
            assert_eq!(read(&bytes, "").file, read(&dump, "").file, "{}", bytes.escape_ascii());
        }
    }
}

#[test]
fn dumps_of_different_formats_complete_each_other() {
    let wiring = matrix(3, |a, _| if a == 0 { 17 } else { 18 });
    let links = format!("++-{}", "+".repeat(15));
    let both = wiring.clone() + &status(0, "NVIDIA B200", "53.125", &links);
    assert_eq!(built(&both, ""), "3 b200 2 gpu0.link2");
    let list = "GPU 0: NVIDIA H200 (UUID: GPU-0)\n  MIG 1g.18gb Device 0: (UUID: MIG-0)\n";
    let found = read(list.to_owned() + &wiring, "");
    assert!(found.system.gpu == "h200" && found.warnings[0].starts_with("MIG"));
    let other = wiring.clone() + &status(1, "NVIDIA B200", "53.125", &links);
    assert_refused(&other, "", "GPU 1 has 17 active links in the status, and 18 elsewhere");
    assert_eq!(built(&(wiring.replace("NV17", "OK") + &matrix(8, |_, _| 12)), ""), "8 a100 6");
}

#[test]
fn different_dumps_of_one_format_need_a_choice() {
    let two = matrix(2, |_, _| 2) + &matrix(8, |_, _| 12);
    assert_refused(&two, "", "line 9: there are 2 dumps");
    assert_eq!([built(&two, "dump=1"), built(&two, "dump=2")], ["2 titan-rtx 0", "8 a100 6"]);
    assert_refused(&two, "dump=3", "from 1 to 2");
}

#[test]
fn what_is_no_dump_is_refused() {
    assert_refused(" \n", "", "is empty");
    assert_refused("hello", "", "holds no topology dump");
    assert_refused(&" ".repeat((LIMIT_MIB << 20) + 1), "", "limit of 16 MiB");
    assert_refused(&"GPU 0: a\n".repeat(2000), "", "limit of 1024 dumps");
}

#[test]
fn no_cut_of_a_dump_gives_a_different_machine_in_silence() {
    for dump in samples() {
        let whole = read(&dump, "");
        for end in 0..dump.len() {
            if let Ok(cut) = import(&dump.as_bytes()[..end], &Options::default()) {
                let is_said = cut.assumptions.iter().any(|it| it.what.contains("leaves out"));
                assert!(cut.system == whole.system || is_said, "{}", &dump[..end]);
            }
        }
    }
}
