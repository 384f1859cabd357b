//! `ws run`: one task with nobody at the keyboard.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use ws_api::message::{Sent, TurnState, TurnView};
use ws_api::request::Urgency;
use ws_api::session::{ConfigureSession, InterruptSession, MarkSeen, SessionView, UseVariables};
use ws_api::terminal::TerminalView;
use ws_api::transcript::{Item, ItemId, ItemKind, ListTranscript};
use ws_api::{EventId, Name, Options, Order, Paging, SessionId, Target, TerminalId};
use ws_client::follow::{Follower, News};
use ws_client::typed::{Attendance, Started};
use ws_client::{Client, Paths};
use ws_sys::signals::{Signal, Signals};

use crate::options::SessionOptions;
use crate::stdio::{Format, print, print_if_any, read_stdin, warn};
use crate::{project, rpc};

/// A command that has just started is nearly always among this many of the latest items.
const LATEST_ITEMS: u32 = 10;

#[derive(Args)]
pub struct Run {
    /// Read from standard input when left out
    pub task: Vec<String>,
    /// Go on with a session; without a task, try its last turn again
    #[arg(long, value_name = "SESSION")]
    resume: Option<Name>,
    /// Print each event as a line of JSON, instead of the answer
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: SessionOptions,
}

impl Run {
    pub fn of_task(task: String, options: SessionOptions) -> Self {
        Self { task: vec![task], resume: None, json: false, options }
    }

    /// Takes the first word of the task as the name of a skill.
    pub fn of_skill(mut self) -> Self {
        self.task.insert(0, "/skill".into());
        self
    }

    pub async fn execute(self, paths: &Paths) -> Result<ExitCode> {
        let text = self.text()?;
        let options = self.options.enter(paths)?;
        ensure!(options.attempts().len() == 1, "`ws run` follows one session; `ws new` starts several attempts");
        let mut client = rpc::connect(paths).await?;
        let (started, signals) = project::start_here(&mut client, async |client| {
            let target = match self.resume {
                Some(session) => resume(client, session, options).await?,
                None => options.into(),
            };
            let signals = listen_for_interrupt()?;
            Ok((client.send_typed(target, &text, Attendance::Unattended).await?, signals))
        })
        .await?;
        let format = Format { json: self.json };
        let progress = match started {
            Started::Message(sent) => Progress::of_turn(&sent, format),
            Started::Shell(terminal) => {
                let after = cursor_before(&mut client, &terminal).await?;
                Progress::new(Follower::of_command(&terminal, after), terminal.session, Some(terminal.id), format)
            }
            Started::Command(result) => match &result.sent {
                Some(sent) => Progress::of_turn(sent, format),
                None => {
                    print_if_any(&result.text)?;
                    return Ok(ExitCode::SUCCESS);
                }
            },
        };
        progress.follow(&mut client, signals).await
    }

    fn text(&self) -> Result<String> {
        let mut text = self.task.join(" ");
        if text == "-" || (text.is_empty() && !std::io::stdin().is_terminal()) {
            text = read_stdin()?;
        }
        if text.is_empty() {
            ensure!(self.resume.is_some(), "give a task, as an argument or on standard input");
            text = "/retry".into();
        }
        Ok(text)
    }
}

/// Call this before sending the work, so that no Ctrl+C can leave it running unseen.
pub fn listen_for_interrupt() -> Result<Signals> {
    Ok(Signals::listen(&[Signal::Interrupt, Signal::Terminate])?)
}

/// Gives a session this command's environment variables and options.
async fn resume(client: &mut Client, session: Name, options: Options) -> Result<Target> {
    ensure!(
        !options.wants_worktree() && options.agent.is_none(),
        "only a new session can be given a worktree or an agent"
    );
    let asked = client.start(&UseVariables { session: session.clone(), only_in_same_project: false }).await?;
    if options != Options::default() {
        client.call(ConfigureSession::new(session.clone(), options)).await?;
    }
    client.finish::<UseVariables>(asked).await?;
    Ok(session.into())
}

/// A cursor from just before a person's command began.
async fn cursor_before(client: &mut Client, terminal: &TerminalView) -> Result<EventId> {
    let mut paging = Paging::first(LATEST_ITEMS);
    loop {
        let latest = ListTranscript { session: terminal.session.into(), order: Order::NewestFirst, paging };
        let page = client.call_until_answered(latest).await?;
        if let Some(item) = page.items.iter().find(|item| item.terminal == Some(terminal.id)) {
            return Ok(EventId(item.id.event.0 - 1));
        }
        let next = page.next.with_context(|| format!("{} is not in the conversation", terminal.id))?;
        paging = Paging { after: Some(next), limit: None };
    }
}

/// Reports on a turn or a command until it ends.
pub struct Progress {
    follower: Follower,
    session: SessionId,
    /// This is the terminal of a `!cmd`, where that is what was sent.
    terminal: Option<TerminalId>,
    command_output: String,
    format: Format,
    last_warned: Option<ItemId>,
    warned_requests: BTreeSet<EventId>,
}

impl Progress {
    pub fn of_turn(sent: &Sent, format: Format) -> Self {
        Self::new(Follower::of_turn(sent), sent.session, None, format)
    }

    fn new(follower: Follower, session: SessionId, terminal: Option<TerminalId>, format: Format) -> Self {
        Self {
            follower: if format.json { follower.with_events() } else { follower },
            session,
            terminal,
            command_output: String::new(),
            format,
            last_warned: None,
            warned_requests: BTreeSet::new(),
        }
    }

    /// One of `signals` interrupts the work.
    pub async fn follow(mut self, client: &mut Client, mut signals: Signals) -> Result<ExitCode> {
        let session = self.session;
        tokio::select! {
            ended = self.report_until_end(client) => ended,
            _ = signals.next() => {
                client.call(InterruptSession { session: session.into() }).await?;
                bail!("interrupted; `ws run --resume {session}` goes on")
            }
        }
    }

    async fn report_until_end(&mut self, client: &mut Client) -> Result<ExitCode> {
        let ending = loop {
            match self.follower.next(client).await? {
                News::Items(items) => {
                    for item in items {
                        self.take_item(item);
                    }
                }
                News::Events(events) => {
                    for event in events {
                        print(&serde_json::to_string(&event)?)?;
                    }
                }
                News::Session(session) => self.take_session(*session)?,
                News::Draft(_) => {}
                News::TurnEnded(turn) => break self.end_turn(turn),
                News::CommandEnded(terminal) => break self.end_command(&terminal),
            }
        };
        // The work is done whatever becomes of this, and at worst `ws away` mentions it.
        if let Err(error) = client.call(MarkSeen { session: Some(self.session.into()) }).await {
            tracing::debug!(code = ?ws_client::error_code(&error), "cannot mark the session as seen");
        }
        ending
    }

    fn take_item(&mut self, item: Item) {
        if self.terminal.is_some() && item.terminal == self.terminal {
            self.command_output = item.text;
            return;
        }
        let is_warning = match item.kind {
            ItemKind::Denial => true,
            ItemKind::Notice => item.agent == self.session && self.terminal.is_none(),
            _ => false,
        };
        if is_warning && Some(item.id) > self.last_warned {
            self.last_warned = Some(item.id);
            warn(&item.text);
        }
    }

    fn take_session(&mut self, session: SessionView) -> Result<()> {
        if let Some(error) = session.store_error {
            bail!(error);
        }
        // Only a workflow's requests wait for a person here. All others are denied at once.
        if !session.is_workflow {
            return Ok(());
        }
        let id = session.id;
        for request in session.requests {
            let is_blocking = matches!(request.urgency, None | Some(Urgency::Blocking));
            if is_blocking && self.warned_requests.insert(request.id) {
                warn(&format!("{id} waits for `ws approve {id}` to {}: {}", request.action, request.subject));
            }
        }
        Ok(())
    }

    fn end_turn(&self, turn: TurnView) -> Result<ExitCode> {
        let session = self.session;
        if turn.state == TurnState::Failed {
            let reason = turn.error.unwrap_or_default();
            bail!("{reason}\nYour message is kept: `ws run --resume {session}` tries again.");
        }
        ensure!(turn.state == TurnState::Done, "{session} was interrupted");
        if !self.format.json {
            print(&turn.answer)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn end_command(&self, terminal: &TerminalView) -> Result<ExitCode> {
        if !self.format.json {
            print(&self.command_output)?;
        }
        Ok(if terminal.exit_code == Some(0) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
