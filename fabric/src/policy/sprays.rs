//! The sprays that `routing.spray` can name.

use nvlsim_link_layer::{Adaptive, RoundRobin, SprayPolicy, SpraySite, Sprayer};
use nvlsim_settings::Section;

use super::{Catalog, Chosen, Policies};

pub(crate) type Sprays = Catalog<SpraySite, Sprayer>;
pub(crate) type ChosenSpray = Chosen<SpraySite, Sprayer>;

pub(super) fn built_in() -> Sprays {
    Sprays::new()
        .with("hash", |(), site| Sprayer::hashed(site.stage, site.line_bytes))
        .with("round-robin", |(), site| Sprayer::new(RoundRobin::new(site.clone()), site.ports))
        .with("adaptive", |(), site| Sprayer::new(Adaptive::default(), site.ports))
}

impl Policies {
    /// Adds a spray for `routing.spray` to name. `make` is called once for each GPU and switch.
    #[must_use]
    pub fn spray<Keys: Section + Send + Sync + 'static, S: SprayPolicy + 'static>(
        mut self,
        name: &'static str,
        make: impl Fn(&Keys, SpraySite) -> S + Send + Sync + 'static,
    ) -> Self {
        self.sprays = self.sprays.with(name, move |keys, site: SpraySite| {
            let ports = site.ports;
            Sprayer::new(make(keys, site), ports)
        });
        self
    }
}
