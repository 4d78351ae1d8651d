//! Scenarios: a file and flags, laid over a chain of system files that ends in a preset.

use std::path::{Path, PathBuf};

use nvlsim_settings::kinds::text;
use nvlsim_settings::{Error, Layer, Level, Placed, Settings, nearest};

use crate::{Config, Policies, Preset};

/// How many system files may be based one on another. It also ends a circle of them.
const MAX_DEPTH: usize = 16;

/// What a user asked for, before it is checked. Later settings override earlier ones.
#[derive(Clone, Default)]
pub struct Scenario {
    layers: Vec<Layer>,
    policies: Policies,
}

impl Scenario {
    /// A scenario that sets nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a scenario file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self { layers: vec![Layer::file(Level::Scenario, path)?], ..Self::new() })
    }

    /// Parses a scenario. Errors call it `name`.
    pub fn from_text(name: &str, text: &str) -> Result<Self, Error> {
        Ok(Self { layers: vec![Layer::text(Level::Scenario, name, text)?], ..Self::new() })
    }

    /// Lets the scenario name `policies`, and set their keys.
    #[must_use]
    pub fn with_policies(self, policies: &Policies) -> Self {
        Self { policies: policies.clone(), ..self }
    }

    /// Overrides one key, given as `KEY=VALUE`.
    pub fn set(mut self, assignment: &str) -> Result<Self, Error> {
        self.layers.push(Layer::set(assignment)?);
        Ok(self)
    }

    /// Overrides `key` on behalf of a command-line flag, which errors then name.
    pub fn set_by_flag(mut self, flag: &str, key: &str, value: &str) -> Result<Self, Error> {
        self.layers.push(Layer::flag(flag, key, value)?);
        Ok(self)
    }

    /// Lays `layer` over what it has.
    #[must_use]
    pub fn with_layer(mut self, layer: Layer) -> Self {
        self.layers.push(layer);
        self
    }

    /// Loads the system, and checks each key and value by itself but not that they make a run.
    pub fn settings(&self) -> Result<Settings, Error> {
        Ok(self.stack()?.0)
    }

    /// Loads the system and checks everything.
    pub fn resolve(&self) -> Result<Config, Error> {
        let (settings, preset) = self.stack()?;
        Config::new(settings, preset, &self.policies)
    }

    /// Like [`resolve`](Self::resolve), but supplies an example workload if there is none.
    pub fn resolve_with_example(&self) -> Result<Config, Error> {
        let (mut settings, preset) = self.stack()?;
        if settings.is_set_by_user("workload") {
            return Config::new(settings, preset, &self.policies);
        }
        let workload = match crate::keys::switch::SwitchKeys::read(&settings)?.vcs {
            1 => "workload.kind = 'synthetic'",
            _ => "workload = { kind = 'collective', size = '1MiB' }",
        };
        settings.push(&Layer::preset("example", workload)?)?;
        Config::new(settings.clone(), preset, &self.policies).or_else(|error| {
            // Links need not join all GPUs, as with cards that are bridged in pairs.
            let wiring = self.wiring().map_err(|_| error.clone())?;
            let peer = (1..wiring.gpus()).find(|&it| wiring.has_path(0, it));
            let pair = format!("workload.gpus = [0, {}]", peer.ok_or_else(|| error.clone())?);
            settings.push(&Layer::preset("example", &pair)?)?;
            Config::new(settings, preset, &self.policies).map_err(|_| error)
        })
    }

    /// Like [`resolve`](Self::resolve), but the GPUs are idle if there is no workload.
    pub(crate) fn resolve_or_idle(&self) -> Result<Config, Error> {
        let (mut settings, preset) = self.stack()?;
        if !settings.is_set_by_user("workload") {
            settings.push(&Layer::preset("open fabric", "workload.kind = 'idle'")?)?;
        }
        Config::new(settings, preset, &self.policies)
    }

    fn stack(&self) -> Result<(Settings, Option<Preset>), Error> {
        let mut system = None;
        for layer in &self.layers {
            system = layer.peek("system", text())?.or(system);
        }
        let (mut bases, mut preset) = (Vec::new(), None);
        while let Some(name) = system {
            if bases.len() == MAX_DEPTH {
                let remedy =
                    "let the last file name a preset, or give it a [topology] and no `system`";
                return Err(name.error("the system files name each other in a circle", remedy));
            }
            let found = Preset::find(&name.value);
            preset = preset.or(found);
            let layer = match found {
                Some(preset) => Layer::preset(preset.name, preset.text)?,
                None => Layer::file(Level::System, system_file(&name)?)?,
            };
            system = layer.peek("system", text())?;
            bases.push(layer);
        }
        let mut settings = self.policies.defaults();
        for layer in bases.iter().rev().chain(&self.layers) {
            settings.push(layer)?;
        }
        Ok((settings, preset))
    }
}

/// The file that `name` means: relative to the file that says it, or else to the current folder.
fn system_file(name: &Placed<String>) -> Result<PathBuf, Error> {
    let folder = name.place.file().and_then(Path::parent).unwrap_or(Path::new(""));
    let path = folder.join(&name.value);
    if !name.value.is_empty() && path.exists() {
        return Ok(path);
    }
    let names = || Preset::ALL.iter().map(|preset| preset.name);
    let remedy = match nearest(&name.value, names()) {
        Some(near) => format!("did you mean `{near}`? `nvlsim systems` lists the presets"),
        None => format!("name a system file or one of: {}", names().collect::<Vec<_>>().join(", ")),
    };
    Err(name
        .error(format!("{:?} is not a preset, and there is no file {path:?}", name.value), remedy))
}
