//! Commands about sessions.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use ws_agent::{EventId, SessionId};
use ws_mux::client::{Client, Disconnected};
use ws_mux::config::Config;
use ws_mux::paths::Paths;
use ws_mux::protocol::{KeptWorktree, Message, Name, Request, Sent, Target, Verdict};
use ws_mux::remote::Host;
use ws_mux::view::{Activity, AgentView, RequestView, SessionView};

use super::{Format, call, print, table, term};
use ws_tui::text;

/// As `timeout` gives.
const TIMED_OUT: u8 = 124;

pub fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or_else(|| "expected a number of seconds".into())
}

pub(super) async fn new(paths: &Paths, target: Target, text: Option<String>, format: Format) -> Result<()> {
    let mut client = Client::connect(paths).await?;
    let id = client.call::<Sent>(Request::Send { target, text, unattended: false }).await?.session;
    if let Some(rival) = client.call::<Option<SessionId>>(Request::Rival(id)).await? {
        super::warn(&format!("{rival} is already working in this project; --worktree would keep them apart"));
    }
    format.print(&client.call::<SessionView>(Request::Show { session: id.into() }).await?, || id.to_string())
}

pub async fn send(paths: &Paths, session: Name, text: String) -> Result<()> {
    let sent: Sent =
        call(paths, Request::Send { target: Target::Existing(session), text: Some(text), unattended: false }).await?;
    sent.notice.map_or(Ok(()), |notice| print(&notice))
}

pub async fn answer(paths: &Paths, session: Name, request: Option<EventId>, verdict: Verdict) -> Result<()> {
    let notice: Option<String> =
        call(paths, Request::Answer { session, request, verdict, from: "the command line".into() }).await?;
    notice.map_or(Ok(()), |notice| print(&notice))
}

pub async fn remove(paths: &Paths, session: Name, force: bool) -> Result<()> {
    let kept: Vec<KeptWorktree> = call(paths, Request::Remove { session, force }).await?;
    kept.iter().try_for_each(|worktree| print(&worktree.to_string()))
}

/// In full, since this is what gets approved.
pub fn describe(request @ question @ RequestView { id, agent, .. }: &RequestView) -> String {
    let pushes: String = question.pushes.iter().map(|push| format!("\n{}", push.description)).collect();
    let diff = question.diff.as_ref().map_or(String::new(), |diff| format!("\n{}", diff.hunks.trim_end()));
    let choices: String =
        (1..).zip(question.choices.iter().flatten()).map(|(number, it)| format!("\n{number}. {it}")).collect();
    format!("{id}: {agent} {}:\n{}{pushes}{diff}{choices}", request.wish(), question.subject)
}

/// Reads only the fields that every version has, so that it works on any server.
pub(super) async fn list(paths: &Paths, format: Format) -> Result<()> {
    let sessions: Vec<Value> = call(paths, Request::Sessions).await?;
    let row = |session: &Value| {
        ["id", "state", "name", "cwd"].map(|field| session[field].as_str().unwrap_or_default().to_owned())
    };
    format.print(&sessions, || table(["ID", "STATE", "NAME", "FOLDER"], sessions.iter().map(row)))
}

/// A host that cannot be reached is named, and the others are still listed.
pub(super) async fn list_everywhere(paths: &Paths, format: Format) -> Result<()> {
    let hosts = [None].into_iter().chain(Config::named_hosts(paths)?.into_iter().map(Some));
    let ask = |host: Option<Host>| {
        let paths = paths.on(host.clone());
        (host.map(|host| host.name), tokio::spawn(async move { call::<Vec<Value>>(&paths, Request::Sessions).await }))
    };
    let mut sessions = Vec::new();
    for (host, answer) in hosts.map(ask).collect::<Vec<_>>() {
        for mut session in answer.await?.inspect_err(|error| super::warn(&format!("{error:#}"))).unwrap_or_default() {
            session["host"] = json!(host);
            sessions.push(session);
        }
    }
    let row =
        |it: &Value| ["host", "id", "state", "name", "cwd"].map(|field| it[field].as_str().unwrap_or("-").to_owned());
    format.print(&sessions, || table(["HOST", "ID", "STATE", "NAME", "FOLDER"], sessions.iter().map(row)))
}

pub(super) async fn show(paths: &Paths, session: Name, format: Format) -> Result<()> {
    let session: SessionView = call(paths, Request::Show { session }).await?;
    let agent = |it: &AgentView| {
        let (input, output, time) =
            (text::tokens(it.input_tokens), text::tokens(it.output_tokens), text::clock(it.elapsed_ms));
        [
            it.id.to_string(),
            it.name.clone(),
            it.state.to_string(),
            input,
            output,
            time,
            it.tool_calls.to_string(),
            text::dollars(it.cost_usd),
            it.status.clone(),
        ]
    };
    format.print(&session, || {
        let mut parts = vec![
            format!("{}  {}  {}  {}", session.id, session.name, session.state, session.cwd.display()),
            table(
                ["AGENT", "NAME", "STATE", "IN", "OUT", "TIME", "TOOLS", "COST", "STATUS"],
                session.agents.iter().map(agent),
            ),
        ];
        parts.extend(session.store_error.clone());
        parts.extend(session.requests.iter().map(describe));
        let ports = session.ports.iter().map(|it| [it.port.to_string(), it.url.clone()]);
        parts.extend((!session.ports.is_empty()).then(|| table(["PORT", "LINK"], ports)));
        parts.extend((!session.terminals.is_empty()).then(|| term::listing(&session.terminals)));
        parts.join("\n\n")
    })
}

pub(super) async fn wait(paths: &Paths, session: Name, timeout: Option<Duration>, format: Format) -> Result<ExitCode> {
    let mut client = Client::connect(paths).await?;
    let SessionView { id, mut state, .. } = client.call(Request::Show { session }).await?;
    let settle = async {
        while state == Activity::Working {
            match next_state(&mut client, id).await {
                Err(error) if error.is::<Disconnected>() => client.recover().await?,
                settled => state = settled?,
            }
        }
        anyhow::Ok(())
    };
    let in_time = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), settle).await.ok().transpose()?;
    format.print(&json!({"id": id, "state": state}), || state.to_string())?;
    Ok(in_time.map_or(ExitCode::from(TIMED_OUT), |()| ExitCode::SUCCESS))
}

async fn next_state(client: &mut Client, id: SessionId) -> Result<Activity> {
    client.send(&Request::Watch(id)).await?;
    loop {
        if let Message::Fleet { changed, removed } = client.next().await? {
            if removed.contains(&id) {
                bail!("{id} was removed");
            }
            if let Some(session) = changed.iter().find(|session| session.id == id && session.state != Activity::Working)
            {
                return Ok(session.state);
            }
        }
    }
}
