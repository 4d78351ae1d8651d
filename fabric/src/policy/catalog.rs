//! A list of interchangeable policies, of which a key chooses one by name.

use std::sync::Arc;

use nvlsim_settings::{Entry, Error, Parameter, Placed, Scope, Section, Settings, Value, nearest};

/// Where a policy's keys are read from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Settings(&'a Settings),
    Entry(&'a Entry<'a>),
}

impl Scope for Source<'_> {
    fn get(&self, key: &str) -> Option<&Placed<Value>> {
        match self {
            Self::Settings(settings) => settings.get(key),
            Self::Entry(entry) => entry.get(key),
        }
    }

    fn error(&self, keys: &[&str], problem: impl Into<String>, remedy: impl Into<String>) -> Error {
        match self {
            Self::Settings(settings) => settings.error(keys, problem, remedy),
            Self::Entry(entry) => entry.error(keys, problem, remedy),
        }
    }
}

/// Makes a policy's `Product` for each `Site` that needs one.
type Maker<Site, Product> = Arc<dyn Fn(Site) -> Product + Send + Sync>;
type Reader<Site, Product> =
    Arc<dyn Fn(Source<'_>) -> Result<Maker<Site, Product>, Error> + Send + Sync>;

struct Policy<Site, Product> {
    name: &'static str,
    parameters: Vec<Parameter>,
    read: Reader<Site, Product>,
}

/// The policy that a scenario chose, with its keys read.
pub(crate) struct Chosen<Site, Product> {
    pub(crate) name: &'static str,
    /// The keys that only the other policies have.
    pub(crate) foreign_keys: Vec<String>,
    maker: Maker<Site, Product>,
}

impl<Site, Product> Chosen<Site, Product> {
    /// Puts `make` in the policy's place.
    pub(crate) fn replace(&mut self, make: impl Fn(Site) -> Product + Send + Sync + 'static) {
        self.maker = Arc::new(make);
    }

    pub(crate) fn make(&self, site: Site) -> Product {
        (self.maker)(site)
    }
}

impl<Site, Product> Clone for Chosen<Site, Product> {
    fn clone(&self) -> Self {
        Self { name: self.name, foreign_keys: self.foreign_keys.clone(), maker: self.maker.clone() }
    }
}

pub(crate) struct Catalog<Site, Product> {
    policies: Vec<Arc<Policy<Site, Product>>>,
    pub(super) has_own: bool,
}

impl<Site, Product> Clone for Catalog<Site, Product> {
    fn clone(&self) -> Self {
        Self { policies: self.policies.clone(), has_own: self.has_own }
    }
}

impl<Site: 'static, Product: 'static> Catalog<Site, Product> {
    /// Calls what it has so far built in.
    pub(crate) fn sealed(self) -> Self {
        Self { has_own: false, ..self }
    }

    pub(crate) fn new() -> Self {
        Self { policies: Vec::new(), has_own: false }
    }

    /// Adds a policy whose keys are `Keys`. It replaces any other of that name.
    pub(crate) fn with<Keys: Section + Send + Sync + 'static>(
        mut self,
        name: &'static str,
        make: impl Fn(&Keys, Site) -> Product + Send + Sync + 'static,
    ) -> Self {
        let make = Arc::new(make);
        let read = move |source: Source<'_>| -> Result<Maker<Site, Product>, Error> {
            let (keys, make) = (Keys::read(&source)?, Arc::clone(&make));
            Ok(Arc::new(move |site| make(&keys, site)))
        };
        self.has_own = true;
        self.policies.retain(|policy| policy.name != name);
        self.policies.push(Arc::new(Policy {
            name,
            parameters: Keys::parameters(),
            read: Arc::new(read),
        }));
        self
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> + Clone {
        self.policies.iter().map(|policy| policy.name)
    }

    /// Every policy's keys. Those that several share come several times.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.policies.iter().flat_map(|policy| &policy.parameters)
    }

    /// The policy called `name`, which is the value of `key`.
    pub(crate) fn choose(
        &self,
        source: Source<'_>,
        key: &str,
        name: &str,
    ) -> Result<Chosen<Site, Product>, Error> {
        let plain = |name: &str| {
            name.trim().to_ascii_lowercase().replace(|c: char| c == '_' || c.is_whitespace(), "-")
        };
        let Some(policy) = self.policies.iter().find(|policy| plain(policy.name) == plain(name))
        else {
            let all = self.names().collect::<Vec<_>>().join(", ");
            let remedy = match nearest(name, self.names()) {
                Some(near) => format!("did you mean `{near}`? The choices are: {all}"),
                None => format!("write one of: {all}"),
            };
            return Err(source.error(&[key], format!("cannot be {name:?}"), remedy));
        };
        let is_foreign = |key: &&str| policy.parameters.iter().all(|own| own.key() != *key);
        let mut foreign_keys: Vec<String> =
            self.parameters().map(Parameter::key).filter(is_foreign).map(str::to_owned).collect();
        foreign_keys.sort();
        foreign_keys.dedup();
        Ok(Chosen { name: policy.name, foreign_keys, maker: (policy.read)(source)? })
    }
}
