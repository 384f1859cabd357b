//! Taking in what is typed into the composer or given to `ws send`.

use anyhow::{Result, ensure};
use ws_agent::event::{Event, Kind};
use ws_agent::ledger::Ledger;
use ws_agent::library;
use ws_agent::safety::policy::Policy;
use ws_agent::settings::Mode;
use ws_agent::tools::blocking;
use ws_agent::{EventId, SessionId};

use super::sessions::title;
use super::{Server, commands};
use crate::composer::Typed;
use crate::protocol::{MAX_MESSAGE_BYTES, Sent, Target};

/// Until its first message.
const UNNAMED: &str = "new session";

impl Server {
    pub(super) async fn send(&self, target: Target, text: Option<String>, unattended: bool) -> Result<Sent> {
        ensure!(text.as_ref().is_none_or(|text| text.len() <= MAX_MESSAGE_BYTES), "the message is longer than 8 MiB");
        let name = match text.as_deref().map(Typed::parse) {
            Some(Typed::Slash { name: "workflow", .. }) => {
                let session = self.queue(target, &text.unwrap_or_default()).await?.session;
                return Ok(Sent { session, after: EventId(0), notice: None, terminal: None, is_message: true });
            }
            Some(Typed::Message(text) | Typed::Shell { command: text, .. }) => text,
            _ => UNNAMED,
        };
        self.in_session(target, name, async |session| self.take_in(session, text.as_deref(), unattended).await).await
    }

    pub(super) async fn take_in(&self, session: SessionId, text: Option<&str>, unattended: bool) -> Result<Sent> {
        // Its first message has to wait for this, and other sessions' must not.
        self.await_worktree(session).await?;
        let in_order = self.sending.lock().await;
        let (_, Ledger { kind, outside, last_event, .. }) = self.standing(session)?;
        let mut sent = Sent { session, after: last_event, notice: None, terminal: None, is_message: false };
        let is_agents = |name: &str| {
            let is_offered = outside.offer.commands.iter().any(|(it, _)| it == name) || !outside.is_connected;
            matches!(kind, Kind::Acp(_)) && !commands::exists(name, &kind) && is_offered
        };
        let Some(text) = text else {
            matches!(kind, Kind::Acp(_)).then(|| self.state.lock().attend(session));
            return Ok(sent);
        };
        match Typed::parse(text) {
            Typed::Shell { command, shared } => {
                sent.terminal = Some(self.state.lock().run_for_person(session, command, shared)?)
            }
            Typed::Slash { name: "retry", .. } => {
                self.check_ready(session).await?;
                self.state.lock().retry(session, unattended)?;
            }

            Typed::Slash { name, argument } if name != "skill" && !is_agents(name) => {
                sent.notice = commands::run(self, session, name, argument, in_order).await?
            }
            _ if !unattended && self.state.lock().reply(session, text)? => {}
            _ => {
                let (text, attached) = self.prepare_message(session, text).await?;
                sent = self.deliver(session, text, attached, unattended)?;
            }
        }
        Ok(sent)
    }

    /// Refuses a message that could not be worked on, while the person still has it.
    pub(super) async fn check_ready(&self, session: SessionId) -> Result<Policy> {
        if self.standing(session)?.1.kind == Kind::Own {
            self.state.lock().model(session)?;
        }
        let policy = self.policy(session).await?;
        ensure!(policy.place.cwd.is_dir(), "the folder {} does not exist", policy.place.cwd.display());
        let lacks_check = policy.settings.mode == Mode::Objective && policy.settings.check.is_none();
        ensure!(!lacks_check, "an objective needs a check: --check CMD, or /objective CMD");
        Ok(policy)
    }

    fn deliver(&self, session: SessionId, text: String, attached: Vec<Event>, unattended: bool) -> Result<Sent> {
        let state = &mut *self.state.lock();
        let (after, is_unnamed) = state.ledger(session).map(|ledger| (ledger.last_event, ledger.name == UNNAMED))?;
        let renamed = is_unnamed.then(|| Event::Renamed { name: title(&text) });
        state.enqueue(session, text, attached, unattended)?;
        _ = state.record(session, renamed);
        Ok(Sent { session, after, notice: None, terminal: None, is_message: true })
    }

    /// A person's text as the agent gets it, with the files or the skill that it names.
    pub(super) async fn prepare_message(&self, session: SessionId, text: &str) -> Result<(String, Vec<Event>)> {
        let is_own = self.standing(session)?.1.kind == Kind::Own;
        let library = self.state.lock().library(session)?;
        let seen_files = self.paths.seen_files(self.standing(session)?.0, session);
        let (policy, text) = (self.check_ready(session).await?, text.to_owned());
        blocking(move || match Typed::parse(&text) {
            Typed::Slash { name: "skill", argument } => {
                let (name, rest) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
                ensure!(!name.is_empty(), "/skill needs a name; /skills lists them");
                let skill = library.load_skill(name, None)?.replace("$ARGUMENTS", rest.trim());
                let text = format!("Use the {name} skill. {}", rest.trim()).trim_end().to_owned();
                Ok(match is_own {
                    true => (text, vec![Event::Attached { name: name.into(), content: skill.into() }]),
                    false => (format!("{text}\n\n{skill}"), Vec::new()),
                })
            }
            _ if is_own => library::attachments(&text, &policy, library.home.as_deref(), &seen_files)
                .map(|attached| (text, attached)),
            _ => Ok((text, Vec::new())),
        })
        .await
    }
}
