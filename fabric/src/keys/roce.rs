//! The keys of RoCE's flow control and congestion control.

use nvlsim_rtl_model::{Rate, Time};
use nvlsim_settings::kinds::*;
use nvlsim_settings::{Kind, Parameter, section};

fn buffer() -> impl Kind<Output = u32> {
    bytes(0..=64 << 20)
}

fn timer() -> impl Kind<Output = Time> {
    time(Time::from_us(1)..=Time::from_us(1_000_000))
}

fn flow_rate() -> impl Kind<Output = Rate> {
    rate(Rate::from_bits_per_second(1_000_000)..=Rate::from_bits_per_second(400_000_000_000))
}

section! {
    /// Pauses, marking and DCQCN on `roce-400g`. [RoCE](roce.md) gives each default's origin.
    pub(crate) struct RoceKeys in "cluster.roce" {
        /// A port pauses its sender when it holds more than this of one priority.
        xoff: u32 = buffer(), default "512KiB";
        /// It lets the sender go on when that has fallen to this. Left out: two packets below `xoff`.
        xon: Option<u32> = buffer(), optional;
        /// The buffer above `xoff`. A run in which it overflows fails. Left out: enough for the worst case.
        headroom: Option<u32> = buffer(), optional;
        /// Whether switches mark packets and senders slow down, by DCQCN. Without it there is PFC alone.
        ecn: bool = flag(), default "true";
        /// An output marks no packet while its queue is this short.
        kmin: u32 = buffer(), default "5kB";
        /// It marks every packet while its queue is longer than this.
        kmax: u32 = buffer(), default "200kB";
        /// The probability of a mark at `kmax`.
        pmax: f64 = number(0.0..=1.0), default "0.01";
        /// The least time between two notifications for one flow.
        cnp_interval: Time = time(Time::ZERO..=Time::from_us(1_000_000)), default "4us";
        /// The weight of the latest news in alpha, a flow's estimate of congestion.
        g: f64 = number(0.0..=1.0), default "0.00390625";
        /// Alpha decays whenever this passes with no notification.
        alpha_timer: Time = timer(), default "55us";
        /// A flow's rate rises whenever this passes with no notification.
        rate_timer: Time = timer(), default "55us";
        /// It also rises whenever the flow has sent this much.
        byte_counter: u64 = bytes(4096..=1 << 40), default "10MB";
        /// The rises of either kind that only go half way back to the target rate.
        fast_recovery: u32 = count(0..=1000), default "5";
        /// What each later rise adds to the target.
        additive_increase: Rate = flow_rate(), default "40Mb/s";
        /// What it adds once both kinds are past fast recovery.
        hyper_increase: Rate = flow_rate(), default "200Mb/s";
        /// Whether every cut lowers the target to the rate before it, or only the first after a timed rise.
        clamp_target: bool = flag(), default "false";
        /// No cut takes a flow below this.
        min_rate: Rate = flow_rate(), default "100Mb/s";
    }
}

pub(super) fn parameters() -> Vec<Parameter> {
    RoceKeys::parameters()
}
