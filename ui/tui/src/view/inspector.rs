//! One agent in depth: what it does now, its figures and policy, and every call it has made.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use ws_api::session::AgentView;
use ws_api::{SessionId, Settings};

use super::chat;
use super::widgets::{fitted, horizontal_rule, take_top};
use crate::app::App;
use crate::look::mark::Mark;
use crate::outer::Canvas;
use crate::text;

pub fn draw(app: &mut App, canvas: &mut Canvas, id: SessionId, mut area: Rect) {
    let Some(session) = app.session() else { return };
    let Some(agent) = session.agent(id) else { return };
    let theme = &app.look.theme;
    let about = format!("{id} · {}", agent.model.as_deref().unwrap_or("no model"));
    fitted(&agent.name, Style::new().bold())
        .lead([Mark::of_agent(agent).span(theme), " ".into()])
        .right([Span::styled(text::fit(&about, usize::from(area.width / 2)), theme.muted)])
        .draw(canvas, take_top(&mut area, 1));

    let mut fact = |name: &str, value: &str| {
        let name = Span::styled(format!("  {name:<8}"), theme.muted);
        fitted(value, Style::new()).lead([name]).draw(canvas, take_top(&mut area, 1));
    };
    fact("task", &agent.task);
    fact(if agent.is_in_turn() { "now" } else { "last" }, &agent.status);
    fact("tokens", &usage(agent));
    fact("work", &format!("{}, {}", app.clock_of(agent), text::count(agent.tool_calls as usize, "tool call")));
    fact("policy", &policy(agent, &session.settings));
    fact("branch", agent.branch.as_deref().unwrap_or("none of its own"));
    fact("files", &if agent.files.is_empty() { "none changed".into() } else { agent.files.join(", ") });
    horizontal_rule(canvas, take_top(&mut area, 1), theme.border);
    chat::transcript(app, canvas, area);
}

fn usage(agent: &AgentView) -> String {
    let input = text::tokens(agent.input_tokens);
    let cached = text::tokens(agent.cached_tokens);
    let output = text::tokens(agent.output_tokens);
    let cost = text::dollars(agent.cost_usd);
    format!("{input} in, {cached} of them cached; {output} out; cost {cost}{}", agent.unknown_part())
}

fn policy(agent: &AgentView, Settings { mode, permissions, environment, .. }: &Settings) -> String {
    let confinement = &agent.confinement;
    match &agent.outside {
        Some(outside) if let Some(own_mode) = outside.mode_label() => format!("{confinement} · {own_mode}"),
        Some(_) => confinement.clone(),
        None if confinement.ends_with("read-only") => format!("{permissions} · {confinement}"),
        None => format!("{mode} · {permissions} · {environment}: {}", permissions.about()),
    }
}
