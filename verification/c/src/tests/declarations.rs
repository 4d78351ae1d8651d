//! The code, the header and the SystemVerilog package say the same. No linker checks that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use nvlsim_golden::blocks::ACCUMULATORS;
use nvlsim_link_layer::{AtomicOp, Command, fec};
use nvlsim_rtl_model::{Element, Op};

use crate::codes;

const HEADER: &str = include_str!("../../include/nvlsim.h");
const PACKAGE: &str = include_str!("../../sv/nvlsim_pkg.sv");
const SELF_TEST: &str = include_str!("../../tests/self_test.sv");

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(root.join("include/nvlsim.h"), generated).unwrap();
    } else {
        assert!(generated == HEADER.as_bytes(), "nvlsim.h is out of date; run `make header`");
    }
}

/// The values of a file's enums and constants.
fn constants(text: &str) -> BTreeMap<&str, u32> {
    let lines = text.lines().filter_map(|line| {
        let mut words = line.split([' ', '=', ',', ';']).filter(|word| !word.is_empty());
        Some((words.find(|word| word.starts_with("NVLSIM_"))?, words.next()?.parse().ok()?))
    });
    lines.collect()
}

#[test]
fn codes_have_the_same_meaning_everywhere() {
    let (header, package) = (constants(HEADER), constants(PACKAGE));
    let code = |name: &str| header[&*format!("NVLSIM_{}", name.to_uppercase().replace('-', "_"))];
    for &command in Command::ALL {
        let name = format!("{command:?}");
        let is_named = |known: &&&str| known[7..].replace('_', "").eq_ignore_ascii_case(&name);
        let code = header[header.keys().find(is_named).unwrap()];
        assert_eq!(
            (codes::command_code(command), codes::command(code).ok()),
            (code, Some(command))
        );
    }
    for &element in Element::ALL {
        let code = code(element.name());
        assert_eq!(
            (codes::element_code(element), codes::element(code).ok()),
            (code, Some(element))
        );
    }
    let atomics = [AtomicOp::Exchange, AtomicOp::CompareAndSwap];
    for op in Op::ALL.iter().copied().map(AtomicOp::Reduce).chain(atomics) {
        let code = code(op.name());
        assert_eq!((codes::operation_code(op), codes::operation(code).ok()), (code, Some(op)));
    }
    for &(name, accumulate) in ACCUMULATORS {
        assert_eq!(codes::accumulate(code(&format!("accumulate_{name}"))).ok(), Some(accumulate));
    }
    assert_eq!(code("rs_data_symbols") as usize, fec::DATA_SYMBOLS);
    assert_eq!(code("rs_codeword_symbols") as usize, fec::CODEWORD_SYMBOLS);
    for (name, value) in header {
        assert_eq!(package.get(name), Some(&value), "{name}");
    }
}

/// Each function declared after `marker`, with its arguments as `describe` has them.
fn functions(
    text: &str,
    markers: &[&str],
    mut describe: impl FnMut(usize, &str) -> String,
) -> BTreeMap<String, Vec<String>> {
    let declarations = markers.iter().flat_map(|marker| text.split(marker).skip(1));
    let declarations = declarations.filter_map(|rest| rest.split_once(';')?.0.split_once('('));
    declarations
        .map(|(head, arguments)| {
            let arguments = arguments.trim_end_matches(')').split(',').map(str::trim);
            let arguments = arguments.filter(|it| !matches!(*it, "" | "void")).enumerate();
            let arguments = arguments.map(|(place, it)| describe(place, it)).collect();
            (head.rsplit(' ').next().unwrap().to_owned(), arguments)
        })
        .collect()
}

/// A C argument's name, and how it is passed.
fn c_argument(_: usize, argument: &str) -> String {
    let (kind, name) = argument.split_at(argument.rfind([' ', '*']).unwrap() + 1);
    let passing = match kind.trim() {
        "uint32_t" | "int32_t" => "32 bits",
        "uint64_t" => "64 bits",
        "const char *" => "string",
        "uint32_t *" | "int32_t *" => "32 bits out",
        "uint64_t *" => "64 bits out",
        "const char **" => "string out",
        "const uint8_t *" | "const nvlsim_transaction *" => "vector",
        "uint8_t *" | "uint16_t *" | "nvlsim_transaction *" => "vector out",
        handle if handle.ends_with("**") => "handle out",
        handle if handle.ends_with('*') => "handle",
        other => panic!("DPI-C cannot pass {other}"),
    };
    format!("{name}: {passing}")
}

fn imports() -> BTreeMap<String, Vec<String>> {
    // An argument with no direction has that of the one before it.
    let mut is_out = false;
    functions(PACKAGE, &["import \"DPI-C\""], |place, argument| {
        let words: Vec<_> = argument.split(' ').collect();
        let is_directed = matches!(words[0], "input" | "output" | "inout");
        is_out = if is_directed { words[0] != "input" } else { is_out && place > 0 };
        let passing = match words[usize::from(is_directed)] {
            "int" => "32 bits",
            "longint" => "64 bits",
            "string" => "string",
            "chandle" => "handle",
            _ => "vector",
        };
        format!("{}: {passing}{}", words[words.len() - 1], if is_out { " out" } else { "" })
    })
}

#[test]
fn the_package_imports_each_function_as_it_is_declared() {
    let returns = ["\nnvlsim_status ", "\nconst char *", "\nuint32_t "];
    let (declared, imported) = (functions(HEADER, &returns, c_argument), imports());
    assert!(declared.contains_key("nvlsim_link_step"));
    for name in declared.keys().chain(imported.keys()).collect::<BTreeSet<_>>() {
        assert_eq!(declared.get(name), imported.get(name), "{name}");
    }
}

#[test]
fn a_class_or_the_self_test_calls_each_import() {
    let classes = PACKAGE.split_once("class nvlsim_object").unwrap().1;
    for call in imports().into_keys().map(|name| name + "(") {
        assert!(classes.contains(&call) || SELF_TEST.contains(&call), "{call}");
    }
}
