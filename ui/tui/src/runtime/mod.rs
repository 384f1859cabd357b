//! The screen's event loop: it feeds the [`App`], carries out its effects, and draws what changed.

mod programs;
mod server;
mod terminals;

use std::collections::VecDeque;
use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::sync::mpsc;
use tokio::time::Instant;
use ws_api::{Env, TerminalId};
use ws_client::{Origin, Paths};
use ws_sys::signals::{Signal, Signals};

use self::server::ServerConnection;
use self::terminals::Watchers;
use crate::app::{App, CopyStart, Effect, Opening, Update};
use crate::look::Look;
use crate::outer::decoder::{Decoder, Received};
use crate::outer::{self, Canvas, Display, Outer};
use crate::{text, view};

/// Under load, full redraws are this far apart. The first few after a pause, and those after a key, are not held back.
const FRAME_GAP: Duration = Duration::from_millis(16);
const FRAME_BURST: u32 = 4;
/// For this long after a key, the screen polls for its echo, since waking from sleep is a sixth of an echo's time.
const ECHO_WAIT: Duration = Duration::from_micros(1500);
const CONFIG_CHECK_GAP: Duration = Duration::from_millis(300);
const SCROLLBACK_TIMEOUT: Duration = Duration::from_secs(3);
const CLOSING_TIMEOUT: Duration = Duration::from_secs(1);

struct Runtime {
    app: App,
    outer: Outer,
    servers: Vec<ServerConnection>,
    watchers: Watchers,
    canvas: Canvas,
    display: Display,
    /// Input that waits for the app to know where it belongs.
    typed_ahead: VecDeque<Received>,
    /// When the config, keymaps and themes were last changed, as of `config_checked_at`.
    config_stamp: Vec<SystemTime>,
    config_checked_at: Instant,
    next_frame: Instant,
    /// A key has just gone to a terminal, and nothing has come since.
    polls_until: Option<Instant>,
}

pub async fn run(paths: &Paths, opening: Opening) -> Result<()> {
    let app = App::new(paths.clone(), Origin::here()?, opening, outer::size())?;
    let mut signals =
        Signals::listen(&[Signal::ENDINGS, &[Signal::Resize]].concat()).context("cannot handle signals")?;
    let (sender, mut updates) = mpsc::channel(64);
    let connect = |machine| ServerConnection::new(machine, app.server(machine).paths.clone(), sender.clone());
    let mut runtime = Runtime {
        outer: Outer::take()?,
        servers: app.machines().map(connect).collect(),
        watchers: Watchers::new(sender),
        canvas: Canvas::default(),
        display: Display::new(&app.origin.env),
        typed_ahead: VecDeque::new(),
        config_stamp: Look::stamp(paths),
        config_checked_at: Instant::now(),
        next_frame: start_of_burst(Instant::now()),
        polls_until: None,
        app,
    };
    let mut decoder = Decoder::default();
    let mut buffer = vec![0; 16 << 10];
    let mut escape_deadline: Option<Instant> = None;
    loop {
        if let Err(error) = runtime.step().await {
            tracing::debug!(%error, "the window has gone");
            break;
        }
        if runtime.app.exit_message.is_some() {
            break;
        }
        let wake_at = [runtime.wake_at(), escape_deadline].into_iter().flatten().min();
        let polls_until = runtime.polls_until.take();
        tokio::select! {
            biased;
            read = runtime.outer.read(&mut buffer) => {
                let Ok(length @ 1..) = read else { break };
                runtime.typed_ahead.extend(decoder.feed(&buffer[..length]));
                escape_deadline = decoder.is_undecided().then(|| Instant::now() + runtime.app.escape_time());
            }
            signal = signals.next() => {
                if signal != Signal::Resize {
                    break;
                }
                runtime.redraw_at_new_size();
            }
            Some(first) = updates.recv() => {
                runtime.app.now = ws_api::now();
                runtime.app.apply(first);
                while let Ok(update) = updates.try_recv() {
                    runtime.app.apply(update);
                }
            }
            () = stay_awake_until(polls_until.unwrap_or_else(Instant::now)), if polls_until.is_some() => {}
            () = tokio::time::sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
        }
        if escape_deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
            runtime.typed_ahead.extend(decoder.time_out());
        }
    }
    runtime.close(&mut updates).await
}

async fn stay_awake_until(deadline: Instant) {
    while Instant::now() < deadline {
        // The keeper may have been woken on this very processor.
        std::thread::yield_now();
        tokio::task::yield_now().await;
    }
}

/// With the next frame due at this time, a whole burst of frames can be drawn at once.
fn start_of_burst(now: Instant) -> Instant {
    now.checked_sub(FRAME_GAP * FRAME_BURST).unwrap_or(now)
}

impl Runtime {
    fn has_input(&self) -> bool {
        self.app.exit_message.is_none() && self.typed_ahead.front().is_some_and(|next| self.app.is_ready_for(next))
    }

    /// This fails only when the window cannot be written to.
    async fn step(&mut self) -> Result<()> {
        self.app.tick(ws_api::now());
        self.app.settle();
        let had_input = self.has_input();
        if had_input && (self.app.keyboard().is_none() || self.app.keys.is_prefixed) {
            self.reload_changed_config();
        }
        while self.has_input()
            && let Some(received) = self.typed_ahead.pop_front()
        {
            self.app.receive(received);
            self.app.settle();
            self.perform_effects().await?;
        }
        self.app.settle();
        self.perform_effects().await?;
        if self.watchers.update(&mut self.app) {
            // This lets the requests go out, so that keepers work while the screen is drawn.
            tokio::task::yield_now().await;
            // On a busy machine, polling would take the processor from the very program that has to answer.
            if had_input && ws_sys::load::has_spare_processor() {
                self.polls_until = Some(Instant::now() + ECHO_WAIT);
            }
        }
        self.perform_effects().await?;
        if self.app.damage.is_everything && !had_input && Instant::now() < self.next_frame {
            return Ok(());
        }
        self.draw()
    }

    fn draw(&mut self) -> Result<()> {
        if self.app.damage.is_everything && self.app.is_ready() {
            let now = Instant::now();
            self.next_frame = (self.next_frame + FRAME_GAP).clamp(start_of_burst(now), now + FRAME_GAP);
        }
        if let Some(rows) = view::draw(&mut self.app, &mut self.canvas) {
            outer::write(&self.display.present(&self.canvas, rows, self.app.window_state()))?;
        }
        Ok(())
    }

    fn wake_at(&self) -> Option<Instant> {
        let to_instant = |at| Instant::now() + Duration::from_millis(i64::max(at - ws_api::now(), 0) as u64);
        let has_work = self.app.damage.is_everything || !self.app.effects.is_empty() || self.has_input();
        [self.app.wake_at().map(to_instant), has_work.then_some(self.next_frame)].into_iter().flatten().min()
    }

    fn redraw_at_new_size(&mut self) {
        self.display.forget();
        self.app.resize(outer::size());
    }

    /// Looking when a key is pressed costs nothing while nobody is there, or while they type in a terminal.
    fn reload_changed_config(&mut self) {
        if self.config_checked_at.elapsed() < CONFIG_CHECK_GAP {
            return;
        }
        self.config_checked_at = Instant::now();
        let stamp = Look::stamp(&self.app.paths);
        if stamp != self.config_stamp {
            self.config_stamp = stamp;
            self.app.reload_config();
        }
    }

    async fn perform_effects(&mut self) -> Result<()> {
        while let Some(effect) = self.app.effects.pop_front() {
            match effect {
                Effect::Call(machine, outgoing) => self.servers[machine.0].send(outgoing, &mut self.app),
                Effect::TellKeeper(terminal, request) => self.watchers.queue(terminal, request, &mut self.app),
                // The next key belongs to copy mode, so this is waited for here.
                Effect::LoadScrollback(terminal, start) => self.load_scrollback(terminal, start).await,
                Effect::Copy(text) => outer::write(&format!("\x1b]52;c;{}\x1b\\", BASE64_STANDARD.encode(text)))?,
                Effect::Bell => outer::write("\x07")?,
                Effect::NotifyDesktop { title, text } => {
                    outer::write(&outer::notification(&title, &text, &self.app.origin.env))?;
                }
                Effect::AskColors => outer::write(outer::ASK_COLORS)?,
                Effect::Redraw => self.display.forget(),
                Effect::OpenBrowser(url) => programs::open_browser(&url, &self.app.origin.env),
                Effect::PasteImage => match programs::paste_image(&self.app.paths).await {
                    Ok(path) => self.app.edit(|editor| editor.insert(&format!("{path} "))),
                    Err(error) => self.app.show_error(format!("{error:#}")),
                },
                Effect::EditFile(path) => {
                    if let Err(error) = self.lend_terminal(|env| programs::edit_file(&path, None, env))? {
                        self.app.show_error(format!("{error:#}"));
                    }
                }
                Effect::EditFileAt { path, line } => {
                    match self.lend_terminal(|env| programs::edit_file(&path, Some(line), env))? {
                        Ok(()) => crate::actions::reload_review(&mut self.app),
                        Err(error) => self.app.show_error(format!("{error:#}")),
                    }
                }
                Effect::EditDraft(draft) => {
                    let edited = self.lend_terminal(|env| programs::edit_draft(&draft, env))?;
                    self.app.take_edited_draft(edited);
                }
            }
        }
        Ok(())
    }

    fn lend_terminal<T>(&mut self, program: impl FnOnce(&Env) -> T) -> Result<T> {
        let result = self.outer.lend(|| program(&self.app.origin.env))?;
        self.redraw_at_new_size();
        Ok(result)
    }

    async fn load_scrollback(&mut self, id: TerminalId, start: CopyStart) {
        let terminal = self.app.paths.terminal(id);
        match tokio::time::timeout(SCROLLBACK_TIMEOUT, terminal.snapshot()).await {
            Ok(Ok(snapshot)) => self.app.enter_copy_mode(id, terminal.history(&snapshot), &snapshot.screen, start),
            _ => self.app.show_error(format!("{id} does not answer")),
        }
    }

    /// Keys typed just before leaving arrive, and a message sent just before leaving is either stored or saved as a draft.
    async fn close(self, updates: &mut mpsc::Receiver<Update>) -> Result<()> {
        let Self { mut app, outer, mut servers, watchers, .. } = self;
        drop(outer);
        let replies = async {
            while app.awaits_replies()
                && let Some(update) = updates.recv().await
            {
                app.apply(update);
                while let Some(effect) = app.effects.pop_front() {
                    if let Effect::Call(machine, outgoing) = effect {
                        servers[machine.0].send(outgoing, &mut app);
                    }
                }
            }
        };
        if tokio::time::timeout(CLOSING_TIMEOUT, async { tokio::join!(watchers.close(), replies) }).await.is_err() {
            tracing::debug!("closing without the last replies");
        }
        app.abandon_calls();
        // Saving would bring back a state folder that the person has removed.
        if app.paths.state.exists() {
            app.save_drafts();
        }
        if let Some(message) = app.exit_message.transpose()?
            && let Err(error) = writeln!(std::io::stdout(), "{}", text::harmless(&message))
        {
            tracing::debug!(%error, "the window has gone");
        }
        Ok(())
    }
}
