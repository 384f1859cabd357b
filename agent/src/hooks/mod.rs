//! Running the own agent's hooks: programs that are told of an event as JSON, and may refuse it or add to it.
//!
//! A hook can only tighten. Nothing here can answer a request, and a call that a hook has rewritten is judged again.

mod call_view;
mod calls;
mod conversation;
pub(crate) mod outcome;
pub(crate) mod program;
mod skill_lines;
mod transcript;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use ws_log::event::Event;
use ws_log::settings::Permissions;
use ws_log::{CallKey, SessionId, clip, hook};
use ws_sys::paths::Canonical;
use ws_sys::shell::{Dialect, SYSTEM_SHELL};

use self::call_view::CallView;
pub(crate) use self::calls::HookedCall;
pub use self::conversation::{Compaction, EndReason};
use self::outcome::Outcome;
pub use self::skill_lines::finish_skill;
use crate::files::{self, blocking};
use crate::host::{Host, Writing, notice};
use crate::library::{Hook, HookEvent, HookOwner, Plugin};
use crate::safety::piped::Program;
use crate::safety::policy::Policy;

const MAX_NAME_CHARS: usize = 60;

/// Whose hooks they are.
#[derive(Clone, Default)]
pub struct Identity {
    pub session: SessionId,
    pub agent: SessionId,
    /// The session's own folder in `ws`'s state, whose `tmp` is the sandbox's.
    pub scratch: PathBuf,
}

/// An agent's hooks, as their files were when they were loaded.
#[derive(Default)]
pub struct Hooks {
    all: Vec<Hook>,
    identity: Identity,
}

/// One event, and the hooks that are to hear of it.
struct Firing<'a> {
    event: HookEvent,
    hooks: Vec<&'a Hook>,
    /// The event's own part of the input.
    fields: Value,
    authorship: Authorship,
}

/// Whose work it is when a hook changes the project's files.
#[derive(Clone, Copy)]
enum Authorship {
    /// A formatter's changes go with the agent's, in review and in a rollback.
    Agent(Option<CallKey>),
    Nobody,
}

/// A folder for the files that `ws` gives to hooks.
struct HookFolder {
    on_host: PathBuf,
    as_hook_sees_it: PathBuf,
}

fn describe(hook: &Hook) -> String {
    match &hook.owner {
        HookOwner::Plugin(name) => format!("The {} hook of the plugin {name}", hook.event),
        _ => format!("The {} hook `{}`", hook.event, clip(&hook.line(), MAX_NAME_CHARS)),
    }
}

/// Orders the copies of a hook by how surely they can refuse.
fn strictness(hook: &Hook) -> impl Ord + use<> {
    (!hook.is_background, hook.fails_closed, hook.timeout)
}

fn permission_mode(policy: &Policy) -> &'static str {
    match policy.settings.permissions {
        _ if policy.settings.is_read_only() => "plan",
        Permissions::AcceptAll => "bypassPermissions",
        Permissions::Auto => "acceptEdits",
        Permissions::Manual | Permissions::Plan => "default",
    }
}

impl Hooks {
    /// Loads them for `events` alone. The person is told of files that have mistakes or lack trust.
    pub async fn load(host: &dyn Host, identity: Identity, events: &'static [HookEvent]) -> Result<Self> {
        let library = host.library()?;
        let found = blocking(move || Ok(library.hooks_on(events))).await?;
        for problem in found.problems {
            notice(host, problem)?;
        }
        Ok(Self { all: found.hooks, identity })
    }

    fn has(&self, event: HookEvent) -> bool {
        self.all.iter().any(|hook| hook.event == event)
    }

    /// `names` are those that the event's subject goes by.
    fn matching(&self, event: HookEvent, names: &[&str]) -> Vec<&Hook> {
        let mut found: Vec<&Hook> = Vec::new();
        for hook in self.all.iter().filter(|hook| hook.event == event && hook.matches(names)) {
            // A project may have the same hook in two agents' files.
            let is_same = |other: &&mut &Hook| {
                let are_unconditional = other.condition.is_none() && hook.condition.is_none();
                are_unconditional && other.owner == hook.owner && other.line() == hook.line()
            };
            match found.iter_mut().find(is_same) {
                Some(copy) if strictness(hook) > strictness(copy) => *copy = hook,
                Some(_) => {}
                None => found.push(hook),
            }
        }
        found
    }

    /// Runs the hooks side by side, and tells the person what they have for them.
    async fn fire(&self, host: &dyn Host, firing: Firing<'_>) -> Result<Outcome> {
        let Firing { event, hooks, fields, authorship } = firing;
        if hooks.is_empty() {
            return Ok(Outcome::default());
        }
        let policy = host.policy().await?;
        let mut input = json!({
            "hook_event_name": event.to_string(),
            "session_id": self.identity.session.to_string(),
            "cwd": policy.place.cwd,
            "permission_mode": permission_mode(&policy),
        });
        if self.identity.agent != self.identity.session {
            input["agent_id"] = self.identity.agent.to_string().into();
            input["agent_type"] = conversation::agent_type(host).into();
        }
        for (key, value) in fields.as_object().into_iter().flatten() {
            input[key] = value.clone();
        }
        host.mask()?.apply(&mut input)?;
        let transcript = if transcript::is_wanted_at(event) { Some(transcript::lines(host).await?) } else { None };

        let writer = match authorship {
            Authorship::Agent(call) if !policy.settings.is_read_only() => Some(Writing { call, ..Writing::default() }),
            _ => None,
        };
        let writers_call = writer.as_ref().map(|writer| writer.call);
        if let Some(writer) = writer {
            host.begin_writing(writer).await?;
        }
        let runs = hooks.iter().map(|hook| self.run(host, hook, &policy, input.clone(), transcript.as_deref()));
        let results = futures_util::future::join_all(runs).await;
        let mut outcome = Outcome::default();
        if let Some(call) = writers_call {
            outcome.context.extend(host.end_writing(call, None).await);
        }
        for (hook, result) in hooks.iter().zip(results) {
            outcome.add(hook, result);
        }
        for text in outcome.messages.drain(..) {
            host.record(Event::Notice { text })?;
        }
        for text in outcome.failures.drain(..) {
            notice(host, text)?;
        }
        Ok(outcome)
    }

    /// Gives `None` for a hook that runs in the background.
    async fn run(
        &self,
        host: &dyn Host,
        hook: &Hook,
        policy: &Policy,
        mut input: Value,
        transcript: Option<&str>,
    ) -> Result<Option<program::Ended>> {
        let confining = Some(policy).filter(|_| hook.owner != HookOwner::Person);
        let hook_folder = self.hook_folder(confining)?;
        let transcript_name = format!("{}.jsonl", self.identity.agent);
        input["transcript_path"] = json!(hook_folder.as_hook_sees_it.join(&transcript_name));
        if hook.event == HookEvent::SubagentStop {
            input["agent_transcript_path"] = input["transcript_path"].clone();
        }
        if let Some(transcript) = transcript.map(str::to_owned) {
            let path = hook_folder.on_host.join(transcript_name);
            blocking(move || Ok(files::replace(&path, transcript)?)).await?;
        }
        let mut env = hook.variables.clone();
        if let HookOwner::Plugin(name) = &hook.owner {
            files::make_folder(&hook_folder.on_host.join(name))?;
            let data = hook_folder.as_hook_sees_it.join(name).display().to_string();
            env.extend(Plugin::DATA_VARIABLES.map(|variable| (variable.into(), data.clone())));
        }
        let argv = match &hook.arguments {
            None => Dialect::running(SYSTEM_SHELL, &hook.command),
            Some(arguments) => {
                let fill = |word: &String| {
                    env.iter().fold(word.clone(), |word, (name, value)| word.replace(&format!("${{{name}}}"), value))
                };
                [&hook.command].into_iter().chain(arguments).map(fill).collect()
            }
        };
        let program = Program { argv, cwd: policy.place.cwd.clone(), env, ..Program::default() };
        let started = host.start_program(program, confining).await?;
        let running = program::run_to_end(started, format!("{input}\n"), hook.timeout);
        if hook.is_background {
            tokio::spawn(running);
            return Ok(None);
        }
        running.await.map(Some)
    }

    /// A hook on the host gets a folder that no agent can write in.
    fn hook_folder(&self, policy: Option<&Policy>) -> Result<HookFolder> {
        std::fs::create_dir_all(&self.identity.scratch)?;
        let scratch = self.identity.scratch.canonical()?;
        let hook_folder = match policy.and_then(|policy| policy.confinement.as_ref()) {
            Some(confinement) => HookFolder {
                on_host: scratch.join("tmp/ws-hooks"),
                as_hook_sees_it: PathBuf::from(confinement.env.get("TMPDIR").map_or("/tmp", |it| it)).join("ws-hooks"),
            },
            None => HookFolder { on_host: scratch.join("hooks"), as_hook_sees_it: scratch.join("hooks") },
        };
        files::make_folder(&hook_folder.on_host)?;
        Ok(hook_folder)
    }
}

/// Has the model told what hooks added, before its next step.
fn tell_model(host: &dyn Host, outcome: &Outcome) -> Result<()> {
    for text in &outcome.context {
        host.record(Event::Hook(hook::Event::AddedContext { text: format!("A hook says: {text}") }))?;
    }
    Ok(())
}
