//! The devices that GPUs can copy from and to, and which pairs of a GPU and a device are alike.

use std::collections::BTreeMap;

use super::{Wiring, number};
use crate::topology::Node;

impl Wiring {
    /// The names of the CPUs' memories, the CXL memories and the drives, such as `cpu0`.
    pub fn devices(&self) -> Vec<String> {
        let parts = self.config.hardware.outside.census.parts();
        parts.filter(|part| part.role.is_device()).map(|part| part.to_string()).collect()
    }

    /// For each of `gpus` and then each of `devices`, the number of their class of pairs that are wired
    /// alike, as in [`classes`](Self::classes). A pair that is not in one host has none.
    pub fn device_classes(&self, gpus: &[u16], devices: &[String]) -> Vec<Option<usize>> {
        let (outside, mut numbers) = (&self.config.hardware.outside, BTreeMap::new());
        let has_background = !self.config.settings.entries("background").is_empty();
        let class = |(gpu, device): (u16, &String)| {
            let device = outside.endpoint(outside.find_endpoint(device)?);
            let way = outside.within_host(Node::Gpu(gpu), device)?;
            // What bounces goes by the root.
            let depths = [Node::Gpu(gpu), device].map(|it| outside.ancestry(it).len());
            Some(number(
                &mut numbers,
                (self.hops(&way), depths, has_background.then_some((gpu, device))),
            ))
        };
        gpus.iter().flat_map(|&gpu| devices.iter().map(move |it| (gpu, it))).map(class).collect()
    }
}
