use super::*;
use crate::topology::{Cables, Plane};

fn laid(cables: &Cables) -> Topology {
    Topology::new(cables.nodes().0, cables)
}

fn rules(vcs: usize) -> Rules {
    let reduction = ReductionParams::default();
    Rules { vcs, has_fifos: true, groups: 128, reduction, allows_deadlock: false }
}

/// Every GPU sends requests to every other, and `members` form a group.
fn needs(topology: &Topology, members: &[u16]) -> Needs {
    let (all, mut needs): (Vec<u16>, _) = ((0..topology.gpus).collect(), Needs::default());
    needs.add_requests(&all, &all, 0);
    needs.add_group(members.to_vec(), 0);
    needs
}

fn plan(topology: &Topology, members: &[u16], vcs: usize, down: &[usize]) -> Plan {
    let mut capacity = vec![1000; topology.links.len()];
    down.iter().for_each(|&link| capacity[link] = 0);
    Plan::new(topology, &needs(topology, members), &rules(vcs), &capacity)
}

fn h100() -> Topology {
    laid(&Cables::planes(8, 8, &[4, 5, 5, 4].map(|links| Plane { links, uplinks: 0, spines: 0 })))
}

/// A circle of switches, with a GPU on each.
fn circle(switches: u16) -> Topology {
    let mut cables = Cables::default();
    for switch in 0..switches {
        cables.add(Node::Gpu(switch), Node::Switch(switch), 1);
        cables.add(Node::Switch(switch), Node::Switch((switch + 1) % switches), 1);
    }
    laid(&cables)
}

#[test]
fn the_h100_wiring_uses_every_link() {
    let routes = plan(&h100(), &[0, 1, 2], 2, &[]).routes;
    assert_eq!(routes[0].unicast(7), (0..18).collect::<Vec<_>>());
    assert_eq!(routes[2].branches(0, None).next().unwrap().len(), 18);
    let second_switch = &routes[h100().index(Node::Switch(1))];
    assert_eq!(second_switch.unicast(7), [35, 36, 37, 38, 39]);
    assert_eq!(
        second_switch.branches(0, Some(0)).map(|gang| gang[0]).collect::<Vec<_>>(),
        [0, 5, 10]
    );
}

#[test]
fn others_send_less_through_a_switch_where_the_destination_lost_a_link() {
    let routes = plan(&h100(), &[0, 1, 2], 2, &[3]).routes;
    let gang = routes[1].unicast(0);
    let through_sw0 = gang.iter().filter(|&&link| link < 4).count() as f64 / gang.len() as f64;
    assert!((through_sw0 - 3.0 / 17.0).abs() < 0.002, "{through_sw0}");
    assert!(!routes[0].unicast(1).contains(&3));
    assert_eq!(routes[1].unicast(2).len(), 18);
}

#[test]
fn a_tree_over_two_levels_reduces_in_each_node_first() {
    let topology = laid(&Cables::planes(6, 2, &[Plane { links: 1, uplinks: 2, spines: 2 }]));
    let plan = plan(&topology, &[0, 1, 2, 4, 5], 2, &[]);
    assert_eq!(plan.obstacle, None);
    assert!(!uses_second_set(&topology));
    let gpus = |gpus: &[u16]| gpus.iter().copied().map(Operands::Gpu).collect::<Vec<_>>();
    let others =
        Operands::Switch(vec![Operands::Switch(gpus(&[0, 1])), Operands::Switch(gpus(&[4, 5]))]);
    let tree = Operands::Switch([gpus(&[2]), vec![others]].concat());
    assert_eq!(operand_trees(&topology, &plan.routes, 0, 2), [tree]);
}

#[test]
fn a_circle_of_switches_needs_the_second_set() {
    for switches in 4..9 {
        let topology = circle(switches);
        assert!(uses_second_set(&topology));
        assert_eq!(plan(&topology, &[0, 2, 3], 4, &[]).obstacle, None);
        let Some(Obstacle::Cycle(cycle)) = plan(&topology, &[0, 2], 2, &[]).obstacle else {
            panic!("{switches} switches have no cycle")
        };
        assert_eq!(cycle.iter().filter(|name| name.contains(".vc")).count(), usize::from(switches));
    }
    assert_eq!(plan(&circle(3), &[0, 1, 2], 2, &[]).obstacle, None);
}

#[test]
fn trees_that_chase_each_other_make_a_cycle_through_their_tables() {
    let topology = circle(3);
    let (mut routes, mut needs): (Vec<Routes>, _) = (vec![Routes::default(); 6], Needs::default());
    let port = |from: u16, to: u16| {
        let mut peers = topology.sockets(Node::Switch(from % 3)).iter().map(|socket| socket.peer);
        peers.position(|peer| peer == Node::Switch(to % 3)).unwrap() as u16
    };
    for first in 0..3_u16 {
        let group = needs.add_group(vec![first], 0);
        routes[usize::from(first)].add_branch(group, &[0], false);
        for switch in [first, first + 1] {
            routes[3 + usize::from(switch) % 3].add_branch(
                group,
                &[port(switch, switch + 1)],
                true,
            );
        }
    }
    let routes: Vec<Arc<Routes>> = routes.into_iter().map(Arc::new).collect();
    let cycle = Dependencies::new(&topology, &routes, &needs, false).cycle().unwrap();
    assert_eq!(cycle.iter().filter(|name| name.ends_with(".reduction")).count(), 3, "{cycle:?}");
}
