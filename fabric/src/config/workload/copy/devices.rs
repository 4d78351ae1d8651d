//! The copies that have a device at one end: what is refused, and the work of the drives.

use std::sync::Arc;

use nvlsim_settings::{Error, Settings};
use nvlsim_traffic::collective::Mover;
use nvlsim_traffic::{File, STAGING, Storage};

use super::way::Way;
use super::{Copies, WORKERS};
use crate::config::Hardware;
use crate::keys::devices::NvmeKeys;
use crate::keys::workload::copy::Direction;

const ENDS: [&str; 2] = ["workload.destinations", "workload.sources"];

impl Copies {
    pub(super) fn plan_devices(
        &mut self,
        settings: &Settings,
        hardware: &Hardware,
        is_managed: bool,
    ) -> Result<(), Error> {
        let (nvme, own) = (NvmeKeys::read(settings)?, self.buffer(0).start);
        let (mut drives, mut has_others) = (Vec::<Storage>::new(), false);
        for (from, to, landing) in self.pairs() {
            let way = Way::of(hardware, &nvme, [from, to])
                .map_err(|(problem, remedy)| settings.error(&ENDS, problem, remedy))?;
            let needs_loads = is_managed || self.direction == Direction::Chase;
            if needs_loads && way.is_some_and(|it| it.mover != Mover::Destination) {
                let [from, to] = [from, to].map(|id| hardware.outside.endpoint(id));
                let remedy = "name a GPU as the destination, and a memory as the source";
                return Err(settings.error(&ENDS, format!("{to} cannot load from {from}"), remedy));
            }
            let Some(Way { mover: Mover::Drive(drive), bounce }) = way else {
                has_others = true;
                continue;
            };
            let (id, file) = match drive.is_written {
                true => (to, File::new(landing, (from, own), bounce)),
                false => (from, File::new(own, (to, landing), bounce)),
            };
            match drives.iter_mut().find(|it| it.id == id) {
                Some(storage) => storage.files.push(file),
                None => drives.push(Storage::new(id, drive, vec![file], self.bytes, self.pace)),
            }
            has_others |= drive != drives[0].drive;
        }
        if has_others && !drives.is_empty() {
            let problem = "drives are all the sources of a copy, or all its destinations";
            return Err(settings.error(&ENDS, problem, "mix them with others in a graph's ops"));
        }
        (0..).zip(&mut drives).for_each(|(number, storage)| storage.number = number);
        let (count, room) = (drives.len() as u64, STAGING.end - STAGING.start);
        let buffers = drives.first().map_or(0, |it| count * it.drive.bounce_bytes());
        self.drives = drives.into_iter().map(Arc::new).collect();
        // A host has no more drives than a GPU has workers to bounce their data.
        debug_assert!(count <= WORKERS);
        if self.bounces() && buffers > room {
            return Err(settings.error(
                &["nvme.block_bytes", "nvme.queue_depth", "nvme.gpudirect"],
                format!("bounce buffers of {} MiB do not fit {} MiB", buffers >> 20, room >> 20),
                "lower `nvme.block_bytes` or `nvme.queue_depth`",
            ));
        }
        Ok(())
    }
}
