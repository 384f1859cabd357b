//! What the server does with each request of the old protocol.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::Value;
use ws_api::OWN_LOOP;
use ws_api::composer::Typed;
use ws_log::event::Record;
use ws_log::{EventId, SessionId};

use crate::agents::Audience;
use crate::changes::Whose;
use crate::commands::{self, Invocation};
use crate::core::Core;
use crate::protocol::{Defaults, NewTerminal, PAGE, Request, Sent, Target, TaskChange};
use crate::reports::audit;
use crate::rpc::Service;
use crate::sessions::{Removal, UNNAMED, name_of};
use crate::store::{Log, Scope};
use crate::subjects::Subjects;
use crate::terminals::{Extent, Sharing, file_name};

fn reply(value: impl Serialize) -> Result<Value> {
    Ok(serde_json::to_value(value)?)
}

pub(super) fn page_before(core: &Core, agent: SessionId, before: EventId) -> Result<Vec<Record>> {
    let lineage = core.read(agent, |ledger| ledger.lineage.clone())?;
    let mut page = core.store().path_before(agent, &lineage, before, PAGE)?;
    for record in &mut page {
        record.event.drop_images();
    }
    Ok(page)
}

pub(super) async fn handle(service: &Arc<Service>, request: Request) -> Result<Value> {
    if matches!(request, Request::Send { .. } | Request::Models { .. } | Request::AddProvider { .. }) {
        // These look up host names, which tokio does on a thread, and it panics when it cannot start one.
        ws_pty::shortage::on_thread(|| ()).await?;
    }
    let subjects = &*service.subjects;
    let Subjects { core, models, terminals, changes, outside, agents, sessions, views, queue, reports, .. } = subjects;
    match request {
        Request::Stop => reply(service.stop_and_quit_soon().await?),
        Request::Restart => {
            service.quit_soon();
            reply(())
        }
        Request::Halt { session } => reply(sessions.stop(core.find(&session)?).await?),
        Request::Remove { session, force } => {
            let removal = if force { Removal::Forced } else { Removal::UnlessWorkIsLost };
            reply(sessions.remove(core.find(&session)?, removal).await?)
        }
        Request::NewTerminal(NewTerminal { mut target, argv, size, placement, like }) => {
            let name = argv.first().map_or("shell", |it| file_name(it)).to_owned();
            if let Target::New(_, options) = &mut target {
                // A shell must open whatever is wrong with the config's agent.
                options.agent.get_or_insert(OWN_LOOP.into());
            }
            let open = async |agent| terminals.open_pane(agent, argv, size, placement, like).await;
            reply(views.terminal(&core.terminal(sessions.in_session(target, &name, open).await?)?))
        }
        Request::Send { target, text, unattended } => reply(send_typed(subjects, target, text, unattended).await?),
        Request::Changes { session, all } => reply(changes.review(core.find(&session)?, Whose::from_all(all)).await?),
        Request::Decide { session, decision, all } => {
            reply(changes.decide(core.find(&session)?, decision, Whose::from_all(all)).await?)
        }
        Request::Answer { session, request, verdict, from } => {
            reply(agents.answer(core.find(&session)?, request, verdict, &from)?.finish().await)
        }
        Request::Seat { terminal, name } => {
            reply(outside.open_seat(terminal, &name).await.map(|it| (it.agent, it.door))?)
        }
        Request::Screen { terminal, history } => {
            reply(terminals.text(terminal, if history { Extent::WithHistory } else { Extent::Screen }).await?)
        }
        Request::Control { terminal, request } => reply(terminals.control(terminal, request).await?),
        Request::Defaults { origin, agent } => {
            sessions.ensure_config_is_sound(&origin)?;
            let plan = sessions.defaults(&origin, agent.as_deref())?;
            reply(Defaults { settings: plan.settings, outside_agent: plan.profile.map(|profile| profile.name) })
        }
        Request::Models { env } => reply(models.list(&env).await?),
        Request::AddProvider { env, setup } => reply(models.add_provider(&env, setup).await?),
        Request::ChooseModel { env, session, model } => reply(commands::choose_model(subjects, &env, session, model)?),
        Request::BeginSignIn { env } => reply(models.begin_sign_in(&env).await?),
        Request::FinishSignIn { env } => reply(models.finish_sign_in(&env).await?),
        Request::Points(agent) => reply(sessions.points(agent).await?),
        Request::Search(query) => reply(reports.search(&query).await?),
        Request::Queue { target, text } => reply(queue.add(target, &text).await?),
        Request::Schedule { timing, target, text } => reply(queue.add_schedule(timing, target, &text).await?),
        Request::Examine(origin) => reply(reports.examine(&origin).await?),
        Request::Workflows(origin) => reply(queue.workflows(origin).await?),
        Request::Scrollback(id) => {
            let terminal = core.paths.terminal(id);
            let snapshot = terminal.snapshot().await?;
            reply((BASE64_STANDARD.encode(terminal.history(&snapshot)), snapshot.screen))
        }
        Request::Sessions => reply(views.all_sessions()?),
        Request::Show { session } => {
            let root = core.find_root(&session)?;
            core.fresh_mask(root).await?.to_json(&views.session(root)?)
        }
        Request::Configure { session, options } => reply(sessions.configure(session, options)?),
        Request::Audit { session } => {
            let log = session.map(|name| core.find_root(&name)).transpose()?.map_or(Log::Everything, Log::Session);
            let mut entries = Vec::new();
            let mut cursor = Some(Default::default());
            while let Some(after) = cursor {
                let page = audit::page(&core.store(), &log, after, 1000)?;
                entries.extend(page.entries);
                cursor = page.next;
            }
            for entry in entries.iter_mut().filter(|entry| entry.who.is_empty()) {
                entry.who = core.read(entry.agent, name_of)?;
            }
            reply(entries)
        }
        Request::Offer(agent) => core.read(agent, |ledger| reply(&ledger.outside.offer))?,
        Request::Observe { agent, sign } => reply(outside.observe(agent, sign)?),
        Request::Rival(session) => {
            let own = views.session(session)?;
            let mut others = core.active_sessions().into_iter().filter_map(|id| views.session(id).ok());
            let other = others.find(|it| it.id != session && it.project == own.project && it.is_writing_in_place());
            reply(other.filter(|_| own.is_writing_in_place()).map(|other| other.id))
        }
        Request::Tasks => reply(queue.tasks()?),
        Request::ChangeTask(task, TaskChange::Retry) => reply(queue.retry(task)?),
        Request::ChangeTask(task, TaskChange::Cancel) => reply(queue.cancel(task)?),
        Request::ChangeTask(task, TaskChange::MoveTo(position)) => reply(queue.move_to(task, position)?),
        Request::Away => reply(queue.away()?),
        Request::SeeAll => reply(sessions.mark_seen(&core.all_session_ids())?),
        Request::Schedules => reply(queue.schedules()),
        Request::Unschedule(id) => reply(queue.remove_schedule(id)?),
        Request::Usage => reply(core.store().usage(SessionId(0), 1 << 30)?.rows),
        Request::Adopt { session, env, options } => {
            let agent = core.find(&session)?;
            ensure!(
                !options.worktree && options.agent.is_none(),
                "only a new session can be given a worktree or an agent"
            );
            core.environments.save(core.root_of(agent)?, &env)?;
            if let Some(name) = &options.name {
                sessions.rename(agent, name)?;
            }
            reply(sessions.configure(agent, options)?)
        }
        Request::Interrupt { session } => reply(agents.interrupt(core.find(&session)?)?),
        Request::TypeFrom { session, origin } => reply(sessions.take_variables(session, &origin)?),
        Request::Visit { session, ssh_agent } => {
            if let Some(socket) = ssh_agent {
                sessions.use_ssh_agent(session, &socket);
            }
            reply(sessions.mark_seen(&[session])?)
        }
        Request::Arrange { session, change } => {
            let write = core.session(session)?.rearranged(change);
            reply(core.commit(vec![write])?)
        }
        Request::Earlier { session, before } => reply(page_before(core, session, before)?),
        Request::History { agent, after, everything } => {
            let mask = core.fresh_mask(agent).await?;
            let root = core.root_of(agent)?;
            let lineage = core.read(agent, |ledger| ledger.lineage.clone())?;
            if everything {
                mask.to_json(&core.store().events_after(Scope::WithSubAgents(root), after, PAGE as u32)?)
            } else {
                mask.to_json(&core.store().path_after(agent, &lineage, after, PAGE)?)
            }
        }
        Request::Branch { session, name } => reply(sessions.branch(session, &name).await?),
        Request::RenameTerminal { terminal, name } => reply(terminals.rename(terminal, &name)?),
        Request::Terminals { session } => {
            let only = session.map(|name| core.find_root(&name)).transpose()?;
            let mut rows = Vec::new();
            for id in only.map_or_else(|| core.all_session_ids(), |only| vec![only]) {
                rows.extend(core.store().terminals(id, u32::MAX)?);
            }
            rows.sort_by_key(|row| row.id);
            reply(rows.iter().map(|row| views.terminal(row)).collect::<Vec<_>>())
        }
        _ => bail!("this request belongs to a connection"),
    }
}

async fn send_typed(subjects: &Subjects, target: Target, text: Option<String>, unattended: bool) -> Result<Sent> {
    let Subjects { core, sessions, .. } = subjects;
    let blank = |session, after| Sent { session, after, notice: None, terminal: None, is_message: false };
    let of = |sent: ws_api::message::Sent| Sent { is_message: true, ..blank(sent.session, sent.after) };
    let Some(text) = text else {
        let start = async |id| sessions.warm_up(id).map(|()| blank(id, Default::default()));
        return sessions.in_session(target, UNNAMED, start).await;
    };
    Ok(match Typed::parse(&text) {
        Typed::Message(text) => of(sessions.send_message(target, text, Audience::from_unattended(unattended)).await?),
        Typed::Shell { command, shared } => {
            let sharing = if shared { Sharing::WithAgent } else { Sharing::Private };
            let id = sessions.run_shell(target, command, sharing).await?;
            let session = core.terminal(id)?.session;
            let after = EventId(core.read(session, |ledger| ledger.last_event.0)? - 1);
            Sent { terminal: Some(id), ..blank(session, after) }
        }
        Typed::Slash { name, argument } => {
            let invocation = Invocation { name, argument, unattended, by: "a /command", may_be_agents_own: true };
            let result = commands::run_in(subjects, target, invocation).await?;
            let notice = Some(result.text).filter(|text| !text.is_empty());
            result.sent.map_or(Sent { notice, ..blank(result.session, Default::default()) }, of)
        }
    })
}
