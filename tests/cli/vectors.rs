//! `nvlsim vectors`: its files and its flags.

use std::collections::BTreeMap;

use crate::harness::{ROOT, assert_ends, folder, nvlsim, success};

const BLOCKS: [&str; 7] = ["crc", "packet", "scrambler", "rs", "link", "allocator", "reduction"];

/// The fields of one vector, each with bit 0 first.
pub struct Vector(BTreeMap<String, Vec<bool>>);

pub fn number(bits: &[bool]) -> u64 {
    bits.iter().rev().fold(0, |number, &bit| number << 1 | u64::from(bit))
}

impl Vector {
    pub fn bits(&self, field: &str) -> &[bool] {
        &self.0[field]
    }

    pub fn number(&self, field: &str) -> u64 {
        number(self.bits(field))
    }

    pub fn hex(&self, field: &str) -> String {
        self.bits(field).chunks(4).rev().map(|digit| format!("{:x}", number(digit))).collect()
    }
}

/// Reads the output as a bench would: by the ranges in its header.
pub fn vectors(arguments: &str) -> Vec<Vector> {
    let text = success(ROOT, &format!("vectors {arguments}"));
    let numbers = |line: &str| -> Vec<usize> {
        line.split(['[', ':', ']']).filter_map(|it| it.parse().ok()).collect()
    };
    let shape = numbers(text.lines().find(|line| line.starts_with("// logic ")).unwrap());
    let fields = text.lines().filter(|line| line.starts_with("// ["));
    let fields: Vec<_> =
        fields.map(|line| (line.split_whitespace().nth(2).unwrap(), numbers(line))).collect();
    let words = text.lines().filter_map(|line| line.split("//").next().filter(|it| !it.is_empty()));
    let vectors = words.map(|word| {
        let digits =
            word.trim().chars().rev().filter(|&c| c != '_').map(|c| c.to_digit(16).unwrap());
        let bits: Vec<_> =
            digits.flat_map(|digit| [1, 2, 4, 8].map(|bit| digit & bit != 0)).collect();
        assert_eq!(bits.len(), shape[0] + 1);
        Vector(
            fields
                .iter()
                .map(|(name, at)| (name.to_string(), bits[at[1]..=at[0]].to_vec()))
                .collect(),
        )
    });
    let vectors: Vec<_> = vectors.collect();
    assert_eq!(vectors.len(), shape[3] + 1);
    vectors
}

#[test]
fn the_command_in_the_header_makes_the_file_again_and_only_random_vectors_follow_the_seed() {
    for block in BLOCKS {
        let make = |seed| {
            success(
                ROOT,
                &format!(
                    "vectors {block} --count 30 --seed {seed} --protocol examples/protocols/crc32.toml"
                ),
            )
        };
        let (text, other) = (make(7), make(8));
        let command = text.lines().nth(1).unwrap().strip_prefix("// nvlsim ").unwrap();
        assert!(success(ROOT, command) == text, "{command}");
        let [text, other] = [&text, &other].map(|it| it.lines().skip(2).collect::<Vec<_>>());
        let directed = text.len() - 30;
        assert!(
            text[..directed] == other[..directed] && text[directed..] != other[directed..],
            "{block}"
        );
    }
}

/// Benches keep these files, or their hashes, so no host or refactoring may change them unnoticed.
#[test]
fn the_bytes_are_pinned() {
    let hashes = BLOCKS.map(|block| {
        let text = success(ROOT, &format!("vectors {block} --count 50"));
        let fnv = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        format!(
            "{block}: {} lines, {:016x}",
            text.lines().count(),
            text.bytes().fold(0xcbf2_9ce4_8422_2325, fnv)
        )
    });
    insta::assert_snapshot!(hashes.join("\n"));
}

#[test]
fn it_replaces_only_its_own_files_unless_forced() {
    let folder = folder(&[("link.sv", "module link;"), ("empty.hex", "")]);
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_ends(
        nvlsim(&folder, "vectors scrambler --out link.sv"),
        2,
        &["--out link.sv", "--force"],
    );
    assert_ends(
        nvlsim(&folder, "vectors allocator --ports 0 --out link.sv --force"),
        2,
        &["ports"],
    );
    assert_eq!(read("link.sv"), "module link;");
    for (name, flags) in
        [("new.hex", ""), ("new.hex", "--count 0"), ("empty.hex", ""), ("link.sv", "--force")]
    {
        assert_eq!(success(&folder, &format!("vectors scrambler --out {name} {flags}")), "");
        assert_eq!(
            read(name),
            success(&folder, &format!("vectors scrambler {}", flags.replace("--force", "")))
        );
    }
}

#[test]
fn bad_arguments_are_refused() {
    for (arguments, words) in [
        ("crc --ports 4", "--ports"),
        ("crc --protocol absent.toml", "absent.toml"),
        ("crc --out absent/crc.hex", "cannot be written"),
        ("allocator --name wavefront --iterations 2", "does not iterate"),
        ("link --vcs 9", "use 1 to 8"),
        ("link --buffer-flits 0", "buffer_flits"),
        ("reduction --element bf17", "bfloat16"),
        ("reduction --element bf16,int8", "has no int8"),
        ("reduction --operands 0", "give 1 to 4096"),
    ] {
        assert_ends(nvlsim(ROOT, &format!("vectors {arguments}")), 2, &[words]);
    }
    assert_ends(
        nvlsim(ROOT, "vectors rs --count 0 --protocol examples/protocols/crc32.toml"),
        0,
        &["no effect"],
    );
}

#[test]
fn a_narrow_protocol_with_wide_flits_has_vectors_too() {
    let protocol = "format = 1\nflit_bytes = 64\nbit_order = 'lsb-first'\nsequence_bits = 2\n\
        header = { opcode = '1:0', ack = '3:2', credits = '5:4', length = '6:6', crc = '15:8' }\n\
        control = { value = '23:16' }\n\
        opcodes = { idle = 0, replay_request = 1, replay_start = 2, write = 3 }\n\
        crc = { width = 8, polynomial = 7, initial = 0, reflect_in = false, reflect_out = false, final_xor = 0, covers = 'own-packet' }";
    let folder = folder(&[("narrow.toml", protocol)]);
    for block in ["crc", "packet", "scrambler", "link", "reduction --element f16"] {
        let vectors = vectors(&format!(
            "{block} --count 300 --protocol {}",
            folder.path().join("narrow.toml").display()
        ));
        assert!(vectors.len() > 300, "{block}");
    }
}
