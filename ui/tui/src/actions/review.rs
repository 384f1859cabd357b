//! Worktrees, and reviewing what a session has changed.

use ws_api::layout::Pane;
use ws_api::message::SendMessage;
use ws_api::review::{CommitChanges, DiscardChanges, GetReview, MergeChanges};
use ws_api::{Error, ErrorCode, Report, SessionId};

use super::{Action, command, has_subject, in_workspace, key, server_command};
use crate::app::dialog::{Dialog, Prompt};
use crate::app::review::Review;
use crate::app::{App, Focus};

const RUNNING_GIT: &str = "Running git… Esc leaves it running in its terminal";

pub const ACTIONS: &[Action] = &[
    command("worktree", "Give the next new session a git worktree, or not", toggle_worktree).when(in_workspace),
    server_command("review", open).when(has_subject),
    key("next-file", "Go to the next file", |app, _| step_file(app, 1)),
    key("previous-file", "Go to the previous file", |app, _| step_file(app, -1)),
    key("comment", "Comment on the line", comment).when(has_changes),
    key("send-comments", "Send the comments to the agent", send_comments)
        .when(|app| app.review.as_ref().is_some_and(|review| !review.comments.is_empty())),
    key("all-changes", "Switch between the session's changes and all that are uncommitted", switch_extent)
        .when(|app| app.review.as_ref().is_some_and(|review| !review.is_of_worktree())),
    key("commit", "Commit the changes", commit).when(has_changes),
    key("merge", "Commit, and merge the branch into the one that it began from", merge)
        .when(|app| has_changes(app) && app.review.as_ref().is_some_and(Review::is_of_worktree)),
    key("discard", "Discard the changes; the bin keeps a copy", discard).when(has_changes),
];

/// Whose changes a review is of.
#[derive(Clone, Copy, PartialEq)]
enum Whose {
    Agents,
    Everyones,
}

fn has_changes(app: &App) -> bool {
    app.review.as_ref().is_some_and(|review| !review.files.is_empty())
}

fn step_file(app: &mut App, step: isize) {
    if let Some(review) = &mut app.review {
        review.step_file(step);
    }
}

fn toggle_worktree(app: &mut App, _: &str) {
    app.options.worktree = !app.options.worktree;
    app.show_info(if app.options.worktree {
        "The next new session gets a worktree and branch of its own"
    } else {
        "The next new session works in this folder"
    });
}

/// On the rail, this is the selected agent's work, since a sub-agent may have a worktree of its own.
fn open(app: &mut App, _: &str) {
    if let Some(review) = app.review.as_ref().filter(|_| app.focus == Focus::Review) {
        load(app, review.agent, if review.is_of_everyone() { Whose::Everyones } else { Whose::Agents });
    } else if let Some(agent) = app.focused_agent().or(app.subject_id()) {
        load(app, agent, Whose::Agents);
    }
}

fn switch_extent(app: &mut App, _: &str) {
    if let Some(review) = &app.review {
        load(app, review.agent, if review.is_of_everyone() { Whose::Agents } else { Whose::Everyones });
    }
}

fn load(app: &mut App, agent: SessionId, whose: Whose) {
    let Some(session) = app.subject_id() else { return };
    app.dialog = Some(Dialog::Busy("Asking git…".into()));
    app.try_ask(GetReview { session: agent.into(), all: whose == Whose::Everyones }, move |app, changes| {
        if !app.end_busy() {
            return;
        }
        match changes {
            Ok(changes) => {
                app.open(Some(session));
                let comments = app.local_state_mut().comments.get(&agent).cloned().unwrap_or_default();
                app.review = Some(Review::new(agent, changes, comments));
                app.set_focus(Focus::Review);
            }
            Err(error) => app.show_error(error.message),
        }
    });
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
fn finish(app: &mut App, result: Result<Report, Error>) {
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
    let params = MergeChanges { session: review.agent.into() };
    app.confirm(format!("Merge {branch} into {base}?"), |app| {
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
