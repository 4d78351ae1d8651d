//! The allocators that `switch.allocator` can name.

use nvlsim_settings::kinds::*;
use nvlsim_settings::{Section, section};
use nvlsim_switch::{Allocator, AllocatorSite, Islip, Oldest, Pim, Wavefront};

use super::{Catalog, Chosen, Policies};

pub(crate) type Allocators = Catalog<AllocatorSite, Box<dyn Allocator>>;
pub(crate) type ChosenAllocator = Chosen<AllocatorSite, Box<dyn Allocator>>;

section! {
    struct Iterative in "switch" {
        /// The iterations of `islip` or `pim` in a cycle.
        iterations: u32 = count(1..=16), default "1";
    }
}

pub(super) fn built_in() -> Allocators {
    Allocators::new()
        .with("islip", |keys: &Iterative, _| Box::new(Islip::new(keys.iterations)))
        .with("pim", |keys: &Iterative, site| Box::new(Pim::new(keys.iterations, site.random)))
        .with("wavefront", |(): &(), site| Box::new(Wavefront::new(site.ports)))
        .with("oldest", |(): &(), _| Box::new(Oldest::default()))
}

impl Policies {
    /// Adds an allocator for `switch.allocator` to name. `make` is called once for each switch.
    #[must_use]
    pub fn allocator<Keys: Section + Send + Sync + 'static, A: Allocator + 'static>(
        mut self,
        name: &'static str,
        make: impl Fn(&Keys, AllocatorSite) -> A + Send + Sync + 'static,
    ) -> Self {
        self.allocators = self.allocators.with(name, move |keys, site| Box::new(make(keys, site)));
        self
    }
}
