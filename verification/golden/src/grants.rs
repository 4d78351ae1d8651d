//! An allocator's grants: their legality, and if asked, their equality with the model's.

use std::collections::VecDeque;

use nvlsim_rtl_model::set_bits;

use crate::blocks::Allocator;
use crate::verdict::Log;
use crate::{Bench, Direction, Finding, Rule};

/// How many earlier cycles a finding shows.
const SHOWN: usize = 4;

/// The set bits of a matrix, lowest first.
type Pairs = Vec<usize>;

#[derive(Debug, Default)]
struct Round {
    /// The cycle of the grants.
    due: u64,
    requests: Pairs,
    grants: Option<Pairs>,
}

#[derive(Debug)]
pub(crate) struct Grants {
    ports: usize,
    latency: u64,
    /// The names of the two ports.
    names: [String; 2],
    /// The model, until the RTL departs from it: from then on their pointers differ.
    model: Option<Allocator>,
    /// The cycle on which the model next steps, once it has begun.
    next_step: Option<u64>,
    /// Requests whose grants are not yet due, with the model's grants.
    awaited: VecDeque<Round>,
    recent: VecDeque<Round>,
}

impl Grants {
    /// `None` unless the bench is an allocator's.
    pub(crate) fn new(bench: &Bench) -> Option<Self> {
        let keys = bench.allocator.as_ref()?;
        let model = Allocator::new(&keys.name, keys.ports, keys.iterations, keys.seed);
        let name =
            |way| bench.ports.iter().find(|it| it.direction == way).map(|it| it.name.clone());
        Some(Self {
            ports: keys.ports,
            latency: bench.latency,
            names: [name(Direction::In)?, name(Direction::Out)?],
            model: model.ok().filter(|_| bench.cycle_exact),
            next_step: None,
            awaited: VecDeque::new(),
            recent: VecDeque::new(),
        })
    }

    /// Takes one cycle's matrices, of which there should be at most one of each kind.
    pub(crate) fn step(&mut self, cycle: u64, matrices: [&[Vec<u8>]; 2], log: &mut Log) {
        self.pass_time(cycle, log);
        let [requests, grants] = [0, 1].map(|side| self.pairs(cycle, side, matrices[side], log));
        let expected = self.predict(cycle, &requests);
        if !requests.is_empty() {
            let due = cycle.saturating_add(self.latency);
            self.awaited.push_back(Round { due, requests, grants: expected });
        }
        let round = self.awaited.pop_front_if(|round| round.due == cycle);
        self.judge(round.unwrap_or(Round { due: cycle, ..Round::default() }), grants, log);
    }

    /// Judges the cycles before `cycle` that had no event, and so no grants.
    pub(crate) fn pass_time(&mut self, cycle: u64, log: &mut Log) {
        while let Some(round) = self.awaited.pop_front_if(|round| round.due < cycle) {
            self.judge(round, Pairs::new(), log);
        }
    }

    fn pairs(&self, cycle: u64, side: usize, matrices: &[Vec<u8>], log: &mut Log) -> Pairs {
        let Some(matrix) = matrices.first() else { return Pairs::new() };
        let (ports, bits) = (self.ports, self.ports.pow(2));
        let pairs = pairs_of(matrix);
        let problem = if matrices.len() > 1 {
            "one cycle has two matrices".into()
        } else if matrix.len() < bits.div_ceil(8) || pairs.last().is_some_and(|&bit| bit >= bits) {
            format!(
                "a matrix of {ports} ports has {bits} bits, and this one has fewer or sets more"
            )
        } else {
            return pairs;
        };
        log.report(Finding::new(Rule::BadEvent, cycle, &self.names[side]).note(problem));
        Pairs::new()
    }

    fn predict(&mut self, cycle: u64, requests: &Pairs) -> Option<Pairs> {
        let model = self.model.as_mut()?;
        let mut matrix = vec![0; model.matrix_bytes()];
        // One step without requests stands for any number: it only ends the requests that stood.
        if self.next_step.replace(cycle.saturating_add(1)).is_some_and(|next| next < cycle) {
            model.step(&matrix).ok()?;
        }
        requests.iter().for_each(|bit| matrix[bit / 8] |= 1 << (bit % 8));
        Some(pairs_of(&model.step(&matrix).ok()?))
    }

    fn judge(&mut self, round: Round, grants: Pairs, log: &mut Log) {
        if round.requests.is_empty() && grants.is_empty() {
            return;
        }
        let ports = self.ports;
        let expected = round.grants.as_ref().filter(|_| self.model.is_some());
        log.verdict.compared += u64::from(!grants.is_empty() || expected.is_some());
        let unrequested = grants.iter().find(|bit| round.requests.binary_search(bit).is_err());
        let conflict = grants.iter().enumerate().find_map(|(place, &a)| {
            let b = *grants[place + 1..]
                .iter()
                .find(|&b| a / ports == b / ports || a % ports == b % ports)?;
            Some(if a / ports == b / ports {
                format!("input {}", a / ports)
            } else {
                format!("output {}", a % ports)
            })
        });
        let fault = match (unrequested, conflict, expected) {
            (Some(&bit), ..) => {
                Some((Rule::GrantUnrequested, format!("no {}", self.spell(&[bit]))))
            }
            (_, Some(shared), _) => {
                Some((Rule::GrantConflict, format!("at most one for {shared}")))
            }
            (.., Some(expected)) if *expected != grants => {
                Some((Rule::Mismatch, self.spell(expected)))
            }
            _ => None,
        };
        if let Some((rule, expected)) = fault {
            let before = self.recent.iter().map(|Round { due, requests, grants }| {
                let grants = self.spell(grants.as_deref().unwrap_or_default());
                format!("cycle {due}: requests {}; grants {grants}", self.spell(requests))
            });
            let finding = Finding::new(rule, round.due, &self.names[1]).after(before.collect());
            let finding = finding.packet(format!("requests {}", self.spell(&round.requests)));
            let finding = finding.field("grants", expected, self.spell(&grants));
            log.report(match self.model.take() {
                Some(_) => finding.note("until a reset, only the legality of grants is checked"),
                None => finding,
            });
        }
        if self.recent.len() == SHOWN {
            self.recent.pop_front();
        }
        self.recent.push_back(Round { grants: Some(grants), ..round });
    }

    /// Pairs as `input>output`.
    fn spell(&self, pairs: &[usize]) -> String {
        let pairs = pairs.iter().map(|bit| format!("{}>{}", bit / self.ports, bit % self.ports));
        pairs.reduce(|all, pair| all + " " + &pair).unwrap_or("none".into())
    }
}

fn pairs_of(matrix: &[u8]) -> Pairs {
    let bytes = matrix.iter().enumerate();
    bytes.flat_map(|(at, &byte)| set_bits(byte.into()).map(move |bit| at * 8 + bit)).collect()
}
