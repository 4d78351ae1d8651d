//! Scenario files as people type and save them.

use crate::harness::{COLLECTIVE, assert_ends, folder, nvlsim, success};

const TIDY: &str = r#"system = "dgx-h100"
[link]
latency = "2us"
lane_rate = "50GB/s"
[[link.override]]
target = "gpu1"
lane_rate = "100Gb/s"
[switch]
allocator = "pim"
[workload]
kind = "collective"
collective = "all-gather"
dtype = "bfloat16"
size = "64KiB"
[[fault]]
at = "1us"
target = "gpu0.link3"
kind = "down"
[expect]
status = "ok"
"#;

/// `~` stands for a space that does not break.
const TYPED: &str = "System~=~\"DGX_H100\"
[ Link ]
~~Latency = \"2~\u{b5}s\"~# one way
LANE-RATE = \"50 GB/s\"
[[LINK.Override]]
Target = \" GPU1\"
lane_rate = \"100\u{202f}Gbps\"
[SWITCH]
\u{200b}allocator = \"PIM\"
[Workload]
Kind = \"Collective\"
collective = \"All Gather\"
dtype = \"BF16\"
size = \"64 KiB\"
[[Fault]]
at = \"1 \u{3bc}s\"
target = \"GPU0.Link3\"
kind = \"DOWN\"
[Expect]
Status = \"OK\"
";

#[test]
fn every_form_of_a_file_gives_the_same_result() {
    let folder = folder(&[("s.toml", TIDY)]);
    let expected = success(&folder, "run s.toml");
    let typed = TYPED.replace('~', "\u{a0}");
    let windows = format!("\u{feff}{}", typed.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [typed.replace('\n', "\r").into_bytes(), windows.into_bytes(), utf16] {
        std::fs::write(folder.path().join("s.toml"), bytes).unwrap();
        assert_eq!(success(&folder, "run s.toml"), expected);
    }
}

#[test]
fn a_doubtful_spelling_is_refused_with_its_cause() {
    for (lines, cause) in [
        ("[link]\nlane_rate = '50 gb/s'", "bits (b) or bytes (B)"),
        ("[link]\nlane_rate = '50 GB/S'", "bits (b) or bytes (B)"),
        ("[link]\nlane_rate = '32 GT/s'", "two in PAM4"),
        ("[link]\nflit_bytes = '128 b'", "a small b means bits"),
        ("[link]\nmax_payload = '1K'", "binary or decimal"),
        ("[link]\nlatency = '1,5us'", "decimals or thousands"),
        ("[link]\nreplay_flits = 1,024", "decimals or thousands"),
        ("[link]\nreplay_flits = '1,024'", "decimals or thousands"),
        ("[link]\nlatency = '1 500 ns'", "a space inside its number"),
        ("[link]\nber = '1e\u{2212}6'", "U+2212"),
        ("[link]\nlane\u{2011}rate = '50GB/s'", "U+2011"),
        ("\ncheck = True", "write true"),
        ("\n```", "Markdown"),
        ("\nSIZE = 128", "also set at bad.toml:4"),
        ("\noperations = { load = 1, LOAD = 2 }", "another spelling"),
    ] {
        let folder = folder(&[("bad.toml", &format!("{COLLECTIVE}{lines}\n"))]);
        assert_ends(nvlsim(&folder, "show bad.toml"), 2, &["bad.toml:6:", cause]);
    }
}
