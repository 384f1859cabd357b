//! One agent in depth: what it does now, its figures and policy, and every call it has made.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use ws_agent::SessionId;
use ws_agent::settings::Settings;

use super::{chat, put, spread, take_top};
use crate::app::App;
use crate::look::mark::Mark;
use crate::outer::Canvas;
use crate::text;

pub fn draw(app: &mut App, canvas: &mut Canvas, id: SessionId, mut area: Rect) {
    let Some((session, agent)) = app.session().and_then(|session| Some((session, session.agent(id)?))) else { return };
    let Settings { mode, permissions, environment, .. } = &session.settings;
    let (theme, mark) = (&app.look.theme, Mark::of_agent(agent));
    app.shown.is_ticking.set(app.shown.is_ticking.get() || agent.is_in_turn());
    let model = Span::styled(
        text::fit(&format!("{id} · {}", agent.model.as_deref().unwrap_or("no model")), usize::from(area.width / 2)),
        theme.muted,
    );
    put(
        canvas,
        take_top(&mut area, 1),
        spread(vec![mark.span(theme), " ".into()], &agent.name, Style::new().bold(), vec![model], area.width),
    );

    let [input, cached, output] = [agent.input_tokens, agent.cached_tokens, agent.output_tokens].map(text::tokens);
    let calls = text::count(agent.tool_calls as usize, "tool call");
    let facts = [
        ("task", agent.task.clone()),
        (if agent.is_in_turn() { "now" } else { "last" }, agent.status.clone()),
        (
            "tokens",
            format!(
                "{input} in, {cached} of them cached; {output} out; cost {}{}",
                text::dollars(agent.cost_usd),
                agent.unknown_part()
            ),
        ),
        ("work", format!("{}, {calls}", text::clock(agent.elapsed_at(app.clock_time())))),
        (
            "policy",
            match &agent.outside {
                Some(outside) => [Some(&agent.confinement), outside.mode.as_ref()]
                    .into_iter()
                    .flatten()
                    .cloned()
                    .collect::<Vec<_>>()
                    .join(" · "),
                None if agent.confinement.ends_with("read-only") => format!("{permissions} · {}", agent.confinement),
                None => format!("{mode} · {permissions} · {environment}: {}", permissions.about()),
            },
        ),
        ("branch", agent.branch.clone().unwrap_or("none of its own".into())),
        ("files", if agent.files.is_empty() { "none changed".into() } else { agent.files.join(", ") }),
    ];
    for (name, value) in facts {
        put(
            canvas,
            take_top(&mut area, 1),
            spread(
                vec![Span::styled(format!("  {name:<8}"), theme.muted)],
                &value,
                Style::new(),
                Vec::new(),
                area.width,
            ),
        );
    }
    put(canvas, take_top(&mut area, 1), Span::styled("─".repeat(area.width.into()), theme.border));
    chat::transcript(app, canvas, area);
}
