//! Worktrees, and reviewing what a session has changed.

use ws_api::layout::Pane;
use ws_api::message::SendMessage;
use ws_api::review::{CommitChanges, DiscardChanges, GetReview, MergeChanges, USUAL_CONTEXT};
use ws_api::{Error, ErrorCode, Options, Report, SessionId};

use super::{Action, command, has_subject, in_workspace, key, server_command};
use crate::app::dialog::{Dialog, Prompt};
use crate::app::review::{Review, View};
use crate::app::{App, Focus};

pub const RUNNING_GIT: &str = "Running git… Esc leaves it running in its terminal";

pub const ACTIONS: &[Action] = &[
    command(
        "worktree",
        "Give the next new session a git worktree, or not; it takes BRANCH, `from BASE` or `#NUMBER`",
        toggle_worktree,
    )
    .when(in_workspace),
    server_command("review", open).also(&["diff"]).when(has_subject),
    key("next-file", "Go to the next file", |app, _| step_file(app, 1)),
    key("previous-file", "Go to the previous file", |app, _| step_file(app, -1)),
    key("comment", "Comment on the line", comment).when(has_changes),
    key("send-comments", "Send the comments to the agent", send_comments)
        .when(|app| app.review.as_ref().is_some_and(|review| !review.comments.is_empty())),
    key("all-changes", "Switch between the session's changes and all that are uncommitted", switch_extent)
        .when(|app| app.review.as_ref().is_some_and(|review| !review.is_of_worktree())),
    key("commit", "Commit the changes", commit).when(has_changes),
    key("merge", "Merge the branch into the one that it began from, or merge its pull request", merge)
        .when(|app| has_changes(app) && app.review.as_ref().is_some_and(Review::is_of_worktree)),
    key("discard", "Discard the changes; the bin keeps a copy", discard).when(has_changes),
];

/// Whose changes a review is of.
#[derive(Clone, Copy, PartialEq)]
enum Whose {
    Agents,
    Everyones,
}

/// Which review to fetch. Without a view, it is a new look.
struct Wanted {
    session: SessionId,
    agent: SessionId,
    whose: Whose,
    view: Option<View>,
}

pub fn has_changes(app: &App) -> bool {
    app.review.as_ref().is_some_and(|review| !review.files.is_empty())
}

fn step_file(app: &mut App, step: isize) {
    if let Some(review) = &mut app.review {
        review.step_file(step);
    }
}

fn toggle_worktree(app: &mut App, words: &str) {
    let mut branch = None;
    let mut base = None;
    let mut pull_request = None;
    match words.split_whitespace().collect::<Vec<_>>()[..] {
        [] => {}
        [number] if let Some(Ok(number)) = number.strip_prefix('#').map(str::parse) => pull_request = Some(number),
        [name] => branch = Some(name.into()),
        ["from", commit] => base = Some(commit.into()),
        [name, "from", commit] => {
            branch = Some(name.into());
            base = Some(commit.into());
        }
        _ => return app.show_error("/worktree takes BRANCH, `from BASE`, both, or `#NUMBER`"),
    }
    let worktree = !words.is_empty() || !app.options.wants_worktree();
    app.options = Options { worktree, base, branch, pull_request, ..app.options.clone() };
    app.show_info(if app.options.worktree {
        "The next new session gets a worktree and branch of its own"
    } else {
        "The next new session works in this folder"
    });
}

/// On the rail, this is the selected agent's work, since a sub-agent may have a worktree of its own.
fn open(app: &mut App, _: &str) {
    if app.focus == Focus::Review {
        reload_review(app);
    } else if let Some(agent) = app.focused_agent().or(app.subject_id())
        && let Some(session) = app.subject_id()
    {
        load(app, Wanted { session, agent, whose: Whose::Agents, view: None });
    }
}

/// The review that is open, to be fetched again.
fn current(app: &App) -> Option<Wanted> {
    let review = app.review.as_ref()?;
    let whose = if review.is_of_everyone() { Whose::Everyones } else { Whose::Agents };
    Some(Wanted { session: app.current?, agent: review.agent, whose, view: Some(review.view.clone()) })
}

pub fn reload_review(app: &mut App) {
    if let Some(wanted) = current(app).filter(|_| app.focus == Focus::Review) {
        load(app, wanted);
    }
}

/// Reviews another of the attempts at a task.
pub fn open_attempt(app: &mut App, session: SessionId) {
    load(app, Wanted { session, agent: session, whose: Whose::Agents, view: None });
}

fn switch_extent(app: &mut App, _: &str) {
    if let Some(wanted) = current(app) {
        let whose = if wanted.whose == Whose::Agents { Whose::Everyones } else { Whose::Agents };
        load(app, Wanted { whose, ..wanted });
    }
}

fn load(app: &mut App, Wanted { session, agent, whose, view }: Wanted) {
    app.dialog = Some(Dialog::Busy("Asking git…".into()));
    let context = view.as_ref().map_or(USUAL_CONTEXT, |view| view.context);
    app.try_ask(GetReview { session: agent.into(), all: whose == Whose::Everyones, context }, move |app, changes| {
        if !app.end_busy() {
            return;
        }
        let changes = match changes {
            Ok(changes) => changes,
            Err(error) => return app.show_error(error.message),
        };
        let earlier = app.review.take().filter(|_| app.focus == Focus::Review);
        app.open(Some(session));
        let comments = app.local_state_mut().comments.get(&agent).cloned().unwrap_or_default();
        let view = view.unwrap_or_else(|| View::after(app.looked_at(agent).cloned().unwrap_or_default()));
        let mut review = Review::new(agent, changes, comments, view);
        if let Some(earlier) = earlier {
            review.return_to(&earlier);
        }
        app.review = Some(review);
        app.set_focus(Focus::Review);
        load_other_attempts(app, agent, context);
    });
}

fn load_other_attempts(app: &mut App, agent: SessionId, context: u32) {
    let others: Vec<_> =
        app.attempts_beside(agent).iter().map(|attempt| attempt.id).filter(|id| *id != agent).collect();
    for other in others {
        app.ask(GetReview { session: other.into(), all: false, context }, move |app, changes| {
            if let Some(review) = app.review.as_mut().filter(|review| review.agent == agent) {
                review.other_attempts.insert(other, changes.files);
            }
        });
    }
}

fn comment(app: &mut App, _: &str) {
    let Some(review) = &app.review else { return };
    let Some(anchor) = review.anchor_at_cursor() else { return };
    let earlier = review.comments.get(&anchor).cloned().unwrap_or_default();
    app.prompt(Prompt::new(&format!("Comment on {}:{}", anchor.path, anchor.number), &earlier, move |app, text| {
        let Some(review) = &mut app.review else { return };
        review.comment(anchor, text.trim());
        let agent = review.agent;
        let comments = review.comments.clone();
        app.local_state_mut().comments.insert(agent, comments);
        app.save_drafts();
    }));
}

fn send_comments(app: &mut App, _: &str) {
    let Some(review) = &app.review else { return };
    let agent = review.agent;
    app.ask(SendMessage::new(agent, review.message()), move |app, _| {
        app.review = None;
        app.local_state_mut().comments.remove(&agent);
        app.focus_pane(Pane::Chat);
    });
    app.hold_input();
}

/// Says how git's work went, and shows the changes as they now are if the person has waited for that.
pub fn finish(app: &mut App, result: Result<Report, Error>) {
    let has_waited = app.end_busy();
    match result {
        Ok(report) => app.show_report(report),
        Err(error) => app.show_error(error.message),
    }
    if has_waited {
        open(app, "");
    }
}

fn commit(app: &mut App, _: &str) {
    let Some(review) = &app.review else { return };
    let session = review.agent.into();
    let all = review.is_of_everyone();
    let name = app.session().map(|session| session.name.clone()).unwrap_or_default();
    app.prompt(Prompt::new("Commit message", &name, move |app, message| {
        app.dialog = Some(Dialog::Busy(RUNNING_GIT.into()));
        app.try_ask(CommitChanges { session, message, all }, finish);
    }));
}

fn merge(app: &mut App, _: &str) {
    let Some(review) = &app.review else { return };
    let Some(branch) = &review.extent.branch else { return };
    let base = review.extent.base.as_deref().unwrap_or("the checkout that it came from");
    let mut params = MergeChanges { session: review.agent.into(), commit: None };
    let mut question = format!("Merge {branch} into {base}?");
    let pull_request = app.sessions.get(&review.agent).and_then(|session| session.pull_request.as_ref());
    if let Some(pull) = pull_request.filter(|pull| pull.is_open()) {
        let Some(commit) = &review.extent.commit else {
            return app.show_error(format!("#{} lacks some of these changes; push them first", pull.number));
        };
        question = format!("Merge #{} ({}) into {base}, at {commit:.8}?", pull.number, pull.standing());
        params.commit = Some(commit.clone());
    }
    app.confirm(question, |app| {
        app.dialog = Some(Dialog::Busy(RUNNING_GIT.into()));
        app.try_ask(params, finish);
    });
}

fn discard(app: &mut App, _: &str) {
    let Some(review) = &app.review else { return };
    let params = DiscardChanges { session: review.agent.into(), all: review.is_of_everyone(), ..Default::default() };
    let question =
        if params.all { "Discard all uncommitted changes, your own included?" } else { "Discard the changes?" };
    app.try_ask(DiscardChanges { preview: true, ..params.clone() }, move |app, preview| match preview {
        Ok(report) => app.agree(question, report.text, |app| run_discard(app, params)),
        Err(error) if error.code == ErrorCode::WouldLoseWork => offer_force(app, params, error),
        Err(error) => app.show_error(error.message),
    });
    app.hold_input();
}

fn run_discard(app: &mut App, params: DiscardChanges) {
    app.dialog = Some(Dialog::Busy(RUNNING_GIT.into()));
    app.try_ask(params.clone(), |app, result| match result {
        Err(error) if error.code == ErrorCode::WouldLoseWork && app.end_busy() => offer_force(app, params, error),
        result => finish(app, result),
    });
}

fn offer_force(app: &mut App, params: DiscardChanges, refusal: Error) {
    app.agree("Discard with no copy?", refusal.message, move |app| {
        run_discard(app, DiscardChanges { force: true, ..params })
    });
}
