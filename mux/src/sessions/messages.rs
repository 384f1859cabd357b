//! Getting a person's text ready for an agent.

use std::time::Duration;

use anyhow::{Result, ensure};
use ws_agent::hooks::finish_skill;
use ws_agent::library::{self, Invoker};
use ws_agent::safety::policy::Policy;
use ws_agent::tools::blocking;
use ws_log::SessionId;
use ws_log::event::{AgentKind, Event};
use ws_log::settings::Mode;

use super::Sessions;
use crate::agents::Message;
use crate::core::narrowing;
use ws_api::composer::Typed;

impl Sessions {
    /// Refuses a message that could not be worked on, while the person still has it.
    pub async fn check_ready(&self, agent: SessionId) -> Result<Policy> {
        // The turn looks up a host name on a thread, and tokio panics when it cannot start one.
        ws_pty::shortage::on_thread(|| ()).await?;
        if self.core.kind(agent)? == AgentKind::Own {
            self.models.of_agent(agent)?;
        }
        let policy = self.sandboxes.policy(agent).await?;
        ensure!(policy.place.cwd.is_dir(), "the folder {} does not exist", policy.place.cwd.display());
        let lacks_check = policy.settings.mode == Mode::Objective && policy.settings.check.is_none();
        ensure!(!lacks_check, "an objective needs a check: --check CMD, or /objective CMD");
        // The message may hold a secret from a file that is newer than the last search.
        self.core.search_for_secrets(agent, Duration::ZERO).await;
        Ok(policy)
    }

    /// Attaches the files that a text names with `@`. It stays a message whatever it starts with.
    pub async fn prepare_message(&self, agent: SessionId, text: String) -> Result<Message> {
        let policy = self.check_ready(agent).await?;
        if self.core.kind(agent)? != AgentKind::Own {
            let text = self.within_senders_reach(agent, text, policy).await?;
            // An outside agent would take it for one of its own commands.
            let looks_like_command = !matches!(Typed::parse(text.trim_start()), Typed::Message(_));
            return Ok(Message::plain(if looks_like_command {
                format!("Message: {}", text.trim_start())
            } else {
                text
            }));
        }
        let home = self.core.library(agent)?.home;
        let seen_files = self.core.paths.seen_files(self.core.root_of(agent)?, agent);
        let project_only = narrowing::applies();
        let attaching = blocking(move || {
            let attached = library::attachments(&text, &policy, home.as_deref(), &seen_files, project_only)?;
            Ok(Message { text, attached })
        });
        let message = attaching.await?;
        self.submit_to_hooks(agent, &message.text).await?;
        Ok(message)
    }

    /// Keeps a text for an outside agent from naming files that its sender may not attach.
    pub async fn within_senders_reach(&self, agent: SessionId, text: String, policy: Policy) -> Result<String> {
        if !narrowing::applies() {
            return Ok(text);
        }
        let library = self.core.library(agent)?;
        blocking(move || Ok(library.escape_outside_mentions(&text, &policy))).await
    }

    /// `words` are a skill's name, and then what it is to be used for.
    pub async fn prepare_skill(&self, agent: SessionId, words: &str) -> Result<Message> {
        let policy = self.check_ready(agent).await?;
        let (name, purpose) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
        ensure!(!name.is_empty(), "/skill needs a name; /skills lists them");
        let is_own = self.core.kind(agent)? == AgentKind::Own;
        let library = self.core.library(agent)?;
        let wanted = name.to_owned();
        let words = purpose.trim().to_owned();
        let loaded = blocking(move || library.load_skill(&wanted, &words, Invoker::Person)).await?;
        if is_own {
            self.submit_to_hooks(agent, format!("/{name} {}", purpose.trim()).trim_end()).await?;
        }
        let skill = finish_skill(&*self.host(agent)?, loaded).await?;
        let text = format!("Use the {name} skill. {}", purpose.trim()).trim_end().to_owned();
        if !is_own {
            return Ok(Message::plain(self.within_senders_reach(agent, format!("{text}\n\n{skill}"), policy).await?));
        }
        Ok(Message { text, attached: vec![Event::Attached { name: name.into(), content: skill.into() }] })
    }
}
