//! Finding and reading what happened earlier: replay, resuming a session, and search.

use std::cmp::Reverse;

use ws_api::conversation::{ConversationView, ImportConversation, ListConversations};
use ws_api::session::{GetSession, ListSessions, SessionView};
use ws_api::transcript::{Hit, ListTranscript, SearchTranscripts};
use ws_api::{Machine, Order, Paging, SessionId};

use super::{Action, command, has_subject, in_workspace};
use crate::app::calls::Amount;
use crate::app::dialog::{Choice, Dialog, Page, Picker, Prompt};
use crate::app::{App, Focus};
use crate::export::{self, Step};
use crate::text;

const RESUME_TITLE: &str = "Resume";
/// This starts the value of a choice that is a conversation's id, and not a session's number.
const OUTSIDE: &str = "outside ";

pub const ACTIONS: &[Action] = &[
    command("replay", "Go through the conversation step by step", replay).when(has_subject),
    command("resume", "Open an earlier session, or a conversation from outside ws", resume).when(in_workspace),
    command("search", "Find words in all sessions", search).when(in_workspace),
];

fn replay(app: &mut App, _: &str) {
    if let Some(agent) = app.shown_agent().or(app.subject_id()) {
        replay_from(app, agent, None);
    }
}

/// A hit names the event that has its words, which may be the end of a step that an earlier event began.
fn step_of(hit: &Hit, steps: &[Step]) -> usize {
    let begun_by_it = steps.iter().position(|step| step.event == hit.event);
    let ended_by_it = || steps.iter().position(|step| step.at == hit.at);
    let next = || steps.partition_point(|step| step.event < hit.event);
    begun_by_it.or_else(ended_by_it).unwrap_or_else(next)
}

/// Shows a conversation from its start, or from the step that `hit` is in.
fn replay_from(app: &mut App, agent: SessionId, hit: Option<Hit>) {
    app.ask_list(ListTranscript { session: agent.into(), ..ListTranscript::default() }, move |app, list| {
        let steps = export::steps(list.items);
        if steps.is_empty() {
            return app.show_info("Nothing has happened here yet");
        }
        let first = hit.map_or(0, |hit| step_of(&hit, &steps));
        let count = steps.len();
        let page = |(index, step): (usize, Step)| Page {
            title: format!("{} of {count} · {} · {}", index + 1, step.title, text::moment(step.at)),
            text: step.body,
        };
        app.show_pages(steps.into_iter().enumerate().map(page).collect(), first);
    });
    app.hold_input();
}

fn is_called(session: &SessionView, name: &str) -> bool {
    session.name == name || session.id.to_string() == name
}

fn resume(app: &mut App, name: &str) {
    let mut sessions: Vec<_> = app.sessions.values().collect();
    sessions.sort_by_key(|session| Reverse(session.updated_at));
    let with_older: Vec<Machine> = app.machines().filter(|machine| app.has_older_sessions(*machine)).collect();
    if !name.is_empty() {
        return match sessions.iter().find(|session| is_called(session, name)) {
            Some(session) => app.open(Some(session.id)),
            None => resume_older(app, name.into(), with_older),
        };
    }
    let choices = sessions.iter().map(|session| resume_choice(app, session)).collect();
    app.pick(Picker::new(RESUME_TITLE, choices, "", |app, value| {
        if let Some(id) = value.strip_prefix(OUTSIDE) {
            app.ask(ImportConversation { id: id.into(), cwd: None }, App::open_fetched);
            app.hold_input();
        } else if let Ok(number) = value.parse() {
            app.fetch_and_open(SessionId(number), |_| {});
        }
    }));
    add_outside_choices(app);
    for machine in with_older {
        add_older_choices(app, machine, None);
    }
}

/// Asks one machine after another for a session of that name. If none has one, the name is searched for.
fn resume_older(app: &mut App, name: String, mut machines: Vec<Machine>) {
    if machines.is_empty() {
        return search(app, &name);
    }
    let machine = machines.remove(0);
    app.try_ask_on(machine, GetSession { session: name.clone().into() }, move |app, found| match found {
        Ok(session) if is_called(&session, &name) => app.open_fetched(session),
        _ => resume_older(app, name, machines),
    });
    app.hold_input();
}

/// The value is the id's number, which tells the machine too.
fn resume_choice(app: &App, session: &SessionView) -> Choice {
    let choice = Choice::new(text::fit(&session.name, 40), app.place_of(session));
    Choice { value: session.id.0.to_string(), ..choice.with_aside(text::age(app.now - session.updated_at)) }
}

fn resume_picker(app: &mut App) -> Option<&mut Picker> {
    match &mut app.dialog {
        Some(Dialog::Picker(picker)) if picker.title == RESUME_TITLE => Some(picker),
        _ => None,
    }
}

fn add_outside_choices(app: &mut App) {
    app.ask_list(ListConversations::default(), |app, found| {
        let choice = |it: &ConversationView| {
            let choice = Choice::new(text::fit(&it.title, 40), format!("{}, outside ws", it.agent));
            Choice { value: format!("{OUTSIDE}{}", it.id), ..choice.with_aside(text::age(app.now - it.updated_at)) }
        };
        let choices = found.items.iter().map(choice).collect();
        if let Some(picker) = resume_picker(app) {
            picker.add(choices);
            app.show_warnings(&found.warnings);
        }
    });
}

/// Adds a machine's sessions to the picker a page at a time, for as long as that stays open.
fn add_older_choices(app: &mut App, machine: Machine, after: Option<String>) {
    let paging = Paging { after, limit: Some(Paging::MAX_LIMIT) };
    let params = ListSessions { order: Order::NewestFirst, paging, ..ListSessions::default() };
    app.try_ask_on(machine, params, move |app, page| {
        let page = match page {
            Ok(page) => page,
            Err(error) => return app.show_error(error.message),
        };
        let choices = page.items.iter().map(|session| resume_choice(app, session)).collect();
        if let Some(picker) = resume_picker(app) {
            picker.add(choices);
            if page.next.is_some() {
                add_older_choices(app, machine, page.next);
            }
        }
    });
}

fn search(app: &mut App, query: &str) {
    if query.trim().is_empty() {
        return app.prompt(Prompt::new("Find in all sessions", "", |app, query| search(app, &query)));
    }
    let params = SearchTranscripts { query: query.into(), paging: Paging::default() };
    app.ask_all_machines(params, Amount::AllPages, |app, mut hits| {
        hits.sort_by_key(|hit| Reverse(hit.at));
        let choice = |app: &App, hit: &Hit| {
            Choice::new(text::fit(&hit.name, 20), &hit.excerpt).with_aside(text::age(app.now - hit.at))
        };
        app.pick_from("Found", hits, choice, open_hit);
    });
    app.hold_input();
}

fn open_hit(app: &mut App, hit: Hit) {
    app.fetch_and_open(hit.session, move |app| {
        if hit.agent != hit.session {
            app.set_focus(Focus::Inspector(hit.agent));
        }
        replay_from(app, hit.agent, Some(hit));
    });
}
