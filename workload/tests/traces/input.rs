//! Finding files, unpacking them, and refusing what is not a trace.

use std::fs;
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use nvlsim_workload::trace::Format::{Chakra, NcclLog, PyTorch};
use nvlsim_workload::trace::{Format, Trace};

use crate::harness::*;
use crate::{chakra, kineto, nccl_log};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

fn samples() -> [(Format, Vec<u8>); 3] {
    let (profile, log) = (kineto::all_reduce(), nccl_log::all_reduce());
    [(Chakra, chakra::all_reduce()), (PyTorch, profile.into()), (NcclLog, log.into())]
}

#[test]
fn packing_and_encoding_change_nothing() {
    for (format, bytes) in samples() {
        let digest =
            |bytes: &[u8]| Trace::from_bytes(format, &[("t", bytes)], None).unwrap().digest();
        let members = [gzip(&bytes[..9]), gzip(&bytes[9..])].concat();
        assert_eq!(digest(&members), digest(&bytes));
        assert_eq!(graph(format, &[members]), graph(format, &[&bytes]));
        assert_refused(graph(format, &[&gzip(&bytes)[..30]]), &["cut short"]);
        if format != Chakra {
            let wide = bytes.iter().flat_map(|&byte| [byte, 0]);
            for text in [
                [0xff, 0xfe].into_iter().chain(wide).collect(),
                [b"\xef\xbb\xbf", &bytes[..]].concat(),
            ] {
                assert_eq!(graph(format, &[text]), graph(format, &[&bytes]));
            }
        }
    }
}

#[test]
fn another_kind_of_file_gets_a_remedy() {
    for (format, _) in samples() {
        for (other, bytes) in samples().into_iter().filter(|(other, _)| *other != format) {
            assert_refused(graph(format, &[bytes]), &[&format!("kind = \"{}\"", other.name())]);
        }
        let tar = [&[b'a'; 257][..], b"ustar"].concat();
        for (bytes, words) in [
            (gzip(&tar), "tar -xf"),
            (b"PK\x03\x04".into(), "unzip"),
            (gzip(&gzip(b"{}")), "gzipped twice"),
            (b"version https://git-lfs.github.com/spec/v1".into(), "git lfs pull"),
            (Vec::new(), "is empty"),
            (gzip(&[0; 4096]), "zeros"),
        ] {
            assert_refused(graph(format, &[bytes]), &["t.0.et", words]);
        }
    }
    assert_refused(graph(PyTorch, &[r#"{"schema": "1.1.0", "nodes": []}"#]), &["chakra_converter"]);
}

#[test]
fn endless_and_nested_input_is_refused() {
    let endless = |start: &[u8], piece: &str| {
        [gzip(start), gzip(piece.repeat((1 << 20) / piece.len()).as_bytes()).repeat(5000)].concat()
    };
    assert_refused(graph(NcclLog, &[endless(b"", " ")]), &["32 MiB without a record"]);
    assert_refused(graph(PyTorch, &[endless(b"{\"a\": ", "[")]), &["32 MiB without a record"]);
    assert_refused(
        graph(Chakra, &[endless(&chakra::file(&[]), "\0")]),
        &["two nodes have this id"],
    );
    let lines = format!("NCCL INFO {}\n", "x".repeat(1014));
    assert_refused(graph(NcclLog, &[endless(b"", &lines)]), &["150 times its size", "gunzip"]);
    let nested = format!("[{{\"name\": {}", "[".repeat(100_000));
    assert_refused(graph(PyTorch, &[nested]), &["recursion limit"]);

    let folder = tempfile::tempdir().unwrap();
    let huge = folder.path().join("huge.log");
    fs::File::create(&huge).unwrap().set_len(5 << 30).unwrap();
    assert_refused(Trace::read(NcclLog, &[huge], None), &["huge.log", "4 GiB"]);
}

#[test]
fn a_path_is_a_prefix_a_file_a_folder_or_a_glob() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("a [1]");
    fs::create_dir_all(folder.join("run")).unwrap();
    let names = ["t.0.et", "t.0.et.gz", "t.1.et.gz", "._t.0.et", "t2.0.et", "groups.json"];
    names.iter().for_each(|name| fs::write(folder.join("run").join(name), "").unwrap());
    let found = |path: &str| {
        let files = Chakra.files(&folder, path).unwrap();
        let whole = Format::path_from(&folder, path);
        assert_eq!(Chakra.files(Path::new("elsewhere"), whole.to_str().unwrap()).unwrap(), files);
        Vec::from_iter(files.iter().map(|it| it.file_name().unwrap().to_str().unwrap().to_owned()))
    };
    for path in ["run/t", "run/t.", "run/t.*.et*"] {
        assert_eq!(found(path), ["t.0.et", "t.1.et.gz"], "{path}");
    }
    assert_eq!(found("run/t.1.et.gz"), ["t.1.et.gz"]);
    assert_eq!(found("run"), ["t.0.et", "t.1.et.gz", "t2.0.et"]);
    assert_refused(Chakra.files(&folder, "run/u"), &["`.0.et` added"]);
    assert_refused(Chakra.files(&folder, "run/u*"), &["matches no file"]);
    assert_refused(NcclLog.files(&folder, "run"), &["has no `.log`", "glob"]);
}
