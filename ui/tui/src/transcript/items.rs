//! How each item of a transcript looks.

use std::rc::Rc;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_agent::event::{Block, Call, Diff, Ending, Reply, Step, StepStatus, Stop};
use ws_agent::{CallKey, EventId, TerminalId, mcp, tools};
use ws_mux::view::{Activity, TerminalView};
use ws_pty::protocol::Exit;

use super::rows::{Link, Pen, Row, paragraph, wrap};
use super::{CallState, Draft, Item, Transcript, markdown};
use crate::look::mark::{Mark, ON_HOST};
use crate::text;

/// How many lines show until the person asks for details.
const PROMPT_LINES: usize = 12;
const DIFF_LINES: usize = 10;
const FAILURE_LINES: usize = 3;
const COMMAND_LINES: usize = 24;

/// The item's rows, and whether they can no longer change.
pub fn rows(transcript: &Transcript, id: EventId, pen: &Pen) -> (Vec<Row>, bool) {
    let theme = pen.theme;
    let (body, is_final) = match transcript.items.get(&id) {
        None | Some(Item::Draft) => return (Vec::new(), false),
        Some(Item::Reply(reply)) => return reply_rows(transcript, id, reply, pen),
        Some(Item::Prompt(text, queued)) => {
            let (shown, hidden) = first_lines(text, PROMPT_LINES, pen);
            let mut rows = paragraph(shown, Style::new().bold(), Span::styled("› ", theme.accent), pen.width);
            rows.extend(more(hidden, pen));
            let attached = (queued.0 + 1..).map_while(|id| transcript.attachments.get(&EventId(id)));
            rows.extend(
                attached.flat_map(|name| paragraph(name, theme.muted, Span::styled("  + ", theme.muted), pen.width)),
            );
            (rows, true)
        }
        Some(Item::Notice(text)) => (paragraph(text, theme.muted.italic(), "  ".into(), pen.width), true),
        Some(Item::Plan(steps)) => {
            let row = |Step { step, status }: &Step| {
                let (mark, style) = match status {
                    StepStatus::Completed => (Mark::Done, theme.muted),
                    StepStatus::InProgress => (Mark::Working, Style::new().bold()),
                    StepStatus::Pending => (Mark::Idle, Style::new()),
                };
                let lead = Span::styled(format!("  {} ", mark.span(theme).content), mark.style(theme));
                paragraph(step, style, lead, pen.width)
            };
            ([Line::styled("  Plan", theme.muted).into()].into_iter().chain(steps.iter().flat_map(row)).collect(), true)
        }
        Some(Item::Failure(reason)) => {
            let mut rows = paragraph(reason, theme.failure, Span::styled("✗ ", theme.failure), pen.width);
            rows.extend(paragraph("/retry tries again", theme.muted, "  ".into(), pen.width));
            (rows, true)
        }
        Some(Item::Command { terminal, command, sign }) => {
            let ended = transcript.commands.get(terminal);
            let (mark, detail) = match (ended, running(*terminal, pen)) {
                (Some((Some(Exit::Code(0)), _)), _) => (Mark::Done, String::new()),
                (Some((exit, _)), _) => (Mark::Failed, exit.map_or("lost".into(), |exit| exit.to_string())),
                (None, Some(live)) => live_state(live, pen),
                (None, None) => {
                    let known = pen.session.and_then(|session| session.terminal(*terminal));
                    known.map_or((Mark::Idle, String::new()), |it| {
                        (Mark::of_terminal(it), crate::look::mark::ending(it))
                    })
                }
            };
            let head = vec![Span::styled(*sign, theme.accent)];
            let mut rows = vec![summary(mark, head, command, Vec::new(), format!("{terminal}  {detail}"), pen)];
            rows[0].link = Some(Link::Terminal(*terminal));
            rows.extend(
                ended.into_iter().flat_map(|(_, output)| output_rows(output, COMMAND_LINES, Style::new(), pen)),
            );
            (rows, ended.is_some())
        }
    };
    ([Row::default()].into_iter().chain(body).collect(), is_final)
}

pub(super) fn draft_rows(draft: &mut Draft, pen: &Pen) -> Rc<Vec<Row>> {
    if !std::mem::replace(&mut draft.is_laid_out, true) {
        let rows = Rc::make_mut(&mut draft.rows);
        rows.truncate(draft.settled.1);
        if rows.is_empty() {
            rows.extend(thinking_rows(&draft.thinking, draft.text.is_empty(), pen));
        }
        let rendered = markdown::render(&draft.text[draft.settled.0..], pen);
        if rendered.settled.0 > 0 {
            draft.settled = (draft.settled.0 + rendered.settled.0, rows.len() + rendered.settled.1);
        }
        rows.extend(rendered.rows);
    }
    draft.rows.clone()
}

fn thinking_rows(thinking: &str, is_live: bool, pen: &Pen) -> Vec<Row> {
    let (style, mut lines) = (pen.theme.muted.italic(), thinking.lines().filter(|line| !line.trim().is_empty()));
    let Some(line) = (if is_live { lines.next_back() } else { lines.next() }) else { return Vec::new() };
    let shown =
        if pen.is_detailed { thinking.trim().into() } else { text::fit(line.trim(), pen.width.saturating_sub(4)) };
    [Row::default()]
        .into_iter()
        .chain(paragraph(&shown, style, Span::styled("  ∴ ", pen.theme.muted), pen.width))
        .collect()
}

fn reply_rows(transcript: &Transcript, id: EventId, reply: &Reply, pen: &Pen) -> (Vec<Row>, bool) {
    let (mut rows, mut is_final) = (Vec::new(), true);
    for block in &reply.blocks {
        match block {
            Block::Thinking { text, .. } => rows.extend(thinking_rows(text, false, pen)),
            Block::Text(text) => rows.extend(markdown::render(text, pen).rows),
            Block::Call(_) => {}
        }
    }
    // Calls with no words between them form one list.
    let follows_calls =
        matches!(transcript.items.range(..id).next_back(), Some((_, Item::Reply(it))) if it.calls().next().is_some());
    if reply.calls().next().is_some() && !(rows.is_empty() && follows_calls) {
        rows.push(Row::default());
    }
    let not_begun = CallState::default();
    for (index, call) in reply.calls().enumerate() {
        let key = CallKey { reply: id, index };
        let state = transcript.calls.get(&key).unwrap_or(&not_begun);
        is_final &= state.finished.is_some() && state.terminal.and_then(|terminal| running(terminal, pen)).is_none();
        rows.extend(call_rows(state.amended.as_ref().map_or(call, |(_, now)| now), key, state, pen));
    }
    if rows.is_empty() && reply.stop == Stop::Finished {
        rows.extend([Row::default(), Line::styled("  The model sent an empty reply", pen.theme.muted.italic()).into()]);
    }
    (rows, is_final)
}

fn running<'a>(terminal: TerminalId, pen: &Pen<'a>) -> Option<&'a TerminalView> {
    pen.session?.terminal(terminal).filter(|terminal| terminal.is_running())
}

fn live_state(terminal: &TerminalView, pen: &Pen) -> (Mark, String) {
    if terminal.needs_person {
        return (Mark::NeedsYou, "waiting for input".into());
    }
    pen.is_ticking.set(true);
    (Mark::Working, text::clock(pen.now - terminal.started_at))
}

fn call_rows(call: &Call, key: CallKey, state: &CallState, pen: &Pen) -> Vec<Row> {
    let theme = pen.theme;
    let is_asking = pen.session.is_some_and(|session| {
        session.requests.iter().any(|request| request.item == Some(ws_api::transcript::ItemId::of_call(key)))
    });
    let live = state.terminal.and_then(|terminal| running(terminal, pen));
    let (mark, detail) = match (live, &state.finished, state.started_at) {
        (Some(terminal), ..) => live_state(terminal, pen),
        (_, Some((at, result)), started_at) => {
            let took = started_at.map(|started_at| text::duration(at - started_at)).unwrap_or_default();
            // The call may have returned a handle long before its command ended.
            let later =
                state.terminal.and_then(|id| pen.session?.terminal(id)).filter(|it| it.ended_at > Some(*at + 500));
            match (result.ending, later) {
                (Ending::Done, Some(terminal)) => (Mark::of_terminal(terminal), crate::look::mark::ending(terminal)),
                (Ending::Done, None) => (Mark::Done, format!("{}  {took}", result.remark)),
                (Ending::Failed, _) => (Mark::Failed, format!("{}  {took}", result.remark)),
                (Ending::Denied, _) => (Mark::Idle, "denied".into()),
                (Ending::Interrupted, _) => (Mark::Idle, "interrupted".into()),
                (Ending::NotRun, _) => (Mark::Idle, "not run".into()),
                (Ending::Unknown, _) => (Mark::Failed, "outcome unknown".into()),
            }
        }
        (_, None, _) if is_asking => {
            (Mark::NeedsYou, if call.name == "ask" { "needs your answer" } else { "needs approval" }.into())
        }
        (_, None, _)
            if state.agent.and_then(|id| pen.session?.agent(id)).is_some_and(|it| it.state == Activity::Waiting) =>
        {
            (Mark::NeedsYou, "needs you".into())
        }
        (_, None, None) => (Mark::Idle, String::new()),
        (_, None, Some(started_at)) => {
            pen.is_ticking.set(true);
            (Mark::Working, text::clock(pen.now - started_at))
        }
    };
    let result = state.finished.as_ref().map(|(_, result)| result);
    let diffs = result.map_or(&[][..], |result| &result.diffs);
    let counts = diffs.iter().map(|diff| (diff.added, diff.removed)).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
    let counts = counts.map_or(Vec::new(), |(added, removed)| {
        vec![Span::styled(format!("  +{added}"), theme.success), Span::styled(format!(" −{removed}"), theme.failure)]
    });
    let head = vec![Span::styled(
        format!("{:<6} ", text::fit(&call.name.trim_start_matches(mcp::PREFIX).replace("__", " "), 28)),
        theme.muted,
    )];
    let detail = format!("{}  {}", state.terminal.map(|id| id.to_string()).unwrap_or_default(), detail.trim());
    let tail = if state.is_on_host { vec![Span::styled(format!("  {ON_HOST}"), theme.attention)] } else { counts };
    let mut rows = vec![summary(mark, head, &tools::subject(call), tail, detail, pen)];
    rows[0].link = state.terminal.map(Link::Terminal).or(state.agent.map(Link::Agent));
    for diff in diffs {
        let name = (diffs.len() > 1).then(|| paragraph(&diff.path, theme.muted, "    ".into(), pen.width));
        rows.extend(name.into_iter().flatten().chain(diff_rows(diff, DIFF_LINES, "    ", pen)));
    }
    match result {
        Some(result)
            if matches!(result.ending, Ending::Failed | Ending::Denied) || pen.is_detailed && diffs.is_empty() =>
        {
            let output = result.output.trim_end_matches(&format!("[{}]", result.remark));
            rows.extend(output_rows(output, FAILURE_LINES, theme.muted, pen));
        }
        _ => {}
    }
    rows
}

/// One row: a mark, what was done, and at the right edge how it went.
fn summary(
    mark: Mark,
    head: Vec<Span<'static>>,
    subject: &str,
    tail: Vec<Span<'static>>,
    detail: String,
    pen: &Pen,
) -> Row {
    let detail = Span::styled(
        format!("  {}", detail.trim()),
        if mark == Mark::NeedsYou { pen.theme.attention } else { pen.theme.muted },
    );
    let mut line = Line::from([vec!["  ".into(), mark.span(pen.theme), " ".into()], head].concat());
    let margin = line.width();
    let room = pen.width.saturating_sub(margin + tail.iter().map(Span::width).sum::<usize>() + detail.width());
    line.push_span(text::fit(subject, room));
    line.extend(tail);
    line.push_span(" ".repeat(pen.width.saturating_sub(line.width() + detail.width())));
    line.push_span(detail);
    Row { margin, ..line.into() }
}

/// The start of `text`, and how many lines that leaves out.
fn first_lines<'a>(text: &'a str, limit: usize, pen: &Pen) -> (&'a str, usize) {
    match text.match_indices('\n').nth(limit - 1).filter(|_| !pen.is_detailed) {
        Some((end, _)) => (&text[..end], text[end + 1..].lines().count()),
        None => (text, 0),
    }
}

fn more(hidden: usize, pen: &Pen) -> Option<Row> {
    (hidden > 0).then(|| Line::styled(format!("    … {}", text::count(hidden, "more line")), pen.theme.muted).into())
}

/// The end of a command's output.
fn output_rows(output: &str, limit: usize, style: Style, pen: &Pen) -> Vec<Row> {
    let lines: Vec<_> = output.trim_end().lines().collect();
    let hidden = if pen.is_detailed { 0 } else { lines.len().saturating_sub(limit) };
    let row = |line: &&str| {
        let line = if pen.is_detailed { (*line).into() } else { text::fit(line, 3 * pen.width) };
        paragraph(&line, style, "    ".into(), pen.width)
    };
    more(hidden, pen).into_iter().chain(lines[hidden..].iter().flat_map(row)).collect()
}

fn diff_rows(diff: &Diff, limit: usize, indent: &'static str, pen: &Pen) -> Vec<Row> {
    let (theme, hunks) = (pen.theme, text::harmless(&diff.hunks));
    // The first hunk's header says nothing that the row above does not.
    let (shown, hidden) = first_lines(hunks.split_once('\n').map_or("", |(_, rest)| rest), limit, pen);
    let body = |line: &str| format!("{}\n", line.get(1..).filter(|_| !line.starts_with('@')).unwrap_or_default());
    let language = diff.path.rsplit(['.', '/']).next().unwrap_or_default();
    let code = pen.highlighter.lines(&shown.lines().map(body).collect::<String>(), language, theme);
    let rows = shown.lines().zip(code).flat_map(|(line, spans)| diff_line(line, &spans, indent.into(), pen));
    rows.chain(more(hidden, pen)).collect()
}

/// One line of a diff, whose text after its sign is in `spans`.
pub fn diff_line(line: &str, spans: &[Span], gutter: Span<'static>, pen: &Pen) -> Vec<Row> {
    let theme = pen.theme;
    let (sign, background) = match line.bytes().next() {
        Some(b'+') => (Span::styled("+ ", theme.success), theme.added),
        Some(b'-') => (Span::styled("− ", theme.failure), theme.removed),
        Some(b'@') => (Span::styled("⋮ ", theme.muted), Style::new()),
        _ => ("  ".into(), Style::new()),
    };
    let blanks = [" ".repeat(gutter.width()).into(), "  ".into()];
    let mut rows = wrap(spans, &[gutter, sign], &blanks, pen.width);
    for row in rows.iter_mut().filter(|_| background.bg.is_some()) {
        row.line.push_span(" ".repeat(pen.width.saturating_sub(row.line.width())));
        row.line.spans.iter_mut().skip(1).for_each(|span| span.style = span.style.patch(background));
    }
    rows
}

/// All that a person is asked to approve.
pub fn question_rows(question: &ws_api::request::RequestView, pen: &Pen) -> Vec<Row> {
    let mut rows = paragraph(question.subject.trim_end_matches('\n'), Style::new().bold(), "".into(), pen.width);
    rows.extend(
        question.pushes.iter().flat_map(|push| paragraph(&push.description, pen.theme.attention, "".into(), pen.width)),
    );
    rows.extend(
        question
            .rule
            .iter()
            .flat_map(|rule| paragraph(&format!("Always would allow: {rule}"), pen.theme.muted, "".into(), pen.width)),
    );
    for (number, choice) in (1..).zip(question.choices.iter().flatten()) {
        rows.extend(paragraph(choice, Style::new(), Span::styled(format!("{number}  "), pen.theme.accent), pen.width));
    }
    rows.extend(question.diff.iter().flat_map(|diff| diff_rows(diff, 1, "", &Pen { is_detailed: true, ..*pen })));
    rows
}
