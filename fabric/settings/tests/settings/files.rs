//! Encodings, and files that are not settings.

use nvlsim_settings::kinds::text;
use nvlsim_settings::{Error, Layer, Level};

fn load(bytes: &[u8]) -> Result<Layer, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Layer::file(Level::Scenario, &file)
}

#[test]
fn every_encoding_gives_the_same_value_and_place() {
    let plain = "# note\r\nsystem = '\u{b5}'\r\n";
    let marked = format!("\u{feff}{plain}");
    let little: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<_> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [plain.as_bytes(), marked.as_bytes(), &little, &big] {
        let system = load(bytes).unwrap().peek("system", text()).unwrap().unwrap();
        assert_eq!(system.value, "\u{b5}");
        assert!(system.place.to_string().ends_with(":2:1") && system.place.file().is_some());
    }
}

#[test]
fn what_is_not_text_is_refused() {
    let problem = |bytes| load(bytes).unwrap_err().problem().to_owned();
    assert_eq!(problem(b"\x7fELF\0\0"), "is a binary file, not text");
    assert_eq!(problem(b"\nat = '1\xb5s'"), "line 2 is not UTF-8 text");
    assert_eq!(problem(b"\xff\xfea"), "starts as UTF-16 but is not valid text");
    let folder = tempfile::tempdir().unwrap();
    let problem = |path| Layer::file(Level::System, path).unwrap_err().problem().to_owned();
    assert_eq!(problem(folder.path().join("absent")), "no such file");
    assert_eq!(problem(folder.path().into()), "is a folder");
}

#[test]
fn the_size_limit_is_exact() {
    assert!(load(&vec![b'#'; 16 << 20]).is_ok());
    assert!(load(&vec![b'#'; (16 << 20) + 1]).unwrap_err().problem().contains("16 MiB"));
}

#[cfg(unix)]
#[test]
fn an_endless_file_is_refused() {
    assert!(Layer::file(Level::Scenario, "/dev/zero").unwrap_err().problem().contains("16 MiB"));
}
