//! The methods that write to an agent, wait for it, and answer it.

use anyhow::{Result, anyhow};
use ws_api::command::{self, CommandResult, CommandView, ListCommands, RunCommand};
use ws_api::history::Rewind;
use ws_api::message::{SendMessage, Sent, TurnState, TurnView, WaitForTurn};
use ws_api::queue::{TaskState, Work};
use ws_api::request::{AnswerRequest, ListRequests, ReplyToRequest, RequestView, Verdict};
use ws_api::table::Handle;
use ws_api::{Done, Error, ErrorCode, EventId, Name, Page, Report, Scope, SessionId, TaskId, TurnId};
use ws_log::event::{Outcome, Record};
use ws_log::ledger::Ledger;

use super::{Context, timeout};
use crate::access::{OpenRequest, open_requests};
use crate::agents::Audience;
use crate::commands::{self, AGENTS_OWN_SCOPE, Invocation};
use crate::reports::turn::{self, TurnEnd};
use crate::rpc::errors::invalid;
use crate::rpc::paging;
use crate::sessions::{Target, library_at};

impl Handle<SendMessage> for Context {
    async fn handle(&self, params: SendMessage) -> Result<Sent> {
        let mut target = self.target(params.session)?;
        if let Target::Existing(agent) = &mut target {
            // A question in words is answered by the next message, whoever else is at work in the session.
            let question = self.subjects.agents.oldest_question(*agent)?.filter(|_| !params.unattended);
            if let Some(request) = &question {
                self.require_for_reply(request)?;
            } else if !params.to_main_agent {
                *agent = self.subjects.core.lead_of(*agent);
            }
            self.require_to_write_to(*agent)?;
        }
        self.subjects.sessions.send_message(target, &params.text, Audience::from_unattended(params.unattended)).await
    }
}

impl Handle<WaitForTurn> for Context {
    async fn handle(&self, params: WaitForTurn) -> Result<TurnView> {
        let patience = timeout(params.timeout_seconds)?;
        let unknown = || Error::new(ErrorCode::NotFound, format!("no turn is called {}", params.turn));
        let cause = self.subjects.core.store().event(EventId(params.turn.0))?.ok_or_else(unknown)?;
        let agent = cause.session;
        // It is asked once outside the time limit, so that a limit of 0 still tells of a turn that is over.
        let mut ended = self.end_of(&cause).await?;
        if ended.is_none()
            && let Ok(waited) = tokio::time::timeout(patience, self.await_end_of(&cause)).await
        {
            ended = Some(waited?);
        }
        self.subjects.core.fresh_mask(agent).await?;
        self.turn_view(params.turn, agent, ended)
    }
}

impl Context {
    async fn end_of(&self, cause: &Record) -> Result<Option<TurnEnd>> {
        let ledger = self.subjects.core.read(cause.session, Ledger::clone)?;
        // A task that is cancelled in the queue never gets a turn.
        let is_cancelled = ledger
            .tasks
            .iter()
            .any(|task| task.id == TaskId(cause.id.0) && task.state == TaskState::Cancelled && task.attempts == 0);
        if is_cancelled {
            return Ok(Some(TurnEnd {
                event: ledger.last_event,
                outcome: Outcome::Interrupted,
                answer: String::new(),
            }));
        }
        if ledger.last_turn_end().is_none_or(|ended_by| ended_by < cause.id) {
            return Ok(None);
        }
        let cause = cause.clone();
        self.subjects.core.reader.read(move |store| turn::end_of(store, &cause)).await
    }

    async fn await_end_of(&self, cause: &Record) -> Result<TurnEnd> {
        let agent = cause.session;
        let mut ledger = self.subjects.core.agent(agent)?.watch_ledger();
        let endings = |ledger: &Ledger| (ledger.last_turn_end(), ledger.open_tasks().count());
        loop {
            let seen = endings(&ledger.borrow());
            if let Some(end) = self.end_of(cause).await? {
                return Ok(end);
            }
            if ledger.wait_for(|now| endings(now) != seen).await.is_err() {
                return Err(Error::new(ErrorCode::NotFound, format!("{agent} was removed")).into());
            }
        }
    }

    fn turn_view(&self, id: TurnId, agent: SessionId, ended: Option<TurnEnd>) -> Result<TurnView> {
        let core = &self.subjects.core;
        let mut view = TurnView {
            id,
            session: agent,
            state: TurnState::Working,
            answer: String::new(),
            error: None,
            last_event: None,
        };
        let Some(TurnEnd { event, outcome, answer }) = ended else {
            if open_requests(core, &core.family(agent)?).iter().any(|request| !request.is_offer()) {
                view.state = TurnState::Waiting;
            }
            return Ok(view);
        };
        view.answer = answer;
        view.last_event = Some(event);
        view.state = match outcome {
            Outcome::Done => TurnState::Done,
            Outcome::Interrupted => TurnState::Interrupted,
            Outcome::Failed(reason) => {
                view.error = Some(reason);
                TurnState::Failed
            }
        };
        core.mask(agent)?.apply(&mut view)?;
        Ok(view)
    }

    /// An agent in a terminal is not confined, and what it is sent is typed there.
    pub(super) fn require_to_write_to(&self, agent: SessionId) -> Result<()> {
        if self.subjects.core.is_seated(agent) {
            self.caller.require(Scope::Shell, "a message to an agent in a terminal")?;
        }
        Ok(())
    }

    /// Choosing how a plan goes on is an approval, although it is given in words.
    fn require_for_reply(&self, request: &OpenRequest) -> Result<()> {
        if request.question.is_plan() {
            self.caller.require(Scope::Approve, "an answer to a plan")?;
        }
        Ok(())
    }

    /// Some commands can do more with certain words than their own scope allows.
    fn require_for_command(&self, name: &str, argument: &str) -> Result<()> {
        let Some(command) = command::find(name) else {
            // It may be an outside agent's own, which needs more once the session is known.
            return Ok(self.caller.require(Scope::Message, "a command")?);
        };
        self.caller.require(command.scope, &format!("/{}", command.name))?;
        match command.name {
            "rewind" if !argument.is_empty() => {
                let files = Rewind::parse(Name::default(), argument).map_err(invalid)?.files;
                files.map_or(Ok(()), |undo| self.require_for_undo(undo))
            }
            "rollback" => self
                .require_for_undo(ws_api::history::RollBack::parse(Name::default(), argument).map_err(invalid)?.undo),
            _ => Ok(()),
        }
    }

    /// A handover starts a session, whose agent may be one that the config lets out of the sandbox.
    fn require_for_handover(&self, from: &Target, words: &str) -> Result<()> {
        let Some(next_agent) = words.split_whitespace().next().filter(|_| !self.caller.has(Scope::Admin)) else {
            return Ok(());
        };
        let origin = match from {
            Target::Existing(agent) => self.origin_at(Some(*agent).into())?,
            Target::New(origin, _) => origin.clone(),
        };
        let defaults = |agent| self.subjects.sessions.defaults(&origin, agent).map(|plan| plan.settings);
        Ok(self.caller.require_for_change(&defaults(None)?, &defaults(Some(next_agent))?)?)
    }

    /// The session or sub-agent within which to look for the request that is meant.
    fn holder_of(&self, request: Option<EventId>, session: Option<&Name>) -> Result<SessionId> {
        if let Some(name) = session {
            return self.agent(name);
        }
        let request = request.ok_or_else(|| invalid("give request, or a session that has only one"))?;
        let core = &self.subjects.core;
        let asker = core.store().event(request)?.map(|record| record.session);
        let unknown = || Error::new(ErrorCode::NotFound, format!("no request is called {request}"));
        core.root_of(asker.ok_or_else(unknown)?)
    }
}

impl Handle<ListCommands> for Context {
    async fn handle(&self, params: ListCommands) -> Result<Page<CommandView>> {
        let views = match &params.session {
            Some(name) => commands::list(&self.subjects, self.agent(name)?).await?,
            None => {
                let mut views: Vec<_> = command::COMMANDS.iter().map(command::CommandInfo::view).collect();
                if params.cwd.is_some() {
                    let library = library_at(&self.subjects.core, &self.origin(params.cwd)?)?;
                    views.extend(commands::skills::list(library).await?);
                }
                views
            }
        };
        paging::by_position(views, &params.paging)
    }
}

impl Handle<RunCommand> for Context {
    async fn handle(&self, params: RunCommand) -> Result<CommandResult> {
        let RunCommand { session, name, argument, unattended } = params;
        let argument = argument.trim();
        self.require_for_command(&name, argument)?;
        if matches!(session, ws_api::Target::New(_)) {
            self.caller.require(Scope::Message, "a new session")?;
        }
        let invocation = Invocation {
            name: &name,
            argument,
            unattended,
            by: &self.caller.name(),
            may_be_agents_own: self.caller.has(AGENTS_OWN_SCOPE),
        };
        let target = self.target(session)?;
        if name.eq_ignore_ascii_case("handover") {
            self.require_for_handover(&target, argument)?;
        }
        if name.eq_ignore_ascii_case("queue") && !argument.is_empty() {
            self.require_for_work(&target, &Work::parse(argument).map_err(invalid)?)?;
        }
        commands::run_in(&self.subjects, target, invocation).await
    }
}

impl Handle<ListRequests> for Context {
    async fn handle(&self, params: ListRequests) -> Result<Page<RequestView>> {
        let only = self.optional_session(params.session.as_ref())?;
        let after = paging::cursor::<EventId>(&params.paging)?.unwrap_or_default();
        let core = &self.subjects.core;
        let mut requests = Vec::new();
        for id in core.active_sessions().into_iter().filter(|id| only.is_none_or(|only| only == *id)) {
            let open = open_requests(core, &core.session(id)?.agents);
            requests.extend(open.into_iter().filter(|request| request.id > after).map(|request| request.view(id)));
        }
        requests.sort_by_key(|request| request.id);
        paging::take_page(requests.into_iter().map(Ok), &params.paging, |request| request.id.to_string())
    }
}

impl Handle<AnswerRequest> for Context {
    async fn handle(&self, params: AnswerRequest) -> Result<Report> {
        if params.verdict == Verdict::Everywhere {
            self.caller.require(Scope::Admin, "a rule for every project")?;
        }
        let holder = self.holder_of(params.request, params.session.as_ref())?;
        let answered = self.subjects.agents.answer(holder, params.request, params.verdict, &self.caller.name())?;
        let notice = answered.finish().await;
        Ok(notice.unwrap_or_default().into())
    }
}

impl Handle<ReplyToRequest> for Context {
    async fn handle(&self, params: ReplyToRequest) -> Result<Done> {
        let holder = self.holder_of(Some(params.request), params.session.as_ref())?;
        if params.text.trim().is_empty() || params.text.len() > ws_api::MAX_MESSAGE_BYTES {
            return Err(anyhow!(invalid("an answer has some text, and at most 8 MiB")));
        }
        let request = self.subjects.agents.meant_request(holder, Some(params.request))?;
        self.require_for_reply(&request)?;
        self.subjects.agents.reply_to(&request, &params.text, &self.caller.name())?;
        Ok(Done {})
    }
}
