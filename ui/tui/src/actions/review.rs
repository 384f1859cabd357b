//! Worktrees, and reviewing what a session has changed.

use ws_agent::SessionId;
use ws_mux::protocol::{Changes, Decision, Refusal, Remedy, Request, Scope};

use super::{Action, command, has_subject, in_workspace, key};
use crate::app::dialog::{Dialog, Prompt};
use crate::app::review::Review;
use crate::app::{App, Focus};

pub const ACTIONS: &[Action] = &[
    command("worktree", "Give the next new session a git worktree, or not", toggle_worktree).when(in_workspace),
    command("review", "Review the session's changes", open).when(has_subject),
    key("next-file", "Go to the next file", |app, _| app.review.iter_mut().for_each(|review| review.step_file(1))),
    key("previous-file", "Go to the previous file", |app, _| {
        app.review.iter_mut().for_each(|review| review.step_file(-1))
    }),
    key("comment", "Comment on the line", comment).when(has_changes),
    key("send-comments", "Send the comments to the agent", send_comments)
        .when(|app| app.review.as_ref().is_some_and(|it| !it.comments.is_empty())),
    key("all-changes", "Switch between the session's changes and all that are uncommitted", switch_scope)
        .when(|app| app.review.as_ref().is_some_and(|review| !review.is_of_worktree())),
    key("commit", "Commit the changes", commit).when(has_changes),
    key("merge", "Commit, and merge the branch into the one that it began from", merge)
        .when(|app| has_changes(app) && app.review.as_ref().is_some_and(Review::is_of_worktree)),
    key("discard", "Discard the changes; the bin keeps a copy", discard).when(has_changes),
];

fn has_changes(app: &App) -> bool {
    app.review.as_ref().is_some_and(|review| !review.files.is_empty())
}

fn toggle_worktree(app: &mut App, _: &str) {
    app.options.worktree ^= true;
    app.inform(if app.options.worktree {
        "The next new session gets a worktree and branch of its own"
    } else {
        "The next new session works in this folder"
    });
}

/// On the rail, this is the selected agent's work, since a sub-agent may have a worktree of its own.
fn open(app: &mut App, _: &str) {
    let Some(session) = app.subject().map(|session| session.id) else { return };
    match (app.focus, &app.review) {
        (Focus::Agents(agent) | Focus::Inspector(agent), _) => load(app, agent, false),
        (Focus::Review, Some(review)) => load(app, review.agent, review.scope == Scope::Uncommitted),
        _ => load(app, session, false),
    }
}

fn switch_scope(app: &mut App, _: &str) {
    if let Some(review) = &app.review {
        load(app, review.agent, review.scope == Scope::Own);
    }
}

fn load(app: &mut App, agent: SessionId, all: bool) {
    let Some(session) = app.subject().map(|session| session.id) else { return };
    app.dialog = Some(Dialog::Busy("Asking git…".into()));
    app.ask_or(
        Request::Changes { session: agent.into(), all },
        move |app, changes: Result<Changes, _>| match changes {
            _ if !app.end_busy() => {}
            Ok(changes) => {
                app.open(Some(session));
                let comments = app.seat_mut().comments.get(&agent).cloned().unwrap_or_default();
                app.review = Some(Review::new(agent, changes, comments));
                app.set_focus(Focus::Review);
            }
            Err(refusal) => app.complain(refusal.message),
        },
    );
}

fn comment(app: &mut App, _: &str) {
    let Some((line, said)) = app.review.as_ref().and_then(Review::line_to_comment) else { return };
    app.prompt(Prompt::new(&format!("Comment on {}:{}", line.path, line.number), &said, move |app, text| {
        let Some(review) = &mut app.review else { return };
        review.comment(line, text.trim());
        let agent = review.agent;
        let comments = review.comments.clone();
        app.seat_mut().comments.insert(agent, comments);
        app.save_drafts();
    }));
}

fn send_comments(app: &mut App, _: &str) {
    let Some(Review { agent, .. }) = app.review else { return };
    let text = app.review.as_ref().map(Review::message);
    app.ask(Request::Send { target: agent.into(), text, unattended: false }, move |app, _: ws_mux::protocol::Sent| {
        app.review = None;
        app.seat_mut().comments.remove(&agent);
        app.focus_pane(ws_mux::layout::Pane::Chat);
    });
    app.hold_input();
}

/// About the changes that the review shows.
fn request(app: &App, decision: Decision) -> Option<Request> {
    let review = app.review.as_ref()?;
    Some(Request::Decide { session: review.agent.into(), decision, all: review.scope == Scope::Uncommitted })
}

fn decide(app: &mut App, decision: Decision) {
    let Some(request) = request(app, decision) else { return };
    app.dialog = Some(Dialog::Busy("Running git… Esc leaves it running in its terminal".into()));
    app.ask_or(request, |app, done: Result<String, _>| {
        let is_waiting = app.end_busy();
        match done {
            Err(refusal @ Refusal { remedy: Some(Remedy::Force), .. }) if is_waiting => {
                return offer_force(app, refusal);
            }
            Ok(text) => app.inform(text),
            Err(refusal) => app.complain(refusal.message),
        }
        if is_waiting {
            open(app, "");
        }
    });
}

fn offer_force(app: &mut App, refusal: Refusal) {
    app.agree("Discard with no copy?", refusal.message, |app| {
        decide(app, Decision::Discard { force: true, preview: false })
    });
}

fn commit(app: &mut App, _: &str) {
    let name = app.session().map(|session| session.name.clone()).unwrap_or_default();
    app.prompt(Prompt::new("Commit message", &name, |app, message| decide(app, Decision::Commit(message))));
}

fn merge(app: &mut App, _: &str) {
    let Some(Review { scope: Scope::Worktree { branch, base }, .. }) = &app.review else { return };
    let base = base.as_deref().unwrap_or("the checkout that it came from");
    app.confirm(format!("Merge {branch} into {base}?"), |app| decide(app, Decision::Merge));
}

fn discard(app: &mut App, _: &str) {
    let Some(request) = request(app, Decision::Discard { force: false, preview: true }) else { return };
    let is_everyones = app.review.as_ref().is_some_and(|review| review.scope == Scope::Uncommitted);
    let question =
        if is_everyones { "Discard all uncommitted changes, your own included?" } else { "Discard the changes?" };
    app.ask_or(request, move |app, preview: Result<String, Refusal>| match preview {
        Ok(text) => app.agree(question, text, |app| decide(app, Decision::Discard { force: false, preview: false })),
        Err(refusal @ Refusal { remedy: Some(Remedy::Force), .. }) => offer_force(app, refusal),
        Err(refusal) => app.complain(refusal.message),
    });
    app.hold_input();
}
