//! Taking in a person's messages and shell lines.

use anyhow::{Context, Result, ensure};
use ws_agent::library;
use ws_agent::safety::policy::Policy;
use ws_agent::tools::blocking;
use ws_api::MAX_MESSAGE_BYTES;
use ws_api::composer::Typed;
use ws_api::message::Sent;
use ws_api::queue::{Work, WorkCommand};
use ws_log::event::{Event, Kind};
use ws_log::settings::Mode;
use ws_log::{EventId, SessionId, TerminalId, TurnId};

use super::Server;
use super::sessions::title;
use crate::protocol::Target;

/// What a session is called until its first message.
pub const UNNAMED: &str = "new session";

/// A message as the agent gets it.
pub struct Prepared {
    pub text: String,
    /// The files or the skill that go with it.
    pub attached: Vec<Event>,
}

impl Server {
    pub(super) async fn send_message(&self, target: Target, text: &str, unattended: bool) -> Result<Sent> {
        ensure!(text.len() <= MAX_MESSAGE_BYTES, "the message is longer than 8 MiB");
        let send = async |session| {
            let _in_order = self.await_place_in_line(session).await?;
            if !unattended && let Some(sent) = self.state.lock().reply(session, text)? {
                return Ok(sent);
            }
            let message = self.prepare_message(session, text).await?;
            self.deliver(session, message, unattended)
        };
        self.in_session(target, text, send).await
    }

    /// With `shared`, the agent gets the output.
    pub(super) async fn run_shell(&self, target: Target, command: &str, shared: bool) -> Result<TerminalId> {
        let run = async |session| {
            let _in_order = self.await_place_in_line(session).await?;
            self.state.lock().run_for_person(session, command, shared)
        };
        self.in_session(target, command, run).await
    }

    /// `words` are a name or a file, and then `KEY=VALUE` for each input.
    pub(super) async fn start_workflow(&self, target: Target, words: &str) -> Result<Sent> {
        let work = Work { text: words.into(), command: Some(WorkCommand::Workflow) };
        let task = self.queue(target, &work.as_typed()).await?;
        // A task has the number of the event that filed it.
        let turn = TurnId(task.id.context("the task is gone")?.0);
        Ok(Sent { session: task.session, turn, after: EventId(0) })
    }

    /// Starts an outside agent before its first message, so that it says what it offers.
    pub(super) fn warm_up(&self, session: SessionId) -> Result<()> {
        let mut state = self.state.lock();
        if matches!(state.ledger(session)?.kind, Kind::Acp(_)) {
            state.attend(session);
        }
        Ok(())
    }

    /// What is sent takes effect in the order in which it came, although each has checks to wait for.
    pub(super) async fn await_place_in_line(&self, session: SessionId) -> Result<impl Send> {
        // Its first message has to wait for this, and other sessions' must not.
        self.await_worktree(session).await?;
        Ok(self.sending.lock().await)
    }

    /// Refuses a message that could not be worked on, while the person still has it.
    pub(super) async fn check_ready(&self, session: SessionId) -> Result<Policy> {
        // The turn looks up a host name on a thread, and tokio panics when it cannot start one.
        ws_pty::shortage::on_thread(|| ()).await?;
        if self.standing(session)?.1.kind == Kind::Own {
            self.state.lock().model(session)?;
        }
        let policy = self.policy(session).await?;
        ensure!(policy.place.cwd.is_dir(), "the folder {} does not exist", policy.place.cwd.display());
        let lacks_check = policy.settings.mode == Mode::Objective && policy.settings.check.is_none();
        ensure!(!lacks_check, "an objective needs a check: --check CMD, or /objective CMD");
        Ok(policy)
    }

    pub(super) fn deliver(&self, session: SessionId, message: Prepared, unattended: bool) -> Result<Sent> {
        let state = &mut *self.state.lock();
        let after = state.ledger(session)?.last_event;
        let name = (state.ledger(session)?.name == UNNAMED).then(|| title(&message.text));
        state.enqueue(session, message.text, message.attached, unattended)?;
        let queued = state.ledger(session)?.queue.last().context("the message is gone")?.id;
        if let Some(name) = name
            && let Err(error) = state.record(session, [Event::Renamed { name }])
        {
            tracing::warn!(%session, "cannot name the session: {error:#}");
        }
        Ok(Sent { session, turn: TurnId(queued.0), after })
    }

    /// Adds the files that a person's text names. It stays a message whatever it starts with.
    pub(super) async fn prepare_message(&self, session: SessionId, text: &str) -> Result<Prepared> {
        let (root, ledger) = self.standing(session)?;
        let policy = self.check_ready(session).await?;
        if ledger.kind != Kind::Own {
            // An outside agent would take it for one of its own commands.
            let looks_like_command = !matches!(Typed::parse(text.trim_start()), Typed::Message(_));
            let text = if looks_like_command { format!("Message: {}", text.trim_start()) } else { text.into() };
            return Ok(Prepared { text, attached: Vec::new() });
        }
        let home = self.state.lock().library(session)?.home;
        let seen_files = self.paths.seen_files(root, session);
        let text = text.to_owned();
        blocking(move || {
            let attached = library::attachments(&text, &policy, home.as_deref(), &seen_files)?;
            Ok(Prepared { text, attached })
        })
        .await
    }

    /// `words` are a skill's name, and then what is for it.
    pub(super) async fn prepare_skill(&self, session: SessionId, words: &str) -> Result<Prepared> {
        let is_own = self.standing(session)?.1.kind == Kind::Own;
        let library = self.state.lock().library(session)?;
        self.check_ready(session).await?;
        let words = words.to_owned();
        blocking(move || {
            let (name, rest) = words.split_once(char::is_whitespace).unwrap_or((&words, ""));
            ensure!(!name.is_empty(), "/skill needs a name; /skills lists them");
            let skill = library.load_skill(name, None)?.replace("$ARGUMENTS", rest.trim());
            let text = format!("Use the {name} skill. {}", rest.trim()).trim_end().to_owned();
            if !is_own {
                return Ok(Prepared { text: format!("{text}\n\n{skill}"), attached: Vec::new() });
            }
            Ok(Prepared { text, attached: vec![Event::Attached { name: name.into(), content: skill.into() }] })
        })
        .await
    }

    /// A person's task, which is stored as [`Work::as_typed`] writes it.
    pub(super) async fn prepare_work(&self, session: SessionId, stored: &str) -> Result<Prepared> {
        match Typed::parse(stored) {
            Typed::Slash { name: "skill", argument } => self.prepare_skill(session, argument).await,
            _ => self.prepare_message(session, stored).await,
        }
    }
}
