//! A session as one row of the full list, with as many columns as the width allows.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::pull_request::{Checks, PullRequestState};
use ws_api::session::{Activity, SessionView};

use super::widgets::fitted;
use crate::app::App;
use crate::look::mark::Mark;
use crate::look::theme::Theme;
use crate::{figures, text};

const GAP: usize = 2;
const LEAST_NAME_WIDTH: usize = 20;
const MAX_NAME_WIDTH: usize = 44;
const LEAST_BRANCH_WIDTH: usize = 14;
const LEAST_STATUS_WIDTH: usize = 18;

/// They are declared in the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Column {
    Agent,
    Branch,
    Diff,
    Checks,
    Port,
    Tokens,
    Cost,
    Age,
}

/// The last is the first to go.
const BY_WORTH: [Column; 8] = [
    Column::Checks,
    Column::Diff,
    Column::Age,
    Column::Port,
    Column::Agent,
    Column::Cost,
    Column::Branch,
    Column::Tokens,
];

pub struct Columns {
    name_width: usize,
    widths: Vec<(Column, usize)>,
}

pub fn checks_style(session: &SessionView, theme: &Theme) -> Style {
    match &session.pull_request {
        Some(pull) if pull.is_blocked() => theme.failure,
        Some(pull) if pull.state == PullRequestState::Merged => theme.accent,
        Some(pull) if pull.is_open() && pull.checks == Checks::Passed => theme.success,
        Some(_) => theme.muted,
        None if session.has_passed_check == Some(true) => theme.success,
        None => theme.failure,
    }
}

/// Names a session that has changed the same lines, and is still meant to be merged.
pub fn overlap_words(app: &App, session: &SessionView) -> Option<String> {
    session.overlaps.iter().find_map(|overlap| {
        let other = app.sessions.get(&overlap.session)?;
        let is_in_play = !other.is_archived && other.pull_request.as_ref().is_none_or(|pull| pull.is_open());
        is_in_play.then(|| format!("same lines as “{}” in {}", text::fit(&other.name, 24), overlap.paths.join(", ")))
    })
}

impl Column {
    fn words(self, app: &App, session: &SessionView) -> String {
        match self {
            Self::Agent => text::fit(&figures::worker(session), 16),
            Self::Branch => text::fit(session.branch.as_deref().unwrap_or_default(), 28),
            Self::Diff => figures::diff(session),
            Self::Checks => figures::checks(session),
            Self::Port => figures::port(session),
            Self::Tokens => {
                text::tokens(session.agents.iter().filter_map(|agent| agent.tokens()).reduce(u64::saturating_add))
            }
            Self::Cost if session.cost_usd.is_some_and(|cost| cost > 0.0) => text::dollars(session.cost_usd),
            Self::Cost => String::new(),
            Self::Age => text::age(app.now - session.updated_at),
        }
    }

    fn cell(self, app: &App, session: &SessionView, width: usize) -> Span<'static> {
        let theme = &app.look.theme;
        let words = text::fit(&self.words(app, session), width);
        let padding = " ".repeat(width.saturating_sub(Span::raw(&words).width()));
        let is_number = matches!(self, Self::Diff | Self::Tokens | Self::Cost | Self::Age);
        let style = match self {
            Self::Checks => checks_style(session, theme),
            Self::Port => theme.accent,
            _ => theme.muted,
        };
        Span::styled(if is_number { format!("  {padding}{words}") } else { format!("  {words}{padding}") }, style)
    }
}

impl Columns {
    /// A column that no session has anything for takes no room.
    pub fn that_fit(app: &App, width: u16) -> Self {
        let sessions = app.listed_sessions();
        let widest = |words: &dyn Fn(&SessionView) -> String| {
            sessions.iter().map(|it| Span::raw(words(it)).width()).max().unwrap_or(0)
        };
        let wanted_for_name = (widest(&|session| session.name.clone()) + 2 * GAP).min(MAX_NAME_WIDTH);
        let mut name_width = wanted_for_name.min(LEAST_NAME_WIDTH.max(usize::from(width) / 4)).min(width.into());
        let mut room = usize::from(width).saturating_sub(name_width + LEAST_STATUS_WIDTH);
        let mut widths = Vec::new();
        for column in BY_WORTH {
            let needed = widest(&|session| column.words(app, session));
            // The start of a branch's name is still worth showing.
            let needed = if column == Column::Branch {
                needed.min(room.saturating_sub(GAP).max(LEAST_BRANCH_WIDTH))
            } else {
                needed
            };
            if needed > 0 && needed + GAP <= room {
                room -= needed + GAP;
                widths.push((column, needed));
            }
        }
        widths.sort();
        name_width = wanted_for_name.min(name_width + room / 2);
        Self { name_width, widths }
    }

    pub fn row(&self, app: &App, session: &SessionView, status: &str, width: u16) -> Line<'static> {
        let theme = &app.look.theme;
        let mark = Mark::of_session(session);
        let is_marked = app.list.marked.contains(&session.id);
        let sign = if is_marked { Span::styled("■", theme.accent) } else { mark.span(theme) };
        let name_style = if is_marked { theme.accent } else { Style::new() };
        let name = fitted(&session.name, name_style).lead([sign, " ".into()]).right([" ".into()]);
        let stands_out = session.needs_person() || session.state == Activity::Failed;
        fitted(status, if stands_out { mark.style(theme) } else { theme.muted })
            .lead(name.line(self.name_width as u16).spans)
            .right(self.widths.iter().map(|(column, width)| column.cell(app, session, *width)))
            .line(width)
    }
}
