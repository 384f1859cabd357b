//! The five states that things are shown in. Each has a shape as well as a colour.

use ratatui::style::Style;
use ratatui::text::Span;
use ws_agent::task::State;
use ws_mux::view::{Activity, AgentView, SessionView, TaskView, TerminalState, TerminalView};

use super::theme::Theme;

/// Beside an agent's command that ran outside the sandbox.
pub const ON_HOST: &str = "host";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Working,
    NeedsYou,
    Done,
    Idle,
    Failed,
}

impl Mark {
    fn of(activity: Activity, is_done: bool) -> Self {
        match activity {
            Activity::Working => Self::Working,
            Activity::Waiting => Self::NeedsYou,
            Activity::Failed => Self::Failed,
            Activity::Idle if is_done => Self::Done,
            Activity::Idle => Self::Idle,
        }
    }

    pub fn of_session(session: &SessionView) -> Self {
        Self::of(session.state, session.unseen)
    }

    pub fn of_agent(agent: &AgentView) -> Self {
        Self::of(agent.state, agent.parent.is_some() && !agent.task.is_empty() && agent.status != "interrupted")
    }

    pub fn of_task(task: &TaskView) -> Self {
        match task.state {
            State::Queued | State::Cancelled => Self::Idle,
            State::Working => Self::Working,
            State::Waiting => Self::NeedsYou,
            State::Done => Self::Done,
            State::Failed => Self::Failed,
        }
    }

    pub fn of_terminal(terminal: &TerminalView) -> Self {
        match terminal.exit_code {
            _ if terminal.needs_person => Self::NeedsYou,
            _ if terminal.has_processes() => Self::Working,
            Some(0) => Self::Done,
            Some(_) => Self::Failed,
            None => Self::Idle,
        }
    }

    pub fn style(self, theme: &Theme) -> Style {
        [theme.working, theme.attention, theme.success, theme.muted, theme.failure][self as usize]
    }

    pub fn span(self, theme: &Theme) -> Span<'static> {
        Span::styled(self.symbol(), self.style(theme))
    }

    pub fn symbol(self) -> &'static str {
        ["●", "◆", "✓", "○", "✗"][self as usize]
    }

    pub fn drawn_as(symbol: &str) -> Option<Self> {
        [Self::Working, Self::NeedsYou, Self::Done, Self::Idle, Self::Failed]
            .into_iter()
            .find(|mark| mark.symbol() == symbol)
    }
}

/// How a terminal's command ended; empty while it runs.
pub fn ending(terminal: &TerminalView) -> String {
    match (terminal.exit_code, terminal.signal) {
        _ if terminal.state == TerminalState::Lost => "lost".into(),
        (Some(code), _) => format!("exit {code}"),
        (_, Some(2)) => "interrupted".into(),
        (_, Some(9 | 15)) => "killed".into(),
        (_, Some(signal)) => format!("signal {signal}"),
        (None, None) => String::new(),
    }
}
