//! Taking a conversation elsewhere: to an agent's own interface and back, past a reboot, or to another agent.

use ws_api::command::RunCommand;
use ws_api::layout::Pane;
use ws_api::project::ListAgents;
use ws_api::session::{GetSession, SessionView};
use ws_api::{Paging, Reach, SessionId};

use super::outside::agent_choice;
use super::{Action, has_subject, server_command};
use crate::app::App;
use crate::app::dialog::{Choice, Dialog, Picker};

pub const ACTIONS: &[Action] = &[
    server_command("switch", switch).when(|app| app.subject().is_some_and(|it| it.lead().outside.is_some())),
    server_command("reopen", reopen).when(|app| app.sessions.values().any(SessionView::is_cut_off)),
    server_command("handover", hand_over).when(has_subject),
];

fn switch(app: &mut App, _: &str) {
    let Some(session) = app.subject() else { return };
    let id = session.id;
    if session.lead.is_some() || session.settings.reach() == Reach::Host {
        return run_and_open(app, id, "switch", "");
    }
    let question = format!("{}'s own interface runs outside the sandbox. Go on there?", session.lead().name);
    app.confirm(question, move |app| run_and_open(app, id, "switch", ""));
}

/// Runs a command, and goes to wherever the conversation is afterwards.
fn run_and_open(app: &mut App, session: SessionId, name: &str, argument: &str) {
    app.dialog = Some(Dialog::Busy("Moving the conversation…".into()));
    app.try_ask(RunCommand::new(session, name, argument), |app, result| {
        let has_waited = app.end_busy();
        match result {
            Ok(result) if has_waited => {
                app.ask(GetSession { session: result.session.into() }, open_at_lead);
                app.hold_input();
            }
            Ok(_) => {}
            Err(error) => app.show_error(error.message),
        }
    });
}

fn open_at_lead(app: &mut App, session: SessionView) {
    let terminal = session.lead().outside.as_ref().and_then(|outside| outside.terminal);
    app.open_fetched(session);
    app.focus_pane(terminal.map_or(Pane::Chat, Pane::Terminal));
}

fn reopen(app: &mut App, _: &str) {
    let cut_off: Vec<_> = app.sessions.values().filter(|it| it.is_cut_off()).map(|session| session.id).collect();
    for session in cut_off {
        app.ask(RunCommand::new(session, "reopen", ""), move |app, _| {
            if let Some(shown) = app.session().filter(|shown| shown.id == session).cloned() {
                open_at_lead(app, shown);
            }
        });
    }
}

fn hand_over(app: &mut App, words: &str) {
    let Some(session) = app.subject_id() else { return };
    if !words.is_empty() {
        return run_and_open(app, session, "handover", words);
    }
    app.ask_list(ListAgents { location: Some(session).into(), paging: Paging::default() }, move |app, agents| {
        let choices = agents.items.into_iter().map(agent_choice).collect();
        app.pick(Picker::new("Hand over to", choices, "", move |app, agent| ask_purpose(app, session, agent)));
    });
    app.hold_input();
}

fn ask_purpose(app: &mut App, session: SessionId, agent: String) {
    let choices = vec![Choice::new("go on", "with the work"), Choice::new("review", "and change nothing")];
    app.pick(Picker::new(&format!("{agent} is to"), choices, "", move |app, purpose| {
        let words = if purpose == "review" { format!("{agent} review") } else { agent };
        run_and_open(app, session, "handover", &words);
    }));
}
