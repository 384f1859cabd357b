//! Running the `/commands` that act on a session. Their names, descriptions and scopes are in `ws_api::command`.

mod settings;

use anyhow::{Result, anyhow, bail, ensure};
use ws_api::command::{self, COMMANDS, CommandInfo, CommandResult, CommandView};
use ws_api::history::{PointKind, Rewind, RollBack};
use ws_api::message::Sent;
use ws_api::queue::Work;
use ws_api::request::Verdict;
use ws_api::{Error, ErrorCode, MAX_MESSAGE_BYTES, Scope, SessionId, TurnId};
use ws_log::event::{Event, Kind};
use ws_log::ledger::Ledger;

pub use self::settings::model;
use super::Server;
use super::approvals::Answered;
use super::sending::{Prepared, UNNAMED};
use super::sessions::title;
use crate::protocol::Target;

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
pub fn find(name: &str, kind: &Kind) -> Option<&'static CommandInfo> {
    command::find(name).filter(|command| !command.needs_own_agent || *kind == Kind::Own)
}

pub fn list(ledger: &Ledger) -> Vec<CommandView> {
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
pub async fn run_in(server: &Server, target: Target, invocation: Invocation<'_>) -> Result<CommandResult> {
    let Invocation { name, argument, .. } = invocation;
    ensure!(argument.len() <= MAX_MESSAGE_BYTES, "the command is longer than 8 MiB");
    // These make their own sessions, when their turn comes or at once.
    if name.eq_ignore_ascii_case("workflow") {
        return Ok(started(server.start_workflow(target, argument).await?));
    }
    if name.eq_ignore_ascii_case("queue") && !argument.is_empty() {
        let work = Work::parse(argument).map_err(|why| anyhow!(why))?;
        let task = server.queue(target, &work.as_typed()).await?;
        return Ok(said(task.session, format!("Queued as {}", task.id.unwrap_or_default())));
    }
    let run = async |session| {
        let in_order = server.await_place_in_line(session).await?;
        run(server, session, invocation, in_order).await
    };
    server.in_session(target, UNNAMED, run).await
}

/// `in_order` is held until the command has taken effect or has begun its slow work.
pub async fn run(
    server: &Server,
    session: SessionId,
    invocation: Invocation<'_>,
    in_order: impl Send,
) -> Result<CommandResult> {
    let Invocation { name, argument, unattended, by, .. } = invocation;
    let ledger = server.standing(session)?.1;
    let Some(command) = find(name, &ledger.kind) else {
        return pass_on(server, session, &ledger, invocation).await;
    };
    if let Some(text) = run_at_once(server, session, command.name, argument)? {
        return Ok(said(session, text));
    }
    match command.name {
        "skill" => {
            let message = server.prepare_skill(session, argument).await?;
            return Ok(started(server.deliver(session, message, unattended)?));
        }
        "retry" => {
            server.check_ready(session).await?;
            let mut state = server.state.lock();
            let after = state.ledger(session)?.last_event;
            state.retry(session, unattended)?;
            return Ok(started(Sent { session, turn: TurnId(state.ledger(session)?.last_event.0), after }));
        }
        "branch" => {
            let branch = server.state.lock().branch(session, argument)?;
            return Ok(said(branch, branch.to_string()));
        }
        _ => drop(in_order),
    }
    let text = match command.name {
        "always" => answer(server, session, argument, Verdict::Always, by).await?,
        "approve" => answer(server, session, argument, Verdict::Approve, by).await?,
        "context" => server.context(session).await?,
        "deny" => answer(server, session, argument, Verdict::Deny, by).await?,
        "everywhere" => answer(server, session, argument, Verdict::Everywhere, by).await?,
        "reload-mcp" => server.reload_mcp(session).await?,
        "review" => server.changes(session, false).await?.diff,
        "rewind" => rewind(server, session, argument).await?,
        "rollback" => {
            let RollBack { snapshot, undo, .. } =
                RollBack::parse(session.into(), argument).map_err(|why| anyhow!(why))?;
            server.rollback(session, snapshot, undo.into()).await?
        }
        "skills" => server.list_skills(session).await?,
        "snapshot" => server.snapshot(session, if argument.is_empty() { "by hand" } else { argument }).await?,
        "tools" => server.list_tools(session).await?,
        name => bail!("/{name} cannot be used here"),
    };
    Ok(said(session, text))
}

/// Gives what to tell the person, or `None` for a command that has to wait for something.
fn run_at_once(server: &Server, session: SessionId, name: &str, argument: &str) -> Result<Option<String>> {
    let state = &mut *server.state.lock();
    let text = match name {
        "compact" => state.compact(session, argument).map(|()| String::new())?,
        "env" => settings::environment(state, session, argument)?,
        "fast" => settings::fast(state, session, argument)?,
        "interrupt" => state.interrupt(session).map(|()| String::new())?,
        "mode" => settings::mode(state, session, argument)?,
        "model" => settings::model(state, session, argument)?,
        "objective" => settings::objective(state, session, argument)?,
        "permissions" => settings::permissions(state, session, argument)?,
        "ports" => {
            let ports = state.ports(state.agent(session)?.root);
            lines(ports.iter().map(|it| format!("{}  {}", it.port, it.url)), "No server listens in its sandbox")
        }
        "queue" if argument.is_empty() => {
            let open = state.tasks_where(|task| !task.state.is_over());
            let line = |task: &ws_log::task::Task| format!("{}  {}  {}", task.id, task.state, title(&task.order.text));
            lines(open.iter().map(|(_, task)| line(task)), "The queue is empty")
        }
        "reasoning" => settings::reasoning(state, session, argument)?,
        "rename" | "rename-session" => {
            ensure!(!argument.is_empty(), "/{name} needs a name");
            state.record(session, [Event::Renamed { name: title(argument) }]).map(|()| String::new())?
        }
        "requests" => {
            let waiting = state.approvals(&state.family(session)?);
            lines(waiting.iter().map(|it| format!("{}: {} {}", it.id, it.agent, it.words())), "Nothing is waiting")
        }
        "set" => settings::set(state, session, argument)?,
        "settings" | "status" => state.status(session)?,
        "stop" => state.halt(session).map(|_| String::new())?,
        "usage" => state.usage(session)?,
        "yolo" => settings::yolo(state, session)?,
        _ => return Ok(None),
    };
    Ok(Some(text))
}

fn lines(lines: impl Iterator<Item = String>, if_none: &str) -> String {
    lines.reduce(|all, line| all + "\n" + &line).unwrap_or(if_none.into())
}

/// An outside agent takes its own commands as messages. What it offers is not known before it runs.
async fn pass_on(
    server: &Server,
    session: SessionId,
    ledger: &Ledger,
    invocation: Invocation<'_>,
) -> Result<CommandResult> {
    let Invocation { name, argument, unattended, may_be_agents_own, .. } = invocation;
    let is_offered = !ledger.outside.is_connected || ledger.outside.offer.commands.iter().any(|(own, _)| own == name);
    if !matches!(ledger.kind, Kind::Acp(_)) || !is_offered {
        let names: Vec<_> = list(ledger).iter().map(|command| format!("/{}", command.name)).collect();
        let why = format!("this session has no command /{}; it has {}", title(name), names.join(", "));
        bail!(Error::new(ErrorCode::NotFound, why));
    }
    if !may_be_agents_own {
        bail!(Error::new(
            ErrorCode::Forbidden,
            format!("an outside agent's own command needs the {AGENTS_OWN_SCOPE} scope")
        ));
    }
    server.check_ready(session).await?;
    let message = Prepared { text: format!("/{name} {argument}").trim_end().into(), attached: Vec::new() };
    Ok(started(server.deliver(session, message, unattended)?))
}

async fn answer(server: &Server, session: SessionId, id: &str, verdict: Verdict, by: &str) -> Result<String> {
    let Answered { notice, carried_out } = server.state.lock().answer(session, settings::optional(id)?, verdict, by)?;
    if let Some(carried_out) = carried_out {
        carried_out.await;
    }
    Ok(notice.unwrap_or_default())
}

/// With no words, it lists where it could go.
async fn rewind(server: &Server, session: SessionId, words: &str) -> Result<String> {
    if !words.is_empty() {
        let Rewind { point, files, .. } = Rewind::parse(session.into(), words).map_err(|why| anyhow!(why))?;
        return server.rewind(session, point, files.map(Into::into)).await;
    }
    let mut text = String::from("/rewind ID [files] goes back to before a prompt, or to a tip:");
    for point in server.points(session).await? {
        match point.kind {
            PointKind::Prompt => text += &format!("\n{}  {}", point.id, title(&point.text)),
            PointKind::Tip => text += &format!("\n{}  tip: {}", point.id, title(&point.text)),
            PointKind::Snapshot => {}
        }
    }
    Ok(text)
}
