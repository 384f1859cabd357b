//! Commands that start, show, write to and remove one session.

use anyhow::Result;
use clap::Args;
use ws_api::session::{AgentView, GetSession, ListSessions, RemoveSession, SessionView};
use ws_api::{Name, NewSession, SessionId};
use ws_client::typed::{Attendance, Started};
use ws_client::{Client, Paths};
use ws_tui::app::Opening;
use ws_tui::{runtime, text};

use crate::options::SessionOptions;
use crate::stdio::{Format, print, print_if_any, table, warn};
use crate::{project, requests, rpc, term};

pub async fn attach(paths: &Paths, session: Option<Name>) -> Result<()> {
    let opening = match session {
        Some(session) => Opening::Session(session),
        None => Opening::Latest,
    };
    runtime::run(paths, opening).await
}

#[derive(Args)]
pub struct New {
    task: Vec<String>,
    #[command(flatten)]
    options: SessionOptions,
    #[command(flatten)]
    format: Format,
}

impl New {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let options = self.options.enter(paths)?;
        let mut client = rpc::connect(paths).await?;
        let id = project::start_here(&mut client, async |client| {
            if self.task.is_empty() {
                return Ok(client.call(NewSession::from(options)).await?.id);
            }
            Ok(client.send_typed(options.into(), &self.task.join(" "), Attendance::Attended).await?.session())
        })
        .await?;
        announce(&mut client, id, self.format).await
    }
}

/// Prints a session that has just been started, and warns if another one writes to the same files.
pub async fn announce(client: &mut Client, id: SessionId, format: Format) -> Result<()> {
    let asked = client.start(&GetSession { session: id.into() }).await?;
    let in_turn = ListSessions { cwd: Some(".".into()), in_turn: true, ..ListSessions::default() };
    let others = client.list_all(in_turn).await?.items;
    let session = client.finish::<GetSession>(asked).await?;
    let shares_files =
        |other: &&SessionView| other.id != id && other.project == session.project && other.is_writing_in_place();
    if session.is_writing_in_place()
        && let Some(other) = others.iter().find(shares_files)
    {
        warn(&format!("{} is already working in this project; --worktree would keep them apart", other.id));
    }
    if session.first_attempt.is_some() {
        let attempts = crate::attempts::beside(client, &session).await?;
        return format.print(&attempts, || attempts.iter().map(|it| it.id.to_string()).collect::<Vec<_>>().join("\n"));
    }
    format.print(&session, || id.to_string())
}

#[derive(Args)]
pub struct SendText {
    session: Name,
    #[arg(required = true, allow_hyphen_values = true)]
    text: Vec<String>,
}

impl SendText {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let mut client = rpc::connect(paths).await?;
        match client.send_typed(self.session.into(), &self.text.join(" "), Attendance::Attended).await? {
            Started::Command(result) => print_if_any(&result.text),
            Started::Message(_) | Started::Shell(_) => Ok(()),
        }
    }
}

#[derive(Args)]
pub struct Remove {
    session: Name,
    /// Also where its snapshots hold the only copy of something
    #[arg(long)]
    force: bool,
}

impl Remove {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let removed = rpc::call(paths, RemoveSession { session: self.session, force: self.force }).await?;
        for worktree in removed.kept_worktrees {
            print(&worktree.to_string())?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Show {
    session: Name,
    #[command(flatten)]
    format: Format,
}

impl Show {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let session = rpc::call(paths, GetSession { session: self.session }).await?;
        self.format.print(&session, || describe(&session))
    }
}

fn describe(session: &SessionView) -> String {
    let headings = ["AGENT", "NAME", "STATE", "IN", "OUT", "TIME", "TOOLS", "COST", "STATUS"];
    let mut parts = vec![
        format!("{}  {}  {}  {}", session.id, session.name, session.state, session.cwd.display()),
        table(headings, session.agents.iter().map(agent_row)),
    ];
    if let Some(error) = &session.store_error {
        parts.push(error.clone());
    }
    parts.extend(session.requests.iter().map(requests::describe));
    if !session.ports.is_empty() {
        parts.push(table(["PORT", "LINK"], session.ports.iter().map(|port| [port.port.to_string(), port.url.clone()])));
    }
    if !session.terminals.is_empty() {
        parts.push(term::listing(&session.terminals));
    }
    parts.join("\n\n")
}

fn agent_row(agent: &AgentView) -> [String; 9] {
    [
        agent.id.to_string(),
        agent.name.clone(),
        agent.state.to_string(),
        text::tokens(agent.input_tokens),
        text::tokens(agent.output_tokens),
        text::clock(agent.elapsed_ms),
        agent.tool_calls.to_string(),
        text::dollars(agent.cost_usd),
        agent.status.clone(),
    ]
}
