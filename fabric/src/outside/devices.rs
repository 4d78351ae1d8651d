//! `[cxl]` and `[nvme]`: the CXL memory and the drives of each host. See `docs/memory.md`.

use std::collections::BTreeMap;
use std::sync::Arc;

use nvlsim_link_layer::LinkParams;
use nvlsim_rtl_model::Time;
use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::GpuParams;

use super::technology::{Forwarder, Technology};
use super::{Machine, Outside};
use crate::config::{Link, require_power_of_two};
use crate::keys::devices::{CxlKeys, NvmeKeys};
use crate::keys::technology::PcieKeys;
use crate::topology::{Node, Role};

#[derive(Default)]
struct Host {
    roots: Vec<Node>,
    gpus: Vec<Node>,
}

impl Outside {
    /// Gives its devices to each host, in a system with this `nvlink` and this `gpu`.
    pub(crate) fn add_devices(
        &mut self,
        settings: &Settings,
        (nvlink, gpu): (&LinkParams, &GpuParams),
    ) -> Result<(), Error> {
        let (cxl, nvme) = (CxlKeys::read(settings)?, NvmeKeys::read(settings)?);
        require_power_of_two(settings, "cxl.lanes", cxl.lanes)?;
        require_power_of_two(settings, "nvme.lanes", nvme.lanes)?;
        require_power_of_two(settings, "nvme.block_bytes", nvme.block_bytes)?;
        if cxl.devices + nvme.drives == 0 {
            return Ok(());
        }
        let hosts = self.hosts();
        if hosts.is_empty() {
            return Err(settings.error(
                &[if cxl.devices > 0 { "cxl.devices" } else { "nvme.drives" }, "host.kind"],
                "the system has no host to plug them into",
                "set `host.kind = \"pcie\"`",
            ));
        }
        let device = |latency| {
            let mut params = gpu.clone();
            params.latency = latency;
            Machine::Device(Arc::new(params))
        };
        let pcie = PcieKeys::read(settings)?;
        let transit = pcie.root_latency.max(cxl.switch_latency);
        let [to_memory, to_drive] = [
            Technology { transit, ..Technology::cxl(cxl.version, cxl.lanes) },
            Technology {
                rate_keys: &["nvme.lanes", "pcie.generation"],
                ..Technology::pcie_of(&PcieKeys { lanes: nvme.lanes, ..pcie })
            },
        ]
        .map(|technology| Arc::new(Link::outside(&technology, nvlink)));
        let switch = Machine::from(Forwarder::new(cxl.switch_latency, [&to_memory.params]));
        // A drive's latency is that of its commands.
        let (memory, drive) = (device(cxl.latency), device(Time::ZERO));
        for Host { mut roots, gpus } in hosts {
            if cxl.pooled && cxl.devices > 0 {
                let pool = self.add_part(Role::CxlSwitch, &switch);
                self.hang(pool, roots[0], &to_memory);
                roots = vec![pool];
            }
            for &parent in roots.iter().cycle().take(cxl.devices.into()) {
                let node = self.add_part(Role::Cxl, &memory);
                self.hang(node, parent, &to_memory);
            }
            for number in 0..usize::from(nvme.drives) {
                let above = self.ancestry(gpus[number * gpus.len() / usize::from(nvme.drives)]);
                let node = self.add_part(Role::Nvme, &drive);
                self.hang(
                    node,
                    above[if nvme.beside_gpu { 1 } else { above.len() - 1 }],
                    &to_drive,
                );
            }
        }
        Ok(())
    }

    fn hosts(&self) -> Vec<Host> {
        let first = |root: Node| self.first_roots.get(&root).copied().unwrap_or(root);
        let mut hosts = BTreeMap::<Node, Host>::new();
        for part in self.census.parts().filter(|it| it.role == Role::RootComplex) {
            hosts.entry(first(Node::Part(part))).or_default().roots.push(Node::Part(part));
        }
        for gpu in (0..self.gpus).map(Node::Gpu) {
            if let Some(root) = self.root_of(gpu) {
                hosts.entry(first(root)).or_default().gpus.push(gpu);
            }
        }
        hosts.into_values().collect()
    }
}
