//! What the server does with each request.

use std::sync::Arc;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::Value;
use ws_agent::SessionId;

use super::Server;
use super::approvals::Answered;
use super::sessions::{Outset, title};
use super::store::{TerminalRow, Write};
use super::terminals::file_name;
use crate::config::OWN_LOOP;
use crate::protocol::{Defaults, Request, Target};
use crate::view::WorkflowView;

fn reply(value: impl Serialize) -> Result<Value> {
    Ok(serde_json::to_value(value)?)
}

impl Server {
    pub(super) async fn handle(self: Arc<Self>, request: Request) -> Result<Value> {
        if matches!(request, Request::Send { .. } | Request::Models { .. } | Request::AddProvider { .. }) {
            // These look up host names, which tokio does on a thread, and it panics when it cannot start one.
            ws_pty::shortage::on_thread(|| ()).await?;
        }
        match request {
            Request::Stop => reply(self.stop().await?),
            Request::Halt { session } => {
                let agent = self.state.lock().find(&session)?;
                reply(self.halt(agent).await?)
            }
            Request::Remove { session, force } => {
                let id = self.state.lock().find(&session)?;
                let root = self.state.lock().agent(id)?.root;
                anyhow::ensure!(id == root, "{id} is a sub-agent of {root}, and goes when that session does");
                self.state.lock().make_room_to_remove(id)?;
                self.halt(id).await?;
                reply(self.remove(id, force).await?)
            }
            Request::NewTerminal(wanted) => {
                let is_persons = |id: &_| self.state.lock().terminal(*id).is_ok_and(|row| row.agent.is_none());
                let cwd = match wanted.like.filter(is_persons) {
                    Some(like) => self.paths.terminal(like).snapshot().await?.cwd,
                    None => None,
                };
                let (mut target, name) =
                    (wanted.target.clone(), wanted.argv.first().map_or("shell", |it| file_name(it)).to_owned());
                if let Target::New(_, options) = &mut target {
                    // A shell must open whatever is wrong with the config's agent.
                    options.agent.get_or_insert(OWN_LOOP.into());
                }
                reply(
                    self.in_session(target, &name, async |agent| self.state.lock().new_terminal(agent, wanted, cwd))
                        .await?,
                )
            }
            Request::Send { target, text, unattended } => reply(self.send_typed(target, text, unattended).await?),
            Request::Changes { session, all } => {
                let agent = self.state.lock().find(&session)?;
                reply(self.changes(agent, all).await?)
            }
            Request::Decide { session, decision, all } => {
                let agent = self.state.lock().find(&session)?;
                reply(self.decide(agent, decision, all).await?)
            }
            Request::Answer { session, request, verdict, from } => {
                let agent = self.state.lock().find(&session)?;
                let Answered { notice, carried_out } = self.state.lock().answer(agent, request, verdict, &from)?;
                if let Some(carried_out) = carried_out {
                    carried_out.await;
                }
                reply(notice)
            }
            Request::Seat { terminal, name } => reply(self.seat(terminal, &name).await?),
            Request::Screen { terminal, history } => reply(self.screen_text(terminal, history).await?),
            Request::Control { terminal, request } => reply(self.control(terminal, request).await?),
            Request::Defaults { origin, agent } => {
                let Outset { settings, outside, .. } = self.defaults(&origin, agent.as_deref())?;
                reply(Defaults { settings, outside_agent: outside.map(|profile| profile.name) })
            }
            Request::Models { env } => reply(self.list_models(&env).await?),
            Request::AddProvider { env, setup } => reply(self.add_provider(&env, setup).await?),
            Request::ChooseModel { env, session, model } => reply(self.choose_model(&env, session, model)?),
            Request::BeginSignIn { env } => reply(self.begin_sign_in(&env).await?),
            Request::FinishSignIn { env } => reply(self.finish_sign_in(&env).await?),
            Request::Points(agent) => reply(self.points(agent).await?),
            Request::Search(query) => reply(self.search(&query).await?),
            Request::Queue { target, text } => reply(self.queue(target, &text).await?),
            Request::Schedule { timing, target, text } => reply(self.add_schedule(timing, target, &text)?),
            Request::Examine(origin) => reply(self.examine(&origin).await?),
            Request::Workflows(origin) => {
                let view = |(name, (description, inputs))| WorkflowView { name, description, inputs };
                reply(self.library_at(&origin)?.workflows().into_iter().map(view).collect::<Vec<_>>())
            }
            Request::Scrollback(id) => {
                let terminal = self.paths.terminal(id);
                let snapshot = terminal.snapshot().await?;
                reply((BASE64_STANDARD.encode(terminal.history(&snapshot)), snapshot.screen))
            }
            other => self.handle_at_once(other),
        }
    }

    fn handle_at_once(&self, request: Request) -> Result<Value> {
        let state = &mut *self.state.lock();
        match request {
            Request::Restart => reply(()),
            Request::Sessions => {
                reply(state.sessions.keys().map(|id| state.session_view(*id)).collect::<Result<Vec<_>>>()?)
            }
            Request::Show { session } => {
                let root = state.find_root(&session)?;
                state.mask(root)?.to_json(&state.session_view(root)?)
            }
            Request::Configure { session, options } => reply(state.configure(session, options)?),
            Request::Audit { session } => {
                let only = session.map(|name| state.find_root(&name)).transpose()?;
                let log = only.map_or(crate::store::Log::Everything, crate::store::Log::Session);
                let (mut entries, mut cursor) = (Vec::new(), Some(Default::default()));
                while let Some(after) = cursor {
                    let page = super::reports::audit::page(&state.store, &log, after, 1000)?;
                    entries.extend(page.entries);
                    cursor = page.next;
                }
                for entry in entries.iter_mut().filter(|entry| entry.who.is_empty()) {
                    entry.who = super::summary::name_of(&*state.ledger(entry.agent)?);
                }
                reply(entries)
            }
            Request::Offer(agent) => reply(&state.ledger(agent)?.outside.offer),
            Request::Observe { agent, sign } => reply(state.observe(agent, sign)?),
            Request::Rival(session) => reply(state.rival(session)?),
            Request::Tasks => reply(state.tasks()?),
            Request::ChangeTask(task, change) => reply(state.change_task(task, change)?),
            Request::Away => reply(state.away()?),
            Request::SeeAll => reply(state.see_all()?),
            Request::Schedules => reply(state.schedule_views()),
            Request::Unschedule(id) => reply(state.unschedule(id)?),
            Request::Usage => reply(state.store.usage(SessionId(0), 1 << 30)?.rows),
            Request::Adopt { session, env, options } => reply(state.adopt(state.find(&session)?, &env, options)?),
            Request::Interrupt { session } => reply(state.interrupt(state.find(&session)?)?),
            Request::TypeFrom { session, origin } => reply(state.take_variables(session, &origin)?),
            Request::Visit { session, ssh_agent } => reply(state.visit(session, ssh_agent)?),
            Request::Arrange { session, change } => reply(state.commit(vec![state.arranged(session, change)?])?),
            Request::Earlier { session, before } => reply(state.page_before(session, before)?),
            Request::History { agent, after, everything } => {
                state.mask(agent)?.to_json(&state.history(agent, after, everything)?)
            }
            Request::Branch { session, name } => reply(state.branch(session, &name)?),
            Request::RenameTerminal { terminal, name } => {
                let row = TerminalRow {
                    name: Some(title(&name)).filter(|name| !name.is_empty()),
                    ..state.terminal(terminal)?
                };
                reply(state.commit(vec![Write::Terminal(row)])?)
            }
            Request::Terminals { session } => {
                let only = session.map(|name| state.find_root(&name)).transpose()?;
                let mut rows = Vec::new();
                for id in state.sessions.keys().filter(|id| only.is_none_or(|only| only == **id)) {
                    rows.extend(state.store.terminals(*id, u32::MAX)?);
                }
                rows.sort_by_key(|row| row.id);
                reply(rows.iter().map(|row| state.terminal_view(row)).collect::<Vec<_>>())
            }
            _ => bail!("this request belongs to a connection"),
        }
    }

    async fn send_typed(
        &self,
        target: Target,
        text: Option<String>,
        unattended: bool,
    ) -> Result<crate::protocol::Sent> {
        use ws_api::composer::Typed;
        let blank =
            |session, after| crate::protocol::Sent { session, after, notice: None, terminal: None, is_message: false };
        let of =
            |sent: ws_api::message::Sent| crate::protocol::Sent { is_message: true, ..blank(sent.session, sent.after) };
        let Some(text) = text else {
            let start = async |id| self.warm_up(id).map(|()| blank(id, Default::default()));
            return self.in_session(target, super::sending::UNNAMED, start).await;
        };
        Ok(match Typed::parse(&text) {
            Typed::Message(text) => of(self.send_message(target, text, unattended).await?),
            Typed::Shell { command, shared } => {
                let id = self.run_shell(target, command, shared).await?;
                let state = self.state.lock();
                let session = state.terminal(id)?.session;
                let after = ws_agent::EventId(state.ledger(session)?.last_event.0 - 1);
                crate::protocol::Sent { terminal: Some(id), ..blank(session, after) }
            }
            Typed::Slash { name, argument } => {
                let invocation = super::commands::Invocation {
                    name,
                    argument,
                    unattended,
                    by: "a /command",
                    may_be_agents_own: true,
                };
                let result = super::commands::run_in(self, target, invocation).await?;
                let notice = Some(result.text).filter(|text| !text.is_empty());
                result.sent.map_or(crate::protocol::Sent { notice, ..blank(result.session, Default::default()) }, of)
            }
        })
    }

    /// The connection that asked ends the server once it has replied. This is for a client that is gone or does not read.
    pub(super) fn quit_soon(&self) {
        let server = self.state.lock().server();
        tokio::spawn(async move {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            server.quit.notify_one();
        });
    }

    /// The server leaves also where some terminal would not end.
    pub(super) async fn stop_and_quit_soon(&self) -> Result<()> {
        let stopped = self.stop().await;
        self.quit_soon();
        stopped
    }

    pub(super) async fn halt(&self, agent: SessionId) -> Result<()> {
        self.state.lock().make_room_if_full();
        let terminals = self.state.lock().halt(agent)?;
        self.await_departures(|state, id| state.descends_from(id, agent)).await;
        self.mcp.release(agent).await;
        self.await_closed(&terminals).await?;
        self.await_git_work(|state, id| state.descends_from(id, agent)).await;
        self.end_sandboxes(Some(agent)).await;
        Ok(())
    }

    /// Ends every turn and terminal. A store that cannot be written must not keep the server from stopping.
    async fn stop(&self) -> Result<()> {
        _ = std::fs::write(self.paths.stop_marker(), "");
        let terminals: Vec<_> = {
            let mut state = self.state.lock();
            state.is_stopping = true;
            state.make_room_if_full();
            let sessions: Vec<_> = state.sessions.keys().copied().collect();
            sessions.into_iter().flat_map(|session| state.halt(session).unwrap_or_default()).collect()
        };
        self.await_departures(|_, _| true).await;
        self.await_closed(&terminals).await?;
        self.await_git_work(|_, _| true).await;
        self.end_sandboxes(None).await;
        Ok(())
    }
}
