//! The crossbar's allocators, stepped on bit matrices.

use std::fmt;

use nvlsim_rtl_model::{Random, Time, set_bits};
use nvlsim_switch::{Backlog, Head, Islip, MAX_PORTS, Oldest, Pim, Requests, Wavefront};

use super::{Refusal, in_range, names};

const MAX_ITERATIONS: usize = 16;

type Policy = Box<dyn nvlsim_switch::Allocator>;
/// Makes a policy from the ports, the iterations and the seed.
type Make = fn(usize, u32, u64) -> Policy;

/// Each policy's name, whether it iterates, and its making.
const POLICIES: [(&str, bool, Make); 4] = [
    ("islip", true, |_, iterations, _| Box::new(Islip::new(iterations))),
    ("pim", true, |_, iterations, seed| Box::new(Pim::new(iterations, Random::new(seed, "pim")))),
    ("wavefront", false, |ports, _, _| Box::new(Wavefront::new(ports))),
    ("oldest", false, |_, _, _| Box::new(Oldest::default())),
];

/// One of the allocators that `switch.allocator` names.
///
/// A matrix has bit `input * ports + output` set for each pair. Its bytes are little-endian: bit
/// `n` is bit `n % 8` of byte `n / 8`. For `oldest`, a request's age is the steps for which it has
/// stood without a grant.
///
/// ```
/// use nvlsim_golden::blocks::Allocator;
///
/// // Both inputs of a 2-port crossbar want output 0, and take turns.
/// let mut islip = Allocator::new("islip", 2, 1, 0)?;
/// assert_eq!(islip.step(&[0b01_01])?, [0b00_01]);
/// assert_eq!(islip.step(&[0b01_01])?, [0b01_00]);
/// # Ok::<(), nvlsim_golden::blocks::Refusal>(())
/// ```
pub struct Allocator {
    policy: Policy,
    make: Make,
    iterations: u32,
    seed: u64,
    ages: Ages,
}

impl Allocator {
    /// The allocator `name` for a crossbar of `ports`. Only `islip` and `pim` take more than one
    /// iteration, and only `pim` draws on the seed.
    pub fn new(name: &str, ports: usize, iterations: u32, seed: u64) -> Result<Self, Refusal> {
        let policies = POLICIES.into_iter().map(|(name, iterates, make)| (name, (iterates, make)));
        let (iterates, make) = names::find("allocator", name, policies)?;
        in_range("ports", ports, MAX_PORTS)?;
        in_range("iterations", iterations as usize, MAX_ITERATIONS)?;
        if iterations > 1 && !iterates {
            return Err(Refusal(format!("`{name}` does not iterate; give 1 iteration")));
        }
        let policy = make(ports, iterations, seed);
        Ok(Self { policy, make, iterations, seed, ages: Ages::new(ports) })
    }

    /// The names that [`new`](Self::new) takes.
    pub fn names() -> impl Iterator<Item = &'static str> {
        POLICIES.into_iter().map(|(name, ..)| name)
    }

    /// The crossbar's ports.
    pub fn ports(&self) -> usize {
        self.ages.ports
    }

    /// The size of a matrix.
    pub fn matrix_bytes(&self) -> usize {
        self.ports().pow(2).div_ceil(8)
    }

    /// Returns to the state that it was made in.
    pub fn reset(&mut self) {
        self.policy = (self.make)(self.ports(), self.iterations, self.seed);
        self.ages = Ages::new(self.ports());
    }

    /// One cycle's grants, in [`matrix_bytes`](Self::matrix_bytes) bytes. `requests` may be padded
    /// with zeros.
    pub fn step(&mut self, requests: &[u8]) -> Result<Vec<u8>, Refusal> {
        let ports = self.ports();
        let bits = self.requested_bits(requests)?;
        let (mut requests, mut matches) = (Requests::new(ports), Vec::new());
        let mut ages = Ages { cycle: self.ages.cycle + 1, ..Ages::new(ports) };
        for bit in bits {
            requests.insert(bit / ports, bit % ports);
            ages.since.push((bit, self.ages.since(bit).unwrap_or(ages.cycle)));
        }
        if !requests.is_empty() {
            self.policy.allocate(&mut requests, &ages, &mut matches);
        }
        let mut grants = vec![0u8; self.matrix_bytes()];
        for bit in matches.iter().map(|it| it.input * ports + it.output) {
            grants[bit / 8] |= 1 << (bit % 8);
        }
        ages.since.retain(|(bit, _)| grants[bit / 8] >> (bit % 8) & 1 == 0);
        self.ages = ages;
        Ok(grants)
    }

    fn requested_bits(&self, matrix: &[u8]) -> Result<Vec<usize>, Refusal> {
        let (ports, bytes, needed) = (self.ports(), matrix.len(), self.matrix_bytes());
        if bytes < needed {
            return Err(Refusal(format!(
                "the requests have {bytes} bytes, and {ports} ports need {needed}"
            )));
        }
        let bits: Vec<_> = (0..bytes)
            .flat_map(|byte| set_bits(matrix[byte].into()).map(move |bit| byte * 8 + bit))
            .collect();
        match bits.last() {
            Some(bit) if *bit >= ports * ports => Err(Refusal(format!(
                "request bit {bit} is set, and {ports} ports have only bits 0 to {}",
                ports * ports - 1
            ))),
            _ => Ok(bits),
        }
    }
}

impl fmt::Debug for Allocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Allocator").field("ports", &self.ports()).finish_non_exhaustive()
    }
}

/// How long each request has stood.
struct Ages {
    ports: usize,
    cycle: u64,
    /// Each standing request's bit, lowest first, and the cycle on which it was raised.
    since: Vec<(usize, u64)>,
}

impl Ages {
    fn new(ports: usize) -> Self {
        Self { ports, cycle: 0, since: Vec::new() }
    }

    fn since(&self, bit: usize) -> Option<u64> {
        let place = self.since.binary_search_by_key(&bit, |&(bit, _)| bit).ok()?;
        Some(self.since[place].1)
    }
}

impl Backlog for Ages {
    fn now(&self) -> Time {
        Time::ZERO
    }

    fn cycle(&self) -> u64 {
        self.cycle
    }

    fn head(&self, input: usize, output: usize) -> Head {
        let mut head = Head::default();
        head.age_cycles = self.since(input * self.ports + output).map_or(0, |it| self.cycle - it);
        head
    }

    fn buffered_flits(&self, _input: usize, _vc: u8) -> u32 {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_policy_serves_every_rival_and_repeats_itself_after_a_reset() {
        // Every input of three wants output 2: bits 2, 5 and 8.
        let requests = [0b0010_0100, 1];
        for name in Allocator::names() {
            let mut allocator = Allocator::new(name, 3, 1, 7).unwrap();
            let run = |allocator: &mut Allocator| -> Vec<_> {
                (0..20).map(|_| allocator.step(&requests).unwrap()).collect()
            };
            let mut grants = run(&mut allocator);
            allocator.reset();
            assert_eq!(run(&mut allocator), grants, "{name}");
            grants.sort();
            grants.dedup();
            assert_eq!(grants, [[0, 1], [1 << 2, 0], [1 << 5, 0]], "{name}");
        }
    }

    #[test]
    fn a_request_that_is_withdrawn_loses_its_age() {
        let mut oldest = Allocator::new("oldest", 2, 1, 0).unwrap();
        let grants = [0b101, 0b101, 0b101, 0b000, 0b101].map(|it| oldest.step(&[it]).unwrap()[0]);
        assert_eq!(grants, [0b001, 0b100, 0b001, 0, 0b001]);
    }

    #[test]
    fn what_is_out_of_range_is_refused() {
        for (name, ports, iterations) in [
            ("slip", 4, 1),
            ("islip", 0, 1),
            ("islip", 513, 1),
            ("pim", 4, 0),
            ("pim", 4, 17),
            ("wavefront", 4, 2),
        ] {
            assert!(Allocator::new(name, ports, iterations, 0).is_err(), "{name} {ports}");
        }
        let mut islip = Allocator::new("islip", 3, 16, 0).unwrap();
        assert!(islip.step(&[0]).is_err() && islip.step(&[0, 2]).is_err());
        assert_eq!(islip.step(&[0, 1, 0, 0]), Ok(vec![0, 1]));
    }
}
