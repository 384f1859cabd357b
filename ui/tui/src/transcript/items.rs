//! How each item of a transcript looks.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::Millis;
use ws_api::request::RequestView;
use ws_api::session::{Activity, AgentView};
use ws_api::terminal::{Purpose, TerminalView};
use ws_api::transcript::{Item, ItemKind, ItemStatus, StepStatus};

use super::diff::diff_rows;
use super::failure::first_error;
use super::markdown;
use super::rows::{Excerpt, RenderContext, Row, RowTarget, paragraph, wrap};
use crate::look::mark::{self, Mark, ON_HOST};
use crate::text;

/// This many lines of each kind show until the person asks for details.
const PROMPT_LINES: usize = 12;
const FAILURE_LINES: usize = 3;
const COMMAND_LINES: usize = 24;
const PLAN_ROWS: usize = 12;

const SUMMARY_NOTICE: &str = "The conversation was summarised to make room; all of it is still stored";
/// The names of an MCP server's tools start with this.
const MCP_PREFIX: &str = "mcp__";
/// A command that ended this long after its call did was left running by that call.
const OUTLIVES_CALL_AFTER: Millis = 500;

/// How a call or a command stands.
struct Progress {
    mark: Mark,
    words: String,
}

impl Progress {
    fn new(mark: Mark, words: impl Into<String>) -> Self {
        Self { mark, words: words.into() }
    }

    fn running_since(started_at: Millis, context: &RenderContext) -> Self {
        context.is_ticking.set(true);
        Self::new(Mark::Working, text::clock(context.now - started_at))
    }

    fn of_terminal(terminal: &TerminalView, context: &RenderContext) -> Self {
        if !terminal.is_running() {
            Self::new(Mark::of_terminal(terminal), mark::ending(terminal))
        } else if terminal.needs_person {
            Self::new(Mark::NeedsYou, "waiting for input")
        } else {
            Self::running_since(terminal.started_at, context)
        }
    }
}

pub fn is_drawn(item: &Item) -> bool {
    match item.kind {
        // The call that asked shows both.
        ItemKind::Answer | ItemKind::Denial => false,
        ItemKind::Thinking | ItemKind::Reply => !item.text.trim().is_empty(),
        _ => true,
    }
}

/// Whether the item's rows stay as they are until the server changes it.
pub fn is_final(item: &Item, context: &RenderContext) -> bool {
    match item.kind {
        ItemKind::Tool if item.status.is_open() || working_sub_agent(item, context).is_some() => false,
        ItemKind::Tool => !terminal_of(item, context).is_some_and(TerminalView::is_running),
        ItemKind::Command => has_outcome(item),
        _ => true,
    }
}

fn has_outcome(command: &Item) -> bool {
    !command.status.is_open() && command.status != ItemStatus::Unknown
}

fn terminal_of<'a>(item: &Item, context: &RenderContext<'a>) -> Option<&'a TerminalView> {
    context.session?.terminal(item.terminal?)
}

/// An outside agent's sub-agent can work on after the call that started it.
fn working_sub_agent<'a>(call: &Item, context: &RenderContext<'a>) -> Option<&'a AgentView> {
    context.session?.agent(call.sub_agent?).filter(|agent| agent.outside.is_some() && agent.is_in_turn())
}

/// The rows begin with the blank one that sets the item off.
pub fn rows(item: &Item, previous: Option<&Item>, context: &RenderContext) -> Vec<Row> {
    let notice = |text| paragraph(text, context.theme.muted.italic(), "  ".into(), context.width);
    let mut rows = match item.kind {
        ItemKind::Thinking => return thinking_rows(&item.text, thinking_lines(&item.text).next(), context),
        ItemKind::Reply => return markdown::render(&item.text, context),
        // Calls with no words between them form one list.
        ItemKind::Tool if previous.is_some_and(|previous| previous.kind == ItemKind::Tool) => {
            return call_rows(item, context);
        }
        ItemKind::Tool => call_rows(item, context),
        ItemKind::Prompt => prompt_rows(item, context),
        ItemKind::Command => command_rows(item, context),
        ItemKind::Plan => plan_rows(item, context),
        ItemKind::Failure => failure_rows(item, context),
        ItemKind::Summary => notice(SUMMARY_NOTICE),
        ItemKind::Notice | ItemKind::Marker | ItemKind::Answer | ItemKind::Denial => notice(&item.text),
    };
    rows.insert(0, Row::default());
    rows
}

fn prompt_rows(prompt: &Item, context: &RenderContext) -> Vec<Row> {
    let theme = context.theme;
    let excerpt = Excerpt::start_of(&prompt.text, PROMPT_LINES, context);
    let mut rows = paragraph(excerpt.text, Style::new().bold(), Span::styled("› ", theme.accent), context.width);
    rows.extend(context.more_lines_row(excerpt.hidden_lines));
    for name in &prompt.attachments {
        rows.extend(paragraph(name, theme.muted, Span::styled("  + ", theme.muted), context.width));
    }
    rows
}

fn plan_rows(plan: &Item, context: &RenderContext) -> Vec<Row> {
    let theme = context.theme;
    let mut rows = vec![Line::styled("  Plan", theme.muted).into()];
    for step in &plan.steps {
        let (mark, style) = match step.status {
            StepStatus::Completed => (Mark::Done, theme.muted),
            StepStatus::InProgress => (Mark::Working, Style::new().bold()),
            StepStatus::Pending => (Mark::Idle, Style::new()),
        };
        let lead = Span::styled(format!("  {} ", mark.symbol()), mark.style(theme));
        rows.extend(paragraph(&step.step, style, lead, context.width));
    }
    rows
}

fn failure_rows(failure: &Item, context: &RenderContext) -> Vec<Row> {
    let theme = context.theme;
    let mut rows = paragraph(&failure.text, theme.failure, Span::styled("✗ ", theme.failure), context.width);
    rows.extend(paragraph("/retry tries again", theme.muted, "  ".into(), context.width));
    rows
}

pub(super) fn thinking_lines(thinking: &str) -> impl DoubleEndedIterator<Item = &str> {
    thinking.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// Only the line `gist` shows, until the person asks for details.
pub(super) fn thinking_rows(thinking: &str, gist: Option<&str>, context: &RenderContext) -> Vec<Row> {
    let Some(gist) = gist else { return Vec::new() };
    let muted = context.theme.muted;
    let shown =
        if context.is_detailed { thinking.trim().into() } else { text::fit(gist, context.width.saturating_sub(4)) };
    let mut rows = vec![Row::default()];
    rows.extend(paragraph(&shown, muted.italic(), Span::styled("  ∴ ", muted), context.width));
    rows
}

fn command_rows(command: &Item, context: &RenderContext) -> Vec<Row> {
    let progress = if command.status == ItemStatus::Done {
        Progress::new(Mark::Done, "")
    } else if has_outcome(command) {
        Progress::new(Mark::Failed, &command.remark)
    } else if let Some(terminal) = terminal_of(command, context) {
        Progress::of_terminal(terminal, context)
    } else {
        Progress::new(Mark::Idle, "")
    };
    let sign = match command.purpose {
        Some(Purpose::Command) => "! ",
        Some(Purpose::PrivateCommand) => "!! ",
        Some(Purpose::Check) => "check  ",
        _ => "shell  ",
    };
    let mut rows = vec![summary_row(command, Span::styled(sign, context.theme.accent), Vec::new(), progress, context)];
    rows.extend(output_rows(&command.text, COMMAND_LINES, Style::new(), context));
    rows
}

fn call_progress(call: &Item, context: &RenderContext) -> Progress {
    let terminal = terminal_of(call, context);
    if let Some(terminal) = terminal.filter(|terminal| terminal.is_running()) {
        let mut progress = Progress::of_terminal(terminal, context);
        if call.status == ItemStatus::Done && progress.mark == Mark::Working {
            progress.words.insert_str(0, "in the background  ");
        }
        return progress;
    }
    if call.status == ItemStatus::Done
        && let Some(sub_agent) = working_sub_agent(call, context)
    {
        return Progress::new(Mark::of_agent(sub_agent), "in the background");
    }
    let ended_at = call.ended_at.unwrap_or(call.at);
    let took = call.started_at.map(|started_at| text::duration(ended_at - started_at)).unwrap_or_default();
    let outliving = terminal.filter(|terminal| terminal.ended_at > Some(ended_at + OUTLIVES_CALL_AFTER));
    match call.status {
        ItemStatus::Pending | ItemStatus::Running => open_call_progress(call, context),
        ItemStatus::Done if let Some(terminal) = outliving => Progress::of_terminal(terminal, context),
        ItemStatus::Done => Progress::new(Mark::Done, format!("{}  {took}", call.remark)),
        ItemStatus::Failed => Progress::new(Mark::Failed, format!("{}  {took}", call.remark)),
        ItemStatus::Denied => Progress::new(Mark::Idle, "denied"),
        ItemStatus::Interrupted => Progress::new(Mark::Idle, "interrupted"),
        ItemStatus::NotRun => Progress::new(Mark::Idle, "not run"),
        ItemStatus::Unknown => Progress::new(Mark::Failed, "outcome unknown"),
    }
}

fn open_call_progress(call: &Item, context: &RenderContext) -> Progress {
    let is_about_call = |request: &RequestView| request.item == Some(call.id);
    let is_asking = context.session.is_some_and(|session| session.requests.iter().any(is_about_call));
    let sub_agent = call.sub_agent.and_then(|id| context.session?.agent(id));
    if is_asking && call.tool.as_deref() == Some("ask") {
        Progress::new(Mark::NeedsYou, "needs your answer")
    } else if is_asking {
        Progress::new(Mark::NeedsYou, "needs approval")
    } else if sub_agent.is_some_and(|agent| agent.state == Activity::Waiting) {
        Progress::new(Mark::NeedsYou, "needs you")
    } else if let Some(started_at) = call.started_at {
        Progress::running_since(started_at, context)
    } else {
        Progress::new(Mark::Idle, "")
    }
}

fn call_rows(call: &Item, context: &RenderContext) -> Vec<Row> {
    let theme = context.theme;
    let name = call.tool.as_deref().unwrap_or_default().trim_start_matches(MCP_PREFIX).replace("__", " ");
    let head = Span::styled(format!("{:<6} ", text::fit(&name, 28)), theme.muted);
    let mut tail = Vec::new();
    if call.is_on_host {
        tail.push(Span::styled(format!("  {ON_HOST}"), theme.attention));
    } else if !call.diffs.is_empty() {
        let added: usize = call.diffs.iter().map(|diff| diff.added).sum();
        let removed: usize = call.diffs.iter().map(|diff| diff.removed).sum();
        tail.push(Span::styled(format!("  +{added}"), theme.success));
        tail.push(Span::styled(format!(" −{removed}"), theme.failure));
    }
    let mut rows = vec![summary_row(call, head, tail, call_progress(call, context), context)];
    for diff in &call.diffs {
        if call.diffs.len() > 1 {
            rows.extend(paragraph(&diff.path, theme.muted, "    ".into(), context.width));
        }
        rows.extend(diff_rows(diff, "    ", context));
    }
    // An outside agent's plan is the result of the call that asked to carry it out.
    if call.tool.as_deref() == Some("mode") && !call.text.is_empty() {
        let plan = markdown::render(&call.text, context);
        let hidden = if context.is_detailed { 0 } else { plan.len().saturating_sub(PLAN_ROWS) };
        let shown = plan.len() - hidden;
        rows.extend(plan.into_iter().take(shown));
        rows.extend(context.more_lines_row(hidden));
        rows.push(Row::default());
        return rows;
    }
    let has_gone_wrong = matches!(call.status, ItemStatus::Failed | ItemStatus::Denied);
    if has_gone_wrong || (context.is_detailed && call.diffs.is_empty()) {
        let output = call.text.trim_end_matches(&format!("[{}]", call.remark));
        let lines: Vec<_> = output.trim_end().lines().collect();
        let after_error = first_error(&lines).map_or(0, |at| lines.len().saturating_sub(at + FAILURE_LINES));
        if context.is_detailed || after_error == 0 {
            rows.extend(output_rows(output, FAILURE_LINES, theme.muted, context));
        } else {
            let shown = &lines[lines.len() - after_error - FAILURE_LINES..][..FAILURE_LINES];
            rows.extend(output_rows(&shown.join("\n"), FAILURE_LINES, theme.muted, context));
            rows.extend(context.more_lines_row(lines.len() - FAILURE_LINES));
        }
    }
    rows
}

/// Makes one row of a mark, `head`, the item's title, `tail`, and at the right edge its terminal and how it went.
fn summary_row(
    item: &Item,
    head: Span<'static>,
    tail: Vec<Span<'static>>,
    progress: Progress,
    context: &RenderContext,
) -> Row {
    let theme = context.theme;
    let terminal = item.terminal.map(|id| id.to_string()).unwrap_or_default();
    let right = format!("{terminal}  {}", progress.words.trim());
    let style = if progress.mark == Mark::NeedsYou { theme.attention } else { theme.muted };
    let right = Span::styled(format!("  {}", right.trim()), style);

    let mut line = Line::from(vec!["  ".into(), progress.mark.span(theme), " ".into(), head]);
    let margin = line.width();
    let tail_width: usize = tail.iter().map(Span::width).sum();
    line.push_span(text::fit(&item.title, context.width.saturating_sub(margin + tail_width + right.width())));
    line.extend(tail);
    line.push_span(" ".repeat(context.width.saturating_sub(line.width() + right.width())));
    line.push_span(right);
    let target = item.terminal.map(RowTarget::Terminal).or(item.sub_agent.map(RowTarget::Agent));
    Row { margin, target, ..line.into() }
}

/// Lays out the last `limit` lines of a command's output.
fn output_rows(output: &str, limit: usize, style: Style, context: &RenderContext) -> Vec<Row> {
    let lines: Vec<_> = output.trim_end().lines().collect();
    let hidden = if context.is_detailed { 0 } else { lines.len().saturating_sub(limit) };
    let mut rows = Vec::from_iter(context.more_lines_row(hidden));
    for line in &lines[hidden..] {
        let line = if context.is_detailed { (*line).into() } else { text::fit(line, 3 * context.width) };
        rows.extend(paragraph(&line, style, "    ".into(), context.width));
    }
    rows
}

/// Lays out all that a person is asked to approve, but for its choices.
pub fn request_rows(request: &RequestView, context: &RenderContext) -> Vec<Row> {
    let theme = context.theme;
    let plain = |text: &str, style| paragraph(text, style, "".into(), context.width);
    if request.is_plan {
        // The first row is the blank one that would set it off from another item.
        return markdown::render(&request.subject, context).into_iter().skip(1).collect();
    }
    let mut rows = plain(request.subject.trim_end_matches('\n'), Style::new().bold());
    for push in &request.pushes {
        rows.extend(plain(&push.description, theme.attention));
    }
    if let Some(rule) = &request.rule {
        rows.extend(plain(&format!("Always would allow: {rule}"), theme.muted));
    }
    if let Some(diff) = &request.diff {
        rows.extend(diff_rows(diff, "", &RenderContext { is_detailed: true, ..*context }));
    }
    rows
}

/// Lays out a question's choices, with their notes in a column where there is room for one.
pub fn choice_rows(request: &RequestView, context: &RenderContext) -> Vec<Row> {
    let theme = context.theme;
    let choices: Vec<_> = request.choices.iter().flatten().map(|it| text::harmless(it).replace('\n', " ")).collect();
    let widest = choices.iter().map(|choice| Span::raw(choice).width()).max().unwrap_or(0);
    let column = if widest <= context.width / 3 { widest } else { 0 };
    let mut rows = Vec::new();
    if request.is_plan {
        rows.push(Row::default());
    }
    for (place, choice) in choices.iter().enumerate() {
        let number = Span::styled(format!("{}  ", place + 1), theme.accent);
        let mut spans = vec![Span::raw(choice)];
        if let Some(note) = request.choice_notes.get(place).filter(|note| !note.is_empty()) {
            let gap = " ".repeat(column.saturating_sub(spans[0].width()) + 2);
            spans.push(Span::styled(gap + &text::harmless(note).replace('\n', " "), theme.muted));
        }
        let blanks = Span::raw(" ".repeat(number.width()));
        rows.extend(wrap(&spans, &[number], &[blanks], context.width));
    }
    rows
}
