//! The members of process groups, from ASTRA-sim's side file or from PyTorch's metadata node.

use std::collections::BTreeMap;
use std::io::Read;

use serde::Deserialize;

use crate::trace::input::Meter;
use crate::trace::recording::Members;
use crate::trace::{Error, Format};

#[derive(Default)]
pub(in crate::trace) struct Groups(BTreeMap<String, Members>);

impl Groups {
    pub fn read(file: impl Read, meter: &Meter) -> Result<Self, Error> {
        let remedy =
            "give each group's ranks by its `pg_name`, as in {\"1\": [0, 1], \"2\": [2, 3]}";
        let lists: BTreeMap<String, Vec<i32>> = meter
            .open(file, Format::PyTorch)
            .and_then(|input| serde_json::from_reader(input).map_err(crate::trace::kineto::refusal))
            .map_err(|error| Error::new(error.problem, remedy))?;
        let mut groups = Self::default();
        groups.extend(lists)?;
        Ok(groups)
    }

    /// Adds those of `## process_group:init ##`, whose input is a Python list of one JSON text.
    pub(super) fn add_declared(&mut self, values: &[u8]) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Declared {
            pg_name: String,
            #[serde(default)]
            ranks: Vec<i32>,
        }
        let values = String::from_utf8_lossy(values);
        let json = values.split('\'').nth(1).unwrap_or("[]");
        let declared: Vec<Declared> = serde_json::from_str(json).map_err(|error| {
            let problem = format!("its process groups cannot be read: {error}");
            Error::new(problem, "list them in a file, and name it in `workload.group_file`")
        })?;
        self.extend(declared.into_iter().map(|it| (it.pg_name, it.ranks)))
    }

    fn extend(&mut self, lists: impl IntoIterator<Item = (String, Vec<i32>)>) -> Result<(), Error> {
        for (name, ranks) in lists {
            let members = Members::listed(ranks.into_iter().map(i64::from));
            let members = members.map_err(|error| error.within(&format!("group `{name:.100}`")))?;
            self.0.insert(name, members);
        }
        Ok(())
    }

    pub(super) fn get(&self, name: &str) -> Option<Members> {
        self.0.get(name).cloned()
    }
}
