//! How data lies in memory and on the wire: alone, or in lines that carry their own flags.

use nvlsim_link_layer::Payload;

/// The value of every byte of a line's flag.
const FLAG_BYTE: u8 = 0xff;

/// A layout of data. With flags in each line, a receiver needs no fence to know that it has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Packing {
    /// Only data.
    Plain,
    /// 8 bytes of data in each line of 16.
    Ll,
    /// 120 bytes of data in each line of 128.
    Ll128,
}

impl Packing {
    /// The data in a line, and the line's size.
    #[inline]
    pub fn line(self) -> (u64, u64) {
        match self {
            Self::Plain => (1, 1),
            Self::Ll => (8, 16),
            Self::Ll128 => (120, 128),
        }
    }

    /// The room that `data` bytes take, in whole lines.
    #[inline]
    pub fn room_for(self, data: u64) -> u64 {
        match self {
            Self::Plain => data,
            Self::Ll => data.div_ceil(8) * 16,
            Self::Ll128 => data.div_ceil(120) * 128,
        }
    }

    /// The data that whole lines in `room` bytes hold.
    #[inline]
    pub fn data_in(self, room: u64) -> u64 {
        let (data, line) = self.line();
        room / line * data
    }

    pub(crate) fn pack(self, data: &[u8]) -> Payload {
        if self == Self::Plain {
            return data.into();
        }
        let (share, line) = self.line();
        let mut packed = vec![FLAG_BYTE; self.room_for(data.len() as u64) as usize];
        for (line, data) in packed.chunks_mut(line as usize).zip(data.chunks(share as usize)) {
            line[..data.len()].copy_from_slice(data);
        }
        packed.into()
    }

    /// Turns whole lines into their first `length` bytes of data.
    #[inline]
    pub(crate) fn unpack(self, bytes: &mut Vec<u8>, length: usize) {
        if self != Self::Plain {
            let (share, line) = (self.line().0 as usize, self.line().1 as usize);
            for number in 1..bytes.len() / line {
                bytes.copy_within(number * line..number * line + share, number * share);
            }
        }
        bytes.truncate(length);
    }
}
