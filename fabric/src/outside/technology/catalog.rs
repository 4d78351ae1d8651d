//! The technologies other than PCIe. `docs/technologies.md` gives each figure's origin.

use nvlsim_link_layer::{Envelope, Framing};
use nvlsim_rtl_model::{Rate, Time};
use nvlsim_settings::{Error, Settings};

use super::{RECORD_BYTES, Technology};
use crate::keys::technology::{C2cKeys, PcieKeys, SocketKeys};

const CACHE_LINE: u32 = 64;
/// An RDMA read's address, key and length, and the status in an acknowledgement.
const RETH: u32 = 16;
const AETH: u32 = 4;

fn gigabits(rate: u64) -> Rate {
    Rate::from_bits_per_second(rate * 1_000_000_000)
}

/// Whole cache lines, with `header` bytes for each message.
fn lines(header: u32) -> Framing {
    let line = Envelope::new(CACHE_LINE, header);
    let mut framing = Framing::new(line, line, line);
    (framing.ack_bytes, framing.granule) = (header, CACHE_LINE);
    framing
}

impl Technology {
    fn new(
        name: impl Into<String>,
        (rate, rate_keys): (Rate, &'static [&'static str]),
        framing: Framing,
        latency: Time,
    ) -> Self {
        let (share, transit) = ((1, 1), Time::from_ns(150));
        Self {
            name: name.into(),
            rate,
            rate_keys,
            share,
            framing,
            latency,
            latency_key: None,
            transit,
            buffer_bytes: None,
        }
    }

    /// The link between two root complexes.
    pub(crate) fn socket_link(settings: &Settings) -> Result<Self, Error> {
        let keys = SocketKeys::read(settings)?;
        let transit = PcieKeys::read(settings)?.root_latency;
        Ok(Self {
            transit,
            latency_key: Some("socket_link.latency"),
            ..Self::new(
                "the link between sockets",
                (keys.rate, &["socket_link.rate"]),
                lines(8),
                keys.latency,
            )
        })
    }

    /// Its overheads are calibrated on copies between a GB200 and its CPU's memory.
    pub(crate) fn c2c(settings: &Settings) -> Result<Self, Error> {
        let keys = C2cKeys::read(settings)?;
        let [write, read, completion] = [21, 28, 16].map(|overhead| Envelope::new(128, overhead));
        let mut framing = Framing::new(write, read, completion);
        (framing.ack_bytes, framing.granule) = (16, 32);
        let transit = PcieKeys::read(settings)?.root_latency;
        Ok(Self {
            transit,
            latency_key: Some("c2c.latency"),
            ..Self::new("NVLink-C2C", (keys.rate, &["c2c.rate"]), framing, keys.latency)
        })
    }

    /// CXL.mem. Version 2 has flits of 68 bytes at 32 GT/s, and version 3 of 256 bytes at 64 GT/s.
    /// A request takes a slot of 16 bytes, and two responses share one.
    pub(crate) fn cxl(version: u32, lanes: u32) -> Self {
        let (rate, share) = match version {
            ..=2 => (32_000_000_000 * 128 / 130, (64, 68)),
            _ => (64_000_000_000, (240, 256)),
        };
        let mut framing = lines(16);
        (framing.completion.overhead, framing.ack_bytes) = (8, 8);
        let rate = Rate::from_bits_per_second(rate * u64::from(lanes));
        Self {
            share,
            ..Self::new(
                format!("CXL {version} x{lanes}"),
                (rate, &["cxl.lanes", "cxl.version"]),
                framing,
                Time::from_ns(25),
            )
        }
    }

    /// `lanes` in all its modules, streaming NVLink's packets in flits of 68 bytes.
    pub(crate) fn ucie(lanes: u32, lane_rate: Rate) -> Self {
        let packet = Envelope::new(256, 16);
        let mut framing = Framing::new(packet, packet, packet);
        (framing.ack_bytes, framing.granule) = (16, 16);
        let rate = Rate::from_bits_per_second(lane_rate.as_bits_per_second() * u64::from(lanes));
        Self {
            share: (64, 68),
            ..Self::new(
                format!("UCIe x{lanes}"),
                (rate, &["ucie.lanes", "ucie.lane_rate"]),
                framing,
                Time::from_ns(2),
            )
        }
    }

    pub(crate) fn infiniband_hdr() -> Self {
        Self::rdma("InfiniBand HDR", gigabits(200), 26, Time::from_ns(130))
    }

    pub(crate) fn infiniband_ndr() -> Self {
        Self::rdma("InfiniBand NDR", gigabits(400), 26, Time::from_ns(130))
    }

    pub(crate) fn roce_400g() -> Self {
        Self::rdma("RoCE 400G", gigabits(400), 82, Time::from_ns(600))
    }

    /// A reliable connection at the largest MTU, over 10 m of cable and FEC. `transit` is a switch's.
    fn rdma(name: &str, rate: Rate, overhead: u32, transit: Time) -> Self {
        let packet = Envelope::new(RECORD_BYTES, overhead);
        let mut framing =
            Framing::new(packet, Envelope::new(RECORD_BYTES, overhead + RETH), packet);
        (framing.ack_bytes, framing.granule) = (overhead + AETH, 4);
        Self {
            transit,
            ..Self::new(name, (rate, &["cluster.network"]), framing, Time::from_ns(100))
        }
    }
}
