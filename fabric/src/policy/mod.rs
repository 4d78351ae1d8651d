//! The policies that a scenario can name: the built-in ones, and a user's own.

pub(crate) mod allocators;
mod catalog;
pub(crate) mod patterns;
pub(crate) mod sprays;

use std::sync::OnceLock;

use nvlsim_settings::{Parameter, Settings};
use serde_json::{Value as Json, json};

pub(crate) use self::catalog::{Catalog, Chosen, Source};
use crate::{Preset, keys};

/// The allocators, sprays and traffic patterns that scenarios can choose from.
#[derive(Clone)]
pub struct Policies {
    pub(crate) allocators: allocators::Allocators,
    pub(crate) patterns: patterns::Patterns,
    pub(crate) sprays: sprays::Sprays,
}

impl Default for Policies {
    fn default() -> Self {
        Self {
            allocators: allocators::built_in().sealed(),
            patterns: patterns::built_in().sealed(),
            sprays: sprays::built_in().sealed(),
        }
    }
}

impl Policies {
    /// The built-in policies.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether any is not built in.
    pub fn has_own(&self) -> bool {
        self.allocators.has_own || self.patterns.has_own || self.sprays.has_own
    }

    /// Settings that hold only the defaults. Declaring them is most of the work of resolving a
    /// scenario, which a sweep does twice for each point.
    pub(crate) fn defaults(&self) -> Settings {
        static BUILT_IN: OnceLock<Settings> = OnceLock::new();
        let declare = || Settings::new(self.parameters());
        if self.has_own() { declare() } else { BUILT_IN.get_or_init(declare).clone() }
    }

    /// Every parameter that a scenario can set, in the order of the reference.
    pub fn parameters(&self) -> Vec<Parameter> {
        let own = self.allocators.parameters().chain(self.patterns.parameters());
        let own = own.chain(self.sprays.parameters());
        let mut all = keys::fixed();
        for parameter in own {
            if all.iter().all(|known| known.key() != parameter.key()) {
                let table =
                    |it: &Parameter| it.key().rsplit_once('.').map(|(table, _)| table.to_owned());
                let last = all.iter().rposition(|known| table(known) == table(parameter));
                all.insert(last.map_or(all.len(), |last| last + 1), parameter.clone());
            }
        }
        all
    }

    /// A JSON Schema for scenarios and system files that may name these policies.
    pub fn json_schema(&self) -> Json {
        let names = |names: Vec<&str>| json!({ "enum": names });
        let presets = names(Preset::ALL.iter().map(|preset| preset.name).collect());
        let narrowed = [
            ("system", json!({ "anyOf": [presets, { "type": "string", "pattern": r"[./\\]" }] })),
            ("switch.allocator", names(self.allocators.names().collect())),
            ("routing.spray", names(self.sprays.names().collect())),
            ("workload.pattern", names(self.patterns.names().collect())),
        ];
        let title = format!("nvlsim scenario, format {}", keys::FORMAT);
        nvlsim_settings::json_schema(&title, &self.parameters(), &narrowed)
    }
}
