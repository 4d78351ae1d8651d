//! The rules that a finding can break. Their names are stable, as waivers and scripts use them.

use std::fmt;

macro_rules! rules {
    ($($rule:ident $name:literal $about:literal;)+) => {
        /// What a [`Finding`](crate::Finding) breaks.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = $about] $rule,)+
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$rule),+];

            /// Its stable name.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$rule => $name,)+
                }
            }

            /// The fault that it stands for, in one sentence.
            pub fn about(self) -> &'static str {
                match self {
                    $(Self::$rule => $about,)+
                }
            }
        }
    };
}

rules! {
    Mismatch "mismatch" "A field differs from the expected value.";
    DroppedPacket "dropped-packet" "Later packets came out, and this one never did.";
    DuplicatePacket "duplicate-packet" "A packet came out a second time.";
    UnexpectedPacket "unexpected-packet" "A packet came out that is like none that went in.";
    Misroute "misroute" "A packet left by the wrong port.";
    NoRoute "no-route" "A packet went in whose destination no port lists.";
    ChannelOrder "channel-order" "A packet overtook one that it must follow.";
    Timing "timing" "An output came on another cycle than the cycle-exact one.";
    BadCrc "bad-crc" "A CRC failed on a port that has no injected errors.";
    CrcIgnored "crc-ignored" "A receiver delivered or acknowledged what a CRC failure had rejected.";
    Malformed "malformed" "A field holds a value that the protocol or the link does not have.";
    CreditOverrun "credit-overrun" "A packet was sent without the credits for it.";
    CreditSurplus "credit-surplus" "More credits came back than were spent.";
    CreditRegress "credit-regress" "A cumulative count of credits went back.";
    AckOfUnsent "ack-of-unsent" "An acknowledgement covers a packet that has not arrived.";
    AckRegress "ack-regress" "An acknowledgement is behind an earlier one.";
    SequenceGap "sequence-gap" "A replay starts after a packet that is not acknowledged.";
    ReplayOrder "replay-order" "A replay does not resend the same packets in order, or starts too far back.";
    ReplayOverflow "replay-overflow" "More is unacknowledged than the sequence numbers or the replay buffer allow.";
    ReplayCredits "replay-credits" "A replay resent a packet before it had repeated each channel's credit count.";
    GrantUnrequested "grant-unrequested" "A pair was granted that was not requested.";
    GrantConflict "grant-conflict" "An input or an output has two grants in one cycle.";
    UnknownValue "unknown-value" "A signal that matters is X or Z.";
    Unstable "unstable" "An offer changed or was withdrawn while it waited for ready.";
    Outstanding "outstanding" "The run ended before a packet that went in had come out.";
    NothingCompared "nothing-compared" "The run ended with nothing compared.";
    BadEvent "bad-event" "The bench reported an event that its port cannot carry, or out of time order.";
}

impl Rule {
    /// The rule with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }

    /// Whether a waiver may name it. A bench that checks nothing must not pass.
    pub fn is_waivable(self) -> bool {
        !matches!(self, Self::NothingCompared | Self::BadEvent)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
