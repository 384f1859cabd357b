//! Where the keyboard is. Only the person moves it, unless the thing that has it goes away.

use ws_api::layout::{Layout, Pane};
use ws_api::terminal::{TerminalView, VIEW_ONLY};
use ws_api::{EventId, SessionId, TerminalId};
use ws_pty::screen::Size;

use super::App;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Focus {
    /// A pane of the session's layouts: the composer or one of the person's terminals.
    Pane,
    /// A terminal that has no place in a layout, such as an agent's.
    Live(TerminalId),
    /// A request that waits for an answer.
    Question(EventId),
    /// The rail's list of agents, with this one selected.
    Agents(SessionId),
    Inspector(SessionId),
    /// The rail's list of terminals, with this one selected.
    Terminals(TerminalId),
    /// The session list, when it fills the screen.
    Sessions,
    Review,
}

pub struct TerminalInView {
    pub id: TerminalId,
    /// The size to ask for. Merely watching an agent's terminal asks for none.
    pub size: Option<Size>,
}

impl App {
    pub fn set_focus(&mut self, focus: Focus) {
        if self.focus != focus {
            self.focus = focus;
            self.is_zoomed = false;
            self.is_popup_over_zoom = false;
            self.question_scroll = 0;
            self.keys.is_mid_line = false;
            self.copies.remove(&Pane::Chat);
            self.end_file_search();
        }
        self.invalidate();
    }

    pub fn focus_pane(&mut self, pane: Pane) {
        if self.pane() != pane {
            self.is_zoomed = false;
        }
        let panes = &mut self.local_state_mut().panes;
        panes.retain(|earlier| *earlier != pane);
        panes.insert(0, pane);
        self.set_focus(Focus::Pane);
    }

    /// Gives a terminal the keyboard, wherever it is shown.
    pub fn focus_terminal(&mut self, id: TerminalId) {
        if self.is_in_layouts(Pane::Terminal(id)) {
            self.focus_pane(Pane::Terminal(id));
        } else {
            self.set_focus(Focus::Live(id));
        }
    }

    /// Opens a session that the screen knows of, or with `None` one that has not been started.
    pub fn open(&mut self, session: Option<SessionId>) {
        let is_other = self.current != session;
        if is_other {
            self.current = session;
            self.is_zoomed = false;
            self.copies.clear();
            self.end_file_search();
        }
        // A session that has only shells opens on the latest, the first time.
        let shells_only = self.session().filter(|session| session.agents[0].task.is_empty());
        let layouts = shells_only.map_or(&[][..], |session| session.layouts.all());
        let first_pane = layouts.iter().map(|layout| layout.root.panes()[0]).max_by_key(|pane| match pane {
            Pane::Chat => None,
            Pane::Terminal(id) => Some(*id),
        });
        let panes = &mut self.local_state_mut().panes;
        if panes.is_empty() {
            panes.extend(first_pane);
        }
        self.set_focus(Focus::Pane);
        if is_other {
            self.restore_popup();
        }
    }

    /// Whether one of the open session's layouts holds the pane.
    pub fn is_in_layouts(&self, pane: Pane) -> bool {
        self.session().is_some_and(|session| session.layouts.index_of(pane).is_some())
    }

    /// The session's panes that this client has been in and that still exist, latest first.
    pub fn recent_panes(&self) -> impl Iterator<Item = Pane> {
        let visited = self.local_state().map_or(&[][..], |state| &state.panes);
        visited.iter().copied().filter(|pane| self.is_in_layouts(*pane))
    }

    /// The layout pane that has the focus, or gets it back.
    pub fn pane(&self) -> Pane {
        self.recent_panes().next().unwrap_or(Pane::Chat)
    }

    /// The layout on screen. Lists, requests and live panes appear around the conversation's.
    pub fn layout(&self) -> Option<&Layout> {
        let layouts = &self.session()?.layouts;
        let own = layouts.all().get(layouts.index_of(self.pane())?)?;
        let stays = match self.focus {
            Focus::Pane => true,
            Focus::Live(_) if self.popup().is_some() => true,
            Focus::Question(_) | Focus::Inspector(_) => false,
            _ => self.agent_interfaces().any(|id| own.root.contains(Pane::Terminal(id))),
        };
        if stays { Some(own) } else { layouts.all().get(layouts.index_of(Pane::Chat)?) }
    }

    /// The terminals in which an agent's own interface has been given work. They get the rail, as a conversation does.
    pub fn agent_interfaces(&self) -> impl Iterator<Item = TerminalId> {
        let agents = self.session().map_or(&[][..], |session| &session.agents);
        agents.iter().filter(|agent| !agent.task.is_empty()).filter_map(|agent| agent.outside.as_ref()?.terminal)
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

    /// The agent that is selected on the rail, or is being inspected.
    pub fn focused_agent(&self) -> Option<SessionId> {
        if let Focus::Agents(id) | Focus::Inspector(id) = self.focus { Some(id) } else { None }
    }

    pub fn terminal(&self, id: TerminalId) -> Option<&TerminalView> {
        self.session()?.terminal(id)
    }

    pub fn has_ended(&self, id: TerminalId) -> bool {
        self.screens.get(&id).is_some_and(|watched| watched.is_closed)
            || self.terminal(id).is_some_and(|terminal| !terminal.is_running())
    }

    /// A lone terminal has no session to say this, so its screen tells.
    pub fn has_processes(&self, id: TerminalId) -> bool {
        self.terminal(id).map_or(!self.has_ended(id), TerminalView::has_processes)
    }

    /// The terminal that keys go to.
    pub fn keyboard(&self) -> Option<TerminalId> {
        let id = self.focused_terminal()?;
        let is_typing = matches!(self.focus, Focus::Pane | Focus::Live(_));
        (is_typing && !self.has_ended(id) && !self.is_own_terminal(id) && !self.is_view_only(id)).then_some(id)
    }

    pub fn is_view_only(&self, id: TerminalId) -> bool {
        self.terminal(id).is_some_and(|terminal| terminal.is_view_only && terminal.is_running())
    }

    /// Says why, and gives true, if the focused terminal cannot be acted on.
    pub fn refuse_if_view_only(&mut self) -> bool {
        let Some(id) = self.focused_terminal().filter(|id| self.is_view_only(*id)) else { return false };
        self.show_error(format!("{id} {VIEW_ONLY}"));
        true
    }

    pub fn terminals_in_view(&self) -> Vec<TerminalInView> {
        let mut terminals = Vec::new();
        for slot in &self.geometry.slots {
            if let Pane::Terminal(id) = slot.pane
                && !self.is_own_terminal(id)
            {
                let sets_size = !slot.is_live || self.keyboard() == Some(id);
                terminals.push(TerminalInView { id, size: slot.terminal_size().filter(|_| sets_size) });
            }
        }
        terminals
    }

    /// Moves the focus off whatever has gone away.
    pub(super) fn repair_focus(&mut self) {
        if self.is_lone_terminal {
            return;
        }
        if self.current.is_some() && self.session().is_none() {
            let was_listing = self.focus == Focus::Sessions;
            self.open(None);
            self.set_focus(if was_listing { Focus::Sessions } else { Focus::Pane });
        }
        let is_hidden =
            |id| self.focus == Focus::Sessions && self.listed_sessions().iter().all(|listed| listed.id != id);
        if self.list.selected.is_none_or(|id| !self.sessions.contains_key(&id) || is_hidden(id)) {
            self.list.selected = self.listed_sessions().first().map(|session| session.id);
            self.list.is_peeking = false;
        }
        self.forget_closed_pane();
        let is_valid = match (self.focus, self.session()) {
            (Focus::Pane | Focus::Sessions, _) => true,
            (_, None) => false,
            (Focus::Question(id), Some(session)) => session.requests.iter().any(|request| request.id == id),
            (Focus::Agents(id) | Focus::Inspector(id), Some(session)) => session.agent(id).is_some(),
            (Focus::Terminals(_), _) => true,
            (Focus::Review, _) => self.review.is_some(),
            // Whether its program failed is known only once the server says that it has ended.
            (Focus::Live(_), _) if self.popup().is_some() => true,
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
        let last_focused = self.local_state().and_then(|state| state.panes.first().copied());
        let Some(closed) = last_focused.filter(|pane| *pane != self.pane()) else { return };
        let mut panes: Vec<Pane> = self.recent_panes().collect();
        if self.geometry.slot(closed).is_some() {
            let on_screen = self.geometry.slots.iter().map(|slot| slot.pane).filter(|pane| self.is_in_layouts(*pane));
            if let Some(next) = self.recent_panes().chain(on_screen).find(|pane| self.geometry.slot(*pane).is_some()) {
                panes.retain(|pane| *pane != next);
                panes.insert(0, next);
            }
        }
        self.local_state_mut().panes = panes;
        self.is_zoomed = false;
        self.copies.remove(&closed);
    }
}
