//! Steering the agents of a session.

use ws_api::layout::Pane;
use ws_api::message::SendMessage;
use ws_api::session::{Activity, AgentView, InterruptSession, SessionView, StopSession};
use ws_pty::protocol::{Actor, Request};

use super::{Action, command, in_session, in_workspace, key, server_command};
use crate::app::dialog::Prompt;
use crate::app::{App, Effect, Focus};

pub const ACTIONS: &[Action] = &[
    command("agents", "Go to the list of agents", toggle_list).when(in_session),
    server_command("interrupt", interrupt).when(can_interrupt),
    key("message", "Send this agent a message", message).when(|app| selected(app).is_some()),
    key("stop-agent", "End this agent's turn and terminals", stop).when(|app| selected(app).is_some()),
    server_command("retry", |app, _| app.run_command("retry", "")).when(can_retry),
    command("details", "Show or hide thinking and tools' output", toggle_details).when(in_workspace),
    command("chat", "Go to the conversation", |app, _| app.focus_pane(Pane::Chat)).when(in_session),
];

fn toggle_list(app: &mut App, _: &str) {
    let focus = match (app.focus, app.current) {
        (Focus::Agents(_) | Focus::Inspector(_), _) | (_, None) => Focus::Pane,
        (_, Some(main_agent)) => Focus::Agents(main_agent),
    };
    app.set_focus(focus);
}

fn selected(app: &App) -> Option<&AgentView> {
    app.session()?.agent(app.focused_agent()?)
}

fn message(app: &mut App, _: &str) {
    let Some(AgentView { id, name, .. }) = selected(app).cloned() else { return };
    app.prompt(Prompt::new(&format!("Message to {name}"), "", move |app, text| {
        app.tell(SendMessage { to_main_agent: true, ..SendMessage::new(id, text) });
    }));
}

fn stop(app: &mut App, _: &str) {
    let Some(AgentView { id, name, .. }) = selected(app).cloned() else { return };
    app.confirm(format!("Stop {name} and end its terminals?"), move |app| app.tell(StopSession { session: id.into() }));
}

fn is_at_work(session: &SessionView) -> bool {
    let has_turn = session.agents.iter().any(|agent| agent.state == Activity::Working || agent.is_in_turn());
    has_turn || session.terminals.iter().any(|terminal| terminal.purpose.is_persons_command() && terminal.is_running())
}

pub fn can_interrupt(app: &App) -> bool {
    if let Some(id) = app.focused_terminal() {
        app.has_processes(id)
    } else if app.focused_agent().is_some() {
        selected(app).is_some_and(AgentView::is_in_turn)
    } else {
        app.subject().is_some_and(is_at_work)
    }
}

pub fn interrupt(app: &mut App, _: &str) {
    if app.refuse_if_view_only() {
        return;
    }
    if let Some(id) = app.focused_terminal() {
        app.effects.push_back(Effect::TellKeeper(id, Request::Interrupt(Actor::Person)));
    } else if let Some(id) = app.focused_agent().or(app.subject_id()) {
        app.tell(InterruptSession { session: id.into() });
    }
}

fn can_retry(app: &App) -> bool {
    let main = app.subject().filter(|session| session.lead.is_none()).map(|session| &session.agents[0]);
    main.is_some_and(|main| main.state == Activity::Failed || main.status == "interrupted")
}

fn toggle_details(app: &mut App, _: &str) {
    app.is_detailed = !app.is_detailed;
    app.restyle();
}
