//! `ws run`: one task with nobody at the keyboard.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Args;
use tokio::signal::unix::{SignalKind, signal};
use ws_agent::access::{AccessRequest, Urgency};
use ws_agent::event::{Answer, Event, Kind, Outcome, Question, Record, Stop};
use ws_agent::{CallKey, EventId};
use ws_mux::client::{Client, Disconnected};
use ws_mux::paths::Paths;
use ws_mux::protocol::{Message, Name, Request, Sent, Target};
use ws_pty::protocol::Exit;

use super::{SessionOptions, print, read_stdin, warn};

#[derive(Args)]
pub(super) struct Run {
    /// Read from standard input when left out
    pub task: Vec<String>,
    /// Go on with a session; without a task, try its last turn again
    #[arg(long, value_name = "SESSION")]
    pub resume: Option<Name>,
    /// Print each event as a line of JSON, instead of the answer
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub options: SessionOptions,
}

/// Follows the log until the work that was sent has ended.
struct Follower {
    sent: Sent,
    json: bool,
    cursor: EventId,
    has_seen_own: bool,
    /// Its questions wait for a person.
    is_workflow: bool,
    /// Set while our message is in the queue: a turn that ends then is somebody else's.
    queued: Option<EventId>,
    questions: HashMap<CallKey, Question>,
    requests: HashMap<EventId, AccessRequest>,
    answer: String,
}

impl Run {
    pub async fn execute(self, paths: &Paths) -> Result<ExitCode> {
        let mut text = self.task.join(" ");
        if text == "-" || (text.is_empty() && !std::io::stdin().is_terminal()) {
            text = read_stdin()?;
        }
        if text.is_empty() {
            ensure!(self.resume.is_some(), "give a task, as an argument or on standard input");
            text = "/retry".into();
        }
        let (origin, mut client) = (super::oversight::origin(paths)?, Client::connect(paths).await?);
        let target = match self.resume {
            None => Target::New(origin, self.options.into()),
            Some(session) => {
                client
                    .call::<()>(Request::Adopt {
                        session: session.clone(),
                        env: origin.env,
                        options: self.options.into(),
                    })
                    .await?;
                Target::Existing(session)
            }
        };
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let starts_work = !matches!(ws_mux::composer::Typed::parse(&text), ws_mux::composer::Typed::Slash { name, .. } if name != "retry");
        let sent: Sent = client.call(Request::Send { target, text: Some(text), unattended: true }).await?;
        if !starts_work && !sent.is_message {
            return sent.notice.map_or(Ok(()), |notice| print(&notice)).map(|()| ExitCode::SUCCESS);
        }
        let (session, cursor) = (sent.session, sent.after);
        let mut follower = Follower {
            sent,
            json: self.json,
            cursor,
            has_seen_own: false,
            is_workflow: false,
            queued: None,
            questions: HashMap::new(),
            requests: HashMap::new(),
            answer: String::new(),
        };
        loop {
            tokio::select! {
                ended = follower.follow(&mut client) => match ended {
                    Err(error) if error.is::<Disconnected>() => client.recover().await?,
                    ended => {
                        _ = client.call::<()>(Request::Visit { session, ssh_agent: None }).await;
                        return ended;
                    }
                },
                _ = interrupt.recv() => break,
                _ = terminate.recv() => break,
            }
        }
        client.call::<()>(Request::Interrupt { session: session.into() }).await?;
        bail!("interrupted; `ws run --resume {session}` goes on")
    }
}

impl Follower {
    async fn follow(&mut self, client: &mut Client) -> Result<ExitCode> {
        let session = self.sent.session;
        client.send(&Request::Follow { session, after: Some(self.cursor), sub_agents: true }).await?;
        client.send(&Request::Watch(session)).await?;
        loop {
            match client.next().await? {
                Message::Events { records, .. } => {
                    for record in records {
                        if let Some(code) = self.take(record)? {
                            return Ok(code);
                        }
                    }
                }
                Message::Fleet { changed, removed } => {
                    ensure!(!removed.contains(&session), "{session} was removed");
                    if let Some(error) = changed.into_iter().filter(|it| it.id == session).find_map(|it| it.store_error)
                    {
                        bail!(error);
                    }
                }
                _ => {}
            }
        }
    }

    fn take(&mut self, record: Record) -> Result<Option<ExitCode>> {
        let (session, is_first) = (self.sent.session, !self.has_seen_own);
        self.has_seen_own |= record.session == session;
        self.cursor = record.id;
        if self.json {
            print(&serde_json::to_string(&record)?)?;
        }
        match record.event {
            Event::Created { kind: Kind::Workflow, .. } => self.is_workflow = true,
            Event::Asked { question, .. }
            | Event::Paused { question }
            | Event::AccessAsked(AccessRequest { question, urgency: Urgency::Blocking, .. })
                if self.is_workflow =>
            {
                warn(&format!(
                    "{session} waits for `ws approve {session}` to {}: {}",
                    question.action, question.subject
                ))
            }
            Event::Asked { call, question } if question.choices.is_none() => _ = self.questions.insert(call, question),
            Event::Answered { call, answer: Answer::NobodyToAsk, .. } => {
                if let Some(Question { action, subject, .. }) = self.questions.remove(&call) {
                    warn(&format!(
                        "denied, with nobody to ask: {action}: {subject} (--permissions accept-all allows it)"
                    ));
                }
            }
            Event::AccessAsked(request) => _ = self.requests.insert(record.id, request),
            Event::AccessAnswered { request, answer: Some(Answer::NobodyToAsk), .. } => {
                if let Some(AccessRequest { question: Question { action, subject, rule, .. }, set_aside, .. }) =
                    self.requests.remove(&request)
                {
                    let way = match rule {
                        Some(setting) => format!(" ({setting} allows it)"),
                        None if !set_aside.is_empty() => " (`ws bin ls` has what was set aside)".into(),
                        None => String::new(),
                    };
                    warn(&format!(
                        "denied, with nobody to ask: {action}: {}{way}",
                        subject.split("\n\n").next().unwrap_or_default()
                    ));
                }
            }
            _ if record.session != session => {}
            Event::CommandEnded { terminal, exit, output, .. } if Some(terminal) == self.sent.terminal => {
                self.answer = output;
                return self.finish(exit == Some(Exit::Code(0)));
            }
            _ if self.sent.terminal.is_some() => {}
            Event::Queued { .. } if is_first => self.queued = Some(record.id),
            Event::Prompt { queued, .. } if Some(queued) == self.queued => self.queued = None,
            Event::Reply(reply) if reply.stop != Stop::Partial || !reply.text().is_empty() => {
                self.answer = reply.text()
            }
            Event::Notice { text } => warn(&text),
            Event::TurnEnded { outcome } if self.queued.is_none() => match outcome {
                Outcome::Done => return self.finish(true),
                Outcome::Interrupted => bail!("{session} was interrupted"),
                Outcome::Failed(reason) => {
                    bail!("{reason}\nYour message is kept: `ws run --resume {session}` tries again.")
                }
            },
            _ => {}
        }
        Ok(None)
    }

    fn finish(&self, has_succeeded: bool) -> Result<Option<ExitCode>> {
        if !self.json {
            print(&self.answer)?;
        }
        Ok(Some(if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }))
    }
}
