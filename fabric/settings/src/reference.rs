//! Renders parameters as the Markdown of a reference page.

use crate::Parameter;
use crate::parameter::Shape;
use crate::schema::{relative, split};

const COLUMNS: &str = "| Key | Accepts | Default | Meaning |\n|---|---|---|---|\n";

/// A second-level heading and a Markdown table for each TOML table, in the order declared.
pub fn reference(parameters: &[Parameter]) -> String {
    let mut tables: Vec<Vec<&Parameter>> = Vec::new();
    for parameter in parameters {
        match tables.iter_mut().find(|members| table_of(members[0]) == table_of(parameter)) {
            Some(members) => members.push(parameter),
            None => tables.push(vec![parameter]),
        }
    }
    tables.iter().map(|members| chapter(members)).collect::<Vec<_>>().join("\n")
}

fn table_of(parameter: &Parameter) -> &str {
    match parameter.shape {
        Shape::Single { .. } => split(&parameter.key).0,
        _ => &parameter.key,
    }
}

fn chapter(members: &[&Parameter]) -> String {
    let first = members[0];
    let table = table_of(first);
    let paragraphs = match &first.shape {
        Shape::Single { .. } => {
            let mut paragraphs = vec![match table {
                "" => "## Top level\n".into(),
                _ => format!("## `[{table}]`\n"),
            }];
            for section in members.chunk_by(|a, b| a.section == b.section) {
                paragraphs.push(format!("{}\n", section[0].section));
                paragraphs.push(rows(table, section.iter().copied()));
            }
            paragraphs
        }
        Shape::List { own, over } => {
            let may = if own.is_empty() { "may" } else { "may also" };
            let also = |over| format!("An entry {may} set any key of `[{over}]`.\n");
            vec![
                format!("## `[[{table}]]`\n"),
                format!("{}\n", first.meaning),
                if own.is_empty() { String::new() } else { rows(table, own.iter()) },
                over.as_ref().map(also).unwrap_or_default(),
            ]
        }
        Shape::Expectations => vec![
            format!("## `[{table}]`\n"),
            format!("{}\n", first.meaning),
            format!("{COLUMNS}| any name | {} | none | |\n", first.accepts()),
        ],
    };
    paragraphs.into_iter().filter(|text| !text.trim().is_empty()).collect::<Vec<_>>().join("\n")
}

fn rows<'a>(table: &str, parameters: impl Iterator<Item = &'a Parameter>) -> String {
    let mut text = String::from(COLUMNS);
    for parameter in parameters {
        let default = match parameter.default() {
            Some("") => "`\"\"`".into(),
            Some(default) => format!("`{default}`"),
            None if parameter.is_required() => "required".into(),
            None => "none".into(),
        };
        let key = format!("`{}`", relative(&parameter.key, table));
        let cells = [key, parameter.accepts(), default, parameter.meaning.clone()];
        text += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    }
    text
}
