//! The window, and what is in it. It exists only while it is open, so the tray alone needs no web view.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;
use tao::dpi::{LogicalSize, Size};
use tao::event_loop::EventLoopWindowTarget;
use tao::window::{Icon, WindowBuilder};
use wry::{WebContext, WebView};

use crate::event::{Event, Events, Round};
use crate::icon;
use crate::notice::Notice;
use crate::pairing::Page;
use crate::session::Place;
use crate::system;
use crate::view::Frame;

const FIRST_SIZE: LogicalSize<f64> = LogicalSize::new(1200.0, 780.0);
const SMALLEST_SIZE: LogicalSize<f64> = LogicalSize::new(360.0, 420.0);

pub type Windows = EventLoopWindowTarget<Event>;

/// What a closed window leaves for the next one.
pub struct Memory {
    storage: WebContext,
    size: Size,
    /// The fragment of the page's address.
    route: String,
    round: Round,
}

impl Memory {
    pub fn new(folder: &Path) -> Self {
        let storage = WebContext::new(Some(folder.join("view")));
        Self { storage, size: FIRST_SIZE.into(), route: "/".into(), round: Round::default() }
    }
}

pub struct Window {
    /// It comes before `native`, so that it is dropped first.
    view: Option<WebView>,
    /// It is `None` while the view has the page.
    notice: Option<Notice>,
    native: tao::window::Window,
    memory: Memory,
    events: Events,
}

impl Window {
    pub fn open(windows: &Windows, memory: Memory, events: Events) -> Result<Self> {
        let builder = WindowBuilder::new()
            .with_title("ws")
            .with_inner_size(memory.size)
            .with_min_inner_size(SMALLEST_SIZE)
            .with_window_icon(Some(Icon::from_rgba(icon::logo(), icon::SIDE, icon::SIDE)?));
        let native = builder.build(windows).context("cannot open a window")?;
        Ok(Self { view: None, notice: None, native, memory, events })
    }

    pub fn close(mut self) -> Memory {
        self.clear();
        self.memory.size = self.native.inner_size().into();
        self.memory
    }

    pub fn round(&self) -> Round {
        self.memory.round
    }

    pub fn has_page(&self) -> bool {
        self.page().is_some()
    }

    pub fn shows(&self, notice: &Notice) -> bool {
        self.notice.as_ref() == Some(notice)
    }

    pub fn raise(&self) {
        system::raise(&self.native);
    }

    pub fn set_title(&self, title: &str) {
        self.native.set_title(if title.is_empty() { "ws" } else { title });
    }

    /// Whether the person is looking at that session.
    pub fn is_watching(&self, place: &Place) -> bool {
        self.native.is_focused() && self.current_route().is_some_and(|route| place.is_shown_by(&route))
    }

    /// Goes there now, or as soon as there is a page.
    pub fn go_to(&mut self, route: String) -> Result<()> {
        self.memory.route = route;
        self.run_in_page(&format!("location.hash = {}", json!(self.memory.route)))
    }

    pub fn tell_start_at_login(&self, is_on: bool) -> Result<()> {
        self.run_in_page(&format!("dispatchEvent(new CustomEvent('start-at-login', {{ detail: {is_on} }}))"))
    }

    /// Leaves the window with no page, and starts a round in which one can be paired.
    pub fn wait_for_page(&mut self) -> Result<Round> {
        if self.notice == Some(Notice::Connecting) {
            self.memory.round = self.memory.round.next();
        }
        self.show_notice(Notice::Connecting)?;
        Ok(self.round())
    }

    pub fn show_notice(&mut self, notice: Notice) -> Result<()> {
        if self.notice.as_ref() != Some(&notice) {
            self.clear();
            self.view = Some(self.frame().show_notice(&notice)?);
            self.notice = Some(notice);
        }
        Ok(())
    }

    pub fn show_page(&mut self, page: &Page) -> Result<()> {
        self.clear();
        let route = self.memory.route.clone();
        self.view = Some(self.frame().show_page(page, &route)?);
        Ok(())
    }

    fn clear(&mut self) {
        if let Some(route) = self.current_route() {
            self.memory.route = route;
        }
        self.view = None;
        self.notice = None;
        self.memory.round = self.memory.round.next();
    }

    fn frame(&mut self) -> Frame<'_> {
        let Memory { storage, round, .. } = &mut self.memory;
        Frame { window: &self.native, storage, events: &self.events, round: *round }
    }

    fn page(&self) -> Option<&WebView> {
        self.view.as_ref().filter(|_| self.notice.is_none())
    }

    fn current_route(&self) -> Option<String> {
        Some(self.page()?.url().ok()?.split_once('#')?.1.into())
    }

    fn run_in_page(&self, script: &str) -> Result<()> {
        if let Some(page) = self.page() {
            page.evaluate_script(script)?;
        }
        Ok(())
    }
}
