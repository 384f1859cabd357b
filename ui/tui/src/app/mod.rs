//! The state of one client's screen. It takes input and [`Update`]s, and answers with [`Effect`]s.

mod activity;
mod appearance;
mod bells;
pub mod calls;
mod composer;
pub mod copy;
pub mod dialog;
pub mod editor;
mod files;
mod focus;
pub mod geometry;
mod keyboard;
mod local_state;
mod machines;
mod mouse;
mod navigation;
mod offer;
mod opening;
mod picker;
mod popup;
mod project;
mod prompt_history;
pub mod review;
mod sending;
mod sessions;
mod settings;
mod subscriptions;
mod updates;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use ratatui::layout::{Rect, Size};
use ws_api::layout::Pane;
use ws_api::queue::TaskView;
use ws_api::session::{AgentView, Defaults, SessionView};
use ws_api::{EventId, Machine, Millis, Options, Report, SessionId, TerminalId};
use ws_client::{Origin, Paths};
use ws_pty::screen::Screen;

use self::copy::CopyMode;
pub use self::copy::CopyStart;
use self::dialog::Dialog;
pub use self::focus::Focus;
use self::geometry::Geometry;
pub use self::machines::HERE;
use self::machines::ServerState;
pub use self::mouse::ClickTarget;
pub use self::opening::Opening;
use self::opening::Startup;
pub use self::updates::Update;
use crate::look::Look;
use crate::look::theme::Appearance;
use crate::transcript::{Highlighter, RenderContext, Transcript};

const MAX_COPIED: usize = 20;

const TOAST_TIME: Millis = 4000;

/// Something that the app asks its runtime to do.
pub enum Effect {
    Call(Machine, calls::Outgoing),
    TellKeeper(TerminalId, ws_pty::protocol::Request),
    /// Reads the scrollback of a terminal on this machine, and enters copy mode.
    LoadScrollback(TerminalId, CopyStart),
    Copy(String),
    Bell,
    /// The person's terminal shows this on their desktop.
    NotifyDesktop {
        title: String,
        text: String,
    },
    AskColors,
    Redraw,
    EditDraft(String),
    EditFile(PathBuf),
    EditFileAt {
        path: PathBuf,
        line: usize,
    },
    PasteImage,
    OpenBrowser(String),
}

/// What has to be drawn again.
#[derive(Default)]
pub struct Damage {
    pub is_everything: bool,
    /// The rows of each terminal's screen that changed.
    pub terminals: HashMap<TerminalId, Vec<u16>>,
}

/// What the last full frame put where, for the input that comes after it.
#[derive(Default)]
pub struct LastFrame {
    pub targets: Vec<(Rect, ClickTarget)>,
    pub transcript: Rect,
    pub request: Option<ShownRequest>,
    /// It shows a running clock.
    pub is_ticking: Cell<bool>,
}

#[derive(Clone, Copy)]
pub struct ShownRequest {
    pub id: EventId,
    /// None of its lines is hidden below.
    pub is_whole: bool,
}

#[derive(Default)]
pub struct WatchedTerminal {
    pub screen: Screen,
    pub is_closed: bool,
    /// When its text last changed while this screen watched.
    pub changed_at: Millis,
}

pub struct Toast {
    pub text: String,
    /// An error has no end, and stays until the next key.
    pub until: Option<Millis>,
}

#[derive(Default)]
pub struct SessionList {
    pub selected: Option<SessionId>,
    pub is_peeking: bool,
    pub editor: editor::Editor,
    /// Only sessions that have all of these words are listed, and those that need the person.
    pub filter: String,
    /// The sessions that the next stop, archive or delete is for.
    pub marked: BTreeSet<SessionId>,
}

pub struct App {
    pub paths: Paths,
    pub origin: Origin,
    pub look: Look,
    pub now: Millis,
    size: Size,
    startup: Startup,
    /// The task from the command line, until it is sent.
    first_task: Option<String>,

    /// Each machine's server, by [`Machine`].
    pub servers: Vec<ServerState>,
    calls: calls::Calls,
    reported: subscriptions::Reported,
    /// These are not all that there are: see [`sessions`].
    pub sessions: BTreeMap<SessionId, SessionView>,
    /// A late reply must not bring one of these back, and their drafts are not saved.
    removed_sessions: HashSet<SessionId>,
    pub transcripts: HashMap<SessionId, Transcript>,
    pub screens: HashMap<TerminalId, WatchedTerminal>,
    pub bells: bells::Bells,
    pub offer: offer::Offer,
    pub project: project::ProjectStatus,
    /// The tasks that had ended unseen when the screen opened. Opening a session must not take them out of `/away`.
    pub missed_tasks: Vec<TaskView>,

    /// The machine that new sessions start on.
    pub chosen_machine: Machine,
    /// The project that the next new session starts in, if the person has chosen one.
    pub chosen_project: Option<PathBuf>,
    /// What the person has chosen for new sessions.
    pub options: Options,
    /// What the server would give new sessions otherwise.
    pub defaults: Option<Defaults>,

    /// The open session. `None` is one that will exist once something is sent to it.
    pub current: Option<SessionId>,
    pub focus: Focus,
    /// The screen shows one terminal and nothing else, as `ws term attach` does.
    pub is_lone_terminal: bool,
    pub is_zoomed: bool,
    /// The pane under the popup is zoomed.
    is_popup_over_zoom: bool,
    pub is_detailed: bool,
    local_states: local_state::LocalStates,
    pub list: SessionList,
    pub dialog: Option<Dialog>,
    pub review: Option<review::Review>,
    /// The panes that are in copy mode.
    pub copies: HashMap<Pane, CopyMode>,
    pub question_scroll: usize,
    pub toast: Option<Toast>,
    /// A line of the conversation offers to take the keys of the person's tmux config.
    pub offers_tmux: bool,
    pub keys: keyboard::Keys,
    pub composer: composer::Composer,
    files: files::FileSearch,
    pointer: mouse::Pointer,
    /// The latest texts that were copied, newest first, for pasting without the system's clipboard.
    pub copied: Vec<String>,

    /// The person's terminal is the window that has the focus.
    pub has_focus: bool,
    pub speaks_kitty: bool,
    colors: appearance::TerminalColors,

    pub geometry: Geometry,
    is_settled: bool,
    pub last_frame: LastFrame,
    pub highlighter: Highlighter,
    pub damage: Damage,
    pub effects: VecDeque<Effect>,
    /// Setting this ends the screen. It is printed afterwards.
    pub exit_message: Option<Result<String>>,
}

impl App {
    pub fn new(paths: Paths, origin: Origin, opening: Opening, size: Size) -> Result<Self> {
        let look = Look::without_keys(&paths, &origin.env, Appearance::from_env(&origin.env))?;
        let mut app = Self {
            servers: ServerState::all(&paths, &look.config),
            chosen_machine: if paths.remote.is_some() { Machine(1) } else { HERE },
            paths: paths.on(None),
            origin,
            look,
            now: ws_api::now(),
            size,
            startup: Startup::Done,
            calls: Default::default(),
            reported: Default::default(),
            sessions: BTreeMap::new(),
            removed_sessions: HashSet::new(),
            transcripts: HashMap::new(),
            screens: HashMap::new(),
            bells: Default::default(),
            offer: Default::default(),
            project: Default::default(),
            missed_tasks: Vec::new(),
            chosen_project: None,
            options: Options::default(),
            defaults: None,
            current: None,
            focus: Focus::Pane,
            is_lone_terminal: false,
            is_zoomed: false,
            is_popup_over_zoom: false,
            is_detailed: false,
            local_states: Default::default(),
            list: SessionList::default(),
            dialog: None,
            review: None,
            copies: HashMap::new(),
            question_scroll: 0,
            toast: None,
            offers_tmux: false,
            keys: Default::default(),
            composer: Default::default(),
            files: Default::default(),
            pointer: Default::default(),
            copied: Vec::new(),
            has_focus: true,
            speaks_kitty: false,
            colors: Default::default(),
            geometry: Geometry::default(),
            is_settled: false,
            last_frame: LastFrame::default(),
            highlighter: Highlighter::default(),
            damage: Damage::default(),
            effects: VecDeque::new(),
            exit_message: None,
            first_task: None,
        };
        app.start(opening)?;
        Ok(app)
    }

    fn start(&mut self, opening: Opening) -> Result<()> {
        if let Opening::Terminal(id) = opening {
            let id = id.on(self.chosen_machine);
            ensure!(!self.is_own_terminal(id), "{id} is the terminal that this runs in");
            self.is_lone_terminal = true;
            self.focus = Focus::Live(id);
            return Ok(());
        }
        if let Opening::Here(options) | Opening::Task { options, .. } = &opening {
            self.options = options.clone();
        }
        if let Opening::Task { task, .. } = &opening {
            self.first_task = Some(task.clone());
        }
        self.startup = Startup::Asking(opening);
        for machine in self.machines() {
            self.subscribe(machine);
        }
        crate::actions::greet(self);
        crate::tmux::offer::offer_once(self);
        Ok(())
    }

    /// Nothing is drawn before this, so the first frame is the real one.
    pub fn is_ready(&self) -> bool {
        if self.is_lone_terminal { !self.screens.is_empty() } else { !self.is_opening() }
    }

    /// Has everything laid out and drawn again.
    pub fn invalidate(&mut self) {
        self.damage.is_everything = true;
        self.is_settled = false;
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
        self.invalidate();
    }

    /// Brings focus, geometry and subscriptions in line with whatever has changed.
    pub fn settle(&mut self) {
        if self.is_settled || self.is_opening() {
            return;
        }
        self.close_ended_popup();
        self.repair_focus();
        self.remember_popup();
        self.note_look();
        self.geometry = Geometry::of(self);
        self.screens.retain(|id, _| self.geometry.slot(Pane::Terminal(*id)).is_some());
        self.follow_what_is_shown();
        self.hear_bells();
        self.note_seen_endings();
        if !self.is_lone_terminal {
            self.refresh_offer();
            self.refresh_project();
        }
        self.is_settled = true;
    }

    /// Moves the app's clock, and does what has become due.
    pub fn tick(&mut self, now: Millis) {
        let is_new_second = self.now / 1000 != now / 1000;
        self.now = now;
        let is_due = |at: Option<Millis>| at.is_some_and(|at| at <= now);
        let has_toast_expired = self.toast.take_if(|toast| is_due(toast.until)).is_some();
        let has_clock_moved = is_new_second && self.last_frame.is_ticking.get();
        if has_toast_expired || has_clock_moved || is_due(self.geometry.expires_at) || is_due(self.popup_closes_at()) {
            self.invalidate();
        }
        self.calls.expire(now);
        if is_due(self.navigation_deadline()) {
            self.finish_navigating(&[]);
        }
        if is_due(self.files.deadline) {
            self.end_file_search();
        }
        if is_due(self.project.check_at) {
            self.refresh_project();
        }
        if is_due(self.local_states.save_at) {
            self.save_drafts();
        }
    }

    /// When something will change by itself. All clocks tick together, once a second.
    pub fn wake_at(&self) -> Option<Millis> {
        let next_second = self.clock_time() + 1000;
        let times = [
            self.last_frame.is_ticking.get().then_some(next_second),
            self.toast.as_ref().and_then(|toast| toast.until),
            self.geometry.expires_at,
            self.local_states.save_at,
            self.calls.hold_deadline(),
            self.navigation_deadline(),
            self.popup_closes_at(),
            self.files.deadline,
            self.project.check_at,
        ];
        times.into_iter().flatten().min()
    }

    /// The time that clocks show, so that a redraw between ticks does not move them.
    pub fn clock_time(&self) -> Millis {
        self.now / 1000 * 1000
    }

    /// How long an agent has worked. While that grows, the frame that shows it is drawn again each second.
    pub fn clock_of(&self, agent: &AgentView) -> String {
        if agent.is_in_turn() {
            self.last_frame.is_ticking.set(true);
        }
        crate::text::clock(agent.elapsed_at(self.clock_time()))
    }

    pub fn show_info(&mut self, text: impl Into<String>) {
        self.toast = Some(Toast { text: text.into(), until: Some(self.now + TOAST_TIME) });
        self.invalidate();
    }

    pub fn show_error(&mut self, text: impl Into<String>) {
        self.toast = Some(Toast { text: text.into(), until: None });
        self.invalidate();
    }

    /// Shows what a call has to say, if anything.
    pub fn show_report(&mut self, report: Report) {
        if !report.text.is_empty() {
            self.show_info(report.text);
        }
    }

    /// Shows what kept a list from being whole, if anything did.
    pub fn show_warnings(&mut self, warnings: &[String]) {
        if !warnings.is_empty() {
            self.show_error(warnings.join("\n"));
        }
    }

    pub fn copy(&mut self, text: String) {
        self.effects.push_back(Effect::Copy(text.clone()));
        self.copied.retain(|earlier| *earlier != text);
        self.copied.insert(0, text);
        self.copied.truncate(MAX_COPIED);
    }

    /// Opens a server of the session in the browser.
    pub fn open_port(&mut self, index: usize) {
        let Some(session) = self.subject() else { return };
        let Some(url) = session.ports.get(index).map(|port| port.url.clone()) else { return };
        if session.id.machine() == HERE {
            self.effects.push_back(Effect::OpenBrowser(url));
        } else {
            self.show_info(format!("{url} is on the session's own machine; `ssh -L` brings it here"));
        }
    }

    /// Whether this screen runs in that terminal. Showing a terminal inside itself would never end.
    pub fn is_own_terminal(&self, id: TerminalId) -> bool {
        let is_set_to = |name: &str, value: &str| self.origin.env.get(name).is_some_and(|own| own == value);
        id.machine() == HERE
            && is_set_to("WS_TERMINAL", &id.to_string())
            && is_set_to("WS_STATE", &self.paths.state.to_string_lossy())
    }

    /// Lends `work` the transcript that is in view, with its height and what laying it out needs.
    pub fn with_transcript<T>(&mut self, work: impl FnOnce(&mut Transcript, usize, &RenderContext) -> T) -> Option<T> {
        let agent = self.shown_agent()?;
        let mut transcript = self.transcripts.remove(&agent)?;
        let area = self.last_frame.transcript;
        let result = work(&mut transcript, area.height.into(), &self.render_context(area.width));
        self.transcripts.insert(agent, transcript);
        self.load_earlier_items(agent);
        Some(result)
    }

    pub fn scroll_transcript(&mut self, rows: isize) {
        self.with_transcript(|transcript, height, context| transcript.scroll(rows, height, context));
    }

    pub fn render_context(&self, width: u16) -> RenderContext<'_> {
        RenderContext {
            theme: &self.look.theme,
            highlighter: &self.highlighter,
            width: width.into(),
            is_detailed: self.is_detailed,
            session: self.subject(),
            now: self.clock_time(),
            is_ticking: &self.last_frame.is_ticking,
        }
    }

    pub fn detach(&mut self) {
        let (machine, words) = match (self.focus, self.current) {
            (Focus::Live(id), _) if self.is_lone_terminal => (id.machine(), format!(" term attach {id}")),
            (_, Some(id)) => (id.machine(), format!(" attach {id}")),
            (_, None) => (HERE, String::new()),
        };
        let host = if machine == HERE { String::new() } else { format!(" --host {}", self.server(machine).name()) };
        self.exit_message = Some(Ok(format!("[detached; `ws{host}{words}` comes back]")));
    }
}
