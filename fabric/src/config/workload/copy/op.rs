//! A graph's `copy` op, as an exchange.

use nvlsim_settings::Settings;
use nvlsim_traffic::collective::{self, Flavour, Mover, Path, Sizes};
use nvlsim_workload::Endpoint;

use super::way::{self, Refusal, Way};
use crate::Exchange;
use crate::config::Hardware;
use crate::keys::devices::NvmeKeys;

impl Exchange {
    /// A copy between two different `ends`. Of two GPUs, the source moves the data.
    pub(in crate::config) fn copy(
        (settings, hardware): (&Settings, &Hardware),
        nvme: &NvmeKeys,
        ends: &[Endpoint; 2],
        bytes: u64,
    ) -> Result<Self, Refusal> {
        let ends @ [from, to] = [way::find(hardware, &ends[0])?, way::find(hardware, &ends[1])?];
        let pace = way::pace(hardware, [ends].into_iter());
        let Some(Way { mover, bounce }) = Way::of(hardware, nvme, ends)? else {
            let flavour = Flavour::Copy(Mover::Source, pace);
            return Self::new(settings, hardware, ends.into(), Sizes::send(bytes), flavour)
                .map_err(|error| (error.problem().into(), error.remedy().into()));
        };
        let ranks: Vec<u16> = ends.into_iter().chain(bounce).collect();
        let sizes = (0..ranks.len().pow(2)).map(|cell| if cell == 1 { bytes } else { 0 });
        let (sizes, flavour) = (Sizes::new(sizes.collect()), Flavour::Copy(mover, pace));
        let (mut library, gpu) = (hardware.library.clone(), hardware.gpu.clone());
        // Only the limit on requests in flight holds an engine's loads back.
        library.load_bytes = u32::MAX.into();
        let way = hardware.outside.way(from, to).expect("both ends are in one host");
        let flit_rate = way.rate / f64::from(hardware.link.flit_bytes);
        let path = Path::new(way.latency + gpu.latency, flit_rate, 0.0);
        Ok(Self { schedule: collective::Exchange::new(ranks, sizes, flavour, library, gpu), path })
    }

    /// The drive that moves its data, if it is such a copy.
    pub(crate) fn drive(&self) -> Option<u16> {
        let Flavour::Copy(Mover::Drive(drive), _) = self.schedule.flavour else { return None };
        Some(self.gpus()[usize::from(drive.is_written)])
    }
}
