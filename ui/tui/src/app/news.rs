//! What the server and the keepers report.

use std::path::Path;

use anyhow::Result;
use ws_agent::place::Place;
use ws_agent::{Machine, SessionId, TerminalId};
use ws_api::terminal::KeeperNews as Sight;
use ws_mux::protocol::{Message, Origin};
use ws_mux::view::{Alert, SessionView};
use ws_pty::screen::{Frame, Header};

use super::{App, Effect, HERE, Opening, Watched};

pub enum News {
    Server(Machine, Message),
    /// With the login there, for a host.
    LinkUp(Machine, Option<Origin>),
    LinkDown(Machine, String),
    /// This machine's. `Ok` when it was stopped on purpose.
    ServerGone(Result<()>),
    Terminal(TerminalId, Sight),
}

impl App {
    pub fn hear(&mut self, news: News) {
        match news {
            News::Server(_, Message::Terminal(id, sight)) => return self.hear(News::Terminal(id, sight)),
            News::Terminal(id, Sight::Frame(frame)) => return self.take_frame(id, frame),
            News::Terminal(_, Sight::Clipboard(text)) => return self.copy(text),
            News::Server(machine, Message::Alert { alert, is_on_desktop }) => {
                return self.raise(&alert, machine, is_on_desktop);
            }
            News::Server(_, Message::Reply { id, result }) => return self.answered(id, result),
            News::Server(machine, Message::Fleet { changed, removed }) => self.take_fleet(machine, changed, &removed),
            News::Server(_, Message::Events { session, records, fresh }) => {
                if let Some(transcript) = self.transcripts.get_mut(&session) {
                    if fresh {
                        *transcript = Default::default();
                    }

                    records.into_iter().for_each(|record| transcript.apply(record));
                }
            }
            News::Server(_, Message::Draft { session, fresh, thinking, text }) => {
                self.transcripts.entry(session).and_modify(|transcript| transcript.stream(fresh, &thinking, &text));
                if self.shown_agent() != Some(session) {
                    return;
                }
            }
            News::LinkUp(machine, far_origin) => self.link_came_up(machine, far_origin),
            News::LinkDown(machine, why) => self.link_went_down(machine, why),
            News::ServerGone(ending) => {
                self.link_went_down(HERE, String::new());
                self.farewell.get_or_insert(ending.map(|()| "[the server was stopped]".into()));
            }
            News::Terminal(id, Sight::Closed { last, was_running }) => {
                self.need_keys();
                if self.is_solo && was_running {
                    self.farewell = Some(Ok(format!(
                        "[{id}: {}]",
                        last.status.exit.map_or("lost".into(), |exit| exit.to_string())
                    )));
                }
                self.screens.insert(id, Watched { screen: last.screen, is_closed: true });
            }
        }
        self.touch();
    }

    fn raise(&mut self, alert: &Alert, machine: Machine, is_on_desktop: bool) {
        if self.look.config.notify.terminal {
            self.effects.push_back(Effect::Bell);
            self.effects
                .extend((!is_on_desktop || machine != HERE).then(|| Effect::Notify(alert.title(), alert.text.clone())));
        }
    }

    fn take_frame(&mut self, id: TerminalId, frame: Frame) {
        let is_first = !self.screens.contains_key(&id);
        let screen = &mut self.screens.entry(id).or_default().screen;
        let (before, after) = (&screen.header, &frame.header);
        let has_rung = !is_first && before.bells != after.bells;
        let is_only_text =
            !is_first && *before == Header { cursor: before.cursor, bells: before.bells, ..after.clone() };
        self.damage.terminals.entry(id).or_default().extend(frame.rows.iter().map(|(row, _)| *row));
        screen.apply(frame);
        self.effects.extend(has_rung.then_some(Effect::Bell));
        if !is_only_text {
            self.touch();
        }
    }

    fn take_fleet(&mut self, machine: Machine, changed: Vec<SessionView>, removed: &[SessionId]) {
        // The first news after a reconnect has every session that still exists.
        if !std::mem::replace(&mut self.links[machine.0].has_fleet, true) {
            self.fleet.retain(|id, _| id.machine() != machine);
        }
        self.fleet.retain(|id, _| !removed.contains(id));
        self.fleet.extend(changed.into_iter().map(|session| (session.id, session)));
        self.keep_dragging();
        let latest = |sessions: &mut dyn Iterator<Item = &SessionView>| {
            sessions.filter(|it| it.id.machine() == machine).max_by_key(|it| it.updated_at).map(|it| it.id)
        };
        let first = match self.opening.take_if(|_| machine == self.chosen_machine) {
            None | Some(Opening::Terminal(_)) => return,
            Some(Opening::Session(id)) => Some(id.on(machine)),
            Some(Opening::Latest) => latest(&mut self.fleet.values()),
            Some(Opening::Here(options)) => {
                let wants_new = options != Default::default();
                let Origin { cwd, env } = self.origin_on(machine);
                let found = (machine == HERE)
                    .then(|| ws_agent::place::find(cwd, env.get("HOME").map(Path::new)).ok())
                    .flatten();
                let here = found.unwrap_or(Place { cwd: cwd.clone(), ..Place::default() });
                let is_here = |it: &&SessionView| {
                    it.project.as_ref().unwrap_or(&it.cwd) == here.project.as_ref().unwrap_or(&here.cwd)
                };
                latest(&mut self.fleet.values().filter(is_here)).filter(|_| !wants_new)
            }
        };
        self.open(first);
    }

    pub fn copy(&mut self, text: String) {
        self.effects.push_back(Effect::Copy(text.clone()));
        self.clipboard = text;
    }
}
