//! The rail: the session's agents, its terminals and its ports.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use ws_api::session::{Activity, AgentView, PortView, SessionView};
use ws_api::terminal::{Purpose, TerminalView};

use super::list::{self, Entry};
use super::widgets::{fitted, padded, take_bottom, take_top, vertical_rule};
use crate::app::{App, ClickTarget, Focus};
use crate::look::mark::{self, Mark};
use crate::outer::Canvas;
use crate::text;

/// What the rows of every section are made from.
struct Rail<'a> {
    app: &'a App,
    session: &'a SessionView,
    width: u16,
    /// There is room for an agent's task as well as its status.
    is_roomy: bool,
}

/// The lines of the tree of agents, in front of one agent's rows.
struct TreeLines {
    first_row: String,
    later_rows: String,
}

pub fn draw(app: &mut App, canvas: &mut Canvas, mut area: Rect) {
    let Some(session) = app.session() else { return };
    let theme = &app.look.theme;
    if area.x > 0 {
        vertical_rule(canvas, area.x, area, theme.border);
        area.x += 1;
        area.width = area.width.saturating_sub(1);
    }
    let is_roomy = session.agents.len() * 3 + session.terminals.len().min(6) + 3 <= usize::from(area.height);
    let rail = Rail { app, session, width: padded(area).width, is_roomy };
    let heading = |canvas: &mut Canvas, area: &mut Rect, title: &str, style: Style, note: String| {
        fitted(title, style.bold()).right([Span::styled(note, theme.muted)]).draw(canvas, padded(take_top(area, 1)));
    };
    let mut targets = Vec::new();

    let ports = session.ports.iter().take(usize::from(area.height / 4)).enumerate();
    let ports: Vec<_> = ports.map(|(index, port)| rail.port_entry(index, port)).collect();
    if !ports.is_empty() {
        let mut own = take_bottom(&mut area, ports.len() + 2);
        take_top(&mut own, 1);
        heading(canvas, &mut own, "PORTS", theme.muted, String::new());
        targets.extend(list::draw(canvas, own, ports, theme.selection));
    }

    let agents: Vec<_> = session.agents.iter().flat_map(|agent| rail.agent_entries(agent)).collect();
    let terminals: Vec<_> = session.terminals.iter().map(|terminal| rail.terminal_entry(terminal)).collect();
    let rows = usize::from(area.height);
    let terminal_rows = if terminals.is_empty() { 0 } else { (terminals.len() + 2).min(rows / 2) };
    let agent_rows = agents.len().min(rows.saturating_sub(1 + terminal_rows));
    let style = if matches!(app.focus, Focus::Agents(_)) { theme.accent } else { theme.muted };
    heading(canvas, &mut area, "AGENTS", style, figures("tokens", "time", "tools"));
    targets.extend(list::draw(canvas, take_top(&mut area, agent_rows), agents, theme.selection));

    if !terminals.is_empty() {
        take_top(&mut area, 1);
        let style = if matches!(app.focus, Focus::Terminals(_)) { theme.accent } else { theme.muted };
        let note = match app.geometry.crowded_out {
            0 => String::new(),
            count => format!("{count} more running"),
        };
        heading(canvas, &mut area, "TERMINALS", style, note);
        targets.extend(list::draw(canvas, area, terminals, theme.selection));
    }
    app.last_frame.targets.extend(targets);
}

fn figures(tokens: &str, time: &str, tools: &str) -> String {
    format!("{tokens:>6} {time:>5} {tools:>5}")
}

impl Rail<'_> {
    fn port_entry(&self, index: usize, port: &PortView) -> Entry<'static> {
        let theme = &self.app.look.theme;
        let is_moved = !port.url.ends_with(&format!(":{}", port.port));
        let inside = if is_moved { format!("← {}", port.port) } else { String::new() };
        let line = fitted(&port.url, theme.accent).right([Span::styled(inside, theme.muted)]).line(self.width);
        Entry { line, target: Some(ClickTarget::Port(index)), is_selected: false, is_active: true }
    }

    fn is_last_child(&self, agent: &AgentView) -> bool {
        let last = self.session.agents.iter().rfind(|other| other.parent == agent.parent);
        last.is_some_and(|last| last.id == agent.id)
    }

    fn tree_lines(&self, agent: &AgentView) -> TreeLines {
        let Some(parent) = agent.parent else {
            return TreeLines { first_row: String::new(), later_rows: String::new() };
        };
        let above = self.session.agent(parent).map(|parent| self.tree_lines(parent).later_rows).unwrap_or_default();
        if self.is_last_child(agent) {
            TreeLines { first_row: format!("{above}└ "), later_rows: format!("{above}  ") }
        } else {
            TreeLines { first_row: format!("{above}├ "), later_rows: format!("{above}│ ") }
        }
    }

    fn agent_entries(&self, agent: &AgentView) -> Vec<Entry<'static>> {
        let theme = &self.app.look.theme;
        let mark = Mark::of_agent(agent);
        let tree = self.tree_lines(agent);
        let numbers = figures(&text::tokens(agent.tokens()), &self.app.clock_of(agent), &agent.tool_calls.to_string());
        let name = fitted(&agent.name, Style::new().bold())
            .lead([Span::styled(tree.first_row, theme.border), mark.span(theme), " ".into()])
            .right([Span::styled(numbers, theme.muted)]);
        let mut lines = vec![name.line(self.width)];

        let has_children = self.session.agents.iter().any(|other| other.parent == Some(agent.id));
        let indent = Span::styled(tree.later_rows + if has_children { "│ " } else { "  " }, theme.border);
        let mut add_detail = |words: &str, style| {
            if !words.is_empty() {
                lines.push(fitted(words, style).lead([indent.clone()]).line(self.width));
            }
        };
        let is_active = agent.state != Activity::Idle;
        if self.is_roomy || !is_active {
            add_detail(&agent.task, Style::new());
        }
        if is_active {
            let stands_out = matches!(mark, Mark::NeedsYou | Mark::Failed);
            add_detail(&agent.status, if stands_out { mark.style(theme) } else { theme.muted });
        }
        // An outside agent's own sub-agent is confined as that agent is, which need not be said again.
        let parent = agent.parent.and_then(|parent| self.session.agent(parent));
        let is_like_parent = parent.is_some_and(|it| it.outside.is_some() && it.confinement == agent.confinement);
        if agent.outside.is_some() && !is_like_parent {
            add_detail(&agent.confinement, theme.muted.italic());
        }
        let target = Some(ClickTarget::Agent(agent.id));
        let is_selected = self.app.focused_agent() == Some(agent.id);
        lines.into_iter().map(|line| Entry { line, target, is_selected, is_active }).collect()
    }

    /// Says in a few cells how long a terminal has run, or how it ended.
    fn terminal_progress(&self, terminal: &TerminalView) -> String {
        match terminal.ended_at {
            _ if terminal.needs_person => "input".into(),
            Some(_) if terminal.has_processes() => "bg".into(),
            Some(_) if terminal.signal.is_some() => "ended".into(),
            Some(_) if terminal.exit_code != Some(0) => mark::ending(terminal).replace("exit ", "→ "),
            Some(ended_at) => text::clock(ended_at - terminal.started_at),
            // A person's own terminals may run for days, and a clock would keep the screen busy for nothing.
            None if matches!(terminal.purpose, Purpose::Shell | Purpose::Program) => String::new(),
            None => {
                self.app.last_frame.is_ticking.set(true);
                text::clock(self.app.clock_time() - terminal.started_at)
            }
        }
    }

    fn terminal_entry(&self, terminal: &TerminalView) -> Entry<'static> {
        let theme = &self.app.look.theme;
        let owner = terminal.agent.and_then(|agent| self.session.agent(agent)).map_or("you", |agent| &agent.name);
        let mut right = Vec::new();
        if terminal.is_unconfined() {
            right.push(Span::styled(format!("{} ", mark::ON_HOST), theme.attention));
        }
        right.push(Span::styled(text::fit(owner, 8), theme.muted));
        let progress_style = if terminal.needs_person { theme.attention } else { theme.muted };
        right.push(Span::styled(format!(" {:>5}", self.terminal_progress(terminal)), progress_style));
        let is_active = terminal.has_processes();
        let line = fitted(terminal.title(), if is_active { Style::new() } else { theme.muted })
            .lead([Mark::of_terminal(terminal).span(theme), Span::styled(format!(" {} ", terminal.id), theme.muted)])
            .right(right)
            .line(self.width);
        let is_selected = self.app.focus == Focus::Terminals(terminal.id);
        Entry { line, target: Some(ClickTarget::Terminal(terminal.id)), is_selected, is_active }
    }
}
