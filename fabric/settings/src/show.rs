//! Prints the resolved settings as TOML, with each value's origin in a comment.

use crate::excerpt::width;
use crate::parameter::Shape;
use crate::schema::split;
use crate::value::quote;
use crate::{Placed, Settings, Value};

/// A line wider than this does not push the other lines' comments to the right.
const WIDEST_ALIGNED: usize = 48;

/// A table's header, empty at the top level, and its lines with their origins.
struct Block {
    header: String,
    rows: Vec<(String, String)>,
}

impl Settings {
    /// The resolved values as TOML that reads back to the same values, each with its origin.
    ///
    /// `keep` is asked about each declared key; a list or free-form table is kept or dropped whole.
    pub fn show(&self, keep: impl Fn(&str) -> bool) -> String {
        let mut blocks = vec![Block { header: String::new(), rows: Vec::new() }];
        for parameter in self.parameters().iter().filter(|parameter| keep(&parameter.key)) {
            let key = parameter.key();
            let (table, name) = split(key);
            match parameter.shape {
                Shape::Single { .. } => {
                    rows_of(&mut blocks, table).extend(self.get(key).map(|found| row(name, found)));
                }
                Shape::List { .. } => {
                    // An empty list is written out, because it clears the list of a lower layer.
                    if let Some(list) = self.list(key).filter(|list| list.value.is_empty()) {
                        let row = (format!("{name} = []"), list.place.origin());
                        rows_of(&mut blocks, table).push(row);
                    }
                    blocks.extend(self.entries(key).iter().map(|entry| Block {
                        header: format!("[[{key}]]"),
                        rows: entry.resolved().iter().map(|(name, v)| row(name, v)).collect(),
                    }));
                }
                Shape::Expectations => {
                    let rows = self.values_under(key).map(|found| row(&quote(found.name()), found));
                    rows_of(&mut blocks, key).extend(rows);
                }
            }
        }
        blocks.retain(|block| !block.rows.is_empty() || block.header.starts_with("[["));
        render(&blocks)
    }
}

fn row(name: &str, found: &Placed<Value>) -> (String, String) {
    (format!("{name} = {}", found.value), found.place.origin())
}

fn rows_of<'a>(blocks: &'a mut Vec<Block>, table: &str) -> &'a mut Vec<(String, String)> {
    let header = if table.is_empty() { String::new() } else { format!("[{table}]") };
    let index = blocks.iter().position(|block| block.header == header).unwrap_or_else(|| {
        blocks.push(Block { header, rows: Vec::new() });
        blocks.len() - 1
    });
    &mut blocks[index].rows
}

fn render(blocks: &[Block]) -> String {
    let widths = blocks.iter().flat_map(|block| &block.rows).map(|(code, _)| width(code));
    let column = widths.filter(|&width| width <= WIDEST_ALIGNED).max().unwrap_or(0);
    let paragraph = |Block { header, rows }: &Block| {
        let mut text = if header.is_empty() { String::new() } else { format!("{header}\n") };
        for (code, origin) in rows {
            let padding = " ".repeat(column.saturating_sub(width(code)));
            text += &format!("{code}{padding}  # {origin}\n");
        }
        text
    };
    blocks.iter().map(paragraph).collect::<Vec<_>>().join("\n")
}
