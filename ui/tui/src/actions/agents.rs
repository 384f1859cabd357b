//! Steering the agents of a session.

use ws_agent::{EventId, SessionId};
use ws_mux::layout::Pane;
use ws_mux::protocol::{Request, Verdict};
use ws_mux::view::{Activity, AgentView, RequestView, SessionView};
use ws_pty::protocol::{Actor, Request as Control};

use super::{Action, command, in_session, in_workspace, key};
use crate::app::dialog::{Choice, Picker, Prompt};
use crate::app::{App, Effect, Focus};
use crate::text;

pub const ACTIONS: &[Action] = &[
    command("agents", "Go to the list of agents", toggle_list).when(in_session),
    command("approve", "Approve the request that is shown", |app, id| answer(app, id, Verdict::Approve))
        .when(has_requests),
    command("always", "Approve it, and save its rule for this project", |app, id| answer(app, id, Verdict::Always))
        .when(has_rule),
    command("everywhere", "Approve it, and save its rule for every project", |app, id| {
        answer(app, id, Verdict::Everywhere)
    })
    .when(has_rule),
    command("deny", "Deny the request that is shown", |app, id| answer(app, id, Verdict::Deny)).when(has_requests),
    command("requests", "List the requests of all sessions", requests).when(|app| !app.queue().is_empty()),
    command("interrupt", "Interrupt the agent or the terminal", interrupt).when(can_interrupt),
    key("message", "Send this agent a message", message).when(|app| selected(app).is_some()),
    key("stop-agent", "End this agent's turn and terminals", stop).when(|app| selected(app).is_some()),
    command("retry", "Try a failed or interrupted turn again", |app, _| app.send("/retry".into())).when(can_retry),
    command("details", "Show or hide thinking and tools' output", details).when(in_workspace),
    command("chat", "Go to the conversation", |app, _| app.focus_pane(Pane::Chat)).when(in_session),
];

fn toggle_list(app: &mut App, _: &str) {
    let is_there = matches!(app.focus, Focus::Agents(_) | Focus::Inspector(_));
    app.set_focus(app.current.filter(|_| !is_there).map_or(Focus::Pane, Focus::Agents));
}

fn selected(app: &App) -> Option<&AgentView> {
    let (Focus::Agents(id) | Focus::Inspector(id)) = app.focus else { return None };
    app.session()?.agent(id)
}

/// The space keeps it from being taken for a command.
fn say_to(app: &mut App, agent: SessionId, text: &str) {
    let text = if text.starts_with(['/', '!']) { format!(" {text}") } else { text.into() };
    app.tell(Request::Send { target: agent.into(), text: Some(text), unattended: false });
}

fn message(app: &mut App, _: &str) {
    let Some(AgentView { id, name, .. }) = selected(app).cloned() else { return };
    app.prompt(Prompt::new(&format!("Message to {name}"), "", move |app, text| say_to(app, id, &text)));
}

fn stop(app: &mut App, _: &str) {
    let Some(AgentView { id, name, .. }) = selected(app).cloned() else { return };
    app.confirm(format!("Stop {name} and end its terminals?"), move |app| {
        app.tell(Request::Halt { session: id.into() })
    });
}

fn has_requests(app: &App) -> bool {
    app.subject().is_some_and(|session| !session.requests.is_empty())
}

fn has_rule(app: &App) -> bool {
    app.subject().is_some_and(|session| session.requests.iter().any(|request| request.rule.is_some()))
}

fn show(app: &mut App, (session, request): (SessionId, EventId)) {
    app.open(Some(session));
    app.set_focus(Focus::Question(request));
}

fn requests(app: &mut App, _: &str) {
    let queue =
        app.queue().into_iter().map(|(session, request)| (session.id, session.name.clone(), request.clone())).collect();
    let choice = |_: &App, (_, name, question): &(SessionId, String, RequestView)| {
        Choice::new(text::fit(name, 28), format!("{}: {}", question.action, question.subject))
    };
    app.pick_from("Requests", queue, choice, |app, (session, _, request)| show(app, (session, request.id)));
}

/// Nothing is approved unseen: a request that is not wholly on screen is brought there first.
fn answer(app: &mut App, named: &str, verdict: Verdict) {
    let Some((id, first)) = app.subject().and_then(|session| Some((session.id, session.requests.first()?.id))) else {
        return;
    };
    let request = match (named.parse(), app.focus, app.shown.question) {
        (Ok(request), ..) => request,
        (Err(error), ..) if !named.is_empty() => return app.complain(error),
        // A key that was typed ahead must not answer the request after the one it was meant for.
        (_, Focus::Question(request), shown) if shown.is_none_or(|(shown, _)| shown != request) => return,
        (_, Focus::Question(request), _) => request,
        (_, _, Some((request, is_whole))) if is_whole || verdict == Verdict::Deny => request,
        _ => return show(app, (id, first)),
    };
    let asked = app.subject().and_then(|session| session.requests.iter().find(|it| it.id == request)).cloned();
    if let Some(RequestView { agent, choices: Some(choices), .. }) = asked.filter(|_| verdict != Verdict::Deny) {
        let choices = choices.into_iter().map(|choice| Choice::new(choice, "")).collect();
        let mut picker = Picker::new("Your answer", choices, "", move |app, text| say_to(app, agent, &text));
        picker.takes_any = true;
        return app.pick(picker);
    }
    let answer = Request::Answer { session: id.into(), request: Some(request), verdict, from: "the workspace".into() };
    let is_going_through_queue = app.focus == Focus::Question(request);
    app.ask(answer, move |app, notice: Option<String>| {
        notice.into_iter().for_each(|notice| app.inform(notice));
        let next = app.queue().first().map(|(session, request)| (session.id, request.id));
        next.filter(|_| is_going_through_queue).into_iter().for_each(|next| show(app, next));
    });
    app.hold_input();
}

pub fn can_interrupt(app: &App) -> bool {
    let runs_command =
        |session: &SessionView| session.terminals.iter().any(|it| it.purpose.is_persons_command() && it.is_running());
    match (app.focused_terminal(), app.focus, app.subject()) {
        (Some(id), ..) => app.terminal(id).map_or(!app.has_ended(id), |terminal| terminal.has_processes()),
        (_, Focus::Agents(id) | Focus::Inspector(id), Some(session)) => {
            session.agent(id).is_some_and(|agent| agent.is_in_turn())
        }
        (.., session) => session.is_some_and(|session| {
            session.agents.iter().any(|agent| agent.state == Activity::Working || agent.is_in_turn())
                || runs_command(session)
        }),
    }
}

pub fn interrupt(app: &mut App, _: &str) {
    if app.refuse_if_view_only() {
        return;
    }
    match (app.focused_terminal(), app.focus, app.subject().map(|session| session.id)) {
        (Some(id), ..) => app.effects.push_back(Effect::Tell(id, Control::Interrupt(Actor::Person))),
        (_, Focus::Agents(id) | Focus::Inspector(id), _) | (.., Some(id)) => {
            app.tell(Request::Interrupt { session: id.into() })
        }
        _ => {}
    }
}

fn can_retry(app: &App) -> bool {
    app.subject()
        .is_some_and(|session| session.agents[0].state == Activity::Failed || session.agents[0].status == "interrupted")
}

fn details(app: &mut App, _: &str) {
    app.is_detailed ^= true;
    app.restyle();
}
