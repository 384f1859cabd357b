//! Where the keyboard is. Only the person moves it, unless the thing that has it goes away.

use ws_agent::{EventId, SessionId, TerminalId};
use ws_mux::layout::{Layout, Pane};
use ws_mux::view::{SessionView, TerminalView};
use ws_pty::screen::Size;

use super::App;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Focus {
    /// A pane of the session's layouts: the composer or one of the person's terminals.
    Pane,
    /// A terminal that has no place in a layout, such as an agent's.
    Live(TerminalId),
    Question(EventId),
    Agents(SessionId),
    Inspector(SessionId),
    Terminals(TerminalId),
    Sessions,
    Review,
}

impl App {
    pub fn set_focus(&mut self, focus: Focus) {
        if std::mem::replace(&mut self.focus, focus) != focus {
            (self.is_zoomed, self.question_scroll, self.keys.is_mid_line) = (false, 0, false);
            self.copies.remove(&Pane::Chat);
        }
        self.touch();
    }

    pub fn focus_pane(&mut self, pane: Pane) {
        self.is_zoomed &= self.pane() == pane;
        let panes = &mut self.seat_mut().panes;
        panes.retain(|earlier| *earlier != pane);
        panes.insert(0, pane);
        self.set_focus(Focus::Pane);
    }

    /// Gives a terminal the keyboard, wherever it is shown.
    pub fn focus_terminal(&mut self, id: TerminalId) {
        match self.session().and_then(|session| session.layouts.index_of(Pane::Terminal(id))) {
            Some(_) => self.focus_pane(Pane::Terminal(id)),
            None => self.set_focus(Focus::Live(id)),
        }
    }

    pub fn open(&mut self, session: Option<SessionId>) {
        if std::mem::replace(&mut self.current, session) != session {
            self.is_zoomed = false;
            self.copies.clear();
        }
        let is_shells_only = |session: &&SessionView| session.agents[0].task.is_empty();
        let last_layout = self.session().filter(is_shells_only).and_then(|session| session.layouts.all().last());
        let first_pane = last_layout.map(|layout| layout.root.panes()[0]);
        let panes = &mut self.seat_mut().panes;
        panes.extend(first_pane.filter(|_| panes.is_empty()));
        self.set_focus(Focus::Pane);
    }

    /// The session's panes that this client has been in and that still exist, latest first.
    pub fn recent_panes(&self) -> impl Iterator<Item = Pane> {
        let exists = |pane: &Pane| self.session().is_some_and(|session| session.layouts.index_of(*pane).is_some());
        self.seat().into_iter().flat_map(|seat| seat.panes.iter().copied()).filter(exists)
    }

    /// The layout pane that has the focus, or gets it back.
    pub fn pane(&self) -> Pane {
        self.recent_panes().next().unwrap_or(Pane::Chat)
    }

    /// The layout on screen. Lists, requests and live panes appear around the conversation's.
    pub fn layout(&self) -> Option<&Layout> {
        let layouts = &self.session()?.layouts;
        let own = layouts.all().get(layouts.index_of(self.pane())?)?;
        let is_surrounded = || self.seats().any(|seat| own.root.contains(Pane::Terminal(seat)));
        let stays = self.focus == Focus::Pane
            || !matches!(self.focus, Focus::Question(_) | Focus::Inspector(_)) && is_surrounded();
        if stays { Some(own) } else { layouts.all().get(layouts.index_of(Pane::Chat)?) }
    }

    /// The terminals in which an agent's own interface has been given work. They get what a conversation gets.
    pub fn seats(&self) -> impl Iterator<Item = TerminalId> {
        let agents = self.session().into_iter().flat_map(|session| &session.agents);
        agents.filter(|agent| !agent.task.is_empty()).filter_map(|agent| agent.outside.as_ref()?.terminal)
    }

    pub fn focus_layout(&mut self, index: usize) {
        if let Some(layout) = self.session().and_then(|session| session.layouts.all().get(index)) {
            let pane = self.recent_panes().find(|pane| layout.root.contains(*pane)).unwrap_or(layout.root.panes()[0]);
            self.focus_pane(pane);
        }
    }

    /// The pane that commands such as zoom and copy mode act on.
    pub fn focused_pane(&self) -> Pane {
        match self.focus {
            Focus::Pane => self.pane(),
            Focus::Live(id) | Focus::Terminals(id) => Pane::Terminal(id),
            _ => Pane::Chat,
        }
    }

    pub fn focused_terminal(&self) -> Option<TerminalId> {
        if let Pane::Terminal(id) = self.focused_pane() { Some(id) } else { None }
    }

    pub fn terminal(&self, id: TerminalId) -> Option<&TerminalView> {
        self.session()?.terminal(id)
    }

    pub fn has_ended(&self, id: TerminalId) -> bool {
        self.screens.get(&id).is_some_and(|watched| watched.is_closed)
            || self.terminal(id).is_some_and(|it| !it.is_running())
    }

    /// The terminal that keys go to.
    pub fn keyboard(&self) -> Option<TerminalId> {
        let is_typing = matches!(self.focus, Focus::Pane | Focus::Live(_));
        self.focused_terminal()
            .filter(|id| is_typing && !self.has_ended(*id) && !self.is_own_terminal(*id) && !self.is_view_only(*id))
    }

    pub fn is_view_only(&self, id: TerminalId) -> bool {
        self.terminal(id).is_some_and(|terminal| terminal.is_view_only && terminal.is_running())
    }

    /// Says why, if the focused terminal cannot be acted on.
    pub fn refuse_if_view_only(&mut self) -> bool {
        let refused = self.focused_terminal().filter(|id| self.is_view_only(*id));
        refused.inspect(|id| self.complain(format!("{id} {}", ws_mux::view::VIEW_ONLY))).is_some()
    }

    /// The terminals in view, each with the size to ask for. Merely watching an agent's asks for none.
    pub fn watched(&self) -> Vec<(TerminalId, Option<Size>)> {
        let watch = |slot: &super::plan::Slot| {
            let Pane::Terminal(id) = slot.pane else { return None };
            let has_a_say = (!slot.is_live || self.keyboard() == Some(id)) && !slot.inner.is_empty();
            (!self.is_own_terminal(id))
                .then_some((id, has_a_say.then_some(Size { cols: slot.inner.width, rows: slot.inner.height })))
        };
        self.plan.slots.iter().filter_map(watch).collect()
    }

    /// Newest first within each project, so a row moves only when a session is added.
    pub fn listed_sessions(&self) -> Vec<&SessionView> {
        let mut sessions: Vec<_> = self.fleet.values().rev().collect();
        sessions.sort_by_key(|session| {
            let folder = session.project.as_ref().unwrap_or(&session.cwd);
            (session.id.machine(), !self.origin.cwd.starts_with(folder), folder)
        });
        sessions
    }

    pub(super) fn repair_focus(&mut self) {
        if self.is_solo {
            return;
        }
        if self.current.is_some() && self.session().is_none() {
            let was_listing = self.focus == Focus::Sessions;
            self.open(None);
            self.set_focus(if was_listing { Focus::Sessions } else { Focus::Pane });
        }
        if self.list.selected.is_none_or(|id| !self.fleet.contains_key(&id)) {
            (self.list.selected, self.list.is_peeking) =
                (self.listed_sessions().first().map(|session| session.id), false);
        }
        self.forget_closed_pane();
        let is_valid = match (self.focus, self.session()) {
            (Focus::Pane | Focus::Sessions, _) => true,
            (_, None) => false,
            (Focus::Question(id), Some(session)) => session.requests.iter().any(|request| request.id == id),
            (Focus::Agents(id) | Focus::Inspector(id), Some(session)) => session.agent(id).is_some(),
            (Focus::Terminals(_), _) => true,
            (Focus::Review, _) => self.review.is_some(),
            // Half a password must not go on in the composer.
            (Focus::Live(id), _) => {
                !self.has_ended(id) || self.keys.is_mid_line || self.copies.contains_key(&Pane::Terminal(id))
            }
        };
        if !is_valid {
            self.set_focus(Focus::Pane);
        }
    }

    /// When the focused pane closes, the focus stays in its layout if it can.
    fn forget_closed_pane(&mut self) {
        let Some(closed) =
            self.seat().and_then(|seat| seat.panes.first().copied()).filter(|first| *first != self.pane())
        else {
            return;
        };
        let layouts = self.session().map(|session| &session.layouts);
        let was_shown = |pane: &Pane| self.plan.slot(*pane).is_some() && self.plan.slot(closed).is_some();
        let siblings = self
            .plan
            .slots
            .iter()
            .map(|slot| slot.pane)
            .filter(|pane| layouts.is_some_and(|it| it.index_of(*pane).is_some()));
        let heir = self.recent_panes().chain(siblings).find(was_shown);
        let panes: Vec<_> = heir.into_iter().chain(self.recent_panes().filter(|pane| Some(*pane) != heir)).collect();
        (self.seat_mut().panes, self.is_zoomed) = (panes, false);
        self.copies.remove(&closed);
    }
}
