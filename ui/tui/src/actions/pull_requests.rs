//! A session's pull request: opening it, and having its agent mend it.

use ws_api::SessionId;
use ws_api::command::RunCommand;
use ws_api::layout::Pane;
use ws_api::pull_request::{Draft, DraftPullRequest, OpenPullRequest};

use super::review::reload_review;
use super::{Action, command, server_command};
use crate::app::dialog::{Dialog, Prompt};
use crate::app::{App, Focus};

pub const ACTIONS: &[Action] = &[
    command("pr", "Push the branch, and open or update its pull request", draft).when(has_worktree),
    server_command("checks", |app, _| run_slowly(app, "checks", "", "Asking GitHub…")).when(has_pull_request),
    server_command("fix", |app, words| run_slowly(app, "fix", words, "Asking GitHub…")).when(has_pull_request),
    server_command("follow-up", |app, words| app.run_command("follow-up", words)).when(has_worktree),
    server_command("resolve", |app, _| run_slowly(app, "resolve", "", "Asking git…")).when(has_worktree),
];

fn has_worktree(app: &App) -> bool {
    app.subject().is_some_and(|session| session.branch.is_some())
}

fn has_pull_request(app: &App) -> bool {
    app.subject().is_some_and(|session| session.pull_request.is_some())
}

/// Runs a command that takes a moment. If that has set the agent to work, a review gives way to the conversation.
pub fn run_slowly(app: &mut App, name: &str, argument: &str, meanwhile: &str) {
    let Some(session) = app.subject_id() else { return };
    app.dialog = Some(Dialog::Busy(meanwhile.into()));
    app.try_ask(RunCommand::new(session, name, argument), |app, result| {
        let has_waited = app.end_busy();
        match result {
            Ok(result) if result.sent.is_none() => app.show_report(result.text.into()),
            Ok(_) if has_waited && app.focus == Focus::Review => app.focus_pane(Pane::Chat),
            Ok(_) => {}
            Err(error) => app.show_error(error.message),
        }
    });
}

fn draft(app: &mut App, _: &str) {
    let Some(session) = app.subject_id() else { return };
    app.dialog = Some(Dialog::Busy("Drafting the pull request…".into()));
    app.try_ask(DraftPullRequest { session: session.into() }, move |app, draft| match draft {
        _ if !app.end_busy() => {}
        Ok(draft) => show_draft(app, session, draft),
        Err(error) => app.show_error(error.message),
    });
}

fn show_draft(app: &mut App, session: SessionId, Draft { plan, title, body }: Draft) {
    let params = OpenPullRequest { session: session.into(), title: None, body: None };
    let Some(title) = title else { return app.confirm(format!("{plan}?"), |app| open(app, params)) };
    app.prompt(Prompt::new("Title of the pull request", &title, move |app, title| {
        let text = format!("{plan}.\n\n{title}\n\n{body}");
        let params = OpenPullRequest { title: Some(title), body: Some(body), ..params };
        app.agree("Open this pull request?", text, |app| open(app, params));
    }));
}

fn open(app: &mut App, params: OpenPullRequest) {
    app.dialog = Some(Dialog::Busy("Pushing… Esc leaves it running in its terminal".into()));
    app.try_ask(params, |app, published| {
        let has_waited = app.end_busy();
        match published {
            Ok(published) => match published.url {
                // A link that ws does not keep has to stay until it has been read.
                Some(url) if !has_pull_request(app) => app.show_text("Pushed", format!("{}\n\n{url}", published.text)),
                url => app.show_info(format!("{} {}", published.text, url.unwrap_or_default())),
            },
            Err(error) => app.show_error(error.message),
        }
        if has_waited && app.dialog.is_none() {
            reload_review(app);
        }
    });
}
