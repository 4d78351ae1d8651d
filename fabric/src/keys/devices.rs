//! The keys of a host's CXL memory and its drives.

use nvlsim_rtl_model::{Rate, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Kind, Parameter, section};
use nvlsim_traffic::Drive;

use super::technology::latency;

fn media_rate() -> impl Kind<Output = Rate> {
    rate(Rate::from_bits_per_second(100_000_000)..=*super::RATES.end())
}

fn wait() -> impl Kind<Output = Time> {
    time(Time::ZERO..=Time::from_us(10_000))
}

section! {
    /// [CXL memory](memory.md#cxl-memory), `cxl0` and so on. All values are assumed.
    pub(crate) struct CxlKeys in "cxl" {
        /// The devices of each host.
        devices: u16 = count(0..=16), default "0";
        /// Whether they lie behind one switch on the first socket, and share its link. Otherwise each
        /// has its own link, and the sockets take them in turn.
        pooled: bool = flag(), default "false";
        /// 2 has 32 GT/s on each lane, and 3 has 64.
        version: u32 = count(2..=3), default "2";
        /// The lanes of each link, a power of two.
        lanes: u32 = count(1..=16), default "16";
        /// Of a device's controller and memory.
        latency: Time = latency(), default "120ns";
        /// Through the switch.
        switch_latency: Time = latency(), default "100ns";
    }

    /// [Drives](memory.md#nvme-drives), `nvme0` and so on. All values are assumed.
    pub(crate) struct NvmeKeys in "nvme" {
        /// The drives of each host, spread evenly over its GPUs.
        drives: u16 = count(0..=64), default "0";
        /// Whether a drive hangs where its GPU does. Otherwise it hangs on that GPU's root complex.
        beside_gpu: bool = flag(), default "true";
        /// The lanes of a drive's link, a power of two. The rest of it is as in `[pcie]`.
        lanes: u32 = count(1..=16), default "4";
        /// What its media reads.
        read_rate: Rate = media_rate(), default "7GB/s";
        /// What its media writes.
        write_rate: Rate = media_rate(), default "4GB/s";
        /// What a read waits, besides for the media's rate and the link.
        read_latency: Time = wait(), default "80us";
        /// The same for a write.
        write_latency: Time = wait(), default "20us";
        /// The commands that a drive has open at once.
        queue_depth: u16 = count(1..=Drive::MAX_QUEUE_DEPTH), default "32";
        /// The most data in a command, a power of two.
        block_bytes: u32 = bytes(4096..=16 << 20), default "128KiB";
        /// Whether a drive reaches a GPU's memory itself, as with GPUDirect Storage. Otherwise the
        /// data bounces through the memory of that GPU's CPU.
        gpudirect: bool = flag(), default "true";
        /// The software's time for each block that bounces. A GPU takes a drive's blocks one by one.
        bounce_latency: Time = wait(), default "10us";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    [CxlKeys::parameters(), NvmeKeys::parameters()].concat()
}
