//! Where everything goes on the screen.

use ratatui::layout::{Margin, Position, Rect};
use ws_agent::TerminalId;
use ws_agent::event::Millis;
use ws_mux::layout::{Axis, Change, Node, Pane, Placement, WHOLE};
use ws_mux::view::{SessionView, TerminalView};
use ws_pty::screen::Size;

use super::{App, Focus};

/// A command gets a pane once it has run this long, and keeps it this long after it ends.
const OPENS_AFTER: Millis = 700;
const LINGERS_FOR: Millis = 3000;
const MIN_LIVE_WIDTH: u16 = 38;
const RAIL_FROM_WIDTH: u16 = 100;
const SIDEBAR_FROM_WIDTH: u16 = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    None,
    /// A title line and no sides, so that text can use the whole width.
    Rule,
    Box,
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub pane: Pane,
    pub outer: Rect,
    pub inner: Rect,
    pub frame: Frame,
    /// It is here because it runs or was selected, not because a layout holds it.
    pub is_live: bool,
}

/// The edge between the halves of a split.
#[derive(Clone, Copy, Debug)]
pub struct Divider {
    pub axis: Axis,
    pub area: Rect,
    /// The first column or row of the second half.
    pub at: u16,
    pane: Pane,
    depth: usize,
}

#[derive(Default)]
pub struct Plan {
    pub header: Rect,
    pub body: Rect,
    pub footer: Rect,
    pub sidebar: Option<Rect>,
    pub rail: Option<Rect>,
    /// What the layout's panes share.
    stage: Rect,
    pub slots: Vec<Slot>,
    pub dividers: Vec<Divider>,
    /// Running terminals that there was no room for.
    pub crowded_out: usize,
    /// When a live pane is due to open or close.
    pub expires_at: Option<Millis>,
}

fn cut(area: Rect, axis: Axis, first: u16) -> [Rect; 2] {
    match axis {
        Axis::Row => {
            let width = first.min(area.width);
            [Rect { width, ..area }, Rect { x: area.x + width, width: area.width - width, ..area }]
        }
        Axis::Column => {
            let height = first.min(area.height);
            [Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area }]
        }
    }
}

fn span(area: Rect, axis: Axis) -> (u16, u16) {
    if axis == Axis::Row { (area.x, area.width) } else { (area.y, area.height) }
}

impl Slot {
    fn new(pane: Pane, outer: Rect, frame: Frame, is_live: bool) -> Self {
        let frame = if pane == Pane::Chat { Frame::None } else { frame };
        let inner = match frame {
            Frame::None => outer,
            Frame::Rule => cut(outer, Axis::Column, 1)[1],
            Frame::Box => outer.inner(Margin::new(1, 1)),
        };
        Self { pane, outer, inner, frame, is_live }
    }
}

impl Divider {
    /// Either of the two borders that meet here can be dragged.
    pub fn is_at(&self, position: Position) -> bool {
        let along = if self.axis == Axis::Row { position.x } else { position.y };
        self.area.contains(position) && (along == self.at || along + 1 == self.at)
    }

    pub fn moved_to(&self, at: u16) -> Change {
        const MIN_PANE: u16 = 3;
        let (start, length) = span(self.area, self.axis);
        let first = at.saturating_sub(start).min(length.saturating_sub(MIN_PANE)).max(MIN_PANE);
        let share = (u32::from(first) * u32::from(WHOLE) / u32::from(length.max(1))).min(WHOLE.into()) as u16;
        Change::Resize { pane: self.pane, depth: self.depth, share }
    }
}

impl Plan {
    pub fn of(app: &App) -> Self {
        let screen = Rect::from((Position::ORIGIN, app.size));
        let [header, rest] = cut(screen, Axis::Column, 1);
        let [body, footer] = cut(rest, Axis::Column, rest.height.saturating_sub(1));
        let mut plan = Self { header, body, footer, stage: body, ..Self::default() };
        let focused = app.focused_pane();
        if app.is_solo {
            (plan.body, plan.slots) = (screen, vec![Slot::new(focused, screen, Frame::None, false)]);
        } else if app.is_zoomed {
            let is_live = app.session().is_none_or(|session| session.layouts.index_of(focused).is_none());
            plan.slots = vec![Slot::new(focused, body, Frame::Rule, is_live || app.focus != Focus::Pane)];
        } else if !matches!(app.focus, Focus::Sessions | Focus::Review) {
            let root = app.layout().map_or(&Node::Pane(Pane::Chat), |layout| &layout.root);
            if root.contains(Pane::Chat) || app.seats().any(|seat| root.contains(Pane::Terminal(seat))) {
                plan.surround(app, root);
            }
            if !plan.stage.is_empty() {
                plan.lay_out(root, plan.stage, 0);
            }
        }
        plan
    }

    /// Puts the session list, the rail and the live panes around the conversation.
    fn surround(&mut self, app: &App, root: &Node) {
        let width = self.body.width;
        if let Some(session) = app.session() {
            self.add_live_panes(app, session, root);
        }
        if width >= SIDEBAR_FROM_WIDTH && !app.fleet.is_empty() {
            let [sidebar, rest] = cut(self.stage, Axis::Row, (width / 6).clamp(24, 36));
            (self.sidebar, self.stage) = (Some(sidebar), rest);
        }
        let is_in_rail = matches!(app.focus, Focus::Agents(_) | Focus::Terminals(_));
        if app.session().is_some() && (width >= RAIL_FROM_WIDTH || is_in_rail) {
            let rail_width = if width >= RAIL_FROM_WIDTH { (width / 4).clamp(37, 52) } else { width };
            let [rest, rail] = cut(self.stage, Axis::Row, self.stage.width.saturating_sub(rail_width));
            (self.rail, self.stage) = (Some(rail), rest);
        }
    }

    fn add_live_panes(&mut self, app: &App, session: &SessionView, root: &Node) {
        let chosen =
            app.focused_terminal().filter(|id| app.focus != Focus::Pane && !root.contains(Pane::Terminal(*id)));
        let mut live: Vec<&TerminalView> = Vec::new();
        for terminal in session.terminals.iter().filter(|it| session.layouts.index_of(Pane::Terminal(it.id)).is_none())
        {
            let opens_at = terminal.started_at + OPENS_AFTER;
            let closes_at = terminal
                .ended_at
                .filter(|_| !terminal.has_processes())
                .map(|at| if at > opens_at { at + LINGERS_FOR } else { 0 });
            if closes_at.is_some_and(|at| at <= app.now) || terminal.purpose == ws_api::terminal::Purpose::Shell {
                continue;
            }
            let is_open = opens_at <= app.now;
            self.expires_at = self.expires_at.into_iter().chain(if is_open { closes_at } else { Some(opens_at) }).min();
            live.extend((is_open && Some(terminal.id) != chosen).then_some(terminal));
        }
        live.sort_by_key(|terminal| std::cmp::Reverse((terminal.needs_person, terminal.is_running(), terminal.id)));
        let room = usize::from((self.body.width / MIN_LIVE_WIDTH).max(1)) - usize::from(chosen.is_some());
        self.crowded_out = live.iter().skip(room).filter(|terminal| terminal.has_processes()).count();
        let mut ids: Vec<TerminalId> = live.iter().take(room).map(|terminal| terminal.id).chain(chosen).collect();
        ids.sort();
        if ids.is_empty() {
            return;
        }
        let height = (self.body.height / 3).min(18).max(if chosen.is_some() { 3 } else { 0 });
        let [stage, mut strip] = cut(self.body, Axis::Column, self.body.height.saturating_sub(height));
        self.stage = stage;
        for (index, id) in ids.iter().enumerate() {
            let [own, rest] = cut(strip, Axis::Row, strip.width / (ids.len() - index) as u16);
            self.slots.push(Slot::new(Pane::Terminal(*id), own, Frame::Box, true));
            strip = rest;
        }
    }

    fn lay_out(&mut self, node: &Node, area: Rect, depth: usize) {
        match node {
            Node::Pane(pane) => {
                self.slots.push(Slot::new(*pane, area, if depth == 0 { Frame::Rule } else { Frame::Box }, false))
            }
            Node::Split { axis, share, halves } => {
                let (start, length) = span(area, *axis);
                let first = ((u32::from(length) * u32::from(*share) + u32::from(WHOLE) / 2) / u32::from(WHOLE)) as u16;
                self.dividers.push(Divider { axis: *axis, area, at: start + first, pane: node.panes()[0], depth });
                halves.iter().zip(cut(area, *axis, first)).for_each(|(half, area)| self.lay_out(half, area, depth + 1));
            }
        }
    }

    pub fn slot(&self, pane: Pane) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.pane == pane)
    }

    /// The size that a new terminal would have there, so that its first prompt is drawn right.
    pub fn size_for(app: &App, placement: Placement) -> Option<Size> {
        let (new, mut layouts) =
            (Pane::Terminal(TerminalId(0)), app.session().map(|it| it.layouts.clone()).unwrap_or_default());
        layouts.apply(Change::Place(new, placement));
        let root = &layouts.all().get(layouts.index_of(new)?)?.root;
        let mut plan = Self::default();
        plan.lay_out(root, if root.contains(Pane::Chat) { app.plan.stage } else { app.plan.body }, 0);
        plan.slot(new)
            .filter(|slot| !slot.inner.is_empty())
            .map(|slot| Size { cols: slot.inner.width, rows: slot.inner.height })
    }

    /// The panes that touch `pane` on one side.
    pub fn neighbours(&self, pane: Pane, axis: Axis, forward: bool) -> Vec<Pane> {
        let Some(own) = self.slot(pane) else { return Vec::new() };
        let across = if axis == Axis::Row { Axis::Column } else { Axis::Row };
        let ((start, length), (side, breadth)) = (span(own.outer, axis), span(own.outer, across));
        let touches = |slot: &&Slot| {
            let ((other_start, other_length), (other_side, other_breadth)) =
                (span(slot.outer, axis), span(slot.outer, across));
            let is_adjacent = if forward { other_start == start + length } else { other_start + other_length == start };
            is_adjacent && other_side < side + breadth && side < other_side + other_breadth
        };
        self.slots.iter().filter(touches).map(|slot| slot.pane).collect()
    }
}
