//! The screen's event loop: it feeds the [`App`], carries out its effects, and draws what changed.

mod programs;
mod server;
mod terminals;

use std::collections::VecDeque;
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::Instant;
use ws_agent::event;
use ws_mux::paths::Paths;
use ws_mux::protocol::{Origin, Request};
use ws_pty::screen::Screen;

use self::server::ServerLink;
use self::terminals::Watchers;
use crate::app::{App, Effect, HERE, News, Opening};
use crate::look::Look;
use crate::outer::decoder::{Decoder, Received};
use crate::outer::{self, Canvas, Display, Outer};
use crate::view;

/// Under load, full redraws are this far apart. The first few after a pause, and those after a key, are not held back.
const FRAME_GAP: Duration = Duration::from_millis(16);
const FRAME_BURST: u32 = 4;
const LOOK_CHECK_GAP: Duration = Duration::from_millis(300);
const HISTORY_TIMEOUT: Duration = Duration::from_secs(3);

struct Runtime {
    app: App,
    outer: Outer,
    servers: Vec<ServerLink>,
    watchers: Watchers,
    canvas: Canvas,
    display: Display,
    /// Input that waits for the app to know where it belongs.
    typed_ahead: VecDeque<Received>,
    look_stamp: (Instant, Vec<std::time::SystemTime>),
    next_frame: Instant,
}

pub async fn run(paths: &Paths, opening: Opening) -> Result<()> {
    let app = App::new(paths.clone(), Origin::here()?, opening, outer::size())?;
    let mut resized = signal(SignalKind::window_change())?;
    let mut endings =
        [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()].map(signal);
    let [Ok(terminate), Ok(hangup), Ok(interrupt), Ok(quit)] = &mut endings else {
        anyhow::bail!("cannot handle signals")
    };
    let (sender, mut news) = mpsc::channel(64);
    let mut runtime = Runtime {
        outer: Outer::take()?,
        servers: app.machines().map(|it| ServerLink::new(it, app.link(it).paths.clone(), sender.clone())).collect(),
        watchers: Watchers::new(sender),
        canvas: Canvas::default(),
        display: Display::new(&app.origin.env),
        typed_ahead: VecDeque::new(),
        look_stamp: (Instant::now(), Look::stamp(paths)),
        next_frame: Instant::now().checked_sub(FRAME_GAP * FRAME_BURST).unwrap_or_else(Instant::now),
        app,
    };
    let (mut decoder, mut buffer, mut escape_deadline) = (Decoder::default(), vec![0; 16 << 10], None);
    // A write fails only when the window is gone.
    while runtime.step().await.is_ok() && runtime.app.farewell.is_none() {
        let wake = runtime.wake_at().into_iter().chain(escape_deadline).min();
        tokio::select! {
            biased;
            read = runtime.outer.read(&mut buffer) => {
                let Ok(length @ 1..) = read else { break };
                runtime.typed_ahead.extend(decoder.feed(&buffer[..length]));
                escape_deadline = decoder.is_undecided().then(|| Instant::now() + runtime.app.escape_time());
            }
            _ = resized.recv() => {
                runtime.display.forget();
                runtime.app.resize(outer::size());
            }
            _ = terminate.recv() => break,
            _ = hangup.recv() => break,
            _ = interrupt.recv() => break,
            _ = quit.recv() => break,
            Some(first) = news.recv() => {
                runtime.app.now = event::now();
                std::iter::once(first).chain(std::iter::from_fn(|| news.try_recv().ok())).for_each(|it| runtime.app.hear(it));
            }
            () = tokio::time::sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
        }
        if escape_deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
            runtime.typed_ahead.extend(decoder.time_out());
        }
    }
    runtime.close(&mut news).await
}

impl Runtime {
    async fn step(&mut self) -> Result<()> {
        self.app.tick(event::now());
        let has_input = !self.typed_ahead.is_empty() && !self.app.is_holding_input();
        if has_input && (self.app.keyboard().is_none() || self.app.keys.is_prefixed) {
            self.reload_changed_look();
        }
        self.app.settle();
        while !self.app.is_holding_input()
            && self.app.farewell.is_none()
            && let Some(received) = self.typed_ahead.pop_front()
        {
            self.app.receive(received);
            self.perform().await?;
        }
        self.app.settle();
        self.perform().await?;
        self.watchers.update(&mut self.app);
        self.perform().await?;
        if self.app.damage.is_everything && !has_input && Instant::now() < self.next_frame {
            return Ok(());
        }
        self.draw()
    }

    fn draw(&mut self) -> Result<()> {
        if self.app.damage.is_everything && self.app.is_ready() {
            let now = Instant::now();
            self.next_frame = (self.next_frame + FRAME_GAP)
                .clamp(now.checked_sub(FRAME_GAP * FRAME_BURST).unwrap_or(now), now + FRAME_GAP);
        }
        match view::draw(&mut self.app, &mut self.canvas) {
            Some(rows) => Ok(outer::write(&self.display.present(&self.canvas, rows, self.app.extras()))?),
            None => Ok(()),
        }
    }

    fn wake_at(&self) -> Option<Instant> {
        let in_millis = |at: event::Millis| Instant::now() + Duration::from_millis((at - event::now()).max(0) as u64);
        let frame = (self.app.damage.is_everything || !self.app.effects.is_empty()).then_some(self.next_frame);
        self.app.wake_at().map(in_millis).into_iter().chain(frame).min()
    }

    /// Looking when a key is pressed costs nothing while nobody is there, or while they type in a terminal.
    fn reload_changed_look(&mut self) {
        if self.look_stamp.0.elapsed() >= LOOK_CHECK_GAP {
            let before = std::mem::replace(&mut self.look_stamp, (Instant::now(), Look::stamp(&self.app.paths)));
            if before.1 != self.look_stamp.1 {
                self.app.reload_look();
            }
        }
    }

    async fn perform(&mut self) -> Result<()> {
        while let Some(effect) = self.app.effects.pop_front() {
            match effect {
                Effect::Ask(id, machine, request) => self.servers[machine.0].send(id, *request, &mut self.app),
                Effect::Tell(terminal, request) => self.watchers.queue(terminal, request, &mut self.app),
                Effect::LoadHistory(id, then) if id.machine() != HERE => {
                    self.app.ask(Request::Scrollback(id), move |app, (history, screen): (String, Screen)| {
                        app.enter_copy_mode(id, BASE64_STANDARD.decode(history).unwrap_or_default(), &screen, then);
                    });
                    self.app.hold_input();
                }
                // The next key belongs to copy mode, so this is waited for here.
                Effect::LoadHistory(id, then) => {
                    let terminal = self.app.paths.terminal(id);
                    match tokio::time::timeout(HISTORY_TIMEOUT, terminal.snapshot()).await {
                        Ok(Ok(snapshot)) => {
                            self.app.enter_copy_mode(id, terminal.history(&snapshot), &snapshot.screen, then)
                        }
                        _ => self.app.complain(format!("{id} does not answer")),
                    }
                }
                Effect::Copy(text) => outer::write(&format!("\x1b]52;c;{}\x1b\\", BASE64_STANDARD.encode(text)))?,
                Effect::Bell => outer::write("\x07")?,
                Effect::Notify(title, text) => outer::write(&outer::notification(&title, &text, &self.app.origin.env))?,
                Effect::AskColors => outer::write(outer::ASK_COLORS)?,
                Effect::Redraw => self.display.forget(),
                Effect::OpenBrowser(url) => programs::open_browser(&url, &self.app.origin),
                Effect::PasteImage => match programs::paste_image(&self.app.paths).await {
                    Ok(path) => self.app.edit(|editor| editor.insert(&format!("{path} "))),
                    Err(error) => self.app.complain(format!("{error:#}")),
                },
                Effect::EditFile(path) => {
                    let edited = self.outer.lend(|| programs::edit_file(&path, &self.app.origin))?;
                    self.display.forget();
                    self.app.resize(outer::size());
                    edited.unwrap_or_else(|error| self.app.complain(format!("{error:#}")));
                }
                Effect::EditDraft(draft) => {
                    let edited = self.outer.lend(|| programs::edit_draft(&draft, &self.app.origin))?;
                    self.display.forget();
                    self.app.resize(outer::size());
                    self.app.take_edited_draft(edited);
                }
            }
        }
        Ok(())
    }

    /// Keys typed just before leaving arrive, and a message sent just before leaving is either stored or saved as a draft.
    async fn close(self, news: &mut mpsc::Receiver<News>) -> Result<()> {
        let Self { mut app, outer, mut servers, watchers, .. } = self;
        drop(outer);
        let answers = async {
            while app.awaits_replies()
                && let Some(news) = news.recv().await
            {
                app.hear(news);
                app.effects.drain(..).collect::<Vec<_>>().into_iter().for_each(|effect| {
                    if let Effect::Ask(id, machine, request) = effect {
                        servers[machine.0].send(id, *request, &mut app);
                    }
                });
            }
        };
        _ = tokio::time::timeout(Duration::from_secs(1), async { tokio::join!(watchers.close(), answers) }).await;
        app.abandon_requests();
        // Saving would bring back a state folder that the person has removed.
        let paths = &app.link(Default::default()).paths;
        if paths.remote.is_some() || paths.state.exists() {
            app.save_drafts();
        }
        if let Some(farewell) = app.farewell.transpose()? {
            _ = writeln!(std::io::stdout(), "{}", crate::text::harmless(&farewell));
        }
        Ok(())
    }
}
