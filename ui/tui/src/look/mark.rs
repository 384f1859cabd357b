//! The five states that things are shown in. Each has a shape as well as a colour.

use ratatui::style::Style;
use ratatui::text::Span;
use ws_api::queue::TaskState;
use ws_api::queue::TaskView;
use ws_api::session::{Activity, AgentView, SessionView};
use ws_api::terminal::{TerminalState, TerminalView};

use super::theme::Theme;

/// This stands beside an agent's command that ran outside the sandbox.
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
    fn of_activity(activity: Activity) -> Self {
        match activity {
            Activity::Working => Self::Working,
            Activity::Waiting => Self::NeedsYou,
            Activity::Failed => Self::Failed,
            Activity::Idle => Self::Idle,
        }
    }

    pub fn of_session(session: &SessionView) -> Self {
        match session.state {
            Activity::Idle if session.needs_person() => Self::NeedsYou,
            Activity::Idle if session.unseen => Self::Done,
            state => Self::of_activity(state),
        }
    }

    /// Only a sub-agent is ever done, since the main agent waits for its next message.
    pub fn of_agent(agent: &AgentView) -> Self {
        let has_finished_task = agent.parent.is_some() && !agent.task.is_empty() && agent.status != "interrupted";
        if agent.state == Activity::Idle && has_finished_task { Self::Done } else { Self::of_activity(agent.state) }
    }

    pub fn of_task(task: &TaskView) -> Self {
        match task.state {
            TaskState::Queued | TaskState::Cancelled => Self::Idle,
            TaskState::Working => Self::Working,
            TaskState::Waiting => Self::NeedsYou,
            TaskState::Done => Self::Done,
            TaskState::Failed => Self::Failed,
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
        match self {
            Self::Working => theme.working,
            Self::NeedsYou => theme.attention,
            Self::Done => theme.success,
            Self::Idle => theme.muted,
            Self::Failed => theme.failure,
        }
    }

    pub fn span(self, theme: &Theme) -> Span<'static> {
        Span::styled(self.symbol(), self.style(theme))
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Working => "●",
            Self::NeedsYou => "◆",
            Self::Done => "✓",
            Self::Idle => "○",
            Self::Failed => "✗",
        }
    }

    pub fn drawn_as(symbol: &str) -> Option<Self> {
        [Self::Working, Self::NeedsYou, Self::Done, Self::Idle, Self::Failed]
            .into_iter()
            .find(|mark| mark.symbol() == symbol)
    }
}

/// Says how a terminal's command ended. It is empty while that runs.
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
