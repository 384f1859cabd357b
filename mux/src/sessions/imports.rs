//! Sessions that begin with a conversation which an outside agent already has: imported ones, and its branches.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ws_agent::outside::conversations::{Conversation, Owner};
use ws_agent::outside::{self, Adoption, RECIPES, Recipe};
use ws_agent::tools::blocking;
use ws_api::conversation::ConversationView;
use ws_api::{Options, Page};
use ws_client::Origin;
use ws_log::SessionId;
use ws_log::event::{AgentKind, Event, Reach};

use super::{Sessions, Target, place_of};
use crate::core::{NewAgent, not_found, title};
use crate::logged::Logged;

fn view_of(recipe: &Recipe, Conversation { id, title: words, folder, updated_at }: Conversation) -> ConversationView {
    ConversationView { id, agent: recipe.name.into(), title: title(&words), cwd: folder, updated_at }
}

fn adopted(conversation: &str, method: Adoption) -> Event {
    Event::Outside(outside::Event::Adopted { conversation: conversation.into(), method })
}

impl Sessions {
    /// An agent whose files cannot be read is a warning.
    pub async fn outside_conversations(&self, origin: &Origin) -> Result<Page<ConversationView>> {
        let known = self.core.reader.read(|store| store.outside_conversations()).await?;
        let origin = origin.clone();
        let listing = blocking(move || {
            let place = place_of(&origin)?;
            let mut page = Page::new(Vec::new(), None);
            for recipe in RECIPES {
                match recipe.conversations(place.project.as_ref().unwrap_or(&place.cwd), &origin.env) {
                    Ok(found) => page.items.extend(found.into_iter().map(|it| view_of(recipe, it))),
                    Err(error) => {
                        page.warnings.push(format!("{}'s conversations are left out: {error:#}", recipe.title))
                    }
                }
            }
            page.items.retain(|conversation: &ConversationView| !known.contains(&conversation.id));
            page.items.sort_by_key(|conversation| Reverse(conversation.updated_at));
            Ok(page)
        });
        listing.await
    }

    /// `id` may be the start of one.
    pub async fn import(self: &Arc<Self>, origin: Origin, id: &str) -> Result<SessionId> {
        let mut found = self.outside_conversations(&origin).await?.items;
        found.retain(|conversation| !id.is_empty() && conversation.id.starts_with(id));
        ensure!(found.len() <= 1, "{} conversations have an id that starts with {id}", found.len());
        let unknown =
            || not_found(format!("no conversation here is called {id}, or a session has it; `ws import` lists them"));
        let conversation = found.pop().with_context(unknown)?;
        let recipe = outside::recipe(&conversation.agent).with_context(unknown)?;
        let origin = Origin { cwd: conversation.cwd, ..origin };
        self.take_up(origin, recipe, &conversation.id, &conversation.title).await
    }

    /// Makes a session for a conversation in the person's own files.
    pub(super) async fn take_up(
        self: &Arc<Self>,
        origin: Origin,
        recipe: &'static Recipe,
        id: &str,
        topic: &str,
    ) -> Result<SessionId> {
        let options = Options { agent: Some(recipe.name.into()), ..Options::default() };
        let adopt = async |session| {
            self.carry(session, recipe, id, Owner::Person, self.owner_of_files(session)?).await?;
            self.core.fresh_mask(session).await?;
            self.core.record(session, [adopted(id, Adoption::Load)])?;
            Ok(session)
        };
        self.in_session(Target::New(origin, options), topic, adopt).await
    }

    /// The agent makes the copy itself.
    pub(super) async fn fork(&self, from: SessionId, name: String) -> Result<SessionId> {
        self.outside.ensure_holds_conversation(from)?;
        let profile = self.outside.profile(from)?;
        let known = self.core.read(from, |ledger| ledger.outside.clone())?;
        let conversation = known.conversation.filter(|_| known.has_history).context("it has no conversation yet")?;
        ensure!(
            known.can_fork,
            "{} cannot copy a conversation; /handover gives another session a summary",
            profile.name
        );
        let id = self.core.new_session_id();
        let source = self.owner_of_files(from)?;
        if source != Owner::Person {
            let Some(recipe) = profile.recipe else { bail!("{} can be branched only on the host", profile.name) };
            // Its files are whole only once it has ended. It resumes with the next message.
            self.outside.end_process(from);
            self.outside.await_departures(|agent| agent == from).await;
            let target = Owner::Confined(self.core.paths.private_home(id));
            if let Err(error) = self.carry(from, recipe, &conversation, source, target).await {
                ws_sys::files::remove_tree(&self.core.paths.outside(id)).or_warn("a branch that failed left files");
                return Err(error);
            }
        }
        let mut agent = NewAgent::new(id, name, self.core.place(from)?, self.core.settings(from)?);
        agent.kind = AgentKind::Acp(profile.name);
        // So that the branch starts in the same mode, and on the same model.
        for setting in &known.offer.settings {
            let chosen = outside::Event::Chosen { option: setting.id.clone(), value: setting.current.clone() };
            agent.events.push(Event::Outside(chosen));
        }
        agent.events.push(adopted(&conversation, Adoption::Fork));
        self.create_from(agent, &*self.core.env(from)?)
    }

    /// Whose folders an agent that speaks ACP keeps its conversation in.
    pub(super) fn owner_of_files(&self, agent: SessionId) -> Result<Owner> {
        let is_on_host = self.core.settings(agent)?.reach() == Reach::Host;
        Ok(if is_on_host { Owner::Person } else { Owner::Confined(self.core.paths.private_home(agent)) })
    }

    /// The person's folders are those that the variables of `session` name.
    pub(super) async fn carry(
        &self,
        session: SessionId,
        recipe: &'static Recipe,
        id: &str,
        from: Owner,
        to: Owner,
    ) -> Result<()> {
        let env = self.core.env(session)?;
        let id = id.to_owned();
        blocking(move || {
            if let Owner::Confined(home) = &to {
                ws_sys::files::private_folder(home)?;
            }
            recipe.carry(&id, &from, &to, &env)
        })
        .await
    }
}
