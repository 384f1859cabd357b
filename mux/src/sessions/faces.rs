//! Moving an outside agent's conversation between `ws`'s screen and its own interface, and taking it up after a reboot.
//!
//! Only one process has a conversation at a time, so the old one has ended before the new one starts.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ws_agent::outside::conversations::{Owner, check_id};
use ws_agent::outside::{self, Adoption, Recipe};
use ws_api::layout::{Pane, Placement};
use ws_client::Origin;
use ws_log::event::{AgentKind, Event};
use ws_log::ledger::Ledger;
use ws_log::outside::State;
use ws_log::outside::seat::{self, Whereabouts};
use ws_log::{SessionId, TerminalId};
use ws_pty::protocol::{Actor, Request};

use super::Sessions;
use crate::agents::Audience;
use crate::core::{busy, seat_of};
use crate::outside::seat_event;

const NOTHING_SAID: &str = "it has no conversation yet";

impl Sessions {
    /// Gives the session that has the conversation afterwards.
    pub async fn switch_face(self: &Arc<Self>, session: SessionId) -> Result<SessionId> {
        let session = self.core.root_of(session)?;
        let agent = self.core.seat_holding(session).unwrap_or_else(|| self.core.lead_of(session));
        let is_at_rest = self.core.ledger_is(agent, |it| it.turn.is_none() && it.queue.is_empty());
        ensure!(is_at_rest, busy("the agent is still working; wait for it, or interrupt it"));
        match self.core.kind(agent)? {
            AgentKind::Seated { .. } => self.move_to_screen(session, agent).await,
            AgentKind::Acp(_) => self.move_to_own_interface(session).await.map(|()| session),
            _ => bail!("only Claude Code, Codex, OpenCode and Gemini CLI have an interface of their own"),
        }
    }

    async fn move_to_own_interface(&self, session: SessionId) -> Result<()> {
        self.agents.ensure_at_rest(session)?;
        let profile = self.outside.profile(session)?;
        let recipe = profile.recipe.with_context(|| format!("ws knows no interface of {}", profile.name))?;
        let known = self.core.read(session, |ledger| ledger.outside.clone())?;
        let id = known.conversation.filter(|_| known.has_history).context(NOTHING_SAID)?;
        let env = self.core.env(session)?;
        let is_installed = which::which_in(recipe.name, env.get("PATH"), "/").is_ok();
        ensure!(is_installed, "{} is not on the PATH, and has the interface of {}", recipe.name, recipe.title);
        self.outside.end_process(session);
        self.outside.await_departures(|agent| agent == session).await;
        self.carry(session, recipe, &id, self.owner_of_files(session)?, Owner::Person).await?;
        self.agents.ensure_at_rest(session)?;

        let whereabouts = Whereabouts { conversation: Some(id), folder: Some(self.core.place(session)?.cwd) };
        let terminal = self.open_interface(session, recipe, &whereabouts, Placement::OwnLayout)?;
        let seat = self.outside.add_seat(terminal, recipe.name)?;
        self.core.record(seat, [seat::Event::Located(whereabouts), seat::Event::Opened(terminal)].map(seat_event))
    }

    /// A conversation that began in a shell gets a session of its own, with all of its history.
    async fn move_to_screen(self: &Arc<Self>, session: SessionId, seat: SessionId) -> Result<SessionId> {
        let recipe = self.recipe_of_seat(seat)?;
        let whereabouts = self.core.read(seat, |ledger| ledger.outside.seat.whereabouts.clone())?;
        let id = whereabouts.conversation.context(NOTHING_SAID)?;
        let began_here = self.core.seat_holding(session) == Some(seat);
        let cwd = whereabouts.folder.filter(|folder| folder.is_dir()).unwrap_or(self.core.place(session)?.cwd);
        let origin = Origin { cwd, env: (*self.core.env(session)?).clone() };
        self.ensure_config_is_sound(&origin)?;
        self.end_interface(seat).await?;
        if !began_here {
            let topic = self.core.read(seat, |ledger| ledger.last_message.clone())?;
            let new_session = self.take_up(origin, recipe, &id, &topic).await?;
            let text = format!("The conversation has gone on in {new_session}");
            self.core.record(seat, [seat_event(seat::Event::Moved), Event::Notice { text }])?;
            return Ok(new_session);
        }
        self.carry(session, recipe, &id, Owner::Person, self.owner_of_files(session)?).await?;
        self.core.record(seat, [seat_event(seat::Event::Moved)])?;
        let adopted = outside::Event::Adopted { conversation: id, method: Adoption::Resume };
        self.core.record(session, [Event::Outside(adopted)])?;
        Ok(session)
    }

    /// Ends the agent. A shell that it was typed into stays.
    async fn end_interface(&self, seat: SessionId) -> Result<()> {
        let ledger = self.core.read(seat, Ledger::clone)?;
        let Some(terminal) = seat_of(&ledger).filter(|_| ledger.outside.state != State::Gone) else { return Ok(()) };
        if ledger.outside.seat.is_opening {
            return self.terminals.control(terminal, Request::Kill { force: false, by: Actor::Person }).await;
        }
        self.outside.dismiss(seat).await.with_context(|| format!("quit it in {terminal}, and try again"))
    }

    /// Takes up every agent of a session that was cut off, and says how many there were.
    pub async fn reopen(&self, session: SessionId) -> Result<String> {
        let mut count = 0;
        for agent in self.core.family(session)? {
            if !self.core.ledger_is(agent, |ledger| ledger.outside.is_cut_off) {
                continue;
            }
            if self.core.is_seated(agent) {
                self.reopen_seat(agent)?;
            } else {
                self.check_ready(agent).await?;
                self.agents.retry(agent, Audience::Person)?;
            }
            count += 1;
        }
        Ok(if count == 0 { "No agent here was cut off".into() } else { String::new() })
    }

    /// Starts a seat's interface again on its conversation, in the place of its old pane if that has ended.
    pub(super) fn reopen_seat(&self, seat: SessionId) -> Result<()> {
        let session = self.core.session_of(seat)?;
        let whereabouts = self.core.read(seat, |ledger| ledger.outside.seat.whereabouts.clone())?;
        let is_dead_pane = |old: &TerminalId| {
            self.core.open_terminal(*old).is_none()
                && session.arrangement.layouts.index_of(Pane::Terminal(*old)).is_some()
        };
        let placement =
            self.core.read(seat, seat_of)?.filter(is_dead_pane).map_or(Placement::OwnLayout, Placement::InsteadOf);
        let terminal = self.open_interface(session.id, self.recipe_of_seat(seat)?, &whereabouts, placement)?;
        self.core.record(seat, [seat_event(seat::Event::Opened(terminal))])
    }

    fn recipe_of_seat(&self, seat: SessionId) -> Result<&'static Recipe> {
        let AgentKind::Seated { name, .. } = self.core.kind(seat)? else { bail!("{seat} is in no terminal") };
        outside::recipe(&name).with_context(|| format!("{name} only reports to ws, which knows no more of it"))
    }

    fn open_interface(
        &self,
        session: SessionId,
        recipe: &Recipe,
        whereabouts: &Whereabouts,
        placement: Placement,
    ) -> Result<TerminalId> {
        let id = whereabouts.conversation.as_deref().context("the agent has left, and saved no conversation")?;
        check_id(id)?;
        let cwd = whereabouts.folder.clone().filter(|folder| folder.is_dir()).unwrap_or(self.core.place(session)?.cwd);
        self.terminals.open_interface(session, &[recipe.name, recipe.resume, id], cwd, placement)
    }
}
