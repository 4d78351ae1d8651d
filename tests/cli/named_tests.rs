//! The tests that exist, and the names in the manual's tables.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::harness::ROOT;

/// The name of each test of the project.
pub fn all_tests() -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    find_tests(Path::new(ROOT), &mut names);
    names
}

fn find_tests(folder: &Path, names: &mut BTreeSet<String>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if entry.file_type().unwrap().is_dir() && name != "target" && !name.starts_with('.') {
            find_tests(&path, names);
        } else if name.ends_with(".rs") {
            let text = fs::read_to_string(path).unwrap();
            let name = |test: &str| Some(test.split_once("fn ")?.1.split_once('(')?.0.to_owned());
            names.extend(text.split("#[test]\n").skip(1).filter_map(name));
        }
    }
}

/// The lines of the section of `page` that has this `heading`.
pub fn section<'a>(page: &'a str, heading: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let (_, rest) = page.split_once(&format!("\n## {heading}\n")).unwrap();
    rest.lines().take_while(|line| !line.starts_with("## "))
}

/// What stands in backquotes in a `column`, counted from 1, of the tables under `heading`.
pub fn names_in_column<'a>(page: &'a str, heading: &str, column: usize) -> Vec<&'a str> {
    let cells = section(page, heading).filter_map(|row| row.split('|').nth(column));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}
