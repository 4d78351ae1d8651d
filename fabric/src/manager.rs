//! The fabric manager: a module that follows the links and reroutes when one changes.
//!
//! On any change it orders a flush, and repeats the order until two rounds in a row find every
//! module idle with no packet received in between (Mattern's four-counter test). Then no old copy
//! of a request is left, and it sends out new routes, with which the GPUs issue their unfinished
//! transfers again. It acts only through channels.

use std::sync::Arc;

use nvlsim_link_layer::{Notice, Order};
use nvlsim_rtl_model::{Binder, Channel, Context, Counters, In, Module, Out, Probe, Time};

use crate::routing::{Needs, Obstacle, Plan, Rules};
use crate::topology::{Node, Topology};
use crate::{Activity, Config};

/// A module's two channels, and the GPUs or the switch in it.
pub(crate) type Charge = ((Channel<Order>, Channel<Notice>), Vec<Node>);

struct Managed {
    orders: Out<Order>,
    notices: In<Notice>,
    nodes: Vec<Node>,
}

/// One round of a flush.
#[derive(Clone, Copy)]
struct Round {
    awaited: usize,
    is_idle: bool,
    arrivals: u64,
    /// The last round's arrivals, if it found everything idle.
    quiet_at: Option<u64>,
}

pub(crate) struct Manager {
    topology: Topology,
    needs: Needs,
    rules: Rules,
    managed: Vec<Managed>,
    /// For each link, what each of its ends last reported.
    reported: Vec<[u64; 2]>,
    round: Option<Round>,
    reroutes: u64,
    /// Why the workload cannot go on.
    pub(crate) failure: Option<String>,
    pub(crate) probe: Probe<Activity>,
}

impl Manager {
    pub(crate) fn new(binder: &mut Binder<'_>, config: &Config, charges: Vec<Charge>) -> Self {
        let managed = charges.into_iter().map(|((orders, notices), nodes)| Managed {
            orders: binder.output(orders),
            notices: binder.input(notices, 0),
            nodes,
        });
        Self {
            topology: config.hardware.topology.clone(),
            needs: config.needs.clone(),
            rules: config.rules.clone(),
            managed: managed.collect(),
            reported: config
                .hardware
                .capacity_at_start()
                .into_iter()
                .map(|capacity| [capacity; 2])
                .collect(),
            round: None,
            reroutes: 0,
            probe: Probe::new(false),
            failure: config.plan.obstacle.as_ref().map(Obstacle::to_string),
        }
    }

    fn start_round(&mut self, ctx: &mut Context<'_>, quiet_at: Option<u64>) {
        self.round =
            Some(Round { awaited: self.managed.len(), is_idle: true, arrivals: 0, quiet_at });
        self.managed.iter().for_each(|managed| ctx.write(&managed.orders, Order::Flush));
    }

    fn reroute(&mut self, ctx: &mut Context<'_>) {
        self.round = None;
        let capacity: Vec<u64> = self.reported.iter().map(|&[a, b]| a.min(b)).collect();
        let Plan { routes, obstacle } =
            Plan::new(&self.topology, &self.needs, &self.rules, &capacity);
        self.failure = obstacle.as_ref().map(Obstacle::to_string);
        self.probe.record(ctx.now(), || {
            self.failure.clone().map_or(Activity::Reroute, Activity::NoRoute)
        });
        if self.failure.is_none() {
            self.reroutes += 1;
            for Managed { orders, nodes, .. } in &self.managed {
                let tables =
                    nodes.iter().map(|&node| Arc::clone(&routes[self.topology.index(node)]));
                ctx.write(orders, Order::Resume(tables.collect()));
            }
        }
    }
}

impl Module for Manager {
    fn tick(&mut self, ctx: &mut Context<'_>) {
        let mut has_changed = false;
        for Managed { notices, nodes, .. } in &self.managed {
            while let Some(notice) = ctx.read(notices) {
                match (notice, &mut self.round) {
                    (Notice::Link { member, port, capacity }, _) => {
                        let socket =
                            self.topology.sockets(nodes[usize::from(member)])[usize::from(port)];
                        let ends = &mut self.reported[socket.link];
                        let before = ends[0].min(ends[1]);
                        ends[socket.side] = capacity;
                        has_changed |= before != ends[0].min(ends[1]);
                    }
                    (Notice::Status { is_idle, arrivals }, Some(round)) => {
                        round.awaited -= 1;
                        round.is_idle &= is_idle;
                        round.arrivals += arrivals;
                    }
                    (Notice::Status { .. }, None) => unreachable!("a status answers a flush"),
                }
            }
        }
        match self.round {
            None if has_changed && self.failure.is_none() => {
                self.probe.record(ctx.now(), || Activity::Flush);
                self.start_round(ctx, None);
            }
            Some(Round { awaited: 0, is_idle: true, arrivals, quiet_at })
                if quiet_at == Some(arrivals) =>
            {
                self.reroute(ctx)
            }
            Some(Round { awaited: 0, is_idle, arrivals, .. }) => {
                self.start_round(ctx, is_idle.then_some(arrivals))
            }
            _ => {}
        }
    }

    fn counters(&self, _now: Time, counters: &mut Counters<'_>) {
        counters.add("reroutes", self.reroutes);
    }
}
