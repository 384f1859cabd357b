//! Running the `/commands` that act on a session. Their names, descriptions and scopes are in `ws_api::command`.

mod handover;
mod mcp;
mod settings;
pub mod skills;

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use ws_api::command::{self, COMMANDS, CommandInfo, CommandResult, CommandView};
use ws_api::history::{PointKind, Rewind, RollBack};
use ws_api::message::Sent;
use ws_api::queue::Work;
use ws_api::request::Verdict;
use ws_api::{Error, ErrorCode, MAX_MESSAGE_BYTES, Scope, SessionId, TurnId};
use ws_log::event::AgentKind;
use ws_log::ledger::Ledger;

pub use self::settings::choose_model;
use crate::access::open_requests;
use crate::agents::{Audience, Message};
use crate::changes::Whose;
use crate::core::{AgentTask, title};
use crate::sessions::Target;
use crate::sessions::UNNAMED;
use crate::subjects::Subjects;

/// ws cannot know what an outside agent's own command does, and some change its permissions.
pub const AGENTS_OWN_SCOPE: Scope = Scope::Admin;

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub name: &'a str,
    pub argument: &'a str,
    /// Nobody will answer the requests of a turn that it starts.
    pub unattended: bool,
    /// Where it comes from, for the audit.
    pub by: &'a str,
    /// Whoever runs it may use an outside agent's own commands.
    pub may_be_agents_own: bool,
}

/// One of ws's own commands, if an agent of this kind has it.
pub fn find(name: &str, kind: &AgentKind) -> Option<&'static CommandInfo> {
    command::find(name).filter(|command| !command.needs_own_agent || *kind == AgentKind::Own)
}

pub async fn list(subjects: &Subjects, agent: SessionId) -> Result<Vec<CommandView>> {
    let mut views = subjects.core.read(agent, built_in)?;
    if subjects.core.kind(agent)? == AgentKind::Own {
        views.extend(skills::list(subjects.core.library(agent)?).await?);
        views.extend(skills::prompts(subjects, agent)?);
    }
    Ok(views)
}

/// Those of `ws`, and those that an outside agent offers.
fn built_in(ledger: &Ledger) -> Vec<CommandView> {
    let own = COMMANDS.iter().filter(|command| find(command.name, &ledger.kind).is_some());
    let mut views: Vec<_> = own.map(CommandInfo::view).collect();
    for (name, description) in &ledger.outside.offer.commands {
        if find(name, &ledger.kind).is_none() {
            views.push(CommandView {
                name: name.clone(),
                description: description.clone(),
                argument: "[WORDS]".into(),
                scope: AGENTS_OWN_SCOPE,
                is_agents_own: true,
                is_skill: false,
            });
        }
    }
    views
}

fn said(session: SessionId, text: impl Into<String>) -> CommandResult {
    CommandResult { session, text: text.into(), sent: None }
}

fn started(sent: Sent) -> CommandResult {
    CommandResult { session: sent.session, text: String::new(), sent: Some(sent) }
}

/// Makes a session for the command where `target` asks for one.
pub async fn run_in(subjects: &Subjects, target: Target, invocation: Invocation<'_>) -> Result<CommandResult> {
    let Invocation { name, argument, .. } = invocation;
    ensure!(argument.len() <= MAX_MESSAGE_BYTES, "the command is longer than 8 MiB");
    // These make their own sessions, when their turn comes or at once.
    if name.eq_ignore_ascii_case("workflow") {
        return Ok(started(subjects.queue.start_workflow(target, argument).await?));
    }
    if name.eq_ignore_ascii_case("queue") && !argument.is_empty() {
        let work = Work::parse(argument).map_err(|why| anyhow!(why))?;
        let task = subjects.queue.add(target, &work.as_typed()).await?;
        return Ok(said(task.session, format!("Queued as {}", task.id.unwrap_or_default())));
    }
    let run = async |session| {
        let in_order = subjects.sessions.await_place_in_line(session).await?;
        run(subjects, session, invocation, in_order).await
    };
    subjects.sessions.in_session(target, UNNAMED, run).await
}

/// `in_order` is held until the command has taken effect or has begun its slow work.
pub async fn run(
    subjects: &Subjects,
    session: SessionId,
    invocation: Invocation<'_>,
    in_order: impl Send,
) -> Result<CommandResult> {
    let Invocation { name, argument, unattended, by, .. } = invocation;
    let ledger = subjects.core.read(session, Ledger::clone)?;
    let audience = Audience::from_unattended(unattended);
    let Some(command) = find(name, &ledger.kind) else {
        if ledger.kind == AgentKind::Own
            && let Some(sent) = skills::run(subjects, session, invocation, in_order).await?
        {
            return Ok(started(sent));
        }
        return pass_on(subjects, session, &ledger, invocation).await;
    };
    if let Some(text) = run_at_once(subjects, session, command.name, argument)? {
        return Ok(said(session, text));
    }
    match command.name {
        "skill" => {
            let lead = subjects.core.lead_of(session);
            ensure!(!subjects.core.is_seated(lead), "an agent in a terminal has its own skills; use them there");
            let message = subjects.sessions.prepare_skill(session, argument).await?;
            return Ok(started(subjects.sessions.deliver(session, message, audience)?));
        }
        "init" => {
            let text = format!("{}\n{argument}", include_str!("init.md")).trim_end().to_owned();
            let message = subjects.sessions.prepare_message(session, text).await?;
            return Ok(started(subjects.sessions.deliver(session, message, audience)?));
        }
        "clear" => return Ok(said(session, subjects.sessions.clear(session).await?)),
        "retry" => {
            subjects.sessions.check_ready(session).await?;
            let last_event = || subjects.core.read(session, |ledger| ledger.last_event);
            let after = last_event()?;
            subjects.agents.retry(session, audience)?;
            return Ok(started(Sent { session, turn: TurnId(last_event()?.0), after }));
        }
        "branch" => {
            let branch = subjects.sessions.branch(session, argument).await?;
            return Ok(said(branch, branch.to_string()));
        }
        "handover" => {
            let next = handover::hand_over(subjects, session, argument, audience).await?;
            return Ok(said(next, next.to_string()));
        }
        "reopen" => return Ok(said(session, subjects.sessions.reopen(session).await?)),
        "switch" => {
            let next = subjects.sessions.switch_face(session).await?;
            return Ok(said(next, if next == session { String::new() } else { next.to_string() }));
        }
        _ => drop(in_order),
    }
    let text = match command.name {
        "always" => answer(subjects, session, argument, Verdict::Always, by).await?,
        "approve" => answer(subjects, session, argument, Verdict::Approve, by).await?,
        "archive" => subjects.sessions.archive(subjects.core.root_of(session)?, argument).await?,
        "check" => subjects.sessions.check_attempts(session, argument).await?,
        "checks" => subjects.pull_requests.report(session).await?,
        "context" => subjects.reports.context(session).await?,
        "deny" => answer(subjects, session, argument, Verdict::Deny, by).await?,
        "everywhere" => answer(subjects, session, argument, Verdict::Everywhere, by).await?,
        "fix" => return Ok(started(subjects.pull_requests.fix(session, argument).await?)),
        "keep" => subjects.sessions.keep_attempt(session).await?,
        "move" => {
            let home = subjects.core.env(session)?.get("HOME").cloned().unwrap_or_default();
            let folder = argument.strip_prefix("~/").map_or(argument.into(), |rest| Path::new(&home).join(rest));
            subjects.sessions.move_project(session, &folder).await?
        }
        "resolve" => return Ok(started(subjects.pull_requests.resolve(session).await?)),
        "run" => subjects.changes.run(session, argument).await?,
        "mcp" => return mcp::run(subjects, session, argument, audience).await,
        "reload-mcp" => mcp::reload(subjects, session).await?,
        "diff" | "review" => subjects.changes.review(session, Whose::Own).await?.patch,
        "rewind" => rewind(subjects, session, argument).await?,
        "rollback" => {
            let RollBack { snapshot, undo, .. } =
                RollBack::parse(session.into(), argument).map_err(|why| anyhow!(why))?;
            subjects.changes.rollback(session, snapshot, undo.into()).await?
        }
        "settings" | "status" => subjects.reports.status(session).await?,
        "skills" => subjects.reports.skills(session).await?,
        "snapshot" => {
            subjects.changes.snapshot(session, if argument.is_empty() { "by hand" } else { argument }).await?
        }
        "tools" => subjects.reports.tools(session).await?,
        "undo" => subjects.changes.rollback(session, None, Default::default()).await?,
        name => bail!("/{name} cannot be used here"),
    };
    Ok(said(session, text))
}

/// Gives what to tell the person, or `None` for a command that has to wait for something.
fn run_at_once(subjects: &Subjects, session: SessionId, name: &str, argument: &str) -> Result<Option<String>> {
    let text = match name {
        "compact" => subjects.sessions.compact(session, argument).map(|()| String::new())?,
        "env" => settings::environment(subjects, session, argument)?,
        "fast" => settings::fast(subjects, session, argument)?,
        "follow-up" => subjects.pull_requests.choose_follow_up(session, argument)?,
        "interrupt" => subjects.agents.interrupt(session).map(|()| String::new())?,
        "mode" => settings::mode(subjects, session, argument)?,
        "model" => settings::model(subjects, session, argument)?,
        "objective" => settings::objective(subjects, session, argument)?,
        "permissions" => settings::permissions(subjects, session, argument)?,
        "ports" => {
            let ports = subjects.sandboxes.ports(subjects.core.root_of(session)?);
            lines(ports.iter().map(|it| format!("{}  {}", it.port, it.url)), "No server listens in its sandbox")
        }
        "queue" if argument.is_empty() => {
            let open = subjects.core.open_tasks(|_| true);
            let line = |AgentTask { task, .. }: &AgentTask| {
                format!("{}  {}  {}", task.id, task.state, title(&task.order.text))
            };
            lines(open.iter().map(line), "The queue is empty")
        }
        "reasoning" => settings::reasoning(subjects, session, argument)?,
        "rename" | "rename-session" => {
            ensure!(!argument.is_empty(), "/{name} needs a name");
            subjects.sessions.rename(session, &title(argument)).map(|()| String::new())?
        }
        "requests" => {
            let waiting = open_requests(&subjects.core, &subjects.core.family(session)?);
            lines(waiting.iter().map(|it| format!("{}: {} {}", it.id, it.agent, it.words())), "Nothing is waiting")
        }
        "set" => settings::set(subjects, session, argument)?,
        "stop" => subjects.agents.stop(session).map(|_| String::new())?,
        "cost" | "usage" => subjects.reports.usage(session)?,
        "yolo" => settings::yolo(subjects, session)?,
        _ => return Ok(None),
    };
    Ok(Some(text))
}

fn lines(lines: impl Iterator<Item = String>, if_none: &str) -> String {
    lines.reduce(|all, line| all + "\n" + &line).unwrap_or(if_none.into())
}

/// An outside agent takes its own commands as messages. What it offers is not known before it runs.
async fn pass_on(
    subjects: &Subjects,
    session: SessionId,
    ledger: &Ledger,
    invocation: Invocation<'_>,
) -> Result<CommandResult> {
    let Invocation { name, argument, unattended, may_be_agents_own, .. } = invocation;
    let is_offered = !ledger.outside.is_connected || ledger.outside.offer.commands.iter().any(|(own, _)| own == name);
    if !matches!(ledger.kind, AgentKind::Acp(_)) || !is_offered {
        let names: Vec<_> = built_in(ledger).iter().map(|command| format!("/{}", command.name)).collect();
        let why = format!("this session has no command /{}; it has {}", title(name), names.join(", "));
        bail!(Error::new(ErrorCode::NotFound, why));
    }
    if !may_be_agents_own {
        bail!(Error::new(
            ErrorCode::Forbidden,
            format!("an outside agent's own command needs the {AGENTS_OWN_SCOPE} scope")
        ));
    }
    subjects.sessions.check_ready(session).await?;
    let message = Message::plain(format!("/{name} {argument}").trim_end().into());
    Ok(started(subjects.sessions.deliver(session, message, Audience::from_unattended(unattended))?))
}

async fn answer(subjects: &Subjects, session: SessionId, id: &str, verdict: Verdict, by: &str) -> Result<String> {
    let answered = subjects.agents.answer(session, settings::optional(id)?, verdict, by)?;
    Ok(answered.finish().await.unwrap_or_default())
}

/// With no words, it lists where it could go.
async fn rewind(subjects: &Subjects, session: SessionId, words: &str) -> Result<String> {
    if !words.is_empty() {
        let Rewind { point, files, .. } = Rewind::parse(session.into(), words).map_err(|why| anyhow!(why))?;
        return subjects.sessions.rewind(session, point, files.map(Into::into)).await;
    }
    let mut text = String::from("/rewind ID [files] goes back to before a prompt, or to a tip:");
    for point in subjects.sessions.points(session).await? {
        match point.kind {
            PointKind::Prompt => text += &format!("\n{}  {}", point.id, title(&point.text)),
            PointKind::Tip => text += &format!("\n{}  tip: {}", point.id, title(&point.text)),
            PointKind::Snapshot => {}
        }
    }
    Ok(text)
}
