//! The state of one client's screen. It takes input and news, and answers with [`Effect`]s.

mod composer;
pub mod copy;
pub mod dialog;
pub mod editor;
mod files;
mod focus;
mod keyboard;
mod machines;
mod mouse;
mod news;
pub mod plan;
mod requests;
pub mod review;
mod seat;
mod settings;

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use anyhow::Result;
use ratatui::layout::{Rect, Size};
use ws_agent::event::{self, Millis};
use ws_agent::outside::acp::Offer;
use ws_agent::{EventId, Machine, SessionId, TerminalId};
use ws_mux::config::Untrusted;
use ws_mux::layout::Pane;
use ws_mux::paths::Paths;
use ws_mux::protocol::{Defaults, Options, Origin, Request};
use ws_mux::view::{RequestView, SessionView, TaskView};
use ws_pty::protocol::Palette;
use ws_pty::screen::{MouseMode, Screen};

use self::copy::CopyMode;
pub use self::copy::Entrance;
use self::dialog::Dialog;
pub use self::focus::Focus;
pub use self::machines::HERE;
use self::machines::Link;
pub use self::mouse::Target;
pub use self::news::News;
use self::plan::Plan;
use crate::look::Look;
use crate::look::theme::Appearance;
use crate::outer::Extras;
use crate::transcript::{Highlighter, Pen, Transcript};

const TOAST_TIME: Millis = 4000;

/// What the screen opens on.
pub enum Opening {
    /// The latest session of this project, or a new one.
    Here(Options),
    Latest,
    Session(SessionId),
    /// That terminal alone.
    Terminal(TerminalId),
}

pub enum Effect {
    Ask(u64, Machine, Box<Request>),
    Tell(TerminalId, ws_pty::protocol::Request),
    LoadHistory(TerminalId, Entrance),
    Copy(String),
    Bell,
    /// A title and a text, for the terminal to show on the desktop.
    Notify(String, String),
    AskColors,
    Redraw,
    EditDraft(String),
    EditFile(std::path::PathBuf),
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
pub struct Shown {
    pub targets: Vec<(Rect, Target)>,
    pub transcript: Rect,
    /// The request on screen, and whether all of it is.
    pub question: Option<(EventId, bool)>,
    pub is_ticking: Cell<bool>,
}

#[derive(Default)]
pub struct Watched {
    pub screen: Screen,
    pub is_closed: bool,
}

pub struct Toast {
    pub text: String,
    /// An error stays until the next key.
    pub until: Option<Millis>,
}

#[derive(Default)]
pub struct SessionList {
    pub selected: Option<SessionId>,
    pub is_peeking: bool,
    pub editor: editor::Editor,
}

pub struct App {
    pub paths: Paths,
    pub origin: Origin,
    pub look: Look,
    pub now: Millis,
    size: Size,
    /// Until the first news of the fleet.
    opening: Option<Opening>,
    /// For the sessions that this client starts.
    pub options: Options,
    /// What the server would give them.
    pub defaults: Option<Defaults>,
    /// What an outside agent advertises, and as of which event.
    offer: Option<((SessionId, EventId), Offer)>,

    /// The project's files that wait for trust. They are read again after a key, and for another project.
    pub untrusted: Option<Untrusted>,
    trust_checked: Option<Option<SessionId>>,
    pub fleet: BTreeMap<SessionId, SessionView>,
    /// The tasks that had ended unseen when this opened. Opening a session must not take them out of `/away`.
    pub missed: Vec<TaskView>,
    pub links: Vec<Link>,
    /// For new sessions.
    pub chosen_machine: Machine,
    pub transcripts: HashMap<SessionId, Transcript>,
    pub screens: HashMap<TerminalId, Watched>,
    requests: requests::Requests,

    /// `None` is a session that will exist once something is sent to it.
    pub current: Option<SessionId>,
    pub focus: Focus,
    pub is_solo: bool,
    pub is_zoomed: bool,
    pub is_detailed: bool,
    seats: seat::Seats,
    pub list: SessionList,
    pub dialog: Option<Dialog>,
    /// Kept after leaving it, for the comments that are not sent yet.
    pub review: Option<review::Review>,
    pub copies: HashMap<Pane, CopyMode>,
    pub question_scroll: usize,
    pub toast: Option<Toast>,
    pub keys: keyboard::Keys,
    pub composer: composer::Composer,
    files: files::FileList,
    pointer: mouse::Pointer,
    /// The last text copied, for pasting without the system's clipboard.
    pub clipboard: String,

    pub has_focus: bool,
    pub speaks_kitty: bool,
    /// The terminal's own foreground and background, once it has said.
    colors: [Option<[u8; 3]>; 2],

    pub plan: Plan,
    is_settled: bool,
    pub shown: Shown,
    pub highlighter: Highlighter,
    pub damage: Damage,
    pub effects: VecDeque<Effect>,
    /// Set to leave: what to print afterwards.
    pub farewell: Option<Result<String>>,
}

impl App {
    pub fn new(paths: Paths, origin: Origin, opening: Opening, size: Size) -> Result<Self> {
        let look = Look::without_keys(&paths, &origin.env, Appearance::from_env(&origin.env))?;
        let (links, chosen_machine) = Link::all(&paths, &look.config);
        let mut app = Self {
            look,
            paths: paths.on(None),
            origin,
            now: event::now(),
            size,
            opening: None,
            options: Options::default(),
            defaults: None,
            offer: None,
            untrusted: None,
            trust_checked: None,
            files: Default::default(),
            fleet: BTreeMap::new(),
            missed: Vec::new(),
            links,
            chosen_machine,

            transcripts: HashMap::new(),
            screens: HashMap::new(),
            requests: Default::default(),
            current: None,
            focus: Focus::Pane,
            is_solo: false,
            is_zoomed: false,
            is_detailed: false,
            seats: Default::default(),
            list: SessionList::default(),
            dialog: None,
            review: None,
            copies: HashMap::new(),
            question_scroll: 0,
            toast: None,
            keys: Default::default(),
            composer: Default::default(),
            pointer: Default::default(),
            clipboard: String::new(),
            has_focus: true,
            speaks_kitty: false,
            colors: [None; 2],
            plan: Plan::default(),
            is_settled: false,
            shown: Shown::default(),
            highlighter: Highlighter::default(),
            damage: Damage::default(),
            effects: VecDeque::new(),
            farewell: None,
        };
        if let Opening::Terminal(id) = opening {
            let id = id.on(chosen_machine);
            anyhow::ensure!(!app.is_own_terminal(id), "{id} is the terminal that this runs in");
            (app.is_solo, app.focus) = (true, Focus::Live(id));
        } else {
            app.look.load_keys(&app.paths, &app.origin.env)?;
            if let Opening::Here(options) = &opening {
                app.options = options.clone();
            }
            app.opening = Some(opening);
            app.machines().for_each(|machine| app.subscribe(machine));
            crate::actions::greet(&mut app);
        }
        Ok(app)
    }

    pub fn need_keys(&mut self) {
        if let Err(error) = self.look.load_keys(&self.paths, &self.origin.env) {
            self.farewell = Some(Err(error));
        }
    }

    /// Nothing is drawn before this, so the first frame is the real one.
    pub fn is_ready(&self) -> bool {
        self.opening.is_none() && !(self.is_solo && self.screens.is_empty())
    }

    pub fn touch(&mut self) {
        (self.damage.is_everything, self.is_settled) = (true, false);
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
        self.touch();
    }

    /// Brings focus, geometry and subscriptions in line with whatever has changed.
    pub fn settle(&mut self) {
        if std::mem::replace(&mut self.is_settled, true) || self.opening.is_some() {
            return;
        }
        self.repair_focus();
        self.plan = Plan::of(self);
        let plan = &self.plan;
        self.screens.retain(|id, _| plan.slot(Pane::Terminal(*id)).is_some());
        self.follow_what_is_shown();
        self.refresh_offer();
        self.check_trust();
        self.is_settled = true;
    }

    pub fn tick(&mut self, now: Millis) {
        let is_new_second = std::mem::replace(&mut self.now, now) / 1000 != now / 1000;
        let has_expired = self.toast.take_if(|toast| toast.until.is_some_and(|until| until <= now)).is_some();
        if has_expired
            || (is_new_second && self.shown.is_ticking.get())
            || self.plan.expires_at.is_some_and(|at| at <= now)
        {
            self.touch();
        }
        self.requests.expire(now);
        if self.seats.save_at.is_some_and(|at| at <= now) {
            self.save_drafts();
        }
    }

    /// When something will change by itself. All clocks tick together, once a second.
    pub fn wake_at(&self) -> Option<Millis> {
        let clocks = self.shown.is_ticking.get().then_some((self.now / 1000 + 1) * 1000);
        let toast = self.toast.as_ref().and_then(|toast| toast.until);
        [clocks, toast, self.plan.expires_at, self.seats.save_at, self.requests.hold_deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    /// The time that clocks show, so that a redraw between ticks does not move them.
    pub fn clock_time(&self) -> Millis {
        self.now / 1000 * 1000
    }

    pub fn inform(&mut self, text: impl Into<String>) {
        self.toast = Some(Toast { text: text.into(), until: Some(self.now + TOAST_TIME) });
        self.touch();
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.toast = Some(Toast { text: text.into(), until: None });
        self.touch();
    }

    pub fn session(&self) -> Option<&SessionView> {
        self.fleet.get(&self.current?)
    }

    /// The session that commands act on: the selected one in the list, otherwise the open one.
    pub fn subject(&self) -> Option<&SessionView> {
        self.fleet.get(&if self.focus == Focus::Sessions { self.list.selected } else { self.current }?)
    }

    /// The requests of all sessions, oldest first.
    pub fn queue(&self) -> Vec<(&SessionView, &RequestView)> {
        let mut queue: Vec<_> =
            self.fleet.values().flat_map(|session| session.requests.iter().map(move |it| (session, it))).collect();
        queue.retain(|(_, request)| !request.is_offer());
        queue.sort_by_key(|(_, request)| (request.asked_at, request.id));
        queue
    }

    /// Opens a server of the session in the browser.
    pub fn open_port(&mut self, index: usize) {
        let Some((session, port)) = self.subject().and_then(|it| Some((it.id, it.ports.get(index)?.clone()))) else {
            return;
        };
        if session.machine() == HERE && self.paths.remote.is_none() {
            self.effects.push_back(Effect::OpenBrowser(port.url));
        } else {
            self.inform(format!("{} is on the session's own machine; `ssh -L` brings it here", port.url));
        }
    }

    /// Showing a terminal inside itself would never end.
    pub fn is_own_terminal(&self, id: TerminalId) -> bool {
        let is = |name: &str, value: &str| self.origin.env.get(name).is_some_and(|own| own == value);
        id.machine() == HERE
            && is("WS_TERMINAL", &id.to_string())
            && is("WS_STATE", &self.paths.state.to_string_lossy())
    }

    /// Lends `work` the transcript that is in view, with its height and a pen for its width.
    pub fn with_transcript<T>(&mut self, work: impl FnOnce(&mut Transcript, usize, &Pen) -> T) -> Option<T> {
        let agent = self.shown_agent()?;
        let mut transcript = self.transcripts.remove(&agent)?;
        let area = self.shown.transcript;
        let result = work(&mut transcript, area.height.into(), &self.pen(area.width));
        self.transcripts.insert(agent, transcript);
        self.load_earlier(agent);
        Some(result)
    }

    pub fn pen(&self, width: u16) -> Pen<'_> {
        Pen {
            theme: &self.look.theme,
            highlighter: &self.highlighter,
            width: width.into(),
            is_detailed: self.is_detailed,
            session: self.subject(),
            now: self.clock_time(),
            is_ticking: &self.shown.is_ticking,
        }
    }

    pub fn appearance(&self) -> Option<Appearance> {
        self.colors[1].map(Appearance::of).or_else(|| Appearance::from_env(&self.origin.env))
    }

    /// A file with a mistake in it leaves the look as it was. Tells whether all went well.
    pub fn reload_look(&mut self) -> bool {
        let loaded = Look::load(&self.paths, &self.origin.env, self.appearance());
        let result = loaded.map(|look| self.look = look).map_err(|error| self.complain(format!("{error:#}")));
        self.restyle();
        result.is_ok()
    }

    pub fn restyle(&mut self) {
        self.transcripts.values_mut().for_each(Transcript::forget_layout);
        self.touch();
    }

    /// The colours that programs in panes are drawn on.
    pub fn palette(&self) -> Palette {
        let (base, usual) = (self.look.theme.base, Palette::default());
        let rgb = |color| if let Some(ratatui::style::Color::Rgb(r, g, b)) = color { Some([r, g, b]) } else { None };
        Palette {
            foreground: rgb(base.fg).or(self.colors[0]).unwrap_or(usual.foreground),
            background: rgb(base.bg).or(self.colors[1]).unwrap_or(usual.background),
        }
    }

    /// A program gets its Esc quickly. The composer waits longer, since a mistake there interrupts an agent.
    pub fn escape_time(&self) -> Duration {
        let configured = self.look.config.escape_ms;
        Duration::from_millis(if self.keyboard().is_some() { configured / 2 } else { configured }.into())
    }

    pub fn extras(&self) -> Extras {
        let header = self.keyboard().and_then(|id| self.screens.get(&id)).map(|watched| &watched.screen.header);
        let parts = [header.map(|header| &*header.title), self.session().map(|session| &*session.name), Some("ws")];
        let own = if self.look.config.mouse { MouseMode::Drags } else { MouseMode::Off };
        Extras {
            title: parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · "),
            mouse: header.map(|header| header.mouse).filter(|asked| *asked > own).unwrap_or(own),
        }
    }

    pub fn detach(&mut self) {
        let (machine, words) = match (self.focus, self.current) {
            (Focus::Live(id), _) if self.is_solo => (id.machine(), format!(" term attach {id}")),
            (_, Some(id)) => (id.machine(), format!(" attach {id}")),
            (_, None) => (HERE, String::new()),
        };
        let host = if machine == HERE { String::new() } else { format!(" --host {}", self.link(machine).name()) };
        let way_back = format!("ws{host}{words}");
        self.farewell = Some(Ok(format!("[detached; `{way_back}` comes back]")));
    }
}
