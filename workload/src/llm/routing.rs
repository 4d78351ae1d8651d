//! Which experts the tokens of a micro-batch choose, and what that asks of each rank.

use nvlsim_rtl_model::Random;

use super::Job;

/// One draw of every token's experts, in one expert group.
pub(super) struct Routing {
    /// The tokens that each rank sends to each, sender by sender. A token goes once to a rank,
    /// however many of its experts are there.
    pub tokens: Vec<u64>,
    pub loads: Vec<Load>,
}

/// The work of one rank's experts.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    /// The pairs of a token and an expert.
    pub pairs: u64,
    /// The experts that have any token, and whose weights are therefore read.
    pub experts: u64,
}

impl Routing {
    /// The routing of this number, for ranks that each have `tokens`.
    pub fn draw(job: &Job, number: u64, tokens: u64) -> Self {
        let (experts, ranks) = (job.model.experts as usize, job.layout.expert as usize);
        let mut random = Random::new(job.seed, &format!("routing{number}"));
        let popularity = Popularity::new(experts, job.skew, &mut random);
        let rank_of = |expert: usize| expert * ranks / experts;
        let (mut sent, mut pairs) = (vec![0; ranks * ranks], vec![0; experts]);
        let mut chosen = Vec::new();
        for row in sent.chunks_mut(ranks) {
            for _ in 0..tokens {
                popularity.choose(job.model.top_k, &mut random, &mut chosen);
                let mut last = None;
                for &expert in &chosen {
                    pairs[expert] += 1;
                    let rank = rank_of(expert);
                    row[rank] += u64::from(last.replace(rank) != Some(rank));
                }
            }
        }
        let mut loads = vec![Load::default(); ranks];
        for (expert, &pairs) in pairs.iter().enumerate() {
            let load = &mut loads[rank_of(expert)];
            load.pairs += pairs;
            load.experts += u64::from(pairs > 0);
        }
        Self { tokens: sent, loads }
    }
}

/// The experts' weights, laid end to end: expert `i` lies from `edges[i]` to `edges[i + 1]`.
struct Popularity {
    edges: Vec<u64>,
}

impl Popularity {
    /// Zipf's law: the `n`th most popular has a weight of `n^-skew`. Which that is, is random.
    fn new(experts: usize, skew: f64, random: &mut Random) -> Self {
        let weight = |place| (libm::pow(place as f64, -skew) * (1u64 << 50) as f64).max(1.0) as u64;
        let mut weights: Vec<_> = (1..=experts).map(weight).collect();
        random.shuffle(&mut weights);
        let mut edges = vec![0];
        weights.iter().for_each(|weight| edges.push(edges[edges.len() - 1] + weight));
        Self { edges }
    }

    /// Draws `count` different experts, each by its weight among those left, into `chosen` in order.
    fn choose(&self, count: u64, random: &mut Random, chosen: &mut Vec<usize>) {
        let weight = |expert: usize| self.edges[expert + 1] - self.edges[expert];
        let mut left = self.edges[self.edges.len() - 1];
        chosen.clear();
        for _ in 0..count {
            // A point among the weights that are left, moved past those that are taken.
            let (mut point, mut passed) = (random.below(left), 0);
            while passed < chosen.len() && self.edges[chosen[passed]] <= point {
                point += weight(chosen[passed]);
                passed += 1;
            }
            let expert = self.edges.partition_point(|&edge| edge <= point) - 1;
            chosen.insert(passed, expert);
            left -= weight(expert);
        }
    }
}
