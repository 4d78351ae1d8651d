//! PCI Express, generations 3 to 6.

use nvlsim_link_layer::{Envelope, Framing};
use nvlsim_rtl_model::Rate;
use nvlsim_settings::{Error, Settings};

use super::Technology;
use crate::config::require_power_of_two;
use crate::keys::technology::PcieKeys;

/// A data credit.
const CREDIT_BYTES: u32 = 16;
/// Headers, with and without a 64-bit address.
const REQUEST_HEADER: u32 = 16;
const COMPLETION_HEADER: u32 = 12;
/// A packet's framing, sequence number and CRC. In flit mode the flit has them instead.
const WRAPPING: u32 = 8;
/// The bytes of packets in a flit of generation 6, and all its bytes.
const FLIT: (u64, u64) = (236, 256);

impl Technology {
    /// The link that `[pcie]` describes.
    pub(crate) fn pcie(settings: &Settings) -> Result<Self, Error> {
        let keys = PcieKeys::read(settings)?;
        let completion = keys.completion.unwrap_or(keys.max_payload);
        require_power_of_two(settings, "pcie.lanes", keys.lanes)?;
        require_power_of_two(settings, "pcie.max_payload", keys.max_payload)?;
        require_power_of_two(settings, "pcie.read_request", keys.read_request)?;
        require_power_of_two(settings, "pcie.completion", completion)?;
        if completion > keys.max_payload {
            return Err(settings.error(
                &["pcie.completion", "pcie.max_payload"],
                format!(
                    "a completion of {completion} bytes is above the payload limit of {}",
                    keys.max_payload
                ),
                "lower `pcie.completion`, or leave it out",
            ));
        }
        Ok(Self::pcie_of(&keys))
    }

    /// A link with other keys, such as a drive's fewer lanes.
    pub(crate) fn pcie_of(keys: &PcieKeys) -> Self {
        let raw = (1_000_000_000 << keys.generation) * u64::from(keys.lanes);
        let (rate, share, wrapping) = if keys.generation < 6 {
            let kept = ((1.0 - keys.dllp_share) * 1e6).round() as u64;
            (raw * 128 / 130, (kept, 1_000_000), WRAPPING)
        } else {
            (raw, FLIT, 0)
        };
        let mut framing = Framing::new(
            Envelope::new(keys.max_payload, REQUEST_HEADER + wrapping),
            Envelope::new(keys.read_request, REQUEST_HEADER + wrapping),
            Envelope::new(
                keys.completion.unwrap_or(keys.max_payload),
                COMPLETION_HEADER + wrapping,
            ),
        );
        framing.granule = 4;
        Self {
            name: format!("PCIe {} x{}", keys.generation, keys.lanes),
            rate: Rate::from_bits_per_second(rate),
            rate_keys: &["pcie.generation", "pcie.lanes"],
            share,
            framing,
            latency: keys.latency,
            latency_key: Some("pcie.latency"),
            transit: keys.switch_latency.max(keys.root_latency),
            buffer_bytes: keys.credits.map(|credits| credits * CREDIT_BYTES),
        }
    }
}
