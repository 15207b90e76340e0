//! Putting a graph's nodes in one line.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A graph's nodes and edges, by their handles, and the memory for sorting them. It is kept from frame to frame.
#[derive(Default)]
pub(crate) struct NodeOrder {
    pub(super) nodes: Vec<usize>,
    /// The two ends of each edge.
    pub(super) from: Vec<usize>,
    pub(super) to: Vec<usize>,
    /// Each edge's `CUgraphEdgeData`. It can only let a node start earlier, so it is not read.
    pub(super) edge_data: Vec<u64>,
    /// Each node's handle and position, sorted.
    positions: Vec<(usize, usize)>,
    /// The positions at the ends of each edge, sorted.
    edges: Vec<(usize, usize)>,
    /// How many nodes each still waits for.
    waits: Vec<usize>,
    ready: BinaryHeap<Reverse<usize>>,
    sorted: Vec<usize>,
}

impl NodeOrder {
    pub(super) fn resize(&mut self, nodes: usize, edges: usize) {
        self.nodes.resize(nodes, 0);
        self.from.resize(edges, 0);
        self.to.resize(edges, 0);
        self.edge_data.resize(edges, 0);
    }

    /// The nodes, each after all that it depends on, and otherwise in the order in which they are listed.
    pub(super) fn sort(&mut self) -> &[usize] {
        let Self { nodes, from, to, positions, edges, waits, ready, sorted, .. } = self;
        positions.clear();
        positions.extend(nodes.iter().copied().zip(0..));
        positions.sort_unstable();
        let position = |node: &usize| positions[positions.partition_point(|(earlier, _)| earlier < node)].1;
        edges.clear();
        edges.extend(from.iter().map(position).zip(to.iter().map(position)));
        edges.sort_unstable();

        waits.clear();
        waits.resize(nodes.len(), 0);
        for &(_, waiting) in edges.iter() {
            waits[waiting] += 1;
        }
        ready.extend((0..nodes.len()).filter(|&node| waits[node] == 0).map(Reverse));
        sorted.clear();
        while let Some(Reverse(node)) = ready.pop() {
            sorted.push(nodes[node]);
            let own_edges = &edges[edges.partition_point(|&(start, _)| start < node)..];
            for &(_, waiting) in own_edges.iter().take_while(|&&(start, _)| start == node) {
                waits[waiting] -= 1;
                if waits[waiting] == 0 {
                    ready.push(Reverse(waiting));
                }
            }
        }
        sorted
    }
}

#[test]
fn each_node_comes_once_and_after_all_that_it_depends_on() {
    let mut rng = fastrand::Rng::with_seed(14);
    let mut order = NodeOrder::default();
    for count in [0, 1, 2, 200, 7] {
        let mut line = Vec::from_iter((0..count).map(|node| 0x1000 + 64 * node));
        rng.shuffle(&mut line);
        let edges = Vec::from_iter((1..count).flat_map(|later| [later; 2]).map(|later| (rng.usize(..later), later)));
        order.from = edges.iter().map(|&(earlier, _)| line[earlier]).collect();
        order.to = edges.iter().map(|&(_, later)| line[later]).collect();
        order.nodes = line.clone();
        assert_eq!(order.sort(), line);

        rng.shuffle(&mut order.nodes);
        let sorted = order.sort().to_vec();
        let place = |node| sorted.iter().position(|&own| own == line[node]).unwrap();
        assert_eq!(sorted.len(), count);
        assert!(edges.iter().all(|&(earlier, later)| place(earlier) < place(later)));
    }
}
