//! The network's shape: leaves with the NICs on them, and spines that join the leaves.

use crate::keys::cluster::Layout;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tree {
    /// A node's NICs are dealt to so many sets of leaves, and each set has `per_rail` of them.
    rails: u32,
    per_rail: u32,
    /// The most NICs on a leaf.
    down: u32,
    pub(crate) spines: u32,
    /// The links between a leaf and each spine.
    pub(crate) trunks: u32,
}

impl Tree {
    /// The fewest switches of `radix` ports for `nodes` of `nics` each. If the spines are too small
    /// to reach every leaf, the error is the number of leaves.
    pub(super) fn new(
        layout: Layout,
        (nodes, nics): (u32, u32),
        radix: u32,
        taper: f64,
    ) -> Result<Self, u32> {
        let rails = if layout == Layout::Rail { nics } else { 1 };
        let on_rail = nodes * nics / rails;
        if rails == 1 && on_rail <= radix {
            return Ok(Self { rails, per_rail: 1, down: on_rail, spines: 0, trunks: 0 });
        }
        let uplinks = |down: u32| (f64::from(down) / taper).ceil() as u32;
        let room = (1..radix).rfind(|&down| down + uplinks(down) <= radix).unwrap_or(1);
        let down = room.min(on_rail);
        let (up, per_rail) = (uplinks(down).min(radix - down), on_rail.div_ceil(down));
        let leaves = rails * per_rail;
        let trunks = (1..=up).rfind(|trunks| up % trunks == 0 && trunks * leaves <= radix);
        let trunks = trunks.ok_or(leaves)?;
        Ok(Self { rails, per_rail, down, spines: up / trunks, trunks })
    }

    pub(crate) fn leaves(&self) -> u32 {
        self.rails * self.per_rail
    }

    /// The leaf of a NIC. NICs are numbered node by node, and leaves rail by rail.
    pub(crate) fn leaf_of(&self, nic: u32) -> u32 {
        nic % self.rails * self.per_rail + nic / self.rails / self.down
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rails_join_like_nics_and_a_fat_tree_joins_neighbours() {
        let rail = Tree::new(Layout::Rail, (32, 8), 64, 1.0).unwrap();
        assert_eq!((rail.leaves(), rail.spines, rail.trunks), (8, 4, 8));
        assert_eq!([3, 11, 251, 4].map(|nic| rail.leaf_of(nic)), [3, 3, 3, 4]);
        let fat = Tree::new(Layout::FatTree, (32, 8), 64, 3.0).unwrap();
        assert_eq!((fat.leaves(), fat.spines, fat.trunks), (6, 2, 8));
        assert_eq!([0, 47, 48, 255].map(|nic| fat.leaf_of(nic)), [0, 0, 1, 5]);
        assert_eq!(Tree::new(Layout::FatTree, (8, 8), 64, 1.0).unwrap().spines, 0);
        assert_eq!(Tree::new(Layout::Rail, (257, 8), 64, 1.0), Err(72));
    }

    #[test]
    fn no_switch_has_more_links_than_ports() {
        for layout in [Layout::Rail, Layout::FatTree] {
            for (nodes, radix) in (2..40).flat_map(|it| [2, 5, 8, 40].map(|radix| (it, radix))) {
                for taper in [0.125, 1.0, 2.5, 512.0] {
                    let Ok(tree) = Tree::new(layout, (nodes, 4), radix, taper) else { continue };
                    let mut ports = vec![tree.spines * tree.trunks; tree.leaves() as usize];
                    (0..nodes * 4).for_each(|nic| ports[tree.leaf_of(nic) as usize] += 1);
                    ports.push(tree.trunks * tree.leaves());
                    assert!(ports.iter().all(|&it| it <= radix), "{tree:?} of radix {radix}");
                    assert_eq!(tree.spines == 0, tree.leaves() == 1);
                }
            }
        }
    }
}
