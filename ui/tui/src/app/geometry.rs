//! Where everything goes on the screen.

use std::cmp::Reverse;
use std::ops::Range;

use ratatui::layout::{Margin, Position, Rect};
use ws_api::layout::{Axis, Change, Node, Pane, Placement, WHOLE};
use ws_api::session::SessionView;
use ws_api::terminal::{ChangeLayout, Purpose, TerminalView};
use ws_api::{Millis, TerminalId};
use ws_pty::protocol::Side;
use ws_pty::screen::Size;

use super::{App, Focus};

/// A command gets a pane once it has run this long.
const OPENS_AFTER: Millis = 700;
/// It keeps that pane this long after it ends.
const LINGERS_FOR: Millis = 3000;
/// A command that has shown nothing new for this long keeps only its last lines.
const QUIET_AFTER: Millis = 8000;
const QUIET_HEIGHT: u16 = 4;
const MIN_LIVE_WIDTH: u16 = 38;
const MAX_LIVE_HEIGHT: u16 = 18;
/// A pane needs this many cells for its border and one row or column inside.
const MIN_PANE: u16 = 3;
const RAIL_FROM_WIDTH: u16 = 100;
/// Below this, the session list would leave the conversation too little.
const SIDEBAR_FROM_WIDTH: u16 = 140;
/// A popup takes four fifths of the screen each way, but no less than this where there is room.
const MIN_POPUP: Size = Size { cols: 62, rows: 14 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Border {
    None,
    /// A title line and no sides, so that text can use the whole width.
    Rule,
    Box,
}

/// A pane's place on the screen.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub pane: Pane,
    pub outer: Rect,
    /// What is left inside the border.
    pub inner: Rect,
    pub border: Border,
    /// It is here because it runs or was selected, not because a layout holds it.
    pub is_live: bool,
}

/// The edge between the halves of a split.
#[derive(Clone, Copy, Debug)]
pub struct Divider {
    pub axis: Axis,
    /// Both halves together.
    pub area: Rect,
    /// The first column or row of the second half.
    pub at: u16,
    /// The split lies `depth` steps down on the way to this pane.
    pane: Pane,
    depth: usize,
}

#[derive(Default)]
pub struct Geometry {
    pub header: Rect,
    pub body: Rect,
    pub footer: Rect,
    pub sidebar: Option<Rect>,
    pub rail: Option<Rect>,
    /// The room that the layout's panes share.
    layout_area: Rect,
    pub slots: Vec<Slot>,
    pub dividers: Vec<Divider>,
    /// How many running terminals there was no room for.
    pub crowded_out: usize,
    /// When a live pane is due to open or close.
    pub expires_at: Option<Millis>,
}

/// Cuts an area in two, and gives the first part `first` columns or rows.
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

/// The columns or the rows that an area covers.
fn extent(area: Rect, axis: Axis) -> Range<u16> {
    match axis {
        Axis::Row => area.left()..area.right(),
        Axis::Column => area.top()..area.bottom(),
    }
}

impl Slot {
    fn new(pane: Pane, outer: Rect, border: Border) -> Self {
        let border = if pane == Pane::Chat { Border::None } else { border };
        let inner = match border {
            Border::None => outer,
            Border::Rule => cut(outer, Axis::Column, 1)[1],
            Border::Box => outer.inner(Margin::new(1, 1)),
        };
        Self { pane, outer, inner, border, is_live: false }
    }

    fn popup(id: TerminalId, body: Rect) -> Self {
        let width = (body.width - body.width / 5).max(MIN_POPUP.cols).min(body.width);
        let height = (body.height - body.height / 5).max(MIN_POPUP.rows).min(body.height);
        let outer =
            Rect { x: body.x + (body.width - width) / 2, y: body.y + (body.height - height) / 2, width, height };
        Self { is_live: true, ..Self::new(Pane::Terminal(id), outer, Border::Box) }
    }

    /// It is `None` where there is no room inside.
    pub fn terminal_size(&self) -> Option<Size> {
        (!self.inner.is_empty()).then_some(Size { cols: self.inner.width, rows: self.inner.height })
    }
}

impl Divider {
    /// Either of the two borders that meet here can be dragged.
    pub fn is_at(&self, position: Position) -> bool {
        let along = if self.axis == Axis::Row { position.x } else { position.y };
        self.area.contains(position) && (along == self.at || along + 1 == self.at)
    }

    pub fn moved_to(&self, at: u16) -> Change {
        let extent = extent(self.area, self.axis);
        let length = extent.end - extent.start;
        let first = at.saturating_sub(extent.start).min(length.saturating_sub(MIN_PANE)).max(MIN_PANE);
        let share = (u32::from(first) * u32::from(WHOLE) / u32::from(length.max(1))).min(WHOLE.into()) as u16;
        Change::Resize { pane: self.pane, depth: self.depth, share }
    }
}

impl Geometry {
    pub fn of(app: &App) -> Self {
        let screen = Rect::from((Position::ORIGIN, app.size));
        let [header, rest] = cut(screen, Axis::Column, 1);
        let [body, footer] = cut(rest, Axis::Column, rest.height.saturating_sub(1));
        let mut geometry = Self { header, body, footer, layout_area: body, ..Self::default() };
        let focused = app.focused_pane();
        if app.is_lone_terminal {
            geometry.body = screen;
            geometry.slots.push(Slot::new(focused, screen, Border::None));
        } else if app.is_zoomed {
            let is_live = !app.is_in_layouts(focused) || app.focus != Focus::Pane;
            geometry.slots.push(Slot { is_live, ..Slot::new(focused, body, Border::Rule) });
        } else if let Some(id) = app.popup().filter(|_| app.is_popup_over_zoom) {
            geometry.slots.extend([Slot::new(app.pane(), body, Border::Rule), Slot::popup(id, body)]);
        } else if !matches!(app.focus, Focus::Sessions | Focus::Review) {
            let root = app.layout().map_or(&Node::Pane(Pane::Chat), |layout| &layout.root);
            if root.contains(Pane::Chat) || app.agent_interfaces().any(|id| root.contains(Pane::Terminal(id))) {
                geometry.surround(app, root);
            }
            if !geometry.layout_area.is_empty() {
                geometry.lay_out(root, geometry.layout_area, 0);
            }
            // It comes last, and so is drawn over the others.
            geometry.slots.extend(app.popup().map(|id| Slot::popup(id, body)));
        }
        geometry
    }

    /// Puts the session list, the rail and the live panes around the conversation.
    fn surround(&mut self, app: &App, root: &Node) {
        let width = self.body.width;
        if let Some(session) = app.session() {
            self.add_live_panes(app, session, root);
        }
        if width >= SIDEBAR_FROM_WIDTH && !app.sessions.is_empty() {
            let [sidebar, rest] = cut(self.layout_area, Axis::Row, (width / 6).clamp(24, 36));
            self.sidebar = Some(sidebar);
            self.layout_area = rest;
        }
        let is_in_rail = matches!(app.focus, Focus::Agents(_) | Focus::Terminals(_));
        if app.session().is_some() && (width >= RAIL_FROM_WIDTH || is_in_rail) {
            let rail_width = if width >= RAIL_FROM_WIDTH { (width / 4).clamp(37, 52) } else { width };
            let [rest, rail] = cut(self.layout_area, Axis::Row, self.layout_area.width.saturating_sub(rail_width));
            self.rail = Some(rail);
            self.layout_area = rest;
        }
    }

    /// Whether a terminal that no layout holds has a live pane at this time. It also notes when that changes.
    fn has_live_pane(&mut self, terminal: &TerminalView, now: Millis) -> bool {
        let opens_at = terminal.started_at + OPENS_AFTER;
        let ended_at = terminal.ended_at.filter(|_| !terminal.has_processes());
        let is_over = ended_at.is_some_and(|at| at <= opens_at || at + LINGERS_FOR <= now);
        if is_over || terminal.purpose == Purpose::Shell || terminal.is_popup {
            return false;
        }
        let is_open = opens_at <= now;
        let changes_at = if is_open { ended_at.map(|at| at + LINGERS_FOR) } else { Some(opens_at) };
        self.expires_at = [self.expires_at, changes_at].into_iter().flatten().min();
        is_open
    }

    fn add_live_panes(&mut self, app: &App, session: &SessionView, root: &Node) {
        let has_own_place = |id| app.focus == Focus::Pane || app.popup().is_some() || root.contains(Pane::Terminal(id));
        let selected = app.focused_terminal().filter(|id| !has_own_place(*id));
        let mut others: Vec<&TerminalView> = Vec::new();
        for terminal in &session.terminals {
            let is_in_layouts = session.layouts.index_of(Pane::Terminal(terminal.id)).is_some();
            if !is_in_layouts && self.has_live_pane(terminal, app.now) && Some(terminal.id) != selected {
                others.push(terminal);
            }
        }
        others.sort_by_key(|terminal| Reverse((terminal.needs_person, terminal.is_running(), terminal.id)));
        let mut ids = Vec::from_iter(selected);
        let room = usize::from((self.body.width / MIN_LIVE_WIDTH).max(1)) - ids.len();
        self.crowded_out = others.iter().skip(room).filter(|terminal| terminal.has_processes()).count();
        ids.extend(others.iter().take(room).map(|terminal| terminal.id));
        ids.sort();
        if ids.is_empty() {
            return;
        }
        let least_height = if selected.is_some() { MIN_PANE } else { 0 };
        let mut height = (self.body.height / 3).clamp(least_height, MAX_LIVE_HEIGHT);
        if selected.is_none() && ids.iter().all(|id| app.is_quiet(*id)) {
            height = height.min(QUIET_HEIGHT);
        }
        let goes_quiet_at = ids.iter().filter_map(|id| app.quiet_at(*id)).filter(|at| *at > app.now);
        self.expires_at = goes_quiet_at.chain(self.expires_at).min();
        let [above, mut strip] = cut(self.body, Axis::Column, self.body.height.saturating_sub(height));
        self.layout_area = above;
        for (index, id) in ids.iter().enumerate() {
            let [own, rest] = cut(strip, Axis::Row, strip.width / (ids.len() - index) as u16);
            self.slots.push(Slot { is_live: true, ..Slot::new(Pane::Terminal(*id), own, Border::Box) });
            strip = rest;
        }
    }

    fn lay_out(&mut self, node: &Node, area: Rect, depth: usize) {
        match node {
            Node::Pane(pane) => {
                let border = if depth == 0 { Border::Rule } else { Border::Box };
                self.slots.push(Slot::new(*pane, area, border));
            }
            Node::Split { axis, share, halves } => {
                let extent = extent(area, *axis);
                let whole = u32::from(WHOLE);
                let first = ((extent.len() as u32 * u32::from(*share) + whole / 2) / whole) as u16;
                let pane = node.panes()[0];
                self.dividers.push(Divider { axis: *axis, area, at: extent.start + first, pane, depth });
                for (half, area) in halves.iter().zip(cut(area, *axis, first)) {
                    self.lay_out(half, area, depth + 1);
                }
            }
        }
    }

    pub fn slot(&self, pane: Pane) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.pane == pane)
    }

    pub fn is_live(&self, pane: Pane) -> bool {
        self.slot(pane).is_some_and(|slot| slot.is_live)
    }

    /// The size that a new terminal would have there, so that its first prompt is drawn right.
    pub fn size_for(app: &App, placement: Placement) -> Option<Size> {
        if placement == Placement::Popup {
            return Slot::popup(TerminalId(0), app.geometry.body).terminal_size();
        }
        let new = Pane::Terminal(TerminalId(0));
        let mut layouts = app.session().map(|session| session.layouts.clone()).unwrap_or_default();
        layouts.apply(Change::Place(new, placement));
        let root = &layouts.all().get(layouts.index_of(new)?)?.root;
        let area = if root.contains(Pane::Chat) { app.geometry.layout_area } else { app.geometry.body };
        let mut geometry = Self::default();
        geometry.lay_out(root, area, 0);
        geometry.slot(new)?.terminal_size()
    }

    /// The panes that touch `pane` on one side.
    pub fn neighbours(&self, pane: Pane, side: Side) -> Vec<Pane> {
        let Some(own) = self.slot(pane).map(|slot| slot.outer) else { return Vec::new() };
        let touches = |other: Rect| {
            let shares_rows = other.top() < own.bottom() && own.top() < other.bottom();
            let shares_columns = other.left() < own.right() && own.left() < other.right();
            match side {
                Side::Left => shares_rows && other.right() == own.left(),
                Side::Right => shares_rows && other.left() == own.right(),
                Side::Above => shares_columns && other.bottom() == own.top(),
                Side::Below => shares_columns && other.top() == own.bottom(),
            }
        };
        self.slots.iter().filter(|slot| touches(slot.outer)).map(|slot| slot.pane).collect()
    }
}

impl App {
    /// It is `None` for a terminal that needs the person, and for a program that has the whole of its screen.
    fn quiet_at(&self, id: TerminalId) -> Option<Millis> {
        let terminal = self.terminal(id).filter(|terminal| !terminal.needs_person)?;
        let watched = self.screens.get(&id);
        if watched.is_some_and(|watched| watched.screen.header.alternate) {
            return None;
        }
        Some(watched.map_or(0, |watched| watched.changed_at).max(terminal.started_at) + QUIET_AFTER)
    }

    pub fn is_quiet(&self, id: TerminalId) -> bool {
        self.quiet_at(id).is_some_and(|at| at <= self.now)
    }

    /// Changes the session's layouts. The change shows at once, so that the next key already acts on it.
    pub fn arrange(&mut self, change: Change) {
        let Some(session) = self.current.and_then(|id| self.sessions.get_mut(&id)) else { return };
        session.layouts.apply(change.clone());
        let params = ChangeLayout { session: session.id, change };
        self.tell(params);
        self.hold_input();
    }
}
