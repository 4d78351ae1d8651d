//! The keys of managed memory.

use nvlsim_rtl_model::Time;
use nvlsim_settings::kinds::*;
use nvlsim_settings::section;

/// How a kernel gets data that lies elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Policy {
    Demand,
    Prefetch,
    Copy,
    Direct,
}

/// The order in which it touches its pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Sequential,
    Scattered,
}

section! {
    /// A kernel that reads [managed memory](memory.md#managed-memory), and the driver that migrates it.
    pub(crate) struct ManagedKeys in "managed" {
        /// Pages migrate when they fault, or all beforehand by a prefetch or by an explicit copy.
        /// With `direct` none does, and the kernel loads them where they lie.
        policy: Policy = one_of(
            &[
                ("demand", Policy::Demand),
                ("prefetch", Policy::Prefetch),
                ("copy", Policy::Copy),
                ("direct", Policy::Direct),
            ],
            &[],
        ), default "demand";
        /// Whether the kernel touches its pages by rising address, or in a random order.
        order: Order = one_of(
            &[("sequential", Order::Sequential), ("scattered", Order::Scattered)],
            &[("random", Order::Scattered)],
        ), default "sequential";
        /// The share of the 4 KiB pages that the kernel reads. They are drawn at random.
        share: f64 = number(above(0.0, 1.0)), default "1";
        /// The most faults in a batch. Published: the driver's default.
        batch: usize = count(1..=1 << 16), default "256";
        /// The driver's time for a batch or for a prefetch, apart from moving the data. Assumed.
        service: Time = time(Time::ZERO..=Time::from_us(10_000)), default "35us";
        /// The least that a fault migrates, a power of two. Published.
        leaf_bytes: u32 = bytes(4096..=1 << 30), default "64KiB";
        /// The most that a fault migrates, a power of two. Published.
        block_bytes: u32 = bytes(4096..=1 << 30), default "2MiB";
        /// A fault brings in a subtree of its block once more than this many percent of it are
        /// present or faulting. 100 turns that off. Published.
        threshold_pct: u64 = count(1..=100), default "51";
    }
}
