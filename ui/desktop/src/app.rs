//! What the app does about each event.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::api::Start;
use crate::event::{Event, Events, Round};
use crate::following::{Follower, News};
use crate::notice::Notice;
use crate::pairing::{IfOff, Paired, Pairer};
use crate::session::{AlertRaised, Machine, Needing, Place};
use crate::system::{self, Notification, Notifications, StartAtLogin};
use crate::text;
use crate::tray::{Status, Tray};
use crate::view::Message;
use crate::window::{Memory, Window, Windows};

/// At login, the panel may start after the app.
const TRAY_PATIENCE: Duration = Duration::from_secs(10);
const MAX_NOTIFICATION_CHARS: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launch {
    Window,
    Tray,
}

pub struct App {
    folder: PathBuf,
    events: Events,
    here: Follower,
    hosts: BTreeMap<String, Follower>,
    is_connected: bool,
    needing: Needing,
    pairer: Pairer,
    /// It is `Leave`, except from when the person asks for the window until it has been paired.
    if_off: IfOff,
    window: Option<Window>,
    /// It is `None` while the window is open, and before the first one.
    memory: Option<Memory>,
    tray: Option<Tray>,
    notifications: Notifications,
    start_at_login: StartAtLogin,
    has_quit: bool,
}

impl App {
    pub fn new(folder: PathBuf, events: Events) -> Result<Self> {
        Ok(Self {
            folder,
            here: Follower::start(Machine::Here, Start::Now, events.clone()),
            hosts: BTreeMap::new(),
            is_connected: false,
            needing: Needing::default(),
            pairer: Pairer::start(events.clone()),
            if_off: IfOff::Leave,
            window: None,
            memory: None,
            tray: None,
            notifications: Notifications::new(events.clone()),
            start_at_login: StartAtLogin::new()?,
            has_quit: false,
            events,
        })
    }

    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    pub fn take(&mut self, event: Event, windows: &Windows) {
        for outcome in [self.handle(event, windows), self.update_tray()] {
            if let Err(error) = outcome {
                crate::warn(&error);
            }
        }
    }

    fn handle(&mut self, event: Event, windows: &Windows) -> Result<()> {
        match event {
            Event::Launched(launch) => self.launch(launch, windows)?,
            Event::TrayIsDue if self.is_in_tray() => {}
            Event::TrayIsDue => self.open(None, windows)?,
            Event::Open(route) => self.open(route, windows)?,
            Event::Close if self.is_in_tray() => {
                self.close_window();
                if self.is_connected {
                    self.pairer.unpair();
                }
            }
            // With no tray, nothing would show that the app still runs.
            Event::Close | Event::Quit => self.quit(),
            Event::ToggleStartAtLogin => self.toggle_start_at_login()?,
            Event::News(machine, news) => self.take_news(machine, news)?,
            Event::Hosts(names) => self.follow_hosts(names),
            Event::Paired(round, paired) => self.take_pairing(round, paired)?,
            Event::FromView(round, message) => self.take_message(round, message)?,
            Event::Title(round, title) => {
                if let Some(window) = self.window_in(round) {
                    window.set_title(&title);
                }
            }
        }
        Ok(())
    }

    fn launch(&mut self, launch: Launch, windows: &Windows) -> Result<()> {
        self.tray = Tray::new(&self.folder, &self.events).inspect_err(crate::warn).ok();
        if launch == Launch::Window {
            return self.open(None, windows);
        }
        let events = self.events.clone();
        thread::spawn(move || {
            thread::sleep(TRAY_PATIENCE);
            events.send(Event::TrayIsDue);
        });
        Ok(())
    }

    fn is_in_tray(&self) -> bool {
        self.tray.is_some() && system::has_tray()
    }

    fn update_tray(&mut self) -> Result<()> {
        let Some(tray) = &mut self.tray else { return Ok(()) };
        tray.show_start_at_login(self.start_at_login.is_on());
        tray.show(Status { is_connected: self.is_connected, needing: self.needing.clone() })
    }

    fn open(&mut self, route: Option<String>, windows: &Windows) -> Result<()> {
        if self.window.is_none() {
            let memory = self.memory.take().unwrap_or_else(|| Memory::new(&self.folder));
            self.window = Some(Window::open(windows, memory, self.events.clone())?);
        }
        if self.window.as_ref().is_some_and(|window| !window.has_page()) {
            self.bring_page_up(IfOff::TurnOnUnlessPublic)?;
        }
        let Some(window) = &mut self.window else { return Ok(()) };
        window.raise();
        route.map_or(Ok(()), |route| window.go_to(route))
    }

    /// The person wants the page, so what they stopped or turned off earlier is started again.
    fn bring_page_up(&mut self, if_off: IfOff) -> Result<()> {
        self.if_off = if_off;
        if !self.is_connected {
            self.here.start_server();
        }
        self.pair()
    }

    /// The old page goes first. It would keep sending its token to the port, which anyone can take while the server is away.
    fn pair(&mut self) -> Result<()> {
        let Some(window) = &mut self.window else { return Ok(()) };
        let round = window.wait_for_page()?;
        if self.is_connected {
            self.pairer.pair(round, self.if_off);
        }
        Ok(())
    }

    fn close_window(&mut self) {
        if let Some(window) = self.window.take() {
            self.memory = Some(window.close());
        }
    }

    fn quit(&mut self) {
        self.close_window();
        self.tray = None;
        if self.is_connected {
            self.pairer.unpair().wait();
        }
        self.has_quit = true;
    }

    /// The window, unless it has moved on since that round.
    fn window_in(&mut self, round: Round) -> Option<&mut Window> {
        self.window.as_mut().filter(|window| window.round() == round)
    }

    fn take_pairing(&mut self, round: Round, paired: Result<Paired>) -> Result<()> {
        let Some(window) = self.window_in(round) else { return Ok(()) };
        match paired {
            Ok(Paired::Page(page)) => window.show_page(&page)?,
            Ok(Paired::PageIsOff) => window.show_notice(Notice::PageIsOff)?,
            Err(error) => window.show_notice(Notice::NotPaired(format!("{error:#}")))?,
        }
        self.if_off = IfOff::Leave;
        Ok(())
    }

    fn take_message(&mut self, round: Round, message: Message) -> Result<()> {
        let starts_at_login = self.start_at_login.is_on();
        let Some(window) = self.window_in(round) else { return Ok(()) };
        match message {
            Message::Revoked => window.show_notice(Notice::Revoked),
            Message::Crashed => window.show_notice(Notice::Crashed),
            Message::AskStartAtLogin => window.tell_start_at_login(starts_at_login),
            Message::ToggleStartAtLogin => self.toggle_start_at_login(),
            Message::Lost => self.pair(),
            Message::Retry if window.shows(&Notice::PageIsOff) => self.bring_page_up(IfOff::TurnOn),
            Message::Retry => self.bring_page_up(IfOff::TurnOnUnlessPublic),
        }
    }

    fn toggle_start_at_login(&mut self) -> Result<()> {
        if let Err(error) = self.start_at_login.set(!self.start_at_login.is_on()) {
            let title = "Start at login has not changed".into();
            self.notifications.show(Notification { title, body: format!("{error:#}"), place: None });
            crate::warn(&error);
        }
        self.window.as_ref().map_or(Ok(()), |window| window.tell_start_at_login(self.start_at_login.is_on()))
    }

    fn follow_hosts(&mut self, names: Vec<String>) {
        for (name, _) in self.hosts.extract_if(.., |name, _| !names.contains(name)) {
            self.needing.forget(&Machine::Host(name));
        }
        for name in names {
            let follow = || Follower::start(Machine::Host(name.clone()), Start::UnlessStopped, self.events.clone());
            self.hosts.entry(name.clone()).or_insert_with(follow);
        }
    }

    fn take_news(&mut self, machine: Machine, news: News) -> Result<()> {
        if matches!(&machine, Machine::Host(name) if !self.hosts.contains_key(name)) {
            return Ok(());
        }
        let is_here = machine == Machine::Here;
        match news {
            News::Sessions(changed) => {
                for place in self.needing.update(&machine, changed) {
                    self.notifications.withdraw(place);
                }
            }
            News::Alert(raised) => self.notify(machine, raised),
            News::Connected if is_here => {
                self.is_connected = true;
                self.pair()?;
            }
            News::Lost => {
                for place in self.needing.forget(&machine) {
                    self.notifications.withdraw(place);
                }
                if is_here {
                    self.is_connected = false;
                    self.pair()?;
                }
            }
            News::Unreachable(why) if is_here => {
                if let Some(window) = &mut self.window {
                    window.show_notice(Notice::NoServer(why))?;
                }
            }
            // The page says how the hosts are.
            News::Connected | News::Unreachable(_) => {}
        }
        Ok(())
    }

    fn notify(&self, machine: Machine, AlertRaised { alert, wants_desktop }: AlertRaised) {
        let place = Place { machine, session: alert.session.clone() };
        if wants_desktop && !self.window.as_ref().is_some_and(|window| window.is_watching(&place)) {
            let title = alert.title(&place);
            let body = text::one_line(&alert.text, MAX_NOTIFICATION_CHARS);
            self.notifications.show(Notification { title, body, place: Some(place) });
        }
    }
}
