//! The causes that lie in the memories of a copy: the driver of managed memory, or a drive.

use nvlsim_traffic::Storage;

use super::{Cause, EXPLAINED, Evidence, highest, percent};
use crate::Copies;
use crate::config::workload::Managed;

impl Evidence<'_> {
    pub(super) fn of_copies(&self, copies: &Copies) -> Cause {
        let busiest = self.busiest_resource();
        let drive = highest(&copies.drives, |it| it.files.len() as f64);
        let own = match (&copies.managed, drive) {
            (Some(managed), _) => self.faults(managed, &busiest),
            (_, Some((storage, _))) => self.drive(storage, &busiest),
            _ => None,
        };
        own.unwrap_or_else(|| self.against_the_gpus(busiest))
    }

    /// The driver's time, if that is more than the fabric's and than the round trips'.
    fn faults(&self, managed: &Managed, busiest: &Cause) -> Option<Cause> {
        let share = self.usage.share(managed.service().as_us());
        let (what, keys): (_, &[_]) = match managed.fault_batches() {
            0 => ("the prefetch".to_owned(), &["managed.service"]),
            batches => (
                match (managed.faults, batches) {
                    (1, _) => "one fault".to_owned(),
                    (faults, 1) => format!("{faults} faults in one batch"),
                    (faults, _) => format!("{faults} faults in {batches} batches"),
                },
                &["managed.service", "managed.batch", "managed.policy"],
            ),
        };
        let (time, second) = (percent(share), busiest.as_second());
        let sentence = format!("The driver took {time} of the run to serve {what}. {second}");
        (share > busiest.share.max(1.0 - share - busiest.share))
            .then(|| Cause::new("page faults", share, sentence, keys))
    }

    /// What holds a drive back, if that is not the fabric. Its parts overlap, so the busiest counts.
    fn drive(&self, storage: &Storage, busiest: &Cause) -> Option<Cause> {
        let Storage { id, drive, files, bytes, .. } = storage;
        let name = self.config.hardware.outside.endpoint(*id);
        let verb = if drive.is_written { "write" } else { "read" };
        let cause = |limit, time: f64, what: String, keys: &[&str]| {
            let share = self.usage.share(time);
            let sentence =
                format!("{what} for {} of the run. {}", percent(share), busiest.as_second());
            Cause::new(limit, share, sentence, keys)
        };
        let media = cause(
            "drive media",
            drive.rate.time_for(*bytes).as_us() * files.len() as f64,
            format!("The media of {name} was busy"),
            &[&format!("nvme.{verb}_rate")],
        );
        let rounds = storage.commands().div_ceil(drive.queue_depth.into());
        let keys = ["nvme.queue_depth", "nvme.block_bytes", &format!("nvme.{verb}_latency")];
        let queue = cause(
            "drive queue",
            drive.latency.as_us() * rounds as f64,
            format!("Each place in the queue of {name} waited out its commands' latency"),
            if rounds > 1 { &keys } else { &keys[2..] },
        );
        let bounce = files.iter().any(|it| it.bounce.is_some()).then(|| {
            cause(
                "bounce buffer",
                drive.bounce_latency.as_us() * bytes.div_ceil(drive.block_bytes) as f64,
                format!("The software that bounces the blocks of {name} was busy"),
                &["nvme.gpudirect", "nvme.block_bytes", "nvme.bounce_latency"],
            )
        });
        let own = media.or(Some(queue), 1.0).or(bounce, 1.0);
        (own.share > EXPLAINED * busiest.share).then_some(own)
    }
}
