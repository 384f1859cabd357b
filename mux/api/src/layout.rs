//! A session's layouts: trees of splits with a pane at each leaf.
//!
//! Every pane appears once, so a pane also names its layout. The conversation is a pane that is always there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::TerminalId;

/// A split's share is a part of this.
pub const WHOLE: u16 = 10_000;
/// Deeper trees would have no room on any screen, and would not fit the JSON parser's limit.
const MAX_DEPTH: usize = 32;

/// A place on the screen: the conversation, or a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pane {
    /// The conversation.
    Chat,
    /// This terminal's pane.
    Terminal(TerminalId),
}

/// How the two halves of a split lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    /// Side by side.
    Row,
    /// One above the other.
    Column,
}

/// A pane, or a split of two nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Node {
    Pane(Pane),
    Split {
        axis: Axis,
        /// The first half's part of 10,000.
        share: u16,
        halves: Box<[Node; 2]>,
    },
}

/// What tmux calls a window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Layout {
    /// It stays the same while the layout exists. A new layout gets the lowest that is free.
    #[serde(default)]
    pub number: usize,
    pub name: Option<String>,
    pub root: Node,
}

/// A session's layouts, in the order of their numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Vec<Layout>")]
pub struct Layouts(Vec<Layout>);

/// Where a new pane goes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// It gets a layout of its own, which tmux calls a window.
    OwnLayout,
    /// It splits this pane's place.
    Beside { pane: Pane, axis: Axis },
    /// It takes the place of this terminal's pane.
    InsteadOf(TerminalId),
    /// It is in no layout, and floats over them while it has the keyboard.
    Popup,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// Adds a pane, or moves it if it is already somewhere.
    Place(Pane, Placement),
    Close(TerminalId),
    Swap(Pane, Pane),
    /// Moves the split that lies `depth` steps down on the way to `pane`.
    Resize {
        pane: Pane,
        depth: usize,
        share: u16,
    },
    /// Lines up all panes of this pane's layout in equal parts; without an axis, in a grid.
    Even(Pane, Option<Axis>),
    Rename(Pane, String),
}

impl Node {
    pub fn panes(&self) -> Vec<Pane> {
        match self {
            Self::Pane(pane) => vec![*pane],
            Self::Split { halves, .. } => halves.iter().flat_map(Self::panes).collect(),
        }
    }

    pub fn contains(&self, pane: Pane) -> bool {
        self.depth_of(pane).is_some()
    }

    fn depth_of(&self, pane: Pane) -> Option<usize> {
        match self {
            Self::Pane(own) => (*own == pane).then_some(0),
            Self::Split { halves, .. } => halves.iter().find_map(|half| half.depth_of(pane)).map(|depth| depth + 1),
        }
    }

    /// The node `depth` steps down towards `pane`, or the pane's own if that comes first.
    fn towards(&mut self, pane: Pane, depth: usize) -> &mut Self {
        if depth == 0 {
            return self;
        }
        match self {
            Self::Split { halves, .. } => {
                let half = if halves[0].contains(pane) { 0 } else { 1 };
                halves[half].towards(pane, depth - 1)
            }
            leaf => leaf,
        }
    }

    fn without(self, pane: Pane) -> Option<Self> {
        let Self::Split { axis, share, halves } = self else { return (self != Self::Pane(pane)).then_some(self) };
        match halves.map(|half| half.without(pane)) {
            [Some(first), Some(second)] => Some(Self::Split { axis, share, halves: Box::new([first, second]) }),
            [first, second] => first.or(second),
        }
    }

    fn exchange(&mut self, one: Pane, other: Pane) {
        match self {
            Self::Pane(pane) if *pane == one => *pane = other,
            Self::Pane(pane) if *pane == other => *pane = one,
            Self::Pane(_) => {}
            Self::Split { halves, .. } => halves.iter_mut().for_each(|half| half.exchange(one, other)),
        }
    }

    fn lined_up(nodes: &[Self], axis: Axis) -> Self {
        let (first, second) = nodes.split_at(nodes.len() / 2);
        if first.is_empty() {
            return second[0].clone();
        }
        let share = (usize::from(WHOLE) * first.len() / nodes.len()) as u16;
        Self::Split { axis, share, halves: Box::new([first, second].map(|half| Self::lined_up(half, axis))) }
    }
}

impl Default for Layouts {
    fn default() -> Self {
        Self(vec![Layout { number: 0, name: None, root: Node::Pane(Pane::Chat) }])
    }
}

/// Layouts that were stored without numbers get those of their places.
impl From<Vec<Layout>> for Layouts {
    fn from(mut layouts: Vec<Layout>) -> Self {
        if !layouts.is_sorted_by(|one, next| one.number < next.number) {
            for (index, layout) in layouts.iter_mut().enumerate() {
                layout.number = index;
            }
        }
        Self(layouts)
    }
}

impl Layouts {
    pub fn all(&self) -> &[Layout] {
        &self.0
    }

    pub fn index_of(&self, pane: Pane) -> Option<usize> {
        self.0.iter().position(|layout| layout.root.contains(pane))
    }

    fn of(&mut self, pane: Pane) -> Option<&mut Layout> {
        self.0.iter_mut().find(|layout| layout.root.contains(pane))
    }

    /// A change that names a pane which another client has just closed does nothing.
    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Place(pane, placement) => self.place(pane, placement),
            Change::Close(terminal) => self.remove(Pane::Terminal(terminal)),
            Change::Swap(one, other) if self.index_of(one).and(self.index_of(other)).is_some() => {
                self.0.iter_mut().for_each(|layout| layout.root.exchange(one, other));
            }
            Change::Swap(..) => {}
            Change::Resize { pane, depth, share: wanted } => {
                if let Some(Node::Split { share, .. }) = self.of(pane).map(|layout| layout.root.towards(pane, depth)) {
                    *share = wanted.clamp(1, WHOLE - 1);
                }
            }
            Change::Even(pane, axis) => {
                let Some(layout) = self.of(pane) else { return };
                let panes: Vec<_> = layout.root.panes().into_iter().map(Node::Pane).collect();
                let rows = || panes.chunks((panes.len() - 1).isqrt() + 1).map(|row| Node::lined_up(row, Axis::Row));
                layout.root = match axis {
                    Some(axis) => Node::lined_up(&panes, axis),
                    None => Node::lined_up(&rows().collect::<Vec<_>>(), Axis::Column),
                };
            }
            Change::Rename(pane, name) => {
                if let Some(layout) = self.of(pane) {
                    layout.name = Some(name).filter(|name| !name.is_empty());
                }
            }
        }
    }

    fn place(&mut self, pane: Pane, placement: Placement) {
        self.remove(pane);
        let neighbour = match placement {
            Placement::Popup if pane != Pane::Chat => return,
            Placement::OwnLayout | Placement::Popup => None,
            Placement::Beside { pane: other, .. } => Some(other),
            Placement::InsteadOf(terminal) => Some(Pane::Terminal(terminal)),
        };
        let slot = neighbour.and_then(|other| {
            let root = &mut self.of(other)?.root;
            (root.depth_of(other)? < MAX_DEPTH).then(|| root.towards(other, MAX_DEPTH))
        });
        match (slot, placement) {
            (Some(slot), Placement::Beside { pane: other, axis }) => {
                *slot = Node::Split { axis, share: WHOLE / 2, halves: Box::new([other, pane].map(Node::Pane)) };
            }
            (Some(slot), _) => *slot = Node::Pane(pane),
            (None, _) => self.add(pane),
        }
    }

    fn add(&mut self, pane: Pane) {
        let first_gap = self.0.iter().enumerate().position(|(index, layout)| layout.number != index);
        let number = first_gap.unwrap_or(self.0.len());
        self.0.insert(number, Layout { number, name: None, root: Node::Pane(pane) });
    }

    fn remove(&mut self, pane: Pane) {
        let rest = |layout: Layout| Some(Layout { root: layout.root.without(pane)?, ..layout });
        self.0 = std::mem::take(&mut self.0).into_iter().filter_map(rest).collect();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn layouts_that_the_first_release_stored_are_numbered_by_their_places() {
        let json = r#"[{"name":null,"root":{"pane":"chat"}},{"name":"a","root":{"pane":{"terminal":"t4"}}},
            {"name":null,"root":{"pane":{"terminal":"t2"}}}]"#;
        let layouts: Layouts = serde_json::from_str(json).unwrap();
        assert_eq!(layouts.all().iter().map(|layout| layout.number).collect::<Vec<_>>(), [0, 1, 2]);
    }

    #[test]
    fn no_change_loses_or_doubles_a_pane_or_a_number() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut layouts, mut expected) = (Layouts::default(), HashSet::from([Pane::Chat]));
            for _ in 0..80 {
                let terminal = TerminalId(rng.i64(1..9));
                let [one, other] = [(); 2]
                    .map(|()| if rng.u8(..6) == 0 { Pane::Chat } else { Pane::Terminal(TerminalId(rng.i64(1..9))) });
                let axis = if rng.bool() { Axis::Row } else { Axis::Column };
                let change = match rng.u8(..7) {
                    0 => Change::Place(one, Placement::OwnLayout),
                    1 | 2 => Change::Place(one, Placement::Beside { pane: other, axis }),
                    3 => Change::Close(terminal),
                    4 => Change::Swap(one, other),
                    5 => Change::Resize { pane: one, depth: rng.usize(..4), share: rng.u16(..) },
                    _ => Change::Even(one, rng.bool().then_some(axis)),
                };
                match change {
                    Change::Place(pane, _) => _ = expected.insert(pane),
                    Change::Close(terminal) => _ = expected.remove(&Pane::Terminal(terminal)),
                    _ => {}
                }
                layouts.apply(change);
                assert!(layouts.all().is_sorted_by(|one, next| one.number < next.number), "seed {seed}");
                let panes: Vec<_> = layouts.all().iter().flat_map(|layout| layout.root.panes()).collect();
                assert_eq!((panes.len(), HashSet::from_iter(panes)), (expected.len(), expected.clone()), "seed {seed}");
            }
        }
    }
}
