//! The rail: the session's agents, its terminals and its ports.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::terminal::Purpose;
use ws_mux::view::{Activity, AgentView, PortView, SessionView, TerminalView};

use super::{first_shown, padded, put, spread, take_bottom, take_top, vertical_rule};
use crate::app::{App, Focus, Target};
use crate::look::mark::{self, Mark};
use crate::outer::Canvas;
use crate::text;

/// A row of a list, and whether it is selected.
pub struct Entry<'a> {
    pub line: Line<'a>,
    pub target: Option<Target>,
    pub is_selected: bool,
    /// Worth keeping in view when nothing is selected.
    pub is_active: bool,
}

pub fn draw(app: &mut App, canvas: &mut Canvas, mut area: Rect) {
    let Some(session) = app.session() else { return };
    let theme = &app.look.theme;
    if area.x > 0 {
        vertical_rule(canvas, area.x, area, theme.border);
        (area.x, area.width) = (area.x + 1, area.width.saturating_sub(1));
    }
    let width = padded(area).width;
    let is_roomy = session.agents.len() * 3 + session.terminals.len().min(6) + 3 <= usize::from(area.height);
    let agents: Vec<_> =
        session.agents.iter().flat_map(|agent| agent_entries(app, session, agent, width, is_roomy)).collect();
    let terminals: Vec<_> =
        session.terminals.iter().map(|terminal| terminal_entry(app, session, terminal, width)).collect();
    let heading = |title: &str, is_focused: bool, right: String| {
        spread(
            Vec::new(),
            title,
            if is_focused { theme.accent } else { theme.muted }.bold(),
            vec![Span::styled(right, theme.muted)],
            width,
        )
    };

    let ports: Vec<_> = session
        .ports
        .iter()
        .take(usize::from(area.height / 4))
        .enumerate()
        .map(|it| port_entry(app, it, width))
        .collect();
    let mut targets = Vec::new();
    if !ports.is_empty() {
        let mut own = take_bottom(&mut area, ports.len() + 2);
        take_top(&mut own, 1);
        put(canvas, padded(take_top(&mut own, 1)), heading("PORTS", false, String::new()));
        targets.extend(list(canvas, own, ports, theme.selection));
    }

    let rows = usize::from(area.height);
    let for_terminals = if terminals.is_empty() { 0 } else { (terminals.len() + 2).min(rows / 2) };
    put(
        canvas,
        padded(take_top(&mut area, 1)),
        heading("AGENTS", matches!(app.focus, Focus::Agents(_)), figures("tokens", "time", "tools")),
    );
    let for_agents = agents.len().min(rows.saturating_sub(1 + for_terminals));
    targets.extend(list(canvas, take_top(&mut area, for_agents), agents, theme.selection));
    if !terminals.is_empty() {
        take_top(&mut area, 1);
        let hidden =
            if app.plan.crowded_out > 0 { format!("{} more running", app.plan.crowded_out) } else { String::new() };
        put(
            canvas,
            padded(take_top(&mut area, 1)),
            heading("TERMINALS", matches!(app.focus, Focus::Terminals(_)), hidden),
        );
        targets.extend(list(canvas, area, terminals, theme.selection));
    }
    app.shown.targets.extend(targets);
}

/// Shows the selected entries, or failing that the last active ones. Gives what can be clicked.
pub fn list(canvas: &mut Canvas, area: Rect, entries: Vec<Entry>, selection: Style) -> Vec<(Rect, Target)> {
    let wanted = entries.iter().rposition(|it| it.is_selected).or_else(|| entries.iter().rposition(|it| it.is_active));
    let first = first_shown(wanted.unwrap_or(entries.len().saturating_sub(1)), entries.len(), area.height.into());
    let mut targets = Vec::new();
    for (row, entry) in area.rows().zip(entries.into_iter().skip(first)) {
        if entry.is_selected {
            canvas.buffer.set_style(row, selection);
        }
        put(canvas, padded(row), entry.line);
        targets.extend(entry.target.map(|target| (row, target)));
    }
    targets
}

fn port_entry(app: &App, (index, port): (usize, &PortView), width: u16) -> Entry<'static> {
    let theme = &app.look.theme;
    let is_moved = !port.url.ends_with(&format!(":{}", port.port));
    let inside = Vec::from_iter(is_moved.then(|| Span::styled(format!("← {}", port.port), theme.muted)));
    let line = spread(Vec::new(), &port.url, theme.accent, inside, width);
    Entry { line, target: Some(Target::Port(index)), is_selected: false, is_active: true }
}

fn figures(tokens: &str, time: &str, tools: &str) -> String {
    format!("{tokens:>6} {time:>5} {tools:>5}")
}

fn agent_entries(
    app: &App,
    session: &SessionView,
    agent: &AgentView,
    width: u16,
    is_roomy: bool,
) -> Vec<Entry<'static>> {
    let (theme, mark) = (&app.look.theme, Mark::of_agent(agent));
    app.shown.is_ticking.set(app.shown.is_ticking.get() || agent.is_in_turn());
    let is_last = |agent: &AgentView| {
        session.agents.iter().rfind(|other| other.parent == agent.parent).is_some_and(|last| last.id == agent.id)
    };
    let lineage: Vec<_> =
        std::iter::successors(Some(agent), |it| session.agent(it.parent?)).filter(|it| it.parent.is_some()).collect();
    let trunk = |agent: &&AgentView| if is_last(agent) { "  " } else { "│ " };
    let above: String = lineage.iter().skip(1).rev().map(trunk).collect();
    let (branch, under) = lineage.first().map_or(("", ""), |own| (if is_last(own) { "└ " } else { "├ " }, trunk(own)));
    let has_children = session.agents.iter().any(|other| other.parent == Some(agent.id));

    let numbers = figures(
        &text::tokens(agent.tokens()),
        &text::clock(agent.elapsed_at(app.clock_time())),
        &agent.tool_calls.to_string(),
    );
    let lead = vec![Span::styled(format!("{above}{branch}"), theme.border), mark.span(theme), " ".into()];
    let mut lines =
        vec![spread(lead, &agent.name, Style::new().bold(), vec![Span::styled(numbers, theme.muted)], width)];
    let is_active = agent.state != Activity::Idle;
    let status_style = if matches!(mark, Mark::NeedsYou | Mark::Failed) { mark.style(theme) } else { theme.muted };
    let details = [
        (is_roomy || !is_active).then_some((&agent.task, Style::new())),
        is_active.then_some((&agent.status, status_style)),
        agent.outside.as_ref().map(|_| (&agent.confinement, theme.muted.italic())),
    ];
    for (words, style) in details.into_iter().flatten().filter(|(words, _)| !words.is_empty()) {
        let lead = Span::styled(format!("{above}{under}{}", if has_children { "│ " } else { "  " }), theme.border);
        lines.push(spread(vec![lead], words, style, Vec::new(), width));
    }
    let is_selected = matches!(app.focus, Focus::Agents(id) | Focus::Inspector(id) if id == agent.id);
    lines
        .into_iter()
        .map(|line| Entry { line, target: Some(Target::Agent(agent.id)), is_selected, is_active })
        .collect()
}

fn terminal_entry(app: &App, session: &SessionView, terminal: &TerminalView, width: u16) -> Entry<'static> {
    let (theme, mark) = (&app.look.theme, Mark::of_terminal(terminal));
    let owner = terminal.agent.and_then(|agent| session.agent(agent)).map_or("you", |agent| &agent.name);
    let time = match terminal.ended_at {
        _ if terminal.needs_person => "input".into(),
        Some(_) if terminal.has_processes() => "bg".into(),
        Some(_) if terminal.signal.is_some() => "ended".into(),
        Some(_) if terminal.exit_code != Some(0) => mark::ending(terminal).replace("exit ", "→ "),
        Some(ended_at) => text::clock(ended_at - terminal.started_at),
        // A person's own terminals may run for days; a clock would keep the screen busy for nothing.
        None if matches!(terminal.purpose, Purpose::Shell | Purpose::Program) => String::new(),
        None => {
            app.shown.is_ticking.set(true);
            text::clock(app.clock_time() - terminal.started_at)
        }
    };
    let right = vec![
        Span::styled(
            if terminal.is_unconfined() { format!("{} ", mark::ON_HOST) } else { String::new() },
            theme.attention,
        ),
        Span::styled(text::fit(owner, 8), theme.muted),
        Span::styled(format!(" {time:>5}"), if terminal.needs_person { theme.attention } else { theme.muted }),
    ];
    let lead = vec![mark.span(theme), Span::styled(format!(" {} ", terminal.id), theme.muted)];
    let is_active = terminal.has_processes();
    let line = spread(lead, terminal.title(), if is_active { Style::new() } else { theme.muted }, right, width);
    Entry {
        line,
        target: Some(Target::Terminal(terminal.id)),
        is_selected: app.focus == Focus::Terminals(terminal.id),
        is_active,
    }
}
