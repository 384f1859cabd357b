//! What one client has asked to be kept up with, and what it still lacks of that.

use std::collections::BTreeMap;

use anyhow::Result;
use tokio::sync::mpsc;
use ws_agent::{EventId, SessionId, TerminalId};

use super::requests::page_before;
use crate::notify::Viewing;
use crate::protocol::{Message, PAGE, Request};
use crate::store::Scope;
use crate::subjects::Subjects;
use ws_client::keeper::{self as panes, MAX_UNSENT_BATCHES};

#[derive(Default)]
pub struct Subscriptions {
    /// The version of each session that the client has, once it watches the fleet.
    fleet: Option<BTreeMap<SessionId, u64>>,
    has_fleet: bool,
    /// Set when that is all that it wants of the fleet.
    only: Option<SessionId>,
    follows: BTreeMap<SessionId, Follow>,
    pub wants_alerts: bool,
    viewed: Option<Viewing>,
    terminals: BTreeMap<TerminalId, mpsc::Sender<Vec<ws_pty::protocol::Request>>>,
}

struct Follow {
    scope: Scope,
    /// `None` until the latest page has been sent.
    cursor: Option<EventId>,
    /// The session's version when its log was last found to have nothing more.
    read_at: Option<u64>,
    /// The generation of the draft, and how much of its thinking and text were sent.
    draft: Option<(u64, usize, usize)>,
}

impl Subscriptions {
    /// Gives back a request that is not about subscriptions.
    pub fn change(&mut self, request: Request, subjects: &Subjects, sights: &mpsc::Sender<Message>) -> Option<Request> {
        match request {
            Request::WatchFleet => (self.fleet, self.has_fleet, self.only) = (Some(BTreeMap::new()), false, None),
            Request::Watch(agent) => {
                let root = subjects.core.root_of(agent).unwrap_or(agent);
                // No session has this version, so the first news is of its state or of its removal.
                (self.fleet, self.only) = (Some([(root, u64::MAX)].into()), Some(root));
            }
            Request::Follow { session, after, sub_agents } => {
                let scope = if sub_agents { Scope::WithSubAgents(session) } else { Scope::Own(session) };
                self.follows.insert(session, Follow { scope, cursor: after, read_at: None, draft: None });
            }
            Request::Unfollow { session } => _ = self.follows.remove(&session),
            Request::View(session) => {
                self.wants_alerts = true;
                self.viewed = session.map(|id| subjects.notifier.view(id));
            }
            Request::Tell(id, batch) => {
                let watch = || {
                    let (sender, requests) = mpsc::channel(MAX_UNSENT_BATCHES);
                    let wrap = move |sight| Message::Terminal(id, sight);
                    tokio::spawn(panes::watch(subjects.core.paths.terminal(id), requests, sights.clone(), wrap));
                    sender
                };
                _ = self.terminals.entry(id).or_insert_with(watch).try_send(batch);
            }
            Request::Unwatch(id) => _ = self.terminals.remove(&id),
            other => return Some(other),
        }
        None
    }

    /// What the client lacks, and whether there is more after that.
    pub fn updates(&mut self, subjects: &Subjects) -> Result<(Vec<Message>, bool)> {
        let (mut messages, mut has_more) = (Vec::new(), false);
        self.follows.retain(|id, _| subjects.core.has_agent(*id));
        for (id, follow) in &mut self.follows {
            has_more |= follow.update(*id, subjects, &mut messages)?;
        }
        if let Some(known) = &mut self.fleet {
            let removed: Vec<_> =
                known.extract_if(.., |id, _| !subjects.core.has_agent(*id)).map(|(id, _)| id).collect();
            let mut stale = subjects.core.all_session_ids();
            stale.retain(|id| {
                let version = subjects.core.version_of(*id);
                self.only.is_none_or(|only| only == *id) && known.insert(*id, version) != Some(version)
            });
            let changed = stale.into_iter().map(|id| subjects.views.session(id)).collect::<Result<Vec<_>>>()?;
            if !std::mem::replace(&mut self.has_fleet, true) || !changed.is_empty() || !removed.is_empty() {
                messages.push(Message::Fleet { changed, removed });
            }
        }
        Ok((messages, has_more))
    }
}

impl Follow {
    /// True while the log has more than was sent.
    fn update(&mut self, session: SessionId, subjects: &Subjects, messages: &mut Vec<Message>) -> Result<bool> {
        let agent = subjects.core.agent(session)?;
        let version = subjects.core.version_of(agent.root);
        if self.read_at != Some(version) {
            let rewound = agent.ledger().lineage.rewinds.last().map(|rewind| rewind.id);
            let fresh =
                matches!(self.scope, Scope::Own(_)) && self.cursor.take_if(|cursor| Some(*cursor) < rewound).is_some();
            let mut records = match self.cursor {
                Some(cursor) => subjects.core.store().events_after(self.scope, cursor, PAGE as u32)?,
                None => page_before(&subjects.core, session, EventId(i64::MAX))?,
            };
            records.iter_mut().for_each(|record| record.event.drop_images());
            let has_more = self.cursor.is_some() && records.len() == PAGE;
            if let Some(last) = records.last() {
                self.cursor = Some(last.id);
                messages.push(Message::Events { session, records, fresh });
            }
            if has_more {
                return Ok(true);
            }
            self.read_at = Some(version);
        }
        let draft = agent.draft();
        let now = (draft.generation, draft.thinking.len(), draft.text.len());
        let before = self.draft.replace(now);
        if before != Some(now) {
            let sent = before.filter(|(generation, ..)| *generation == draft.generation);
            let (_, thinking, text) = sent.unwrap_or_default();
            let (thinking, text) = (draft.thinking[thinking..].into(), draft.text[text..].into());
            messages.push(Message::Draft { session, fresh: sent.is_none(), thinking, text });
        }
        Ok(false)
    }
}
