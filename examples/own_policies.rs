//! The whole `nvlsim` command, with an arbiter, a spray and a traffic pattern of your own.
//!
//! ```sh
//! cargo run --release --example own_policies -- run examples/head-of-line.toml \
//!     --set switch.queues=voq --set switch.allocator=longest-queue --set switch.age_weight=0.5
//! cargo run --release --example own_policies -- stress --set switch.allocator=longest-queue
//! ```

use std::process::ExitCode;

use nvlsim::Policies;
use nvlsim::policy::kinds::{count, number};
use nvlsim::policy::*;

section! {
    struct LongestQueueKeys in "switch" {
        /// `longest-queue`: the flits of queue that a cycle of waiting is worth.
        age_weight: f64 = number(0.0..=1000.0), default "0.1";
    }

    struct NeighbourKeys in "workload" {
        /// `neighbours`: how many of the following GPUs a source sends to.
        reach: usize = count(1..=4096), default "2";
    }
}

/// Serves responses first, and then the longest queues, with an allowance for age.
struct LongestQueue {
    age_weight: f64,
}

impl Allocator for LongestQueue {
    fn allocate(
        &mut self,
        requests: &mut Requests,
        backlog: &dyn Backlog,
        matches: &mut Vec<Match>,
    ) {
        let urgency = |&Match { input, output }: &Match| {
            let head = backlog.head(input, output);
            let weight = f64::from(head.queue_flits) + self.age_weight * head.age_cycles as f64;
            (head.is_response, weight as u64)
        };
        let pairs = requests
            .iter()
            .flat_map(|(output, inputs)| inputs.iter().map(move |input| Match { input, output }));
        let mut pairs: Vec<Match> = pairs.collect();
        pairs.sort_by_cached_key(urgency);
        for pair in pairs.into_iter().rev() {
            if matches.iter().all(|taken| taken.input != pair.input && taken.output != pair.output)
            {
                matches.push(pair);
            }
        }
    }
}

/// Looks at two ports at random, and takes the one with less waiting for it.
struct TwoChoices(Random);

impl SprayPolicy for TwoChoices {
    fn choose(&mut self, _: &Packet, gang: &[u16], outlook: &Outlook<'_>) -> usize {
        let [a, b] = [(); 2].map(|()| self.0.below(gang.len() as u64) as usize);
        if outlook.waiting_flits(gang[a]) <= outlook.waiting_flits(gang[b]) { a } else { b }
    }
}

/// Sends to any of the next few GPUs.
struct Neighbours(Vec<u16>);

impl Pattern for Neighbours {
    fn destinations(&self) -> Vec<u16> {
        self.0.clone()
    }

    fn choose(&mut self, offer: &Offer) -> u16 {
        self.0[offer.pick(self.0.len())]
    }
}

/// The built-in policies and these.
pub fn policies() -> Policies {
    Policies::new()
        .allocator("longest-queue", |keys: &LongestQueueKeys, _| LongestQueue {
            age_weight: keys.age_weight,
        })
        .spray("two-choices", |(), site| TwoChoices(site.random))
        .pattern("neighbours", |keys: &NeighbourKeys, site| {
            let following = site.destinations.iter().cycle().skip(site.rank + 1).take(keys.reach);
            Ok(Neighbours(following.copied().filter(|&gpu| site.may_reach(gpu)).collect()))
        })
}

/// Runs the command line.
pub fn main() -> ExitCode {
    nvlsim::main(policies())
}
