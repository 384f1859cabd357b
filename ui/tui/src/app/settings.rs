//! The settings that the next message would work under, and what has to be settled before a session starts.

use std::path::{Path, PathBuf};

use ws_agent::library::Library;
use ws_agent::outside::acp::Offer;
use ws_agent::place::Place;
use ws_agent::settings::{Environment, Mode, Settings};
use ws_agent::{EventId, SessionId};
use ws_mux::config::Untrusted;
use ws_mux::protocol::{Refusal, Remedy, Request};
use ws_mux::view::SessionView;

use super::dialog::{Choice, Picker};
use super::{App, Focus, HERE};
use crate::actions;

impl App {
    pub fn ask_for_defaults(&mut self) {
        self.ask_or(
            Request::Defaults { origin: self.origin.clone(), agent: self.options.agent.clone() },
            |app, settings| app.defaults = settings.ok(),
        );
    }

    /// The session that a message would go to. `None` is a new one.
    pub fn configured_session(&self) -> Option<SessionId> {
        if self.focus == Focus::Sessions { self.list.selected.filter(|_| self.list.is_peeking) } else { self.current }
    }

    pub fn addressee(&self) -> Option<&SessionView> {
        self.fleet.get(&self.configured_session()?)
    }

    pub fn settings(&self) -> Settings {
        let defaults = self.defaults.clone().unwrap_or_default().settings;
        match self.addressee() {
            Some(session) => {
                Settings { model: session.settings.model.clone().or(defaults.model), ..session.settings.clone() }
            }
            None => self.options.over(defaults),
        }
    }

    /// The outside agent that a message would go to.
    pub fn outside_agent(&self) -> Option<String> {
        match self.addressee() {
            Some(session) => session.agents[0].outside.as_ref().map(|outside| outside.name.clone()),
            None => self.defaults.as_ref()?.outside_agent.clone(),
        }
    }

    fn offered_at(&self) -> Option<(SessionId, EventId)> {
        let main = &self.addressee()?.agents[0];
        Some((main.id, main.outside.as_ref()?.offered_at))
    }

    pub fn offer(&self) -> Option<&Offer> {
        self.offer.as_ref().filter(|((agent, _), _)| Some(*agent) == self.configured_session()).map(|(_, offer)| offer)
    }

    /// An offer can be long, so it is not part of the fleet's news.
    pub(super) fn refresh_offer(&mut self) {
        let known = self.offer.as_ref().map(|(known, _)| *known);
        let Some(now) = self.offered_at().filter(|now| Some(*now) != known) else { return };
        self.offer = Some((now, self.offer().cloned().unwrap_or_default()));
        self.ask_or(Request::Offer(now.0), move |app, offer| {
            app.offer
                .iter_mut()
                .filter(|(wanted, _)| *wanted == now)
                .zip(offer)
                .for_each(|((_, known), offer)| *known = offer);
        });
        self.hold_input();
    }

    /// Only one on this machine.
    pub fn project(&self) -> Option<PathBuf> {
        let here = || ws_agent::place::find(&self.origin.cwd, self.origin.env.get("HOME").map(Path::new)).ok()?.project;
        self.addressee().map_or_else(here, |session| session.project.clone()).filter(|_| self.is_here())
    }

    pub fn library(&self) -> Library {
        let (project, cwd) = (self.project(), &self.origin.cwd);
        let place = Place { cwd: project.clone().unwrap_or(cwd.clone()), project, worktree: None };
        self.paths.library(place, &self.origin.env)
    }

    pub(super) fn check_trust(&mut self) {
        let session = self.configured_session();
        if !self.is_solo && self.trust_checked.replace(session) != Some(session) {
            self.untrusted = Untrusted::of(self.library());
        }
    }

    /// Opens a dialog, and says so, if the draft cannot be sent as a message until the person has chosen something.
    pub(super) fn ask_before_sending(&mut self) -> bool {
        let settings = self.settings();
        if settings.mode == Mode::Objective && settings.check.is_none() {
            actions::objective(self, "", App::submit_draft);
            return true;
        }
        let project = self.project().filter(|project| project.join(".git").exists());
        let is_writing =
            |it: &&SessionView| it.id.machine() == HERE && it.project == project && it.is_writing_in_place();
        let could_clash =
            project.is_some() && self.addressee().is_none() && !self.options.worktree && !settings.is_read_only();
        let Some(other) = self.fleet.values().find(is_writing).filter(|_| could_clash) else { return false };
        let title = format!("“{}” is already working here", crate::text::fit(&other.name, 40));
        let choices = vec![
            Choice::new("worktree", "a branch of its own, from your last commit"),
            Choice::new("here", "the same files"),
        ];
        self.pick(Picker::new(&title, choices, "", |app, choice| {
            app.options.worktree = choice == "worktree";
            app.submit_draft();
        }));
        true
    }

    /// Offers the way out of a refusal to send, if it has one. The text is back in the draft.
    pub(super) fn offer_remedy(&mut self, refusal: Refusal) {
        match refusal.remedy {
            Some(Remedy::SetUpModel) => actions::set_up_provider(self, ""),
            Some(Remedy::DoWithoutSandbox) if !self.settings().is_read_only() => {
                self.confirm(format!("{}. Run on the host?", refusal.message), |app| {
                    actions::configure(app, |options| options.environment = Some(Environment::Host));
                    app.submit_draft();
                });
            }
            _ => self.complain(refusal.message),
        }
    }
}
